"""Choosing the series that prove an incident's cause."""

import numpy as np

from ddbdiag.analysis.arrays import Mask, Values, peak
from ddbdiag.analysis.lanes import LaneMinutes
from ddbdiag.analysis.phase_facts import PhaseFacts
from ddbdiag.dynamodb.limits import LIMIT_TITLES, NEW_TABLE_WARM_UNITS, PARTITION_UNITS
from ddbdiag.model.finding import Chart
from ddbdiag.outcome.charts import RATE, MinuteTrace, draw

BEFORE_MINUTES, AFTER_MINUTES = 45, 30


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
