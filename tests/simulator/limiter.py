"""A lane with what the demo's lack: schedules, any change, scaling that fails, and partitions that split."""

from collections import Counter
from dataclasses import replace
from functools import partial

from ddbdiag.dynamodb.limits import NEW_TABLE_WARM_UNITS
from ddbdiag.simulator import limiter
from ddbdiag.simulator.limiter import ScalingRecord


class Limiter(limiter.Limiter):
    def __init__(self, table, *rest):
        super().__init__(table, *rest)
        self._per_cause_metrics, self._hot_minutes = table.per_cause_metrics, Counter()

    def count(self, minute, limit, events):
        if self._per_cause_metrics or not limit:
            super().count(minute, limit, events)

    def close_minute(self, minute, units):
        super().close_minute(minute, units)
        for caller in self.callers:
            # The callers that stand for a lane's own traffic are the demo's, which never split.
            if caller.over_ceiling and (split := getattr(caller.spec, "split", None)):
                self._hot_minutes[caller] += 1
                splits = min(split.times, self._hot_minutes[caller] // split.minutes)
                caller.ceiling = caller.first_ceiling * (2**splits if split.doubles else 1 + splits)

    def _scale(self, minute, wanted, trigger):
        bounds = self.scaling.minimum, self.scaling.maximum
        capacity = min(max(wanted, bounds[0]), bounds[1])
        if self.scaling.failing and capacity > self.capacity:
            self.activities.append(ScalingRecord(minute, trigger, "failed", capacity, bounds))
        else:
            super()._scale(minute, wanted, trigger)

    def planned_actions(self, table, earliest, until):
        changed = table
        for change in sorted(table.changes, key=lambda change: change.at):
            changed = changed.changed(change)
            yield change.at, partial(self._apply, change, changed)
        for minute, schedule in self._firings(table, earliest, until):
            yield minute, partial(self._run_schedule, schedule, minute)

    def _firings(self, table, earliest, until):
        """A change of scaling replaces the schedules before it."""
        periods = {earliest: self.scaling}
        for change in table.changes:
            if self.is_target_of(change) and (change.scaling or change.removes_scaling):
                periods[change.at] = change.scaling
        for start, scaling in periods.items():
            end = min((later for later in periods if later > start), default=until)
            for schedule in scaling.schedules if scaling and not scaling.schedules_suspended else ():
                if every := schedule.every:
                    yield from ((at, schedule) for at in range(start + (schedule.at - start) % every, end, every))
                elif schedule.at < end and (start == earliest or start <= schedule.at):
                    yield schedule.at, schedule

    def _apply(self, change, table):
        """`table` already has the change."""
        self.lane = table.lane(self.name, self.operation)
        if table.on_demand and not self.on_demand:
            self.warm, self.pending = max(self.warm, NEW_TABLE_WARM_UNITS[self.operation]), None
        self.on_demand = table.on_demand
        if self.is_target_of(change):
            self.capacity = change.capacity or self.capacity
            self.warm = max(self.warm, change.warm or 0)
            if change.removes_scaling:
                self.scaling = self.pending = None
            elif change.scaling:
                self.scaling = change.scaling
                self._enter_bounds(change.at, "person")
        self._update_limits(change.at)

    def _run_schedule(self, schedule, minute):
        if (old := self.scaling) and not self.on_demand:
            minimum = schedule.minimum or old.minimum
            self.scaling = replace(old, minimum=minimum, maximum=max(minimum, schedule.maximum or old.maximum))
            self._enter_bounds(minute, "schedule")

    def _enter_bounds(self, minute, trigger):
        bounds = self.scaling.minimum, self.scaling.maximum
        self.activities.append(ScalingRecord(minute, trigger, "bounds", self.capacity, bounds))
        self._scale(minute, self.capacity, trigger)
