"""What choosing a table's settings needs: five weeks of hours, and two weeks of minutes where they matter.

CloudWatch's datapoint quota gives about fifteen such series of minutes a second, so only some tables get them.
Nothing here depends on the window, so every command chooses from the same data. A failure is a note, not a gap.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ddbdiag.collect import metrics
from ddbdiag.collect.inventory import lanes_of
from ddbdiag.collect.metrics import Query, Wanted
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.model.hidden_peaks import is_small, possible_peaks
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import LaneUse, Observed, Series, Snapshot, Table
from ddbdiag.window import DAY, HOUR, MINUTE, Window, ceil, floor

FORTNIGHT_SECONDS, FIVE_WEEKS_SECONDS = 14 * DAY, 35 * DAY
BLOCK_SECONDS = 12 * HOUR  # parts are read in blocks of the clock, so that lanes can share a request
EARLIER_BLOCKS, EARLIER_PERIOD = 3, 5 * MINUTE
LEAST_SHARE_IN_MINUTES = 0.9  # of the hours' sum; less means that CloudWatch left minutes out
NOT_READ = "Earlier weeks were not read"

# It is given each table whose weeks are in, with a snapshot of no more than the window and the coverage.
OnArrival = Callable[[Snapshot, Observed, Table], None]


def read_weeks(reader: Reader, tables: Iterable[Table], arrived: Callable[[Table], None] = lambda _: None) -> None:
    """Fill in the weeks of each lane's use. The first tables are served first, while the Region's allowance lasts.

    `arrived` is given each table as soon as it has them, while the others still wait on CloudWatch's quota.
    """
    searches = (_table_weeks(reader, table, arrived) for table in tables if table.settings)
    metrics.fill_in_rounds(reader, searches, reader.as_note(NOT_READ))


def read_five_weeks(reader: Reader, wanted: Iterable[tuple[Table, Lane]], until: int) -> None:
    """Only the sums that a cut is held against, for lanes whose minutes from `until` on are read elsewhere."""

    def search(lane: _LaneWeeks) -> Iterator[Wanted]:
        yield lane.hours()
        yield lane.earlier_peaks(floor(until, HOUR))
        if lane.is_whole:
            lane.keep()

    searches = (search(_LaneWeeks(table, lane, reader.now)) for table, lane in wanted)
    metrics.fill_in_rounds(reader, searches, reader.as_note(NOT_READ))


def read_idle_days(reader: Reader, tables: Iterable[Table]) -> None:
    """Fill in `daily` where a table may be unused, or an index unread. Days settle that, at little cost."""
    span = Window(floor(reader.now - FIVE_WEEKS_SECONDS, HOUR), ceil(reader.now, MINUTE))
    wanted = Wanted()
    for table in tables:
        busy = {use.lane for use in table.use if any(use.hourly.values)}
        for use in table.use:
            index, operation = use.lane
            if not busy or (index and Lane(index, "read") not in busy):
                wanted[Query(table.name, names.consumed(operation), "Sum", span, DAY, index)] = use.daily.append
    metrics.fill(reader, wanted, reader.as_note(NOT_READ))


def _table_weeks(reader: Reader, table: Table, arrived: Callable[[Table], None]) -> Iterator[Wanted]:
    lanes = [_LaneWeeks(table, lane, reader.now) for lane in sorted(lanes_of(table), key=str)]
    yield {query: take for lane in lanes for query, take in (lane.hours() | lane.throttled_blocks()).items()}
    large = _needing_minutes(lanes)
    if not all(lane.is_whole for lane in lanes) or (large and reader.max_fortnights <= 0):
        return
    reader.max_fortnights -= len(large)
    yield {query: take for lane in large for query, take in lane.details().items()}
    waiting = {query: take for lane in large for query, take in lane.minutes().items()}

    def take_minutes(query: Query, series: Series) -> None:
        waiting.pop(query)(series)
        finish()

    def finish() -> None:
        if not waiting and all(lane.is_whole for lane in lanes):
            for lane in lanes:
                lane.keep()
            arrived(table)

    finish()
    yield {query: partial(take_minutes, query) for query in waiting}


def _needing_minutes(lanes: list["_LaneWeeks"]) -> list["_LaneWeeks"]:
    """A write that one lane refuses is missing from all the others too."""
    writes = [lane for lane in lanes if lane.operation == "write"]
    held_back = writes if any(lane.has_throttled for lane in writes) else []
    return [lane for lane in lanes if lane.has_throttled or lane in held_back or not lane.is_small]


class _LaneWeeks:
    """One lane's series while they are read. `keep` moves them to its table."""

    def __init__(self, table: Table, lane: Lane, now: int) -> None:
        self._table, self._lane, self.operation = table, lane, lane.operation
        self._fortnight = Window(floor(now - FORTNIGHT_SECONDS, HOUR), ceil(now, MINUTE))
        self._five_weeks = Window(floor(now - FIVE_WEEKS_SECONDS, HOUR), self._fortnight.end)
        self._consumed, self._events = names.consumed(lane.operation), throttle_metric(lane.operation)
        self._hours, self._blocks = list[Series](), list[Series]()
        self._pieces = {field: list[Series]() for field in ("minutes", "throttles", "request_units", "earlier")}

    @property
    def has_throttled(self) -> bool:
        return any(self._blocks[0].values)

    @property
    def is_small(self) -> bool:
        return is_small(self._hours[0], self.operation)

    @property
    def is_whole(self) -> bool:
        """An empty reply has the status Complete too, so the minutes have to add up to the hours."""
        if any(series.unread for read in (self._hours, self._blocks, *self._pieces.values()) for series in read):
            return False
        least = LEAST_SHARE_IN_MINUTES * self._hours[0].within(self._fortnight).total
        return not (minutes := self._pieces["minutes"]) or sum(piece.total for piece in minutes) >= least

    def hours(self) -> Wanted:
        return {self._query(self._consumed, self._five_weeks, HOUR): self._hours.append}

    def throttled_blocks(self) -> Wanted:
        span = Window(floor(self._fortnight.start, BLOCK_SECONDS), self._fortnight.end)
        return {self._query(self._events, span, BLOCK_SECONDS): self._blocks.append}

    def minutes(self) -> Wanted:
        """What the stretches hold is not asked for again, unless leaving it out would cost more than it saves."""
        (start, end), minutes = self._fortnight, self._pieces["minutes"]
        minutes += (piece for piece in self._held(self._consumed) if piece.end - piece.start >= BLOCK_SECONDS)
        holes = map(Window, [start, *(piece.end for piece in minutes)], [*(piece.start for piece in minutes), end])
        return {self._query(self._consumed, hole): minutes.append for hole in holes if hole.start < hole.end}

    def details(self) -> Wanted:
        span, throttles = self._fortnight, self._pieces["throttles"]
        wanted = self.earlier_peaks(span.start)
        held_events = self._held(self._events)
        for start, events in self._blocks[0].points():
            block = Window(max(start, span.start), min(start + BLOCK_SECONDS, span.end))
            parts = [part for piece in held_events if (part := piece.within(block)).values]
            if sum(part.total for part in parts) >= events:
                throttles += parts
            elif block.start < block.end:
                wanted[self._query(self._events, block)] = throttles.append
        if self.has_throttled:
            wanted[self._query(self._consumed, span, HOUR, "Average")] = self._pieces["request_units"].append
        return wanted

    def earlier_peaks(self, until: int) -> Wanted:
        """Five-minute sums of the blocks in which the highest peak before `until` is likeliest to lie."""
        hours = self._hours[0].within(Window(self._five_weeks.start, until))
        likeliest_first = sorted(enumerate(possible_peaks(hours)), key=lambda hour: -hour[1])
        starts = [floor(hours.first + HOUR * slot, BLOCK_SECONDS) for slot, possible in likeliest_first if possible]
        blocks = [Window(start, min(start + BLOCK_SECONDS, until)) for start in dict.fromkeys(starts)][:EARLIER_BLOCKS]
        return {self._query(self._consumed, block, EARLIER_PERIOD): self._pieces["earlier"].append for block in blocks}

    def keep(self) -> None:
        if not (use := next((use for use in self._table.use if use.lane == self._lane), None)):
            self._table.use.append(use := LaneUse(self._lane, self._hours[0].within(self._fortnight)))
        use.five_weeks = self._hours[0]
        for field, pieces in self._pieces.items():
            if pieces:
                setattr(use, field, sorted(pieces, key=lambda piece: piece.start))

    def _query(self, metric: str, span: Window, period: int = MINUTE, statistic: str = "Sum") -> Query:
        return Query(self._table.name, metric, statistic, span, period, self._lane.index_name)

    def _held(self, metric: str) -> list[Series]:
        key = metric, "Sum", MINUTE, self._lane.index_name, None, False
        return [
            series.within(self._fortnight)
            for stretch in self._table.stretches
            for series in stretch.series
            if (series.metric, series.statistic, series.period, series.index, series.api, series.unread) == key
            and series.end > self._fortnight.start
        ]
