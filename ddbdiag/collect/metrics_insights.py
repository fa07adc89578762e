"""Finding what throttled with Metrics Insights, which bills only series that have data, but lags and can be cut."""

import re
from collections import defaultdict

from ddbdiag.aws.client import Reply
from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect.inventory import Lanes
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb.limits import OPERATIONS, Operation, throttle_metric
from ddbdiag.dynamodb.metric_names import NAMESPACE
from ddbdiag.model.place import Lane
from ddbdiag.window import DAY, MINUTE, Window, ceil

MAX_SERIES, SLOTS = 500, 12
REACH_SECONDS = 13 * DAY
QUERIES = [(operation, of_indexes) for operation in OPERATIONS for of_indexes in (False, True)]
_LABEL = re.compile(r"(?:\d+ - )?([\w.-]{3,255})(?: ([\w.-]{3,255}))?", re.ASCII)


def search(reader: Reader, window: Window, listed: Lanes) -> Lanes:
    """The lanes that throttled. Raises Unreadable on any sign that the answer is not whole.

    AWS bills each series with data in the last two weeks and does not say how many: `listed` is the estimate.
    """
    if window.start < reader.now - REACH_SECONDS:
        raise Unreadable("Metrics Insights does not reach back that far")
    reader.account.meter.charge(sum(map(len, listed.values())) + len(QUERIES))
    with reader.workers() as pool:
        answers = list(pool.map(lambda query: _select(reader, window, listed, *query), QUERIES))
    hits: Lanes = defaultdict(set)
    for table, lane in (hit for answer in answers for hit in answer):
        hits[table].add(lane)
    reader.account.meter.record(sum(len(lanes - listed.get(table, set())) for table, lanes in hits.items()))
    return dict(hits)


def _select(
    reader: Reader, window: Window, listed: Lanes, operation: Operation, of_indexes: bool
) -> list[tuple[str, Lane]]:
    keys = "TableName, GlobalSecondaryIndexName" if of_indexes else "TableName"
    sql = (
        f'SELECT SUM({throttle_metric(operation)}) FROM SCHEMA("{NAMESPACE}", {keys}) '
        f"GROUP BY {keys} ORDER BY SUM() DESC LIMIT {MAX_SERIES}"
    )
    query = {"Id": "q", "Expression": sql, "Period": ceil((window.end - window.start) / SLOTS, MINUTE)}
    kinds = [(lane.operation, bool(lane.index_name)) for lanes in listed.values() for lane in lanes]
    billed = kinds.count((operation, of_indexes))
    reply = reader.client("cloudwatch").call(
        "GetMetricData", billed, StartTime=window.start, EndTime=ceil(window.end, MINUTE), MetricDataQueries=[query]
    )
    return [_hit(result.get("Label", ""), operation, of_indexes) for result in _filled_results(reply)]


def _filled_results(reply: Reply) -> list[Reply]:
    results = reply.get("MetricDataResults") or []
    troubles = [note.get("Code", "a warning") for part in (reply, *results) for note in part.get("Messages") or ()]
    troubles += [status for result in results if (status := result.get("StatusCode", "no status")) != "Complete"]
    results = [result for result in results if any(result.get("Values") or ())]
    if troubles or reply.get("NextToken") or len(results) >= MAX_SERIES:
        raise Unreadable(f"Metrics Insights gave {next(iter(troubles), 'more series than fit one answer')}")
    return results


def _hit(label: str, operation: Operation, of_indexes: bool) -> tuple[str, Lane]:
    if not (named := _LABEL.fullmatch(label)) or bool(named[2]) != of_indexes:
        raise Unreadable("Metrics Insights gave a label that names no table")
    return named[1], Lane(named[2], operation)
