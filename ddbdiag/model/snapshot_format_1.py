"""Opening a snapshot of format 1, which had no coverage and kept an audit's peaks among the throttling."""

import msgspec
from msgspec import Struct

from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import OPERATIONS, throttle_metric
from ddbdiag.model.coverage import GAP_MEANINGS, Coverage, Gap, GapKind
from ddbdiag.model.hidden_peaks import could_matter, highest_conceivable, possible_peaks
from ddbdiag.model.lane_setup import setups_of
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import FORMAT_VERSION, ContributorInsights, LaneUse, Snapshot, Stretch, Table
from ddbdiag.window import Window

UNCHECKED = "This snapshot does not record whether CloudWatch was up to date when it was saved."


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
    for table, old_table in zip(snapshot.tables, (it for place in old.observed for it in place.tables), strict=True):
        table.contributor_insights = old_table.insights
        _separate_use(table, snapshot)
    for observed in snapshot.observed:
        for setup in (it for table in observed.tables for it in setups_of(observed, table, snapshot.taken_at).values()):
            # It did not record its multiple, but every audit read what mattered at 1x.
            while setup.use and could_matter(setup.use.possible_peak, setup.use.peak, setup, 1):
                setup.use.possible_peak *= 0.9
    return snapshot


def _typed(old: _OldGap) -> Gap:
    """Format 1 knew a gap only by its words."""
    by_words: dict[str, GapKind] = {meaning.what: kind for kind, meaning in GAP_MEANINGS.items()}
    kind: GapKind = next((kind for words, kind in by_words.items() if words in old.what), "minutes")
    return Gap(kind, old.why, old.account, old.region, old.table, what=old.what)


def _separate_use(table: Table, snapshot: Snapshot) -> None:
    is_audit = snapshot.purpose == "audit"
    around_peaks = [series for stretch in table.stretches for series in stretch.series] if is_audit else []
    for operation in OPERATIONS:
        consumed = [series for series in table.history if series.metric == names.consumed(operation)]
        for hourly in (series for series in consumed if series.statistic == "Sum"):
            peaks = [it for it in consumed if (it.index, it.statistic) == (hourly.index, names.PEAK_RATE)]
            fine = [it for it in around_peaks if (it.metric, it.index) == (hourly.metric, hourly.index)]
            busiest = max(fine, key=lambda series: series.peak_rate, default=None)
            use = LaneUse(Lane(hourly.index, operation), hourly, peaks, busiest, highest_conceivable(hourly))
            if peaks:
                read_whole = min(series.start for series in peaks) <= snapshot.start
                use.possible_peak = 0 if read_whole else max(possible_peaks(hourly), default=0)
            table.use.append(use)
    table.history = [series for series in table.history if series.metric not in map(names.consumed, OPERATIONS)]
    if is_audit:
        # All that an audit knew of throttling was a sum for each day.
        totals = [it for it in table.history if it.metric in map(throttle_metric, OPERATIONS)]
        stretch = Stretch(snapshot.start, snapshot.end, [*totals, *(use.hourly for use in table.use)])
        table.stretches = [stretch] if any(series.points() for series in totals) else []
