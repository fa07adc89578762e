"""One alert for each problem, however often it comes back. This reads no clock and no store."""

from collections import defaultdict
from itertools import pairwise

from msgspec.structs import replace

from ddbdiag.diagnose.problems import problems_of
from ddbdiag.model.coverage import PUBLISHING_SECONDS
from ddbdiag.model.finding import ONGOING_SECONDS, SEVERITIES, LaneKey
from ddbdiag.model.problem import Problem
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.report import phrases
from ddbdiag.watch.alerts import Alert
from ddbdiag.watch.scope import Scope
from ddbdiag.watch.state import Record, State
from ddbdiag.window import DAY, HOUR, MINUTE, Window, joined

BLIP_SECONDS = 2 * MINUTE
RECENT_SECONDS = 8 * DAY  # older incidents say nothing of today's pauses and lengths
MAX_PAUSE_SECONDS = DAY + 2 * HOUR  # a daily job may drift; after a longer pause it is news, unless it keeps a rhythm
MAX_MISSED_BEATS = 3.1  # a job of weekdays waits from Friday to Monday
PAUSE_MARGIN = 1.5
WORSE_FACTOR, WORSE_MIN_SECONDS = 3, 10 * MINUTE


def update_problem_alerts(state: State, snapshot: Snapshot, scope: Scope) -> None:
    by_lane: dict[LaneKey, list[Record]] = defaultdict(list)
    for record in sorted(state.records.values(), key=lambda record: record.start):
        by_lane[record.incident.lane_key].append(record)
    lanes = {record.alert: record.incident.lane_key for record in state.records.values() if record.news}
    for name, lane in lanes.items():
        history = _History(name, by_lane[lane], snapshot)
        alert = state.alerts.hold(history.alert(state.alerts.open.get(name)), snapshot.taken_at)
        if history.is_over(scope):
            ending = history.latest.ending if scope.covers(history.latest.incident) else "unwatched"
            state.alerts.release(alert, snapshot.taken_at, ending=ending)
            for record in history.records:
                record.news &= not record.closed


def _that_count(records: list[Record]) -> list[Record]:
    """Stray throttles count only if nothing else is news."""
    is_serious = any(record.news and record.peak != "info" for record in records)
    return [record for record in records if (record.peak != "info") == is_serious]


class _History:
    """A problem's incidents, up to the latest that is news."""

    def __init__(self, name: str, on_lane: list[Record], snapshot: Snapshot) -> None:
        self._snapshot, self.records = snapshot, [record for record in on_lane if record.alert == name]
        alike = _that_count(self.records)
        self._news = [record for record in alike if record.news]
        self.latest = latest = max(self._news, key=lambda record: (not record.duplicate, record.start))
        self._all = [*(record for record in alike if record.end <= latest.start and not record.duplicate), latest]
        self._recent = [record for record in self._all if record.end > latest.start - RECENT_SECONDS]
        # A job that comes often is one incident of many runs.
        self._runs = joined((span for record in self._recent for span in record.throttled), ONGOING_SECONDS)
        self._problem = self._as_problem(on_lane)
        self._keep_firing_for = round(PAUSE_MARGIN * max(self._usual_pauses(), default=0))

    def alert(self, known: Alert | None) -> Alert:
        """While it is open, its severity never falls."""
        incident, told = self.latest.incident, [record.incident for record in self._news]
        severities = ["info"] if self._is_past_blip() else [earlier.severity for earlier in told]
        return Alert(
            "problem",
            self.latest.alert,
            phrases.resource(incident),
            self._problem.summary if self._problem.rhythm else "",
            severity=max([*severities, known.severity if known else "info"], key=SEVERITIES.index),
            where=f"{incident.place_key} {incident.table}",
            incident=incident.id,
            lasted=MINUTE * max(earlier.throttled_minutes for earlier in told),
            run_began_at=max((run.start for run in self._runs), default=0),
            worsened_at=max(self._worsened_at(), known.worsened_at if known else 0),
            keep_firing_for=self._keep_firing_for,
            starts_at=known.starts_at if known else self._news[0].start,
        )

    def is_over(self, scope: Scope) -> bool:
        """One that keeps coming back must first be seen to stay away for longer than it has before."""
        latest, snapshot, incident = self.latest, self._snapshot, self.latest.incident
        if not all(record.closed for record in self._news):
            return False
        if incident.is_fixed or latest.ending != "recovered" or not self._keep_firing_for:
            return True
        if not scope.covers(incident):
            return not scope.by_hand
        quiet = snapshot.coverage.seen_until(incident.place_key, snapshot.taken_at) - latest.end
        return not scope.is_unseen(incident) and quiet > self._keep_firing_for + PUBLISHING_SECONDS

    def _as_problem(self, on_lane: list[Record]) -> Problem:
        """The lane's other problems are given too, so that their rhythm is not taken for this one's.

        The window ends with the latest run, or the quiet that resolves an alert would always look like improvement.
        """
        others = [record for record in on_lane if record.alert != self.latest.alert and record.peak != "info"]
        incidents = [replace(record.incident, problem=record.alert) for record in self._all + others]
        problems = problems_of(incidents, Window(self._all[0].start, self.latest.end))
        return next(problem for problem in problems if problem.id == self.latest.alert)

    def _usual_pauses(self) -> list[int]:
        """Empty unless it is known to come back. Its rhythm may be known from before the watch began."""
        rhythm = self._problem.rhythm
        beat = MINUTE * (rhythm.period_minutes or 0) if rhythm else 0
        pauses = [later.start - earlier.end for earlier, later in pairwise(self._recent)]
        usual = [pause for pause in pauses if pause <= max(MAX_PAUSE_SECONDS, MAX_MISSED_BEATS * beat)]
        return [*usual, beat] if 0 < beat <= RECENT_SECONDS else usual

    def _is_past_blip(self) -> bool:
        """A later minute has been published without a throttle, although the incident may still count as ongoing."""
        latest, snapshot = self.latest, self._snapshot
        newest = snapshot.coverage.newest_data(latest.incident.place_key) or snapshot.taken_at - PUBLISHING_SECONDS
        is_alone = len(self._news) == 1 and not self._keep_firing_for
        return is_alone and latest.end - latest.start <= BLIP_SECONDS and newest > latest.end

    def _worsened_at(self) -> int:
        """The start of the last run that far outlasted those before it."""
        longest = worsened_at = 0
        for start, end in self._runs:
            if longest and end - start >= max(WORSE_FACTOR * longest, WORSE_MIN_SECONDS):
                worsened_at = start
            longest = max(longest, end - start)
        return worsened_at
