"""CloudWatch's read APIs, with their paging, retention and lagging indexes."""

import math
import re
import zlib
from collections import Counter
from typing import NamedTuple

import msgspec

from ddbdiag.simulator.control import insight_rules
from ddbdiag.simulator.gate import Gate
from ddbdiag.simulator.region import Region
from ddbdiag.simulator.series import SimulatedSeries
from ddbdiag.simulator.spec import DAY
from ddbdiag.simulator.wire import AwsError, Json, page

NAMESPACE = "AWS/DynamoDB"
MAX_QUERIES = MAX_SERIES = 500
MAX_ANALYSED = 10_000
PAGE_SLOTS = 100_800
INDEXED_MINUTES = 14 * DAY
# The age, in minutes, up to which each resolution is kept.
RETENTION = {15 * DAY: 1, 63 * DAY: 5, 455 * DAY: 60}
QUERY_ID = re.compile(r"[a-z]\w{0,254}", re.ASCII)
SQL = re.compile(
    r'SELECT SUM\("?(?P<metric>\w+)"?\) FROM SCHEMA\("AWS/DynamoDB", ?(?P<schema>[\w, ]+)\)'
    r" GROUP BY (?P<groups>\w+(, ?\w+)*)(?P<ranked> ORDER BY SUM\(\) DESC)?( LIMIT (?P<limit>\d+))?"
)


class Metered(NamedTuple):
    reply: Json
    metrics: int
    slots: int


def _result(identifier: str, label: str, points: tuple[list[int], list[float]], params: Json) -> Json:
    order = 1 if params.get("ScanBy") == "TimestampAscending" else -1
    times, values = points[0][::order], points[1][::order]
    return {"Id": identifier, "Label": label, "Timestamps": times, "Values": values, "StatusCode": "Complete"}


def _read(
    region: Region, series: SimulatedSeries, start: int, end: int, period: int, statistic: str
) -> tuple[list[int], list[float]]:
    minutes, values = series.read(start, min(end, region.published), period, statistic)
    return (region.origin + 60 * minutes).tolist(), values.tolist()


def _period(holder: Json) -> int:
    seconds = holder.get("Period", 0)
    if seconds <= 0 or seconds % 60:
        raise AwsError("ValidationError", "The parameter Period must be a multiple of 60.")
    return int(seconds // 60)


def get_metric_data(region: Region, params: Json) -> Metered:
    queries = params["MetricDataQueries"]
    if len(queries) > MAX_QUERIES:
        raise AwsError("ValidationError", "The collection MetricDataQueries must not have a size greater than 500.")
    if len({query["Id"] for query in queries if QUERY_ID.fullmatch(query["Id"])}) < len(queries):
        raise AwsError("ValidationError", "Each Id must be unique and match ^[a-z][a-zA-Z0-9_]*$.")
    if params["StartTime"] >= params["EndTime"]:
        raise AwsError("ValidationError", "The parameter StartTime must be less than parameter EndTime.")
    expressions = [query for query in queries if "MetricStat" not in query]
    if len(expressions) > 1:
        raise AwsError("ValidationError", "Only one Metrics Insights query is allowed in a request.")
    signature = str(zlib.crc32(msgspec.json.encode([queries, params["StartTime"], params["EndTime"]])))
    signed, _, offset = params.get("NextToken", f"{signature}:0").partition(":")
    if signed != signature:
        raise AwsError("InvalidNextToken", "The token belongs to another request.")

    age = region.until - region.minute(params["StartTime"])
    resolution = next((minutes for kept, minutes in RETENTION.items() if age <= kept), 60)
    start = region.minute(params["StartTime"] // (60 * resolution) * 60 * resolution)
    end = region.minute(params["EndTime"] + 59)
    oldest = region.until - max(RETENTION)
    # A page has a budget of slots, empty or not, which the unfinished queries share equally.
    plain = [(query, _period(query["MetricStat"])) for query in queries if "MetricStat" in query]
    done = int(offset)
    plain = [(query, period) for query, period in plain if done * period < end - start]
    share = max(1, min(params.get("MaxDatapoints", PAGE_SLOTS), PAGE_SLOTS) // max(1, len(plain)))
    reply: Json = {"MetricDataResults": [], "Messages": []}
    metrics, slots = set(), 0
    for query, period in plain:
        total = math.ceil((end - start) / period)
        first, last = done, min(total, done + share)
        slots += last - first
        if params.get("ScanBy") != "TimestampAscending":
            first, last = total - last, total - first
        metric, statistic = query["MetricStat"]["Metric"], query["MetricStat"]["Stat"]
        dimensions = {each["Name"]: each["Value"] for each in metric.get("Dimensions", ())}
        metrics.add((metric["MetricName"], *dimensions.values()))
        series = region.find(metric["MetricName"], dimensions) if metric["Namespace"] == NAMESPACE else None
        points: tuple[list[int], list[float]] = [], []
        if series and not period % resolution:
            low = start + max(first, math.ceil((oldest - start) / period)) * period
            points = _read(region, series, low, min(end, start + last * period), period, statistic)
        result = _result(query["Id"], query.get("Label", metric["MetricName"]), points, params)
        if done + share < total:
            result["StatusCode"], reply["NextToken"] = "PartialData", f"{signature}:{done + share}"
        if query.get("ReturnData", True):
            reply["MetricDataResults"].append(result)
    analysed = _select(region, expressions[0], params, start, end, reply) if expressions and not done else 0
    return Metered(reply, len(metrics) + analysed, slots)


def _select(region: Region, query: Json, params: Json, start: int, end: int, reply: Json) -> int:
    """Add a Metrics Insights query's results to the reply, and return how many series it analysed."""
    sql = SQL.fullmatch(" ".join(query.get("Expression", "").split()))
    if not sql:
        raise AwsError("ValidationError", "The simulated account does not understand this expression.")
    period, oldest = _period(query), region.until - INDEXED_MINUTES
    schema, groups = (re.findall(r"\w+", sql[part]) for part in ("schema", "groups"))
    known = region.indexed(sql["metric"], oldest, region.lags.insights)
    matching = [(dict(where), series) for _, where, series in known if dict(where).keys() == set(schema)]
    sums: dict[str, Counter[int]] = {}
    for dimensions, series in matching[:MAX_ANALYSED]:
        times, values = _read(region, series, max(start, oldest), end, period, "Sum")
        if times:
            label = " ".join(dimensions.get(group, "Other") for group in groups)
            sums.setdefault(label, Counter()).update(dict(zip(times, values, strict=True)))
    labels = sorted(sums, key=lambda label: -sums[label].total() if sql["ranked"] else 0)
    limit = int(sql["limit"] or len(labels))
    for rank, label in enumerate(labels[: min(limit, MAX_SERIES)], 1):
        times = sorted(sums[label])
        points = times, [float(sums[label][time]) for time in times]
        name = f"{rank} - {label}" if sql["ranked"] else label
        reply["MetricDataResults"].append(_result(query["Id"], name, points, params))
    if not labels:
        reply["MetricDataResults"].append(_result(query["Id"], query["Id"], ([], []), params))
    exceeded = {
        "MaxQueryTimeRangeExceeded": start < oldest,
        "MaxMatchingResultsExceeded": len(matching) > MAX_ANALYSED,
        "MaxQueryResultsExceeded": min(limit, len(labels)) > MAX_SERIES,
    }
    reply["Messages"] = [{"Code": code, "Value": "The results were cut short."} for code in exceeded if exceeded[code]]
    return min(len(matching), MAX_ANALYSED)


def list_metrics(region: Region, params: Json) -> Json:
    key = repr({name: value for name, value in params.items() if name != "NextToken"})
    if key not in region.listings:
        since = region.until - (180 if params.get("RecentlyActive") else INDEXED_MINUTES)
        filters = [(each["Name"], each.get("Value")) for each in params.get("Dimensions", ())]
        region.listings[key] = [
            {
                "Namespace": NAMESPACE,
                "MetricName": metric,
                "Dimensions": [{"Name": n, "Value": v} for n, v in sorted(at)],
            }
            for metric, at, _ in region.indexed(params.get("MetricName"), since, region.lags.listing)
            if params.get("Namespace", NAMESPACE) == NAMESPACE
            and all((name, value) in at if value else name in dict(at) for name, value in filters)
        ]
    return page("Metrics", region.listings[key], params, MAX_SERIES)


def _key_name(gate: Gate, minute: int, number: int, moving: bool = False) -> str:
    if moving:
        return f"batch#{(7919 * (minute // 3) + number) % 10_000:04}"
    return "PENDING" if gate.index and not number else f"customer#{48213 + 1009 * number}"


def _key_shares(gate: Gate, minute: int, throttled: bool) -> dict[str, float]:
    """The busiest keys in one minute: their throttle events, or their units with a write counted thrice."""
    if throttled and gate.index and gate.operation == "write":
        return {}
    weight = 3 if gate.operation == "write" else 1
    total = (
        gate.events.get(None, {}).get(minute, 0) if throttled else weight * gate.consumed.get(minute, 60 * gate.rate)
    )
    hot = {_key_name(gate, minute, 0): gate.hot_share * total} if gate.hot_share else {}
    for caller in gate.callers:
        if (spec := caller.spec).kind in ("hot", "moving"):
            work = gate.work(caller, minute, minute + 1)
            value = float(work.refused[0] / spec.units if throttled else weight * work.served[0])
            for _ in range(spec.keys):
                hot[_key_name(gate, minute, len(hot), spec.kind == "moving")] = value / spec.keys
    rest = total - sum(hot.values())
    return hot | {f"customer#{1000 + 37 * rank}": rest / (200 + 20 * rank) for rank in range(12)}


def get_insight_rule_report(region: Region, params: Json) -> Json:
    rules = (
        (table, index)
        for table in region.tables.values()
        for index in (None, *(each.name for each in table.spec.indexes))
        if params["RuleName"] in insight_rules(region, table.spec, index)
    )
    table, index = next(rules, (None, None))
    if not table:
        raise AwsError("ResourceNotFoundException", "The rule does not exist.", 404)
    count, period = params.get("MaxContributorCount", 10), _period(params)
    start, end = region.minute(params["StartTime"]), region.minute(params["EndTime"])
    if count > 25 or end - start > DAY:
        raise AwsError("InvalidParameterValue", "A report has at most 25 contributors and spans at most 24 hours.")
    keys: dict[str, Counter[int]] = {}
    for minute in range(max(start, region.until - min(RETENTION)), min(end, region.published)):
        for gate in (gate for gate in table.run.gates.values() if gate.name == index):
            for key, value in _key_shares(gate, minute, "-PKT-" in params["RuleName"]).items():
                if value >= 1:
                    keys.setdefault(key, Counter())[region.epoch(minute - (minute - start) % period)] += round(value)
    return {
        "KeyLabels": [table.spec.resource(index).key],
        "AggregationStatistic": "Sum",
        "AggregateValue": sum(points.total() for points in keys.values()),
        "ApproximateUniqueCount": len(keys),
        "MetricDatapoints": [],
        "Contributors": [
            {
                "Keys": [key],
                "ApproximateAggregateValue": points.total(),
                "Datapoints": [{"Timestamp": time, "ApproximateValue": value} for time, value in points.items()],
            }
            for key, points in sorted(keys.items(), key=lambda item: -item[1].total())[:count]
        ],
    }
