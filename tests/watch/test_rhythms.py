"""A problem wakes its owner once, however often it comes back, and again only when it gets worse."""

import os
import random
from collections import Counter

import pytest

from tests.simulator import ChangeSpec, LaneSpec, Surge, TableSpec
from tests.support import refusing
from tests.watch.job import IN_S3, PAGERDUTY, Job, actions, capped, new_container, open_alerts
from tests.watch.mishaps import killed, store_fails

HOUR, DAY, WEEK = 60, 24 * 60, 7 * 24 * 60
SEEN_AFTER, CLOSED_AFTER = 5, 40  # minutes after a run's end


def throttling(runs, name="reports", **fields):
    """Each run is a start and a length, in minutes."""
    surges = tuple(Surge(400, start, start + length) for start, length in runs)
    return TableSpec(name, write=LaneSpec(100, surges, maximum=200), on_demand=True, **fields)


def around(runs):
    return {start + length + after for start, length in runs for after in (SEEN_AFTER, CLOSED_AFTER)}


def told(inbox, tables, minutes, **settings):
    """What a chat heard in passes at these minutes, with the minute."""
    job, heard = Job(inbox, tables, **settings), []
    for minute in sorted({0, *minutes}):
        job.run(after=minute - job.cloud.minute)
        heard += [(minute, message["event"], message["message"]) for message in inbox.take("chat")]
    return heard


def events(heard):
    return [(minute, event) for minute, event, _ in heard]


@pytest.mark.parametrize("period", [HOUR, DAY])
def test_a_regular_job_is_told_twice_and_resolved_once_it_has_missed_a_beat(inbox, period):
    runs = [(10 + beat * period, 6) for beat in range(4)]
    last = runs[-1][0]
    heard = told(inbox, [throttling(runs)], {*around(runs), last + period + 10, last + 2 * period})
    assert events(heard) == [(21, "new"), (56, "resolved"), (21 + period, "new"), (last + 2 * period, "resolved")]
    assert "once in this window" not in heard[2][2]
    assert "stays open until it has been quiet for" in heard[2][2]
    assert ("throttled 2 times" in heard[2][2], "throttled 4 times" in heard[3][2]) == (True, True)


def test_a_weekly_job_keeps_its_alert_once_its_rhythm_shows(inbox):
    runs = [(10 + beat * WEEK, 6) for beat in range(4)]
    heard = told(inbox, [throttling(runs)], around(runs))
    assert [event for _, event, _ in heard] == ["new", "resolved", "new", "resolved", "new"]


def test_incidents_days_apart_in_no_rhythm_are_each_news_and_resolved_promptly(inbox):
    runs = [(10, 6), (2 * DAY, 6), (7 * DAY, 6)]
    assert [minute for minute, _ in events(told(inbox, [throttling(runs)], around(runs)))] == sorted(around(runs))


def test_irregular_runs_keep_one_alert_for_longer_than_the_longest_pause(inbox):
    runs = [(10, 5), (215, 8), (280, 4), (500, 9)]
    heard = told(inbox, [throttling(runs)], {*around(runs), 800, 860})
    assert events(heard) == [(20, "new"), (55, "resolved"), (228, "new"), (860, "resolved")]


@pytest.mark.parametrize("period", [20, HOUR])
def test_a_run_several_times_as_long_as_those_before_is_told_once(inbox, period):
    runs = [*((10 + beat * period, 6) for beat in range(3)), (start := 10 + 3 * period, 50)]
    heard = told(inbox, [throttling(runs)], {*around(runs[:3]), *range(start + 10, start + 60, 15)})
    assert events(heard)[-2][1] == "new"
    assert [minute - start for minute, event in events(heard) if event == "worse"] in ([25], [26])


def test_a_far_longer_run_pages_again_and_is_not_called_an_improvement_afterwards(inbox):
    runs, pager = [(10, 2), (70, 2), (130, 2), (190, 12)], Pager()
    job = Job(inbox, [throttling(runs)], notify=[inbox.url("chat"), PAGERDUTY])
    for minute in (0, 18, 78, 138, 205, 210):
        job.run(after=minute - job.cloud.minute)
    pager.take(inbox, 0)
    assert (pager.paged, len(pager.held)) == ({"reports": 2}, 1)
    job.run(after=110)
    resolved = inbox.take("chat")[-1]
    assert resolved["event"] == "resolved" and "It is getting worse" in resolved["message"]


def test_a_far_longer_run_pages_although_a_pass_without_the_state_saw_it_first(inbox):
    job, pager = Job(inbox, [throttling([(10, 6), (70, 6), (130, 60)])], notify=[PAGERDUTY], **IN_S3), Pager()
    for minute in (0, 21, 81, 160, 165, 170):
        job.heal()
        if minute == 160:
            job.cloud.hook = refusing("s3")
        job.run(after=minute - job.cloud.minute)
    pager.take(inbox, 0)
    assert (pager.paged, pager.worse) == ({"reports": 2}, {("reports", 0)})


def test_a_run_that_is_more_severe_is_told_and_a_milder_one_after_it_is_not(inbox):
    surges = tuple(Surge(rate, start, start + 6) for rate, start in ((150, 10), (150, 70), (400, 130), (150, 190)))
    table = TableSpec("reports", write=LaneSpec(100, surges, maximum=200), on_demand=True)
    settings = {"severity": {"critical_share": 0.5}, "notify": [inbox.url("chat"), PAGERDUTY]}
    heard = told(inbox, [table], around((surge.start, 6) for surge in surges), **settings)
    assert events(heard) == [(21, "new"), (56, "resolved"), (81, "new"), (141, "worse")]
    assert [action for action, _ in actions(inbox)][2:] == ["trigger", "resolve", "trigger"]


def test_another_limit_on_the_same_table_is_another_problem(inbox):
    surges = (Surge(4000, 10, 16), Surge(4000, 70, 76), Surge(1800, 120, 126, "hot"))
    table = TableSpec("reports", write=LaneSpec(100, surges, maximum=2500), on_demand=True)
    heard = told(inbox, [table], (21, 56, 81, 116, 131, 161, 170))
    assert events(heard)[2:] == [(81, "new"), (131, "new"), (161, "partly resolved"), (170, "resolved")]
    assert "hot-partition" in heard[3][2]


@pytest.mark.parametrize(("maximum", "afterwards"), [(900, [(150, "resolved")]), (300, [])])
def test_a_fix_resolves_a_recurring_problem_only_if_it_is_confirmed(inbox, maximum, afterwards):
    table = throttling([(10, 6), (70, 6), (130, 14)], changes=(ChangeSpec(135, maximum=maximum),))
    assert events(told(inbox, [table], (21, 56, 81, 135, 150, 185)))[3:] == afterwards


def test_a_blip_that_is_over_is_only_on_the_pages_until_it_comes_back(inbox):
    job = Job(inbox, [throttling([(10, 2), (70, 2)])], notify=[inbox.url("chat"), PAGERDUTY])
    job.run()
    (incident,) = job.run(after=18).diagnosis.incidents
    job.run(after=40)
    assert (incident.ongoing, incident.severity, inbox.received) == (True, "critical", [])
    assert "reports" in job.index()
    job.run(after=20)
    assert (inbox.labels(), len(open_alerts(inbox.take("pagerduty")))) == (["New, critical"], 1)


def test_for_makes_only_its_own_destinations_wait(inbox):
    routes = [{"tables": "*", "notify": inbox.url("slow"), "for": "20m"}, {"tables": "*", "notify": inbox.url("quick")}]
    job, heard = Job(inbox, [capped(start=1), capped("carts", 1, 10)], routes=routes), []
    for after in (0, 12, 15, 60):
        job.run(after)
        heard.append([sorted(message["table"] for message in inbox.take(name)) for name in ("quick", "slow", "chat")])
    assert heard[1:] == [[["carts", "orders"], [], []], [[], ["orders"], []], [["carts"], [], []]]


def test_for_under_cron_makes_the_fallback_wait(inbox):
    assert events(told(inbox, [capped(start=1)], (8, 16), **{"for": "10m"})) == [(16, "new")]


FORTNIGHT = {
    "nightly": [(120 + night * DAY, 40 if night == 9 else 8) for night in range(14)],
    "hourly": [(3 * DAY + hour * HOUR, 8) for hour in range(5)],
    "once": [(6 * DAY + 500, 25)],
}


class Pager:
    """The alerts that PagerDuty holds, the tables that opened one, and the days on which a table got worse."""

    def __init__(self):
        self.held, self.paged, self.worse = set(), Counter(), set()

    def take(self, inbox, day):
        for event in inbox.take("pagerduty"):
            key = event["dedup_key"]
            if event["event_action"] == "resolve":
                self.held.discard(key)
                continue
            about = event["payload"]["custom_details"]["incidents"]
            self.paged.update(incident["table"] for incident in about if key not in self.held)
            self.worse.update((incident["table"], day) for incident in about if incident["event"] == "worse")
            self.held.add(key)


def pass_minutes():
    """Those at the end of each run and when it has closed. `DDBDIAG_PASS_MINUTES=5` adds all between them."""
    ends = {start + length for runs in FORTNIGHT.values() for start, length in runs}
    regular = range(0, 15 * DAY, int(os.environ.get("DDBDIAG_PASS_MINUTES", WEEK)))
    return sorted({*regular, *ends, *(end + 55 for end in ends if end < 4 * DAY), 16 * DAY})


@pytest.mark.parametrize("seed", range(int(os.environ.get("DDBDIAG_STORIES", "1"))))
def test_two_weeks_with_kills_and_a_failing_store_tell_every_problem_and_page_for_no_repeat(inbox, monkeypatch, seed):
    rng, pager, store = random.Random(seed), Pager(), {} if seed % 2 else IN_S3
    tables = [throttling(runs, name) for name, runs in FORTNIGHT.items()]
    job = Job(inbox, tables, notify=[inbox.url("chat"), f"critical={PAGERDUTY}"], **store)
    for minute in pass_minutes():
        job.cloud.advance(max(0, minute - job.cloud.minute))
        if store:
            new_container(monkeypatch)
        if minute and rng.random() < 0.3:
            rng.choice((killed, store_fails))(job, inbox, rng)
            job.cloud.advance(5)
        job.run()
        pager.take(inbox, minute // DAY)
    # Until its second run, a problem is a single incident and is resolved as one. The long night pages again.
    assert pager.paged == {"nightly": 3, "hourly": pager.paged["hourly"], "once": 1} and pager.paged["hourly"] in (1, 2)
    assert (pager.worse, pager.held) == ({("nightly", 9)}, set())
    assert {message.get("table") for message in inbox.take("chat")} >= set(FORTNIGHT)
