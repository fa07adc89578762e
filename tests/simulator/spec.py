"""What a table can have in a test and never has in the demo: schedules, any change, and other troubles."""

from dataclasses import dataclass, is_dataclass, replace
from typing import Any, Literal

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.simulator import spec
from ddbdiag.simulator.spec import FOREVER

USER_AGENTS = {
    "cli": spec.ChangeSpec.user_agent,
    "sdk": "Boto3/1.45.11 md/Botocore#1.45.11 ua/2.1 os/linux#6.8 lang/python#3.12.9",
    "terraform": "APN/1.0 HashiCorp/1.0 Terraform/1.15.5 terraform-provider-aws/6.20.0 aws-sdk-go-v2/1.48.0",
    "cloudformation": "cloudformation.amazonaws.com",
    "console": "console.aws.amazon.com",
}


@dataclass(frozen=True)
class SplitSpec:
    """After each `minutes` of throttling, at most `times` in all, a hot key's partitions double or gain one."""

    minutes: int = 10
    doubles: bool = True
    times: int = FOREVER


@dataclass(frozen=True)
class CallerSpec(spec.CallerSpec):
    split: SplitSpec | None = None

    def __post_init__(self) -> None:
        if any(surge.kind not in ("even", self.kind) for surge in self.surges):
            raise ValueError(f"Set `kind` on the caller {self.name!r}, not on its surges.")


@dataclass(frozen=True)
class ScheduleSpec:
    """Sets the scaling bounds at `at` and, with `every`, at that interval before and after."""

    name: str
    at: int
    minimum: int | None = None
    maximum: int | None = None
    every: int | None = None


@dataclass(frozen=True)
class ScalingSpec(spec.ScalingSpec):
    schedules: tuple[ScheduleSpec, ...] = ()
    schedules_suspended: bool = False
    failing: bool = False


@dataclass(frozen=True)
class ChangeSpec(spec.ChangeSpec):
    """`on_demand` is for the whole table; a `maximum` of -1 removes the cap."""

    maximum: int | None = None
    warm: int | None = None
    scaling: ScalingSpec | None = None
    on_demand: bool | None = None
    removes_scaling: bool = False


@dataclass(frozen=True)
class TroubleSpec:
    """A trouble other than throttling, which shows in its own metric and leaves the traffic alone.

    `level` is a count a minute, or milliseconds. Errors and latency affect `api`, or else each API that is in use.
    """

    kind: Literal["system-errors", "latency", "transaction-conflicts", "replication-lag"]
    level: float
    start: int
    end: int = FOREVER
    api: str | None = None


@dataclass(frozen=True)
class TableSpec(spec.TableSpec):
    troubles: tuple[TroubleSpec, ...] = ()
    items: int | None = None
    per_cause_metrics: bool = True

    def with_lane(self, index: str | None, operation: Operation, **fields: Any) -> "TableSpec":
        lane: dict[str, Any] = {operation: replace(self.lane(index, operation), **fields)}
        if index is None:
            return replace(self, **lane)
        return replace(self, indexes=tuple(replace(i, **lane) if i.name == index else i for i in self.indexes))

    def as_of(self, until: int) -> "TableSpec":
        """The table with each change before this minute in force from the beginning."""
        table = self
        for change in sorted(self.changes, key=lambda change: change.at):
            table = table.changed(change) if change.at < until else table
        return table

    def changed(self, change: ChangeSpec) -> "TableSpec":
        """The table with this change in force from the beginning."""
        names = ("capacity", "maximum", "warm", "scaling")
        fields = {name: None if value == -1 else value for name in names if (value := getattr(change, name))}
        if change.removes_scaling:
            fields["scaling"] = None
        table = self.with_lane(change.index, change.operation, **fields)
        return table if change.on_demand is None else replace(table, on_demand=change.on_demand)


def extended(value):
    """A table of the demo's, or a part of one, in the types of this module."""
    if isinstance(value, tuple):
        return tuple(map(extended, value))
    kind = {kind.__base__: kind for kind in (TableSpec, ScalingSpec, ChangeSpec)}.get(type(value), type(value))
    return kind(**{name: extended(item) for name, item in vars(value).items()}) if is_dataclass(value) else value
