"""A plan passes only on what was judged, and the passing line names the rest."""

import time
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddbdiag.report import markdown
from ddbdiag.report.verdict import passing_line
from tests import support
from tests.diagnose.test_no_false_all_clear import HIDINGS, THROTTLING, hiding
from tests.plan.plans import (
    ACCOUNT,
    INDEX,
    POLICY,
    REPLACE,
    TABLE,
    TARGET,
    change,
    check,
    index,
    index_resource,
    maximum,
    plan,
    policy,
    scaled,
    table,
    target,
    updated,
    writing,
)
from tests.plan.scaling_cases import NIGHT_JOB
from tests.plan.test_places import OTHER, WEST, declared, refusing
from tests.simulator import Cloud, Surge
from tests.support import NOW

ORDERS = [writing("orders", 60)]
CUT = plan(updated("orders", write_capacity=10))
CAPS = [{"max_read_request_units": 20, "max_write_request_units": 20}]
HARMFUL = [
    updated("orders", billing_mode="PAY_PER_REQUEST", on_demand_throughput=CAPS),
    change(TABLE, "orders", table("orders"), {"hash_key": "id"}, REPLACE),
]


@settings(max_examples=25)
@given(st.sampled_from(THROTTLING), st.sampled_from(HARMFUL), st.lists(HIDINGS, min_size=1, max_size=3))
def test_hiding_data_never_passes_a_harmful_plan(spec, harmful, hidings):
    cloud = Cloud(NOW, [replace(spec, items=5000)])

    cloud.hook = hiding(cloud, hidings)
    with mock.patch.object(time, "sleep"):
        assert check(cloud, plan(harmful), since="1d").verdict in ("at-risk", "incomplete")


@pytest.mark.parametrize(
    ("timing", "verdict"),
    [
        ({}, "no-risk"),
        ({"StartTime": NOW + 150 * 86_400}, "at-risk"),
        ({"EndTime": NOW - 3600}, "at-risk"),
        ({"Schedule": "cron(0 * * * ? 2026)"}, "at-risk"),
    ],
)
def test_only_a_schedule_in_force_excuses_a_cut(timing, verdict):
    def with_schedule(call, answer):
        if call.name != "DescribeScheduledActions":
            return None
        action = {
            "ScheduledActionName": "floor",
            "ServiceNamespace": "dynamodb",
            "ResourceId": "table/orders",
            "ScalableDimension": "dynamodb:table:WriteCapacityUnits",
            "Schedule": "cron(0 * * * ? *)",
            "ScalableTargetAction": {"MinCapacity": 700},
        }
        return {"ScheduledActions": [action | timing]}

    surges = [replace(NIGHT_JOB[0], start=-580)]
    cloud = refusing([scaled("orders", 20, 700, surges=tuple(surges))], with_schedule)
    cut = change(TARGET, "orders", target("orders", 700), {"min_capacity": 650 if verdict == "no-risk" else 5})
    assert check(cloud, plan(updated("orders"), cut), since="5d").verdict == verdict


def test_a_maximum_stays_until_it_is_set_to_minus_one():
    tables, before = [writing("orders", 60, None, maximum=90)], table("orders", None, on_demand_throughput=maximum(90))
    removed, lifted = (plan(change(TABLE, "a", before, {"on_demand_throughput": new})) for new in ([], maximum(-1)))
    assert [check(tables, document, expect=3).verdict for document in (removed, lifted)] == ["at-risk", "no-risk"]
    assert "stays in force" in passing_line(check(tables, removed))


def test_disabled_rules_hide_a_finding_but_pass_no_harm():
    Path("quiet.toml").write_text('disabled_rules = ["plan-throttles", "plan-relies-on-burst", "plan-above-quota"]')
    audit = check(ORDERS, CUT, config="quiet.toml")
    assert audit.verdict == "incomplete" and "plan-throttles" in audit.gaps[0].why
    above_quota = check(ORDERS, plan(updated("orders", write_capacity=90_000)), config="quiet.toml")
    assert "plan-above-quota" in passing_line(above_quota)


STACK = {"template_url": "https://example.invalid/db.yaml", "parameters": {"Writes": "100"}}
KEYED = {"key_schema": [{"attribute_name": "pk", "key_type": "HASH"}]}


@pytest.mark.parametrize(
    ("spec", "changes", "words"),
    [
        (None, change("aws_cloudformation_stack", "db", STACK, {"parameters": {}}), "aws_cloudformation_stack.db"),
        (None, updated("orders", write_capacity=90), "hot keys"),
        (None, updated("orders", global_secondary_index=[index()]), "the new index by-day"),
        (None, updated("orders", table_class="STANDARD_INFREQUENT_ACCESS"), "storage"),
        (
            scaled("orders", 60),
            [updated("orders"), change(POLICY, "a", policy("orders"), policy("orders", scale_out_cooldown=900))],
            "cooldown",
        ),
        (
            writing("orders", 9, indexed=True),
            updated("orders", 100, [index(**KEYED), index("old", **KEYED)], global_secondary_index=[index(**KEYED)]),
            "other indexes",
        ),
    ],
)
def test_the_passing_line_names_what_was_not_judged(spec, changes, words):
    audit = check([spec] if spec else ORDERS, plan(changes))
    assert words in passing_line(audit) and words in markdown.render(audit, UTC)


def test_the_passing_line_names_a_table_without_datapoints():
    cloud = Cloud(NOW, [writing("orders", 0, None), writing("busy", 9)])

    def without_consumption(call, answer):
        reply, queries = answer(), call.params.get("MetricDataQueries", ())
        hidden = {query["Id"] for query in queries if "Consumed" in str(query) and "orders" in str(query)}
        for result in (result for result in reply.get("MetricDataResults", ()) if result["Id"] in hidden):
            result |= {"Values": [], "Timestamps": []}
        return reply

    cloud.hook = without_consumption
    capped = updated("orders", None, on_demand_throughput=maximum(5))
    assert "no consumption" in passing_line(check(cloud, plan(capped)))


def test_the_passing_line_names_another_regions_prices():
    cloud = Cloud(NOW)
    cloud.add(ORDERS, region=WEST)
    cloud.hook = support.refusing("GetProducts")
    audit = check(cloud, plan(change(TABLE, "a", table("orders", region=WEST), {"write_capacity": 200})))
    assert f"the prices of {WEST}" in passing_line(audit)


def test_a_table_that_could_be_in_either_account_is_a_gap():
    cloud = Cloud(NOW, [scaled("orders", 260)])
    cloud.add([scaled("orders", 260)], account=OTHER)
    new = change(TARGET, "new", None, target("orders", most=30) | {"region": "us-east-1"})
    document = plan(new, configuration={"root_module": {"resources": [declared(new["address"])]}})
    audit = check(cloud, document, role_arns=[f"arn:aws:iam::{account}:role/reader" for account in (ACCOUNT, OTHER)])
    assert audit.verdict == "incomplete" and "does not give its account" in audit.gaps[0].why


def test_traffic_that_is_not_known_is_a_gap():
    def without_capacity(call, answer):
        return {"Table": answer()["Table"] | {"ProvisionedThroughput": {}}} if call.name == "DescribeTable" else None

    audit = check(refusing(ORDERS, without_capacity), CUT)
    assert audit.verdict == "incomplete" and "plan-replay" in {gap.kind for gap in audit.gaps}


def test_deleting_a_quiet_table_of_unknown_size_is_a_gap():
    audit = check([writing("orders", 0)], plan(change(TABLE, "orders", table("orders"), None)))
    assert audit.verdict == "incomplete" and "item count" in audit.gaps[0].why


MONTH_END = (Surge(90, -20 * 1440, -20 * 1440 + 120),)


def test_a_cut_is_held_against_five_weeks():
    tables = [writing("orders", 3, 200, surges=MONTH_END)]
    (risk,) = check(tables, plan(updated("orders", 200, write_capacity=10))).risks
    (span,) = risk.plan.throttled
    assert risk.cause == "plan-throttles" and abs(span.start.timestamp() - (NOW - 20 * 86_400)) < 3600
    assert "five weeks" in passing_line(check(tables, plan(updated("orders", 200, write_capacity=150))))


def test_an_index_that_is_read_once_a_month_is_in_use():
    spec = writing("orders", 9, indexed=True)
    monthly = replace(spec.indexes[0], read=replace(spec.indexes[0].read, surges=MONTH_END))
    resource = change(INDEX, "by_day", index_resource("orders", 100), None)
    (risk,) = check([replace(spec, indexes=(monthly,))], plan(updated("orders"), resource)).risks
    assert (risk.cause, risk.severity, risk.address) == ("plan-deletes-index", "warning", resource["address"])
