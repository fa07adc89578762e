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
    troubles = other_troubles(snapshot)
    if not any(table.stretches for table in snapshot.tables):
        return DetailedDiagnosis(
            with_verdict(Diagnosis(**outcome_fields(snapshot), incidents=[], other_troubles=troubles)), {}
        )
    # These load numpy and the rules, which a quiet account does without.
    from ddbdiag.diagnose.incident import incident_of
    from ddbdiag.diagnose.judgement import judge_table, rule_runner
    from ddbdiag.diagnose.recovery import relapse_warning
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
        for region in {incident.region for incident in related}:
            join_unnamed([incident for incident in related if incident.region == region])
    incidents = sorted((incident for related in replicas.values() for incident in related), key=urgency)
    diagnosis = Diagnosis(**outcome_fields(snapshot, rules.faults), incidents=incidents, other_troubles=troubles)
    diagnosis.problems = problems_of(incidents, Window(snapshot.start, snapshot.end))
    latest = {(it.place_key, it.table, it.lane): it for it in sorted(incidents, key=lambda it: it.end)}
    diagnosis.warnings += filter(None, map(relapse_warning, latest.values()))
    return DetailedDiagnosis(with_verdict(diagnosis), events_by_minute)


def _join_replicas(related: list[Incident]) -> None:
    """Make one story of a global table that throttled in several Regions."""
    regions = list(dict.fromkeys(incident.region for incident in sorted(related, key=lambda it: it.start)))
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
