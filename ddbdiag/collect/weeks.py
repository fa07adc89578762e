"""What choosing a table's settings needs: five weeks of hours, and two weeks of minutes where they matter.

CloudWatch's datapoint quota gives about fifteen such series of minutes a second, so only some tables get them.
Nothing here depends on the window, so every command chooses from the same data. A failure is a note, not a gap.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from ddbdiag.collect import metrics
from ddbdiag.collect.inventory import lanes_of
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.model.hidden_peaks import is_small, possible_peaks
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import LaneUse, Series, Table
from ddbdiag.window import DAY, HOUR, MINUTE, Window, ceil, floor

FORTNIGHT_SECONDS, FIVE_WEEKS_SECONDS = 14 * DAY, 35 * DAY
BLOCK_SECONDS = 12 * HOUR  # parts are read in blocks of the clock, so that lanes can share a request
EARLIER_BLOCKS, EARLIER_PERIOD = 3, 5 * MINUTE
LEAST_SHARE_IN_MINUTES = 0.9  # of the hours' sum; less means that CloudWatch left minutes out

_Field = Literal["minutes", "throttles", "request_units", "earlier"]
_Wanted = dict[Query, tuple["_LaneWeeks", _Field]]


class _LaneWeeks:
    """One lane's series while they are read. `keep` moves them to its table, once all of the table's are in."""

    def __init__(self, table: Table, lane: Lane, now: int) -> None:
        self.table, self.lane = table, lane
        self.fortnight = Window(floor(now - FORTNIGHT_SECONDS, HOUR), ceil(now, MINUTE))
        self.five_weeks = Window(floor(now - FIVE_WEEKS_SECONDS, HOUR), self.fortnight.end)
        self.consumed, self.events = names.consumed(lane.operation), throttle_metric(lane.operation)
        self.hours = Series(self.consumed, "Sum", *self.five_weeks, HOUR, lane.index_name, unread=True)
        self.throttled_blocks: list[tuple[int, float]] = []
        self.pieces: dict[_Field, list[Series]] = defaultdict(list)

    def query(self, metric: str, span: Window, period: int, statistic: str = "Sum") -> Query:
        return Query(self.table.name, metric, statistic, span, period, self.lane.index_name)

    def hours_query(self) -> Query:
        return self.query(self.consumed, self.five_weeks, HOUR)

    def blocks_query(self) -> Query:
        start = floor(self.fortnight.start, BLOCK_SECONDS)
        return self.query(self.events, Window(start, self.fortnight.end), BLOCK_SECONDS)

    def minute_queries(self) -> Iterator[tuple[Query, _Field]]:
        """What the stretches hold is not asked for again, unless leaving it out would cost more than it saves."""
        held = [piece for piece in self._held(self.consumed) if piece.end - piece.start >= BLOCK_SECONDS]
        self.pieces["minutes"] += held
        for span in _holes(self.fortnight, held):
            yield self.query(self.consumed, span, MINUTE), "minutes"
        held_events = self._held(self.events)
        for start, events in self.throttled_blocks:
            block = Window(max(start, self.fortnight.start), min(start + BLOCK_SECONDS, self.fortnight.end))
            parts = [part for piece in held_events if (part := piece.within(block)).values]
            if sum(part.total for part in parts) >= events:
                self.pieces["throttles"] += parts
            elif block.start < block.end:
                yield self.query(self.events, block, MINUTE), "throttles"
        if self.throttled_blocks:
            yield self.query(self.consumed, self.fortnight, HOUR, "Average"), "request_units"

    def earlier_queries(self, until: int) -> Iterator[tuple[Query, _Field]]:
        """Five-minute sums of the blocks in which the highest peak before `until` is likeliest to lie."""
        hours = self.hours.within(Window(self.five_weeks.start, until))
        likeliest_first = sorted(enumerate(possible_peaks(hours)), key=lambda hour: -hour[1])
        starts = [floor(hours.first + HOUR * slot, BLOCK_SECONDS) for slot, possible in likeliest_first if possible]
        for start in list(dict.fromkeys(starts))[:EARLIER_BLOCKS]:
            block = Window(start, min(start + BLOCK_SECONDS, until))
            yield self.query(self.consumed, block, EARLIER_PERIOD), "earlier"

    def _held(self, metric: str) -> list[Series]:
        key = metric, "Sum", MINUTE, self.lane.index_name, None, False
        return [
            series.within(self.fortnight)
            for stretch in self.table.stretches
            for series in stretch.series
            if (series.metric, series.statistic, series.period, series.index, series.api, series.unread) == key
            and series.end > self.fortnight.start
        ]

    @property
    def is_whole(self) -> bool:
        """An empty reply has the status Complete too, so the minutes have to add up to the hours."""
        if self.hours.unread or any(piece.unread for pieces in self.pieces.values() for piece in pieces):
            return False
        minutes = self.pieces["minutes"]
        least = LEAST_SHARE_IN_MINUTES * self.hours.within(self.fortnight).total
        return not minutes or sum(piece.total for piece in minutes) >= least

    def keep(self) -> None:
        use = next((use for use in self.table.use if use.lane == self.lane), None)
        if not use:
            self.table.use.append(use := LaneUse(self.lane, self.hours.within(self.fortnight)))
        use.five_weeks = self.hours
        for field, pieces in self.pieces.items():
            if pieces:
                setattr(use, field, sorted(pieces, key=lambda piece: piece.start))


def read_weeks(reader: Reader, tables: Iterable[Table]) -> None:
    """Fill in the weeks of each lane's use. The first tables are served first, while the Region's allowance lasts."""
    by_table = [_lanes(table, lanes_of(table), reader.now) for table in tables if table.settings]
    lanes = [lane for own in by_table for lane in own]
    _read_sums(reader, lanes, with_throttles=True)
    wanted, served, allowance = _Wanted(), list[list[_LaneWeeks]](), reader.max_fortnights
    for own in by_table:
        needy = _needing_minutes(own)
        if len(needy) <= allowance or not served:
            allowance -= len(needy)
            served.append(own)
            for lane in needy:
                queries = *lane.minute_queries(), *lane.earlier_queries(lane.fortnight.start)
                wanted |= {query: (lane, field) for query, field in queries}
    _read_pieces(reader, wanted)
    for own in served:
        if all(lane.is_whole for lane in own):
            for lane in own:
                lane.keep()


def read_five_weeks(reader: Reader, wanted: Iterable[tuple[Table, Lane]], until: int) -> None:
    """Only the sums that a cut is held against, for lanes whose minutes from `until` on are read elsewhere."""
    lanes = [_LaneWeeks(table, lane, reader.now) for table, lane in wanted]
    _read_sums(reader, lanes, with_throttles=False)
    until = floor(until, HOUR)
    _read_pieces(reader, {query: (lane, field) for lane in lanes for query, field in lane.earlier_queries(until)})
    for lane in lanes:
        if lane.is_whole:
            lane.keep()


def _lanes(table: Table, lanes: set[Lane], now: int) -> list[_LaneWeeks]:
    return [_LaneWeeks(table, lane, now) for lane in sorted(lanes, key=str)]


def _needing_minutes(lanes: list[_LaneWeeks]) -> list[_LaneWeeks]:
    """A write that one lane refuses is missing from all the others too."""
    if any(lane.hours.unread for lane in lanes):
        return []
    writes_throttled = any(lane.throttled_blocks for lane in lanes if lane.lane.operation == "write")
    return [
        lane
        for lane in lanes
        if lane.throttled_blocks
        or (writes_throttled and lane.lane.operation == "write")
        or not is_small(lane.hours, lane.lane.operation)
    ]


def _read_sums(reader: Reader, lanes: list[_LaneWeeks], with_throttles: bool) -> None:
    hours = {lane.hours_query(): lane for lane in lanes}
    blocks = {lane.blocks_query(): lane for lane in lanes if with_throttles}
    failed = []
    for query, series, failure in metrics.read(reader, [*hours, *blocks]):
        if failure:
            reader.note(f"Earlier weeks were not read: {failure}.")
            failed.append((hours | blocks)[query])
        elif query in hours:
            hours[query].hours = series
        else:
            blocks[query].throttled_blocks = series.points()
    for lane in failed:
        lane.hours.unread = True


def _read_pieces(reader: Reader, wanted: _Wanted) -> None:
    for query, series, failure in metrics.read(reader, wanted):
        lane, field = wanted[query]
        lane.pieces[field].append(series)
        if failure:
            reader.note(f"Earlier weeks were not read: {failure}.")


def _holes(span: Window, pieces: list[Series]) -> Iterator[Window]:
    start = span.start
    for piece in sorted(pieces, key=lambda piece: piece.start):
        if start < piece.start:
            yield Window(start, piece.start)
        start = max(start, piece.end)
    if start < span.end:
        yield Window(start, span.end)
