"""What ddbdiag does, for Python, the command line, Lambda and MCP. It neither prints nor exits.

Each function takes a Request, or the keyword arguments of one. It raises CannotRun, or its subclass BadUsage, if
nothing could be done. Imports stand inside the functions, so that each loads only what it needs.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ddbdiag.api import context
from ddbdiag.api.request import FilePath, Request
from ddbdiag.dynamodb.units import parse_multiple
from ddbdiag.errors import BadUsage, CannotRun
from ddbdiag.model import snapshot_file
from ddbdiag.model.diagnosis import Audit, Diagnosis
from ddbdiag.model.review import Review
from ddbdiag.window import AUDIT_SINCE, DIAGNOSIS_SINCE, DOCTOR_SINCE, REVIEW_SINCE, Window, with_period_before

if TYPE_CHECKING:
    import pandas as pd

    from ddbdiag.doctor.check import Checkup
    from ddbdiag.explain.explanation import Explanation
    from ddbdiag.watch.run import PassOptions, PassOutcome

__all__ = [
    "BadUsage",
    "CannotRun",
    "Request",
    "audit",
    "cron_pass",
    "demo",
    "diagnose",
    "doctor",
    "explain",
    "follow",
    "read_metrics",
    "review",
]


def diagnose(request: Request | str | None = None, /, **keys: Any) -> Diagnosis:
    """Find what throttled, and why."""
    from ddbdiag.diagnose.diagnosis import IncidentJudge, diagnose

    request = _request(request, keys)
    judge = IncidentJudge(request.config)
    if not (snapshot := context.saved(request, "diagnose")):
        from ddbdiag.collect.throttling import observe_throttling

        observer = partial(observe_throttling, arrived=judge.begin)
        snapshot = context.observe(request, partial(request.window, DIAGNOSIS_SINCE), observer)
    return context.save_outcome(diagnose(snapshot, request.config, judge), snapshot, request)


def follow(
    request: Request | str | None = None, /, *, say: Callable[[str], None] = lambda _: None, **keys: Any
) -> Diagnosis:
    """Diagnose each minute until a fix can be judged. `say` is given a line whenever something changes."""
    from ddbdiag.api.following import follow

    return follow(_request(request, keys), say)


def audit(
    request: Request | str | None = None,
    /,
    *,
    expect: float | str = 1,
    plan: FilePath | bytes | None = None,
    stack: str | None = None,
    parameters: Mapping[str, object] = {},
    **keys: Any,
) -> Audit:
    """Find what will throttle at `expect` times each peak, and what is over-provisioned.

    With `plan`, judge only what it changes. It is the path or the bytes of what `terraform show -json` prints or of a
    CloudFormation template, or a `cdk.out` folder. `stack` is the deployed stack, and `parameters` the deploy's.
    """
    request, multiple = _request(request, keys), parse_multiple(str(expect))
    _ignore_configured_since(request)
    if plan is not None:
        from ddbdiag.api.plans import audit_of_plan

        return audit_of_plan(request, plan, stack, parameters, multiple)
    if stack or parameters:
        raise BadUsage("--stack and --parameter go with --plan.")
    from ddbdiag.audit.audit import TableJudge, audit

    judge = TableJudge(request.config, multiple)
    if not (snapshot := context.saved(request, "audit")):
        from ddbdiag.audit.thresholds import peak_thresholds
        from ddbdiag.collect.peaks import SERIES_A_LANE, observe_peaks

        observer = partial(observe_peaks, thresholds=peak_thresholds(request.config, multiple), arrived=judge.begin)
        snapshot = context.observe(request, partial(request.window, AUDIT_SINCE), observer, SERIES_A_LANE)
        snapshot.purpose = "audit"
    return context.save_outcome(audit(snapshot, judge), snapshot, request)


def review(request: Request | str | None = None, /, **keys: Any) -> Review:
    """Set a period's problems beside those of the period before."""
    from ddbdiag.collect.metrics import finest_pieces
    from ddbdiag.collect.periods import observe_periods
    from ddbdiag.diagnose.review import review

    request = _request(request, keys)
    _ignore_configured_since(request)

    def both_periods(now: int) -> Window:
        return with_period_before(request.window(REVIEW_SINCE, now), now)

    snapshot = context.saved(request, "review") or context.observe(request, both_periods, observe_periods)
    snapshot.purpose = "review"
    _, resolution = next(finest_pieces(Window(snapshot.start, snapshot.end), snapshot.taken_at))
    return context.save_outcome(review(snapshot, request.config, request.zone, resolution), snapshot, request)


def explain(
    text: object = None,
    request: Request | None = None,
    *,
    files: Sequence[FilePath] = (),
    offline: bool = False,
    **keys: Any,
) -> "Explanation":
    """Say what an error, a log or an alarm proves, and unless `offline`, diagnose the tables and the time it names."""
    from ddbdiag.api.explaining import explain

    return explain(text, files, offline, _live(_request(request, keys)))


def doctor(request: Request | str | None = None, /, **keys: Any) -> "Checkup":
    """Check permissions and readiness, and that the account behaves as ddbdiag assumes. It writes no file."""
    from ddbdiag.doctor.run import examine

    request = _live(_request(request, keys))
    request.save = False
    _ignore_configured_since(request)
    with context.signed_in(request) as fleet:
        return examine(fleet, request.window(DOCTOR_SINCE, fleet.now), request.progress)


def cron_pass(
    request: Request | None = None, /, *, options: "PassOptions | None" = None, **keys: Any
) -> "PassOutcome | None":
    """Make one unattended pass. None if another pass is under way."""
    from ddbdiag.watch.run import PassOptions, run_pass
    from ddbdiag.watch.settings import CronSettings

    request = _live(_request(request, keys))
    return run_pass(CronSettings(request.config), request.context, options or PassOptions())


def demo(request: Request, expect: float | None = None, as_review: bool = False) -> Diagnosis | Audit | Review:
    """Diagnose a simulated account, or review one, or with `expect`, audit one."""
    import boto3

    from ddbdiag import simulator

    showcase = simulator.showcase if expect is None else simulator.showcase_audit
    cloud = (simulator.showcase_review if as_review else showcase)(int(time.time()))
    tables = request.config.tables if "tables" in request.given else []
    request.config = replace(request.config.without_scope(), tables=tables)
    request.session, request.simulated = boto3.Session(botocore_session=simulator.session(cloud)), True
    if as_review:
        request.config.owner_tag = "team"
        return review(request)
    return diagnose(request) if expect is None else audit(request, expect=expect)


def read_metrics(snapshot_path: FilePath) -> "pd.DataFrame":
    """Every datapoint of a saved snapshot, one to a row."""
    from ddbdiag.analysis.frame import frame_of

    return frame_of(snapshot_file.load(Path(snapshot_path)))


def _request(request: Request | str | None, keys: Mapping[str, Any]) -> Request:
    """A copy, since a run may narrow it."""
    if isinstance(request, Request) and not keys:
        return request.copy()
    if isinstance(request, str):
        return Request(**{**keys, "tables": [request]})
    if request is not None:
        raise BadUsage("Give a table's name, a Request, or keyword arguments such as tables=[...] and expect=3.")
    return Request(**keys)


def _ignore_configured_since(request: Request) -> None:
    """The config file's is for incidents, and would be far too short."""
    if "since" not in request.given:
        request.config.since = None


def _live(request: Request) -> Request:
    if request.from_snapshot:
        raise BadUsage("Only diagnose, audit and review can judge a snapshot.")
    return request
