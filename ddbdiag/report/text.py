"""The terminal summary: what to do first, and what else there is."""

from datetime import tzinfo
from io import StringIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ddbdiag.model.diagnosis import Audit, Diagnosis, Launch, Outcome
from ddbdiag.model.finding import Finding
from ddbdiag.model.review import Review
from ddbdiag.report import phrases, review
from ddbdiag.report.clock import Clock
from ddbdiag.report.verdict import Tone, verdict_text
from ddbdiag.report.view import FindingView, StepView, launch_row, launch_terms, trouble_text
from ddbdiag.words import counted

MAX_ROWS = 15
MAX_REMARKS = 5
_WIDEST_PROSE = 110
_LABEL_WIDTH = 10
_STATE_STYLES: dict[Tone, str] = {
    "throttling": "red",
    "ended": "yellow",
    "at-risk": "yellow",
    "minor": "blue",
    "clear": "green",
    "unseen": "magenta",
    "empty": "default",
}
_SEVERITY_STYLES = {"critical": "bold red", "warning": "yellow", "info": "blue"}


class _Screen:
    """Everything goes through `Text`, so that no outside string is read as rich's markup."""

    def __init__(self, width: int, colour: bool) -> None:
        self.written = StringIO()
        self.console = Console(
            file=self.written,
            width=max(width, 40),
            height=25,
            force_terminal=colour,
            color_system="standard" if colour else None,
            legacy_windows=False,
        )

    def say(self, text: str, style: str = "", label: str = "", label_style: str = "bold") -> None:
        """A paragraph; with a label, it hangs beside it."""
        if not text:
            return
        indent = _LABEL_WIDTH if label else 0
        lines = _plain(text, style).wrap(self.console, min(self.console.width, _WIDEST_PROSE) - indent)
        for position, line in enumerate(lines):
            line.rstrip()
            self.console.print(Text.assemble((("" if position else label).ljust(indent), label_style), line))

    def commands(self, commands: list[str]) -> None:
        """Never wrapped, so that they paste."""
        for line in ["", *commands, ""] if commands else ():
            parts = map(_plain, phrases.command_parts(line), ("dim", "cyan", "dim"))
            self.console.print(Text.assemble("  ", *parts), soft_wrap=True)

    def blank(self) -> None:
        self.console.line()


def render(
    outcome: Diagnosis | Audit | Review, zone: tzinfo, *, width: int, colour: bool, verbose: bool = False
) -> str:
    """The text ends with a newline. Unless `verbose`, one problem fits a screen."""
    screen, clock = _Screen(width, colour), Clock(zone)
    said = review.summary_text(outcome) if isinstance(outcome, Review) else verdict_text(outcome, clock)
    screen.say(said.title, f"bold {_STATE_STYLES[said.tone]}")
    screen.say(said.detail)
    screen.say(f"{phrases.places(outcome)}, {clock.span(outcome.start, outcome.end)}", "dim")
    screen.say(said.simulated, "italic")
    for warning in outcome.warnings:
        screen.say(warning, "bold magenta")
    for trouble in outcome.other_troubles if isinstance(outcome, Diagnosis) else ():
        screen.say(trouble_text(trouble, clock), label="Trouble", label_style="bold yellow")
    if isinstance(outcome, Review):
        _review(screen, outcome, verbose)
    elif isinstance(outcome, Audit) and outcome.launch:
        _launch(screen, outcome, outcome.launch, clock)
    elif outcome.findings:
        _findings(screen, outcome, clock, verbose)
    if said.warning:
        screen.blank()
        screen.say(said.warning, "bold magenta")
    _some(screen, "Gap", phrases.gaps(outcome))
    _ending(screen, outcome, verbose)
    return "".join(f"{line.rstrip()}\n" for line in screen.written.getvalue().splitlines())


def _ending(screen: _Screen, outcome: Diagnosis | Audit | Review, verbose: bool) -> None:
    # Notes say what an answer leaves out, which matters most where it reassures.
    shows_notes = verbose or outcome.verdict != "throttling"
    if shows_notes:
        screen.blank()
        _some(screen, "Note", outcome.notes)
    if verbose or not outcome.findings or isinstance(outcome, Review):
        screen.say(phrases.usage(outcome), "dim")
    else:
        notes = f", and {counted(len(outcome.notes), 'note')}" if outcome.notes and not shows_notes else ""
        screen.say(f"The report and --verbose have the figures and the undo{notes}.", "dim")


def _review(screen: _Screen, outcome: Review, verbose: bool) -> None:
    shown = outcome.problems if verbose else outcome.problems[:MAX_ROWS]
    for problem in shown:
        status, name, owner, cause, *_, before, _ = review.problem_row(outcome, problem)
        size = f"{counted(problem.throttled_minutes, 'minute')} in {counted(len(problem.incidents), 'incident')}"
        screen.blank()
        screen.say(f"{name} ({owner}): {status}" if owner else f"{name}: {status}", "bold")
        screen.say(f"{cause}. {size}; {before} before.", label="  What", label_style="dim")
        screen.say(review.fix_text(problem), label="  Fix", label_style="green")
        screen.say("" if problem.is_open else review.STATUSES[problem.status][1], label="  Since", label_style="dim")
    screen.say(_more(len(outcome.problems) - len(shown)), "dim")
    if outcome.owners:
        table = Table(box=None, pad_edge=False, header_style="dim")
        for position, column in enumerate(review.OWNER_COLUMNS):
            table.add_column(column, justify="right" if position else "left", overflow="fold")
        for total in outcome.owners:
            table.add_row(*map(_plain, review.owner_row(total)))
        screen.blank()
        screen.console.print(table)


def _findings(screen: _Screen, outcome: Diagnosis | Audit, clock: Clock, verbose: bool) -> None:
    first, *others = phrases.grouped(outcome)
    screen.blank()
    _finding(screen, FindingView(outcome, first[0], clock), verbose)
    if others:
        screen.blank()
        screen.console.print(_table(outcome, others[:MAX_ROWS], clock))
        screen.say(_more(len(others[MAX_ROWS:])), "dim")


def _launch(screen: _Screen, audit: Audit, launch: Launch, clock: Clock) -> None:
    screen.blank()
    for risk in audit.risks:
        row = launch_row(FindingView(audit, risk, clock))
        screen.say(row, label=risk.severity, label_style=_SEVERITY_STYLES[risk.severity])
    screen.blank()
    for label, text in launch_terms(launch):
        screen.say(text, label=label)
    for label, words, commands in (
        ("Do", "Before the launch:", launch.script),
        ("Undo", "Afterwards:", launch.undo_script),
    ):
        if commands:
            screen.say(words, "bold", label, "bold green")
            screen.commands(commands)


def _finding(screen: _Screen, view: FindingView, verbose: bool) -> None:
    finding = view.finding
    screen.say(finding.title, "bold", finding.severity, _SEVERITY_STYLES[finding.severity])
    screen.say(finding.headline, label=" ")
    for label, text in view.key_facts + view.cause_facts if verbose else view.first_facts:
        screen.say(text, label=label)
    screen.say(view.named_keys, label="Hot keys")
    screen.blank()
    (_advice_in_full if verbose else _advice)(screen, view)
    screen.say(finding.avoid, label="Beware", label_style="bold red")


def _advice(screen: _Screen, view: FindingView) -> None:
    for step in view.steps:
        _step(screen, step, view)
    if later := view.later_step:
        screen.say(f"{later.title}.", label=later.label, label_style="bold green")
    screen.say(view.basis_to_know, label="Basis")


def _advice_in_full(screen: _Screen, view: FindingView) -> None:
    for step in view.all_steps:
        _step_in_full(screen, step, view)
    for row in view.options:
        screen.say(str(row), label="Option")
    screen.say(view.choice.basis if view.choice else "", label="Basis")


def _step(screen: _Screen, step: StepView, view: FindingView) -> None:
    remedy = step.remedy
    code = remedy.commands or view.plan_code(remedy)[0]
    screen.say(step.title, "bold", step.label, "bold green")
    if not remedy.commands:
        screen.say(remedy.detail, label=" ")
    screen.commands(code)
    for label, text in step.first_terms:
        screen.say(text, label=label)


def _step_in_full(screen: _Screen, step: StepView, view: FindingView) -> None:
    remedy = step.remedy
    screen.say(step.title, "bold", step.label, "bold green")
    screen.say(remedy.detail, label=" ")
    if remedy.commands:
        screen.say(view.commands_source, "dim", label=" ")
        screen.commands(remedy.commands)
    screen.commands(view.plan_code(remedy)[0])
    for label, text in step.terms:
        screen.say(text, label=label)
    screen.say(remedy.undo_note or ("To put it back:" if remedy.undo else ""), label="Undo")
    screen.commands(remedy.undo)


def _table(outcome: Outcome, groups: list[list[Finding]], clock: Clock) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    audit = isinstance(outcome, Audit)
    table.add_column("Also", overflow="fold")
    table.add_column("Resource", overflow="fold")
    table.add_column("Finding" if audit else "Cause", overflow="fold")
    table.add_column(phrases.size_heading(outcome), justify="right", no_wrap=True)
    for group in groups:
        finding, view = group[0], FindingView(outcome, group[0], clock)
        fix = f". {finding.remedies[0].title}." if view.is_of_plan else ""
        name = " ".join([finding.table + (f"/{finding.index}" if finding.index else ""), f"{finding.operation}s"])
        table.add_row(
            Text.assemble((finding.severity, _SEVERITY_STYLES[finding.severity]), " ", view.status),
            _plain(f"{name} {phrases.whereabouts(outcome, group)} {view.plan_address}".strip()),
            _plain(f"{finding.title} ×{len(group)}{fix}" if group[1:] else finding.title + fix),
            phrases.size(group),
        )
    return table


def _some(screen: _Screen, label: str, sentences: list[str]) -> None:
    for sentence in sentences[:MAX_REMARKS]:
        screen.say(sentence, label=label)
    screen.say(_more(len(sentences[MAX_REMARKS:])), "dim")


def _more(count: int) -> str:
    return f"and {count:,} more in the report" if count else ""


def _plain(outside: str, style: str = "") -> Text:
    return Text(phrases.printable(outside), style)
