"""What a plan does to a lane that a rule might object to, each with the change that is to blame."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ddbdiag.model.changes import Change, ChangeKind, ToolAdvice
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.plan.corrections import Correction, correct
from ddbdiag.plan.demand import MinuteDemand, with_earlier_peak
from ddbdiag.plan.planned_lane import PlannedLane
from ddbdiag.plan.quotas import QuotaBreach
from ddbdiag.plan.trial import Trial

MAX_SCALING_TARGET = 90


@dataclass(eq=False)
class PlanConcern:
    """`trial` is None where no limit is at issue. `has_throttled` is that today's settings really fell short.

    `is_released` is that it gets writes which another lane of the table has held back until now.
    """

    lane: PlannedLane
    demand: MinuteDemand
    trial: Trial | None
    named: tuple[ChangeKind, Change] | None = None
    has_throttled: bool = False
    is_released: bool = False
    table_in_use: bool = False
    breach: QuotaBreach | None = None

    @property
    def setup(self) -> LaneSetup:
        return self.lane.setup

    @property
    def is_estimated(self) -> bool:
        """Whether throttling held its consumption below its demand."""
        return self.has_throttled or self.is_released

    @cached_property
    def today(self) -> Trial | None:
        return None if self.lane.is_new else Trial(self.lane, self.demand)

    @cached_property
    def is_worse(self) -> bool:
        return bool(self.trial and self.lane.may_tighten and self.trial.is_worse_than(self.today))

    @cached_property
    def falls_short(self) -> bool:
        """Whether it fails the demand, as today's settings may too. That counts only for real or expected demand."""
        return bool(self.trial and (self.is_estimated or self.demand.surge > 1) and self.trial.is_worse_than(None))

    @property
    def must_carry_all(self) -> bool:
        """Otherwise it is enough to do no worse than today."""
        return self.demand.surge > 1 or (self.falls_short and not self.is_worse)

    @property
    def does_harm(self) -> bool:
        """Whether something is lost or refused, as opposed to a margin that shrinks."""
        return not self.trial or ((self.is_worse or self.falls_short) and bool(self.trial.refused.any()))

    @cached_property
    def least(self) -> Correction | None:
        """The setting that is most to blame, with the least value that would do."""
        if not self.trial or not (self.is_worse or self.falls_short):
            return None
        corrections, _, works = correct(self.trial, None if self.must_carry_all else self.today)
        if not corrections:
            return None
        return corrections[-1] if works else corrections[-1]._replace(units=None)

    @cached_property
    def change(self) -> Change | None:
        if self.named:
            return self.named[1]
        if self.least and self.least.in_plan:
            return self.least.change
        changes = [change for change in self.lane.changes if change.value != self.lane.today.values.get(change.key)]
        return next(iter(changes or self.lane.changes), self.least.change if self.least else None)

    @cached_property
    def kind(self) -> ChangeKind:
        if self.named:
            return self.named[0]
        if self.lane.is_new:
            return "index-added"
        today, capacity = self.lane.today, self.lane.change_of("capacity")
        if self.lane.planned.on_demand:
            return "limit"
        if today.on_demand and (not capacity or (capacity.is_default and capacity.value == 1)):
            return "one-unit"
        return self._kind_under_scaling(capacity) if today.scales else "limit"

    def _kind_under_scaling(self, capacity: Change | None) -> ChangeKind:
        assert self.trial
        planned = self.trial.settings
        if planned.scales:
            return "capacity-reset" if capacity and self.change == capacity else "limit"
        return "limit" if capacity or planned.schedules else "scaling-stopped"

    @cached_property
    def tool_advice(self) -> ToolAdvice:
        return self.lane.front_end.advice(self.kind, self.change, self.lane.of_table) if self.change else ToolAdvice()

    @property
    def items_lost(self) -> int | None:
        """None where DescribeTable gave no count. A global table's are counted in the Region of the change."""
        if self.kind not in ("table-deleted", "table-replaced") or not self.change:
            return 0
        if self.change.retained or self.change.inherited:
            return 0
        table = self.setup.table.settings.resource(None) if self.setup.table.settings else None
        return table.item_count if table else None

    @cached_property
    def idle_minutes(self) -> float | None:
        """Since its last traffic. None if it had none."""
        busy = np.flatnonzero(self.demand.rates)
        return len(self.demand.rates) - 1 - int(busy[-1]) if busy.size else None


def concerns_of(
    lanes: Mapping[Lane, PlannedLane],
    demands: Mapping[Lane, MinuteDemand],
    throttled: set[Lane],
    breaches: Mapping[PlannedLane, QuotaBreach],
) -> Iterator[PlanConcern]:
    """`demands` lacks the lanes whose traffic is not known."""
    judged = [(planned, demands[lane]) for lane, planned in lanes.items() if lane in demands]
    longer = {lane: with_earlier_peak(lane, demand) for lane, demand in judged}
    yield from _removals(list(longer.items()))
    for lane, demand in judged:
        if (refusal := _refusal(lane)) and (refusal.operation or lane.setup.lane == Lane(None, "write")):
            yield PlanConcern(lane, demand, None, ("deploy-refused", refusal))
            if refusal.is_table_wide:  # otherwise the table has changed by the time that its auto scaling fails
                return
    yield from _changed_limits(judged, longer, throttled, breaches)


def _refusal(lane: PlannedLane) -> Change | None:
    """By the tool, or by auto scaling."""
    bound, target = lane.change_of("scaling-minimum", "scaling-maximum"), lane.change_of("scaling-target")
    minimum, maximum = lane.planned.units("scaling-minimum"), lane.planned.units("scaling-maximum")
    if refused := lane.change_of("refused"):
        return refused
    if bound and minimum and maximum and minimum > maximum:
        return bound._replace(setting="refused", value="the minimum of its auto scaling is above the maximum")
    if target and isinstance(target.value, int) and target.value > MAX_SCALING_TARGET:
        return target._replace(setting="refused", value=f"auto scaling takes no target above {MAX_SCALING_TARGET}%")
    return None


def _changed_limits(
    judged: list[tuple[PlannedLane, MinuteDemand]],
    longer: Mapping[PlannedLane, MinuteDemand],
    throttled: set[Lane],
    breaches: Mapping[PlannedLane, QuotaBreach],
) -> Iterator[PlanConcern]:
    releases_writes = any(_lets_more_writes_through(*pair) for pair in judged if pair[0].setup.lane in throttled)
    for lane, demand in judged:
        is_released = releases_writes and lane.setup.lane.operation == "write"
        if lane.can_be_replayed and not lane.unknown and (lane.changes or is_released or demand.surge > 1):
            concern = PlanConcern(lane, demand, None, None, lane.setup.lane in throttled, is_released)
            yield from _limit_concerns(concern, longer[lane], breaches.get(lane))
        if build := _new_partition_key(lane):
            yield PlanConcern(lane, demand, None, ("index-key", build))


def _limit_concerns(untried: PlanConcern, longer: MinuteDemand, breach: QuotaBreach | None) -> Iterator[PlanConcern]:
    lane, demand, changes = untried.lane, untried.demand, untried.lane.changes
    if breach:
        yield PlanConcern(lane, demand, Trial(lane, demand, changes), ("above-quota", breach.change), breach=breach)
    if losses := _scaling_losses(lane):
        yield PlanConcern(lane, demand, Trial(lane, demand, changes), ("scaling-lost", losses[0]))
        changes = [change for change in changes if change not in losses]  # or it would be told twice
    demands = (
        replace(own, comes_at=at) for own in dict.fromkeys((longer, demand)) for at in (None, *lane.turning_points)
    )
    ahead = [replace(untried, demand=later, trial=Trial(lane, later, changes)) for later in demands]
    worse = next((concern for concern in ahead if concern.is_worse), None)
    yield worse or next((concern for concern in ahead if concern.falls_short), ahead[0])


def _new_partition_key(lane: PlannedLane) -> Change | None:
    """The build of an index on a key that has not yet shown how it spreads the writes."""
    build, resource = lane.change_of("index-build"), lane.setup.resource
    if not (build and lane.is_built and lane.setup.lane.operation == "write"):
        return None
    return None if resource and tuple(resource.partition_key) == build.partition_key else build


def _lets_more_writes_through(lane: PlannedLane, demand: MinuteDemand) -> bool:
    """A write needs room in the table and in every index, so the tightest of them has hidden the others."""
    if lane.setup.lane.operation != "write" or lane.unknown or not lane.changes:
        return False
    return bool(lane.removal) or Trial(lane, demand).is_worse_than(Trial(lane, demand, lane.changes))


def _removals(judged: list[tuple[PlannedLane, MinuteDemand]]) -> Iterator[PlanConcern]:
    """One for each resource that goes. An index's writes are its table's, so only its reads show that it is needed."""
    in_use = any(demand.peak for _, demand in judged)

    def need(pair: tuple[PlannedLane, MinuteDemand]) -> tuple[bool, bool, float]:
        lane, demand = pair
        return bool(demand.peak), lane.setup.lane.index_name is None, float(demand.rates.sum())

    by_removal = defaultdict(list)
    for lane, demand in judged:
        if lane.removal:
            by_removal[lane.removal].append((lane, demand))
    for removal, own in by_removal.items():
        reads = [(lane, demand) for lane, demand in own if lane.setup.lane.operation == "read"]
        if candidates := reads if removal[1].index_name or any(demand.peak for _, demand in reads) else own:
            yield PlanConcern(*max(candidates, key=need), None, removal, table_in_use=in_use)


def _scaling_losses(lane: PlannedLane) -> list[Change]:
    """The deletions that take away a part of auto scaling which the plan shows as staying or coming."""
    deletions = [change for change in lane.changes if change.undoes or change.setting == "scaling-removed"]
    spared = lane.today.with_changes(change for change in lane.changes if change not in deletions)
    loses = any(spared.named(part).keys() - lane.planned.named(part).keys() for part in ("scaling-target", "schedule"))
    return deletions if loses or any(change.undoes for change in deletions) else []
