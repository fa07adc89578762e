"""A CloudWatch series, and the statistics that it gives for each period."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ddbdiag.simulator.arrivals import Floats, MinuteNumbers
from ddbdiag.simulator.limiter import ByMinute
from ddbdiag.simulator.spec import FOREVER

Points = tuple[MinuteNumbers, Floats]
Dimensions = frozenset[tuple[str, str]]
SeriesByName = dict[tuple[str, Dimensions], "SimulatedSeries"]

REDUCERS: dict[str, np.ufunc] = {"Maximum": np.maximum, "Minimum": np.minimum}


@dataclass
class SimulatedSeries:
    """Has points from `first` until `last`. With `samples`, its values have a row of sums for each size of sample."""

    points: Callable[[int, int], Points]
    first: int = -FOREVER
    last: int = FOREVER
    samples: tuple[float, ...] = ()

    def read(self, start: int, end: int, period: int, statistic: str) -> Points:
        """The first minute and the statistic of each slot that has data."""
        low, high = max(start, self.first), min(end, self.last)
        minutes, values = self.points(low, max(low, high))
        if not len(minutes):
            return minutes, np.zeros(0)
        slots = np.arange(low - (low - start) % period, high, period)
        edges = np.append(np.searchsorted(minutes, slots), len(minutes))
        sizes = edges[1:] - edges[:-1]
        filled = sizes > 0
        if self.samples:
            return slots[filled], self._of_samples(np.add.reduceat(values, edges[:-1][filled], axis=1), statistic)
        result = REDUCERS.get(statistic, np.add).reduceat(values, edges[:-1][filled])
        if statistic == "SampleCount":
            result = sizes[filled].astype(float)
        elif statistic == "Average":
            result = result / sizes[filled]
        return slots[filled], result

    def _of_samples(self, sums: Floats, statistic: str) -> Floats:
        total: Floats = sums.sum(axis=0)
        if statistic == "Sum":
            return total
        sizes = np.array(self.samples)[:, None]
        counts = (sums / sizes).sum(axis=0)
        result: Floats
        if statistic == "SampleCount":
            result = np.ceil(counts.round(6))
        elif statistic == "Average":
            result = (total / np.where(counts > 0, counts, 1)).round(6)
        elif statistic == "Minimum":
            result = np.where(total > 0, np.where(sums > 0, sizes, np.inf).min(axis=0), 0)
        else:
            result = np.where(sums > 0, sizes, 0.0).max(axis=0)
        return result


def _between(minutes: MinuteNumbers, values: Floats, low: int, high: int) -> Points:
    start, end = np.searchsorted(minutes, (low, high))
    return minutes[start:end], values[None, start:end]


def sparse(by_minute: ByMinute) -> SimulatedSeries:
    """A count that has no point in the other minutes."""
    arrays = np.fromiter(by_minute, np.int64), np.fromiter(by_minute.values(), np.float64)
    return SimulatedSeries(partial(_between, *arrays), min(by_minute), max(by_minute) + 1, (1,))


def gauge(steps: list[tuple[int, float]], origin: int, first: int = -FOREVER, last: int = FOREVER) -> SimulatedSeries:
    """A setting that is sampled every five minutes of the clock, and absent while it is zero."""

    def points(low: int, high: int) -> Points:
        minutes = np.arange(low + -(origin // 60 + low) % 5, high, 5)
        starts, levels = np.array(steps, dtype=float).T
        values = levels[np.searchsorted(starts, minutes, side="right") - 1]
        return minutes[values > 0], values[values > 0]

    return SimulatedSeries(points, first, last)
