"""A quiet pass through the Lambda handler: its time, its memory, and what a month of them would cost."""

import sys

from bench.harness import Bench, Figures, bench_on, quiet
from ddbdiag.dynamodb.prices import CLOUDWATCH_METRIC_USD
from tests.simulator import SimulatedObject

SIZES = (10, 200, 2_500)
REPEATS = WARM_PASSES = 5
PASSES_A_MONTH, SWEEPS_A_MONTH = 8_640, 120
MEMORY_MB, MB_FOR_ONE_CPU = 1_024, 1_769  # the template's default, and where Lambda gives a whole core
# List prices in us-east-1, for Arm, without the free tier. The stack has three metrics and one alarm of its own.
GB_SECOND_USD, INVOCATION_USD, S3_PUT_USD, S3_GET_USD, ALARM_USD = 0.0000133334, 0.2e-6, 5e-6, 0.4e-6, 1.00

CONFIG = b"""
[cron]
state = "s3://ops/state"
publish = "s3://ops/pages"
notify = ["json://127.0.0.1:9/chat", "critical=pagerduty:00000000000000000000000000000000"]
pagerduty_url = "http://127.0.0.1:9/pagerduty"
"""
INVOCATIONS = """
import os, sys, types
from ddbdiag.aws_lambda import handler
for _ in range(int(sys.argv[1])):
    assert handler({}, types.SimpleNamespace(get_remaining_time_in_millis=lambda: 280_000))["verdict"] == "clear"
os._exit(0)  # Lambda freezes the process, and bills for no shutdown
"""


def _passes(bench: Bench, count: int) -> Figures:
    return bench.measure(sys.executable, "-c", INVOCATIONS, str(count))


def _usd(bench: Bench, figures: Figures) -> tuple[float, float, float]:
    """Lambda's, S3's and CloudWatch's bills for the pass that has just run, as a cold start on less than a core."""
    seconds = figures.seconds + figures.cpu_seconds * (MB_FOR_ONE_CPU / MEMORY_MB - 1)
    requests = bench.cloud.calls["s3", "PutObject"] * S3_PUT_USD + bench.cloud.calls["s3", "GetObject"] * S3_GET_USD
    return seconds * MEMORY_MB / 1024 * GB_SECOND_USD + INVOCATION_USD, requests, figures.billed * CLOUDWATCH_METRIC_USD


def on_lambda() -> None:
    timing = "Tables | × baseline | Cold, s | Cold CPU, s | Warm, s | Warm CPU, s | Peak MB | S3 requests"
    print(f"\n| {timing} | Lambda | S3 | CloudWatch | A month |\n{'|--:' * 12}|")
    for size in SIZES:
        with bench_on(quiet(size)) as bench:
            bench.cloud.buckets["ops"] = {"config.toml": SimulatedObject(CONFIG, {}, "text/plain", 0)}
            bench.environment["DDBDIAG_CONFIG"] = "s3://ops/config.toml"
            baseline, sweep_usd = bench.baseline(3), _usd(bench, _passes(bench, 1))
            cold = min(_passes(bench, 1) for _ in range(REPEATS))
            pass_usd = _usd(bench, cold)
            requests = sum(count for (service, _), count in bench.cloud.calls.items() if service == "s3")
            longer = min(_passes(bench, 1 + WARM_PASSES) for _ in range(2))
        warm = (longer.seconds - cold.seconds) / WARM_PASSES, (longer.cpu_seconds - cold.cpu_seconds) / WARM_PASSES
        month = [
            usual * (PASSES_A_MONTH - SWEEPS_A_MONTH) + sweep * SWEEPS_A_MONTH
            for usual, sweep in zip(pass_usd, sweep_usd, strict=True)
        ]
        month[-1] += ALARM_USD
        times = (f"{figure:.2f}" for figure in (cold.seconds / baseline, cold.seconds, cold.cpu_seconds, *warm))
        bills = (f"${usd:.2f}" for usd in (*month, sum(month)))
        print("|", " | ".join((f"{size:,}", *times, f"{longer.megabytes:.0f}", str(requests), *bills)), "|", flush=True)
