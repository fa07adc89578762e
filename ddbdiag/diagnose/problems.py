"""Incidents gathered into problems: how often each comes, for how long, and whether it is getting worse."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import hypot

from msgspec.structs import replace

from ddbdiag.analysis.rhythm import keeps_daily_hours, next_start, period_of
from ddbdiag.model.finding import SEVERITIES, Incident, LaneKey, Recurrence, moment
from ddbdiag.model.problem import Problem, Trend
from ddbdiag.window import DAY, MINUTE, Window, floor
from ddbdiag.words import duration

MIN_TREND_INCIDENTS = 4
TREND_RATIO = 1.5
MISSED_BEATS = 3  # more than a weekend
TREND_MINUTES = 10  # a smaller difference between the halves of a window is chance

_TRENDS: dict[Trend, str] = {"worse": "worse", "steady": "neither better nor worse", "better": "better"}


def join_unnamed(incidents: list[Incident]) -> None:
    """Put each incident whose limit is not known into the problem that throttled its lane longest."""
    minutes: dict[LaneKey, Counter[str]] = defaultdict(Counter)
    for incident in incidents:
        if incident.limit:
            minutes[incident.lane_key][incident.problem] += incident.throttled_minutes
    for incident in incidents:
        if not incident.limit and incident.lane_key in minutes:
            incident.problem = minutes[incident.lane_key].most_common(1)[0][0]


def problems_of(incidents: Iterable[Incident], window: Window, is_past: bool = False) -> list[Problem]:
    """Ongoing first, then by severity, then by time throttled. Those of a past window claim nothing about now."""
    by_problem: dict[str, list[Incident]] = defaultdict(list)
    for incident in incidents:
        by_problem[incident.problem].append(incident)
    lanes = Counter(alike[0].lane_key for alike in by_problem.values())
    problems = [_problem(alike, window, is_past, lanes[alike[0].lane_key] == 1) for alike in by_problem.values()]
    return sorted(problems, key=_urgency)


def _urgency(problem: Problem) -> tuple[bool, int, int, str]:
    return not problem.ongoing, -SEVERITIES.index(problem.severity), -problem.throttled_minutes, problem.id


def _problem(incidents: list[Incident], window: Window, is_past: bool, is_alone_on_lane: bool) -> Problem:
    ranked = _lead_first(incidents)
    lead = ranked[0]
    rhythm = _rhythm(incidents, window.end, lead.recurrence if is_alone_on_lane else None)
    if rhythm and is_past:
        rhythm = replace(rhythm, next_expected=None)
    trend = _trend(incidents, window, rhythm)
    return Problem(
        id=lead.problem,
        account=lead.account,
        region=lead.region,
        table=lead.table,
        index=lead.index,
        operation=lead.operation,
        owner=lead.owner,
        limit=next((incident.limit for incident in ranked if incident.limit), None),
        cause=lead.cause,
        title=lead.title,
        severity=max((incident.severity for incident in incidents), key=SEVERITIES.index),
        summary=_summary(incidents, rhythm, trend, window.end, is_past),
        incidents=[incident.id for incident in ranked],
        start=min(incident.start for incident in incidents),
        end=max(incident.end for incident in incidents),
        ongoing=any(incident.ongoing for incident in incidents),
        throttled_minutes=sum(incident.throttled_minutes for incident in incidents),
        throttle_events=sum(incident.throttle_events for incident in incidents),
        rhythm=rhythm,
        trend=trend,
    )


def _lead_first(incidents: list[Incident]) -> list[Incident]:
    """A serious incident that goes on leads. Otherwise the worst of those with the problem's usual cause does."""
    minutes: Counter[str] = Counter()
    for incident in incidents:
        minutes[incident.cause] += incident.throttled_minutes

    def weight(incident: Incident) -> tuple[bool, bool, int, int, int]:
        is_serious = incident.severity != "info"
        level = SEVERITIES.index(incident.severity)
        return is_serious, incident.ongoing, minutes[incident.cause], level, incident.throttle_events

    lead = max(incidents, key=weight)
    others = [incident for incident in incidents if incident is not lead]
    return [lead, *sorted(others, key=lambda incident: incident.start, reverse=True)]


def _rhythm(incidents: list[Incident], now: int, of_lane: Recurrence | None) -> Recurrence | None:
    """The lane's own count reaches back before the window, but does not tell its limits apart."""
    if of_lane and of_lane.period_minutes:
        return of_lane
    starts = sorted(incident.window.start for incident in incidents)
    count = max(len(starts), of_lane.count if of_lane else 0)
    if period := period_of(starts):
        upcoming = next_start(starts, period, now)
        return Recurrence(count, period, moment(upcoming) if upcoming else None)
    if keeps_daily_hours(starts):
        return Recurrence(count, DAY // MINUTE, None)
    return Recurrence(count, None, None) if count > 1 else None


def _trend(incidents: list[Incident], window: Window, rhythm: Recurrence | None) -> Trend | None:
    """The window's later half against the one before. Each holds whole beats, so that a rhythm shows no trend."""
    half = (window.end - window.start) // 2
    beat = MINUTE * rhythm.period_minutes if rhythm and rhythm.period_minutes else MINUTE
    half = floor(half, max(beat, DAY) if half >= DAY else beat)
    if len(incidents) < MIN_TREND_INCIDENTS or not half:
        return None
    later = _minutes_within(incidents, Window(window.end - half, window.end))
    earlier = _minutes_within(incidents, Window(window.end - 2 * half, window.end - half))
    if beat == DAY and earlier and later:  # one half may hold the weekend, so days with throttling are compared
        days_ago = {(window.end - incident.window.start) // DAY for incident in incidents}
        days = Counter(day * DAY // half for day in days_ago)
        earlier *= max(1, days[0]) / max(1, days[1])
    by_chance = 2 * hypot(*(incident.throttled_minutes for incident in incidents)) if beat == MINUTE else 0
    return "steady" if abs(later - earlier) < by_chance else trend_between(earlier, later)


def trend_between(earlier: float, later: float) -> Trend:
    """Of the throttled minutes in two periods of one length."""
    if abs(later - earlier) < TREND_MINUTES or max(later, earlier) < TREND_RATIO * min(later, earlier):
        return "steady"
    return "worse" if later > earlier else "better"


def _minutes_within(incidents: list[Incident], window: Window) -> float:
    total = 0.0
    for incident in incidents:
        start, end = incident.window
        shared = min(end, window.end) - max(start, window.start)
        total += incident.throttled_minutes * max(0, shared) / (end - start)
    return total


def _summary(incidents: list[Incident], rhythm: Recurrence | None, trend: Trend | None, now: int, is_past: bool) -> str:
    minutes = [incident.throttled_minutes for incident in incidents]
    if len(incidents) == 1:
        sentences = [f"It throttled once in this window, for {duration(minutes[0])}."]
    else:
        sentences = [
            f"It throttled {len(incidents):,} times, for {duration(sum(minutes))} in all "
            f"and {duration(max(minutes))} at the longest."
        ]
    if rhythm and rhythm.count > len(incidents):
        times = "once" if rhythm.count == len(incidents) + 1 else f"{rhythm.count - len(incidents):,} times"
        sentences.append(f"It also throttled at least {times} before that.")
    if rhythm and rhythm.period_minutes:
        quiet = (now - max(incident.window.end for incident in incidents)) / MINUTE
        sentences.append(_how_often(rhythm.period_minutes, quiet, is_past))
    elif len(incidents) >= MIN_TREND_INCIDENTS:
        sentences.append("It kept no rhythm.")
    if trend:
        sentences.append(f"It {'was' if is_past else 'is'} getting {_TRENDS[trend]}.")
    return " ".join(sentences)


def _how_often(period_minutes: int, quiet_minutes: float, is_past: bool) -> str:
    named = {60: "every hour", 1440: "on most days, at about the same hours", 10_080: "every week"}
    often = named.get(period_minutes) or f"every {duration(period_minutes)}"
    if quiet_minutes > MISSED_BEATS * period_minutes:
        return f"It came {often}, but not in the window's last {duration(quiet_minutes)}."
    return f"It {'came' if is_past else 'comes'} {often}."
