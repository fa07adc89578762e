"""Whatever befalls the passes, every incident is told, every alert is resolved, and none while its table throttles.

Each seed draws a story: tables, their throttling, the times of the passes and what goes wrong in each.
`DDBDIAG_STORIES=300 pytest tests/watch/test_any_mishaps.py` runs more of them.
"""

import os
import random
import sys
from collections import defaultdict
from datetime import datetime

import pytest

from tests.simulator import IndexSpec, LaneSpec, Surge, TableSpec
from tests.watch.job import IN_S3, PAGERDUTY, Job, new_container, open_alerts
from tests.watch.mishaps import MISHAPS, killed, over_another_table, store_fails

STORIES = int(os.environ.get("DDBDIAG_STORIES", "3"))
TROUBLED_MINUTES, BLIND_PASSES = 150, 2
SURE_AFTER_MINUTES = 10  # by when a surge is published, listed and serious
QUIET_MINUTES, LONGEST_HOLD_MINUTES = 30, 270
GOES_ON = {"new", "ongoing", "worse"}


def drawn_table(name, rng):
    start, surges = rng.randint(1, 70), []
    while start < TROUBLED_MINUTES:
        surges.append(Surge(600, start, end := start + rng.randint(12, 50)))
        start = end + rng.randint(QUIET_MINUTES + 3, 120)
    lane, tags = LaneSpec(100, tuple(surges), maximum=200), rng.choice(({}, {"team": "shop"}))
    if rng.random() < 0.3:
        return TableSpec(name, on_demand=True, indexes=(IndexSpec("by-day", read=lane),), tags=tags), surges
    return TableSpec(name, write=lane, on_demand=True, tags=tags), surges


class Story:
    """The truth about the tables, and all that people heard."""

    def __init__(self, inbox, rng, settings):
        drawn = [drawn_table(f"orders-{number}", rng) for number in range(rng.choice((1, 2, 2, 5)))]
        routes = [{"tags": {"team": "shop"}, "notify": [inbox.url("team"), PAGERDUTY]}]
        settings = {"notify": [inbox.url("chat"), PAGERDUTY], "routes": routes, "blind_passes": BLIND_PASSES} | settings
        self.inbox, self.job = inbox, Job(inbox, [table for table, _ in drawn], **settings)
        self.surges = {table.name: surges for table, surges in drawn}
        self.events, self.last_word = [], {}
        self.told, self.alerted = defaultdict(set), defaultdict(lambda: defaultdict(set))

    def throttling(self):
        now = self.job.cloud.minute
        return {
            table
            for table, surges in self.surges.items()
            if any(surge.start + SURE_AFTER_MINUTES <= now < surge.end for surge in surges)
        }

    def listen(self):
        """Take what has arrived, and check each resolve as it comes."""
        for message in (*self.inbox.take("chat"), *self.inbox.take("team")):
            for incident in sorted(message["incidents"], key=lambda one: one["event"] in GOES_ON):
                self.told[incident["table"]].add(incident["id"])
                self.last_word[incident["table"]] = incident["event"]
        events = self.inbox.take("pagerduty")
        for event in events:
            self.events.append(event)
            about = self.alerted[event["dedup_key"]]
            if event["event_action"] == "trigger":
                for incident in event["payload"]["custom_details"]["incidents"]:
                    about[incident["table"]].add(incident["start"])
            elif "no-store" not in event["dedup_key"] and event["dedup_key"] not in open_alerts(events):
                for table, starts in about.items():
                    assert self.job.cloud.minute >= max(self._end_of(table, at) for at in starts) + QUIET_MINUTES

    def _end_of(self, table, start):
        minute = (datetime.fromisoformat(start).timestamp() - self.job.cloud.origin) // 60
        return next(surge.end for surge in self.surges[table] if minute < surge.end)

    def sound_pass(self):
        """After one, all that throttles has an open alert, and nobody has last heard that it is over."""
        passed = self.job.run()
        self.listen()
        if passed:  # or the lease of one that died has yet to run out
            assert (passed.failure, passed.undelivered) == (None, [])
            alerted = {table for key in open_alerts(self.events) for table in self.alerted[key]}
            for table in self.throttling():
                assert (table in alerted, self.last_word.get(table) in GOES_ON) == (True, True), table


@pytest.mark.parametrize("seed", range(STORIES))
@pytest.mark.parametrize("store", ["folder", "s3"])
def test_every_incident_is_told_and_every_alert_is_resolved_once_it_is_over(inbox, monkeypatch, store, seed):
    rng = random.Random(f"{store} {seed}")
    story, loses_memo = Story(inbox, rng, IN_S3 if store == "s3" else {}), store == "s3" and seed % 2
    cloud, mishap = story.job.cloud, None
    choices = [None, None, killed, store_fails, *MISHAPS]
    story.sound_pass()
    while cloud.minute < TROUBLED_MINUTES:
        cloud.advance(rng.choice((5, 5, 10, 20, 35, 60)))
        if loses_memo:
            new_container(monkeypatch)
        mishap = mishap if mishap in choices and rng.random() < 0.3 else rng.choice(choices)
        print(f"minute {cloud.minute}: {mishap and mishap.__name__}", file=sys.stderr)
        if mishap is over_another_table:
            choices.remove(mishap)  # several in a row rightly end an alert
        if mishap:
            mishap(story.job, inbox, rng)
            story.listen()
        else:
            story.sound_pass()

    last_end = max(surge.end for surges in story.surges.values() for surge in surges)
    for minutes in (6, max(5, last_end + LONGEST_HOLD_MINUTES - cloud.minute), *[5] * BLIND_PASSES):
        cloud.advance(minutes)
        story.sound_pass()
    assert all(1 <= len(story.told[table]) <= len(surges) for table, surges in story.surges.items())
    assert not GOES_ON & set(story.last_word.values())
    assert open_alerts(story.events) == {}
    story.job.run(after=5)
    assert inbox.received == []
