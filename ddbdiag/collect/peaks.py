"""For an audit: what throttled, every lane's hours, and finer data only where a peak could be hiding."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import takewhile

from ddbdiag.collect import metrics, stakes
from ddbdiag.collect.hot_keys import read_busiest_keys
from ddbdiag.collect.inventory import Inventory
from ddbdiag.collect.metrics import Query, Wanted
from ddbdiag.collect.price_list import read_prices
from ddbdiag.collect.quotas import read_quotas
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.scaling import read_scaling
from ddbdiag.collect.tags import read_tags
from ddbdiag.collect.throttling import find_throttling, read_detail, read_hourly_use
from ddbdiag.collect.weeks import OnArrival, read_idle_days, read_weeks
from ddbdiag.config import Config
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.model.hidden_peaks import PeakThresholds, highest_conceivable, possible_peaks, unforeseen_rise
from ddbdiag.model.lane_setup import LaneSetup, setups_of
from ddbdiag.model.snapshot import LaneUse, Observed, Series
from ddbdiag.window import HOUR, MINUTE, Window, floor

SERIES_A_LANE = 2  # consumption and throttles
PERIODS = (15 * MINUTE, 5 * MINUTE)  # of the sums on the way from hours to minutes
BLOCK_SECONDS = 2 * HOUR  # minutes are read in blocks of the clock, so that lanes can share a request
MAX_BLOCKS = 8  # each is billed, so for more the whole window is read at once
TABLES_AT_ONCE = 1250  # enough to fill requests, and few enough to keep memory down
KEPT_SECONDS = 2 * HOUR  # on each side of the peak


def observe_peaks(
    reader: Reader,
    inventory: Inventory,
    window: Window,
    config: Config,
    thresholds: PeakThresholds,
    arrived: OnArrival,
) -> Observed:
    observed = observe_hours(reader, inventory, window, config)
    if thresholds.expect == 1:  # a launch is sized from its peak alone
        chosen = stakes.for_audit(observed, reader, thresholds, bool(config.tables))
        read_weeks(reader, chosen, partial(arrived, reader.snapshot_so_far(window), observed))
        read_idle_days(reader, observed.tables)
    for first in range(0, len(observed.tables), TABLES_AT_ONCE):
        tables = observed.tables[first : first + TABLES_AT_ONCE]
        setups = (setup for table in tables for setup in setups_of(observed, table, reader.now).values())
        searches = (_PeakSearch(setup, setup.use, window, thresholds).rounds() for setup in setups if setup.use)
        metrics.fill_in_rounds(reader, searches, reader.as_gap("peak-minutes"))
    read_busiest_keys(reader, observed.tables, window, thresholds)
    return observed


def read_every_minute(reader: Reader, setups: Iterable[LaneSetup], window: Window) -> None:
    """Fill in each lane's `minutes`."""

    def keep(use: LaneUse, fine: Series) -> None:
        if any(fine.values) and not fine.unread:
            use.minutes.append(fine)
            use.possible_peak = 0
        _keep_peaks(use, fine)

    whole = Window(floor(window.start, HOUR), window.end)  # as the hours are, which they have to add up to
    wanted: Wanted = {
        query: partial(keep, setup.use) for setup in setups if setup.use for query in _queries(setup, whole)
    }
    metrics.fill(reader, wanted, reader.as_gap("peak-minutes"))


def observe_hours(reader: Reader, inventory: Inventory, window: Window, config: Config) -> Observed:
    """Every lane's settings and hourly use, and the detail of whatever throttled."""
    inventory = inventory.only(table for table in inventory.living if table.settings)
    observed = Observed(reader.place, list(inventory.tables.values()))
    if not observed.tables:
        return observed
    with reader.workers() as pool:
        steps = [
            pool.submit(read_hourly_use, reader, observed.tables, window, reader.as_gap("hourly-use")),
            pool.submit(read_quotas, reader, observed, inventory, window),
            pool.submit(read_tags, reader, observed, observed.tables, config.tag_keys if config.owner_tag else set()),
            pool.submit(read_prices, reader, observed, observed.tables),
        ]
        throttled = find_throttling(reader, inventory, window)
        calm = [table for table in observed.tables if table.name not in throttled]
        scaling = pool.submit(read_scaling, reader, calm, None)
        for step in steps:
            step.result()
        read_detail(reader, observed, inventory, throttled, window, config)
        scaling.result()
    for use in (use for table in observed.tables for use in table.use):
        use.possible_peak = highest_conceivable(use.hourly)
    return observed


class _PeakSearch:
    """One lane's way from hours through shorter sums to minutes."""

    def __init__(self, setup: LaneSetup, use: LaneUse, window: Window, thresholds: PeakThresholds) -> None:
        self._setup, self._use, self._window, self._thresholds = setup, use, window, thresholds
        self._unread_blocks: dict[int, float] = {}  # the possible peak, by the block's start
        self._sums_period = 0  # of the sums behind those, until a sample of minutes has tested them

    def rounds(self) -> Iterator[Wanted]:
        use, (start, end) = self._use, self._window
        if use.minutes and use.minutes[0].start <= start:
            use.possible_peak = 0
            for piece in use.minutes:
                _keep_peaks(use, piece.within(self._window))
        if not self._matters(use.possible_peak):
            return
        use.possible_peak = max(possible_peaks(use.hourly))
        if not self._matters(use.possible_peak):
            yield self._wanted([Window(max(start, floor(end - BLOCK_SECONDS, MINUTE)), end)])
            return
        use.possible_peak = 0
        for period in PERIODS:
            yield self._wanted([Window(max(start, min(self._unread_blocks, default=start)), end)], period)
            if len(self._doubtful_blocks()) <= MAX_BLOCKS:
                break
        # The likeliest is read whatever it may hold, as the sample that shows spikes which come every few minutes.
        yield self._blocks(sorted(self._unread_blocks, key=self._unread_blocks.__getitem__)[-1:])
        yield self._blocks(self._doubtful_blocks())

    def _take(self, fine: Series) -> None:
        if not any(fine.values):
            return
        # Thousands of lanes would fill memory with the minutes around peaks that are far from any limit.
        is_high = self._thresholds.could_cross(2 * fine.peak_rate, 0, self._setup)
        _keep_peaks(self._use, fine, KEPT_SECONDS if is_high or self._setup.scaling else 0)
        if next(metrics.finest_pieces(Window(fine.start, fine.end), self._setup.taken_at))[1] > MINUTE:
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

    def _matters(self, possible_peak: float) -> bool:
        return self._thresholds.could_matter(possible_peak, self._use.peak, self._setup)

    def _blocks(self, starts: list[int]) -> Wanted:
        first, last = self._window
        spans = [Window(max(first, start), min(last, start + BLOCK_SECONDS)) for start in starts]
        if len(starts) > MAX_BLOCKS:
            starts, spans = list(self._unread_blocks), [Window(max(first, min(self._unread_blocks)), last)]
        for start in starts:
            del self._unread_blocks[start]
        self._use.possible_peak = max(self._unread_blocks.values(), default=0)
        return self._wanted([span for span in spans if span.start < span.end])

    def _wanted(self, spans: list[Window], period: int = MINUTE) -> Wanted:
        return {query: self._take for span in spans for query in _queries(self._setup, span, period)}


def _queries(setup: LaneSetup, span: Window, least_period: int = MINUTE) -> Iterator[Query]:
    index, operation = setup.lane
    for piece, finest in metrics.finest_pieces(span, setup.taken_at):
        period = least_period if finest == MINUTE else finest
        aligned = Window(floor(piece.start, period), piece.end)
        yield Query(setup.table.name, names.consumed(operation), "Sum", aligned, period, index)


def _keep_peaks(use: LaneUse, fine: Series, around: int = KEPT_SECONDS) -> None:
    if not any(fine.values):
        return
    use.hourly_peaks.append(_hourly_peaks(fine))
    if not use.busiest or fine.peak_rate >= use.busiest.peak_rate:
        at = fine.peak_at
        use.busiest = fine.within(
            Window(max(fine.first, at - around), min(at + around + fine.period, fine.data_end or 0))
        )


def _highest_by_span(values: list[float], first: int, period: int, seconds: int) -> dict[int, float]:
    """The highest of the values in each span of the clock, by the span's start."""
    starts = range(floor(first, seconds), first + len(values) * period, seconds)
    return {at: max(values[max(0, (at - first) // period) : (at + seconds - first) // period]) for at in starts}


def _hourly_peaks(fine: Series) -> Series:
    """The highest rate in each hour, in units a second."""
    highest = _highest_by_span([value or 0 for value in fine.values], fine.first, fine.period, HOUR)
    rates: list[float | None] = [round(total / fine.period, 2) for total in highest.values()]
    return Series(fine.metric, names.PEAK_RATE, fine.start, fine.end, HOUR, fine.index, None, min(highest), rates)
