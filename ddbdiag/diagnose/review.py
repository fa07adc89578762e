"""A review: one diagnosis over two periods, and what became of each of its problems."""

from datetime import tzinfo
from statistics import fmean

from ddbdiag.config import Config
from ddbdiag.diagnose.comparison import RHYTHM_MARGIN, History, TwoPeriods, by_problem
from ddbdiag.diagnose.diagnosis import diagnose_in_detail
from ddbdiag.dynamodb.metric_names import consumed
from ddbdiag.model.finding import ALREADY_CHANGED, CLOSING_MINUTES, Incident
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.review import Review, Status
from ddbdiag.model.snapshot import Snapshot, Table
from ddbdiag.window import DAY, MINUTE, Window, ceil, floor, halves, joined

IDLE_SHARE = 0.25  # of the traffic that a lane had while it throttled


def review(snapshot: Snapshot, config: Config, zone: tzinfo, resolution: int) -> Review:
    """The snapshot spans both periods. `resolution` is the seconds in the coarsest sums that it can hold."""
    diagnosis, events_by_minute = diagnose_in_detail(snapshot, config)
    tables = {(place.place.key, table.name): (place, table) for place in snapshot.observed for table in place.tables}
    unjudged = {where: _counted(table) for where, (_, table) in tables.items()}
    previous, current = halves(Window(snapshot.start, snapshot.end))
    histories = []
    # What was only counted is of one limit, so it goes to the table's most frequent problem.
    for incidents in sorted(by_problem(diagnosis.incidents), key=len, reverse=True):
        last = incidents[-1]
        setup = LaneSetup(*tables[last.place_key, last.table], last.lane, snapshot.taken_at)
        counted = unjudged.pop((last.place_key, last.table), [])
        judged = [Window(at, at + MINUTE) for incident in incidents for at in events_by_minute[incident.id]]
        # A coarse sum with any throttle counts in full, so newer minutes have to count in the same way.
        throttled = joined(Window(floor(start, resolution), ceil(end, resolution)) for start, end in counted + judged)
        history = History(incidents, throttled, counted=_earlier_incidents(counted, incidents[0]))
        history.standing = _standing(history, setup, current)
        histories.append(history)
    return TwoPeriods(diagnosis, previous, current, zone, resolution).review(histories)


def _counted(table: Table) -> list[Window]:
    return [Window(at, at + series.period) for series in table.counted for at, _ in series.points()]


def _earlier_incidents(counted: list[Window], first_judged: Incident) -> list[Window]:
    """Without the one that runs on into the first that was judged."""
    return joined([*counted, first_judged.window], (CLOSING_MINUTES - 1) * MINUTE)[:-1]


def _standing(history: History, setup: LaneSetup, window: Window) -> Status | None:
    """A fix is proved by traffic above the old limit, or by a replay once the problem is overdue."""
    last = history.incidents[-1]
    if setup.gone and not window.is_past(setup.taken_at):
        return "deleted"
    is_overdue = window.end - last.window.end > max([DAY, *(RHYTHM_MARGIN * pause for pause in history.pauses)])
    replayed = [incident for incident in history.incidents if incident.replay_today]
    is_carried = bool(replayed) and all(map(_is_carried_today, replayed)) and not window.is_past(setup.taken_at)
    is_fixed = last.is_fixed or (is_carried and is_overdue)
    return "fixed" if is_fixed and _is_still_used(setup.table, last, window) else None


def _is_carried_today(incident: Incident) -> bool:
    """Warm throughput grows by itself, and a replay knows nothing of partitions."""
    is_changed = any(remedy.id == ALREADY_CHANGED for remedy in incident.remedies) and incident.limit != "key-range"
    needs_more = any(remedy.role for remedy in incident.remedies)
    is_carried = bool(incident.replay_today and incident.replay_today.works)
    return incident.is_fixed or (is_changed and is_carried and not needs_more)


def _is_still_used(table: Table, last: Incident, period: Window) -> bool:
    """Whether the period's hours since have had a fair share of the traffic of those before."""
    for series in table.history:
        if (series.metric, series.index) == (consumed(last.operation), last.index) and not series.unread:
            units = dict(series.points())
            hours = range(series.start, series.end - series.period + 1, series.period)
            before = [units.get(at, 0) for at in hours if series.first <= at < last.window.end]
            since = [units.get(at, 0) for at in hours if at >= max(last.window.end, period.start)]
            return bool(before and since) and fmean(since) > IDLE_SHARE * fmean(before)
    return False
