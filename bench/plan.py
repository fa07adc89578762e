"""The benchmark of `audit --plan`: an assembly, a small change in a large account, a wide one, and a large file."""

from pathlib import Path

from bench.harness import bench_on, quiet
from tests.plan import stacks
from tests.plan.plans import ACCOUNT, REGION, change, index, plan, updated
from tests.simulator import SimulatedStack

ACCOUNT_TABLES = 2_500
STACKS, TABLES_A_STACK = 50, 10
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


def stack_template(number: int, writes: int = 50) -> str:
    """Its first table has `writes`. Each table has a scaling target, and a function beside it."""
    resources: dict = {}
    for n in range(TABLES_A_STACK):
        resources[f"T{n}"] = stacks.table(writes if n == 0 else 50, 50, [stacks.index(writes=50)], f"S{number}/T{n}")
        resources[f"F{n}"] = stacks.resource("AWS::Lambda::Function", {"Code": {"ZipFile": "x" * 4000}})
        resources |= stacks.scaling(name=f"Scaling{n}", of=f"T{n}")
    return stacks.template(None, resources)


def assembly() -> None:
    count = STACKS * TABLES_A_STACK
    with bench_on(quiet(count, daily=0.4)) as bench:
        for number in range(STACKS):
            tables = {f"T{n}": f"quiet-{number * TABLES_A_STACK + n}" for n in range(TABLES_A_STACK)}
            bench.cloud.stacks[ACCOUNT, REGION, f"S{number}"] = SimulatedStack(stack_template(number), tables)
        new = {f"S{number}": stack_template(number, {0: 45, 1: 10}.get(number, 50)) for number in range(STACKS)}
        stacks.assembly(Path(bench.folder, "cdk.out"), new)
        label = f"audit --plan, 2 tables cut in an assembly of {STACKS} stacks"
        bench.row(label, count, bench.baseline(7 * 24), "audit", "--plan", "cdk.out")


def plans() -> None:
    assembly()
    with bench_on(quiet(ACCOUNT_TABLES, daily=0.4)) as bench:
        baseline = bench.baseline(7 * 24)
        for label, changes in (
            ("2 tables cut", cuts(2)),
            ("200 tables cut", cuts(200)),
            ("2 tables cut in a 100 MB plan", cuts(2) + padding(LARGE_PLAN_BYTES)),
        ):
            Path(bench.folder, "plan.json").write_bytes(plan(changes))
            bench.row(f"audit --plan, {label}", ACCOUNT_TABLES, baseline, "audit", "--plan", "plan.json")
