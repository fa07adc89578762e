"""A proposal as a full remedy: commands, undo, price, replay and cautions."""

from dataclasses import replace

from ddbdiag.analysis.subject import Subject
from ddbdiag.capacity.limits import throttle_metric
from ddbdiag.capacity.model import Limits
from ddbdiag.capacity.prices import PriceOverrides
from ddbdiag.diagnosis import Remedy
from ddbdiag.remedies.brief import Brief, Proposal, allowed, settable_by_hand
from ddbdiag.remedies.commands import commands
from ddbdiag.remedies.cost import cost
from ddbdiag.remedies.effects import effects
from ddbdiag.remedies.replays import Replayer
from ddbdiag.remedies.situation import Situation
from ddbdiag.snapshot import Lane
from ddbdiag.words import listed, number


def verify_text(situation: Situation) -> str:
    metric = throttle_metric(situation.subject.lane.operation, situation.limit)
    return f"{metric} on {situation.subject.name} should be zero. CloudWatch runs about three minutes behind."


def write_up(name: str, proposal: Proposal, brief: Brief, replayer: Replayer, prices: PriceOverrides) -> Remedy:
    subject = brief.subject
    old = {lane: sibling.today for lane, sibling in subject.siblings.items() if sibling.today}
    changes = proposal.changes | _other_sides(brief, proposal)
    follow = [effect for lane, new in changes.items() for effect in effects(subject.siblings[lane], old[lane], new)]

    def distinct(field: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (getattr(effect, field) for effect in follow))))

    return Remedy(
        id=name,
        title=proposal.title,
        when=proposal.when,
        detail=proposal.detail,
        commands=commands(subject, old, old | changes),
        undo=commands(subject, old | changes, old),
        undo_note=" ".join(distinct("undo_note")),
        cautions=[*proposal.cautions, *_cautions(brief, changes)],
        takes=" ".join(distinct("takes")),
        reverted_by=" ".join(distinct("reverted_by")),
        terraform=distinct("terraform"),
        cloudformation=distinct("cloudformation"),
        verify=verify_text(brief.situation),
        cost=cost(subject, changes, prices),
        replay=replayer.verdict((old | changes)[subject.lane]),
    )


def _by_hand(brief: Brief, changes: dict[Lane, Limits]) -> list[Subject]:
    """For each capacity that UpdateTable sets, the other direction, which the same call has to carry."""
    siblings = brief.subject.siblings
    return [
        siblings[Lane(index, "read" if way == "write" else "write")]
        for (index, way), new in changes.items()
        if new.provisioned and (old := siblings[Lane(index, way)].today) and new.provisioned != old.provisioned
    ]


def _other_sides(brief: Brief, proposal: Proposal) -> dict[Lane, Limits]:
    """Where both directions need more, both commands carry both, or the second would undo the first."""
    return {
        other.lane: replace(other.today, provisioned=allowed(other, brief.needs[other.lane]))
        for other in _by_hand(brief, proposal.changes)
        if other.today and settable_by_hand(other) and brief.needs.get(other.lane, 0) > other.today.at_once
    }


def _cautions(brief: Brief, changes: dict[Lane, Limits]) -> list[str]:
    subject, cautions = brief.subject, []
    own = changes.get(subject.lane, brief.today)
    switching = brief.today.provisioned and not own.provisioned
    others = [subject.siblings[lane] for lane in changes if lane != subject.lane]
    if others and subject.lane in changes and not switching:
        named = listed([f"{other.lane.operation}s on {other.name}" for other in others])
        cautions.append(f"It also makes room for {named}, which would throttle too.")
    for other in _by_hand(brief, changes):
        if other.lane not in changes and other.today and not subject.other_regions:
            mover = "auto scaling" if other.scaling else "anyone"
            cautions.append(
                f"The command has to repeat the {other.lane.operation} capacity, "
                f"{number(other.today.provisioned or 0)}. "
                f"If {mover} has raised that since it was read, put in the new value."
            )
    for lane, (_, likely) in brief.situation.companions.items():
        other = subject.siblings[lane]
        if (limits := changes.get(lane, other.today)) and limits.at_most < likely:
            cautions.append(f"Watch {other.name} afterwards: its limit of {number(limits.at_most)} may be the next.")
    if subject.other_regions and (switching or subject.lane.operation == "write"):
        scaled = " Give auto scaling the same bounds there." if own.scaling else ""
        cautions.append(f"This setting is shared with the replicas in {listed(subject.other_regions)}.{scaled}")
    if subject.scaling and subject.scaling.schedules and own.scaling:
        cautions.append(
            f"The scheduled action {listed(subject.scaling.schedules)} will set the bounds again; change it too."
        )
    if any(sibling.resource and sibling.resource.status == "UPDATING" for sibling in subject.siblings.values()):
        cautions.append("The table was updating, and refuses another change until that ends.")
    return cautions
