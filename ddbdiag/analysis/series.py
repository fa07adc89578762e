"""Laying series out by time, with pandas. It is slow to load, so only this module and `read_metrics` import it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ddbdiag.analysis.arrays import Values
from ddbdiag.model.snapshot import Series

if TYPE_CHECKING:
    import pandas as pd

_SUMS = ("Sum", "SampleCount")


def slots_of(series: Series) -> "pd.RangeIndex":
    """The epoch second at which each of its values starts."""
    import pandas as pd

    return pd.RangeIndex(series.first, series.first + len(series.values) * series.period, series.period)


def lay_out(pieces: Iterable[Series], grid: range, absent: float = np.nan) -> Values:
    """One value for each time of the grid. A sum over a longer period is shared evenly among its times.

    A slot without a datapoint is `absent` where the query completed. All that was not read is NaN.
    """
    import pandas as pd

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
            places = slots_of(series).get_indexer(pd.RangeIndex.from_range(times), **spread)  # type: ignore[arg-type]
            values = np.array([*series.values, None], dtype=float)[places]  # a time without a slot is at -1
            share = grid.step / series.period if series.statistic in _SUMS else 1
            np.copyto(laid[first:last], values * share, where=np.isfinite(values))
    return laid


def in_force(settings: Mapping[int, float], grid: range) -> Values:
    """For each time of the grid, the setting that was last made. The keys are times, in order."""
    import pandas as pd

    if len(settings) == 1:
        return np.full(len(grid), float(*settings.values()))
    return np.array(pd.Series(settings, dtype=float).reindex(grid, method="ffill"), np.float64)
