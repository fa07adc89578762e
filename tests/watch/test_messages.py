import json
import logging
import re
from datetime import date

import pytest

from tests.simulator import LaneSpec, Surge, TableSpec
from tests.support import invoke, refusing
from tests.watch.job import PAGERDUTY, PAGERDUTY_KEY, SECRET, Job, actions, capped


class WithMoto(Job):
    """SNS and S3 are moto's, and the rest is the simulated account."""

    def adapt(self, session):
        core = session._session
        core.set_config_variable("ignore_configured_endpoint_urls", False)
        core.unregister("before-send", self.cloud.before_send)
        core.register("before-send", self._unless_motos)
        return session

    def _unless_motos(self, event_name, **event):
        """moto answers 500 to a call that it lacks, such as CloudTrail's, and the retries take seconds."""
        return None if event_name.split(".")[1] in ("sns", "s3") else self.cloud.before_send(**event)


def test_start_worsening_an_outage_of_the_job_and_recovery(inbox, moto):
    sns, sqs = moto.client("sns"), moto.client("sqs")
    topic, queue = sns.create_topic(Name="on-call")["TopicArn"], sqs.create_queue(QueueName="mail")["QueueUrl"]
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint="arn:aws:sqs:us-east-1:123456789012:mail")
    surges = (Surge(60, 7, 200, "stray"), Surge(2000, 32, 200))
    table = TableSpec("orders", write=LaneSpec(800, surges, maximum=1000), on_demand=True, attempts=1)
    notify = [topic, inbox.url("chat"), f"Critical = {PAGERDUTY}"]
    job = WithMoto(inbox, [table], notify=notify, link_base="https://example.com/ddb/")
    by_minute, mails = {}, []
    for after in (0, 5, 15, 5, 15, 5, 180, 15, 5):
        job.run(after)
        letters = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages", [])
        arrived = [json.loads(letter["Body"]) for letter in letters]
        labels = inbox.labels()
        assert labels == [mail["Subject"].partition(":")[0] for mail in arrived]
        mails += arrived
        if told := labels + [action for action, _ in actions(inbox)]:
            by_minute[(job.cloud.now - job.cloud.origin) // 60] = told
    assert by_minute == {20: ["New, warning"], 40: ["Worse, critical", "trigger"], 240: ["Resolved", "resolve"]}
    (incident,) = job.run().diagnosis.incidents
    for mail in mails:
        for part in ("111122223333", "table orders", "Cause: ", f"/ddb/incidents/{incident.id}.html"):
            assert part in mail["Message"]
    assert re.search(r"self-imposed-max.*\nAsk: .*\?\n.*one-off", mails[1]["Message"])


def test_pages_are_published_privately_and_again_after_a_failure(inbox, moto):
    job, s3 = WithMoto(inbox, [capped(start=-100, end=-80)], publish="s3://pages/ddb"), moto.client("s3")
    assert "NoSuchBucket" in job.run().undelivered[0]
    assert "NoSuchBucket" in job.index()
    s3.create_bucket(Bucket="pages")
    passed = job.run(after=5)
    names = ["index.html", "latest.html", f"incidents/{passed.diagnosis.incidents[0].id}.html"]
    assert {row["Key"] for row in s3.list_objects_v2(Bucket="pages")["Contents"]} == {
        f"ddb/{name}" for name in (*names, "metrics.prom")
    }
    for name in names:
        page = s3.get_object(Bucket="pages", Key=f"ddb/{name}")
        assert (page["Body"].read(), page["ContentType"]) == (job.files()[name], "text/html; charset=utf-8")
        assert len(s3.get_object_acl(Bucket="pages", Key=f"ddb/{name}")["Grants"]) == 1


def test_the_test_tries_the_bucket_and_the_heartbeat_too(inbox, moto):
    words = "cron", "--test-notify", "--publish", "s3://trial", "--heartbeat", inbox.url("beat", "http")
    inbox.refused.add("beat")
    bucket, beat = invoke(*words).stderr.splitlines()
    assert ("NoSuchBucket" in bucket, "HTTP 500" in beat) == (True, True)
    inbox.refused.clear()
    moto.client("s3").create_bucket(Bucket="trial")
    assert invoke(*words).stdout.count("Sent to") == 2


@pytest.mark.parametrize("severities", [("warning", "critical"), ("critical", "warning")])
def test_an_address_given_twice_keeps_the_lower_severity(inbox, severities):
    notify = [f"{severity}={PAGERDUTY}" for severity in severities]
    Job(inbox, [capped()], notify=notify, severity={"critical_events": 10**9}).run()
    assert [action for action, _ in actions(inbox)] == ["trigger"]


def test_a_long_name_fits_the_subject_that_sns_allows(inbox, moto):
    topic = moto.client("sns").create_topic(Name="on-call")["TopicArn"]
    assert not WithMoto(inbox, [capped("x" * 255)], notify=[topic]).run().undelivered


def test_a_failed_send_is_tried_again_for_that_destination_alone_and_leaks_nothing(inbox, caplog):
    caplog.set_level(logging.INFO)
    notify = [inbox.url("chat"), inbox.url("mail"), PAGERDUTY]
    job = Job(inbox, [capped()], notify=notify, heartbeat=inbox.url("beat", "http"))
    inbox.refused |= {"mail", "pagerduty", "beat"}
    failed = job.run()
    new, *notices = inbox.take("chat")
    assert (len(failed.undelivered), new["event"], len(notices)) == (3, "new", 2)
    assert "destination 2 (json)" in job.index()
    written = f"{failed} {caplog.text} {job.files()} {notices}"
    assert not any(secret in written for secret in (SECRET, PAGERDUTY_KEY, inbox.host))
    inbox.refused.clear()
    assert not job.run(after=5).undelivered
    assert (inbox.labels(), inbox.labels("mail"), len(actions(inbox))) == (["Resolved"] * 2, ["New, critical"], 1)
    assert len(inbox.take("beat")) == 1


def test_many_tables_are_one_digest_and_one_alert_that_ends_with_the_last(inbox):
    tables = [capped(f"orders-{n}", start=-20 - n, end=0 if n else 60) for n in range(6)]
    job = Job(inbox, tables, notify=[inbox.url("chat"), PAGERDUTY])
    job.run()
    (digest,), ((action, alert),) = inbox.take("chat"), actions(inbox)
    assert digest["title"].startswith("DynamoDB throttling: 6 new (orders-5, orders-")
    assert (digest["message"].count("Ask: "), action) == (6, "trigger")
    job.run(after=45)
    assert ([title.partition(" (")[0] for title in inbox.titles()], actions(inbox)) == (
        ["DynamoDB throttling: 5 resolved"],
        [],
    )
    job.run(after=60)
    assert (inbox.labels(), actions(inbox)) == (["Resolved"], [("resolve", alert)])


@pytest.mark.parametrize(("has_chat", "severities"), [(True, []), (False, ["info"])])
def test_an_incident_that_is_already_over_is_not_urgent_at_pagerduty(inbox, has_chat, severities):
    job = Job(inbox, [capped(start=10, end=20)], notify=[PAGERDUTY, *[inbox.url("chat")] * has_chat])
    assert [len(job.run(after).news) for after in (0, 120)] == [0, 1]
    assert [event["payload"]["severity"] for event in inbox.take("pagerduty") if "payload" in event] == severities


def test_muted_and_minor_incidents_are_silent_to_the_end(inbox):
    minor = TableSpec("minor", write=LaneSpec(900, (Surge(1, -20, 0, "stray"),)), on_demand=True, attempts=1)
    job = Job(inbox, [capped("load-1", end=0), capped("load-2"), minor], mute={"load-*": date(2027, 1, 5)})
    assert sorted(one.severity for one in job.run().diagnosis.incidents) == ["critical", "critical", "info"]
    job.run(after=60)
    assert inbox.titles() == []
    job.run(after=700)
    assert inbox.titles() == ["New, critical: Writes on table load-2 are throttled in 111122223333 us-east-1"]


def test_a_new_destination_hears_what_is_open_and_not_the_history(inbox):
    job = Job(inbox, [capped("over", end=0), capped("open")], notify=[])
    for after in (0, 60):
        job.run(after)
    job.settings["notify"] = [inbox.url("chat")]
    job.run(after=5)
    assert [title.split()[5] for title in inbox.titles()] == ["open"]


@pytest.mark.parametrize("call", ["GetCallerIdentity", "GetMetricData"])
def test_being_blind_is_one_message_and_never_looks_healthy(inbox, call):
    job = Job(inbox, [capped(start=-200, end=-190), capped("missed", 10, 15)], since="30m")
    job.cloud.hook = refusing(call)
    for count in (0, 0, 1, 0):
        assert not job.run(after=5).diagnosis.complete
        assert "Could not see everything" in job.index()
        assert sum("cannot see" in title for title in inbox.titles()) == count
    job.heal()
    job.run(after=120)
    assert inbox.labels() == ["Ended, critical"]
    for after in (5, 5, 5):
        job.run(after)
    assert [title.startswith("Resolved: ddbdiag cannot see") for title in inbox.titles()] == [True]


def test_one_account_that_refuses_is_named_and_spoils_no_other(inbox):
    roles = [f"arn:aws:iam::{account}:role/ddbdiag" for account in ("444455556666", "777788889999")]
    job = Job(inbox, [], role_arns=roles, blind_passes=1)
    job.cloud.add([capped(end=0)], account="444455556666")
    for after in (0, 60):
        job.run(after)
    assert inbox.labels() == ["New, critical", "ddbdiag cannot see account 777788889999", "Resolved"]


def test_outside_text_cannot_mention_link_or_mark_up(inbox):
    job = Job(inbox, [capped()], organization_role="ddbdiag")
    job.cloud.accounts["111122223333"].name = "<!channel> @everyone <b>\n[pay](x)"
    job.run()
    (line,) = [line for line in inbox.take("chat")[0]["message"].splitlines() if "channel" in line]
    assert "pay" in line
    assert not set(line) & set("<>@[")
