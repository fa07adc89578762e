"""The chart on a risk's card."""

import numpy as np

from ddbdiag.analysis.arrays import Values
from ddbdiag.analysis.series import lay_out
from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.audit.risks import EARLIER_PEAK_RISK
from ddbdiag.model.finding import Chart, Risk
from ddbdiag.model.snapshot import Series
from ddbdiag.outcome.charts import RATE, MinuteTrace, draw
from ddbdiag.window import HOUR, Window, ceil, floor
from ddbdiag.words import dollars

MAX_PANELS, LEAST_COST_SHARE = 3, 0.1


def use_chart(risk: Risk, traffic: LaneTraffic, window: Window) -> Chart:
    """By the hour, over the time that the finding rests on.

    A saving is the whole table's, so it shows the lanes that cost most.
    """
    of_saving, use = bool(risk.saving_usd_a_month), traffic.setup.use
    if use and use.five_weeks and (of_saving or risk.cause == EARLIER_PEAK_RISK):
        window = Window(min(window.start, use.five_weeks.first or window.start), window.end)
    hours, lanes = range(floor(window.start, HOUR), ceil(window.end, HOUR), HOUR), [traffic]
    if of_saving:
        dearest = sorted(traffic.peers.values(), key=lambda lane: -(lane.usd_a_month or 0))[:MAX_PANELS]
        lanes = [
            lane for lane in dearest if (lane.usd_a_month or 0) >= LEAST_COST_SHARE * (dearest[0].usd_a_month or 0)
        ]
    panels = [_panel(lane, hours, window.end, of_saving) for lane in lanes]
    return draw(hours.start, slice(0, len(hours)), panels, HOUR)


def _hourly_peaks(sums: Series, hours: range) -> Values:
    slots = (sums.first + sums.period * np.arange(len(sums.values)) - hours.start) // HOUR
    peaks, inside = np.full(len(hours), np.nan), (slots >= 0) & (slots < len(hours))
    np.fmax.at(peaks, slots[inside], np.array(sums.values, float)[inside] / sums.period)
    return peaks


def _panel(traffic: LaneTraffic, hours: range, end: int, of_saving: bool) -> tuple[str, str, list[MinuteTrace]]:
    setup, use = traffic.setup, traffic.setup.use
    average = lay_out([use.hourly] if use else [], hours) / HOUR
    average[-1] *= HOUR / max(60, end - hours[-1])  # the last hour is not over
    busiest = np.fmax.reduce([average, *(lay_out([peaks], hours) for peaks in (use.hourly_peaks if use else ()))])
    is_of_weeks = bool(use and use.five_weeks and hours.start < floor(use.hourly.start, HOUR))
    if use and use.five_weeks and is_of_weeks:
        finer = (_hourly_peaks(piece, hours) for piece in (use.five_weeks, *use.earlier, *use.minutes))
        busiest = np.fmax.reduce([busiest, *finer])
    label = "Highest rate seen in each hour" if is_of_weeks or (use and use.busiest) else "Hourly average"
    title, lines = f"{setup.lane.operation.title()}s on {setup.name}", list[MinuteTrace]([(label, "consumed", busiest)])
    if traffic.expect != 1:
        lines.append((f"At {traffic.expect:g} times the traffic", "demand", traffic.expect * busiest))
    limit = ("least capacity paid for", traffic.standing_units) if of_saving else traffic.binding
    if limit and limit[1]:
        lines.append((f"{limit[0].capitalize()} today", "limit", np.full(len(hours), float(limit[1]))))
    if of_saving:
        title += f", at {dollars(traffic.usd_a_month or 0)} a month"
    return title, RATE, lines
