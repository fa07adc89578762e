"""What was observed in AWS, including what could not be read. Times are epoch seconds."""

from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.dynamodb.prices import Prices, TableClass
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.coverage import Coverage
from ddbdiag.model.place import Lane, Place
from ddbdiag.model.trail import Trail
from ddbdiag.window import Window, ceil

FORMAT_VERSION = 2

Time = Annotated[int, Meta(ge=0, le=2**33)]
Period = Annotated[int, Meta(ge=60, le=86400, multiple_of=60)]
Value = Annotated[float, Meta(ge=-1, le=1e18)]


# The last three are known only from what auto scaling did during an incident.
ScalingState = Literal[
    "off", "active", "suspended", "scheduled", "without a policy", "at its maximum", "failing", "stalled"
]


class Usage(Struct):
    api_calls: int = 0
    billed_metrics: int = 0
    cost_usd: float = 0.0


class Series(Struct, omit_defaults=True, gc=False):
    """One metric from `start` to `end`. `values` begin at `first`, and None is a slot with no datapoint."""

    metric: str
    statistic: str
    start: Time
    end: Time
    period: Period
    index: str | None = None
    api: str | None = None
    first: Time = 0
    values: list[Value | None] = []
    unread: bool = False

    @property
    def data_end(self) -> int | None:
        """The end of the newest slot that holds a datapoint."""
        return min(self.end, self.first + len(self.values) * self.period) if self.values else None

    @property
    def peak_rate(self) -> float:
        """The highest of its sums, as a rate a second."""
        return max(filter(None, self.values), default=0) / self.period

    @property
    def peak_at(self) -> int:
        """The start of the slot with the highest value, or of the series if it has none."""
        highest = max(filter(None, self.values), default=None)
        return self.first + self.period * self.values.index(highest) if highest else self.start

    @property
    def total(self) -> float:
        return sum(filter(None, self.values))

    def within(self, span: Window) -> "Series":
        """The slots that begin in `span`."""
        skipped, until = (max(0, ceil(at - self.first, self.period) // self.period) for at in span)
        start, end = max(self.start, span.start), min(self.end, span.end)
        first, values = self.first + skipped * self.period, self.values[skipped:until]
        return replace(self, start=start, end=max(start, end), first=first if values else 0, values=values)

    def points(self) -> list[tuple[int, float]]:
        """The slots that hold more than zero."""
        return [(self.first + slot * self.period, value) for slot, value in enumerate(self.values) if value]


class Capacity(Struct, omit_defaults=True):
    """Today's settings of one lane, in units a second."""

    provisioned: int | None = None
    maximum: int | None = None
    warm: int | None = None


class Resource(Struct, omit_defaults=True):
    """A table or a global secondary index, as described today. AWS counts its items about every six hours."""

    index: str | None
    status: str
    capacity: dict[Operation, Capacity]
    partition_key: list[str] = []
    projection: str | None = None
    backfilling: bool = False
    last_increase: Time | None = None
    last_decrease: Time | None = None
    item_count: int | None = None
    size_bytes: int | None = None


class TableSettings(Struct, omit_defaults=True):
    on_demand: bool
    resources: list[Resource]
    table_class: TableClass = "standard"
    created: Time | None = None
    switched_to_on_demand: Time | None = None
    local_indexes: int = 0
    vector_indexes: int = 0
    other_regions: list[str] = []
    replicas_in_other_accounts: bool = False

    def resource(self, index: str | None) -> Resource | None:
        return next((resource for resource in self.resources if resource.index == index), None)


class Policy(Struct, frozen=True, omit_defaults=True):
    """A target-tracking policy."""

    name: str
    target: float
    created: Time = 0
    scale_in_cooldown: int | None = None
    scale_out_cooldown: int | None = None
    disable_scale_in: bool | None = None


class Activity(Struct, omit_defaults=True):
    """Something that auto scaling did, or declined to do."""

    start: Time
    end: Time
    outcome: Literal["done", "pending", "failed", "at-maximum"]
    trigger: Literal["policy", "schedule", "person"]
    capacity: int | None = None
    maximum: int | None = None
    message: str = ""


class Scaling(Struct, omit_defaults=True):
    """One scalable target. `schedules` names its scheduled actions, and `actions` holds what is known of them."""

    lane: Lane
    minimum: int
    maximum: int
    created: Time = 0
    out_suspended: bool = False
    in_suspended: bool = False
    schedule_suspended: bool = False
    policy: Policy | None = None
    schedules: list[str] = []
    activities: list[Activity] = []
    actions: list[ScheduledAction] = []

    def state(self, has_policy: bool) -> ScalingState:
        if not has_policy:
            return "scheduled" if self.schedules else "without a policy"
        return "suspended" if self.out_suspended else "active"


class Contributor(Struct):
    """A partition key. Its value is customer data, and None unless the user asked for it."""

    value: str | None
    points: list[tuple[Time, Value]]


class KeyRanking(Struct):
    rule: str
    ranks: Literal["throttled", "accessed"]
    period: Period
    contributors: list[Contributor]


class ContributorInsights(Struct):
    """Contributor Insights for one table or index. `failure` is AWS's reason, where turning it on failed."""

    index: str | None
    enabled: bool
    rankings: list[KeyRanking] = []
    failure: str | None = None


class BusiestKey(Struct):
    """The most that one key of a table or index took, in read units a second. A write unit counts as three."""

    index: str | None
    peak: Value


class Stretch(Struct):
    """The finest detail that CloudWatch has around some throttling."""

    start: Time
    end: Time
    series: list[Series] = []


class LaneUse(Struct, omit_defaults=True):
    """A lane's consumption by the hour. Where an audit read finer data, each hour's peak and the busiest part.

    `possible_peak` is the highest rate that could lie in the minutes that an audit did not read, and
    `possible_old_peak` in those that CloudWatch no longer has.

    The rest is read where settings are to be chosen, whatever the window. `five_weeks` is then on every lane of the
    table, by the hour. Unless the lane is small, `minutes` holds the last two weeks (or a plan's window), and `earlier`
    five-minute sums around the likeliest peaks before those. If it throttled, `throttles` holds each minute's events
    and `request_units` an average request's units by the hour. Lists are of separate pieces, oldest first.
    `daily` holds five weeks of days, where an audit had to know whether anyone uses the lane.
    """

    lane: Lane
    hourly: Series
    hourly_peaks: list[Series] = []
    busiest: Series | None = None
    possible_peak: Value = 0
    possible_old_peak: Value = 0
    minutes: list[Series] = []
    throttles: list[Series] = []
    request_units: list[Series] = []
    earlier: list[Series] = []
    five_weeks: Series | None = None
    daily: list[Series] = []

    @property
    def peak(self) -> float:
        return max(self.hourly.peak_rate, self.busiest.peak_rate if self.busiest else 0)


class Table(Struct, omit_defaults=True):
    """`settings` is None for a deleted or unreadable table, and `tags` and `scaling` are None where they were not read.

    `history` holds coarse sums of the days before its throttling, and `health` the series of other troubles.
    `counted` holds a review's throttle totals from before its first stretch, which are not judged.
    """

    name: str
    settings: TableSettings | None = None
    deleted: bool = False
    tags: dict[str, str] | None = None
    scaling: list[Scaling] | None = None
    history: list[Series] = []
    use: list[LaneUse] = []
    stretches: list[Stretch] = []
    counted: list[Series] = []
    contributor_insights: list[ContributorInsights] = []
    busiest_keys: list[BusiestKey] = []
    trail: Trail | None = None
    health: list[Series] = []

    @property
    def is_described(self) -> bool:
        return self.deleted or self.settings is not None

    @property
    def resources(self) -> list[Resource]:
        return self.settings.resources if self.settings else []

    @property
    def other_regions(self) -> list[str]:
        return self.settings.other_regions if self.settings else []

    def all_series(self) -> Iterator[Series]:
        """They may overlap, at the same period or another."""
        yield from (series for stretch in self.stretches for series in stretch.series)
        for use in self.use:
            yield from filter(None, (use.five_weeks, use.hourly, use.busiest))
            yield from (
                *use.minutes,
                *use.throttles,
                *use.request_units,
                *use.earlier,
                *use.daily,
                *reversed(use.hourly_peaks),
            )
        yield from (*self.history, *self.health)


class Observed(Struct, omit_defaults=True):
    """What was read in one place: only the tables worth judging. `provisioned_total` is of the whole Region."""

    place: Place
    tables: list[Table] = []
    quotas: list[Series] = []
    provisioned_total: dict[Operation, int] = {}
    quota_use_unknown: bool = False
    prices: dict[str, dict[TableClass, Prices]] = {}
    tags_failure: str | None = None


class Snapshot(Struct, kw_only=True):
    """`skipped_places` are those that a service control policy puts out of use."""

    format_version: int = FORMAT_VERSION
    purpose: Literal["diagnose", "audit", "review"] = "diagnose"
    taken_at: Time
    start: Time
    end: Time
    simulated: bool = False
    observed: list[Observed] = []
    skipped_places: list[Place] = []
    coverage: Coverage = msgspec.field(default_factory=Coverage)
    warnings: list[str] = []
    notes: list[str] = []
    usage: Usage = msgspec.field(default_factory=Usage)

    @property
    def tables(self) -> list[Table]:
        return [table for observed in self.observed for table in observed.tables]
