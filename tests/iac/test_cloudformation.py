"""Each change is merged into its table's template as a reader would merge it, and the result is read and linted."""

import json

import pytest
from cfnlint.api import lint

from ddbdiag.iac.code import code_for
from ddbdiag.model.changes import Change
from tests.iac.cases import CASES, LANES, OTHER_REGION, REGION, setup_of
from tests.iac.parsing import from_yaml
from tests.iac.templates import assert_does_what_the_case_asks, settings_in, template_today

KEYS = ("IndexName", "Region", "ScheduledActionName")


def merged(old, new):
    if isinstance(new, dict):
        whole = (old or {}) | {key: value and merged((old or {}).get(key), value) for key, value in new.items()}
        return {key: value for key, value in whole.items() if value is not None}
    if isinstance(new, list):
        items = {_name(item): item for item in old or ()}
        return list((items | {_name(item): merged(items.get(_name(item)), item) for item in new}).values())
    return new


def _name(item):
    return next(item[key] for key in KEYS if key in item)


def without_provisioning(part):
    if isinstance(part, dict):
        kept = (key for key in part if not key.endswith("ProvisionedThroughputSettings"))
        return {key: without_provisioning(part[key]) for key in kept}
    return [without_provisioning(item) for item in part] if isinstance(part, list) else part


def pasted(case, name="Orders"):
    lines, today = case.code(name).cloudformation, template_today(case, name)
    if any("Remove every ReadProvisionedThroughputSettings" in line for line in lines):
        today = without_provisioning(today)
    return merged(today, from_yaml(lines))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_it_makes_the_change_and_no_other(case):
    resources = pasted(case)
    assert_does_what_the_case_asks(case, resources, case.is_global)
    if case.is_global and case.lane.operation == "read" and not {"on-demand", "warm"} & set(case.values):
        assert settings_in(resources, OTHER_REGION) == settings_in(template_today(case, "Orders"), OTHER_REGION)


def test_cfn_lint_accepts_every_result():
    resources = {}
    for number, case in enumerate(CASES):
        printed, whole = from_yaml(case.code(f"T{number}").cloudformation), pasted(case, f"T{number}")
        neighbours = json.dumps([whole[name] for name in printed])
        resources |= {name: whole[name] for name in whole if name in printed or name in neighbours}
    faults = lint(json.dumps({"Resources": resources}), regions=[REGION])
    assert len({resource["Type"] for resource in resources.values()}) == 4
    assert not [fault for fault in faults if fault.rule.id.startswith("E")]


@pytest.mark.parametrize("case", [case for case in CASES if case.is_global], ids=str)
def test_a_list_of_replicas_leaves_none_out_and_nothing_stands_beside_a_global_table(case):
    for resource in from_yaml(case.code().cloudformation).values():
        assert resource["Type"] == "AWS::DynamoDB::GlobalTable"
        if replicas := resource["Properties"].get("Replicas"):
            assert {replica["Region"] for replica in replicas} == {REGION, OTHER_REGION}


def test_both_capacities_are_given_since_both_are_sent():
    code = code_for(setup_of("fixed", LANES[1]), [Change("", "capacity", 230, *LANES[1])])
    given = from_yaml(code.cloudformation)["OrdersTable"]["Properties"]
    assert given == {"ProvisionedThroughput": {"ReadCapacityUnits": 100, "WriteCapacityUnits": 230}}


def test_leaving_on_demand_seeds_a_global_tables_scaling():
    case = next(case for case in CASES if case == ("to-provisioned", LANES[0], True))
    text = json.dumps(from_yaml(case.code().cloudformation))
    assert text.count('"SeedCapacity": 150') == text.count("CapacityAutoScalingSettings") == 4


def test_the_tables_own_logical_id_is_used_where_its_tags_give_it():
    setup = setup_of("fixed", LANES[1], tags={"aws:cloudformation:logical-id": "ordersA9B65338"})
    assert list(from_yaml(code_for(setup, [Change("", "capacity", 230, *LANES[1])]).cloudformation)) == [
        "ordersA9B65338"
    ]
