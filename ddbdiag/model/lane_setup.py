"""One lane of one table, with its settings as they are today."""

from dataclasses import dataclass
from functools import cached_property

from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import DEFAULT_ACCOUNT_QUOTA, DEFAULT_TABLE_QUOTA, NEW_TABLE_WARM_UNITS, OPERATIONS
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.model.snapshot import Lane, Observed, Resource, Scaling, Series, Table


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
        return self.table.settings.other_regions if self.table.settings else []

    def history(self, metric: str, statistic: str = "Sum") -> list[Series]:
        key = metric, statistic, self.lane.index_name
        return [series for series in self.table.history if (series.metric, series.statistic, series.index) == key]

    @property
    def usual_consumption(self) -> float | None:
        """The average over the hours of history that were read, in units a second."""
        for series in self.history(names.consumed(self.lane.operation)):
            hours = [value for value in series.values if value is not None]
            return None if series.unread else sum(hours) / max(1, len(hours)) / series.period
        return None

    @cached_property
    def scaling(self) -> Scaling | None:
        return next((scaling for scaling in self.table.scaling or () if scaling.lane == self.lane), None)

    @cached_property
    def today(self) -> Limits | None:
        if not self.resource or not self.table.settings:
            return None
        capacity, scaling = self.resource.capacity[self.lane.operation], self.scaling
        if not self.table.settings.on_demand and not all(it.provisioned for it in self.resource.capacity.values()):
            return None
        scaler = None
        if scaling and capacity.provisioned:
            target = scaling.policy.target if scaling.policy else None
            scaler = Autoscaler(scaling.minimum, scaling.maximum, target, scaling.out_suspended)
        warm = max(capacity.warm or 0, NEW_TABLE_WARM_UNITS[self.lane.operation])
        return Limits(capacity.provisioned, warm, self.quota(), capacity.maximum, scaler)

    @cached_property
    def siblings(self) -> dict[Lane, "LaneSetup"]:
        """Every lane that the table has today, this one included."""
        resources = self.table.settings.resources if self.table.settings else []
        lanes = [Lane(resource.index, operation) for resource in resources for operation in OPERATIONS]
        return {lane: LaneSetup(self.observed, self.table, lane, self.taken_at) for lane in lanes}

    def quota(self, at: int | None = None) -> int:
        return self._quota(names.table_quota(self.lane.operation), at) or DEFAULT_TABLE_QUOTA

    @property
    def account_room(self) -> int:
        """How much more capacity the account may provision in this direction."""
        quota = self._quota(names.account_quota(self.lane.operation), None) or DEFAULT_ACCOUNT_QUOTA
        return max(0, quota - self.observed.provisioned_total.get(self.lane.operation, 0))

    def _quota(self, metric: str, at: int | None) -> int | None:
        for series in self.observed.quotas:
            if series.metric == metric:
                slots = len(series.values) if at is None else max(0, at - series.first) // series.period + 1
                return next((int(value) for value in reversed(series.values[:slots]) if value), None)
        return None
