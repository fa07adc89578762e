"""The code that real remedies give, and the code that keeps a fix that was made by hand."""

import re

import pytest
from msgspec.structs import replace

from ddbdiag.iac.code import code_to_keep
from ddbdiag.model.trail import Actor, RecordedChange, Trail
from tests.iac.cases import LANES, setup_of
from tests.iac.parsing import from_hcl, from_yaml
from tests.simulator import IndexSpec, LaneSpec, ScalingSpec, Surge, TableSpec
from tests.support import diagnosis_of, drawn

SHORT = LaneSpec(50, (Surge(200, -50),), capacity=100)
TABLES = [
    TableSpec("plain", write=SHORT),
    TableSpec("indexed", indexes=(IndexSpec("by-day", read=SHORT),)),
    TableSpec("global", SHORT, SHORT, replicas=("eu-west-1",), indexes=(IndexSpec("by-day", read=SHORT),)),
    TableSpec("scaled", write=LaneSpec(50, (Surge(400, -50),), scaling=ScalingSpec(50, 200))),
    TableSpec("capped", write=LaneSpec(50, (Surge(200, -50),), maximum=100), on_demand=True, replicas=("eu-west-1",)),
    drawn("nightly_job").table,
]
WRITES = LANES[1]


def numbers(lines):
    return set(re.findall(r"(?:: | = |\()(\d+)\b", "\n".join(lines)))


def test_every_form_of_a_remedy_parses_and_has_the_numbers_of_its_commands():
    remedies = [
        remedy for incident in diagnosis_of(TABLES).incidents for remedy in incident.remedies if remedy.commands
    ]
    assert len({remedy.id for remedy in remedies}) >= 6
    for remedy in remedies:
        from_hcl(remedy.terraform)
        assert remedy.terraform and remedy.cloudformation and remedy.cdk, remedy.id
        assert numbers(remedy.terraform) <= set(re.findall(r"\d+", " ".join(remedy.commands))), remedy.terraform
        if from_yaml(remedy.cloudformation):
            assert numbers(remedy.terraform) <= numbers(remedy.cloudformation) <= numbers(remedy.cdk), remedy.id


def after(state, setting, value, via="terraform"):
    change = RecordedChange(1000, Actor("role", "deploy", via), setting, value, operation="write")
    return setup_of(state, WRITES, trail=Trail(2000, [change]))


@pytest.mark.parametrize(
    ("state", "setting", "deployed", "line"),
    [
        ("fixed", "capacity", 5, "write_capacity = 100"),
        ("scaled", "capacity", 5, "ignore_changes = [read_capacity, write_capacity]"),
        ("scaled", "scaling-maximum", 60, "max_capacity = 400"),
        ("scaled", "scaling-removed", 1, "# Add the scaling policy for writes on orders."),
        ("on-demand", "maximum", 20, "max_write_request_units = 500"),
        ("on-demand", "capacity", 5, 'billing_mode = "PAY_PER_REQUEST"'),
    ],
)
def test_a_fix_by_hand_is_kept_from_the_next_deployment(state, setting, deployed, line):
    code = code_to_keep(after(state, setting, deployed))
    assert line in map(str.strip, code.terraform) and from_yaml(code.cloudformation) and code.cdk


def test_scaling_that_was_added_by_hand_is_new_to_the_code():
    setup = after("scaled", "capacity", 5)
    setup.table.scaling = [replace(scaling, created=1500) for scaling in setup.table.scaling]
    assert from_hcl(code_to_keep(setup).terraform)["aws_appautoscaling_target.orders_write"]["service_namespace"]


@pytest.mark.parametrize(("deployed", "via"), [(100, "terraform"), (5, "console")])
def test_there_is_no_code_to_keep_where_no_deployment_differs_from_today(deployed, via):
    assert not any(code_to_keep(after("fixed", "capacity", deployed, via)))
