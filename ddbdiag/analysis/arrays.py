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
    usable = np.isfinite(values) & (weights > 0)
    if not (values := values[usable]).size:
        return None
    order = values.argsort()
    running = weights[usable][order].cumsum()
    return float(values[order[running.searchsorted(running[-1] / 2)]])


def deciles(values: Values) -> Values:
    """The lowest and the highest, as `np.quantile` gives them in ten times the time."""
    last = len(values) - 1
    return np.interp([0.1 * last, 0.9 * last], np.arange(len(values)), np.sort(values))


def ratio(above: Values, below: Values) -> Values:
    return above / np.where(below > 0, below, np.nan)


def nearby_peak(values: Values, reach: int = 1) -> Values:
    """The highest value within `reach` minutes, since trouble rarely starts on the minute."""
    highest = values.copy()
    for shift in range(1, reach + 1):
        highest[shift:] = np.fmax(highest[shift:], values[:-shift])
        highest[:-shift] = np.fmax(highest[:-shift], values[shift:])
    return highest


def overlapping(spans: list[Span], other: Span) -> list[Span]:
    return [span for span in spans if span.start < other.stop and other.start < span.stop]


def amid(active: Mask) -> Mask:
    """The slots whose two neighbours are both active."""
    between = np.zeros(len(active), dtype=bool)
    between[1:-1] = active[:-2] & active[2:]
    return between


def runs(active: Mask, closing_gap: int) -> list[Span]:
    """The runs of active slots. A run closes after `closing_gap` quiet ones."""
    slots = active.nonzero()[0]
    breaks = (slots[1:] - slots[:-1] > closing_gap).nonzero()[0]
    firsts, lasts = [*slots[:1].tolist(), *slots[breaks + 1].tolist()], [*slots[breaks].tolist(), *slots[-1:].tolist()]
    return [slice(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]
