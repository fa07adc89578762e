"""Opening a snapshot of format 1, which had no coverage and kept an audit's peaks among the throttling."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import OPERATIONS, throttle_metric
from ddbdiag.model.coverage import GAP_MEANINGS, Coverage, Gap, GapKind
from ddbdiag.model.hidden_peaks import PeakThresholds, highest_conceivable, possible_peaks
from ddbdiag.model.lane_setup import LaneSetup, setups_of
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import FORMAT_VERSION, ContributorInsights, LaneUse, Series, Snapshot, Stretch, Table
from ddbdiag.window import Window

UNCHECKED = "This snapshot does not record whether CloudWatch was up to date when it was saved."
# Format 1 did not record its multiple, but every audit read what mattered at 1x and these shares of a limit.
READ_AT = PeakThresholds(1, (0.7, 0.8, 1, 1.05))


class _OldGap(Struct):
    account: str | None
    region: str | None
    table: str | None
    what: str
    why: str


class _OldTable(Struct):
    insights: list[ContributorInsights] = []


class _OldObserved(Struct):
    tables: list[_OldTable] = []


class _OldFields(Struct):
    observed: list[_OldObserved] = []
    gaps: list[_OldGap] = []


def read(text: bytes) -> Snapshot:
    snapshot, old = msgspec.json.decode(text, type=Snapshot), msgspec.json.decode(text, type=_OldFields)
    snapshot.format_version = FORMAT_VERSION
    snapshot.coverage = Coverage(list(map(_typed, old.gaps)))
    for observed in snapshot.observed:
        if ends := [end for series in observed.quotas if (end := series.data_end)]:
            snapshot.coverage.published[observed.place.key] = [Window(snapshot.start, min(max(ends), snapshot.end))]
    if not snapshot.coverage.published and any(observed.place.table_count for observed in snapshot.observed):
        snapshot.warnings.append(UNCHECKED)
    old_tables = (table for place in old.observed for table in place.tables)
    for table, old_table in zip(snapshot.tables, old_tables, strict=True):
        table.contributor_insights = old_table.insights
        _separate_use(table, snapshot)
    for observed in snapshot.observed:
        for table in observed.tables:
            _bound_possible_peaks(setups_of(observed, table, snapshot.taken_at).values())
    return snapshot


def _bound_possible_peaks(setups: Iterable[LaneSetup]) -> None:
    for setup in setups:
        while setup.use and READ_AT.could_matter(setup.use.possible_peak, setup.use.peak, setup):
            setup.use.possible_peak *= 0.9


def _typed(old: _OldGap) -> Gap:
    """Format 1 knew a gap only by its words."""
    by_words: dict[str, GapKind] = {meaning.what: kind for kind, meaning in GAP_MEANINGS.items()}
    kind: GapKind = next((kind for words, kind in by_words.items() if words in old.what), "minutes")
    return Gap(kind, old.why, old.account, old.region, old.table, what=old.what)


def _separate_use(table: Table, snapshot: Snapshot) -> None:
    is_audit = snapshot.purpose == "audit"
    around_peaks = [series for stretch in table.stretches for series in stretch.series] if is_audit else []
    for operation in OPERATIONS:
        for series in table.history:
            if (series.metric, series.statistic) == (names.consumed(operation), "Sum"):
                table.use.append(
                    _use(Lane(series.index, operation), series, table.history, around_peaks, snapshot.start)
                )
    table.history = [series for series in table.history if series.metric not in map(names.consumed, OPERATIONS)]
    if is_audit:
        table.stretches = _daily_throttling(table, snapshot)


def _use(lane: Lane, hourly: Series, history: list[Series], around_peaks: list[Series], start: int) -> LaneUse:
    key = hourly.metric, hourly.index
    peaks = [series for series in history if (series.metric, series.index, series.statistic) == (*key, names.PEAK_RATE)]
    fine = [series for series in around_peaks if (series.metric, series.index) == key]
    busiest = max(fine, key=lambda series: series.peak_rate, default=None)
    use = LaneUse(lane, hourly, peaks, busiest, highest_conceivable(hourly))
    if peaks:
        read_whole = min(series.start for series in peaks) <= start
        use.possible_peak = 0 if read_whole else max(possible_peaks(hourly), default=0)
    return use


def _daily_throttling(table: Table, snapshot: Snapshot) -> list[Stretch]:
    """All that an audit knew of throttling was a sum for each day."""
    totals = [series for series in table.history if series.metric in map(throttle_metric, OPERATIONS)]
    stretch = Stretch(snapshot.start, snapshot.end, [*totals, *(use.hourly for use in table.use)])
    return [stretch] if any(series.points() for series in totals) else []
