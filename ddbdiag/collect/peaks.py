"""For an audit: every lane's hours, and its minutes only where a peak could be hiding in them."""

from collections.abc import Iterator
from statistics import median

from ddbdiag.collect import metrics
from ddbdiag.collect.inventory import Inventory, lanes_of
from ddbdiag.collect.metrics import Query, QueryResult
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.scaling import read_scaling
from ddbdiag.collect.throttling import read_quotas
from ddbdiag.config import Config
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Observed, Series, Stretch
from ddbdiag.window import DAY, HOUR, Window, floor

# As shares of a lane's limit: a rise that matters, and the lowest use at which a built-in rule speaks up.
NOTABLE_RISE, NOTABLE_USE = 0.3, 0.7
SERIES_A_LANE = 2  # consumption and throttles
SAMPLE_SECONDS = 2 * HOUR
KEPT_SLOTS = 120  # on each side of the peak


def observe_peaks(reader: Reader, inventory: Inventory, window: Window, config: Config, expect: float = 1) -> Observed:
    tables = {name: table for name, table in inventory.tables.items() if table.settings and not table.deleted}
    observed = Observed(reader.place, list(tables.values()), provisioned_total=inventory.provisioned_total())
    if not tables:
        return observed
    hours, days = metrics.coarse(window, HOUR, reader.now), metrics.coarse(window, DAY, reader.now)
    lanes = [(name, lane) for name, table in tables.items() for lane in lanes_of(table)]
    queries = [Query(name, names.consumed(operation), "Sum", *hours, index) for name, (index, operation) in lanes]
    queries += [Query(name, throttle_metric(operation), "Sum", *days, index) for name, (index, operation) in lanes]
    with reader.workers() as pool:
        scaling = pool.submit(read_scaling, reader, observed.tables, None)
        quotas = pool.submit(read_quotas, reader, window)
        for query, series, failure in metrics.read(reader, queries):
            tables[query.table or ""].history.append(series)
            if failure:
                reader.gap("the hourly metrics", failure, query.table)
        scaling.result()
        observed.quotas = quotas.result()

    def keep_peaks(answer: QueryResult) -> QueryResult:
        table = tables[answer.query.table or ""]
        if any(answer.series.values):
            table.history.append(_hourly_peaks(answer.series))
            table.stretches.append(_around_peak(answer.series))
        return answer._replace(series=Series("", "", 0, 0, 60))

    setups = (LaneSetup(observed, table, lane, reader.now) for table in tables.values() for lane in lanes_of(table))
    minutes = (query for setup in setups for query in _minute_queries(setup, window, expect))
    for query, _, failure in metrics.read(reader, minutes, keep_peaks):
        if failure:
            reader.gap("the one-minute peaks", failure, query.table)
    return observed


def _minute_queries(setup: LaneSetup, window: Window, expect: float) -> Iterator[Query]:
    hourly = setup.history(names.consumed(setup.lane.operation))
    sums = [value for series in hourly for value in series.values if value is not None]
    if not sums or not setup.today:
        return
    limit, usual = (setup.today.provisioned or setup.today.at_once) / expect, median(sums)
    hidden_rise = (max(sums) - usual) / 60  # if all of the busiest hour's excess came in one minute
    throttled = any(series.values for series in setup.history(throttle_metric(setup.lane.operation)))
    if not throttled and hidden_rise < min(NOTABLE_RISE * limit, NOTABLE_USE * limit - usual / HOUR):
        # No hour stands out by enough, so any high minute would have to come every hour, and a sample shows it.
        if max(sums) / 60 < NOTABLE_RISE * limit:
            return
        window = Window(max(window.start, floor(window.end - SAMPLE_SECONDS, 60)), window.end)
    lane = setup.lane
    for piece, period in metrics.finest_pieces(window, setup.taken_at):
        yield Query(setup.table.name, names.consumed(lane.operation), "Sum", piece, period, lane.index_name)


def _hourly_peaks(fine: Series) -> Series:
    """The highest rate in each hour, in units a second."""
    first, width = floor(fine.first, HOUR), HOUR // fine.period
    values = [None] * ((fine.first - first) // fine.period) + fine.values
    hours = (values[slot : slot + width] for slot in range(0, len(values), width))
    peaks: list[float | None] = [round(max(filter(None, hour), default=0) / fine.period, 2) for hour in hours]
    return Series(fine.metric, names.PEAK_RATE, fine.start, fine.end, HOUR, fine.index, first=first, values=peaks)


def _around_peak(fine: Series) -> Stretch:
    top = fine.values.index(max(filter(None, fine.values)))
    first = max(0, top - KEPT_SLOTS)
    values = fine.values[first : top + KEPT_SLOTS]
    start = fine.first + first * fine.period
    end = start + len(values) * fine.period
    return Stretch(start, end, [Series(fine.metric, "Sum", start, end, fine.period, fine.index, None, start, values)])
