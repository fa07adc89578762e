"""`cron --test-notify`: proving each destination, the bucket and the heartbeat without making a pass."""

import time
from collections.abc import Callable
from functools import partial

from ddbdiag.aws.context import RunContext
from ddbdiag.errors import BadUsage
from ddbdiag.watch.notify.messages import Message
from ddbdiag.watch.notify.receivers import Receiver, Transport, Undelivered
from ddbdiag.watch.notify.router import Router
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import State
from ddbdiag.watch.store.base import StoreFailure
from ddbdiag.watch.store.bucket import BucketStore

TEST_PAGE = "ddbdiag-test.html"
TEST = Message(
    "ddbdiag test message", "This destination is set up rightly. Nothing is wrong.", "info", ("ddbdiag-test",)
)


def send_test(settings: CronSettings, context: RunContext) -> tuple[list[str], list[str]]:
    """The names of those that took it, and a sentence for each that did not."""
    clients = context.unbilled_clients(time.monotonic() + settings.deadline)
    transport = Transport(clients, settings.pagerduty_url)

    def greet(receiver: Receiver) -> None:
        receiver.send(TEST, transport)
        if receiver.holds_alerts:
            receiver.send(TEST._replace(resolves=True), transport)

    receivers = Router(settings, clients, State()).receivers
    sends: dict[str, Callable[[], None]] = {receiver.name: partial(greet, receiver) for receiver in receivers}
    if settings.publish:
        bucket = BucketStore(settings.publish, clients)
        sends[f"{settings.publish}{TEST_PAGE}"] = partial(bucket.put, TEST_PAGE, TEST.body.encode())
    if settings.heartbeat:
        sends["the heartbeat"] = partial(transport.fetch, settings.heartbeat)
    if not sends:
        raise BadUsage("--test-notify has nowhere to send. Give --notify, or set notify under [cron].")
    sent, failures = [], []
    for name, send in sends.items():
        try:
            send()
            sent.append(name)
        except (Undelivered, StoreFailure) as error:
            failures.append(f"Not sent to {name}: {str(error).rstrip('.')}.")
    return sent, failures
