"""What one pass leaves for the next. It holds no address of a destination and no key value. Times are epoch seconds."""

from typing import Literal

from msgspec import Struct, field

from ddbdiag.model.finding import Incident, Severity
from ddbdiag.model.polling import PollCursor

FORMAT_VERSION = 2

Ending = Literal["recovered", "deleted", "unwatched"]
NoticeKind = Literal["blind", "budget", "unmatched", "memory", "tags", "store", "undelivered", "abandoned"]


class Told(Struct, frozen=True, omit_defaults=True):
    """What a destination last heard. `alert` is the key under which PagerDuty holds it.

    An alert without a severity was about to be sent. It may have arrived, so it has to be resolved all the same.
    One that is `abandoned` cannot be resolved, and a notice has said so.
    """

    severity: Severity | None = None
    done: bool = False
    alert: str = ""
    abandoned: bool = False


class Record(Struct, omit_defaults=True):
    """An incident without its bulk, which is in the JSON beside its page.

    `events_before` counts its events up to `tallied_at`, for when its start is no longer read. A `duplicate` was
    joined to another by late data. One that is not `news` was over before its place was watched. `ending` says why
    it is closed, and `page_due` that its page is behind. `tags` is None until its table's could be read.
    """

    incident: Incident
    read_at: int = 0
    tallied_at: int = 0
    events_before: int = 0
    closed: bool = False
    closed_at: int = 0
    ending: Ending = "recovered"
    unwatched_passes: int = 0
    duplicate: bool = False
    news: bool = True
    tags: dict[str, str] | None = None
    told: dict[str, Told] = {}
    shows_keys: bool = False
    page_due: bool = False
    published_to: str = ""

    @property
    def is_watched(self) -> bool:
        """False from the first pass that does not cover it, although only `blind_passes` of those close it."""
        return self.ending != "unwatched" if self.closed else not self.unwatched_passes

    @property
    def start(self) -> int:
        return self.incident.window.start

    @property
    def end(self) -> int:
        return self.incident.window.end


class Notice(Struct, omit_defaults=True):
    """Trouble with the watch itself. `streak` counts the passes in a row that speak for raising or for ending it.

    `where` is the key of the place or the account that cannot be seen, and empty for all of AWS. For a missing table,
    it is the selection that names it, and for trouble with a destination it is the destination's key.
    """

    kind: NoticeKind
    title: str
    text: str
    since: int
    severity: Severity = "warning"
    where: str = ""
    streak: int = 0
    raised: bool = False
    closed: bool = False
    closed_at: int = 0
    ending: Ending = "recovered"
    told: dict[str, Told] = {}


def is_precaution(topic: Record | Notice, destination_key: str) -> bool:
    """Whether it only resolves the store's alert, in case a pass that left no trace opened it."""
    is_over = isinstance(topic, Notice) and topic.kind == "store" and topic.closed
    return is_over and not topic.told.get(destination_key, Told()).severity


class Spending(Struct, frozen=True):
    """Queries on one UTC day, with those that a running pass has reserved, and those that the last pass made."""

    day: int = 0
    queries: int = 0
    last_pass: int = 0


class State(Struct, kw_only=True):
    """`cursors` is by place key, and `destinations` gives the time at which each key was first seen.

    `finished_at` is the time of the last pass that saved all that it did. Up to `unnoted_until`, passes without the
    store may have opened alerts. `store_alert_resolved` holds, by destination, the last such time
    that was cleared up. `leased_until` keeps other passes out of a store that has no lock, and `token` makes each
    write's content unique.
    """

    format_version: int = FORMAT_VERSION
    cursors: dict[str, list[PollCursor]] = {}
    records: dict[str, Record] = {}
    notices: dict[str, Notice] = {}
    destinations: dict[str, int] = {}
    account_names: dict[str, str] = {}
    gaps_said: list[str] = []
    spending: Spending = field(default_factory=Spending)
    finished_at: int = 0
    unnoted_until: int = 0
    store_alert_resolved: dict[str, int] = {}
    leased_until: int = 0
    token: str = ""

    @property
    def topics(self) -> dict[str, Record | Notice]:
        """All that people may hear of, by name."""
        return {**self.notices, **self.records}
