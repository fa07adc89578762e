"""The wording and the order of a whole outcome, which all formats share. view.py has those of one finding."""

import re
from collections.abc import Sequence

from ddbdiag.model.coverage import Coverage, Gap
from ddbdiag.model.diagnosis import Audit, Diagnosis, Outcome
from ddbdiag.model.finding import Finding, Incident, Risk
from ddbdiag.model.place import Place
from ddbdiag.model.problem import Problem
from ddbdiag.words import counted, dollars, duration, listed, number, percent, sentence, some_of

EVENTS_INCLUDE_RETRIES = "The counts of events and of throttled requests include retries."
RETRIES = f"{EVENTS_INCLUDE_RETRIES} CloudWatch cannot see how many requests failed in the end."
_MAX_NAMED = 3
_GUARDED = re.compile(r"((?:if test|while aws) .*; (?:then|done;) )(aws .*?)(; else echo 'NOT RUN.*|)")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """One line, in which characters that would steer a terminal or reorder text are spelled out."""
    return _CONTROLS.sub(lambda found: " " if found[0] in "\n\r\t" else ascii(found[0])[1:-1], text)


def command_parts(command: str) -> tuple[str, str, str]:
    """The wait or the check of the account before a call, the call that makes the change, and what follows it."""
    found = _GUARDED.fullmatch(command)
    return (found[1], found[2], found[3]) if found else ("", command, "")


def may_be_unseen(outcome: Outcome, finding: Finding) -> bool:
    """Whether a gap could hide that its table is throttling now."""
    return Coverage(outcome.gaps).hides_recovery(finding.account, finding.region, finding.table)


def noun(outcome: Outcome) -> str:
    return "finding" if isinstance(outcome, Audit) else "problem"


def grouped(outcome: Diagnosis | Audit) -> list[list[Finding]]:
    """Each problem's incidents, with the one that leads it first. A risk stands alone."""
    if isinstance(outcome, Audit):
        return [[risk] for risk in outcome.risks]
    ranked = (incident_id for problem in outcome.problems for incident_id in problem.incidents)
    ranks = {incident_id: rank for rank, incident_id in enumerate(ranked)}
    groups: dict[str, list[Finding]] = {}
    for incident in sorted(outcome.incidents, key=lambda incident: ranks.get(incident.id, len(ranks))):
        groups.setdefault(incident.problem, []).append(incident)
    return list(groups.values())


def place_of(outcome: Outcome, finding: Finding | Problem) -> Place:
    known = (place for place in outcome.places if (place.account, place.region) == (finding.account, finding.region))
    return next(known, Place(account=finding.account, region=finding.region))


def account(place: Place) -> str:
    return f"{place.account} ({place.account_name})" if place.account_name else place.account


def places(outcome: Outcome, named: bool = True) -> str:
    if not outcome.places:
        return "No account was read"
    accounts = list(dict.fromkeys(account(place) if named else place.account for place in outcome.places))
    regions = list(dict.fromkeys(place.region for place in outcome.places))
    if len(accounts) == 1 and len(regions) <= _MAX_NAMED:
        return f"{accounts[0]} {listed(regions)}"
    who = accounts[0] if len(accounts) == 1 else counted(len(accounts), "account")
    return f"{who}, {regions[0] if len(regions) == 1 else counted(len(regions), 'Region')}"


def whereabouts(outcome: Outcome, group: Sequence[Finding | Problem]) -> str:
    """Only as much as tells this group's place from the others of the run, those that went unread included."""
    parts = []
    others: list[Place | Gap] = [*outcome.places, *outcome.gaps]
    if not outcome.places or any(other.account not in (None, group[0].account) for other in others):
        parts.append(account(place_of(outcome, group[0])))
    if not outcome.places or any(other.region not in (None, group[0].region) for other in others):
        parts += dict.fromkeys(finding.region for finding in group)
    return ", ".join(parts)


def resource(finding: Finding) -> str:
    index = f"index {finding.index} of " if finding.index else ""
    return f"{finding.operation.title()}s on {index}table {finding.table}"


def total_saving(audit: Audit) -> str:
    spend = f", of the {dollars(audit.spend_usd_a_month)} that throughput costs" if audit.spend_usd_a_month else ""
    return f"about {dollars(audit.saving_usd_a_month)} a month in all{spend}"


def size_heading(outcome: Outcome) -> str:
    if not isinstance(outcome, Audit):
        return "Throttled for"
    return "Throttles at" if outcome.launch else "Peak use or saving" if outcome.saving_usd_a_month else "Peak use"


def size(group: Sequence[Finding]) -> str:
    """The one number that a ranked list shows."""
    first = group[0]
    if isinstance(first, Risk) and first.saving_usd_a_month:
        return f"saves {dollars(first.saving_usd_a_month)} a month"
    if isinstance(first, Risk) and first.throttles_at is not None:
        return f"{first.throttles_at:g}×"
    if isinstance(first, Risk):
        return use_of_limit(first)
    return duration(sum(finding.throttled_minutes for finding in group if isinstance(finding, Incident)))


def use_of_limit(risk: Risk) -> str:
    """Empty for what is only worth knowing, such as an index that nobody reads."""
    is_about_room = risk.severity != "info" or risk.plan
    return percent(risk.expected_utilization) if is_about_room and risk.expected_utilization is not None else ""


def gap_sentence(what: str, why: str) -> str:
    return sentence(f"Could not read {what}: {why}")


def gaps(outcome: Outcome) -> list[str]:
    """One sentence for each kind of failure, since one missing permission leaves a gap in every place."""
    scopes: dict[tuple[str, str], list[str]] = {}
    for gap in outcome.gaps:
        scope = " ".join(part for part in (gap.account, gap.region, gap.table) if part)
        scopes.setdefault((gap.what, gap.why), []).append(scope)
    sentences = []
    for (what, why), where in scopes.items():
        affects = some_of(list(filter(None, where)))
        sentences.append(f"{gap_sentence(what, why)} Affects {affects}." if affects else gap_sentence(what, why))
    return sentences


def usage(outcome: Outcome) -> str:
    used = outcome.usage
    cost = f"{'would cost ' if outcome.simulated else ''}about {dollars(used.cost_usd)}"
    return f"{counted(used.api_calls, 'API call')}, {number(used.billed_metrics)} billed metrics, {cost}."
