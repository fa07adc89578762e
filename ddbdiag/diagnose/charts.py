"""Choosing the series that prove a cause, and thinning them with their peaks kept."""

import math

import numpy as np

from ddbdiag.analysis.arrays import Mask, Values, peak
from ddbdiag.analysis.lanes import LaneMinutes
from ddbdiag.analysis.phase_facts import PhaseFacts
from ddbdiag.analysis.series import lay_out
from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.dynamodb.limits import LIMIT_TITLES, NEW_TABLE_WARM_UNITS, PARTITION_UNITS
from ddbdiag.model.finding import Chart, Panel, Trace, moment
from ddbdiag.window import HOUR, Window, ceil, floor

MAX_STEPS = 360
BEFORE_MINUTES, AFTER_MINUTES = 45, 30
RATE = "units a second"

MinuteTrace = tuple[str, str, Values]  # label, role, a value for each minute


def draw(start: int, span: slice, panels: list[tuple[str, str, list[MinuteTrace]]], seconds: int = 60) -> Chart:
    """`span` picks the slots to show from series whose first slot is at `start`. Lines with no value are left out."""
    width = max(1, math.ceil((span.stop - span.start) / MAX_STEPS))
    drawn = [
        Panel(
            title,
            unit,
            [
                _trace(label, role, values[span], width)
                for label, role, values in lines
                if np.isfinite(values[span]).any()
            ],
        )
        for title, unit, lines in panels
    ]
    return Chart(
        moment(start + seconds * span.start), seconds * width, [drawn[0], *(it for it in drawn[1:] if it.traces)]
    )


def _trace(label: str, role: str, values: Values, width: int) -> Trace:
    # Keep the worst of each step: the lowest limit or balance, and the highest of anything else.
    worst = np.fmin if role in ("limit", "fix", "balance") else np.fmax
    thinned = worst.reduceat(values, np.arange(0, len(values), width)).round(2).tolist()
    return Trace(label, role, [None if math.isnan(value) else value for value in thinned])  # type: ignore[arg-type]


def placed(values: list[float] | None, first: int, count: int) -> Values:
    """A replay's minutes on the stretch's grid."""
    grid = np.full(count, np.nan)
    grid[first : first + len(values or ())] = values or ()
    return grid


def incident_chart(facts: PhaseFacts, sized: bool, fix: Values) -> Chart:
    episode, lane, limit = facts.episode, facts.lane, facts.phase.limit
    count, operation = lane.minutes.count, lane.operation
    span = slice(max(0, episode.span.start - BEFORE_MINUTES), min(count, episode.span.stop + AFTER_MINUTES))
    on_demand = not (lane.timeline.capacity[episode.span] != 0).any()
    lines: list[MinuteTrace] = [("Consumed", "consumed", lane.consumed)]
    # A limit far above the traffic would flatten the chart, and is not the one that was hit.
    if limit != "key-range" or not (peak(lane.own_limit[span]) or 0) > 4 * (peak(lane.consumed[span]) or 0):
        lines.append(("Maximum" if on_demand else "Provisioned", "limit", lane.own_limit))
    if limit == "quota":
        lines.append(("Quota", "limit", np.full(count, float(lane.quota))))
    elif limit == "key-range" and sized:
        lines.append(
            ("A new table's warm throughput", "reference", np.full(count, float(NEW_TABLE_WARM_UNITS[operation])))
        )
    elif limit == "key-range":
        lines.append(("One partition's limit", "reference", np.full(count, float(PARTITION_UNITS[operation]))))
    if sized:
        lines += [("Estimated demand", "demand", _demand_while_throttled(facts)), ("Limit with the fix", "fix", fix)]
    blank = np.where(_events_are_known(lane), 0, np.nan)
    throttles: list[MinuteTrace] = [
        (f"Refused by {f'the {LIMIT_TITLES[named]}' if named else 'an unnamed limit'}", "throttles", events + blank)
        for named, events in episode.blame.items()
        if events[span].any()
    ]
    title = f"{operation.title()}s on {facts.setup.name}"
    panels = [(title, RATE, lines), ("Throttle events", "events a minute", throttles)]
    if episode.entrance is not lane:
        table = episode.entrance
        panels.append(
            (
                "Writes on the table",
                RATE,
                [("Consumed", "consumed", table.consumed), ("Its own limit", "limit", table.own_limit)],
            )
        )
    elif limit == "provisioned" and sized:
        panels.append(("Burst credit, reconstructed", "units", [("Balance", "balance", lane.burst_credit)]))
    return draw(lane.minutes.start, span, panels)


def _demand_while_throttled(facts: PhaseFacts) -> Values:
    """Other minutes only repeat consumption. The line stays within the peak that the card states."""
    span, curve = facts.episode.span, np.full(facts.lane.minutes.count, np.nan)
    curve[span] = np.minimum(facts.demand.curve[span], facts.peaks.likely if facts.peaks else np.inf)
    return curve


def _events_are_known(lane: LaneMinutes) -> Mask:
    """A minute without throttles has no datapoint, so silence counts only up to the lane's newest data."""
    published = np.isfinite(lane.consumed) | (lane.events > 0)
    return np.isfinite(lane.events) & np.logical_or.accumulate(published[::-1])[::-1]


def use_chart(traffic: LaneTraffic, window: Window) -> Chart:
    """An audit's week, by the hour."""
    setup, use = traffic.setup, traffic.setup.use
    hours = range(floor(window.start, HOUR), ceil(window.end, HOUR), HOUR)
    average = lay_out([use.hourly] if use else [], hours) / HOUR
    average[-1] *= HOUR / max(60, window.end - hours[-1])  # the last hour is not over
    busiest = np.fmax.reduce([average, *(lay_out([peaks], hours) for peaks in (use.hourly_peaks if use else ()))])
    label = "Highest rate seen in each hour" if use and use.busiest else "Hourly average"
    lines: list[MinuteTrace] = [(label, "consumed", busiest)]
    if traffic.expect != 1:
        lines.append((f"At {traffic.expect:g} times the traffic", "demand", traffic.expect * busiest))
    if traffic.binding:
        name, units = traffic.binding
        lines.append((f"{name.capitalize()} today", "limit", np.full(len(hours), float(units))))
    return draw(
        hours.start, slice(0, len(hours)), [(f"{setup.lane.operation.title()}s on {setup.name}", RATE, lines)], HOUR
    )
