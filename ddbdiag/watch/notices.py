"""Alerts about the watch itself, whose troubles must not pass for a quiet account."""

from msgspec.structs import replace

from ddbdiag.collect.polling import Poll
from ddbdiag.model.coverage import Gap
from ddbdiag.model.finding import Severity, stable_id
from ddbdiag.report import phrases
from ddbdiag.watch.alerts import Alert, AlertKind
from ddbdiag.watch.state import State
from ddbdiag.window import DAY


def notice(job: str, kind: AlertKind, title: str, text: str, severity: Severity = "warning", where: str = "") -> Alert:
    """`job` stands for the store, so that two jobs never share an alert at PagerDuty."""
    return Alert(kind, f"{kind}-{stable_id(job, where)}", title, text, severity, where)


def store_unusable(job: str, why: str = "", blind: bool = False) -> Alert:
    effect = "It cannot see AWS either." if blind else "It still tells of throttling, and may repeat itself."
    text = (
        f"{why} {effect} Where each pass has a new container, throttling that turns serious late may be told half an "
        "hour late, and only PagerDuty hears when this is over. If no pass was missed, resolve its alert by hand."
    )
    name = f"no-store-{stable_id(job)}"
    return Alert("store", name, "ddbdiag cannot use its store", text, "critical" if blind else "warning")


def found_in(job: str, state: State, poll: Poll, short_of: str | None) -> list[Alert]:
    """What is wrong in this pass. `short_of` says why, if something was skipped for cost."""
    found = [_blind(job, gap) for gap in _blinding_gaps(state, poll)]
    if missing := _missing_tables(poll):
        found.append(notice(job, "unmatched", *missing, where=poll.selection))
    if failure := next((seen.tags_failure for seen in poll.snapshot.observed if seen.tags_failure), None):
        text = f"Incidents may not reach the teams that own them: {failure}."
        found.append(notice(job, "tags", "ddbdiag cannot read tags", text))
    if short_of:
        text = (
            f"Some reading is skipped because {short_of}. Ongoing serious incidents come first; the rest may be seen "
            "late. The budget starts again at midnight UTC, or raise daily_budget."
        )
        found.append(replace(notice(job, "budget", "ddbdiag is short of budget", text), keep_firing_for=DAY))
    if poll.snapshot.taken_at < state.lost_at + DAY:
        text = (
            "Its state was deleted or damaged, so it started afresh. Messages may be repeated, and alerts about "
            "anything that was no longer throttling may have to be resolved by hand."
        )
        found.append(notice(job, "memory", "ddbdiag lost its memory", text))
    return found


def update_notices(state: State, found: list[Alert], poll: Poll, wait: int, by_hand: bool) -> None:
    """Blindness takes `wait` seconds to fire and as long to end, so that a shaky link is one message."""
    alerts, now = state.alerts, poll.snapshot.taken_at
    for alert in found:
        alerts.hold(alert, now, wait if alert.kind == "blind" or by_hand else 0)
    unseen = tuple(alert.where for alert in found if alert.kind == "blind")
    for alert in list(alerts.open.values()):
        if alert in found:
            continue
        if alert.kind == "blind" and not alert.where.startswith(unseen):
            is_watched = any(place.startswith(alert.where) for place in poll.cursors)
            alerts.release(alert, now, wait, "recovered" if is_watched else "unwatched")
        elif _was_checked(alert, state, poll) and not by_hand:
            alerts.release(alert, now, alert.keep_firing_for)


def _was_checked(alert: Alert, state: State, poll: Poll) -> bool:
    """Whether this pass would have found it, if it still held."""
    if alert.kind == "unmatched":
        return poll.unmatched is not None or alert.where != state.selection
    if alert.kind == "tags":
        has_tags = any(table.tags is not None for table in poll.snapshot.tables)
        return has_tags or all(record.closed for record in state.records.values())
    return alert.kind in ("budget", "memory")


def _missing_tables(poll: Poll) -> tuple[str, str] | None:
    places = [observed.place for observed in poll.snapshot.observed]
    if poll.unmatched:
        return "A watched table is missing", " ".join(poll.unmatched.values())
    if poll.unmatched is None or any(place.table_count for place in places):
        return None
    where = f"{places[0].key} or anywhere else that was read" if len(places) > 1 else places[0].key
    text = f"No table is watched in {where}. Check the account, the Region and --exclude."
    return "There are no tables to watch", text


def _blinding_gaps(state: State, poll: Poll) -> list[Gap]:
    """One for each place or account where throttling, or its end, may go unseen."""
    open_tables = {(one.incident.place_key, one.incident.table) for one in state.records.values() if not one.closed}
    by_place = {
        gap.place_key: gap
        for gap in poll.snapshot.coverage.gaps
        if not gap.for_cost or gap.kind == "search"
        if gap.meaning.hides_throttling or (gap.meaning.hides_recovery and (gap.place_key, gap.table) in open_tables)
    }
    return list(by_place.values())


def _blind(job: str, gap: Gap) -> Alert:
    what = f"{gap.meaning.what} of {gap.table}" if gap.table else gap.meaning.what
    everything = gap.meaning.what if gap.kind == "accounts" else "AWS"
    title = f"ddbdiag cannot see account {gap.place_key}" if gap.place_key else f"ddbdiag cannot see {everything}"
    text = f"Throttling there, or its end, may go unreported. {phrases.gap_sentence(what, gap.why)}"
    return notice(job, "blind", title, text, "critical", gap.place_key)
