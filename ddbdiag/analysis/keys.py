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
    insights = insights_for(episode)
    heats = (_heat(ranking, episode) for ranking in (insights.rankings if insights else ()))
    return {heat.ranking.ranks: heat for heat in heats if heat}


def _heat(ranking: KeyRanking, episode: Episode) -> KeyHeat | None:
    times = range(episode.start - ranking.period + 1, episode.end)
    during = [{at: value for at, value in key.points if value and at in times} for key in ranking.contributors]
    totals = Counter({key: sum(points.values()) for key, points in enumerate(during) if points})
    if not totals:
        return None
    highest = Counter[int]()
    for points in during:
        highest |= Counter(points)
    top = during[totals.most_common(1)[0][0]]
    led = sum(top.get(at, 0) >= value for at, value in highest.items())
    shares = [(ranking.contributors[key].value, n / totals.total()) for key, n in totals.most_common(SHOWN_KEYS)]
    return KeyHeat(ranking, shares, led / len(highest), max(highest.values()) / ranking.period)
