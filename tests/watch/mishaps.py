"""What can befall one pass. Each mishap makes one pass of a job, or more, and leaves the surroundings as they were."""

import errno
import os
from contextlib import contextmanager, suppress
from itertools import count
from unittest import mock

from tests.simulator import AwsError
from tests.support import refusing

READS = ("GetMetricData", "DescribeTable", "ListTables", "ListMetrics", "GetResources", "GetCallerIdentity")
MAX_STEPS = 36  # about as many as a pass with something to tell takes


class Killed(BaseException):
    pass


@contextmanager
def at_each_step(job, inbox, step):
    """`step(kind)` runs before each call to AWS, around each write to the store, and as a message arrives."""

    def around_call(call, answer):
        kind = {"PutObject": "write", "GetObject": "read"}.get(call.name, "aws")
        step(kind)
        reply = answer()
        if kind == "write":
            step("written")
        return reply

    job.cloud.hook, inbox.heard = around_call, lambda: step("sent")
    try:
        with mock.patch.object(os, "fsync", lambda _: step("write")):
            yield
    finally:
        job.heal()
        inbox.heard = lambda: None
        inbox.refused.clear()


def denied(job, inbox, rng):
    job.cloud.hook = refusing(*rng.sample(READS, rng.randint(1, 2)))
    job.run()
    job.heal()


def credentials_refused(job, inbox, rng):
    job.cloud.hook = refusing("sts", "s3")
    job.run()
    job.heal()


def published_late(job, inbox, rng):
    job.cloud.stop_publishing(job.cloud.minute - rng.randint(4, 25))
    job.run()
    job.cloud.stop_publishing()


def messages_refused(job, inbox, rng):
    inbox.refused |= set(rng.sample(("chat", "team", "pagerduty"), rng.randint(1, 3)))
    job.run()
    inbox.refused.clear()


def store_fails(job, inbox, rng):
    """From the start, or after some writes."""
    writes_left, unreadable = count(rng.choice((0, 0, 1, 2, 3)), -1), rng.random() < 0.4

    def step(kind):
        if (kind == "read" and unreadable) or (kind == "write" and next(writes_left) <= 0):
            full_disk = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            raise AwsError("AccessDenied", status=403) if "state" in job.settings else full_disk

    with at_each_step(job, inbox, step):
        job.run()


def killed(job, inbox, rng):
    """From one step on, nothing that the pass does has any effect."""
    steps_left = count(rng.randrange(MAX_STEPS), -1)

    def step(kind):
        if next(steps_left) <= 0:
            inbox.refused |= {"chat", "team", "pagerduty"}
            if kind != "sent":
                raise Killed

    with at_each_step(job, inbox, step), suppress(Killed):
        job.run()


def overlapped(job, inbox, rng):
    """A second pass runs whole within one step of the first. That may have stalled for longer than its lease."""
    steps_left, stall = count(rng.randrange(MAX_STEPS), -1), rng.choice((0, 6))

    def step(kind):
        if next(steps_left) == 0:
            job.run(after=stall * (kind == "aws"))

    with at_each_step(job, inbox, step):
        job.run()


def without_destinations(job, inbox, rng):
    job.run(notify=[], routes=[])


def over_another_table(job, inbox, rng):
    job.run(tables=["quiet-0"])


MISHAPS = (
    denied,
    credentials_refused,
    published_late,
    messages_refused,
    store_fails,
    killed,
    overlapped,
    without_destinations,
    over_another_table,
)
