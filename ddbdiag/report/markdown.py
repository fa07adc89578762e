"""A summary to paste into a ticket or a chat. It has no tables, because most chats do not draw them."""

import re
from datetime import tzinfo

from ddbdiag.model.diagnosis import Audit, Diagnosis, Finding, Incident, Outcome, Remedy
from ddbdiag.report import phrases
from ddbdiag.report.clock import Clock
from ddbdiag.report.verdict import verdict
from ddbdiag.words import counted, percent

IN_FULL = 3
MOST_LISTED = 30

# An underscore inside a word is no markup, and table names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)] )")


def render(outcome: Diagnosis | Audit, zone: tzinfo) -> str:
    clock = Clock(zone)
    said = verdict(outcome, clock)
    blocks = [
        f"## DynamoDB: {_text(said.title)}",
        said.simulated and f"**{said.simulated}**",
        _text(f"{phrases.places(outcome)}, {clock.span(outcome.start, outcome.end)}. {said.detail}"),
        *(f"**{_text(warning)}**" for warning in outcome.warnings),
        said.warning and f"**{said.warning}**",
        _bullets([_text(gap) for gap in phrases.gaps(outcome)]),
    ]
    groups = phrases.grouped(phrases.findings(outcome))
    for group in groups[:IN_FULL]:
        blocks += _finding(outcome, group, clock)
    if rest := groups[IN_FULL:]:
        blocks += [f"### Other {phrases.noun(outcome)}s", _bullets([_row(outcome, group, clock) for group in rest])]
    if outcome.notes:
        blocks += ["### Notes", _bullets([_text(note) for note in outcome.notes])]
    retries = f"{phrases.RETRIES} " if groups and isinstance(outcome, Diagnosis) else ""
    blocks.append(f"_{retries}Made by ddbdiag at {clock.at(outcome.generated_at, 'full')}: {phrases.usage(outcome)}_")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _finding(outcome: Outcome, group: list[Finding], clock: Clock) -> list[str]:
    finding = group[0]
    account = _text(phrases.account(phrases.place_of(outcome, finding)))
    facts = [f"**Where:** {_text(phrases.resource(finding))}, {account} {_text(finding.region)}"]
    if isinstance(finding, Incident):
        facts.append(f"**When:** {clock.span(finding.start, finding.end)} ({phrases.length(finding)})")
        facts.append(f"**Cause:** {phrases.certainty(finding)}. {_text(finding.doubt or '')}".strip())
        facts += [f"**{_text(factor.title)}:** {_text(factor.text)}" for factor in finding.factor_details]
        if len(group) > 1:
            facts.append(f"**One of {counted(len(group), 'related incident')}.** {_text(finding.story or '')}".strip())
    if figures := phrases.figures(finding):
        facts.append(f"**How bad:** {'; '.join(' '.join(pair) for pair in figures)}")
    blocks = [f"### {_text(finding.title)} ({_state(outcome, finding)})", _text(finding.headline), _bullets(facts)]
    source = f"{_text(phrases.source(outcome, finding))} {clock.at(finding.settings_read_at)}:"
    for remedy in phrases.first_steps(finding):
        blocks += _remedy(phrases.step_label(finding, remedy), remedy, source)
    if finding.avoid:
        label, avoid = phrases.avoid(finding)
        blocks.append(f"**{label}** {_text(avoid)}")
    if isinstance(finding, Incident) and finding.hot_keys:
        keys = [
            f"{key.label if key.value is None else key.value}: {percent(key.share)}" for key in finding.hot_keys.keys
        ]
        blocks += [f"**Hot keys.** {_text(finding.hot_keys.summary)}", _bullets([_text(key) for key in keys])]
    if finding.evidence:
        blocks += ["**Evidence**", _bullets([_text(line) for line in finding.evidence])]
    return blocks


def _remedy(label: str, remedy: Remedy, source: str) -> list[str]:
    blocks = [f"**{label}: {_text(remedy.title)}**", _text(remedy.detail)]
    if remedy.commands:
        blocks += [source, _fenced(remedy.commands)]
    blocks.append(_bullets([f"{term}: {_text(text)}" for term, text in phrases.terms(remedy)]))
    if remedy.undo or remedy.undo_note:
        blocks += [f"To undo: {_text(remedy.undo_note)}".strip(), _fenced(remedy.undo)]
    return blocks


def _row(outcome: Outcome, group: list[Finding], clock: Clock) -> str:
    finding = group[0]
    parts = [phrases.resource(finding), phrases.whereabouts(outcome, group)]
    if isinstance(finding, Incident):
        parts += [clock.span(finding.start, finding.end), f"{len(group):,} related incidents" * (len(group) > 1)]
    where = ", ".join(filter(None, parts))
    return f"**{_text(finding.title)}** ({_state(outcome, finding)}). {_text(f'{where}. {finding.headline}')}"


def _state(outcome: Outcome, finding: Finding) -> str:
    return ", ".join(filter(None, (finding.severity, phrases.status(outcome, finding))))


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
