"""One pass's look at one account and Region: find what throttled since the last, and read what is not yet judged."""

from collections import defaultdict

from ddbdiag.analysis.incidents import CLOSING_MINUTES, ECHO_REACH_MINUTES, ONGOING_SECONDS
from ddbdiag.collect import metrics, metrics_insights
from ddbdiag.collect.client import Unreadable
from ddbdiag.collect.inventory import Inventory, Lanes, describe, lanes_of, take_inventory
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.selection import Selection
from ddbdiag.collect.throttling import read_detail, sweep
from ddbdiag.collect.unread import DELETED, SCALING, SETTINGS, TOTALS
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.model.diagnosis import moment
from ddbdiag.model.snapshot import Lane, Observed, Series, Table
from ddbdiag.watch.budget import Budget
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import ApiUse, Coverage, Record
from ddbdiag.window import MINUTE, Window, floor
from ddbdiag.words import duration

REREAD_SECONDS = 30 * MINUTE  # longer than CloudWatch takes to fill a minute in, and Metrics Insights to list it
PUBLISHING_SECONDS = 5 * MINUTE  # the most that a healthy CloudWatch runs behind
API_USE_SECONDS = 30 * MINUTE
LANE_QUERIES = 45  # about what it takes to judge one throttled lane

NEW, SWEEP, SKIPPED = "new throttling", "the full sweep", "the latest minutes"
TOO_OLD = "the time before `keep`"
# Any other kind of gap holds back "resolved".
IRRELEVANT_TO_RECOVERY = (SWEEP, SCALING, DELETED, TOO_OLD)
# Any other kind leaves throttle series unread, so the time that it falls in is read again.
NOT_BLINDING = (*IRRELEVANT_TO_RECOVERY, SETTINGS)


class Look:
    def __init__(
        self, reader: Reader, coverage: Coverage, records: list[Record], settings: CronSettings, budget: Budget
    ) -> None:
        self.reader, self.coverage, self._settings, self._budget = reader, coverage, settings, budget
        self._selection = Selection(settings.config)
        self.records: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            if self._selection.wants(reader.place, record.incident.table):
                self.records[record.incident.table].append(record)
        self.inventory: Inventory | None = None
        self.swept = self.fell_back = False
        # Tables that have money set aside for their detail, and those for which none was left.
        self.funded: set[str] = set()
        self.skipped: set[str] = set()
        # For each table, the earliest throttled minute that belongs to no finished incident.
        self.unjudged: dict[str, int] = {}
        self.throttled: Lanes = {}
        # For each table, the end of the newest minute that CloudWatch is known to have published.
        self._published: dict[str, int] = {}
        self._tables: dict[str, Table] = {}
        self._answered: set[str] = set()

    @property
    def listed_series(self) -> int:
        return sum(map(len, self.coverage.listed.values()))

    def open_records(self, table: str) -> list[Record]:
        return [record for record in self.records.get(table, ()) if not record.closed]

    def fund(self, table: str, lanes: int) -> None:
        if table not in self.funded:
            (self.funded if self._budget.claim(lanes * LANE_QUERIES) else self.skipped).add(table)

    def find(self, small: bool) -> None:
        """`small` says that naming every series costs too little to be worth avoiding."""
        coverage, config = self.coverage, self._settings.config
        if coverage.selection != (selection := repr((config.tables, config.exclude))):
            coverage.selection, coverage.swept_at, coverage.series = selection, None, 0
        since_sweep = None if coverage.swept_at is None else self.reader.now - coverage.swept_at
        due = since_sweep is None or not 0 <= since_sweep < self._settings.sweep_every - MINUTE
        due = due or small or coverage.series <= self.listed_series
        if due and self._sweep():
            return
        self.reader.place.method, self.reader.place.table_count = "Metrics Insights", coverage.table_count
        if failure := self._search():
            self.fell_back = not due and self._sweep()
            if self.fell_back:
                self.reader.note(f"Every series was swept, because {failure}.")
            else:
                self.reader.gap(NEW, failure)

    def read(self) -> Observed:
        reader, coverage = self.reader, self.coverage
        for name in self.skipped - self.funded:
            reader.gap(SKIPPED, self._budget.refusal, name)
        if coverage.search_from + REREAD_SECONDS < reader.now - self._settings.keep:
            reader.gap(
                TOO_OLD, f"no pass could look for over {duration(self._settings.keep / MINUTE)}, the most caught up"
            )
        self._check_publishing()
        tables = [self._tables[name] for name in self.unjudged if name in self.funded]
        tables.sort(key=lambda table: not any(map(is_serious, self.open_records(table.name))))
        lanes = {table.name: self._lanes_to_judge(table.name) for table in tables}
        coverage.apis = {
            name: use
            for name, use in coverage.apis.items()
            if name in lanes and lanes[name] <= use.lanes and 0 <= reader.now - use.read_at < API_USE_SECONDS
        }
        window = Window(min((self.unjudged[table.name] for table in tables), default=reader.now), reader.now)
        in_use = {name: use.names for name, use in coverage.apis.items()}
        quotas = read_detail(reader, tables, lanes, window, self._settings.config.show_keys, in_use)
        unread = reader.unread(besides=NOT_BLINDING)
        for table in tables:
            filled = [series for stretch in table.stretches for series in stretch.series if series.values]
            # Until a refused call shows, the API that is being refused may be one that is not published yet.
            if table.name not in unread and any(series.metric == names.THROTTLED_CALLS for series in filled):
                used = {series.api for series in filled if series.api}
                coverage.apis.setdefault(table.name, ApiUse(reader.now, lanes[table.name], used))
        if not unread:
            coverage.search_from = floor(reader.now - REREAD_SECONDS, MINUTE)
            if self.swept:
                coverage.sweep_from, coverage.swept_at = coverage.search_from, reader.now
        return Observed(reader.place, tables, quotas, coverage.provisioned_total)

    def seen_whole(self) -> set[str]:
        """The tables whose every throttle series was named and answered in this pass."""
        return self._answered - self.reader.unread(besides=IRRELEVANT_TO_RECOVERY)

    def known_until(self, table: str) -> int:
        """The time up to which this table's silence counts: now, unless CloudWatch is behind."""
        return min(self.reader.now, self._published.get(table, self.reader.now) + PUBLISHING_SECONDS)

    def is_deleted(self, record: Record) -> bool:
        table = self._tables[record.incident.table]
        return table.deleted or bool(table.settings and not table.settings.resource(record.incident.index))

    def holds_back_recovery(self) -> bool:
        return any(self.open_records(name) for name in self.reader.unread(besides=IRRELEVANT_TO_RECOVERY) if name)

    def _check_publishing(self) -> None:
        """No throttle looks the same as no data. Consumption tells them apart, since even an idle table has zeros."""
        reader, window = self.reader, self._window(self.coverage.search_from)
        queries = []
        for name in sorted(self._answered):
            if self._tables[name].deleted or not (name in self.unjudged or self.open_records(name)):
                self._published.pop(name, None)
                continue
            self._published.setdefault(name, window.start)
            if self.known_until(name) < reader.now:
                lanes = self.throttled.get(name, set()) | {record.lane for record in self.open_records(name)}
                metric = names.consumed(max(lane.operation for lane in lanes))
                pieces = metrics.finest_pieces(window, reader.now)
                queries += [metrics.Query(name, metric, "Sum", piece, period) for piece, period in pieces]
        for query, series, failure in metrics.read(reader, queries):
            if failure:
                reader.gap(SKIPPED, failure, query.table)
            self._note_published(query.table or "", series)
        for name in self._published.keys() & self.seen_whole():
            if self._published[name] < reader.now - ONGOING_SECONDS:
                since = f"{moment(self._published[name]):%Y-%m-%d %H:%M} UTC"
                reader.gap(SKIPPED, f"CloudWatch has no data since {since}, not even of consumption", name)

    def _note_published(self, table: str, series: Series) -> None:
        if series.values:
            end = series.first + len(series.values) * series.period
            self._published[table] = max(end, self._published.get(table, end))

    def _window(self, start: int) -> Window:
        now = self.reader.now
        return Window(floor(min(max(start, now - self._settings.keep), now - MINUTE), MINUTE), now)

    def _sweep(self) -> bool:
        """False if the budget does not allow it."""
        reader, coverage, expected = self.reader, self.coverage, self.coverage.series
        if self._budget.claim(expected):
            self.inventory = inventory = take_inventory(reader, self._selection)
            lanes = inventory.lanes()
            series = sum(map(len, lanes.values()))
            if reader.place.table_count is not None:
                coverage.table_count, coverage.series = reader.place.table_count, series
                coverage.listed, coverage.provisioned_total = dict(inventory.indexed), inventory.provisioned_total()
            if self._budget.claim(series - expected):
                self._tables |= inventory.tables
                reader.place.method, self.swept = "sweep", True
                window = self._window(coverage.sweep_from)
                self._follow(sweep(reader, lanes, window), window)
                return True
        reader.gap(SWEEP, self._budget.refusal)
        return False

    def _search(self) -> str | None:
        """Returns why the search cannot be trusted, if so. Open incidents are followed either way."""
        window, failure = self._window(self.coverage.search_from), None
        hits: Lanes = {}
        try:
            if not self._budget.claim(self.listed_series + len(metrics_insights.QUERIES)):
                raise Unreadable(self._budget.refusal)
            hits = metrics_insights.search(self.reader, window, self.listed_series)
        except Unreadable as error:
            failure = str(error)
        hits_wanted = {name: lanes for name, lanes in hits.items() if self._selection.wants(self.reader.place, name)}
        self._follow(hits_wanted, window)
        # A direct read knows all that the index does, so this is a label that was misread.
        if (hits_wanted.keys() & self.seen_whole()) - self.throttled.keys():
            return "Metrics Insights named a table that did not throttle"
        for name, lanes in hits.items():
            self.coverage.listed.setdefault(name, set()).update(lanes)
        return failure

    def _follow(self, hits: Lanes, window: Window) -> None:
        """Read today's settings and every lane's throttled minutes, of these tables and those with open incidents."""
        reader = self.reader
        followed = sorted({*hits, *filter(self.open_records, self.records)})
        with reader.workers() as pool:
            described = pool.map(lambda name: describe(reader, name), set(followed) - self._tables.keys())
            self._tables |= {table.name: table for table in described}
        queries: dict[metrics.Query, Lane] = {}
        for name in followed:
            lanes = lanes_of(self._tables[name]) | hits.get(name, set()) | {it.lane for it in self.open_records(name)}
            if name not in self.funded and not self._budget.claim(len(lanes) + 1):  # and its consumption
                self.skipped.add(name)
                continue
            self._answered.add(name)
            for piece, period in metrics.finest_pieces(window, reader.now):
                for lane in lanes:
                    metric = throttle_metric(lane.operation)
                    queries[metrics.Query(name, metric, "Sum", piece, period, lane.index_name)] = lane
        for query, series, failure in metrics.read(reader, queries):
            name, lane = query.table or "", queries[query]
            if failure:
                reader.gap(TOTALS, failure, name)
            self._note_published(name, series)
            if times := [at for at, _ in series.points()]:
                self.throttled.setdefault(name, set()).add(lane)
                if (first := self._first_unjudged(name, lane, times, series.period)) is not None:
                    self.unjudged[name] = min(first, self.unjudged.get(name, first))

    def _first_unjudged(self, table: str, lane: Lane, times: list[int], period: int) -> int | None:
        """A table's own series may echo an index's incident, a little out of step."""
        reach = ECHO_REACH_MINUTES * MINUTE
        finished = [
            range(record.start - reach - period + 1, record.end + reach)
            for record in self.records.get(table, ())
            if record.closed and lane in (record.lane, Lane(None, record.lane.operation))
        ]
        return next((at for at in times if not any(at in span for span in finished)), None)

    def _lanes_to_judge(self, table: str) -> set[Lane]:
        """With the lanes that throttled alongside earlier on, whose echo would otherwise be blamed on the table."""
        start = min([self.unjudged[table], *(record.start for record in self.open_records(table))])
        nearby = start - 2 * CLOSING_MINUTES * MINUTE
        return self.throttled[table] | {record.lane for record in self.records.get(table, ()) if record.end > nearby}


def is_serious(record: Record) -> bool:
    return record.incident.ongoing and record.incident.severity != "info"
