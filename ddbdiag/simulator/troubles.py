"""The series that show troubles other than throttling."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from ddbdiag.simulator.series import Points, SimulatedSeries, gauge, sparse
from ddbdiag.simulator.spec import FOREVER, TableSpec

USUAL_LATENCY_MS = 4.0
USUAL_REPLICATION_MS = 700.0


def latency(table: TableSpec, api: str, successes: Callable[[int, int], Points]) -> SimulatedSeries:
    """SuccessfulRequestLatency, which has a sample for each successful call."""
    slow = [each for each in table.troubles if each.kind == "latency" and each.api in (None, api)]
    levels = tuple(dict.fromkeys([USUAL_LATENCY_MS, *(each.level for each in slow)]))

    def points(low: int, high: int) -> Points:
        minutes, calls = successes(low, high)
        level = np.full(len(minutes), USUAL_LATENCY_MS)
        for each in slow:
            level[(each.start <= minutes) & (minutes < each.end)] = each.level
        return minutes, np.equal.outer(levels, level) * level * calls.sum(axis=0)

    return SimulatedSeries(points, table.created, table.deleted, levels)


def counts(table: TableSpec, apis: list[str], until: int) -> Iterator[tuple[str, dict[str, str], SimulatedSeries]]:
    """The metric, the dimensions beside the table's name, and the series of errors and of conflicts."""
    found: defaultdict[tuple[str, str | None], Counter[int]] = defaultdict(Counter)
    for each in table.troubles:
        by_minute = dict.fromkeys(range(each.start, min(each.end, until, table.deleted)), round(each.level))
        if each.kind == "transaction-conflicts":
            found["TransactionConflict", None].update(by_minute)
        elif each.kind == "system-errors":
            for api in [each.api] if each.api else apis:
                found["SystemErrors", api].update(by_minute)
    for (metric, operation), counted in found.items():
        if counted:
            yield metric, {"Operation": operation} if operation else {}, sparse(dict(sorted(counted.items())))


def replication_latency(table: TableSpec, origin: int) -> SimulatedSeries:
    steps = {-FOREVER: USUAL_REPLICATION_MS}
    for each in table.troubles:
        if each.kind == "replication-lag":
            steps = {each.end: USUAL_REPLICATION_MS, **steps, each.start: each.level}
    return gauge(sorted(steps.items()), origin, table.created, table.deleted)
