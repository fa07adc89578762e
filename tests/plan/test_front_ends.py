"""Reading Terraform's plans at size and with secrets, and judging a plan of another tool."""

import cProfile
import pstats
import re
import tracemalloc
from pathlib import Path
from unittest import mock

import pytest

from ddbdiag.iac.source import open_plan
from ddbdiag.model.changes import Change, Plan, Step, TableChanges, TableId, ToolAdvice
from ddbdiag.report import markdown
from tests.plan.plans import (
    ACCOUNT,
    POLICY,
    REGION,
    TABLE,
    TARGET,
    UNKNOWN,
    change,
    check,
    index,
    plan,
    policy,
    scaled,
    table,
    target,
    updated,
    writing,
)
from tests.plan.table_cases import holding
from tests.plan.test_places import declared


def marked(entry, marks):
    entry["change"] |= {"before_sensitive": marks, "after_sensitive": marks}
    return entry


@pytest.mark.parametrize(
    ("spec", "changes", "secrets"),
    [
        (
            writing("orders", 3000, 4567),
            marked(updated("orders", 4567, write_capacity=1234), {"write_capacity": True}),
            "1,?234|4,?567",
        ),
        (
            scaled("orders", 900),
            [
                updated("orders"),
                marked(change(TARGET, "a", target("orders"), {"max_capacity": 317}), {"max_capacity": True}),
            ],
            "317",
        ),
        (
            writing("hunter2", 60),
            marked(change(TABLE, "a", table("hunter2"), {"write_capacity": 10}), {"name": True}),
            "hunter2",
        ),
        (
            writing("orders", 3000, 4000),
            marked(
                updated("orders", 4000, global_secondary_index=[index("hunter2", 1234, hash_key="hunter3_status")]),
                {"global_secondary_index": True},
            ),
            "hunter|1,?234",
        ),
    ],
    ids=["capacity", "scaling", "name", "block"],
)
def test_a_sensitive_value_is_judged_and_shown_nowhere(spec, changes, secrets):
    audit = check([spec], plan(changes), out="reports")
    files = list(Path("reports").iterdir())
    written = "\n".join([markdown.render(audit, audit.end.tzinfo), *(path.name + path.read_text() for path in files)])
    assert audit.verdict == "at-risk" and {path.suffix for path in files} == {".html", ".json"}
    assert not re.findall(rf".{{0,40}}(?<![\w.])(?:{secrets})(?![.\d]\d).{{0,40}}", written)


def test_sensitive_tags_mask_nothing():
    entry = marked(updated("orders", write_capacity=10, tags={"name": "orders"}), {"tags": True})
    (risk,) = check([writing("orders", 60)], plan(entry)).risks
    assert risk.table == "orders" and "write_capacity = 10" in risk.headline


@pytest.mark.parametrize("own_keys", [True, False])
def test_work_grows_in_step_with_the_instances_whose_table_is_unknown(own_keys):
    def calls(count):
        changes, unknown = [], {"resource_id": UNKNOWN}
        for number in range(count):
            key = f'all["{number}{"" if own_keys else "-writes"}"]'
            changes.append(change(TABLE, f'all["{number}"]', None, table("new", arn=UNKNOWN) | {"name": UNKNOWN}))
            changes += [
                change(TARGET, key, None, target("x") | unknown),
                change(POLICY, key, None, policy("x") | unknown),
            ]
        declarations = [
            declared(f"{TARGET}.all", resource_id=f"{TABLE}.all"),
            declared(f"{POLICY}.all", resource_id=f"{TARGET}.all"),
        ]
        with cProfile.Profile() as profile:
            read = open_plan(plan(changes, configuration={"root_module": {"resources": declarations}}))
        assert len(read.new_tables) == count and not read.gaps
        return pstats.Stats(profile).total_calls

    assert calls(100) < 5.5 * calls(20)


def test_a_small_plan_takes_little_memory():
    Path("plan.json").write_bytes(plan(updated("orders", write_capacity=10)))
    tracemalloc.start()
    try:
        open_plan("plan.json")
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


class OtherTool:
    name, deploy = "Other", "rollout"

    def attribute(self, setting, operation):
        return f"{operation}-{setting}"

    def correction(self, changes):
        (change,) = changes
        return Step(f"make {change.attribute} {change.value}", {"cloudformation": [f"{change.attribute}: 1"]})

    def advice(self, kind, change, table):
        return ToolAdvice(f"Other's word on {kind}.")


def test_another_tools_plan_is_judged_in_its_own_words():
    changes = {
        "cut": [Change("Cut", "capacity", 10, None, "write", attribute="Writes")],
        "frozen": [Change("Frozen", "scaling-target", None, None, "write")],
        "dropped": [Change("Dropped", "table-deleted", True)],
        "retained": [Change("Retained", "table-deleted", True, retained=True)],
    }
    other = Plan(OtherTool(), {TableId(ACCOUNT, REGION, name): TableChanges(own) for name, own in changes.items()})
    tables = [writing("cut", 60), scaled("frozen", 260, daily=0.6), holding("dropped", 9), holding("retained", 9)]
    with mock.patch("ddbdiag.api.plans.open_plan", return_value=other):
        audit = check(tables, b"")
    remedies = {risk.table: risk.remedies[0] for risk in audit.risks}
    assert remedies.keys() == {"cut", "frozen", "dropped"} and remedies["cut"].cloudformation == ["Writes: 1"]
    assert "same rollout" in remedies["frozen"].detail and "Other's word on table-deleted" in remedies["dropped"].detail
    comment = markdown.render(audit, audit.end.tzinfo)
    assert not re.findall("(?i)terraform|apply|ignore_changes|moved block|_capacity", comment)
