"""An audit claims no more than it judged."""

import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddbdiag.audit.thresholds import peak_thresholds
from ddbdiag.config import Config
from ddbdiag.report.clock import Clock
from ddbdiag.report.verdict import verdict_text
from tests.diagnose.test_no_false_all_clear import HIDINGS, HONEST, THROTTLING, each_result, failed, hiding
from tests.simulator import DAY, HOME_ACCOUNT, Cloud, LaneSpec, ScalingSpec, ScheduleSpec, Surge, TableSpec
from tests.support import NOW, audit_of, refusing

OTHER_ACCOUNT = "444455556666"
BUSY_KEY = TableSpec("carts", write=LaneSpec(100, (Surge(700, -300, -290, kind="hot"),)), on_demand=True, insights=True)
SHORT_AT_LAUNCH = [
    TableSpec("orders", write=LaneSpec(20, (Surge(60, -600, -598),), capacity=150)),
    TableSpec("orders", read=LaneSpec(100, scaling=ScalingSpec(100, 4000))),
    TableSpec("orders", write=LaneSpec(40, maximum=100), on_demand=True),
]


@settings(max_examples=30)
@given(table=st.sampled_from(THROTTLING + SHORT_AT_LAUNCH), hidings=st.lists(HIDINGS, min_size=1, max_size=3))
def test_hiding_data_never_clears_a_launch(table, hidings):
    cloud = Cloud(NOW, [table, TableSpec("users", read=LaneSpec(5), on_demand=True)])

    cloud.hook = hiding(cloud, hidings)
    with mock.patch.object(time, "sleep"):
        outcome = audit_of(cloud, expect=3, since="1d")
    # A table whose consumption is all missing looks idle, and is named.
    assert outcome.verdict in HONEST or any("orders" in phrase for phrase in outcome.not_judged)


@pytest.mark.parametrize(("days_ago", "capacity", "verdict"), [(90, 1000, "incomplete"), (90, 30_000, "no-risk")])
def test_hourly_sums_clear_a_launch_only_if_no_minute_in_them_could_matter(days_ago, capacity, verdict):
    at = -days_ago * DAY
    table = TableSpec("orders", write=LaneSpec(150, (Surge(800, at, at + 10),), capacity=capacity))
    start, end = (datetime.fromtimestamp(NOW + 60 * (at + shift), UTC) for shift in (-DAY, DAY))
    outcome = audit_of([table], expect=2, start=start, end=end)
    assert outcome.verdict == verdict and all(gap.kind == "peak-minutes" for gap in outcome.gaps)
    assert any("hourly sums" in note for note in outcome.notes)


def test_a_key_on_record_that_would_pass_a_partition_is_a_risk_with_no_command():
    outcome = audit_of([BUSY_KEY], expect=2, show_keys=False)
    (risk,) = outcome.risks
    assert (risk.cause, risk.severity, risk.throttles_at) == ("near-partition-limit", "critical", 1.4)
    assert risk.remedies[0].title == "Spread the hot key over 3 shards" and not outcome.launch.script
    assert outcome.launch.not_fixed == ["carts has a hot key on its writes. No command here fixes that."]
    assert audit_of([BUSY_KEY], expect=1.1).verdict == "no-risk"


def test_keys_that_could_not_be_read_are_named_as_not_judged():
    cloud = Cloud(NOW, [BUSY_KEY])
    cloud.hook = refusing("GetInsightRuleReport")
    assert audit_of(cloud, expect=2).not_judged == ["hot keys on 1 busy table (carts) with no keys on record"]


def test_the_verdict_names_a_table_without_datapoints():
    cloud, hide = Cloud(NOW, [TableSpec("orders", on_demand=True)]), each_result(failed("Complete"), "Consumed")

    def hook(call, answer):
        hide(call, reply := answer(), 0)
        return reply

    cloud.hook = hook
    outcome = audit_of(cloud)
    assert "Not judged: 1 table with no consumption in CloudWatch (orders)." in verdict_text(outcome, Clock(UTC)).detail


def test_prices_of_another_region_are_named():
    cloud = Cloud(NOW)
    cloud.add([TableSpec("orders", write=LaneSpec(95, capacity=100))], region="eu-west-1")
    cloud.hook = refusing("pricing")
    (phrase,) = audit_of(cloud, regions=["eu-west-1"]).not_judged
    assert phrase == "the prices of eu-west-1, for which those of us-east-1 stand in"


def test_throttling_that_no_rule_reports_is_no_all_clear():
    outcome = audit_of(THROTTLING[3:], since="1d", disabled_rules=["already-throttling"])
    assert (
        outcome.verdict == "unconfirmed" and "No rule in force reports the throttling on orders" in outcome.warnings[0]
    )


def test_a_lower_threshold_has_the_minutes_read_that_it_needs():
    table = TableSpec("orders", write=LaneSpec(10, (Surge(240, -3000, -2999),), capacity=1000))
    assert not [risk for risk in audit_of([table]).risks if risk.severity != "info"]
    risks = audit_of([table], thresholds={"near-capacity": {"close": 0.2}}).risks
    assert "near-capacity" in [risk.cause for risk in risks]


def test_a_threshold_written_into_ones_own_rule_counts_too():
    Path("mine").mkdir()
    prose = 'title = "Half full"\nheadline = ["Half."]\nexplanation = "Half."'
    Path("mine/half.toml").write_text(f'kind = "risk"\nwhen = ["0.455 < peak_utilization"]\n{prose}')
    thresholds = peak_thresholds(Config(rules="mine"), 1)
    assert (thresholds.utilizations, thresholds.of_index_writes) == ((0.45, 0.8, 1, 1.05), (0.7,))


def test_a_launch_that_cannot_be_sized_says_so():
    hot = LaneSpec(500, (Surge(1800, -150, -120, kind="hot"),), capacity=2500)
    outcome = audit_of([TableSpec("orders", write=hot)], expect=8)
    replay = outcome.risks[0].remedies[0].replay
    assert replay.works is None and replay.text.startswith("Not replayed: this table has throttled for a cause")
    assert outcome.launch.not_fixed == ["orders has a hot key on its writes. No command here fixes that."]


@pytest.mark.parametrize(("dates", "at_risk"), [({}, True), ({"EndTime": NOW - 86400}, False)])
def test_only_a_schedule_in_force_takes_a_launchs_capacity_back(dates, at_risk):
    scaling = ScalingSpec(
        1000, 4000, schedules=(ScheduleSpec("night", -100, 5, 4000, DAY), ScheduleSpec("day", -50, 1000, 4000, DAY))
    )
    cloud = Cloud(NOW, [TableSpec("orders", write=LaneSpec(100, scaling=scaling))])

    def hook(call, answer):
        reply = answer()
        for action in reply.get("ScheduledActions", ()):
            action.update(dates)
        return reply

    cloud.hook = hook
    assert (audit_of(cloud, expect=3).verdict == "at-risk") == at_risk


def test_the_script_goes_on_after_a_failure_and_ends_by_naming_what_it_left_out():
    lane = LaneSpec(260, scaling=ScalingSpec(100, 1000))
    cloud = Cloud(NOW, [TableSpec("orders", write=lane)])
    cloud.add([TableSpec("payments", write=LaneSpec(300, scaling=ScalingSpec(100, 500)))], account=OTHER_ACCOUNT)
    launch = audit_of(cloud, expect=3, organization_role="ddbdiag").launch
    aws = f'aws() {{ case $1 in sts) echo {HOME_ACCOUNT};; *) echo "$*";; esac; }}'
    shell = subprocess.run(["sh", "-uc", "\n".join([aws, *launch.script])], capture_output=True, text=True)
    assert shell.returncode == 1 and "table/orders" in shell.stdout and "payments" not in shell.stdout
    assert shell.stderr.splitlines()[-1] == f"NOT DONE: {OTHER_ACCOUNT}/us-east-1/payments"
    assert "2 accounts" in launch.cautions[0]


@pytest.mark.parametrize(
    ("later", "severity"),
    [(Surge(2600, -200, -190), "warning"), (Surge(2600, -900, -100, ramp=600), "critical")],
    ids=["as sudden a rise", "only a busier time of day"],
)
def test_a_partition_that_has_since_carried_as_large_a_rise_is_no_critical_risk(later, severity):
    table = TableSpec("orders", write=LaneSpec(50, (Surge(2000, -1500, -1480, kind="hot"), later)), on_demand=True)
    (risk,) = [risk for risk in audit_of([table]).risks if risk.cause == "already-throttling"]
    assert risk.severity == severity and ("would not stop" in risk.headline) == (severity == "critical")
