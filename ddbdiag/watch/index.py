"""Cron's index: what goes on now, a review of its own history, and every incident that it has kept."""

from collections import defaultdict

from msgspec.structs import replace

from ddbdiag.diagnose.comparison import History, TwoPeriods
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import moment, urgency
from ddbdiag.model.place import Place
from ddbdiag.model.review import Review, Status
from ddbdiag.report import html, phrases
from ddbdiag.report.html import SiteNotice, SitePage
from ddbdiag.report.page_clock import PageClock
from ddbdiag.report.view import FindingView
from ddbdiag.watch.alerts import Alert
from ddbdiag.watch.files import INDEX, LATEST, page_of
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Record, State
from ddbdiag.window import MINUTE, REVIEW_SINCE, Window, floor, halves, joined, parse_duration
from ddbdiag.words import some_of

MAX_HISTORY_ROWS = 1000


def render(settings: CronSettings, state: State, report: Diagnosis, **context: object) -> str:
    """`context` gives the template its `stale_at`, `notes` and `failures`."""
    clock, now = PageClock(settings.zone), report.generated_at.timestamp()
    records = sorted((record for record in state.records.values() if not record.duplicate), key=lambda one: one.start)
    named = replace(report, places=_places(state, report))
    return html.page(
        "index.html",
        clock,
        outcome=named,
        places=phrases.places(report),
        methods=list(dict.fromkeys(place.method for place in report.places)),
        site=SitePage(INDEX, LATEST, page_of, [*unseen(state, report), *_other_notices(state)]),
        waiting=_quiet_alerts(state),
        review=_review(settings, state, named, records),
        watched_since=moment(state.history_since or now),
        mutes={pattern: moment(until) for pattern, until in settings.mutes.items() if until > now},
        **_lists(records, named, clock),
        **context,
    )


def _lists(records: list[Record], report: Diagnosis, clock: PageClock) -> dict[str, object]:
    """Each record is in one of them."""
    when_closed = replace(report, gaps=[])  # their ends were seen, whatever this pass cannot see
    ongoing, unwatched, ended = [], [], []
    for record in sorted(records, key=lambda record: -record.end):
        if not record.is_watched:
            unwatched.append(FindingView(report, record.incident, clock, unwatched=True))
        elif _goes_on(record):
            ongoing.append(record.incident)
        else:
            ended.append(FindingView(when_closed if record.closed else report, record.incident, clock))
    return {
        "ongoing": [FindingView(report, incident, clock) for incident in sorted(ongoing, key=urgency)],
        "unwatched": unwatched[:MAX_HISTORY_ROWS],
        "history": ended[:MAX_HISTORY_ROWS],
        "older": len(ended[MAX_HISTORY_ROWS:]),
    }


def _quiet_alerts(state: State) -> list[Alert]:
    """Those that people still see as open, although their problem is not throttling."""
    busy = {record.alert for record in state.records.values() if _goes_on(record) or not record.is_watched}
    return [alert for alert in state.alerts.of_kind("problem") if alert.severity != "info" and alert.name not in busy]


def _other_notices(state: State) -> list[SiteNotice]:
    others = (alert for alert in state.alerts.notices if alert.firing and alert.kind not in ("blind", "unmatched"))
    return [SiteNotice(alert.title, alert.text, moment(alert.starts_at)) for alert in others]


def unseen(state: State, report: Diagnosis, place_key: str = "") -> list[SiteNotice]:
    """At most one notice, of all that the last pass could not see, or of what hides one place."""
    blind = [alert for alert in state.alerts.notices if alert.kind == "blind"]
    if place_key:
        blind = [alert for alert in blind if place_key.startswith(alert.where)][:1]
    if not blind:
        return []
    title, text = _of_several(blind, report) if blind[1:] else (blind[0].title, blind[0].text)
    return [SiteNotice(title, text, moment(blind[0].starts_at), explains_gaps=True)]


def _of_several(blind: list[Alert], report: Diagnosis) -> tuple[str, str]:
    hidden, read = {alert.where for alert in blind if alert.where}, {place.key for place in report.places}
    noun, accounts = "Regions", {key.split()[0] for key in hidden | read}
    if len(accounts) > 1:
        noun, hidden, read = "accounts", {key.split()[0] for key in hidden}, accounts
    text = f"Throttling in {some_of(sorted(hidden))}, or its end, may go unreported."
    return f"{len(hidden):,} of {len(hidden | read):,} {noun} unseen", text


def _goes_on(record: Record) -> bool:
    return record.incident.ongoing and not record.closed


def _places(state: State, report: Diagnosis) -> list[Place]:
    """Also those of older incidents, so that an account that went unread keeps its name."""
    places = {place.key: place for place in report.places}
    for incident in (record.incident for record in state.records.values()):
        name = state.account_names.get(incident.account)
        places.setdefault(
            incident.place_key, Place(account=incident.account, region=incident.region, account_name=name)
        )
    return list(places.values())


def _review(settings: CronSettings, state: State, report: Diagnosis, records: list[Record]) -> Review:
    """`records` come oldest first."""
    now = report.window.end
    both = Window(floor(now, MINUTE) - 2 * parse_duration(REVIEW_SINCE), now)
    by_alert: dict[str, list[Record]] = defaultdict(list)
    for record in (record for record in records if record.end > both.start or not record.closed):
        by_alert[record.alert].append(record)
    histories = [
        History(
            [replace(record.incident, problem=name, ongoing=_goes_on(record)) for record in alike],
            joined(span for record in alike for span in record.throttled or [record.incident.window]),
            _standing(alike[-1], state),
        )
        for name, alike in by_alert.items()
    ]
    known_since = {
        place: max(state.history_since, min(cursor.began for cursor in cursors) - settings.schedule.since)
        for place, cursors in state.cursors.items()
    }
    return TwoPeriods(report, *halves(both), settings.zone, known_since=known_since).review(histories)


def _standing(last: Record, state: State) -> Status | None:
    if not last.is_watched or last.incident.place_key not in state.places:
        return "unknown"
    if last.ending == "deleted":
        return "deleted"
    return "fixed" if last.incident.is_fixed else None
