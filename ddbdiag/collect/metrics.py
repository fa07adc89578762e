"""GetMetricData, made safe: requests of one page, every status checked, and failed series asked for again."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import msgspec

from ddbdiag.aws.client import Reply
from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect.reader import OnFailure, Reader
from ddbdiag.dynamodb.metric_names import NAMESPACE, api_dimensions
from ddbdiag.model.snapshot import Series, Value
from ddbdiag.window import DAY, HOUR, MINUTE, Window, ceil, floor

MAX_QUERIES, MAX_SLOTS, MAX_PAGES = 500, 100_800, 1_000
ATTEMPTS = 4
RECENT_SECONDS = 3 * HOUR + 2 * MINUTE
NO_MINUTES = "CloudWatch counts throttle events, but gave no minute with one"
DAMAGED = "a damaged result"
RETENTION_TIERS = ((63 * DAY, HOUR), (15 * DAY, 5 * MINUTE))  # beyond this age, only this period is kept
MAX_SHARED_VALUES = 2**17

_seen_values: dict[float, float] = {}  # lru_cache takes four times as long


class Query(NamedTuple):
    table: str | None
    metric: str
    statistic: str
    window: Window
    period: int
    index_name: str | None = None
    api: str | None = None

    @property
    def slots(self) -> int:
        return ceil(self.window.end - self.window.start, self.period) // self.period


class QueryResult(NamedTuple):
    """`failure` says why the series is unread or only partly read."""

    query: Query
    series: Series
    failure: Unreadable | None


class _Datapoints(NamedTuple):
    times: list[float]
    values: list[float]


Wanted = dict[Query, Callable[[Series], None]]  # what takes each query's series, read or not


def finest_pieces(window: Window, now: int) -> Iterator[tuple[Window, int]]:
    """The window cut at CloudWatch's retention tiers, since too fine a period gives no data and no error."""
    start, end = window.start, ceil(window.end, MINUTE)
    for age, period in (*RETENTION_TIERS, (-DAY, MINUTE)):
        edge = min(end, ceil(now - age, HOUR) + HOUR)  # the margin outlasts any run
        if start < edge:
            yield Window(floor(start, period), edge), period
            start = edge


def coarse(window: Window, period: int, now: int) -> tuple[Window, int]:
    """The whole window in one piece, at `period` or the next that its oldest tier allows."""
    period = ceil(period, next(finest_pieces(window, now))[1])
    return Window(floor(window.start, min(period, HOUR)), ceil(window.end, MINUTE)), period


def read(reader: Reader, queries: Iterable[Query]) -> list[QueryResult]:
    return list(_results(reader, queries))


def fill(reader: Reader, wanted: Wanted, on_failure: OnFailure) -> None:
    """Hand over each series as it comes, so that large ones need not all be kept."""
    for query, series, failure in _results(reader, wanted):
        wanted[query](series)
        if failure:
            on_failure(failure, query.table)


def fill_in_rounds(reader: Reader, searches: Iterable[Iterator[Wanted]], on_failure: OnFailure) -> None:
    """For searches whose next queries depend on their last answers. They keep in step, and so share requests."""
    for parts in zip_longest(*searches, fillvalue=Wanted()):
        fill(reader, {query: take for part in parts for query, take in part.items()}, on_failure)


def _results(reader: Reader, queries: Iterable[Query]) -> Iterator[QueryResult]:
    """One for every query, the earliest asked first."""
    with reader.workers() as pool:
        yield from chain.from_iterable(pool.map(lambda batch: _read_batch(reader, batch, ATTEMPTS), _batches(queries)))


def _batches(queries: Iterable[Query]) -> Iterator[list[Query]]:
    """Requests that fit one page, since each further page may be billed again."""
    by_shape: dict[tuple[Window, int], list[Query]] = defaultdict(list)
    for query in queries:
        by_shape[query.window, query.period].append(query)
    for alike in by_shape.values():
        size = max(1, min(MAX_QUERIES, MAX_SLOTS // alike[0].slots))
        yield from (alike[first : first + size] for first in range(0, len(alike), size))


def _read_batch(reader: Reader, batch: list[Query], attempts: int) -> list[QueryResult]:
    points = [_Datapoints([], []) for _ in batch]
    try:
        statuses = _follow_pages(reader, batch, points)
    except Unreadable as error:
        partial = zip(batch, points, strict=True)
        return [QueryResult(query, _series(query, found, unread=True), error) for query, found in partial]
    answers, again = [], []
    for query, found, status in zip(batch, points, statuses, strict=True):
        if status not in ("Complete", "Forbidden") and attempts > 1:
            again.append(query)
        else:
            failure = None if status == "Complete" else Unreadable(f"cloudwatch:GetMetricData gave {status}")
            answers.append(QueryResult(query, _series(query, found, unread=bool(failure)), failure))
    if again:
        time.sleep(0.1 * (ATTEMPTS - attempts))
        # In halves, because a reply may have been cut short for its size.
        for half in filter(None, (again[: len(again) // 2], again[len(again) // 2 :])):
            answers += _read_batch(reader, half, attempts - 1)
    return answers


def _follow_pages(reader: Reader, batch: list[Query], points: list[_Datapoints]) -> list[str]:
    """Fill `points`, and give each query's status, or the code of a message that puts it in doubt."""
    numbers = {f"m{number}": number for number in range(len(batch))}
    statuses, doubts = dict[int, str](), dict[int, str]()
    for page in _pages(reader, batch, list(map(_wire, numbers, batch))):
        for message in page.get("Messages") or ():
            doubts |= dict.fromkeys(numbers.values(), message.get("Code", "a warning"))
        for result in page.get("MetricDataResults") or ():
            if (number := numbers.get(result.get("Id"))) is not None:
                statuses[number] = _take_result(result, points[number])
                if statuses[number] not in ("Complete", "PartialData"):
                    doubts[number] = statuses[number]
    return [doubts.get(number) or statuses.get(number, "no result") for number in numbers.values()]


def _take_result(result: Reply, points: _Datapoints) -> str:
    try:
        times = msgspec.convert(result.get("Timestamps") or [], list[float])
        values = msgspec.convert(result.get("Values") or [], list[Value])
    except ValueError:
        return DAMAGED
    if len(times) != len(values):
        return DAMAGED
    points.times.extend(times)
    points.values.extend(values)
    status: str = result.get("StatusCode", "no status")
    if status in ("Complete", "PartialData") and result.get("Messages"):
        status = result["Messages"][0].get("Code", "a warning")
    return status


def _pages(reader: Reader, batch: list[Query], queries: list[Reply]) -> Iterator[Reply]:
    """Each page is paid for before it is asked for."""
    start, end = batch[0].window
    metrics = len({(query.table, query.metric, query.index_name, query.api) for query in batch})
    pacer = reader.recent_slots if reader.now - start <= RECENT_SECONDS else reader.older_slots
    pacer.wait(len(batch) * batch[0].slots)
    reader.account.meter.charge(len(batch), metrics)
    client = reader.client("cloudwatch")
    pages = client.pages("GetMetricData", len(batch), StartTime=start, EndTime=end, MetricDataQueries=queries)
    for page in islice(pages, MAX_PAGES):
        yield page
        if not page.get("NextToken"):
            return
        reader.account.meter.charge(len(batch), metrics)
    raise Unreadable("cloudwatch:GetMetricData never reached its last page")


def _wire(query_id: str, query: Query) -> Reply:
    dimensions = {"TableName": query.table, "GlobalSecondaryIndexName": query.index_name}
    if query.api:
        dimensions |= api_dimensions(query.api)
    metric = {
        "Namespace": NAMESPACE,
        "MetricName": query.metric,
        "Dimensions": [{"Name": name, "Value": value} for name, value in dimensions.items() if value],
    }
    return {"Id": query_id, "MetricStat": {"Metric": metric, "Period": query.period, "Stat": query.statistic}}


def _shared(values: list[float]) -> Iterator[float]:
    """Most sums are small whole numbers that recur. One object for each leaves a quarter of the memory."""
    if len(_seen_values) > MAX_SHARED_VALUES:
        _seen_values.clear()
    return map(_seen_values.setdefault, values, values)


def _series(query: Query, points: _Datapoints, unread: bool) -> Series:
    (start, end), period = query.window, query.period
    series = Series(query.metric, query.statistic, start, end, period, query.index_name, query.api, unread=unread)
    if points.times:
        first = series.first = start + max(0, int(min(points.times)) - start) // period * period
        values = series.values = [None] * (max(0, int(max(points.times)) - first) // period + 1)
        for at, value in zip(points.times, _shared(points.values), strict=True):
            values[int(at - first) // period if at > first else 0] = value
    return series
