"""A summary to paste into a ticket or a chat, or for a plan, a comment on a pull request.

Only the comment and a review have tables, because most chats do not draw them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from html import escape

from ddbdiag.model.diagnosis import Audit, Diagnosis, Launch, Outcome
from ddbdiag.model.finding import Finding, Incident
from ddbdiag.model.review import Review
from ddbdiag.report import phrases, review
from ddbdiag.report.clock import Clock
from ddbdiag.report.plan_facts import ADDRESS
from ddbdiag.report.verdict import passing_line, verdict_text
from ddbdiag.report.view import FindingView, Labelled, StepView, launch_row, launch_terms, trouble_text
from ddbdiag.words import counted, percent, sentence, shortened

IN_FULL = 3
MAX_LISTED = 30
COMMENT_CHARACTERS = 30_000  # for the findings in full, which keeps the whole within GitHub's 65,536

# An underscore inside a word is no markup, and table names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)] )")


def render(outcome: Diagnosis | Audit | Review, zone: tzinfo) -> str:
    if isinstance(outcome, Audit) and (line := passing_line(outcome)):
        return f"**DynamoDB:** {_text(line)}\n"
    clock = Clock(zone)
    said = review.summary_text(outcome) if isinstance(outcome, Review) else verdict_text(outcome, clock)
    blocks = [
        f"## DynamoDB: {_text(said.title)}",
        said.simulated and f"**{said.simulated}**",
        _text(f"{phrases.places(outcome)}, {clock.span(outcome.start, outcome.end)}. {said.detail}"),
        *(f"**{_text(warning)}**" for warning in outcome.warnings),
        said.warning and f"**{said.warning}**",
        _bullets([_text(gap) for gap in phrases.gaps(outcome)]),
    ]
    blocks += _review(outcome) if isinstance(outcome, Review) else _findings(outcome, clock)
    if outcome.notes:
        blocks += ["### Notes", _bullets([_text(note) for note in outcome.notes])]
    retries = f"{phrases.RETRIES} " if outcome.findings and isinstance(outcome, Diagnosis) else ""
    blocks.append(f"_{retries}Made by ddbdiag at {clock.at(outcome.generated_at, 'full')}: {phrases.usage(outcome)}_")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _review(outcome: Review) -> Iterator[str]:
    if not outcome.problems:
        return
    owners = [map(_text, review.owner_row(total)) for total in outcome.owners]
    yield from ("### By owner", _table(review.OWNER_COLUMNS, owners))
    rows = [
        map(_text, (*review.problem_row(outcome, problem), review.fix_text(problem))) for problem in outcome.problems
    ]
    yield from ("### Problems, longest first", _table((*review.PROBLEM_COLUMNS, "Lasting fix"), rows))


def _table(columns: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows))


def _findings(outcome: Diagnosis | Audit, clock: Clock) -> Iterator[str]:
    if isinstance(outcome, Diagnosis) and outcome.other_troubles:
        yield "### Other trouble"
        yield _bullets([_text(trouble_text(trouble, clock)) for trouble in outcome.other_troubles])
    if isinstance(outcome, Audit) and outcome.launch:
        yield from _launch(outcome, outcome.launch, clock)
    elif isinstance(outcome, Audit) and outcome.plan:
        yield from _comment(outcome, clock)
    else:
        yield from _summary(outcome, phrases.grouped(outcome), clock)


def _summary(outcome: Outcome, groups: list[list[Finding]], clock: Clock) -> Iterator[str]:
    for group in groups[:IN_FULL]:
        yield from _finding(FindingView(outcome, group[0], clock))
    if rest := groups[IN_FULL:]:
        yield from (f"### Other {phrases.noun(outcome)}s", _bullets([_row(outcome, group, clock) for group in rest]))


def _launch(audit: Audit, launch: Launch, clock: Clock) -> Iterator[str]:
    yield _bullets([_text(launch_row(FindingView(audit, risk, clock))) for risk in audit.risks])
    yield _labelled(launch_terms(launch))
    if launch.commands:
        yield from ("### Before the launch", _fenced(launch.script))
    if launch.undo:
        yield from ("### Afterwards", _fenced(launch.undo_script))


def _comment(audit: Audit, clock: Clock) -> Iterator[str]:
    """A table of what to change, and then each finding folded away, unless it is the only one."""
    rows = [
        (
            risk.severity,
            _cell(risk.address or risk.table),
            _text(risk.title),
            _text(shortened(risk.remedies[0].title, 300)),
        )
        for risk in audit.risks[:MAX_LISTED]
    ]
    if rows[1:]:
        yield _table(("Severity", "Resource", "Finding", "What to change"), rows)
    room, shown = COMMENT_CHARACTERS, 0
    for risk in audit.risks[:MAX_LISTED]:
        view = FindingView(audit, risk, clock)
        heading_line, *body = filter(None, _finding(view))
        summary = escape(phrases.printable(f"{view.resource}: {risk.title} ({view.state})"), quote=False)
        folded = [f"<details><summary>{summary}</summary>", *body, "</details>"] if rows[1:] else [heading_line, *body]
        if (room := room - sum(map(len, folded))) < 0:
            break
        shown += 1
        yield from folded
    if hidden := len(audit.risks) - shown:
        yield f"The HTML report has {counted(hidden, 'more finding')} in full."


def _finding(view: FindingView) -> list[str]:
    finding = view.finding
    blocks = [
        f"### {_text(finding.title)} ({view.state})",
        _text(finding.headline),
        _labelled(view.key_facts + view.cause_facts),
    ]
    if view.incident:
        moments = [_text(f"{view.clock.at(at)}: {what}") for at, what in view.timeline]
        blocks += [_text(view.undone_work), f"**Why.** {_text(finding.explanation)}", "**Timeline**", _bullets(moments)]
    for step in view.all_steps:
        blocks += _step(step, view)
    if view.choice:
        blocks += [
            "**Settings compared**",
            _bullets([_text(str(row)) for row in view.options]),
            _text(view.choice.basis),
        ]
    blocks.append(finding.avoid and f"**{_text(finding.avoid)}**")
    if view.incident:
        blocks += _aftermath(view, view.incident)
    if finding.evidence:
        blocks += ["**Evidence**", _bullets([_text(line) for line in finding.evidence])]
    return blocks


def _aftermath(view: FindingView, incident: Incident) -> Iterator[str]:
    if hot := incident.hot_keys:
        keys = [f"{key.label if key.value is None else key.value}: {percent(key.share)}" for key in hot.keys]
        yield from (f"**Hot keys.** {_text(hot.summary)}", _bullets([_text(key) for key in keys]))
    if view.prevention:
        yield "**What would prevent it**"
        yield _bullets([_text(f"{sentence(remedy.title)} {remedy.detail}") for remedy in view.prevention])


def _step(step: StepView, view: FindingView) -> list[str]:
    remedy = step.remedy
    blocks = [f"**{step.label}: {_text(step.title)}**", _text(remedy.detail)]
    if remedy.commands:
        blocks += [_text(view.commands_source), _fenced(remedy.commands)]
    elif view.plan_address:
        blocks.append(_fenced(*view.plan_code(remedy)))
    blocks.append(_labelled(step.terms))
    if remedy.undo or remedy.undo_note:
        blocks += [f"To undo: {_text(remedy.undo_note)}".strip(), _fenced(remedy.undo)]
    return blocks


def _row(outcome: Outcome, group: list[Finding], clock: Clock) -> str:
    view = FindingView(outcome, group[0], clock)
    parts = (
        view.resource,
        phrases.whereabouts(outcome, group),
        "" if view.history else view.span,
    )
    where = ", ".join(filter(None, parts))
    return f"**{_text(group[0].title)}** ({view.state}). {_text(f'{where}. {group[0].headline} {view.history}')}"


def _labelled(lines: list[Labelled]) -> str:
    return _bullets([f"**{label}:** {(_code if label == ADDRESS else _text)(text)}" for label, text in lines])


def _bullets(items: list[str]) -> str:
    more = [f"and {len(items) - MAX_LISTED:,} more in the HTML report"] if items[MAX_LISTED:] else []
    return "\n".join(f"- {item}" for item in items[:MAX_LISTED] + more)


def _fenced(commands: list[str], language: str = "sh") -> str:
    body = "\n".join(map(phrases.printable, commands))
    fence = _backticks(body, 3)
    return f"{fence}{language}\n{body}\n{fence}" if commands else ""


def _cell(address: str) -> str:
    """A bar ends a table's cell even inside code."""
    return _code(shortened(address, 300)).replace("|", "\\|")


def _code(outside: str) -> str:
    body = phrases.printable(outside)
    fence = _backticks(body, 1)
    return f"{fence} {body} {fence}" if "`" in body else f"`{body}`"


def _backticks(body: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", body))])


def _text(outside: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", phrases.printable(outside).strip())
    # GitHub takes no backslash before a mention, so an invisible joiner keeps a name from paging its owner.
    return _LIST_NUMBER.sub(r"\g<0>\\", escaped).replace("@", "@\u2060")
