"""Changes to an on-demand lane, and the switch to that mode. Each is None where it does not apply."""

from dataclasses import replace
from functools import partial

from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.remedies.sizing import ACCOUNT_FULL, Proposal, RemedyInput, ready
from ddbdiag.words import listed, number


def switch_to_on_demand(inputs: RemedyInput) -> Proposal | None:
    if not inputs.today.provisioned:
        return None
    changes = {
        lane: Limits(None, max(today.warm, today.provisioned or 0), today.quota)
        for lane, today in inputs.setup.table_today.items()
    }
    full = inputs.need > inputs.today.provisioned + inputs.setup.account_room
    return Proposal(
        "Switch the table to on-demand",
        "lasting" if inputs.sizing.peak else "now",
        "The table and its indexes then take sudden traffic, "
        f"up to {number(changes[inputs.setup.lane].warm)} {inputs.setup.lane.operation} units a second at once."
        + f" Provisioned, {ACCOUNT_FULL}"
        * full,
        changes,
        [
            "Reserved capacity keeps billing after the switch, and nothing limits what an unpaced job can spend.",
            "A table can switch to on-demand four times in 24 hours, and back at any time.",
        ],
    )


def uncapped(headroom: float, setup: LaneSetup, units: int) -> Limits:
    """With a maximum of at least `units`, and pre-warmed if the peak is above its warm throughput."""
    assert setup.today
    today = setup.today
    maximum = today.maximum and max(today.maximum, min(units, today.quota - 1))  # AWS wants it below the quota
    cold = units / headroom > today.warm
    return replace(today, maximum=maximum, warm=max(today.warm, min(units, today.quota)) if cold else today.warm)


def raise_maximum(inputs: RemedyInput) -> Proposal | None:
    old, changes = inputs.today.maximum, inputs.lift(partial(uncapped, inputs.sizing.headroom))
    if not old or not changes or (new := changes[inputs.setup.lane].maximum or old) <= old:
        return None
    title = f"Raise {inputs.the('maximum')} from {number(old)} to {number(new)}"
    return Proposal(title, "now", f"It stays a bound on spending. {inputs.amounts_to(new)}", changes)


def remove_maximum(inputs: RemedyInput) -> Proposal | None:
    # On one replica, -1 is stored as it is and removes nothing.
    if not inputs.today.maximum or (inputs.setup.has_overrides and inputs.setup.lane.operation == "read"):
        return None
    own = inputs.only(maximum=None, warm=uncapped(inputs.sizing.headroom, inputs.setup, inputs.need).warm)
    return Proposal(
        f"Remove {inputs.the('maximum')}",
        "lasting",
        "Only the quota then limits it.",
        own | inputs.lift_companions(partial(uncapped, inputs.sizing.headroom)),
        ["Nothing then stops a runaway job from spending. Set a billing alarm first."],
    )


def make_room_nearby(inputs: RemedyInput) -> Proposal | None:
    """For a lane that has been fixed, in either mode, while its table or another index has not."""
    changes = inputs.lift_companions(ready if inputs.today.provisioned else partial(uncapped, inputs.sizing.headroom))
    if not changes or inputs.today.at_most < (inputs.sizing.peak or 0):
        return None
    names = listed([inputs.setup.siblings[lane].name for lane in changes])
    detail = f"The writes that {inputs.setup.name} held back would now throttle there."
    return Proposal(f"Make room for the writes on {names}", "now", detail, changes)


def pre_warm(inputs: RemedyInput) -> Proposal | None:
    if inputs.today.provisioned or not (changes := inputs.lift(ready)):
        return None
    title = (
        f"Pre-warm {inputs.the('throughput')} from {number(inputs.today.warm)} to "
        f"{number(changes[inputs.setup.lane].warm)} units a second"
    )
    return Proposal(
        title,
        "now",
        f"DynamoDB splits the partitions ahead of the traffic. {inputs.amounts_to(changes[inputs.setup.lane].warm)}",
        changes,
    )


PROPOSALS = (switch_to_on_demand, raise_maximum, remove_maximum, pre_warm, make_room_nearby)
