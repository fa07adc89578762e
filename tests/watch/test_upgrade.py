"""data/format-1.zip is the folder that version 0.1.0 left after one pass over these tables, with an alert open."""

import zipfile
from pathlib import Path

import pytest

from tests.simulator import SimulatedObject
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
    assert [(it.id, bool(it.chart)) for it in passed.diagnosis.incidents] == [(OPEN, True), (FINISHED, True)]
    job.run(after=95)
    assert actions(inbox) == [("resolve", f"ddbdiag-{OPEN}")]
    assert [message["Subject"].partition(":")[0] for message in job.cloud.sns_messages] == ["Resolved"]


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
