"""The signals that cause and factor rules can use. Each docstring is the signal's entry in the manual."""

import numpy as np

from ddbdiag import metric_names as names
from ddbdiag.analysis import keys, scaling_signals, subject_signals
from ddbdiag.analysis.case import Case
from ddbdiag.analysis.minutes import median, peak, ratio, zeroed
from ddbdiag.analysis.signals import Catalogue
from ddbdiag.capacity.limits import BURST_SECONDS, PARTITION_UNITS
from ddbdiag.capacity.model import burst_lasts_seconds
from ddbdiag.capacity.units import partitions_needed

SHARD_HEADROOM = 1.5  # two shards can land on one partition

signal = Catalogue(subject_signals.signal | scaling_signals.signal)


@signal("text")
def resource(case: Case) -> str:
    """The resource in words. It is "the table", "index NAME", or "the index" where the back pressure has named it."""
    return case.subject.name if case.lane is case.episode.entrance else "the index"


@signal("text")
def limit(case: Case) -> str:
    """The limit that was hit. One of provisioned, key-range, maximum, quota and unknown."""
    return case.phase.limit or "unknown"


@signal("yes/no")
def limit_named(case: Case) -> bool:
    """A per-cause metric names the limit. Otherwise it is inferred from consumption."""
    return case.phase.named


@signal("yes/no")
def on_demand(case: Case) -> bool | None:
    """The table was on-demand then."""
    if case.phase.limit in ("provisioned", "maximum", "quota"):
        return case.phase.limit != "provisioned"
    capacity = case.typical(case.lane.provisioned.values)
    return None if capacity is None else capacity == 0


@signal("yes/no")
def ongoing(case: Case) -> bool:
    """It throttled in the window's last ten minutes."""
    return case.episode.ongoing


@signal("count")
def throttle_events(case: Case) -> float:
    """Throttle events. Retries are included."""
    return round(float(case.phase.events.sum()))


@signal("minutes")
def resolution(case: Case) -> float:
    """The period of the data. CloudWatch keeps single minutes for 15 days."""
    return float(case.lane.minutes.resolution[case.phase.span].max())


@signal("units/s")
def consumed(case: Case) -> float | None:
    """Consumption while throttled."""
    return case.typical(case.lane.consumed)


@signal("units/s")
def consumed_before(case: Case) -> float | None:
    """Usual consumption in the hour before."""
    return median(case.lane.consumed[case.lead_up])


@signal("units/s")
def demand(case: Case) -> float | None:
    """Estimated peak demand."""
    return case.peaks[1] if case.peaks else None


@signal("units/s")
def own_limit(case: Case) -> float | None:
    """The provisioned capacity or on-demand maximum then."""
    return case.typical(case.lane.own_limit)


@signal("share")
def utilization(case: Case) -> float | None:
    """Use of that capacity or maximum, in and beside throttled minutes."""
    return case.typical(case.lane.utilization)


@signal("units/s")
def quota(case: Case) -> float:
    """The per-table quota then."""
    return case.lane.quota


@signal("minutes")
def overload_minutes(case: Case) -> float | None:
    """How long demand stayed above capacity. Minutes on burst credit count."""
    hidden = resolution(case) > 5 and not case.lane.overloaded[case.overload].any()
    return None if hidden else case.overload.stop - case.overload.start


@signal("minutes")
def minutes_on_credit(case: Case) -> float | None:
    """How long burst credit carried the overload before it ran out."""
    first = case.overload.start + int(np.argmax(case.phase.events[case.overload] > 0))
    return first - case.overload.start or None


@signal("minutes")
def full_credit_lasts(case: Case) -> float | None:
    """How long a full burst balance lasts at the peak demand."""
    capacity, wanted = own_limit(case), demand(case)
    return burst_lasts_seconds(capacity, wanted) / 60 if capacity and wanted else None


@signal("share")
def credit_before(case: Case) -> float | None:
    """The reconstructed burst balance as the overload began."""
    before = max(0, case.overload.start - 2)
    return float(ratio(case.lane.burst_credit, BURST_SECONDS * case.lane.provisioned.values)[before])


@signal("units/s")
def plateau(case: Case) -> float | None:
    """The level at which consumption was first held."""
    first = np.flatnonzero(case.phase.events)[: 2 + 2 * int(resolution(case))]  # the first period is only partly held
    return peak(case.lane.consumed[first])


@signal("ratio")
def growth(case: Case) -> float | None:
    """The highest consumption during and just after, over that level."""
    return (case.highest or np.nan) / (plateau(case) or np.nan)


@signal("count")
def rise_in_partitions(case: Case) -> float | None:
    """The rise in consumption, in partitions' worth. One hot key adds about one."""
    before, highest = consumed_before(case), case.highest
    return None if before is None or highest is None else (highest - before) / PARTITION_UNITS[case.lane.operation]


@signal("share")
def top_key_load(case: Case) -> float:
    """The busiest key's peak as a share of one partition. Zero without Contributor Insights."""
    return keys.top_key_load(case.episode)


@signal("ratio")
def partition_overload(case: Case) -> float | None:
    """Estimated demand on the hot partition, over its limit."""
    refused = peak((case.demand.curve - case.lane.consumed)[case.phase.span])
    return None if refused is None else 1 + refused / PARTITION_UNITS[case.lane.operation]


@signal("yes/no")
def callers_refused(case: Case) -> bool | None:
    """The table's own series show refused calls."""
    episode = case.episode
    if episode.entrance.events[episode.span].any() or case.demand.batch_share > 0:
        return True
    return None if episode.throttled_calls is None else bool(episode.throttled_calls.any())


@signal("share")
def table_utilization(case: Case) -> float | None:
    """The table's use of its own capacity or maximum."""
    return case.typical(ratio(case.episode.entrance.consumed, case.episode.entrance.own_limit))


@signal("ratio")
def fanout(case: Case) -> float:
    """Index write units for each table write unit."""
    return case.demand.own_fanout


@signal("yes/no")
def backfilling(case: Case) -> bool:
    """The index was being built."""
    return bool(case.lane.backfilling[case.phase.span].any())


@signal("yes/no")
def index_building(case: Case) -> bool:
    """Any of the table's indexes was being built."""
    return any(lane.backfilling[case.phase.span].any() for lane in case.episode.peers.values())


@signal("share")
def batch_share(case: Case) -> float:
    """Events from batches that were partly refused."""
    return case.demand.batch_share


@signal("units")
def request_units(case: Case) -> float:
    """The average cost of one request or batch item."""
    return case.demand.request_units


@signal("share")
def scan_share(case: Case) -> float:
    """Scans among the throttled calls."""
    refused = {api: throttled[case.phase.span].sum() for api, (_, throttled) in case.episode.calls.items()}
    return float(refused.get("Scan", 0) / max(1, sum(refused.values())))


@signal("share")
def replicated_share(case: Case) -> float:
    """Write units replicated from other Regions."""
    replicated = case.lane.minutes.samples(names.consumed("write"), "Sum", api=names.REPLICATION) / 60
    return case.typical(ratio(zeroed(replicated), case.episode.entrance.consumed)) or 0.0


@signal("count")
def episodes(case: Case) -> float:
    """Separate runs of throttling in 14 days, this one included."""
    return len(case.rhythm.starts)


@signal("minutes")
def period(case: Case) -> float:
    """The time between runs. Zero where they are irregular."""
    return case.rhythm.period_minutes or 0


@signal("minutes")
def throttled_minutes(case: Case) -> float:
    """Time from the first throttle to the last."""
    return case.phase.span.stop - case.phase.span.start


@signal("count")
def shards(case: Case) -> float | None:
    """Partitions that the hot key's demand needs, with headroom."""
    overload, way = partition_overload(case), case.lane.operation
    return None if overload is None else partitions_needed(way, SHARD_HEADROOM * overload * PARTITION_UNITS[way])
