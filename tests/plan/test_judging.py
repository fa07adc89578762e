"""One plan with a table for each case, held against two days of traffic."""

from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.iac.parsing import from_hcl
from tests.plan.plans import (
    ON_DEMAND,
    REPLACE,
    TABLE,
    TARGET,
    THROTTLES,
    change,
    check,
    index,
    maximum,
    plan,
    scaled,
    scaling,
    table,
    target,
    updated,
    writing,
)
from tests.plan.scaling_cases import SCALING_CASES, night_job
from tests.plan.table_cases import TABLE_CASES
from tests.simulator import ScalingSpec, Surge, simulate
from tests.support import audit_of

CASES = TABLE_CASES + SCALING_CASES
NAMES = [spec.name for spec, *_ in CASES]


def _entries(changes):
    return [changes] if isinstance(changes, dict) else [entry for part in changes for entry in _entries(part)]


@pytest.fixture(scope="module")
def audit():
    return check([spec for spec, *_ in CASES], plan(_entries([changes for _, changes, *_ in CASES])))


def risk_of(audit, name):
    (risk,) = [risk for risk in audit.risks if risk.table == name]
    return risk


@pytest.mark.parametrize(("spec", "_", "expected", "fix"), CASES, ids=NAMES)
def test_finding_and_advice(audit, spec, _, expected, fix):
    risks = [risk for risk in audit.risks if risk.table == spec.name]
    assert [(risk.cause, risk.severity, risk.address) for risk in risks] == expected
    for remedy in (risk.remedies[0] for risk in risks):
        assert fix in "\n".join([remedy.title, remedy.detail, *remedy.terraform]) and not remedy.commands


def test_all_of_it_was_judged(audit):
    assert (audit.gaps, audit.verdict) == ([], "at-risk")


def test_gives_the_minutes_that_would_have_throttled(audit):
    effect = risk_of(audit, "hidden").plan
    (span,) = effect.throttled
    assert span.start == audit.end.replace(second=0) - timedelta(minutes=900)
    assert span.end - span.start == timedelta(minutes=3) and effect.throttled_minutes == 3


def test_says_when_a_schedule_begins_to_matter(audit):
    assert "from 4 Jan 2027 13:00 UTC" in risk_of(audit, "ends").plan.planned
    assert "starts only on 3 Jun 2027" in risk_of(audit, "waits").plan.planned


def test_a_table_that_throttled_is_sized_from_its_demand(audit):
    least = [risk_of(audit, name).plan.least_value for name in ("mended", "short", "held")]
    assert least == pytest.approx([302] * 3, rel=0.3)


def test_the_least_value_passes_and_one_less_does_not(audit):
    least = risk_of(audit, "cut").plan.least_value
    verdicts = [
        check([writing("cut", 60)], plan(updated("cut", write_capacity=units))).verdict for units in (least, least - 1)
    ]
    assert verdicts == ["no-urgent-risk", "at-risk"]


@pytest.mark.parametrize(("name", "planned"), [("cut", 10), ("floor", 5), ("ceiling", 50)])
def test_the_simulator_throttles_under_the_plan_and_not_under_the_advice(audit, name, planned):
    spec, advised = CASES[NAMES.index(name)][0], int(risk_of(audit, name).remedies[0].title.rpartition(" ")[2])

    def events(units):
        bounds = {"floor": ScalingSpec(units, 1000), "ceiling": ScalingSpec(4, units)}.get(name)
        return simulate(spec.with_lane(None, "write", capacity=units, scaling=bounds, burst_seconds=5)).throttle_events

    assert events(planned) > 1000 and events(advised) == 0


@settings(max_examples=6)
@given(st.integers(20, 300), st.integers(0, 400), st.integers(1, 200))
def test_the_advice_passes_when_it_is_planned(rate, surge, minutes):
    tables = [writing("orders", rate, 900, daily=0.3, surges=(Surge(surge, -700, minutes - 700),))]
    (risk,) = check(tables, plan(updated("orders", 900, write_capacity=10))).risks
    advised = from_hcl(risk.remedies[0].terraform)[risk.address]["write_capacity"]
    assert risk.plan.least_value < advised <= 1.45 * risk.plan.least_value
    assert check(tables, plan(updated("orders", 900, write_capacity=advised))).verdict == "no-risk"


def test_a_rebuilt_index_starts_cold():
    spec = writing("orders", 6000, None, indexed=True, warm=20_000).with_lane("by-day", "write", warm=20_000)
    rebuilt = updated("orders", None, [index(capacity=0)], global_secondary_index=[index(capacity=0, range_key="at")])
    assert {risk.cause for risk in check([spec], plan(rebuilt)).risks} == {"plan-rebuilds-index", THROTTLES}


def test_expect_holds_the_whole_table_to_the_multiple():
    tables = [writing("orders", 60), scaled("carts", 100), writing("users", 20)]
    tables[2] = tables[2].with_lane(None, "read", rate=50)
    changes = [updated("orders", write_capacity=150), scaling("carts", {"max_capacity": 2000})]
    document = plan(*changes, updated("users", write_capacity=120))
    assert check(tables, document).verdict == "no-risk"
    risks = check(tables, document, expect=4).risks
    assert {risk.cause for risk in risks} == {"plan-misses-launch"}
    assert {(risk.table, risk.plan.attribute) for risk in risks} == {
        ("orders", "write_capacity"),
        ("carts", "min_capacity"),
        ("users", "read_capacity"),
    }


def test_a_plan_carries_a_launch_from_the_same_minimum_as_the_launchs_own_audit():
    def tables(minimum):
        return [scaled("orders", 150, minimum, daily=0.3)]

    def judged(minimum):
        return check(tables(5), plan(updated("orders"), scaling("orders", {"min_capacity": minimum})), expect=3).risks

    least = judged(60)[0].plan.least_value
    for minimum, carries in ((least + 1, True), (least - 20, False)):
        launch = audit_of(tables(minimum), since="2d", expect=3)
        assert (not judged(minimum), all(risk.throttles_at >= 3 for risk in launch.risks)) == (carries, carries)


def test_a_launch_may_come_while_a_schedule_has_the_minimum_low():
    spec, changes = night_job("orders", {"schedule": "cron(30 1 * * ? *)"})
    assert all(risk.throttles_at < 1.5 for risk in audit_of([spec], since="2d", expect=1.5).risks)
    (risk,) = check([spec], plan(updated("orders"), changes), expect=1.5).risks
    assert risk.cause == "plan-misses-launch" and risk.remedies[0].replay.works


def test_a_capacity_set_by_the_apply_does_not_stand_in_for_a_launchs_minimum():
    document = plan(updated("orders", 400, write_capacity=900), scaling("orders"))
    (risk,) = check([scaled("orders", 150)], document, expect=3).risks
    assert (risk.cause, risk.severity, risk.plan.attribute) == ("plan-misses-launch", "critical", "min_capacity")


def test_a_switch_is_advised_a_capacity_above_the_peak():
    switch = updated("orders", None, billing_mode="PROVISIONED")
    tables = [writing("orders", 150, None, surges=(Surge(100, -130, -129),))]
    (risk,) = check(tables, plan(switch, scaling("orders", {"min_capacity": 400}))).risks
    assert risk.plan.least_value >= 245


def test_an_advised_minimum_is_never_above_the_maximum():
    tables = [scaled("orders", 20, 1000, surges=(Surge(900, -600, -540),))]
    (risk,) = check(
        tables, plan(change(TARGET, "a", target("orders", 1000), {"min_capacity": 5}), updated("orders"))
    ).risks
    advised = dict(line.strip().split(" = ") for line in risk.remedies[0].terraform if " = " in line)
    assert 1.3 * 920 <= int(advised["min_capacity"]) <= int(advised["max_capacity"])


@pytest.mark.parametrize(
    ("spec", "changes"),
    [
        (writing("orders", 60), updated("orders", write_capacity=90_000)),
        (writing("orders", 60, None), updated("orders", None, on_demand_throughput=maximum(90_000))),
        (scaled("orders", 60), [updated("orders"), *scaling("orders", target("orders", 50_000, 90_000))]),
    ],
)
def test_a_value_above_a_tables_quota(spec, changes):
    (risk,) = check([spec], plan(changes)).risks
    assert (risk.cause, risk.severity) == ("plan-above-quota", "warning") and "40,000 for one table" in risk.headline


def test_a_scaling_maximum_is_no_room_above_the_quota():
    spec = writing("orders", 33_000, 40_000, scaling=ScalingSpec(5, 40_000))
    raised = change(TARGET, "orders", target("orders", most=40_000), {"max_capacity": 90_000})
    (risk,) = check([spec], plan(updated("orders"), raised), expect=1.3).risks
    assert risk.cause == "plan-misses-launch" and risk.remedies[0].replay.works is False


def test_raises_that_together_pass_the_accounts_quota():
    raised = {"orders": 30_000, "carts": 40_000, "users": 30_000}
    tables, changes = [writing(it, 1) for it in raised], [updated(it, write_capacity=raised[it]) for it in raised]
    assert check(tables, plan(changes[:2])).verdict == "no-risk"
    assert [(risk.table, risk.cause) for risk in check(tables, plan(changes)).risks] == [("carts", "plan-above-quota")]


def test_a_setting_outside_the_plan_is_named_and_gets_no_other_resources_address():
    tables = [scaled("orders", 1).with_lane(None, "read", rate=150)]
    document = plan(change(TARGET, "writes", target("orders"), {"min_capacity": 9}))
    audit = check(tables, document, expect=3, regions=["us-east-1"], out="reports")
    (risk,) = audit.risks
    assert "read_capacity = " in Path(audit.report).read_text()
    assert (risk.operation, risk.address, risk.plan.attribute) == ("read", None, "read_capacity")
    assert risk.remedies[0].title.startswith("Raise read_capacity to ")


def test_a_replacement_is_told_by_its_own_cause(audit):
    renamed = risk_of(audit, "renamed")
    assert "because of name" in renamed.remedies[0].detail and not renamed.avoid
    assert renamed.address not in audit.plan.new_tables
    cooled = change(TABLE, "orders", table("orders"), {}, REPLACE)
    cooled["change"]["replace_paths"] = [["warm_throughput", 0]]
    assert "warm_throughput" in check([writing("orders", 9)], plan(cooled)).risks[0].avoid


def test_promises_nothing_beyond_the_quota():
    (risk,) = check([writing("orders", 3000, 5000)], plan(updated("orders", 5000, write_capacity=9)), expect=20).risks
    assert risk.remedies[0].replay.works is False and risk.plan.least_value is None


@pytest.mark.parametrize(
    ("after", "usd"),
    [
        ({"write_capacity": 200}, 100 * 0.00065 * 730),
        ({"table_class": "STANDARD_INFREQUENT_ACCESS"}, 100 * (0.00016 + 0.00003) * 730),
        ({"replica": [{"region_name": "eu-west-1"}]}, 100 * 0.00065 * 730),
        (ON_DEMAND, 10 * 3600 * 730 * 0.625e-6 - 100 * 0.00078 * 730),
        (None, -100 * 0.00078 * 730),
    ],
)
def test_prices_the_change(after, usd):
    audit = check([writing("orders", 10)], plan(change(TABLE, "orders", table("orders"), after)))
    assert audit.plan.usd_a_month == pytest.approx(usd, rel=0.02)


def test_the_chart_does_not_end_in_minutes_that_are_not_published():
    (risk,) = check([writing("cut", 400, 500)], plan([updated("cut", 500, write_capacity=100)]), since="30h").risks
    assert risk.chart.panels[0].traces[0].values[-1] > 300
