"""Whether a lane has throttled before, and on what rhythm."""

from bisect import bisect_left
from typing import NamedTuple

from ddbdiag.analysis.incidents import Episode
from ddbdiag.analysis.rhythm import next_start, period_of
from ddbdiag.model.finding import CLOSING_MINUTES
from ddbdiag.window import MINUTE, floor

SLOT_SECONDS = 10 * MINUTE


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
    period = period_of(starts)
    return Repetition(starts, period, next_start(starts, period, now))
