"""Whether cron's settings would work. Nothing is sent or written."""

import os
from pathlib import Path

from ddbdiag.aws.client import Clients
from ddbdiag.aws.failures import Unreadable
from ddbdiag.config import Config, Route
from ddbdiag.doctor.check import Result, ok, problem, unknown
from ddbdiag.errors import BadUsage
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.watch.notify.destinations import Entry, StoredAddress
from ddbdiag.watch.notify.receivers import Unusable
from ddbdiag.watch.notify.router import route_matches
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.store.base import Damaged, StoreFailure


def check_cron(config: Config, clients: Clients, snapshot: Snapshot) -> list[tuple[str, Result]]:
    """`snapshot` has every table that was chosen, with its tags."""
    try:
        settings = CronSettings(config)
    except BadUsage as error:
        return [("cron-settings", problem(f"Cron would not start: {error}"))]
    fallback = (
        ok("`notify` under [cron] hears what no route takes.")
        if any(not entry.route for entry in settings.entries)
        else problem("Nobody hears of an incident that no route takes; set `notify` under [cron].")
    )
    heartbeat = (
        ok("A heartbeat is set; `ddbdiag cron --test-notify` calls it.")
        if settings.heartbeat
        else problem("Nobody would notice if cron stopped; set `heartbeat` under [cron].")
    )
    return [
        ("cron-store", _store(settings, clients)),
        *(("cron-address", _address(entry, clients)) for entry in settings.entries),
        ("cron-fallback", fallback),
        ("cron-heartbeat", heartbeat),
        *(("cron-route", _route(number, route, snapshot)) for number, route in enumerate(config.cron.routes, 1)),
    ]


def _store(settings: CronSettings, clients: Clients) -> Result:
    store = settings.store(clients)
    try:
        state = store.peek()
    except StoreFailure as error:
        return problem(f"Cron would remember nothing: {error}")
    except Damaged:
        return problem(f"The state in {store.address} is damaged, so cron will start afresh and repeat its messages.")
    if isinstance(settings.state, Path):
        nearest = next(path for path in (settings.state, *settings.state.absolute().parents) if os.path.lexists(path))
        if not os.access(nearest, os.W_OK):
            return problem(f"Cron cannot write to {store.address}; choose another `state`.")
    elif not state:
        return unknown(f"{store.address} can be read, but holds no state yet, and writing is not tried.")
    return ok(f"The state in {store.address} can be read." if state else f"{store.address} can take a state.")


def _address(entry: Entry, clients: Clients) -> Result:
    if isinstance(entry.to, Unusable):
        return problem(entry.to.why)
    try:
        (entry.to.fetch(clients) if isinstance(entry.to, StoredAddress) else entry.to).check()
    except (Unreadable, BadUsage) as error:
        return problem(f"The address of {entry.to.name} cannot be used: {str(error).rstrip('.')}.")
    return ok(f"The address of {entry.to.name} is well formed; `ddbdiag cron --test-notify` sends to it.")


def _route(number: int, route: Route, snapshot: Snapshot) -> Result:
    tables = [(observed.place, table) for observed in snapshot.observed for table in observed.tables]
    if matched := sum(route_matches(route, place, table.name, table.tags or {}) for place, table in tables):
        return ok(f"Route {number} matches {matched:,} of the tables.", tables=matched)
    is_partial = any(gap.meaning.hides_throttling for gap in snapshot.coverage.gaps)
    if is_partial or (route.tags and any(table.tags is None for _, table in tables)):
        return unknown(f"Route {number} matches no table that was read, but some tables or tags were not.")
    return problem(f"Route {number} matches no table, so it would never hear anything; check its conditions.")
