"""The CDK code is type-checked and synthesised by the real library. `make test-cdk` installs it and runs this."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from ddbdiag.iac.cloudformation import cdk
from ddbdiag.iac.cloudformation.properties import GLOBAL_TABLE, POLICY, TABLE, TARGET
from ddbdiag.model.changes import Change
from tests.iac.cases import CASES, INDEX, LANES, OTHER_REGION, REGION
from tests.iac.templates import assert_does_what_the_case_asks

FORMS = [
    (case, heading, code)
    for case in CASES
    for heading, code in re.findall(r"(?ms)^// With ([^\n]*):$(.*?)(?=^// With |\Z)", "\n".join(case.code().cdk))
]
KEY = 'partitionKey: { name: "id", type: dynamodb.AttributeType.STRING }'
MAXIMUMS = "maxReadRequestUnits: 500, maxWriteRequestUnits: 500"
WARM = "warmThroughput: { readUnitsPerSecond: 15000, writeUnitsPerSecond: 15000 }"
IMPORTS = """
import * as cdk from "aws-cdk-lib";
import * as appscaling from "aws-cdk-lib/aws-applicationautoscaling";
import * as dynamodb from "aws-cdk-lib/aws-dynamodb";
const app = new cdk.App({ outdir: "out" });
"""


def with_table(case, code):
    """Today's code, with the printed statements in place of those that they change."""
    own = f"{MAXIMUMS}, {WARM}" if case.state == "on-demand" else "readCapacity: 100, writeCapacity: 100"
    mode = "billingMode: dynamodb.BillingMode.PAY_PER_REQUEST," if case.state == "on-demand" else ""
    lines = [
        f"const yourProps = {{ {KEY}, {mode} {own} }};",
        f'const yourByDayIndex = {{ indexName: "{INDEX}", {KEY}, {own} }};',
    ]
    statements = [f"{statement};" for statement in re.sub(r"(?m)^//.*$", "", code).split(";")]
    for mark, today in (
        ("new dynamodb.Table", "const yourTable = new dynamodb.Table(this, yourId, yourProps);"),
        ("addGlobalSecondaryIndex", "yourTable.addGlobalSecondaryIndex(yourByDayIndex);"),
    ):
        lines.append(next((statement for statement in statements if mark in statement), today))
    for lane in LANES if case.state == "scaled" and case.kind != "to-on-demand" else ():
        call = f"autoScale{'GlobalSecondaryIndex' if lane.index_name else ''}{lane.operation.title()}Capacity("
        if call not in code and (case.kind, case.lane) != ("remove-scaling", lane):
            index = f'"{INDEX}", ' if lane.index_name else ""
            bounds, tracking = "{ minCapacity: 50, maxCapacity: 400 }", "{ targetUtilizationPercent: 70 }"
            lines.append(f"yourTable.{call}{index}{bounds}).scaleOnUtilization({tracking});")
    return [*lines, *(statement for statement in statements if statement not in lines)]


def with_table_v2(case, code, stack_region):
    least, most = (100, 100) if case.state == "fixed" else (50, 400)
    scaled = f"dynamodb.Capacity.autoscaled({{ minCapacity: {least}, maxCapacity: {most} }})"
    own = "readCapacity: yourReadCapacity, writeCapacity: yourWriteCapacity"
    billing = f"billing: dynamodb.Billing.provisioned({{ {own} }})"
    if case.state == "on-demand":
        own, billing = f"{MAXIMUMS}, {WARM}", f"billing: dynamodb.Billing.onDemand(yourMaximums), {WARM}"
    replica = OTHER_REGION if stack_region == REGION else REGION
    return [
        f"const yourReadCapacity = {'dynamodb.Capacity.fixed(100)' if case.state == 'fixed' else scaled};",
        f"const yourWriteCapacity = {scaled}, yourMaximums = {{ {MAXIMUMS} }};",
        f'const yourByDayIndex = {{ indexName: "{INDEX}", {KEY}, {own} }}, yourReplica = {{ region: "{replica}" }};',
        "const yourOtherIndexes: never[] = [], yourOtherReplicas: never[] = [], yourIndexOptions = {};",
        f"const yourProps = {{ {KEY}, {billing}, globalSecondaryIndexes: [yourByDayIndex],",
        f"  replicas: [{'yourReplica' if case.is_global else ''}] }};",
        code if "new dynamodb" in code else "new dynamodb.TableV2(this, yourId, yourProps);",
    ]


def stack(number, case, heading, code):
    region = OTHER_REGION if "another Region" in heading else REGION
    body = with_table(case, code) if heading == "Table" else with_table_v2(case, code, region)
    begins = f'constructor() {{ super(app, "S{number}", {{ env: {{ region: "{region}" }} }}); const yourId = "Orders";'
    return "\n".join([f"new (class extends cdk.Stack {{ {begins}", *body, "}})();"])


@pytest.fixture(scope="module")
def assembly(tmp_path_factory):
    if not (modules := os.environ.get("CDK_NODE_MODULES")):
        pytest.skip("make test-cdk runs this")
    folder = tmp_path_factory.mktemp("cdk")
    (folder / "node_modules").symlink_to(Path(modules).resolve())
    stacks = [stack(number, *form) for number, form in enumerate(FORMS)]
    (folder / "app.ts").write_text("\n".join([IMPORTS, *stacks, "app.synth();"]))
    edits = [IMPORTS, DECLARED, "class Edits extends cdk.Stack { edit() {", *plan_edits(), "} }"]
    (folder / "edits.ts").write_text("\n".join(edits))
    for command in (
        "node_modules/.bin/tsc --strict --skipLibCheck --module node16 --target es2022 app.ts edits.ts",
        "node app.js",
    ):
        done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return folder / "out"


def test_a_table_gets_both_constructs_and_a_global_table_only_table_v2():
    for case in CASES:
        constructs = {heading.partition(",")[0] for of, heading, _ in FORMS if of == case}
        assert constructs == ({"TableV2"} if case.is_global else {"Table", "TableV2"}), str(case)


def test_each_form_makes_the_change_and_no_other(assembly):
    for number, (case, heading, code) in enumerate(FORMS):
        if "remove that one too" in code.replace("\n// ", " "):
            continue  # the stack's own Region then loses its maximum as well
        resources = json.loads((assembly / f"S{number}.template.json").read_text())["Resources"]
        spreads = heading != "Table" and "another Region" not in heading
        assert_does_what_the_case_asks(case, resources, heading != "Table", spreads)


def plan_edits():
    """The lines of a plan's advice, for each place in which a setting can stand."""
    places = [(TABLE, None, setting) for setting in ("capacity", "maximum", "warm")]
    places += [(GLOBAL_TABLE, None, setting) for setting in ("capacity", "maximum", "warm", "scaling-maximum")]
    places += [(GLOBAL_TABLE, OTHER_REGION, setting) for setting in ("capacity", "maximum", "scaling-minimum")]
    places += [(TARGET, None, "scaling-maximum"), (TARGET, None, "schedule-minimum"), (POLICY, None, "scaling-target")]
    for kind, region, setting in places:
        for lane in LANES[:1] + LANES[2:3]:
            change = Change("Shop/Orders", setting, 50, *lane, name="nightly" if "schedule" in setting else "")
            yield from cdk.edit(change._replace(attribute=cdk.prop_of(setting, lane.operation)), kind, region)


DECLARED = """
declare const yourId: string, yourTable: dynamodb.Table, yourScaling: dynamodb.IScalableTableAttribute;
declare const yourProps: { partitionKey: dynamodb.Attribute }, yourByDayIndex: typeof yourProps;
declare const yourOtherIndexes: never[], yourOtherReplicas: never[], yourIndexOptions: {}, yourReplica: {};
declare const yourBilling: dynamodb.ThroughputProps, yourWarmThroughput: dynamodb.WarmThroughput;
declare const yourBounds: dynamodb.EnableScalingProps, yourTracking: dynamodb.UtilizationScalingProps;
declare const yourSchedule: appscaling.ScalingSchedule, yourAutoScaling: dynamodb.AutoscaledCapacityOptions;
"""
