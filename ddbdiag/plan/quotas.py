"""The values in a plan that AWS would refuse, or could not reach, because of a quota."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.model.changes import Change
from ddbdiag.model.settings import Setting
from ddbdiag.plan.planned_lane import PlannedLane

_CLAIMED_AT_ONCE: tuple[Setting, ...] = ("capacity", "scaling-minimum")
_HELD_TO_QUOTA: tuple[Setting, ...] = (*_CLAIMED_AT_ONCE, "schedule-minimum", "maximum", "warm")


class QuotaBreach(NamedTuple):
    edit: Change
    scope: Literal["table", "account"]
    quota: int


def quota_breaches(lanes: Iterable[PlannedLane]) -> dict[PlannedLane, QuotaBreach]:
    """Where the raises together pass an account's quota, the largest of them is blamed."""
    breaches: dict[PlannedLane, QuotaBreach] = {}
    sharing: dict[tuple[str, Operation], list[PlannedLane]] = defaultdict(list)
    for lane in lanes:
        edit = _highest(lane, _HELD_TO_QUOTA)
        # A value that AWS already holds is within the quota, whatever was read of that.
        if edit and _units(edit) > max(lane.today.quota, _held_today(lane, edit)):
            breaches[lane] = QuotaBreach(edit, "table", lane.today.quota)
        else:
            sharing[lane.setup.observed.place.key, lane.setup.lane.operation].append(lane)
    for group in sharing.values():
        largest = max(group, key=_added_units)
        if sum(map(_added_units, group)) > largest.setup.account_room and (edit := _highest(largest, _CLAIMED_AT_ONCE)):
            breaches[largest] = QuotaBreach(edit, "account", largest.setup.account_quota)
    return breaches


def _units(edit: Change) -> int:
    return edit.value if isinstance(edit.value, int) else 0


def _held_today(lane: PlannedLane, edit: Change) -> int:
    return lane.today.limits.warm if edit.setting == "warm" else lane.today.units(*edit.key) or 0


def _highest(lane: PlannedLane, settings: tuple[Setting, ...]) -> Change | None:
    return max((edit for edit in lane.edits if edit.setting in settings), key=_units, default=None)


def _added_units(lane: PlannedLane) -> int:
    """Of provisioned capacity. It is negative where the plan gives some back."""
    today = lane.today.limits.provisioned or 0
    if lane.planned.on_demand or (lane.removal and not lane.edit_of("created")):
        return -today
    limits = lane.planned.limits
    return max(limits.provisioned or 0, limits.scaling.minimum if limits.scaling else 0) - today
