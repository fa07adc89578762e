"""The overall state in words, the same for every format."""

from collections import Counter
from typing import Literal, NamedTuple

from ddbdiag.model.diagnosis import Audit, Diagnosis, Outcome
from ddbdiag.report.clock import Clock
from ddbdiag.report.phrases import looks_back, places
from ddbdiag.words import counted, duration

Tone = Literal["throttling", "ended", "at-risk", "minor", "clear", "unseen", "empty"]

INCOMPLETE = "Incomplete: what could not be read may hide throttling or change a cause."
SIMULATED = "Simulated account: nothing here was read from AWS."


class VerdictText(NamedTuple):
    """`warning` is set whenever the outcome has gaps, and `simulated` whenever it is not real."""

    state: Tone
    title: str
    detail: str
    warning: str
    simulated: str


def verdict(outcome: Diagnosis | Audit, clock: Clock) -> VerdictText:
    if isinstance(outcome, Diagnosis) and outcome.incidents:
        state, title, detail = _of_incidents(outcome, clock)
    elif isinstance(outcome, Audit) and outcome.risks:
        state, title, detail = _of_risks(outcome)
    else:
        state, title, detail = _of_nothing(outcome)
    if not outcome.complete and state in ("ended", "minor"):
        title += ", as far as could be seen"
    return VerdictText(
        state,
        title,
        f"{detail} {_freshness(outcome, clock)}".strip(),
        "" if outcome.complete else INCOMPLETE,
        SIMULATED if outcome.simulated else "",
    )


def _of_incidents(diagnosis: Diagnosis, clock: Clock) -> tuple[Tone, str, str]:
    incidents, past = diagnosis.incidents, looks_back(diagnosis)
    serious = [incident for incident in incidents if incident.severity != "info"]
    ongoing = [incident for incident in incidents if incident.ongoing]
    total = counted(len(incidents), "incident")
    if ongoing:
        how_many = "" if len(ongoing) == len(incidents) else f"{len(ongoing):,} "
        detail = f"{total}, {how_many}still going{' when the window ended' if past else ''}."
    else:
        detail = f"{total}. The last throttle was at {clock.at(max(incident.end for incident in incidents))}."
    if any(incident.ongoing for incident in serious):
        return "throttling", "Throttling at the window's end" if past else "Throttling now", detail
    if not serious:
        return "minor", "Only minor throttling", detail
    if ongoing:
        return "ended", f"The worst {'had' if past else 'has'} ended; minor throttling remains", detail
    return "ended", "Throttling ended within the window" if past else "Throttling has ended", detail


def _of_risks(audit: Audit) -> tuple[Tone, str, str]:
    count = Counter(risk.severity for risk in audit.risks)
    information = f"{counted(count['info'], 'finding')} for information."
    if count["info"] == len(audit.risks):
        return "minor", f"No urgent risk{_load(audit)}", information
    detail = f"{count['critical']:,} critical, {counted(count['warning'], 'warning')}."
    title = f"{counted(len(audit.risks) - count['info'], 'risk')} of throttling{_load(audit)}"
    return "at-risk", title, f"{detail} Also {information}" if count["info"] else detail


def _of_nothing(outcome: Diagnosis | Audit) -> tuple[Tone, str, str]:
    if not outcome.complete:
        return "unseen", "Could not see everything", "This is not an all-clear."
    if all(place.table_count == 0 for place in outcome.places):
        return "empty", f"No tables in {places(outcome, named=False)}", "Check the account and the Region."
    tables = counted(sum(place.table_count or 0 for place in outcome.places), "table")
    if isinstance(outcome, Audit):
        return "clear", f"No risk of throttling found{_load(outcome)}", f"Checked {tables}, indexes included."
    detail = f"Checked {tables}, indexes included. If callers still see errors, check the account, Region and time."
    return "clear", "No throttling in this window" if looks_back(outcome) else "No throttling", detail


def _load(audit: Audit) -> str:
    return "" if audit.expect == 1 else f" at {audit.expect:g}× the peak"


def _freshness(outcome: Outcome, clock: Clock) -> str:
    if looks_back(outcome):
        ago = duration((outcome.generated_at - outcome.end).total_seconds() / 60)
        return f"The window ended {ago} before this report, which says nothing of the time since."
    if outcome.newest_data is None:
        return ""
    minutes = (outcome.generated_at - outcome.newest_data).total_seconds() / 60
    age = f", {duration(int(minutes))} before this report" if minutes >= 1 else ""
    return f"Newest data: {clock.at(outcome.newest_data)}{age}."
