"""What each destination has yet to hear. There is no queue: it is what is known, less what it was told."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ddbdiag.model.finding import Severity, at_least, urgency
from ddbdiag.watch.notify.audience import Audience
from ddbdiag.watch.notify.destinations import Destination
from ddbdiag.watch.notify.reach import is_about_a_destination
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Notice, Record, State, Told, is_precaution

MAX_SINGLE_MESSAGES = 3
MAX_UNNOTED_ALERTS = 10  # the rest share one
ONE_OFF_NOTICES = ("budget", "memory", "abandoned")  # they have no end worth a message

# "ended" was over before it could be told. "partly resolved" leaves another incident open on the same table.
# "ongoing" is said without the store, when it may have been told before.
MessageKind = Literal["new", "ongoing", "worse", "resolved", "partly resolved", "no longer watched", "ended"]


class Item(NamedTuple):
    """`still_open` is the other incident, where there is one on the same table.

    `alert_left` is a second alert about it, which has yet to be resolved once this message has arrived.
    """

    kind: MessageKind
    name: str
    topic: Record | Notice
    severity: Severity
    still_open: Record | None = None
    alert_left: str = ""

    @property
    def own_alert(self) -> str:
        return alert_of(self.name, self.topic)


class Letter(NamedTuple):
    """One message. `alert` is its key at PagerDuty."""

    items: list[Item]
    alert: str = ""

    def mark_attempted(self, destination: Destination) -> None:
        """From now on the alert may be open or not, so it is both raised if need be and resolved in the end."""
        for item in self.items if self.alert else ():
            if item.kind != "worse":
                item.topic.told[destination.key] = Told(alert=_alert_held(item.topic, destination) or self.alert)

    def mark_told(self, destination: Destination) -> None:
        for item in self.items:
            told = Told(item.severity, item.topic.closed, self.alert)
            item.topic.told[destination.key] = Told(alert=item.alert_left) if item.alert_left else told


def alert_of(name: str, topic: Record | Notice) -> str:
    """The key at PagerDuty of an alert that is about this alone."""
    if isinstance(topic, Notice):
        return name if topic.kind == "store" else f"ddbdiag-{'-'.join(name.split())}-{topic.since}"
    return f"ddbdiag-{name}"


def all_told(topic: Record | Notice, destinations: list[Destination]) -> bool:
    """Whether it is closed, and nobody has that yet to hear, even among those who are missing from this pass."""
    keys = {*topic.told, *(destination.key for destination in destinations)}
    return topic.closed and all(topic.told.get(key, Told()).done for key in keys)


class Outbox:
    def __init__(self, state: State, settings: CronSettings, audience: Audience, now: int) -> None:
        self._state, self._settings, self._audience, self._now = state, settings, audience, now
        self._records = dict(sorted(state.records.items(), key=lambda pair: urgency(pair[1].incident)))

    def letters(self, destination: Destination, about_destinations: bool = True) -> list[Letter]:
        items = [it for it in self._items(destination) if about_destinations or not is_about_a_destination(it.topic)]
        if destination.kind == "pagerduty":
            return self._alerts(items, destination)
        letters = [Letter(items)] if len(items) > MAX_SINGLE_MESSAGES else [Letter([item]) for item in items]
        return sorted(letters, key=_endings_first)

    def fix_alert_keys(self, destination: Destination, shared_alert: str) -> None:
        """For a pass that can note nothing: only keys that later passes can work out again."""
        untold = [
            (name, record)
            for name, record in self._records.items()
            if not (record.closed or record.told.get(destination.key, Told()).severity)
            if self._matters(record, destination)
        ]
        for rank, (name, record) in enumerate(untold):
            alert = alert_of(name, record) if rank < MAX_UNNOTED_ALERTS else shared_alert
            record.told[destination.key] = Told(alert=alert)

    def _items(self, destination: Destination) -> Iterator[Item]:
        """Most urgent first. What is closed and needs no word is marked done, so no later setting revives it."""
        self._state.destinations.setdefault(destination.key, self._now)
        notices = {name: notice for name, notice in self._state.notices.items() if notice.raised}
        topics: dict[str, Record | Notice] = {**notices, **self._records}
        for name, topic in topics.items():
            told = topic.told.get(destination.key, Told())
            if not topic.closed:
                heard = None if told.done else told.severity
                if self._matters(topic, destination) and not (heard and at_least(heard, _severity(topic))):
                    yield Item("worse" if heard else "new", name, topic, _severity(topic))
            elif not told.done:
                if ending := self._ending(name, topic, told, destination):
                    yield ending
                else:
                    topic.told[destination.key] = Told(done=True)

    def _matters(self, topic: Record | Notice, destination: Destination) -> bool:
        silenced = isinstance(topic, Record) and (
            topic.duplicate or self._settings.mutes_now(topic.incident, self._now)
        )
        return not silenced and self._audience.hears(destination, topic, _severity(topic))

    def _ending(self, name: str, topic: Record | Notice, told: Told, destination: Destination) -> Item | None:
        kind: MessageKind = "no longer watched" if topic.ending == "unwatched" else "resolved"
        item = Item(kind, name, topic, _severity(topic))
        if destination.kind == "pagerduty":  # an alert is resolved even under a mute: that wakes nobody
            may_be_open = self._may_have_been_told_unnoted(topic, destination) and self._matters(topic, destination)
            return item if told.alert or may_be_open else None
        if isinstance(topic, Notice):
            return item if told.severity and topic.kind not in ONE_OFF_NOTICES else None
        if not topic.news or topic.duplicate or self._settings.mutes_now(topic.incident, self._now):
            return None
        if not told.severity:
            was_there = topic.closed_at >= self._state.destinations[destination.key]
            if kind != "resolved" or not was_there or not self._matters(topic, destination):
                return None
            if not self._may_have_been_told_unnoted(topic, destination):
                item = item._replace(kind="ended")
        if kind != "resolved" or not (other := self._open_on_same_table(topic, destination)):
            return item
        if told.severity and other.incident.lane == topic.incident.lane:
            return None  # it has begun again, and is told as new
        return item._replace(kind="ended" if item.kind == "ended" else "partly resolved", still_open=other)

    def _open_on_same_table(self, closed: Record, destination: Destination) -> Record | None:
        where = closed.incident.place_key, closed.incident.table
        others = (it for it in self._records.values() if (it.incident.place_key, it.incident.table) == where)
        return next((other for other in others if not other.closed and self._matters(other, destination)), None)

    def _may_have_been_told_unnoted(self, topic: Record | Notice, destination: Destination) -> bool:
        until = self._state.unnoted_until
        return isinstance(topic, Record) and max(topic.start, self._state.destinations[destination.key]) <= until

    def _alerts(self, items: list[Item], destination: Destination) -> list[Letter]:
        """An alert for each incident; many that begin together share one, which is resolved with the last of them.

        Alerts that may not even exist are resolved last, so that they hold up nothing.
        """
        held = {item.name: _alert_held(item.topic, destination) for item in items}
        begun = [it.name for it in items if isinstance(it.topic, Record) and not (it.topic.closed or held[it.name])]
        shared = dict.fromkeys(begun, f"ddbdiag-many-{min(begun)}") if len(begun) > MAX_SINGLE_MESSAGES else {}
        still_open = {_alert_held(record, destination) for record in self._records.values() if not record.closed}
        grouped: dict[tuple[str, bool], list[Item]] = {}
        unnoted = []
        for item in items:
            alert, closed = held[item.name], item.topic.closed
            if is_precaution(item.topic, destination.key):
                unnoted.append(Letter([item], alert))
                continue
            if closed and alert != item.own_alert and self._may_have_been_told_unnoted(item.topic, destination):
                unnoted.append(Letter([item], item.own_alert))
                item = item._replace(alert_left=item.own_alert)
            if not closed or (alert and alert not in still_open):
                grouped.setdefault((alert or shared.get(item.name, item.own_alert), closed), []).append(item)
        letters = [Letter(together, alert) for (alert, _), together in grouped.items()]
        return sorted(letters, key=_endings_first) + unnoted


def _alert_held(topic: Record | Notice, destination: Destination) -> str:
    told = topic.told.get(destination.key, Told())
    return "" if told.done else told.alert


def _endings_first(letter: Letter) -> bool:
    """So that the last word is about what still goes on."""
    return not letter.items[0].topic.closed


def _severity(topic: Record | Notice) -> Severity:
    return topic.severity if isinstance(topic, Notice) else topic.incident.severity
