"""A table's settings and its true traffic. Times are minutes from the cloud's start, so the past is negative.

Rates are capacity units a second. Every spec is frozen: derive another with `dataclasses.replace` or `changed`.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

from ddbdiag.dynamodb.limits import DEFAULT_TABLE_QUOTA, USUAL_SCALING_TARGET, Operation

DAY = 1440
FOREVER = 10**7


@dataclass(frozen=True)
class Surge:
    """Traffic on top of a lane's usual rate.

    It falls evenly, on one `hot` key, or on a `moving` one. A `stray` surge is refused under no named limit.
    With `pulse`, it flows only in that many seconds of each minute. It came `repeats` times before, `every` apart.
    """

    rate: float
    start: int
    end: int = FOREVER
    kind: Literal["even", "hot", "moving", "stray"] = "even"
    ramp: float = 0
    pulse: int = 60
    repeats: int = 0
    every: int = DAY


@dataclass(frozen=True)
class ScheduleSpec:
    """Sets the scaling bounds at `at` and, with `every`, at that interval before and after."""

    name: str
    at: int
    minimum: int | None = None
    maximum: int | None = None
    every: int | None = None


@dataclass(frozen=True)
class ScalingSpec:
    """A scalable target, with no policy if `target` is None. Capacity comes `delay` minutes after the alarm."""

    minimum: int
    maximum: int
    target: float | None = USUAL_SCALING_TARGET
    delay: int = 3
    suspended: bool = False
    failing: bool = False
    scale_in: bool = True
    schedules: tuple[ScheduleSpec, ...] = ()


@dataclass(frozen=True)
class LaneSpec:
    """One direction of a table or index. Without `capacity` or `warm`, it starts with enough for its usual rate.

    `daily` is the day's swing as a share of `rate`, and `units` is the cost of one item or page. `burst_seconds` is
    the credit kept, where background work takes some. `partition` replaces the published limit of one key.
    """

    rate: float = 0
    surges: tuple[Surge, ...] = ()
    capacity: int | None = None
    maximum: int | None = None
    warm: int | None = None
    scaling: ScalingSpec | None = None
    daily: float = 0
    units: float = 1
    api: str | None = None
    batch: int = 1
    replicated: float = 0
    burst_seconds: int | None = None
    partition: int | None = None


@dataclass(frozen=True)
class IndexSpec:
    """A GSI. Its writes are `fanout` units for each unit written to the table, `hot_share` of them on one key.

    It can fall `buffer_seconds` of its capacity behind. `backfill` is when it was created and when it is complete.
    """

    name: str
    read: LaneSpec = LaneSpec()
    write: LaneSpec = LaneSpec()
    fanout: float = 1
    hot_share: float = 0
    buffer_seconds: int = 60
    backfill: tuple[int, int] | None = None
    key: str = "gsi_pk"
    insights: bool = False


@dataclass(frozen=True)
class ChangeSpec:
    """What a person set. `on_demand` is for the whole table; a `maximum` of -1 removes the cap."""

    at: int
    operation: Operation = "write"
    index: str | None = None
    capacity: int | None = None
    maximum: int | None = None
    warm: int | None = None
    scaling: ScalingSpec | None = None
    on_demand: bool | None = None


@dataclass(frozen=True)
class TableSpec:
    """A table as it was before its `changes`.

    Callers try a refused request `attempts` times. `echo` is which of the table's own throttle series repeat an
    index's back pressure. `growth` is a time and the factor by which all traffic is multiplied from then on.
    """

    name: str
    read: LaneSpec = LaneSpec()
    write: LaneSpec = LaneSpec()
    on_demand: bool = False
    indexes: tuple[IndexSpec, ...] = ()
    changes: tuple[ChangeSpec, ...] = ()
    attempts: int = 4
    echo: Literal["none", "total", "cause"] = "none"
    per_cause_metrics: bool = True
    quota: int = DEFAULT_TABLE_QUOTA
    growth: tuple[int, float] = (FOREVER, 1)
    created: int = -400 * DAY
    deleted: int = FOREVER
    local_indexes: int = 0
    replicas: tuple[str, ...] = ()
    key: str = "pk"
    insights: bool = False

    def resource(self, index: str | None) -> "TableSpec | IndexSpec":
        return self if index is None else {each.name: each for each in self.indexes}[index]

    def lane(self, index: str | None, operation: Operation) -> LaneSpec:
        resource = self.resource(index)
        return resource.read if operation == "read" else resource.write

    def with_lane(self, index: str | None, operation: Operation, **fields: Any) -> "TableSpec":
        lane: dict[str, Any] = {operation: replace(self.lane(index, operation), **fields)}
        if index is None:
            return replace(self, **lane)
        return replace(self, indexes=tuple(replace(i, **lane) if i.name == index else i for i in self.indexes))

    def changed(self, change: ChangeSpec) -> "TableSpec":
        """The table with this change in force from the beginning."""
        names = ("capacity", "maximum", "warm", "scaling")
        fields = {name: None if value == -1 else value for name in names if (value := getattr(change, name))}
        table = self.with_lane(change.index, change.operation, **fields)
        return table if change.on_demand is None else replace(table, on_demand=change.on_demand)
