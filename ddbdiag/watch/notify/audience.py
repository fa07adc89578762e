"""The destinations of one pass, and which of them hear of an incident or a notice."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from ddbdiag.collect.client import Clients
from ddbdiag.collect.failures import Unreadable
from ddbdiag.collect.selection import matches
from ddbdiag.config import Route
from ddbdiag.errors import BadUsage
from ddbdiag.model.finding import Severity, at_least
from ddbdiag.model.place import Place
from ddbdiag.watch.notify.destinations import Destination, Entry, StoredAddress, destination_at
from ddbdiag.watch.state import Notice, Record

OUTPUT = Destination("output", "standard output")


class Audience:
    """`failures` says why for each stored address that could not be fetched. Such a one sits this pass out.

    Where a route may have been missed or cannot be reached, the fallback hears too.
    """

    def __init__(self, entries: list[Entry], clients: Clients) -> None:
        self._routes = [entry.route for entry in entries if entry.route]
        self._entries: dict[str, list[Entry]] = {}
        self._has_fallback = any(entry.route is None for entry in entries)
        self._unreachable: list[Route | None] = []
        self._account_names: dict[str, str] = {}
        self.destinations: list[Destination] = []
        self.failures: list[str] = []
        with ThreadPoolExecutor() as pool:
            fetches = {it.to: pool.submit(_fetch, it.to, clients) for it in entries if isinstance(it.to, StoredAddress)}
        for entry in entries:
            try:
                destination = fetches[entry.to].result() if isinstance(entry.to, StoredAddress) else entry.to
            except (Unreadable, BadUsage) as error:
                self.failures.append(f"The address of {entry.to.name} could not be fetched: {str(error).rstrip('.')}.")
                self._unreachable.append(entry.route)
                continue
            self.destinations += [destination] * (destination.key not in self._entries)
            self._entries.setdefault(destination.key, []).append(entry)

    def learn_account_names(self, places: Iterable[Place]) -> None:
        self._account_names = {place.account: place.account_name for place in places if place.account_name}

    def hears(self, destination: Destination, topic: Record | Notice, severity: Severity) -> bool:
        if destination is OUTPUT:
            return at_least(severity, "warning")
        routes = [it for it in self._routes if self._holds(it, topic)] if isinstance(topic, Record) else []
        owner_unknown = isinstance(topic, Record) and topic.tags is None and any(it.tags for it in self._routes)
        falls_back = not routes or owner_unknown or any(route in self._unreachable for route in routes)
        return any(
            (entry.route in routes if entry.route else falls_back) and at_least(severity, entry.severity)
            for entry in self._entries[destination.key]
        )

    def _holds(self, route: Route, record: Record) -> bool:
        incident, tags = record.incident, record.tags or {}
        place = Place(account=incident.account, region=incident.region)
        account = {incident.account, self._account_names.get(incident.account, "").casefold()}
        tagged = all(key.casefold() in tags and _among(tags[key.casefold()], it) for key, it in route.tags.items())
        return (
            (tagged or (record.tags is None and not self._has_fallback))  # or nobody would hear
            and (not route.accounts or any(_among(name, route.accounts) for name in account))
            and (not route.tables or any(matches(pattern, place, incident.table) for pattern in route.tables))
        )


def _among(value: str, wanted: list[str]) -> bool:
    return value.strip().casefold() in map(str.casefold, wanted)


def _fetch(stored: StoredAddress, clients: Clients) -> Destination:
    client = clients.of(stored.service, stored.region)
    if stored.service == "ssm":
        address = client.field("GetParameter", "Parameter", Name=stored.id, WithDecryption=True).get("Value", "")
    else:
        address = client.field("GetSecretValue", "SecretString", SecretId=stored.id)
    return destination_at(address.strip(), stored.name)
