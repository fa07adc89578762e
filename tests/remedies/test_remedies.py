"""Remedies go through the real AWS CLI, and are then tried on the true per-second traffic."""

import json
import shlex
from dataclasses import replace

import pytest

from ddbdiag.dynamodb.prices import Prices
from tests.scenarios import SCENARIOS, replay
from tests.simulator import (
    ChangeSpec,
    Cloud,
    IndexSpec,
    LaneSpec,
    ScalingSpec,
    Surge,
    TableSpec,
    showcase,
)
from tests.support import NOW, aws_cli, diagnosis_of, drawn, only_incident, refusing

BEYOND_SETTINGS = {"hot-partition", "unexplained"}


def ids(incident):
    return [remedy.id for remedy in incident.remedies]


def remedy(incident, remedy_id):
    return incident.remedies[ids(incident).index(remedy_id)]


def all_commands(incident):
    return " ".join(command for it in incident.remedies for command in it.commands)


def overloaded(name="orders", **fields):
    return TableSpec(name, LaneSpec(20, capacity=77), LaneSpec(50, (Surge(200, -50),), capacity=100), **fields)


@pytest.mark.parametrize("seed", range(2))
def test_the_first_command_ends_the_true_throttling(seed):
    scenarios = [drawn(name, seed) for name in SCENARIOS]
    tables = [it.table for it in scenarios if len(it.truths) == 1 and it.truths[0].cause not in BEYOND_SETTINGS]
    cloud, tried = Cloud(NOW, tables), 0
    with aws_cli(cloud) as send:
        for incident in diagnosis_of(cloud).incidents:
            table = next(table for table in tables if table.name == incident.table)
            first = next((it for it in incident.remedies if it.commands), None)
            assert first or incident.remedies[0].id in ("already-changed", "deleted"), table.name
            if first:
                before, after = replay(table, send(first.commands), NOW)
                assert after <= 0.1 * before, (table.name, first.title)
                tried += 1
    assert tried >= 25


def test_every_command_and_undo_parses_and_every_change_is_fully_described():
    cloud = showcase(NOW)
    cloud.add([drawn(name).table for name in ("nightly_job", "scaling_without_policy", "index_hot_key")])
    incidents = diagnosis_of(cloud).incidents
    with aws_cli(cloud) as send:
        for incident in incidents:
            assert not (incident.remedies[0].replay and incident.remedies[0].replay.works is False)
            if incident.hot_keys and incident.hot_keys.command:
                send([incident.hot_keys.command])
            for it in (it for it in incident.remedies if it.commands):
                assert len(send(it.commands + it.undo)) == len(it.commands + it.undo)
                assert all("--region us-east-1" in command for command in it.commands + it.undo)
                assert (
                    (it.undo or "no undo" in it.undo_note or it.id == "repair-scaling") and it.takes and it.reverted_by
                )
                assert it.id in ("request-quota", "repair-scaling") or (it.terraform and it.cloudformation)
                assert it.cost.text and (it.id == "find-hot-keys" or (it.replay.text and it.verify))


@pytest.mark.parametrize("name", ["steady_overload", "own_maximum", "scaling_comes_late", "index_too_small"])
def test_the_undo_puts_the_settings_back(name):
    table = drawn(name).table
    cloud = Cloud(NOW, [table])
    (incident,) = diagnosis_of(cloud).incidents
    first = next(it for it in incident.remedies if it.commands)
    with aws_cli(cloud) as send:
        before, undone = replay(table, send(first.commands + first.undo), NOW)
    assert undone == pytest.approx(before, rel=0.1)


@pytest.mark.parametrize("attempts", [3, 4, 10])
def test_the_range_of_demand_holds_the_truth(attempts):
    table = TableSpec("orders", write=LaneSpec(100, (Surge(700, -30),), maximum=300, units=2), on_demand=True)
    demand = only_incident(replace(table, attempts=attempts)).demand
    assert demand.low <= 800 * 1.05 and demand.high >= 800 and demand.low <= demand.likely <= demand.high
    told = only_incident(replace(table, attempts=attempts), sdk_attempts=attempts).demand
    assert told.likely == pytest.approx(800, rel=0.15)


def test_a_schedule_raises_capacity_in_time_for_the_job():
    table = drawn("nightly_job").table
    cloud = Cloud(NOW, [table])
    (incident,) = diagnosis_of(cloud).incidents
    scheduled = remedy(incident, "schedule-raise")
    with aws_cli(cloud) as send:
        before, after = replay(table, send(scheduled.commands), NOW)
    assert after < 0.01 * before
    assert scheduled.cost.usd_a_month < remedy(incident, "switch-to-on-demand").cost.usd_a_month


def test_prices_follow_the_size_and_the_config_file():
    raised = remedy(only_incident(overloaded()), "raise-capacity")
    added = int(raised.title.rpartition(" ")[2]) - 100
    assert raised.cost.usd_a_month == pytest.approx(added * 0.4745) and "us-east-1 list prices" in raised.cost.text
    own = {"us-east-1": {"standard": Prices(1, 0.0013, 1, 1)}}
    assert remedy(only_incident(overloaded(), prices=own), "raise-capacity").cost.usd_a_month == pytest.approx(
        added * 0.949
    )


def test_names_stay_whole_in_a_shell():
    index = IndexSpec("-by.day", write=LaneSpec(scaling=ScalingSpec(100, 9000, target=90)), hot_share=0)
    table = TableSpec("-orders", write=LaneSpec(50, (Surge(900, -60),), capacity=5000), indexes=(index,))
    cloud = Cloud(NOW, [table])

    def odd_policy_name(call, answer):
        reply = answer()
        for policy in reply.get("ScalingPolicies", ()):
            policy["PolicyName"] = "-$HOME `id` 'x' \"y\"; z"
        return reply

    cloud.hook = odd_policy_name
    (incident,) = diagnosis_of(cloud).incidents
    with aws_cli(cloud) as send:
        policy = send(next(it for it in incident.remedies if "put-scaling-policy" in str(it.commands)).commands)[
            -1
        ].params
    assert policy["PolicyName"] == "-$HOME `id` 'x' \"y\"; z"


# Plausible advice that would do harm.


def test_back_pressure_raises_the_index_and_not_the_table():
    incident = only_incident(drawn("index_too_small").table)
    assert "table/index-too-small/index/by-status" in all_commands(incident)
    assert "--provisioned-throughput" not in all_commands(incident)
    assert "Delete" not in all_commands(incident) and "delete the index" in incident.avoid


def test_raising_a_table_also_raises_the_index_that_would_throttle_next():
    table = overloaded(indexes=(IndexSpec("by-day", write=LaneSpec(capacity=120)),))
    cloud = Cloud(NOW, [table])
    incident = next(it for it in diagnosis_of(cloud).incidents if not it.index)
    with aws_cli(cloud) as send:
        assert replay(table, send(incident.remedies[0].commands), NOW)[1] == 0


@pytest.mark.parametrize("name", ["one_hot_key", "index_hot_key", "hot_key_with_innocent_settings"])
def test_a_hot_partition_gets_no_capacity_mode_or_waiting(name):
    incident = only_incident(drawn(name).table)
    assert "update-table" not in all_commands(incident) and "autoscaling" not in all_commands(incident)
    assert "shard-the-key" in ids(incident) and "Do not raise capacity" in incident.avoid
    assert incident.demand is None and incident.replay_today.remaining is None


def test_a_tiny_table_and_a_new_table_are_not_told_to_redesign_their_keys():
    tiny = TableSpec("orders", write=LaneSpec(2, (Surge(20, -60),), capacity=5), per_cause_metrics=False)
    for table in (tiny, drawn("outruns_warm_throughput").table):
        incident = only_incident(table)
        assert "shard-the-key" not in ids(incident) and "redesign the key" in incident.avoid
        assert "--on-demand-throughput" not in all_commands(incident)


def test_lag_raises_the_minimum_and_sets_nothing_by_hand():
    incident = only_incident(drawn("scaling_comes_late").table)
    assert "raise-scaling-minimum" in ids(incident) and "raise-scaling-maximum" not in ids(incident)
    assert "--provisioned-throughput" not in all_commands(incident)
    assert "ProvisionedThroughput" not in all_commands(incident)


def test_sets_nothing_by_hand_where_auto_scaling_could_not_be_read():
    cloud = Cloud(NOW, [overloaded()])
    cloud.hook = refusing("DescribeScalableTargets", code="AccessDeniedException", status=400)
    (incident,) = diagnosis_of(cloud).incidents
    assert ids(incident)[0] == "look-at-scaling" and "--provisioned-throughput" not in all_commands(incident)
    assert incident.confidence == "likely" and "auto scaling" in incident.doubt


def test_the_other_direction_is_repeated_and_never_lowered():
    assert "ReadCapacityUnits=77," in only_incident(overloaded()).remedies[0].commands[0]
    both = replace(overloaded(), read=LaneSpec(30, (Surge(300, -60),), capacity=77))
    first, second = diagnosis_of([both]).incidents
    assert first.remedies[0].commands == second.remedies[0].commands


def test_a_maximum_is_questioned_then_raised_then_removed():
    incident = only_incident(drawn("own_maximum").table)
    question, raised, removed = incident.remedies
    assert question.title.endswith("?") and "one-off" in question.detail and not question.commands
    assert raised.cost.most_usd_an_hour and "-1" in removed.commands[0] and "spending" in removed.cautions[0]


def test_client_advice_comes_only_where_the_evidence_calls_for_it():
    def hot(operation, rate):
        table = TableSpec("orders", on_demand=True).with_lane(
            None, operation, rate=50, surges=(Surge(rate, -40, kind="hot"),)
        )
        return ids(only_incident(table, sdk_attempts=4))

    assert {"cache-reads", "eventual-reads"} <= set(hot("read", 4500))
    assert "eventual-reads" not in hot("read", 15_000)
    assert not {"cache-reads", "eventual-reads"} & set(hot("write", 1500))
    assert (
        "retries do not cover" in remedy(only_incident(drawn("batches_handed_back").table), "resend-unprocessed").detail
    )
    assert "smaller-pages" in ids(only_incident(drawn("full_scan_pages").table))
    assert "large-items-in-s3" in ids(only_incident(drawn("large_items").table))


def test_a_switch_of_mode_warns_of_reserved_capacity_and_the_limit():
    cautions = " ".join(remedy(only_incident(overloaded()), "switch-to-on-demand").cautions)
    assert "Reserved capacity keeps billing" in cautions and "four times" in cautions


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name.endswith("_since")])
def test_what_is_already_fixed_is_not_advised_again(name):
    incident = only_incident(drawn(name).table)
    assert ids(incident)[0] in ("already-changed", "deleted") and not incident.remedies[0].commands


def test_no_command_passes_the_quota():
    table = TableSpec("orders", write=LaneSpec(20_000, (Surge(50_000, -60),), capacity=30_000))
    incident = only_incident(table)
    assert ids(incident)[0] == "shed-load"
    assert "WriteCapacityUnits=40000 " in remedy(incident, "raise-capacity").commands[0]


def test_a_global_table_keeps_its_other_replicas_settings():
    reads = TableSpec("orders", LaneSpec(50, (Surge(200, -50),), capacity=100), replicas=("eu-west-1",))
    words = shlex.split(only_incident(reads).remedies[0].commands[0])
    assert json.loads(words[words.index("--replica-updates") + 1])[0]["Update"]["RegionName"] == "us-east-1"
    assert (
        "--provisioned-throughput"
        not in words + all_commands(only_incident(overloaded(replicas=("eu-west-1",)))).split()
    )


def test_a_raise_that_cannot_be_proved_enough_is_not_called_a_fix():
    table = drawn("spikes_within_minutes").table
    (truth,) = drawn("spikes_within_minutes").truths
    more = round(1.2 * table.lane(*truth[:2]).capacity)
    incident = only_incident(replace(table, changes=(ChangeSpec(-4, truth.operation, truth.index, capacity=more),)))
    assert "switch-to-on-demand" in ids(incident) and incident.remedies[0].title != "Nothing more to change"


@pytest.mark.parametrize("mended", [False, True])
def test_the_limit_that_would_throttle_next_is_raised_too(mended):
    index = IndexSpec("by-day", write=LaneSpec(maximum=200))
    table = TableSpec(
        "orders", write=LaneSpec(100, (Surge(800, -120, -60),), maximum=400), indexes=(index,), on_demand=True
    )
    table = replace(table, changes=(ChangeSpec(-20, index="by-day", maximum=5000),) * mended)
    cloud = Cloud(NOW, [table])
    incident = next(it for it in diagnosis_of(cloud).incidents if it.index)
    with aws_cli(cloud) as send:
        assert replay(table, send(next(it.commands for it in incident.remedies if it.commands)), NOW)[1] == 0


def test_says_when_the_accounts_quota_leaves_too_little_room():
    full = [TableSpec(f"big-{n}", write=LaneSpec(capacity=39_940)) for n in range(2)]
    (incident,) = diagnosis_of([overloaded(), *full]).incidents
    assert ids(incident)[0] != "raise-capacity" and "account's quota" in remedy(incident, "raise-capacity").detail
