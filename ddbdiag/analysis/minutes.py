"""A stretch's series on one grid of minutes, and the small arithmetic on them. NaN is "not known"."""

from collections import defaultdict
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ddbdiag.model.snapshot import Series, Stretch

Values = NDArray[np.float64]
Span: TypeAlias = "slice[int, int, None]"
Mask = NDArray[np.bool_]

UNSETTLED_SECONDS = 180  # CloudWatch is still filling in the newest minutes


class Minutes:
    def __init__(self, stretch: Stretch, taken_at: int) -> None:
        self.start, self.count = stretch.start, max(0, (stretch.end - stretch.start) // 60)
        self.settled: Mask = self.start + 60 * np.arange(1, self.count + 1) <= taken_at - UNSETTLED_SECONDS
        self.resolution: Values = np.ones(self.count)
        self._series = stretch.series
        self._pieces: dict[tuple[str, str, str | None, str | None], list[Series]] = defaultdict(list)
        for series in stretch.series:
            self._pieces[series.metric, series.statistic, series.index, series.api].append(series)
            if series.period > 60:
                self.resolution[self._span(series.start, series.end)] = series.period // 60

    def time(self, minute: int) -> int:
        return self.start + 60 * int(minute)

    def minute(self, time: float) -> int:
        return min(max(int(time - self.start) // 60, 0), self.count)

    def indexes(self, metric: str) -> list[str | None]:
        """The resources for which this metric was asked."""
        return sorted({index for name, _, index, api in self._pieces if name == metric and not api}, key=str)

    def has_data(self, api: str) -> bool:
        return any(series.values for series in self._series if series.api == api)

    def was_read(self, metric: str) -> bool:
        return not any(series.unread for series in self._series if series.metric == metric)

    def samples(self, metric: str, statistic: str, index: str | None = None, api: str | None = None) -> Values:
        """NaN wherever there is no datapoint. A rolled-up sum is spread evenly over its minutes."""
        return self._lay_out((metric, statistic, index, api), absent=np.nan)

    def counts(self, metric: str, index: str | None = None, api: str | None = None, statistic: str = "Sum") -> Values:
        """For sparse series: no datapoint is zero, but only where the query completed."""
        return self._lay_out((metric, statistic, index, api), absent=0)

    def _span(self, start: int, end: int) -> slice:
        return slice(self.minute(start), self.minute(end))

    def _lay_out(self, key: tuple[str, str, str | None, str | None], absent: float) -> Values:
        grid = np.full(self.count, np.nan)
        for series in self._pieces.get(key, ()):
            if not series.unread:
                grid[self._span(series.start, series.end)] = absent
            if series.values:
                width = series.period // 60
                values = np.repeat(np.array(series.values, dtype=float), width)
                values /= width if series.statistic in ("Sum", "SampleCount") else 1
                values = values[max(0, self.start - series.first) // 60 :]
                target = grid[self._span(series.first, min(series.end, series.first + len(series.values) * 60 * width))]
                np.copyto(target, values[: len(target)], where=np.isfinite(values[: len(target)]))
        return grid


def known(values: Values) -> Values:
    return values[np.isfinite(values)]


def zeroed(values: Values) -> Values:
    return np.where(np.isfinite(values), values, 0.0)


def peak(values: Values) -> float | None:
    return float(found.max()) if (found := known(values)).size else None


def median(values: Values, weights: Values | None = None) -> float | None:
    """With weights, the value at which half of the weight lies below."""
    usable = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
    if not usable.any():
        return None
    order = np.argsort(values[usable])
    running = np.cumsum(np.ones(order.size) if weights is None else weights[usable][order])
    return float(values[usable][order][np.searchsorted(running, running[-1] / 2)])


def ratio(above: Values, below: Values) -> Values:
    quotient = np.full(above.shape, np.nan)
    np.divide(above, below, out=quotient, where=below > 0)
    return quotient


def nearby_peak(values: Values, reach: int = 1) -> Values:
    """The highest value within `reach` minutes, since trouble rarely starts on the minute."""
    highest = values.copy()
    for shift in range(1, reach + 1):
        highest[shift:] = np.fmax(highest[shift:], values[:-shift])
        highest[:-shift] = np.fmax(highest[:-shift], values[shift:])
    return highest


def runs(active: Mask, closing_gap: int) -> list[Span]:
    """The runs of active slots. A run closes after `closing_gap` quiet ones."""
    slots = np.flatnonzero(active)
    groups = np.split(slots, np.flatnonzero(np.diff(slots) > closing_gap) + 1)
    return [slice(int(group[0]), int(group[-1]) + 1) for group in groups if group.size]
