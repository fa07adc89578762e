"""Looking again each minute, until every serious incident has ended or its fix has been judged."""

from collections.abc import Callable
from functools import partial
from time import sleep

from ddbdiag.api import context
from ddbdiag.api.request import Request
from ddbdiag.diagnose.diagnosis import diagnose
from ddbdiag.dynamodb.arn import table_arn
from ddbdiag.errors import BadUsage, CannotRun
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Incident
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.report import phrases
from ddbdiag.report.clock import Clock
from ddbdiag.report.view import FindingView
from ddbdiag.window import DIAGNOSIS_SINCE, MINUTE, Window
from ddbdiag.words import sentence

MAX_LOOKS, MAX_FAILURES = 360, 5


def follow(request: Request, say: Callable[[str], None]) -> Diagnosis:
    """After the first look it reads only the tables that it follows, and one spending limit covers every look."""
    if request.end or request.from_snapshot:
        raise BadUsage("--follow watches the present, so it cannot go with --end or --from-snapshot.")
    snapshot = context.observe(request, partial(request.window, DIAGNOSIS_SINCE))
    diagnosis, start, failures = diagnose(snapshot, request.config), snapshot.start, 0
    followed = [it for it in diagnosis.incidents if it.ongoing and it.severity != "info"]
    tables = {(it.account, it.region, it.table): phrases.place_of(diagnosis, it).partition for it in followed}
    request.config.tables = [
        table_arn(partition, region, account, name) for (account, region, name), partition in tables.items()
    ]
    request.config.regions, request.config.all_regions = sorted({it.region for it in followed}), False
    if unfixed := [it for it in followed if not it.recovery and it.remedies]:
        report = context.save_outcome(diagnosis, snapshot, request).report
        say(
            f"{unfixed[0].headline} First step: {sentence(unfixed[0].remedies[0].title)}"
            + f" Report: {report}" * bool(report)
        )
    stopped = f"it had looked {MAX_LOOKS} times"
    for _ in range(MAX_LOOKS):
        latest = {
            (it.account, it.region, it.table, it.lane): it for it in sorted(diagnosis.incidents, key=lambda it: it.end)
        }
        current = [it for key, it in latest.items() if key[:3] in tables and it.severity != "info"]
        if not failures:
            say(_line(diagnosis, current, Clock(request.zone)))
        is_seen = not any(phrases.may_be_unseen(diagnosis, it) for it in followed)
        if is_seen and all(map(_is_judged, current)):
            return context.save_outcome(diagnosis, snapshot, request)
        sleep(MINUTE)
        try:
            newer = context.observe(request, partial(Window, start))
            if refused := [gap.why for gap in newer.coverage.gaps if gap.for_cost]:
                stopped = refused[0]
                break
            snapshot, diagnosis, failures = newer, diagnose(newer, request.config), 0
        except CannotRun as error:
            say(str(error))
            if (failures := failures + 1) == MAX_FAILURES or not request.context.meter.affords(100):
                stopped = str(error).rstrip(".")
                break
    diagnosis.warnings.append(f"Following stopped before the fix could be judged: {stopped}.")
    return context.save_outcome(with_verdict(diagnosis), snapshot, request)


def _is_judged(incident: Incident) -> bool:
    return not incident.ongoing or bool(incident.recovery and incident.recovery.state == "not-enough")


def _line(diagnosis: Diagnosis, incidents: list[Incident], clock: Clock) -> str:
    parts = []
    for incident in incidents:
        view, unchanged = FindingView(diagnosis, incident, clock), "No change of the limit has been seen."
        parts.append(f"{view.resource}: {view.status}. {incident.recovery.text if incident.recovery else unchanged}")
    unseen = phrases.gaps(diagnosis)[:1]
    return f"{clock.at(diagnosis.generated_at)}  {' '.join(parts + unseen) or 'There is nothing serious to follow.'}"
