"""CloudWatch's read APIs."""

from collections import Counter, defaultdict

from ddbdiag.dynamodb.metric_names import NAMESPACE
from ddbdiag.simulator.control import insight_rules, with_insights
from ddbdiag.simulator.limiter import Limiter
from ddbdiag.simulator.region import Json, Region
from ddbdiag.simulator.series import Dimensions, SimulatedSeries


def read_series(
    region: Region, series: SimulatedSeries, start: int, end: int, period: int, statistic: str
) -> tuple[list[int], list[float]]:
    minutes, values = series.read(start, min(end, region.published), period, statistic)
    return (region.origin + 60 * minutes).tolist(), values.tolist()


def get_metric_data(region: Region, params: Json) -> Json:
    start, end, results = region.minute(params["StartTime"]), region.minute(params["EndTime"] + 59), []
    for query in params["MetricDataQueries"]:
        stat, result = (
            query["MetricStat"],
            {"Id": query["Id"], "Timestamps": [], "Values": [], "StatusCode": "Complete"},
        )
        if series := region.find(stat["Metric"]):
            times, values = read_series(region, series, start, end, stat["Period"] // 60, stat["Stat"])
            result |= {"Timestamps": times[::-1], "Values": values[::-1]}
        results.append(result)
    return {"MetricDataResults": results}


def listed_metric(name: str, dimensions: Dimensions) -> Json:
    pairs = [{"Name": key, "Value": value} for key, value in sorted(dimensions)]
    return {"Namespace": NAMESPACE, "MetricName": name, "Dimensions": pairs}


def list_metrics(region: Region, params: Json) -> Json:
    wanted = params["MetricName"]
    names = (name for table in region.tables.values() for name in table.catalogue(wanted))
    return {"Metrics": [listed_metric(metric, dimensions) for metric, dimensions in names if metric == wanted]}


def _key_name(limiter: Limiter, minute: int, number: int, moving: bool = False) -> str:
    if moving:
        return f"batch#{(7919 * (minute // 3) + number) % 10_000:04}"
    return "PENDING" if limiter.index and not number else f"customer#{48213 + 1009 * number}"


def _key_shares(limiter: Limiter, minute: int, throttled: bool) -> dict[str, float]:
    """The busiest keys in one minute: their throttle events, or their units with a write counted thrice."""
    if throttled and limiter.index and limiter.operation == "write":
        return {}
    weight = 3 if limiter.operation == "write" else 1
    total = (
        limiter.events.get(None, {}).get(minute, 0)
        if throttled
        else weight * limiter.consumed.get(minute, 60 * limiter.rate)
    )
    hot = {_key_name(limiter, minute, 0): limiter.hot_share * total} if limiter.hot_share else {}
    for caller in limiter.callers:
        if (spec := caller.spec).kind in ("hot", "moving"):
            work = limiter.work(caller, minute, minute + 1)
            value = float(work.refused[0] / spec.units if throttled else weight * work.served[0])
            for _ in range(spec.keys):
                hot[_key_name(limiter, minute, len(hot), spec.kind == "moving")] = value / spec.keys
    rest = total - sum(hot.values())
    return hot | {f"customer#{1000 + 37 * rank}": rest / (200 + 20 * rank) for rank in range(12)}


def _keys_by_period(region: Region, limiters: list[Limiter], params: Json) -> dict[str, Counter[int]]:
    start, end, period = region.minute(params["StartTime"]), region.minute(params["EndTime"]), params["Period"] // 60
    keys = defaultdict[str, Counter[int]](Counter)
    for minute in range(start, min(end, region.published)):
        for limiter in limiters:
            for key, value in _key_shares(limiter, minute, "-PKT-" in params["RuleName"]).items():
                if value >= 1:
                    keys[key][region.epoch(minute - (minute - start) % period)] += round(value)
    return keys


def get_insight_rule_report(region: Region, params: Json) -> Json:
    rules = {rule: named for named in with_insights(region) for rule in insight_rules(region, named[0].spec, named[1])}
    table, index = rules[params["RuleName"]]
    keys = _keys_by_period(region, [limiter for limiter in table.limiters.values() if limiter.name == index], params)
    count = params.get("MaxContributorCount", 10)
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
