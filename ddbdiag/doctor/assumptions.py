"""Whether the account's own metrics, and AWS's other services, behave as ddbdiag assumes."""

import time

from ddbdiag.aws.failures import DENIED, OverBudget, Unreadable
from ddbdiag.collect import contributor_insights, metrics_insights, price_list, trail
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.publishing import LONGEST_SILENCE_SECONDS
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.stretches import lane_of
from ddbdiag.collect.trail_records import BadRecord, changes_in
from ddbdiag.doctor.check import Result, ok, problem, resource_name, some, unknown
from ddbdiag.doctor.sample import WRITE_APIS, Sample
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.arn import table_arn
from ddbdiag.model.snapshot import Observed, Table
from ddbdiag.window import DAY, HOUR, MINUTE, Window
from ddbdiag.words import counted, duration

MAX_LANES, MAX_SEARCHED_SERIES = 10, 250
FAILED_CONDITIONS = "ConditionalCheckFailedRequests"
LEAST_FAILURES_A_MINUTE = 10  # a minute's consumption has one sample more than it has requests


def account_gauges(sample: Sample) -> Result:
    (series,) = sample.read([Query(None, names.table_quota("write"), "Maximum", *sample.last(DAY, HOUR))]).values()
    if points := series.points():
        return ok("The account's quota was published in the last day.", datapoints=len(points))
    if not _settled(sample):
        return unknown("The account's quota is not published, but no table here is over an hour old.")
    return problem("The account's quota is not published, so AWS's default is assumed; check it in Service Quotas.")


def idle_zeros(sample: Sample) -> Result:
    now, traffic = sample.reader.now, sample.traffic.result()
    settled = {table.name for table in _settled(sample)}
    idle = [
        query
        for query, series in traffic.items()
        if query.table in settled and all(at < now - 2 * HOUR for at, _ in series.points())
    ]
    if not idle:
        return unknown("No table or index of the sample has been idle for two hours.")
    window, period = sample.last(HOUR, MINUTE)
    minutes = sample.read(query._replace(window=window, period=period) for query in idle[:MAX_LANES])
    age = max(now - (series.data_end or window.start) for series in minutes.values())
    if age <= LONGEST_SILENCE_SECONDS:
        return ok(f"An idle table's zeros are at most {duration(max(age, 0) / 60)} old.", age_seconds=age)
    return problem(
        f"An idle table has published no zero for {duration(age / 60)}, so a quiet table may be reported as unseen.",
        age_seconds=age,
    )


def on_demand_maximum(sample: Sample) -> Result:
    queries = [
        Query(table.name, names.maximum(operation), "Maximum", *sample.last(HOUR, HOUR), resource.index)
        for table in _settled(sample)
        for resource in table.resources
        for operation, capacity in resource.capacity.items()
        if capacity.maximum
    ]
    if not queries:
        return unknown("No table that is over an hour old has an on-demand maximum.")
    read = sample.read(
        dict.fromkeys([*queries[: MAX_LANES - 1], max(queries, key=lambda query: bool(query.index_name))])
    )
    if missing := [resource_name(query.table, query.index_name) for query in read if not read[query].points()]:
        return problem(
            f"The maximum of {some(missing)} is not in CloudWatch, so unless it is new, its past is not known.",
            maxima=len(read),
            missing=len(missing),
        )
    return ok(f"CloudWatch has every on-demand maximum that was looked for ({len(read)}).", maxima=len(read))


def failed_conditions(sample: Sample) -> Result:
    """A write whose condition fails still consumes, so it is a sample of consumption either way."""
    span = sample.last(DAY, MINUTE)
    for table in _with_failed_conditions(sample)[:2]:
        queries = [
            Query(table, FAILED_CONDITIONS, "Sum", *span),
            Query(table, names.consumed("write"), "SampleCount", *span),
            *(Query(table, names.SUCCESSFUL_CALLS, "SampleCount", *span, None, api) for api in WRITE_APIS),
        ]
        read = sample.read(queries)
        failures, consumptions, *by_api = (dict(read[query].points()) for query in queries)
        minutes = [at for at, count in failures.items() if count >= LEAST_FAILURES_A_MINUTE]
        failed, requests = (sum(series.get(at, 0) for at in minutes) for series in (failures, consumptions))
        calls = sum(series.get(at, 0) for at in minutes for series in by_api)
        figures = {"failed": failed, "requests": requests, "successful": calls}
        if calls < failed or abs(requests - calls - failed) < failed / 4:
            return ok(f"Failed conditions on {table} are not counted as successful calls.", **figures)
        if abs(requests - calls) < failed / 4:
            said = f"Failed conditions on {table} count as successful calls, so ddbdiag overstates those calls."
            return problem(said, **figures)
    return unknown("No table of the sample had enough failed conditions in the last day to tell.")


def _with_failed_conditions(sample: Sample) -> list[str]:
    sample.reader.account.meter.charge(1)
    wanted = {"Namespace": names.NAMESPACE, "MetricName": FAILED_CONDITIONS}
    rows = next(sample.reader.client("cloudwatch").pages("ListMetrics", **wanted)).get("Metrics") or ()
    listed = {dimension.get("Value") for row in rows for dimension in row.get("Dimensions", ())}
    return [table.name for table in sample.tables if table.name in listed]


def insights_search(sample: Sample) -> Result:
    reader, listed = sample.reader, sample.inventory.indexed
    window = Window(max(sample.window.start, reader.now - metrics_insights.REACH_SECONDS), sample.window.end)
    if window.start >= window.end or sum(map(len, listed.values())) > MAX_SEARCHED_SERIES:
        return unknown("The window is too old for Metrics Insights, or so much has throttled that it would cost more.")
    expected = [
        (str(query.table), lane_of(series))
        for query, series in sample.throttles.result().items()
        if any(window.start <= at <= window.end - HOUR - LONGEST_SILENCE_SECONDS for at, _ in series.points())
    ]
    if not expected:
        return unknown("Nothing throttled in the window that cron's search could be expected to find.")
    try:
        found = metrics_insights.search(reader, window, listed)
    except OverBudget:
        raise
    except Unreadable as error:
        return problem(f"Cron's search failed, so it would pay for a full sweep on each pass: {error}.")
    if missed := [
        resource_name(table, lane.index_name) for table, lane in expected if lane not in found.get(table, ())
    ]:
        said = f"Cron's search missed {some(missed)}, so it may find throttling only on a sweep; shorten `sweep_every`."
        return problem(said, expected=len(expected), missed=len(missed))
    return ok("Cron's search found all the throttling of the sample.", expected=len(expected))


def trail_lookup(sample: Sample) -> Result:
    reader, place = sample.reader, sample.reader.place
    if not sample.config.cloudtrail:
        return unknown("The config file has `cloudtrail = false`.")
    changes = [
        (at, table.name)
        for table in sample.tables
        for at in (table.resources[0].last_increase, table.resources[0].last_decrease)
        if at and trail.DELIVERY_SECONDS < reader.now - at < trail.KEPT_SECONDS - DAY
    ]
    if not changes:
        return unknown("No table's capacity has changed in the last 90 days, so there is nothing to look up.")
    at, table = max(changes)
    wanted = {
        "AttributeKey": "ResourceName",
        "AttributeValue": table_arn(place.partition, place.region, place.account, table),
    }
    client, began = reader.client("cloudtrail"), time.monotonic()
    reply = client.call("LookupEvents", LookupAttributes=[wanted], StartTime=at - HOUR, EndTime=at + 5 * MINUTE)
    seconds = round(time.monotonic() - began, 2)
    try:
        found = [name for event in reply.get("Events") or () for name, _ in changes_in(event, place)]
    except BadRecord:
        return problem(f"CloudTrail's record of a change to {table} has an unknown shape, so it would have no author.")
    if table not in found:
        return problem(f"CloudTrail has no record under the ARN of {table}, so its changes may have no author.")
    if seconds > trail.MAX_SECONDS:
        return problem("CloudTrail took longer than a run waits, so changes would have no author.", seconds=seconds)
    return ok(f"CloudTrail found the last change to {table} in time.", seconds=seconds)


def list_prices(reader: Reader) -> Result:
    observed, began = Observed(reader.place), time.monotonic()
    price_list.read_prices(reader, observed, ())
    seconds = round(time.monotonic() - began, 2)
    if observed.prices.get(reader.place.region):
        return ok("The Region's own prices came in time.", seconds=seconds)
    said = f"No usable prices came within {price_list.MAX_SECONDS} seconds, so costs use built-in ones; set `prices`."
    return problem(said, seconds=seconds)


def hot_key_report(sample: Sample) -> Result:
    reader, order = sample.reader, {table.name: place for place, table in enumerate(sample.tables)}
    enabled = [summary for summary in sample.insights.result() if summary.enabled and summary.table_name in order]
    if not enabled:
        return unknown("No table has Contributor Insights, so there is no report to read.")
    chosen = min(enabled, key=lambda summary: order[summary.table_name])
    name = resource_name(chosen.table_name, chosen.index_name)
    if not (rules := contributor_insights.describe(reader, chosen.table_name, chosen.index_name).rules):
        return problem(f"The rules of {name} have names of an unknown form, so its hot keys cannot be read.")
    end = reader.now // MINUTE * MINUTE
    try:
        keys = contributor_insights.report(reader, next(iter(rules.values())), Window(end - DAY, end), 5 * MINUTE, True)
    except Unreadable as error:
        if isinstance(error, OverBudget) or error.code in DENIED:  # the permission is optional
            raise
        return problem(f"A report of 24 hours failed, so hot keys may go unnamed: {error}.")
    if not keys:
        return unknown(f"A report of 24 hours was accepted, but {name} had no key in it.")
    if not all(key.value and key.points for key in keys):
        return problem(f"The report of {name} lacks keys or their datapoints, so hot keys would go unnamed.")
    return ok(f"A report of 24 hours gave {counted(len(keys), 'key')} of {name}.", keys=len(keys))


def _settled(sample: Sample) -> list[Table]:
    """A new table's or index's series appear late."""
    return [
        table
        for table in sample.tables
        if table.settings
        and (table.settings.created or 0) < sample.reader.now - HOUR
        and not any(resource.backfilling for resource in table.resources)
    ]
