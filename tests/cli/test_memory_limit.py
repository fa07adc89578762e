"""Under `ulimit -v`, as on a shared host."""

import sys
import time
from pathlib import Path

import pytest

from tests.loopback import serve
from tests.simulator import Cloud, LaneSpec, TableSpec
from tests.support import ddbdiag

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")


def limited(megabytes, *words, env=None):
    import resource

    return ddbdiag(*words, env=env, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes * 2**20,) * 2))


def test_half_a_gigabyte_is_enough_to_diagnose_and_to_open_the_snapshot():
    tables = [TableSpec("orders", write=LaneSpec(500, capacity=100)), *(TableSpec(f"table-{n}") for n in range(40))]
    with serve(Cloud(time.time(), tables)) as environment:
        live = limited(512, "diagnose", "--since", "30m", env=environment)
    again = limited(512, "diagnose", "--from-snapshot", next(Path("reports").glob("*.gz")))
    assert (live.returncode, again.returncode) == (0, 0) and "orders" in again.stdout


def test_too_little_memory_is_one_line():
    result = limited(100, "demo")
    assert result.returncode == 1 and result.stderr.count("\n") == 1
