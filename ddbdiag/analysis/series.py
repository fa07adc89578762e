"""Laying series out by time, with pandas. It is slow to load, so only this module and `read_metrics` import it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ddbdiag.analysis.arrays import Values
from ddbdiag.model.snapshot import Series

if TYPE_CHECKING:
    import pandas as pd

_SUMS = ("Sum", "SampleCount")


def points_of(series: Series) -> "pd.Series[float]":
    """Its values by the epoch second at which each slot starts, with NaN for a slot without a datapoint."""
    import pandas as pd

    starts = pd.RangeIndex(series.first, series.first + len(series.values) * series.period, series.period)
    return pd.Series(np.array(series.values, dtype=float), starts)


def lay_out(pieces: Iterable[Series], grid: range, absent: float = np.nan) -> Values:
    """One value for each time of the grid. A sum over a longer period is shared evenly among its times.

    A slot without a datapoint is `absent` where the query completed. All that was not read is NaN.
    """
    laid = np.full(len(grid), np.nan)
    for series in pieces:
        first, last = (
            max(0, -((grid.start - at) // grid.step))
            for at in (min(series.start, series.first or series.start), series.end)
        )
        if not series.unread:
            laid[first:last] = absent
        if series.values and (times := grid[first:last]):
            spread = {"method": "ffill", "tolerance": series.period - 1} if series.period > grid.step else {}
            values = points_of(series).reindex(times, **spread).to_numpy()  # type: ignore[arg-type]
            share = grid.step / series.period if series.statistic in _SUMS else 1
            np.copyto(laid[first:last], values * share, where=np.isfinite(values))
    return laid


def in_force(settings: Mapping[int, float], grid: range) -> Values:
    """For each time of the grid, the setting that was last made. The keys are times, in order."""
    import pandas as pd

    if len(settings) == 1:
        return np.full(len(grid), float(*settings.values()))
    return np.array(pd.Series(settings, dtype=float).reindex(grid, method="ffill"), np.float64)
