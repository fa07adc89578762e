"""Trouble with the job's own surroundings must reach people."""

import errno
import os
import threading

import pytest

from ddbdiag.watch.notify import receivers
from tests.simulator import Cloud
from tests.support import NOW
from tests.watch.job import PAGERDUTY, Job, actions, capped


def fail(job, passes):
    for _ in range(passes):
        assert "Cannot write" in str(job.run(after=5).failure)


def test_pages_that_cannot_be_written_stop_no_message(inbox):
    job = Job(inbox, [capped()])
    (job.out / "index.html").mkdir(parents=True)
    (job.out / "incidents").write_text("in the way")
    assert "Cannot write" in job.run().undelivered[0]
    (job.out / "index.html").rmdir()
    (job.out / "incidents").unlink()
    assert not job.run(after=5).undelivered
    assert (inbox.labels(), len(list(job.out.glob("incidents/*")))) == (["New, critical"], 2)


def test_with_a_full_disk_every_incident_reaches_pagerduty_and_chat_once(inbox, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    job = Job(inbox, [capped(end=30), capped("carts", 6, 30)], notify=[inbox.url("chat"), PAGERDUTY])
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        fail(job, 3)
    messages, opened = inbox.take("chat"), {alert for _, alert in actions(inbox)}
    assert [message.get("table") for message in messages] == [None, "orders", "carts"]
    assert ("No space" in messages[0]["message"], len(opened)) == (True, 3)
    for after in (5, 60):
        job.run(after)
    assert {alert for action, alert in actions(inbox) if action == "resolve"} >= opened


@pytest.mark.parametrize("has_temporary_folder", [True, False])
def test_without_its_store_a_pass_keeps_to_its_share_and_chat_is_not_flooded(inbox, monkeypatch, has_temporary_folder):
    if not has_temporary_folder:
        monkeypatch.setenv("TMPDIR", "missing")
    job = Job(inbox, [capped()], daily_budget=0.288)
    job.out.write_text("in the way")
    for _ in range(12):
        fail(job, 1)
        assert 0 < job.cloud.billed_metrics <= 100
    assert len(inbox.titles()) == (2 if has_temporary_folder else 4)


@pytest.mark.parametrize("kind", ["pagerduty", "chat"])
def test_a_destination_that_never_finishes_answering_holds_up_nothing(inbox, monkeypatch, kind):
    notify = [PAGERDUTY if kind == "pagerduty" else inbox.url("chat")]
    monkeypatch.setattr(receivers, "SEND_SECONDS", 0.3)
    job, over = Job(inbox, [capped()], notify=notify, heartbeat=inbox.url("beat", "http")), threading.Event()
    inbox.heard = over.wait
    try:
        undelivered = job.run().undelivered
        assert [thread for thread in threading.enumerate() if not thread.daemon] == [threading.main_thread()]
    finally:
        over.set()
    assert ["in time" in line for line in undelivered] == [True]
    assert ("in time" in job.index(), inbox.take("beat")) == (True, [])


def test_having_no_tables_is_said_once(inbox):
    job = Job(inbox, [])
    job.cloud = Cloud(NOW)
    passes = [job.run(after) for after in (0, 5)]
    assert [(passed.diagnosis.complete, len(passed.news)) for passed in passes] == [(True, 1), (True, 0)]
    assert inbox.titles() == ["There are no tables to watch"]
    job.cloud.add([capped()])
    job.run(after=5)
    assert (inbox.labels(), "no tables to watch" in job.index()) == (["Resolved", "New, critical"], False)


@pytest.mark.parametrize("by_hand", [{"exclude": ["*"]}, {"tables": ["typo"]}])
def test_another_selection_that_finds_no_table_is_told_only_after_blind_passes(inbox, by_hand):
    job = Job(inbox, [])
    job.run()
    for count, this_once in ((0, by_hand), (0, {}), (0, by_hand), (0, by_hand), (1, by_hand)):
        warnings = job.run(after=5, **this_once).diagnosis.warnings
        assert (len(inbox.titles()), len(warnings)) == (count, bool(this_once))
