"""The words of a message. They are plain text, in which nothing from outside can mention, link or mark up."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ddbdiag.model.diagnosis import SEVERITIES, Incident, Severity, moment
from ddbdiag.model.snapshot import Place
from ddbdiag.report import phrases
from ddbdiag.report.clock import Clock
from ddbdiag.watch.outbox import Item
from ddbdiag.watch.pages import INDEX, page_of
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Notice, Record
from ddbdiag.words import counted, listed

# Together these keep a message well under SNS's 256 KB, even at four bytes a character.
MOST_LISTED, MOST_LINE_CHARACTERS, MOST_LINES = 20, 500, 110
_DEFUSED = str.maketrans("<>@[]`", "\u2039\u203a\uff20()'")


class Message(NamedTuple):
    subject: str
    body: str
    severity: Severity
    resolves: bool = False
    link: str | None = None
    good_news: bool = False


TEST = Message("ddbdiag test message", "This destination is set up rightly. Nothing is wrong.", "info")
WRITES_AGAIN = Message(
    "Resolved: ddbdiag cannot write", "It can write again, and catches up.", "info", resolves=True, good_news=True
)
UNWATCHED = "The settings or the credentials no longer cover it, so whether it is throttled now is not known."


class Writer:
    def __init__(self, settings: CronSettings, places: list[Place]) -> None:
        self._settings, self._clock = settings, Clock(settings.zone)
        self._accounts = {place.account: phrases.account(place) for place in places}

    def message(self, items: list[Item]) -> Message:
        if len(items) == 1:
            subject, page = self._subject(items[0]), _page(items[0])
            lines = [_plain(subject), self._pointer(page), *self._details(items[0])]
        else:
            counts = Counter(item.kind for item in items)
            subject, page = f"DynamoDB throttling: {listed([f'{n:,} {kind}' for kind, n in counts.items()])}", INDEX
            lines = [subject, self._pointer(page)]
            for item in items[:MOST_LISTED]:
                lines += [f"\n{_plain(self._subject(item))}", *self._gist(item), self._pointer(_page(item))]
            if more := len(items[MOST_LISTED:]):
                lines.append(f"\nAnd {more:,} more, less urgent, which the report lists.")
        severity = max((item.severity for item in items), key=SEVERITIES.index)
        resolves = all(item.subject.closed for item in items)
        good_news = resolves and all(item.subject.ending != "unwatched" for item in items)
        return Message(_plain(subject), "\n".join(lines[:MOST_LINES]), severity, resolves, self._link(page), good_news)

    def cannot_write(self, why: str, worst: Record | None) -> Message:
        subject = "ddbdiag cannot write"
        lines = [subject, _plain(why), "Until it can, its pages are stale and throttling may go unreported."]
        if worst:
            item = Item("new", worst.incident.id, worst, worst.incident.severity)
            lines += [f"\nThe most urgent incident, as of {self._clock.at(moment(worst.read_at))}:"]
            lines += [_plain(self._subject(item)), *self._details(item)]
        return Message(subject, "\n".join(lines[:MOST_LINES]), "critical")

    def _link(self, page: str) -> str | None:
        return f"{self._settings.link_base}/{page}" if self._settings.link_base else None

    def _pointer(self, page: str) -> str:
        return f"Report: {self._link(page) or self._settings.config.folder.absolute() / page}"

    def _subject(self, item: Item) -> str:
        if isinstance(item.subject, Notice):
            if item.subject.ending == "unwatched":
                return f"No longer watched: account {item.name.removeprefix('blind ').rpartition(' ')[0]}"
            return f"Resolved: {item.subject.title}" if item.subject.closed else item.subject.title
        incident = item.subject.incident
        label = item.kind.capitalize() + f", {item.severity}" * (item.kind in ("new", "worse", "ended"))
        verb = "were" if item.subject.closed else "are"
        return f"{label}: {phrases.resource(incident)} {verb} throttled in {incident.account} {incident.region}"

    def _gist(self, item: Item) -> Iterator[str]:
        if item.subject.ending == "unwatched":
            yield UNWATCHED
            return
        if isinstance(item.subject, Notice):
            since = self._clock.at(moment(item.subject.since))
            yield _plain(f"This began at {since} and is over." if item.subject.closed else item.subject.text)
            return
        incident = item.subject.incident
        yield _plain(f"Cause: {incident.title} ({incident.cause}, {incident.confidence}). {incident.headline}")
        if item.subject.closed and item.subject.ending == "deleted":
            yield f"The {'index' if incident.index else 'table'} was deleted."
            return
        for remedy in incident.remedies[:1]:
            label = "So that it does not return" if item.subject.closed else phrases.step_label(incident, remedy)
            yield _plain(f"{label}: {remedy.title}")
            if not item.subject.closed:
                yield _plain(remedy.detail)

    def _details(self, item: Item) -> Iterator[str]:
        if isinstance(item.subject, Notice):
            yield from self._gist(item)
            return
        incident = item.subject.incident
        yield _plain(f"Account: {self._accounts.get(incident.account, incident.account)}, {incident.region}")
        state = "ongoing" if incident.ongoing else "quiet since then"
        state = "when last seen" if item.subject.ending == "unwatched" else state
        events = counted(incident.throttle_events, "throttle event")
        yield f"When: {self._clock.span(incident.start, incident.end)}, {state}; {events}"
        yield from self._gist(item)
        if not item.subject.closed:
            yield from _advice(incident)


def _advice(incident: Incident) -> Iterator[str]:
    for remedy in incident.remedies[:1]:
        # A command that had to be altered or cut might do something else, so it is left to the report.
        if all(_plain(command) == command for command in remedy.commands):
            yield from (f"  {command}" for command in remedy.commands)
        yield from (_plain(f"Caution: {caution}") for caution in remedy.cautions)
    if incident.avoid:
        yield _plain(": ".join(phrases.avoid(incident)))


def _page(item: Item) -> str:
    return INDEX if isinstance(item.subject, Notice) else page_of(item.subject.incident.id)


def _plain(text: str) -> str:
    line = phrases.printable(text).translate(_DEFUSED)
    return line if len(line) <= MOST_LINE_CHARACTERS else f"{line[: MOST_LINE_CHARACTERS - 1]}…"
