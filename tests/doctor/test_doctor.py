"""Every check passes on an account that behaves as assumed, and fails on one that does not."""

import json
import time
from dataclasses import replace

import pytest

import ddbdiag
from ddbdiag.aws.calls import CALLS
from ddbdiag.collect import trail
from ddbdiag.doctor.text import paragraphs
from tests.loopback import serve
from tests.simulator import AwsError, ChangeSpec, Cloud, IndexSpec, LaneSpec, ScalingSpec, Surge, TableSpec
from tests.support import NOW, invoke, refusing, signed_in

OTHER = "444455556666"
BY_POLICY = "User: x is not authorized with an explicit deny in a service control policy"
TAGS = {"Team": "secret-team"}
CAPPED = TableSpec(
    "secret-capped", write=LaneSpec(40, (Surge(160, -130, -95),), maximum=100), on_demand=True, tags=TAGS
)
HELD_BACK = TableSpec(
    "secret-held",
    write=LaneSpec(10, (Surge(90, -150, -110),), capacity=400),
    indexes=(IndexSpec("secret-index", write=LaneSpec(capacity=20)),),
    changes=(ChangeSpec(-600, capacity=500),),
    echo="cause",
    tags=TAGS,
)
BUSY = TableSpec("secret-busy", write=LaneSpec(700, capacity=1000), insights=True, tags=TAGS)
SCALED = TableSpec("secret-scaled", read=LaneSpec(200, daily=0.5, scaling=ScalingSpec(50, 900)), tags=TAGS)
TABLES = [CAPPED, HELD_BACK, BUSY, SCALED]


def checkup_of(account=TABLES, hook=None, **settings):
    cloud = account if isinstance(account, Cloud) else Cloud(NOW, account)
    cloud.hook = hook or cloud.hook
    with signed_in(cloud) as session:
        checkup = ddbdiag.doctor(session=session, **{"owner_tag": "team", "since": "1d", **settings})
    assert not cloud.writes and not cloud.sns_messages
    return checkup


def by_id(*arguments, **settings):
    return {check.id: check for check in checkup_of(*arguments, **settings).checks}


def editing(name, edit):
    def hook(call, answer):
        reply = answer()
        if call.name == name:
            edit(reply, call.params)
        return reply

    return hook


def with_series(metric, values, index=...):
    """A hook that gives a metric, on one index or on any, the values that `values(old)` returns."""

    def edit(reply, request):
        for query, result in zip(request["MetricDataQueries"], reply["MetricDataResults"], strict=False):
            named = query.get("MetricStat", {}).get("Metric", {})
            dimensions = {one["Name"]: one["Value"] for one in named.get("Dimensions", ())}
            if named.get("MetricName") == metric and index in (..., dimensions.get("GlobalSecondaryIndexName")):
                result["Values"] = values(result["Values"])
                result["Timestamps"] = result["Timestamps"][len(result["Timestamps"]) - len(result["Values"]) :]

    return editing("GetMetricData", edit)


def test_a_sound_account_passes_every_check_that_it_can_try():
    untried = {name: check.message for name, check in by_id().items() if check.outcome != "ok"}
    assert untried.keys() == {"failed-conditions"}, untried


def test_an_empty_region_is_named_and_settles_no_assumption_about_tables():
    checkup = checkup_of([])
    passed = {check.id for check in checkup.checks if check.outcome != "unknown" and check.kind != "permission"}
    assert passed <= {"account-gauges", "prices"}
    said = str(paragraphs(checkup))
    assert "There is no table here" in said and "In 111122223333 us-east-1: 0 problems" in said


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.action)
def test_each_missing_permission_is_named_with_what_is_lost(call):
    hook = refusing(call.action.partition(":")[2])
    checks = by_id([replace(BUSY, write=LaneSpec(5))], hook, tables=[BUSY.name], organization_role="reader")
    assert call.action in checks[call.action].message and call.purpose in checks[call.action].message
    assert checks[call.action].outcome == ("unknown" if call.optional else "problem")
    assert {name for name, check in checks.items() if check.outcome == "problem"} <= {call.action}


def test_a_service_control_policy_is_told_from_a_missing_grant():
    def hook(call, answer):
        if call.name == "DescribeScalingPolicies":
            raise AwsError("AccessDeniedException", BY_POLICY)
        return refusing("DescribeScheduledActions")(call, answer)

    checks = by_id([CAPPED], hook)
    by_policy, missing = (
        checks[f"application-autoscaling:Describe{kind}"].message for kind in ("ScalingPolicies", "ScheduledActions")
    )
    assert "service control policy" in by_policy and "iam-policy" not in by_policy and "iam-policy" in missing


def test_without_metrics_nothing_that_needs_them_is_ok():
    checks = by_id(hook=refusing("GetMetricData"))
    passed = {name for name, check in checks.items() if check.outcome != "unknown" and check.kind != "permission"}
    assert passed == {"owner-tag", "cloudtrail-lookup", "hot-key-report", "prices"}


def test_one_table_that_cannot_be_described_is_a_problem():
    def hook(call, answer):
        return (refusing("DescribeTable") if call.params.get("TableName") == SCALED.name else pass_on)(call, answer)

    pass_on = refusing()
    checks = by_id(hook=hook)
    assert checks["all-tables"].outcome == "problem" and SCALED.name in checks["all-tables"].message
    assert checks["contributor-insights"].outcome == "unknown" and checks["per-cause-events"].outcome == "ok"
    assert "left unread" in checks["failed-conditions"].message


def test_the_spending_limit_is_not_called_a_missing_permission():
    checks = by_id([CAPPED], max_cost=0)
    assert "--max-cost" in checks["cloudwatch:GetMetricData"].message
    assert not any(check.outcome == "problem" for check in checks.values())


def test_a_call_that_the_sample_has_made_is_not_tried_again():
    cloud = Cloud(NOW, [BUSY])
    assert by_id(cloud)["dynamodb:ListTables"].outcome == "ok"
    assert {cloud.calls["dynamodb", name] for name in ("ListTables", "DescribeTable", "ListContributorInsights")} == {1}


def test_cloudtrail_is_left_alone_if_the_settings_say_so():
    cloud = Cloud(NOW, [HELD_BACK])
    assert by_id(cloud, cloudtrail=False)["cloudtrail-lookup"].outcome == "unknown"
    assert not cloud.calls["cloudtrail", "LookupEvents"]


def test_each_account_is_tried_and_progress_is_shown(caplog):
    caplog.set_level("DEBUG", "ddbdiag")
    cloud, steps = Cloud(NOW, [BUSY]), []
    cloud.add([BUSY], account=OTHER)
    cloud.add(account="777788889999").external_id = "another"
    checks = checkup_of(cloud, organization_role="reader", progress=steps.append).checks
    (refused,) = (check for check in checks if check.outcome == "problem")
    assert refused.account == "777788889999" and "sts:AssumeRole" in refused.message
    assert "does not trust the caller" in refused.message
    assert {check.account for check in checks if check.id == "dynamodb:ListTables"} == {cloud.account, OTHER}
    assert f"{OTHER} us-east-1 dynamodb:ListTables" in caplog.text
    assert steps[-1] == "Checked 2 of 2 accounts and Regions"


def test_the_text_says_once_what_many_places_share_and_names_where_a_problem_is():
    cloud, regions = Cloud(NOW, [BUSY]), ["us-east-1", "us-east-2", "us-west-2", "eu-west-1"]
    cloud.add([replace(BUSY, insights=False)], region="eu-west-1")
    said = [line for _, line in paragraphs(checkup_of(cloud, regions=regions))]
    assert sum(line.startswith("back-pressure in 4 accounts and Regions:") for line in said) == 1
    assert any(line.startswith(f"contributor-insights in {cloud.account} eu-west-1: A hot key") for line in said)


def relabel(reply, request):
    for result in reply["MetricDataResults"] if "Expression" in request["MetricDataQueries"][0] else ():
        result["Label"] = f"TableName={result['Label']}"


def lose_rows(reply, request):
    if "Expression" in request["MetricDataQueries"][0]:
        del reply["MetricDataResults"][:1]


def refuse_a_day(_reply, request):
    if request["EndTime"] - request["StartTime"] > 12 * 3600:
        raise AwsError("InvalidParameterValue", "The span is too long.")


def lose_keys(reply, _request):
    for contributor in reply["Contributors"]:
        del contributor["Keys"]


@pytest.mark.parametrize(
    ("check", "hook"),
    [
        ("account-gauges", with_series("AccountMaxTableLevelWrites", lambda _: [])),
        ("idle-zeros", with_series("ConsumedReadCapacityUnits", lambda old: old[15:] if len(old) > 50 else old)),
        ("per-cause-events", with_series("WriteMaxOnDemandThroughputThrottleEvents", lambda _: [])),
        ("per-cause-events", with_series("WriteMaxOnDemandThroughputThrottleEvents", lambda old: [2 * n for n in old])),
        (
            "back-pressure",
            with_series("WriteProvisionedThroughputThrottleEvents", lambda old: [5 * n for n in old], None),
        ),
        ("on-demand-maximum", with_series("OnDemandMaxWriteRequestUnits", lambda _: [])),
        ("metrics-insights", editing("GetMetricData", relabel)),
        ("metrics-insights", editing("GetMetricData", lose_rows)),
        ("cloudtrail-lookup", editing("LookupEvents", lambda reply, _: reply["Events"].clear())),
        ("replay", with_series("ProvisionedWriteCapacityUnits", lambda old: [2 * n for n in old])),
        ("prices", editing("GetProducts", lambda reply, _: reply["PriceList"].clear())),
        ("hot-key-report", editing("GetInsightRuleReport", refuse_a_day)),
        ("hot-key-report", editing("GetInsightRuleReport", lose_keys)),
    ],
)
def test_an_account_that_breaks_an_assumption_is_told(check, hook):
    shown_by = {"back-pressure": HELD_BACK, "cloudtrail-lookup": HELD_BACK, "replay": HELD_BACK, "hot-key-report": BUSY}
    found = by_id([shown_by.get(check, CAPPED)], hook)[check]
    assert found.outcome == "problem", found.message


def test_the_replay_does_not_fit_a_table_that_throttles_below_its_capacity():
    table = TableSpec("orders", write=LaneSpec(20, (Surge(100, -150, -90, "stray"),), capacity=500))
    check = by_id([table])["replay"]
    assert (check.outcome, check.figures["throttled_replayed"]) == ("problem", 0)


def test_the_replay_follows_auto_scaling_and_leaves_a_hot_key_out():
    hot = TableSpec("hot", write=LaneSpec(50, (Surge(1800, -150, -90, "hot"),), capacity=5000))
    check = by_id([hot, SCALED])["replay"]
    assert check.outcome == "ok" and SCALED.name in check.message and check.figures["capacity_seen"] > 200


def test_a_slow_cloudtrail_is_a_problem(monkeypatch):
    monkeypatch.setattr(trail, "MAX_SECONDS", -1)
    assert "took longer" in by_id([HELD_BACK])["cloudtrail-lookup"].message


@pytest.mark.parametrize(("successful", "outcome"), [(700, "ok"), (1000, "problem"), (850, "unknown")])
def test_whether_failed_conditions_count_as_successful_calls(successful, outcome):
    counts = {"ConditionalCheckFailedRequests": 300, "ConsumedWriteCapacityUnits": 1001, "PutItem": successful}

    def hook(call, answer):
        reply = answer()
        if call.params.get("MetricName") in counts:
            reply = {"Metrics": [{"Dimensions": [{"Name": "TableName", "Value": BUSY.name}]}]}
        for query, result in zip(
            call.params.get("MetricDataQueries", ()), reply.get("MetricDataResults", ()), strict=False
        ):
            metric = query.get("MetricStat", {}).get("Metric", {})
            for name in counts.keys() & {
                metric.get("MetricName"),
                *(one["Value"] for one in metric.get("Dimensions", ())),
            }:
                result["Timestamps"], result["Values"] = [NOW // 60 * 60 - 600], [counts[name]]
        return reply

    assert by_id([BUSY], hook)["failed-conditions"].outcome == outcome


def test_busy_resources_without_insights_and_tables_without_owners_are_named():
    indexed = replace(BUSY, name="indexed", indexes=(IndexSpec("by-day", write=LaneSpec(capacity=1000)),), tags={})
    checks = by_id([indexed, BUSY, CAPPED])
    assert "on indexed/by-day;" in checks["contributor-insights"].message
    assert "$0.50" in checks["contributor-insights"].message
    assert "missing from indexed," in checks["owner-tag"].message
    assert checks["contributor-insights"].outcome == checks["owner-tag"].outcome == "problem"


def test_a_table_with_a_short_hot_key_needs_insights_though_its_hours_are_quiet():
    table = TableSpec("flash", write=LaneSpec(5, (Surge(1800, -150, -142, "hot"),), capacity=5000))
    assert "could not be named on flash" in by_id([table])["contributor-insights"].message


def test_a_large_account_is_sampled_for_about_a_cent():
    quiet = [TableSpec(f"quiet-{n}", write=LaneSpec(5, capacity=10)) for n in range(300)]
    troubled = [replace(table, name=f"{table.name}-{n}") for table in (CAPPED, HELD_BACK) for n in range(10)]
    cloud = Cloud(NOW, [*quiet, *troubled, replace(BUSY, name="zebra", insights=False)])
    checks = by_id(cloud)
    assert cloud.billed_metrics < 1000 and checks["per-cause-events"].outcome == "ok"
    assert "zebra among the largest" in checks["contributor-insights"].message


def test_the_command_exits_3_on_a_problem_and_shares_no_name(monkeypatch):
    cloud = Cloud(time.time(), [CAPPED, BUSY])
    with serve(cloud) as environment:
        monkeypatch.setenv("AWS_ENDPOINT_URL", environment["AWS_ENDPOINT_URL"])
        sound = invoke("doctor", "--since", "1d", "--fail-on", "info")
        assert sound.exit_code == 0 and sound.stderr == "ddbdiag: --fail-on has no effect on doctor.\n"
        cloud.hook = refusing("DescribeScalableTargets")
        plain, shared, as_json = (invoke("doctor", *words) for words in ([], ["--share"], ["--share", "--format=json"]))
    assert plain.exit_code == shared.exit_code == 3 and "secret-" in plain.output
    assert "problem application-autoscaling:DescribeScalableTargets" in shared.output
    assert json.loads(as_json.stdout)["versions"]["ddbdiag"] == ddbdiag.__version__
    for name in ("secret", "customer#", cloud.account, cloud.region):
        assert name not in shared.output + as_json.output
