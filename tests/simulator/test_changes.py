"""Changes of settings: how writes act on a table, and what CloudTrail records of them."""

import json

import pytest
from botocore.exceptions import ClientError

from tests.simulator import (
    USER_AGENTS,
    CallerSpec,
    ChangeSpec,
    Cloud,
    IndexSpec,
    LaneSpec,
    ScalingSpec,
    Surge,
    TableSpec,
    TrailNoiseSpec,
    session,
    simulate,
    with_writes,
)

NOW = 1_800_000_000
ARN = "arn:aws:dynamodb:us-east-1:111122223333:table/busy"
TARGET = {
    "ServiceNamespace": "dynamodb",
    "ResourceId": "table/busy",
    "ScalableDimension": "dynamodb:table:WriteCapacityUnits",
}
APP = CallerSpec("app", rate=50, surges=(Surge(850, -60),), roughness=0.05)
CAPPED = TableSpec("busy", write=LaneSpec(scaling=ScalingSpec(50, 300), callers=(APP,)))
FIXED = CAPPED.with_lane(None, "write", scaling=None, capacity=300)
RAISE = {"TableName": "busy", "ProvisionedThroughput": {"ReadCapacityUnits": 5, "WriteCapacityUnits": 1500}}
SCHEDULE = {"ScheduledActionName": "up", "Schedule": "cron(2 8 * * ? *)", "ScalableTargetAction": {"MinCapacity": 1500}}


def live(table):
    cloud = Cloud(NOW, [table])
    cloud.apply_writes()
    return cloud, session(cloud).create_client("dynamodb"), session(cloud).create_client("application-autoscaling")


def trail(cloud):
    """A function that gives the records found by one attribute."""
    paginator = session(cloud).create_client("cloudtrail").get_paginator("lookup_events")

    def lookup(key, value, **more):
        pages = paginator.paginate(LookupAttributes=[{"AttributeKey": key, "AttributeValue": value}], **more)
        return [json.loads(event["CloudTrailEvent"]) for page in pages for event in page["Events"]]

    return lookup


@pytest.mark.parametrize(
    ("table", "fix"),
    [
        (FIXED, lambda dynamodb, _: dynamodb.update_table(**RAISE)),
        (FIXED, lambda dynamodb, _: dynamodb.update_table(TableName=ARN, BillingMode="PAY_PER_REQUEST")),
        (CAPPED, lambda _, scaling: scaling.register_scalable_target(**TARGET, MaxCapacity=3000)),
        (CAPPED, lambda _, scaling: scaling.put_scheduled_action(**TARGET, **SCHEDULE)),
    ],
)
def test_a_fix_ends_the_throttling_from_then_on_and_leaves_the_past(table, fix):
    cloud, *clients = live(table)
    cloud.advance(1)
    fix(*clients)
    before, after = (simulate(each, 60).limiters[None, "write"].events[None] for each in (table, cloud.table("busy")))
    assert max(before) == 59 and 0 <= max(after) < 30
    assert [after[minute] for minute in range(-30, 1)] == [before[minute] for minute in range(-30, 1)]
    assert simulate(with_writes(table, cloud.writes, NOW), 60).limiters[None, "write"].refused.get(59) is None


def test_writes_build_on_each_other_and_show_in_descriptions():
    cloud, dynamodb, scaling = live(FIXED)
    policy = {"PolicyName": "p", "TargetTrackingScalingPolicyConfiguration": {"TargetValue": 50}}
    scaling.register_scalable_target(**TARGET, MinCapacity=1000, MaxCapacity=1200)
    scaling.put_scaling_policy(**TARGET, **policy)
    cloud.advance(15)
    assert dynamodb.describe_table(TableName="busy")["Table"]["ProvisionedThroughput"]["WriteCapacityUnits"] == 1200
    scaling.deregister_scalable_target(**TARGET)
    cloud.advance(5)
    assert not scaling.describe_scalable_targets(ServiceNamespace="dynamodb")["ScalableTargets"]
    records = trail(cloud)("EventSource", "autoscaling.amazonaws.com")
    names = ["DeregisterScalableTarget", "PutScalingPolicy", "RegisterScalableTarget"]
    assert [record["eventName"] for record in records] == names
    assert records[2]["requestParameters"]["maxCapacity"] == 1200 and "resources" not in records[2]


def test_writes_that_aws_would_refuse_are_refused():
    cloud, dynamodb, scaling = live(FIXED)
    with pytest.raises(ClientError, match="ResourceNotFoundException"):
        dynamodb.update_table(**RAISE | {"TableName": "other"})
    with pytest.raises(ClientError, match="ObjectNotFoundException"):
        scaling.put_scheduled_action(**TARGET, **SCHEDULE)
    with pytest.raises(ClientError, match="ValidationException"):
        scaling.register_scalable_target(**TARGET, MinCapacity=9, MaxCapacity=5)
    assert cloud.table("busy") == FIXED and not cloud.writes


def test_a_cut_is_filed_under_name_arn_and_id_with_the_old_capacity_in_the_response():
    cut = ChangeSpec(-30, capacity=40, role="ci", session="run-17", user_agent=USER_AGENTS["terraform"])
    cloud = Cloud(NOW, [TableSpec("busy", LaneSpec(capacity=200), LaneSpec(capacity=900), changes=(cut,))])
    lookup = trail(cloud)
    (record,) = lookup("ResourceName", ARN, StartTime=NOW - 1800, EndTime=NOW - 1800)
    described = record["responseElements"]["tableDescription"]
    assert lookup("ResourceName", "busy") == lookup("ResourceName", described["tableId"]) == [record]
    assert not lookup("ResourceName", "bus")
    assert record["requestParameters"] == {
        "tableName": "busy",
        "billingMode": "PROVISIONED",
        "provisionedThroughput": {"readCapacityUnits": 200, "writeCapacityUnits": 40},
    }
    assert described["provisionedThroughput"]["writeCapacityUnits"] == 900
    assert record["userIdentity"]["arn"].endswith("assumed-role/ci/run-17")
    assert record["userIdentity"]["accessKeyId"] and record["sourceIPAddress"].startswith("192.0.2.")


def test_each_step_of_auto_scaling_and_a_new_index_leave_a_record():
    table = TableSpec("busy", write=CAPPED.write, indexes=(IndexSpec("new", backfill=(-170, -160), fanout=0.01),))
    *steps, created = trail(Cloud(NOW, [table]))("ResourceName", ARN)
    assert created["requestParameters"]["globalSecondaryIndexUpdates"][0]["create"]["indexName"] == "new"
    asked = [step["requestParameters"]["provisionedThroughput"]["writeCapacityUnits"] for step in steps]
    assert asked[::-1] == [
        step.capacity for step in simulate(table).limiters[None, "write"].activities if step.outcome == "done"
    ]
    assert {step["userIdentity"]["invokedBy"] for step in steps} == {"dynamodb.application-autoscaling.amazonaws.com"}


def test_a_failed_step_is_filed_under_the_name_only():
    lookup = trail(Cloud(NOW, [CAPPED.with_lane(None, "write", scaling=ScalingSpec(100, 3000, failing=True))]))
    assert {record["errorCode"] for record in lookup("ResourceName", "busy")} == {"LimitExceededException"}
    assert not lookup("ResourceName", ARN)


def test_a_record_comes_late_and_noise_fills_pages_newest_first():
    cloud, dynamodb, _ = live(FIXED)
    cloud.trail_noise.append(TrailNoiseSpec(120, -11, -10, table="busy"))
    lookup = trail(cloud)
    dynamodb.update_table(**RAISE)
    cloud.advance(1)
    assert not lookup("ResourceName", ARN)
    cloud.advance(1)
    records = lookup("ResourceName", "busy")
    assert cloud.calls["cloudtrail", "LookupEvents"] == 1 + 3
    assert len({record["eventID"] for record in records}) == 121
    assert [each["eventTime"] for each in records] == sorted((each["eventTime"] for each in records), reverse=True)
    assert lookup("ResourceName", ARN) == lookup("ReadOnly", "false") == records[:1]
    both = [{"AttributeKey": key, "AttributeValue": "busy"} for key in ("ResourceName", "Username")]
    with pytest.raises(ClientError, match="InvalidLookupAttributesException"):
        session(cloud).create_client("cloudtrail").lookup_events(LookupAttributes=both)
