"""CloudWatch's read APIs, with their retention and lagging indexes."""

import math
from collections import Counter

from ddbdiag.simulator.control import insight_rules
from ddbdiag.simulator.gate import Gate
from ddbdiag.simulator.region import Region
from ddbdiag.simulator.series import SimulatedSeries
from ddbdiag.simulator.spec import DAY
from ddbdiag.simulator.wire import AwsError, Json, page

NAMESPACE = "AWS/DynamoDB"
MAX_SERIES = 500
INDEXED_MINUTES = 14 * DAY
# The age, in minutes, up to which each resolution is kept.
RETENTION = {15 * DAY: 1, 63 * DAY: 5, 455 * DAY: 60}


def result_of(identifier: str, label: str, points: tuple[list[int], list[float]], params: Json) -> Json:
    order = 1 if params.get("ScanBy") == "TimestampAscending" else -1
    times, values = points[0][::order], points[1][::order]
    return {"Id": identifier, "Label": label, "Timestamps": times, "Values": values, "StatusCode": "Complete"}


def read_series(
    region: Region, series: SimulatedSeries, start: int, end: int, period: int, statistic: str
) -> tuple[list[int], list[float]]:
    minutes, values = series.read(start, min(end, region.published), period, statistic)
    return (region.origin + 60 * minutes).tolist(), values.tolist()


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
    dimensions = {each["Name"]: each["Value"] for each in metric.get("Dimensions", ())}
    series = region.find(metric["MetricName"], dimensions) if metric["Namespace"] == NAMESPACE else None
    points: tuple[list[int], list[float]] = [], []
    if series and not period % resolution:
        expired_slots = max(0, math.ceil((region.until - max(RETENTION) - start) / period))
        points = read_series(region, series, start + expired_slots * period, end, period, stat["Stat"])
    return result_of(query["Id"], query.get("Label", metric["MetricName"]), points, params)


def get_metric_data(region: Region, params: Json) -> Json:
    minutes = requested_minutes(region, params)
    results = [answer_query(region, query, params, *minutes) for query in params["MetricDataQueries"]]
    return {"MetricDataResults": results, "Messages": []}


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
    count, period = params.get("MaxContributorCount", 10), period_of(params)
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
