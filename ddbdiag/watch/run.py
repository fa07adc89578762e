"""One pass: take the state, poll, track, tell, and write the pages. It may die at any point and lose nothing."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ddbdiag.aws.context import RunContext
from ddbdiag.collect.budget import Budget
from ddbdiag.collect.fleet import Fleet
from ddbdiag.collect.polling import Poll, PollHistory, poll
from ddbdiag.diagnose.diagnosis import diagnose_in_detail
from ddbdiag.diagnose.preload import Preload
from ddbdiag.errors import BadUsage, CannotRun, NoSuchTable
from ddbdiag.model.coverage import Coverage, Gap
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.polling import KnownIncident
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.report import phrases
from ddbdiag.watch import notices
from ddbdiag.watch.memory import Memory
from ddbdiag.watch.notify import post
from ddbdiag.watch.notify.audience import OUTPUT, Audience
from ddbdiag.watch.notify.delivery import Delivery
from ddbdiag.watch.notify.messages import Writer
from ddbdiag.watch.notify.outbox import all_told
from ddbdiag.watch.notify.post import Post, Undelivered
from ddbdiag.watch.pages import Site
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import State
from ddbdiag.watch.store.base import Busy, Store
from ddbdiag.watch.store.bucket import BucketStore
from ddbdiag.watch.store.folder import FolderStore
from ddbdiag.watch.store.outage import OutageMemo
from ddbdiag.watch.tracking import track

READING_SHARE = 0.75  # of the deadline; the rest is kept for telling people
# In seconds after the deadline. The lease outlasts the process.
SENDING_ENDS, SAVING_ENDS, PROCESS_ENDS, LEASE_ENDS = 20, 40, 45, 50
STORE_WAIT_SHARE = 0.1  # of the time until sending ends
BUSY_RETRY_SECONDS = 1


@dataclass
class PassOutcome:
    """`news` and `new_gaps` were not shown by an earlier pass. `failure` is set if AWS or the store failed.

    `blind` is true if throttling could have gone unseen in every place. `missed_beat` is the line of `undelivered`
    about the heartbeat, if there is one.
    """

    diagnosis: Diagnosis
    news: list[str]
    new_gaps: list[str]
    undelivered: list[str]
    failure: CannotRun | None
    blind: bool
    missed_beat: str | None = None


class PassOptions(NamedTuple):
    """`show` is given the outcome before its news is noted as told. `alarmed` holds table names by place key.

    `wait_seconds` is for how long to wait for another pass to finish. It counts towards `most_seconds`.
    """

    show: Callable[[PassOutcome], None] = lambda _: None
    alarmed: Mapping[str, Collection[str]] = {}
    most_seconds: float = float("inf")
    wait_seconds: float = 0
    local_pages: bool = True


def run_pass(settings: CronSettings, context: RunContext, options: PassOptions) -> PassOutcome | None:
    """None if another pass has the state."""
    began = time.monotonic()
    while True:
        seconds_left = options.most_seconds - (time.monotonic() - began)
        with suppress(Busy):
            return _Pass(settings, context, options._replace(most_seconds=seconds_left)).run()
        if time.monotonic() - began + BUSY_RETRY_SECONDS > options.wait_seconds:
            return None
        time.sleep(BUSY_RETRY_SECONDS)


class _Pass:
    def __init__(self, settings: CronSettings, context: RunContext, options: PassOptions) -> None:
        self._settings, self._context, self._options = settings, context, options
        self._began, self._haste = time.monotonic(), min(1, options.most_seconds / (settings.deadline + PROCESS_ENDS))
        self._sending = context.unbilled_clients(self._after_deadline(SENDING_ENDS))
        saving = context.unbilled_clients(self._after_deadline(SAVING_ENDS))
        self._local = FolderStore(settings.config.folder) if options.local_pages else None
        self._published = BucketStore(settings.publish, saving) if settings.publish else None
        self._store: Store
        if not isinstance(settings.state, Path):
            self._store = BucketStore(settings.state, saving)
        else:
            self._store = (
                self._local if self._local and self._local.path == settings.state else FolderStore(settings.state)
            )

    def _after_deadline(self, seconds: float) -> float:
        return self._began + self._haste * (self._settings.deadline + seconds)

    def run(self) -> PassOutcome:
        settings, now = self._settings, int(time.time())
        with closing(self._store):
            store_seconds = STORE_WAIT_SHARE * (self._after_deadline(SENDING_ENDS) - self._began)
            memory = Memory(
                self._store, now, self._after_deadline(LEASE_ENDS), store_seconds, has_pages=self._store is self._local
            )
            reading_ends = self._after_deadline((READING_SHARE - 1) * settings.deadline)
            daily_usd, every = settings.config.cron.daily_budget, settings.schedule.every
            budget = Budget(daily_usd, memory.spent_today, now, every, reading_ends, memory.reserve)
            budget.reserve(memory.state.spending.last_pass)
            if memory.overtaken:
                raise Busy
            try:
                outcome = self._with_state(memory, budget)
            except Exception:  # or the lease would keep the next pass out
                memory.let_go(budget.queries)
                raise
            memory.state.finished_at = now
            memory.let_go(budget.queries)
            outcome.failure = outcome.failure or memory.failure
            return outcome

    def _with_state(self, memory: Memory, budget: Budget) -> PassOutcome:
        settings, state, blind_passes = self._settings, memory.state, self._settings.config.cron.blind_passes
        audience = Audience(settings.entries, self._sending, state, post.check)
        polled, failure = self._poll(state, budget)
        now, judged = polled.snapshot.taken_at, diagnose_in_detail(polled.snapshot, settings.config)
        state.records, details = track(state.records, polled, judged, blind_passes)
        short_of = budget.refusal if budget.ran_short and not memory.failure else None
        state.notices = notices.updated(state, polled, short_of, blind_passes)
        for place, moved in polled.cursors.items():
            others = [it for it in state.cursors.get(place, ()) if it.selection != moved.selection]
            state.cursors[place] = [moved, *(it for it in others if it.search_from > now - settings.schedule.keep)]

        state.account_names |= {it.account: it.account_name for it in judged.diagnosis.places if it.account_name}
        writer = Writer(settings, judged.diagnosis, bool(self._local))
        sender = Post(self._sending, settings.pagerduty_url)
        memo = OutageMemo(self._store.address, [entry.to.key for entry in settings.entries])
        delivery = Delivery(settings, memory, audience, writer, sender, memo, now)
        blind = _sees_nothing(polled.snapshot)
        undelivered, unheard = delivery.tell(blind)
        if memory.overtaken:
            raise Busy

        site = Site(settings, state, judged.diagnosis, details, self._store, self._local, self._published)
        if memory.was_read:  # or the index would lose its history
            site.write(undelivered)
        undelivered += site.failures
        missed_beat = None
        if settings.heartbeat and not (blind or unheard or memory.failure):
            try:
                sender.beat(settings.heartbeat)
            except Undelivered as error:
                undelivered.append(missed_beat := f"The heartbeat was not delivered: {error}.")

        printed, gaps = delivery.printed_letters(), phrases.gaps(site.report)
        news = [writer.message(it.items).body for it in printed]
        new_gaps = [it for it in gaps if it not in state.gaps_said]
        outcome = PassOutcome(site.report, news, new_gaps, undelivered, failure or memory.failure, blind, missed_beat)
        self._options.show(outcome)
        for letter in printed:
            letter.mark_told(OUTPUT)
        state.gaps_said = gaps
        if not outcome.failure:
            _forget_old(state, audience, site, now - settings.schedule.keep)
        return outcome

    def _poll(self, state: State, budget: Budget) -> tuple[Poll, CannotRun | None]:
        settings = self._settings
        known = [KnownIncident(record.incident, record.closed, record.read_at) for record in state.records.values()]
        # A place's watch began with the first pass that tried to see it.
        began = {notice.where: notice.since for notice in state.notices.values() if notice.kind == "blind"}
        try:
            with Preload() as preload:
                fleet = Fleet(settings.config, self._context.with_meter(budget), preload.start)
                polled = poll(
                    fleet, PollHistory(state.cursors, known, began), settings.schedule, budget, self._options.alarmed
                )
        except BadUsage:
            raise
        except CannotRun as error:
            now, coverage = int(time.time()), Coverage([Gap("sign-in", str(error))])
            return Poll(Snapshot(taken_at=now, start=now - settings.schedule.since, end=now, coverage=coverage)), error
        if (
            polled.unmatched
            and len(polled.unmatched) == len(settings.config.tables)
            and not (state.cursors or state.notices)
        ):
            raise NoSuchTable(polled.unmatched)
        for place, cursor in polled.cursors.items():
            if "memory" in state.notices and place not in state.cursors:
                cursor.began = 0  # nobody knows what was told, so all that is found is told
        return polled, None


def _sees_nothing(snapshot: Snapshot) -> bool:
    gaps = [gap for gap in snapshot.coverage.gaps if gap.meaning.hides_throttling]
    blind = {gap.place_key for gap in gaps if not gap.table or (gap.kind == "throttle-totals" and not gap.for_cost)}
    return all(observed.place.key in blind for observed in snapshot.observed)


def _forget_old(state: State, audience: Audience, site: Site, oldest: int) -> None:
    """What ended before `oldest` goes once all have been told, or have had as long again to hear."""
    everyone = [*audience.destinations, OUTPUT]
    for name, record in list(state.records.items()):
        if record.closed and record.end < oldest and (all_told(record, everyone) or record.closed_at < oldest):
            del state.records[name]
            site.forget(name)
    for name, notice in list(state.notices.items()):
        if all_told(notice, everyone) or 0 < notice.closed_at < oldest:
            del state.notices[name]
