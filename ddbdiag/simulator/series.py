"""The CloudWatch series that a simulated table publishes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.simulator.gate import ByMinute, Gate
from ddbdiag.simulator.model import Floats, Simulation, day_shape, pattern, simulate
from ddbdiag.simulator.spec import DAY, FOREVER, TableSpec

MinuteNumbers = NDArray[np.int64]
Points = tuple[MinuteNumbers, Floats]
Dimensions = frozenset[tuple[str, str]]
SeriesByName = dict[tuple[str, Dimensions], "SimulatedSeries"]

INDEX = "GlobalSecondaryIndexName"
LATENCY_MS = 4.0
REDUCERS: dict[str, np.ufunc] = {"Maximum": np.maximum, "Minimum": np.minimum}


@dataclass
class SimulatedSeries:
    """Has points from `first` until `last`. With `sample`, each is the sum of many samples of that size."""

    points: Callable[[int, int], Points]
    first: int = -FOREVER
    last: int = FOREVER
    sample: float | None = None

    def read(self, start: int, end: int, period: int, statistic: str) -> Points:
        """The first minute and the statistic of each slot that has data."""
        low, high = max(start, self.first), min(end, self.last)
        minutes, values = self.points(low, max(low, high))
        if not len(minutes):
            return minutes, values
        slots = np.arange(low - (low - start) % period, high, period)
        edges = np.append(np.searchsorted(minutes, slots), len(minutes))
        sizes = edges[1:] - edges[:-1]
        filled = sizes > 0
        result = REDUCERS.get(statistic, np.add).reduceat(values, edges[:-1][filled])
        if self.sample and statistic == "SampleCount":
            result = np.ceil(result / self.sample)
        elif self.sample and statistic != "Sum":
            result = np.where(result > 0, self.sample, 0.0)
        elif statistic == "SampleCount":
            result = sizes[filled].astype(float)
        elif statistic == "Average":
            result = result / sizes[filled]
        return slots[filled], result


def _between(minutes: MinuteNumbers, values: Floats, low: int, high: int) -> Points:
    start, end = np.searchsorted(minutes, (low, high))
    return minutes[start:end], values[start:end]


def _arrays(by_minute: ByMinute) -> Points:
    return np.fromiter(by_minute, np.int64), np.fromiter(by_minute.values(), np.float64)


def sparse(by_minute: ByMinute) -> SimulatedSeries:
    return SimulatedSeries(partial(_between, *_arrays(by_minute)), min(by_minute), max(by_minute) + 1, sample=1)


def gauge(steps: list[tuple[int, float]], origin: int, first: int = -FOREVER, last: int = FOREVER) -> SimulatedSeries:
    """A setting that is sampled every five minutes of the clock, and absent while it is zero."""

    def points(low: int, high: int) -> Points:
        minutes = np.arange(low + -(origin // 60 + low) % 5, high, 5)
        starts, levels = np.array(steps, dtype=float).T
        values = levels[np.searchsorted(starts, minutes, side="right") - 1]
        return minutes[values > 0], values[values > 0]

    return SimulatedSeries(points, first, last)


@lru_cache(maxsize=64)
def _usual(daily: float, noise_pattern: int, low: int, high: int) -> Points:
    minutes = np.arange(low, high)
    return minutes, 60 * day_shape(daily, noise_pattern)[minutes % DAY]


def api_name(gate: Gate) -> str:
    if gate.operation == "write":
        return gate.lane.api or ("BatchWriteItem" if gate.lane.batch > 1 else "PutItem")
    return gate.lane.api or ("Query" if gate.index else "BatchGetItem" if gate.lane.batch > 1 else "GetItem")


class Recording:
    """One table up to a minute. Nothing is worked out until it is asked for."""

    def __init__(self, spec: TableSpec, origin: int, until: int) -> None:
        self.spec, self.origin, self.until = spec, origin, until

    @cached_property
    def run(self) -> Simulation:
        return simulate(self.spec, self.until)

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
        for gate in self.run.gates.values():
            for limit, events in gate.events.items():
                found[throttle_metric(gate.operation, limit), self._dimensions(gate.name)] = sparse(events)
            for minute, refused in gate.refused.items():
                # A batch counts only if every one of its items is refused.
                wanted, lane = refused + gate.consumed[minute], gate.lane
                calls = wanted / lane.units / lane.batch * (refused / wanted) ** lane.batch
                if attempts := round(calls * self.spec.attempts):
                    counts = requests.setdefault(api_name(gate), {})
                    counts[minute] = counts.get(minute, 0) + attempts
        for api, counts in requests.items():
            found["ThrottledRequests", self._dimensions(Operation=api)] = sparse(dict(sorted(counts.items())))
        return found

    def _consumed(self, gate: Gate, share: float, low: int, high: int) -> Points:
        minutes, shape = _usual(gate.daily, pattern(self.spec, gate.operation), low, high)
        units = shape * gate.admitted_rate
        if gate.consumed:
            simulated, values = _between(*_arrays(gate.consumed), low, high)
            units[simulated - low] = values
        return minutes, np.rint(units * (2 * share)) / 2

    def _latency(self, gates: list[Gate], low: int, high: int) -> Points:
        calls = np.zeros(high - low)
        for gate in gates:
            minutes, units = self._consumed(gate, 1 - gate.lane.replicated, low, high)
            if gate.lane.batch > 1:
                for minute, refused in gate.refused.items():
                    if low <= minute < high and units[minute - low]:
                        units[minute - low] += refused
            calls += np.rint(units / gate.lane.units / gate.lane.batch) * (minutes >= gate.born)
        return minutes[calls > 0], calls[calls > 0] * LATENCY_MS

    @cached_property
    def _levels(self) -> SeriesByName:
        found: SeriesByName = {}
        callers: dict[str, list[Gate]] = {}
        for gate in self.run.gates.values():
            word, where, life = gate.operation.title(), self._dimensions(gate.name), (gate.born, self.spec.deleted)
            shares = {where: 1.0}
            if self.spec.replicas and (gate.name, gate.operation) == (None, "write"):
                shares[self._dimensions(Source="GlobalTable")] = gate.lane.replicated
                shares[self._dimensions(Source="Customer")] = 1 - gate.lane.replicated
            for dimensions, share in shares.items():
                consumed = SimulatedSeries(partial(self._consumed, gate, share), *life, sample=gate.lane.units)
                found[f"Consumed{word}CapacityUnits", dimensions] = consumed
            for column, metric in enumerate((f"Provisioned{word}CapacityUnits", f"OnDemandMax{word}RequestUnits"), 1):
                if any(step[column] for step in gate.history):
                    found[metric, where] = gauge([(step[0], step[column]) for step in gate.history], self.origin, *life)
            if gate.built > gate.born:
                span = range(gate.born, min(gate.built, self.until))
                progress = [(minute, 100 * (minute + 1 - gate.born) / (gate.built - gate.born)) for minute in span]
                found["OnlineIndexPercentageProgress", where] = gauge(progress, self.origin, span.start, span.stop)
            if gate.lane.rate or gate.lane.surges:
                callers.setdefault(api_name(gate), []).append(gate)
        for api, gates in callers.items():
            latency = SimulatedSeries(partial(self._latency, gates), self.spec.created, self.spec.deleted, LATENCY_MS)
            found["SuccessfulRequestLatency", self._dimensions(Operation=api)] = latency
        return found
