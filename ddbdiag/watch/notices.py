"""Trouble with the watch itself, which must not pass for a quiet account. These functions are pure."""

from collections.abc import Mapping

from msgspec.structs import replace

from ddbdiag.collect.polling import Poll
from ddbdiag.model.coverage import Gap
from ddbdiag.model.finding import Severity, stable_id
from ddbdiag.report import phrases
from ddbdiag.watch.state import Notice, NoticeKind, Record, State
from ddbdiag.window import DAY


def memory_lost(now: int) -> Notice:
    text = (
        "Its state was deleted or damaged, so it starts afresh. Messages may be repeated, "
        "and alerts that were open may have to be resolved by hand."
    )
    return Notice("memory", "ddbdiag lost its memory", text, now, raised=True)


def store_unusable(why: str, blind: bool) -> Notice:
    """It has no time of its own, so that every pass without the store gives it the same key."""
    effect = "It cannot see AWS either" if blind else "It tells PagerDuty of incidents at once, and others hourly"
    text = f"{why} {effect}. Where each pass has a new container, only PagerDuty will hear that this is over."
    severity: Severity = "critical" if blind else "warning"
    return Notice("store", "ddbdiag cannot use its store", text, 0, severity, raised=True)


def updated(state: State, poll: Poll, short_of: str | None, blind_passes: int) -> dict[str, Notice]:
    """`short_of` says why, if something was skipped for cost."""
    snapshot, now, records = poll.snapshot, poll.snapshot.taken_at, state.records
    notices = {name: replace(notice, told=dict(notice.told)) for name, notice in state.notices.items()}

    def hold(kind: NoticeKind, title: str, text: str, name: str = "") -> None:
        notice = notices.setdefault(name or kind, Notice(kind, title, text, now, raised=True))
        notice.title, notice.text, notice.closed = title, text, False

    _count_blind_passes(notices, poll, _blind_places(snapshot.coverage.gaps, records), blind_passes)
    if short_of:
        text = (
            f"Some reading is skipped because {short_of}. Ongoing serious incidents come first; the rest may be seen "
            "late. The budget starts again at midnight UTC, or raise daily_budget."
        )
        hold("budget", "ddbdiag is short of budget", text, f"budget {now // DAY}")
    selections = {cursor.selection for cursors in state.cursors.values() for cursor in cursors}
    may_be_by_hand = bool(selections - {"", poll.selection})
    _count_missing_tables(notices, poll, blind_passes if may_be_by_hand else 1, blind_passes)
    tags_failure = next((it.tags_failure for it in snapshot.observed if it.tags_failure), None)
    if tags_failure:
        hold("tags", "ddbdiag cannot read tags", f"Incidents may not reach the teams that own them: {tags_failure}.")
    tags_are_fine = any(it.tags is not None for it in snapshot.tables) or all(it.closed for it in records.values())
    for notice in notices.values():
        over = {
            "tags": tags_are_fine and not tags_failure,
            "budget": notice.since // DAY != now // DAY,
            "memory": notice.since < now and bool(poll.cursors),
        }
        notice.closed |= over.get(notice.kind, False)
        notice.closed_at = (notice.closed_at or now) if notice.closed else 0
    return notices


def _count_missing_tables(notices: dict[str, Notice], poll: Poll, to_raise: int, to_end: int) -> None:
    """Each selection has its own notice, so that one pass by hand over other tables neither raises nor ends one."""
    missing = _missing_tables(poll)
    known = {name: notice for name, notice in notices.items() if notice.kind == "unmatched"}
    own = next(
        (name for name, it in known.items() if it.where in ("", poll.selection)),
        f"unmatched {stable_id(poll.selection)}",
    )
    if missing:
        notice = notices.setdefault(own, Notice("unmatched", *missing, poll.snapshot.taken_at))
        (notice.title, notice.text), notice.where, notice.closed = missing, poll.selection, False
        notice.raised |= notice.streak + 1 >= to_raise
        notice.streak = 0 if notice.raised else notice.streak + 1
        known.pop(own, None)
    for name, notice in known.items():
        if not notice.raised:
            del notices[name]
        elif name == own:
            notice.streak = 0
            notice.closed |= poll.unmatched is not None
        elif poll.cursors:
            notice.streak += 1
            notice.closed |= notice.streak >= to_end


def _missing_tables(poll: Poll) -> tuple[str, str] | None:
    places = [observed.place for observed in poll.snapshot.observed]
    if poll.unmatched:
        return "A watched table is missing", " ".join(poll.unmatched.values())
    if poll.unmatched is None or any(place.table_count for place in places):
        return None
    others = " or anywhere else that was read" * (len(places) > 1)
    advice = "Check the account, the Region and --exclude."
    return "There are no tables to watch", f"No table is watched in {places[0].key}{others}. {advice}"


def _blind_places(gaps: list[Gap], records: Mapping[str, Record]) -> dict[str, Gap]:
    """The gap, by the key of each place or account where throttling or its end may go unseen."""
    open_tables = {(it.incident.place_key, it.incident.table) for it in records.values() if not it.closed}
    return {
        gap.place_key: gap
        for gap in gaps
        if not gap.for_cost or gap.kind == "search"
        if gap.meaning.hides_throttling or (gap.meaning.hides_recovery and (gap.place_key, gap.table) in open_tables)
    }


def _count_blind_passes(notices: dict[str, Notice], poll: Poll, blind: dict[str, Gap], enough: int) -> None:
    """It takes as many passes in a row to end the notice as to raise it, so that a shaky link is one message."""
    for where, gap in blind.items():
        why = phrases.gap_sentence(gap.meaning.what + f" of {gap.table}" * bool(gap.table), gap.why)
        unseen = f"account {where}" if where else gap.meaning.what if gap.kind == "accounts" else "AWS"
        notice = notices.setdefault(
            f"blind {where}", Notice("blind", "", "", poll.snapshot.taken_at, "critical", where)
        )
        notice.title = f"ddbdiag cannot see {unseen}"
        notice.text, notice.ending = f"Throttling there, or its end, may go unreported. {why}", "recovered"
    for name, notice in [pair for pair in notices.items() if pair[1].kind == "blind"]:
        if notice.where in blind:
            notice.streak, notice.closed = 0 if notice.raised else notice.streak + 1, False
            if notice.streak >= enough:
                notice.raised, notice.streak = True, 0
        elif any(notice.where.startswith(wider) for wider in blind):
            continue
        elif not notice.raised:
            del notices[name]
        elif not notice.closed:
            notice.streak += 1
            if notice.streak >= enough:
                watched = any(place.startswith(notice.where) for place in poll.cursors)
                notice.closed, notice.ending = True, "recovered" if watched else "unwatched"
