"""What every proposal works from, and the two ways of making a lane carry more."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ddbdiag.dynamodb.limits import USUAL_SCALING_TARGET
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.remedies.effects import Effect
from ddbdiag.remedies.sizing_input import Needs, SizingInput, rounded_up
from ddbdiag.words import number

ACCOUNT_FULL = "the account's quota of provisioned capacity allows no more until AWS raises it."


class OwnSteps(NamedTuple):
    commands: list[str]
    undo: list[str]
    effect: Effect


@dataclass
class Proposal:
    """`changes` gives the commands, unless the step is no change of limits and brings its `own`."""

    title: str
    when: Literal["now", "lasting"]
    detail: str
    changes: dict[Lane, Limits]
    cautions: list[str] = field(default_factory=list)
    own: OwnSteps | None = None
    no_replay: str = ""
    makes_room_nearby: bool = True  # as against other lanes that are changed in their own right


@dataclass
class RemedyInput:
    """What a proposal works from. `need` is the sized demand with its headroom, or 0 where it is not known."""

    sizing: SizingInput
    today: Limits
    needs: Needs

    @property
    def setup(self) -> LaneSetup:
        return self.sizing.setup

    @property
    def need(self) -> int:
        return self.needs.get(self.setup.lane, 0) if self.sizing.peak else 0

    def the(self, setting: str) -> str:
        """As in "the table's write capacity"."""
        index, operation = self.setup.lane
        return f"the {operation} {setting} of index {index}" if index else f"the table's {operation} {setting}"

    def amounts_to(self, units: int) -> str:
        """What a setting of `units` amounts to."""
        peak, (low, _) = self.sizing.peak or 1, self.sizing.peak_range or (0, 0)
        if units >= self.need and self.sizing.open_ended:
            return (
                f"The demand is at least {number(low)} units a second, and nothing shows how much more. This step "
                "finds out: once throttling stops, consumption is the true demand."
            )
        if units >= self.need:
            return f"That leaves {units / peak - 1:.0%} of room above a peak of {number(peak)} units a second."
        if units >= self.today.quota - 1:
            return f"That is as far as the per-table quota of {number(self.today.quota)} allows."
        return f"The peak is about {number(peak)}, but {ACCOUNT_FULL}"

    def lift(self, change: Callable[[LaneSetup, int], Limits]) -> dict[Lane, Limits]:
        """Apply a change to this lane and to those that would throttle next. Empty if this lane needs none."""
        own = change(self.setup, self.need) if self.need else self.today
        return {} if own == self.today else {self.setup.lane: own} | self.lift_companions(change)

    def lift_companions(self, change: Callable[[LaneSetup, int], Limits]) -> dict[Lane, Limits]:
        siblings = self.setup.siblings
        changed = {lane: change(siblings[lane], self.needs.get(lane, 0)) for lane in self.sizing.short_companions()}
        return {lane: limits for lane, limits in changed.items() if limits != siblings[lane].today}

    def only(self, **settings: object) -> dict[Lane, Limits]:
        return {self.setup.lane: replace(self.today, **settings)}  # type: ignore[arg-type]


def allowed(setup: LaneSetup, units: float) -> int:
    """A provisioned capacity within both quotas, and never below today's."""
    assert setup.today and setup.today.provisioned
    today = setup.today.provisioned
    return max(today, min(rounded_up(units), setup.today.quota, today + setup.account_room))


def allowed_maximum(setup: LaneSetup, units: float) -> int:
    """A scaling maximum provisions nothing, so only the table's quota bounds it."""
    assert setup.today
    return max(setup.today.provisioned or 0, min(rounded_up(units), setup.today.quota))


def reaching(setup: LaneSetup, scaler: Autoscaler, units: float) -> Autoscaler:
    """With a maximum that lets it serve `units` and still keep its target."""
    return replace(scaler, maximum=max(scaler.maximum, allowed_maximum(setup, 100 * units / (scaler.target or 100))))


def settable_by_hand(setup: LaneSetup) -> bool:
    """UpdateTable carries both directions, so raising a global table's writes would reset its replicas' reads."""
    shared = setup.lane.operation == "write" and setup.has_overrides
    return bool(
        setup.today and setup.today.provisioned and setup.table.scaling is not None and not setup.scaling and not shared
    )


def with_room(setup: LaneSetup, units: int) -> Limits:
    """Able to reach `units`, given time."""
    assert setup.today
    today, scaler = setup.today, setup.today.scaling
    if scaler and scaler.active:
        return replace(today, scaling=reaching(setup, scaler, units))
    return ready(setup, units)


def ready(setup: LaneSetup, units: int) -> Limits:
    """Able to serve `units` at once, by whichever setting governs the lane."""
    assert setup.today
    today, scaler = setup.today, setup.today.scaling
    if today.provisioned is None:
        return replace(today, warm=max(today.warm, min(units, today.at_most)))
    if scaler:
        minimum = max(scaler.minimum, min(units, allowed(setup, units)))
        if minimum == scaler.minimum:
            return today
        return replace(today, scaling=reaching(setup, replace(scaler, minimum=minimum), minimum))
    if setup.table.scaling is None or units <= today.provisioned:
        return today
    if settable_by_hand(setup):
        return replace(today, provisioned=allowed(setup, units))
    return replace(
        today, scaling=Autoscaler(allowed(setup, units), allowed_maximum(setup, 2 * units), USUAL_SCALING_TARGET)
    )


def added_capacity(setup: LaneSetup, sizes: dict[Lane, int]) -> int:
    """What these sizes add to the account's provisioned capacity, in this lane's direction."""
    todays = {lane: setup.siblings[lane].today for lane in sizes if lane.operation == setup.lane.operation}
    return sum(max(0, sizes[lane] - today.provisioned) for lane, today in todays.items() if today and today.provisioned)
