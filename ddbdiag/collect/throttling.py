"""Finding what throttled with coarse sums, and then gathering all that is needed to judge it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial

from ddbdiag.collect import metrics, stakes
from ddbdiag.collect.health import note_earlier_throttling, read_health
from ddbdiag.collect.hot_keys import read_hot_keys
from ddbdiag.collect.inventory import Inventory, Lanes, lanes_of
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.price_list import read_prices
from ddbdiag.collect.publishing import PublishingCheck, sample_of
from ddbdiag.collect.quotas import read_quotas
from ddbdiag.collect.reader import OnFailure, Reader
from ddbdiag.collect.scaling import read_scaling
from ddbdiag.collect.stretches import (
    HISTORY_SECONDS,
    LEAD_UP_SECONDS,
    MAX_LOOK_BACK_SECONDS,
    STRAY_EVENTS,
    distrust_silence,
    lane_of,
    plan_minutes,
    read_history,
    throttle_queries,
    throttle_totals,
)
from ddbdiag.collect.tags import read_tags
from ddbdiag.collect.trail import read_trail
from ddbdiag.collect.weeks import OnArrival, read_weeks
from ddbdiag.config import Config
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import LaneUse, Observed, Series, Stretch, Table
from ddbdiag.window import DAY, HOUR, MINUTE, Window, ceil, floor

SWEEP_SLOTS = 4

Planner = Callable[[list[Table], Window, Mapping[str, Collection[str]], int], dict[Query, Stretch]]


def sweep(reader: Reader, lanes: Lanes, window: Window) -> Lanes:
    """The lanes that throttled. Only naming each series is sure to find a first throttle that is a minute old."""
    first = next(metrics.finest_pieces(window, reader.now))[0].start
    span = Window(first, ceil(window.end, MINUTE))
    period = min(DAY, ceil((span.end - span.start) / SWEEP_SLOTS, HOUR))
    queries = (query for table, own in lanes.items() for query in throttle_queries(table, own, span, period))
    throttled: Lanes = defaultdict(set)
    for query, series, failure in metrics.read(reader, queries):
        if failure:
            reader.gap("throttle-totals", failure, query.table)
        if query.table and any(series.values):
            throttled[query.table].add(lane_of(series))
    return dict(throttled)


def find_throttling(reader: Reader, inventory: Inventory, window: Window) -> Lanes:
    """Sweep the inventory, and beside that make sure that CloudWatch has published the window."""
    with reader.workers() as pool:
        publishing = pool.submit(PublishingCheck, reader, sample_of(inventory.living), window)
        throttled = sweep(reader, inventory.lanes(), window)
    publishing.result().finish(throttled)
    return throttled


def observe_throttling(
    reader: Reader,
    inventory: Inventory,
    window: Window,
    config: Config,
    plan: Planner = plan_minutes,
    arrived: OnArrival = lambda *_: None,
) -> Observed:
    if window.start < reader.now - HISTORY_SECONDS - HOUR:
        reader.note("CloudWatch lists two weeks of names, so a table deleted before that is not found.")
    with reader.workers() as pool:
        named = inventory.living if config.tables else []
        health = pool.submit(read_health, reader, named, window)
        throttled = find_throttling(reader, inventory, window)
        observed = Observed(reader.place, [inventory.tables[name] for name in sorted(throttled)])
        read_detail(reader, observed, inventory, throttled, window, config, plan=plan)
        note_earlier_throttling(reader, [table for table in named if table.name not in throttled], window)
    health.result()
    chosen = stakes.for_diagnosis(observed.tables, bool(config.tables), window.end - window.start)
    read_weeks(reader, chosen, partial(arrived, reader.snapshot_so_far(window), observed))
    if config.tables:  # that a table asked about is quiet, and in which mode, is worth knowing too
        observed.tables += [table for name, table in inventory.tables.items() if name not in throttled]
    return observed


def read_detail(
    reader: Reader,
    observed: Observed,
    inventory: Inventory,
    throttled: Lanes,
    window: Window,
    config: Config,
    apis_in_use: Mapping[str, Collection[str]] = {},
    plan: Planner = plan_minutes,
) -> None:
    """Fill in all that is needed to judge the observed tables that throttled, the first of them first.

    A table in `apis_in_use` is spared the cost of finding out which APIs it uses.
    """
    if not (tables := [table for table in observed.tables if table.name in throttled]):
        return
    reader.found_throttling()
    untagged = [table for table in tables if table.tags is None]
    earliest = window.start - MAX_LOOK_BACK_SECONDS - LEAD_UP_SECONDS
    with reader.workers() as pool:
        scaling = pool.submit(read_scaling, reader, tables, earliest)
        beside = [
            scaling,
            pool.submit(_read_last_day, reader, tables),
            pool.submit(read_prices, reader, observed, tables),
            pool.submit(read_tags, reader, observed, untagged, config.tag_keys),
        ]
        if not observed.quotas:
            beside.append(pool.submit(read_quotas, reader, observed, inventory, window))
        read_history(reader, tables, throttled, window, apis_in_use)
        stretches = plan(tables, window, apis_in_use, reader.now)
        if config.cloudtrail:
            beside.append(pool.submit(read_trail, reader, _worth_a_lookup(tables, window), scaling))
        metrics.fill(reader, {query: of.series.append for query, of in stretches.items()}, reader.as_gap("minutes"))
        for table in tables:
            distrust_silence(reader, table, throttled[table.name])
        read_hot_keys(reader, tables, config.show_keys)
    for step in beside:
        step.result()


def _read_last_day(reader: Reader, tables: list[Table]) -> None:
    """A day of all its traffic prices a change to a table."""
    unpriced = [table for table in tables if table.settings and not table.use]
    on_failure = reader.as_note("The last day's traffic was not read, so some remedies have no price")
    read_hourly_use(reader, unpriced, Window(reader.now - DAY - HOUR, floor(reader.now, HOUR)), on_failure)


def read_hourly_use(reader: Reader, tables: list[Table], window: Window, on_failure: OnFailure) -> None:
    """Fill in `use`."""

    def keep(table: Table, lane: Lane, hourly: Series) -> None:
        table.use.append(LaneUse(lane, hourly))

    hours, wanted = metrics.coarse(window, HOUR, reader.now), metrics.Wanted()
    for table in tables:
        for lane in lanes_of(table):
            query = Query(table.name, names.consumed(lane.operation), "Sum", *hours, lane.index_name)
            wanted[query] = partial(keep, table, lane)
    metrics.fill(reader, wanted, on_failure)


def _worth_a_lookup(tables: list[Table], window: Window) -> list[Table]:
    """The most throttled first."""

    def events(table: Table) -> float:
        return sum(
            series.within(Window(window.start - series.period + 1, window.end)).total
            for series in throttle_totals(table)
        )

    return sorted((table for table in tables if events(table) >= STRAY_EVENTS), key=events, reverse=True)
