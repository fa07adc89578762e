"""One lane of one table, with its settings as they are today."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import (
    DEFAULT_ACCOUNT_QUOTA,
    DEFAULT_TABLE_QUOTA,
    NEW_TABLE_WARM_UNITS,
    OPERATIONS,
    throttle_metric,
)
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import LaneUse, Observed, Resource, Scaling, ScalingState, Series, Table
from ddbdiag.model.trail import RecordedChange, Via

_OF_WHOLE_TABLE = ("on-demand", "index-deleted")


@dataclass(eq=False)
class LaneSetup:
    observed: Observed
    table: Table
    lane: Lane
    taken_at: int

    @property
    def name(self) -> str:
        return f"index {self.lane.index_name}" if self.lane.index_name else "the table"

    @cached_property
    def resource(self) -> Resource | None:
        """None where the table or index is gone, or could not be described."""
        return self.table.settings.resource(self.lane.index_name) if self.table.settings else None

    @property
    def gone(self) -> bool:
        return self.table.deleted or bool(self.table.settings and not self.resource)

    @property
    def other_regions(self) -> list[str]:
        return self.table.other_regions

    @property
    def has_overrides(self) -> bool:
        """Whether each replica can have read settings of its own. Those in other accounts share every setting."""
        return bool(self.table.settings and self.other_regions and not self.table.settings.replicas_in_other_accounts)

    @property
    def shared_with(self) -> list[str]:
        """The other Regions that a change to this lane reaches."""
        return [] if self.lane.operation == "read" and self.has_overrides else self.other_regions

    @property
    def throttle_history(self) -> list[Series]:
        """Coarse sums of its throttle events, from the days before."""
        key = throttle_metric(self.lane.operation), self.lane.index_name
        return [series for series in self.table.history if (series.metric, series.index) == key]

    @cached_property
    def use(self) -> LaneUse | None:
        return next((use for use in self.table.use if use.lane == self.lane), None)

    @cached_property
    def hourly_rates(self) -> list[float] | None:
        """Its average consumption in each hour that was read, in units a second. None where that went unread."""
        if not self.use or (hourly := self.use.hourly).unread:
            return None
        return [value / hourly.period for value in hourly.values if value is not None] or [0.0]

    @cached_property
    def scaling(self) -> Scaling | None:
        """None too while the index is being built, since auto scaling leaves it alone until then."""
        own = (scaling for scaling in self.table.scaling or () if scaling.lane == self.lane)
        return None if self.resource and self.resource.backfilling else next(own, None)

    @cached_property
    def recorded_changes(self) -> list[RecordedChange]:
        """What CloudTrail has of this lane, and of the table as a whole."""
        index, operation = self.lane
        return [
            change
            for change in (self.table.trail.changes if self.table.trail else ())
            if change.operation in (None, operation) and (change.index == index or change.setting in _OF_WHOLE_TABLE)
        ]

    @property
    def managed_by(self) -> Via | None:
        """The tool for infrastructure code that last changed the table, if CloudTrail shows one."""
        tools = (change.actor.via for change in reversed(self.table.trail.changes if self.table.trail else []))
        return next((tool for tool in tools if tool in ("terraform", "cloudformation")), None)

    @property
    def scaling_state(self) -> ScalingState | None:
        """What auto scaling is set up to do today. None where it could not be read."""
        if self.table.scaling is None:
            return None
        if not self.scaling or (self.table.settings and self.table.settings.on_demand):
            return "off"
        return self.scaling.state(has_policy=self.scaling.policy is not None)

    @property
    def _actions(self) -> Sequence[ScheduledAction]:
        return self.scaling.actions if self.scaling and not self.scaling.schedule_suspended else ()

    @cached_property
    def today(self) -> Limits | None:
        if not self.resource or not self.table.settings:
            return None
        capacity, scaling = self.resource.capacity[self.lane.operation], self.scaling
        if not self.table.settings.on_demand and not all(side.provisioned for side in self.resource.capacity.values()):
            return None
        scaler = None
        if scaling and capacity.provisioned:
            target = scaling.policy.target if scaling.policy else None
            scaler = Autoscaler(scaling.minimum, scaling.maximum, target, scaling.out_suspended)
        warm = max(capacity.warm or 0, NEW_TABLE_WARM_UNITS[self.lane.operation])
        schedules = tuple(action for action in self._actions if scaler and action.runs_at(self.taken_at))
        return Limits(capacity.provisioned, warm, self.quota(), capacity.maximum, scaler, schedules)

    @cached_property
    def scheduled_bounds(self) -> list[Autoscaler]:
        """Today's auto scaling, as it is now and as each scheduled action that is in force would leave it.

        An action that has ended or not begun is not in force. One that fires only once is, until it has fired.
        """
        if not (self.today and (now := self.today.scaling) and self.scaling):
            return []
        pending = [action for action in self._actions if not action.repeats and not action.is_over(self.taken_at)]
        return [now, *map(now.after, (*self.today.schedules, *pending))]

    @property
    def highest_maximum(self) -> int:
        """Of auto scaling, at any time of day. It is 0 without auto scaling."""
        return max((scaler.maximum for scaler in self.scheduled_bounds), default=0)

    @property
    def least_scaling(self) -> Autoscaler | None:
        """Auto scaling at the time of day when its minimum is lowest."""
        return min(self.scheduled_bounds, key=lambda scaler: scaler.minimum, default=None)

    @cached_property
    def siblings(self) -> dict[Lane, "LaneSetup"]:
        """Every lane that the table has today, this one included."""
        return setups_of(self.observed, self.table, self.taken_at)

    @property
    def table_today(self) -> dict[Lane, Limits]:
        """Today's limits of every lane of the table whose settings are known."""
        return {lane: sibling.today for lane, sibling in self.siblings.items() if sibling.today}

    def quota(self, at: int | None = None) -> int:
        return self._quota(names.table_quota(self.lane.operation), at) or DEFAULT_TABLE_QUOTA

    @property
    def account_quota(self) -> int:
        return self._quota(names.account_quota(self.lane.operation), None) or DEFAULT_ACCOUNT_QUOTA

    @property
    def account_room(self) -> int:
        """How much more capacity the account may provision in this direction."""
        return max(0, self.account_quota - self.observed.provisioned_total.get(self.lane.operation, 0))

    def _quota(self, metric: str, at: int | None) -> int | None:
        for series in self.observed.quotas:
            if series.metric == metric:
                slots = len(series.values) if at is None else max(0, at - series.first) // series.period + 1
                return next((int(value) for value in reversed(series.values[:slots]) if value), None)
        return None


def setups_of(observed: Observed, table: Table, taken_at: int) -> dict[Lane, LaneSetup]:
    """Every lane that the table has today."""
    resources = table.resources
    lanes = [Lane(resource.index, operation) for resource in resources for operation in OPERATIONS]
    return {lane: LaneSetup(observed, table, lane, taken_at) for lane in lanes}
