"""Choosing the series that prove an incident's cause."""

from collections.abc import Iterator

import numpy as np

from ddbdiag.analysis.arrays import Span, Values, peak
from ddbdiag.analysis.demand import Peaks
from ddbdiag.analysis.incidents import Episode
from ddbdiag.analysis.phase_facts import PhaseFacts
from ddbdiag.dynamodb.limits import LIMIT_TITLES, NEW_TABLE_WARM_UNITS, PARTITION_UNITS
from ddbdiag.model.finding import Chart
from ddbdiag.outcome.charts import RATE, MinuteTrace, draw

BEFORE_MINUTES, AFTER_MINUTES = 45, 30
ROUNDING = 1.1  # the most that two significant digits add


def shown_minutes(episode: Episode) -> Span:
    span = episode.span
    return slice(max(0, span.start - BEFORE_MINUTES), min(episode.lane.minutes.count, span.stop + AFTER_MINUTES))


def incident_chart(facts: PhaseFacts, sized: bool, fix: Values) -> Chart:
    episode, lane, table = facts.episode, facts.lane, facts.episode.entrance
    lines: list[MinuteTrace] = [("Consumed", "consumed", lane.consumed), *_limits(facts, sized)]
    if sized and (peaks := facts.peaks):
        label = "Low estimate of demand" if peaks.open_ended else "Estimated demand"
        lines += [(label, "demand", _demand(facts, peaks)), ("Limit with the fix", "fix", fix)]
    title = f"{lane.operation.title()}s on {facts.setup.name}"
    panels = [(title, RATE, lines), ("Throttle events", "events a minute", _throttles(episode))]
    if table is not lane:
        of_table = [("Consumed", "consumed", table.consumed), ("Its own limit", "limit", table.own_limit)]
        panels.append(("Writes on the table", RATE, of_table))
    elif facts.phase.limit == "provisioned" and sized:
        panels.append(("Burst credit, reconstructed", "units", [("Balance", "balance", lane.burst_credit)]))
    chart = draw(lane.minutes.start, shown_minutes(episode), panels)
    for trace in (trace for trace in chart.panels[0].traces if trace.role == "consumed"):
        trace.while_throttled = facts.phase.typical(lane.consumed)
    return chart


def _limits(facts: PhaseFacts, sized: bool) -> Iterator[MinuteTrace]:
    lane, limit, count = facts.lane, facts.phase.limit, facts.lane.minutes.count
    name = "Provisioned" if (lane.timeline.capacity[facts.episode.span] != 0).any() else "Maximum"
    yield name, "reference" if limit == "key-range" else "limit", lane.own_limit
    if limit == "quota":
        yield "Quota", "limit", np.full(count, float(lane.quota))
    elif limit == "key-range" and sized:
        yield "A new table's warm throughput", "reference", np.full(count, float(NEW_TABLE_WARM_UNITS[lane.operation]))
    elif limit == "key-range":
        yield "One partition's limit", "reference", np.full(count, float(PARTITION_UNITS[lane.operation]))


def _demand(facts: PhaseFacts, peaks: Peaks) -> Values:
    """The minutes that the card's figure is the peak of: those on burst credit, and the throttled ones."""
    demand, span, line = facts.demand, facts.episode.span, np.full(facts.lane.minutes.count, np.nan)
    curve = np.minimum(demand.low_curve if peaks.open_ended else demand.curve, peaks.stated)
    first = max(shown_minutes(facts.episode).start, min(demand.credit_from, span.start - 1))
    line[first : span.stop] = curve[first : span.stop]
    # Beyond rounding, the figure allows for swings that refused callers hide. Minutes without refusals have none.
    raised = slice(first, span.stop) if peaks.stated <= ROUNDING * (peak(line) or 0) else span
    line[raised] *= peaks.stated / (peak(line[raised]) or 1)
    return line


def _throttles(episode: Episode) -> list[MinuteTrace]:
    """A minute without throttles has no datapoint, so silence counts only up to the lane's newest data."""
    lane, shown = episode.lane, shown_minutes(episode)
    published = np.isfinite(lane.consumed) | (lane.events > 0)
    blank = np.where(np.isfinite(lane.events) & np.logical_or.accumulate(published[::-1])[::-1], 0, np.nan)
    return [
        (f"Refused by {f'the {LIMIT_TITLES[limit]}' if limit else 'an unnamed limit'}", "throttles", events + blank)
        for limit, events in episode.blame.items()
        if events[shown].any()
    ]
