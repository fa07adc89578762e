"""`cron --test-notify`: proving each destination, the bucket and the heartbeat without making a pass."""

import time
from collections.abc import Callable
from functools import partial

from ddbdiag.aws.context import RunContext
from ddbdiag.errors import BadUsage
from ddbdiag.watch.notify import post
from ddbdiag.watch.notify.audience import Audience
from ddbdiag.watch.notify.destinations import Destination
from ddbdiag.watch.notify.messages import TEST
from ddbdiag.watch.notify.post import Post, Undelivered
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import State
from ddbdiag.watch.store.base import StoreFailure
from ddbdiag.watch.store.bucket import BucketStore

TEST_PAGE = "ddbdiag-test.html"


def send_test(settings: CronSettings, context: RunContext) -> tuple[list[str], list[str]]:
    """The names of those that took it, and a sentence for each that did not."""
    clients = context.unbilled_clients(time.monotonic() + settings.deadline)
    audience, sender = Audience(settings.entries, clients, State(), post.check), Post(clients, settings.pagerduty_url)

    def greet(destination: Destination) -> None:
        sender.send(destination, TEST, "ddbdiag-test")
        if destination.kind == "pagerduty":
            sender.send(destination, TEST._replace(resolves=True), "ddbdiag-test")

    sends: dict[str, Callable[[], None]] = {it.name: partial(greet, it) for it in audience.destinations}
    if settings.publish:
        sends[f"{settings.publish}{TEST_PAGE}"] = partial(
            BucketStore(settings.publish, clients).put, TEST_PAGE, TEST.body.encode()
        )
    if settings.heartbeat:
        sends["the heartbeat"] = partial(sender.beat, settings.heartbeat)
    if not sends and not audience.failures:
        raise BadUsage("--test-notify has nowhere to send. Give --notify, or set notify under [cron].")
    sent, failures = [], audience.failures
    for name, send in sends.items():
        try:
            send()
            sent.append(name)
        except (Undelivered, StoreFailure) as error:
            failures.append(f"Not sent to {name}: {str(error).rstrip('.')}.")
    return sent, failures
