"""For tables that were asked about by name: troubles other than throttling, and throttling before the window."""

from collections import defaultdict
from collections.abc import Iterator

from ddbdiag.collect import metrics
from ddbdiag.collect.inventory import lanes_of
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.stretches import HISTORY_SECONDS, STRAY_EVENTS, throttle_queries
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.model.finding import moment
from ddbdiag.model.snapshot import Table
from ddbdiag.window import DAY, HOUR, MINUTE, Window, ceil
from ddbdiag.words import counted

MAX_TABLES, MAX_SLOTS = 20, 600


def read_health(reader: Reader, tables: list[Table], window: Window) -> None:
    """Fill in `health`, with the day before the window to show what is usual."""
    if len(tables) > MAX_TABLES:
        reader.note(f"Errors, latency and conflicts are compared only where at most {MAX_TABLES} tables are chosen.")
        return
    period = ceil((window.end - window.start + DAY) / MAX_SLOTS, 5 * MINUTE)
    span = metrics.coarse(Window(window.start - DAY, window.end), period, reader.now)
    wanted = {
        Query(table.name, metric, statistic, *span, None, api): table.health.append
        for table in tables
        for metric, statistic, api in _wanted(table)
    }
    metrics.fill(reader, wanted, reader.as_note("Errors, latency and conflicts were not all read"))
    for table in tables:
        table.health = [series for series in table.health if series.values and not series.unread]


def note_earlier_throttling(reader: Reader, quiet: list[Table], window: Window) -> None:
    """A table that throttles every night looks well by day."""
    before = Window(ceil(reader.now - HISTORY_SECONDS, HOUR), window.start)
    if len(quiet) > MAX_TABLES or before.start >= before.end:
        return
    queries = (query for table in quiet for query in throttle_queries(table.name, lanes_of(table), before, HOUR))
    hours = defaultdict[str | None, set[int]](set)
    for query, series, _ in metrics.read(reader, queries):
        hours[query.table] |= {at for at, events in series.points() if events >= STRAY_EVENTS}
    for name, starts in hours.items():
        if starts:
            days = counted(len({at // DAY for at in starts}), "day")
            reader.note(
                f"{name} throttled before this window, on {days} of the last two weeks, and last in the hour from "
                f"{moment(max(starts)):%Y-%m-%d %H:%M} UTC. `--since 14d` shows why."
            )


def _wanted(table: Table) -> Iterator[tuple[str, str, str | None]]:
    yield names.CONFLICTS, "Sum", None
    for region in table.other_regions:
        yield names.REPLICATION_LAG, "Average", f"{names.RECEIVING_REGION} {region}"
    for api in (api for apis in names.APIS.values() for api in apis):
        yield from ((names.SUCCESSFUL_CALLS, statistic, api) for statistic in ("Average", "SampleCount"))
    for api in dict.fromkeys(api.partition(" ")[0] for apis in names.APIS.values() for api in apis):
        yield names.SYSTEM_ERRORS, "Sum", api
