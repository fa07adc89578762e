"""A class for each kind of destination. Libraries quote addresses in errors and logs, so no text of theirs is kept."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import pbkdf2_hmac, sha256
from http.client import HTTPException
from itertools import product
from typing import Any, ClassVar, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from ddbdiag.aws.client import TOO_LATE, Clients
from ddbdiag.aws.failures import Unreadable
from ddbdiag.errors import BadUsage
from ddbdiag.timeouts import within
from ddbdiag.version import __version__
from ddbdiag.watch.notify.messages import COMMAND_INDENT, Message, whole_lines

SEND_SECONDS, SOCKET_GRACE_SECONDS = 20.0, 0.1
SNS_SUBJECT_CHARACTERS, PAGERDUTY_SUMMARY_CHARACTERS = 99, 1024
PAGERDUTY_INCIDENTS = 100  # it refuses an event of over 512 KB
CHATBOT_TITLE_CHARACTERS, CHATBOT_TEXT_CHARACTERS = 250, 8_000

_loading = threading.Lock()  # Apprise loads its plug-ins on first use


class Undelivered(Exception):
    """Why something was not sent, in words that are safe to show."""


class Transport(NamedTuple):
    """`clients` are the caller's own, and their meter has the deadline. Other services work without credentials."""

    clients: Clients
    pagerduty_url: str

    def in_time(self, send: Callable[[float], None]) -> None:
        """By the wall clock, since a socket's timeout starts again with every byte. `send` is given its socket's."""
        if (seconds := min(SEND_SECONDS, self.clients.meter.seconds_left)) <= 0:
            raise Undelivered(TOO_LATE)
        overrun = Undelivered("it did not finish answering in time")
        within(seconds, lambda: send(seconds + SOCKET_GRACE_SECONDS), overrun)

    def fetch(self, url: str, document: object = None) -> None:
        self.in_time(lambda seconds: _fetch(url, seconds, msgspec.json.encode(document) if document else None))


@dataclass(frozen=True)
class Receiver:
    """`name` stands for its address in output, and `key` in the state. One that `holds_alerts` wants each resolved."""

    name: str
    address: str = field(default="", repr=False)
    kind: ClassVar[str]
    holds_alerts: ClassVar[bool] = False

    @cached_property
    def key(self) -> str:
        # A slow hash, because a mail URL may hold a password that could be guessed.
        return pbkdf2_hmac("sha256", os.fsencode(self.address), self.kind.encode(), 5_000).hex()[:12]

    def check(self) -> None:
        """Raises BadUsage if the address can never work."""

    def send(self, message: Message, transport: Transport) -> None:
        raise NotImplementedError


class Output(Receiver):
    """The pass's caller prints its messages, and cron mails them."""

    kind = "output"


@dataclass(frozen=True)
class Unusable(Receiver):
    """An entry that gives no address. It fails like any other, so that one team's mistake stops nothing."""

    why: str = ""
    kind = "unusable"

    def send(self, message: Message, transport: Transport) -> None:
        raise Undelivered(self.why)


class Sns(Receiver):
    kind = "sns"

    def send(self, message: Message, transport: Transport) -> None:
        body, subject = self._body(message), message.subject.encode("ascii", "replace").decode()
        request = {"TopicArn": self.address, "Subject": subject[:SNS_SUBJECT_CHARACTERS], "Message": body}
        if self.address.endswith(".fifo"):
            request |= {"MessageGroupId": "ddbdiag", "MessageDeduplicationId": sha256(body.encode()).hexdigest()}

        def publish(_: float) -> None:
            try:
                transport.clients.of("sns", self.address.split(":")[3]).call("Publish", 0, **request)
            except Unreadable as error:
                raise Undelivered(str(error)) from error

        transport.in_time(publish)

    def _body(self, message: Message) -> str:
        return message.body


class Chatbot(Sns):
    """AWS Chatbot drops, in silence, all that does not follow its schema for custom notifications."""

    kind = "chatbot"

    def _body(self, message: Message) -> str:
        _, *lines = message.body.splitlines()
        marked = (f"```{line.strip()}```" if line.startswith(COMMAND_INDENT) else line for line in lines)
        content = {
            "textType": "client-markdown",
            "title": message.subject[:CHATBOT_TITLE_CHARACTERS],
            "description": whole_lines("\n".join(marked) or message.body, CHATBOT_TEXT_CHARACTERS),
        }
        return msgspec.json.encode({"version": "1.0", "source": "custom", "content": content}).decode()


class PagerDuty(Receiver):
    kind, holds_alerts = "pagerduty", True

    def send(self, message: Message, transport: Transport) -> None:
        payload = {
            "summary": (message.summary or message.subject)[:PAGERDUTY_SUMMARY_CHARACTERS],
            "source": "ddbdiag",
            "severity": "info" if message.good_news else message.severity,  # what is over is not urgent
            "custom_details": {"details": message.body, "incidents": message.incidents[:PAGERDUTY_INCIDENTS]},
        }
        links = [{"href": message.link, "text": "Report"}] if message.link else []
        trigger = {"event_action": "trigger", "payload": payload, "links": links}
        resolve = {"event_action": "resolve"}
        actions: list[Any] = [resolve] if message.resolves else [resolve, trigger] if message.reopens else [trigger]
        for key, action in product(message.dedup_keys, actions):
            transport.fetch(transport.pagerduty_url, {"routing_key": self.address, "dedup_key": key, **action})


class Apprise(Receiver):
    kind = "apprise"

    def check(self) -> None:
        self._service()

    def send(self, message: Message, transport: Transport) -> None:
        transport.in_time(lambda seconds: self._notify(message, seconds))

    def _service(self) -> Any:
        with _loading:
            import apprise

            for name in ("apprise", "urllib3", "requests"):
                logging.getLogger(name).setLevel(logging.CRITICAL + 1)
            # Under a time limit of its own, Apprise sends from a pool that the process waits for at exit.
            asset = apprise.AppriseAsset(
                app_id="ddbdiag", app_desc="ddbdiag", async_mode=False, service_timeout=0, http_redirects=False
            )
            service = apprise.Apprise.instantiate(self.address, asset=asset)
            if service is None:
                raise BadUsage("it is a URL that Apprise cannot use. A plain webhook is json:// or jsons://.")
            if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # a service refuses a long digest for ever
                service.overflow_mode = apprise.OverflowMode.TRUNCATE
            return service

    def _notify(self, message: Message, seconds: float) -> None:
        tone = "success" if message.good_news else message.severity.replace("critical", "failure")
        try:
            import apprise

            service = self._service()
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


OUTPUT = Output("standard output")


class _NoRedirects(HTTPRedirectHandler):
    """A redirected POST loses its body, and would then pass for delivered."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _fetch(url: str, seconds: float, body: bytes | None) -> None:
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
