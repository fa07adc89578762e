"""The signals that cause and factor rules can use. Each docstring is the signal's entry in the manual."""

import numpy as np

from ddbdiag.analysis import keys
from ddbdiag.analysis.arrays import median, peak, ratio, zeroed
from ddbdiag.analysis.phase_facts import PhaseFacts
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, BURST_SECONDS, PARTITION_UNITS, Limit
from ddbdiag.dynamodb.replay import WARM_GROWTH_MINUTES, burst_lasts_seconds
from ddbdiag.dynamodb.units import partitions_needed
from ddbdiag.signals import driver, scaling, settings
from ddbdiag.signals.catalogue import Catalogue
from ddbdiag.words import counted, number

SHARD_HEADROOM = 1.5  # two shards can land on one partition
_LIMITS_IN_WORDS: dict[Limit, str] = {
    "provisioned": "the provisioned capacity",
    "key-range": "a partition",
    "maximum": "the on-demand maximum",
    "quota": "the per-table quota",
}

signal = Catalogue(settings.signal | scaling.signal | driver.signal)


@signal("text")
def resource(facts: PhaseFacts) -> str:
    """The resource in words: "the table", "index NAME", or "the index" once back pressure has named it."""
    return facts.setup.name if facts.lane is facts.episode.entrance else "the index"


@signal("text", (*AWS_LIMIT_NAMES, "unknown"))
def limit(facts: PhaseFacts) -> str:
    """The limit that was hit. A key range is a partition."""
    return facts.phase.limit or "unknown"


@signal("text")
def blame(facts: PhaseFacts) -> str:
    """What points to which limit, as in "AWS's metrics blame a partition"."""
    if not (limit := facts.phase.limit):
        return "no metric names a limit, and consumption was not near one"
    size = {"key-range": None, "quota": facts.lane.quota}.get(limit, own_limit(facts))
    source = "AWS's metrics blame" if facts.phase.named else "consumption points to"
    return f"{source} {_LIMITS_IN_WORDS[limit]}" + (f" of {counted(size, 'unit')} a second" if size else "")


@signal("yes/no")
def limit_named(facts: PhaseFacts) -> bool:
    """Whether a per-cause metric names the limit. Otherwise it is inferred from consumption."""
    return facts.phase.named


@signal("yes/no")
def on_demand(facts: PhaseFacts) -> bool | None:
    """Whether the table was on-demand at the time."""
    if facts.phase.limit in ("provisioned", "maximum", "quota"):
        return facts.phase.limit != "provisioned"
    capacity = facts.phase.typical(facts.lane.timeline.capacity)
    return None if capacity is None else capacity == 0


@signal("yes/no")
def ongoing(facts: PhaseFacts) -> bool:
    """Whether it throttled in the last ten minutes, under a limit still in force. Never in a past window."""
    fix = facts.episode.fix_outcome
    return facts.episode.ongoing_now and not (fix and facts.phase.start < fix.change.at - 60)


@signal("yes/no")
def outlasted_window(facts: PhaseFacts) -> bool:
    """Whether it was still throttling at the end of a past window."""
    return facts.episode.ongoing and facts.episode.in_past_window


@signal("count")
def throttle_events(facts: PhaseFacts) -> float:
    """The throttle events, retries included."""
    return round(float(facts.phase.events.sum()))


@signal("minutes")
def resolution(facts: PhaseFacts) -> float:
    """The period that each datapoint covers."""
    return facts.phase.resolution


@signal("units/s")
def consumed(facts: PhaseFacts) -> float | None:
    """The typical consumption in the throttled minutes."""
    return facts.phase.typical(facts.lane.consumed)


@signal("units/s")
def consumed_before(facts: PhaseFacts) -> float | None:
    """The usual consumption in the hour before the trouble."""
    return median(facts.lane.consumed[facts.lead_up])


@signal("units/s")
def demand(facts: PhaseFacts) -> float | None:
    """The estimated peak of what callers wanted."""
    return facts.peaks.likely if facts.peaks else None


@signal("units/s")
def least_demand(facts: PhaseFacts) -> float:
    """The low estimate of the peak demand. Zero where there is no estimate."""
    return facts.peaks.low if facts.peaks else 0


@signal("yes/no")
def refused_in_newest_minute(facts: PhaseFacts) -> bool:
    """Whether it throttled in the newest minute that CloudWatch has, with no fix made since."""
    published = np.flatnonzero(np.isfinite(facts.lane.consumed))[-1:]
    return facts.episode.ongoing_now and not facts.episode.fix_outcome and bool(facts.phase.events[published].any())


@signal("text")
def demand_text(facts: PhaseFacts) -> str | None:
    """The peak demand in words: "about 900" or "at least 900"."""
    peaks = facts.peaks
    return peaks and (f"at least {number(peaks.low)}" if peaks.open_ended else f"about {number(peaks.likely)}")


@signal("units/s")
def own_limit(facts: PhaseFacts) -> float | None:
    """The provisioned capacity or on-demand maximum at the time."""
    return facts.phase.typical(facts.lane.own_limit)


@signal("share")
def utilization(facts: PhaseFacts) -> float | None:
    """The share of the capacity or maximum that was used, in and next to the throttled minutes."""
    return facts.phase.typical(facts.lane.utilization)


@signal("share")
def consumed_share(facts: PhaseFacts) -> float:
    """The share of the capacity or maximum that the throttled minutes used. Zero if unknown."""
    return (consumed(facts) or 0) / (own_limit(facts) or np.inf)


@signal("units/s")
def quota(facts: PhaseFacts) -> float:
    """The per-table quota at the time."""
    return facts.lane.quota


@signal("minutes")
def overload_minutes(facts: PhaseFacts) -> float | None:
    """How long demand stayed above capacity. Minutes on burst credit count."""
    hidden = facts.phase.is_coarse and not facts.lane.overloaded[facts.overload].any()
    return None if hidden else facts.overload.stop - facts.overload.start


@signal("minutes")
def minutes_on_credit(facts: PhaseFacts) -> float | None:
    """How long burst credit carried the overload before it ran out."""
    first = facts.overload.start + int(np.argmax(facts.lane.events[facts.overload] > 0))
    return first - facts.overload.start or None


@signal("minutes")
def full_credit_lasts(facts: PhaseFacts) -> float | None:
    """How long a full burst balance lasts at the peak demand."""
    capacity, wanted = own_limit(facts), demand(facts)
    return burst_lasts_seconds(capacity, wanted) / 60 if capacity and wanted else None


@signal("share")
def credit_before(facts: PhaseFacts) -> float | None:
    """How full the reconstructed burst credit was when the overload began."""
    before = max(0, facts.overload.start - 2)
    return float(ratio(facts.lane.burst_credit, BURST_SECONDS * facts.lane.timeline.capacity)[before])


@signal("units/s")
def plateau(facts: PhaseFacts) -> float | None:
    """The level at which consumption was first held down."""
    return next(iter(facts.plateaus), None)


@signal("units/s")
def earlier_peak(facts: PhaseFacts) -> float:
    """The highest consumption up to half an hour before the throttling. Zero if none was seen."""
    return peak(facts.lane.consumed[: max(0, facts.episode.span.start - WARM_GROWTH_MINUTES)]) or 0


@signal("count")
def first_rise_in_partitions(facts: PhaseFacts) -> float | None:
    """The rise from the usual consumption to the plateau, in partitions' limits."""
    before, level = consumed_before(facts), plateau(facts)
    return None if before is None or level is None else (level - before) / PARTITION_UNITS[facts.lane.operation]


@signal("yes/no")
def grew_by_a_partition(facts: PhaseFacts) -> bool:
    """Whether consumption stepped up by about one partition's limit, as when a hot one splits."""
    first, second, *_ = [*facts.plateaus, np.nan, np.nan]
    return 0.7 < (second - first) / PARTITION_UNITS[facts.lane.operation] < 1.3


@signal("ratio")
def growth(facts: PhaseFacts) -> float | None:
    """The highest consumption during and just after the throttling, divided by the plateau."""
    return (facts.highest or np.nan) / (plateau(facts) or np.nan)


@signal("count")
def rise_in_partitions(facts: PhaseFacts) -> float | None:
    """The rise from the usual to the highest consumption, in partitions' limits."""
    before, highest = consumed_before(facts), facts.highest
    return None if before is None or highest is None else (highest - before) / PARTITION_UNITS[facts.lane.operation]


@signal("share")
def top_key_load(facts: PhaseFacts) -> float:
    """The busiest key's peak, as a share of a partition's limit. Zero without Contributor Insights."""
    return keys.top_key_load(facts.episode)


@signal("ratio")
def partition_overload(facts: PhaseFacts) -> float | None:
    """The estimated demand on the hot partition, divided by its limit."""
    refused = peak((facts.partition_demand.curve - facts.lane.consumed)[facts.phase.span])
    return None if refused is None else 1 + refused / PARTITION_UNITS[facts.lane.operation]


@signal("yes/no")
def callers_refused(facts: PhaseFacts) -> bool | None:
    """Whether the table's own metrics show that calls were refused."""
    episode = facts.episode
    if episode.entrance.events[episode.span].any() or facts.mix.batch_share > 0:
        return True
    return None if episode.throttled_calls is None else bool(episode.throttled_calls.any())


@signal("share")
def table_utilization(facts: PhaseFacts) -> float | None:
    """The share of its own limit that the index's table used."""
    return facts.phase.typical(ratio(facts.episode.entrance.consumed, facts.episode.entrance.own_limit))


@signal("ratio")
def fanout(facts: PhaseFacts) -> float:
    """The write units that the index uses for each write unit on the table."""
    return facts.demand.own_fanout


@signal("yes/no")
def backfilling(facts: PhaseFacts) -> bool:
    """Whether this index was being built at the time."""
    return facts.index_building


@signal("yes/no")
def still_building(facts: PhaseFacts) -> bool | None:
    """Whether this index is still being built."""
    return facts.setup.resource.backfilling if facts.setup.resource else None


@signal("yes/no")
def index_building(facts: PhaseFacts) -> bool:
    """Whether any of the table's indexes was being built at the time."""
    return any(lane.timeline.index_building[facts.phase.span].any() for lane in facts.episode.peers.values())


@signal("share")
def batch_share(facts: PhaseFacts) -> float:
    """The share of the throttle events that came from partly refused batches."""
    return facts.mix.batch_share


@signal("units")
def request_units(facts: PhaseFacts) -> float:
    """The average capacity that one request or batch item uses."""
    return facts.mix.request_units


@signal("share")
def scan_share(facts: PhaseFacts) -> float:
    """The share of the throttled calls that were scans."""
    refused = {api: throttled[facts.phase.span].sum() for api, (_, throttled) in facts.episode.calls.items()}
    return float(refused.get("Scan", 0) / max(1, sum(refused.values())))


@signal("share")
def replicated_share(facts: PhaseFacts) -> float:
    """The share of the write units that were replicated from other Regions."""
    replicated = facts.lane.minutes.samples(names.consumed("write"), "Sum", api=names.REPLICATION) / 60
    return facts.phase.typical(ratio(zeroed(replicated), facts.episode.entrance.consumed)) or 0.0


@signal("count")
def episodes(facts: PhaseFacts) -> float:
    """The runs of throttling in 14 days, this one included."""
    return len(facts.repetition.starts)


@signal("minutes")
def period(facts: PhaseFacts) -> float:
    """The time between runs of throttling. Zero if irregular."""
    return facts.repetition.period_minutes or 0


@signal("minutes")
def throttled_minutes(facts: PhaseFacts) -> float:
    """The time from the first throttle to the last."""
    return facts.phase.span.stop - facts.phase.span.start


@signal("count")
def shards(facts: PhaseFacts) -> float | None:
    """The number of partitions that the hot key's demand needs, with room to spare."""
    overload, operation = partition_overload(facts), facts.lane.operation
    return (
        None
        if overload is None
        else partitions_needed(operation, SHARD_HEADROOM * overload * PARTITION_UNITS[operation])
    )
