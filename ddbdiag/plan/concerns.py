"""What a plan does to a lane that a rule might object to, each with the edit that is to blame."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Literal

import numpy as np

from ddbdiag.model.changes import Change
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.plan.corrections import Correction, correct
from ddbdiag.plan.minutes import MinuteDemand
from ddbdiag.plan.planned_lane import PlannedLane, Removal
from ddbdiag.plan.quotas import QuotaBreach
from ddbdiag.plan.trial import Trial

ChangeKind = (
    Removal
    | Literal["scaling-lost", "scaling-stopped", "one-unit", "capacity-reset", "index-added", "above-quota", "limit"]
)


@dataclass(eq=False)
class PlanConcern:
    """`trial` is None for a lane that goes away. `has_throttled` is that today's settings really fell short.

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

    @cached_property
    def least(self) -> Correction | None:
        """The setting that is most to blame, with the least value that would do."""
        if not self.trial or not (self.is_worse or self.falls_short):
            return None
        corrections, _, works = correct(self.trial, None if self.must_carry_all else self.today)
        return next((it if works else it._replace(units=None) for it in reversed(corrections)), None)

    @cached_property
    def edit(self) -> Change | None:
        if self.named:
            return self.named[1]
        if self.least and self.least.in_plan:
            return self.least.edit
        edits = [edit for edit in self.lane.edits if edit.value != self.lane.today.values.get(edit.key)]
        return next(iter(edits or self.lane.edits), self.least.edit if self.least else None)

    @cached_property
    def kind(self) -> ChangeKind:
        lane, capacity = self.lane, self.lane.edit_of("capacity")
        if self.named:
            return self.named[0]
        assert self.trial
        if lane.is_new:
            return "index-added"
        if lane.today.on_demand and not lane.planned.on_demand and not lane.planned.units("capacity"):
            return "one-unit"
        if lane.today.scales and self.trial.settings.scales and capacity and self.edit == capacity:
            return "capacity-reset"
        if lane.today.scales and not (self.trial.settings.scales or lane.planned.on_demand or capacity):
            return "limit" if self.trial.settings.timetables else "scaling-stopped"
        return "limit"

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
    yield from _removals(judged)
    releases_writes = any(_lets_more_writes_through(*pair) for pair in judged if pair[0].setup.lane in throttled)
    for lane, demand in judged:
        has_throttled = lane.setup.lane in throttled
        is_released = releases_writes and lane.setup.lane.operation == "write"
        if not lane.can_be_replayed or lane.unknown or not (lane.edits or is_released or demand.surge > 1):
            continue
        edits = lane.edits
        if breach := breaches.get(lane):
            yield PlanConcern(lane, demand, Trial(lane, demand, edits), ("above-quota", breach.edit), breach=breach)
        if losses := _scaling_losses(lane):
            yield PlanConcern(lane, demand, Trial(lane, demand, edits), ("scaling-lost", losses[0]))
            edits = [edit for edit in edits if edit not in losses]  # or it would be told twice
        demands_ahead = (replace(demand, comes_at=at) for at in (None, *lane.turning_points))
        ahead = [
            PlanConcern(lane, it, Trial(lane, it, edits), None, has_throttled, is_released) for it in demands_ahead
        ]
        yield next(chain((it for it in ahead if it.is_worse), (it for it in ahead if it.falls_short)), ahead[0])


def _lets_more_writes_through(lane: PlannedLane, demand: MinuteDemand) -> bool:
    """A write needs room in the table and in every index, so the tightest of them has hidden the others."""
    if lane.setup.lane.operation != "write" or lane.unknown or not lane.edits:
        return False
    return bool(lane.removal) or Trial(lane, demand).is_worse_than(Trial(lane, demand, lane.edits))


def _removals(judged: list[tuple[PlannedLane, MinuteDemand]]) -> Iterator[PlanConcern]:
    """One for each resource that goes. An index's writes are its table's, so only its reads show that it is needed."""
    in_use = any(demand.peak for _, demand in judged)

    def need(pair: tuple[PlannedLane, MinuteDemand]) -> tuple[bool, bool, float]:
        lane, demand = pair
        return bool(demand.peak), lane.setup.lane.index_name is None, float(demand.rates.sum())

    for removal in dict.fromkeys(lane.removal for lane, _ in judged if lane.removal):
        own = [(lane, demand) for lane, demand in judged if lane.removal == removal]
        reads = [(lane, demand) for lane, demand in own if lane.setup.lane.operation == "read"]
        if candidates := reads if removal[1].index_name or any(demand.peak for _, demand in reads) else own:
            yield PlanConcern(*max(candidates, key=need), None, removal, table_in_use=in_use)


def _scaling_losses(lane: PlannedLane) -> list[Change]:
    """The deletions that take away a part of auto scaling which the plan shows as staying or coming."""
    deletions = [edit for edit in lane.edits if edit.undoes or edit.setting == "scaling-removed"]
    spared = lane.today.edited(edit for edit in lane.edits if edit not in deletions)
    loses = any(spared.named(it).keys() - lane.planned.named(it).keys() for it in ("scaling-target", "schedule"))
    return deletions if loses or any(edit.undoes for edit in deletions) else []
