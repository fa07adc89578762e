"""A summary to paste into a ticket or a chat. It has no tables, because most chats do not draw them."""

import re
from datetime import tzinfo

from ddbdiag.model.diagnosis import Audit, Diagnosis, Finding, Outcome
from ddbdiag.report import phrases
from ddbdiag.report.clock import Clock
from ddbdiag.report.verdict import verdict_text
from ddbdiag.report.view import FindingView, Labelled, StepView
from ddbdiag.words import percent

IN_FULL = 3
MOST_LISTED = 30

# An underscore inside a word is no markup, and table names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)] )")


def render(outcome: Diagnosis | Audit, zone: tzinfo) -> str:
    clock = Clock(zone)
    said = verdict_text(outcome, clock)
    blocks = [
        f"## DynamoDB: {_text(said.title)}",
        said.simulated and f"**{said.simulated}**",
        _text(f"{phrases.places(outcome)}, {clock.span(outcome.start, outcome.end)}. {said.detail}"),
        *(f"**{_text(warning)}**" for warning in outcome.warnings),
        said.warning and f"**{said.warning}**",
        _bullets([_text(gap) for gap in phrases.gaps(outcome)]),
    ]
    groups = phrases.grouped(outcome.findings)
    for group in groups[:IN_FULL]:
        blocks += _finding(FindingView(outcome, group[0], clock, len(group)))
    if rest := groups[IN_FULL:]:
        blocks += [f"### Other {phrases.noun(outcome)}s", _bullets([_row(outcome, group, clock) for group in rest])]
    if outcome.notes:
        blocks += ["### Notes", _bullets([_text(note) for note in outcome.notes])]
    retries = f"{phrases.RETRIES} " if groups and isinstance(outcome, Diagnosis) else ""
    blocks.append(f"_{retries}Made by ddbdiag at {clock.at(outcome.generated_at, 'full')}: {phrases.usage(outcome)}_")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _finding(view: FindingView) -> list[str]:
    finding = view.finding
    blocks = [
        f"### {_text(finding.title)} ({view.state})",
        _text(finding.headline),
        _labelled(view.key_facts + view.cause_facts),
    ]
    for step in view.steps:
        blocks += _step(step, view)
    blocks.append(finding.avoid and f"**{_text(finding.avoid)}**")
    if view.incident and (hot := view.incident.hot_keys):
        keys = [f"{key.label if key.value is None else key.value}: {percent(key.share)}" for key in hot.keys]
        blocks += [f"**Hot keys.** {_text(hot.summary)}", _bullets([_text(key) for key in keys])]
    if finding.evidence:
        blocks += ["**Evidence**", _bullets([_text(line) for line in finding.evidence])]
    return blocks


def _step(step: StepView, view: FindingView) -> list[str]:
    remedy = step.remedy
    blocks = [f"**{step.label}: {_text(remedy.title)}**", _text(remedy.detail)]
    if remedy.commands:
        blocks += [_text(view.commands_source), _fenced(remedy.commands)]
    blocks.append(_labelled(step.terms))
    if remedy.undo or remedy.undo_note:
        blocks += [f"To undo: {_text(remedy.undo_note)}".strip(), _fenced(remedy.undo)]
    return blocks


def _row(outcome: Outcome, group: list[Finding], clock: Clock) -> str:
    view = FindingView(outcome, group[0], clock)
    parts = (
        view.resource,
        phrases.whereabouts(outcome, group),
        view.span,
        f"{len(group):,} related incidents" * (len(group) > 1),
    )
    where = ", ".join(filter(None, parts))
    return f"**{_text(group[0].title)}** ({view.state}). {_text(f'{where}. {group[0].headline}')}"


def _labelled(lines: list[Labelled]) -> str:
    return _bullets([f"**{label}:** {_text(text)}" for label, text in lines])


def _bullets(items: list[str]) -> str:
    more = [f"and {len(items) - MOST_LISTED:,} more in the HTML report"] * (len(items) > MOST_LISTED)
    return "\n".join(f"- {item}" for item in items[:MOST_LISTED] + more)


def _fenced(commands: list[str]) -> str:
    body = "\n".join(map(phrases.printable, commands))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}sh\n{body}\n{fence}" if commands else ""


def _text(outside: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", phrases.printable(outside).strip())
    return _LIST_NUMBER.sub(r"\g<0>\\", escaped)
