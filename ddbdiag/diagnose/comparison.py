"""Two periods of incidents, side by side. It serves both `review` and cron's index."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta, tzinfo
from functools import cached_property
from itertools import accumulate, pairwise

from msgspec.structs import asdict, replace

from ddbdiag.diagnose.problems import problems_of, trend_between
from ddbdiag.model.coverage import Gap
from ddbdiag.model.diagnosis import Diagnosis, Outcome
from ddbdiag.model.finding import Incident, Remedy, moment
from ddbdiag.model.review import OwnerTotal, Review, ReviewedProblem, Status, TableDays, Tally
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.window import MINUTE, Window, ceil, floor, joined

RHYTHM_MARGIN = 1.5  # a pause this much longer than any before it is a break in the rhythm


@dataclass
class History:
    """One problem's incidents, oldest first, and the separate spans in which it throttled.

    `counted` are the spans of earlier incidents that were not judged.
    `standing` is what is known of it since its last incident, where that is more than silence.
    """

    incidents: list[Incident]
    throttled: list[Window]
    standing: Status | None = None
    counted: Sequence[Window] = ()

    @cached_property
    def spans(self) -> list[Window]:
        """Of every incident."""
        return [*self.counted, *(incident.window for incident in self.incidents)]

    @property
    def pauses(self) -> list[int]:
        return [later.start - earlier.end for earlier, later in pairwise(self.spans)]


@dataclass
class TwoPeriods:
    """`diagnosis` gives the gaps and the places. `known_since` says, by place key, where a history begins."""

    diagnosis: Diagnosis
    previous: Window
    current: Window
    zone: tzinfo
    resolution: int = MINUTE
    known_since: Mapping[str, int] = field(default_factory=dict)

    def review(self, histories: Sequence[History]) -> Review:
        problems = [self._problem(history) for history in histories]
        problems.sort(key=lambda problem: (-problem.throttled_minutes, -problem.previous.throttled_minutes, problem.id))
        incidents = [incident for history in histories for incident in _during(history.incidents, self.current)]
        judged = with_verdict(replace(self.diagnosis, incidents=incidents, start=moment(self.current.start)))
        days = [*_days(self.previous, self.zone), *_days(self.current, self.zone)]
        is_whole = max(self.known_since.values(), default=0) <= self.previous.start and not self._gaps
        return Review(
            **{name: getattr(judged, name) for name in Outcome.__struct_fields__},
            previous_start=moment(self.previous.start),
            resolution_minutes=self.resolution // MINUTE,
            total=_total(None, problems, is_whole),
            problems=problems,
            owners=_owners(problems),
            days=list(map(moment, days)),
            tables=self._tables(histories, days),
        )

    def _was_read(self, history: History, since: int) -> bool:
        first = history.incidents[0]
        is_hidden = any(gap.covers(first.account, first.region, first.table) for gap in self._gaps)
        return not is_hidden and self.known_since.get(first.place_key, 0) <= since

    @cached_property
    def _gaps(self) -> list[Gap]:
        return [gap for gap in self.diagnosis.gaps if gap.hides_history]

    def _problem(self, history: History) -> ReviewedProblem:
        current = _during(history.incidents, self.current)
        problem = problems_of(current or history.incidents, self.current, self.diagnosis.is_past)[0]
        lead = next(incident for incident in history.incidents if incident.id == problem.incidents[0])
        spans = self._distinct(history, self.current)
        distinct = {incident.id for incident in current if incident.window in spans}
        minutes, earlier = (_minutes(history.throttled, period) for period in (self.current, self.previous))
        is_comparable = self._was_read(history, self.previous.start)
        reviewed = ReviewedProblem(
            **asdict(problem),
            status=self._status(history, current, is_comparable),
            headline=lead.headline,
            previous=Tally(len(self._distinct(history, self.previous)), earlier),
        )
        return replace(
            reviewed,
            incidents=[incident_id for incident_id in problem.incidents if incident_id in distinct],
            throttled_minutes=minutes,
            throttle_events=problem.throttle_events if current else 0,
            trend=trend_between(earlier, minutes) if is_comparable else None,
            lasting_fix=_lasting_fix(lead, history.incidents) if reviewed.is_open else None,
        )

    def _distinct(self, history: History, period: Window) -> set[Window]:
        """The period's incidents that sums at this resolution could tell from the one before."""
        spans, step = [span for span in history.spans if span.overlaps(period)], self.resolution
        return set(spans[:1]) | {
            later
            for earlier, later in pairwise(spans)
            if step == MINUTE or floor(later.start, step) > ceil(earlier.end, step)
        }

    def _status(self, history: History, current: list[Incident], is_comparable: bool) -> Status:
        was_read = self._was_read(history, self.current.end)
        if history.standing and (was_read or history.standing != "fixed"):
            return history.standing
        if not current:
            return "quiet" if was_read else "unknown"
        if self._came_back(history):
            return "came-back" if was_read else "unresolved"
        return "new" if is_comparable and history.spans[0].start >= self.current.start else "unresolved"

    def _came_back(self, history: History) -> bool:
        """After a fix that had worked, or after half a period of quiet that was not its rhythm."""
        pauses, least = history.pauses, (self.current.end - self.current.start) / 2
        fixed = {incident.window for incident in history.incidents if incident.is_fixed}
        rhythms = [incident.recurrence for incident in history.incidents if incident.recurrence]
        beat = MINUTE * max((rhythm.period_minutes or 0 for rhythm in rhythms), default=0)
        longest = accumulate(pauses, max, initial=beat)
        return any(
            earlier in fixed or later.start - earlier.end > max(least, RHYTHM_MARGIN * usual)
            for (earlier, later), usual in zip(pairwise(history.spans), longest, strict=False)
            if later.start >= self.current.start
        )

    def _tables(self, histories: Iterable[History], days: list[int]) -> list[TableDays]:
        by_table: dict[tuple[str, str, str], list[History]] = defaultdict(list)
        for history in histories:
            first = history.incidents[0]
            by_table[first.account, first.region, first.table].append(history)
        tables, columns = [], list(map(Window, days, [*days[1:], self.current.end]))
        for where, own in by_table.items():
            throttled = joined(span for history in own for span in history.throttled)
            minutes = [
                _minutes(throttled, day) or (0 if self._was_read(own[0], day.start) else None) for day in columns
            ]
            tables.append(TableDays(*where, minutes))
        split = days.index(self.current.start)
        return sorted(tables, key=lambda row: (-sum(filter(None, row.throttled_minutes[split:])), row.table))


def _minutes(spans: list[Window], period: Window) -> int:
    shared = (min(span.end, period.end) - max(span.start, period.start) for span in spans if span.overlaps(period))
    return ceil(sum(shared), MINUTE) // MINUTE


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
    """The settings that the search chose last, or else the cause's advice. A question to ask first is a caution."""
    remedies = [remedy for incident in reversed(incidents) for remedy in incident.remedies]
    chosen = [remedy for remedy in remedies if remedy.role == "lasting-fix"]
    steps = [remedy for remedy in lead.remedies if not remedy.is_question]
    # Where the search chose nothing, a command only helps to look into it.
    advice = [step for step in steps if step.when == "lasting" and not step.commands and lead.severity != "info"]
    questions = [f"{remedy.title} {remedy.detail}" for remedy in lead.remedies if remedy.is_question]
    return next((replace(fix, cautions=questions + fix.cautions) for fix in chosen + advice + steps), None)


def _owners(problems: list[ReviewedProblem]) -> list[OwnerTotal]:
    """Tags that differ only in case or spaces name one owner."""
    owned: dict[str, list[ReviewedProblem]] = defaultdict(list)
    for problem in problems:
        owned[(problem.owner or "").strip().casefold()].append(problem)
    totals = [_total(own[0].owner if name else None, own, all(one.trend for one in own)) for name, own in owned.items()]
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
