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
from ddbdiag.window import MINUTE
from ddbdiag.words import counted, duration, listed, shortened, some_of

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
    reopens: bool = False
    summary: str = ""
    link: str | None = None
    good_news: bool = False
    incidents: tuple[dict[str, object], ...] = ()


class _Part(NamedTuple):
    """What a message says of one alert. A digest has the `gist` of each, and a message of its own the `details`."""

    subject: str
    gist: list[str]
    details: list[str]
    page_id: str = ""


class Writer(NamedTuple):
    """`outcome` is the pass's own, for its gaps and the accounts' names."""

    outcome: Outcome
    records: Mapping[str, Record]
    clock: Clock
    links: Links

    def message(self, notification: Notification) -> Message:
        updates = notification.updates
        problems = [
            (update, self.records[update.alert.incident].incident) for update in updates if update.alert.incident
        ]
        parts = [self._part(update) for update in updates[:MAX_LISTED]]
        subject, _, lines, page_id = parts[0] if len(updates) == 1 else self._digest(parts, problems, len(updates))
        causes = listed(list(dict.fromkeys(incident.title for _, incident in problems))[:3])
        return Message(
            subject=_plain(subject),
            body=whole_lines("\n".join([_plain(subject), *self._pointer(page_id), *lines]), MAX_CHARACTERS),
            severity=max((update.alert.severity for update in updates), key=SEVERITIES.index),
            dedup_keys=notification.dedup_keys,
            resolves=notification.resolves,
            reopens=notification.reopens,
            summary=_plain(f"{subject}. Cause: {causes}" if causes else subject),
            link=self.links.url(page_id),
            good_news=all(update.event in ("resolved", "ended") for update in updates),
            incidents=tuple(self._for_webhook(update, incident) for update, incident in problems),
        )

    def _for_webhook(self, update: Update, incident: Incident) -> dict[str, object]:
        fields: dict[str, object] = {name: getattr(incident, name) for name in _WEBHOOK_FIELDS}
        start, link = incident.start.isoformat(), self.links.url(incident.id)
        return fields | {"severity": update.alert.severity, "start": start, "event": update.event, "link": link}

    def _pointer(self, incident_id: str) -> list[str]:
        where = self.links.url(incident_id) or self.links.path(incident_id)
        return [f"Report: {phrases.printable(where)}"] if where else []

    def _digest(self, parts: list[_Part], problems: list[tuple[Update, Incident]], total: int) -> _Part:
        lines = []
        for part in parts:
            lines += [f"\n{_plain(part.subject)}", *part.gist, *self._pointer(part.page_id)]
        if more := total - len(parts):
            lines.append(f"\nAnd {more:,} more, less urgent, which the report lists.")
        return _Part(_digest_subject(problems, total), [], lines)

    def _part(self, update: Update) -> _Part:
        event, alert = update
        if record := self.records.get(alert.incident):
            return self._about_problem(update, record)
        if event == "no longer watched" and alert.kind == "blind":
            subject, text = f"No longer watched: account {alert.where}", UNWATCHED
        elif event == "no longer watched":
            subject, text = f"No longer tried: {alert.title}", UNTRIED
        elif alert.ends_at:
            subject, text = (
                f"Resolved: {alert.title}",
                f"This began at {self.clock.at(moment(alert.starts_at))} and is over.",
            )
        else:
            subject, text = alert.title, alert.text
        return _Part(subject, [_plain(text)], [_plain(text)])

    def _about_problem(self, update: Update, record: Record) -> _Part:
        (event, alert), incident = update, record.incident
        view = FindingView(self.outcome, incident, self.clock, unwatched=not record.is_watched)
        label = event.capitalize() if event in ENDINGS else f"{event.capitalize()}, {alert.severity}"
        subject = f"{label}: {alert.title} {'were' if record.closed else 'are'} throttled in {incident.place_key}"
        gist = [UNWATCHED] if event == "no longer watched" else list(map(_plain, _account_of(update, incident)))
        details = [_plain(f"{name}: {text}") for name, text in view.key_facts]
        if alert.ends_at:
            return _Part(subject, gist, details + gist, incident.id)
        gist += [line for step in view.steps for line in _step(step)]
        return _Part(subject, gist, [*details, *gist, *filter(None, [_plain(incident.avoid)])], incident.id)


def whole_lines(text: str, limit: int) -> str:
    """Cut at the end of a line, since half a command might do something else."""
    return text if len(text) <= limit else text[:limit].rpartition("\n")[0]


def _digest_subject(problems: list[tuple[Update, Incident]], total: int) -> str:
    counts = [f"{count:,} {event}" for event, count in Counter(update.event for update, _ in problems).items()]
    if notices := total - len(problems):
        counts.append(counted(notices, "notice"))
    tables = some_of(list(dict.fromkeys(incident.table for _, incident in problems)))
    return f"DynamoDB throttling: {listed(counts)} ({tables})" if problems else f"ddbdiag: {listed(counts)}"


def _account_of(update: Update, incident: Incident) -> Iterator[str]:
    event, alert = update
    yield f"Cause: {incident.title} ({incident.cause}, {incident.confidence}). {incident.headline}"
    if event == "worse" and alert.worsened_at >= incident.window.start:
        yield "It has now throttled for several times as long as in any recent run."
    if alert.text:
        yield f"History: {alert.text}"
    if event == "partly resolved":
        yield "Another alert is still open on this table."
    if alert.ends_at:
        yield from _afterword(incident, alert.ending == "deleted")
    elif alert.keep_firing_for:
        quiet = duration(alert.keep_firing_for / MINUTE)
        yield f"This alert stays open until it has been quiet for {quiet}, and is told again only if it gets worse."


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
