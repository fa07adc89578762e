"""Laying series out by time, with pandas. It is slow to load, so only this module and `read_metrics` import it."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ddbdiag.analysis.arrays import Values
from ddbdiag.model.snapshot import Series

_SUMS = ("Sum", "SampleCount")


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
            slots = range(series.first, series.first + len(series.values) * series.period, series.period)
            values = np.array([*series.values, None], dtype=float)[_places(slots, times)]
            share = grid.step / series.period if series.statistic in _SUMS else 1
            np.copyto(laid[first:last], values * share, where=np.isfinite(values))
    return laid


@lru_cache(maxsize=1024)
def _places(slots: range, times: range) -> NDArray[np.intp]:
    """The slot that holds each time, or -1. A table's series, and those of an outage, share few shapes."""
    import pandas as pd

    spread = {"method": "ffill", "tolerance": slots.step - 1} if slots.step > times.step else {}
    return pd.RangeIndex.from_range(slots).get_indexer(pd.RangeIndex.from_range(times), **spread)  # type: ignore[arg-type]


def in_force(settings: Mapping[int, float], grid: range) -> Values:
    """For each time of the grid, the setting that was last made. The keys are times, in order."""
    places = np.searchsorted([*settings], np.arange(grid.start, grid.stop, grid.step), "right") - 1
    return np.array([*settings.values(), np.nan], dtype=float)[places]
