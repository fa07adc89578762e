"""Choosing and reading the minutes around a table's throttling, from coarse sums of its last two weeks."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from ddbdiag.collect import metrics
from ddbdiag.collect.inventory import Lanes
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.publishing import LATE_DATA_SECONDS, LONGEST_SILENCE_SECONDS
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, OPERATIONS, Operation, throttle_metric
from ddbdiag.model.finding import moment
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Series, Stretch, Table
from ddbdiag.window import DAY, HOUR, MINUTE, Window, ceil, floor

HISTORY_SECONDS, HISTORY_PERIOD = 14 * DAY, 10 * MINUTE
LEAD_UP_SECONDS, AFTERMATH_SECONDS = HOUR, 30 * MINUTE
MAX_LOOK_BACK_SECONDS = 6 * HOUR  # for the start of an incident that the window cuts
STRAY_EVENTS = 20  # fewer are not worth a closer look

TOTALS: dict[str, Operation] = {throttle_metric(operation): operation for operation in OPERATIONS}

_SeriesName = tuple[str, str, str | None, str | None]  # metric, statistic, index, API


def read_history(
    reader: Reader, tables: list[Table], throttled: Lanes, window: Window, apis_in_use: Mapping[str, Collection[str]]
) -> None:
    histories = {table.name: table.history for table in tables}
    start = min(window.start - MAX_LOOK_BACK_SECONDS, window.end - HISTORY_SECONDS)
    span = metrics.coarse(Window(start, window.end), HISTORY_PERIOD, reader.now)
    queries = [query for name in histories for query in throttle_queries(name, throttled[name], *span)]
    if sum(query.slots for query in queries) > metrics.MAX_SLOTS:
        queries = list(_without_quiet_days(reader, queries, window))
    for name in (name for name in histories if name not in apis_in_use):
        queries += _api_probes(name, throttled[name], window, reader.now)
    on_failure = reader.as_note("Earlier days were not read, so repeats may go unmarked")
    metrics.fill(reader, {query: histories[query.table or ""].append for query in queries}, on_failure)


def plan_minutes(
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


def distrust_silence(reader: Reader, table: Table, throttled: set[Lane]) -> None:
    for lane in throttled:
        _distrust_empty_minutes(reader, table, lane)
    _distrust_sudden_silence(reader, table)


def _distrust_sudden_silence(reader: Reader, table: Table) -> None:
    """A table that falls idle still publishes zeros. If all its series stop with the throttles, they may be late."""
    is_region_stale = any(gap.kind == "stale-data" and not gap.table for gap in reader.gaps)
    if is_region_stale or table.deleted or not (table.settings and table.stretches):
        return
    stretch = table.stretches[-1]
    newest = _data_end(stretch.series)
    throttled_until = _data_end(series for series in stretch.series if series.metric in TOTALS and series.points())
    if stretch.end - LONGEST_SILENCE_SECONDS > throttled_until >= max(newest, reader.now - LATE_DATA_SECONDS):
        why = f"CloudWatch has no data of this table since {moment(newest):%Y-%m-%d %H:%M} UTC"
        reader.gap("stale-data", why, table.name)


def _data_end(several: Iterable[Series]) -> int:
    return max((series.data_end or 0 for series in several), default=0)


def _distrust_empty_minutes(reader: Reader, table: Table, lane: Lane) -> None:
    """An empty reply has the status Complete too, and would undo what the coarse sums found."""
    times = [at for series in _totals_of(lane, table.history) for at, _ in series.points()]
    for stretch in table.stretches:
        fine = _totals_of(lane, stretch.series)
        expected = not times or any(stretch.start <= at < stretch.end for at in times)
        if expected and fine and not any(series.unread or series.points() for series in fine):
            reader.gap("minutes", metrics.NO_MINUTES, table.name)
            for series in fine:
                series.unread = True


def _totals_of(lane: Lane, several: list[Series]) -> list[Series]:
    return [series for series in several if series.metric in TOTALS and lane_of(series) == lane]


def throttle_totals(table: Table) -> list[Series]:
    return [series for series in table.history if series.metric in TOTALS]


def lane_of(series: Series) -> Lane:
    return Lane(series.index, TOTALS[series.metric])


def throttle_queries(table: str, lanes: Iterable[Lane], span: Window, period: int) -> list[Query]:
    return [Query(table, throttle_metric(operation), "Sum", span, period, index) for index, operation in lanes]


def _without_quiet_days(reader: Reader, history: list[Query], window: Window) -> Iterator[Query]:
    """The same queries, from the first day with a throttle. Most lanes have none before their incident."""
    span, needed = history[0].window, window.start - MAX_LOOK_BACK_SECONDS - LEAD_UP_SECONDS
    for daily, series, failure in metrics.read(reader, (query._replace(period=DAY) for query in history)):
        first = span.start if failure else min([needed, *(at for at, _ in series.points())])
        start = max(span.start, floor(first, HOUR))
        yield daily._replace(window=Window(start, span.end), period=history[0].period)


def _api_probes(table: str, throttled: set[Lane], window: Window, now: int) -> Iterator[Query]:
    """Most APIs go unused, and finding out which is cheaper than reading the minutes of them all."""
    recent = metrics.coarse(Window(window.start - LEAD_UP_SECONDS, window.end), DAY, now)
    for api in (api for operation in {lane.operation for lane in throttled} for api in names.APIS[operation]):
        yield Query(table, names.SUCCESSFUL_CALLS, "SampleCount", *recent, None, api)


def _apis_to_read(table: Table, in_use: Collection[str] | None) -> dict[Operation, list[str]]:
    """Those known to be in use, or else those that the probes found; all of a direction's if they found none."""
    if in_use is not None:
        return {operation: [api for api in apis if api in in_use] for operation, apis in names.APIS.items()}
    found = {series.api for series in table.history if series.unread or any(series.values)}
    return {operation: [api for api in apis if api in found] or list(apis) for operation, apis in names.APIS.items()}


def _stretches(table: Table, window: Window) -> list[tuple[Stretch, set[Lane]]]:
    """Spans that hold each run of throttling with its lead-up, and the lanes that throttled in each."""
    slots: list[tuple[int, int, Lane]] = []
    for series in throttle_totals(table):
        own = [(at, at + series.period, lane_of(series)) for at, _ in series.points()]
        unsure = series.unread or not any(end > window.start for _, end, _ in own)
        slots += [(floor(window.start, series.period), window.end, lane_of(series))] if unsure else own
    stretches: list[tuple[Stretch, set[Lane]]] = []
    for start, end, lane in sorted(slots, key=lambda slot: slot[0]):
        if end <= window.start - MAX_LOOK_BACK_SECONDS:
            continue
        start, end = start - LEAD_UP_SECONDS, min(end + AFTERMATH_SECONDS, ceil(window.end, MINUTE))
        if not stretches or start > stretches[-1][0].end:
            stretches.append((Stretch(start, end), set()))
        stretch, lanes = stretches[-1]
        stretch.end = max(stretch.end, end)
        lanes.add(lane)
    return [(stretch, lanes) for stretch, lanes in stretches if stretch.end > window.start]


def _first_throttle(table: Table, stretch: Stretch) -> int:
    """The start of the first coarse slot with a throttle, or of the stretch if the coarse sums leave that open."""
    totals = throttle_totals(table)
    times = [at for series in totals for at, _ in series.points() if stretch.start - series.period < at < stretch.end]
    is_sure = times and not any(series.unread for series in totals)
    return max(stretch.start, min(times)) if is_sure else stretch.start


def _beside_writes(table: Table, lanes: set[Lane]) -> Iterator[_SeriesName]:
    """A write passes through the table and every index, so those that did not throttle are read too."""
    for part in table.resources:
        if Lane(part.index, "write") not in lanes:
            yield names.consumed("write"), "Sum", part.index, None
    for index in filter(None, {part.index for part in table.resources} | {lane.index_name for lane in lanes}):
        yield names.BACKFILL_PROGRESS, "Maximum", index, None


def _of_lane(lane: Lane) -> Iterator[_SeriesName]:
    index, operation = lane
    yield from ((names.consumed(operation), statistic, index, None) for statistic in ("Sum", "Average"))
    yield from ((gauge(operation), "Minimum", index, None) for gauge in (names.provisioned, names.maximum))
    yield throttle_metric(operation), "Sum", index, None


def _minutes(
    table: Table, throttled: set[Lane], apis: dict[Operation, list[str]], stretch: Stretch, now: int
) -> Iterator[Query]:
    """Empty slots count against CloudWatch's quota too, so what only describes refusals is not read before them."""
    throughout: list[_SeriesName] = []
    once_throttled, lanes = throughout.copy(), set(throttled)
    if any(lane.operation == "write" for lane in throttled):
        # An index being built may show no events of its own.
        lanes |= {Lane(None, "write"), *(Lane(part.index, "write") for part in table.resources if part.backfilling)}
        throughout += _beside_writes(table, lanes)
        once_throttled.append((names.consumed("write"), "Sum", None, names.REPLICATION))
    for index, operation in lanes:
        throughout += _of_lane(Lane(index, operation))
        once_throttled += [(throttle_metric(operation, limit), "Sum", index, None) for limit in AWS_LIMIT_NAMES]
        once_throttled.append((names.consumed(operation), "Maximum", index, None))
    for api in (api for operation in {lane.operation for lane in lanes} for api in apis[operation]):
        throughout.append((names.SUCCESSFUL_CALLS, "SampleCount", None, api))
        once_throttled.append((names.THROTTLED_CALLS, "Sum", None, api))
    for start, wanted in ((stretch.start, throughout), (_first_throttle(table, stretch), once_throttled)):
        for piece, period in metrics.finest_pieces(Window(start, stretch.end), now):
            yield from (Query(table.name, name, stat, piece, period, index, api) for name, stat, index, api in wanted)
