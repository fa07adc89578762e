"""The benchmark of `audit --plan`: a small change in a large account, a wide change, and a very large file."""

from pathlib import Path

from bench.harness import bench_on, quiet
from tests.plan.plans import change, index, plan, updated

ACCOUNT_TABLES = 2_500
LARGE_PLAN_BYTES = 100 * 10**6


def cuts(count: int) -> list[dict]:
    """To the provisioned tables that `quiet` makes. Every other cut would throttle."""
    return [
        updated(f"quiet-{2 * n}", 50, [index(capacity=50)], write_capacity=45 if n % 2 else 10) for n in range(count)
    ]


def padding(size: int) -> list[dict]:
    """Resources that have nothing to do with DynamoDB."""
    role = {"name": "service", "tags": {f"tag-{n}": "value" for n in range(40)}}
    entry = change("aws_iam_role", "service", role, {})
    return [entry] * (size // (len(plan(entry, entry)) - len(plan(entry))))


def plans() -> None:
    with bench_on(quiet(ACCOUNT_TABLES, daily=0.4)) as bench:
        baseline = bench.baseline(7 * 24)
        for label, changes in (
            ("2 tables cut", cuts(2)),
            ("200 tables cut", cuts(200)),
            ("2 tables cut in a 100 MB plan", cuts(2) + padding(LARGE_PLAN_BYTES)),
        ):
            Path(bench.folder, "plan.json").write_bytes(plan(changes))
            bench.row(f"audit --plan, {label}", ACCOUNT_TABLES, baseline, "audit", "--plan", "plan.json")
