"""What ddbdiag does, for Python, the command line, Lambda and MCP. It neither prints nor exits.

Each function takes a Request, or the keyword arguments of one. It raises CannotRun, or its subclass BadUsage, if
nothing could be done. Imports stand inside the functions, so that each loads only what it needs.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ddbdiag.dynamodb.units import parse_multiple
from ddbdiag.errors import BadUsage, CannotRun
from ddbdiag.findings.preload import Preload
from ddbdiag.findings.verdict import Judged
from ddbdiag.model import snapshot_file
from ddbdiag.model.coverage import Coverage, Gap
from ddbdiag.model.diagnosis import Audit, Diagnosis
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.report import saving
from ddbdiag.request import FilePath, Request
from ddbdiag.window import AUDIT_SINCE, DIAGNOSIS_SINCE, Window

if TYPE_CHECKING:
    import pandas as pd

    from ddbdiag.collect.fleet import Fleet, Observer
    from ddbdiag.error_text.explanation import Explanation
    from ddbdiag.watch.run import PassOptions, PassOutcome

__all__ = ["BadUsage", "CannotRun", "Request", "audit", "cron_pass", "demo", "diagnose", "explain", "read_metrics"]


def diagnose(request: Request | None = None, /, **keys: Any) -> Diagnosis:
    """Find what throttled, and why."""
    from ddbdiag.findings.diagnose import diagnose

    request = _request(request, keys)
    snapshot = _saved(request, "diagnose") or _observe(request, partial(request.window, DIAGNOSIS_SINCE))
    return _keep(diagnose(snapshot, request.config), snapshot, request)


def audit(
    request: Request | None = None, /, *, expect: float | str = 1, plan: FilePath | bytes | None = None, **keys: Any
) -> Audit:
    """Find what will throttle at `expect` times each peak, and what is over-provisioned.

    With `plan`, the path or the bytes of what `terraform show -json` prints, judge only what that plan changes.
    """
    request, multiple = _request(request, keys), parse_multiple(str(expect))
    if "since" not in request.given:
        request.config.since = None  # the config file's is for incidents, and would be far too short
    if plan is not None:
        return _audit_plan(request, plan, multiple)
    if not (snapshot := _saved(request, "audit")):
        from ddbdiag.collect.peaks import SERIES_A_LANE, observe_peaks

        observer = partial(observe_peaks, expect=multiple)
        snapshot = _observe(request, partial(request.window, AUDIT_SINCE), observer, SERIES_A_LANE)
        snapshot.purpose = "audit"
    from ddbdiag.findings.audit import audit

    return _keep(audit(snapshot, request.config, multiple), snapshot, request)


def explain(
    text: str | bytes | None = None,
    request: Request | None = None,
    /,
    *,
    files: Sequence[FilePath] = (),
    offline: bool = False,
    **keys: Any,
) -> "Explanation":
    """Say what an error, a log or an alarm proves, and unless `offline`, diagnose the tables and the time it names."""
    from ddbdiag.error_text.answer import answer_from
    from ddbdiag.error_text.explanation import from_text_alone, reconciled
    from ddbdiag.error_text.lookup import Lookup
    from ddbdiag.error_text.sources import read_all
    from ddbdiag.findings.diagnose import diagnose

    request = _request(request, keys)
    answer = answer_from(read_all(text, files, request.progress))
    if offline or not (answer.throttled or answer.possible or "tables" in request.given):
        return from_text_alone(answer)
    lookup = Lookup(answer, request.config, "tables" in request.given, request.zone)
    request.config = lookup.config

    def window(now: int | None) -> Window:
        asked = request.window(DIAGNOSIS_SINCE, now)
        return asked if request.sets_window else lookup.window(asked)

    try:
        with lookup.naming_the_source():
            snapshot = _observe(request, window, if_missing=lookup.if_missing)
    except BadUsage:
        raise
    except CannotRun as error:
        answer.warnings.append(f"No metric or setting was checked, so this rests on the text alone. {error}")
        now, coverage = int(time.time()), Coverage([Gap("sign-in", str(error), what="the metrics and settings")])
        unread = Snapshot(taken_at=now, start=now, end=now, coverage=coverage)
        return reconciled(answer, diagnose(unread, request.config), unread, lookup)
    explanation = reconciled(answer, diagnose(snapshot, request.config), snapshot, lookup)
    if explanation.diagnosis:
        _keep(explanation.diagnosis, snapshot, request)
    return explanation


def cron_pass(
    request: Request | None = None, /, *, options: "PassOptions | None" = None, **keys: Any
) -> "PassOutcome | None":
    """Make one unattended pass. None if another pass is under way."""
    from ddbdiag.collect.credentials import OwnCredentials
    from ddbdiag.watch.run import PassOptions, run_pass
    from ddbdiag.watch.settings import CronSettings

    request = _request(request, keys)
    credentials = OwnCredentials(request.config.profile, request.session)
    return run_pass(CronSettings(request.config), credentials, options or PassOptions())


def demo(request: Request, expect: float | None = None) -> Diagnosis | Audit:
    """Diagnose a simulated account, or with `expect`, audit one."""
    import boto3

    from ddbdiag import simulator

    cloud = (simulator.showcase if expect is None else simulator.showcase_audit)(int(time.time()))
    request.config = replace(request.config.without_scope(), tables=request.config.tables * ("tables" in request.given))
    request.session, request.simulated = boto3.Session(botocore_session=simulator.session(cloud)), True
    return diagnose(request) if expect is None else audit(request, expect=expect)


def read_metrics(snapshot_path: FilePath) -> "pd.DataFrame":
    """Every datapoint of a saved snapshot, one to a row."""
    from ddbdiag.analysis.frame import frame_of

    return frame_of(snapshot_file.load(Path(snapshot_path)))


def _audit_plan(request: Request, source: FilePath | bytes, expect: float) -> Audit:
    from ddbdiag.collect.planned import collect_planned, in_regions_of, narrow
    from ddbdiag.terraform.reading import read_plan

    config, window_at = request.config, partial(request.window, AUDIT_SINCE)
    window = window_at(None)
    plan = read_plan(source, config.regions[0] if len(config.regions) == 1 else None)
    # The config file's `tables` are those to watch, and must not let a change to another pass unseen.
    narrow(plan, config if "tables" in request.given else replace(config, tables=[]))
    snapshot = _saved(request, "audit")
    if not snapshot and plan.tables:
        request.config = in_regions_of(plan, config)
        with _signed_in(request) as fleet:
            snapshot = collect_planned(fleet, window_at(fleet.now), plan, expect, request.progress)
    snapshot = snapshot or Snapshot(taken_at=int(time.time()), start=window.start, end=window.end)
    snapshot.purpose = "audit"
    from ddbdiag.findings.plan import audit_plan

    return _keep(audit_plan(snapshot, plan, config, expect), snapshot, request)


def _request(request: Request | None, keys: Mapping[str, Any]) -> Request:
    """A copy, since a run may narrow it."""
    if request and keys:
        raise BadUsage("Give a Request or keyword arguments, not both.")
    return request.copy() if request else Request(**keys)


def _saved(request: Request, purpose: str) -> Snapshot | None:
    if not (path := request.from_snapshot):
        return None
    snapshot = snapshot_file.load(path, request.config.show_keys)
    if snapshot.purpose != purpose:
        raise BadUsage(f"{path} was saved by `ddbdiag {snapshot.purpose}`. Open it with that command.")
    return snapshot


def _observe(
    request: Request,
    window_at: Callable[[int | None], Window],
    observer: "Observer | None" = None,
    series_a_lane: int = 1,
    if_missing: Mapping[str, Gap] = {},
) -> Snapshot:
    """`window_at` is asked twice: to refuse a bad window before AWS is asked, and then by AWS's clock."""
    window_at(None)
    from ddbdiag.collect.throttling import observe_throttling

    with _signed_in(request) as fleet:
        window = window_at(fleet.now)
        snapshot = fleet.collect(window, observer or observe_throttling, series_a_lane, request.progress, if_missing)
    snapshot.simulated = request.simulated
    return snapshot


@contextmanager
def _signed_in(request: Request) -> Iterator["Fleet"]:
    config = request.config
    if request.save:
        saving.check_folder(config.folder)
    from ddbdiag.collect.credentials import OwnCredentials
    from ddbdiag.collect.fleet import Fleet
    from ddbdiag.collect.meter import Meter

    with Preload() as preload:
        yield Fleet(config, Meter(config.max_cost), OwnCredentials(config.profile, request.session), preload.start)


def _keep(outcome: Judged, snapshot: Snapshot, request: Request) -> Judged:
    if request.save:
        saving.save(outcome, None if request.from_snapshot else snapshot, request.config.folder, request.zone)
    return outcome
