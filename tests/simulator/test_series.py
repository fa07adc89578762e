import pytest

from tests.simulator import CallerSpec, Cloud, LaneSpec, QueueSpec, Surge, TableSpec, TroubleSpec, session, simulate
from tests.simulator.test_cloud import BUSY, NOW, SQL, query, reader, values


def latest(table):
    """A function that gives a metric's newest published minute, which is minute -3."""
    read = reader(Cloud(NOW, [table]))

    def value(metric, statistic="Sum", **dimensions):
        return next(iter(values(read(query(metric, statistic=statistic, **dimensions), minutes=3))), 0)

    return value


def test_metrics_follow_the_mix_of_callers():
    scan = CallerSpec("scan", QueueSpec(3000), surges=(Surge(2000, -30),), api="Scan", units=128, items=40)
    table = TableSpec("busy", LaneSpec(capacity=1000, callers=(CallerSpec("app", rate=400, units=0.5), scan)))
    value, run = latest(table), simulate(table)
    calls = {}
    for name, api, units in (("app", "GetItem", 0.5), ("scan", "Scan", 128)):
        work = run.work(None, "read", (-3, -2), name)
        calls[api] = value("SuccessfulRequestLatency", "SampleCount", Operation=api)
        assert calls[api] == pytest.approx(work.served[0] / units, abs=1)
        assert value("ThrottledRequests", Operation=api) == pytest.approx(work.refused[0] / units, abs=1)
    throttled = sum(value("ThrottledRequests", Operation=api) for api in calls)
    assert value("ReadThrottleEvents") == pytest.approx(throttled, abs=2)
    total, average, least, most = (
        value("ConsumedReadCapacityUnits", statistic) for statistic in ("Sum", "Average", "Minimum", "Maximum")
    )
    assert (total, least, most) == pytest.approx((60_000, 0.5, 128), abs=0.5)
    assert average == pytest.approx(total / sum(calls.values()), rel=0.001)
    assert value("ReturnedItemCount", Operation="Scan") == 40 * calls["Scan"]
    assert not value("ReturnedItemCount", Operation="GetItem")


@pytest.mark.parametrize(("sample", "costliest"), [("call", 50), ("item", 2)])
def test_a_batch_succeeds_if_one_item_does(sample, costliest):
    job = CallerSpec("job", QueueSpec(1000), surges=(Surge(900, -30),), units=2, batch=25, sample=sample)
    value = latest(TableSpec("busy", write=LaneSpec(capacity=500, callers=(job,))))
    assert value("WriteThrottleEvents") == 60 * 250
    assert value("SuccessfulRequestLatency", "SampleCount", Operation="BatchWriteItem") == 60 * 20
    assert not value("ThrottledRequests", Operation="BatchWriteItem")
    assert value("ConsumedWriteCapacityUnits", "Maximum") == costliest


def test_contributor_insights_names_each_hot_key():
    tenants = CallerSpec("tenants", surges=(Surge(5000, -20),), kind="hot", keys=3)
    aws = session(Cloud(NOW, [TableSpec("busy", write=LaneSpec(90, capacity=9000, callers=(tenants,)), insights=True)]))
    rules = aws.create_client("dynamodb").describe_contributor_insights(TableName="busy")["ContributorInsightsRuleList"]
    report = aws.create_client("cloudwatch").get_insight_rule_report(
        RuleName=rules[0], StartTime=NOW - 600, EndTime=NOW, Period=60
    )
    assert [each["Datapoints"][0]["ApproximateValue"] == 180_000 for each in report["Contributors"]].count(True) == 3


def test_other_troubles_show_over_their_span_only():
    troubles = (
        TroubleSpec("system-errors", 30, -20, -10),
        TroubleSpec("latency", 90, -20, -10, api="GetItem"),
        TroubleSpec("transaction-conflicts", 12, -20, -15),
        TroubleSpec("replication-lag", 45_000, -20, -10),
    )
    table = TableSpec("busy", LaneSpec(50), LaneSpec(50), replicas=("us-east-1", "eu-west-1"), troubles=troubles)
    read = reader(Cloud(NOW, [table]))

    def series(metric, statistic="Average", **dimensions):
        return values(read(query(metric, statistic=statistic, **dimensions), minutes=25, ScanBy="TimestampAscending"))

    assert series("SystemErrors", "Sum", Operation="PutItem") == [30] * 10
    assert series("TransactionConflict", "Sum") == [12] * 5
    assert series("SuccessfulRequestLatency", Operation="GetItem") == [4] * 5 + [90] * 10 + [4] * 8
    assert set(series("SuccessfulRequestLatency", Operation="PutItem")) == {4}
    assert series("ReplicationLatency", ReceivingRegion="eu-west-1") == [700, 45_000, 45_000, 700, 700]
    assert not series("ReplicationLatency", ReceivingRegion="us-east-1")


def test_cloudwatch_can_fall_silent_and_catch_up():
    cloud = Cloud(NOW, [BUSY])
    read = reader(cloud)
    queries = query("WriteThrottleEvents"), {"Id": "q", "Expression": SQL, "Period": 60}
    cloud.stop_publishing(-20)
    assert [len(values(read(each))) for each in queries] == [10, 10]
    assert len(values(read(query("ConsumedWriteCapacityUnits")))) == 40
    cloud.stop_publishing()
    assert [len(values(read(each))) for each in queries] == [28, 28]
