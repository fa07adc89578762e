"""One pass over every account and Region, with the budget going first to what matters most."""

from collections.abc import Callable, Collection, Iterable, Mapping
from copy import deepcopy
from typing import NamedTuple

from msgspec import Struct

from ddbdiag.collect.budget import Budget
from ddbdiag.collect.fleet import Fleet
from ddbdiag.collect.region_poller import API_USE_SECONDS, RegionPoller
from ddbdiag.dynamodb.prices import CLOUDWATCH_METRIC_USD
from ddbdiag.model.finding import SEVERITIES
from ddbdiag.model.polling import KnownIncident, PollCursor, PollSchedule
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.window import DAY, MINUTE, Window, floor
from ddbdiag.words import dollars, duration

MONTH_DAYS = 30


class Poll(Struct):
    """The snapshot holds every table that throttled or has an open incident. The other fields are by place key.

    `new_since` gives, for each table, the earliest throttled minute that belongs to no finished incident.
    `unmatched` says which choices of table name nothing, and is None unless every place was listed in this pass.
    `selection` stands for those choices.
    """

    snapshot: Snapshot
    cursors: dict[str, PollCursor] = {}
    new_since: dict[str, dict[str, int]] = {}
    unmatched: dict[str, str] | None = None
    selection: str = ""


class PollHistory(NamedTuple):
    """What earlier passes left. `began` gives the time from which a place without a cursor counts as watched."""

    cursors: Mapping[str, list[PollCursor]]
    known: list[KnownIncident]
    began: Mapping[str, int]


def poll(
    fleet: Fleet,
    history: PollHistory,
    schedule: PollSchedule,
    budget: Budget,
    alarmed: Mapping[str, Collection[str]] = {},
) -> Poll:
    """`alarmed` holds, by place key, tables to read at once, whether or not a search knows of them yet."""
    config, selection = fleet.config, repr((fleet.config.tables, fleet.config.exclude))
    pollers = {}
    for reader in fleet.readers:
        cursor = _cursor(reader.place.key, selection, history, schedule, fleet.now)
        pollers[reader] = RegionPoller(reader, cursor, history.known, config, schedule, budget)
    _fund(pollers.values(), RegionPoller.serious_tables)
    small = sum(poller.cursor.series for poller in pollers.values()) <= config.cron.always_sweep_series
    fleet.each(lambda reader: pollers[reader].find(small, alarmed.get(reader.place.key, ())))
    inventories = {reader: poller.inventory for reader, poller in pollers.items() if poller.inventory}
    fleet.drop_unusable(inventories)
    all_listed = all(reader in inventories and reader.place.table_count is not None for reader in fleet.readers)
    unmatched = fleet.unmatched_tables(inventories) if all_listed and not fleet.gaps else None

    kept = {reader.place.key: pollers[reader] for reader in fleet.readers}
    _fund(kept.values(), lambda poller: poller.new_since)
    observed = fleet.each(lambda reader: pollers[reader].read())
    new_since = {key: poller.new_since for key, poller in kept.items()}
    window = Window(_earliest(new_since.values(), history, fleet.now - schedule.since), fleet.now)
    snapshot = fleet.snapshot(window, list(observed.values()))
    snapshot.notes += _method_and_cost(list(kept.values()), schedule, budget, small)
    cursors = {key: poller.cursor for key, poller in kept.items()}
    return Poll(snapshot, cursors, new_since, unmatched, selection)


def _earliest(new_since: Iterable[Mapping[str, int]], history: PollHistory, default: int) -> int:
    """An open incident is judged again even if it now turns out to have ended earlier, with only strays since."""
    earliest = min((at for tables in new_since for at in tables.values()), default=default)
    return min([earliest, *(one.incident.window.start for one in history.known if not one.closed)])


def _cursor(place: str, selection: str, history: PollHistory, schedule: PollSchedule, now: int) -> PollCursor:
    """Each selection has its own, so that a pass by hand over other tables moves none of the scheduled job's."""
    cursors = history.cursors.get(place, [])
    if own := next((cursor for cursor in cursors if cursor.selection == selection), None):
        return deepcopy(own)
    if cursors:
        latest = max(cursors, key=lambda cursor: cursor.search_from)
        return PollCursor(latest.began, latest.search_from, latest.sweep_from, selection=selection)
    began = min([now, *(since for where, since in history.began.items() if place.startswith(where))])
    start = floor(began - schedule.since, MINUTE)
    return PollCursor(began, start, start, selection=selection)


def _fund(pollers: Iterable[RegionPoller], tables_of: Callable[[RegionPoller], Iterable[str]]) -> None:
    """The worst ongoing first, then tables not judged yet, then the rest; among equals, the longest unread."""

    def rank(poller: RegionPoller, table: str) -> tuple[float, int]:
        known = poller.open_incidents(table)
        worst = max((SEVERITIES.index(one.incident.severity) * one.is_serious for one in known), default=0.5)
        return -worst, min((one.read_at for one in known), default=0)

    tables = [(poller, table) for poller in pollers for table in sorted(tables_of(poller))]
    for poller, table in sorted(tables, key=lambda pair: rank(*pair)):
        poller.fund(table)


def _method_and_cost(pollers: list[RegionPoller], schedule: PollSchedule, budget: Budget, small: bool) -> list[str]:
    passes, sweeps = (MONTH_DAYS * DAY / every for every in (schedule.every, max(schedule.every, schedule.sweep_every)))
    metrics = budget.usage().billed_metrics * passes
    for poller in pollers:
        series, listed = poller.cursor.series, poller.cursor.listed_series
        if not poller.swept:
            metrics += series * sweeps
        elif not (small or poller.fell_back or series <= listed):
            metrics -= (series - listed) * (passes - sweeps)
    notes = [
        f"At this level of throttling, a pass every {duration(schedule.every / MINUTE)} costs about "
        f"{dollars(min(metrics * CLOUDWATCH_METRIC_USD, budget.daily_usd * MONTH_DAYS))} a month. "
        f"Spent today (UTC): at most {dollars(budget.spent_today_usd)} of {dollars(budget.daily_usd)}."
    ]
    if not all(poller.swept for poller in pollers):
        notes.append(
            "New throttling was sought with Metrics Insights, which can be minutes late with a first-ever throttle. "
            f"A sweep of every series runs every {duration(schedule.sweep_every / MINUTE)} and finds what it missed. "
            "The day's last search can pass the budget by $0.01 for every 1,000 newly throttling series."
        )
    if any(poller.cursor.apis for poller in pollers):
        notes.append(f"An API that joins an open incident may show up to {duration(API_USE_SECONDS / MINUTE)} late.")
    return notes
