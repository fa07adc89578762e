"""The code that a remedy gives, held against CloudFormation's own schemas."""

import re

import pytest
import yaml
from cfnlint.api import lint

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


@pytest.fixture(scope="module")
def remedies():
    return [(incident, it) for incident in diagnosis_of(TABLES).incidents for it in incident.remedies if it.commands]


def test_cloudformation_knows_every_property_and_a_new_resource_is_whole(remedies):
    resources = {}
    for _, remedy in remedies:
        for verb, kind, body in re.findall(r"# (Add|In) (AWS::[\w:]+).*\n([^#]*)", "\n".join(remedy.cloudformation)):
            resources[f"{verb}{len(resources)}"] = {"Type": kind, "Properties": yaml.safe_load(body)}
    faults = lint(yaml.safe_dump({"Resources": resources}), regions=["us-east-1"])
    wrong = [
        it
        for it in faults
        if it.rule.id in ("E3002", "E3012", "E3030") or (it.path[1][:3], it.rule.id[0]) == ("Add", "E")
    ]
    assert len({it["Type"] for it in resources.values()}) == 4 and any(name[:3] == "Add" for name in resources)
    assert not wrong


def test_terraform_gets_the_commands_values_and_never_a_replicas_reads(remedies):
    for incident, remedy in remedies:
        code = "\n".join(line for line in remedy.terraform if not line.startswith("#"))
        assert remedy.terraform[0].startswith("# ") and code.count("{") == code.count("}")
        assert all(value in " ".join(remedy.commands) for value in re.findall(r'= "?([^"\n]+)', code)), code
        assert incident.table != "global" or not re.search(r"\bread_capacity =", code)
