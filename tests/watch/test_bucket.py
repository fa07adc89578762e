"""The state in S3, with each pass in a container of its own."""

import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest

from ddbdiag.watch.run import PassOptions
from tests.simulator import AwsError
from tests.support import refusing
from tests.watch.job import IN_S3, PAGERDUTY, Job, actions, capped, new_container, open_alerts
from tests.watch.mishaps import Killed


def in_s3(inbox, troubled, **settings):
    return Job(inbox, troubled, **{"notify": [inbox.url("chat"), PAGERDUTY]} | IN_S3 | settings)


def s3_calls(job):
    return sum(count for (service, _), count in job.cloud.calls.items() if service == "s3")


def test_a_pass_makes_a_handful_of_requests_and_writes_no_file(inbox):
    job = in_s3(inbox, [capped(start=10)])
    job.run()
    job.run(after=5)
    assert s3_calls(job) == 6
    (incident,) = job.run(after=20).diagnosis.incidents
    assert (s3_calls(job) <= 12, list(Path().iterdir())) == (True, [])
    page = f"pages/incidents/{incident.id}.html"
    assert page in job.cloud.buckets["ops"]
    assert inbox.take("chat")[0]["link"] == f"https://console.aws.amazon.com/s3/object/ops?prefix={page}"


def test_the_lease_of_a_killed_pass_ends_within_a_minute_of_its_deadline(inbox):
    def kill(call, answer):
        if call.name == "GetMetricData":
            raise Killed
        return answer()

    job = in_s3(inbox, [capped()], deadline="2m")
    job.cloud.hook = kill
    with suppress(Killed):
        job.run()
    job.heal()
    assert (job.run(after=2.5), s3_calls(job)) == (None, 1)
    assert (job.run(after=0.5).failure, inbox.labels()) == (None, ["New, critical"])


def test_a_pass_that_outlived_its_lease_tells_nobody_and_overwrites_nothing(inbox):
    def stall(call, answer):
        if call.name == "GetCallerIdentity":
            job.heal()
            job.run(after=6)
            left.update(job.cloud.buckets["ops"])
        return answer()

    job, left = in_s3(inbox, [capped()]), {}
    job.cloud.hook = stall
    assert (job.run(), inbox.labels(), len(actions(inbox))) == (None, ["New, critical"], 1)
    assert job.cloud.buckets["ops"] == left


def test_a_write_whose_reply_is_lost_is_not_taken_for_another_pass(inbox):
    def lose_first_reply(call, answer):
        reply = answer()
        if call.name == "PutObject":
            job.heal()
            raise AwsError("InternalError", status=500)
        return reply

    job = in_s3(inbox, [capped()])
    job.cloud.hook = lose_first_reply
    assert (job.run().failure, inbox.labels()) == (None, ["New, critical"])


def test_a_bucket_that_hangs_holds_up_no_message(inbox):
    job, over = in_s3(inbox, [capped()], options=PassOptions(max_seconds=15, local_pages=False)), threading.Event()
    job.cloud.hook = lambda call, answer: (call.service != "s3" or over.wait()) and answer()
    try:
        assert "did not answer in time" in str(job.run().failure)
    finally:
        over.set()
    assert any("table orders" in event["payload"]["summary"] for event in inbox.take("pagerduty"))


def test_without_the_bucket_or_a_disk_pagerduty_has_fixed_keys_and_chat_hears_at_once_and_each_half_hour(
    inbox, monkeypatch
):
    job = in_s3(inbox, [capped("old", start=-700), capped("new", start=12)], heartbeat=inbox.url("beat", "http"))
    job.cloud.hook, told = refusing("s3"), defaultdict(list)
    for _ in range(13):
        new_container(monkeypatch)
        assert "s3:GetObject" in str(job.run(after=5).failure)
        for message in inbox.take("chat"):
            told[message.get("table")].append(job.cloud.minute)
    assert told == {"new": [15, 20, 25, 30, 60], "old": [30, 60], None: [30, 60]}
    assert (len({alert for _, alert in actions(inbox)}), inbox.take("beat")) == (3, [])


def test_without_the_bucket_a_message_is_tried_until_it_arrives_and_then_no_more(inbox):
    job = in_s3(inbox, [capped()])
    job.cloud.hook = refusing("s3")
    inbox.refused.add("chat")
    for after in (5, 5):
        job.run(after)
    inbox.refused.clear()
    for after in (5, 5, 5):
        job.run(after)
    assert inbox.labels() == ["ddbdiag cannot use its store", "Ongoing, critical"]


@pytest.mark.parametrize("count", [1, 5])
def test_alerts_opened_without_the_bucket_are_resolved_by_passes_that_never_knew_of_them(inbox, monkeypatch, count):
    job = in_s3(inbox, [capped(f"orders-{n}", 1, 20) for n in range(count)], notify=[f"critical={PAGERDUTY}"])
    job.run()
    job.cloud.hook = refusing("s3")
    job.run(after=15)
    assert len(open_alerts(body for _, body in inbox.received)) == 1
    job.heal()
    for after in (5, 60, 5):
        new_container(monkeypatch)
        job.run(after, blind_passes=1)
    assert open_alerts(inbox.take("pagerduty")) == {}


@pytest.mark.parametrize("sound_before", [0, 1])
def test_the_stores_own_alert_is_resolved_once_when_passes_are_steady_again(inbox, monkeypatch, sound_before):
    job, heard = in_s3(inbox, [], notify=[PAGERDUTY]), []
    for denied in [""] * sound_before + ["s3"] + [""] * 6:
        new_container(monkeypatch)
        job.cloud.hook = refusing(denied)
        job.run(after=5)
        heard.append(actions(inbox))
    alert = heard[sound_before][0][1]
    assert heard[sound_before:] == [
        [("trigger", alert)],
        [],
        [],
        [],
        [("resolve", alert), ("resolve", f"{alert}-many")],
        [],
        [],
    ]


def test_without_the_bucket_no_alert_is_opened_under_a_key_that_nobody_could_work_out(inbox):
    job = in_s3(inbox, [capped()], notify=[PAGERDUTY], owner_tag="team")
    job.cloud.hook = refusing("s3", "GetResources")
    for after in (0, 5):
        job.run(after)
    assert len(open_alerts(inbox.take("pagerduty"))) == 2


def test_whoever_was_told_without_the_bucket_hears_the_end(inbox):
    job = in_s3(inbox, [capped(end=20), capped("carts", 8, 20)], notify=[inbox.url("chat")])
    job.run()
    job.cloud.hook = refusing("s3")
    job.run(after=15)
    job.heal()
    job.run(after=60)
    assert sorted(inbox.labels()) == ["New, critical"] * 2 + ["Resolved"] * 2


def test_a_damaged_state_is_replaced_and_said_to_be_lost(inbox):
    job = in_s3(inbox, [capped()], notify=[inbox.url("chat")])
    job.run()
    objects = job.cloud.buckets["ops"]
    objects["state/state.json"] = objects["state/state.json"]._replace(body=b"\0")
    assert [job.run(after).failure for after in (5, 5)] == [None, None]
    assert inbox.labels() == ["New, critical", "New, critical", "ddbdiag lost its memory"]


def test_a_pass_that_crashes_lets_go_of_its_lease(inbox):
    job = in_s3(inbox, [capped()])
    with pytest.raises(ZeroDivisionError):
        job.run(options=PassOptions(show=lambda _: 1 / 0, local_pages=False))
    assert (len(job.run().news), inbox.labels()) == (1, ["New, critical"])
