"""Whether a lane has throttled before, and on what rhythm."""

from bisect import bisect_left
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from ddbdiag.analysis.incidents import Episode
from ddbdiag.model.finding import CLOSING_MINUTES
from ddbdiag.window import MINUTE, floor

SLOT_SECONDS = 10 * MINUTE
REGULAR_SHARE = 0.7


class Repetition(NamedTuple):
    starts: list[int]
    period_minutes: int | None
    next_start: int | None

    def anchor(self, episode: Episode) -> int:
        """A time that names the episode in every run, even once its start has left the minutes that were read."""
        if episode.span.start >= CLOSING_MINUTES:
            return floor(episode.start, SLOT_SECONDS)
        return floor(self.starts[max(0, bisect_left(self.starts, episode.start + 1) - 1)], SLOT_SECONDS)


def find_repetition(episodes: list[Episode], now: int) -> Repetition:
    """From one lane's episodes, and the coarse sums from before them."""
    lane, first = episodes[0].lane, episodes[0].start
    starts: list[int] = []
    quiet_since = 0
    for series in lane.setup.throttle_history:
        for at, _ in series.points():
            if at + series.period <= first:
                starts += [at] if at - quiet_since >= CLOSING_MINUTES * MINUTE else []
                quiet_since = at + series.period
    continues_history = first - quiet_since < CLOSING_MINUTES * MINUTE and episodes[0].span.start < CLOSING_MINUTES
    starts += [episode.start for episode in episodes[continues_history:]]
    gaps = [(later - earlier) / MINUTE for earlier, later in pairwise(starts)]
    usual = median_low(gaps) if gaps else 0
    regular = [gap for gap in gaps if abs(gap - usual) <= max(SLOT_SECONDS / MINUTE, 0.02 * usual)]
    if len(regular) < max(2, REGULAR_SHARE * len(gaps)):
        return Repetition(starts, None, None)
    mean = sum(regular) / len(regular)
    period = next(
        round(mean / unit) * unit for unit in (60, 5, 1) if abs(mean - round(mean / unit) * unit) <= unit / 10 + 0.5
    )
    upcoming = (starts[-1] + beat * period * MINUTE for beat in (1, 2))  # after two missed beats it may have stopped
    return Repetition(starts, period, next((at for at in upcoming if at > now), None))
