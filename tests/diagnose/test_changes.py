"""Who changed what, and whether the fix worked."""

import gzip
import json
import time
from dataclasses import replace
from pathlib import Path

import pytest

from ddbdiag.collect import trail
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
    TrailNoiseSpec,
    TroubleSpec,
)
from tests.simulator.region import Lags
from tests.support import NOW, diagnosis_of, only_incident, refusing

LOOKUPS = "cloudtrail", "LookupEvents"


def cut(via="terraform", **fields):
    change = ChangeSpec(-60, capacity=150, role="deploy", session="pipeline-7", user_agent=USER_AGENTS[via])
    return TableSpec("orders", write=LaneSpec(540, capacity=900), changes=(replace(change, **fields),))


def scaled(scaling, *changes):
    return TableSpec("orders", write=LaneSpec(130, (Surge(300, -120, -60),), scaling=scaling), changes=changes)


def editing_records(cloud, edit):
    def hook(call, answer):
        reply = answer()
        for event in reply.get("Events", ()):
            event["CloudTrailEvent"] = edit(event["CloudTrailEvent"])
        return reply

    cloud.hook = hook
    return cloud


@pytest.mark.parametrize("via", USER_AGENTS)
def test_a_cut_has_its_author_and_tool(via):
    (event,) = [it for it in only_incident(cut(via)).events if it.led_to_it]
    assert (event.actor.partition("/")[0], event.via) == ("deploy", via)
    assert event.what.startswith(f"Role deploy (session {event.actor.partition('/')[2]}) lowered write capacity from")


@pytest.mark.parametrize(("via", "place"), [("terraform", "write_capacity"), ("cloudformation", "WriteCapacityUnits")])
def test_the_remedy_says_where_to_change_the_code(via, place):
    remedies = {remedy.id: remedy for remedy in only_incident(cut(via)).remedies}
    assert place in remedies["change-the-code"].detail and via in remedies["raise-capacity"].reverted_by.lower()


def test_no_address_or_key_id_is_kept():
    cloud = Cloud(NOW, [cut(session="ip-10-0-3-77-ASIAABCDEFGHIJKLMNOP")])
    recorded = []
    diagnosis_of(editing_records(cloud, lambda text: recorded.append(json.loads(text)) or text), out="saved")
    private = {recorded[0]["sourceIPAddress"], recorded[0]["userIdentity"]["accessKeyId"], "10-0-3-77", "ASIAABCD"}
    kept = b"".join(
        gzip.decompress(it.read_bytes()) if it.suffix == ".gz" else it.read_bytes() for it in Path("saved").iterdir()
    )
    assert b"Role deploy" in kept and not [text for text in private if text.encode() in kept]


@pytest.mark.parametrize(
    "edit", [lambda _: "{", lambda _: "[]", lambda text: text.replace('"requestParameters"', '"x"')]
)
def test_a_record_of_another_shape_is_passed_over(edit):
    (incident,) = diagnosis_of(editing_records(Cloud(NOW, [cut()]), edit)).incidents
    assert incident.cause == "capacity-cut" and not any(event.actor for event in incident.events)


def test_a_denial_is_a_note_and_a_setting_makes_no_lookup():
    cloud = Cloud(NOW, [cut()])
    diagnosis_of(cloud, cloudtrail=False)
    assert not cloud.calls[LOOKUPS]
    cloud.hook = refusing("LookupEvents", code="AccessDeniedException", status=400)
    diagnosis = diagnosis_of(cloud)
    assert diagnosis.complete and "cloudtrail:LookupEvents" in diagnosis.notes[0] and cloud.calls[LOOKUPS] == 1


def test_lookups_are_few_among_thousands_of_other_events_and_none_for_a_quiet_account():
    cloud = Cloud(NOW, [*(replace(cut(), name=f"orders-{n}") for n in range(9)), TableSpec("other")])
    diagnosis_of(cloud, tables=["other"])
    assert not cloud.calls[LOOKUPS]
    assert all(any(it.actor for it in incident.events) for incident in diagnosis_of(cloud).incidents)
    assert cloud.calls[LOOKUPS] == 2
    cloud.trail_noise += [TrailNoiseSpec(60, -50, 0, table="other", name="UpdateTable")]
    diagnosis = diagnosis_of(cloud)
    assert cloud.calls[LOOKUPS] == 2 + trail.MAX_LOOKUPS and "Only part" in diagnosis.notes[0]


@pytest.mark.parametrize(("source", "lookups"), [("logs.amazonaws.com", 2), (trail.SCALING_SOURCE, 4)])
def test_one_page_of_all_calls_to_auto_scaling_spares_the_other_lookups_unless_it_is_full(source, lookups):
    cloud = Cloud(NOW, [scaled(ScalingSpec(100, 2000), ChangeSpec(-130, scaling=ScalingSpec(100, 200)))])
    cloud.trail_noise += [TrailNoiseSpec(5_000, -50, 0, "TagResource", source)]
    (incident,) = diagnosis_of(cloud).incidents
    assert any(event.actor for event in incident.events) and cloud.calls[LOOKUPS] == lookups


def test_a_cloudtrail_that_hangs_is_not_waited_for(monkeypatch):
    cloud, sleep = Cloud(NOW, [cut()]), time.sleep
    monkeypatch.setattr(trail, "MAX_SECONDS", 0.1)
    cloud.hook = lambda call, answer: (call.name == "LookupEvents" and sleep(1), answer())[1]
    assert "too slow" in diagnosis_of(cloud).notes[0]


@pytest.mark.parametrize(
    ("then", "cause", "state"),
    [
        (ScalingSpec(100, 200), "autoscaling-ceiling", "no higher"),
        (ScalingSpec(200, 3000, suspended=True), "autoscaling-inactive", "suspended"),
    ],
)
def test_a_later_change_settles_why_scaling_stood_still(then, cause, state):
    def without_unchanged(text):
        record = json.loads(text)
        record["requestParameters"].pop("maxCapacity" if then.suspended else "suspendedState", None)
        return json.dumps(record)

    def without_reports(call, answer):
        reply = hook(call, answer)
        return {"ScalingActivities": []} if call.name == "DescribeScalingActivities" else reply

    table = scaled(then, ChangeSpec(-15, scaling=ScalingSpec(then.minimum, 3000), role="on-call"))
    cloud = editing_records(Cloud(NOW, [table]), without_unchanged)
    hook, cloud.hook = cloud.hook, without_reports
    (incident,) = diagnosis_of(cloud).incidents
    assert (incident.cause, incident.doubt, state in incident.headline) == (cause, None, True)
    assert diagnosis_of(cloud, cloudtrail=False).incidents[0].doubt


def raised(at, end=100, **setting):
    lane = LaneSpec(50, (Surge(350, -70, end),), **({"maximum": 100} if "maximum" in setting else {"capacity": 100}))
    return TableSpec("orders", write=lane, changes=(ChangeSpec(at, **setting),), on_demand="maximum" in setting)


@pytest.mark.parametrize("cloudtrail", [True, False])
@pytest.mark.parametrize(
    ("table", "state", "ongoing"),
    [
        (raised(-8, capacity=900), "confirmed", False),
        (raised(-8, maximum=900), "confirmed", False),
        (raised(-8, maximum=-1), "confirmed", False),
        (raised(-16, on_demand=True), "confirmed", False),
        (raised(-4, capacity=900), "waiting", True),
        (raised(-8, capacity=250), "not-enough", True),
        (raised(-12, maximum=250), "not-enough", True),
        (raised(-20, end=-19, capacity=900), "untested", False),
    ],
)
def test_a_fix_is_judged_by_the_minutes_since(table, state, ongoing, cloudtrail):
    incident = only_incident(table, cloudtrail=cloudtrail)
    assert (incident.recovery.state, incident.ongoing) == (state, ongoing)
    assert ("allows 100" in incident.headline, bool(incident.remedies[0].commands)) == (
        False,
        state == "not-enough" and not table.on_demand,
    )


def test_clean_minutes_on_burst_credit_prove_nothing():
    lane = LaneSpec(50, (Surge(350, -70, -22), Surge(350, -10)), capacity=100)
    table = TableSpec("orders", write=lane, changes=(ChangeSpec(-21, capacity=330),))
    assert only_incident(table).recovery.state == "not-enough"


def test_a_fix_is_not_confirmed_while_an_index_takes_over_the_throttling():
    index = IndexSpec("by-day", write=LaneSpec(capacity=150))
    diagnosis = diagnosis_of([replace(raised(-20, capacity=900), indexes=(index,))])
    assert diagnosis.verdict == "throttling" and all(
        it.recovery is None or it.recovery.state != "confirmed" for it in diagnosis.incidents
    )


def test_a_confirmed_fix_says_how_far_it_could_come_down_and_a_short_one_the_next_size():
    worked, short = (only_incident(raised(-9, capacity=size)).remedies[0] for size in (2000, 250))
    assert "full day" in worked.detail and "could come down to 5" in worked.detail and "save about $" in worked.detail
    assert "from 250 to 5" in short.title


def test_neither_auto_scalings_own_steps_nor_capacity_for_a_hot_key_are_a_fix():
    hot = LaneSpec(50, (Surge(1800, -40, kind="hot"),), capacity=3000)
    for table in (
        scaled(ScalingSpec(100, 3000)),
        TableSpec("orders", write=hot, changes=(ChangeSpec(-15, capacity=6000),)),
    ):
        assert all(incident.recovery is None for incident in diagnosis_of([table]).incidents)


@pytest.mark.parametrize(
    ("kind", "level"),
    [("system-errors", 300), ("latency", 90), ("transaction-conflicts", 3000), ("replication-lag", 45_000)],
)
def test_a_named_table_is_told_of_other_trouble(kind, level):
    table = TableSpec("orders", write=LaneSpec(50), on_demand=True, replicas=("eu-west-1",))
    troubled = replace(table, troubles=(TroubleSpec(kind, level, -40, -10),))
    (trouble,) = diagnosis_of([troubled], tables=["orders"]).other_troubles
    assert (trouble.kind, trouble.peak) == (kind, pytest.approx(level, rel=0.1)) and trouble.usual < level / 3
    assert not diagnosis_of([troubled]).other_troubles and not diagnosis_of([table], tables=["orders"]).other_troubles


def test_a_low_level_that_is_usual_does_not_stand_out():
    table = TableSpec("orders", write=LaneSpec(50), troubles=(TroubleSpec("transaction-conflicts", 80, -3000),))
    assert not diagnosis_of([table], tables=["orders"]).other_troubles


def test_a_trouble_that_began_long_before_the_window_is_not_taken_for_the_usual():
    table = TableSpec("orders", write=LaneSpec(50), troubles=(TroubleSpec("latency", 300, -1200),))
    (trouble,) = diagnosis_of([table], tables=["orders"]).other_troubles
    assert trouble.usual < 20


def then(table, *changes):
    return replace(table, changes=(*table.changes, *changes))


@pytest.mark.parametrize("cloudtrail", [True, False])
@pytest.mark.parametrize(("at", "units"), [(-3, 100), (-8, 100), (-10, 350)])
def test_a_fix_that_was_taken_back_has_not_worked(at, units, cloudtrail):
    table = then(raised(-25, capacity=900), ChangeSpec(at, capacity=units, role="script"))
    diagnosis = diagnosis_of([table], cloudtrail=cloudtrail)
    recovery, remedy = diagnosis.incidents[0].recovery, diagnosis.incidents[0].remedies[0]
    assert diagnosis.verdict in ("throttling", "unconfirmed") and recovery.state == "not-enough"
    assert "undone" in recovery.text and f"from 900 to {units}" in recovery.text and f"from {units} to" in remedy.title
    assert recovery.undone_at.timestamp() == pytest.approx(NOW + 60 * at, abs=90)


def test_coming_down_to_a_size_that_carries_the_peak_undoes_nothing():
    table = then(raised(-25, capacity=2000), ChangeSpec(-8, capacity=550))
    assert only_incident(table).recovery.state == "confirmed"


def test_a_fix_that_the_peak_would_not_fit_is_not_confirmed_between_its_runs():
    lane = LaneSpec(330, (Surge(2500, 4, 7, repeats=6, every=20),), capacity=300)
    incident = only_incident(TableSpec("orders", write=lane, changes=(ChangeSpec(-12, capacity=450),)))
    assert incident.recovery.state == "untested" and incident.remedies[0].commands


def test_while_a_fix_takes_hold_the_cause_is_what_it_fixed():
    lane = LaneSpec(200, (Surge(800, -50),), scaling=ScalingSpec(100, 400))
    incident = only_incident(
        TableSpec("orders", write=lane, changes=(ChangeSpec(-20, scaling=ScalingSpec(100, 2000)),))
    )
    assert incident.cause == "autoscaling-ceiling" and "between 100 and 2,000" in incident.remedies[0].detail


@pytest.mark.parametrize(
    ("surge", "cuts", "author"),
    [
        (0, [(-42, 150, "first"), (-41, 140, "second")], "first"),
        (0, [(-50, 800, "first"), (-41, 140, "second")], "second"),
        (0, [(-25, 800, "first"), (-12, 140, "not-yet-recorded")], None),
        (3000, [(-45, 800, "first")], None),
    ],
)
def test_only_the_cut_that_left_too_little_is_blamed(surge, cuts, author):
    changes = tuple(ChangeSpec(at, capacity=units, role=role) for at, units, role in cuts)
    cloud = Cloud(NOW, [TableSpec("orders", write=LaneSpec(500, (Surge(surge, -30),), capacity=900), changes=changes)])
    cloud.lags = Lags(trail=15)
    (incident,) = diagnosis_of(cloud).incidents
    assert next((it.actor.partition("/")[0] for it in incident.events if it.led_to_it), None) == author
    assert (incident.cause == "capacity-cut") == (not surge)


def test_one_call_is_one_line_at_its_own_time_and_names_its_own_setting():
    change = ChangeSpec(-40, scaling=ScalingSpec(100, 300), user_agent=USER_AGENTS["terraform"])
    incident = only_incident(
        TableSpec("orders", write=LaneSpec(600, scaling=ScalingSpec(100, 2000)), changes=(change,))
    )
    (event,) = [it for it in incident.events if "scaling m" in it.what]
    assert event.led_to_it and abs(event.at.timestamp() - (NOW - 2400)) < 90
    assert "max_capacity" in next(it.detail for it in incident.remedies if it.id == "change-the-code")


def test_removed_scaling_and_a_person_behind_single_sign_on_are_named():
    change = ChangeSpec(-70, removes_scaling=True, role="AWSReservedSSO_Admin_0123", session="ops@example.com")
    lane = LaneSpec(200, (Surge(700, -40),), scaling=ScalingSpec(100, 2000))
    events = only_incident(TableSpec("orders", write=lane, changes=(change,))).events
    assert events[0].what.startswith("SSO user ops@example.com removed write scaling")


def test_a_cut_on_the_timeline_is_never_denied():
    cuts = ChangeSpec(-75, capacity=150), ChangeSpec(-72, capacity=900)
    incident = only_incident(TableSpec("orders", write=LaneSpec(100, (Surge(1500, -50),), capacity=900), changes=cuts))
    (check,) = (check for check in incident.checks if check.rule == "capacity-cut")
    assert any("lowered" in event.what for event in incident.events) and "was lowered" in check.summary


def test_a_later_cut_is_not_dated_before_the_throttling():
    changes = ChangeSpec(-70, capacity=300), ChangeSpec(-40, capacity=100)
    incident = only_incident(TableSpec("orders", write=LaneSpec(500, capacity=900), changes=changes))
    assert "from 900 to 300" in incident.headline and "further, to 100" in incident.evidence[0]
    assert "carried the traffic for 7 minutes" in " ".join(incident.evidence)


def test_a_schedule_that_cut_steady_traffic_is_named_and_not_moved_while_its_end_is_unknown():
    schedules = ScheduleSpec("night", -45, 50, 100, 1440), ScheduleSpec("day", -700, 600, 2000, 1440)
    incident = only_incident(
        TableSpec("orders", write=LaneSpec(400, scaling=ScalingSpec(600, 2000, schedules=schedules)))
    )
    assert incident.headline.startswith("A scheduled action lowered")
    assert not any(remedy.id == "move-schedule" for remedy in incident.remedies)


def test_a_table_that_was_deleted_neither_throttles_nor_is_all_clear():
    table = TableSpec("orders", write=LaneSpec(50, (Surge(350, -70),), capacity=100), deleted=-4)
    diagnosis = diagnosis_of([table, TableSpec("users")], tables=["orders", "users"])
    assert (
        diagnosis.verdict == "unconfirmed" and "deleted" in diagnosis.warnings[0] and not diagnosis.incidents[0].ongoing
    )


def test_scaling_that_was_suspended_before_and_resumed_since_is_the_cause():
    running = ScalingSpec(200, 3000)
    changes = ChangeSpec(-140, scaling=replace(running, suspended=True)), ChangeSpec(-15, scaling=running)
    incident = only_incident(scaled(running, *changes))
    assert incident.cause == "autoscaling-inactive" and "suspended" in incident.headline


def test_a_change_of_warm_throughput_has_its_author():
    table = TableSpec("orders", write=LaneSpec(900, capacity=200), changes=(ChangeSpec(-30, warm=9000, role="ops"),))
    assert [it.actor.partition("/")[0] for it in only_incident(table).events if "warm" in it.what] == ["ops"]


@pytest.mark.parametrize(("hours", "cause"), [(5, "capacity-cut"), (100, "under-provisioned")])
def test_a_cut_long_before_the_peak_has_its_author(hours, cause):
    table = replace(cut(at=-60 * hours, capacity=300), write=LaneSpec(200, (Surge(400, -50),), capacity=900))
    incident = only_incident(table)
    assert incident.cause == cause and [event.actor for event in incident.events if event.led_to_it] == [
        "deploy/pipeline-7"
    ]


def test_a_cut_that_only_describe_table_dates_is_not_ruled_out():
    table = replace(cut(at=-300, capacity=300), write=LaneSpec(200, (Surge(400, -50),), capacity=900))
    incident = only_incident(table, cloudtrail=False)
    assert {check.rule: check.outcome for check in incident.checks}["capacity-cut"] == "cannot-tell"


def test_a_fix_that_fell_short_leaves_the_cut_as_the_cause():
    table = cut()
    incident = only_incident(replace(table, changes=(*table.changes, ChangeSpec(-20, capacity=300, role="on-call"))))
    assert incident.cause == "capacity-cut" and "raised to 300" in " ".join(incident.evidence)
    assert [event.actor for event in incident.events if event.led_to_it] == ["deploy/pipeline-7"]
