"""A snapshot's incidents, ranked."""

from collections import defaultdict
from collections.abc import Iterator

from ddbdiag.analysis.incidents import Episode, find_episodes
from ddbdiag.analysis.recurrence import find_repetition
from ddbdiag.config import Config
from ddbdiag.engine.rulebook import Rulebook
from ddbdiag.findings.finding import outcome_fields, stable_id
from ddbdiag.findings.incident import JudgedEpisode
from ddbdiag.model.diagnosis import Diagnosis, Incident, urgency
from ddbdiag.model.snapshot import Lane, Observed, Snapshot, Table
from ddbdiag.remedies.shortfall import needs_of
from ddbdiag.words import listed


def diagnose(snapshot: Snapshot, rulebook: Rulebook, config: Config) -> Diagnosis:
    incidents: list[Incident] = []
    replicas: dict[tuple[str, str, Lane, frozenset[str]], list[Incident]] = defaultdict(list)
    for observed in snapshot.observed:
        for table in observed.tables:
            regions = frozenset([observed.place.region, *(table.settings.other_regions if table.settings else ())])
            for incident in _incidents(snapshot, observed, table, rulebook, config):
                incidents.append(incident)
                replicas[incident.account, table.name, Lane(incident.index, incident.operation), regions].append(
                    incident
                )
    for related in replicas.values():
        _join_replicas(related)
    return Diagnosis(**outcome_fields(snapshot, rulebook), incidents=sorted(incidents, key=urgency))


def _incidents(
    snapshot: Snapshot, observed: Observed, table: Table, rulebook: Rulebook, config: Config
) -> Iterator[Incident]:
    by_lane: dict[Lane, list[Episode]] = defaultdict(list)
    for episode in find_episodes(snapshot, observed, table):
        by_lane[episode.lane.setup.lane].append(episode)
    judged = []
    for episodes in by_lane.values():
        repetition = find_repetition(episodes, snapshot.end)
        judged += [JudgedEpisode(episode, repetition, rulebook, config) for episode in episodes]
    needs = needs_of(one.shortfall for one in judged if one.severity != "info")
    return (one.incident(needs) for one in judged)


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
