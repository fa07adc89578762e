"""Whether CloudWatch has published a window. No throttle looks the same as no data, so other series must tell."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect import metrics
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.model.finding import moment
from ddbdiag.model.polling import TableSample
from ddbdiag.model.snapshot import Table
from ddbdiag.window import DAY, HOUR, MINUTE, Window, floor

LONGEST_SILENCE_SECONDS = 10 * MINUTE  # a five-minute gauge that is published five minutes late
LATE_DATA_SECONDS = 3 * HOUR  # for how long data that is missing may still come
CREATING_SECONDS = 6 * HOUR  # a table publishes nothing until it is active, and a restore or an import takes hours
MAX_SAMPLED_TABLES = 12

_SeriesName = tuple[str | None, str]  # a table, or None for the account, and a metric


def sample_of(tables: Sequence[Table]) -> TableSample:
    tables = [table for table in tables if not (table.resources and table.resources[0].status == "CREATING")]
    created = [(table.settings and table.settings.created) or 0 for table in tables]
    spread = tables[:: max(1, len(tables) // MAX_SAMPLED_TABLES)][:MAX_SAMPLED_TABLES]
    return TableSample([table.name for table in spread], min(created, default=0), bool(tables))


class PublishingCheck:
    """Making it reads two series, which nearly always settles the matter. `finish` reads more where it does not."""

    def __init__(self, reader: Reader, sample: TableSample, window: Window) -> None:
        self._reader, self._sample, self._window = reader, sample, window
        self._start = window.start - 2 * LONGEST_SILENCE_SECONDS  # or a short window could not show a long silence
        self._slots: list[Window] = []
        self._failure: Unreadable | None = None
        self._asked: set[_SeriesName] = set()
        if sample.has_tables:
            first_table = [(name, names.consumed("read")) for name in sample.names[:1]]
            self._read([(None, names.table_quota("write")), *first_table])

    def finish(self, busy_tables: Iterable[str]) -> None:
        """Record what is published, and a gap for the rest. `busy_tables` are known to have had traffic."""
        reader = self._reader
        if not self._sample.has_tables:
            return
        if any(self._silences()):
            tables = [*sorted(busy_tables)[:MAX_SAMPLED_TABLES], *self._sample.names]
            self._read(list(_series_that_should_exist(tables)))
        reader.published = self._spans()
        for silence in self._silences():
            since, until = (f"{moment(at):%Y-%m-%d %H:%M} UTC" for at in silence)
            if silence.end < self._window.end:
                reader.gap("missing-data", f"CloudWatch has no data from {since} to {until}")
            else:
                reader.gaps -= {gap for gap in reader.gaps if gap.kind == "stale-data"}  # this one covers all tables
                reader.gap("stale-data", self._failure or f"CloudWatch has no data since {since}, of any kind")

    def _read(self, wanted: list[_SeriesName]) -> None:
        now, end = self._reader.now, self._window.end
        last_day = max(self._start, floor(end - DAY, HOUR))
        pieces = list(metrics.finest_pieces(Window(last_day, end), now))
        if self._start < last_day:
            pieces.append(metrics.coarse(Window(self._start, last_day), HOUR, now))
        new = [name for name in dict.fromkeys(wanted) if name not in self._asked]
        self._asked.update(new)
        queries = (Query(table, metric, "Maximum", *piece) for table, metric in new for piece in pieces)
        for _, series, failure in metrics.read(self._reader, queries):
            self._failure = self._failure or failure
            filled = (slot for slot, value in enumerate(series.values) if value is not None)
            times = (series.first + slot * series.period for slot in filled)
            self._slots += [Window(at, min(at + series.period, end)) for at in times]

    def _spans(self) -> list[Window]:
        spans: list[Window] = []
        for slot in sorted(self._slots):
            if spans and slot.start - spans[-1].end <= LONGEST_SILENCE_SECONDS:
                spans[-1] = Window(spans[-1].start, max(spans[-1].end, slot.end))
            else:
                spans.append(slot)
        return spans

    def _silences(self) -> Iterator[Window]:
        start, end = self._window
        for before, after in pairwise([Window(self._start, self._start), *self._spans(), Window(end, end)]):
            silence = Window(max(before.end, self._sample.since), after.start)
            was_creating = before.end <= self._sample.since and after.start < end
            allowed = CREATING_SECONDS if was_creating else LONGEST_SILENCE_SECONDS
            if silence.end - silence.start > allowed and silence.end > start:
                yield silence


def _series_that_should_exist(tables: list[str]) -> Iterator[_SeriesName]:
    for operation in OPERATIONS:
        yield from ((None, kind(operation)) for kind in (names.table_quota, names.account_quota, names.account_use))
        yield from ((table, names.consumed(operation)) for table in tables)
    yield from ((table, gauge("write")) for table in tables for gauge in (names.provisioned, names.maximum))
