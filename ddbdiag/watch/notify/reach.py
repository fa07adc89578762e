"""Notices about destinations that cannot be told, and about the alerts that are left open there."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from ddbdiag.model.finding import SEVERITIES, Severity
from ddbdiag.report import phrases
from ddbdiag.watch.state import Notice, Record, State, Told, is_precaution
from ddbdiag.window import DAY
from ddbdiag.words import listed

RETRY_SECONDS = DAY  # for news of something that is over


class Failure(NamedTuple):
    """Why the destination of that name was not told. It is `urgent` if it missed something critical that goes on."""

    name: str
    why: str
    urgent: bool = False


def is_about_a_destination(topic: Record | Notice) -> bool:
    return isinstance(topic, Notice) and topic.kind == "undelivered"


class Reach:
    """It keeps the state's notices up to date. `enough` passes in a row raise one. Destinations are given by key."""

    def __init__(self, state: State, now: int, enough: int) -> None:
        self._state, self._now, self._enough = state, now, enough

    def note_failures(
        self, failures: Mapping[str, Failure], present: Collection[str], working: Collection[str]
    ) -> None:
        """`present` are this pass's destinations, and `working` those that took a message or gave their address."""
        notices = self._state.notices
        for key, failure in failures.items():
            name = f"undelivered {key}"
            if name not in notices or notices[name].closed:
                # An earlier one whose end is not told yet carries on, since its alert is still open.
                told = {to: it for to, it in notices[name].told.items() if not it.done} if name in notices else {}
                notices[name] = Notice("undelivered", "", "", self._now, where=key, raised=bool(told), told=told)
            notice = notices[name]
            notice.title = f"ddbdiag cannot tell {failure.name}"
            notice.text = f"{failure.why} Its owner may not know of an incident."
            notice.severity = "critical" if failure.urgent else notice.severity
            notice.raised |= failure.urgent or notice.streak + 1 >= self._enough
            notice.streak = 0 if notice.raised else notice.streak + 1
        for name, notice in list(notices.items()):
            if not is_about_a_destination(notice) or notice.closed or notice.where in failures:
                continue
            if not notice.raised:
                del notices[name]
                continue
            notice.streak += 1
            was_tried = notice.where in {*present, *working}  # a pass by hand may have other destinations
            if was_tried or notice.streak >= self._enough:
                self._close(notice)
                notice.ending = "recovered" if notice.where in working else "unwatched"

    def give_up(self, key: str, present: Collection[str]) -> bool:
        """Drop a failing destination's old endings, but only once someone else knows that it fails."""
        notice = self._state.notices.get(f"undelivered {key}")
        if not (notice and _was_heard(notice, present)):
            return False
        old = [
            topic
            for topic in self._state.topics.values()
            if topic.closed and not topic.told.get(key, Told()).done
            if max(topic.closed_at, notice.since) <= self._now - RETRY_SECONDS
        ]
        if alerted := [topic for topic in old if _holds_alert(topic, key)]:
            self._abandon(key, alerted, "has refused messages for a day")
        for topic in old:
            topic.told[key] = Told(done=True)
        return bool(old)

    def note_removed(self, present: Collection[str]) -> None:
        """An alert that was opened under a key which has left the settings is resolved only if that key returns."""
        notices, left_open = self._state.notices, defaultdict(list)
        for topic in self._state.topics.values():
            for key, told in topic.told.items():
                if key in present and told.abandoned:
                    topic.told[key] = replace(told, abandoned=False)
                elif key not in present and _holds_alert(topic, key):
                    left_open[key].append(topic)
        for name, notice in [pair for pair in notices.items() if pair[1].kind == "abandoned"]:
            if not notice.raised:
                if notice.where not in left_open:
                    del notices[name]
            elif notice.where in present or _was_heard(notice, present) or notice.since <= self._now - DAY:
                self._close(notice)
        for key, topics in left_open.items():
            waiting = notices.setdefault(name := f"removed {key}", Notice("abandoned", "", "", self._now, where=key))
            waiting.streak += 1
            if waiting.streak >= self._enough:
                del notices[name]
                self._abandon(key, topics, "is no longer in the settings").where = key

    def _abandon(self, key: str, topics: list[Record | Notice], why: str) -> Notice:
        alerts = list(dict.fromkeys(topic.told[key].alert for topic in topics))
        about = [it.title if isinstance(it, Notice) else phrases.resource(it.incident) for it in topics]
        text = (
            f"A PagerDuty destination {why}, so ddbdiag cannot resolve its alerts. Look for {listed(alerts)}, "
            f"about this: {'; '.join(about)}."
        )
        severities: list[Severity] = ["warning", *(topic.told[key].severity or "warning" for topic in topics)]
        for topic in topics:
            topic.told[key] = replace(topic.told[key], abandoned=True)
        severity = max(severities, key=SEVERITIES.index)
        notice = Notice("abandoned", "An alert must be resolved by hand", text, self._now, severity, raised=True)
        self._state.notices[f"abandoned {key} {self._now}"] = notice
        return notice

    def _close(self, notice: Notice) -> None:
        notice.closed, notice.closed_at = True, notice.closed_at or self._now


def _was_heard(notice: Notice, present: Collection[str]) -> bool:
    return any(told.severity for key, told in notice.told.items() if key in present)


def _holds_alert(topic: Record | Notice, key: str) -> bool:
    told = topic.told.get(key, Told())
    return bool(told.alert) and not (told.done or told.abandoned or is_precaution(topic, key))
