"""Each kind of destination gets what it can use, and nothing counts as told before it has arrived."""

import json
import time

import pytest

from ddbdiag.watch.run import PassOptions
from tests.simulator import LaneSpec, Surge, TableSpec
from tests.support import refusing
from tests.watch.job import PAGERDUTY, TOPIC, Job, actions, capped


def short_of_capacity(name):
    return TableSpec(name, write=LaneSpec(50, (Surge(400, -60),), capacity=100))


def test_a_webhook_has_fields_beside_the_prose(inbox):
    job = Job(inbox, [capped(tags={"team": "shop"})], owner_tag="team", link_base="https://example.com/ddb")
    (incident,), (message,) = job.run().diagnosis.incidents, inbox.take("chat")
    fields = {
        "id": incident.id,
        "problem": incident.problem,
        "account": "111122223333",
        "region": "us-east-1",
        "table": "orders",
        "index": None,
        "operation": "write",
        "owner": "shop",
        "cause": "self-imposed-max",
        "severity": incident.severity,
        "start": incident.start.isoformat(),
        "event": "new",
        "link": f"https://example.com/ddb/incidents/{incident.id}.html",
    }
    assert (message["incidents"], message | fields) == ([fields], message)
    assert "Cause: " in message["message"]


@pytest.mark.parametrize("count", [1, 4])
def test_an_alert_has_the_cause_and_the_first_command_of_each_incident(inbox, count):
    report = Job(inbox, [short_of_capacity(f"orders-{n}") for n in range(count)], notify=[PAGERDUTY]).run().diagnosis
    (event,) = inbox.take("pagerduty")
    assert len(report.incidents) == count
    for incident in report.incidents:
        command = next(command for remedy in incident.remedies for command in remedy.commands)
        assert command in event["payload"]["custom_details"]["details"]
        assert incident.title in event["payload"]["summary"]


def test_chatbot_gets_its_own_schema_with_commands_as_code(inbox):
    job = Job(inbox, [short_of_capacity("orders")], notify=[f"chatbot:{TOPIC}"])
    job.run()
    (sent,) = job.cloud.sns_messages
    message = json.loads(sent["Message"])
    assert (sent["TopicArn"], message["version"], message["source"]) == (TOPIC, "1.0", "custom")
    assert "table orders" in message["content"]["title"]
    lines = message["content"]["description"].splitlines()
    assert any(line.startswith("```") and "aws dynamodb update-table" in line for line in lines)


@pytest.mark.parametrize("name", ["chat", "pagerduty"])
def test_a_redirect_is_no_delivery(inbox, name):
    job = Job(inbox, [capped()], notify=[inbox.url("chat") if name == "chat" else PAGERDUTY])
    inbox.moved.add(name)
    assert (len(job.run().undelivered), inbox.received) == (1, [])
    inbox.moved.clear()
    assert (job.run(after=5).undelivered, len(inbox.take(name))) == ([], 1)


def test_a_publish_that_sns_refuses_names_the_permission_and_is_tried_again(inbox):
    job = Job(inbox, [capped()], notify=[TOPIC])
    job.cloud.hook = refusing("Publish")
    assert ["sns:Publish is missing" in line for line in job.run().undelivered] == [True]
    job.heal()
    assert [job.run(after).undelivered for after in (5, 5)] == [[], []]
    assert [message["Subject"].partition(":")[0] for message in job.cloud.sns_messages] == ["New, critical"]


def test_a_webhook_that_is_slower_than_apprise_allows_hears_once(inbox, monkeypatch):
    monkeypatch.setattr("apprise.URLBase.socket_read_timeout", 0.1)
    job, inbox.heard = Job(inbox, [capped()]), lambda: time.sleep(0.3)
    assert [job.run(after).undelivered for after in (0, 5)] == [[], []]
    assert inbox.labels() == ["New, critical"]


def test_news_that_could_not_be_printed_is_printed_by_the_next_pass(inbox):
    def broken_pipe(_):
        raise BrokenPipeError

    job = Job(inbox, [capped()])
    with pytest.raises(BrokenPipeError):
        job.run(options=PassOptions(show=broken_pipe))
    assert ([len(job.run(after).news) for after in (5, 5)], inbox.labels()) == ([1, 0], ["New, critical"])


def test_without_the_store_crons_mail_still_names_the_table(inbox):
    job = Job(inbox, [capped()], notify=[])
    job.out.write_text("in the way")
    assert [sum("table orders" in news for news in job.run(after).news) for after in (0, 5)] == [1, 0]


def test_a_destination_for_critical_news_hears_of_blindness_and_of_no_lesser_notice(inbox):
    job = Job(inbox, [], notify=[f"critical={PAGERDUTY}", inbox.url("chat")], tables=["quiet-0", "gone"])
    job.run()
    assert (inbox.titles(), actions(inbox)) == (["A watched table is missing"], [])
    job.cloud.hook = refusing("sts")
    job.run(after=5, blind_passes=1)
    assert [event["payload"]["summary"] for event in inbox.take("pagerduty")] == ["ddbdiag cannot see AWS"]


@pytest.mark.parametrize(
    ("denied", "refused", "beats"),
    [
        ((), (), 1),
        (("ListMetrics",), (), 1),
        ((), ("chat",), 1),
        (("GetMetricData",), (), 0),
        (("sts",), (), 0),
        ((), ("chat", "pagerduty"), 0),
    ],
)
def test_the_heartbeat_needs_something_seen_and_somebody_told(inbox, denied, refused, beats):
    job = Job(inbox, [capped()], notify=[inbox.url("chat"), PAGERDUTY], heartbeat=inbox.url("beat", "http"))
    job.cloud.hook, inbox.refused = refusing(*denied), set(refused)
    job.run()
    assert len(inbox.take("beat")) == beats


def test_a_resolve_that_went_unnoted_does_not_hide_that_the_trouble_is_back(inbox):
    def hang_up():
        inbox.heard = lambda: None
        raise ConnectionAbortedError

    job = Job(inbox, [capped()], notify=[PAGERDUTY], blind_passes=1)
    job.run()
    inbox.heard = hang_up
    assert job.run(after=5, exclude=["orders"]).undelivered
    job.run(after=5)
    assert [action for action, _ in actions(inbox)] == ["trigger", "resolve", "trigger"]
