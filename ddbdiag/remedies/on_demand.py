"""Changes to an on-demand lane, and the switch to that mode. Each is None where it does not apply."""

from dataclasses import replace
from functools import partial

from ddbdiag.analysis.subject import Subject
from ddbdiag.capacity.model import Limits
from ddbdiag.remedies.brief import ACCOUNT_FULL, Brief, Proposal, ready
from ddbdiag.words import listed, number


def switch_to_on_demand(brief: Brief) -> Proposal | None:
    if not brief.today.provisioned:
        return None
    changes = {
        lane: Limits(None, max(today.warm, today.provisioned or 0), today.quota)
        for lane, sibling in brief.subject.siblings.items()
        if (today := sibling.today)
    }
    full = brief.need > brief.today.provisioned + brief.subject.account_room
    return Proposal(
        "Switch the table to on-demand",
        "lasting" if brief.situation.peak else "now",
        "The table and its indexes then take sudden traffic, "
        f"up to {number(changes[brief.subject.lane].warm)} {brief.subject.lane.operation} units a second at once."
        + f" Provisioned, {ACCOUNT_FULL}"
        * full,
        changes,
        [
            "Reserved capacity keeps billing after the switch, and nothing limits what an unpaced job can spend.",
            "A table can switch to on-demand four times in 24 hours, and back at any time.",
        ],
    )


def _uncapped(brief: Brief, subject: Subject, units: int) -> Limits:
    """With a maximum of at least `units`, and pre-warmed if the peak is above its warm throughput."""
    assert subject.today
    today = subject.today
    maximum = today.maximum and max(today.maximum, min(units, today.quota - 1))  # AWS wants it below the quota
    cold = units / brief.situation.headroom > today.warm
    return replace(today, maximum=maximum, warm=max(today.warm, min(units, today.quota)) if cold else today.warm)


def raise_maximum(brief: Brief) -> Proposal | None:
    old, changes = brief.today.maximum, brief.lift(partial(_uncapped, brief))
    if not old or not changes or (new := changes[brief.subject.lane].maximum or old) <= old:
        return None
    title = f"Raise {brief.the('maximum')} from {number(old)} to {number(new)}"
    return Proposal(title, "now", f"It stays a bound on spending. {brief.sizing(new)}", changes)


def remove_maximum(brief: Brief) -> Proposal | None:
    # On one replica, -1 is stored as it is and removes nothing.
    if not brief.today.maximum or (brief.subject.other_regions and brief.subject.lane.operation == "read"):
        return None
    own = brief.only(maximum=None, warm=_uncapped(brief, brief.subject, brief.need).warm)
    return Proposal(
        f"Remove {brief.the('maximum')}",
        "lasting",
        "Only the quota then limits it.",
        own | brief.lift_companions(partial(_uncapped, brief)),
        ["Nothing then stops a runaway job from spending. Set a billing alarm first."],
    )


def make_room_nearby(brief: Brief) -> Proposal | None:
    """For a lane that has been mended, in either mode, while its table or another index has not."""
    changes = brief.lift_companions(ready if brief.today.provisioned else partial(_uncapped, brief))
    if not changes or brief.today.at_most < (brief.situation.peak or 0):
        return None
    names = listed([brief.subject.siblings[lane].name for lane in changes])
    detail = f"The writes that {brief.subject.name} held back would now throttle there."
    return Proposal(f"Make room for the writes on {names}", "now", detail, changes)


def pre_warm(brief: Brief) -> Proposal | None:
    if brief.today.provisioned or not (changes := brief.lift(ready)):
        return None
    title = (
        f"Pre-warm {brief.the('throughput')} from {number(brief.today.warm)} to "
        f"{number(changes[brief.subject.lane].warm)} units a second"
    )
    return Proposal(
        title,
        "now",
        f"DynamoDB splits the partitions ahead of the traffic. {brief.sizing(changes[brief.subject.lane].warm)}",
        changes,
    )


def request_quota(brief: Brief) -> Proposal | None:
    today = brief.today
    if brief.need <= today.quota or today.provisioned:
        return None
    first = "This also pre-warms it as far as today's quota allows. " * (today.warm < today.quota)
    return Proposal(
        f"Ask AWS to raise the per-table {brief.subject.lane.operation} quota "
        f"from {number(today.quota)} to {number(brief.need)}",
        "now" if brief.situation.ongoing else "lasting",
        f"{first}Once it is granted, pre-warm to the new figure. If it is urgent, open a support case too.",
        brief.only(quota=brief.need, warm=max(brief.need, today.warm)),
    )


PROPOSALS = (switch_to_on_demand, raise_maximum, remove_maximum, pre_warm, request_quota, make_room_nearby)
