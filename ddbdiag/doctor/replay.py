"""Whether the replay behind all advice is true to life: a table's past under its own settings, against the facts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddbdiag.collect.inventory import lanes_of
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.scaling import read_scaling
from ddbdiag.collect.weeks import FORTNIGHT_SECONDS, read_weeks
from ddbdiag.doctor.check import Result, ok, problem, resource_name, unknown
from ddbdiag.doctor.sample import Sample
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Observed, Stretch, Table
from ddbdiag.window import HOUR, MINUTE, Window
from ddbdiag.words import number

if TYPE_CHECKING:
    from ddbdiag.analysis.replay_fit import ReplayFit

MAX_TABLES, MAX_INDEXES, MAX_FORTNIGHTS = 2, 5, 3


def replay(sample: Sample) -> Result:
    reader, tables = sample.reader, _worth_replaying(sample)
    if not tables:
        return unknown("No provisioned table has throttled or scaled in the last two weeks.")
    reader.max_fortnights = MAX_FORTNIGHTS
    with reader.workers() as pool:
        scaling = pool.submit(read_scaling, reader, tables, reader.now - FORTNIGHT_SECONDS)
        weeks = pool.submit(read_weeks, reader, tables)
        hot_keys = {table.name: _read_capacity_and_hot_keys(sample, table) for table in tables}
    scaling.result()
    weeks.result()
    fits = {
        f"the {lane.operation}s of {resource_name(table.name, lane.index_name)}": fit
        for table in tables
        if table.scaling is not None
        for lane, fit in _fits(sample, table, hot_keys[table.name])
    }
    if not fits:
        return unknown("No table of the sample has throttled or scaled for long enough under today's settings.")
    name, fit = max(fits.items(), key=lambda named: (not named[1].fits, named[1].throttled_seen))
    seen = f"Replayed, {name} throttle for {fit.throttled_replayed:,} minutes against a real {fit.throttled_seen:,}"
    if fit.capacity_seen and fit.capacity_replayed:
        seen += f", at {number(fit.capacity_replayed)} units on average against {number(fit.capacity_seen)}"
    figures = {key: value for key, value in fit._asdict().items() if value is not None}
    return ok(f"{seen}.", **figures) if fit.fits else problem(f"{seen}, so treat its advice as a guess.", **figures)


def _fits(sample: Sample, table: Table, hot_keys: list[tuple[Lane, Window]]) -> Iterator[tuple[Lane, "ReplayFit"]]:
    """A fixed capacity that never throttled is left out, since it would fit any replay."""
    from ddbdiag.analysis.long_demand import table_demand
    from ddbdiag.remedies.search import SettingsSearch

    reader, config = sample.reader, sample.config
    setup = LaneSetup(Observed(reader.place), table, Lane(None, "write"), reader.now)
    searches = SettingsSearch(table_demand(setup, config.sdk_attempts, hot_keys), config.prices, config.headroom).lanes
    fits = {lane: search.fit for lane, search in searches.items() if search.fit}
    for lane, fit in fits.items():
        if fit.throttled_seen or fit.throttled_replayed or setup.siblings[lane].scaling:
            yield lane, fit


def _worth_replaying(sample: Sample) -> list[Table]:
    """Those that throttled come first. On demand, nothing dates a change of the maximum."""
    throttled = {query.table for query, series in sample.throttles.result().items() if series.points()}
    since = sample.reader.now - FORTNIGHT_SECONDS
    tables = [
        Table(table.name, table.settings)
        for table in sample.tables
        if table.settings and not table.settings.on_demand and len(table.resources) <= 1 + MAX_INDEXES
        if table.name in throttled or any((part.last_increase or 0) > since for part in table.resources)
    ]
    return sorted(tables, key=lambda table: table.name not in throttled)[:MAX_TABLES]


def _read_capacity_and_hot_keys(sample: Sample, table: Table) -> list[tuple[Lane, Window]]:
    """Give it a stretch with its capacity. Returns the hours in which a partition throttled, as no setting explains."""
    span, hours = sample.last(FORTNIGHT_SECONDS, 5 * MINUTE), sample.last(FORTNIGHT_SECONDS, HOUR)
    gauges = [
        Query(table.name, names.provisioned(lane.operation), "Minimum", *span, lane.index_name)
        for lane in lanes_of(table)
    ]
    key_ranges = {
        Query(table.name, throttle_metric(lane.operation, "key-range"), "Sum", *hours, lane.index_name): lane
        for lane in sample.inventory.indexed.get(table.name, ())
    }
    read = sample.read([*gauges, *key_ranges])
    table.stretches = [Stretch(*span[0], [read[query] for query in gauges])]
    return [(lane, Window(at, at + HOUR)) for query, lane in key_ranges.items() for at, _ in read[query].points()]
