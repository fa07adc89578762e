"""One lane while it runs: its limits, its burst credit, its auto scaling, and the record of what happened."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from ddbdiag.dynamodb import limits
from ddbdiag.dynamodb.limits import Limit, Operation
from ddbdiag.simulator.arrivals import Floats
from ddbdiag.simulator.callers import SimulatedCaller, SimulatedWork, callers_of
from ddbdiag.simulator.spec import FOREVER, ChangeSpec, IndexSpec, TableSpec

CAP_BURST_SECONDS = 20
WARM_GROWTH_MINUTES = 30
SCALE_IN_MARGIN = 20
# A build slows down before it takes everything.
LEAST_LEFT_BY_BUILD = 0.05

Trigger = Literal["high", "low", "schedule", "person"]
ByMinute = dict[int, float]


class ScalingRecord(NamedTuple):
    minute: int
    trigger: Trigger
    outcome: Literal["done", "failed", "at-maximum", "bounds"]
    capacity: int
    bounds: tuple[int, int]


class Limiter:
    """It gets `fanout` units for each unit from `sources`: its own `callers`, or for an index's writes the table's.

    A minute that `consumed` lacks had only the usual traffic.
    """

    def __init__(
        self, table: TableSpec, index: IndexSpec | None, operation: Operation, table_writes: "Limiter | None" = None
    ) -> None:
        self.index, self.operation, self.quota = index, operation, table.quota
        self.name = index.name if index else None
        self.lane = lane = table.lane(self.name, operation)
        self.callers: list[SimulatedCaller]
        self.sources: list[SimulatedCaller]
        if index and table_writes:
            self.callers, self.sources = [], table_writes.callers
            self.fanout, self.hot_share, self.build_rate = index.fanout, index.hot_share, index.build_rate
        else:
            self.callers = self.sources = callers_of(table, self.name, operation)
            self.fanout, self.hot_share, self.build_rate = 1, 0, 0
        self.rate = self.peak = 0.0
        self.daily = self.rough = False
        for source in self.sources:
            self.rate += self.fanout * source.spec.rate
            self.peak += self.fanout * source.arrivals.peak
            self.daily |= source.spec.daily > 0
            self.rough |= source.spec.roughness > 0
        self.created, self.built = index.backfill if index and index.backfill else (table.created, table.created)
        self.partition = lane.partition or limits.PARTITION_UNITS[operation]
        self.on_demand, self.scaling = table.on_demand, lane.scaling
        self.capacity, self.warm = self._starting_levels()
        self.credit, self.backlog = math.inf, 0.0
        self.minutes_over = 0
        self.recent_lows: list[float] = []
        self.pending: tuple[int, int] | None = None
        self.warming: tuple[int, int] | None = None
        # The provisioned capacity and the cap from each minute on, zero where not set.
        self.history: list[tuple[int, int, int]] = []
        self.activities: list[ScalingRecord] = []
        self.consumed: ByMinute = {}
        self.refused: ByMinute = {}
        self.events: defaultdict[Limit | None, ByMinute] = defaultdict(dict)
        self.building = self.built > self.created
        self._update_limits(-FOREVER)
        # The share of the usual traffic that passed before the first minute that is run.
        self.early_share = self.sustained / self.rate if self.rate > self.sustained else 1

    def _starting_levels(self) -> tuple[int, int]:
        """The capacity and the warm throughput: those of the spec, or else enough for the usual traffic."""
        lane, scaling = self.lane, self.scaling
        percent_used = (scaling.target or limits.USUAL_SCALING_TARGET) if scaling else 50
        capacity = lane.capacity or max(5, math.ceil(100 * self.peak / percent_used))
        if self.on_demand:
            reached = max(limits.NEW_TABLE_WARM_UNITS[self.operation], min(self.quota, math.ceil(2 * self.peak)))
            return capacity, lane.warm or max(reached, lane.capacity or 0)
        if scaling:
            capacity = min(max(capacity, scaling.minimum), scaling.maximum)
        return capacity, lane.warm or capacity

    def _update_limits(self, minute: int) -> None:
        """Work out the limits after any setting has moved."""
        cap = self.lane.maximum or 0
        hard: list[tuple[float, Limit]] = [
            (self.partition / self.hot_share if self.hot_share else math.inf, "key-range")
        ]
        self.refill_limit: Limit = "maximum" if self.on_demand else "provisioned"
        if self.on_demand:
            hard += [(self.quota, "quota"), (self.warm, "key-range")]
            self.refill, seconds = cap or math.inf, CAP_BURST_SECONDS
        else:
            self.refill, seconds = self.capacity, limits.BURST_SECONDS
            self.warm = max(self.warm, self.capacity)
        if self.building:
            self.refill = max(self.refill - self.build_rate, LEAST_LEFT_BY_BUILD * self.refill)
        self.hard = min(hard, key=lambda limit: limit[0])
        self.sustained = min(self.refill, self.hard[0])
        self.buffer = self.sustained * self.index.buffer_seconds if self.index else 0
        self.full = self.refill * (self.lane.burst_seconds or seconds)
        self.credit = min(self.credit, self.full)
        self.history.append((minute, 0, cap) if self.on_demand else (minute, self.capacity, 0))

    def room(self) -> tuple[float, Limit]:
        """What could pass in this second, and the limit that stops more."""
        available = self.credit + self.refill
        return (available, self.refill_limit) if available < self.hard[0] else self.hard

    def spend(self, units: float, seconds: int = 1) -> None:
        credit = self.credit + self.refill * seconds - units
        self.credit = credit if credit < self.full else self.full

    def count(self, minute: int, limit: Limit | None, events: float) -> None:
        if events >= 0.5:
            self.events[limit][minute] = self.events[limit].get(minute, 0) + math.floor(events + 0.5)

    def work(self, caller: SimulatedCaller, low: int, high: int) -> SimulatedWork:
        return caller.work(low, high, next(iter(self.consumed), FOREVER), self.early_share)

    def units(self, low: int, high: int) -> Floats:
        """What passed in each minute."""
        units = np.zeros(high - low)
        for source in self.sources:
            units += self.fanout * source.arrivals.usual(low, high)
        units[: max(0, next(iter(self.consumed), FOREVER) - low)] *= self.early_share
        if self.consumed:
            minutes, values = np.fromiter(self.consumed, int), np.fromiter(self.consumed.values(), float)
            start, end = np.searchsorted(minutes, (low, high))
            units[minutes[start:end] - low] = values[start:end]
        return units

    def capacity_before(self, minute: int) -> int:
        """Zero in on-demand mode."""
        return next(capacity for since, capacity, _ in reversed(self.history) if since < minute)

    @property
    def tracks_target(self) -> bool:
        return bool(self.scaling and self.scaling.target and not self.on_demand)

    @property
    def is_never_idle(self) -> bool:
        """Whether the usual traffic alone makes things happen, or a caller has yet to get over a refusal."""
        if self.peak > self.sustained or ((self.daily or self.rough) and self.tracks_target):
            return True
        return not all(caller.can_pass(caller.arrivals.peak) for caller in self.callers)

    @property
    def is_idle(self) -> bool:
        return self.credit >= self.full and not (self.backlog or self.pending or self.warming or self.is_never_idle)

    def is_target_of(self, change: ChangeSpec) -> bool:
        return (change.index, change.operation) == (self.name, self.operation)

    def planned_actions(self, table: TableSpec, earliest: int, until: int) -> Iterator[tuple[int, Callable[[], None]]]:
        """What is to be done to it at the start of which minute."""
        for change in filter(self.is_target_of, table.changes):
            yield change.at, partial(self._set_capacity, change.at, change.capacity or self.capacity)

    def _set_capacity(self, minute: int, capacity: int) -> None:
        self.capacity = capacity
        self._update_limits(minute)

    def _scale(self, minute: int, wanted: int, trigger: Trigger) -> None:
        assert self.scaling
        bounds = self.scaling.minimum, self.scaling.maximum
        capacity = min(max(wanted, bounds[0]), bounds[1])
        if capacity != self.capacity:
            self.activities.append(ScalingRecord(minute, trigger, "done", capacity, bounds))
            self._set_capacity(minute, capacity)
        elif wanted > bounds[1] and not (self.activities and self.activities[-1].outcome == "at-maximum"):
            self.activities.append(ScalingRecord(minute, trigger, "at-maximum", capacity, bounds))

    def close_minute(self, minute: int, units: float) -> None:
        """Record what passed, and let warm throughput and auto scaling react before the next minute."""
        self.consumed[minute] = units
        rate, following = units / 60, minute + 1
        if self.on_demand and not self.warming and rate > 0.95 * self.warm and self.warm < self.quota:
            self.warming = following + WARM_GROWTH_MINUTES, min(self.quota, round(2 * rate))
        if self.warming and following >= self.warming[0]:
            self.warm, self.warming = max(self.warm, self.warming[1]), None
            self._update_limits(following)
        if self.building and following >= self.built:
            self.building = False
            self._update_limits(following)
        if self.tracks_target and minute >= self.built:
            self._track_target(following, rate)

    def _track_target(self, minute: int, rate: float) -> None:
        scaling = self.scaling
        assert scaling and scaling.target
        if self.pending:
            due, wanted = self.pending
            if minute >= due:
                self.pending = None
                self._scale(minute, wanted, "high" if wanted > self.capacity else "low")
            return
        # Auto scaling sees only what was admitted, which is why it climbs in steps.
        percent = 100 * rate / self.capacity
        self.minutes_over = self.minutes_over + 1 if percent > scaling.target else 0
        is_low = percent < max(scaling.target - SCALE_IN_MARGIN, scaling.target / 2) and self.capacity > scaling.minimum
        self.recent_lows = [*self.recent_lows[1 - limits.SCALE_IN_MINUTES :], rate] if is_low else []
        if (self.minutes_over >= limits.SCALE_OUT_MINUTES and not scaling.suspended) or (
            len(self.recent_lows) == limits.SCALE_IN_MINUTES and scaling.scale_in
        ):
            self.pending = minute + scaling.delay, math.ceil(100 * max([rate, *self.recent_lows]) / scaling.target)
            self.minutes_over, self.recent_lows = 0, []
