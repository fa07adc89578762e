"""Each special case of the analysis, on the few minutes that call for it."""

import pytest

from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Activity, Policy, Scaling
from tests.by_hand import at, gauge, incidents_of, resource, series


def blamed(incidents):
    return {(incident.index, incident.cause) for incident in incidents}


def test_a_cut_that_auto_scaling_undid_between_two_samples_is_still_the_cause():
    undone = Activity(at(34), at(34.5), "done", "policy", capacity=600)
    (incident,) = incidents_of(
        [resource(read=5, write=600, last_decrease=at(30.5))],
        series("ConsumedWriteCapacityUnits", [400] * 31 + [50] * 3 + [400] * 16),
        series("WriteThrottleEvents", [0] * 31 + [60_000] * 3 + [0] * 16),
        series("WriteProvisionedThroughputThrottleEvents", [0] * 31 + [60_000] * 3 + [0] * 16),
        gauge("ProvisionedWriteCapacityUnits", [600] * 50),
        scaling=[Scaling(Lane(None, "write"), 50, 2000, policy=Policy("p", 70), activities=[undone])],
    )
    assert incident.cause == "capacity-cut" and "from 600 to 50" in incident.headline


def test_traffic_far_above_the_first_sampled_capacity_shows_a_switch_from_on_demand():
    (incident,) = incidents_of(
        [resource(read=5, write=50)],
        series("ConsumedWriteCapacityUnits", [400] * 30 + [50] * 20),
        series("WriteThrottleEvents", [0] * 30 + [60_000] * 20),
        series("WriteProvisionedThroughputThrottleEvents", [0] * 30 + [60_000] * 20),
        gauge("ProvisionedWriteCapacityUnits", [None] * 30 + [50] * 20),
    )
    assert incident.cause == "capacity-cut" and "on-demand" in incident.headline


def test_an_indexes_reads_in_the_tables_total_are_no_incident_of_the_table():
    refused = [0] * 10 + [30_000] * 40
    incidents = incidents_of(
        [resource(read=900, write=5), resource("by-day", read=100, write=5)],
        series("ConsumedReadCapacityUnits", [20] * 50),
        series("ReadThrottleEvents", refused),
        series("ConsumedReadCapacityUnits", [60] * 10 + [100] * 40, "by-day"),
        series("ReadThrottleEvents", refused, "by-day"),
        series("ReadProvisionedThroughputThrottleEvents", refused, "by-day"),
    )
    assert blamed(incidents) == {("by-day", "under-provisioned")}


def test_an_index_being_built_takes_the_blame_for_a_calm_table_though_it_has_no_events():
    incidents = incidents_of(
        [resource(read=5, write=900), resource("new", read=5, write=10, backfilling=True)],
        series("ConsumedWriteCapacityUnits", [200] * 10 + [40] * 40),
        series("WriteThrottleEvents", [0] * 10 + [30_000] * 40),
        series("WriteThrottleEvents", [None] * 50, "new"),
        series("OnlineIndexPercentageProgress", [None] * 8 + list(range(42)), "new"),
    )
    assert [incident.index for incident in incidents] == ["new"]


def key_range(consumed, events):
    return incidents_of(
        [resource()],
        series("ConsumedWriteCapacityUnits", consumed),
        series("WriteThrottleEvents", events),
        series("WriteKeyRangeThroughputThrottleEvents", events),
        series("ProvisionedWriteCapacityUnits", [None] * len(events)),
    )


def test_a_sleeping_pool_on_a_busy_table_shows_by_the_step_at_its_start():
    (incident,) = key_range([5000, 5100] * 30 + [6000, 6100] * 20, [0] * 60 + [200] * 40)
    assert incident.severity == "critical"


@pytest.mark.parametrize(("minutes", "severity"), [(20, "warning"), (45, "critical")])
def test_few_events_are_critical_once_a_table_has_been_held_at_its_capacity_for_half_an_hour(minutes, severity):
    events = [0] * 60 + [60] * minutes
    (incident,) = incidents_of(
        [resource(read=5, write=500)],
        series("ConsumedWriteCapacityUnits", [495] * 60 + [500] * minutes),
        series("WriteThrottleEvents", events),
        series("WriteProvisionedThroughputThrottleEvents", events),
        gauge("ProvisionedWriteCapacityUnits", [500] * len(events)),
        seconds_later=60,
    )
    assert incident.severity == severity


def test_a_partition_that_noise_could_hide_is_a_warning_and_one_that_is_only_brushed_is_not():
    noisy, events = [20_000, 21_500, 19_000, 20_500] * 25, [0] * 60 + [200] * 40
    assert [key_range(consumed, events)[0].severity for consumed in (noisy, [1100] * 100)] == ["warning", "info"]


def test_strays_long_after_a_shortfall_are_an_incident_of_their_own():
    refused = [0] * 10 + [60_000] * 40 + [3] * 50
    incidents = incidents_of(
        [resource(read=5, write=100)],
        series("ConsumedWriteCapacityUnits", [40] * 10 + [100] * 40 + [40] * 50),
        series("WriteThrottleEvents", refused),
        series("WriteProvisionedThroughputThrottleEvents", refused[:50] + [0] * 50),
    )
    assert [(it.severity, it.throttle_events) for it in incidents] == [("critical", 2_400_000), ("info", 150)]


def test_throttling_that_outlasts_an_index_build_is_no_longer_the_builds():
    refused = [0] * 10 + [60_000] * 30 + [50_000] * 60
    (incident,) = incidents_of(
        [resource(read=5, write=9000), resource("new", read=5, write=300)],
        *(series("ConsumedWriteCapacityUnits", [280] * 10 + [100] * 30 + [300] * 60, it) for it in (None, "new")),
        series("WriteThrottleEvents", [0] * 100),
        series("WriteThrottleEvents", refused, "new"),
        series("WriteProvisionedThroughputThrottleEvents", refused, "new"),
        series("OnlineIndexPercentageProgress", [None] * 8 + list(range(28)) + [None] * 64, "new"),
    )
    assert incident.cause == "under-provisioned"


def test_a_short_run_is_measured_by_its_whole_minutes_and_all_its_events():
    (incident,) = key_range([0] * 20 + [1300, 1750, 500] + [0] * 20, [0] * 20 + [90_000, 110_000, 30_000] + [0] * 20)
    assert "1,750" in incident.evidence[0] and any(
        "five minutes" in line and "230,000" in line for line in incident.evidence
    )


@pytest.mark.parametrize("idle", [0, None])
def test_idle_minutes_count_the_same_with_or_without_a_datapoint(idle):
    (incident,) = key_range([idle] * 20 + [2900, 2500, 300] + [idle] * 20, [0] * 20 + [900, 42_000, 6000] + [0] * 20)
    assert incident.severity == "warning"


def test_credit_that_lasted_seconds_after_idle_minutes_is_only_a_floor():
    refused = [0] * 30 + [480] + [500] * 20
    (incident,) = incidents_of(
        [resource(read=5, write=8)],
        series("ConsumedWriteCapacityUnits", [0] * 30 + [70] + [8] * 20),
        series("WriteThrottleEvents", refused),
        series("WriteProvisionedThroughputThrottleEvents", refused),
    )
    assert incident.demand.open_ended and incident.demand.low == 70


@pytest.mark.parametrize(("capacity", "used", "limit"), [(10, 10, "provisioned"), (3000, 1100, "key-range")])
def test_key_range_events_are_the_capacitys_only_where_no_partition_could_be_full(capacity, used, limit):
    (incident,) = incidents_of(
        [resource(read=5, write=capacity)],
        series("ConsumedWriteCapacityUnits", [2] * 10 + [used] * 40),
        series("WriteThrottleEvents", [0] * 10 + [1000] * 40),
        series("WriteKeyRangeThroughputThrottleEvents", [0] * 10 + [800] * 40),
        series("WriteProvisionedThroughputThrottleEvents", [0] * 10 + [200] * 40),
    )
    assert incident.limit == limit and bool(incident.remedies[0].commands) == (limit == "provisioned")
