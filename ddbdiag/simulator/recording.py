"""The CloudWatch series that a simulated table publishes."""

from functools import cached_property, partial

import numpy as np

from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.simulator.arrivals import Floats
from ddbdiag.simulator.callers import SimulatedCaller
from ddbdiag.simulator.limiter import ByMinute, Limiter
from ddbdiag.simulator.model import Limiters, run_table
from ddbdiag.simulator.series import Dimensions, Points, SeriesByName, SimulatedSeries, gauge, sparse
from ddbdiag.simulator.spec import FOREVER, TableSpec

CallersAndLimiters = list[tuple[SimulatedCaller, Limiter]]

INDEX = "GlobalSecondaryIndexName"
# Items of 1 KB, read with eventual consistency.
ITEMS_A_READ_UNIT = 8
USUAL_LATENCY_MS = 4.0
USUAL_REPLICATION_MS = 700.0


def _sample_units(caller: SimulatedCaller) -> float:
    return caller.spec.units * (caller.spec.batch if caller.spec.sample == "call" else 1)


def _billed(units: Floats) -> Floats:
    """DynamoDB counts in half units."""
    return np.rint(2 * units) / 2


def _consumed(limiter: Limiter, share: float, by_caller: bool, low: int, high: int) -> Points:
    rows = (
        [limiter.work(caller, low, high).served for caller in limiter.callers]
        if by_caller
        else [limiter.units(low, high)]
    )
    return np.arange(low, high), _billed(np.array(rows) * share)


def _successes(callers: CallersAndLimiters, low: int, high: int) -> Points:
    """The minutes in which any call succeeded, and a row of successful calls for each caller."""
    minutes = np.arange(low, high)
    rows = []
    for caller, limiter in callers:
        work = limiter.work(caller, low, high)
        successful, _ = caller.calls(work._replace(served=_billed(work.served)))
        rows.append(successful * (1 - limiter.lane.replicated) * (minutes >= limiter.created))
    calls: Floats = np.rint(rows)
    busy = calls.any(axis=0)
    return minutes[busy], calls[:, busy]


def _per_call(callers: CallersAndLimiters, amounts: tuple[float, ...], low: int, high: int) -> Points:
    """The sum of an amount that each caller's successful calls have, such as their latency."""
    minutes, calls = _successes(callers, low, high)
    return minutes, calls * np.array(amounts)[:, None]


class Recording:
    """One table up to a minute. Nothing is worked out until it is asked for."""

    def __init__(self, spec: TableSpec, region: str, origin: int, until: int) -> None:
        self.spec, self.region, self.origin, self.until = spec, region, origin, until

    @cached_property
    def limiters(self) -> Limiters:
        return run_table(self.spec, self.until)

    @property
    def exists(self) -> bool:
        return self.spec.created < self.until <= self.spec.deleted

    def catalogue(self, metric: str) -> SeriesByName:
        """The part of the table's series that would hold this metric."""
        return self._throttles if "Throttle" in metric else self._levels

    def _dimensions(self, index: str | None = None, **more: str) -> Dimensions:
        return frozenset({"TableName": self.spec.name, **({INDEX: index} if index else {}), **more}.items())

    @cached_property
    def _throttles(self) -> SeriesByName:
        found: SeriesByName = {}
        requests: dict[str, ByMinute] = {}
        for limiter in self.limiters.values():
            for limit, events in limiter.events.items():
                found[throttle_metric(limiter.operation, limit), self._dimensions(limiter.name)] = sparse(events)
            for caller in limiter.callers if limiter.refused else ():
                first = min(limiter.refused)
                failed = np.rint(caller.calls(limiter.work(caller, first, max(limiter.refused) + 1))[1])
                for offset in np.flatnonzero(failed).tolist():
                    counts = requests.setdefault(caller.api, {})
                    counts[first + offset] = counts.get(first + offset, 0) + failed[offset]
        for api, counts in requests.items():
            found["ThrottledRequests", self._dimensions(Operation=api)] = sparse(dict(sorted(counts.items())))
        return found

    @cached_property
    def _levels(self) -> SeriesByName:
        found: SeriesByName = {}
        by_api: dict[str, CallersAndLimiters] = {}
        for limiter in self.limiters.values():
            found |= self._consumption(limiter) | self._settings(limiter)
            for caller in limiter.callers:
                by_api.setdefault(caller.api, []).append((caller, limiter))
        for api, callers in by_api.items():
            found |= self._calls(api, callers)
        for replica in self.spec.replicas:
            if replica != self.region:
                lag = gauge([(-FOREVER, USUAL_REPLICATION_MS)], self.origin, self.spec.created, self.spec.deleted)
                found["ReplicationLatency", self._dimensions(ReceivingRegion=replica)] = lag
        return found

    def _consumption(self, limiter: Limiter) -> SeriesByName:
        shares = {self._dimensions(limiter.name): 1.0}
        if self.spec.replicas and (limiter.name, limiter.operation) == (None, "write"):
            shares[self._dimensions(Source="GlobalTable")] = limiter.lane.replicated
            shares[self._dimensions(Source="Customer")] = 1 - limiter.lane.replicated
        sizes = tuple(map(_sample_units, limiter.callers)) or (limiter.lane.units,)
        mixed = len(set(sizes)) > 1
        return {
            (f"Consumed{limiter.operation.title()}CapacityUnits", dimensions): SimulatedSeries(
                partial(_consumed, limiter, share, mixed),
                limiter.created,
                self.spec.deleted,
                sizes if mixed else sizes[:1],
            )
            for dimensions, share in shares.items()
        }

    def _settings(self, limiter: Limiter) -> SeriesByName:
        found: SeriesByName = {}
        word, where = limiter.operation.title(), self._dimensions(limiter.name)
        for column, metric in enumerate((f"Provisioned{word}CapacityUnits", f"OnDemandMax{word}RequestUnits"), 1):
            if any(step[column] for step in limiter.history):
                steps: list[tuple[int, float]] = [(step[0], step[column]) for step in limiter.history]
                found[metric, where] = gauge(steps, self.origin, limiter.created, self.spec.deleted)
        if limiter.built > limiter.created:
            span = range(limiter.created, min(limiter.built, self.until))
            progress = [
                (minute, 100 * (minute + 1 - limiter.created) / (limiter.built - limiter.created)) for minute in span
            ]
            found["OnlineIndexPercentageProgress", where] = gauge(progress, self.origin, span.start, span.stop)
        return found

    def _calls(self, api: str, callers: CallersAndLimiters) -> SeriesByName:
        where, life = self._dimensions(Operation=api), (self.spec.created, self.spec.deleted)
        latencies = (USUAL_LATENCY_MS,) * len(callers)
        found = {
            ("SuccessfulRequestLatency", where): SimulatedSeries(
                partial(_per_call, callers, latencies), *life, latencies
            )
        }
        if api in ("Query", "Scan"):
            items = tuple(caller.spec.items or ITEMS_A_READ_UNIT * caller.spec.units for caller, _ in callers)
            found["ReturnedItemCount", where] = SimulatedSeries(partial(_per_call, callers, items), *life, items)
        return found
