"""Usage: python -m bench [PART ...].

Parts: accounts, outage, week, audit, doctor, review, plan, local, pages, on_lambda.
"""

import json
import os
import random
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from bench.harness import bench_on, chronic, quiet, troubled
from bench.on_lambda import on_lambda
from bench.plan import plans
from ddbdiag.report import html
from tests.simulator import TrailNoiseSpec
from tests.support import diagnosis_of

SIZES = (1, 200, 2_500, 10_000)
OTHER_WRITES = TrailNoiseSpec(5_000, -180, 0, "CreateLogStream", "logs.amazonaws.com")
THROTTLE_LINE = (
    '{"message":"The level of configured provisioned throughput for the table was exceeded.","ThrottlingReasons":'
    '[{"reason":"TableWriteProvisionedThroughputExceeded","resource":"arn:aws:dynamodb:us-east-1:111122223333:table/%s"}]}\n'
)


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
            bench.cloud.trail_noise.append(OTHER_WRITES)
            bench.row("diagnose, 3 hours, busy CloudTrail", size, baseline, "diagnose")


def outage() -> None:
    with bench_on(troubled(500) + quiet(2_000)) as bench:
        bench.row("diagnose, 500 tables throttling", 2_500, bench.baseline(3), "diagnose", repeats=1)


def audit() -> None:
    for size, daily in (*((size, 0) for size in SIZES), (200, 0.4), (2_500, 0.4)):
        with bench_on(quiet(size, daily)) as bench:
            label = f"audit, 7 days, {'daily swing' if daily else 'flat traffic'}"
            bench.row(label, size, bench.baseline(7 * 24), "audit", repeats=1)


def week() -> None:
    with bench_on(chronic(30) + quiet(170)) as bench:
        baseline = bench.baseline(7 * 24)
        bench.row("diagnose, 7 days, 30 tables throttling daily", 200, baseline, "diagnose", "--since", "7d")
        bench.row("audit, 7 days, 30 tables throttling daily", 200, baseline, "audit")


def review() -> None:
    for size, recurring in ((200, 20), (2_500, 50)):
        with bench_on(chronic(recurring) + quiet(size - recurring)) as bench:
            baseline = bench.baseline(14 * 24)
            for since in ("7d", "30d"):
                bench.row(
                    f"review, {since}, {recurring} tables throttling daily", size, baseline, "review", "--since", since
                )


def doctor() -> None:
    for size in SIZES:
        throttling = min(size, max(10, size // 100))
        with bench_on(troubled(throttling) + quiet(size - throttling)) as bench:
            bench.row("doctor", size, bench.baseline(3), "doctor")
    with bench_on(troubled(500) + quiet(2_000)) as bench:
        bench.row("doctor, 500 tables throttling", 2_500, bench.baseline(3), "doctor")


def plan() -> None:
    plans()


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
        with Path(bench.folder, "storm.log").open("w") as log:
            while log.tell() < 10**8:
                stamp = f"{datetime.fromtimestamp(time.time() - random.uniform(0, 3600), UTC):%FT%T.%fZ}"
                log.write(f"{stamp} ERROR request={uuid.uuid4()} {THROTTLE_LINE % 'orders'}")
        label = "explain --offline, 100 MB with a throttle on every line"
        bench.row(label, 0, baseline, "explain", "--offline", "storm.log")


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
    parts = {
        part.__name__: part for part in (accounts, outage, week, audit, doctor, review, plan, local, pages, on_lambda)
    }
    chosen = sys.argv[1:] or list(parts)
    if set(chosen) - parts.keys():
        sys.exit(__doc__)
    if set(chosen) - {"pages", "on_lambda"}:  # which print figures of their own kind
        print("| Run | Tables | × baseline | Seconds | Calls | Billed metrics | Peak MB |\n|---" + "|--:" * 6 + "|")
    for name in chosen:
        parts[name]()
