"""What callers wanted of each lane, minute by minute. Where it throttled, that is the diagnosis's estimate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ddbdiag.analysis.arrays import Values, zeroed
from ddbdiag.analysis.series import lay_out
from ddbdiag.analysis.weeks import weeks_of
from ddbdiag.diagnose.judgement import JudgedEpisode
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import LaneUse, Series
from ddbdiag.plan.planned_lane import PlannedLane
from ddbdiag.window import DAY, HOUR, MINUTE, Window, ceil, floor

MIN_SHARE_IN_MINUTES = 0.95  # of the hourly sums, which were read a moment apart


@dataclass(eq=False)
class MinuteDemand:
    """Units a second in each minute from `start`. It arrives at `surge` times the usual level.

    It meets the schedules that are in force at `comes_at`, or without that, straight after the deploy.
    """

    start: int
    rates: Values
    surge: float = 1
    comes_at: int | None = None

    @property
    def window(self) -> Window:
        return Window(self.start, self.start + MINUTE * len(self.rates))

    @cached_property
    def peak(self) -> float:
        return float(self.rates.max(initial=0))

    @cached_property
    def busiest_time(self) -> int:
        """The start of the busiest hour. New bounds can come at any time, so they are taken to come then."""
        return self.start + HOUR * int(by_hour(self.rates).argmax())

    def around_peak(self, minutes: int) -> slice:
        """The busiest run of that length that holds the peak."""
        at = int(self.rates.argmax())
        first = max(0, at - minutes + 1)
        first += int(np.convolve(self.rates[first : at + minutes], np.ones(minutes), "valid").argmax())
        return slice(first, first + minutes)

    def times(self, multiple: float) -> "MinuteDemand":
        return replace(self, rates=multiple * self.rates)


def by_hour(minutes: Values) -> Values:
    return np.add.reduceat(minutes, np.arange(0, len(minutes), 60))


def has_minutes(use: LaneUse) -> bool:
    """A reply can be complete and still empty, so the minutes have to add up to the hours."""

    def total(*pieces: Series) -> float:
        return sum(value or 0 for series in pieces for value in series.values)

    return total(*use.minutes) >= MIN_SHARE_IN_MINUTES * total(use.hourly)


def demand_on(lane: PlannedLane, episodes: list[JudgedEpisode], window: Window, expect: float) -> MinuteDemand | None:
    """None where its consumption or its settings could not be read."""
    if not (lane.setup.today or lane.is_new):
        return None
    grid, use = range(floor(window.start, MINUTE), ceil(window.end, MINUTE), MINUTE), lane.source.use
    if lane.source.resource is None:
        return MinuteDemand(grid.start, np.zeros(len(grid)), expect)
    if not use or use.hourly.unread:
        return None
    pieces = (
        use.minutes if use.minutes and has_minutes(use) else [use.hourly, *filter(None, [use.busiest]), *use.minutes]
    )
    rates = zeroed(lay_out(pieces, grid)) / 60
    for start, wanted in _held_back(lane.source.lane, episodes):
        slots = np.arange(len(wanted)) + (start - grid.start) // MINUTE
        inside = (slots >= 0) & (slots < len(rates))
        rates[slots[inside]] = np.fmax(rates[slots[inside]], wanted[inside])
    return MinuteDemand(grid.start, expect * rates, expect)


def with_earlier_peak(lane: PlannedLane, demand: MinuteDemand) -> MinuteDemand:
    """The demand from just before a higher peak of the last five weeks, if there was one before the window."""
    use, weeks = lane.source.use, weeks_of(lane.source)
    if not (
        lane.is_cut and use and use.five_weeks and weeks and weeks.peak_at < demand.start and weeks.peak > demand.peak
    ):
        return demand
    grid = range(max(use.five_weeks.start, floor(weeks.peak_at - DAY, HOUR)), demand.start, MINUTE)
    # Steps from hour to hour would be surges that never came.
    hours = np.convolve(np.pad(zeroed(lay_out([use.five_weeks], grid)), (30, 29), "edge"), np.full(60, 1 / 60), "valid")
    finer = lay_out([*use.earlier, *use.minutes], grid, 0)
    return MinuteDemand(
        grid.start, np.append(np.where(np.isnan(finer), hours, finer) / 60, demand.rates / demand.surge)
    )


def most_wanted(episodes: list[JudgedEpisode]) -> dict[Lane, float]:
    """The top of each held-back lane's range of demand. It is infinite where the metrics give no bound."""
    most: dict[Lane, float] = {}
    for sizing in (judged.sizing for judged in episodes):
        peak, high = sizing.peak or 1, math.inf
        if sizing.peak_range and not sizing.open_ended:
            high = sizing.peak_range[1]
        likely = {lane: rate for lane, (_, rate) in sizing.companions.items() if rate} | {sizing.setup.lane: peak}
        most |= {lane: max(most.get(lane, 0), high * rate / peak) for lane, rate in likely.items()}
    return most


def _held_back(lane: Lane, episodes: list[JudgedEpisode]) -> Iterator[tuple[int, Values]]:
    """A refused write is missing from the table and from every index, whichever of them refused it."""
    for judged in episodes:
        sizing, episode = judged.sizing, judged.episode
        peak = sizing.peak if sizing.setup.lane == lane else sizing.companions.get(lane, (0, 0))[1]
        if peak and sizing.peak and (wanted := zeroed(judged.demand.curve[episode.span])).any():
            # The peak that the diagnosis sizes for can lie above the curve, where the demand has no known bound.
            yield episode.lane.minutes.time(episode.span.start), wanted * peak / min(sizing.peak, wanted.max())
