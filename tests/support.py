"""Running the real collector and rules on a simulated account, in process."""

import contextlib
import io
import os
import random
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from ddbdiag import cli
from ddbdiag.collect.fleet import collect, observe_throttling
from ddbdiag.config import Config
from ddbdiag.engine import rulebook
from ddbdiag.findings.diagnose import diagnose
from ddbdiag.remedies.ranking import REMEDY_NAMES
from ddbdiag.simulator import Cloud, session
from ddbdiag.window import Window
from tests.loopback import serve
from tests.scenarios import SCENARIOS

NOW = 1_799_064_020  # 2027-01-04 12:00:20 UTC


@cache
def built_in_rules():
    return rulebook.load(Config(), REMEDY_NAMES)


def drawn(name, seed=0):
    return SCENARIOS[name](random.Random(f"{name} {seed}"))


def observe(cloud, window=(-180, 0), step=observe_throttling, **settings):
    now = int(cloud.now)
    span = Window(now // 60 * 60 + 60 * window[0], now + 60 * window[1])
    return collect(Config(**settings), span, now, step, session(cloud))


def diagnosis_of(tables, /, window=(-180, 0), **settings):
    """`tables` is a Cloud, or the tables to make one from."""
    cloud = tables if isinstance(tables, Cloud) else Cloud(NOW, tables)
    return diagnose(observe(cloud, window, **settings), built_in_rules(), Config(**settings))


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
