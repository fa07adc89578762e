"""What one pass leaves for the next. It holds no address of a destination and no key value. Times are epoch seconds."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.errors import CannotRun
from ddbdiag.files import write_whole
from ddbdiag.model.diagnosis import Incident, Severity
from ddbdiag.model.snapshot import Lane

FORMAT_VERSION = 1
FOLDER = ".ddbdiag"
COPIES = ("state.json", "state.copy.json")

Ending = Literal["recovered", "deleted", "unwatched"]


class Unwritable(CannotRun):
    """What a pass learns and tells cannot be written down."""


class Told(Struct, frozen=True, omit_defaults=True):
    """What a destination last heard. `alert` is the key under which PagerDuty holds it."""

    severity: Severity | None = None
    done: bool = False
    alert: str = ""


class Record(Struct, omit_defaults=True):
    """An incident without its bulk, which is in the JSON beside its page.

    `events_before` counts its events up to `tallied_at`, for when its start is no longer read. A `duplicate` was
    joined to another by late data. One that is not `news` was over before its place was watched.
    `ending` says why it is closed, and `page_due` that its page is behind.
    """

    incident: Incident
    read_at: int = 0
    tallied_at: int = 0
    events_before: int = 0
    closed: bool = False
    closed_at: int = 0
    ending: Ending = "recovered"
    duplicate: bool = False
    news: bool = True
    told: dict[str, Told] = {}
    shows_keys: bool = False
    page_due: bool = False
    published_to: str = ""

    @property
    def start(self) -> int:
        return int(self.incident.start.timestamp())

    @property
    def end(self) -> int:
        return int(self.incident.end.timestamp())

    @property
    def lane(self) -> Lane:
        return Lane(self.incident.index, self.incident.operation)

    @property
    def place(self) -> str:
        return place_key(self.incident.account, self.incident.region)


class Notice(Struct, omit_defaults=True):
    """Trouble with the watch itself. `streak` counts the passes in a row that speak for raising or for ending it."""

    kind: Literal["blind", "budget", "unmatched", "memory"]
    title: str
    text: str
    since: int
    streak: int = 0
    raised: bool = False
    closed: bool = False
    ending: Ending = "recovered"
    told: dict[str, Told] = {}


class ApiUse(Struct):
    """The APIs that had data when all of them were last read for these lanes."""

    read_at: int
    lanes: set[Lane]
    names: set[str]


class Coverage(Struct, omit_defaults=True):
    """One account and Region: from when the next search and the next sweep must read, and the inventory in brief."""

    began: int
    search_from: int
    sweep_from: int
    swept_at: int | None = None
    selection: str = ""
    table_count: int | None = None
    series: int = 0
    listed: dict[str, set[Lane]] = {}
    provisioned_total: dict[Operation, int] = {}
    apis: dict[str, ApiUse] = {}


class State(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    places: dict[str, Coverage] = {}
    records: dict[str, Record] = {}
    notices: dict[str, Notice] = {}
    destinations: set[str] = set()
    gaps_said: list[str] = []

    def all_told(self, subject: Record | Notice) -> bool:
        """Whether it is closed, and no destination has that yet to hear."""
        return subject.closed and all(subject.told.get(key, Told()).done for key in self.destinations)


class _Version(Struct):
    format_version: int


def place_key(account: str | None, region: str | None) -> str:
    return " ".join(filter(None, (account, region)))


def exists(folder: Path) -> bool:
    return any((folder / FOLDER / name).exists() for name in COPIES)


def load(folder: Path) -> State | None:
    """The first copy that is sound."""
    for path in (folder / FOLDER / name for name in COPIES):
        try:
            content = path.read_bytes()
            if (version := msgspec.json.decode(content, type=_Version).format_version) > FORMAT_VERSION:
                raise CannotRun(f"{path} has format {version}, from a newer ddbdiag. Upgrade, or choose another --out.")
            return msgspec.json.decode(content, type=State)
        except (FileNotFoundError, msgspec.DecodeError, UnicodeError, RecursionError):
            continue
        except OSError as error:
            raise CannotRun(f"Cannot read {path}: {error.strerror}.") from error
    return None


def save(folder: Path, state: State) -> None:
    content = msgspec.json.encode(state)
    try:
        for name in COPIES:
            write_whole(folder / FOLDER / name, content)
    except CannotRun as error:
        raise Unwritable(str(error)) from error
