"""A lane's window of traffic, replayed under today's settings with any edits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ddbdiag.analysis.arrays import Values
from ddbdiag.dynamodb.replay import SCALING_DELAY_MINUTES, Autoscaler, Replayed, replay
from ddbdiag.terraform.edits import Edit
from ddbdiag.terraform.planned_lane import PlannedLane
from ddbdiag.window import DAY, MINUTE, Window

BUILD_MINUTES = 60  # the least that an index of any size takes to fill; auto scaling waits for that
SCHEDULE_LOOK_BACK = 8 * DAY  # far enough to find the bounds that a weekly schedule had set as the window began
NOISE_SHARE, NOISE_UNITS = 0.1, 1  # auto scaling's steps fall on other minutes after any change

_BoundsEvent = tuple[int, int | None, int | None]  # a time, and the minimum and the maximum that it sets


@dataclass(eq=False)
class MinuteDemand:
    """Units a second in each minute from `start`. It arrives at `surge` times the usual level."""

    start: int
    rates: Values
    surge: float = 1

    @property
    def window(self) -> Window:
        return Window(self.start, self.start + MINUTE * len(self.rates))

    @cached_property
    def peak(self) -> float:
        return float(self.rates.max(initial=0))

    @cached_property
    def busiest_hour(self) -> int:
        """Its first minute. An apply can come at any time, so it is taken to come then."""
        return 60 * int(_by_hour(self.rates).argmax())

    def times(self, multiple: float) -> "MinuteDemand":
        return replace(self, rates=multiple * self.rates)


def _by_hour(minutes: Values) -> Values:
    return np.add.reduceat(minutes, np.arange(0, len(minutes), 60))


class Trial:
    """Rates are in units a second, for each minute. Without `edits`, it is today's settings that are tried."""

    def __init__(self, lane: PlannedLane, demand: MinuteDemand, edits: Sequence[Edit] = ()) -> None:
        self.lane, self.demand, self.edits = lane, demand, edits
        self.settings = lane.today.edited(edits)
        self._edited = {edit.key for edit in edits}

    @cached_property
    def ceiling(self) -> Values:
        """The most that the settings promise. Burst credit, and warm throughput that may grow, are no promise."""
        limits = self.settings.limits
        if not limits.scaling:
            return np.full(len(self.demand.rates), float(limits.at_once))
        return self._bounds[1] if limits.scaling.active else self.limit

    @cached_property
    def excess(self) -> Values:
        return np.maximum(0, self.demand.rates - self.ceiling)

    @cached_property
    def refused(self) -> Values:
        if not self.settings.limits.scaling and not self.excess.any():
            return self.excess
        return self.demand.rates - self._replayed.served

    @cached_property
    def limit(self) -> Values:
        return np.array(self._replayed.limit, float) if self.settings.limits.scaling else self.ceiling

    @property
    def utilization(self) -> float:
        return float((self.demand.rates / self.ceiling).max())

    def is_worse_than(self, other: "Trial | None") -> bool:
        """None stands for settings that carry everything."""
        if _grew(self.excess, other.excess if other else None, 0):
            return True
        return _grew(self.refused, other.refused if other else None, NOISE_SHARE)

    @cached_property
    def scalers(self) -> dict[Autoscaler, float]:
        """Each pair of bounds that the schedules give, with its share of the time."""
        if not (scaler := self.settings.limits.scaling):
            return {}
        pairs, counts = np.unique(self._bounds, axis=1, return_counts=True)
        shares = zip(pairs.T.astype(int).tolist(), (counts / counts.sum()).tolist(), strict=True)
        return {replace(scaler, minimum=low, maximum=high): share for (low, high), share in shares}

    @cached_property
    def _replayed(self) -> Replayed:
        limits, rates = self.settings.limits, self.demand.rates
        if not (scaler := limits.scaling):
            return replay(rates.tolist(), replace(limits, maximum=limits.at_once))
        if scaler.active and scaler.target:  # it has been following the traffic
            limits = replace(limits, provisioned=math.ceil(100 * rates[:SCALING_DELAY_MINUTES].max() / scaler.target))
        bounds = self._bounds.astype(int)
        if held := self._held_at_apply(scaler):
            bounds[:, self.demand.busiest_hour :][:, : held[1]] = held[0]
        turns = np.flatnonzero(np.diff(bounds, prepend=-1).any(axis=0)).tolist()
        rebounds = {at: replace(scaler, minimum=int(bounds[0, at]), maximum=int(bounds[1, at])) for at in turns}
        return replay(rates.tolist(), replace(limits, scaling=rebounds[0]), rebounds=rebounds)

    def _held_at_apply(self, scaler: Autoscaler) -> tuple[int, int] | None:
        """The capacity that auto scaling has to start from, and the minutes before it can act."""
        if ("capacity", "") in self._edited:
            return self.settings.units("capacity") or 1, BUILD_MINUTES if self.lane.is_built else SCALING_DELAY_MINUTES
        if self.demand.surge > 1 and scaler.active and scaler.target:
            at = self.demand.busiest_hour
            usual = math.ceil(100 * self.demand.rates[at : at + 60].mean() / self.demand.surge / scaler.target)
            return int(min(max(usual, self._bounds[0, at]), self._bounds[1, at])), 1
        return None

    @cached_property
    def _bounds(self) -> Values:
        """Auto scaling's minimum and maximum, as two rows."""
        scaler, count = self.settings.limits.scaling, len(self.demand.rates)
        assert scaler
        bounds = np.array([[scaler.minimum] * count, [scaler.maximum] * count], float)
        events = sorted(self._bounds_events(scaler), key=lambda event: event[0])
        for row, side in enumerate(bounds):
            for at, *units in events:
                if units[row]:
                    side[max(0, (at - self.demand.start) // MINUTE) :] = units[row]
        return bounds

    def _bounds_events(self, scaler: Autoscaler) -> Iterator[_BoundsEvent]:
        settings, (start, end) = self.settings, self.demand.window
        applied = start + MINUTE * self.demand.busiest_hour
        if ("scaling_minimum", "") in self._edited:
            yield applied, scaler.minimum, None
        if ("scaling_maximum", "") in self._edited:
            yield applied, None, scaler.maximum
        for name, timetable in settings.timetables.items():
            if timetable.is_over(self.lane.setup.taken_at):
                continue
            minimum, maximum = settings.units("schedule_minimum", name), settings.units("schedule_maximum", name)
            firings = timetable.firings(Window(start - SCHEDULE_LOOK_BACK, end))
            yield from ((at, minimum, maximum) for at in firings)
            if ("schedule", name) in self._edited and not firings and maximum and maximum < scaler.maximum:
                yield applied, None, maximum  # its day lies outside the window, and may be as busy as any


def _grew(new: Values, old: Values | None, noise: float) -> bool:
    """In some hour, and in all. So neither one bad day nor a shift between hours decides."""
    now = 60 * _by_hour(new)
    before = np.zeros_like(now) if old is None else 60 * _by_hour(old)
    return bool((now > (1 + noise) * before + NOISE_UNITS).any() and now.sum() > before.sum() + NOISE_UNITS)
