"""Cause, harm, demand and first fix, against the truth of noisy traffic from callers that back off."""

import random
from statistics import fmean

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.by_hand import gauge, incidents_of, resource, series
from tests.production_traffic import PRODUCTION_SCENARIOS
from tests.simulator import Cloud, LaneSpec, Surge, TableSpec, simulate, with_writes
from tests.support import NOW, aws_cli, diagnosis_of, only_incident


def drawn(name, seed=0):
    return PRODUCTION_SCENARIOS[name](random.Random(f"{name} {seed}"))


def judged(seed):
    """Each scenario with the largest incident on its lane."""
    scenarios = [drawn(name, seed) for name in PRODUCTION_SCENARIOS]
    incidents = sorted(diagnosis_of([it.table for it in scenarios]).incidents, key=lambda it: it.throttle_events)
    found = {(it.table, tuple(it.lane)): it for it in incidents}
    return [(scenario, found[scenario.table.name, scenario.lane]) for scenario in scenarios]


def peak_while_throttled(scenario):
    work = scenario.run.work(*scenario.lane)
    throttled = np.flatnonzero(work.refused > 0.5)
    return work.wanted[max(0, throttled[0] - 10) : throttled[-1] + 1].max() / 60


def holds_the_peak(scenario, demand):
    return 0.9 * demand.low <= scenario.peak_demand and (
        demand.open_ended or peak_while_throttled(scenario) <= demand.high
    )


def is_close(scenario, demand):
    return peak_while_throttled(scenario) / 1.3 <= demand.likely <= 1.3 * scenario.peak_demand


def share_left(scenario, incident, send):
    """Of the work that was undone or late, once the first command is in force."""
    commands = next((remedy.commands for remedy in incident.remedies if remedy.commands), [])
    fixed = simulate(with_writes(scenario.table, send(commands), NOW))
    return fixed.undone_share(*scenario.lane, or_late=True) / scenario.run.undone_share(*scenario.lane, or_late=True)


def needs_a_fix(scenario, incident):
    return scenario.capacity_fixes and incident.severity != "info" and incident.remedies[0].id not in OVER


OVER = ("already-changed", "build-is-over")


@pytest.fixture(scope="module")
def cases():
    return judged(0)


def test_names_the_cause_and_the_driver(cases):
    assert [it.table for scenario, it in cases if it.cause not in scenario.causes] == []
    assert [it.table for scenario, it in cases if scenario.driven_by not in (None, it.driven_by)] == []


def test_severity_follows_the_work_left_undone(cases):
    for scenario, incident in cases:
        span = ((incident.window.start - NOW) // 60 + 1, (incident.window.end - NOW) // 60)
        undone = scenario.run.undone_share(*scenario.lane, (span[0], max(span[1], span[0] + 1)), or_late=True)
        if incident.table.startswith("brush"):
            assert incident.severity == "info"
        elif undone > 0.2:
            assert incident.severity == "critical" or (incident.severity, incident.ongoing) == ("warning", False)


def test_the_range_holds_the_true_peak_and_a_bounded_estimate_is_close(cases):
    sized = [(scenario, it.demand) for scenario, it in cases if it.demand and "brush" not in it.table]
    assert len(sized) > 40 and fmean(holds_the_peak(*case) for case in sized) >= 0.95
    bounded = [case for case in sized if not case[1].open_ended]
    assert len(bounded) > 24 and fmean(is_close(*case) for case in bounded) >= 0.85


def test_the_first_command_ends_nearly_all_of_the_harm(cases):
    with aws_cli(Cloud(NOW)) as send:
        left = [share_left(*case, send) for case in cases if needs_a_fix(*case)]
    assert len(left) > 30 and fmean(share <= 0.1 for share in left) >= 0.9


def test_demand_that_nothing_bounds_is_said_to_be_at_least_and_no_fix_is_promised():
    incident = only_incident(drawn("adaptive_on_own_maximum").table)
    (step,) = [remedy for remedy in incident.remedies if remedy.id == "raise-maximum"]
    assert incident.demand.open_ended and "at least" in incident.headline
    assert "finds out" in step.detail and step.replay.works is None


@pytest.mark.parametrize("name", ["scan_starves_application", "import_starves_application"])
def test_a_job_that_starves_the_application_is_paced_first(name):
    scenario = drawn(name)
    incident = only_incident(scenario.table)
    pace, second = incident.remedies[0], next(it for it in incident.remedies[1:] if it.commands)
    assert (pace.id, incident.driven_by) == ("pace-the-job", scenario.driven_by) and second.replay
    assert "units a second" in pace.title and ("page" in pace.detail or "item" in pace.detail)


def test_the_severity_keys_still_decide():
    table = drawn("adaptive_on_fixed_capacity").table
    levels = [{}, {"critical_share": 0.99}, {"critical_events": 10**9, "warning_events": 10**9}]
    assert [only_incident(table, severity=it).severity for it in levels] == ["critical", "warning", "info"]


def test_stray_refusals_by_a_busy_tables_partitions_wake_nobody():
    strays = [0] * 20 + [90] * 100
    (incident,) = incidents_of(
        [resource()],
        series("ConsumedWriteCapacityUnits", [6000 + 5 * minute for minute in range(120)]),
        series("WriteThrottleEvents", strays),
        series("WriteKeyRangeThroughputThrottleEvents", strays),
    )
    assert incident.severity == "info"


MINUTES = st.lists(
    st.tuples(st.sampled_from([None, 0, 0.02, 60, 100, 100, 100, 900, 5000]), st.sampled_from([0, 0, 1, 300, 10**7])),
    min_size=1,
    max_size=40,
)


@pytest.mark.filterwarnings("error")
@given(
    MINUTES,
    st.sampled_from(["ProvisionedThroughput", "KeyRangeThroughput", "Other"]),
    st.sampled_from([None, "PutItem", "BatchWriteItem"]),
)
@example([(None, 1), (100, 1)], "ProvisionedThroughput", None)
def test_any_minutes_give_an_ordered_range(minutes, limit, api):
    consumed, events = zip(*minutes, strict=True)
    incidents = incidents_of(
        [resource(read=5, write=100)],
        series("ConsumedWriteCapacityUnits", consumed),
        series("WriteThrottleEvents", events),
        series(f"Write{limit}ThrottleEvents", events),
        series("SuccessfulRequestLatency", consumed, api=api),
        gauge("ProvisionedWriteCapacityUnits", [100] * len(minutes)),
    )
    assert sum(incident.throttle_events for incident in incidents) == sum(events)
    assert all(0 <= it.demand.low <= it.demand.likely <= it.demand.high < 1e9 for it in incidents if it.demand)


def test_attempts_that_keep_rising_are_not_taken_for_a_queue():
    lane = LaneSpec(50, (Surge(850, -150, ramp=55),), capacity=100)
    assert only_incident(TableSpec("orders", write=lane, attempts=10)).demand.likely == pytest.approx(900, rel=0.2)


@pytest.mark.parametrize(("capacity", "wanted"), [(1, 200), (5, 300)])
def test_a_default_capacity_says_little_about_the_demand(capacity, wanted):
    lane = LaneSpec(0.4 * capacity, (Surge(wanted, -30),), capacity=capacity)
    assert only_incident(TableSpec("orders", write=lane)).demand.likely == pytest.approx(wanted, rel=0.2)
