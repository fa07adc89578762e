"""The verdict in words, the same for every format."""

from collections import Counter
from datetime import timedelta
from typing import Literal, NamedTuple

from ddbdiag.model.diagnosis import Audit, Diagnosis, Outcome, Verdict
from ddbdiag.model.finding import ALREADY_CHANGED, Incident, Recurrence
from ddbdiag.model.plan_summary import PlanSummary
from ddbdiag.report.clock import Clock
from ddbdiag.report.phrases import may_be_unseen, places, total_saving
from ddbdiag.report.plan_facts import cost_change
from ddbdiag.words import counted, duration, some_of

Tone = Literal["throttling", "ended", "at-risk", "minor", "clear", "unseen", "empty"]

OFTEN, LATELY = 3, timedelta(days=1)
INCOMPLETE = "Incomplete: what could not be read may hide throttling or change a cause."
SIMULATED = "Simulated account: nothing here was read from AWS."


class _Heading(NamedTuple):
    """`past` stands in for `title` where the window is not the present."""

    tone: Tone
    title: str
    past: str = ""


_HEADINGS: dict[Verdict, _Heading] = {
    "throttling": _Heading("throttling", "Throttling now", "Throttling at the window's end"),
    "ended": _Heading("ended", "Throttling has ended", "Throttling ended within the window"),
    "minor-remains": _Heading(
        "ended", "The worst has ended; minor throttling remains", "The worst had ended; minor throttling remained"
    ),
    "minor": _Heading("minor", "Only minor throttling"),
    "clear": _Heading("clear", "No throttling", "No throttling in this window"),
    "at-risk": _Heading("at-risk", "{serious}{load}"),
    "no-urgent-risk": _Heading("minor", "No urgent risk{load}"),
    "no-risk": _Heading("clear", "No risk of throttling found{load}"),
    "no-tables": _Heading("empty", "No tables in {places}"),
    "unconfirmed": _Heading("unseen", "Read the warning below"),
    "incomplete": _Heading("unseen", "Could not see everything"),
}


class VerdictText(NamedTuple):
    """`warning` is set whenever the outcome has gaps, and `simulated` whenever it is not real."""

    tone: Tone
    title: str
    detail: str
    warning: str
    simulated: str


def verdict_text(
    outcome: Diagnosis | Audit, clock: Clock, read_later: bool = False, only_ongoing: bool = False
) -> VerdictText:
    """With `read_later`, it is worded for someone who opens the report long after it was made.

    With `only_ongoing`, it counts no incident that has ended, for a page that lists those elsewhere.
    """
    past = read_later or outcome.is_past
    heading = _HEADINGS[outcome.verdict]
    plan = outcome.plan if isinstance(outcome, Audit) else None
    details = (
        "This is not an all-clear." if heading.tone == "unseen" else "",
        _of_incidents(outcome, clock, past, only_ongoing) if isinstance(outcome, Diagnosis) else _of_risks(outcome),
        _of_plan(plan) if plan else _of_tables(outcome),
        _not_judged(outcome) if isinstance(outcome, Audit) else "",
        _of_skipped(outcome),
        _freshness(outcome, clock),
    )
    return VerdictText(
        heading.tone,
        _plan_title(outcome) if plan else _title(outcome, heading, past),
        clock.join(details),
        INCOMPLETE if outcome.gaps else "",
        SIMULATED if outcome.simulated else "",
    )


def passing_line(audit: Audit) -> str:
    """All that needs saying of a plan with no finding and no gap. Empty for anything else."""
    if not audit.plan or audit.verdict not in ("no-risk", "no-tables"):
        return ""
    days = duration((audit.end - audit.start).total_seconds() / 60)
    sentences = f"{_plan_title(audit)}.", _of_plan(audit.plan, f" on {days} of traffic"), _not_judged(audit)
    return " ".join(filter(None, sentences))


def _not_judged(audit: Audit) -> str:
    tables = (
        {"new table": len(audit.plan.new_tables), "excluded table": audit.plan.excluded_tables} if audit.plan else {}
    )
    parts = [*(counted(count, noun) for noun, count in tables.items() if count), *audit.not_judged]
    return f"Not judged: {'; '.join(parts)}." if parts else ""


def _plan_title(outcome: Diagnosis | Audit) -> str:
    serious, load = sum(finding.severity != "info" for finding in outcome.findings), _load(outcome)
    passes = f"The plan carries{load.removeprefix(' at')}" if load else "The plan adds no throttling"
    return {
        "at-risk": f"{counted(serious, 'risk')} in this plan{load}",
        "no-urgent-risk": passes,
        "no-risk": passes,
        "no-tables": "The plan leaves no existing table to judge",
    }.get(outcome.verdict, "Could not judge the whole plan")


def _of_plan(plan: PlanSummary, basis: str = "") -> str:
    sentences = (
        f"Judged {counted(plan.tables, 'changed table')}{basis}." if plan.tables else "",
        cost_change(plan.usd_a_month, "The plan"),
    )
    return " ".join(filter(None, sentences))


def _load(outcome: Outcome) -> str:
    return f" at {outcome.expect:g}× the peak" if isinstance(outcome, Audit) and outcome.expect != 1 else ""


def _title(outcome: Diagnosis | Audit, heading: _Heading, past: bool) -> str:
    if isinstance(outcome, Diagnosis) and (closer := _closer_title(outcome, past)):
        return closer
    count, load = sum(finding.severity != "info" for finding in outcome.findings), _load(outcome)
    serious = f"{counted(count, 'table')} at risk" if load else f"{counted(count, 'risk')} of throttling"
    template = (past and heading.past) or heading.title
    return template.format(serious=serious, load=load, places=places(outcome, named=False))


def _closer_title(diagnosis: Diagnosis, past: bool) -> str | None:
    """What can be said within the verdict. A fix is a claim about now, so a past window makes none."""
    serious = [incident for incident in diagnosis.incidents if incident.severity != "info"]
    ongoing = [incident for incident in serious if incident.ongoing]
    match diagnosis.verdict:
        case "throttling" if all(may_be_unseen(diagnosis, incident) for incident in ongoing):
            return "Throttling when last seen"
        case "throttling" if not past and all(incident.awaits_proof for incident in ongoing):
            return "A fix is in, but not yet proved"
        case "ended" if not past and all(incident.is_fixed for incident in serious):
            return "The fix worked"
        case "ended" if not past and _recurring(diagnosis):
            return "Throttling has stopped, but it recurs"
        case "clear" | "minor" if diagnosis.other_troubles:
            return f"{_HEADINGS[diagnosis.verdict].title}, but other trouble"
    return None


def _recurring(diagnosis: Diagnosis) -> list[Recurrence]:
    """Of the serious problems whose settings nobody has changed: those that are due, or have come often and lately."""
    eased = {one.id for one in diagnosis.incidents if any(remedy.id == ALREADY_CHANGED for remedy in one.remedies)}
    return [
        rhythm
        for problem in diagnosis.problems
        if (rhythm := problem.rhythm) and problem.severity != "info" and problem.incidents[0] not in eased
        if rhythm.next_expected or (rhythm.count >= OFTEN and diagnosis.end - problem.end < LATELY)
    ]


def _of_incidents(diagnosis: Diagnosis, clock: Clock, past: bool, only_ongoing: bool) -> str:
    if not diagnosis.incidents:
        return ""
    incidents = [incident for incident in diagnosis.incidents if incident.ongoing or not only_ongoing]
    problems = {incident.problem for incident in incidents}
    total = counted(len(problems), "problem")
    if len(incidents) > len(problems):
        total += f" in {len(incidents):,} incidents"
    ongoing = [incident for incident in incidents if incident.ongoing and (past or not incident.awaits_proof)]
    if ongoing:
        return clock.format("{}, {}.", total, _still_going(diagnosis, ongoing, len(problems), clock, past))
    due = [rhythm.next_expected for rhythm in _recurring(diagnosis) if rhythm.next_expected and not past]
    upcoming = clock.format("The next is expected at {}.", min(due)) if due else ""
    return clock.join((f"{total}." if problems else "", _last_throttle(diagnosis, clock, past), upcoming))


def _last_throttle(diagnosis: Diagnosis, clock: Clock, past: bool) -> str:
    which = "throttle seen" if diagnosis.gaps else "throttle in the window" if past else "throttle"
    return clock.format("The last {} was at {}.", which, max(incident.end for incident in diagnosis.incidents))


def _still_going(diagnosis: Diagnosis, ongoing: list[Incident], problems: int, clock: Clock, past: bool) -> str:
    """What a gap hides is counted apart, with its own time, since the newest data is of another place."""
    unseen = [incident for incident in ongoing if may_be_unseen(diagnosis, incident)]
    hidden = {incident.problem for incident in unseen}
    seen = {incident.problem for incident in ongoing} - hidden

    def going(count: int) -> str:
        return "still going" if count == problems else f"{count:,} still going"

    parts = [f"{going(len(seen))} when the window ended" if past else going(len(seen))] if seen else []
    if unseen:
        last_seen = max(incident.end for incident in unseen)
        parts.append(clock.format("{} when last seen, at {}", going(len(hidden)), last_seen))
    return clock.join(parts, " and ")


def _of_risks(audit: Audit) -> str:
    count = Counter(risk.severity for risk in audit.risks)
    kinds = (count["critical"], "critical", "critical"), (count["warning"], "warning", "warnings")
    serious = ", ".join(counted(*kind) for kind in kinds if kind[0])
    if not count["info"]:
        return f"{serious}." if serious else ""
    information = f"{counted(count['info'], 'finding')} for information"
    if audit.saving_usd_a_month:
        information += f", which could save {total_saving(audit)}"
    return f"{serious}. Also {information}." if serious else f"{information}."


def _of_tables(outcome: Outcome) -> str:
    checked = f"Checked {counted(sum(place.table_count or 0 for place in outcome.places), 'table')}, indexes included."
    if outcome.verdict == "no-tables":
        return "Check the account and the Region."
    if outcome.verdict == "clear" and not (isinstance(outcome, Diagnosis) and outcome.other_troubles):
        return f"{checked} If callers still see errors, check the account, Region and time."
    return checked if outcome.verdict in ("clear", "no-risk") else ""


def _of_skipped(outcome: Outcome) -> str:
    if regions := sorted({place.region for place in outcome.skipped_places}):
        return f"Skipped, because a service control policy denies DynamoDB there: {some_of(regions, 30)}."
    return ""


def _freshness(outcome: Outcome, clock: Clock) -> str:
    if outcome.is_past:
        ago = duration((outcome.generated_at - outcome.end).total_seconds() / 60)
        return f"The window ended {ago} before this report, which says nothing of the time since."
    if outcome.newest_data is None:
        return ""
    minutes = (outcome.generated_at - outcome.newest_data).total_seconds() / 60
    age = f", {duration(int(minutes))} before this report" if minutes >= 1 else ""
    scope = " of what could be read" if any(gap.meaning.hides_throttling for gap in outcome.gaps) else ""
    return clock.format("Newest data{}: {}{}.", scope, outcome.newest_data, age)
