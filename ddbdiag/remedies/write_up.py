"""A change of settings as a full remedy: commands, undo, code, price, replay and cautions."""

from collections.abc import Iterator

from ddbdiag.dynamodb.keys import may_have_few_values
from ddbdiag.dynamodb.limits import PARTITION_UNITS
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.iac.code import code_for
from ddbdiag.model.finding import Remedy, Replay
from ddbdiag.model.place import Lane
from ddbdiag.remedies.changes import changes_between
from ddbdiag.remedies.commands import commands, is_set_everywhere
from ddbdiag.remedies.cost import cost
from ddbdiag.remedies.describe import in_words, lane_name, name_change, schedule_in_words
from ddbdiag.remedies.effects import effect_fields, effects
from ddbdiag.remedies.lane_search import LaneSearch
from ddbdiag.remedies.search import Option, SettingsSearch
from ddbdiag.remedies.since import remaining_under, replay_outcome
from ddbdiag.remedies.sizing_input import SizingInput
from ddbdiag.words import counted, dollars, duration, listed, number, sentence, significant_above, uncapitalised

HELD_DOWN = "Not replayed: this table has throttled for a cause that hides its true demand, or that no setting cures."
_FEW_VALUES = {"status", "state", "type", "kind", "category", "priority", "date", "day", "month", "flag", "country"}


def write_up(search: SettingsSearch, lane: Lane | None, option: Option, relieves: SizingInput | None = None) -> Remedy:
    """It is named after its change to `lane`, or if there is none, to another.

    It is held against the whole demand, unless it only `relieves` one incident.
    """
    own = search.lanes[lane if lane and lane in option.changes else next(iter(option.changes))]
    setup, old, new = own.setup, search.today.limits, option.limits
    edits = [
        edit._replace(value=edit.value or -1) if edit.setting == "maximum" else edit
        for edit in changes_between(old, new)
    ]
    name, title = name_change(setup, new[setup.lane])
    switches = option.is_on_demand != search.today.is_on_demand
    others = [] if switches or not lane else [key for key in option.changes if key != setup.lane]
    if others:
        title += f"; also change {counted(len(others), 'other limit')}"
    return Remedy(
        id=name,
        title=title,
        when="lasting",
        detail=" ".join([*_outcome(own, option), *_size(own, new[setup.lane], relieves)]),
        commands=commands(setup, old, new),
        undo=commands(setup, new, old),
        cautions=[
            *_of_other_changes(search, option, others),
            *(_of_switch(search, option) if switches else _of_repeated_capacity(search, option)),
            *_of_scaling(own, new[setup.lane]),
            *_of_other_limits(search, own, option),
            *_of_doubts(own, new[setup.lane]),
        ],
        cost=cost(search, option),
        replay=_replay(search, own, option, relieves),
        **effect_fields(setup, effects(setup, edits, option.changes)),
        **code_for(setup, edits)._asdict(),
    )


def _outcome(own: LaneSearch, option: Option) -> Iterator[str]:
    lane = own.setup.lane
    new = option.limits[lane]
    if option.is_on_demand and own.today.provisioned:
        units = f"{number(new.at_once)} {lane.operation} units a second"
        yield f"The table and its indexes then take sudden traffic, up to {units} at once."
    else:
        yield from (sentence(f"{lane_name(key)} are then {in_words(limits)}") for key, limits in option.changes.items())


def _size(own: LaneSearch, new: Limits, relieves: SizingInput | None) -> Iterator[str]:
    if (relieves or own.demand).open_ended:
        yield "Nothing shows how much callers wanted. This step finds out, since consumption then shows the demand."
    elif relieves and relieves.peak and new.at_once > relieves.peak:
        room = new.at_once / relieves.peak - 1
        yield f"That leaves {room:.0%} of room above a peak of {number(relieves.peak)} units a second."
    elif not relieves and own.demand.trouble != "spikes":
        peak = number(significant_above(own.demand.peak))
        yield f"The highest demand in {duration(own.demand.known_minutes)} was about {peak} units a second."
    if new.scaling and new.at_most > own.today.at_most and not relieves:
        yield "The maximum leaves room for traffic to multiply, and costs nothing until it is used."
    if new.at_most >= new.quota - 1 and own.need > new.quota:
        yield f"The per-table quota of {number(new.quota)} allows no more."
    elif own.today.provisioned and own.need > own.today.provisioned + own.setup.account_room:
        yield "The account's quota allows no more provisioned capacity until AWS raises it."


def _replay(search: SettingsSearch, own: LaneSearch, option: Option, relieves: SizingInput | None) -> Replay:
    if excess := search.quota_excess(option):
        quota = number(excess[0].setup.account_quota)
        return Replay(f"AWS would refuse it: together it passes the account's quota of {quota}.", False)
    if relieves:
        remaining = remaining_under(relieves, option.limits[relieves.setup.lane])
        return replay_outcome("the estimated demand", remaining, relieves.open_ended)
    if any(
        other.demand.trouble == "hidden"
        for key, other in search.lanes.items()
        if key.operation == own.setup.lane.operation
    ):
        return Replay(HELD_DOWN)
    if own.demand.trouble == "spikes":
        return Replay("Not replayed: the metrics do not show the peak.")
    lane, demand = own.setup.lane, f"{duration(own.demand.known_minutes)} of demand"
    before, after = search.today.trials[lane].refused, option.trials[lane].refused
    if own.demand.old_incident_peak > option.limits[lane].at_most:
        return Replay(f"Not enough for the peak of {number(own.demand.old_incident_peak)}.", False)
    if not after and own.demand.earlier_peak > max(own.demand.peak, own.today.at_most, option.limits[lane].at_once):
        earlier = number(own.demand.earlier_peak)
        return Replay(f"On {demand} nothing throttles. An earlier peak of {earlier} would, unless it rises slowly.")
    if not (own.demand.trouble or before or after or own.demand.open_ended):
        return Replay(f"On {demand}, nothing throttles.", True, 0)
    if own.fit and own.fit.understates and not after:
        return Replay(f"On {demand} nothing throttles, but the replay misses much of this table's throttling.")
    return replay_outcome(demand, min(1, after / max(before, 1)), own.demand.open_ended)


def _of_other_changes(search: SettingsSearch, option: Option, others: list[Lane]) -> Iterator[str]:
    """A title has room for one change, and nobody should run the others unawares."""
    if titles := [uncapitalised(name_change(search.lanes[key].setup, option.limits[key])[1]) for key in others]:
        yield f"The commands also {'; '.join(titles)}."


def _of_switch(search: SettingsSearch, option: Option) -> Iterator[str]:
    if option.is_on_demand:
        lanes = search.lanes.values()
        usd = sum(lane.price.on_demand_hour(max(lane.demand.peak, lane.demand.earlier_peak)) for lane in lanes)
        at_peak = f" Traffic that stayed at its peak would cost {dollars(usd)} an hour." if usd >= 0.01 else ""
        yield (
            "Reserved capacity keeps billing after the switch, and nothing limits what an unpaced job can spend."
            + at_peak
        )
    else:
        yield " ".join(_outcome(next(iter(search.lanes.values())), option))
        yield "Set every capacity in the code too: through Terraform, a switch can land on one unit."
    yield "A table can switch to on-demand four times in 24 hours, and back at any time."


def _of_repeated_capacity(search: SettingsSearch, option: Option) -> Iterator[str]:
    """UpdateTable has to carry both directions."""
    for (index, operation), new in option.changes.items():
        other = search.lanes[Lane(index, "read" if operation == "write" else "write")]
        is_by_hand = new.provisioned != search.today.limits[Lane(index, operation)].provisioned
        if (
            is_by_hand
            and not other.setup.has_overrides
            and option.limits[other.setup.lane].provisioned == other.today.provisioned
        ):
            yield (
                f"The command has to repeat the {other.setup.lane.operation} capacity of {other.setup.name}, "
                f"{number(other.today.provisioned or 0)}. If {'auto scaling' if other.today.scaling else 'anyone'} "
                "has raised that since it was read, put in the new value."
            )


def _of_scaling(own: LaneSearch, new: Limits) -> Iterator[str]:
    if not (scaler := new.scaling):
        return
    if own.today.scaling and own.today.scaling.suspended and not scaler.suspended:
        yield "Someone suspended auto scaling. Check that no migration or freeze depends on that."
    if new.schedules and not own.today.schedules:
        timetable = next(candidate.timetable for candidate in own.candidates if candidate.limits == new)
        yield f"{schedule_in_words(new, timetable)} Move the time if the peaks follow daylight saving."
    elif new.schedules == own.today.schedules != () and scaler != own.today.scaling and not scaler.pauses_schedules:
        actions = listed([action.name for action in new.schedules])
        yield f"A scheduled action will set the bounds again, so change {actions} too."


def _of_other_limits(search: SettingsSearch, own: LaneSearch, option: Option) -> Iterator[str]:
    setup, new = own.setup, option.limits[own.setup.lane]
    for key, other in search.lanes.items():
        if (
            other is not own
            and key.operation == setup.lane.operation == "write"
            and option.limits[key].at_most < other.demand.peak
        ):
            most = number(option.limits[key].at_most)
            yield f"Watch {other.setup.name} afterwards: its limit of {most} may be the next."
    if setup.shared_with or (setup.other_regions and option.is_on_demand != search.today.is_on_demand):
        by_region = (
            " Give auto scaling the same bounds there." if new.scaling and not is_set_everywhere(setup, new) else ""
        )
        yield f"This setting is shared with the replicas in {listed(setup.other_regions)}.{by_region}"


def _of_doubts(own: LaneSearch, new: Limits) -> Iterator[str]:
    setup = own.setup
    if own.today.maximum and not new.maximum:
        yield "Nothing then stops a runaway job from spending. Set a billing alarm first."
    if new.provisioned and new.at_once > own.today.at_once and setup.observed.quota_use_unknown:
        yield (
            "How much of the account's capacity quota the other tables take could not be read. If AWS refuses this, "
            "run ddbdiag on all tables, or switch to on-demand."
        )
    attributes, partition = (
        setup.resource.partition_key if setup.resource else [],
        PARTITION_UNITS[setup.lane.operation],
    )
    if may_have_few_values(attributes, _FEW_VALUES) and min(new.at_most, own.need) > partition:
        yield (
            f"Its partition key, {' + '.join(attributes)}, may have few values, and one partition serves "
            f"{number(partition)} units a second at most. If one value takes most of the traffic, throttling will go "
            "on there."
        )
    if new.warm > own.today.effective_warm and own.demand.trouble:
        yield "Pre-warming cannot be undone, and the peak is an estimate."
