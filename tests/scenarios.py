"""Tables of drawn sizes and timings whose trouble is known, and a way to try remedies on their true traffic.

`SCENARIOS[name](random.Random(seed))` gives a Scenario. Each is written from what callers did, never from a rule.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ddbdiag.dynamodb.limits import BURST_SECONDS, NEW_TABLE_WARM_UNITS, OPERATIONS, PARTITION_UNITS
from ddbdiag.simulator.spec import DAY, FOREVER
from tests.simulator import (
    ChangeSpec,
    IndexSpec,
    LaneSpec,
    ScalingSpec,
    Surge,
    TableSpec,
    simulate,
    with_writes,
)

SCENARIOS = {}
INDEX = "by-status"
BACKPRESSURE = "gsi-backpressure"


class Truth(NamedTuple):
    """One incident. It may have more factors than these only where the traffic bears them out."""

    index: str | None
    operation: str
    cause: str
    factors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scenario:
    """`window` is the minutes to diagnose. A healthy table has no truths."""

    table: TableSpec
    truths: tuple[Truth, ...] = ()
    window: tuple[int, int] = (-180, 0)

    def but(self, **fields):
        return replace(self, table=replace(self.table, **fields))


def scenario(draw):
    def named(rng):
        return draw(rng).but(name=draw.__name__.replace("_", "-"), attempts=rng.choice([3, 4, 4, 10]))

    SCENARIOS[draw.__name__] = named
    return draw


def size(rng, low=40, high=2500):
    return round(low * (high / low) ** rng.random())


def span(rng, shortest, longest, ended=None):
    """The start and end of a surge in the last three hours; it may still be going on unless `ended`."""
    length = rng.randint(shortest, longest)
    if ended or (ended is None and rng.random() < 0.5):
        end = -rng.randint(35, 165 - length)
        return end - length, end
    return -length, FOREVER


def somewhere(rng):
    """A lane that callers meet directly."""
    return rng.choice([(None, "read"), (None, "write"), (None, "write"), (INDEX, "read")])


def troubled(where, lane, cause, *factors, **fields):
    index, operation = where
    table = TableSpec("table", LaneSpec(20), LaneSpec(10), indexes=(IndexSpec(index),) if index else (), **fields)
    return Scenario(table.with_lane(*where, **vars(lane)), (Truth(index, operation, cause, factors),) if cause else ())


def overload(rng, times, capacity=None, low=1.6, high=2.6, **fields):
    """A lane at about half its fixed capacity, until demand rises to a multiple of it."""
    capacity = capacity or size(rng)
    usual = capacity * rng.uniform(0.35, 0.6)
    return LaneSpec(usual, (Surge(capacity * rng.uniform(low, high) - usual, *times),), capacity=capacity, **fields)


def capped(rng, times):
    lane = overload(rng, times, size(rng, 40, 1400), low=1.3)
    return replace(lane, capacity=None, maximum=lane.capacity)


def hot(rng, operation, times, kind="hot", plateau=None, usual=None):
    rate = (plateau or PARTITION_UNITS[operation]) * rng.uniform(1.2, 2)
    return LaneSpec(usual or size(rng, 20, 400), (Surge(rate, *times, kind=kind),), partition=plateau)


def scaled(rng, times, scaling, low, high, ramp=0):
    usual = size(rng, 40, 600)
    return LaneSpec(usual, (Surge(usual * rng.uniform(low, high), *times, ramp=ramp),), scaling=scaling(usual))


# Causes


@scenario
def steady_overload(rng):
    return troubled(somewhere(rng), overload(rng, span(rng, 50, 110)), "under-provisioned")


@scenario
def surge_outlasts_burst(rng):
    return troubled(somewhere(rng), overload(rng, span(rng, 12, 24), low=2.2, high=4), "burst-exhaustion")


@scenario
def one_hot_key(rng):
    where = somewhere(rng)
    lane = replace(hot(rng, where[1], span(rng, 12, 60)), capacity=PARTITION_UNITS[where[1]] * rng.randint(4, 8))
    return troubled(where, lane, "hot-partition", insights=rng.random() < 0.5)


@scenario
def moving_hot_key(rng):
    lane = hot(rng, "write", span(rng, 20, 60), "moving")
    return troubled((None, "write"), lane, "hot-partition", on_demand=True, insights=True)


@scenario
def hot_reads_at_high_plateau(rng):
    return troubled((None, "read"), hot(rng, "read", span(rng, 12, 60), plateau=4500), "hot-partition", on_demand=True)


@scenario
def hot_key_on_busy_table(rng):
    lane = hot(rng, "write", span(rng, 15, 60), usual=rng.randint(5000, 12_000))
    return troubled((None, "write"), lane, "hot-partition", on_demand=True)


@scenario
def spikes_within_minutes(rng):
    capacity = size(rng, 100, 900)
    surge = Surge(capacity * rng.uniform(4, 7), *span(rng, 12, 50), pulse=2)
    lane = LaneSpec(capacity * rng.uniform(0.05, 0.15), (surge,), capacity=capacity, burst_seconds=2)
    return troubled(somewhere(rng), lane, "micro-burst")


@scenario
def capacity_lowered(rng):
    where, usual = somewhere(rng), size(rng)
    cut = ChangeSpec(-rng.randint(25, 120), where[1], where[0], capacity=round(usual * rng.uniform(0.25, 0.55)))
    return troubled(where, LaneSpec(usual, capacity=2 * usual), "capacity-cut", changes=(cut,))


@scenario
def scaling_comes_late(rng):
    lane = scaled(rng, span(rng, 30, 60), lambda usual: ScalingSpec(usual, 60 * usual, delay=rng.randint(3, 5)), 7, 14)
    return troubled(somewhere(rng), lane, "autoscaling-lag")


@scenario
def scaled_in_just_before(rng):
    usual, back = size(rng, 40, 400), -rng.randint(50, 70)
    high = usual * rng.uniform(8, 12)
    surges = Surge(high, -600, back - rng.randint(24, 30), ramp=240), Surge(high, back)
    return troubled(somewhere(rng), LaneSpec(usual, surges, scaling=ScalingSpec(usual, 60 * usual)), "autoscaling-lag")


@scenario
def scaling_at_maximum(rng):
    lane = scaled(rng, span(rng, 80, 120), lambda usual: ScalingSpec(usual, round(2.5 * usual)), 2.6, 3.5, ramp=45)
    return troubled(somewhere(rng), lane, "autoscaling-ceiling")


def inactive(rng, **fields):
    lane = scaled(rng, span(rng, 25, 80), lambda usual: ScalingSpec(usual, 20 * usual, **fields), 2, 4)
    return troubled(somewhere(rng), lane, "autoscaling-inactive")


@scenario
def scaling_suspended(rng):
    return inactive(rng, suspended=True)


@scenario
def scaling_without_policy(rng):
    return inactive(rng, target=None)


@scenario
def scaling_fails(rng):
    return inactive(rng, failing=True)


@scenario
def own_maximum(rng):
    return troubled(somewhere(rng), capped(rng, span(rng, 15, 80)), "self-imposed-max", on_demand=True)


@scenario
def outruns_warm_throughput(rng):
    where = somewhere(rng)
    warm = NEW_TABLE_WARM_UNITS[where[1]]
    lane = LaneSpec(warm * rng.uniform(0.1, 0.4), (Surge(warm * rng.uniform(1.1, 1.5), *span(rng, 15, 60)),))
    return troubled(where, lane, "on-demand-ramp", on_demand=True)


@scenario
def table_quota(rng):
    lane = LaneSpec(rng.randint(24_000, 32_000), (Surge(rng.randint(20_000, 30_000), *span(rng, 15, 60), ramp=3),))
    return troubled((None, rng.choice(OPERATIONS)), lane, "account-quota", on_demand=True)


@scenario
def refused_for_no_named_reason(rng):
    lane = LaneSpec(size(rng, 20, 120), (Surge(rng.uniform(0.3, 1), *span(rng, 8, 25), kind="stray"),))
    return troubled((None, rng.choice(OPERATIONS)), lane, "unexplained", on_demand=True)


# Factors


def behind_index(rng, cause, limit="capacity", innocent=0, **fields):
    """The table has room for a surge of writes, and one index has not."""
    lane, fanout = overload(rng, span(rng, 55, 110), size(rng, 40, 700)), rng.choice([0.5, 1, 1, 2])
    guilty = IndexSpec(INDEX, write=LaneSpec(**{limit: round(lane.capacity * fanout)}), fanout=fanout)
    indexes = [
        guilty,
        *(IndexSpec(f"by-field-{n}", write=LaneSpec(capacity=5 * lane.capacity)) for n in range(innocent)),
    ]
    rng.shuffle(indexes)
    write = replace(lane, capacity=5 * lane.capacity)
    table = TableSpec("table", LaneSpec(20), write, indexes=tuple(indexes), on_demand=limit == "maximum", **fields)
    return Scenario(table, (Truth(INDEX, "write", cause, (BACKPRESSURE,)),))


@scenario
def index_too_small(rng):
    return behind_index(rng, "under-provisioned")


@scenario
def index_echoed_in_table_total(rng):
    return behind_index(rng, "under-provisioned", echo="total")


@scenario
def index_echoed_in_table_cause(rng):
    return behind_index(rng, "under-provisioned", echo="cause")


@scenario
def guilty_index_among_several(rng):
    return behind_index(rng, "under-provisioned", innocent=rng.randint(2, 5), echo=rng.choice(["none", "total"]))


@scenario
def index_own_maximum(rng):
    return behind_index(rng, "self-imposed-max", "maximum")


@scenario
def index_hot_key(rng):
    write = LaneSpec(size(rng, 100, 500), (Surge(rng.randint(1700, 2600), *span(rng, 20, 60)),))
    index = IndexSpec(INDEX, hot_share=rng.uniform(0.8, 1), key="status", insights=True)
    table = TableSpec("table", LaneSpec(20), write, on_demand=True, indexes=(index,))
    return Scenario(table, (Truth(INDEX, "write", "hot-partition", (BACKPRESSURE,)),))


@scenario
def index_backfilling(rng):
    usual = size(rng)
    write = LaneSpec(capacity=round(usual * rng.uniform(0.3, 0.6)))
    index = IndexSpec(INDEX, write=write, backfill=(-rng.randint(55, 120), rng.randint(30, 200)))
    table = TableSpec("table", LaneSpec(20), LaneSpec(usual), indexes=(index,))
    return Scenario(table, (Truth(INDEX, "write", "under-provisioned", (BACKPRESSURE, "gsi-backfill")),))


@scenario
def nightly_job(rng):
    lane = overload(rng, span(rng, 12, 24, ended=True), low=2.2, high=4)
    lane = replace(lane, surges=(replace(lane.surges[0], repeats=rng.randint(5, 13)),))
    return troubled(somewhere(rng), lane, "burst-exhaustion", "recurring")


@scenario
def full_scan_pages(rng):
    lane = overload(rng, span(rng, 50, 100), size(rng, 600, 2500), units=rng.choice([128, 256]), api="Scan")
    return troubled((None, "read"), lane, "under-provisioned", "expensive-requests")


@scenario
def large_items(rng):
    lane = overload(rng, span(rng, 50, 100), size(rng, 400, 900), units=rng.randint(100, 350))
    return troubled((None, "write"), lane, "under-provisioned", "expensive-requests")


@scenario
def batches_handed_back(rng):
    lane = overload(rng, span(rng, 50, 100), batch=25)
    return troubled((None, "write"), lane, "under-provisioned", "partial-batches")


@scenario
def writes_from_another_region(rng):
    lane = overload(rng, span(rng, 50, 100), replicated=rng.uniform(0.7, 0.95))
    return troubled((None, "write"), lane, "under-provisioned", "replicated-writes", replicas=("eu-west-1",))


@scenario
def hot_key_with_local_index(rng):
    lane = hot(rng, "write", span(rng, 15, 60))
    return troubled((None, "write"), lane, "hot-partition", "lsi", on_demand=True, local_indexes=rng.randint(1, 3))


# Near misses


@scenario
def hot_key_with_innocent_settings(rng):
    """A generous cap, and a scalable target left over from provisioned days."""
    lane = replace(hot(rng, "write", span(rng, 15, 60)), maximum=rng.randint(8000, 20_000), scaling=ScalingSpec(5, 100))
    return troubled((None, "write"), lane, "hot-partition", on_demand=True)


def mended(rng, make, cause, change, **fields):
    where, times = somewhere(rng), span(rng, 50, 90, ended=True)
    lane = make(rng, (times[0], FOREVER))
    return troubled(where, lane, cause, changes=(ChangeSpec(times[1], where[1], where[0], **change(lane)),), **fields)


@scenario
def capacity_raised_since(rng):
    return mended(rng, overload, "under-provisioned", lambda lane: {"capacity": 4 * lane.capacity})


@scenario
def maximum_removed_since(rng):
    return mended(rng, capped, "self-imposed-max", lambda _: {"maximum": -1}, on_demand=True)


@scenario
def switched_to_on_demand_since(rng):
    def small(rng, times):
        return overload(rng, times, size(rng, 40, 1200))

    return mended(rng, small, "under-provisioned", lambda _: {"on_demand": True})


@scenario
def scaling_maximum_raised_since(rng):
    def at_ceiling(rng, times):
        usual = size(rng, 40, 600)
        return LaneSpec(
            usual, (Surge(usual * rng.uniform(2.5, 4), *times),), scaling=ScalingSpec(usual, round(1.4 * usual))
        )

    return mended(rng, at_ceiling, "autoscaling-ceiling", lambda lane: {"scaling": ScalingSpec(8 * lane.rate, 30_000)})


@scenario
def deleted_since(rng):
    lane = overload(rng, span(rng, 50, 100, ended=True))
    return troubled((None, rng.choice(OPERATIONS)), lane, "under-provisioned", deleted=-rng.randint(10, 30))


@scenario
def two_troubles(rng):
    read = replace(hot(rng, "read", span(rng, 15, 60)), capacity=rng.randint(12_000, 20_000))
    table = TableSpec("table", read, overload(rng, span(rng, 50, 100)))
    return Scenario(table, (Truth(None, "read", "hot-partition"), Truth(None, "write", "under-provisioned")))


@scenario
def cause_changes_midway(rng):
    """Lifting the cap uncovers a hot key, which is the cause now."""
    lifted = -rng.randint(20, 40)
    surge = Surge(rng.randint(1400, 2200), lifted - rng.randint(25, 60), kind="hot")
    lane = LaneSpec(size(rng, 20, 100), (surge,), maximum=rng.randint(250, 400))
    return troubled((None, "write"), lane, "hot-partition", on_demand=True, changes=(ChangeSpec(lifted, maximum=-1),))


@scenario
def began_minutes_ago(rng):
    lane = capped(rng, (-rng.randint(4, 6), FOREVER))
    return troubled((None, "write"), lane, "self-imposed-max", on_demand=True)


@scenario
def overload_without_cause_metrics(rng):
    return steady_overload(rng).but(per_cause_metrics=False)


@scenario
def maximum_without_cause_metrics(rng):
    return own_maximum(rng).but(per_cause_metrics=False)


@scenario
def hot_key_without_cause_metrics(rng):
    return one_hot_key(rng).but(per_cause_metrics=False)


def days_ago(rng, days):
    start = -days * DAY - rng.randint(0, 600)
    lane = overload(rng, (start, start + rng.randint(60, 110)))
    return replace(troubled(somewhere(rng), lane, "under-provisioned"), window=(start - 120, start + 240))


@scenario
def three_days_ago(rng):
    return days_ago(rng, 3)


@scenario
def twenty_days_ago(rng):
    return days_ago(rng, 20)


# Healthy tables


@scenario
def idle(rng):
    return Scenario(TableSpec("table", on_demand=rng.random() < 0.5))


@scenario
def ordinary_day(rng):
    read, write = (LaneSpec(size(rng), daily=rng.uniform(0.1, 0.5)) for _ in OPERATIONS)
    return Scenario(
        TableSpec("table", read, write, on_demand=rng.random() < 0.5, indexes=(IndexSpec(INDEX, LaneSpec(30)),))
    )


@scenario
def burst_absorbs_it(rng):
    times = span(rng, 2, 4, ended=True)
    most = 1 + 0.7 * BURST_SECONDS / (60 * (times[1] - times[0]))
    return troubled(somewhere(rng), overload(rng, times, low=1.3, high=most), None)


@scenario
def on_demand_absorbs_it(rng):
    lane = LaneSpec(size(rng, 20, 400), (Surge(rng.randint(1500, 3200), *span(rng, 10, 60)),), maximum=20_000)
    return troubled(somewhere(rng), lane, None, on_demand=True)


@scenario
def scaling_keeps_up(rng):
    lane = scaled(rng, span(rng, 90, 120), lambda usual: ScalingSpec(usual, 20 * usual), 1, 2, ramp=80)
    return troubled(somewhere(rng), lane, None)


# Remedies


def replay(table, writes, now):
    """The throttle events as they were, and if today's settings plus `writes` had been in force all along.

    `writes` is `cloud.writes`, and `now` is the time that the cloud was made with.
    """
    return simulate(table).throttle_events, simulate(with_writes(table, writes, now)).throttle_events
