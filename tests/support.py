"""Running the real collector and rules on a simulated account, in process."""

import contextlib
import io
import os
import random
import shlex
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
from ddbdiag.simulator import Cloud, session
from tests.loopback import serve
from tests.scenarios import SCENARIOS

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


def only_incident(table, window=(-180, 0), **settings):
    (incident,) = diagnosis_of([table], window, **settings).incidents
    return incident


@contextlib.contextmanager
def aws_cli(cloud):
    """Yields a function that gives commands to the real AWS CLI, and returns the changes that reached the cloud."""
    from awscli.clidriver import create_clidriver

    with serve(cloud) as environment:
        settings = {name: value for name, value in environment.items() if name.startswith("AWS_")}
        with mock.patch.dict(os.environ, settings):
            driver = create_clidriver()

            def send(commands):
                cloud.writes.clear()
                for command in commands:
                    program, *words = shlex.split(command)
                    with contextlib.redirect_stdout(io.StringIO()):
                        assert (program, driver.main(words)) == ("aws", 0), command
                return list(cloud.writes)

            yield send


def ddbdiag(*words, env=None, **options):
    """Run the installed command as a user would."""
    program = shutil.which("ddbdiag", path=Path(sys.executable).parent)
    return subprocess.run([program, *map(str, words)], env=env, capture_output=True, text=True, timeout=90, **options)


def invoke(*words):
    """The same in process, which is quicker."""
    return CliRunner().invoke(cli.ddbdiag, list(map(str, words)), catch_exceptions=False)
