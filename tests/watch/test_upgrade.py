"""data/format-1.zip and format-2.zip are what versions 0.1.0 and 0.2.0 left of these tables, with alerts open."""

import zipfile
from pathlib import Path

import pytest

from tests.simulator import AwsError, SimulatedObject
from tests.watch.job import IN_S3, PAGERDUTY, TOPIC, Job, actions, capped

OPEN, FINISHED = "975f4164344d", "1329c44ad18a"


@pytest.fixture
def job(inbox):
    job = Job(inbox, [capped("orders", end=60), capped("carts", -100, -80)], notify=[PAGERDUTY, TOPIC])
    with zipfile.ZipFile(Path(__file__).with_name("data") / "format-1.zip") as archive:
        archive.extractall(job.out)
    return job


@pytest.mark.parametrize("moves_to_s3", [False, True])
def test_an_open_alert_is_not_raised_again_and_is_resolved_under_its_old_key(inbox, job, moves_to_s3):
    if moves_to_s3:
        job.settings |= IN_S3
        for name, content in job.files().items():
            if name == ".ddbdiag/state.json" or name.startswith("incidents/"):
                key = f"state/{name.removeprefix('.ddbdiag/')}"
                job.cloud.buckets["ops"][key] = SimulatedObject(content, {}, "application/json", 0)
    passed = job.run(after=5)
    assert (passed.news, passed.undelivered, inbox.received, job.cloud.sns_messages) == ([], [], [], [])
    assert [(one.id, bool(one.chart)) for one in passed.diagnosis.incidents] == [(OPEN, True), (FINISHED, True)]
    job.run(after=95)
    first, *precautions = actions(inbox)  # with the state in S3, a missed pass may have used the problem's own key
    assert (first, [action for action, _ in precautions]) == (
        ("resolve", f"ddbdiag-{OPEN}"),
        ["resolve"] if moves_to_s3 else [],
    )
    assert [message["Subject"].partition(":")[0] for message in job.cloud.sns_messages] == ["Resolved"]


def test_each_alert_that_format_2_left_open_is_resolved_under_its_own_key_when_it_is_over(inbox):
    def refuse_ireland(call, answer):
        if call.region == "eu-west-1":
            raise AwsError("AccessDenied", status=403)
        return answer()

    tables = [capped("orders", end=120), capped("carts", -100, -80), *(capped(f"shop-{n}", 1, 30) for n in range(4))]
    job = Job(inbox, tables, notify=[PAGERDUTY, TOPIC], regions=["us-east-1", "eu-west-1"])
    with zipfile.ZipFile(Path(__file__).with_name("data") / "format-2.zip") as archive:
        archive.extractall(job.out)
    job.cloud.hook = refuse_ireland
    passed = job.run(after=20)
    assert (len(passed.diagnosis.incidents), passed.news, inbox.received, job.cloud.sns_messages) == (6, [], [], [])
    job.heal()
    assert [(job.run(after), actions(inbox))[1] for after in (50, 10, 90)] == [
        [("resolve", "ddbdiag-many-6abb7a97fa3b")],
        [("resolve", "ddbdiag-blind-111122223333-eu-west-1-1799064020")],
        [("resolve", f"ddbdiag-{OPEN}")],
    ]
    assert [("resolved" in message["Subject"].lower()) for message in job.cloud.sns_messages] == [True] * 3


def test_old_pages_stay_and_a_lost_one_is_drawn_again_from_the_old_json(job):
    page = job.out / f"incidents/{FINISHED}.html"
    old = page.read_bytes()
    job.run(after=5)
    assert (page.read_bytes(), f"incidents/{FINISHED}.html" in job.index()) == (old, True)
    page.unlink()
    job.run(after=300)
    assert "write units a second" in page.read_text()
    assert b'"chart":{' in page.with_suffix(".json").read_bytes()


def test_the_days_spending_carries_over(job):
    assert "daily budget" in job.run(after=5, daily_budget=0.0005).diagnosis.gaps[0].why
    assert job.cloud.billed_metrics == 0
