"""The assumptions that only past throttling can test. They use the analysis itself, and so load numpy."""

import numpy as np

from ddbdiag.analysis.arrays import Mask, nearby_peak, zeroed
from ddbdiag.analysis.incidents import Episode, find_episodes
from ddbdiag.analysis.lanes import AT_LIMIT
from ddbdiag.doctor.check import Result, ok, problem, resource_name, unknown
from ddbdiag.doctor.sample import Sample
from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.model.finding import ECHO_REACH_MINUTES
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.words import number

LEAST_EVENTS = 20
TOLERANCE = 0.1


def per_cause_events(sample: Sample) -> Result:
    sums = {}
    for episode in _episodes(sample):
        lane, own = episode.lane, _own_minutes(episode)
        total = float(zeroed(lane.minutes.counts(throttle_metric(lane.operation), lane.index))[own].sum())
        named = float(lane.named_events[own].sum())
        if max(total, named) >= LEAST_EVENTS:
            sums[episode] = total, named
    if not sums:
        return unknown("Too little throttled in the window to tell.")
    worst = max(sums, key=lambda episode: abs(sums[episode][0] - sums[episode][1]) / max(sums[episode]))
    (total, named), name = sums[worst], resource_name(worst.lane.setup.table.name, worst.lane.index)
    seen = f"On {name}, the causes add up to {number(named)} of {number(total)} throttle events"
    if abs(total - named) > TOLERANCE * max(total, named):
        return problem(f"{seen}, so check the evidence of each cause.", incidents=len(sums), total=total, named=named)
    return ok(f"{seen}.", incidents=len(sums), total=total, named=named)


def back_pressure(sample: Sample) -> Result:
    """The table's series may repeat an index's events or not, so long as it is not blamed for them."""
    episodes = [episode for episode in _episodes(sample) if episode.lane.operation == "write"]
    held = [
        episode
        for episode in episodes
        if episode.lane.index and episode.throttled_calls is not None and episode.throttled_calls.sum() >= LEAST_EVENTS
    ]
    if not held:
        return unknown("No index held its table back in the window.")
    index = max(held, key=lambda episode: episode.events.sum())
    table, during = index.entrance, index.events > 0
    below_limit = during & ~(table.utilization >= AT_LIMIT)
    blamed = sum(
        float(episode.within(episode.blame["provisioned"] + episode.blame["maximum"])[below_limit].sum())
        for episode in episodes
        if episode.lane is table
    )
    name, on_table = resource_name(table.setup.table.name, index.lane.index), float(table.events[during].sum())
    figures = {"index_events": float(index.events.sum()), "table_events": on_table, "blamed_on_table": blamed}
    seen = f"While {name} held its table back, the table's own series showed {number(on_table)} events"
    if blamed > TOLERANCE * index.events.sum():
        return problem(f"{seen}, for which ddbdiag would blame the table; fix the index first.", **figures)
    return ok(f"{seen}, which ddbdiag reads rightly.", **figures)


def _episodes(sample: Sample) -> list[Episode]:
    observed, (start, end) = sample.incidents.result(), sample.window
    snapshot = Snapshot(taken_at=sample.reader.now, start=start, end=end)
    return [episode for table in observed.tables for episode in find_episodes(snapshot, observed, table)]


def _own_minutes(episode: Episode) -> Mask:
    """Those whose causes were read and are settled, and in which a table's series cannot be repeating an index's."""
    minutes = episode.lane.minutes
    causes = minutes.counts(throttle_metric(episode.lane.operation, "provisioned"), episode.lane.index)
    own = (episode.events > 0) & minutes.settled & np.isfinite(causes)
    for index, lane in episode.peers.items():
        if index and not episode.lane.index:
            own &= nearby_peak(lane.events, ECHO_REACH_MINUTES) == 0
    return own
