"""The one thing that people hear of: an alert, about a table's problem or about ddbdiag itself."""

from typing import Literal

from msgspec import Struct

from ddbdiag.model.finding import Severity, at_least

Ending = Literal["recovered", "deleted", "unwatched"]
AlertKind = Literal["problem", "blind", "budget", "unmatched", "memory", "tags", "store", "undelivered", "abandoned"]

OUTPUT_KEY = "caca5b3a138d"  # standard output's key in the notification log, as earlier releases derived it


class LogEntry(Struct, frozen=True, omit_defaults=True):
    """What one receiver last heard of an alert. Without a severity, a message was only attempted."""

    severity: Severity | None = None
    told_at: int = 0
    dedup_key: str = ""
    resolved: bool = False


class Alert(Struct, omit_defaults=True):
    """`name` is the same whenever it is about the same thing. `where` is the table, place or receiver concerned.

    `incident` is the id of a problem's latest incident, and `lasted` the most seconds that one of them throttled.
    Its latest run of throttling began at `run_began_at`, and the last that far outlasted the others at `worsened_at`.
    One that keeps coming back must stay away for `keep_firing_for` seconds to end. `log` is the notification log.
    """

    kind: AlertKind
    name: str
    title: str
    text: str
    severity: Severity = "warning"
    where: str = ""
    incident: str = ""
    lasted: int = 0
    run_began_at: int = 0
    worsened_at: int = 0
    keep_firing_for: int = 0
    starts_at: int = 0
    firing: bool = False
    clear_since: int = 0
    ends_at: int = 0
    ending: Ending = "recovered"
    log: dict[str, LogEntry] = {}

    @property
    def dedup_key(self) -> str:
        return f"ddbdiag-{self.name}"

    def entry(self, receiver_key: str) -> LogEntry:
        return self.log.get(receiver_key, LogEntry())

    def has_lasted(self, seconds: int) -> bool:
        """Whether a destination's `for` has passed. An alert about the watch itself does not wait for it."""
        return not self.incident or self.lasted >= seconds

    def is_news_to(self, receiver_key: str) -> bool:
        """Whether the receiver has yet to hear of it, or that it got worse."""
        entry = self.entry(receiver_key)
        return not (entry.severity and at_least(entry.severity, self.severity) and entry.told_at >= self.worsened_at)

    def has_returned_since_told(self, receiver_key: str) -> bool:
        """Whether the receiver last heard of an earlier run, which someone may have acknowledged long ago."""
        entry = self.entry(receiver_key)
        return bool(entry.severity) and entry.told_at < self.run_began_at

    @property
    def ended_unheard(self) -> bool:
        return bool(self.ends_at) and not self._heard

    @property
    def is_missed(self) -> bool:
        """Whether it was sent and has reached nobody."""
        return not self._heard and any(not entry.resolved for key, entry in self.log.items() if key != OUTPUT_KEY)

    @property
    def is_known(self) -> bool:
        """Whether somebody has heard the latest of it. The end of what nobody was to hear needs no hearer."""
        if self.ended_unheard:
            return not (self.incident and self.is_missed)
        return any(entry.resolved == bool(self.ends_at) for entry in self._heard)

    @property
    def _heard(self) -> list[LogEntry]:
        """Standard output is left out, since nobody may be reading it."""
        return [entry for key, entry in self.log.items() if entry.severity and key != OUTPUT_KEY]


class Alerts(Struct):
    """Those that are open, by name, and those whose end someone may have yet to hear."""

    open: dict[str, Alert] = {}
    ended: list[Alert] = []

    @property
    def all(self) -> list[Alert]:
        return [*self.open.values(), *self.ended]

    @property
    def notices(self) -> list[Alert]:
        """Those about the watch that the last pass bore out, whether or not they fire yet. The oldest comes first."""
        current = (alert for alert in self.open.values() if not (alert.incident or alert.clear_since))
        return sorted(current, key=lambda alert: alert.starts_at)

    def of_kind(self, kind: AlertKind) -> list[Alert]:
        return [alert for alert in self.open.values() if alert.kind == kind]

    def hold(self, found: Alert, now: int, wait: int = 0) -> Alert:
        """Its condition is true now. It fires once that has been so for `wait` seconds, like Prometheus's `for`."""
        known = self.open.get(found.name, found)
        found.starts_at, found.log = found.starts_at or known.starts_at or now, known.log
        found.firing = known.firing or not wait or now - found.starts_at >= wait
        self.open[found.name] = found
        return found

    def release(self, alert: Alert, now: int, wait: int = 0, ending: Ending = "recovered") -> None:
        """Its condition is false now. It ends once that has been so for `wait` seconds, like `keep_firing_for`."""
        alert.clear_since = alert.clear_since or now
        if not alert.firing:
            del self.open[alert.name]
        elif not wait or now - alert.clear_since >= wait:
            alert.ends_at, alert.ending = now, ending
            self.ended.append(self.open.pop(alert.name))
