"""What an update of a CloudFormation stack does to its tables."""

from datetime import UTC

import pytest

from ddbdiag.report import markdown
from ddbdiag.report.verdict import passing_line
from tests.iac.parsing import from_yaml
from tests.plan.plans import REGION, check, scaled, writing
from tests.plan.stacks import (
    auto_scaled,
    capped,
    deployed,
    global_table,
    index,
    key,
    resource,
    scaling,
    table,
    template,
    units,
    update,
)
from tests.plan.test_places import WEST
from tests.simulator import Cloud, LaneSpec, TableSpec
from tests.support import NOW

FIXED, ON_DEMAND, SCALED = writing("orders", 60), writing("orders", 60, None), scaled("orders", 260, daily=0.5)
INDEXED = writing("orders", 60, indexed=True, index_reads=20)
RETAINED = {"DeletionPolicy": "Retain"}
HERE = {REGION: {}}
NIGHT = {"ScheduledActionName": "night", "Schedule": "cron(0 1 * * ? *)", "ScalableTargetAction": {"MaxCapacity": 20}}
IMPORTED = {"Fn::ImportValue": "shared"}


def simple(**properties):
    return resource("AWS::Serverless::SimpleTable", {"PrimaryKey": {"Name": "pk", "Type": "String"}} | properties)


def seeded(seed):
    reads = {REGION: {"ReadProvisionedThroughputSettings": {"ReadCapacityUnits": 50}}}
    return global_table(reads, BillingMode="PROVISIONED", **auto_scaled("Write", 100, SeedCapacity=seed))


def with_new_index(least, **more):
    return global_table(
        {REGION: {"ReadProvisionedThroughputSettings": {"ReadCapacityUnits": 100}}},
        "S/T",
        GlobalSecondaryIndexes=[index(writes=0) | auto_scaled("Write", least, **more)] if least else [],
        **auto_scaled("Write"),
    )


HARMFUL = {
    "any edit of a target sends its bounds": (
        SCALED,
        template(table(), scaling(5, 90)),
        template(table(), scaling(5, 90, RoleARN="role")),
        "plan-throttles",
        "MaxCapacity",
    ),
    "a new index ignores its seed": (
        SCALED,
        template(with_new_index(0)),
        template(with_new_index(1, SeedCapacity=900)),
        "plan-starves-index",
        "...yourAutoScaling, minCapacity: ",
    ),
    "cut": (FIXED, template(table()), template(table(10)), "plan-throttles", "WriteCapacityUnits to"),
    "default": (ON_DEMAND, template(table(0)), template(table(5, 5, path="S/T")), "plan-throttles", "CDK's default"),
    "maximum": (
        ON_DEMAND,
        template(table(0)),
        template(table(0, OnDemandThroughput={"MaxWriteRequestUnits": 20})),
        "plan-throttles",
        "MaxWriteRequestUnits to",
    ),
    "reads send the writes": (
        SCALED,
        template(table(5), scaling()),
        template(table(5, 200), scaling()),
        "plan-resets-capacity",
        "may send both",
    ),
    "bound": (SCALED, template(table(), scaling()), template(table(), scaling(5, 90)), "plan-throttles", "MaxCapacity"),
    "schedule": (
        SCALED,
        template(table(), scaling()),
        template(table(), scaling(ScheduledActions=[NIGHT])),
        "plan-throttles",
        'ScheduledActionName: "night"',
    ),
    "no scaling": (SCALED, template(table(), scaling()), template(table()), "plan-stops-scaling", "WriteCapacityUnits"),
    "renamed target": (
        SCALED,
        template(table(), scaling()),
        template(table(), scaling(name="Other")),
        "plan-loses-scaling",
        "logical id of Writes",
    ),
    "new index": (FIXED, template(table()), template(table(indexes=[index(writes=5)])), "plan-starves-index", "by-day"),
    "no index": (INDEXED, template(table(indexes=[index()])), template(table()), "plan-deletes-index", "by-day"),
    "no table": (FIXED, template(table(more=RETAINED)), template(), "plan-deletes-table", "lets go of"),
    "condition": (
        FIXED,
        template(table()),
        template(table(more={"Condition": "No"}), Conditions={"No": {"Fn::Equals": [1, 2]}}),
        "plan-deletes-table",
        "deletes the table",
    ),
    "key": (FIXED, template(table()), template(table(KeySchema=key("id"))), "plan-replaces-table", "KeySchema"),
    "logical id": (
        FIXED,
        template(table(path="S/A"), scaling()),
        template(None, {"New": table(path="S/B")} | scaling(name="Other", of="New")),
        "plan-replaces-table",
        'overrideLogicalId("Orders")',
    ),
    "fixed name": (
        FIXED,
        template(table(TableName="orders")),
        template(table(TableName="orders", KeySchema=key("id"))),
        "plan-deploy-fails",
        "name is taken",
    ),
    "index key": (
        INDEXED,
        template(table(indexes=[index()])),
        template(table(indexes=[index(KeySchema=key("id"))])),
        "plan-deploy-fails",
        "cannot change",
    ),
    "two indexes": (
        FIXED,
        template(table()),
        template(table(indexes=[index(), index("other")])),
        "plan-deploy-fails",
        "only one index",
    ),
    "no capacity": (
        ON_DEMAND,
        template(table(0)),
        template(table(0, BillingMode="PROVISIONED")),
        "plan-deploy-fails",
        "need a capacity",
    ),
    "type": (ON_DEMAND, template(table(0)), template(global_table(HERE)), "plan-deploy-fails", "its type"),
    "SAM, as it is deployed": (
        ON_DEMAND,
        template(table(0, AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}])),
        template(simple(**units(5, 5)), Transform="AWS::Serverless-2016-10-31"),
        "plan-throttles",
        "AWS::Serverless::SimpleTable",
    ),
    "global maximum": (
        ON_DEMAND,
        template(global_table(HERE, **units(writes=0))),
        template(global_table(HERE, "S/T", **units(writes=0), **capped("Write", 20))),
        "plan-throttles",
        "Billing.onDemand",
    ),
    "seed": (ON_DEMAND, template(global_table(HERE, **units(writes=0))), template(seeded(2)), "plan-throttles", "Seed"),
}
REFUSED = {
    "above the maximum": (SCALED, template(table(), scaling()), template(table(), scaling(2000))),
    "no target above": (SCALED, template(table(), scaling()), template(table(), scaling(900, percent=95))),
    "take no provisioned": (FIXED, template(table()), template(table(BillingMode="PAY_PER_REQUEST"))),
    "needs a seed": (ON_DEMAND, template(global_table(HERE, **units(writes=0))), template(seeded(None))),
    "before it and after": (SCALED, template(seeded(None)), template(global_table(HERE, **units(writes=0)))),
    "registered already": (SCALED, template(table()), template(table(), scaling())),
    "exists already": (FIXED, template(), template(None, {"New": table(1, TableName="orders")})),
}
NOT_JUDGED = {
    "longer scale-out cooldown of Orders": (
        SCALED,
        template(seeded(5)),
        template(seeded(5)).replace('"TargetValue"', '"ScaleOutCooldown": 900, "TargetValue"'),
    ),
    "longer scale-out cooldown of WritesPolicy": (
        SCALED,
        template(table(), scaling()),
        template(table(), scaling()).replace('"TargetValue"', '"ScaleOutCooldown": 900, "TargetValue"'),
    ),
    "writes on orders, where auto scaling stops": (
        scaled("orders", 260),
        template(table(), scaling()),
        template(table()),
    ),
    f"reads of the new replica of orders in {WEST}": (
        ON_DEMAND,
        *(template(global_table(HERE | more, **units(writes=0))) for more in ({}, {WEST: capped("Read", 20)})),
    ),
}
HARMLESS = {
    "tags on a scaled table": (SCALED, template(table(5), scaling()), template(table(5, Tags=[{}]), scaling())),
    "text for a number": (SCALED, template(table(5)), template(table("5", "100"))),
    "a higher bound": (SCALED, template(table(5), scaling()), template(table(5), scaling(5, 2000))),
    "a seed without a switch": (SCALED, template(seeded(400)), template(seeded(2))),
    "the same import": (FIXED, template(table(TableName=IMPORTED)), template(table(90, TableName=IMPORTED))),
    "another service": (FIXED, template(), template(None, scaling(ScalableDimension="ecs:service:DesiredCount"))),
    "a new table's scaling": (FIXED, template(), template(None, {"New": table(1)} | scaling(1, 2, of="New"))),
    "a new table that may not come": (
        FIXED,
        template(),
        template(None, {"New": table(more={"Condition": "Big"})}, Conditions={"Big": {"Fn::Equals": [IMPORTED, "x"]}}),
    ),
    "retained scaling": (
        SCALED,
        template(table(), {name: part | RETAINED for name, part in scaling().items()}),
        template(table()),
    ),
}
AMPLIFY = "Custom::AmplifyDynamoDBTable"
UNKNOWABLE = {
    "import": template(table(IMPORTED)),
    "dynamic reference": template(table("{{resolve:ssm:writes}}")),
    "attribute": template(table({"Fn::GetAtt": ["Sizer", "Writes"]})),
    "variable": template(table({"Fn::Sub": "${Nowhere}"})),
    "missing mapping": template(table({"Fn::FindInMap": ["Sizes", "prod", "Writes"]})),
    "malformed": template(table({"Fn::Select": 5})),
    "new parameter": template(table({"Ref": "Writes"}), Parameters={"Writes": {"Type": "Number"}}),
    "branch": template(table({"Fn::If": ["Big", 100, 1]}), Conditions={"Big": {"Fn::Equals": [IMPORTED, "x"]}}),
    "condition": template(table(more={"Condition": "Big"}), Conditions={"Big": {"Fn::Equals": [IMPORTED, "x"]}}),
    "name": template(table(TableName=IMPORTED)),
    "indexes": template(table(GlobalSecondaryIndexes=IMPORTED)),
    "included properties": template(table(**{"Fn::Transform": {"Name": "AWS::Include"}})),
    "target's table": template(table(), scaling(ResourceId=IMPORTED)),
    "macro": template(table(), Transform=["Sizer"]),
    "loop": template(None, {"Fn::ForEach::Tables": ["Name", ["Orders"], {"${Name}": table(1)}]}),
    "nested": template(table(), {"Data": resource("AWS::CloudFormation::Stack", {"TemplateURL": "https://x.invalid"})}),
    "stack set": template(table(), {"Fleet": resource("AWS::CloudFormation::StackSet", {})}),
    "Amplify": template(resource(AMPLIFY, {"billingMode": "PROVISIONED"})),
    "SDK call": template(table(), {"Call": resource("Custom::AWS", {"Update": '{"action": "updateTable"}'})}),
}


@pytest.mark.parametrize("name", HARMFUL)
def test_harm_is_found_and_told_in_the_tools_words(name):
    spec, before, after, cause, words = HARMFUL[name]
    audit = update([spec], before, after)
    comment = markdown.render(audit, UTC)
    assert {risk.cause for risk in audit.risks if risk.severity != "info"} == {cause} and not audit.gaps
    assert words in comment and "ignore_changes" not in comment


@pytest.mark.parametrize("words", REFUSED)
def test_a_deploy_that_would_fail_is_no_pass(words):
    spec, before, after = REFUSED[words]
    (risk,) = update([spec], before, after).risks
    assert risk.cause == "plan-deploy-fails" and words in risk.headline


@pytest.mark.parametrize("words", NOT_JUDGED)
def test_the_passing_line_names_what_no_replay_shows(words):
    spec, before, after = NOT_JUDGED[words]
    assert words in passing_line(update([spec], before, after))


def test_a_table_that_is_retained_is_still_paid_for():
    (risk,) = update([FIXED], template(table(more=RETAINED)), template()).risks
    assert not risk.plan.usd_a_month and risk.plan.planned.startswith("kept")


@pytest.mark.parametrize("name", HARMLESS)
def test_only_the_difference_between_the_templates_counts(name):
    spec, before, after = HARMLESS[name]
    assert passing_line(update([spec], before, after))


@pytest.mark.parametrize("name", UNKNOWABLE)
def test_what_cannot_be_known_is_a_gap(name):
    audit = update([FIXED], template(table()), UNKNOWABLE[name])
    assert audit.verdict == "incomplete" and not audit.risks


def test_a_finding_points_at_its_construct_and_its_advice_passes():
    (risk,) = update([FIXED], template(table()), template(table(10, path="Shop/Orders"))).risks
    advised = from_yaml(risk.remedies[0].cloudformation)["Orders"]["Properties"]["ProvisionedThroughput"]
    assert (
        risk.address == "Shop/Orders" and f"writeCapacity: {advised['WriteCapacityUnits']}" in risk.remedies[0].cdk[1]
    )
    assert passing_line(update([FIXED], template(table()), template(table(advised["WriteCapacityUnits"]))))


def test_a_capacity_for_a_table_that_was_switched_by_hand_is_a_gap():
    assert update([ON_DEMAND], template(table()), template(table(10))).verdict == "incomplete"


def test_the_passing_line_names_what_cloudformation_may_not_do():
    capped_at = table(0, OnDemandThroughput={"MaxWriteRequestUnits": 90})
    cooled = table(0, WarmThroughput={"WriteUnitsPerSecond": 10})
    line = passing_line(update([writing("orders", 60, None, maximum=90)], template(capped_at), template(cooled)))
    assert "really clears the maximum" in line and "warm throughput for orders that is below" in line


def replicated():
    cloud = Cloud(NOW)
    for region, other, reads in ((REGION, WEST, 200), (WEST, REGION, 40)):
        cloud.add([TableSpec("orders", LaneSpec(reads), LaneSpec(5), True, replicas=(other,))], region=region)
    return cloud


@pytest.mark.parametrize(("most", "regions"), [(100, []), (20, [WEST])])
def test_a_replicas_reads_are_its_own(most, regions):
    before, after = (global_table(HERE | {WEST: own}, **units(writes=0)) for own in ({}, capped("Read", most)))
    audit = update(replicated(), template(before), template(after))
    assert [risk.region for risk in audit.risks] == regions and not audit.gaps


def cdk_replica(**more):
    return {"Replica": resource("Custom::DynamoDBReplica", {"TableName": {"Ref": "Orders"}, "Region": WEST} | more)}


@pytest.mark.parametrize(
    ("before", "after", "causes"),
    [
        (template(table(0), cdk_replica()), template(table(0)), ["plan-removes-replica"]),
        (template(table(0), cdk_replica(SkipReplicaDeletion=True)), template(table(0)), []),
        (
            template(global_table(HERE | {WEST: {}}, **units(writes=0))),
            template(global_table(HERE, **units(writes=0))),
            ["plan-removes-replica"],
        ),
    ],
)
def test_a_replica_that_goes_is_judged_in_its_region(before, after, causes):
    audit = update(replicated(), before, after)
    assert [risk.cause for risk in audit.risks if risk.region == WEST] == causes and not audit.gaps


def test_a_stack_that_is_not_deployed_is_noted_but_its_scaling_of_other_tables_is_judged():
    new = check([SCALED], template(table()).encode(), stack="Shop")
    assert "stack Shop, which is not deployed" in passing_line(new) and new.plan.new_tables == ["Orders"]
    bounded = template(None, scaling(5, 90, ResourceId="table/orders"))
    assert check(deployed([SCALED], "{}"), bounded.encode(), stack="Other").verdict == "at-risk"
