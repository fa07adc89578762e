"""Usage: python -m bench [PART ...], where a part is accounts, outage, audit, local or pages. Prints Markdown."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import NamedTuple

from ddbdiag.report import html
from ddbdiag.simulator import Cloud, IndexSpec, LaneSpec, TableSpec
from tests.loopback import serve
from tests.scenarios import SCENARIOS
from tests.support import diagnosis_of

PROGRAM = str(Path(sys.executable).with_name("ddbdiag"))
BASELINE = [sys.executable, str(Path(__file__).with_name("baseline.py"))]
LATENCY_SECONDS = 0.02
SIZES = (1, 200, 2_500, 10_000)
THROTTLE_LINE = (
    '{"message":"The level of configured provisioned throughput for the table was exceeded.","ThrottlingReasons":'
    '[{"reason":"TableWriteProvisionedThroughputExceeded","resource":"arn:aws:dynamodb:us-east-1:111122223333:table/%s"}]}\n'
)
# A child's peak memory starts from its parent's, so a small process in between runs it and reports.
STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, status)
"""


class Figures(NamedTuple):
    seconds: float
    calls: int
    billed: int
    megabytes: float


class Bench:
    def __init__(self, cloud: Cloud, environment: dict[str, str], folder: str) -> None:
        self.cloud, self.environment, self.folder = cloud, environment, folder

    def measure(self, *command: str) -> Figures:
        self.cloud.calls.clear()
        self.cloud.billed_metrics = 0
        done = subprocess.run(
            [sys.executable, "-c", STOPWATCH, *command], env=self.environment, cwd=self.folder, capture_output=True
        )
        seconds, peak, status = map(float, done.stdout.split())
        if status:
            sys.exit(f"{command} ended with {status:.0f}: {done.stderr.decode()}")
        megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        return Figures(seconds, self.cloud.calls.total(), self.cloud.billed_metrics, megabytes)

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


def quiet(count: int, daily: float = 0) -> list[TableSpec]:
    """One index each, and half of them on-demand."""
    lane = LaneSpec(20, capacity=50, daily=daily)
    return [
        TableSpec(f"quiet-{n}", lane, lane, n % 2 == 1, (IndexSpec("by-day", lane, LaneSpec(capacity=50)),))
        for n in range(count)
    ]


def accounts() -> None:
    for size in SIZES:
        throttling = min(size, max(10, size // 100))
        with bench_on(troubled(throttling) + quiet(size - throttling)) as bench:
            baseline = bench.baseline(3)
            bench.row("diagnose, 3 hours", size, baseline, "diagnose")
            bench.row("diagnose, 14 days", size, bench.baseline(14 * 24), "diagnose", "--since", "14d")
            bench.row("cron, first pass", size, baseline, "cron", "--out", "watch", repeats=1)
            bench.row("cron, later pass", size, baseline, "cron", "--out", "watch")
            Path(bench.folder, "error.log").write_text(THROTTLE_LINE % "troubled-0")
            bench.row("explain, one table named", size, baseline, "explain", "error.log")


def outage() -> None:
    with bench_on(troubled(500) + quiet(2_000)) as bench:
        bench.row("diagnose, 500 tables throttling", 2_500, bench.baseline(3), "diagnose", repeats=1)


def audit() -> None:
    for size, daily in (*((size, 0) for size in SIZES), (200, 0.4), (2_500, 0.4)):
        with bench_on(quiet(size, daily)) as bench:
            label = f"audit, 7 days, {'daily swing' if daily else 'flat traffic'}"
            bench.row(label, size, bench.baseline(7 * 24), "audit", repeats=1)


def local() -> None:
    """Commands that ask AWS nothing, against the baseline for one table."""
    with bench_on(quiet(1)) as bench:
        baseline = bench.baseline(3)
        for words in (
            "--help",
            "demo",
            "demo --audit",
            "capacity --item-size 3KB --reads 80",
            "rules check",
            "iam-policy",
        ):
            bench.row(words.partition(" --item")[0], 0, baseline, *words.split())
        line = json.dumps({"level": "info", "path": "/orders/17", "status": 200, "note": "served " * 12}) + "\n"
        with Path(bench.folder, "big.log").open("w") as log:
            log.writelines(line * (10**6 // len(line)) + THROTTLE_LINE % "orders" for _ in range(1000))
        bench.row("explain --offline, 1 GB log", 0, baseline, "explain", "--offline", "big.log", repeats=1)


def pages() -> None:
    for count in (100, 1_000):
        diagnosis = diagnosis_of(troubled(count), (-24 * 60, 0))
        began = time.perf_counter()
        size = len(html.render(diagnosis, UTC).encode())
        seconds = time.perf_counter() - began
        print(
            f"\nA page of {len(diagnosis.incidents):,} incidents over 24 hours: {size / 1e6:.1f} MB in {seconds:.2f} s."
        )


if __name__ == "__main__":
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    parts = {part.__name__: part for part in (accounts, outage, audit, local, pages)}
    print("| Run | Tables | × baseline | Seconds | Calls | Billed metrics | Peak MB |\n|---|--:|--:|--:|--:|--:|--:|")
    for name in sys.argv[1:] or parts:
        parts[name]()
