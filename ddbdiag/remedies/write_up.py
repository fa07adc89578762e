"""A proposal as a full remedy: commands, undo, price, replay and cautions."""

from dataclasses import replace

from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.dynamodb.prices import PriceOverrides
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.diagnosis import Remedy
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.remedies.commands import commands
from ddbdiag.remedies.cost import cost
from ddbdiag.remedies.effects import effects
from ddbdiag.remedies.replays import Replayer
from ddbdiag.remedies.shortfall import Shortfall
from ddbdiag.remedies.sizing import Proposal, RemedyInput, allowed, settable_by_hand
from ddbdiag.words import listed, number


def verify_text(shortfall: Shortfall) -> str:
    metric = throttle_metric(shortfall.setup.lane.operation, shortfall.limit)
    return f"{metric} on {shortfall.setup.name} should be zero. CloudWatch runs about three minutes behind."


def write_up(name: str, proposal: Proposal, inputs: RemedyInput, replayer: Replayer, prices: PriceOverrides) -> Remedy:
    setup = inputs.setup
    old = {lane: sibling.today for lane, sibling in setup.siblings.items() if sibling.today}
    changes = proposal.changes | _other_sides(inputs, proposal)
    follow = [effect for lane, new in changes.items() for effect in effects(setup.siblings[lane], old[lane], new)]

    def distinct(field: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (getattr(effect, field) for effect in follow))))

    return Remedy(
        id=name,
        title=proposal.title,
        when=proposal.when,
        detail=proposal.detail,
        commands=commands(setup, old, old | changes),
        undo=commands(setup, old | changes, old),
        undo_note=" ".join(distinct("undo_note")),
        cautions=[*proposal.cautions, *_cautions(inputs, changes)],
        takes=" ".join(distinct("takes")),
        reverted_by=" ".join(distinct("reverted_by")),
        terraform=distinct("terraform"),
        cloudformation=distinct("cloudformation"),
        verify=verify_text(inputs.shortfall),
        cost=cost(setup, changes, prices),
        replay=replayer.outcome((old | changes)[setup.lane]),
    )


def _by_hand(inputs: RemedyInput, changes: dict[Lane, Limits]) -> list[LaneSetup]:
    """For each capacity that UpdateTable sets, the other direction, which the same call has to carry."""
    siblings = inputs.setup.siblings
    return [
        siblings[Lane(index, "read" if operation == "write" else "write")]
        for (index, operation), new in changes.items()
        if new.provisioned and (old := siblings[Lane(index, operation)].today) and new.provisioned != old.provisioned
    ]


def _other_sides(inputs: RemedyInput, proposal: Proposal) -> dict[Lane, Limits]:
    """Where both directions need more, both commands carry both, or the second would undo the first."""
    return {
        other.lane: replace(other.today, provisioned=allowed(other, inputs.needs[other.lane]))
        for other in _by_hand(inputs, proposal.changes)
        if other.today and settable_by_hand(other) and inputs.needs.get(other.lane, 0) > other.today.at_once
    }


def _cautions(inputs: RemedyInput, changes: dict[Lane, Limits]) -> list[str]:
    setup, cautions = inputs.setup, []
    own = changes.get(setup.lane, inputs.today)
    switching = inputs.today.provisioned and not own.provisioned
    others = [setup.siblings[lane] for lane in changes if lane != setup.lane]
    if others and setup.lane in changes and not switching:
        named = listed([f"{other.lane.operation}s on {other.name}" for other in others])
        cautions.append(f"It also makes room for {named}, which would throttle too.")
    for other in _by_hand(inputs, changes):
        if other.lane not in changes and other.today and not setup.other_regions:
            mover = "auto scaling" if other.scaling else "anyone"
            cautions.append(
                f"The command has to repeat the {other.lane.operation} capacity, "
                f"{number(other.today.provisioned or 0)}. "
                f"If {mover} has raised that since it was read, put in the new value."
            )
    for lane, (_, likely) in inputs.shortfall.companions.items():
        other = setup.siblings[lane]
        if (limits := changes.get(lane, other.today)) and limits.at_most < likely:
            cautions.append(f"Watch {other.name} afterwards: its limit of {number(limits.at_most)} may be the next.")
    if setup.other_regions and (switching or setup.lane.operation == "write"):
        scaled = " Give auto scaling the same bounds there." if own.scaling else ""
        cautions.append(f"This setting is shared with the replicas in {listed(setup.other_regions)}.{scaled}")
    if setup.scaling and setup.scaling.schedules and own.scaling:
        cautions.append(
            f"The scheduled action {listed(setup.scaling.schedules)} will set the bounds again; change it too."
        )
    if any(sibling.resource and sibling.resource.status == "UPDATING" for sibling in setup.siblings.values()):
        cautions.append("The table was updating, and refuses another change until that ends.")
    return cautions
