"""What was observed in AWS, including what could not be read. Times are epoch seconds."""

import gzip
import zlib
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from ddbdiag.dynamodb.limits import OPERATIONS, Operation
from ddbdiag.dynamodb.prices import TableClass
from ddbdiag.errors import CannotRun
from ddbdiag.window import DAY, RETENTION_DAYS

FORMAT_VERSION = 1
MOST_UNPACKED_BYTES = 512 * 2**20

Time = Annotated[int, Meta(ge=0, le=2**33)]
Period = Annotated[int, Meta(ge=60, le=86400, multiple_of=60)]
Value = Annotated[float, Meta(ge=-1, le=1e18)]


class Lane(NamedTuple):
    """A table (no index) or one of its indexes, in one direction."""

    index_name: str | None
    operation: Operation


class Gap(Struct, frozen=True):
    """Something unread that could hide an incident or change a cause."""

    account: str | None
    region: str | None
    table: str | None
    what: str
    why: str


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

    def points(self) -> list[tuple[int, float]]:
        """The slots that hold more than zero."""
        return [(self.first + slot * self.period, value) for slot, value in enumerate(self.values) if value]


class Capacity(Struct, omit_defaults=True):
    """Today's settings of one lane, in units a second."""

    provisioned: int | None = None
    maximum: int | None = None
    warm: int | None = None


class Resource(Struct, omit_defaults=True):
    """A table or a global secondary index, as described today."""

    index: str | None
    status: str
    capacity: dict[Operation, Capacity]
    partition_key: list[str] = []
    projection: str | None = None
    backfilling: bool = False
    last_increase: Time | None = None
    last_decrease: Time | None = None


class TableSettings(Struct, omit_defaults=True):
    on_demand: bool
    resources: list[Resource]
    table_class: TableClass = "standard"
    created: Time | None = None
    switched_to_on_demand: Time | None = None
    local_indexes: int = 0
    vector_indexes: int = 0
    other_regions: list[str] = []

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
    """One scalable target."""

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
    """Contributor Insights for one table or index."""

    index: str | None
    enabled: bool
    rankings: list[KeyRanking] = []


class Stretch(Struct):
    """Fine detail around some throttling, or around a peak."""

    start: Time
    end: Time
    series: list[Series] = []


class Table(Struct, omit_defaults=True):
    """`settings` is None for a deleted or unreadable table, and `scaling` is None where it was not read."""

    name: str
    settings: TableSettings | None = None
    deleted: bool = False
    scaling: list[Scaling] | None = None
    history: list[Series] = []
    stretches: list[Stretch] = []
    insights: list[ContributorInsights] = []


class Place(Struct, kw_only=True):
    """One Region of one account. `table_count` is None where the tables could not be listed."""

    account: str
    region: str
    partition: str = "aws"
    account_name: str | None = None
    profile: str | None = None
    table_count: int | None = None
    method: str = "sweep"


class Observed(Struct, omit_defaults=True):
    """What was read in one place: only the tables worth judging."""

    place: Place
    tables: list[Table] = []
    quotas: list[Series] = []
    provisioned_total: dict[Operation, int] = {}


class Snapshot(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    purpose: Literal["diagnose", "audit"] = "diagnose"
    taken_at: Time
    start: Time
    end: Time
    simulated: bool = False
    observed: list[Observed] = []
    gaps: list[Gap] = []
    notes: list[str] = []
    usage: Usage = msgspec.field(default_factory=Usage)


class _Version(Struct):
    format_version: int


def pack(snapshot: Snapshot) -> bytes:
    return gzip.compress(msgspec.json.encode(snapshot), compresslevel=3, mtime=0)


def _check(snapshot: Snapshot) -> None:
    """What the types cannot say, and the analysis relies on."""
    tables = [table for observed in snapshot.observed for table in observed.tables]
    spans: list[Snapshot | Stretch] = [snapshot, *(stretch for table in tables for stretch in table.stretches)]
    if not all(0 < span.end - span.start <= (RETENTION_DAYS + 1) * DAY for span in spans):
        raise ValueError("a span of time is backwards or too long")
    resources = (resource for table in tables if table.settings for resource in table.settings.resources)
    if not all(len(resource.capacity) == len(OPERATIONS) for resource in resources):
        raise ValueError("a table or index lacks its capacity")


def load(path: Path, show_keys: bool = False) -> Snapshot:
    """Open a saved snapshot. Key values that it holds are dropped unless `show_keys`."""
    try:
        with gzip.open(path) as file:
            text = file.read(MOST_UNPACKED_BYTES + 1)
        if len(text) > MOST_UNPACKED_BYTES:
            raise CannotRun(f"{path} unpacks to over {MOST_UNPACKED_BYTES // 2**20} MB, the limit for a snapshot.")
        version = msgspec.json.decode(text, type=_Version).format_version
        if version > FORMAT_VERSION:
            raise CannotRun(f"{path} has snapshot format {version}, from a newer ddbdiag. Upgrade to open it.")
        snapshot = msgspec.json.decode(text, type=Snapshot)
        _check(snapshot)
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, RecursionError) as error:
        raise CannotRun(f"{path} is damaged or is not a snapshot (*.snapshot.json.gz): {error}") from error
    except MemoryError:
        raise CannotRun(f"{path} is too large for this machine's memory.") from None
    except OSError as error:
        raise CannotRun(f"Cannot read {path}: {error.strerror}.") from error
    if not show_keys:
        for table in (table for observed in snapshot.observed for table in observed.tables):
            for ranking in (ranking for insights in table.insights for ranking in insights.rankings):
                for contributor in ranking.contributors:
                    contributor.value = None
    return snapshot
