"""The part of one account and Region that the checks look at. Its limits add up to 1,000 queries, which cost a cent."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from itertools import accumulate

from ddbdiag.collect import metrics
from ddbdiag.collect.contributor_insights import summaries
from ddbdiag.collect.inventory import Inventory, lanes_of
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.stretches import plan_minutes
from ddbdiag.config import Config
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import PARTITION_UNITS, throttle_metric
from ddbdiag.model.snapshot import Observed, Series, Table
from ddbdiag.window import DAY, HOUR, Window, floor

MAX_THROTTLED_LANES, MAX_BUSY_LANES, MAX_INCIDENT_QUERIES, MAX_INCIDENTS = 100, 200, 250, 5
WRITE_APIS = ("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems")


class Sample:
    """What several checks need is read once, in `pool`. Each future raises Unreadable if its read failed.

    `throttles` are hourly sums over the window, and `traffic` hourly sums over the last day.
    """

    def __init__(self, reader: Reader, inventory: Inventory, window: Window, config: Config, pool: Executor) -> None:
        self.reader, self.inventory, self.window, self.config = reader, inventory, window, config
        self.tables = sorted((table for table in inventory.living if table.settings), key=_size, reverse=True)
        self.throttles = pool.submit(self._read_throttles)
        self.traffic = pool.submit(self._read_traffic)
        self.insights = pool.submit(summaries, reader)
        self.incidents = pool.submit(self._read_incidents)

    def read(self, queries: Iterable[Query]) -> dict[Query, Series]:
        results = metrics.read(self.reader, queries)
        if failure := next((result.failure for result in results if result.failure), None):
            raise failure
        return {result.query: result.series for result in results}

    def last(self, seconds: int, period: int) -> tuple[Window, int]:
        return metrics.coarse(Window(self.reader.now - seconds, self.reader.now), period, self.reader.now)

    def _read_throttles(self) -> dict[Query, Series]:
        hours, listed = metrics.coarse(self.window, HOUR, self.reader.now), self.inventory.indexed
        queries = [
            Query(table.name, throttle_metric(lane.operation), "Sum", *hours, lane.index_name)
            for table in self.tables
            for lane in sorted(listed.get(table.name, ()), key=str)
        ]
        return self.read(queries[:MAX_THROTTLED_LANES])

    def _read_traffic(self) -> dict[Query, Series]:
        hours = Window(floor(self.reader.now - DAY, HOUR), self.reader.now), HOUR
        queries = [
            Query(table.name, names.consumed(lane.operation), "Sum", *hours, lane.index_name)
            for table in self.tables[:MAX_BUSY_LANES]
            for lane in sorted(lanes_of(table), key=str)
        ]
        return self.read(queries[:MAX_BUSY_LANES])

    def _read_incidents(self) -> Observed:
        """The minutes around the worst hour of a few tables."""
        plans = [
            (table, plan_minutes([table], hour, {table.name: WRITE_APIS}, self.reader.now))
            for table, hour in self._worst_hours()
        ]
        totals = accumulate(len(queries) for _, queries in plans)
        plans = [plan for plan, total in zip(plans, totals, strict=True) if total <= MAX_INCIDENT_QUERIES]
        stretches = {query: stretch for _, queries in plans for query, stretch in queries.items()}
        for query, series in self.read(stretches).items():
            stretches[query].series.append(series)
        return Observed(self.reader.place, [table for table, _ in plans])

    def _worst_hours(self) -> Iterator[tuple[Table, Window]]:
        """The worst of an index's writes comes first, since only that can show back pressure."""
        throttled = {query: series for query, series in self.throttles.result().items() if series.points()}
        worst = sorted(throttled, key=lambda query: -throttled[query].peak_rate)
        of_indexes = [query for query in worst if query.index_name and query.metric == throttle_metric("write")]
        chosen: dict[str | None, Query] = {}
        for query in of_indexes[:1] + worst:
            chosen.setdefault(query.table, query)
        for name, query in list(chosen.items())[:MAX_INCIDENTS]:
            start, _ = max(throttled[query].points(), key=lambda point: point[1])
            hour = Window(start, min(start + HOUR, self.window.end))
            history = [series.within(hour) for own, series in throttled.items() if own.table == name]
            table = self.inventory.tables[str(name)]
            yield Table(table.name, table.settings, history=[series for series in history if series.points()]), hour


def _size(table: Table) -> tuple[float, int]:
    """How busy it can be, by its settings alone."""
    partitions = (
        (capacity.provisioned or capacity.maximum or capacity.warm or 0) / PARTITION_UNITS[operation]
        for resource in table.resources
        for operation, capacity in resource.capacity.items()
    )
    return max(partitions), table.resources[0].size_bytes or 0
