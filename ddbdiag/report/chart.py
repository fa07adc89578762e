"""The geometry of a chart.

Paths are in the data's own units (x is the step, y the value), and the browser scales them. So a chart fits any
width, and the page's script reads hover values back from the paths, with no second copy of the data.
"""

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from ddbdiag.model.finding import Chart, Event, Finding, Incident, Panel, Risk, Trace
from ddbdiag.words import number

StepValues = Sequence[float | None]

_MAX_NUMBERED_EVENTS = 5
_MARK_WIDTH_PERCENT = 6
_ROUND_TOPS = (1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10, 12)
_THINNEST_BAR_PERCENT = 0.8
_MAX_STRETCH = 2  # a level further above the traffic than this is given only in the legend


class Line(NamedTuple):
    label: str
    style: str
    path: str
    filled: bool
    summary: str

    @property
    def area(self) -> str:
        return _closed(self.path)


class Plot(NamedTuple):
    """`kind` is main, side or strip. `gaps` is a path over the steps that have no data."""

    kind: str
    title: str
    unit: str
    top: float
    lines: list[Line]
    gaps: str

    @property
    def grid(self) -> list[tuple[int, str]]:
        """Lines across, in percent from the top, with their labels."""
        return [(y, _short(self.top * (100 - y) / 100)) for y in ((0, 50, 100) if self.kind == "main" else (0, 100))]


class Drawing(NamedTuple):
    """`marks` are places along the axis with their labels, which count into `numbered` from one."""

    start: datetime
    end: datetime
    steps: int
    plots: list[Plot]
    marks: list[tuple[float, str]]


def along(moment: datetime, start: datetime, end: datetime) -> float:
    """Where a moment lies on an axis, in percent."""
    share = (moment.timestamp() - start.timestamp()) / max(end.timestamp() - start.timestamp(), 1)
    return round(100 * min(max(share, 0), 1), 2)


def extent(finding: Finding, start: datetime, end: datetime) -> tuple[float, float]:
    """The ends of a finding's bar, in percent: an incident's time in the window, or a risk's share of its limit."""
    if isinstance(finding, Incident):
        left = min(along(finding.start, start, end), 100 - _THINNEST_BAR_PERCENT)
        return left, max(along(finding.end, start, end), left + _THINNEST_BAR_PERCENT)
    return 0, min(100 * (finding.expected_utilization or 0), 100) if isinstance(finding, Risk) else 0


def nearest_events(finding: Finding) -> list[Event]:
    """The changes nearest to the start of the trouble, or else the latest, in order of time."""
    focus = finding.start if isinstance(finding, Incident) else finding.settings_read_at
    nearest = sorted(finding.events, key=lambda event: abs(event.at - focus))[:_MAX_NUMBERED_EVENTS]
    return sorted(nearest, key=lambda event: event.at)


def draw(chart: Chart, numbered: Sequence[Event]) -> Drawing:
    steps = max((len(trace.values) for panel in chart.panels for trace in panel.traces), default=0)
    end = chart.start + timedelta(seconds=steps * chart.step_seconds)
    plots: list[Plot] = []
    for panel in chart.panels:
        levels = [trace for trace in panel.traces if trace.role != "throttles"]
        throttles = [trace for trace in panel.traces if trace.role == "throttles"]
        if levels:
            plots.append(_levels(panel, levels, "side" if plots else "main"))
        if throttles:
            plots.append(_strip(throttles, "a minute" if levels else panel.unit.removeprefix("events ")))
    return Drawing(chart.start, end, steps, plots, _marks(numbered, chart.start, end))


def _marks(numbered: Sequence[Event], start: datetime, end: datetime) -> list[tuple[float, str]]:
    """Events too close to be told apart share one mark."""
    clusters: list[tuple[float, int, int]] = []
    for count, event in enumerate(numbered, 1):
        if start <= event.at <= end:
            x = along(event.at, start, end)
            if clusters and x - clusters[-1][0] < _MARK_WIDTH_PERCENT:
                clusters[-1] = (*clusters[-1][:2], count)
            else:
                clusters.append((x, count, count))
    return [(x, str(first) if first == last else f"{first}–{last}") for x, first, last in clusters]


def _levels(panel: Panel, traces: list[Trace], kind: str) -> Plot:
    top = _round_up(_highest_shown(traces))
    lines: list[Line] = []
    for trace in traces:
        style = f"{trace.role} other" if any(line.style == trace.role for line in lines) else trace.role
        summary = _summary(trace)
        if _peak(trace.values) > top:
            summary += ", above the chart" if _lowest(trace.values) > top else ", partly above the chart"
        lines.append(Line(trace.label, style, _path(trace.values), trace.role in ("consumed", "balance"), summary))
    measured = next((trace.values for trace in traces if trace.role == "consumed"), [])
    return Plot(kind, panel.title, panel.unit, top, lines, _gaps(measured, top))


def _highest_shown(traces: list[Trace]) -> float:
    """The traffic and each limit's lowest value, with whatever other level is near enough not to flatten them."""
    needed = [_lowest(trace.values) for trace in traces if trace.role == "limit"]
    needed += [_peak(trace.values) for trace in traces if trace.role in ("consumed", "demand", "balance")]
    reach = _MAX_STRETCH * max(needed, default=0) or math.inf
    return max((value for trace in traces for value in trace.values if value and value <= reach), default=0)


def _strip(traces: list[Trace], unit: str) -> Plot:
    """Each layer is drawn from the floor to the running total, and the lower ones cover the higher."""
    totals = [0.0] * max(len(trace.values) for trace in traces)
    lines = []
    for layer, trace in enumerate(traces):
        for step, value in enumerate(trace.values):
            totals[step] += value or 0
        stacked = [None if value is None else total for value, total in zip(trace.values, totals, strict=False)]
        lines.append(Line(trace.label, f"throttles layer{layer % 4}", _closed(_path(stacked)), False, _summary(trace)))
    top = _round_up(_peak(totals))
    unread = [None if all(v is None for v in step) else 0 for step in zip(*(t.values for t in traces), strict=False)]
    return Plot("strip", "Throttle events", unit, top, lines, _gaps(unread, top))


def _peak(values: StepValues) -> float:
    return max(filter(None, values), default=0)


def _lowest(values: StepValues) -> float:
    return min(filter(None, values), default=0)


def _summary(trace: Trace) -> str:
    seen = [value for value in trace.values if value is not None]
    if not seen:
        return "no data"
    low, high = number(min(seen)), number(max(seen))
    if trace.role == "balance":
        return f"lowest {low}"
    if trace.while_throttled is not None and (typical := number(trace.while_throttled)) != high:
        return f"{typical} while throttled, peak {high}"
    if trace.role in ("consumed", "demand", "throttles"):
        return f"peak {high}"
    return high if low == high else f"{low} to {high}"


def _round_up(peak: float) -> float:
    """A round number a little above the peak, whose half is round too."""
    if peak <= 0:
        return 1
    magnitude = 10.0 ** math.floor(math.log10(peak))
    return next(round(n * magnitude, 9) for n in _ROUND_TOPS if n * magnitude >= peak * 1.04)


def _short(value: float) -> str:
    size, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e4 else (1, "")
    return f"{value / size:,g}{suffix}"


def _path(values: StepValues) -> str:
    """Steps that break at each gap."""
    parts, x, drawing = [], 0, False
    heights = [None if value is None else round(value) if value >= 100 else f"{value:.3g}" for value in values]
    for height, run in groupby(heights):
        width = len(list(run))
        if height is not None:
            parts.append(f"V{height}h{width}" if drawing else f"M{x} {height}h{width}")
        x, drawing = x + width, height is not None
    return "".join(parts)


def _closed(path: str) -> str:
    """Each piece starts and ends on the floor, to be filled."""
    return re.sub(r"(M\d+ )([^M]+)", r"\g<1>0V\2V0", path)


def _gaps(values: StepValues, top: float) -> str:
    return _closed(_path([top if value is None else None for value in values])) if None in values else ""
