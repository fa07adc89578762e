"""Running the real collector and rules on a simulated account, in process."""

import contextlib
import io
import os
import random
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import boto3
from click.testing import CliRunner

from ddbdiag import api, cli
from ddbdiag.simulator.cloud import HOME_ACCOUNT
from tests.loopback import serve
from tests.scenarios import SCENARIOS
from tests.simulator import AwsError, Cloud, session
from tools.drill.verdicts import STAND_IN

NOW = 1_799_064_020  # 2027-01-04 12:00:20 UTC


_MODELS = session(Cloud(NOW)).get_component("data_loader")


def drawn(name, seed=0):
    return SCENARIOS[name](random.Random(f"{name} {seed}"))


@contextlib.contextmanager
def signed_in(tables):
    """Yields a boto3 session on a Cloud, or on one made from tables. The clock is the cloud's meanwhile."""
    cloud = tables if isinstance(tables, Cloud) else Cloud(NOW, tables)
    core = session(cloud)
    core.register_component("data_loader", _MODELS)  # loading them anew is most of a small run
    with mock.patch("time.time", lambda: cloud.now):
        yield boto3.Session(botocore_session=core)


def diagnosis_of(tables, /, window=(-180, 0), **settings):
    """`window` is in minutes from now."""
    with signed_in(tables) as signed:
        start, end = (datetime.fromtimestamp(time.time() + 60 * minutes, UTC) for minutes in window)
        return api.diagnose(session=signed, start=start, end=end, **settings)


def audit_of(tables, /, expect=1, **settings):
    with signed_in(tables) as signed:
        return api.audit(session=signed, expect=expect, **settings)


def refusing(*names, code="AccessDenied", status=403):
    """A hook that fails these calls, or all calls to these services."""

    def hook(call, answer):
        if call.name in names or call.service in names:
            raise AwsError(code, status=status)
        return answer()

    return hook


def only_incident(table, window=(-180, 0), **settings):
    (incident,) = diagnosis_of([table], window, **settings).incidents
    return incident


def aws_calls(commands, account=HOME_ACCOUNT):
    """The arguments of each change that a shell would ask of `aws`, for a reader who is signed in to `account`."""
    script = "\n".join([STAND_IN, *commands])
    printed = subprocess.run(
        ["sh", "-c", script], env=os.environ | {"ACCOUNT": account}, capture_output=True, text=True
    )
    assert all(line.startswith("NOT RUN: ") for line in printed.stderr.splitlines())
    return [call.split("\n") for call in printed.stdout.split("\n\n") if call]


@contextlib.contextmanager
def aws_cli(cloud):
    """Yields a function that puts commands through a shell and the real AWS CLI, and returns the cloud's changes."""
    from awscli.clidriver import create_clidriver

    with serve(cloud) as environment:
        settings = {name: value for name, value in environment.items() if name.startswith("AWS_")}
        with mock.patch.dict(os.environ, settings):
            driver = create_clidriver()

            def send(commands):
                cloud.writes.clear()
                calls = aws_calls(commands, cloud.account)
                assert len(calls) == len(commands)
                for words in calls:
                    with contextlib.redirect_stdout(io.StringIO()):
                        assert driver.main(words) == 0, words
                return list(cloud.writes)

            yield send


def ddbdiag(*words, env=None, **options):
    """Run the installed command as a user would."""
    program = shutil.which("ddbdiag", path=Path(sys.executable).parent)
    return subprocess.run([program, *map(str, words)], env=env, capture_output=True, text=True, timeout=90, **options)


def invoke(*words):
    """The same in process, which is quicker."""
    return CliRunner().invoke(cli.ddbdiag, list(map(str, words)), catch_exceptions=False)
