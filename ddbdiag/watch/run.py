"""One pass. Pages and state are on disk before anyone is told, so a pass may die at any point and lose nothing."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import botocore.session
from filelock import FileLock, Timeout

from ddbdiag.analysis.rulebook import Rulebook
from ddbdiag.collect.client import Meter
from ddbdiag.diagnosis import Diagnosis
from ddbdiag.errors import BadUsage, CannotRun
from ddbdiag.judge.diagnose import diagnose
from ddbdiag.report import phrases
from ddbdiag.watch import news, notices, pages, post
from ddbdiag.watch import state as states
from ddbdiag.watch.budget import Budget
from ddbdiag.watch.incidents import remember
from ddbdiag.watch.messages import TEST, Writer
from ddbdiag.watch.plan import Destination, Plan
from ddbdiag.watch.post import NewSession, Post, Undelivered
from ddbdiag.watch.state import State
from ddbdiag.watch.survey import survey

READING_SHARE = 0.75  # of the deadline; the rest is kept for telling people
OUTPUT = Destination("output", "standard output")
UPLOADS_AT_ONCE = 8


@dataclass
class Passed:
    """`news` and `new_gaps` were not returned by an earlier pass. `failure` is set if nothing could be read at all."""

    diagnosis: Diagnosis
    news: list[str]
    new_gaps: list[str]
    undelivered: list[str]
    failure: CannotRun | None


def run_pass(
    plan: Plan, rulebook: Rulebook, now: int, new_session: NewSession = botocore.session.Session
) -> Passed | None:
    """None if another pass holds the lock."""
    private, began = plan.config.folder / states.FOLDER, time.monotonic()
    with ExitStack() as held:
        try:
            private.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(private / "lock", timeout=0))
            (private / "spent").touch()
            ledger = held.enter_context((private / "spent").open("r+b", buffering=0))
            deadline = began + READING_SHARE * plan.deadline
            budget = Budget(ledger, plan.config.cron.daily_budget, now, plan.every, deadline)
        except Timeout:
            return None
        except OSError as error:
            raise CannotRun(
                f"Cannot write to {private}: {error.strerror}. Free space or choose another --out."
            ) from error
        out = Post(plan, Meter(0, began + plan.deadline), new_session)
        return _run(plan, rulebook, now, new_session(), budget, out)


def _run(plan: Plan, rulebook: Rulebook, now: int, core: botocore.session.Session, budget: Budget, out: Post) -> Passed:
    folder = plan.config.folder
    state = states.load(folder) or State(notices={"memory": notices.memory_lost(now)})
    for destination in plan.destinations:
        if destination.key not in state.destinations:
            post.check(destination)
    news.enrol(state, [*plan.destinations, OUTPUT])
    pages.prune(folder, state, now - plan.keep)
    seen = survey(plan, state, budget, now, core)
    judged = diagnose(seen.snapshot, rulebook, plan.config)
    site = pages.Pages(plan, state, judged, remember(state, seen, judged.incidents))
    notices.update(state, seen, plan, budget)
    site.write_incidents()
    states.save(folder, state)

    writer = Writer(plan, judged.places)
    undelivered = _tell(plan, state, writer, out, now)
    diagnosis = site.write_overview(undelivered)
    undelivered += _publish(plan, state, out)
    printed = news.letters(state, plan, OUTPUT, now)
    for letter in printed:
        letter.mark_told(OUTPUT)
    gaps = phrases.gaps(diagnosis)
    new_gaps, state.gaps_said = [gap for gap in gaps if gap not in state.gaps_said], gaps
    notices.forget_closed(state)
    states.save(folder, state)
    if plan.heartbeat and not seen.failure:
        try:
            post.fetch(plan.heartbeat)
        except Undelivered as error:
            undelivered.append(f"The heartbeat was not delivered: {error}.")
    return Passed(diagnosis, [writer.message(it.items).body for it in printed], new_gaps, undelivered, seen.failure)


def _tell(plan: Plan, state: State, writer: Writer, out: Post, now: int) -> list[str]:
    """Destinations go side by side, so that one that hangs holds up no other. Each send is saved as it succeeds."""
    saving = threading.Lock()

    def deliver(destination: Destination, letters: list[news.Letter]) -> str | None:
        for letter in letters:
            try:
                out.send(destination, writer.message(letter.items), letter.alert)
            except Undelivered as error:
                return f"A message to {destination.name} was not delivered, and will be tried again: {error}."
            with saving:
                letter.mark_told(destination)
                states.save(plan.config.folder, state)
        return None

    due = [news.letters(state, plan, destination, now) for destination in plan.destinations]
    with ThreadPoolExecutor(len(due) or 1) as pool:
        return list(filter(None, pool.map(deliver, plan.destinations, due)))


def _publish(plan: Plan, state: State, out: Post) -> list[str]:
    if not (bucket := plan.bucket):
        return []
    target = f"s3://{bucket.name}/{bucket.prefix}"

    def upload(name: str) -> None:
        out.upload(bucket, plan.config.folder, pages.page_of(name))
        state.records[name].published_to = target

    try:
        for page in (pages.INDEX, pages.LATEST):
            out.upload(bucket, plan.config.folder, page)
        with ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool:
            list(pool.map(upload, [name for name, record in state.records.items() if record.published_to != target]))
    except Undelivered as error:
        return [f"Pages were not uploaded to {target}, and will be tried again: {error}."]
    return []


def send_test(plan: Plan) -> dict[str, str | None]:
    """Send a test message to every destination, and say for each why it failed. PagerDuty's is resolved at once."""
    if not plan.destinations:
        raise BadUsage("--test-notify has nowhere to send. Give --notify, or set notify under [cron].")
    for destination in plan.destinations:
        post.check(destination)
    out, outcomes = Post(plan, Meter(0, time.monotonic() + plan.deadline)), dict[str, str | None]()
    for destination in plan.destinations:
        try:
            out.send(destination, TEST, "ddbdiag-test")
            if destination.kind == "pagerduty":
                out.send(destination, TEST._replace(resolves=True), "ddbdiag-test")
            outcomes[destination.name] = None
        except Undelivered as error:
            outcomes[destination.name] = str(error)
    return outcomes
