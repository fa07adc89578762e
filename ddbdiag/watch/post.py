"""Sending things out. Libraries quote addresses in their errors and logs, so no text of theirs is passed on."""

import logging
import threading
import time
from collections.abc import Callable
from hashlib import sha256
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener

import boto3
import botocore.session
import msgspec
from botocore.exceptions import BotoCoreError

from ddbdiag import __version__
from ddbdiag.collect.client import Client, Meter, Unreadable
from ddbdiag.errors import BadUsage
from ddbdiag.timeouts import within
from ddbdiag.watch.messages import Message
from ddbdiag.watch.settings import Bucket, CronSettings, Destination

NewSession = Callable[[], botocore.session.Session]

TIMEOUT_SECONDS = 10
SEND_SECONDS = 20.0  # by the wall clock, since a socket's timeout starts again with every byte
SNS_SUBJECT_CHARACTERS, PAGERDUTY_SUMMARY_CHARACTERS = 99, 1024
_loading = threading.Lock()  # Apprise loads its plug-ins on first use


class Undelivered(Exception):
    """Why something was not sent, in words that are safe to show."""


class Post:
    """It uses the caller's own credentials, and works for other destinations when there are none."""

    def __init__(
        self, settings: CronSettings, meter: Meter, new_session: NewSession = botocore.session.Session
    ) -> None:
        self._settings, self._meter, self._new_session = settings, meter, new_session
        self._clients: dict[tuple[str, str | None], Client] = {}
        self._signing_in = threading.Lock()

    def send(self, destination: Destination, message: Message, alert: str) -> None:
        if destination.kind == "sns":
            self._in_time(lambda: self._to_sns(destination.address, message))
        elif destination.kind == "pagerduty":
            self._in_time(lambda: self._to_pagerduty(destination.address, message, alert))
        else:
            self._in_time(lambda: _to_apprise(destination, message))

    def upload(self, bucket: Bucket, page: str, content: bytes) -> None:
        headers = {"ContentType": "text/html; charset=utf-8", "CacheControl": "no-cache"}
        region = next(iter(self._settings.config.regions), None)
        put = {"Bucket": bucket.name, "Key": bucket.prefix + page, "Body": content, **headers}
        self._in_time(lambda: self._aws("s3", region, "PutObject", **put))

    def _in_time(self, send: Callable[[], None]) -> None:
        """All sends together end at most one send's time after the deadline."""
        overdue = time.monotonic() - self._meter.deadline if self._meter.deadline else 0
        if overdue >= SEND_SECONDS:
            raise Undelivered("the deadline passed")
        _within(SEND_SECONDS - max(0, overdue), send)

    def _aws(self, service: str, region: str | None, call: str, **parameters: object) -> None:
        try:
            with self._signing_in:
                if (service, region) not in self._clients:
                    session = boto3.Session(
                        botocore_session=self._new_session(), profile_name=self._settings.config.profile
                    )
                    self._clients[service, region] = Client(session, service, region, self._meter)
            self._clients[service, region].call(call, **parameters)
        except (Unreadable, BotoCoreError) as error:
            raise Undelivered(str(error)) from error

    def _to_sns(self, topic: str, message: Message) -> None:
        subject = message.subject.encode("ascii", "replace").decode()[:SNS_SUBJECT_CHARACTERS]
        ordered = {"MessageGroupId": "ddbdiag", "MessageDeduplicationId": sha256(message.body.encode()).hexdigest()}
        extra = ordered if topic.endswith(".fifo") else {}
        self._aws("sns", topic.split(":")[3], "Publish", TopicArn=topic, Subject=subject, Message=message.body, **extra)

    def _to_pagerduty(self, key: str, message: Message, alert: str) -> None:
        event: dict[str, object] = {"routing_key": key, "dedup_key": alert, "event_action": "resolve"}
        if not message.resolves:
            payload = {
                "summary": message.subject[:PAGERDUTY_SUMMARY_CHARACTERS],
                "source": "ddbdiag",
                "severity": message.severity,
                "custom_details": {"details": message.body},
            }
            links = [{"href": message.link, "text": "Report"}] if message.link else []
            event |= {"event_action": "trigger", "payload": payload, "links": links}
        _fetch(self._settings.pagerduty_url, msgspec.json.encode(event))


class _NoRedirects(HTTPRedirectHandler):
    """A redirected POST loses its body, and would then pass for delivered."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _within(seconds: float, send: Callable[[], None]) -> None:
    within(seconds, send, Undelivered("it did not finish answering in time"))


def beat(url: str) -> None:
    _within(SEND_SECONDS, lambda: _fetch(url))


def _fetch(url: str, body: bytes | None = None) -> None:
    headers = {"User-Agent": f"ddbdiag/{__version__}"} | ({"Content-Type": "application/json"} if body else {})
    try:
        opener = build_opener(_NoRedirects) if body else build_opener()
        opener.open(Request(url, body, headers), timeout=TIMEOUT_SECONDS).close()
    except HTTPError as error:
        error.close()
        raise Undelivered(f"it answered HTTP {error.code}") from None
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) and isinstance(error.reason, OSError) else error
        raise Undelivered(f"it could not be reached ({type(cause).__name__})") from None


def check(destination: Destination) -> None:
    if destination.kind == "apprise":
        _apprise_for(destination)


def _apprise_for(destination: Destination) -> Any:
    with _loading:
        import apprise

        for name in ("apprise", "urllib3", "requests"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        # Under a time limit of its own, Apprise sends from a pool that the process waits for at exit, however long.
        asset = apprise.AppriseAsset(app_id="ddbdiag", app_desc="ddbdiag", async_mode=False, service_timeout=0)
        sender = apprise.Apprise(asset=asset)
        service = apprise.Apprise.instantiate(destination.address, asset=sender.asset)
        if service is None:
            raise BadUsage(f"--notify: Apprise cannot use {destination.name}. A plain webhook is json:// or jsons://.")
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # a service refuses a long digest for ever
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        sender.add(service)
        return sender


def _to_apprise(destination: Destination, message: Message) -> None:
    tone = "success" if message.good_news else "failure" if message.severity == "critical" else message.severity
    try:
        sender = _apprise_for(destination)
        sent = sender.notify(title=message.subject, body=message.body, notify_type=tone, body_format="text")
    except Exception as error:  # plug-ins raise what they like, and one destination must not stop the others
        raise Undelivered(f"Apprise failed with {type(error).__name__}") from None
    if not sent:
        raise Undelivered("the service refused it or could not be reached")
