"""What a receiver has yet to hear. There is no queue: it is what is known, less what the notification log holds."""

from collections import defaultdict
from typing import Literal, NamedTuple

from ddbdiag.model.finding import SEVERITIES
from ddbdiag.watch.alerts import Alert, LogEntry

MAX_SINGLE_MESSAGES = 3

# "ended" was over before it could be told. "ongoing" is said without the store, and may have been told before.
Event = Literal["new", "ongoing", "worse", "ended", "resolved", "partly resolved", "no longer watched"]
ENDINGS: tuple[Event, ...] = ("resolved", "partly resolved", "no longer watched")


class Update(NamedTuple):
    event: Event
    alert: Alert


class Notification(NamedTuple):
    """One message. At PagerDuty it raises an alert under its one key, or if it `resolves`, ends each of its keys.

    One that `reopens` first ends its alert, since PagerDuty notifies nobody of a trigger on an open one.
    """

    updates: list[Update]
    dedup_keys: tuple[str, ...] = ()
    resolves: bool = False
    reopens: bool = False

    def log_attempt(self, receiver_key: str) -> None:
        """From now on PagerDuty may hold the alert or not, so it is both raised again and resolved in the end."""
        for _, alert in () if self.resolves else self.updates:
            alert.log.setdefault(receiver_key, LogEntry(dedup_key="".join(self.dedup_keys)))

    def log_delivery(self, receiver_key: str, now: int) -> None:
        for _, alert in self.updates:
            if self.resolves:
                alert.log[receiver_key] = LogEntry(alert.entry(receiver_key).severity, resolved=True)
            else:
                is_last_word = bool(alert.ends_at) and not self.dedup_keys
                alert.log[receiver_key] = LogEntry(alert.severity, now, "".join(self.dedup_keys), is_last_word)


def event_for(alert: Alert, receiver_key: str, is_routed: bool, takes_history: bool) -> Event | None:
    """The one decision. A receiver that `takes_history` also hears of a problem that was over before it was told."""
    entry = alert.entry(receiver_key)
    if not alert.ends_at:
        if is_routed and alert.firing and not alert.clear_since and alert.is_news_to(receiver_key):
            return "worse" if entry.severity else "new"
        return None
    if entry.resolved:
        return None
    if alert.ending == "unwatched":
        return "no longer watched" if entry.severity else None
    if entry.severity:
        return "resolved"
    return "ended" if alert.incident and is_routed and takes_history else None


def as_messages(updates: list[Update]) -> list[Notification]:
    """A few go singly, endings first so that the last word is about what goes on. More make one digest."""
    if len(updates) > MAX_SINGLE_MESSAGES:
        return [Notification(sorted(updates, key=_worst_first))]
    return [Notification([update]) for update in sorted(updates, key=lambda update: not update.alert.ends_at)]


def as_triggers(updates: list[Update], receiver_key: str, digest_key: str | None) -> list[Notification]:
    """Each alert keeps its first key. Many problems that begin together share one, which ends with the last of them."""
    used = {alert.name: alert.entry(receiver_key).dedup_key for _, alert in updates}
    begun = [(alert.name, alert.incident) for _, alert in updates if alert.incident and not used[alert.name]]
    if len(begun) > MAX_SINGLE_MESSAGES:
        used |= {name: digest_key or f"ddbdiag-many-{min(begun)[1]}" for name, _ in begun}
    by_key: dict[str, list[Update]] = defaultdict(list)
    for update in sorted(updates, key=_worst_first):
        by_key[used[update.alert.name] or update.alert.dedup_key].append(update)
    returned = {used[alert.name] for _, alert in updates if alert.has_returned_since_told(receiver_key)}
    return [Notification(together, (key,), reopens=key in returned) for key, together in by_key.items()]


def as_resolves(endings: list[tuple[Update, list[str]]], in_use: set[str]) -> list[Notification]:
    """Each ending comes with its keys. A shared one goes with the last alert that has it, unless it is `in_use`."""
    last = {key: update for update, keys in endings for key in keys if key and key not in in_use}
    return [
        Notification([update], tuple(key for key in dict.fromkeys(keys) if last.get(key) is update), resolves=True)
        for update, keys in endings
    ]


def _worst_first(update: Update) -> tuple[bool, int, int]:
    return bool(update.alert.ends_at), -SEVERITIES.index(update.alert.severity), -update.alert.lasted
