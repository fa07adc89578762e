"""One pass. Pages and state are on disk before anyone is told, so a pass may die at any point and lose nothing."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import botocore.session
from filelock import FileLock, Timeout

from ddbdiag.collect.client import Meter
from ddbdiag.engine.rulebook import Rulebook
from ddbdiag.errors import BadUsage, CannotRun
from ddbdiag.findings.diagnose import diagnose
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.report import phrases
from ddbdiag.watch import notices, outbox, pages, post
from ddbdiag.watch import state as states
from ddbdiag.watch.budget import Budget
from ddbdiag.watch.incidents import remember
from ddbdiag.watch.messages import TEST, Writer
from ddbdiag.watch.post import NewSession, Post, Undelivered
from ddbdiag.watch.settings import CronSettings, Destination
from ddbdiag.watch.state import State, Unwritable
from ddbdiag.watch.storage_alert import StorageAlert
from ddbdiag.watch.survey import survey

READING_SHARE = 0.75  # of the deadline; the rest is kept for telling people
OUTPUT = Destination("output", "standard output")
UPLOADS_AT_ONCE = 8
TEST_PAGE = "ddbdiag-test.html"


@dataclass
class Passed:
    """`news` and `new_gaps` were not returned by an earlier pass. `failure` is set if nothing could be read at all."""

    diagnosis: Diagnosis
    news: list[str]
    new_gaps: list[str]
    undelivered: list[str]
    failure: CannotRun | None


def run_pass(
    settings: CronSettings, rulebook: Rulebook, now: int, new_session: NewSession = botocore.session.Session
) -> Passed | None:
    """None if another pass holds the lock."""
    folder, began = settings.config.folder, time.monotonic()
    pages.refuse_foreign(folder)
    out, state = Post(settings, Meter(0, began + settings.deadline), new_session), None
    storage_alert = StorageAlert(settings, out, now)
    with ExitStack() as held:
        try:
            if not (budget := _take_lock_and_ledger(settings, held, now, began)):
                return None
            state = states.load(folder) or _fresh_state(folder, now)
            passed = _run(settings, state, rulebook, now, new_session(), budget, out)
        except Unwritable as error:
            with suppress(CannotRun):
                state = state or states.load(folder)
            storage_alert.call(str(error), state or State())
            raise
        storage_alert.call_off()
        return passed


def _take_lock_and_ledger(settings: CronSettings, held: ExitStack, now: int, began: float) -> Budget | None:
    private = settings.config.folder / states.FOLDER
    try:
        private.mkdir(parents=True, exist_ok=True)
        held.enter_context(FileLock(private / "lock", timeout=0))
        (private / "spent").touch()
        ledger = held.enter_context((private / "spent").open("r+b", buffering=0))
        return Budget(
            ledger, settings.config.cron.daily_budget, now, settings.every, began + READING_SHARE * settings.deadline
        )
    except Timeout:
        return None
    except OSError as error:
        raise Unwritable(f"Cannot write to {private}: {error.strerror}. Free space or choose another --out.") from error


def _fresh_state(folder: Path, now: int) -> State:
    if states.exists(folder) or pages.any_written(folder):
        return State(notices={"memory": notices.memory_lost(now)})
    # Saved before any page is, so that a page without a state always means a loss.
    with suppress(Unwritable):  # said later, with what the pass finds
        states.save(folder, State())
    return State()


def _run(
    settings: CronSettings,
    state: State,
    rulebook: Rulebook,
    now: int,
    core: botocore.session.Session,
    budget: Budget,
    out: Post,
) -> Passed:
    folder, unwritten = settings.config.folder, list[str]()
    for destination in settings.destinations:
        if destination.key not in state.destinations:
            post.check(destination)
    outbox.enrol(state, [*settings.destinations, OUTPUT])
    pages.prune(folder, state, now - settings.keep)
    seen = survey(settings, state, budget, now, core)
    judged = diagnose(seen.snapshot, rulebook, settings.config)
    site = pages.Pages(settings, state, judged, remember(state, seen, judged.incidents))
    notices.update(state, seen, settings, budget)
    with _noting(unwritten):
        site.write_incidents()
    states.save(folder, state)

    writer = Writer(settings, judged.places)
    undelivered = _tell(settings, state, writer, out, now)
    diagnosis = site.report()
    with _noting(unwritten):
        site.write_latest(diagnosis)
    with _noting(unwritten):
        site.write_index(diagnosis, undelivered + unwritten)
    if unpublished := _publish(settings, state, out):
        undelivered += unpublished
        with _noting(unwritten):
            site.write_index(diagnosis, undelivered + unwritten)
    undelivered += unwritten[:1]
    printed = outbox.letters(state, settings, OUTPUT, now)
    for letter in printed:
        letter.mark_told(OUTPUT)
    gaps = phrases.gaps(diagnosis)
    new_gaps, state.gaps_said = [gap for gap in gaps if gap not in state.gaps_said], gaps
    notices.forget_closed(state)
    states.save(folder, state)
    if settings.heartbeat and not seen.failure:
        try:
            post.beat(settings.heartbeat)
        except Undelivered as error:
            undelivered.append(f"The heartbeat was not delivered: {error}.")
    return Passed(diagnosis, [writer.message(it.items).body for it in printed], new_gaps, undelivered, seen.failure)


@contextmanager
def _noting(unwritten: list[str]) -> Iterator[None]:
    """A page that cannot be written must stop no message."""
    try:
        yield
    except CannotRun as error:
        unwritten.append(str(error))


def _tell(settings: CronSettings, state: State, writer: Writer, out: Post, now: int) -> list[str]:
    """Destinations go side by side, so that one that hangs holds up no other. Each send is saved as it succeeds."""
    saving = threading.Lock()

    def deliver(destination: Destination, letters: list[outbox.Letter]) -> str | None:
        for letter in letters:
            try:
                out.send(destination, writer.message(letter.items), letter.alert)
            except Undelivered as error:
                return f"A message to {destination.name} was not delivered, and will be tried again: {error}."
            with saving:
                letter.mark_told(destination)
                states.save(settings.config.folder, state)
        return None

    due = [outbox.letters(state, settings, destination, now) for destination in settings.destinations]
    with ThreadPoolExecutor(len(due) or 1) as pool:
        return list(filter(None, pool.map(deliver, settings.destinations, due)))


def _publish(settings: CronSettings, state: State, out: Post) -> list[str]:
    if not (bucket := settings.bucket):
        return []
    target = f"s3://{bucket.name}/{bucket.prefix}"

    def upload(page: str) -> None:
        try:
            content = (settings.config.folder / page).read_bytes()
        except OSError as error:
            raise Undelivered(f"cannot read {page}: {error.strerror}") from error
        out.upload(bucket, page, content)

    def upload_incident(name: str) -> None:
        upload(pages.page_of(name))
        state.records[name].published_to = target

    try:
        for page in (pages.INDEX, pages.LATEST):
            upload(page)
        with ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool:
            due = [name for name, record in state.records.items() if record.published_to != target]
            list(pool.map(upload_incident, due))
    except Undelivered as error:
        return [f"Pages were not uploaded to {target}, and will be tried again: {error}."]
    return []


def send_test(settings: CronSettings) -> dict[str, str | None]:
    """Try every destination, the bucket and the heartbeat, and say for each why it failed."""
    for destination in settings.destinations:
        post.check(destination)
    out, outcomes = Post(settings, Meter(0, time.monotonic() + settings.deadline)), dict[str, str | None]()

    def greet(destination: Destination) -> None:
        out.send(destination, TEST, "ddbdiag-test")
        if destination.kind == "pagerduty":
            out.send(destination, TEST._replace(resolves=True), "ddbdiag-test")

    trials: dict[str, Callable[[], None]] = {it.name: partial(greet, it) for it in settings.destinations}
    if bucket := settings.bucket:
        name = f"s3://{bucket.name}/{bucket.prefix}{TEST_PAGE}"
        trials[name] = partial(out.upload, bucket, TEST_PAGE, TEST.body.encode())
    if settings.heartbeat:
        trials["the heartbeat"] = partial(post.beat, settings.heartbeat)
    if not trials:
        raise BadUsage("--test-notify has nowhere to send. Give --notify, or set notify under [cron].")
    for name, trial in trials.items():
        try:
            trial()
            outcomes[name] = None
        except Undelivered as error:
            outcomes[name] = str(error)
    return outcomes
