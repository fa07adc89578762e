"""A stretch's series on one grid of minutes."""

from collections import defaultdict

import numpy as np

from ddbdiag.analysis.arrays import Mask, Values
from ddbdiag.analysis.series import lay_out
from ddbdiag.model.snapshot import Series, Stretch

UNSETTLED_SECONDS = 180  # CloudWatch is still filling in the newest minutes
COARSE_MINUTES = 5  # sums over longer than this hide how hard and how long a limit was hit

_SeriesKey = tuple[str, str, str | None, str | None]  # metric, statistic, index, API


class Minutes:
    def __init__(self, stretch: Stretch, taken_at: int) -> None:
        self.start, self.count = stretch.start, max(0, (stretch.end - stretch.start) // 60)
        self.end = self.time(self.count)
        self.grid = range(self.start, self.end, 60)
        self.settled: Mask = self.start + 60 * np.arange(1, self.count + 1) <= taken_at - UNSETTLED_SECONDS
        self.resolution: Values = np.ones(self.count)
        self.newest_data = max((series.data_end or 0 for series in stretch.series), default=0)
        self._series = stretch.series
        self._pieces: dict[_SeriesKey, list[Series]] = defaultdict(list)
        self._laid_out: dict[tuple[_SeriesKey, bool], Values] = {}
        for series in stretch.series:
            self._pieces[series.metric, series.statistic, series.index, series.api].append(series)
            if series.period > 60:
                own = self.resolution[self.minute(series.start) : self.minute(series.end)]
                np.maximum(own, series.period // 60, out=own)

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
        return self._values((metric, statistic, index, api), absent_is_zero=False)

    def counts(self, metric: str, index: str | None = None, api: str | None = None, statistic: str = "Sum") -> Values:
        """For sparse series: no datapoint is zero, but only where the query completed."""
        return self._values((metric, statistic, index, api), absent_is_zero=True)

    def _values(self, key: _SeriesKey, absent_is_zero: bool) -> Values:
        if (key, absent_is_zero) not in self._laid_out:
            laid = lay_out(self._pieces.get(key, ()), self.grid, 0 if absent_is_zero else np.nan)
            laid.flags.writeable = False
            self._laid_out[key, absent_is_zero] = laid
        return self._laid_out[key, absent_is_zero]
