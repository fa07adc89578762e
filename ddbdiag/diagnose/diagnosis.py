"""A snapshot's incidents, ranked."""

from collections import defaultdict
from functools import cache, partial
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from ddbdiag.config import Config
from ddbdiag.diagnose.other_troubles import other_troubles
from ddbdiag.diagnose.problems import join_unnamed, problems_of
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Choice, Incident, stable_id, urgency
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Observed, Snapshot, Table
from ddbdiag.outcome.fields import outcome_fields
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.window import Window
from ddbdiag.words import listed

if TYPE_CHECKING:
    from ddbdiag.engine.rulebook import RuleRunner


class DetailedDiagnosis(NamedTuple):
    """`events_by_minute` holds, by incident id, each throttled minute's epoch second and events."""

    diagnosis: Diagnosis
    events_by_minute: dict[str, dict[int, float]]


class _JudgedIncident(NamedTuple):
    incident: Incident
    events_by_minute: dict[int, float]
    choice: Choice | None


class IncidentJudge:
    """It gives the same answer whether or not a table was begun while others were being read."""

    def __init__(self, config: Config) -> None:
        self._config, self._lock = config, Lock()
        self._rules: RuleRunner | None = None
        self._begun: dict[tuple[str, str], list[_JudgedIncident]] = {}

    @property
    def rule_faults(self) -> set[str]:
        return self._rules.faults if self._rules else set()

    def begin(self, snapshot: Snapshot, observed: Observed, table: Table) -> None:
        """Its incidents need nothing that is read after its weeks."""
        with self._lock:
            self._begun[observed.place.key, table.name] = self.judge(snapshot, observed, table)

    def judge(self, snapshot: Snapshot, observed: Observed, table: Table) -> list[_JudgedIncident]:
        if not table.stretches or (observed.place.key, table.name) in self._begun:
            return self._begun.get((observed.place.key, table.name), [])
        # These load numpy and the rules, which a quiet account does without.
        from ddbdiag.diagnose.incident import incident_of
        from ddbdiag.diagnose.judgement import judge_table, rule_runner
        from ddbdiag.outcome.choice import choice_of
        from ddbdiag.remedies.advice import TableAdvice

        self._rules = self._rules or rule_runner(self._config)
        if not (episodes := judge_table(snapshot, observed, table, self._rules, self._config)):
            return []
        advice = TableAdvice(episodes[0].sizing.setup, [judged.sizing for judged in episodes], self._config)
        choice_for, has_cards, found = cache(partial(choice_of, advice)), snapshot.purpose != "review", []
        for judged in episodes:
            incident = incident_of(judged, advice, has_cards)
            # A replay that cannot see the peak would show today's settings as never throttling.
            has_fix = judged.peaks and any(remedy.role == "lasting-fix" for remedy in incident.remedies)
            choice = choice_for(incident.lane) if has_cards and has_fix else None
            found.append(_JudgedIncident(incident, judged.episode.events_by_minute(), choice))
        return found


def diagnose(snapshot: Snapshot, config: Config, judge: IncidentJudge | None = None) -> Diagnosis:
    return diagnose_in_detail(snapshot, config, judge).diagnosis


def diagnose_in_detail(snapshot: Snapshot, config: Config, judge: IncidentJudge | None = None) -> DetailedDiagnosis:
    judge = judge or IncidentJudge(config)
    incidents, judged = _judge(snapshot, judge)
    incidents.sort(key=urgency)
    window = Window(snapshot.start, snapshot.end)
    is_past = window.is_past(snapshot.taken_at)
    diagnosis = Diagnosis(
        **outcome_fields(snapshot, judge.rule_faults),
        problems=problems_of(incidents, window, is_past),
        incidents=incidents,
        other_troubles=other_troubles(snapshot),
    )
    for problem in diagnosis.problems:
        problem.choice = judged[problem.incidents[0]].choice
    in_order = sorted(incidents, key=lambda incident: incident.end)
    latest = {incident.lane_key: incident for incident in in_order}
    diagnosis.warnings += filter(None, (_relapse_warning(incident, is_past) for incident in latest.values()))
    events_by_minute = {key: found.events_by_minute for key, found in judged.items()}
    return DetailedDiagnosis(with_verdict(diagnosis), events_by_minute)


def _judge(snapshot: Snapshot, judge: IncidentJudge) -> tuple[list[Incident], dict[str, _JudgedIncident]]:
    """The incidents, and by their ids, what else was found out about each."""
    replicas: dict[tuple[str, str, Lane, frozenset[str]], list[Incident]] = defaultdict(list)
    judged = {}
    for observed in snapshot.observed:
        for table in observed.tables:
            regions = frozenset([observed.place.region, *table.other_regions])
            for found in judge.judge(snapshot, observed, table):
                replicas[observed.place.account, table.name, found.incident.lane, regions].append(found.incident)
                judged[found.incident.id] = found
    return _linked(list(replicas.values())), judged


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
