"""Reading a review's two periods. Where the earlier one can only repeat the later, it is counted and not judged."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial

from ddbdiag.collect import metrics
from ddbdiag.collect.inventory import Inventory
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.stretches import lane_of, plan_minutes, throttle_totals
from ddbdiag.collect.throttling import observe_throttling
from ddbdiag.config import Config
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, throttle_metric
from ddbdiag.dynamodb.metric_names import consumed
from ddbdiag.model.snapshot import Observed, Series, Stretch, Table
from ddbdiag.window import DAY, HOUR, Window, floor, halves

BLOCK_SECONDS = 6 * HOUR  # tables share a request only if they share its span


def observe_periods(reader: Reader, inventory: Inventory, window: Window, config: Config) -> Observed:
    """Also the hourly traffic of each lane that throttled, since an idle table is quiet without being fixed."""
    observed = observe_throttling(reader, inventory, window, config, partial(_plan, reader))
    hours = metrics.coarse(window, HOUR, reader.now)
    lanes = [(table, lane_of(series)) for table in observed.tables for series in throttle_totals(table)]
    wanted = {
        Query(table.name, consumed(operation), "Sum", *hours, index): table.history.append
        for table, (index, operation) in lanes
    }
    metrics.fill(reader, wanted, reader.as_gap("hourly-use"))
    return observed


def _plan(
    reader: Reader, tables: list[Table], window: Window, apis_in_use: Mapping[str, Collection[str]], now: int
) -> dict[Query, Stretch]:
    chronic = _with_one_problem(reader, tables, window)
    stretches = plan_minutes(list(chronic.values()), halves(window)[1], apis_in_use, now)
    wanted = {query: table.counted.append for table in chronic.values() for query in _earlier(table, window, now)}
    metrics.fill(reader, wanted, reader.as_gap("minutes"))
    for table in chronic.values():
        # An empty reply has the status Complete too.
        if table.counted and not any(series.unread or series.total for series in table.counted):
            reader.gap("minutes", metrics.NO_MINUTES, table.name)
    return stretches | plan_minutes([table for table in tables if table.name not in chronic], window, apis_in_use, now)


def _with_one_problem(reader: Reader, tables: list[Table], window: Window) -> dict[str, Table]:
    """Those that throttled in the later period, and in both on one lane alone, at one limit that AWS names."""
    days, later = metrics.coarse(window, DAY, reader.now), halves(window)[1]
    by_limit: dict[str, list[Series]] = defaultdict(list)
    wanted = {}
    for table in tables:
        first, *others = throttle_totals(table)
        if not (others or first.unread) and first.within(later).total:
            for metric in (throttle_metric(lane_of(first).operation, limit) for limit in AWS_LIMIT_NAMES):
                wanted[Query(table.name, metric, "Sum", *days, first.index)] = by_limit[table.name].append
    metrics.fill(reader, wanted, lambda *_: None)  # a table with an unread series is judged in full
    return {
        table.name: table
        for table in tables
        if [series.unread for series in by_limit[table.name] if series.unread or series.total] == [False]
    }


def _earlier(table: Table, window: Window, now: int) -> list[Query]:
    """The throttle totals by the minute, up to its first stretch."""
    (coarse,), until = throttle_totals(table), table.stretches[0].start
    since = floor(window.start, coarse.period)
    blocks = {floor(at, BLOCK_SECONDS) for at, _ in coarse.points() if since <= at < until}
    return [
        Query(table.name, coarse.metric, "Sum", *piece, coarse.index)
        for block in sorted(blocks)
        for piece in metrics.finest_pieces(Window(max(since, block), min(until, block + BLOCK_SECONDS)), now)
    ]
