"""Finding what throttled with coarse sums, then reading the minutes around it and nothing else."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from ddbdiag.collect import metrics
from ddbdiag.collect.health import read_health
from ddbdiag.collect.hot_keys import read_hot_keys
from ddbdiag.collect.inventory import Inventory, Lanes, lanes_of
from ddbdiag.collect.metrics import Query, QueryResult
from ddbdiag.collect.price_list import read_prices
from ddbdiag.collect.publishing import LATE_DATA_SECONDS, LONGEST_SILENCE_SECONDS, PublishingCheck, sample_of
from ddbdiag.collect.quotas import read_quotas
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.scaling import read_scaling
from ddbdiag.collect.tags import read_tags
from ddbdiag.collect.trail import read_trail
from ddbdiag.config import Config
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, OPERATIONS, Operation, throttle_metric
from ddbdiag.model.finding import moment
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import LaneUse, Observed, Series, Stretch, Table
from ddbdiag.window import DAY, HOUR, MINUTE, Window, ceil, floor

HISTORY_SECONDS, HISTORY_PERIOD = 14 * DAY, 10 * MINUTE
LEAD_UP_SECONDS, AFTERMATH_SECONDS = HOUR, 30 * MINUTE
MOST_LOOK_BACK_SECONDS = 6 * HOUR  # for the start of an incident that the window cuts
SWEEP_SLOTS = 4
STRAY_EVENTS = 20

_TOTALS: dict[str, Operation] = {throttle_metric(operation): operation for operation in OPERATIONS}


def sweep(reader: Reader, lanes: Lanes, window: Window) -> Lanes:
    """The lanes that throttled. Only naming each series is sure to find a first throttle that is a minute old."""
    first = next(metrics.finest_pieces(window, reader.now))[0].start
    span = Window(first, ceil(window.end, MINUTE))
    period = min(DAY, ceil((span.end - span.start) / SWEEP_SLOTS, HOUR))
    queries = (
        Query(table, throttle_metric(lane.operation), "Sum", span, period, lane.index_name)
        for table, own in lanes.items()
        for lane in own
    )
    throttled: Lanes = defaultdict(set)
    for query, series, failure in metrics.read(reader, queries):
        if failure:
            reader.gap("throttle-totals", failure, query.table)
        if query.table and any(series.values):
            throttled[query.table].add(_lane(series))
    return dict(throttled)


def find_throttling(reader: Reader, inventory: Inventory, window: Window) -> Lanes:
    """Sweep the inventory, and beside that make sure that CloudWatch has published the window."""
    with reader.workers() as pool:
        publishing = pool.submit(PublishingCheck, reader, sample_of(inventory.living), window)
        throttled = sweep(reader, inventory.lanes(), window)
    publishing.result().finish(throttled)
    return throttled


def observe_throttling(reader: Reader, inventory: Inventory, window: Window, config: Config) -> Observed:
    if window.start < reader.now - HISTORY_SECONDS - HOUR:
        reader.note("CloudWatch lists two weeks of names, so a table deleted before that is not found.")
    with reader.workers() as pool:
        health = pool.submit(read_health, reader, inventory.living if config.tables else [], window)
        throttled = find_throttling(reader, inventory, window)
        observed = Observed(reader.place, [inventory.tables[name] for name in sorted(throttled)])
        read_detail(reader, observed, inventory, throttled, window, config)
    health.result()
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
) -> None:
    """Fill in all that is needed to judge the observed tables that throttled, the first of them first.

    A table in `apis_in_use` is spared the cost of finding out which APIs it uses.
    """
    if not (tables := [table for table in observed.tables if table.name in throttled]):
        return
    reader.found_throttling()
    earliest = window.start - MOST_LOOK_BACK_SECONDS - LEAD_UP_SECONDS
    with reader.workers() as pool:
        scaling = pool.submit(read_scaling, reader, tables, earliest)
        beside = [
            scaling,
            pool.submit(_read_last_day, reader, tables),
            pool.submit(read_prices, reader, observed, tables),
            pool.submit(read_tags, reader, observed, [it for it in tables if it.tags is None], config.tag_keys),
        ]
        if not observed.quotas:
            beside.append(pool.submit(read_quotas, reader, observed, inventory, window))
        _read_history(reader, tables, throttled, window, apis_in_use)
        queries = _plan_minutes(tables, window, apis_in_use, reader.now)
        if config.cloudtrail:
            beside.append(pool.submit(read_trail, reader, _worth_a_lookup(tables, window), scaling))
        _read_minutes(reader, queries)
        for table in tables:
            _distrust_empty_minutes(reader, table, throttled[table.name])
            _distrust_sudden_silence(reader, table)
        read_hot_keys(reader, tables, config.show_keys)
    for step in beside:
        step.result()


def _read_last_day(reader: Reader, tables: list[Table]) -> None:
    """A day of all its traffic prices a change to a provisioned table."""
    unpriced = [table for table in tables if table.settings and not table.settings.on_demand and not table.use]
    for result in read_hourly_use(reader, unpriced, Window(reader.now - DAY - HOUR, floor(reader.now, HOUR))):
        reader.note(f"The last day's traffic was not read, so some remedies have no price: {result.failure}.")


def read_hourly_use(reader: Reader, tables: list[Table], window: Window) -> list[QueryResult]:
    """Fill in `use`. Returns the results that failed."""
    hours = metrics.coarse(window, HOUR, reader.now)
    owners = {
        Query(table.name, names.consumed(lane.operation), "Sum", *hours, lane.index_name): (table, lane)
        for table in tables
        for lane in lanes_of(table)
    }
    results = metrics.read(reader, owners)
    for query, series, _ in results:
        table, lane = owners[query]
        table.use.append(LaneUse(lane, series))
    return [result for result in results if result.failure]


def _read_history(
    reader: Reader, tables: list[Table], throttled: Lanes, window: Window, apis_in_use: Mapping[str, Collection[str]]
) -> None:
    by_name, queries = {table.name: table for table in tables}, list[Query]()
    for table in tables:
        queries += _history(table, throttled[table.name], window, reader.now)
        if table.name not in apis_in_use:
            queries += _api_probes(table, throttled[table.name], window, reader.now)
    for query, series, failure in metrics.read(reader, queries):
        by_name[query.table or ""].history.append(series)
        if failure:
            reader.note(f"Earlier days were not read, so repeats may go unmarked: {failure}.")


def _plan_minutes(
    tables: list[Table], window: Window, apis_in_use: Mapping[str, Collection[str]], now: int
) -> dict[Query, Stretch]:
    """Give each table its stretches, and return the queries that fill them."""
    owners: dict[Query, Stretch] = {}
    for table in tables:
        apis = _apis_to_read(table, apis_in_use.get(table.name))
        for stretch, lanes in _stretches(table, window):
            table.stretches.append(stretch)
            owners |= dict.fromkeys(_minutes(table, lanes, apis, stretch, now), stretch)
    return owners


def _read_minutes(reader: Reader, owners: dict[Query, Stretch]) -> None:
    for query, series, failure in metrics.read(reader, owners):
        owners[query].series.append(series)
        if failure:
            reader.gap("minutes", failure, query.table)


def _worth_a_lookup(tables: list[Table], window: Window) -> list[Table]:
    """The most throttled first."""

    def events(table: Table) -> float:
        totals = (series for series in table.history if series.metric in _TOTALS)
        return sum(count for series in totals for at, count in series.points() if at + series.period > window.start)

    return sorted((table for table in tables if events(table) >= STRAY_EVENTS), key=events, reverse=True)


def _distrust_sudden_silence(reader: Reader, table: Table) -> None:
    """A table that falls idle still publishes zeros. If all its series stop with the throttles, they may be late."""
    for stretch in table.stretches[-1:] if table.settings and not table.deleted else ():
        newest = max((series.data_end or 0 for series in stretch.series), default=0)
        throttled_until = max(
            (it.data_end or 0 for it in stretch.series if it.metric in _TOTALS and it.points()), default=0
        )
        if any(gap.kind == "stale-data" and not gap.table for gap in reader.gaps):
            return
        if stretch.end - LONGEST_SILENCE_SECONDS > throttled_until >= max(newest, reader.now - LATE_DATA_SECONDS):
            reader.gap(
                "stale-data",
                f"CloudWatch has no data of this table since {moment(newest):%Y-%m-%d %H:%M} UTC",
                table.name,
            )


def _distrust_empty_minutes(reader: Reader, table: Table, throttled: set[Lane]) -> None:
    """An empty reply has the status Complete too, and would undo what the coarse sums found."""
    for stretch in table.stretches:
        for lane in throttled:
            key = throttle_metric(lane.operation), lane.index_name
            fine, coarse = ([it for it in of if (it.metric, it.index) == key] for of in (stretch.series, table.history))
            times = [at for series in coarse for at, _ in series.points()]
            expected = not times or any(stretch.start <= at < stretch.end for at in times)
            if expected and fine and not any(series.unread or series.points() for series in fine):
                reader.gap("minutes", metrics.NO_MINUTES, table.name)
                for series in fine:
                    series.unread = True


def _lane(series: Series) -> Lane:
    return Lane(series.index, _TOTALS[series.metric])


def _history(table: Table, throttled: set[Lane], window: Window, now: int) -> Iterator[Query]:
    start = min(window.start - MOST_LOOK_BACK_SECONDS, window.end - HISTORY_SECONDS)
    span = metrics.coarse(Window(start, window.end), HISTORY_PERIOD, now)
    for lane in throttled:
        yield Query(table.name, throttle_metric(lane.operation), "Sum", *span, lane.index_name)


def _api_probes(table: Table, throttled: set[Lane], window: Window, now: int) -> Iterator[Query]:
    """Most APIs go unused, and finding out which is cheaper than reading the minutes of them all."""
    recent = metrics.coarse(Window(window.start - LEAD_UP_SECONDS, window.end), DAY, now)
    for api in (api for operation in {lane.operation for lane in throttled} for api in names.APIS[operation]):
        yield Query(table.name, names.SUCCESSFUL_CALLS, "SampleCount", *recent, None, api)


def _apis_to_read(table: Table, in_use: Collection[str] | None) -> dict[Operation, list[str]]:
    """Those known to be in use, or else those that the probes found; all of a direction's if they found none."""
    if in_use is not None:
        return {operation: [api for api in apis if api in in_use] for operation, apis in names.APIS.items()}
    found = {series.api for series in table.history if series.unread or any(series.values)}
    return {operation: [api for api in apis if api in found] or list(apis) for operation, apis in names.APIS.items()}


def _stretches(table: Table, window: Window) -> list[tuple[Stretch, set[Lane]]]:
    """Spans that hold each run of throttling with its lead-up, and the lanes that throttled in each."""
    slots: list[tuple[int, int, Lane]] = []
    for series in (series for series in table.history if series.metric in _TOTALS):
        own = [(at, at + series.period, _lane(series)) for at, _ in series.points()]
        unsure = series.unread or not any(end > window.start for _, end, _ in own)
        slots += [(floor(window.start, series.period), window.end, _lane(series))] if unsure else own
    stretches: list[tuple[Stretch, set[Lane]]] = []
    for start, end, lane in sorted(slots, key=lambda slot: slot[0]):
        if end <= window.start - MOST_LOOK_BACK_SECONDS:
            continue
        start, end = start - LEAD_UP_SECONDS, min(end + AFTERMATH_SECONDS, ceil(window.end, MINUTE))
        if not stretches or start > stretches[-1][0].end:
            stretches.append((Stretch(start, end), set()))
        stretch, lanes = stretches[-1]
        stretch.end = max(stretch.end, end)
        lanes.add(lane)
    return [(stretch, lanes) for stretch, lanes in stretches if stretch.end > window.start]


def _minutes(
    table: Table, throttled: set[Lane], apis: dict[Operation, list[str]], stretch: Stretch, now: int
) -> Iterator[Query]:
    wanted: list[tuple[str, str, str | None, str | None]] = []  # metric, statistic, index, API
    lanes = set(throttled)
    if any(lane.operation == "write" for lane in throttled):
        # A write passes through the table and every index, and an index being built may show no events of its own.
        resources = table.settings.resources if table.settings else []
        lanes |= {Lane(None, "write"), *(Lane(part.index, "write") for part in resources if part.backfilling)}
        bystanders = [part.index for part in resources if Lane(part.index, "write") not in lanes]
        wanted += [(names.consumed("write"), "Sum", index, None) for index in bystanders]
        indexes = {part.index for part in resources} | {lane.index_name for lane in lanes}
        wanted += [(names.BACKFILL_PROGRESS, "Maximum", index, None) for index in indexes if index]
        wanted.append((names.consumed("write"), "Sum", None, names.REPLICATION))
    for index, operation in lanes:
        wanted += [(names.consumed(operation), statistic, index, None) for statistic in ("Sum", "Average", "Maximum")]
        wanted += [(throttle_metric(operation, limit), "Sum", index, None) for limit in (None, *AWS_LIMIT_NAMES)]
        wanted += [(gauge(operation), "Minimum", index, None) for gauge in (names.provisioned, names.maximum)]
    for operation in {lane.operation for lane in lanes}:
        for api in apis[operation]:
            wanted += [(names.THROTTLED_CALLS, "Sum", None, api), (names.SUCCESSFUL_CALLS, "SampleCount", None, api)]
    for piece, period in metrics.finest_pieces(Window(stretch.start, stretch.end), now):
        yield from (Query(table.name, metric, stat, piece, period, index, api) for metric, stat, index, api in wanted)
