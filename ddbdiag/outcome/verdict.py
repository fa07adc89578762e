"""The one verdict, from the findings and the coverage. Nothing else may say that all is well."""

from typing import TypeVar

from msgspec.structs import replace

from ddbdiag.model.diagnosis import Audit, Diagnosis, Verdict

Judged = TypeVar("Judged", Diagnosis, Audit)


def with_verdict(outcome: Judged) -> Judged:
    return replace(outcome, verdict=_verdict(outcome), complete=not outcome.gaps)


def _verdict(outcome: Diagnosis | Audit) -> Verdict:
    """Bad news needs only what was seen. Good news needs everything seen, and nothing that speaks against it."""
    serious = any(finding.severity != "info" for finding in outcome.findings)
    if isinstance(outcome, Diagnosis):
        return _of_diagnosis(outcome, serious)
    return "at-risk" if serious else _reservation(outcome) or ("no-urgent-risk" if outcome.risks else "no-risk")


def _of_diagnosis(outcome: Diagnosis, serious: bool) -> Verdict:
    ongoing = [incident for incident in outcome.incidents if incident.ongoing]
    if any(incident.severity != "info" for incident in ongoing):
        return "throttling"
    if serious:
        return _reservation(outcome) or ("minor-remains" if ongoing else "ended")
    return _reservation(outcome) or ("minor" if outcome.incidents else "clear")


def _reservation(outcome: Diagnosis | Audit) -> Verdict | None:
    """What stands in the way of good news."""
    if outcome.gaps:
        return "incomplete"
    plan = outcome.plan if isinstance(outcome, Audit) else None
    has_tables = plan.tables if plan else any(place.table_count for place in outcome.places)
    if not outcome.findings and not has_tables:
        return "no-tables"
    return "unconfirmed" if outcome.warnings else None
