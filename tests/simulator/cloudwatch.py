"""CloudWatch in full: its limits, retention, lagging indexes, paging and bill, and Metrics Insights."""

import math
import re
import zlib
from collections import Counter
from typing import NamedTuple

import msgspec

from ddbdiag.dynamodb.metric_names import NAMESPACE
from ddbdiag.simulator import cloudwatch, control
from ddbdiag.simulator.cloudwatch import read_series
from ddbdiag.simulator.spec import DAY
from tests.simulator.region import Region
from tests.simulator.wire import AwsError, Json, page

MAX_SERIES = 500
INDEXED_MINUTES = 14 * DAY
# The age, in minutes, up to which each resolution is kept.
RETENTION = {15 * DAY: 1, 63 * DAY: 5, 455 * DAY: 60}
MAX_QUERIES = 500
MAX_ANALYSED = 10_000
PAGE_SLOTS = 100_800
QUERY_ID = re.compile(r"[a-z]\w{0,254}", re.ASCII)
SQL = re.compile(
    r'SELECT SUM\("?(?P<metric>\w+)"?\) FROM SCHEMA\("AWS/DynamoDB", ?(?P<schema>[\w, ]+)\)'
    r" GROUP BY (?P<groups>\w+(, ?\w+)*)(?P<ranked> ORDER BY SUM\(\) DESC)?( LIMIT (?P<limit>\d+))?"
)


class Metered(NamedTuple):
    reply: Json
    metrics: int
    slots: int


def result_of(identifier: str, label: str, points: tuple[list[int], list[float]], params: Json) -> Json:
    order = 1 if params.get("ScanBy") == "TimestampAscending" else -1
    times, values = points[0][::order], points[1][::order]
    return {"Id": identifier, "Label": label, "Timestamps": times, "Values": values, "StatusCode": "Complete"}


def period_of(holder: Json) -> int:
    seconds = holder.get("Period", 0)
    if seconds <= 0 or seconds % 60:
        raise AwsError("ValidationError", "The parameter Period must be a multiple of 60.")
    return int(seconds // 60)


def requested_minutes(region: Region, params: Json) -> tuple[int, int, int]:
    """The start and end of a request, and the resolution that is still kept for its start."""
    age = region.until - region.minute(params["StartTime"])
    resolution = next((minutes for kept, minutes in RETENTION.items() if age <= kept), 60)
    start = region.minute(params["StartTime"] // (60 * resolution) * 60 * resolution)
    return start, region.minute(params["EndTime"] + 59), resolution


def answer_query(region: Region, query: Json, params: Json, start: int, end: int, resolution: int) -> Json:
    stat = query["MetricStat"]
    metric, period = stat["Metric"], period_of(stat)
    series = region.find(metric) if metric["Namespace"] == NAMESPACE else None
    points: tuple[list[int], list[float]] = [], []
    if series and not period % resolution:
        expired_slots = max(0, math.ceil((region.until - max(RETENTION) - start) / period))
        points = read_series(region, series, start + expired_slots * period, end, period, stat["Stat"])
    return result_of(query["Id"], query.get("Label", metric["MetricName"]), points, params)


def list_metrics(region: Region, params: Json) -> Json:
    key = repr({name: value for name, value in params.items() if name != "NextToken"})
    if key not in region.listings:
        since = region.until - (180 if params.get("RecentlyActive") else INDEXED_MINUTES)
        filters = [(each["Name"], each.get("Value")) for each in params.get("Dimensions", ())]
        region.listings[key] = [
            cloudwatch.listed_metric(metric, at)
            for metric, at, _ in region.indexed(params.get("MetricName"), since, region.lags.listing)
            if params.get("Namespace", NAMESPACE) == NAMESPACE
            and all((name, value) in at if value else name in dict(at) for name, value in filters)
        ]
    return page("Metrics", region.listings[key], params, MAX_SERIES)


def get_insight_rule_report(region: Region, params: Json) -> Json:
    named = control.with_insights(region)
    if not any(params["RuleName"] in control.insight_rules(region, table.spec, index) for table, index in named):
        raise AwsError("ResourceNotFoundException", "The rule does not exist.", 404)
    period, start = period_of(params), region.minute(params["StartTime"])
    if params.get("MaxContributorCount", 10) > 25 or region.minute(params["EndTime"]) - start > DAY:
        raise AwsError("InvalidParameterValue", "A report has at most 25 contributors and spans at most 24 hours.")
    expired_slots = max(0, math.ceil((region.until - min(RETENTION) - start) / period))
    kept = {"StartTime": region.epoch(start + expired_slots * period)}
    return cloudwatch.get_insight_rule_report(region, params | kept)


def _validate(params):
    queries = params["MetricDataQueries"]
    if len(queries) > MAX_QUERIES:
        raise AwsError("ValidationError", "The collection MetricDataQueries must not have a size greater than 500.")
    if len({query["Id"] for query in queries if QUERY_ID.fullmatch(query["Id"])}) < len(queries):
        raise AwsError("ValidationError", "Each Id must be unique and match ^[a-z][a-zA-Z0-9_]*$.")
    if params["StartTime"] >= params["EndTime"]:
        raise AwsError("ValidationError", "The parameter StartTime must be less than parameter EndTime.")
    if sum("MetricStat" not in query for query in queries) > 1:
        raise AwsError("ValidationError", "Only one Metrics Insights query is allowed in a request.")


def get_metric_data(region, params):
    _validate(params)
    queries = params["MetricDataQueries"]
    signature = str(zlib.crc32(msgspec.json.encode([queries, params["StartTime"], params["EndTime"]])))
    signed, _, offset = params.get("NextToken", f"{signature}:0").partition(":")
    if signed != signature:
        raise AwsError("InvalidNextToken", "The token belongs to another request.")

    start, end, resolution = requested_minutes(region, params)
    # A page has a budget of slots, empty or not, which the unfinished queries share equally.
    plain = [(query, period_of(query["MetricStat"])) for query in queries if "MetricStat" in query]
    done = int(offset)
    plain = [(query, period) for query, period in plain if done * period < end - start]
    share = max(1, min(params.get("MaxDatapoints", PAGE_SLOTS), PAGE_SLOTS) // max(1, len(plain)))
    reply = {"MetricDataResults": [], "Messages": []}
    metrics, slots = set(), 0
    for query, period in plain:
        total = math.ceil((end - start) / period)
        first, last = done, min(total, done + share)
        slots += last - first
        if params.get("ScanBy") != "TimestampAscending":
            first, last = total - last, total - first
        metrics.add(_billed_name(query["MetricStat"]["Metric"]))
        result = answer_query(
            region, query, params, start + first * period, min(end, start + last * period), resolution
        )
        if done + share < total:
            result["StatusCode"], reply["NextToken"] = "PartialData", f"{signature}:{done + share}"
        if query.get("ReturnData", True):
            reply["MetricDataResults"].append(result)
    expression = next((query for query in queries if "MetricStat" not in query), None)
    analysed = _select(region, expression, params, start, end, reply) if expression and not done else 0
    return Metered(reply, len(metrics) + analysed, slots)


def _billed_name(metric):
    return metric["MetricName"], *(each["Value"] for each in metric.get("Dimensions", ()))


def _select(region, query: Json, params: Json, start: int, end: int, reply: Json) -> int:
    """Add a Metrics Insights query's results to the reply, and return how many series it analysed."""
    sql = SQL.fullmatch(" ".join(query.get("Expression", "").split()))
    if not sql:
        raise AwsError("ValidationError", "The simulated account does not understand this expression.")
    period, oldest = period_of(query), region.until - INDEXED_MINUTES
    schema, groups = (re.findall(r"\w+", sql[part]) for part in ("schema", "groups"))
    known = region.indexed(sql["metric"], oldest, region.lags.insights)
    matching = [(dict(where), series) for _, where, series in known if dict(where).keys() == set(schema)]
    sums: dict[str, Counter[int]] = {}
    for dimensions, series in matching[:MAX_ANALYSED]:
        times, values = read_series(region, series, max(start, oldest), end, period, "Sum")
        if times:
            label = " ".join(dimensions.get(group, "Other") for group in groups)
            sums.setdefault(label, Counter()).update(dict(zip(times, values, strict=True)))
    labels = sorted(sums, key=lambda label: -sums[label].total() if sql["ranked"] else 0)
    limit = int(sql["limit"] or len(labels))
    for rank, label in enumerate(labels[: min(limit, MAX_SERIES)], 1):
        times = sorted(sums[label])
        points = times, [float(sums[label][time]) for time in times]
        name = f"{rank} - {label}" if sql["ranked"] else label
        reply["MetricDataResults"].append(result_of(query["Id"], name, points, params))
    if not labels:
        reply["MetricDataResults"].append(result_of(query["Id"], query["Id"], ([], []), params))
    exceeded = {
        "MaxQueryTimeRangeExceeded": start < oldest,
        "MaxMatchingResultsExceeded": len(matching) > MAX_ANALYSED,
        "MaxQueryResultsExceeded": min(limit, len(labels)) > MAX_SERIES,
    }
    reply["Messages"] = [{"Code": code, "Value": "The results were cut short."} for code in exceeded if exceeded[code]]
    return min(len(matching), MAX_ANALYSED)
