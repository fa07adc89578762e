"""Looking again each minute, until every serious incident has ended or its fix has been judged."""

from collections.abc import Callable
from functools import partial
from time import sleep

from ddbdiag.api import context
from ddbdiag.api.request import Request
from ddbdiag.diagnose.diagnosis import diagnose
from ddbdiag.diagnose.following import Following
from ddbdiag.errors import BadUsage, CannotRun, TooCostly
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.report.clock import Clock
from ddbdiag.window import DIAGNOSIS_SINCE, MINUTE, Window

MAX_LOOKS, MAX_FAILURES = 360, 5


def follow(request: Request, say: Callable[[str], None]) -> Diagnosis:
    """Every look reads all that the first one did, and replaces its files, so that Ctrl-C leaves the newest."""
    if request.end or request.from_snapshot:
        raise BadUsage("--follow watches the present, so it cannot go with --end or --from-snapshot.")
    snapshot = context.observe(request, partial(request.window, DIAGNOSIS_SINCE))
    following = Following(diagnose(snapshot, request.config), Clock(request.zone))
    report, stopped = None, f"it had looked {MAX_LOOKS} times"
    for looks in range(1, MAX_LOOKS + 1):
        following.diagnosis.report = report
        report = context.save_outcome(following.diagnosis, snapshot, request).report
        for line in following.news():
            say(line)
        if following.is_over:
            return following.diagnosis
        if looks == 1 and report:
            say(f"Each look rewrites the report: {report}")
        if looks == MAX_LOOKS:
            break
        try:
            snapshot = _next_look(request, snapshot.start, say)
        except CannotRun as error:
            stopped = str(error).rstrip(".")
            break
        following.add(diagnose(snapshot, request.config))
    following.diagnosis.warnings.append(f"Following stopped before the fix could be judged: {stopped}.")
    return context.save_outcome(with_verdict(following.diagnosis), snapshot, request)


def _next_look(request: Request, start: int, say: Callable[[str], None]) -> Snapshot:
    """Raises CannotRun at the spending limit, which covers all looks, and after several failures in a row."""
    failures: list[str] = []
    while len(failures) < MAX_FAILURES:
        sleep(MINUTE)
        try:
            snapshot = context.observe(request, partial(Window, start))
        except TooCostly:
            raise CannotRun(request.context.meter.refusal) from None
        except CannotRun as error:
            if str(error) not in failures:
                say(str(error))
            failures.append(str(error))
            continue
        if any(gap.for_cost for gap in snapshot.coverage.gaps):
            raise CannotRun(request.context.meter.refusal)
        return snapshot
    raise CannotRun(failures[-1])
