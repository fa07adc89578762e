"""The busiest partition keys, from Contributor Insights. They are an extra: a failure is a note, not a gap."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from ddbdiag.aws.failures import Unreadable
from ddbdiag.aws.pacer import Pacer
from ddbdiag.collect.contributor_insights import Description, describe, report, tables_in_use
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, OPERATIONS, throttle_metric
from ddbdiag.model.hidden_peaks import PeakThresholds, partitions_filled
from ddbdiag.model.snapshot import BusiestKey, ContributorInsights, KeyRanking, Table
from ddbdiag.window import DAY, HOUR, MINUTE, Window, ceil

MAX_RESOURCES, MAX_STRETCHES, MAX_DAYS, TOP_KEYS = 20, 3, 8, 10
DESCRIBES_A_SECOND = 5
KEPT_SECONDS = 15 * DAY - HOUR
STRAY_SHARE = 0.02  # of a resource's throttle events

TableAndIndex = tuple[Table, str | None]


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
    worst, recorded = [(table, index) for _, table, index in suspects[:MAX_RESOURCES]], []
    in_use = tables_in_use(reader) if len(worst) > DESCRIBES_A_SECOND else None
    for table, index in worst:
        if in_use is None or table.name in in_use:
            recorded.append((table, index))
        else:
            table.contributor_insights.append(ContributorInsights(index, enabled=False))
    _read_each(reader, recorded, partial(_read_rankings, reader, show_keys))


def read_busiest_keys(reader: Reader, tables: list[Table], window: Window, thresholds: PeakThresholds) -> None:
    """For an audit: fill in `busiest_keys` where there is traffic enough for one key to near a partition's limit."""
    resources = [(table, resource.index) for table in tables for resource in table.resources]
    busy = [resource for resource in resources if thresholds.key_could_matter(*resource)]
    in_use = tables_in_use(reader) if busy else None
    recorded = [(table, index) for table, index in busy if in_use is None or table.name in in_use]
    recorded.sort(key=lambda resource: -partitions_filled(*resource))
    _read_each(reader, recorded[:MAX_RESOURCES], partial(_read_busiest_key, reader, window))


def _read_each(
    reader: Reader, resources: list[TableAndIndex], read: Callable[[Table, str | None, Description], None]
) -> None:
    pacer = Pacer(DESCRIBES_A_SECOND)

    def read_one(resource: TableAndIndex) -> None:
        table, index = resource
        pacer.wait()
        try:
            read(table, index, describe(reader, table.name, index))
        except Unreadable as error:
            reader.note(f"Hot keys were not read: {error}.")

    with reader.workers() as pool:
        list(pool.map(read_one, resources))


def _partition_events(table: Table) -> Counter[str | None]:
    """Throttle events by resource, less those that AWS puts down to another limit."""
    totals = {throttle_metric(operation) for operation in OPERATIONS}
    other_limits = [limit for limit in AWS_LIMIT_NAMES if limit != "key-range"]
    others = {throttle_metric(operation, limit) for operation in OPERATIONS for limit in other_limits}
    total, explained = Counter[str | None](), Counter[str | None]()
    for series in (series for stretch in table.stretches for series in stretch.series):
        if series.metric in totals | others:
            (total if series.metric in totals else explained)[series.index] += round(sum(filter(None, series.values)))
    rest = total - explained
    return Counter({index: events for index, events in rest.items() if events > STRAY_SHARE * total[index]})


def _read_rankings(reader: Reader, show_keys: bool, table: Table, index: str | None, described: Description) -> None:
    insights = ContributorInsights(index, described.enabled, failure=described.failure)
    stretches = [stretch for stretch in table.stretches if stretch.end > reader.now - KEPT_SECONDS]
    for ranks, rule in described.rules.items():
        for stretch in stretches[-MAX_STRETCHES:]:
            end = ceil(stretch.end, MINUTE)
            span = Window(ceil(max(stretch.start, end - DAY, reader.now - KEPT_SECONDS), MINUTE), end)
            period = MINUTE if span.end - span.start <= 6 * HOUR else 5 * MINUTE
            keys = report(reader, rule, span, period, show_keys, MaxContributorCount=TOP_KEYS)
            insights.rankings.append(KeyRanking(rule, ranks, period, keys))
    table.contributor_insights.append(insights)


def _read_busiest_key(reader: Reader, window: Window, table: Table, index: str | None, described: Description) -> None:
    if rule := described.rules.get("accessed"):
        top_key = partial(report, reader, rule, period=MINUTE, MaxContributorCount=1, OrderBy="Maximum")
        keys = (key for day in _busiest_days(table, index, window, reader.now) for key in top_key(day))
        if units := [units for key in keys for _, units in key.points]:
            table.busiest_keys.append(BusiestKey(index, max(units) / MINUTE))


def _busiest_days(table: Table, index: str | None, window: Window, now: int) -> list[Window]:
    """A report spans a day at most."""
    hours = [point for use in table.use if use.lane.index_name == index for point in use.hourly.points()]
    first, last = ceil(max(window.start, now - KEPT_SECONDS), MINUTE), ceil(window.end, MINUTE)

    def busiest_hour(day: Window) -> float:
        return max((units for at, units in hours if day.start - HOUR < at < day.end), default=0)

    days = [Window(max(first, end - DAY), end) for end in range(last, first, -DAY)]
    return sorted(filter(busiest_hour, days), key=busiest_hour, reverse=True)[:MAX_DAYS]
