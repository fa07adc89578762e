"""One pass: take the state, poll, track, notify, and write the pages. It may die at any point and lose nothing."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from ddbdiag.aws.context import RunContext
from ddbdiag.collect.budget import Budget
from ddbdiag.collect.fleet import Fleet
from ddbdiag.collect.polling import Poll, PollHistory, poll
from ddbdiag.diagnose.diagnosis import diagnose_in_detail
from ddbdiag.diagnose.preload import preloading
from ddbdiag.errors import BadUsage, CannotRun, NoSuchTable
from ddbdiag.model.coverage import Coverage, Gap
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import stable_id
from ddbdiag.model.polling import KnownIncident
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.report import phrases
from ddbdiag.report.clock import Clock
from ddbdiag.watch import files, notices
from ddbdiag.watch.metrics import Health, prometheus_text
from ddbdiag.watch.notify.dispatch import Dispatcher
from ddbdiag.watch.notify.messages import Writer
from ddbdiag.watch.notify.outbox import Outbox
from ddbdiag.watch.notify.receivers import OUTPUT, Transport, Undelivered
from ddbdiag.watch.notify.router import Router
from ddbdiag.watch.pages import Site
from ddbdiag.watch.problems import update_problem_alerts
from ddbdiag.watch.scope import Scope
from ddbdiag.watch.session import StateSession
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import State
from ddbdiag.watch.store.base import Busy
from ddbdiag.watch.store.bucket import BucketStore
from ddbdiag.watch.store.folder import FolderStore
from ddbdiag.watch.tracking import track

READING_SHARE = 0.75  # of the deadline; the rest is kept for telling people
# In seconds after the deadline. The lease outlasts the process.
SENDING_ENDS, SAVING_ENDS, PROCESS_ENDS, LEASE_ENDS = 20, 40, 45, 50
STORE_WAIT_SHARE = 0.1  # of the time until sending ends
BUSY_RETRY_SECONDS = 1


@dataclass
class PassOutcome:
    """`news` and `new_gaps` were not shown by an earlier pass. `failure` is set if AWS or the store failed.

    `blind` is true if throttling could have gone unseen in every place. `not_sent` says why a message or a page
    was not delivered, and `missed_heartbeat` why the heartbeat was not. `open_problems` leaves out those of `info`.
    """

    diagnosis: Diagnosis
    news: list[str]
    new_gaps: list[str]
    not_sent: list[str]
    missed_heartbeat: list[str]
    failure: CannotRun | None
    blind: bool
    open_problems: int

    @property
    def undelivered(self) -> list[str]:
        return self.not_sent + self.missed_heartbeat


class PassOptions(NamedTuple):
    """`show` is given the outcome before its news is logged as told. `alarmed` holds table names by place key.

    `wait_seconds` is for how long to wait for another pass to finish. It counts towards `max_seconds`.
    """

    show: Callable[[PassOutcome], None] = lambda _: None
    alarmed: Mapping[str, Collection[str]] = {}
    max_seconds: float = float("inf")
    wait_seconds: float = 0
    local_pages: bool = True


def run_pass(settings: CronSettings, context: RunContext, options: PassOptions) -> PassOutcome | None:
    """None if another pass has the state."""
    began = time.monotonic()
    while True:
        seconds_left = options.max_seconds - (time.monotonic() - began)
        with suppress(Busy):
            return _Pass(settings, context, options._replace(max_seconds=seconds_left)).run()
        if time.monotonic() - began + BUSY_RETRY_SECONDS > options.wait_seconds:
            return None
        time.sleep(BUSY_RETRY_SECONDS)


class _Pass:
    def __init__(self, settings: CronSettings, context: RunContext, options: PassOptions) -> None:
        self._settings, self._context, self._options, self._began = settings, context, options, time.monotonic()
        self._deadline_scale = min(1, options.max_seconds / (settings.deadline + PROCESS_ENDS))
        sending = context.unbilled_clients(self._after_deadline(SENDING_ENDS))
        saving = context.unbilled_clients(self._after_deadline(SAVING_ENDS))
        self._transport, self._store = Transport(sending, settings.pagerduty_url), settings.store(saving)
        self._published = BucketStore(settings.publish, saving) if settings.publish else None
        self._local = FolderStore(settings.config.folder) if options.local_pages else None
        if self._local and self._local.address == self._store.address:
            self._store = self._local

    def _after_deadline(self, seconds: float) -> float:
        return self._began + self._deadline_scale * (self._settings.deadline + seconds)

    def run(self) -> PassOutcome:
        settings, now = self._settings, int(time.time())
        with closing(self._store):
            store_seconds = STORE_WAIT_SHARE * (self._after_deadline(SENDING_ENDS) - self._began)
            session = StateSession(self._store, now, self._after_deadline(LEASE_ENDS), store_seconds)
            if session.is_first:
                self._refuse_foreign_files()
            reading_ends = self._after_deadline((READING_SHARE - 1) * settings.deadline)
            daily_usd, every = settings.config.cron.daily_budget, settings.schedule.every
            budget = Budget(daily_usd, session.spent_today, now, every, reading_ends, session.reserve)
            budget.reserve(session.state.spending.last_pass)
            if session.overtaken:
                raise Busy
            try:
                outcome = self._with_state(session, budget)
            except Exception:  # or the lease would keep the next pass out
                session.release(budget.queries)
                raise
            session.state.finished_at = now
            if session.release(budget.queries):
                session.outage_log.delete()
            outcome.failure = outcome.failure or session.failure
            return outcome

    def _refuse_foreign_files(self) -> None:
        """Only before the first pass. From then on those names are ddbdiag's, however the files are damaged."""
        has_pages = self._store is self._local
        for name in files.foreign_files(self._store) if isinstance(self._store, FolderStore) else ():
            if has_pages or name == files.LATEST_JSON:
                path, option = f"{self._store.address}/{name}", "--out" if has_pages else "--state"
                raise BadUsage(f"{path} is not ddbdiag's and would be replaced. Move it or choose another {option}.")

    def _with_state(self, session: StateSession, budget: Budget) -> PassOutcome:
        settings, state = self._settings, session.state
        router = Router(settings, self._transport.clients, state)
        polled, failure = self._poll(state, budget)
        now, judged = polled.snapshot.taken_at, diagnose_in_detail(polled.snapshot, settings.config)
        scope, blind = Scope(settings, state, polled), _sees_nothing(polled.snapshot)
        details = track(state.records, polled, judged, scope)
        update_problem_alerts(state, polled.snapshot, scope)
        short_of = budget.refusal if budget.ran_short and not session.failure else None
        found = notices.found_in(session.job, state, polled, short_of)
        notices.update_notices(state, found, polled, settings.wait, scope.by_hand)
        _remember(state, polled, now - settings.schedule.keep)

        outbox, writer = Outbox(settings, session, router, now, blind), self._writer(judged.diagnosis, state)
        not_sent, unheard = Dispatcher(outbox, session, writer, self._transport).dispatch()
        if session.overtaken:
            raise Busy

        site = Site(settings, state, judged.diagnosis, details, self._store, self._local, self._published)
        if session.was_read:  # or the index would lose its history
            site.write(not_sent, only_incidents=scope.by_hand)
        report, is_sound = site.report, not (blind or unheard or session.failure)
        if not scope.by_hand:
            health = Health(is_sound, len(report.gaps), len(not_sent + site.failures), report.usage.billed_metrics)
            site.write_metrics(prometheus_text(state, health, now))

        printed = outbox.due([OUTPUT])[OUTPUT]
        outcome = PassOutcome(
            diagnosis=report,
            news=[writer.message(notification).body for notification in printed],
            new_gaps=_new_gaps(report, state),
            not_sent=not_sent + site.failures,
            missed_heartbeat=self._send_heartbeat() if is_sound else [],
            failure=failure or session.failure,
            blind=blind,
            open_problems=_serious_problems(state),
        )
        self._options.show(outcome)
        for notification in printed:
            outbox.log_delivery(notification, OUTPUT)
        state.gaps_printed = set(map(stable_id, report.gaps))
        for incident_id in [] if outcome.failure else state.forget_old(now, settings.schedule.keep):
            site.forget(incident_id)
        return outcome

    def _poll(self, state: State, budget: Budget) -> tuple[Poll, CannotRun | None]:
        settings = self._settings
        known = [KnownIncident(record.incident, record.closed, record.read_at) for record in state.records.values()]
        # A place's watch began with the first pass that tried to see it.
        began = {alert.where: alert.starts_at for alert in state.alerts.of_kind("blind")}
        history = PollHistory(state.cursors, known, began)
        try:
            with preloading() as preload:
                fleet = Fleet(settings.config, self._context.with_meter(budget), preload)
                polled = poll(fleet, history, settings.schedule, budget, self._options.alarmed)
        except BadUsage:
            raise
        except CannotRun as error:
            now, coverage = int(time.time()), Coverage([Gap("sign-in", str(error))])
            return Poll(Snapshot(taken_at=now, start=now - settings.schedule.since, end=now, coverage=coverage)), error
        is_first = not (state.finished_at or state.cursors or state.lost_at)
        if is_first and polled.unmatched and len(polled.unmatched) == len(settings.config.tables):
            raise NoSuchTable(polled.unmatched)
        for cursor in polled.cursors.values() if state.lost_at and not state.cursors else ():
            cursor.began = 0  # nobody knows what was told, so all that is found is told
        return polled, None

    def _writer(self, diagnosis: Diagnosis, state: State) -> Writer:
        settings, partition = self._settings, next((place.partition for place in diagnosis.places), "aws")
        links = files.Links(settings.link_base, settings.publish, partition, self._local.path if self._local else None)
        # A message tells its problem's whole history, of which this pass's diagnosis has only the end.
        return Writer(replace(diagnosis, problems=[]), state.records, Clock(settings.zone), links)

    def _send_heartbeat(self) -> list[str]:
        try:
            if self._settings.heartbeat:
                self._transport.fetch(self._settings.heartbeat)
        except Undelivered as error:
            return [f"The heartbeat was not delivered: {error}."]
        return []


def _remember(state: State, polled: Poll, oldest: int) -> None:
    for place, moved in polled.cursors.items():
        others = [cursor for cursor in state.cursors.get(place, ()) if cursor.selection != moved.selection]
        state.cursors[place] = [moved, *(cursor for cursor in others if cursor.search_from > oldest)]
    places = [observed.place for observed in polled.snapshot.observed]
    state.account_names |= {place.account: place.account_name for place in places if place.account_name}
    state.history_since = max(oldest, state.history_since or polled.snapshot.start)


def _new_gaps(report: Diagnosis, state: State) -> list[str]:
    return phrases.gaps(replace(report, gaps=[gap for gap in report.gaps if stable_id(gap) not in state.gaps_printed]))


def _serious_problems(state: State) -> int:
    return sum(alert.severity != "info" for alert in state.alerts.of_kind("problem"))


def _sees_nothing(snapshot: Snapshot) -> bool:
    gaps = [gap for gap in snapshot.coverage.gaps if gap.meaning.hides_throttling]
    blind = {gap.place_key for gap in gaps if not gap.table or (gap.kind == "throttle-totals" and not gap.for_cost)}
    return all(observed.place.key in blind for observed in snapshot.observed)
