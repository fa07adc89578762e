"""Running every check in every account and Region."""

import platform
from collections.abc import Callable
from itertools import count

import botocore

from ddbdiag.aws.calls import calls_of
from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect.fleet import Fleet, Progress
from ddbdiag.collect.inventory import Inventory
from ddbdiag.collect.reader import Reader
from ddbdiag.config import Config, Cron
from ddbdiag.doctor import assumptions, permissions, readiness, replay
from ddbdiag.doctor.check import CheckKind, Checkup, DoctorCheck, Result, ok, problem, unknown
from ddbdiag.doctor.sample import Sample
from ddbdiag.model.snapshot import Observed
from ddbdiag.version import __version__
from ddbdiag.window import Window

Check = Callable[[Sample], Result]

PRICES = "pricing:GetProducts"
ONCE_AN_ACCOUNT = "pricing:", "ec2:", "cloudformation:"  # no incident needs these from the table's own Region


def _on_incidents(name: str) -> Check:
    """A quiet account is spared loading the analysis."""

    def check(sample: Sample) -> Result:
        if not sample.incidents.result().tables:
            return unknown("No throttling was seen in the window, so there is no incident to try it on.")
        from ddbdiag.doctor import incidents

        result: Result = getattr(incidents, name)(sample)
        return result

    return check


CHECKS: dict[str, tuple[CheckKind, Check]] = {
    "contributor-insights": ("readiness", readiness.insights_on_busy_tables),
    "owner-tag": ("readiness", readiness.owner_tags),
    "account-gauges": ("assumption", assumptions.account_gauges),
    "idle-zeros": ("assumption", assumptions.idle_zeros),
    "per-cause-events": ("assumption", _on_incidents("per_cause_events")),
    "back-pressure": ("assumption", _on_incidents("back_pressure")),
    "on-demand-maximum": ("assumption", assumptions.on_demand_maximum),
    "metrics-insights": ("assumption", assumptions.insights_search),
    "cloudtrail-lookup": ("assumption", assumptions.trail_lookup),
    "failed-conditions": ("assumption", assumptions.failed_conditions),
    "hot-key-report": ("assumption", assumptions.hot_key_report),
    "replay": ("assumption", replay.replay),
}


def examine(fleet: Fleet, window: Window, progress: Progress) -> Checkup:
    by_place: dict[Reader, list[DoctorCheck]] = {}
    finished = count(1)

    def observe(reader: Reader, inventory: Inventory, window: Window, config: Config) -> Observed:
        is_first = reader is next(other for other in fleet.readers if other.account is reader.account)
        by_place[reader] = _check_place(reader, inventory, window, config, is_first)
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
    reader: Reader, inventory: Inventory, window: Window, config: Config, is_first: bool
) -> list[DoctorCheck]:
    calls = [call for call in calls_of(config) if is_first or not call.action.startswith(ONCE_AN_ACCOUNT)]
    table, is_partial = next((table.name for table in inventory.living), None), bool(reader.gaps)
    with reader.workers() as pool:
        sample = Sample(reader, inventory, window, config, pool)
        results = {name: pool.submit(_attempt, name, sample, is_partial) for name in CHECKS}
        for read in (sample.traffic, sample.insights):
            read.exception()  # waits, since the calls that these make need no trial of their own
        tried = {call.action: pool.submit(permissions.try_call, reader, call, table) for call in calls}
    reads = {action: result.result() for action, result in tried.items()}
    reads["all-tables"] = permissions.all_tables(reader, reads.values(), has_table=bool(table))
    where = reader.place.account, reader.place.region
    checks = [result.as_check(name, "permission", *where) for name, result in reads.items()]
    return checks + [result.result().as_check(name, CHECKS[name][0], *where) for name, result in results.items()]


def _attempt(name: str, sample: Sample, is_partial: bool) -> Result:
    """With tables unread, what was seen still proves an assumption, but finding nothing proves nothing."""
    kind, check = CHECKS[name]
    try:
        result = check(sample)
    except Unreadable as error:
        return unknown(f"It could not be tried: {error}.")
    if is_partial and (result.outcome == "unknown" or (result.outcome, kind) == ("ok", "readiness")):
        return unknown(f"Some tables may have been left unread. {result.message}")
    return result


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
