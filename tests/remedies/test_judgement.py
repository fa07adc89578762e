"""The remedy that an expert would choose, from the evidence at hand."""

from dataclasses import replace

import pytest

import ddbdiag
from tests.remedies.test_remedies import all_commands, ids, overloaded, remedy
from tests.scenarios import replay
from tests.simulator import (
    USER_AGENTS,
    ChangeSpec,
    Cloud,
    IndexSpec,
    LaneSpec,
    ScalingSpec,
    ScheduleSpec,
    Surge,
    TableSpec,
    showcase,
    with_writes,
)
from tests.support import NOW, aws_calls, aws_cli, diagnosis_of, only_incident


def edited(table, name, edit):
    """The table's incident, with each reply to the call `name` edited."""
    cloud = Cloud(NOW, [table])

    def hook(call, answer):
        reply = answer()
        if call.name == name:
            edit(reply)
        return reply

    cloud.hook = hook
    return diagnosis_of(cloud).incidents[0]


def test_while_it_goes_on_the_fastest_change_leads_and_afterwards_the_cheapest():
    def changes(end):
        lane = LaneSpec(20, (Surge(900, -100, end),), scaling=ScalingSpec(50, 300))
        return [it for it in only_incident(TableSpec("orders", write=lane)).remedies if it.commands]

    assert changes(100)[0].id == "raise-scaling-minimum"
    working = [it.cost.usd_a_month or 0 for it in changes(-60) if it.replay.works]
    assert len(working) > 1 and working[0] == min(working) < max(working)


def test_a_nightly_peak_gets_a_schedule_before_a_standing_raise():
    nightly = Surge(1000, -120, -80, repeats=10, every=1440)
    incident = only_incident(TableSpec("orders", write=LaneSpec(150, (nightly,), capacity=250)))
    assert ids(incident)[0] == "schedule-raise" and incident.remedies[0].role == "lasting-fix"


def test_a_schedule_that_ends_too_early_is_moved():
    begins, ends = ScheduleSpec("up", -170, 900, 900, 1440), ScheduleSpec("down", -110, 100, 100, 1440)
    lane = LaneSpec(40, (Surge(500, -160, -70),), scaling=ScalingSpec(100, 100, None, schedules=(begins, ends)))
    table = TableSpec("orders", write=lane)
    moved = only_incident(table).remedies[0]
    assert moved.id == "move-schedule" and "down" in moved.title and moved.undo
    with aws_cli(Cloud(NOW)) as send:
        assert replay(table, send(moved.commands), NOW)[1] == 0


@pytest.mark.parametrize(("others", "code"), [(0, "L-AB614373"), (2, "L-34F8CCC8")])
def test_capacity_beyond_a_quota_asks_for_that_quota(others, code):
    size = 100 if others else 39_000
    table = TableSpec("orders", write=LaneSpec(size / 2, (Surge(2 * size, -60),), capacity=size))
    large = [TableSpec(f"large-{number}", write=LaneSpec(capacity=39_940)) for number in range(others)]
    (command, *_) = remedy(diagnosis_of([table, *large]).incidents[0], "request-quota").commands
    assert code in command


def test_scaling_that_stands_still_has_its_policy_put_again():
    def looks_healthy(reply):
        for target in reply["ScalableTargets"]:
            target["SuspendedState"]["DynamicScalingOutSuspended"] = False

    lane = LaneSpec(50, (Surge(250, -70),), scaling=ScalingSpec(100, 4000, suspended=True))
    incident = edited(TableSpec("orders", write=lane), "DescribeScalableTargets", looks_healthy)
    assert "put-scaling-policy" in remedy(incident, "repair-scaling").commands[0]


@pytest.mark.parametrize(
    ("key", "warned"), [("status", True), ("orderDate", True), ("is_open", True), ("update_id", False)]
)
def test_a_size_past_one_partition_on_a_key_with_few_values_has_a_warning(key, warned):
    index = IndexSpec("by-key", write=LaneSpec(capacity=500), key=key)
    table = TableSpec("orders", write=LaneSpec(300, (Surge(900, -60),), capacity=9000), indexes=(index,))
    assert ("may have few values" in str(only_incident(table).remedies[0].cautions)) == warned


def test_a_pre_warm_says_how_uncertain_its_size_is():
    table = TableSpec("orders", write=LaneSpec(200, (Surge(9000, -8),)), on_demand=True)
    assert "cannot be undone" in str(remedy(only_incident(table), "pre-warm").cautions)


def test_no_command_of_the_demo_acts_in_another_account():
    remedies = [remedy for incident in diagnosis_of(showcase(NOW)).incidents for remedy in incident.remedies]
    commands = [command for it in remedies for command in it.commands + it.undo]
    elsewhere = aws_calls(commands, "444455556666")
    assert len(commands) > len(elsewhere) > 10 and all(":111122223333:table/" in str(call) for call in elsewhere)


def test_each_kind_of_change_has_its_own_call_and_waits_for_the_one_before():
    index = IndexSpec("by-day", write=LaneSpec(maximum=3100))
    lane = LaneSpec(500, (Surge(5000, -60),), maximum=3000)
    incident = diagnosis_of([TableSpec("orders", write=lane, indexes=(index,), on_demand=True)]).incidents[0]
    first, *later = remedy(incident, "raise-maximum").commands
    kinds = ("--on-demand-throughput", "--warm-throughput", "--global-secondary-index-updates")
    assert later and all(command.startswith("while ") for command in later) and first.startswith("aws ")
    assert all(sum(kind in command for kind in kinds) == 1 for command in (first, *later))


def test_a_replica_in_another_account_takes_no_override():
    def foreign(reply):
        reply["Table"]["Replicas"] = [
            {"RegionName": "eu-west-1", "ReplicaArn": "arn:aws:dynamodb:eu-west-1:444455556666:table/orders"}
        ]

    table = replace(overloaded(), read=LaneSpec(50, (Surge(200, -50),), capacity=100), write=LaneSpec(5))
    incident = edited(table, "DescribeTable", foreign)
    assert "--replica-updates" not in all_commands(incident) and "eu-west-1" in str(incident.remedies[0].cautions)


def test_contributor_insights_says_why_it_failed():
    def failed(reply):
        reply.update(ContributorInsightsStatus="FAILED", FailureException={"ExceptionDescription": "Too many rules"})

    hot = TableSpec("orders", write=LaneSpec(50, (Surge(1800, -40, kind="hot"),)), on_demand=True)
    incident = edited(hot, "DescribeContributorInsights", failed)
    assert "Too many rules" in incident.hot_keys.summary and "Too many" in remedy(incident, "find-hot-keys").cautions[0]


def test_a_widened_insights_mode_is_undone_by_narrowing_it():
    def narrow(reply):
        reply["ContributorInsightsRuleList"] = [it for it in reply["ContributorInsightsRuleList"] if "-PKT-" in it]

    index = IndexSpec("by-status", hot_share=1, insights=True)
    table = TableSpec(
        "orders", write=LaneSpec(300, (Surge(1500, -40),)), indexes=(index,), on_demand=True, insights=True
    )
    (undo,) = remedy(edited(table, "DescribeContributorInsights", narrow), "find-hot-keys").undo
    assert "ENABLE --contributor-insights-mode THROTTLED_KEYS" in undo


def test_a_schedule_covers_the_index_that_would_throttle_next():
    lane = LaneSpec(150, (Surge(1000, -120, -80, repeats=10, every=1440),), capacity=300)
    table = TableSpec("orders", write=lane, indexes=(IndexSpec("by-day", write=LaneSpec(capacity=300)),))
    with aws_cli(Cloud(NOW)) as send:
        assert replay(table, send(remedy(diagnosis_of([table]).incidents[0], "schedule-raise").commands), NOW)[1] == 0


def test_a_schedule_that_begins_late_is_moved_earlier():
    begins, ends = ScheduleSpec("up", -140, 900, 900, 1440), ScheduleSpec("down", -60, 100, 100, 1440)
    lane = LaneSpec(40, (Surge(500, -160, -70),), scaling=ScalingSpec(100, 100, None, schedules=(begins, ends)))
    assert "up 45 minutes earlier" in only_incident(TableSpec("orders", write=lane)).remedies[0].title


def test_lanes_that_together_pass_the_accounts_quota_get_no_such_command_first():
    indexes = tuple(IndexSpec(f"by-{n}", write=LaneSpec(capacity=10_000)) for n in range(3))
    table = TableSpec("orders", write=LaneSpec(5000, (Surge(16_000, -45),), capacity=10_000), indexes=indexes)
    incident = diagnosis_of([table]).incidents[0]
    assert ids(incident)[:2] == ["switch-to-on-demand", "request-quota"]
    assert "refuse" in remedy(incident, "raise-capacity").replay.text


def test_with_the_accounts_use_of_its_quota_unknown_a_raise_says_so():
    def no_gauge(call, answer):
        reply = answer()
        hidden = {it["Id"] for it in call.params.get("MetricDataQueries", ()) if "CapacityUtilization" in str(it)}
        for result in (it for it in reply.get("MetricDataResults", ()) if it["Id"] in hidden):
            result.update(Timestamps=[], Values=[])
        return reply

    cloud = Cloud(NOW, [overloaded(), TableSpec("other")])
    cloud.hook = no_gauge
    cautions = [
        str(diagnosis_of(cloud, tables=tables).incidents[0].remedies[0].cautions) for tables in ([], ["orders"])
    ]
    assert ["capacity quota" in said for said in cautions] == [False, True]


def test_relief_and_the_lasting_fix_are_labelled_and_the_problem_says_what_they_rest_on():
    diagnosis = diagnosis_of([overloaded()])
    assert [it.role for it in diagnosis.incidents[0].remedies[:2]] == ["quick-relief", "lasting-fix"]
    choice = diagnosis.problems[0].choice
    assert not choice.read_in_full and "ddbdiag audit orders" in choice.basis
    assert diagnosis_of([overloaded()], tables=["orders"]).problems[0].choice.read_in_full


@pytest.mark.parametrize("scaling", [None, ScalingSpec(200, 400)])
def test_the_undo_of_a_new_schedule_leaves_no_action_and_puts_the_settings_back(scaling):
    lane = LaneSpec(150, (Surge(1000, -120, -80, repeats=10, every=1440),), capacity=250, scaling=scaling)
    table = TableSpec("orders", write=lane)
    scheduled = remedy(only_incident(table), "schedule-raise")
    with aws_cli(Cloud(NOW)) as send:
        changed, undone = (
            with_writes(table, send(lines), NOW).write
            for lines in (scheduled.commands, scheduled.commands + scheduled.undo)
        )
    assert len(changed.scaling.schedules) == 2
    if scaling:
        assert (undone.scaling.minimum, undone.scaling.maximum, undone.scaling.target, undone.scaling.schedules) == (
            200,
            400,
            70,
            (),
        )
    else:
        assert (undone.scaling, undone.capacity) == (None, 250)


@pytest.mark.parametrize("index", [None, "by-day"])
def test_a_global_tables_write_bounds_are_set_for_all_regions_in_one_call(index):
    table = TableSpec("orders", write=LaneSpec(50, (Surge(400, -50),), capacity=9000), replicas=("eu-west-1",))
    table = replace(table, indexes=(IndexSpec("by-day", write=LaneSpec(capacity=9000)),))
    relief = only_incident(table.with_lane(index, "write", capacity=100, scaling=ScalingSpec(100, 150))).remedies[0]
    with aws_cli(Cloud(NOW)) as send:
        calls = send(relief.commands + relief.undo)
    assert [call.name for call in calls] == ["UpdateTableReplicaAutoScaling"] * 2
    raised, undone = (
        (call.params["GlobalSecondaryIndexUpdates"][0] if index else call.params)[
            "ProvisionedWriteCapacityAutoScalingUpdate"
        ]
        for call in calls
    )
    assert raised["MinimumUnits"] > 450 and (undone["MinimumUnits"], undone["MaximumUnits"]) == (100, 150)


def test_a_fix_by_hand_of_a_deployments_cut_gets_the_code_that_keeps_it():
    changes = ChangeSpec(-90, capacity=50, user_agent=USER_AGENTS["terraform"]), ChangeSpec(-40, capacity=450)
    kept = only_incident(TableSpec("orders", write=LaneSpec(200, capacity=400), changes=changes)).remedies[0]
    assert kept.id == "already-changed" and not kept.commands and "450" in str(kept.terraform)


def test_a_table_judged_while_others_are_read_gets_the_same_answer_as_from_its_snapshot(tmp_path):
    live = diagnosis_of([overloaded(), overloaded("users")], tables=["orders", "users"], out=tmp_path)
    saved = ddbdiag.diagnose(from_snapshot=next(tmp_path.glob("*.gz")))
    assert live.problems[0].choice.read_in_full and (saved.problems, saved.incidents) == (live.problems, live.incidents)
