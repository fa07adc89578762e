"""Drawn incidents whose callers behave as real ones do: they retry, sleep, slow down or queue, and their load is noisy.

`PRODUCTION_SCENARIOS[name](random.Random(seed))` gives a ProductionScenario. A name such as `workers_on_small_index`
crosses one of CALLER_KINDS with one of SETUPS. Each is written from what callers did, never from a rule.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

from ddbdiag.dynamodb.limits import NEW_TABLE_WARM_UNITS, OPERATIONS, PARTITION_UNITS
from tests.scenarios import INDEX, size, somewhere, span, troubled
from tests.simulator import (
    AdaptiveSpec,
    CallerSpec,
    ChangeSpec,
    IndexSpec,
    LaneSpec,
    QueueSpec,
    ScalingSpec,
    SplitSpec,
    Surge,
    TableSpec,
    UsersSpec,
    WorkersSpec,
    simulate,
)

PRODUCTION_SCENARIOS = {}
SETUPS = {}
TOO_LITTLE_CAPACITY = "under-provisioned", "burst-exhaustion"


@dataclass(frozen=True)
class ProductionScenario:
    """`lane` is the index and operation whose limit was hit, and any of `causes` is a right answer.

    `driven_by` is the API that caused it, where several share the lane. `capacity_fixes` is whether a higher capacity,
    maximum or warm throughput would have prevented it. `ending` is set where the scenario is about how it ended.
    """

    table: TableSpec
    lane: tuple[str | None, str]
    causes: tuple[str, ...]
    driven_by: str | None = None
    capacity_fixes: bool = True
    ending: str | None = None
    window: tuple[int, int] = (-180, 0)

    @cached_property
    def run(self):
        return simulate(self.table)

    @property
    def peak_demand(self):
        return self.run.peak_demand(*self.lane, self.window)


def register(name, draw):
    def named(rng):
        drawn = draw(rng)
        return replace(drawn, table=replace(drawn.table, name=name.replace("_", "-")))

    PRODUCTION_SCENARIOS[name] = named


def scenario(draw):
    register(draw.__name__, draw)
    return draw


# Callers. Each is given the calls a second and the units a second of its peak.


def users(rng, calls, units):
    attempts = rng.choice([1, 2, 3, 4, 4, 9, 10])
    return UsersSpec(attempts, first_wait=0.05 if attempts > 4 else 0.5)


def budgeted_users(rng, calls, units):
    return UsersSpec(rng.choice([3, 4, 10]), budgets=rng.randint(1, 30))


def workers(rng, calls, units):
    seconds_a_call = rng.uniform(0.005, 0.03)
    return WorkersSpec(max(4, round(calls * seconds_a_call)), sleep=rng.choice([0.05, 0.2, 0.5, 1, 3]))


def adaptive(rng, calls, units):
    return AdaptiveSpec(max(1, round(calls / rng.uniform(50, 500))))


def queue(rng, calls, units):
    return QueueSpec(units * rng.uniform(1.3, 3))


CALLER_KINDS = {kind.__name__: kind for kind in (users, budgeted_users, workers, adaptive, queue)}


def any_kind(rng, calls, units):
    return rng.choice(list(CALLER_KINDS.values()))(rng, calls, units)


def caller(rng, reaction, usual, peak=None, times=(), name="app", ramp=None, fade=0, **fields):
    """Noisy traffic at `usual` units a second, which rises to `peak` between `times`."""
    ramp = rng.choice([0, 0, 2, 5]) if ramp is None else ramp
    surges = (Surge(peak - usual, *times, ramp=ramp, fade=fade),) if peak else ()
    fields = {"units": rng.choice([1, 1, 2, 4]), "roughness": rng.uniform(0.02, 0.1)} | fields
    most = peak or usual
    behaviour = reaction(rng, most / fields["units"] / fields.get("batch", 1), most)
    return CallerSpec(name, behaviour, usual, surges, seed=rng.randrange(10**6), **fields)


def on_lane(where, lane, *causes, **fields):
    return ProductionScenario(troubled(where, lane, None, **fields).table, where, causes)


def overrun(rng, kind, limit, times, low=1.6, high=3, **fields):
    """A caller at about half of a limit, until it wants a multiple of it."""
    return caller(rng, kind, limit * rng.uniform(0.35, 0.5), limit * rng.uniform(low, high), times, **fields)


# Setups, each of which meets each kind of caller


def setup(draw):
    SETUPS[draw.__name__] = draw
    for name, kind in CALLER_KINDS.items():
        register(f"{name}_on_{draw.__name__}", partial(draw, kind=kind))
    return draw


@setup
def fixed_capacity(rng, kind):
    capacity = size(rng, 100)
    lane = LaneSpec(capacity=capacity, callers=(overrun(rng, kind, capacity, span(rng, 55, 110, ended=False)),))
    return on_lane(somewhere(rng), lane, "under-provisioned")


@setup
def own_maximum(rng, kind):
    maximum = size(rng, 100, 1400)
    app = overrun(rng, kind, maximum, span(rng, 20, 80, ended=False), low=1.4)
    lane = LaneSpec(maximum=maximum, warm=20_000, callers=(app,))
    return on_lane(somewhere(rng), lane, "self-imposed-max", on_demand=True)


@setup
def slow_scaling(rng, kind):
    usual = size(rng, 60, 600)
    app = caller(rng, kind, usual, usual * rng.uniform(8, 14), span(rng, 30, 70, ended=False), ramp=0)
    lane = LaneSpec(scaling=ScalingSpec(usual, 60 * usual, delay=rng.randint(3, 5)), callers=(app,))
    return on_lane(somewhere(rng), lane, "autoscaling-lag")


@setup
def scaling_maximum(rng, kind):
    usual = size(rng, 60, 600)
    app = caller(rng, kind, usual, usual * rng.uniform(3.8, 6), span(rng, 85, 120, ended=False), ramp=55)
    lane = LaneSpec(scaling=ScalingSpec(usual, round(2.5 * usual)), callers=(app,))
    return on_lane(somewhere(rng), lane, "autoscaling-ceiling")


def behind_index(app, limit, index, *causes, **fields):
    """The table has room for all that `app` can send. `limit` is the index's capacity, in the table's units."""
    index = replace(index, write=LaneSpec(capacity=round(limit * index.fanout), units=app.units * index.fanout))
    table = TableSpec("table", LaneSpec(20), LaneSpec(capacity=12 * limit, callers=(app,)), indexes=(index,), **fields)
    return ProductionScenario(table, (INDEX, "write"), causes)


@setup
def small_index(rng, kind):
    limit = size(rng, 100, 700)
    app = overrun(rng, kind, limit, span(rng, 55, 110, ended=False), units=rng.choice([2, 4]))
    index = IndexSpec(INDEX, fanout=rng.choice([0.5, 1, 1, 2]))
    return behind_index(app, limit, index, "under-provisioned", echo=rng.choice(["none", "total"]))


@setup
def warm_throughput(rng, kind):
    where = somewhere(rng)
    warm = NEW_TABLE_WARM_UNITS[where[1]]
    app = caller(rng, kind, warm * rng.uniform(0.1, 0.3), warm * rng.uniform(1.4, 2), span(rng, 20, 70, ended=False))
    return on_lane(where, LaneSpec(warm=warm, callers=(app,)), "on-demand-ramp", on_demand=True)


@setup
def traffic_that_leaves(rng, kind):
    """It stops or fades early enough for a queue to drain."""
    capacity, start = size(rng, 100), -rng.randint(150, 165)
    times = start, start + rng.randint(20, 26)
    if rng.random() < 0.5:
        app = overrun(rng, kind, capacity, times, low=1.8, high=2.1)
    else:
        app = overrun(rng, kind, capacity, times[:1], low=2.6, high=3, fade=rng.randint(8, 11))
    drawn = on_lane(somewhere(rng), LaneSpec(capacity=capacity, callers=(app,)), *TOO_LITTLE_CAPACITY)
    return replace(drawn, ending="traffic-left")


@setup
def limit_that_is_raised(rng, kind):
    """The traffic stays, and the new capacity is above even a queue's top speed."""
    where, capacity, raised = somewhere(rng), size(rng, 100), -rng.randint(25, 60)
    app = overrun(rng, kind, capacity, (raised - rng.randint(55, 90),))
    change = ChangeSpec(raised, where[1], where[0], capacity=10 * capacity)
    drawn = on_lane(where, LaneSpec(capacity=capacity, callers=(app,)), "under-provisioned", changes=(change,))
    return replace(drawn, ending="limit-raised")


# Several callers, and other shapes


def starved(rng, operation, kind, apis, **job_fields):
    """A job that is new to a lane takes the capacity from an application whose own traffic is as ever."""
    capacity = size(rng, 500)
    app = caller(rng, rng.choice([users, budgeted_users]), capacity * rng.uniform(0.3, 0.5), api=apis[0], units=1)
    job = caller(rng, kind, 0, capacity * rng.uniform(2, 6), span(rng, 25, 90), "job", api=apis[1], **job_fields)
    drawn = on_lane((None, operation), LaneSpec(capacity=capacity, callers=(app, job)), *TOO_LITTLE_CAPACITY)
    return replace(drawn, driven_by=apis[1])


def eager_workers(rng, calls, units):
    """Workers that sleep for long would leave the application its share."""
    return WorkersSpec(rng.choice([16, 32, 64]), sleep=rng.choice([0.05, 0.1, 0.2]))


@scenario
def scan_starves_application(rng):
    return starved(rng, "read", eager_workers, ("GetItem", "Scan"), units=rng.choice([128, 256]))


@scenario
def import_starves_application(rng):
    apis = rng.choice(["PutItem", "UpdateItem"]), "BatchWriteItem"
    return starved(rng, "write", rng.choice([eager_workers, queue]), apis, batch=25)


@scenario
def batches_of_large_items(rng):
    capacity, items = size(rng, 800), {"units": rng.randint(20, 200), "batch": rng.choice([10, 25])}
    kind, sample = rng.choice([users, workers, queue]), rng.choice(["call", "item"])
    app = overrun(rng, kind, capacity, span(rng, 55, 100, ended=False), sample=sample, **items)
    return on_lane((None, "write"), LaneSpec(capacity=capacity, callers=(app,)), "under-provisioned")


@scenario
def brush_that_retries_absorb(rng):
    capacity, start = size(rng, 200), -rng.randint(20, 150)
    usual = capacity * rng.uniform(0.3, 0.5)
    surge = Surge(capacity * rng.uniform(1.2, 1.35) - usual, start, start + 1, pulse=rng.randint(20, 30))
    app = CallerSpec("app", UsersSpec(10, first_wait=0.05), usual, (surge,), roughness=0.02, seed=rng.randrange(10**6))
    lane = LaneSpec(capacity=capacity, burst_seconds=1, callers=(app,))
    return on_lane(somewhere(rng), lane, "micro-burst", "burst-exhaustion")


def hot_on_warm_table(rng, operation, *hot_callers):
    everyone = caller(rng, users, size(rng, 200, 3000), name="everyone")
    lane = LaneSpec(warm=40_000, callers=(everyone, *hot_callers))
    drawn = on_lane((None, operation), lane, "hot-partition", on_demand=True, insights=rng.random() < 0.5)
    return replace(drawn, capacity_fixes=False)


@scenario
def several_hot_tenants(rng):
    operation, (start, end) = rng.choice(OPERATIONS), span(rng, 25, 70)
    tenants = [
        caller(rng, users, 0, peak, (start + rng.randint(0, 5), end), f"tenant-{number}", kind="hot")
        for number in range(rng.randint(2, 4))
        for peak in [PARTITION_UNITS[operation] * rng.uniform(1.3, 2.2)]
    ]
    return hot_on_warm_table(rng, operation, *tenants)


@scenario
def hot_partition_splits(rng):
    operation, split = rng.choice(OPERATIONS), SplitSpec(rng.randint(6, 14), doubles=rng.random() < 0.5)
    peak = PARTITION_UNITS[operation] * rng.uniform(2.5, 5)
    tenant = caller(rng, any_kind, 0, peak, span(rng, 40, 90, ended=False), "tenant", kind="hot", split=split)
    return hot_on_warm_table(rng, operation, tenant)


@scenario
def ramp_on_warm_table(rng):
    """Its warm throughput is from a peak long ago, and is no figure that a new table has."""
    operation = rng.choice(OPERATIONS)
    warm = round(NEW_TABLE_WARM_UNITS[operation] * rng.uniform(1.2, 1.7))
    times, ramp = span(rng, 35, 80, ended=False), rng.randint(8, 20)
    app = caller(rng, any_kind, warm * rng.uniform(0.15, 0.3), warm * rng.uniform(1.4, 1.7), times, ramp=ramp)
    lane = LaneSpec(warm=warm, callers=(app,))
    return on_lane((None, operation), lane, "on-demand-ramp", on_demand=True, quota=100_000)


@scenario
def index_build(rng):
    """The index has room for the table's steady writes, but not while it is being built."""
    limit = size(rng, 100, 1500)
    app = caller(rng, rng.choice([users, budgeted_users, workers, adaptive]), limit * rng.uniform(0.5, 0.65))
    born, length = -rng.randint(50, 160), rng.randint(40, 90)
    index = IndexSpec(INDEX, backfill=(born, born + length), build_rate=limit * rng.uniform(0.7, 0.9))
    return behind_index(app, limit, index, "index-build")
