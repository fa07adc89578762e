"""The words of a message. They are plain text, in which nothing from outside can mention, link or mark up."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ddbdiag.model.diagnosis import Outcome
from ddbdiag.model.finding import ALREADY_CHANGED, SEVERITIES, Severity, moment
from ddbdiag.report import phrases
from ddbdiag.report.clock import Clock
from ddbdiag.report.links import s3_console_link
from ddbdiag.report.view import FindingView, StepView
from ddbdiag.watch.notify.outbox import Item
from ddbdiag.watch.notify.reach import is_about_a_destination
from ddbdiag.watch.reports import INDEX, page_of
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Notice, Record
from ddbdiag.words import counted, listed, shortened

# Together these keep a message well under SNS's 256 KB.
MAX_LISTED, MAX_LINE_CHARACTERS, MAX_COMMAND_CHARACTERS, MAX_CHARACTERS = 20, 500, 2_000, 60_000
COMMAND_INDENT = "  "
_DEFUSED = str.maketrans("<>@[]`", "\u2039\u203a\uff20()'")
_MARKUP = re.compile(r"[<>@`]|\]\(")

UNWATCHED = "The settings or the credentials no longer cover it, so whether it is throttled now is not known."
UNTRIED = "No message is waiting for it, so whether it works now is not known. cron --test-notify tries it."


class Message(NamedTuple):
    """`summary` is the subject with the cause. `incidents` holds the same facts as fields, for programs."""

    subject: str
    body: str
    severity: Severity
    summary: str = ""
    resolves: bool = False
    link: str | None = None
    good_news: bool = False
    incidents: tuple[dict[str, object], ...] = ()


TEST = Message("ddbdiag test message", "This destination is set up rightly. Nothing is wrong.", "info")


class Writer:
    """`outcome` is the pass's own, for its gaps and the accounts' names."""

    def __init__(self, settings: CronSettings, outcome: Outcome, has_local_pages: bool) -> None:
        self._settings, self._outcome, self._clock = settings, outcome, Clock(settings.zone)
        self._folder = settings.config.folder.absolute() if has_local_pages else None

    def message(self, items: list[Item]) -> Message:
        records = [(item, item.topic) for item in items if isinstance(item.topic, Record)]
        if len(items) == 1:
            subject, page = self._subject(items[0]), _page(items[0])
            lines = [_plain(subject), *self._pointer(page), *self._details(items[0])]
        else:
            counts = [f"{n:,} {kind}" for kind, n in Counter(item.kind for item, _ in records).items()]
            counts += [counted(notices, "notice")] if (notices := len(items) - len(records)) else []
            subject, page = f"{'DynamoDB throttling' if records else 'ddbdiag'}: {listed(counts)}", INDEX
            lines = [subject, *self._pointer(page)]
            for item in items[:MAX_LISTED]:
                lines += [f"\n{_plain(self._subject(item))}", *self._gist(item), *self._pointer(_page(item))]
            if more := len(items[MAX_LISTED:]):
                lines.append(f"\nAnd {more:,} more, less urgent, which the report lists.")
        causes = listed(list(dict.fromkeys(record.incident.title for _, record in records))[:3])
        resolves = all(item.topic.closed for item in items)
        return Message(
            subject=_plain(subject),
            body=whole_lines("\n".join(lines), MAX_CHARACTERS),
            severity=max((item.severity for item in items), key=SEVERITIES.index),
            summary=_plain(f"{subject}. Cause: {causes}" if causes else subject),
            resolves=resolves,
            link=self._link(page),
            good_news=resolves and all(item.topic.ending != "unwatched" and not item.still_open for item in items),
            incidents=tuple(self._fields(item, record) for item, record in records),
        )

    def _fields(self, item: Item, record: Record) -> dict[str, object]:
        incident = record.incident
        names = ("id", "account", "region", "table", "index", "operation", "owner", "cause", "severity")
        more = {"start": incident.start.isoformat(), "event": item.kind, "link": self._link(_page(item))}
        return {name: getattr(incident, name) for name in names} | more

    def _link(self, page: str) -> str | None:
        if self._settings.link_base:
            return f"{self._settings.link_base}/{page}"
        partition = next((place.partition for place in self._outcome.places), "aws")
        published = self._settings.publish
        return s3_console_link(partition, published.bucket, published.prefix + page) if published else None

    def _pointer(self, page: str) -> list[str]:
        where = self._link(page) or (self._folder and phrases.printable(str(self._folder / page)))
        return [f"Report: {where}"] if where else []

    def _subject(self, item: Item) -> str:
        if isinstance(item.topic, Notice):
            if item.topic.ending == "unwatched" and item.topic.kind == "undelivered":
                return f"No longer tried: {item.topic.title}"
            if item.topic.ending == "unwatched":
                return f"No longer watched: account {item.topic.where}"
            return f"Resolved: {item.topic.title}" if item.topic.closed else item.topic.title
        incident = item.topic.incident
        label = item.kind.capitalize() + f", {item.severity}" * (item.kind in ("new", "ongoing", "worse", "ended"))
        verb = "were" if item.topic.closed else "are"
        return f"{label}: {phrases.resource(incident)} {verb} throttled in {incident.place_key}"

    def _gist(self, item: Item) -> Iterator[str]:
        """The cause and the first command, which a digest has too."""
        if item.topic.ending == "unwatched":
            yield UNTRIED if is_about_a_destination(item.topic) else UNWATCHED
        elif isinstance(item.topic, Notice):
            yield _plain(self._of_notice(item.topic))
        else:
            incident = item.topic.incident
            yield _plain(f"Cause: {incident.title} ({incident.cause}, {incident.confidence}). {incident.headline}")
            if item.still_open:
                yield _plain(f"Still open: {phrases.resource(item.still_open.incident)}.")
            if item.topic.closed and item.topic.ending == "deleted":
                yield f"The {'index' if incident.index else 'table'} was deleted."
            elif item.topic.closed and incident.remedies and incident.remedies[0].id == ALREADY_CHANGED:
                yield _plain(f"{incident.remedies[0].title}. {incident.remedies[0].detail}")
            elif item.topic.closed:
                yield from (_plain(f"So that it does not return: {remedy.title}") for remedy in incident.remedies[:1])
            else:
                yield from (
                    line for step in FindingView(self._outcome, incident, self._clock).steps for line in _step(step)
                )

    def _of_notice(self, notice: Notice) -> str:
        began = f"This began at {self._clock.at(moment(notice.since))}" if notice.since else "This"
        return f"{began}{' and' * bool(notice.since)} is over." if notice.closed else notice.text

    def _details(self, item: Item) -> Iterator[str]:
        if isinstance(item.topic, Notice):
            yield from self._gist(item)
            return
        view = FindingView(self._outcome, item.topic.incident, self._clock, unwatched=not item.topic.is_watched)
        yield from (_plain(f"{label}: {text}") for label, text in view.key_facts)
        yield from self._gist(item)
        if not item.topic.closed and item.topic.incident.avoid:
            yield _plain(item.topic.incident.avoid)


def whole_lines(text: str, most: int) -> str:
    """Cut at the end of a line, since half a command might do something else."""
    return text if len(text) <= most else text[:most].rpartition("\n")[0]


def _step(step: StepView) -> Iterator[str]:
    remedy = step.remedy
    yield _plain(f"{step.label}: {remedy.title}")
    yield _plain(remedy.detail)
    # A command that had to be altered or cut might do something else, so it is left to the report.
    if all(_is_safe(command) for command in remedy.commands):
        yield from (COMMAND_INDENT + command for command in remedy.commands)
    yield from (_plain(f"Caution: {caution}") for caution in remedy.cautions)


def _is_safe(command: str) -> bool:
    return (
        len(command) <= MAX_COMMAND_CHARACTERS and phrases.printable(command) == command and not _MARKUP.search(command)
    )


def _page(item: Item) -> str:
    return INDEX if isinstance(item.topic, Notice) else page_of(item.topic.incident.id)


def _plain(text: str) -> str:
    return shortened(phrases.printable(text).translate(_DEFUSED), MAX_LINE_CHARACTERS)
