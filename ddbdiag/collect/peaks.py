"""For an audit: what throttled, every lane's hours, and finer data only where a peak could be hiding."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import takewhile

from ddbdiag.collect import metrics, stakes
from ddbdiag.collect.hot_keys import read_busiest_keys
from ddbdiag.collect.inventory import Inventory
from ddbdiag.collect.metrics import Query, QueryResult
from ddbdiag.collect.price_list import read_prices
from ddbdiag.collect.quotas import read_quotas
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.scaling import read_scaling
from ddbdiag.collect.tags import read_tags
from ddbdiag.collect.throttling import find_throttling, read_detail, read_hourly_use
from ddbdiag.collect.weeks import read_weeks
from ddbdiag.config import Config
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.model.hidden_peaks import PeakThresholds, highest_conceivable, possible_peaks, unforeseen_rise
from ddbdiag.model.lane_setup import LaneSetup, setups_of
from ddbdiag.model.snapshot import LaneUse, Observed, Series
from ddbdiag.window import HOUR, MINUTE, Window, floor

SERIES_A_LANE = 2  # consumption and throttles
COARSE_PERIOD, FINE_PERIOD = 10 * MINUTE, 5 * MINUTE
SAMPLE_SECONDS = 2 * HOUR
BLOCK_SECONDS = 3 * HOUR  # minutes are read in blocks of the clock, so that lanes can share a request
MAX_BLOCKS = 8  # each is billed, so for more the whole window is read at once
KEPT_SECONDS = 2 * HOUR  # on each side of the peak


def observe_peaks(
    reader: Reader, inventory: Inventory, window: Window, config: Config, thresholds: PeakThresholds
) -> Observed:
    observed = observe_hours(reader, inventory, window, config)
    if thresholds.expect == 1:  # a launch is sized from its peak alone
        read_weeks(
            reader, stakes.for_audit(observed, reader.now, thresholds, reader.max_fortnights, bool(config.tables))
        )
    setups = (setup for table in observed.tables for setup in setups_of(observed, table, reader.now).values())
    searches = [_PeakSearch(setup, setup.use, window, thresholds) for setup in setups if setup.use]
    rounds = _PeakSearch.first_round, _PeakSearch.finer_sums, _PeakSearch.likeliest_block, _PeakSearch.remaining_blocks
    for next_round in rounds:
        _read(reader, {query: search.take for search in searches for query in next_round(search)})
    read_busiest_keys(reader, observed.tables, window, thresholds)
    return observed


def read_every_minute(reader: Reader, setups: Iterable[LaneSetup], window: Window) -> None:
    """Fill in each lane's `minutes`."""

    def keep(use: LaneUse, fine: Series) -> None:
        if not fine.unread:
            use.minutes.append(fine)
            use.possible_peak = 0
        _keep_peaks(use, fine)

    whole = Window(floor(window.start, HOUR), window.end)  # as the hours are, which they have to add up to
    _read(
        reader, {query: partial(keep, setup.use) for setup in setups if setup.use for query in _queries(setup, whole)}
    )


def observe_hours(reader: Reader, inventory: Inventory, window: Window, config: Config) -> Observed:
    """Every lane's settings and hourly use, and the detail of whatever throttled."""
    inventory = inventory.only(table for table in inventory.living if table.settings)
    observed = Observed(reader.place, list(inventory.tables.values()))
    if not observed.tables:
        return observed
    with reader.workers() as pool:
        hours = pool.submit(read_hourly_use, reader, observed.tables, window)
        quotas = pool.submit(read_quotas, reader, observed, inventory, window)
        tags = pool.submit(read_tags, reader, observed, observed.tables, config.tag_keys if config.owner_tag else set())
        prices = pool.submit(read_prices, reader, observed, observed.tables)
        throttled = find_throttling(reader, inventory, window)
        calm = [table for table in observed.tables if table.name not in throttled]
        scaling = pool.submit(read_scaling, reader, calm, None)
        for query, _, failure in hours.result():
            reader.gap("hourly-use", failure or "", query.table)
        quotas.result()
        tags.result()
        prices.result()
        read_detail(reader, observed, inventory, throttled, window, config)
        scaling.result()
    for use in (use for table in observed.tables for use in table.use):
        use.possible_peak = highest_conceivable(use.hourly)
    return observed


def _read(reader: Reader, takers: dict[Query, Callable[[Series], None]]) -> None:
    def hand_over(result: QueryResult) -> None:
        if any(result.series.values):
            takers[result.query](result.series)
        if result.failure:
            reader.gap("peak-minutes", result.failure, result.query.table)

    metrics.read_each(reader, takers, hand_over)


class _PeakSearch:
    """One lane's way from hours through shorter sums to minutes. Each round gives the queries that it needs."""

    def __init__(self, setup: LaneSetup, use: LaneUse, window: Window, thresholds: PeakThresholds) -> None:
        self._setup, self._use, self._window, self._thresholds = setup, use, window, thresholds
        self._unread_blocks: dict[int, float] = {}  # the possible peak, by the block's start
        self._sums_period = 0  # of the sums behind those, until a sample of minutes has tested them

    def first_round(self) -> Iterator[Query]:
        use, (start, end) = self._use, self._window
        if use.minutes and use.minutes[0].start <= start:
            use.possible_peak = 0
            for piece in (piece.within(self._window) for piece in use.minutes):
                if any(piece.values):
                    _keep_peaks(use, piece)
        if not self._matters(use.possible_peak):
            return
        use.possible_peak = max(possible_peaks(use.hourly))
        if self._matters(use.possible_peak):
            use.possible_peak = 0
            yield from _queries(self._setup, self._window, COARSE_PERIOD)
        else:
            yield from _queries(self._setup, Window(max(start, floor(end - SAMPLE_SECONDS, MINUTE)), end))

    def finer_sums(self) -> Iterator[Query]:
        """For traffic so rough that the coarse sums leave many blocks in doubt."""
        if len(self._doubtful_blocks()) > MAX_BLOCKS:
            start = max(self._window.start, min(self._unread_blocks))
            yield from _queries(self._setup, Window(start, self._window.end), FINE_PERIOD)

    def likeliest_block(self) -> Iterator[Query]:
        """It is read whatever it may hold, as the sample that shows spikes which come every few minutes."""
        if self._unread_blocks:
            yield from self._blocks([max(self._unread_blocks, key=self._unread_blocks.__getitem__)])

    def remaining_blocks(self) -> Iterator[Query]:
        yield from self._blocks(self._doubtful_blocks())

    def take(self, fine: Series) -> None:
        _keep_peaks(self._use, fine)
        if not self._has_minutes(fine.start):
            self._use.possible_old_peak = max(self._use.possible_old_peak, *possible_peaks(fine))
        elif fine.period > MINUTE:
            self._unread_blocks |= _highest_by_span(possible_peaks(fine), fine.first, fine.period, BLOCK_SECONDS)
            self._sums_period = fine.period
        elif self._sums_period:
            rise, self._sums_period = unforeseen_rise(fine, self._sums_period), 0
            self._unread_blocks = {start: possible + rise for start, possible in self._unread_blocks.items()}

    def _doubtful_blocks(self) -> list[int]:
        likeliest_first = sorted(self._unread_blocks, key=self._unread_blocks.__getitem__, reverse=True)
        return list(takewhile(lambda start: self._matters(self._unread_blocks[start]), likeliest_first))

    def _has_minutes(self, since: int) -> bool:
        return next(metrics.finest_pieces(Window(since, since + MINUTE), self._setup.taken_at))[1] == MINUTE

    def _matters(self, possible_peak: float) -> bool:
        return self._thresholds.could_matter(possible_peak, self._use.peak, self._setup)

    def _blocks(self, starts: list[int]) -> Iterator[Query]:
        first, last = self._window
        spans = [Window(max(first, start), min(last, start + BLOCK_SECONDS)) for start in starts]
        if len(starts) > MAX_BLOCKS:
            starts, spans = list(self._unread_blocks), [Window(max(first, min(self._unread_blocks)), last)]
        for start in starts:
            del self._unread_blocks[start]
        if starts or self._unread_blocks:  # a sample may have raised those that are left
            self._use.possible_peak = max(self._unread_blocks.values(), default=0)
        return (query for span in spans if span.start < span.end for query in _queries(self._setup, span))


def _queries(setup: LaneSetup, span: Window, least_period: int = MINUTE) -> Iterator[Query]:
    index, operation = setup.lane
    for piece, finest in metrics.finest_pieces(span, setup.taken_at):
        period = least_period if finest == MINUTE else finest
        aligned = Window(floor(piece.start, period), piece.end)
        yield Query(setup.table.name, names.consumed(operation), "Sum", aligned, period, index)


def _keep_peaks(use: LaneUse, fine: Series) -> None:
    use.hourly_peaks.append(_hourly_peaks(fine))
    if not use.busiest or fine.peak_rate >= use.busiest.peak_rate:
        use.busiest = _around_peak(fine)


def _highest_by_span(values: list[float], first: int, period: int, seconds: int) -> dict[int, float]:
    """The highest of the values in each span of the clock, by the span's start."""
    starts = range(floor(first, seconds), first + len(values) * period, seconds)
    return {at: max(values[max(0, (at - first) // period) : (at + seconds - first) // period]) for at in starts}


def _hourly_peaks(fine: Series) -> Series:
    """The highest rate in each hour, in units a second."""
    highest = _highest_by_span([value or 0 for value in fine.values], fine.first, fine.period, HOUR)
    rates: list[float | None] = [round(total / fine.period, 2) for total in highest.values()]
    return Series(fine.metric, names.PEAK_RATE, fine.start, fine.end, HOUR, fine.index, None, min(highest), rates)


def _around_peak(fine: Series) -> Series:
    top, reach = fine.values.index(max(filter(None, fine.values))), KEPT_SECONDS // fine.period
    skipped = max(0, top - reach)
    values, start = fine.values[skipped : top + reach], fine.first + skipped * fine.period
    end = start + len(values) * fine.period
    return Series(fine.metric, "Sum", start, end, fine.period, fine.index, None, start, values)
