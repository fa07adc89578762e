"""The Terraform that is printed, held against what the provider does with it."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ddbdiag.iac.code import code_for
from ddbdiag.iac.terraform import hcl
from ddbdiag.model.changes import Change
from ddbdiag.model.snapshot import Capacity
from tests.iac.cases import CASES, INDEX, LANES, SALE, Case, setup_of
from tests.iac.parsing import from_hcl, from_yaml

TABLE = "aws_dynamodb_table.orders"
IDENTITY = {"service_namespace", "resource_id", "scalable_dimension"}
REQUIRED = {
    "aws_appautoscaling_target": {*IDENTITY, "min_capacity", "max_capacity"},
    "aws_appautoscaling_policy": {*IDENTITY, "name", "policy_type", "target_tracking_scaling_policy_configuration"},
    "aws_appautoscaling_scheduled_action": {*IDENTITY, "name", "schedule", "scalable_target_action"},
    "aws_dynamodb_contributor_insights": {"table_name"},
}
TABLE_READS, TABLE_WRITES, INDEX_READS, INDEX_WRITES = LANES


def block_of(lines, lane):
    table = from_hcl(lines).get(TABLE, {})
    return table.get("global_secondary_index", [{}])[0] if lane.index_name else table


@pytest.mark.parametrize("case", CASES, ids=str)
def test_it_parses_and_a_new_resource_is_whole_and_refers_to_its_neighbour(case):
    lines = case.code().terraform
    resources = from_hcl(lines)
    added = re.findall(r'# Add .*\n(?:#.*\n)*resource "(\w+)" "(\w+)"', "\n".join(lines))
    assert lines and bool(added) == case.kind.startswith(("add-", "schedule-", "to-provisioned", "insights"))
    for kind, name in added:
        body = resources[f"{kind}.{name}"]
        target = "_".join(["aws_appautoscaling_target.orders", *(["by_day"] if case.lane.index_name else [])])
        neighbour = TABLE if kind.endswith(("target", "insights")) else f"{target}_{case.lane.operation}"
        assert REQUIRED[kind] <= set(body) and f"${{{neighbour}." in body.get("resource_id", body.get("table_name"))
        assert ("region" in body) == case.is_global


@pytest.mark.parametrize("lane", LANES)
@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.none() | st.integers(1, 40_000), st.none() | st.integers(1, 40_000), st.integers(1, 40_000))
def test_warm_throughput_has_both_sides_and_neither_is_below_todays(lane, reads, writes, units):
    setup = setup_of("on-demand", lane)
    setup.resource.capacity = {"read": Capacity(warm=reads), "write": Capacity(warm=writes)}
    least = {"read": max(reads or 0, 12_000), "write": max(writes or 0, 4000)}
    wanted = least | {lane.operation: max(units, least[lane.operation])}
    printed = block_of(code_for(setup, [Change("", "warm", units, *lane)]).terraform, lane).get("warm_throughput")
    assert printed == (None if wanted == least else [{f"{side}_units_per_second": wanted[side] for side in wanted}])


def test_a_maximum_is_removed_with_minus_one_and_the_other_side_is_kept():
    block = block_of(Case("remove-maximum", INDEX_WRITES).code().terraform, INDEX_WRITES)
    limits = {"max_read_request_units": 500, "max_write_request_units": -1}
    assert block == {"name": INDEX, "on_demand_throughput": [limits]}


@pytest.mark.parametrize("case", [case for case in CASES if case.is_global and "on-demand" not in case.values], ids=str)
def test_one_replicas_reads_are_never_given_to_all(case):
    assert not re.search(
        r"(read_capacity|max_read_request_units) =|Take read_capacity", "\n".join(case.code().terraform)
    )


def test_new_scaling_is_not_reset_by_the_next_apply():
    resources = from_hcl(Case("schedule-a-fixed-lane", TABLE_WRITES).code().terraform)
    assert "write_capacity" in json.dumps(resources[TABLE]["lifecycle"])
    assert "min_capacity" in json.dumps(resources["aws_appautoscaling_target.orders_write"]["lifecycle"])
    assert block_of(Case("bounds", INDEX_READS).code().terraform, INDEX_READS)["read_capacity"] == 230


def test_leaving_on_demand_cannot_land_on_one_unit():
    lines = Case("to-provisioned", TABLE_WRITES).code().terraform
    assert [block_of(lines, lane)[f"{lane.operation}_capacity"] for lane in LANES] == [150] * 4
    assert "lifecycle" not in from_hcl(lines)[TABLE] and "ignore_changes" in " ".join(lines)
    with pytest.raises(ValueError, match="needs a capacity"):
        code_for(setup_of("on-demand", TABLE_WRITES), [Change("", "on-demand", False)])


def test_what_is_removed_is_named_in_every_form():
    changes = [Change("", "schedule", None, *TABLE_READS, "nightly"), Change("", "scaling-target", None, *TABLE_READS)]
    for lines in code_for(setup_of("scaled", TABLE_READS), changes):
        removals = [line for line in lines if "Remove" in line]
        assert len(removals) == 2 and "nightly" in removals[1]


@pytest.mark.parametrize("name", ['a"\nb = ${file("x")} %{if}', "x\r\n# */ ${y}\\", "ünï\u2028code: [1"])
def test_a_name_from_outside_stays_text(name):
    change = Change("", "schedule", replace(SALE, name=name), *TABLE_READS)
    code = code_for(setup_of("scaled", TABLE_READS, name="9.a-b"), [change])
    (action,) = from_hcl(code.terraform).values()
    assert set(action) == {*REQUIRED["aws_appautoscaling_scheduled_action"], "timezone", "start_time", "end_time"}
    assert not re.search(r"(?<![$%])[$%]\{", next(line for line in code.terraform if line.startswith("  name")))
    (target,) = from_yaml(code.cloudformation).values()
    assert target["Properties"]["ScheduledActions"][0]["ScheduledActionName"] == name
    assert all(len(line.splitlines()) <= 1 for line in (*code.cloudformation, *code.cdk))


def test_an_edit_names_the_resource_at_a_plans_address():
    lines = hcl.edit(
        'module.a["x.y"].aws_dynamodb_table.this["b]."]', {"global_secondary_index.write_capacity": 9}, INDEX
    )
    assert from_hcl(lines) == {
        "aws_dynamodb_table.this": {"global_secondary_index": [{"name": INDEX, "write_capacity": 9}]}
    }
