"""Running every check in every account and Region."""

import platform
from collections.abc import Callable
from itertools import count

import botocore

from ddbdiag.aws.calls import ApiCall, calls_of
from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect.fleet import Fleet, Progress
from ddbdiag.collect.inventory import Inventory
from ddbdiag.collect.reader import Reader
from ddbdiag.config import Config, Cron
from ddbdiag.doctor import assumptions, readiness, replay
from ddbdiag.doctor.check import CheckKind, Checkup, DoctorCheck, Result, ok, problem, unknown
from ddbdiag.doctor.permissions import try_call
from ddbdiag.doctor.sample import Sample
from ddbdiag.model.coverage import for_readers
from ddbdiag.model.snapshot import Observed
from ddbdiag.version import __version__
from ddbdiag.window import Window

PRICES, METRICS = "pricing:GetProducts", ["cloudwatch:GetMetricData"]
ONCE_AN_ACCOUNT = PRICES, "ec2:DescribeRegions"
LISTED_METRICS = [*METRICS, "cloudwatch:ListMetrics"]


def _on_incidents(name: str) -> Callable[[Sample], Result]:
    """A quiet account is spared loading the analysis."""

    def check(sample: Sample) -> Result:
        if not sample.incidents.result().tables:
            return unknown("Nothing throttled in the window, so there is no incident to try it on.")
        from ddbdiag.doctor import incidents

        result: Result = getattr(incidents, name)(sample)
        return result

    return check


# Each check's kind, its function, and the calls without which it is not tried.
CHECKS: dict[str, tuple[CheckKind, Callable[[Sample], Result], list[str]]] = {
    "contributor-insights": ("readiness", readiness.insights_on_busy_tables, METRICS),
    "owner-tag": ("readiness", readiness.owner_tags, []),
    "account-gauges": ("assumption", assumptions.account_gauges, METRICS),
    "idle-zeros": ("assumption", assumptions.idle_zeros, METRICS),
    "per-cause-events": ("assumption", _on_incidents("per_cause_events"), LISTED_METRICS),
    "back-pressure": ("assumption", _on_incidents("back_pressure"), LISTED_METRICS),
    "on-demand-maximum": ("assumption", assumptions.on_demand_maximum, METRICS),
    "metrics-insights": ("assumption", assumptions.insights_search, LISTED_METRICS),
    "cloudtrail-lookup": ("assumption", assumptions.trail_lookup, ["cloudtrail:LookupEvents"]),
    "failed-conditions": ("assumption", assumptions.failed_conditions, METRICS),
    "hot-key-report": ("assumption", assumptions.hot_key_report, ["cloudwatch:GetInsightRuleReport"]),
    "replay": ("assumption", replay.replay, LISTED_METRICS),
}


def examine(fleet: Fleet, window: Window, progress: Progress) -> Checkup:
    by_place: dict[Reader, list[DoctorCheck]] = {}
    finished = count(1)

    def observe(reader: Reader, inventory: Inventory, window: Window, config: Config) -> Observed:
        is_first = reader is next(other for other in fleet.readers if other.account is reader.account)
        calls = [call for call in calls_of(config) if is_first or call.action not in ONCE_AN_ACCOUNT]
        by_place[reader] = _check_place(reader, inventory, window, config, calls)
        progress(f"Checked {next(finished)} of {len(fleet.readers)} accounts and Regions")
        return Observed(reader.place, inventory.living)

    snapshot = fleet.collect(window, observe, 0, progress)
    checks = [*_access(fleet), *(check for reader in fleet.readers for check in by_place[reader]), _prices(by_place)]
    if fleet.config.cron != Cron():
        from ddbdiag.doctor.cron import check_cron

        results = check_cron(fleet.config, fleet.caller.clients, snapshot)
        checks += [result.as_check(name, "readiness") for name, result in results]
    versions = {"ddbdiag": __version__, "botocore": botocore.__version__, "python": platform.python_version()}
    return Checkup(versions=versions, checks=checks, usage=fleet.meter.usage())


def _check_place(
    reader: Reader, inventory: Inventory, window: Window, config: Config, calls: list[ApiCall]
) -> list[DoctorCheck]:
    table = next((table.name for table in inventory.living), None)
    with reader.workers() as pool:
        permissions = {call.action: pool.submit(try_call, reader, call, table) for call in calls}
        sample = Sample(reader, inventory, window, config, pool)

        def attempt(check: Callable[[Sample], Result], needs: list[str]) -> Result:
            for action in needs:
                if action not in permissions or permissions[action].result().outcome != "ok":
                    return unknown(f"It cannot be tried without {action}.")
            try:
                return check(sample)
            except Unreadable as error:
                return unknown(f"It could not be tried: {error}.")

        results = {name: pool.submit(attempt, check, needs) for name, (_, check, needs) in CHECKS.items()}
    where = reader.place.account, reader.place.region
    checks = [result.result().as_check(action, "permission", *where) for action, result in permissions.items()]
    if all(check.outcome != "problem" for check in checks):
        checks.append(_all_tables(reader).as_check("all-tables", "permission", *where))
    return checks + [result.result().as_check(name, CHECKS[name][0], *where) for name, result in results.items()]


def _all_tables(reader: Reader) -> Result:
    """A call that was allowed for one table can be denied for another."""
    if not (gaps := for_readers(sorted(reader.gaps, key=str))):
        return ok("Every table that was chosen could be read.")
    said = f"ddbdiag could not read {gaps[0].what}{f' of {gaps[0].table}' if gaps[0].table else ''}: {gaps[0].why}."
    return (unknown if all(gap.for_cost for gap in gaps) else problem)(said, gaps=len(reader.gaps))


def _access(fleet: Fleet) -> list[DoctorCheck]:
    results: list[tuple[Result, str | None, str | None]] = [
        (problem(f"ddbdiag cannot read {gap.meaning.what}: {gap.why}; see `ddbdiag iam-policy`."), gap.account, None)
        for gap in fleet.gaps
    ]
    skipped = unknown("A service control policy denies DynamoDB in this Region, so every run skips it.")
    results += [(skipped, place.account, place.region) for place in fleet.skipped_places]
    entered = dict.fromkeys(reader.place.account for reader in fleet.readers)
    results += [(ok("The account was entered."), account, None) for account in entered]
    return [result.as_check("account", "permission", account, region) for result, account, region in results]


def _prices(by_place: dict[Reader, list[DoctorCheck]]) -> DoctorCheck:
    """One endpoint serves every Region, and it is timed when nothing else is running."""
    for reader, checks in by_place.items():
        if any(check.id == PRICES and check.outcome == "ok" for check in checks):
            return assumptions.list_prices(reader).as_check("prices", "assumption")
    return unknown(f"It cannot be tried without {PRICES}.").as_check("prices", "assumption")
