"""Changes to an on-demand lane, and the switch to that mode. Each is None where it does not apply."""

from ddbdiag.capacity.model import Limits
from ddbdiag.remedies.brief import Brief, Proposal, ready
from ddbdiag.words import number


def switch_to_on_demand(brief: Brief) -> Proposal | None:
    if not brief.today.provisioned:
        return None
    changes = {
        lane: Limits(None, max(today.warm, today.provisioned or 0), today.quota)
        for lane, sibling in brief.subject.siblings.items()
        if (today := sibling.today)
    }
    return Proposal(
        "Switch the table to on-demand",
        "lasting" if brief.situation.peak else "now",
        "The table and its indexes then take sudden traffic, "
        f"up to {number(changes[brief.subject.lane].warm)} {brief.subject.lane.operation} units a second at once.",
        changes,
        [
            "Reserved capacity keeps billing after the switch, and nothing limits what an unpaced job can spend.",
            "A table can switch to on-demand four times in 24 hours, and back at any time.",
        ],
    )


def raise_maximum(brief: Brief) -> Proposal | None:
    today = brief.today
    maximum = min(brief.need, today.quota - 1)  # AWS wants it below the quota
    if not today.maximum or maximum <= today.maximum:
        return None
    title = f"Raise {brief.the('maximum')} from {number(today.maximum)} to {number(maximum)}"
    changes = brief.only(maximum=maximum, warm=_warm_for_peak(brief))
    return Proposal(title, "now", f"It stays a bound on spending. {brief.sizing}", changes)


def remove_maximum(brief: Brief) -> Proposal | None:
    # On one replica, -1 is stored as it is and removes nothing.
    if not brief.today.maximum or (brief.subject.other_regions and brief.subject.lane.operation == "read"):
        return None
    return Proposal(
        f"Remove {brief.the('maximum')}",
        "lasting",
        "Only the quota then limits it.",
        brief.only(maximum=None, warm=_warm_for_peak(brief)),
        ["Nothing then stops a runaway job from spending. Set a billing alarm first."],
    )


def _warm_for_peak(brief: Brief) -> int:
    today = brief.today
    return max(today.warm, min(brief.need, today.quota)) if (brief.situation.peak or 0) > today.warm else today.warm


def pre_warm(brief: Brief) -> Proposal | None:
    if brief.today.provisioned or not (changes := brief.lift(ready)):
        return None
    title = (
        f"Pre-warm {brief.the('throughput')} from {number(brief.today.warm)} to "
        f"{number(changes[brief.subject.lane].warm)} units a second"
    )
    return Proposal(title, "now", f"DynamoDB splits the partitions ahead of the traffic. {brief.sizing}", changes)


def request_quota(brief: Brief) -> Proposal | None:
    today = brief.today
    if brief.need <= today.quota or today.provisioned:
        return None
    # A table that has reached the quota grows on with it; any other has to be warmed once the quota allows.
    warm = brief.need if today.warm >= today.quota else today.warm
    return Proposal(
        f"Ask AWS to raise the per-table {brief.subject.lane.operation} quota "
        f"from {number(today.quota)} to {number(brief.need)}",
        "now" if brief.situation.ongoing else "lasting",
        "Open a support case as well if it is urgent. Once it is granted, pre-warm to the same figure.",
        brief.only(quota=brief.need, warm=max(warm, today.warm)),
    )


PROPOSALS = (switch_to_on_demand, raise_maximum, remove_maximum, pre_warm, request_quota)
