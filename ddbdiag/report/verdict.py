"""The verdict in words, the same for every format."""

from collections import Counter
from typing import Literal, NamedTuple

from ddbdiag.model.diagnosis import Audit, Diagnosis, Outcome
from ddbdiag.model.finding import Incident
from ddbdiag.model.plan_summary import PlanSummary
from ddbdiag.report.clock import Clock
from ddbdiag.report.phrases import looks_back, may_be_unseen, places, some_of
from ddbdiag.report.plan_facts import cost_change
from ddbdiag.words import counted, dollars, duration, listed

Tone = Literal["throttling", "ended", "at-risk", "minor", "clear", "unseen", "empty"]

INCOMPLETE = "Incomplete: what could not be read may hide throttling or change a cause."
SIMULATED = "Simulated account: nothing here was read from AWS."


class VerdictText(NamedTuple):
    """`warning` is set whenever the outcome has gaps, and `simulated` whenever it is not real."""

    tone: Tone
    title: str
    detail: str
    warning: str
    simulated: str


def verdict_text(outcome: Diagnosis | Audit, clock: Clock, read_later: bool = False) -> VerdictText:
    """With `read_later`, it is worded for someone who opens the report long after it was made."""
    past = read_later or looks_back(outcome)
    tone, title = _heading(outcome, past)
    if plan := outcome.plan if isinstance(outcome, Audit) else None:
        title = _plan_title(outcome)
    details = (
        "This is not an all-clear." * (tone == "unseen"),
        _of_incidents(outcome, clock, past) if isinstance(outcome, Diagnosis) else _of_risks(outcome),
        _of_plan(plan) if plan else _of_tables(outcome),
        _of_skipped(outcome),
        _freshness(outcome, clock),
    )
    detail = " ".join(filter(None, details))
    return VerdictText(tone, title, detail, INCOMPLETE * bool(outcome.gaps), SIMULATED * outcome.simulated)


def passing_line(audit: Audit) -> str:
    """All that needs saying of a plan with no finding and no gap. Empty for anything else."""
    if not audit.plan or audit.verdict not in ("no-risk", "no-tables"):
        return ""
    days = duration((audit.end - audit.start).total_seconds() / 60)
    return " ".join(filter(None, (f"{_plan_title(audit)}.", _of_plan(audit.plan, f" on {days} of traffic"))))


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
    unjudged = {"new table": len(plan.new_tables), "excluded table": plan.excluded_tables}
    left = listed([counted(count, noun) for noun, count in unjudged.items() if count])
    sentences = (
        f"Judged {counted(plan.tables, 'changed table')}{basis}." * bool(plan.tables),
        cost_change(plan.usd_a_month, "The plan"),
        left and f"Not judged: {left}.",
    )
    return " ".join(filter(None, sentences))


def _load(outcome: Outcome) -> str:
    return f" at {outcome.expect:g}× the peak" if isinstance(outcome, Audit) and outcome.expect != 1 else ""


def _heading(outcome: Diagnosis | Audit, past: bool) -> tuple[Tone, str]:
    serious, load = [finding for finding in outcome.findings if finding.severity != "info"], _load(outcome)
    match outcome.verdict:
        case "throttling" if all(may_be_unseen(outcome, finding) for finding in serious):
            return "throttling", "Throttling when last seen"
        case "throttling" if not any(it.ongoing and not it.awaits_proof for it in serious if isinstance(it, Incident)):
            return "ended", "A fix is in, but not yet proved"
        case "throttling":
            return "throttling", "Throttling at the window's end" if past else "Throttling now"
        case "ended" if all(isinstance(it, Incident) and it.is_fixed for it in serious):
            return "ended", "The fix worked"
        case "clear" | "minor" if isinstance(outcome, Diagnosis) and outcome.other_troubles:
            return "at-risk", f"{'Only minor' if outcome.incidents else 'No'} throttling, but other trouble"
        case "ended":
            return "ended", "Throttling ended within the window" if past else "Throttling has ended"
        case "minor-remains":
            return "ended", f"The worst {'had' if past else 'has'} ended; minor throttling remains"
        case "minor":
            return "minor", "Only minor throttling"
        case "clear":
            return "clear", "No throttling in this window" if past else "No throttling"
        case "at-risk" if load:
            return "at-risk", f"{counted(len(serious), 'table')} at risk{load}"
        case "at-risk":
            return "at-risk", f"{counted(len(serious), 'risk')} of throttling"
        case "no-urgent-risk":
            return "minor", f"No urgent risk{load}"
        case "no-risk":
            return "clear", f"No risk of throttling found{load}"
        case "no-tables":
            return "empty", f"No tables in {places(outcome, named=False)}"
        case "unconfirmed":
            return "unseen", "Read the warning below"
    return "unseen", "Could not see everything"


def _of_incidents(diagnosis: Diagnosis, clock: Clock, past: bool) -> str:
    if not (incidents := diagnosis.incidents):
        return ""
    ongoing, total = (
        [it for it in incidents if it.ongoing and not it.awaits_proof],
        counted(len(incidents), "incident"),
    )
    if not ongoing:
        last = clock.at(max(incident.end for incident in incidents))
        return f"{total}. The last throttle{' seen' * bool(diagnosis.gaps)} was at {last}."
    how_many = "" if len(ongoing) == len(incidents) else f"{len(ongoing):,} "
    unseen = all(may_be_unseen(diagnosis, incident) for incident in ongoing)
    return f"{total}, {how_many}still going{' when last seen' if unseen else ' when the window ended' * past}."


def _of_risks(audit: Audit) -> str:
    count = Counter(risk.severity for risk in audit.risks)
    kinds = (count["critical"], "critical", "critical"), (count["warning"], "warning", "warnings")
    serious = ", ".join(counted(*kind) for kind in kinds if kind[0])
    serious += "." * bool(serious)
    information = f"{counted(count['info'], 'finding')} for information" * bool(count["info"])
    saving = f", which could save about {dollars(audit.saving_usd_a_month)} a month in all" * bool(
        audit.saving_usd_a_month
    )
    return " ".join(filter(None, (serious, information and f"{'Also ' * bool(serious)}{information}{saving}.")))


def _of_tables(outcome: Outcome) -> str:
    checked = f"Checked {counted(sum(place.table_count or 0 for place in outcome.places), 'table')}, indexes included."
    has_other_trouble = isinstance(outcome, Diagnosis) and outcome.other_troubles
    return {
        "no-tables": "Check the account and the Region.",
        "no-risk": checked,
        "clear": checked
        + " If callers still see errors, check the account, Region and time." * (not has_other_trouble),
    }.get(outcome.verdict, "")


def _of_skipped(outcome: Outcome) -> str:
    if regions := sorted({place.region for place in outcome.skipped_places}):
        return f"Skipped, because a service control policy denies DynamoDB there: {some_of(regions, 30)}."
    return ""


def _freshness(outcome: Outcome, clock: Clock) -> str:
    if looks_back(outcome):
        ago = duration((outcome.generated_at - outcome.end).total_seconds() / 60)
        return f"The window ended {ago} before this report, which says nothing of the time since."
    if outcome.newest_data is None:
        return ""
    minutes = (outcome.generated_at - outcome.newest_data).total_seconds() / 60
    age = f", {duration(int(minutes))} before this report" if minutes >= 1 else ""
    return f"Newest data: {clock.at(outcome.newest_data)}{age}."
