"""The one verdict, from the findings and the coverage. Nothing else may say that all is well."""

from typing import TypeVar

from msgspec.structs import replace

from ddbdiag.model.diagnosis import Audit, Diagnosis, Verdict

Judged = TypeVar("Judged", Diagnosis, Audit)


def with_verdict(outcome: Judged) -> Judged:
    return replace(outcome, verdict=_verdict(outcome), complete=not outcome.gaps)


def _verdict(outcome: Diagnosis | Audit) -> Verdict:
    """Bad news needs only what was seen. Good news needs everything seen, and nothing that speaks against it."""
    serious = [finding for finding in outcome.findings if finding.severity != "info"]
    if isinstance(outcome, Audit) and serious:
        return "at-risk"
    if isinstance(outcome, Diagnosis) and any(it.ongoing and it.severity != "info" for it in outcome.incidents):
        return "throttling"
    if outcome.gaps:
        return "incomplete"
    plan = outcome.plan if isinstance(outcome, Audit) else None
    if not outcome.findings and not (plan.tables if plan else any(place.table_count for place in outcome.places)):
        return "no-tables"
    if outcome.warnings:
        return "unconfirmed"
    if isinstance(outcome, Audit):
        return "no-urgent-risk" if outcome.risks else "no-risk"
    if not serious:
        return "minor" if outcome.incidents else "clear"
    return "minor-remains" if any(incident.ongoing for incident in outcome.incidents) else "ended"
