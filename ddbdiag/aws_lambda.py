"""One cron pass on AWS Lambda, started by a schedule or by a CloudWatch alarm."""

import gc
import json
import os
import time
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Protocol

import boto3

from ddbdiag import api, toml_file
from ddbdiag.api.request import Request
from ddbdiag.aws.context import RunContext
from ddbdiag.aws.failures import Unreadable
from ddbdiag.config import Config
from ddbdiag.errors import BadUsage, CannotRun
from ddbdiag.explain.alarms import Alarm, read_alarms
from ddbdiag.model.place import place_key
from ddbdiag.report import phrases
from ddbdiag.timeouts import wait_for_overruns
from ddbdiag.watch.metrics import embedded_metrics
from ddbdiag.watch.run import PassOptions, PassOutcome
from ddbdiag.watch.store.bucket import parse_s3_address

CONFIG_VARIABLE = "DDBDIAG_CONFIG"
RETURN_SECONDS = 2  # kept back, so that the handler returns before Lambda stops it
MIN_SECONDS = 10
MAX_GAPS = 3
# Each is the most to wait, and never more than a quarter of the time that is left.
CONFIG_SECONDS, LEASE_SECONDS, OVERRUN_SECONDS = 10, 30, 30

_last_configs: dict[str, bytes] = {}  # by address, so that a warm process can tell people that S3 has failed

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or numpy starts a thread for each core


class LambdaContext(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


def handler(event: object, context: LambdaContext) -> dict[str, object]:
    """Logs and returns a summary, in which `pass` is ok, busy or skipped. Raises CannotRun if the pass failed.

    The stack's alarm counts the metric SoundPasses, so it also sees passes that time out or never start.
    """

    def seconds_left() -> float:
        return context.get_remaining_time_in_millis() / 1000 - RETURN_SECONDS

    try:
        summary = _summary_of_pass(read_alarms(event), time.monotonic() + seconds_left())
    except CannotRun as error:
        raise CannotRun(" ".join(str(error).split())) from None  # a library's own error may quote a secret
    finally:
        wait_for_overruns(min(OVERRUN_SECONDS, seconds_left()))
        gc.collect()  # the pass's connections close only then, and Lambda allows 1,024 open files
    print(json.dumps(summary), flush=True)
    return summary


def _summary_of_pass(alarms: list[Alarm], ends_at: float) -> dict[str, object]:
    def at_most(seconds: float) -> float:
        return min(seconds, (ends_at - time.monotonic()) / 4)

    if alarms and not any(alarm.firing for alarm in alarms):
        return {"pass": "skipped"}
    if ends_at - time.monotonic() < MIN_SECONDS:
        raise BadUsage("The function's timeout is too short for a pass. Set it to 280 seconds.")
    config, config_failure = _config(at_most(CONFIG_SECONDS))
    request = Request(config=config, session=_session())
    if not (request.config.cron.state or "").lower().startswith("s3://"):
        raise BadUsage('Lambda keeps no files between passes. Set state = "s3://bucket/prefix" under [cron].')
    options = PassOptions(
        show=_log,
        alarmed=_tables_by_place(alarms),
        max_seconds=ends_at - time.monotonic(),
        wait_seconds=at_most(LEASE_SECONDS) if alarms else 0,
        local_pages=False,
    )
    if not (passed := api.cron_pass(request, options=options)):
        return {"pass": "busy"}
    report, failures = passed.diagnosis, [*filter(None, [config_failure]), *_failures(passed)]
    counts = {"SoundPasses": int(not failures), "OpenProblems": passed.open_problems, "Gaps": len(report.gaps)}
    function_name = os.environ.get("AWS_LAMBDA_FUNCTION_NAME", "ddbdiag")
    print(json.dumps(embedded_metrics(function_name, counts, time.time())), flush=True)
    if failures:
        raise CannotRun(" ".join(failures))
    return {"pass": "ok", "verdict": report.verdict, "incidents": len(report.incidents), "gaps": len(report.gaps)}


@cache
def _session() -> boto3.Session:
    """A warm process keeps it, since loading each service's model is much of a quiet pass."""
    return boto3.Session()


def _config(max_seconds: float) -> tuple[Config | Path, str | None]:
    """And why, if the last copy had to do."""
    if not (address := os.environ.get(CONFIG_VARIABLE, "").strip()):
        raise BadUsage(f"Set {CONFIG_VARIABLE} to the config file's path or s3:// address.")
    if "://" not in address:
        return Path(address), None
    bucket, key = parse_s3_address(CONFIG_VARIABLE, address)
    if not key:
        raise BadUsage(f"{CONFIG_VARIABLE} names no file. Give an address such as s3://{bucket}/config.toml.")
    clients, failure = (
        RunContext.of(Config(), _session()).unbilled_clients(time.monotonic() + max_seconds),
        None,
    )
    try:
        _last_configs[address] = clients.of("s3").call("GetObject", Bucket=bucket, Key=key.rstrip("/"))["Body"]
    except Unreadable as error:
        failure = f"Cannot read the config at {address}: {error}."
        if address not in _last_configs:
            raise CannotRun(failure) from error
    return toml_file.parse(_last_configs[address], Config, address), failure


def _tables_by_place(alarms: list[Alarm]) -> dict[str, set[str]]:
    tables = defaultdict(set)
    for alarm in alarms:
        if alarm.firing and alarm.table:
            tables[place_key(alarm.account, alarm.region)].add(alarm.table)
    return tables


def _log(passed: PassOutcome) -> None:
    for text in (*passed.news, *passed.new_gaps, *passed.missed_heartbeat):
        print(text, flush=True)


def _failures(passed: PassOutcome) -> list[str]:
    """Nobody reads an exit status here. Gaps that leave something in sight are left to the notices.

    A monitor that is down makes no pass unsound, and it notices the missed heartbeat by itself.
    """
    if passed.failure:
        return [str(passed.failure), *passed.not_sent]
    return (phrases.gaps(passed.diagnosis)[:MAX_GAPS] if passed.blind else []) + passed.not_sent
