"""One drill from creation to clean-up."""

import json
import secrets
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import boto3
import click
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from ddbdiag.dynamodb.arn import table_arn
from tools.drill import tables, verdicts
from tools.drill.cases import CASES, KEYS, MAX_DIAGNOSES, MAX_DIAGNOSIS_USD, REGION, Case, Timetable
from tools.drill.verdicts import Incident, Row

FAILURES = BotoCoreError, ClientError, OSError, subprocess.SubprocessError
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
DDBDIAG = str(Path(sys.executable).with_name("ddbdiag"))


def say(text: str) -> None:
    with suppress(OSError):  # a closed terminal must not stop the clean-up
        click.echo(f"{time.strftime('%H:%M:%S')} {text}", err=True)


def remove(dynamodb: Any, names: list[str], poll_seconds: float) -> list[str]:
    """Delete those that are the drill's, whatever happens to the others. Returns those that may be left."""
    left = []
    for name in names:
        try:
            if tables.is_ours(dynamodb, name, poll_seconds):
                dynamodb.delete_table(TableName=name)
                say(f"Deleted {name}.")
            elif name in tables.named_like_ours(dynamodb):
                left.append(name)
        except FAILURES as error:
            say(f"Cannot delete {name}: {error}")
            left.append(name)
    return left


class Drill:
    def __init__(
        self, session: boto3.Session, profile: str | None, account: str, timetable: Timetable, out: Path
    ) -> None:
        self._account, self._timetable, self._run_id = account, timetable, secrets.token_hex(4)
        self._profile = ["--profile", profile] if profile else []
        self.out = out / self._run_id
        self.names = {case: f"{tables.PREFIX}{self._run_id}-{case.name}" for case in CASES}
        self._dynamodb = session.client("dynamodb", REGION, config=Config(retries={"mode": "standard"}))
        once = Config(retries={"total_max_attempts": 1}, max_pool_connections=64, connect_timeout=5, read_timeout=5)
        writer = session.client("dynamodb", REGION, config=once)
        self._loads = {
            case: tables.Load(writer, name, case, case.max_requests(timetable)) for case, name in self.names.items()
        }
        self.rows: list[Row] = []
        self.left: list[str] = []

    def run(self) -> None:
        try:
            self._create()
            self._overload()
            incidents = self._diagnose_until_all_show()
            self.rows += [verdicts.cause_row(case, incident) for case, incident in incidents.items()]
            if fixed := [case for case, incident in incidents.items() if incident and self._fix(case, incident)]:
                self._try(fixed)
        finally:
            self._clean_up()

    def _create(self) -> None:
        say("Creating the tables.")
        for case, name in self.names.items():
            tables.create(self._dynamodb, name, case, self._run_id)
        for case, name in self.names.items():
            self._dynamodb.get_waiter("table_exists").wait(TableName=name, WaiterConfig={"Delay": 5})
            self._loads[case].fill()

    def _overload(self) -> None:
        """The hot key is costly, so it is short and comes last. The others go on until their fixes have been tried."""
        timetable = self._timetable
        say(f"Overloading them for {timetable.overload / 60:.0f} minutes.")
        for case in (case for case in CASES if not case.hot_key):
            self._loads[case].start(KEYS, timetable.most_load)
        time.sleep(timetable.overload - timetable.hot_key)
        for case in (case for case in CASES if case.hot_key):
            self._loads[case].start(1, timetable.hot_key)
        time.sleep(timetable.hot_key)
        say("Waiting for CloudWatch.")
        time.sleep(timetable.publishing)
        for case, load in self._loads.items():
            outcomes = load.take_outcomes()
            throttled = outcomes.count("throttled")
            self.rows.append(Row(case.name, "throttled", "some", f"{throttled:,} of {len(outcomes):,}", throttled > 0))

    def _diagnose_until_all_show(self) -> dict[Case, Incident | None]:
        incidents = self._diagnose("before")
        for _ in range(MAX_DIAGNOSES - 2):
            if all(incidents.values()):
                break
            time.sleep(self._timetable.look_again)
            incidents = self._diagnose("before")
        return incidents

    def _diagnose(self, folder: str) -> dict[Case, Incident | None]:
        say("Running ddbdiag.")
        options = ["--region", REGION, "--since", "2h", "--max-cost", str(MAX_DIAGNOSIS_USD), "--format", "json"]
        command = [DDBDIAG, "diagnose", *self.names.values(), *options, *self._profile, "--out", str(self.out / folder)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=180)
        if not done.stdout:
            raise subprocess.SubprocessError(done.stderr.strip())
        return {case: verdicts.worst_incident(json.loads(done.stdout), name) for case, name in self.names.items()}

    def _fix(self, case: Case, incident: Incident) -> bool:
        """Whether there is a fix to try."""
        if case.hot_key:
            self.rows.append(verdicts.capacity_advice_row(case, incident))
            return True
        name, remedy = self.names[case], verdicts.first_fix(incident)
        failure = self._apply(name, remedy["commands"]) if remedy else "none has a command"
        seen = f"not applied: {failure}" if failure or not remedy else remedy["title"]
        self.rows.append(Row(case.name, "fix", "a command that runs", seen, not failure))
        return not failure

    def _apply(self, name: str, commands: list[str]) -> str | None:
        """Only the calls that were checked are run. Returns why they were not."""
        try:
            calls = verdicts.checked_calls(commands, table_arn("aws", REGION, self._account, name))
        except verdicts.UnsafeFix as error:
            return str(error)
        for words in calls:
            say(f"Running aws {' '.join(words)}")
            tables.wait_until_active(self._dynamodb, name, self._timetable.poll)
            done = subprocess.run(["aws", *words], capture_output=True, text=True, timeout=60)
            if done.returncode:
                return " ".join(done.stderr.split()) or "the AWS CLI failed"
        return None

    def _try(self, fixed: list[Case]) -> None:
        timetable = self._timetable
        say("Trying the fixes under the same traffic.")
        for case in fixed:
            tables.wait_until_active(self._dynamodb, self.names[case], timetable.poll)
        time.sleep(timetable.settling)
        for case in fixed:
            self._loads[case].take_outcomes()
            if case.hot_key:
                self._loads[case].start(KEYS, timetable.trial)
        time.sleep(timetable.trial)
        self.rows += [
            verdicts.throttling_row(case, self._loads[case].take_outcomes(), timetable.trial) for case in fixed
        ]
        time.sleep(timetable.publishing)
        self._diagnose("after")

    def _clean_up(self) -> None:
        """A second Ctrl-C, or closing the terminal, must not leave tables behind."""
        handlers = {number: signal.signal(number, signal.SIG_IGN) for number in STOP_SIGNALS}
        try:
            for load in self._loads.values():
                load.stop()
            time.sleep(self._timetable.poll)  # a table that has just been created may not show yet
            self.left = remove(self._dynamodb, list(self.names.values()), self._timetable.poll)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
