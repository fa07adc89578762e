"""Joining what a pass judged to what earlier passes knew, so that an incident has one id from start to end.

This is a pure function: it reads no clock and no store, and changes nothing that it is given.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from ddbdiag.collect.polling import Poll
from ddbdiag.diagnose.diagnosis import DetailedDiagnosis
from ddbdiag.model.coverage import PUBLISHING_SECONDS
from ddbdiag.model.finding import CLOSING_MINUTES, ONGOING_SECONDS, SEVERITIES, Incident
from ddbdiag.model.place import Lane
from ddbdiag.model.polling import REREAD_SECONDS
from ddbdiag.model.snapshot import Snapshot, Table
from ddbdiag.watch.state import Record
from ddbdiag.window import MINUTE, floor

QUIET_SECONDS = CLOSING_MINUTES * MINUTE
CLOSED_SECONDS = QUIET_SECONDS + PUBLISHING_SECONDS  # the last of the quiet minutes must have been published too
CUT = "Its start, total and severity take in earlier passes. The chart and the cause are of the latest hours."


class Tracked(NamedTuple):
    """Both are by incident id. `details` holds the whole of each incident that was judged in this pass."""

    records: dict[str, Record]
    details: dict[str, Incident]


def track(known: Mapping[str, Record], poll: Poll, judged: DetailedDiagnosis, unwatched_after: int) -> Tracked:
    """An open incident is given up after `unwatched_after` passes in a row that do not cover its table."""
    snapshot, now = poll.snapshot, poll.snapshot.taken_at
    records = {name: replace(record, told=dict(record.told)) for name, record in known.items()}
    details: dict[str, Incident] = {}
    by_lane: dict[tuple[str, str, Lane], list[Record]] = defaultdict(list)
    for record in records.values():
        by_lane[record.incident.place_key, record.incident.table, record.incident.lane].append(record)
    for incident in sorted(judged.diagnosis.incidents, key=lambda incident: incident.start):
        place, (start, end) = incident.place_key, incident.window
        near = [
            it
            for it in by_lane[place, incident.table, incident.lane]
            if max(it.start - end, start - it.end) < QUIET_SECONDS and not _is_another(it, incident, details)
        ]
        if end <= poll.new_since[place][incident.table] and all(it.closed or end <= it.start for it in near):
            continue  # it only lay in the lead-up of something newer
        matched = [record for record in near if not record.closed] or near[-1:]
        if not matched:
            matched = [records.setdefault(incident.id, Record(incident, news=False))]
        elif end <= matched[0].end and (matched[0].closed or _may_be_unseen(incident, snapshot)):
            continue  # nothing newer, and what is known was judged on data at least as good
        for record in matched:
            if record.closed and end + CLOSED_SECONDS > now and not incident.is_fixed:
                record.closed, record.news = False, True
                record.told = {key: told for key, told in record.told.items() if not told.done}
            began = poll.cursors[place].began
            record.news |= not record.closed and (end if incident.is_fixed else end + CLOSED_SECONDS) > began
            record.ending = "recovered" if record.ending == "unwatched" else record.ending
            record.duplicate = record is not matched[0]
            details[record.incident.id] = _continue(record, incident, judged.events_by_minute[incident.id], now)
    tables = {(observed.place.key, table.name): table for observed in snapshot.observed for table in observed.tables}
    for name, record in records.items():
        table = tables.get((record.incident.place_key, record.incident.table))
        if name in details and table and table.tags is not None and not (table.deleted and record.tags):
            record.tags = table.tags
        if not record.closed:
            _let_time_pass(record, table, snapshot, unwatched_after)
    return Tracked(records, details)


def _is_another(record: Record, incident: Incident, judged: Mapping[str, Incident]) -> bool:
    """Strays that follow an incident are one of their own, and neither prolong it nor reopen it."""
    if record.incident.id in judged:
        return True
    return (
        record.closed and incident.severity == "info" != record.incident.severity and incident.window.end > record.end
    )


def _may_be_unseen(incident: Incident, snapshot: Snapshot) -> bool:
    return snapshot.coverage.hides_recovery(incident.account, incident.region, incident.table)


def _continue(record: Record, incident: Incident, events_by_minute: dict[int, float], now: int) -> Incident:
    """The incident under its first id, and with its past where that is no longer among the minutes read."""

    def events_since(time: int) -> int:
        return round(sum(events for at, events in events_by_minute.items() if at >= time))

    known, incident = record.incident, replace(incident, id=record.incident.id)
    if known.start < incident.start:
        incident = replace(
            incident,
            start=known.start,
            severity=max(known.severity, incident.severity, key=SEVERITIES.index),
            throttle_events=max(known.throttle_events, record.events_before + events_since(record.tallied_at)),
            throttled_requests=None,
            throttled_share=max(known.throttled_share or 0, incident.throttled_share or 0) or None,
            evidence=[*incident.evidence, CUT],
        )
    record.incident, record.read_at, record.page_due = _without_bulk(incident), now, True
    record.tallied_at = floor(now - REREAD_SECONDS, MINUTE)
    record.events_before = incident.throttle_events - events_since(record.tallied_at)
    return incident


def _let_time_pass(record: Record, table: Table | None, snapshot: Snapshot, unwatched_after: int) -> None:
    """Silence counts only where it is known to be real. `table` is None if this pass did not read it."""
    coverage, now, incident = snapshot.coverage, snapshot.taken_at, record.incident
    record.page_due = True
    if table is None:
        if not any(
            gap.meaning.hides_throttling and gap.covers(incident.account, incident.region, incident.table)
            for gap in coverage.gaps
        ):
            record.unwatched_passes += 1
        if record.unwatched_passes >= unwatched_after:
            record.closed, record.closed_at, record.ending = True, now, "unwatched"
        return
    record.unwatched_passes = 0
    if _may_be_unseen(incident, snapshot):
        return
    quiet = coverage.seen_until(incident.place_key, now) - max(record.end, coverage.seen_since(incident.place_key))
    record.incident = replace(incident, ongoing=incident.ongoing and quiet < ONGOING_SECONDS)
    if quiet >= CLOSED_SECONDS or incident.is_fixed:
        gone = table.deleted or bool(table.settings and not table.settings.resource(incident.index))
        record.closed, record.closed_at, record.ending = True, now, "deleted" if gone else "recovered"


def _without_bulk(incident: Incident) -> Incident:
    """Enough for a message: up to the first remedy with a command, and no key value."""
    enough = next((rank for rank, remedy in enumerate(incident.remedies, 1) if remedy.commands), 1)
    remedies = [replace(remedy, terraform=[], cloudformation=[]) for remedy in incident.remedies[:enough]]
    cause = [event for event in incident.events if event.led_to_it]
    return replace(incident, remedies=remedies, chart=None, checks=[], evidence=[], events=cause, hot_keys=None)
