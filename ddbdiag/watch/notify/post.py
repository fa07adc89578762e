"""Sending things out. Libraries quote addresses in their errors and logs, so no text of theirs is passed on."""

import logging
import threading
from collections.abc import Callable
from hashlib import sha256
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from ddbdiag.aws.client import TOO_LATE, Clients
from ddbdiag.aws.failures import Unreadable
from ddbdiag.errors import BadUsage
from ddbdiag.timeouts import within
from ddbdiag.version import __version__
from ddbdiag.watch.notify.destinations import Destination
from ddbdiag.watch.notify.messages import COMMAND_INDENT, Message, whole_lines

SEND_SECONDS, SOCKET_GRACE_SECONDS = 20.0, 0.1
SNS_SUBJECT_CHARACTERS, PAGERDUTY_SUMMARY_CHARACTERS = 99, 1024
PAGERDUTY_INCIDENTS = 100  # it refuses an event of over 512 KB
CHATBOT_TITLE_CHARACTERS, CHATBOT_TEXT_CHARACTERS = 250, 8_000

_loading = threading.Lock()  # Apprise loads its plug-ins on first use


class Undelivered(Exception):
    """Why something was not sent, in words that are safe to show."""


class Post:
    """`clients` are the caller's own, and their meter has the deadline. Other services work without credentials."""

    def __init__(self, clients: Clients, pagerduty_url: str) -> None:
        self._clients, self._pagerduty_url = clients, pagerduty_url

    def send(self, destination: Destination, message: Message, alert: str) -> None:
        if destination.kind == "pagerduty":
            event = msgspec.json.encode(_pagerduty_event(destination.address, message, alert))
            self._in_time(lambda seconds: _fetch(self._pagerduty_url, seconds, event))
        elif destination.kind == "apprise":
            self._in_time(lambda seconds: _to_apprise(destination, message, seconds))
        else:
            body = _for_chatbot(message) if destination.kind == "chatbot" else message.body
            self._in_time(lambda _: self._to_sns(destination.address, message.subject, body))

    def beat(self, url: str) -> None:
        self._in_time(lambda seconds: _fetch(url, seconds))

    def _in_time(self, send: Callable[[float], None]) -> None:
        """By the wall clock, since a socket's timeout starts again with every byte.

        `send` is given the same limit for its socket, so that its thread ends too.
        """
        if (left := self._clients.meter.seconds_left) <= 0:
            raise Undelivered(TOO_LATE)
        seconds = min(SEND_SECONDS, left)
        within(
            seconds, lambda: send(seconds + SOCKET_GRACE_SECONDS), Undelivered("it did not finish answering in time")
        )

    def _to_sns(self, topic: str, subject: str, body: str) -> None:
        subject = subject.encode("ascii", "replace").decode()[:SNS_SUBJECT_CHARACTERS]
        ordered = {"MessageGroupId": "ddbdiag", "MessageDeduplicationId": sha256(body.encode()).hexdigest()}
        try:
            sns = self._clients.of("sns", topic.split(":")[3])
            sns.call(
                "Publish", TopicArn=topic, Subject=subject, Message=body, **ordered if topic.endswith(".fifo") else {}
            )
        except Unreadable as error:
            raise Undelivered(str(error)) from error


def _for_chatbot(message: Message) -> str:
    """AWS Chatbot drops, in silence, all that does not follow its schema for custom notifications."""
    lines = (f"```{line.strip()}```" if line.startswith(COMMAND_INDENT) else line for line in message.body.splitlines())
    text = whole_lines("\n".join(lines).removeprefix(f"{message.subject}\n"), CHATBOT_TEXT_CHARACTERS)
    content = {"textType": "client-markdown", "title": message.subject[:CHATBOT_TITLE_CHARACTERS], "description": text}
    return msgspec.json.encode({"version": "1.0", "source": "custom", "content": content}).decode()


def _pagerduty_event(key: str, message: Message, alert: str) -> dict[str, object]:
    event: dict[str, object] = {"routing_key": key, "dedup_key": alert, "event_action": "resolve"}
    if message.resolves:
        return event
    payload = {
        "summary": (message.summary or message.subject)[:PAGERDUTY_SUMMARY_CHARACTERS],
        "source": "ddbdiag",
        "severity": message.severity,
        "custom_details": {"details": message.body, "incidents": message.incidents[:PAGERDUTY_INCIDENTS]},
    }
    links = [{"href": message.link, "text": "Report"}] if message.link else []
    return event | {"event_action": "trigger", "payload": payload, "links": links}


class _NoRedirects(HTTPRedirectHandler):
    """A redirected POST loses its body, and would then pass for delivered."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _fetch(url: str, seconds: float, body: bytes | None = None) -> None:
    headers = {"User-Agent": f"ddbdiag/{__version__}"} | ({"Content-Type": "application/json"} if body else {})
    try:
        opener = build_opener(_NoRedirects) if body else build_opener()
        opener.open(Request(url, body, headers), timeout=seconds).close()
    except HTTPError as error:
        error.close()
        raise Undelivered(f"it answered HTTP {error.code}") from None
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) and isinstance(error.reason, OSError) else error
        raise Undelivered(f"it could not be reached ({type(cause).__name__})") from None


def check(destination: Destination) -> None:
    if destination.kind == "apprise":
        _apprise_service(destination)


def _apprise_service(destination: Destination) -> Any:
    with _loading:
        import apprise

        for name in ("apprise", "urllib3", "requests"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        # Under a time limit of its own, Apprise sends from a pool that the process waits for at exit, however long.
        asset = apprise.AppriseAsset(
            app_id="ddbdiag", app_desc="ddbdiag", async_mode=False, service_timeout=0, http_redirects=False
        )
        service = apprise.Apprise.instantiate(destination.address, asset=asset)
        if service is None:
            raise BadUsage("it is a URL that Apprise cannot use. A plain webhook is json:// or jsons://.")
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # a service refuses a long digest for ever
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        return service


def _to_apprise(destination: Destination, message: Message, seconds: float) -> None:
    tone = "success" if message.good_news else "failure" if message.severity == "critical" else message.severity
    try:
        import apprise

        service = _apprise_service(destination)
        # Apprise's four seconds would count a slow service's deliveries as failures, and so repeat them.
        service.socket_read_timeout = seconds
        service.socket_connect_timeout = min(seconds, service.socket_connect_timeout)
        if service.service_name == "JSON":
            alone = message.incidents[0] if len(message.incidents) == 1 else {}
            fields = {"severity": message.severity, "link": message.link, **alone, "incidents": message.incidents}
            service.payload_extras = fields | service.payload_extras
        sender = apprise.Apprise(service, asset=service.asset)
        sent = sender.notify(title=message.subject, body=message.body, notify_type=tone, body_format="text")
    except Exception as error:  # plug-ins raise what they like, and one destination must not stop the others
        raise Undelivered(f"Apprise failed with {type(error).__name__}") from None
    if not sent:
        raise Undelivered("the service refused it, redirected it or could not be reached")
