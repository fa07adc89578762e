"""Trouble with the watch itself, which must not pass for a quiet account."""

from ddbdiag.watch.budget import Budget
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Notice, State
from ddbdiag.watch.survey import Survey
from ddbdiag.window import DAY


def memory_lost(now: int) -> Notice:
    text = (
        "Its state was deleted or damaged, so it starts afresh. Messages may be repeated, "
        "and alerts that were open may have to be resolved by hand."
    )
    return Notice("memory", "ddbdiag lost its memory", text, now, raised=True)


def update(state: State, survey: Survey, settings: CronSettings, budget: Budget) -> None:
    now, notices = survey.snapshot.taken_at, state.notices
    _count_blind_passes(notices, survey, settings.config.cron.blind_passes)
    if budget.ran_short:
        text = (
            f"Some reading is skipped because {budget.refusal}. Ongoing serious incidents come first; the rest may "
            "be seen late. The budget starts again at midnight UTC, or raise daily_budget."
        )
        notices.setdefault(
            f"budget {now // DAY}", Notice("budget", "ddbdiag is short of budget", text, now, raised=True)
        )
    if survey.unmatched:
        text = " ".join(survey.unmatched.values())
        title = "There are no tables to watch" if "" in survey.unmatched else "A watched table is missing"
        notices.setdefault("unmatched", Notice("unmatched", title, text, now, raised=True))
    for notice in notices.values():
        if notice.kind == "unmatched":
            notice.closed |= survey.unmatched == {}
        elif notice.kind == "budget":
            notice.closed |= notice.since // DAY != now // DAY
        elif notice.kind == "memory":
            notice.closed |= notice.since < now and not survey.failure


def forget_closed(state: State) -> None:
    for name, notice in list(state.notices.items()):
        if state.all_told(notice):
            del state.notices[name]


def _count_blind_passes(notices: dict[str, Notice], survey: Survey, enough: int) -> None:
    """It takes as many passes in a row to end the notice as to raise it, so that a shaky link is one message."""
    for where, why in survey.blind.items():
        title = f"ddbdiag cannot see {f'account {where}' if where else 'AWS'}"
        notice = notices.setdefault(f"blind {where}", Notice("blind", title, "", survey.snapshot.taken_at))
        notice.text = f"Throttling there, or its end, may go unreported. {why}"
        notice.ending = "recovered"
    for name, notice in list(notices.items()):
        where = name.removeprefix("blind ")
        if notice.kind != "blind":
            continue
        if where in survey.blind:
            notice.streak, notice.closed = 0 if notice.raised else notice.streak + 1, False
            if notice.streak >= enough:
                notice.raised, notice.streak = True, 0
        elif any(where.startswith(wider) for wider in survey.blind):
            continue
        elif notice.raised and not any(place.startswith(where) for place in survey.looks):
            notice.closed, notice.ending = True, "unwatched"
        elif notice.raised:
            notice.streak += 1
            notice.closed = notice.streak >= enough
        else:
            del notices[name]
