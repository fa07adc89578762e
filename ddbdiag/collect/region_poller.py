"""One pass over one account and Region: find what throttled since the last, and read what is not yet judged."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

from ddbdiag.aws.failures import OverBudget, Unreadable
from ddbdiag.aws.selection import Selection
from ddbdiag.collect import metrics, metrics_insights, stakes
from ddbdiag.collect.budget import Budget
from ddbdiag.collect.inventory import Inventory, Lanes, describe, lanes_of, take_inventory
from ddbdiag.collect.publishing import LATE_DATA_SECONDS, PublishingCheck, sample_of
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.stretches import lane_of, throttle_queries
from ddbdiag.collect.throttling import read_detail, sweep
from ddbdiag.collect.weeks import read_weeks
from ddbdiag.config import Config
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.model.finding import CLOSING_MINUTES, ECHO_REACH_MINUTES
from ddbdiag.model.place import Lane
from ddbdiag.model.polling import REREAD_SECONDS, ApiUse, KnownIncident, PollCursor, PollSchedule
from ddbdiag.model.snapshot import Observed, Series, Table
from ddbdiag.window import MINUTE, Window, floor
from ddbdiag.words import duration

API_USE_SECONDS = 30 * MINUTE
LANE_QUERIES = 45  # about what it takes to judge one throttled lane


class RegionPoller:
    """Call `find`, then `fund` each table in `new_since`, then `read`. It moves `cursor` on as far as it has seen."""

    def __init__(
        self,
        reader: Reader,
        cursor: PollCursor,
        known: list[KnownIncident],
        config: Config,
        schedule: PollSchedule,
        budget: Budget,
    ) -> None:
        self.reader, self.cursor = reader, cursor
        self._config, self._schedule, self._budget, self._selection = config, schedule, budget, Selection(config)
        self.known: dict[str, list[KnownIncident]] = defaultdict(list)
        for one in known:
            if one.incident.place_key == reader.place.key and self._selection.wants(reader.place, one.incident.table):
                self.known[one.incident.table].append(one)
        self.inventory: Inventory | None = None
        self.swept = self.fell_back = False
        # For each table, the earliest throttled minute that belongs to no finished incident.
        self.new_since: dict[str, int] = {}
        self._throttled: Lanes = {}
        self._tables: dict[str, Table] = {}
        self._followed: set[str] = set()
        self._funded: dict[str, bool] = {}
        self._read_from = self._window(cursor.search_from).start

    def open_incidents(self, table: str) -> list[KnownIncident]:
        return [one for one in self.known.get(table, ()) if not one.closed]

    def serious_tables(self) -> set[str]:
        return {table for table, known in self.known.items() if any(one.is_serious for one in known)}

    def fund(self, table: str) -> None:
        """Set money aside for a table's detail, if any is left."""
        lanes = self._throttled.get(table) or self.open_incidents(table)
        self._funded[table] = self._funded.get(table) or self._budget.claim(len(lanes) * LANE_QUERIES)

    def find(self, small: bool, alarmed: Collection[str]) -> None:
        """`small` says that naming every series costs too little to avoid. Tables in `alarmed` are read in any case."""
        cursor, reader = self.cursor, self.reader
        since_sweep = None if cursor.swept_at is None else reader.now - cursor.swept_at
        due = since_sweep is None or not 0 <= since_sweep < self._schedule.sweep_every - MINUTE
        due = due or small or cursor.series <= cursor.listed_series
        if not (due and self._sweep()) and (failure := self._search(alarmed)):
            self.fell_back = not due and self._sweep()
            if self.fell_back:
                reader.note(f"Every series was swept, because {failure}.")
            else:
                reader.gap("search", failure)
        self._catch_up()

    def read(self) -> Observed:
        reader, cursor = self.reader, self.cursor
        for name in self.new_since:
            if not self._funded.get(name):
                reader.gap("minutes", OverBudget(self._budget.refusal), name)
        if min([cursor.search_from, *cursor.behind.values()]) + REREAD_SECONDS < reader.now - self._schedule.keep:
            longest = duration(self._schedule.keep / MINUTE)
            reader.gap("too-old", f"no pass could look for over {longest}, the most caught up")
        serious = self.serious_tables()
        names_in_order = sorted(self._followed & serious) + sorted(self._followed - serious)
        observed = Observed(reader.place, [self._tables[name] for name in names_in_order])
        with reader.workers() as pool:
            publishing = pool.submit(PublishingCheck, reader, cursor.sample, Window(self._read_from, reader.now))
            self._read_detail(observed)
        publishing.result().finish(self._throttled)
        self._move_cursor()
        return observed

    def _read_detail(self, observed: Observed) -> None:
        reader, cursor = self.reader, self.cursor
        lanes = {name: self._lanes_to_judge(name) for name in self.new_since if self._funded.get(name)}
        window = Window(min((self.new_since[name] for name in lanes), default=reader.now), reader.now)
        for name in self.new_since:
            self._tables[name].trail = cursor.trails.get(name)
        read_detail(
            reader, observed, self.inventory or Inventory(), lanes, window, self._config, self._known_apis(lanes)
        )
        read_weeks(
            reader, stakes.for_diagnosis([self._tables[name] for name in lanes if not self.open_incidents(name)])
        )
        cursor.trails = {name: trail for name in self.new_since if (trail := self._tables[name].trail)}
        for name in lanes.keys() - self._unread_tables():
            if apis := _apis_seen(self._tables[name]):
                cursor.apis.setdefault(name, ApiUse(reader.now, lanes[name], apis))

    def _known_apis(self, lanes: Lanes) -> dict[str, set[str]]:
        """Those that a recent pass found in use on these lanes. The cursor forgets the rest."""
        self.cursor.apis = {
            name: use
            for name, use in self.cursor.apis.items()
            if name in lanes and lanes[name] <= use.lanes and 0 <= self.reader.now - use.read_at < API_USE_SECONDS
        }
        return {name: use.names for name, use in self.cursor.apis.items()}

    def _unread_tables(self) -> set[str]:
        return {gap.table for gap in self.reader.gaps if gap.table and gap.meaning.hides_recovery}

    def _move_cursor(self) -> None:
        """Time that was not covered is read again: for the whole place, or for the tables that it concerns."""
        reader, cursor, oldest = self.reader, self.cursor, self.reader.now - self._schedule.keep
        if any(gap.meaning.hides_throttling and not gap.table for gap in reader.gaps):
            return
        unread = self._unread_tables()
        cursor.behind = {
            name: max(oldest, min(self._read_from, cursor.behind.get(name, reader.now))) for name in unread
        }
        seen_until = reader.now
        if any(gap.kind == "missing-data" for gap in reader.gaps) and (spans := reader.published):
            holes = zip([self._read_from, *(span.end for span in spans)], (span.start for span in spans), strict=False)
            waited_for = (start for start, end in holes if end > max(start, reader.now - LATE_DATA_SECONDS))
            seen_until = next(waited_for, seen_until)
        cursor.search_from = floor(max(self._read_from, seen_until - REREAD_SECONDS), MINUTE)
        if self.swept:
            cursor.sweep_from, cursor.swept_at = cursor.search_from, reader.now

    def _window(self, start: int) -> Window:
        now = self.reader.now
        return Window(floor(min(max(start, now - self._schedule.keep), now - MINUTE), MINUTE), now)

    def _sweep(self) -> bool:
        """False if the budget does not allow it."""
        reader, cursor, expected = self.reader, self.cursor, self.cursor.series
        if self._budget.claim(expected):
            self.inventory = inventory = take_inventory(reader, self._selection)
            lanes = inventory.lanes()
            series = sum(map(len, lanes.values()))
            if reader.place.table_count is not None:
                cursor.table_count, cursor.series = reader.place.table_count, series
                cursor.listed, cursor.sample = dict(inventory.indexed), sample_of(inventory.living)
            if self._budget.claim(series - expected):
                self._tables |= inventory.tables
                reader.place.method, self.swept = "sweep", True
                window = self._window(cursor.sweep_from)
                self._read_from = min(self._read_from, window.start)
                self._follow(sweep(reader, lanes, window), window)
                return True
        reader.gap("sweep", OverBudget(self._budget.refusal))
        return False

    def _search(self, alarmed: Collection[str]) -> Unreadable | None:
        """Returns why the search cannot be trusted, if so. Open incidents are followed either way."""
        reader, cursor, window, failure = self.reader, self.cursor, self._window(self.cursor.search_from), None
        reader.place.method, reader.place.table_count = "Metrics Insights", cursor.table_count
        hits: Lanes = {}
        try:
            if not self._budget.claim(cursor.listed_series + len(metrics_insights.QUERIES)):
                raise OverBudget(self._budget.refusal)
            hits = metrics_insights.search(reader, window, cursor.listed)
        except Unreadable as error:
            failure = error
        named: Lanes = {name: set() for name in alarmed} | hits
        wanted = {name: lanes for name, lanes in named.items() if self._selection.wants(reader.place, name)}
        self._follow(wanted, window)
        # A direct read knows all that the index does, so this is a label that was misread.
        if (wanted.keys() & hits.keys()) - self._unread_tables() - self._throttled.keys():
            return Unreadable("Metrics Insights named a table that did not throttle")
        for name, lanes in hits.items():
            cursor.listed.setdefault(name, set()).update(lanes)
        return failure

    def _catch_up(self) -> None:
        """Read again what earlier passes could not, of each table that can be described by now."""
        behind = self.cursor.behind
        self._describe(behind)
        lanes = {name: lanes_of(self._tables[name]) for name in behind if self._tables[name].is_described}
        if lanes and self._budget.claim(sum(map(len, lanes.values()))):
            window = self._window(min(map(behind.__getitem__, lanes)))
            if throttled := sweep(self.reader, lanes, window):
                self._read_throttled_minutes(throttled, window)
        else:
            for name in lanes:
                self.reader.gap("throttle-totals", OverBudget(self._budget.refusal), name)

    def _describe(self, tables: Collection[str]) -> None:
        with self.reader.workers() as pool:
            described = pool.map(lambda name: describe(self.reader, name), set(tables) - self._tables.keys())
            self._tables |= {table.name: table for table in described}

    def _follow(self, hits: Lanes, window: Window) -> None:
        """Read today's settings and every lane's throttled minutes, of these tables and those with open incidents."""
        followed: Lanes = {name: set() for name in self.known if self.open_incidents(name)} | hits
        self._describe(followed)
        self._read_throttled_minutes(followed, window)

    def _read_throttled_minutes(self, tables: Lanes, window: Window) -> None:
        reader, wanted, found = self.reader, metrics.Wanted(), set[str]()

        def take(name: str, series: Series) -> None:
            if times := [at for at, _ in series.points()]:
                found.add(name)
                self._throttled.setdefault(name, set()).add(lane := lane_of(series))
                if (first := self._first_unjudged(name, lane, times, series.period)) is not None:
                    self.new_since[name] = min(first, self.new_since.get(name, first))

        self._followed.update(tables)
        for name, hit in sorted(tables.items()):
            lanes = lanes_of(self._tables[name]) | hit | {one.incident.lane for one in self.open_incidents(name)}
            if self._funded.get(name) or self._budget.claim(len(lanes)):
                for piece in metrics.finest_pieces(window, reader.now):
                    wanted |= dict.fromkeys(throttle_queries(name, lanes, *piece), partial(take, name))
            else:
                reader.gap("throttle-totals", OverBudget(self._budget.refusal), name)
        metrics.fill(reader, wanted, reader.as_gap("throttle-totals"))
        if self.swept:
            for name in set(filter(tables.get, tables)) - found - self._unread_tables():
                reader.gap("minutes", metrics.NO_MINUTES, name)

    def _first_unjudged(self, table: str, lane: Lane, times: list[int], period: int) -> int | None:
        """A table's own series may echo an index's incident, a little out of step."""
        reach = ECHO_REACH_MINUTES * MINUTE
        finished = [
            range(incident.window.start - reach - period + 1, incident.window.end + reach)
            for incident, closed, _ in self.known.get(table, ())
            if closed and lane in (incident.lane, Lane(None, incident.operation))
        ]
        return next((at for at in times if not any(at in span for span in finished)), None)

    def _lanes_to_judge(self, table: str) -> set[Lane]:
        """With the lanes that throttled alongside earlier on, whose echo would otherwise be blamed on the table."""
        start = min([self.new_since[table], *(one.incident.window.start for one in self.open_incidents(table))])
        nearby = start - 2 * CLOSING_MINUTES * MINUTE
        earlier = {incident.lane for incident, _, _ in self.known.get(table, ()) if incident.window.end > nearby}
        return self._throttled[table] | earlier


def _apis_seen(table: Table) -> set[str]:
    """Empty until a refused call shows, since the API that is being refused may not be published yet."""
    filled = [series for stretch in table.stretches for series in stretch.series if series.values]
    has_refusals = any(series.metric == names.THROTTLED_CALLS for series in filled)
    return {series.api for series in filled if series.api and has_refusals}
