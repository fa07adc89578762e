"""The chart on a risk's card."""

import numpy as np

from ddbdiag.analysis.series import lay_out
from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.model.finding import Chart
from ddbdiag.outcome.charts import RATE, MinuteTrace, draw
from ddbdiag.window import HOUR, Window, ceil, floor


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
