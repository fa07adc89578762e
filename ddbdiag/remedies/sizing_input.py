"""What a remedy has to put right, whether it is an incident or a risk."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ddbdiag.dynamodb.limits import Limit
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.finding import RecoveryState
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.words import number

Needs = dict[Lane, int]


class RecurringJob(NamedTuple):
    """A job that began at `onset`, ran for `minutes` and comes back every `period` minutes."""

    onset: int
    minutes: int
    period: int


class MistimedAction(NamedTuple):
    """One of today's scheduled actions should come `minutes` later, or if that is negative, sooner."""

    action: ScheduledAction
    minutes: int


class InsightsChange(NamedTuple):
    """Contributor Insights has to be turned on, or if it `is_on`, widened. `failure` is why it failed before."""

    is_on: bool
    failure: str | None


@dataclass(kw_only=True)
class SizingInput:
    """Rates are in units a second.

    `peak` is what to size for. It is None where demand cannot be sized, and `no_replay` then says why. `opening_rate`
    is the traffic that auto scaling has settled on as the curve begins. `held_at` is what the limit let through then,
    `scaling_was_stuck` says that auto scaling could not raise it, and `refused_raise` is the most that it asked for in
    vain. `companions` holds the low and likely peaks on the other lanes that the same writes pass through.
    """

    setup: LaneSetup
    limit: Limit | None
    peak: float | None
    headroom: float
    peak_range: tuple[float, float] | None = None
    open_ended: bool = False
    best_is: Literal["fastest", "cheapest", "listed first"] = "listed first"
    opening_rate: float | None = None
    curve: list[float] = field(default_factory=list)
    curve_start: int | None = None
    curve_name: str = "the estimated demand"
    no_replay: str = ""
    capacity_then: int | None = None
    held_at: float | None = None
    refused_then: float = 0
    scaling_was_stuck: bool = False
    scaling_stood_still: bool = False
    refused_raise: int = 0
    ongoing: bool = False
    recovery: RecoveryState | None = None
    in_doubt: bool = False
    companions: dict[Lane, tuple[float, float]] = field(default_factory=dict)
    job: RecurringJob | None = None
    mistimed: MistimedAction | None = None
    key_change: InsightsChange | None = None

    @property
    def low_share(self) -> float:
        return min(1, self.peak_range[0] / self.peak) if self.peak_range and self.peak else 1

    def scaled(self, multiple: float) -> "SizingInput":
        """The same trouble at a multiple of the traffic."""
        if multiple == 1:
            return self
        return replace(
            self,
            peak=self.peak and multiple * self.peak,
            peak_range=self.peak_range and (multiple * self.peak_range[0], multiple * self.peak_range[1]),
            curve=[multiple * rate for rate in self.curve],
            curve_name=f"{number(multiple)} times {self.curve_name}",
            companions={lane: (multiple * low, multiple * likely) for lane, (low, likely) in self.companions.items()},
            held_at=None,
        )

    def room(self, limits: Limits) -> int:
        """What these limits allow, in the sense in which `held_at` was too little."""
        return limits.at_most if self.scaling_was_stuck and limits.provisioned else limits.at_once

    def short_companions(self) -> dict[Lane, float]:
        """Those that would probably throttle next. The likely peak is uncertain, so it alone does not decide."""
        return {
            lane: likely
            for lane, (low, likely) in self.companions.items()
            if (today := self.setup.siblings[lane].today) and today.at_once < math.sqrt(low * likely)
        }


def rounded_up(units: float) -> int:
    """To two significant digits, as a person would choose it."""
    unit = 10 ** max(0, len(str(int(units))) - 2)
    return max(1, int(math.ceil(units / unit - 1e-9) * unit))


def needs_of(sizings: Iterable[SizingInput]) -> Needs:
    """One size for each lane of a table, so that no command in a report takes back what another gave."""
    needs: Needs = {}
    for sizing in sizings:
        if sizing.peak:
            for lane, peak in {sizing.setup.lane: sizing.peak, **sizing.short_companions()}.items():
                needs[lane] = max(needs.get(lane, 0), rounded_up(peak * sizing.headroom))
    return needs
