"""The words of a message. They are plain text, in which nothing from outside can mention, link or mark up."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ddbdiag.model.diagnosis import Outcome
from ddbdiag.model.finding import ALREADY_CHANGED, SEVERITIES, Incident, Severity, moment
from ddbdiag.report import phrases
from ddbdiag.report.clock import Clock
from ddbdiag.report.view import FindingView, StepView
from ddbdiag.watch.files import Links
from ddbdiag.watch.notify.notifications import ENDINGS, Notification, Update
from ddbdiag.watch.state import Record
from ddbdiag.words import counted, listed, shortened

# Together these keep a message well under SNS's 256 KB.
MAX_LISTED, MAX_LINE_CHARACTERS, MAX_COMMAND_CHARACTERS, MAX_CHARACTERS = 20, 500, 2_000, 60_000
COMMAND_INDENT = "  "
_DEFUSED = str.maketrans("<>@[]`", "\u2039\u203a\uff20()'")
_MARKUP = re.compile(r"[<>@`]|\]\(")
_WEBHOOK_FIELDS = ("id", "problem", "account", "region", "table", "index", "operation", "owner", "cause")

UNWATCHED = "The settings or the credentials no longer cover it, so whether it is throttled now is not known."
UNTRIED = "Its address has changed, or no message is waiting for it. cron --test-notify shows whether it works now."


class Message(NamedTuple):
    """`summary` is the subject with the cause. `incidents` holds the same facts as fields, for programs."""

    subject: str
    body: str
    severity: Severity
    dedup_keys: tuple[str, ...] = ()
    resolves: bool = False
    summary: str = ""
    link: str | None = None
    good_news: bool = False
    incidents: tuple[dict[str, object], ...] = ()


class Writer(NamedTuple):
    """`outcome` is the pass's own, for its gaps and the accounts' names."""

    outcome: Outcome
    records: Mapping[str, Record]
    clock: Clock
    links: Links

    def message(self, notification: Notification) -> Message:
        updates = notification.updates
        problems = [(update, self._incident(update)) for update in updates if update.alert.incident]
        page_id = updates[0].alert.incident if len(updates) == 1 else ""
        subject = self._subject(updates[0]) if len(updates) == 1 else _digest_subject(problems, len(updates))
        lines = self._in_full(updates[0]) if len(updates) == 1 else self._digest(updates)
        causes = listed(list(dict.fromkeys(incident.title for _, incident in problems))[:3])
        return Message(
            subject=_plain(subject),
            body=whole_lines("\n".join([_plain(subject), *self._pointer(page_id), *lines]), MAX_CHARACTERS),
            severity=max((update.alert.severity for update in updates), key=SEVERITIES.index),
            dedup_keys=notification.dedup_keys,
            resolves=notification.resolves,
            summary=_plain(f"{subject}. Cause: {causes}" if causes else subject),
            link=self.links.url(page_id),
            good_news=all(update.event in ("resolved", "ended") for update in updates),
            incidents=tuple(self._for_webhook(update, incident) for update, incident in problems),
        )

    def _incident(self, update: Update) -> Incident:
        return self.records[update.alert.incident].incident

    def _view(self, update: Update) -> FindingView:
        record = self.records[update.alert.incident]
        return FindingView(self.outcome, record.incident, self.clock, unwatched=not record.is_watched)

    def _for_webhook(self, update: Update, incident: Incident) -> dict[str, object]:
        more = {"severity": update.alert.severity, "start": incident.start.isoformat(), "event": update.event}
        return (
            {name: getattr(incident, name) for name in _WEBHOOK_FIELDS} | more | {"link": self.links.url(incident.id)}
        )

    def _pointer(self, incident_id: str) -> list[str]:
        where = self.links.url(incident_id) or self.links.path(incident_id)
        return [f"Report: {phrases.printable(where)}"] if where else []

    def _subject(self, update: Update) -> str:
        event, alert = update
        if alert.incident:
            label = event.capitalize() if event in ENDINGS else f"{event.capitalize()}, {alert.severity}"
            verb = "are" if not self.records[alert.incident].closed else "were"
            return f"{label}: {alert.title} {verb} throttled in {self._incident(update).place_key}"
        if event == "no longer watched":
            is_place = alert.kind == "blind"
            return f"No longer watched: account {alert.where}" if is_place else f"No longer tried: {alert.title}"
        return f"Resolved: {alert.title}" if alert.ends_at else alert.title

    def _digest(self, updates: list[Update]) -> Iterator[str]:
        for update in updates[:MAX_LISTED]:
            yield f"\n{_plain(self._subject(update))}"
            yield from self._gist(update)
            yield from self._pointer(update.alert.incident)
        if more := len(updates[MAX_LISTED:]):
            yield f"\nAnd {more:,} more, less urgent, which the report lists."

    def _in_full(self, update: Update) -> Iterator[str]:
        facts = self._view(update).key_facts if update.alert.incident else ()
        yield from (_plain(f"{label}: {text}") for label, text in facts)
        yield from self._gist(update)
        if facts and not update.alert.ends_at and self._incident(update).avoid:
            yield _plain(self._incident(update).avoid)

    def _gist(self, update: Update) -> Iterator[str]:
        """The cause and the first command, which a digest has too."""
        event, alert = update
        if event == "no longer watched":
            yield UNTRIED if alert.kind == "undelivered" else UNWATCHED
        elif not alert.incident:
            is_over = f"This began at {self.clock.at(moment(alert.starts_at))} and is over."
            yield _plain(is_over if alert.ends_at else alert.text)
        else:
            incident = self._incident(update)
            yield _plain(f"Cause: {incident.title} ({incident.cause}, {incident.confidence}). {incident.headline}")
            if alert.text:
                yield _plain(f"It keeps coming back. {alert.text}")
            if event == "partly resolved":
                yield "Another alert is still open on this table."
            if alert.ends_at:
                yield from map(_plain, _afterword(incident, alert.ending == "deleted"))
            else:
                yield from (line for step in self._view(update).steps for line in _step(step))


def whole_lines(text: str, limit: int) -> str:
    """Cut at the end of a line, since half a command might do something else."""
    return text if len(text) <= limit else text[:limit].rpartition("\n")[0]


def _digest_subject(problems: list[tuple[Update, Incident]], total: int) -> str:
    counts = [f"{count:,} {event}" for event, count in Counter(update.event for update, _ in problems).items()]
    if notices := total - len(problems):
        counts.append(counted(notices, "notice"))
    tables = phrases.some_of(list(dict.fromkeys(incident.table for _, incident in problems)))
    return f"DynamoDB throttling: {listed(counts)} ({tables})" if problems else f"ddbdiag: {listed(counts)}"


def _afterword(incident: Incident, is_deleted: bool) -> Iterator[str]:
    if is_deleted:
        yield f"The {'index' if incident.index else 'table'} was deleted."
    elif incident.remedies and incident.remedies[0].id == ALREADY_CHANGED:
        yield f"{incident.remedies[0].title}. {incident.remedies[0].detail}"
    elif incident.remedies:
        yield f"So that it does not return: {incident.remedies[0].title}"


def _step(step: StepView) -> Iterator[str]:
    remedy = step.remedy
    yield _plain(f"{step.label}: {remedy.title}")
    yield _plain(remedy.detail)
    # A command that had to be altered or cut might do something else, so it is left to the report.
    if all(_is_safe(command) for command in remedy.commands):
        yield from (COMMAND_INDENT + command for command in remedy.commands)
    yield from (_plain(f"Caution: {caution}") for caution in remedy.cautions)


def _is_safe(command: str) -> bool:
    is_whole = len(command) <= MAX_COMMAND_CHARACTERS and phrases.printable(command) == command
    return is_whole and not _MARKUP.search(command)


def _plain(text: str) -> str:
    return shortened(phrases.printable(text).translate(_DEFUSED), MAX_LINE_CHARACTERS)
