"""Two periods of incidents, side by side. It serves both `review` and cron's index."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo
from itertools import pairwise

from msgspec.structs import asdict, replace

from ddbdiag.diagnose.problems import problems_of, trend_between
from ddbdiag.model.diagnosis import Diagnosis, Outcome
from ddbdiag.model.finding import Incident, Remedy, moment
from ddbdiag.model.review import OwnerTotal, Review, ReviewedProblem, Status, TableDays, Tally
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.window import MINUTE, Window, ceil, floor

RHYTHM_MARGIN = 1.5  # a pause this much longer than any before it is a break in the rhythm


@dataclass
class History:
    """One problem's incidents, oldest first, and its throttled minutes by the start of each slot of time.

    `standing` is what is known of it since its last incident, where that is more than silence.
    """

    incidents: list[Incident]
    minutes: Counter[int]
    standing: Status | None = None

    @property
    def pauses(self) -> list[int]:
        return [later.window.start - earlier.window.end for earlier, later in pairwise(self.incidents)]


@dataclass
class TwoPeriods:
    """`diagnosis` gives the gaps and the places. Nothing is known of the time before `known_since`."""

    diagnosis: Diagnosis
    previous: Window
    current: Window
    zone: tzinfo
    resolution: int = MINUTE
    known_since: int = 0

    def review(self, histories: Sequence[History]) -> Review:
        problems = [self._problem(history) for history in histories]
        problems.sort(key=lambda problem: (-problem.throttled_minutes, -problem.previous.throttled_minutes, problem.id))
        incidents = [incident for history in histories for incident in _during(history.incidents, self.current)]
        judged = with_verdict(replace(self.diagnosis, incidents=incidents, start=moment(self.current.start)))
        days = [*_days(self.previous, self.zone), *_days(self.current, self.zone)]
        is_whole = self.known_since <= self.previous.start and not any(gap.hides_history for gap in judged.gaps)
        return Review(
            **{name: getattr(judged, name) for name in Outcome.__struct_fields__},
            previous_start=moment(self.previous.start),
            resolution_minutes=self.resolution // MINUTE,
            total=_total(None, problems, is_whole),
            problems=problems,
            owners=_owners(problems, is_whole),
            days=list(map(moment, days)),
            tables=self._tables(histories, days),
        )

    def _was_read(self, incident: Incident) -> bool:
        where = incident.account, incident.region, incident.table
        return not any(gap.hides_history and gap.covers(*where) for gap in self.diagnosis.gaps)

    def _problem(self, history: History) -> ReviewedProblem:
        current = _during(history.incidents, self.current)
        problem = problems_of(current or history.incidents, self.current, self.diagnosis.is_past)[0]
        lead = next(incident for incident in history.incidents if incident.id == problem.incidents[0])
        distinct = self._distinct(current)
        minutes, earlier = (self._minutes(history, period) for period in (self.current, self.previous))
        is_comparable = self._was_read(lead) and self.known_since <= self.previous.start
        reviewed = ReviewedProblem(
            **asdict(problem),
            status=self._status(history, current, is_comparable),
            headline=lead.headline,
            previous=Tally(len(self._distinct(_during(history.incidents, self.previous))), earlier),
        )
        return replace(
            reviewed,
            incidents=[incident_id for incident_id in problem.incidents if incident_id in distinct],
            throttled_minutes=minutes,
            throttle_events=problem.throttle_events if current else 0,
            trend=trend_between(earlier, minutes) if is_comparable else None,
            lasting_fix=_lasting_fix(lead, history.incidents) if reviewed.is_open else None,
        )

    def _minutes(self, history: History, period: Window) -> int:
        start, end = floor(period.start, self.resolution), period.end
        end = end if period is self.current else floor(end, self.resolution)
        return sum(minutes for at, minutes in history.minutes.items() if start <= at < end)

    def _distinct(self, incidents: list[Incident]) -> set[str]:
        """The ids of those that sums at this resolution could tell from the one before."""
        step = self.resolution
        return {incident.id for incident in incidents[:1]} | {
            later.id
            for earlier, later in pairwise(incidents)
            if step == MINUTE or floor(later.window.start, step) > ceil(earlier.window.end, step)
        }

    def _status(self, history: History, current: list[Incident], is_comparable: bool) -> Status:
        was_read = self._was_read(history.incidents[-1])
        if history.standing and (was_read or history.standing != "fixed"):
            return history.standing
        if not current:
            return "quiet" if was_read else "unknown"
        if self._came_back(history):
            return "came-back" if was_read else "unresolved"
        return "new" if is_comparable and history.incidents[0].window.start >= self.current.start else "unresolved"

    def _came_back(self, history: History) -> bool:
        """After a fix that had worked, or after half a period of quiet that was not its rhythm."""
        pauses, least = history.pauses, (self.current.end - self.current.start) / 2
        return any(
            earlier.is_fixed or pauses[number] > max([least, *(RHYTHM_MARGIN * pause for pause in pauses[:number])])
            for number, (earlier, later) in enumerate(pairwise(history.incidents))
            if later.window.start >= self.current.start
        )

    def _tables(self, histories: Iterable[History], days: list[int]) -> list[TableDays]:
        slots: dict[tuple[str, str, str, bool], Counter[int]] = defaultdict(Counter)
        for history in histories:
            first = history.incidents[0]
            slots[first.account, first.region, first.table, self._was_read(first)] |= history.minutes
        tables, edges = [], [floor(day, self.resolution) for day in days]
        for (account, region, table, was_read), minutes in slots.items():
            by_day: Counter[int] = Counter()
            for at, count in minutes.items():
                by_day[bisect_right(edges, at) - 1] += count
            quiet = (0 if was_read and day >= self.known_since else None for day in days)
            tables.append(TableDays(account, region, table, [by_day[at] or none for at, none in enumerate(quiet)]))
        split = days.index(self.current.start)
        return sorted(tables, key=lambda row: (-sum(filter(None, row.throttled_minutes[split:])), row.table))


def by_problem(incidents: Iterable[Incident]) -> list[list[Incident]]:
    """Each problem's incidents, oldest first."""
    groups: dict[str, list[Incident]] = defaultdict(list)
    for incident in sorted(incidents, key=lambda incident: incident.start):
        groups[incident.problem].append(incident)
    return list(groups.values())


def _during(incidents: list[Incident], period: Window) -> list[Incident]:
    return [incident for incident in incidents if incident.window.overlaps(period)]


def _days(period: Window, zone: tzinfo) -> list[int]:
    first, last = (datetime.fromtimestamp(at, zone).date() for at in (period.start, period.end - 1))
    dates = (first + timedelta(days) for days in range(1, (last - first).days + 1))
    return [period.start, *(int(datetime.combine(date, time(), zone).timestamp()) for date in dates)]


def _lasting_fix(lead: Incident, incidents: list[Incident]) -> Remedy | None:
    """The change of settings that the search chose, or else the advice that the cause gives."""
    chosen = [remedy for incident in (lead, *incidents) for remedy in incident.remedies if remedy.role == "lasting-fix"]
    advice = [remedy for remedy in lead.remedies if remedy.when == "lasting" and lead.severity != "info"]
    return next(iter(chosen + advice + lead.remedies), None)


def _owners(problems: list[ReviewedProblem], is_whole: bool) -> list[OwnerTotal]:
    """Tags that differ only in case or spaces name one owner."""
    owned: dict[str, list[ReviewedProblem]] = defaultdict(list)
    for problem in problems:
        owned[(problem.owner or "").strip().casefold()].append(problem)
    totals = [_total(own[0].owner if name else None, own, is_whole) for name, own in owned.items()]
    return sorted(totals, key=lambda total: -total.current.throttled_minutes)


def _total(owner: str | None, problems: list[ReviewedProblem], is_whole: bool) -> OwnerTotal:
    minutes = sum(problem.throttled_minutes for problem in problems)
    earlier = sum(problem.previous.throttled_minutes for problem in problems)
    return OwnerTotal(
        owner=owner,
        open_problems=sum(problem.is_open for problem in problems),
        current=Tally(sum(len(problem.incidents) for problem in problems), minutes),
        previous=Tally(sum(problem.previous.incidents for problem in problems), earlier),
        trend=trend_between(earlier, minutes) if is_whole else None,
    )
