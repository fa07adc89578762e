"""What one pass of cron tells the collector, and what the collector leaves for the next. Times are epoch seconds."""

from typing import NamedTuple

from msgspec import Struct, field

from ddbdiag.model.finding import Incident
from ddbdiag.model.place import Lane
from ddbdiag.model.trail import Trail
from ddbdiag.window import MINUTE

REREAD_SECONDS = 30 * MINUTE  # longer than CloudWatch takes to fill a minute in, and Metrics Insights to list it


class TableSample(Struct):
    """A few tables whose series should exist, and the time from which their Region has had any table."""

    names: list[str] = []
    since: int = 0
    has_tables: bool = True


class ApiUse(Struct):
    """The APIs that had data when all of them were last read for these lanes."""

    read_at: int
    lanes: set[Lane]
    names: set[str]


class PollCursor(Struct, omit_defaults=True):
    """How far one selection of tables in one place has been read, and its inventory in brief.

    `behind` gives, for each table that could not be read, the time from which it must be read again.
    """

    began: int
    search_from: int
    sweep_from: int
    swept_at: int | None = None
    selection: str = ""
    table_count: int | None = None
    series: int = 0
    listed: dict[str, set[Lane]] = {}
    apis: dict[str, ApiUse] = {}
    trails: dict[str, Trail] = {}
    behind: dict[str, int] = {}
    sample: TableSample = field(default_factory=TableSample)

    @property
    def listed_series(self) -> int:
        return sum(map(len, self.listed.values()))


class KnownIncident(NamedTuple):
    """An incident that an earlier pass found, and last read at `read_at`."""

    incident: Incident
    closed: bool
    read_at: int

    @property
    def is_serious(self) -> bool:
        return not self.closed and self.incident.ongoing and self.incident.severity != "info"


class PollSchedule(NamedTuple):
    """The `[cron]` spans, in seconds."""

    since: int
    every: int
    sweep_every: int
    keep: int
