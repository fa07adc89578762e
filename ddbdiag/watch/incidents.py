"""Joining what a pass judged to what earlier passes knew, so that an incident has one id from start to end."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from ddbdiag.analysis.incidents import CLOSING_MINUTES, ONGOING_SECONDS, Episode, find_episodes
from ddbdiag.model.diagnosis import SEVERITIES, Incident
from ddbdiag.model.snapshot import Lane, Snapshot
from ddbdiag.watch.look import PUBLISHING_SECONDS, REREAD_SECONDS
from ddbdiag.watch.state import Record, State, place_key
from ddbdiag.watch.survey import Survey
from ddbdiag.window import MINUTE, floor

QUIET_SECONDS = CLOSING_MINUTES * MINUTE
CLOSED_SECONDS = QUIET_SECONDS + PUBLISHING_SECONDS  # the last of the quiet minutes must have been published too
CUT = "Its start, total and severity take in earlier passes. The chart and the cause are of the latest hours."


def remember(state: State, survey: Survey, judged: list[Incident]) -> dict[str, Incident | None]:
    """Update the records. Returns those that changed by id, each with its new detail if it was judged again."""
    now, changed = survey.snapshot.taken_at, dict[str, Incident | None]()
    episodes = dict(_episodes(survey.snapshot))
    whole = {key: look.seen_whole() for key, look in survey.looks.items()}
    by_lane: dict[tuple[str, str, Lane], list[Record]] = defaultdict(list)
    for record in state.records.values():
        by_lane[record.place, record.incident.table, record.lane].append(record)
    for incident in sorted(judged, key=lambda incident: incident.start):
        fresh = Record(_without_bulk(incident))
        look, where = survey.looks[fresh.place], (fresh.place, incident.table, fresh.lane)
        if fresh.end <= look.unjudged[incident.table]:
            continue  # it only lay in the lead-up of something newer
        near = [it for it in by_lane[where] if max(it.start - fresh.end, fresh.start - it.end) < QUIET_SECONDS]
        matched = [record for record in near if not record.closed] or near[-1:]
        if not matched:
            fresh.news = False
            state.records[incident.id], matched = fresh, [fresh]
        elif fresh.end <= matched[0].end and (matched[0].closed or incident.table not in whole[fresh.place]):
            continue  # nothing newer, and what is known was judged on data at least as good
        for record in matched:
            if record.closed and fresh.end + CLOSED_SECONDS > now:
                record.closed, record.news, record.told = False, True, {}
            record.news |= not record.closed and fresh.end + CLOSED_SECONDS > look.coverage.began
            record.ending = "recovered" if record.ending == "unwatched" else record.ending
            record.duplicate = record is not matched[0]
            changed[record.incident.id] = _continued(record, incident, episodes[*where, fresh.start], now)
    for name, record in state.records.items():
        if not record.closed and _settle(record, survey, record.incident.table in whole.get(record.place, ())):
            changed.setdefault(name, None)
    return changed


def _episodes(snapshot: Snapshot) -> Iterator[tuple[tuple[str, str, Lane, int], Episode]]:
    for observed in snapshot.observed:
        place = place_key(observed.place.account, observed.place.region)
        for table in observed.tables:
            for episode in find_episodes(snapshot, observed, table):
                yield (place, table.name, episode.lane.setup.lane, episode.start), episode


def _continued(record: Record, incident: Incident, episode: Episode, now: int) -> Incident:
    """The incident under its first id, and with its past where that is no longer among the minutes read."""

    def events_since(time: int) -> int:
        return round(float(episode.events[episode.lane.minutes.minute(time) :].sum()))

    known, incident = record.incident, replace(incident, id=record.incident.id)
    if record.start < episode.start:
        incident = replace(
            incident,
            start=known.start,
            severity=max(known.severity, incident.severity, key=SEVERITIES.index),
            throttle_events=max(known.throttle_events, record.events_before + events_since(record.tallied_at)),
            throttled_requests=None,
            throttled_share=max(known.throttled_share or 0, incident.throttled_share or 0) or None,
            evidence=[*incident.evidence, CUT],
        )
    record.incident, record.read_at = _without_bulk(incident), now
    record.tallied_at = floor(now - REREAD_SECONDS, MINUTE)
    record.events_before = incident.throttle_events - events_since(record.tallied_at)
    return incident


def _settle(record: Record, survey: Survey, seen_whole: bool) -> bool:
    """Let time pass for an open incident, but only where silence is known to be real. Says whether it changed."""
    now, incident, look = survey.snapshot.taken_at, record.incident, survey.looks.get(record.place)
    before = incident.ongoing, record.closed
    if look:
        watched = incident.table in look.records or incident.table in look.unjudged
    else:
        watched = any(record.place.startswith(unseen) for unseen in survey.blind)
    if not watched:
        record.closed, record.ending = True, "unwatched"
    elif look:
        until = look.known_until(incident.table)
        recent = record.end > until - ONGOING_SECONDS
        if seen_whole:
            incident.ongoing = recent
        elif record.read_at == now:  # it was judged just now, and by the clock alone
            incident.ongoing |= recent
        if seen_whole and record.end + CLOSED_SECONDS <= until:
            record.closed, record.ending = True, "deleted" if look.is_deleted(record) else "recovered"
    if record.closed:
        record.closed_at = now
    return (incident.ongoing, record.closed) != before


def _without_bulk(incident: Incident) -> Incident:
    first = [replace(remedy, terraform=[], cloudformation=[]) for remedy in incident.remedies[:1]]
    return replace(incident, remedies=first, chart=None, checks=[], evidence=[], events=[], hot_keys=None)
