"""The small arithmetic on arrays of minutes. NaN is "not known"."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Span: TypeAlias = "slice[int, int, None]"
Mask = NDArray[np.bool_]


def known(values: Values) -> Values:
    return values[np.isfinite(values)]


def zeroed(values: Values) -> Values:
    return np.where(np.isfinite(values), values, 0.0)


def peak(values: Values) -> float | None:
    return float(found.max()) if (found := known(values)).size else None


def median(values: Values, weights: Values | None = None) -> float | None:
    """With weights, the value at which half of the weight lies below."""
    if weights is None:
        ordered = np.sort(known(values))
        return float(ordered[(ordered.size - 1) // 2]) if ordered.size else None
    if not (usable := np.isfinite(values) & (weights > 0)).any():
        return None
    order = np.argsort(values[usable])
    running = np.cumsum(weights[usable][order])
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


def amid(active: Mask) -> Mask:
    """The slots whose two neighbours are both active."""
    between = np.zeros(len(active), dtype=bool)
    between[1:-1] = active[:-2] & active[2:]
    return between


def runs(active: Mask, closing_gap: int) -> list[Span]:
    """The runs of active slots. A run closes after `closing_gap` quiet ones."""
    slots = np.flatnonzero(active)
    groups = np.split(slots, np.flatnonzero(np.diff(slots) > closing_gap) + 1)
    return [slice(int(group[0]), int(group[-1]) + 1) for group in groups if group.size]
