"""Causes are tested on simulated traffic whose trouble is known, never on figures taken from a rule."""

from dataclasses import replace
from datetime import timedelta

import pytest

from ddbdiag import Request
from ddbdiag.config import SeverityLevels
from ddbdiag.dynamodb.limits import REASONS
from tests.scenarios import SCENARIOS
from tests.simulator import (
    ChangeSpec,
    Cloud,
    IndexSpec,
    LaneSpec,
    ScalingSpec,
    ScheduleSpec,
    Surge,
    TableSpec,
    showcase,
)
from tests.support import NOW, diagnosis_of, drawn, only_incident

PLAIN_FACTORS = {"gsi-backpressure", "gsi-backfill", "partial-batches", "replicated-writes", "lsi"}


def overloaded(name="orders", start=-50, **fields):
    return TableSpec(name, LaneSpec(20), LaneSpec(50, (Surge(200, start),), capacity=100), **fields)


@pytest.mark.parametrize("per_cause_metrics", [True, False])
@pytest.mark.parametrize("name", SCENARIOS)
def test_names_the_true_resource_cause_and_factors(name, per_cause_metrics):
    scenarios = {f"table-{seed}": drawn(name, seed) for seed in range(3)}
    tables = [replace(it.table, name=name, per_cause_metrics=per_cause_metrics) for name, it in scenarios.items()]
    window = min(it.window[0] for it in scenarios.values()), max(it.window[1] for it in scenarios.values())
    diagnosis = diagnosis_of(tables, window)

    assert diagnosis.complete
    for table, scenario in scenarios.items():
        found = {(it.index, it.operation): it for it in diagnosis.incidents if it.table == table}
        assert {(*lane, it.cause) for lane, it in found.items()} == {truth[:3] for truth in scenario.truths}
        for truth in scenario.truths:
            incident = found[truth.index, truth.operation]
            assert set(truth.factors) <= set(incident.factors)
            assert PLAIN_FACTORS & set(incident.factors) <= set(truth.factors)
            if not per_cause_metrics:
                assert incident.inferred and incident.confidence != "confirmed" and incident.reason is None


def test_the_demo_shows_every_cause_and_factor():
    incidents = diagnosis_of(showcase(NOW)).incidents
    shown = {rule for incident in incidents for rule in (incident.cause, *incident.factors)}
    assert shown == {rule_id for rule_id, rule in Request().rulebook().items() if rule.kind in ("cause", "factor")}
    assert [it.ongoing for it in incidents] == sorted((it.ongoing for it in incidents), reverse=True)
    for incident in incidents:
        assert incident.avoid.startswith("Do not") and incident.remedies and incident.evidence
        matched = {check.rule for check in incident.checks if check.outcome == "matched"}
        assert {incident.cause, *incident.factors} - {"unexplained"} <= matched


@pytest.mark.parametrize("name", REASONS)
def test_recognises_each_of_the_sixteen_reasons(name):
    on_index, operation, limit = REASONS[name]
    lane = {
        "provisioned": LaneSpec(50, (Surge(300, -40),), capacity=100),
        "key-range": LaneSpec(50, (Surge(7000, -40, kind="hot"),)),
        "maximum": LaneSpec(50, (Surge(300, -40),), maximum=100),
        "quota": LaneSpec(50, (Surge(50_000, -40),), warm=40_000),
    }[limit]
    table = TableSpec("orders", on_demand=limit != "provisioned", indexes=(IndexSpec("by-day"),) * on_index)
    if on_index and operation == "write":
        fanout = 2 if limit == "quota" else 1
        surge = replace(lane.surges[0], kind="even", rate=min(lane.surges[0].rate, 30_000))
        index = IndexSpec(
            "by-day", write=replace(lane, rate=0, surges=()), fanout=fanout, hot_share=limit == "key-range"
        )
        table = replace(table, write=LaneSpec(50, (surge,), capacity=9000, warm=40_000), indexes=(index,))
    else:
        table = table.with_lane("by-day" if on_index else None, operation, **vars(lane))
    assert only_incident(table).reason == name


def test_thirty_quiet_minutes_close_an_incident():
    def starts(gap):
        surges = Surge(300, -120, -110), Surge(300, -110 + gap, -100 + gap)
        return diagnosis_of([TableSpec("orders", write=LaneSpec(50, surges, maximum=100), on_demand=True)]).incidents

    assert len(starts(28)) == 1
    first, second = starts(32)
    assert first.id != second.id and first.group == second.group and "recurring" in first.factors


def test_an_id_survives_a_later_run_whose_window_cuts_the_start():
    cloud = Cloud(NOW, [overloaded(start=-100)])
    (early,) = diagnosis_of(cloud).incidents
    cloud.advance(200)
    (late,) = diagnosis_of(cloud).incidents
    cloud.advance(900)
    (much_later,) = diagnosis_of(cloud).incidents
    assert early.id == late.id == much_later.id and early.start == late.start


def test_a_few_throttles_are_info_and_need_no_action():
    table = TableSpec("orders", LaneSpec(900, (Surge(0.1, -30, -28, kind="stray"),)), on_demand=True)
    incident = only_incident(table)
    assert incident.severity == "info" and incident.remedies[0].title == "No action is needed"
    assert not any(remedy.commands for remedy in incident.remedies)
    keen = SeverityLevels(warning_share=0, warning_events=1)
    assert only_incident(table, severity=keen).severity == "warning"


def test_leads_with_the_current_cause_and_afterwards_with_the_costliest():
    def table(end):
        lane = LaneSpec(50, (Surge(1300, -120, end, kind="hot"),), maximum=200)
        return TableSpec("orders", write=lane, on_demand=True, changes=(ChangeSpec(-60, maximum=-1),))

    ongoing, ended = only_incident(table(60)), only_incident(table(-45))
    assert (ongoing.cause, ended.cause) == ("hot-partition", "self-imposed-max")
    assert [phase.cause for phase in ended.phases] == ["self-imposed-max", "hot-partition"]


def test_a_recurring_job_has_its_period_and_next_time():
    incident = only_incident(TableSpec("orders", LaneSpec(30, (Surge(400, -100, -90, repeats=9),), capacity=100)))
    assert (incident.recurrence.count, incident.recurrence.period_minutes) == (10, 1440)
    assert incident.recurrence.next_expected == incident.start + timedelta(days=1)


def test_says_when_the_burst_credit_ran_out_and_how_long_it_lasts():
    incident = only_incident(TableSpec("orders", LaneSpec(20, (Surge(130, -60, -40),), capacity=100)))
    assert "ran out 10 minutes later" in " ".join(incident.evidence)  # 300 s of 100 units, spent at 50 a second
    assert [event.kind for event in incident.events] == ["traffic", "burst"]


def test_tells_the_story_of_auto_scaling():
    incident = only_incident(TableSpec("orders", LaneSpec(50, (Surge(500, -90, -40),), scaling=ScalingSpec(80, 5000))))
    steps = [event for event in incident.events if "Auto scaling raised" in event.what]
    assert len(steps) > 1 and any("crossed the scaling target" in event.what for event in incident.events)
    assert any("steps" in line and "maximum is 5,000" in line for line in incident.evidence)


def test_an_inference_that_two_causes_fit_gives_the_check_between_them():
    incident = only_incident(drawn("spikes_within_minutes").but(per_cause_metrics=False).table)
    assert incident.confidence == "possible" and "ThrottlingReasons" in incident.doubt


def test_back_pressure_begins_with_what_the_reader_saw():
    incident = only_incident(drawn("index_too_small").table)
    assert (
        incident.headline.startswith("Writes to index-too-small") and "because of index by-status" in incident.headline
    )


def test_a_table_with_evidence_of_its_own_is_blamed_beside_its_index():
    index = IndexSpec("by-day", write=LaneSpec(capacity=150), fanout=2)
    write = LaneSpec(40, (Surge(1500, -150, -100, kind="hot"), Surge(100, -50)), capacity=20_000)
    table = TableSpec("orders", write=write, indexes=(replace(index, fanout=0.01, write=LaneSpec(capacity=5000)),))
    assert {(it.index, it.cause) for it in diagnosis_of([table]).incidents} == {(None, "hot-partition")}
    both = TableSpec("orders", write=LaneSpec(40, (Surge(400, -60),), capacity=100), indexes=(index,), echo="cause")
    assert "by-day" in {it.index for it in diagnosis_of([both]).incidents}


def test_a_global_table_reads_as_one_story():
    cloud = Cloud(NOW, [overloaded(replicas=("eu-west-1",))])
    cloud.add([overloaded(start=-40, replicas=("us-east-1",))], region="eu-west-1")
    first, second = diagnosis_of(cloud, regions=["us-east-1", "eu-west-1"]).incidents
    assert first.group == second.group and "us-east-1 and eu-west-1" in first.story


@pytest.mark.parametrize(("kind", "words"), [("hot", "stayed hot"), ("moving", "moved")])
def test_hot_keys_are_masked_unless_asked_for(kind, words):
    table = TableSpec("orders", write=LaneSpec(50, (Surge(1800, -40, kind=kind),)), on_demand=True, insights=True)
    masked, shown = only_incident(table).hot_keys, only_incident(table, show_keys=True).hot_keys
    assert words in masked.summary and "get-insight-rule-report" in masked.command
    assert masked.keys and not any(key.value for key in masked.keys) and all(key.value for key in shown.keys)


def test_offers_the_insights_mode_that_records_the_keys():
    table, index = drawn("hot_reads_at_high_plateau").table, drawn("index_hot_key").table
    index = replace(index, indexes=(replace(index.indexes[0], insights=False),))
    assert "mode THROTTLED_KEYS" in only_incident(table).hot_keys.command
    assert "mode ACCESSED_AND_THROTTLED_KEYS" in only_incident(index).hot_keys.command


def test_a_hot_key_inside_a_surge_on_a_warm_table_is_not_a_ramp():
    surges = Surge(2700, -110, -60), Surge(1800, -110, -60, kind="hot")
    incident = only_incident(TableSpec("orders", write=LaneSpec(300, surges, warm=30_000), on_demand=True))
    assert incident.cause == "hot-partition"


@pytest.mark.parametrize(("days", "deleted"), [(20, False), (0, True)])
def test_a_ramp_is_known_by_its_growth_from_rolled_up_data_or_without_settings(days, deleted):
    start = -days * 1440 - 132
    table = TableSpec("orders", write=LaneSpec(200, (Surge(7000, start, start + 60),)), on_demand=True)
    incident = only_incident(replace(table, deleted=-20) if deleted else table, (start - 60, start + 120))
    assert incident.cause == "on-demand-ramp"


def test_hot_reads_on_a_table_and_on_its_index_are_two_incidents():
    hot = LaneSpec(50, (Surge(5000, -40, kind="hot"),))
    table = TableSpec("orders", hot, on_demand=True, indexes=(IndexSpec("by-day", hot),))
    assert {incident.index for incident in diagnosis_of([table]).incidents} == {None, "by-day"}


def test_capacity_that_a_schedule_lowered_is_not_a_cut_by_hand():
    night = ScheduleSpec("night", -60, minimum=50, maximum=200)
    cloud = Cloud(NOW, [TableSpec("orders", LaneSpec(500, scaling=ScalingSpec(100, 2000, schedules=(night,))))])

    def as_aws_words_it(call, answer):
        reply = answer()
        if call.name == "DescribeScalingActivities":
            at = NOW // 60 * 60 - 3600
            common = {"ResourceId": "table/orders", "ScalableDimension": "dynamodb:table:ReadCapacityUnits"}
            reply["ScalingActivities"] = [
                common | {"StatusCode": "Successful", "StartTime": at + late, "Description": did, "Cause": why}
                for late, did, why in (
                    (1, "Setting read capacity units to 200.", "maximum capacity was set to 200"),
                    (
                        0,
                        "Setting min capacity to 50 and max capacity to 200",
                        "scheduled action name night was triggered",
                    ),
                )
            ]
        return reply

    cloud.hook = as_aws_words_it
    (incident,) = diagnosis_of(cloud).incidents
    assert incident.cause == "autoscaling-ceiling"
