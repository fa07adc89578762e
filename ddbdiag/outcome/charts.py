"""Series laid out as a chart, and thinned with their peaks kept."""

import math

import numpy as np

from ddbdiag.analysis.arrays import Values
from ddbdiag.model.finding import Chart, Panel, Trace, moment

MAX_STEPS = 360
RATE = "units a second"

MinuteTrace = tuple[str, str, Values]  # label, role, a value for each minute


def draw(
    start: int,
    span: slice,
    panels: list[tuple[str, str, list[MinuteTrace]]],
    seconds: int = 60,
    keep_highest: bool = False,
) -> Chart:
    """`span` picks the slots to show from series whose first slot is at `start`. Lines with no value are left out.

    Over weeks, a capacity that follows its demand is shown fairly only if both `keep_highest`.
    """
    width = max(1, math.ceil((span.stop - span.start) / MAX_STEPS))
    drawn: list[Panel] = []
    for title, unit, lines in panels:
        shown = [(label, role, values[span]) for label, role, values in lines]
        traces = [
            _trace(label, role, values, width, keep_highest)
            for label, role, values in shown
            if np.isfinite(values).any()
        ]
        if traces or not drawn:
            drawn.append(Panel(title, unit, traces))
    return Chart(moment(start + seconds * span.start), seconds * width, drawn)


def _trace(label: str, role: str, values: Values, width: int, keep_highest: bool) -> Trace:
    # Keep the worst of each step: the lowest limit or balance, and the highest of anything else.
    worst = np.fmin if role in ("limit", "fix", "balance") and not keep_highest else np.fmax
    thinned = worst.reduceat(values, np.arange(0, len(values), width)).round(2).tolist()
    return Trace(label, role, [None if math.isnan(value) else value for value in thinned])  # type: ignore[arg-type]


def placed(values: list[float] | None, first: int, count: int) -> Values:
    """A replay's minutes on the stretch's grid."""
    grid = np.full(count, np.nan)
    grid[first : first + len(values or ())] = values or ()
    return grid
