"""What a remedy has to put right, whether it is an incident or a risk."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from ddbdiag.dynamodb.limits import Limit
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.finding import RecoveryState
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.window import Window

TRIAL_MULTIPLE = 3  # of the limit, for a demand that nothing bounds: enough to find most out in one step


class InsightsChange(NamedTuple):
    """Contributor Insights has to be turned on, or if it `is_on`, widened. `failure` is why it failed before."""

    is_on: bool
    failure: str | None


@dataclass(kw_only=True, eq=False)
class SizingInput:
    """Rates are in units a second. Only an incident has a `window`, and a `curve` of demand around it.

    `peak` is None where demand cannot be sized, and `no_replay` then says why. `held_at` is what the limit let through,
    `scaling_was_stuck` says that auto scaling could not raise it, and `refused_raise` is the most that it asked for in
    vain. `companions` holds the low and likely peaks on the other lanes that the same writes pass through. `suggested`
    are settings that its timing points to. What is `urgent` gets quick relief before the lasting fix, and what is
    `harmless` gets no change.
    """

    setup: LaneSetup
    limit: Limit | None
    peak: float | None
    headroom: float
    peak_range: tuple[float, float] | None = None
    open_ended: bool = False
    window: Window | None = None
    events: float = 0
    harmless: bool = False
    cannot_recur: bool = False
    only_on_demand_helps: bool = False
    curve: list[float] = field(default_factory=list)
    curve_start: int = 0
    no_replay: str = ""
    capacity_then: int | None = None
    held_at: float | None = None
    refused_then: float = 0
    scaling_was_stuck: bool = False
    scaling_stood_still: bool = False
    scaling_failed: bool = False
    refused_raise: int = 0
    ongoing: bool = False
    urgent: bool = False
    recovery: RecoveryState | None = None
    in_doubt: bool = False
    companions: dict[Lane, tuple[float, float]] = field(default_factory=dict)
    suggested: Limits | None = None
    key_change: InsightsChange | None = None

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
