"""The destinations of one pass, and which of them hear of an incident or a notice."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

from ddbdiag.aws.client import Clients
from ddbdiag.aws.failures import Unreadable
from ddbdiag.aws.selection import matches
from ddbdiag.config import Route
from ddbdiag.errors import BadUsage
from ddbdiag.model.finding import Severity, at_least, stable_id
from ddbdiag.model.place import Place
from ddbdiag.watch.notify.destinations import Destination, Entry, StoredAddress, Unusable, cannot_use, destination_at
from ddbdiag.watch.notify.reach import Failure, is_about_a_destination
from ddbdiag.watch.state import Notice, Record, State

OUTPUT = Destination("output", "standard output")


class Audience:
    """An entry without an address sits this pass out, and `missing` says why. The keys of the others are `usable`.

    Where a route may have been missed or cannot be reached, the fallback hears too. `check` raises BadUsage for an
    address that can never work. The state gives the accounts' names and the destinations that are failing.
    """

    def __init__(
        self, entries: list[Entry], clients: Clients, state: State, check: Callable[[Destination], None]
    ) -> None:
        self._state, self._routes = state, [entry.route for entry in entries if entry.route]
        self._entries: dict[str, list[Entry]] = {}
        self._has_fallback = any(entry.route is None for entry in entries)
        self.destinations: list[Destination] = []
        self.missing: dict[str, Failure] = {}
        self.usable: set[str] = set()
        with ThreadPoolExecutor() as pool:
            fetches = {it.to: pool.submit(_fetch, it.to, clients) for it in entries if isinstance(it.to, StoredAddress)}
        for entry in entries:
            try:
                if isinstance(entry.to, Unusable):
                    raise BadUsage(entry.to.why)
                destination = fetches[entry.to].result() if isinstance(entry.to, StoredAddress) else entry.to
                if destination.key not in state.destinations:
                    check(destination)
            except (Unreadable, BadUsage) as error:
                why = cannot_use(entry.to.name, error)
                if isinstance(entry.to, Destination) and not entry.route:
                    raise BadUsage(f"--notify: {why}") from None
                key = _entry_key(entry)
                self.missing[key] = Failure(entry.to.name, why)
            else:
                key = destination.key
                self.usable.add(_entry_key(entry))
                self.destinations += [destination] * (key not in self._entries)
            self._entries.setdefault(key, []).append(entry)

    @property
    def failures(self) -> list[str]:
        return [failure.why for failure in self.missing.values()]

    def hears(self, destination: Destination, topic: Record | Notice, severity: Severity) -> bool:
        if destination is OUTPUT:
            return at_least(severity, "warning") and not is_about_a_destination(topic)  # each failure is printed
        if isinstance(topic, Record):
            routes = [it for it in self._routes if self._holds(it, topic)]
            owner_unknown = topic.tags is None and any(it.tags for it in self._routes)
            out_of_reach = any(it.route in routes and at_least(severity, it.severity) for it in self._failing())
            falls_back = not routes or owner_unknown or out_of_reach
        elif is_about_a_destination(topic) and topic.where == destination.key:
            return False
        else:  # a team's other destinations hear that one of them fails
            failing = self._entries.get(topic.where, []) if is_about_a_destination(topic) else []
            routes, falls_back = [entry.route for entry in failing if entry.route], True
        return any(
            (entry.route in routes if entry.route else falls_back) and at_least(severity, entry.severity)
            for entry in self._entries[destination.key]
        )

    def _failing(self) -> list[Entry]:
        noted = (it.where for it in self._state.notices.values() if is_about_a_destination(it) and not it.closed)
        return [entry for key in {*noted, *self.missing} for entry in self._entries.get(key, ())]

    def _holds(self, route: Route, record: Record) -> bool:
        incident, tags = record.incident, record.tags or {}
        place = Place(account=incident.account, region=incident.region)
        account = {incident.account, self._state.account_names.get(incident.account, incident.account)}
        tagged = all(key.casefold() in tags and _among(tags[key.casefold()], it) for key, it in route.tags.items())
        return (
            (tagged or (record.tags is None and not self._has_fallback))  # or nobody would hear
            and (not route.accounts or any(_among(name, route.accounts) for name in account))
            and (not route.tables or any(matches(pattern, place, incident.table) for pattern in route.tables))
        )


def _entry_key(entry: Entry) -> str:
    """It stands for an entry whose address is not known."""
    return stable_id(entry.to.key if isinstance(entry.to, StoredAddress) else entry.name)


def _among(value: str, wanted: list[str]) -> bool:
    value = value.strip().casefold()
    return any(value == it or fnmatchcase(value, it) for it in map(str.casefold, wanted))


def _fetch(stored: StoredAddress, clients: Clients) -> Destination:
    client = clients.of(stored.service, stored.region)
    if stored.service == "ssm":
        address = client.field("GetParameter", "Parameter", Name=stored.id, WithDecryption=True).get("Value", "")
    else:
        address = client.field("GetSecretValue", "SecretString", SecretId=stored.id)
    return destination_at(address.strip(), stored.name)
