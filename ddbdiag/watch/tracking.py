"""Joining what a pass judged to what earlier passes knew, so that an incident has one id from start to end."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from ddbdiag.collect.polling import Poll
from ddbdiag.diagnose.diagnosis import DetailedDiagnosis
from ddbdiag.model.coverage import PUBLISHING_SECONDS
from ddbdiag.model.finding import CLOSING_MINUTES, ONGOING_SECONDS, SEVERITIES, Incident, LaneKey
from ddbdiag.model.polling import REREAD_SECONDS
from ddbdiag.model.snapshot import Snapshot, Table
from ddbdiag.watch.scope import Scope
from ddbdiag.watch.state import Record
from ddbdiag.window import MINUTE, Window, floor, joined

QUIET_SECONDS = CLOSING_MINUTES * MINUTE
CLOSED_SECONDS = QUIET_SECONDS + PUBLISHING_SECONDS  # the last of the quiet minutes must have been published too
CUT = "Its start, total and severity take in earlier passes. The chart and the cause are of the latest hours."


def track(records: dict[str, Record], poll: Poll, judged: DetailedDiagnosis, scope: Scope) -> dict[str, Incident]:
    """Bring the records up to date, and return the whole of each incident that was judged, by its record's id."""
    snapshot, now = poll.snapshot, poll.snapshot.taken_at
    details: dict[str, Incident] = {}
    by_lane: dict[LaneKey, list[Record]] = defaultdict(list)
    for record in records.values():
        by_lane[record.incident.lane_key].append(record)
    for incident in sorted(judged.diagnosis.incidents, key=lambda incident: incident.start):
        on_lane = by_lane[incident.lane_key]
        matched = _records_of(incident, on_lane, poll, details)
        for record in matched:
            _reopen(record, incident, poll.cursors[incident.place_key].began, now)
            record.duplicate = record is not matched[0]
            details[record.incident.id] = _continue(record, incident, judged.events_by_minute[incident.id], now)
            records[record.incident.id] = record
    tables = {(observed.place.key, table.name): table for observed in snapshot.observed for table in observed.tables}
    for name, record in records.items():
        table = tables.get((record.incident.place_key, record.incident.table))
        if name in details and table and table.tags is not None and not (table.deleted and record.tags):
            record.tags = table.tags
        if not record.closed:
            _let_time_pass(record, table, snapshot, scope)
    return details


def _records_of(incident: Incident, on_lane: list[Record], poll: Poll, judged: Mapping[str, Incident]) -> list[Record]:
    """Those that it continues, or a new one, which joins `on_lane`. Empty if it adds nothing to what is known."""
    end = incident.window.end
    near = [record for record in on_lane if record.incident.id not in judged and _continues(record, incident)]
    is_lead_up = end <= poll.new_since[incident.place_key][incident.table]
    if is_lead_up and all(record.closed or end <= record.start for record in near):
        return []
    if not near:
        on_lane.append(Record(incident, _alert_name(incident, on_lane), news=False))
        return on_lane[-1:]
    matched = [record for record in near if not record.closed] or near[-1:]
    return [] if _adds_nothing(incident, matched[0], poll.snapshot) else matched


def _adds_nothing(incident: Incident, record: Record, snapshot: Snapshot) -> bool:
    """What is known was judged on data at least as good."""
    return incident.window.end <= record.end and (record.closed or _may_be_unseen(incident, snapshot))


def _continues(record: Record, incident: Incident) -> bool:
    """Strays that follow a closed incident are one of their own, and neither prolong it nor reopen it."""
    start, end = incident.window
    is_stray = record.closed and incident.severity == "info" != record.incident.severity and end > record.end
    return max(record.start - end, start - record.end) < QUIET_SECONDS and not is_stray


def _alert_name(incident: Incident, on_lane: list[Record]) -> str:
    """The limit that was hit may show only after the first minutes, so one without it joins its lane's latest."""
    for record in reversed(on_lane):
        if incident.limit in (None, record.incident.limit):
            return record.alert
    return incident.problem


def _reopen(record: Record, incident: Incident, watched_since: int, now: int) -> None:
    closes_at = incident.window.end + (0 if incident.is_fixed else CLOSED_SECONDS)
    if record.closed and closes_at > now:
        record.closed = False
    record.news |= not record.closed and closes_at > watched_since


def _may_be_unseen(incident: Incident, snapshot: Snapshot) -> bool:
    return snapshot.coverage.hides_recovery(incident.account, incident.region, incident.table)


def _continue(record: Record, incident: Incident, events_by_minute: dict[int, float], now: int) -> Incident:
    """The incident under its first id, and with its past where that is no longer among the minutes read."""

    def events_since(time: int) -> int:
        return round(sum(events for at, events in events_by_minute.items() if at >= time))

    known, incident = record.incident, replace(incident, id=record.incident.id)
    cut = incident.window.start
    before = [Window(start, min(end, cut)) for start, end in record.throttled if start < cut]
    record.throttled = joined([*before, *(Window(at, at + MINUTE) for at in events_by_minute)])
    if known.start < incident.start:
        incident = replace(
            incident,
            start=known.start,
            severity=max(known.severity, incident.severity, key=SEVERITIES.index),
            throttled_minutes=sum(end - start for start, end in record.throttled) // MINUTE,
            throttle_events=max(known.throttle_events, record.events_before + events_since(record.tallied_at)),
            throttled_requests=None,
            throttled_share=max(known.throttled_share or 0, incident.throttled_share or 0) or None,
            evidence=[*incident.evidence, CUT],
        )
    record.incident, record.read_at, record.page_due = _without_bulk(incident), now, True
    record.peak = max(record.peak, incident.severity, key=SEVERITIES.index)
    record.tallied_at = floor(now - REREAD_SECONDS, MINUTE)
    record.events_before = incident.throttle_events - events_since(record.tallied_at)
    record.ending = record.ending if record.is_watched else "recovered"
    return incident


def _let_time_pass(record: Record, table: Table | None, snapshot: Snapshot, scope: Scope) -> None:
    """Silence counts only where it is known to be real. `table` is None if this pass did not read it."""
    coverage, now, incident = snapshot.coverage, snapshot.taken_at, record.incident
    if not scope.covers(incident):
        record.ending = "unwatched"
        record.closed = record.page_due = not scope.by_hand
        return
    record.ending, record.page_due = "recovered", True
    if table is None or _may_be_unseen(incident, snapshot):
        return
    quiet = coverage.seen_until(incident.place_key, now) - max(record.end, coverage.seen_since(incident.place_key))
    record.incident = replace(incident, ongoing=incident.ongoing and quiet < ONGOING_SECONDS)
    if quiet >= CLOSED_SECONDS or incident.is_fixed:
        gone = table.deleted or bool(table.settings and not table.settings.resource(incident.index))
        record.closed, record.ending = True, "deleted" if gone else "recovered"


def _without_bulk(incident: Incident) -> Incident:
    """Enough for a message: up to the first remedy with a command, the lasting fix, and no key value."""
    enough = next((rank for rank, remedy in enumerate(incident.remedies, 1) if remedy.commands), 1)
    kept = (remedy for rank, remedy in enumerate(incident.remedies) if rank < enough or remedy.role == "lasting-fix")
    remedies = [replace(remedy, terraform=[], cloudformation=[], cdk=[]) for remedy in kept]
    cause = [event for event in incident.events if event.led_to_it]
    return replace(incident, remedies=remedies, chart=None, checks=[], evidence=[], events=cause, hot_keys=None)
