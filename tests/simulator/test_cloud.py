import json
import socket
import subprocess
import sys

import pytest
from botocore.exceptions import ClientError

from ddbdiag.simulator.spec import DAY
from tests.loopback import serve
from tests.simulator import (
    AwsError,
    Call,
    ChangeSpec,
    Cloud,
    IndexSpec,
    LaneSpec,
    ScalingSpec,
    Surge,
    TableSpec,
    session,
    showcase,
)

NOW = 1_800_000_000
BUSY = TableSpec(
    "busy", write=LaneSpec(50, (Surge(900, -30),), capacity=100), indexes=(IndexSpec("by-day", fanout=0.01),)
)
SQL = 'SELECT SUM(WriteThrottleEvents) FROM SCHEMA("AWS/DynamoDB", TableName) GROUP BY TableName ORDER BY SUM() DESC'


def query(metric, period=60, statistic="Sum", name="q", **dimensions):
    where = [{"Name": key, "Value": value} for key, value in ({"TableName": "busy"} | dimensions).items()]
    described = {"Namespace": "AWS/DynamoDB", "MetricName": metric, "Dimensions": where}
    return {"Id": name, "MetricStat": {"Metric": described, "Period": period, "Stat": statistic}}


def reader(cloud):
    client = session(cloud).create_client("cloudwatch")

    def read(*queries, minutes=60, **more):
        window = {"StartTime": cloud.now - 60 * minutes, "EndTime": cloud.now}
        return client.get_metric_data(MetricDataQueries=queries, **window, **more)

    return read


def values(reply):
    return reply["MetricDataResults"][0]["Values"]


def test_the_session_ignores_the_users_settings_and_opens_no_socket(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "missing")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_RETRY_MODE", "nonsense")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("opened a socket"))
    assert "orders" in session(showcase(NOW)).create_client("dynamodb").list_tables()["TableNames"]


def test_series_are_late_sparse_or_five_minutely():
    read = reader(Cloud(NOW, [BUSY]))
    assert len(values(read(query("ConsumedWriteCapacityUnits")))) == 58
    assert len(values(read(query("WriteThrottleEvents")))) == 28
    assert values(read(query("ProvisionedWriteCapacityUnits", statistic="Maximum"))) == [100] * 12
    assert values(read(query("WriteThrottleEvents", GlobalSecondaryIndexName="by-day"))) == []
    requests = values(read(query("ThrottledRequests", 3600, Operation="PutItem")))
    assert requests == pytest.approx([sum(values(read(query("WriteThrottleEvents"))))], abs=30)


def test_pages_count_empty_slots_and_add_up():
    cloud = Cloud(NOW, [BUSY])
    read, pages, token = reader(cloud), [], {}
    while not pages or token:
        reply = read(query("WriteThrottleEvents"), MaxDatapoints=10, **token)
        pages.append(values(reply))
        token = {"NextToken": reply["NextToken"]} if "NextToken" in reply else {}
    assert ([len(page) for page in pages], cloud.slots, cloud.billed_metrics) == ([8, 10, 10, 0, 0, 0], 60, 6)
    assert [value for page in pages for value in page] == values(read(query("WriteThrottleEvents")))


def test_old_minutes_are_gone_and_too_many_queries_are_refused():
    read = reader(Cloud(NOW, [BUSY]))
    assert not values(read(query("WriteThrottleEvents"), minutes=16 * DAY))
    assert values(read(query("WriteThrottleEvents", 300), minutes=16 * DAY))
    with pytest.raises(ClientError, match="500"):
        read(*(query("WriteThrottleEvents", name=f"q{n}") for n in range(501)))


def test_indexes_learn_of_a_first_throttle_late():
    cloud = Cloud(NOW, [TableSpec("busy", write=LaneSpec(0, (Surge(900, -3),), capacity=1))])
    read, client = reader(cloud), session(cloud).create_client("cloudwatch")
    seen = []
    for _ in range(3):
        selected = read({"Id": "q", "Expression": SQL, "Period": 60})
        listed = client.list_metrics(MetricName="WriteThrottleEvents")["Metrics"]
        seen.append((bool(values(read(query("WriteThrottleEvents")))), bool(values(selected)), bool(listed)))
        cloud.advance(10)
    assert seen == [(True, False, False), (True, True, False), (True, True, True)]
    assert selected["MetricDataResults"][0]["Label"] == "1 - busy"


def test_settings_follow_the_clock():
    cloud = Cloud(NOW, [TableSpec("busy", changes=(ChangeSpec(5, on_demand=True, maximum=70),), deleted=20)])
    client = session(cloud).create_client("dynamodb")
    assert "BillingModeSummary" not in client.describe_table(TableName="busy")["Table"]
    cloud.advance(10)
    assert client.describe_table(TableName="busy")["Table"]["OnDemandThroughput"] == {"MaxWriteRequestUnits": 70}
    cloud.advance(20)
    assert client.list_tables()["TableNames"] == []


def test_scaling_is_described_in_pages():
    lane = LaneSpec(50, (Surge(900, -90),), scaling=ScalingSpec(50, 300))
    client = session(Cloud(NOW, [TableSpec(f"t-{n}", write=lane) for n in range(12)])).create_client(
        "application-autoscaling"
    )
    pages = client.get_paginator("describe_scaling_policies").paginate(ServiceNamespace="dynamodb")
    assert [len(page["ScalingPolicies"]) for page in pages] == [10, 2]
    activities = client.describe_scaling_activities(
        ServiceNamespace="dynamodb", ResourceId="table/t-3", IncludeNotScaledActivities=True
    )["ScalingActivities"]
    assert activities[0]["NotScaledReasons"][0]["Code"] == "AlreadyAtMaxCapacity"
    assert activities[1]["Description"] == "Setting write capacity units to 300."


def test_contributor_insights_ranks_the_hot_key_at_its_limit():
    aws = session(showcase(NOW))
    described = aws.create_client("dynamodb").describe_contributor_insights(TableName="checkout-sessions")
    report = aws.create_client("cloudwatch").get_insight_rule_report(
        RuleName=described["ContributorInsightsRuleList"][0], StartTime=NOW - 600, EndTime=NOW, Period=60
    )
    assert {point["ApproximateValue"] for point in report["Contributors"][0]["Datapoints"]} == {180_000}


def test_a_role_reaches_another_account_in_any_partition():
    cloud = Cloud(NOW, region="cn-north-1")
    cloud.add([BUSY], account="444455556666")
    aws = session(cloud)
    sts = aws.create_client("sts")
    keys = sts.assume_role(RoleArn="arn:aws-cn:iam::444455556666:role/reader", RoleSessionName="test")["Credentials"]
    client = aws.create_client("dynamodb", aws_access_key_id=keys["AccessKeyId"], aws_secret_access_key="simulated")
    assert client.describe_table(TableName="busy")["Table"]["TableArn"].startswith(
        "arn:aws-cn:dynamodb:cn-north-1:4444"
    )
    assert len(aws.create_client("organizations").list_accounts()["Accounts"]) == 2
    with pytest.raises(ClientError, match="AccessDenied"):
        sts.assume_role(RoleArn="arn:aws-cn:iam::999999999999:role/reader", RoleSessionName="test")


@pytest.mark.parametrize(("service", "method"), [("cloudwatch", "list_metrics"), ("ec2", "describe_regions")])
def test_a_hook_can_refuse_a_call(service, method):
    def refuse(call, answer):
        raise AwsError("AccessDenied", "Not today.", 403)

    cloud = Cloud(NOW)
    cloud.hook = refuse
    with pytest.raises(ClientError, match=r"\(AccessDenied\).*Not today"):
        getattr(session(cloud).create_client(service), method)()


def test_the_aws_cli_writes_over_loopback():
    cloud = Cloud(NOW, [BUSY])
    caps = {"MaxWriteRequestUnits": -1}
    command = ["dynamodb", "update-table", "--table-name", "busy", "--on-demand-throughput", json.dumps(caps)]
    with serve(cloud) as environment:
        subprocess.run([sys.executable, "-m", "awscli", *command], env=environment, check=True)
    assert [call.params for call in cloud.writes] == [{"TableName": "busy", "OnDemandThroughput": caps}]


def test_the_datapoint_quota_refuses_a_request_over_what_is_left():
    cloud = Cloud(NOW)
    with serve(cloud, quota=True):
        call = Call("cloudwatch", "GetMetricData", cloud.account, cloud.region, {"StartTime": NOW})
        cloud.meter(call, 100_000)
        with pytest.raises(AwsError, match="Rate exceeded"):
            cloud.meter(call, 180_001)
