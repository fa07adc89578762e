"""Finding what throttled with coarse sums, then reading the minutes around it and nothing else."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from ddbdiag.collect import metrics
from ddbdiag.collect.hot_keys import read_hot_keys
from ddbdiag.collect.inventory import Lanes, lanes_of
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.scaling import read_scaling
from ddbdiag.collect.unread import TOTALS
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, OPERATIONS, Operation, throttle_metric
from ddbdiag.model.snapshot import Lane, Series, Stretch, Table
from ddbdiag.window import DAY, HOUR, MINUTE, Window, ceil, floor

HISTORY_SECONDS, HISTORY_PERIOD = 14 * DAY, 10 * MINUTE
LEAD_UP_SECONDS, AFTERMATH_SECONDS = HOUR, 30 * MINUTE
MOST_LOOK_BACK_SECONDS = 6 * HOUR  # for the start of an incident that the window cuts
SWEEP_SLOTS = 4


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
            reader.gap(TOTALS, failure, query.table)
        if query.table and any(series.values):
            throttled[query.table].add(_lane(series))
    return dict(throttled)


def read_detail(
    reader: Reader,
    tables: list[Table],
    throttled: Lanes,
    window: Window,
    show_keys: bool,
    apis_in_use: Mapping[str, Collection[str]] = {},
) -> list[Series]:
    """Fill in all that is needed to judge these tables, the first of them first. Returns the Region's quotas.

    A table in `apis_in_use` is spared the cost of finding out which APIs it uses.
    """
    if not tables:
        return []
    by_name = {table.name: table for table in tables}
    earliest = window.start - MOST_LOOK_BACK_SECONDS - LEAD_UP_SECONDS
    with reader.workers() as pool:
        scaling = pool.submit(read_scaling, reader, tables, earliest)
        quotas = pool.submit(read_quotas, reader, window)
        history: list[Query] = []
        for table in tables:
            history += _history(table, throttled[table.name], window, reader.now)
            if table.name not in apis_in_use:
                history += _api_probes(table, throttled[table.name], window, reader.now)
        for query, series, failure in metrics.read(reader, history):
            by_name[query.table or ""].history.append(series)
            if failure:
                reader.note(f"Earlier days were not read, so repeats may go unmarked: {failure}.")
        owners: dict[Query, Stretch] = {}
        for table in tables:
            apis = _apis_to_read(table, apis_in_use.get(table.name))
            for stretch, lanes in _stretches(table, window):
                table.stretches.append(stretch)
                owners |= dict.fromkeys(_minutes(table, lanes, apis, stretch, reader.now), stretch)
        for query, series, failure in metrics.read(reader, owners):
            owners[query].series.append(series)
            if failure:
                reader.gap("the minute-by-minute metrics", failure, query.table)
        read_hot_keys(reader, tables, show_keys)
        scaling.result()
        return quotas.result()


def read_quotas(reader: Reader, window: Window) -> list[Series]:
    """From metrics, which give the quota as it was. DescribeLimits allows only one call a minute."""
    span = metrics.coarse(Window(window.start - HOUR, reader.now), HOUR, reader.now)
    kinds = (names.table_quota, names.account_quota)
    answers = metrics.read(
        reader, [Query(None, kind(operation), "Maximum", *span) for kind in kinds for operation in OPERATIONS]
    )
    for failure in {answer.failure for answer in answers if answer.failure}:
        reader.note(f"The quotas were not read, so AWS's defaults are assumed: {failure}.")
    return [answer.series for answer in answers]


def _lane(series: Series) -> Lane:
    return Lane(series.index, "read" if series.metric.startswith("Read") else "write")


def _history(table: Table, throttled: set[Lane], window: Window, now: int) -> Iterator[Query]:
    start = min(window.start - MOST_LOOK_BACK_SECONDS, window.end - HISTORY_SECONDS)
    span = metrics.coarse(Window(start, window.end), HISTORY_PERIOD, now)
    for lane in throttled:
        yield Query(table.name, throttle_metric(lane.operation), "Sum", *span, lane.index_name)
    if table.settings and not table.settings.on_demand:  # a day of all its traffic prices a switch of mode
        day = metrics.coarse(Window(now - DAY - HOUR, floor(now, HOUR)), HOUR, now)
        yield from (
            Query(table.name, names.consumed(operation), "Sum", *day, index) for index, operation in lanes_of(table)
        )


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
    for series in (series for series in table.history if series.metric.endswith("ThrottleEvents")):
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
