import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from ddbdiag.errors import BadUsage
from tests.simulator import AwsError, IndexSpec, LaneSpec, Surge, TableSpec
from tests.support import diagnosis_of, refusing
from tests.watch.job import Job, capped


def surging(*surges):
    return TableSpec("orders", write=LaneSpec(100, surges, maximum=200), on_demand=True)


def test_an_incident_keeps_its_id_start_and_total_long_after_its_start_was_read(inbox):
    job = Job(inbox, [capped()], sweep_every="7d")
    (first,) = job.run().diagnosis.incidents
    for _ in range(5):
        (latest,) = job.run(after=170).diagnosis.incidents
    (whole,) = diagnosis_of(job.cloud, window=(-1000, 0)).incidents
    assert any("earlier passes" in line for line in latest.evidence)
    assert (latest.id, latest.start, latest.end) == (first.id, whole.start, whole.end)
    assert latest.throttle_events == pytest.approx(whole.throttle_events, abs=5)
    assert inbox.labels() == ["New, critical"]


def test_a_change_of_cause_is_the_same_incident(inbox):
    job = Job(inbox, [TableSpec("orders", write=LaneSpec(50, (Surge(200, -12),), capacity=100))])
    (before,), (after,) = job.run().diagnosis.incidents, job.run(after=45).diagnosis.incidents
    assert (before.cause, after.cause, after.id) == ("burst-exhaustion", "under-provisioned", before.id)
    assert inbox.labels() == ["New, critical"]


def test_a_lull_of_under_half_an_hour_does_not_flap(inbox):
    job = Job(inbox, [surging(Surge(400, -10, 0), Surge(400, 29, 40))])
    ids = {incident.id for after in (0, 15, 15, 1, 4, 20, 19) for incident in job.run(after).diagnosis.incidents}
    assert (len(ids), inbox.labels()) == (1, ["New, critical"])
    job.run(after=2)
    assert inbox.labels() == ["Resolved"]


@pytest.mark.parametrize("call", ["GetMetricData", "DescribeTable"])
def test_resolved_waits_for_complete_data(inbox, call):
    job = Job(inbox, [capped(end=0)])
    job.run()
    job.cloud.hook = refusing(call)
    unseen = job.run(after=60).diagnosis
    assert (unseen.complete, len(unseen.incidents), inbox.labels()) == (False, 1, ["New, critical"])
    job.heal()
    assert job.run(after=5).diagnosis.complete
    assert inbox.labels() == ["Resolved"]


def test_minutes_that_failed_are_read_again(inbox):
    def hook(call, answer):
        if "ConsumedWriteCapacityUnits" in str(call.params):
            raise AwsError("ValidationError")
        return answer()

    job = Job(inbox, [capped(start=10, end=20)])
    job.run()
    job.cloud.hook = hook
    assert not job.run(after=90).diagnosis.complete
    job.heal()
    assert [incident.cause for incident in job.run(after=5).diagnosis.incidents] == ["self-imposed-max"]


def test_a_missing_permission_that_hides_no_throttling_holds_nothing_back(inbox):
    job = Job(inbox, [TableSpec("orders", write=LaneSpec(50, (Surge(400, -20, 0),), capacity=100))], blind_passes=1)
    job.cloud.hook = refusing("DescribeScalableTargets", "ListMetrics")
    assert len(job.run().diagnosis.gaps) == 2
    assert job.run(after=40).diagnosis.places[0].method == "Metrics Insights"
    assert inbox.labels() == ["New, critical", "Resolved"]


def test_an_incident_within_an_outage_of_the_job_is_told_once(inbox):
    job = Job(inbox, [capped(start=300, end=320)], since="1h")
    job.run()
    for after in (900, 5):
        job.run(after)
    assert inbox.labels() == ["Ended, critical"]
    assert "orders" in job.index()


def test_a_finished_incident_is_not_told_or_reread_but_its_table_is_still_watched(inbox):
    job = Job(inbox, [surging(Surge(400, -100, -80), Surge(400, 20))], sweep_every="10m")
    (finished,) = job.run().diagnosis.incidents
    page = job.files()[f"incidents/{finished.id}.html"]
    assert job.run(after=5).diagnosis.incidents == [finished]
    assert (job.cloud.billed_metrics, inbox.labels()) == (3, [])
    new, old = job.run(after=25).diagnosis.incidents
    assert (new.ongoing, old, inbox.labels()) == (True, finished, ["New, critical"])
    assert job.files()[f"incidents/{finished.id}.html"] == page


def test_an_echo_on_the_table_never_becomes_an_incident_of_its_own(inbox):
    index = IndexSpec("by-status", write=LaneSpec(capacity=100))
    table = TableSpec(
        "orders", write=LaneSpec(50, (Surge(300, -30, 0),), capacity=2000), indexes=(index,), echo="total"
    )
    job = Job(inbox, [table])
    seen = {(one.id, one.index) for after in (0, 25, 4, 2, 2, 2, 10) for one in job.run(after).diagnosis.incidents}
    assert [index for _, index in seen] == ["by-status"]
    assert inbox.labels() == ["New, critical", "Resolved"]


def test_a_chosen_table_that_vanishes_is_one_message_and_a_typo_is_refused(inbox):
    with pytest.raises(BadUsage, match="Did you mean orders"):
        Job(inbox, [capped()], tables=["ordres"]).run()
    job = Job(inbox, [TableSpec("orders", on_demand=True, deleted=2)], tables=["orders"], sweep_every="5m")
    assert all(job.run(after).diagnosis.complete for after in (0, 5, 5))
    assert inbox.titles() == ["A watched table is missing"]


def test_quiet_passes_add_no_files_and_retention_deletes_only_ours(inbox):
    job = Job(inbox, [capped(start=-100, end=-80)], keep="1d")
    (incident,) = job.run().diagnosis.incidents
    for name in ("notes.html", "incidents/0123456789ab.json", "incidents/0123456789ab.html"):
        (job.out / name).write_text("{}")
    names = set(job.files())
    assert not job.run(after=600).news
    assert set(job.files()) == names
    job.run(after=900)
    assert names - set(job.files()) == {f"incidents/{incident.id}.html", f"incidents/{incident.id}.json"}


def test_keys_stay_out_of_state_and_messages_and_leave_the_pages_with_the_option(inbox):
    hot = TableSpec("orders", write=LaneSpec(100, (Surge(2500, -20, 0, "hot"),)), on_demand=True, insights=True)
    job = Job(inbox, [hot], show_keys=True)
    job.run()
    job.run(after=60)
    holders = [name for name, content in job.files().items() if b"customer#48213" in content]
    assert "latest.html" in holders
    assert not any(name.startswith(".ddbdiag") for name in holders)
    assert "48213" not in str(inbox.take("chat"))
    job.settings["show_keys"] = False
    job.run(after=5)
    assert not any(b"customer#48213" in content for content in job.files().values())


@pytest.mark.parametrize("damaged", [["state.json"], ["state.copy.json"], ["state.json", "state.copy.json"]])
def test_a_damaged_state_loses_no_pending_message(inbox, damaged):
    job = Job(inbox, [capped(end=0)])
    inbox.refused.add("chat")
    assert job.run().undelivered
    for name in damaged:
        (job.out / ".ddbdiag" / name).write_bytes(b'{"format_version": 1, "rec\xff')
    inbox.refused.clear()
    for after in (60, 5):
        job.run(after)
    assert inbox.labels() == ["Ended, critical"] + ["ddbdiag lost its memory"] * (len(damaged) - 1)


def test_a_state_that_would_not_open_again_is_not_saved_and_nobody_is_told_twice(inbox, monkeypatch):
    job = Job(inbox, [capped(start=1)])
    job.run()
    with monkeypatch.context() as patch:
        patch.setattr(
            "ddbdiag.watch.tracking._without_bulk", lambda incident: replace(incident, throttled_requests=1.5)
        )
        assert all("would not open again" in str(job.run(after).failure) for after in (15, 5))
    assert job.run(after=5).failure is None
    assert sorted(inbox.labels()) == ["New, critical", "Resolved", "ddbdiag cannot use its store"]


def test_a_state_of_format_1_opens_and_a_newer_one_is_left_alone(inbox):
    job = Job(inbox, [capped()], notify=[])
    state = job.out / ".ddbdiag" / "state.json"
    state.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("data") / "state-1.json", state)
    passed = job.run(after=5)
    assert ([place.method for place in passed.diagnosis.places], passed.news) == (["Metrics Insights"], [])
    assert passed.diagnosis.incidents[0].ongoing
    state.write_text('{"format_version": 99}')
    assert "newer ddbdiag" in str(job.run(after=5).failure)
    assert state.read_text() == '{"format_version": 99}'


def test_a_blind_notice_of_format_1_stays_open_while_its_place_is_unseen(inbox):
    job = Job(inbox, [capped()], notify=[])
    stored = json.loads((Path(__file__).with_name("data") / "state-1.json").read_text())
    (place,) = stored["places"]
    stored["notices"] = {f"blind {place}": {"kind": "blind", "title": "Blind", "text": "", "since": 0, "raised": True}}
    state = job.out / ".ddbdiag" / "state.json"
    state.parent.mkdir(parents=True)
    state.write_text(json.dumps(stored))
    job.cloud.hook = refusing("GetMetricData")
    for _ in range(4):
        job.run(after=5)
    (notice,) = [
        alert for alert in json.loads(state.read_text())["alerts"]["open"].values() if alert["kind"] == "blind"
    ]
    assert (notice["severity"], notice["where"], notice["firing"]) == ("critical", place, True)
