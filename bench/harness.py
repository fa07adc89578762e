"""Timing a command in a process of its own, against a simulated account."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tests.loopback import serve
from tests.scenarios import SCENARIOS
from tests.simulator import Cloud, IndexSpec, LaneSpec, Surge, TableSpec

PROGRAM = str(Path(sys.executable).with_name("ddbdiag"))
BASELINE = [sys.executable, str(Path(__file__).with_name("baseline.py"))]
LATENCY_SECONDS = 0.02
# A child's peak memory starts from its parent's, so a small process in between runs it and reports.
STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss, status)
"""


class Figures(NamedTuple):
    seconds: float
    calls: int
    billed: int
    megabytes: float
    cpu_seconds: float


class Bench:
    def __init__(self, cloud: Cloud, environment: dict[str, str], folder: str) -> None:
        self.cloud, self.environment, self.folder = cloud, environment, folder

    def measure(self, *command: str) -> Figures:
        self.cloud.calls.clear()
        self.cloud.billed_metrics = 0
        done = subprocess.run(
            [sys.executable, "-c", STOPWATCH, *command], env=self.environment, cwd=self.folder, capture_output=True
        )
        seconds, cpu_seconds, peak, status = map(float, done.stdout.split())
        if status and (status, command[1]) != (3, "doctor"):  # the troubled tables give it problems to report
            sys.exit(f"{command} ended with {status:.0f}: {done.stderr.decode()}")
        megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        return Figures(seconds, self.cloud.calls.total(), self.cloud.billed_metrics, megabytes, cpu_seconds)

    def baseline(self, hours: int) -> float:
        """The quicker of two, since the first also makes the simulated account work out its series."""
        return min(self.measure(*BASELINE, str(hours)).seconds for _ in range(2))

    def row(self, label: str, tables: object, baseline: float, *words: str, repeats: int = 2) -> Figures:
        best = min(self.measure(PROGRAM, *words) for _ in range(repeats))
        cells = f"{best.seconds / baseline:.2f}", f"{best.seconds:.2f}", f"{best.calls:,}", f"{best.billed:,}"
        print("|", " | ".join((label, f"{tables:,}", *cells, f"{best.megabytes:.0f}")), "|", flush=True)
        return best


@contextmanager
def bench_on(tables: list[TableSpec]) -> Iterator[Bench]:
    cloud = Cloud(time.time(), tables)
    with serve(cloud, LATENCY_SECONDS, quota=True) as environment, tempfile.TemporaryDirectory() as folder:
        yield Bench(cloud, environment, folder)


def troubled(count: int) -> list[TableSpec]:
    """Drawn afresh in each run, so that nothing can be tuned to them."""
    tables: list[TableSpec] = []
    while len(tables) < count:
        scenario = random.choice(list(SCENARIOS.values()))(random.Random())
        if scenario.truths and scenario.window[1] == 0 and scenario.table.deleted > 0:
            tables.append(replace(scenario.table, name=f"troubled-{len(tables)}"))
    return tables


def chronic(count: int) -> list[TableSpec]:
    """Each has had a daily job beyond its capacity for two weeks."""
    starts = (-random.randint(120, 1400) for _ in range(count))
    jobs = (Surge(random.randint(400, 900), start, start + random.randint(10, 60), repeats=13) for start in starts)
    return [TableSpec(f"chronic-{n}", write=LaneSpec(60, (job,), capacity=200)) for n, job in enumerate(jobs)]


def quiet(count: int, daily: float = 0) -> list[TableSpec]:
    """One index each, and half of them on-demand."""
    lane = LaneSpec(20, capacity=50, daily=daily)
    return [
        TableSpec(f"quiet-{n}", lane, lane, n % 2 == 1, (IndexSpec("by-day", lane, LaneSpec(capacity=50)),))
        for n in range(count)
    ]
