"""The receivers of one pass, and which of them an alert goes to."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

from msgspec.structs import replace

from ddbdiag.aws.client import Clients
from ddbdiag.aws.failures import Unreadable
from ddbdiag.aws.selection import matches
from ddbdiag.config import Route
from ddbdiag.errors import BadUsage
from ddbdiag.model.finding import at_least
from ddbdiag.model.place import Place
from ddbdiag.watch.alerts import Alert
from ddbdiag.watch.notify.destinations import Entry, StoredAddress, unusable
from ddbdiag.watch.notify.receivers import OUTPUT, Receiver
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Record, State


class Router:
    """The state gives each table's tags and the accounts' names."""

    def __init__(self, settings: CronSettings, clients: Clients, state: State) -> None:
        self._settings, self._state = settings, state
        with ThreadPoolExecutor() as pool:
            found = list(pool.map(lambda entry: self._receiver_of(entry, clients), settings.entries))
        self._entries = [(receiver.key, entry) for receiver, entry in zip(found, settings.entries, strict=True)]
        self.receivers = list({receiver.key: receiver for receiver in found}.values())
        self._pagers = {receiver.key for receiver in found if receiver.holds_alerts}

    def keys_for(self, alert: Alert, now: int, failing: Collection[str]) -> set[str]:
        """The keys of the receivers that should know of it by now, while those with the keys `failing` fail."""
        if self.is_muted(alert, now):
            return set()
        keys = {key for key, entry in self._entries_for(alert, failing) if alert.has_lasted(entry.wait)} - {alert.where}
        if alert.incident and alert.ended_unheard and self.only_pages(keys):  # a message will do for what is over
            fallback = (key for key, entry in self._willing(alert) if not entry.route and alert.has_lasted(entry.wait))
            keys |= set(fallback) - self._pagers
        is_printed = at_least(alert.severity, "warning") and alert.kind != "undelivered"  # a failure is printed anyway
        return keys | {OUTPUT.key} if is_printed and alert.has_lasted(self._settings.fallback_wait) else keys

    def only_pages(self, keys: set[str]) -> bool:
        """Whether these receivers have no way to tell someone but to page them."""
        return bool(keys & self._pagers) and keys <= {*self._pagers, OUTPUT.key}

    def is_unroutable(self, alert: Alert, now: int) -> bool:
        """Whether it is a serious problem that no destination takes. Without any, standard output is the one."""
        is_serious = alert.incident and alert.severity != "info" and not self.is_muted(alert, now)
        return bool(is_serious and self._entries and not self._entries_for(alert))

    def is_muted(self, alert: Alert, now: int) -> bool:
        record = self._state.records.get(alert.incident)
        return bool(record and self._settings.mutes_at(record.incident, alert.ends_at or now))

    def _entries_for(self, alert: Alert, failing: Collection[str] = ()) -> list[tuple[str, Entry]]:
        """The fallback hears unless a route surely does."""
        routes, is_sure = self._routes_for(alert)
        routed = [(key, entry) for key, entry in self._willing(alert) if entry.route in routes]
        if routed and is_sure and not any(key in failing and alert.is_news_to(key) for key, _ in routed):
            return routed
        return routed + [(key, entry) for key, entry in self._willing(alert) if not entry.route]

    def _willing(self, alert: Alert) -> list[tuple[str, Entry]]:
        return [(key, entry) for key, entry in self._entries if at_least(alert.severity, entry.severity)]

    def _routes_for(self, alert: Alert) -> tuple[list[Route], bool]:
        """And whether it surely belongs to no other. A route also hears that one of its own receivers fails."""
        routes = self._settings.config.cron.routes
        if record := self._state.records.get(alert.incident):
            is_owner_known = record.tags is not None or not any(route.tags for route in routes)
            return [route for route in routes if self._holds(route, record)], is_owner_known
        return [entry.route for key, entry in self._entries if key == alert.where and entry.route], False

    def _holds(self, route: Route, record: Record) -> bool:
        incident, name = record.incident, self._state.account_names.get(record.incident.account)
        if record.tags is None and not self._settings.config.cron.notify:  # or nobody would hear
            route = replace(route, tags={})
        place = Place(account=incident.account, region=incident.region, account_name=name)
        return route_matches(route, place, incident.table, record.tags or {})

    def _receiver_of(self, entry: Entry, clients: Clients) -> Receiver:
        try:
            receiver = entry.to.fetch(clients) if isinstance(entry.to, StoredAddress) else entry.to
            if receiver.key not in self._state.receivers:
                receiver.check()
        except (Unreadable, BadUsage) as error:
            return unusable(entry.to.name, error, is_fatal=isinstance(entry.to, Receiver) and not entry.route)
        return receiver


def route_matches(route: Route, place: Place, table: str, tags: dict[str, str]) -> bool:
    return (
        all(_among(tags.get(key.casefold()), wanted) for key, wanted in route.tags.items())
        and (not route.accounts or any(_among(name, route.accounts) for name in (place.account, place.account_name)))
        and (not route.tables or any(matches(pattern, place, table) for pattern in route.tables))
    )


def _among(value: str | None, wanted: list[str]) -> bool:
    if value is None:
        return False
    value = value.strip().casefold()
    return any(value == pattern or fnmatchcase(value, pattern) for pattern in map(str.casefold, wanted))
