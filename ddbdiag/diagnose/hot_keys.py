"""An incident's hot keys in words. Their values stand in `HotKey.value` and nowhere else."""

from ddbdiag.analysis.incidents import Episode
from ddbdiag.analysis.keys import insights_for, key_heat
from ddbdiag.model.finding import HotKey, HotKeys, moment
from ddbdiag.remedies.insights import INSIGHTS_PRICE, insights_command
from ddbdiag.remedies.shell import aws
from ddbdiag.remedies.sizing_input import InsightsChange
from ddbdiag.window import DAY
from ddbdiag.words import percent

STAYS_HOT = 0.7
KEPT_DAYS = 15


def insights_change(episode: Episode) -> InsightsChange | None:
    """None where Contributor Insights already records what this lane needs, or its state is not known."""
    insights = insights_for(episode)
    if not insights:
        return None
    too_narrow = episode.lane is not episode.entrance and all(
        ranking.ranks == "throttled" for ranking in insights.rankings
    )
    return InsightsChange(insights.enabled, insights.failure) if not insights.enabled or too_narrow else None


def hot_keys(episode: Episode) -> HotKeys | None:
    heat = key_heat(episode)
    if not heat:
        if change := insights_change(episode):
            state = f"failed to start: {change.failure}" if change.failure else "is not recording these keys"
            summary = f"Contributor Insights {state}. This turns it on, for {INSIGHTS_PRICE}."
            return HotKeys(summary, command=insights_command(episode.lane.setup))
        if not insights_for(episode):
            return None
        if episode.end < episode.lane.setup.taken_at - KEPT_DAYS * DAY:
            return HotKeys(f"Contributor Insights is on, but keeps keys for only {KEPT_DAYS} days.")
        return HotKeys("Contributor Insights is on, but no keys were recorded or read for these minutes.")
    measure = "throttles" if heat.ranking.ranks == "throttled" else "traffic"
    share = f"{percent(heat.shares[0][1])} of the {measure} of the busiest keys"
    if heat.stays >= STAYS_HOT:
        summary = f"One key stayed hot, and had {share}."
    else:
        summary = f"The heat moved from key to key, as with ordered writes or a scan. The top one had {share}."
    command = aws(
        episode.lane.setup.observed.place,
        "cloudwatch",
        "get-insight-rule-report",
        rule_name=heat.ranking.rule,
        start_time=f"{moment(max(episode.start, episode.end - DAY)):%Y-%m-%dT%H:%M:%SZ}",
        end_time=f"{moment(episode.end):%Y-%m-%dT%H:%M:%SZ}",
        period=heat.ranking.period,
        query="Contributors[].[Keys,ApproximateAggregateValue]",
    )
    keys = [HotKey(f"key {rank}", value, round(part, 4)) for rank, (value, part) in enumerate(heat.shares, 1)]
    return HotKeys(summary, keys, command)
