"""What one pass leaves for the next. It holds no address of a destination and no key value. Times are epoch seconds."""

from msgspec import Struct, field

from ddbdiag.model.finding import Incident, Severity
from ddbdiag.model.polling import PollCursor
from ddbdiag.watch.alerts import Alerts, Ending
from ddbdiag.window import DAY, Window

FORMAT_VERSION = 3


class Record(Struct, omit_defaults=True):
    """An incident without its bulk, which is in the JSON beside its page.

    `alert` names its problem's alert. It is `news` until that alert ends, unless it was over before the watch began.
    `peak` is the worst severity that any pass gave it, and `throttled` holds its unbroken spans of throttled minutes.
    `events_before` counts its events up to `tallied_at`, for when its start is no longer read. A `duplicate` was
    joined to another by late data. `tags` is None until its table's could be read. Its `ending` is "unwatched"
    from the first pass that does not cover it.
    """

    incident: Incident
    alert: str = ""
    news: bool = True
    peak: Severity = "info"
    throttled: list[Window] = []
    read_at: int = 0
    tallied_at: int = 0
    events_before: int = 0
    closed: bool = False
    ending: Ending = "recovered"
    duplicate: bool = False
    tags: dict[str, str] | None = None
    shows_keys: bool = False
    page_due: bool = False
    published_to: str = ""

    @property
    def is_watched(self) -> bool:
        return self.ending != "unwatched"

    @property
    def start(self) -> int:
        return self.incident.window.start

    @property
    def end(self) -> int:
        return self.incident.window.end


class Spending(Struct, frozen=True):
    """Queries on one UTC day, with those that a running pass has reserved, and those that the last pass made."""

    day: int = 0
    queries: int = 0
    last_pass: int = 0


class State(Struct, kw_only=True):
    """`cursors` is by place key, `records` by incident id, and `receivers` gives the time when each key was first seen.

    `selection` and `places` are what the scheduled job watches. `history_since` is the time from which the records
    are whole. Up to `stateless_until`, passes without this state may have raised alerts.
    `leased_until` keeps other passes out of a store that has no lock, and `token` makes each write's content unique.
    """

    format_version: int = FORMAT_VERSION
    cursors: dict[str, list[PollCursor]] = {}
    records: dict[str, Record] = {}
    alerts: Alerts = field(default_factory=Alerts)
    receivers: dict[str, int] = {}
    account_names: dict[str, str] = {}
    gaps_printed: set[str] = set()
    spending: Spending = field(default_factory=Spending)
    selection: str = ""
    places: set[str] = set()
    narrowed_since: int = 0
    history_since: int = 0
    lost_at: int = 0
    finished_at: int = 0
    stateless_until: int = 0
    leased_until: int = 0
    token: str = ""

    def forget_old(self, now: int, keep: int) -> list[str]:
        """An ending is offered for a day, or for `keep` while nobody knows of it. Returns the ids of the incidents."""
        alerts = self.alerts
        alerts.ended = [alert for alert in alerts.ended if now - alert.ends_at < (DAY if alert.is_known else keep)]
        in_use = {alert.incident for alert in alerts.all}
        old = [name for name, record in self.records.items() if record.closed and record.end < now - keep]
        return [self.records.pop(name).incident.id for name in old if name not in in_use]
