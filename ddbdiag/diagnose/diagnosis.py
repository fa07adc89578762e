"""A snapshot's incidents, ranked."""

from collections import defaultdict
from functools import cache, partial
from typing import NamedTuple

from ddbdiag.config import Config
from ddbdiag.diagnose.other_troubles import other_troubles
from ddbdiag.diagnose.problems import join_unnamed, problems_of
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Choice, Incident, stable_id, urgency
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


class _Judged(NamedTuple):
    """`choices` are by incident id. `rule_faults` say what went wrong in the rules."""

    incidents: list[Incident]
    events_by_minute: dict[str, dict[int, float]]
    choices: dict[str, Choice | None]
    rule_faults: set[str]


def diagnose(snapshot: Snapshot, config: Config) -> Diagnosis:
    return diagnose_in_detail(snapshot, config).diagnosis


def diagnose_in_detail(snapshot: Snapshot, config: Config) -> DetailedDiagnosis:
    incidents, events_by_minute, choices, rule_faults = _judge(snapshot, config)
    incidents.sort(key=urgency)
    window = Window(snapshot.start, snapshot.end)
    is_past = window.is_past(snapshot.taken_at)
    diagnosis = Diagnosis(
        **outcome_fields(snapshot, rule_faults),
        problems=problems_of(incidents, window, is_past),
        incidents=incidents,
        other_troubles=other_troubles(snapshot),
    )
    for problem in diagnosis.problems:
        problem.choice = choices.get(problem.incidents[0])
    in_order = sorted(incidents, key=lambda incident: incident.end)
    latest = {incident.lane_key: incident for incident in in_order}
    diagnosis.warnings += filter(None, (_relapse_warning(incident, is_past) for incident in latest.values()))
    return DetailedDiagnosis(with_verdict(diagnosis), events_by_minute)


def _judge(snapshot: Snapshot, config: Config) -> _Judged:
    if not any(table.stretches for table in snapshot.tables):
        return _Judged([], {}, {}, set())
    # These load numpy and the rules, which a quiet account does without.
    from ddbdiag.diagnose.incident import incident_of
    from ddbdiag.diagnose.judgement import judge_table, rule_runner
    from ddbdiag.outcome.choice import choice_of
    from ddbdiag.remedies.advice import TableAdvice

    rules, events_by_minute, choices = rule_runner(config), {}, {}
    has_cards = snapshot.purpose != "review"
    replicas: dict[tuple[str, str, Lane, frozenset[str]], list[Incident]] = defaultdict(list)
    for observed, table in ((place, table) for place in snapshot.observed for table in place.tables):
        if not (episodes := judge_table(snapshot, observed, table, rules, config)):
            continue
        regions = frozenset([observed.place.region, *table.other_regions])
        advice = TableAdvice(episodes[0].sizing.setup, [judged.sizing for judged in episodes], config)
        choice_for = cache(partial(choice_of, advice))
        for judged in episodes:
            incident = incident_of(judged, advice, has_cards)
            replicas[incident.account, table.name, incident.lane, regions].append(incident)
            events_by_minute[incident.id] = judged.episode.events_by_minute()
            # A replay that cannot see the peak would show today's settings as never throttling.
            if has_cards and judged.peaks and any(remedy.role == "lasting-fix" for remedy in incident.remedies):
                choices[incident.id] = choice_for(incident.lane)
    return _Judged(_linked(list(replicas.values())), events_by_minute, choices, rules.faults)


def _linked(replicas: list[list[Incident]]) -> list[Incident]:
    """All the incidents, each with its final group and problem."""
    for related in replicas:
        _join_replicas(related)
    incidents = [incident for related in replicas for incident in related]
    join_unnamed(incidents)
    return incidents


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
