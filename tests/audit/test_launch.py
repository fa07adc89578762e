"""A launch's script goes through the real AWS CLI, and the launch's traffic then meets the settings that it leaves."""

from dataclasses import replace
from datetime import UTC

import pytest

from ddbdiag.report.clock import Clock
from ddbdiag.report.view import FindingView, launch_row
from ddbdiag.simulator.showcases import AT_RISK, HEALTHY
from tests.simulator import (
    Cloud,
    IndexSpec,
    LaneSpec,
    ScalingSpec,
    ScheduleSpec,
    Surge,
    TableSpec,
    simulate,
    with_writes,
)
from tests.simulator.spec import extended
from tests.support import NOW, audit_of, aws_cli

HOT = TableSpec("hot", write=LaneSpec(50, (Surge(1800, -150, -120, kind="hot"),)), on_demand=True)
THROTTLED = TableSpec(
    "throttled",
    LaneSpec(80, scaling=ScalingSpec(50, 300)),
    LaneSpec(40, (Surge(400, -150, -110),), capacity=100),
    indexes=(IndexSpec("by-day", write=LaneSpec(capacity=600)),),
)
DAY_AND_NIGHT = ScheduleSpec("night", -100, 50, 400, 1440), ScheduleSpec("day", -600, 250, 1000, 1440)
SCHEDULED = TableSpec("scheduled", write=LaneSpec(150, scaling=ScalingSpec(250, 1000, schedules=DAY_AND_NIGHT)))
TABLES = [*map(extended, (*AT_RISK, *HEALTHY)), HOT, THROTTLED, SCHEDULED]


@pytest.fixture(scope="module")
def launch():
    cloud = Cloud(NOW, TABLES)
    outcome = audit_of(cloud, expect=3)
    with aws_cli(cloud) as send:
        return outcome, send(outcome.launch.commands), send(outcome.launch.undo)


def throttles_at_launch(table):
    return simulate(replace(table, growth=(-170, 3))).throttle_events > 0


def test_after_the_script_only_what_it_named_throttles(launch):
    outcome, writes, _ = launch
    still = [table.name for table in TABLES if throttles_at_launch(with_writes(table, writes, NOW))]
    assert sum(map(throttles_at_launch, TABLES)) > 10 and still == ["ad-impressions", "hot"]
    named = {sentence.split()[0]: sentence for sentence in outcome.launch.not_fixed}
    assert (
        named.keys() == {"hot", "ad-impressions"} and "hot key" in named["hot"] and "quota" in named["ad-impressions"]
    )


def test_one_entry_a_table_in_the_order_in_which_they_throttle(launch):
    risks = launch[0].risks
    assert len({risk.table for risk in risks}) == len(risks)
    assert [risk.throttles_at for risk in risks] == sorted(risk.throttles_at for risk in risks)
    assert not [risk.title for risk in risks if risk.title.startswith("Close to") and risk.throttles_at < 3]
    costs = [risk.remedies[0].cost.usd_a_month or 0 for risk in risks if risk.remedies[0].commands]
    assert launch[0].launch.cost.usd_a_month == pytest.approx(sum(costs), abs=0.01)


def test_the_undo_puts_back_all_but_warm_throughput_and_quotas(launch):
    _, writes, undo = launch
    for table in TABLES:
        undone = with_writes(table, writes + undo, NOW)
        for lane in [
            (index, way) for index in (None, *(index.name for index in table.indexes)) for way in ("read", "write")
        ]:
            before, after = table.lane(*lane), undone.lane(*lane)
            assert (after.scaling, after.maximum) == (before.scaling, before.maximum), table.name
            assert before.scaling or before.capacity in (None, after.capacity), table.name


def test_tables_that_together_pass_the_accounts_quota_ask_for_it_first():
    tables = [TableSpec(f"large-{n}", write=LaneSpec(8000, capacity=12_000)) for n in range(4)]
    plan = audit_of(tables, expect=3).launch
    assert "request-service-quota-increase" in plan.commands[0] and "Together" in plan.cautions[0]


def test_a_launch_does_not_offer_its_settings_as_the_cure_for_a_hot_key():
    outcome = audit_of([HOT.with_lane(None, "write", rate=400)], expect=30)
    row = launch_row(FindingView(outcome, outcome.risks[0], Clock(UTC)))
    assert "Raise the" in row and "Spread the hot key" in row


def test_a_hot_key_needs_more_shards_at_a_larger_launch():
    def shards(expect):
        (risk,) = audit_of([HOT], expect=expect).risks
        return int(next(it.title for it in risk.remedies if it.id == "shard-the-key").split()[-2])

    assert shards(10) == 5 * shards(2) >= 18


@pytest.mark.parametrize("lane", [LaneSpec(3000), LaneSpec(300, scaling=ScalingSpec(100, 5000))])
def test_a_global_table_costs_the_same_from_one_region_or_both(lane):
    regions = ["us-east-1", "eu-west-1"]
    cloud = Cloud(NOW)
    for region, other in (regions, regions[::-1]):
        cloud.add([TableSpec("orders", write=lane, on_demand=not lane.scaling, replicas=(other,))], region=region)
    one, both = (audit_of(cloud, expect=3, regions=regions[:count]).launch for count in (1, 2))
    assert both.cost == one.cost and len(both.commands) == len(one.commands) * (2 if lane.scaling else 1)
