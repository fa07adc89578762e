"""Calls to AWS: retried, counted, bounded in time, and failing in one way."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError

from ddbdiag.aws.credentials import SignedSession
from ddbdiag.aws.failures import Unreadable, unreadable
from ddbdiag.aws.meter import Meter
from ddbdiag.timeouts import within

Reply = dict[str, Any]

WORKERS = 24
TIMEOUT_SECONDS = 25
OVERTIME_SECONDS = 1  # for a call that was under way at the deadline
TOO_LATE = "the deadline passed"
HANGING = "kept failing or hanging for half a minute"

ATTEMPTS = 8
_CONFIG = Config(
    connect_timeout=5,
    read_timeout=15,
    max_pool_connections=WORKERS,
    parameter_validation=False,
)
# A run waits only seconds for these extras, so further attempts would outlive it.
_FEWER_ATTEMPTS = {"cloudtrail": 3, "pricing": 1}
_IAM_PREFIXES = {"resourcegroupstaggingapi": "tag"}
_creating = threading.Lock()  # clients are thread-safe; sessions are not


class Client:
    """One service in one Region. Replies in JSON keep their times as epoch numbers."""

    def __init__(self, session: SignedSession, service: str, region: str | None, meter: Meter) -> None:
        self._service, self._meter, self._secrets = _IAM_PREFIXES.get(service, service), meter, session.secrets
        self._last_success: dict[str, float] = {}
        self._given_up: set[str] = set()
        self._running = threading.local()
        retries = Config(retries={"mode": "standard", "total_max_attempts": _FEWER_ATTEMPTS.get(service, ATTEMPTS)})
        try:
            with _creating:
                self._client: Any = session.boto.client(service, region_name=region, config=_CONFIG.merge(retries))  # type: ignore[call-overload]
        except BotoCoreError as error:
            raise unreadable(service, error, self._secrets) from None
        except ValueError:
            raise Unreadable(f"the endpoint for {service} is not a valid address; check AWS_ENDPOINT_URL") from None
        self._methods = {call: method for method, call in self._client.meta.method_to_api_mapping.items()}
        self._client.meta.events.register_first("request-created", self._admit)
        if self._client.meta.service_model.resolved_protocol == "json":
            self._client.meta.events.register("before-parse", _decode_json)

    def call(self, name: str, billed_queries: int = 0, /, **parameters: object) -> Reply:
        """`billed_queries` counts against the spending limit for each attempt after the first."""
        action, method = f"{self._service}:{name}", getattr(self._client, self._methods[name])

        def attempt() -> Reply:
            self._running.billed_queries = billed_queries
            reply: Reply = method(**parameters)
            return reply | ({"Body": reply["Body"].read()} if "Body" in reply else {})

        try:
            reply = within(
                min(2 * TIMEOUT_SECONDS, self._meter.seconds_left + OVERTIME_SECONDS), attempt, TimeoutError()
            )
        except TimeoutError:
            self._given_up.add(name)
            raise Unreadable(f"{action} {HANGING}" if self._meter.seconds_left > 0 else TOO_LATE) from None
        except Exception as error:  # renewing credentials can raise anything
            raise unreadable(action, error, self._secrets) from None
        self._last_success[name] = time.monotonic()
        return reply

    def field(self, name: str, key: str, **parameters: object) -> Any:
        if found := self.call(name, **parameters).get(key):
            return found
        raise Unreadable(f"{self._service}:{name} answered without {key}")

    def rows(
        self, name: str, key: str, tokens: tuple[str, str] = ("NextToken", "NextToken"), **parameters: object
    ) -> Iterator[Any]:
        """Every row of a paged list. `tokens` names the field that AWS sends and the one that returns it."""
        while True:
            reply = self.call(name, **parameters)
            yield from reply.get(key) or ()
            if not reply.get(tokens[0]):
                return
            if reply[tokens[0]] == parameters.get(tokens[1]):
                raise Unreadable(f"{self._service}:{name} kept giving the same page")
            parameters[tokens[1]] = reply[tokens[0]]

    def close_connections(self) -> None:
        """A later call opens new ones."""
        self._client.close()

    def _admit(self, request: AWSRequest, operation_name: str, **_: object) -> None:
        """Runs before every attempt. Once a call has failed for long with no success beside it, its kind is over."""
        now = time.monotonic()
        if self._meter.seconds_left <= 0:
            raise Unreadable(TOO_LATE)
        began = request.context.setdefault("first_attempt", now)
        if now - began > TIMEOUT_SECONDS and self._last_success.get(operation_name, 0) < began:
            self._given_up.add(operation_name)
        if operation_name in self._given_up:
            raise Unreadable(f"{self._service}:{operation_name} {HANGING}")
        if began != now:
            self._meter.charge(self._running.billed_queries, metrics=0)
        self._meter.count_call()


class Clients:
    """One identity's clients, each made when it is first needed."""

    def __init__(self, session: Callable[[], SignedSession], meter: Meter) -> None:
        self.session, self.meter = session, meter
        self._made: dict[tuple[str, str | None], Client] = {}
        self._making = threading.Lock()  # or workers that start together would each make one

    def of(self, service: str, region: str | None = None) -> Client:
        """By default in the SDK's own Region."""
        with self._making:
            if (service, region) not in self._made:
                session = self.session()
                where = region or session.boto.region_name or "us-east-1"
                self._made[service, region] = Client(session, service, where, self.meter)
        return self._made[service, region]

    def close_connections(self, region: str) -> None:
        with self._making:
            for client in (client for (_, where), client in self._made.items() if where == region):
                client.close_connections()


def _decode_json(response_dict: Reply, customized_response_dict: Reply, **_: object) -> None:
    """botocore takes 50 times as long over a page of metrics, nearly all of it on timestamps."""
    if response_dict["status_code"] == 200:
        customized_response_dict.update(msgspec.json.decode(response_dict["body"], type=dict))
        response_dict["body"] = b"{}"
