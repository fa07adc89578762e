"""A snapshot's incidents, ranked."""

from collections import defaultdict
from typing import NamedTuple

from ddbdiag.config import Config
from ddbdiag.diagnose.other_troubles import other_troubles
from ddbdiag.diagnose.problems import join_unnamed, problems_of
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Incident, stable_id, urgency
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.outcome.fields import outcome_fields
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.window import Window
from ddbdiag.words import listed


class DetailedDiagnosis(NamedTuple):
    """`events_by_minute` holds, by incident id, each throttled minute's epoch second and events."""

    diagnosis: Diagnosis
    events_by_minute: dict[str, dict[int, float]]


def diagnose(snapshot: Snapshot, config: Config) -> Diagnosis:
    return diagnose_in_detail(snapshot, config).diagnosis


def diagnose_in_detail(snapshot: Snapshot, config: Config) -> DetailedDiagnosis:
    incidents, events_by_minute, rule_faults = _judge(snapshot, config)
    incidents.sort(key=urgency)
    window = Window(snapshot.start, snapshot.end)
    is_past = window.is_past(snapshot.taken_at)
    diagnosis = Diagnosis(
        **outcome_fields(snapshot, rule_faults),
        problems=problems_of(incidents, window, is_past),
        incidents=incidents,
        other_troubles=other_troubles(snapshot),
    )
    in_order = sorted(incidents, key=lambda incident: incident.end)
    latest = {incident.lane_key: incident for incident in in_order}
    diagnosis.warnings += filter(None, (_relapse_warning(incident, is_past) for incident in latest.values()))
    return DetailedDiagnosis(with_verdict(diagnosis), events_by_minute)


def _judge(snapshot: Snapshot, config: Config) -> tuple[list[Incident], dict[str, dict[int, float]], set[str]]:
    """The incidents, their events by the minute, and what went wrong in the rules."""
    if not any(table.stretches for table in snapshot.tables):
        return [], {}, set()
    # These load numpy and the rules, which a quiet account does without.
    from ddbdiag.diagnose.incident import incident_of
    from ddbdiag.diagnose.judgement import judge_table, rule_runner
    from ddbdiag.remedies.sizing_input import needs_of

    rules, events_by_minute = rule_runner(config), {}
    replicas: dict[tuple[str, str, Lane, frozenset[str]], list[Incident]] = defaultdict(list)
    for observed in snapshot.observed:
        for table in observed.tables:
            regions = frozenset([observed.place.region, *table.other_regions])
            episodes = judge_table(snapshot, observed, table, rules, config)
            needs = needs_of(judged.sizing for judged in episodes if judged.severity != "info")
            for judged in episodes:
                incident = incident_of(judged, needs)
                replicas[incident.account, table.name, incident.lane, regions].append(incident)
                events_by_minute[incident.id] = judged.episode.events_by_minute()
    for related in replicas.values():
        _join_replicas(related)
    incidents = [incident for related in replicas.values() for incident in related]
    join_unnamed(incidents)
    return incidents, events_by_minute, rules.faults


def _join_replicas(related: list[Incident]) -> None:
    """Make one story of a global table that throttled in several Regions."""
    regions = list(dict.fromkeys(incident.region for incident in sorted(related, key=lambda incident: incident.start)))
    if len(regions) < 2:
        return
    first = related[0]
    shared = (
        "Every write reaches every replica and the write settings are shared, so fix it once."
        if first.operation == "write"
        else "Each replica has read settings of its own, so each needs its own fix."
    )
    for incident in related:
        incident.group = stable_id(first.account, sorted(regions), first.table, first.index, first.operation)
        incident.story = f"This global table throttled in {listed(regions)}, in that order. {shared}"


def _relapse_warning(incident: Incident, in_past_window: bool) -> str | None:
    """Quiet minutes are no all-clear while the fix is known to fall short."""
    if incident.ongoing or incident.severity == "info" or not incident.recovery:
        return None
    if incident.recovery.state != "not-enough":
        return None
    state = "may have throttled again since this window" if in_past_window else "is quiet, but can throttle again"
    return f"{incident.table} {state}. {incident.recovery.text}"
