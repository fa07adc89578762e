"""The busiest partition keys, from Contributor Insights. They are an extra: a failure is a note, not a gap."""

from collections import Counter
from concurrent.futures import Future

from ddbdiag.aws.client import Reply
from ddbdiag.aws.failures import Unreadable, without_secrets
from ddbdiag.aws.pacer import Pacer
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, OPERATIONS, throttle_metric
from ddbdiag.model.snapshot import Contributor, ContributorInsights, KeyRanking, Stretch, Table
from ddbdiag.window import DAY, HOUR, MINUTE, ceil

MAX_RESOURCES, MAX_STRETCHES, TOP_KEYS = 20, 3, 10
DESCRIBES_A_SECOND = 5
KEPT_SECONDS = 15 * DAY - HOUR


def read_hot_keys(reader: Reader, tables: list[Table], show_keys: bool) -> None:
    """Fill in `contributor_insights` where a partition may be what throttled, the worst first."""
    suspects = [
        (events, table, index)
        for table in tables
        if table.settings
        for index, events in _partition_events(table).items()
        if table.settings.resource(index)
    ]
    suspects.sort(key=lambda suspect: -suspect[0])
    if len(suspects) > MAX_RESOURCES:
        reader.note(f"Hot keys were read for the {MAX_RESOURCES} worst resources only; use --table for another.")

    worst = [(table, index) for _, table, index in suspects[:MAX_RESOURCES]]
    in_use = _insights_in_use(reader) if len(worst) > DESCRIBES_A_SECOND else None

    pacer = Pacer(DESCRIBES_A_SECOND)

    def read(table: Table, index: str | None) -> None:
        pacer.wait()
        try:
            table.contributor_insights.append(_insights(reader, table, index, show_keys))
        except Unreadable as error:
            reader.note(f"Hot keys were not read: {error}.")

    jobs: list[Future[None]] = []
    with reader.workers() as pool:
        for table, index in worst:
            if in_use is None or table.name in in_use:
                jobs.append(pool.submit(read, table, index))
            else:
                table.contributor_insights.append(ContributorInsights(index, enabled=False))
    for job in jobs:
        job.result()


def _insights_in_use(reader: Reader) -> set[str] | None:
    """The tables that use it, which spares the rest their turn at a slow call. None if that is not known."""
    try:
        reply = reader.client("dynamodb").call("ListContributorInsights", MaxResults=100)
    except Unreadable:
        return None
    rows = (
        it for it in reply.get("ContributorInsightsSummaries", ()) if it.get("ContributorInsightsStatus") != "DISABLED"
    )
    return None if reply.get("NextToken") else {row.get("TableName") for row in rows}


def _partition_events(table: Table) -> Counter[str | None]:
    """Throttle events by resource, less those that AWS puts down to another limit."""
    signs = {throttle_metric(operation): 1 for operation in OPERATIONS}
    signs |= {
        throttle_metric(operation, limit): -1
        for operation in OPERATIONS
        for limit in AWS_LIMIT_NAMES
        if limit != "key-range"
    }
    rest, total = Counter[str | None](), Counter[str | None]()
    for series in (series for stretch in table.stretches for series in stretch.series if series.metric in signs):
        events = round(sum(filter(None, series.values)))
        rest[series.index] += signs[series.metric] * events
        total[series.index] += events * (signs[series.metric] > 0)
    return Counter({index: events for index, events in rest.items() if events > 0.02 * total[index]})


def _insights(reader: Reader, table: Table, index: str | None, show_keys: bool) -> ContributorInsights:
    names = {"TableName": table.name} | ({"IndexName": index} if index else {})
    described = reader.client("dynamodb").call("DescribeContributorInsights", **names)
    if described.get("ContributorInsightsStatus") != "ENABLED":
        failed = described.get("FailureException") or {}
        why = without_secrets(
            failed.get("ExceptionDescription") or failed.get("ExceptionName") or "no reason given", ()
        )
        return ContributorInsights(
            index, False, failure=why if described.get("ContributorInsightsStatus") == "FAILED" else None
        )
    insights = ContributorInsights(index, enabled=True)
    stretches = [stretch for stretch in table.stretches if stretch.end > reader.now - KEPT_SECONDS]
    for rule in described.get("ContributorInsightsRuleList", ()):
        if rule.removeprefix("DynamoDBContributorInsights-").startswith(("PKT", "PKC")):
            insights.rankings += [_ranking(reader, rule, stretch, show_keys) for stretch in stretches[-MAX_STRETCHES:]]
    return insights


def _ranking(reader: Reader, rule: str, stretch: Stretch, show_keys: bool) -> KeyRanking:
    end = ceil(stretch.end, MINUTE)
    start = ceil(max(stretch.start, end - DAY, reader.now - KEPT_SECONDS), MINUTE)
    period = MINUTE if end - start <= 6 * HOUR else 5 * MINUTE
    reader.account.meter.charge(1)
    span: Reply = {"StartTime": start, "EndTime": end, "Period": period, "MaxContributorCount": TOP_KEYS}
    rows = reader.client("cloudwatch").call("GetInsightRuleReport", 1, RuleName=rule, **span).get("Contributors") or ()
    return KeyRanking(
        rule=rule,
        ranks="throttled" if rule.startswith("DynamoDBContributorInsights-PKT") else "accessed",
        period=period,
        contributors=[_contributor(row, show_keys) for row in rows],
    )


def _contributor(row: Reply, show_keys: bool) -> Contributor:
    points = [(int(point.get("Timestamp", 0)), point.get("ApproximateValue", 0)) for point in row.get("Datapoints", ())]
    return Contributor(" / ".join(row.get("Keys", ())) if show_keys else None, points)
