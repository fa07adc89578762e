"""What each destination has yet to hear. There is no queue: it is what is known, less what it was told."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ddbdiag.model.diagnosis import SEVERITIES, Severity, urgency
from ddbdiag.watch.settings import CronSettings, Destination
from ddbdiag.watch.state import Notice, Record, State, Told

MOST_SINGLE_MESSAGES = 3

MessageKind = Literal[
    "new", "worse", "resolved", "no longer watched", "ended"
]  # "ended" was over before it could be told


class Item(NamedTuple):
    kind: MessageKind
    name: str
    subject: Record | Notice
    severity: Severity


class Letter(NamedTuple):
    """One message. `alert` is its key at PagerDuty."""

    items: list[Item]
    alert: str = ""

    def mark_told(self, destination: Destination) -> None:
        for item in self.items:
            item.subject.told[destination.key] = Told(item.severity, item.subject.closed, self.alert)


def enrol(state: State, destinations: list[Destination]) -> None:
    """A new destination hears of what is open, and not of the history."""
    keys = {destination.key for destination in destinations}
    for record in state.records.values():
        if record.closed:
            record.told |= dict.fromkeys(keys - state.destinations, Told(done=True))
    state.destinations = keys


def letters(state: State, settings: CronSettings, destination: Destination, now: int) -> list[Letter]:
    items = list(_items(state, settings, destination, now))
    if destination.kind == "pagerduty":
        return _alerts(items, state, destination)
    if len(items) > MOST_SINGLE_MESSAGES:
        return [Letter(items)]
    return [Letter([item]) for item in items]


def _items(state: State, settings: CronSettings, destination: Destination, now: int) -> Iterator[Item]:
    """Most urgent first. What is closed and needs no word is marked done, so that later settings do not revive it."""
    pages = destination.kind == "pagerduty"
    subjects: list[tuple[str, Record | Notice]] = [(name, it) for name, it in state.notices.items() if it.raised]
    subjects += sorted(state.records.items(), key=lambda pair: urgency(pair[1].incident))
    for name, subject in subjects:
        told = subject.told.get(destination.key, Told())
        if told.done and subject.closed:
            continue
        heard = None if told.done else told.severity
        if isinstance(subject, Record):
            severity = subject.incident.severity
            audible = subject.news and not subject.duplicate and not settings.mutes_now(subject.incident, now)
            matters = audible and SEVERITIES.index(severity) >= SEVERITIES.index(destination.severity)
            # An alert that was raised is resolved even under a mute: that wakes nobody.
            ends_aloud = subject.news if pages else audible
        else:
            severity, matters = "critical" if subject.kind == "blind" else "warning", True
            ends_aloud, name = pages or subject.kind == "blind", f"{name} {subject.since}"
        if not subject.closed:
            if matters and (not heard or SEVERITIES.index(severity) > SEVERITIES.index(heard)):
                yield Item("worse" if heard else "new", name, subject, severity)
        elif heard and ends_aloud:
            yield Item("no longer watched" if subject.ending == "unwatched" else "resolved", name, subject, severity)
        elif not heard and matters and not pages and subject.ending != "unwatched":
            yield Item("ended", name, subject, severity)
        else:
            subject.told[destination.key] = Told(done=True)


def _alerts(items: list[Item], state: State, destination: Destination) -> list[Letter]:
    """An alert for each incident; many that begin together share one, which is resolved with the last of them."""
    begun = [item.name for item in items if item.kind == "new" and isinstance(item.subject, Record)]
    shared = dict.fromkeys(begun, f"ddbdiag-many-{min(begun)}") if len(begun) > MOST_SINGLE_MESSAGES else {}
    still_open = {
        told.alert
        for record in state.records.values()
        if not record.closed and (told := record.told.get(destination.key))
    }
    grouped: dict[tuple[str, bool], list[Item]] = {}
    for item in items:
        if item.kind == "new":
            alert = shared.get(item.name, f"ddbdiag-{'-'.join(item.name.split())}")
        else:
            alert = item.subject.told[destination.key].alert
        if not item.subject.closed or alert not in still_open:
            grouped.setdefault((alert, item.subject.closed), []).append(item)
    return [Letter(together, alert) for (alert, _), together in grouped.items()]
