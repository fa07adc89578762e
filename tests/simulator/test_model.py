import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.scenarios import SCENARIOS, replay
from tests.simulator import (
    Call,
    ChangeSpec,
    IndexSpec,
    LaneSpec,
    ScalingSpec,
    ScheduleSpec,
    Surge,
    TableSpec,
    showcase_audit,
    simulate,
)

NOW = 1_800_000_000
LIMITS = {
    "hot-partition": "key-range",
    "on-demand-ramp": "key-range",
    "self-imposed-max": "maximum",
    "account-quota": "quota",
    "unexplained": None,
}


def writes(lane, **fields):
    return simulate(TableSpec("t", write=lane, **fields)).limiters[None, "write"]


@given(st.integers(10, 3000), st.floats(1.5, 5))
def test_credit_lasts_as_long_as_the_arithmetic_says(capacity, multiple):
    limiter = writes(LaneSpec(0, (Surge(capacity * multiple, -60),), capacity=capacity))
    assert min(limiter.refused) + 60.5 == pytest.approx(5 / (multiple - 1), abs=1.2)
    assert sum(limiter.consumed.values()) == pytest.approx(capacity * (3600 + 300))


@pytest.mark.parametrize("plateau", [None, 4500])
def test_one_key_gets_one_partition_whatever_the_capacity(plateau):
    lane = LaneSpec(0, (Surge(9000, -10, kind="hot"),), capacity=30_000, partition=plateau)
    limiter = simulate(TableSpec("t", read=lane)).limiters[None, "read"]
    assert limiter.consumed[-1] == 60 * (plateau or 3000)
    assert limiter.events["key-range"] == limiter.events[None]


def test_retries_multiply_events_and_batches_are_not_retried():
    lane = LaneSpec(0, (Surge(300, -30),), capacity=100)
    once = writes(lane, attempts=1).events[None][-1]
    assert writes(lane, attempts=10).events[None][-1] == pytest.approx(10 * once, abs=10)
    assert writes(replace(lane, batch=25), attempts=10).events[None][-1] == once


def test_warm_throughput_doubles_after_half_an_hour():
    limiter = writes(LaneSpec(100, (Surge(6000, -60),)), on_demand=True)
    assert (min(limiter.refused), max(limiter.refused), limiter.warm) == (-60, -30, 8000)


def test_scaling_climbs_in_steps_to_its_maximum_and_comes_back():
    limiter = writes(LaneSpec(100, (Surge(2000, -150, -60),), scaling=ScalingSpec(100, 1500)))
    steps = [capacity for _, capacity, _ in limiter.history]
    assert len(steps) > 4 and max(steps) == 1500 and steps[-1] < 200
    assert "at-maximum" in {activity.outcome for activity in limiter.activities}


def test_a_schedule_raises_capacity_before_the_surge():
    scaling = ScalingSpec(100, 3000, schedules=(ScheduleSpec("up", -35, minimum=2500),))
    assert not writes(LaneSpec(100, (Surge(2000, -30),), scaling=scaling)).refused


@pytest.mark.parametrize(("echo", "series"), [("none", set()), ("total", {None}), ("cause", {None, "provisioned"})])
def test_an_index_holds_the_table_back_once_its_buffer_is_full(echo, series):
    index = IndexSpec("i", write=LaneSpec(capacity=200), fanout=2, buffer_seconds=300)
    run = simulate(TableSpec("t", write=LaneSpec(0, (Surge(200, -60),), capacity=1000), indexes=(index,), echo=echo))
    table, behind = run.limiters[None, "write"], run.limiters["i", "write"]
    assert min(behind.events["provisioned"]) + 4 <= min(table.refused)
    assert table.consumed[-1] == pytest.approx(60 * 100)
    assert set(table.events) == series


def test_a_longer_run_repeats_a_shorter_one():
    table = TableSpec(
        "t",
        write=LaneSpec(50, (Surge(900, -20, 20),), scaling=ScalingSpec(50, 400)),
        changes=(ChangeSpec(9, warm=9000),),
    )
    short, long = (simulate(table, until).limiters[None, "write"] for until in (0, 40))
    assert short.consumed.items() < long.consumed.items()
    assert short.warm < long.warm == 9000


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_scenario_throttles_where_and_how_its_truth_says(name):
    for seed in range(8):
        drawn = SCENARIOS[name](random.Random(seed))
        limiters = simulate(replace(drawn.table, echo="none", per_cause_metrics=True)).limiters
        assert {lane for lane, limiter in limiters.items() if limiter.events} == {truth[:2] for truth in drawn.truths}
        for truth in drawn.truths:
            events = limiters[truth[:2]].events
            last = max(events[None])
            assert drawn.window[0] < last < drawn.window[1]
            assert last in events[LIMITS.get(truth.cause, "provisioned")]


def test_the_audited_week_has_no_throttling():
    cloud = showcase_audit(NOW)
    assert not [table.name for table in cloud.add().regions[cloud.region] if simulate(table).throttle_events]


def test_replay_tells_a_remedy_from_a_useless_change():
    table = TableSpec("t", write=LaneSpec(50, (Surge(900, -100, -80, repeats=3),), scaling=ScalingSpec(50, 2000)))
    target = {"ResourceId": "table/t", "ScalableDimension": "dynamodb:table:WriteCapacityUnits"}

    def remaining(name, **params):
        before, after = replay(table, [Call("", name, "", "", params)], NOW)
        return after / before

    def scheduled(cron):
        action = {"ScheduledActionName": "up", "Schedule": cron, "ScalableTargetAction": {"MinCapacity": 1200}}
        return remaining("PutScheduledAction", **target, **action)

    assert remaining("RegisterScalableTarget", **target, MinCapacity=1200) == 0
    assert remaining("RegisterScalableTarget", **target, MaxCapacity=9000) == 1
    assert remaining("UpdateTable", TableName="t", BillingMode="PAY_PER_REQUEST") == 0
    assert remaining("UpdateTable", TableName="t", ProvisionedThroughput={"WriteCapacityUnits": 2000}) == 1
    assert scheduled("cron(10 6 * * ? *)") == 0
