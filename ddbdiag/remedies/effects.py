"""What follows from each change: how long it takes, what its undo cannot do, and what reverts it."""

from typing import Any, NamedTuple

from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.changes import Change
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.trail import VIA_NAMES
from ddbdiag.remedies.changes import LimitsByLane, lane_of


class Effect(NamedTuple):
    """`reverted_by` is None where it is the next deployment that reverts the change."""

    minutes: float
    takes: str
    undo_note: str = ""
    reverted_by: str | None = None


_CLIMBS = "Auto scaling then climbs in steps of about five minutes."
NEW_QUOTA = Effect(2000, "Usually 24 to 48 hours.", "A quota needs no undo.", "Nothing lowers a quota.")
SAME_POLICY = Effect(10, _CLIMBS, "It changes no setting.", "Nothing.")
_OF_SETTING = {
    "capacity": Effect(
        1,
        "Usually under a minute; longer if partitions must split.",
        "It counts as one of the day's limited decreases.",
    ),
    "maximum": Effect(0, "At once."),
    "warm": Effect(
        8,
        "Pre-warming takes about 5 to 10 minutes.",
        "Pre-warming has no undo: warm throughput cannot be lowered.",
        "Nothing lowers warm throughput. A lower value in Terraform may replace the table.",
    ),
    "schedule": Effect(1000, "The schedule first acts at its next run."),
}


def effects(setup: LaneSetup, changes: list[Change], new: LimitsByLane) -> list[Effect]:
    today = setup.table_today
    follow = [NEW_QUOTA for lane in new if new[lane].quota != today[lane].quota]
    for change in changes:
        if change.setting == "on-demand":
            follow.append(_of_switch(setup, bool(change.value)))
        elif not (change.setting == "capacity" and today[lane_of(change)].provisioned is None):
            lane = lane_of(change)
            follow.append(_OF_SETTING.get(change.setting) or _of_scaling(today[lane], new[lane]))
    return follow


def effect_fields(setup: LaneSetup, follow: list[Effect]) -> dict[str, Any]:
    """The fields of a remedy that has these effects."""
    distinct = list(dict.fromkeys(follow))
    reverters = [effect.reverted_by for effect in distinct if effect.reverted_by]
    if len(reverters) < len(distinct):
        reverters.insert(0, _deployment(setup))
    return {
        "takes": max(distinct, key=lambda effect: effect.minutes).takes if distinct else "",
        "undo_note": " ".join(effect.undo_note for effect in distinct if effect.undo_note),
        "reverted_by": " ".join(reverters),
    }


def _deployment(setup: LaneSetup) -> str:
    if not setup.managed_by:
        return "The next Terraform run, or a CloudFormation update of this table, unless the code changes too."
    return f"{VIA_NAMES[setup.managed_by]}, which manages this table, unless its code changes too."


def _of_switch(setup: LaneSetup, to_on_demand: bool) -> Effect:
    if not to_on_demand:
        return Effect(8, "Several minutes.", "It is one of the four switches to on-demand that 24 hours allow.")
    no_undo = "There is no undo in one line: each replica needs its own read capacity back."
    return Effect(8, "Several minutes, during which the old capacity applies.", no_undo if setup.has_overrides else "")


def _of_scaling(old: Limits, new: Limits) -> Effect:
    if new.scaling and new.scaling.minimum > (old.scaling.minimum if old.scaling else old.provisioned or 0):
        return Effect(1, "About a minute.")
    if new.at_most > old.at_most:
        return Effect(10, _CLIMBS)
    return Effect(30, "Auto scaling moves the capacity over the next half hour.")
