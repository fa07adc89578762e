"""Which tables are read, where, and what is a gap."""

import gzip
import json
from dataclasses import replace

import pytest

from ddbdiag import api
from tests.plan.plans import (
    ACCOUNT,
    INDEX,
    POLICY,
    SCHEDULE,
    TABLE,
    TARGET,
    UNKNOWN,
    change,
    check,
    index,
    index_resource,
    maximum,
    plan,
    policy,
    scaled,
    schedule,
    table,
    target,
    updated,
    writing,
)
from tests.plan.scaling_cases import night_job
from tests.simulator import AwsError, ChangeSpec, Cloud, Surge
from tests.support import NOW, audit_of, diagnosis_of

OTHER, WEST = "444455556666", "us-west-2"
CUT = {"write_capacity": 10}
ORDERS = [writing("orders", 60)]


def found(audit):
    return [(risk.account, risk.region, risk.cause, risk.address) for risk in audit.risks]


def refusing(tables, refuse):
    cloud = Cloud(NOW, tables)
    cloud.hook = lambda call, answer: refuse(call, answer) or answer()
    return cloud


def test_reads_only_what_the_plan_touches_in_its_own_region():
    cloud = Cloud(NOW, [writing("orders", 1), writing("busy", 99), writing("tagged", 99)])
    cloud.add(ORDERS, region=WEST)
    west = change(TABLE, 'this["a.b"]', table("orders", region=WEST), CUT, module="module.west[0].")
    audit = check(cloud, plan(west, updated("busy"), updated("tagged", tags={"a": "b"})), regions=["us-east-1"])
    assert found(audit) == [(ACCOUNT, WEST, "plan-throttles", 'module.west[0].aws_dynamodb_table.this["a.b"]')]
    assert cloud.calls["dynamodb", "DescribeTable"] == 1 and not cloud.calls["dynamodb", "ListTables"]
    assert audit.plan.tables == 1 and not cloud.writes


def test_a_raise_reads_no_minutes():
    cloud = Cloud(NOW, ORDERS)
    assert check(cloud, plan(updated("orders", write_capacity=200))).verdict == "no-risk"
    assert cloud.slots < 2 * 1440 + 500  # of which the check of publishing takes two days' worth


def test_another_account_is_a_gap_until_a_role_enters_it():
    cloud = Cloud(NOW, [writing("orders", 1)])
    cloud.add(ORDERS, account=OTHER)
    document = plan(change(TABLE, "orders", table("orders", account=OTHER), CUT))
    audit = check(cloud, document)
    assert (audit.verdict, audit.risks) == ("incomplete", []) and OTHER in audit.gaps[0].why
    roles = [f"arn:aws:iam::{account}:role/reader" for account in (OTHER, "777788889999")]
    audit = check(cloud, document, role_arns=roles)
    assert found(audit) == [(OTHER, "us-east-1", "plan-throttles", f"{TABLE}.orders")] and audit.complete


def declared(address, provider="aws", **references):
    expressions = {name: {"references": [source]} for name, source in references.items()}
    return {"address": address, "provider_config_key": provider, "expressions": expressions}


def test_a_new_resource_is_where_its_provider_has_made_others():
    cloud = Cloud(NOW, [scaled("orders", 1)])
    cloud.add([scaled("orders", 260)], region=WEST)
    queue = change("aws_sqs_queue", "jobs", {"arn": f"arn:aws:sqs:{WEST}:{ACCOUNT}:jobs"}, {})
    changes = [updated("orders"), queue, change(TARGET, "new", None, target("orders", most=30))]
    resources = [declared(f"{TABLE}.orders"), *(declared(it["address"], "aws.west") for it in changes[1:])]
    audit = check(cloud, plan(changes, configuration={"root_module": {"resources": resources}}))
    assert found(audit) == [(ACCOUNT, WEST, "plan-throttles", f"{TARGET}.new")]


def test_without_an_arn_the_region_is_the_providers_or_has_to_be_given():
    tables, new = [scaled("orders", 260)], change(TARGET, "new", None, target("orders", most=30))
    configuration = {
        "provider_config": {"aws": {"expressions": {"region": {"constant_value": "us-east-1"}}}},
        "root_module": {"resources": [declared(new["address"])]},
    }
    assert "--region" in check(tables, plan(new)).gaps[0].why
    assert check(tables, plan(new), regions=["us-east-1"]).verdict == "at-risk"
    assert check(tables, plan(new, configuration=configuration)).verdict == "at-risk"


def test_scaling_for_a_new_table_is_followed_through_modules_and_is_no_gap():
    unknown = {"resource_id": UNKNOWN}
    changes = [
        change(TABLE, "this[0]", None, table("fresh", arn=UNKNOWN) | {"name": UNKNOWN}, module="module.table."),
        change(TARGET, 'this["w"]', None, target("x") | unknown, module="module.scaling."),
        change(POLICY, 'this["w"]', None, policy("x") | unknown, module="module.scaling."),
    ]
    scaling = [
        declared(f"{TARGET}.this", resource_id="var.table"),
        declared(f"{POLICY}.this", resource_id="each.value.resource_id")
        | {"for_each_expression": {"references": [f"{TARGET}.this"]}},
    ]
    calls = {
        "table": {"module": {"outputs": {"id": {"expression": {"references": [f"{TABLE}.this[0].id"]}}}}},
        "scaling": declared("", table="module.table.id") | {"module": {"resources": scaling}},
    }
    cloud = Cloud(NOW)
    audit = check(cloud, plan(changes, configuration={"root_module": {"module_calls": calls}}))
    assert (audit.verdict, audit.plan.new_tables) == ("no-tables", [changes[0]["address"]]) and not cloud.calls
    assert "not judged" in audit.notes[0]
    assert [gap.kind for gap in check(cloud, plan(changes)).gaps] == ["plan-unknown"] * 2


def test_a_new_policy_takes_its_table_from_its_own_new_target():
    changes = [
        entry
        for name in ("orders", "carts")
        for entry in (
            updated(name),
            change(TARGET, f'all["{name}"]', None, target(name, most=1000 if name == "carts" else 200)),
            change(POLICY, f'all["{name}"]', None, policy(name) | {"resource_id": UNKNOWN}),
        )
    ]
    resources = [declared(f"{TABLE}.orders"), declared(f"{TARGET}.all")]
    resources.append(declared(f"{POLICY}.all", resource_id=f"{TARGET}.all"))
    document = plan(changes, configuration={"root_module": {"resources": resources}})
    audit = check([writing("orders", 10), writing("carts", 10)], document)
    assert audit.complete and audit.plan.usd_a_month < -70  # both scale in


def global_table(west_reads):
    cloud, home = Cloud(NOW), writing("orders", 60, None)
    cloud.add([replace(home, replicas=(WEST,))])
    cloud.add([replace(home, replicas=("us-east-1",)).with_lane(None, "read", rate=west_reads)], region=WEST)
    return cloud, table("orders", None, replica=[{"region_name": WEST}])


def test_a_global_tables_reads_are_judged_in_every_region_and_its_writes_once():
    cloud, before = global_table(west_reads=500)
    caps = [{"max_read_request_units": 100, "max_write_request_units": 10}]
    audit = check(cloud, plan(change(TABLE, "orders", before, {"on_demand_throughput": caps})))
    assert {(risk.region, risk.operation) for risk in audit.risks} == {("us-east-1", "write"), (WEST, "read")}
    assert audit.complete
    switch = {"billing_mode": "PROVISIONED", "read_capacity": 900, "write_capacity": 200}
    assert check(cloud, plan(change(TABLE, "orders", before, switch))).verdict == "no-risk"


@pytest.mark.parametrize(("reads", "severity"), [(500, "critical"), (0, "warning")])
@pytest.mark.parametrize("inline", [True, False])
def test_a_replica_that_goes(reads, severity, inline):
    cloud, before = global_table(reads)
    replica = {"global_table_arn": before["arn"], "arn": table("orders", region=WEST)["arn"]}
    entry = (
        change(TABLE, "orders", before, {"replica": []}) if inline else change(f"{TABLE}_replica", "a", replica, None)
    )
    audit = check(cloud, plan(entry))
    assert [(it.region, it.cause, it.severity) for it in audit.risks] == [(WEST, "plan-removes-replica", severity)]
    assert audit.plan.usd_a_month == pytest.approx(-3600 * 730e-6 * (60 * 0.625 + reads * 0.125), rel=0.03)


def test_a_replica_that_cannot_be_read_is_a_gap():
    cloud, before = global_table(0)
    document = plan(change(TABLE, "orders", before, {"billing_mode": "PROVISIONED", "write_capacity": 200}))
    assert [(gap.kind, gap.region) for gap in check(cloud, document, exclude=[WEST]).gaps] == [("plan-table", WEST)]


MONTHLY = schedule("orders", "close", "cron(0 1 28 * ? *)", 900)
AWSCC = {"table_name": "orders", "provisioned_throughput": {"write_capacity_units": 100}, "tags": []}
STACK = {"template_body": "Type: AWS::DynamoDB::Table", "parameters": {"Writes": "100"}}
UNREADABLE = [
    change("awscc_dynamodb_table", "a", AWSCC, {"provisioned_throughput": {"write_capacity_units": 1}}),
    change("awscc_dynamodb_table", "a", AWSCC, {"provisioned_throughput": UNKNOWN}),
    change("awscc_dynamodb_global_table", "a", AWSCC, None),
    change("awscc_applicationautoscaling_scalable_target", "a", None, target("orders")),
    change("aws_dynamodb_global_table", "a", None, {"name": "orders"}),
    change("aws_cloudcontrolapi_resource", "a", {"type_name": "AWS::DynamoDB::Table"}, {"desired_state": "{}"}),
    change("aws_cloudformation_stack", "a", STACK, {"parameters": {"Writes": "1"}}),
]
HOT_KEY = writing("orders", 50, None, surges=(Surge(1800, -900, -870, kind="hot"),))


@pytest.mark.parametrize(
    ("spec", "document", "kind"),
    [
        (None, plan(updated("orders", write_capacity=UNKNOWN)), "plan-unknown"),
        (None, plan(updated("orders", write_capacity="plenty")), "plan-unknown"),
        (None, plan(updated("orders", billing_mode=UNKNOWN)), "plan-unknown"),
        (None, plan(updated("orders", global_secondary_index=UNKNOWN)), "plan-unknown"),
        (None, plan(updated("orders", global_secondary_index=[index(UNKNOWN)])), "plan-unknown"),
        (None, plan(updated("orders", global_secondary_index=[index(capacity=UNKNOWN)])), "plan-unknown"),
        (None, plan(updated("orders", replica=UNKNOWN)), "plan-unknown"),
        (writing("orders", 60, None), plan(updated("orders", None, on_demand_throughput=UNKNOWN)), "plan-unknown"),
        (None, plan(updated("orders"), change(TARGET, "a", None, target("orders", UNKNOWN))), "plan-unknown"),
        (None, plan(updated("orders"), change(SCHEDULE, "a", None, MONTHLY | {"schedule": "cron(x)"})), "plan-unknown"),
        (None, plan(updated("orders"), change(SCHEDULE, "a", None, MONTHLY | {"end_time": UNKNOWN})), "plan-unknown"),
        (None, plan(updated("absent", **CUT)), "plan-table"),
        (None, plan(change(INDEX, "a", index_resource("orders", 9), index_resource("orders", 8))), "plan-table"),
        (None, plan(errored=True), "plan-partial"),
        *((None, plan(entry), "plan-partial") for entry in UNREADABLE),
        (None, plan(deferred_changes=[{"resource_change": updated("orders", **CUT)}]), "plan-partial"),
        (None, plan(change(TABLE, "orders", table("orders"), CUT, ["transmute"])), "plan-partial"),
        (scaled("orders", 60), plan(updated("orders"), change(SCHEDULE, "a", MONTHLY, None)), "plan-replay"),
        (HOT_KEY, plan(updated("orders", None, on_demand_throughput=maximum(2000))), "plan-replay"),
    ],
)
def test_what_cannot_be_judged_is_never_a_pass(spec, document, kind):
    audit = check([spec] if spec else ORDERS, document)
    assert (audit.verdict, {gap.kind for gap in audit.gaps}) == ("incomplete", {kind})


def test_unknown_values_that_set_no_limit_are_no_gap():
    idle = {"warm_throughput": UNKNOWN, "on_demand_throughput": UNKNOWN, "tags": UNKNOWN}
    other_service = change(TARGET, "ecs", None, {"service_namespace": "ecs", "resource_id": UNKNOWN})
    assert check(ORDERS, plan(updated("orders", write_capacity=200, **idle), other_service)).verdict == "no-risk"


def test_an_unreadable_resource_that_changes_no_limit_is_no_gap():
    changes = [
        change("awscc_dynamodb_table", "same", AWSCC, {}),
        change("awscc_dynamodb_table", "tagged", AWSCC, {"tags": [{"key": "a"}]}),
        change("awscc_dynamodb_table", "new", None, AWSCC),
        change("aws_cloudformation_stack", "queue", {"template_body": "Type: AWS::SQS::Queue"}, None),
    ]
    audit = check(ORDERS, plan(changes))
    assert (audit.gaps, audit.plan.new_tables) == ([], ["awscc_dynamodb_table.new"])


def test_a_schedule_outside_the_plan_is_replayed_or_else_a_gap():
    spec, _ = night_job("orders", {})
    document = plan(updated("orders"), change(TARGET, "a", target("orders"), {"max_capacity": 900}))
    assert check([spec], document).verdict == "no-risk"

    def garble(call, answer):
        if call.name == "DescribeScheduledActions":
            return {"ScheduledActions": [row | {"Schedule": "cron(x)"} for row in answer()["ScheduledActions"]]}
        return None

    assert {gap.kind for gap in check(refusing([spec], garble), document).gaps} == {"plan-replay"}


def test_a_limit_inside_the_range_of_a_throttled_demand_is_not_passed():
    spec = replace(
        writing("orders", 2, 20, surges=(Surge(300, -900, -870),)), changes=(ChangeSpec(-60, capacity=2000),)
    )
    (incident,) = diagnosis_of([spec], (-1000, 0)).incidents
    high = int(incident.demand.high)
    inside, above = (check([spec], plan(updated("orders", 2000, write_capacity=it))) for it in (high - 1, 2 * high))
    assert (inside.verdict, above.verdict) == ("incomplete", "no-risk")


def test_a_young_table_is_a_gap_where_its_traffic_decides():
    tables, cut = [replace(writing("orders", 1), created=-120)], plan(updated("orders", **CUT))
    raised = plan(updated("orders", write_capacity=200))
    for audit in (check(tables, cut), check(tables, raised, expect=2)):
        assert not audit.complete and "2 hours of traffic" in audit.gaps[0].why
    assert check(tables, raised).complete and check(tables, cut, since="2h").complete


def test_an_errored_plan_still_shows_its_harm():
    audit = check(ORDERS, plan(updated("orders", **CUT), errored=True))
    assert (audit.verdict, audit.complete) == ("at-risk", False)


def test_empty_minutes_are_no_pass():
    def empty(call, answer):
        if call.name == "GetMetricData" and call.params["MetricDataQueries"][0]["MetricStat"]["Period"] == 60:
            reply = answer()
            rows = reply["MetricDataResults"]
            return reply | {"MetricDataResults": [*rows[:-1], rows[-1] | {"Values": [], "Timestamps": []}]}
        return None

    audit = check(refusing(ORDERS, empty), plan(updated("orders", write_capacity=90)))
    assert "peak-minutes" in {gap.kind for gap in audit.gaps}


def test_without_auto_scalings_answer_the_plan_stands_in_and_it_is_a_gap():
    def deny(call, _):
        if call.service == "application-autoscaling":
            raise AwsError("AccessDeniedException", "No.", 403)

    changes = [updated("orders"), change(POLICY, "a", policy("orders"), {})]
    changes.append(change(TARGET, "a", target("orders"), {"max_capacity": 30}))
    audit = check(refusing([scaled("orders", 260)], deny), plan(changes))
    assert [gap.kind for gap in audit.gaps] == ["scaling"] and "70%" in audit.risks[0].plan.today


def test_tables_narrow_it_only_when_they_are_given(tmp_path):
    document = plan(updated("orders", **CUT))
    (config := tmp_path / "ddbdiag.toml").write_text('tables = ["carts"]')
    assert check(ORDERS, document, config=config).verdict == "at-risk"
    assert check(ORDERS, document, exclude=["ord*"]).plan.excluded_tables == 1


def test_a_snapshot_judges_only_what_it_holds(tmp_path):
    def again(folder, *changes):
        return api.audit(from_snapshot=next((tmp_path / folder).glob("*.gz")), plan=plan(*changes))

    live = check(ORDERS, plan(updated("orders", **CUT)), out="plan")
    assert again("plan", updated("orders", **CUT)).risks == live.risks
    assert again("plan", updated("orders", write_capacity=90)).verdict == "no-risk"
    assert again("plan", updated("carts", **CUT)).verdict == "incomplete"
    audit_of(ORDERS, 1.1, out="plain", since="2d")
    assert again("plain", updated("orders", write_capacity=90)).verdict == "incomplete"
    assert again("plain", updated("orders", **CUT)).verdict == "at-risk"


def test_a_snapshots_warning_is_a_gap(tmp_path):
    document = plan(updated("orders", write_capacity=200))
    check(ORDERS, document, out="plan")
    saved = next((tmp_path / "plan").glob("*.gz"))
    warned = json.loads(gzip.decompress(saved.read_bytes())) | {"warnings": ["Its data was not checked."]}
    saved.write_bytes(gzip.compress(json.dumps(warned).encode()))
    assert not api.audit(from_snapshot=saved, plan=document).complete


@pytest.mark.parametrize(
    "unjudged",
    [
        change(INDEX, "by_day", None, index_resource("orders", 1) | {"index_name": UNKNOWN}),
        change(TARGET, "orders", target("orders") | {"resource_id": "table/"}, None),
    ],
    ids=["an index without a name", "a removal without a table"],
)
def test_a_change_that_cannot_be_placed_is_no_pass(unjudged):
    audit = check(ORDERS, plan(unjudged))
    assert not audit.complete and unjudged["address"] in audit.gaps[0].why
