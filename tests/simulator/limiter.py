"""A lane that also takes up scheduled actions, and changes of mode, maximum, warm throughput and scaling."""

from dataclasses import replace
from functools import partial

from ddbdiag.dynamodb.limits import NEW_TABLE_WARM_UNITS
from ddbdiag.simulator import limiter
from ddbdiag.simulator.limiter import ScalingRecord


class Limiter(limiter.Limiter):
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
