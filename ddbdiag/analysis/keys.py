"""What Contributor Insights says about the keys of one episode."""

from collections import Counter
from typing import NamedTuple

from ddbdiag.analysis.incidents import Episode
from ddbdiag.dynamodb.limits import PARTITION_UNITS
from ddbdiag.model.snapshot import ContributorInsights, KeyRanking

SHOWN_KEYS = 5


class KeyHeat(NamedTuple):
    """Shares are among the listed keys, as AWS vouches for no total. `stays` is how often the top key led."""

    ranking: KeyRanking
    shares: list[tuple[str | None, float]]
    stays: float
    top_rate: float


def insights_for(episode: Episode) -> ContributorInsights | None:
    return next(
        (found for found in episode.lane.setup.table.contributor_insights if found.index == episode.lane.index), None
    )


def key_heat(episode: Episode) -> KeyHeat | None:
    """By throttles where there are any; but writes that an index holds back are only in its most accessed keys."""
    heats = _heats(episode)
    order = ("accessed", "throttled") if episode.lane is not episode.entrance else ("throttled", "accessed")
    return next((heats[ranks] for ranks in order if ranks in heats), None)


def top_key_load(episode: Episode) -> float:
    """The busiest key's peak as a share of one partition. Insights counts a write as three reads."""
    accessed = _heats(episode).get("accessed")
    return accessed.top_rate / PARTITION_UNITS["read"] if accessed else 0.0


def _heats(episode: Episode) -> dict[str, KeyHeat]:
    insights, heats = insights_for(episode), dict[str, KeyHeat]()
    for ranking in insights.rankings if insights else ():
        during = [
            {
                at: value
                for at, value in contributor.points
                if value and episode.start - ranking.period < at < episode.end
            }
            for contributor in ranking.contributors
        ]
        totals = Counter({key: sum(points.values()) for key, points in enumerate(during) if points})
        if not totals:
            continue
        top, periods = totals.most_common(1)[0][0], {at for points in during for at in points}
        led = sum(during[top].get(at, 0) >= max(points.get(at, 0) for points in during) for at in periods)
        shares = [(ranking.contributors[key].value, n / totals.total()) for key, n in totals.most_common(SHOWN_KEYS)]
        rate = max(value for points in during for value in points.values()) / ranking.period
        heats[ranking.ranks] = KeyHeat(ranking, shares, led / len(periods), rate)
    return heats
