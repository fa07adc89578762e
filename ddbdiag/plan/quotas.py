"""The values in a plan that AWS would refuse, or could not reach, because of a quota."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ddbdiag.model.changes import Change
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.settings import Setting
from ddbdiag.plan.planned_lane import PlannedLane
from ddbdiag.remedies.account_quota import account_quota_excess

_CLAIMED_AT_ONCE: tuple[Setting, ...] = ("capacity", "scaling-minimum")
_HELD_TO_QUOTA: tuple[Setting, ...] = (*_CLAIMED_AT_ONCE, "schedule-minimum", "maximum", "warm")


class QuotaBreach(NamedTuple):
    change: Change
    scope: Literal["table", "account"]
    quota: int


def quota_breaches(lanes: Iterable[PlannedLane]) -> dict[PlannedLane, QuotaBreach]:
    """Where the raises together pass an account's quota, the largest of them is blamed."""
    breaches: dict[PlannedLane, QuotaBreach] = {}
    sharing: dict[LaneSetup, PlannedLane] = {}
    for lane in lanes:
        change = _highest(lane, _HELD_TO_QUOTA)
        # A value that AWS already holds is within the quota, whatever was read of that.
        if change and _units(change) > max(lane.today.quota, _held_today(lane, change)):
            breaches[lane] = QuotaBreach(change, "table", lane.today.quota)
        else:
            sharing[lane.setup] = lane
    for excess in account_quota_excess((setup, _provisioned(lane)) for setup, lane in sharing.items()):
        if change := _highest(sharing[excess.setup], _CLAIMED_AT_ONCE):
            breaches[sharing[excess.setup]] = QuotaBreach(change, "account", excess.setup.account_quota)
    return breaches


def _units(change: Change) -> int:
    return change.value if isinstance(change.value, int) else 0


def _held_today(lane: PlannedLane, change: Change) -> int:
    return lane.today.limits.warm if change.setting == "warm" else lane.today.units(*change.key) or 0


def _highest(lane: PlannedLane, settings: tuple[Setting, ...]) -> Change | None:
    return max((change for change in lane.changes if change.setting in settings), key=_units, default=None)


def _provisioned(lane: PlannedLane) -> int:
    limits = lane.planned.limits
    return 0 if lane.is_gone else max(limits.provisioned or 0, limits.scaling.minimum if limits.scaling else 0)
