"""A table's settings and its true traffic. Times are minutes from the cloud's start, so the past is negative.

Rates are capacity units a second. Every spec is frozen: derive another with `dataclasses.replace`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ddbdiag.dynamodb.limits import DEFAULT_TABLE_QUOTA, USUAL_SCALING_TARGET, Operation
from ddbdiag.simulator.behaviours import BehaviourSpec, InstantRetrySpec, UsersSpec

DAY = 1440
FOREVER = 10**7

Placement = Literal["even", "hot", "moving", "stray"]


@dataclass(frozen=True)
class Surge:
    """Traffic on top of a lane's usual rate.

    It falls evenly, on one `hot` key, or on a `moving` one. A `stray` surge is refused under no named limit.
    With `pulse`, it flows only in that many seconds of each minute. It came `repeats` times before, `every` apart.
    It takes `ramp` minutes to rise and, with `fade`, then halves in that many minutes.
    """

    rate: float
    start: int
    end: int = FOREVER
    kind: Placement = "even"
    ramp: float = 0
    pulse: int = 60
    repeats: int = 0
    every: int = DAY
    fade: float = 0


@dataclass(frozen=True)
class CallerSpec:
    """One program's traffic on a lane. A call has `batch` items of `units` each; a Query or Scan returns `items`.

    All of it, surges included, falls as `kind` says: if hot, equally on `keys` keys that no other caller uses.
    `roughness` is the standard deviation, as a share of the rate, of both a slow wander and each second's jitter.
    AWS does not say whether one sample of consumed capacity is a batch or an item, so `sample` chooses.
    """

    name: str
    behaviour: BehaviourSpec = field(default_factory=UsersSpec)
    rate: float = 0
    surges: tuple[Surge, ...] = ()
    api: str | None = None
    units: float = 1
    batch: int = 1
    items: float | None = None
    daily: float = 0
    roughness: float = 0
    seed: int = 0
    kind: Placement = "even"
    keys: int = 1
    sample: Literal["call", "item"] = "call"


@dataclass(frozen=True)
class ScalingSpec:
    """A scalable target, with no policy if `target` is None. Capacity comes `delay` minutes after the alarm."""

    minimum: int
    maximum: int
    target: float | None = USUAL_SCALING_TARGET
    delay: int = 3
    suspended: bool = False
    scale_in: bool = True


@dataclass(frozen=True)
class LaneSpec:
    """One direction of a table or index. Without `capacity` or `warm`, it starts with enough for its usual rate.

    `daily` is the day's swing as a share of `rate`, and `units` is the cost of one item or page. `burst_seconds` is
    the credit kept, where background work takes some. `partition` replaces the published limit of one key.
    `callers` share the lane with its own `rate` and `surges`, whose refused work never comes back.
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
    callers: tuple[CallerSpec, ...] = ()

    def all_callers(self, attempts: int) -> list[CallerSpec]:
        """The lane's own traffic as a caller for each placement, which names it, and then the others."""
        # Hot and moving surges compete for one partition.
        hot: Placement = "moving" if any(surge.kind == "moving" for surge in self.surges) else "hot"
        groups: dict[Placement, list[Surge]] = {"even": []} if self.rate else {}
        for surge in self.surges:
            kind = hot if surge.kind == "hot" else surge.kind
            groups.setdefault(kind, []).append(replace(surge, kind=kind))
        own = [
            CallerSpec(
                kind,
                InstantRetrySpec(attempts),
                self.rate if kind == "even" else 0,
                tuple(surges),
                self.api,
                self.units,
                self.batch,
                daily=self.daily,
                kind=kind,
                sample="item",
            )
            for kind, surges in groups.items()
        ]
        return [*own, *self.callers]


@dataclass(frozen=True)
class IndexSpec:
    """A GSI. Its writes are `fanout` units for each unit written to the table, `hot_share` of them on one key.

    It can fall `buffer_seconds` of its capacity behind. `backfill` is when it was created and when it is complete.
    In between, the build takes `build_rate` of its write capacity or maximum, which no metric shows.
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
    build_rate: float = 0


@dataclass(frozen=True)
class ChangeSpec:
    """The capacity that a person set. `role`, `session` and `user_agent` are what CloudTrail records of them."""

    at: int
    operation: Operation = "write"
    index: str | None = None
    capacity: int | None = None
    role: str = "deploy"
    session: str = "release"
    user_agent: str = "aws-cli/2.40.1 ua/2.1 os/linux#6.8 lang/python#3.13.7"


@dataclass(frozen=True)
class TableSpec:
    """A table as it was before its `changes`.

    A lane's own traffic tries a refused request `attempts` times. `echo` is which of the table's throttle series repeat
    an index's back pressure. `growth` is a time and the factor by which all traffic is multiplied from then on.
    """

    name: str
    read: LaneSpec = LaneSpec()
    write: LaneSpec = LaneSpec()
    on_demand: bool = False
    indexes: tuple[IndexSpec, ...] = ()
    changes: tuple[ChangeSpec, ...] = ()
    attempts: int = 4
    echo: Literal["none", "total", "cause"] = "none"
    quota: int = DEFAULT_TABLE_QUOTA
    growth: tuple[int, float] = (FOREVER, 1)
    created: int = -400 * DAY
    deleted: int = FOREVER
    local_indexes: int = 0
    replicas: tuple[str, ...] = ()
    key: str = "pk"
    insights: bool = False
    tags: Mapping[str, str] = field(default_factory=dict, hash=False)

    def resource(self, index: str | None) -> "TableSpec | IndexSpec":
        return self if index is None else {each.name: each for each in self.indexes}[index]

    def lane(self, index: str | None, operation: Operation) -> LaneSpec:
        resource = self.resource(index)
        return resource.read if operation == "read" else resource.write
