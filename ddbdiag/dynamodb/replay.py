"""What a table or index lets through, minute by minute: burst credit, auto scaling, maximum, warm throughput, quota."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ddbdiag.dynamodb.limits import BURST_SECONDS, SCALE_IN_MINUTES, SCALE_OUT_MINUTES
from ddbdiag.dynamodb.schedules import LONGEST_CYCLE, ScheduledAction
from ddbdiag.window import DAY, HOUR, MINUTE, Window

SCALING_DELAY_MINUTES = 5  # the alarm lags, then UpdateTable runs; AWS says "several minutes" of each
SCALE_IN_MARGIN = 20  # points below the target
WARM_GROWTH_MINUTES = 30
SAVED_DECREASES = 4  # each UTC day starts with these, and each hour adds one


@dataclass(frozen=True)
class Autoscaler:
    """`target` is a percentage, and None without a policy. With `pauses_schedules`, none of them moves the bounds."""

    minimum: int
    maximum: int
    target: float | None = None
    suspended: bool = False
    pauses_schedules: bool = False

    @property
    def active(self) -> bool:
        return self.target is not None and not self.suspended

    def within_bounds(self, units: float) -> int:
        return min(max(math.ceil(units), self.minimum), self.maximum)

    def after(self, action: ScheduledAction) -> "Autoscaler":
        """With the bounds that this action leaves."""
        maximum = action.maximum or max(self.maximum, action.minimum or 0)
        return replace(self, minimum=min(action.minimum or self.minimum, maximum), maximum=maximum)


@dataclass(frozen=True)
class Limits:
    """The settings of one lane, in units a second. `provisioned` is None on demand.

    `schedules` are the repeating actions that move the bounds of `scaling`.
    """

    provisioned: int | None
    warm: int
    quota: int
    maximum: int | None = None
    scaling: Autoscaler | None = None
    schedules: tuple[ScheduledAction, ...] = ()

    @property
    def effective_warm(self) -> int:
        """A table that switches to on-demand is as warm as its capacity."""
        return max(self.warm, self.provisioned or 0)

    @property
    def at_once(self) -> int:
        """What it serves whenever the demand comes, with no wait for scaling and no burst credit."""
        if self.provisioned is None:
            return min(self.maximum or self.quota, self.quota, self.warm)
        return self.scaling.minimum if self.scaling and self.scaling.target else self.provisioned

    @property
    def at_most(self) -> int:
        """What it serves once it has grown as far as it can unaided."""
        if self.provisioned is None:
            return min(self.maximum or self.quota, self.quota)
        return self.scaling.maximum if self.scaling and self.scaling.active else self.provisioned


class Replayed(NamedTuple):
    refused: float
    limit: list[float]
    served: list[float]


def burst_balance(balance: float, provisioned: float, consumed: float, seconds: int = BURST_SECONDS) -> float:
    """The credit, in units, after one more minute at these rates."""
    return min(max(balance + 60 * (provisioned - consumed), 0), seconds * provisioned)


def burst_lasts_seconds(provisioned: float, demand: float) -> float:
    """How long a full bucket carries this demand."""
    return BURST_SECONDS * provisioned / (demand - provisioned) if demand > provisioned else math.inf


def scheduled_scaling(limits: Limits, window: Window) -> dict[int, Autoscaler]:
    """Auto scaling as its schedules leave it, from minute 0 of the window and from each minute in which one fires."""
    if not (scaler := limits.scaling):
        return {}
    actions = () if scaler.pauses_schedules else limits.schedules
    reach = Window(window.start - LONGEST_CYCLE, window.end)
    firings = [(at, action) for action in actions for at in action.firings(reach)]
    by_minute = {0: scaler}
    for at, action in sorted(firings, key=lambda firing: firing[0]):
        scaler = by_minute[max(0, (at - window.start) // MINUTE)] = scaler.after(action)
    return by_minute


def replay(
    demand: Sequence[float],
    limits: Limits,
    burst_seconds: int = BURST_SECONDS,
    rebounds: Mapping[int, Autoscaler] = {},
    start: int | None = None,
) -> Replayed:
    """Run a demand, in units a second for each minute, against the limits. `refused` is in units.

    `rebounds` gives auto scaling new bounds in those minutes. With the `start` of the demand, the limits' own schedules
    fire instead, and decreases are rationed by the day.
    """
    if limits.provisioned is None:
        return _replay_on_demand(demand, limits)
    if start is not None:
        rebounds = scheduled_scaling(limits, Window(start, start + MINUTE * len(demand)))
    lane = _ProvisionedLane(limits.provisioned, limits.scaling, rebounds, start)
    served, capacities, burst_minutes = list(demand), list[float](), burst_seconds / 60
    balance, above, below = math.inf, 0, 0
    capacity, scale_out_at, scale_in_at, next_step = lane.step(0)
    # This runs over weeks of minutes, so a minute in which nothing happens calls no function.
    for minute, wanted in enumerate(demand):
        if minute == next_step:
            capacity, scale_out_at, scale_in_at, next_step = lane.step(minute)
        if balance > burst_minutes * capacity:
            balance = burst_minutes * capacity
        balance += capacity - wanted
        if balance < 0:
            wanted = served[minute] = wanted + balance
            balance = 0
        capacities.append(capacity)
        above = above + 1 if wanted > scale_out_at else 0
        below = below + 1 if wanted < scale_in_at else 0
        if above >= SCALE_OUT_MINUTES or below >= SCALE_IN_MINUTES:
            next_step = lane.alarm(minute, wanted)
    return Replayed(60 * (sum(demand) - sum(served)), capacities, served)


class _ProvisionedLane:
    """A provisioned capacity, and what auto scaling and its schedules are about to do with it."""

    def __init__(
        self, capacity: int, scaler: Autoscaler | None, rebounds: Mapping[int, Autoscaler], start: int | None
    ) -> None:
        self._capacity, self._scaler, self._start = capacity, scaler, start
        self._rebounds = sorted(rebounds.items(), key=lambda rebound: -rebound[0])
        self._due, self._goal = math.inf, capacity
        self._decreases, self._counted_hour = SAVED_DECREASES, (start or 0) // HOUR

    @property
    def _next_step(self) -> float:
        return min(self._due, self._rebounds[-1][0]) if self._rebounds else self._due

    def step(self, minute: int) -> tuple[int, float, float, float]:
        """Make the changes that are due. Gives the capacity, the rates that set off its alarms, and the next step."""
        if self._rebounds and self._rebounds[-1][0] == minute:
            self._scaler, self._due = self._rebounds.pop()[1], math.inf
        if self._due == minute:
            self._capacity, self._due = self._goal, math.inf
        scaler, scale_out_at, scale_in_at = self._scaler, math.inf, 0.0
        capacity = self._capacity = scaler.within_bounds(self._capacity) if scaler else self._capacity
        if scaler and scaler.target:
            if not scaler.suspended and capacity < scaler.maximum:
                scale_out_at = capacity * scaler.target / 100
            if capacity > scaler.minimum:
                scale_in_at = capacity * (scaler.target - SCALE_IN_MARGIN) / 100
        return capacity, scale_out_at, scale_in_at, self._next_step

    def alarm(self, minute: int, served: float) -> float:
        """Start a change unless one is under way. Gives the minute of the next step."""
        if self._due == math.inf and self._scaler and self._scaler.target:
            goal = max(1, self._scaler.within_bounds(100 * served / self._scaler.target))
            if goal > self._capacity or (goal < self._capacity and self._spend_decrease(minute)):
                self._due, self._goal = minute + SCALING_DELAY_MINUTES, goal
        return self._next_step

    def _spend_decrease(self, minute: int) -> bool:
        if self._start is None:
            return True
        hour = (self._start + MINUTE * minute) // HOUR
        if hour != self._counted_hour:
            is_new_day = hour * HOUR // DAY != self._counted_hour * HOUR // DAY
            earned = SAVED_DECREASES if is_new_day else hour - self._counted_hour
            self._decreases, self._counted_hour = min(SAVED_DECREASES, self._decreases + earned), hour
        if not self._decreases:
            return False
        self._decreases -= 1
        return True


def _replay_on_demand(demand: Sequence[float], limits: Limits) -> Replayed:
    if max(demand, default=0) <= limits.at_once and limits.warm >= min(limits.at_most, 2 * max(demand, default=0)):
        return Replayed(0, [limits.at_once] * len(demand), list(demand))
    warm, at_most, served, ceilings = float(limits.warm), limits.at_most, list[float](), list[float]()
    for minute, wanted in enumerate(demand):
        if minute >= WARM_GROWTH_MINUTES:
            warm = max(warm, 2 * served[minute - WARM_GROWTH_MINUTES])
        ceilings.append(min(warm, at_most))
        served.append(min(wanted, ceilings[-1]))
    return Replayed(60 * (sum(demand) - sum(served)), ceilings, served)
