"""What a table or index lets through, minute by minute: burst credit, auto scaling, maximum, warm throughput, quota."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ddbdiag.dynamodb.limits import BURST_SECONDS, SCALE_IN_MINUTES, SCALE_OUT_MINUTES

SCALING_DELAY_MINUTES = 5  # the alarm lags, then UpdateTable runs; AWS says "several minutes" of each
SCALE_IN_MARGIN = 20  # points below the target
WARM_GROWTH_MINUTES = 30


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


@dataclass(frozen=True)
class Schedule:
    """A raise to `units` between two cron expressions, for `share` of the time."""

    units: int
    begins: str
    ends: str
    share: float


@dataclass(frozen=True)
class Limits:
    """The settings of one lane, in units a second. `provisioned` is None on demand."""

    provisioned: int | None
    warm: int
    quota: int
    maximum: int | None = None
    scaling: Autoscaler | None = None
    schedule: Schedule | None = None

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


def replay(
    demand: Sequence[float], limits: Limits, burst_seconds: int = BURST_SECONDS, rebounds: Mapping[int, Autoscaler] = {}
) -> Replayed:
    """Run a demand, in units a second for each minute, against the limits. `refused` is in units.

    `rebounds` gives auto scaling new bounds in those minutes, as a schedule does.
    """
    if limits.provisioned is None:
        return _replay_on_demand(demand, limits)
    scaling, floor = limits.scaling, limits.schedule.units if limits.schedule else 0
    capacity = max(floor, scaling.within_bounds(limits.provisioned) if scaling else limits.provisioned)
    balance, refused, capacities = float(capacity * burst_seconds), 0.0, list[float]()
    high = low = 0
    due: tuple[int, int] | None = None
    admitted: list[float] = []
    for minute, wanted in enumerate(demand):
        if minute in rebounds:
            scaling, due = rebounds[minute], None
            capacity = scaling.within_bounds(capacity)
            balance = min(balance, capacity * burst_seconds)
        if due and minute >= due[0]:
            capacity, due = due[1], None
        served = min(wanted, capacity + balance / 60)
        balance = burst_balance(balance, capacity, served, burst_seconds)
        refused += 60 * (wanted - served)
        capacities.append(capacity)
        admitted.append(served)
        if scaling and scaling.target:
            percent = 100 * served / capacity
            high = high + 1 if percent > scaling.target and not scaling.suspended else 0
            low = low + 1 if percent < scaling.target - SCALE_IN_MARGIN else 0
            if not due and (high >= SCALE_OUT_MINUTES or low >= SCALE_IN_MINUTES):
                goal = max(1, floor, scaling.within_bounds(100 * served / scaling.target))
                due = (minute + SCALING_DELAY_MINUTES, goal) if goal != capacity else None
    return Replayed(refused, capacities, admitted)


def _replay_on_demand(demand: Sequence[float], limits: Limits) -> Replayed:
    warm, at_most, served, ceilings = float(limits.warm), limits.at_most, list[float](), list[float]()
    for minute, wanted in enumerate(demand):
        if minute >= WARM_GROWTH_MINUTES:
            warm = max(warm, 2 * served[minute - WARM_GROWTH_MINUTES])
        ceilings.append(min(warm, at_most))
        served.append(min(wanted, ceilings[-1]))
    return Replayed(60 * (sum(demand) - sum(served)), ceilings, served)
