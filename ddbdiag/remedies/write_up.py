"""A proposal as a full remedy: commands, undo, price, replay and cautions."""

import re
from dataclasses import replace
from typing import NamedTuple

from ddbdiag.dynamodb.limits import PARTITION_UNITS, throttle_metric
from ddbdiag.dynamodb.prices import PriceOverrides
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.iac.code import code_for
from ddbdiag.model.finding import Cost, Remedy, Replay
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.remedies.changes import changes_between
from ddbdiag.remedies.commands import commands
from ddbdiag.remedies.cost import cost
from ddbdiag.remedies.effects import NEW_QUOTA, deployment, effects
from ddbdiag.remedies.replays import Replayer
from ddbdiag.remedies.sizing import Proposal, RemedyInput, added_capacity, allowed, settable_by_hand
from ddbdiag.remedies.sizing_input import SizingInput
from ddbdiag.words import listed, number

_FEW_VALUES = {"status", "state", "type", "kind", "category", "priority", "date", "day", "month", "flag", "country"}


def verify_text(sizing: SizingInput) -> str:
    metric = throttle_metric(sizing.setup.lane.operation, sizing.limit)
    return f"{metric} on {sizing.setup.name} should be zero. CloudWatch runs about three minutes behind."


class WrittenUp(NamedTuple):
    """`limits` are the lane's own afterwards, and `minutes` is roughly how long they take to act."""

    remedy: Remedy
    limits: Limits
    minutes: float


def write_up(
    name: str, proposal: Proposal, inputs: RemedyInput, replayer: Replayer, prices: PriceOverrides
) -> WrittenUp:
    setup, own = inputs.setup, proposal.own
    old = setup.table_today
    changes = proposal.changes | ({} if own else _other_sides(inputs, proposal))
    edits = [] if own else changes_between(old, old | changes)
    edits = [edit._replace(value=edit.value or -1) if edit.setting == "maximum" else edit for edit in edits]
    follow = [own.effect] if own else effects(setup, edits, changes)

    def distinct(field: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (getattr(effect, field) for effect in follow))))

    asks_aws, replay = NEW_QUOTA in follow and bool(own), replayer.outcome((old | changes)[setup.lane])
    sizes = {lane: new.at_once for lane, new in changes.items() if new.provisioned}
    if asks_aws:
        replay = Replay("Not replayed: it changes nothing until AWS grants it.")
    elif proposal.no_replay:
        replay = Replay(proposal.no_replay)
    elif added_capacity(setup, sizes) > setup.account_room:
        replay = Replay(
            f"AWS would refuse it: together it passes the account's quota of {number(setup.account_quota)}.", False
        )
    remedy = Remedy(
        id=name,
        title=proposal.title,
        when=proposal.when,
        detail=proposal.detail,
        commands=own.commands if own else commands(setup, old, old | changes),
        undo=own.undo if own else commands(setup, old | changes, old),
        undo_note=" ".join(distinct("undo_note")),
        cautions=[*proposal.cautions, *([] if own else _cautions(inputs, changes, proposal.makes_room_nearby))],
        takes=" ".join(distinct("takes")),
        reverted_by=" ".join(dict.fromkeys(effect.reverted_by or deployment(setup) for effect in follow)),
        **code_for(setup, edits)._asdict(),
        verify=verify_text(inputs.sizing),
        cost=Cost("Asking is free. The capacity is paid for once it is used.")
        if asks_aws
        else cost(setup, changes, prices),
        replay=replay,
    )
    return WrittenUp(remedy, (old | changes)[setup.lane], max((effect.minutes for effect in follow), default=0))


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


def _cautions(inputs: RemedyInput, changes: dict[Lane, Limits], makes_room_nearby: bool) -> list[str]:
    setup, cautions = inputs.setup, []
    own = changes.get(setup.lane, inputs.today)
    switching = inputs.today.provisioned and not own.provisioned
    others = [setup.siblings[lane] for lane in changes if lane != setup.lane]
    if makes_room_nearby and others and setup.lane in changes and not switching:
        named = listed([f"{other.lane.operation}s on {other.name}" for other in others])
        cautions.append(f"It also makes room for {named}, which would throttle too.")
    for other in _by_hand(inputs, changes):
        if other.lane not in changes and other.today and not setup.has_overrides:
            mover = "auto scaling" if other.scaling else "anyone"
            cautions.append(
                f"The command has to repeat the {other.lane.operation} capacity of {other.name}, "
                f"{number(other.today.provisioned or 0)}. "
                f"If {mover} has raised that since it was read, put in the new value."
            )
    for lane, (_, likely) in inputs.sizing.companions.items():
        other = setup.siblings[lane]
        if (limits := changes.get(lane, other.today)) and limits.at_most < likely:
            cautions.append(f"Watch {other.name} afterwards: its limit of {number(limits.at_most)} may be the next.")
    if setup.shared_with or (switching and setup.other_regions):
        scaled = " Give auto scaling the same bounds there." if own.scaling else ""
        cautions.append(f"This setting is shared with the replicas in {listed(setup.other_regions)}.{scaled}")
    kept = [action.name for action in own.schedules if action in inputs.today.schedules]
    if kept and own.scaling and own.scaling != inputs.today.scaling and not own.scaling.pauses_schedules:
        cautions.append(f"A scheduled action will set the bounds again, so change {listed(kept)} too.")
    if own.provisioned and own.at_once > inputs.today.at_once and setup.observed.quota_use_unknown:
        cautions.append(
            "How much of the account's capacity quota the other tables take could not be read. If AWS refuses this, "
            "run ddbdiag on all tables, or switch to on-demand."
        )
    key, partition = setup.resource.partition_key if setup.resource else [], PARTITION_UNITS[setup.lane.operation]
    if key and all(map(_may_have_few_values, key)) and min(own.at_most, inputs.need) > partition:
        cautions.append(
            f"Its partition key, {' + '.join(key)}, may have few values, and one partition serves {number(partition)} "
            "units a second at most. If one value takes most of the traffic, throttling will go on there."
        )
    if own.warm > inputs.today.warm and not switching and (estimate := inputs.sizing.peak_range):
        low, high = map(number, estimate)
        spread = f"at least {low}" if inputs.sizing.open_ended else f"between {low} and {high}"
        cautions.append(f"Pre-warming cannot be undone, and the peak is only known to be {spread} units a second.")
    return cautions


def _may_have_few_values(attribute: str) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", attribute)] or [""]
    return words[-1] in _FEW_VALUES or words[0] in ("is", "has")
