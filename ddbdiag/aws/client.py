"""Calls to AWS: retried, counted, bounded in time, and failing in one way."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import msgspec
from botocore.config import Config
from botocore.credentials import ReadOnlyCredentials
from botocore.exceptions import BotoCoreError

from ddbdiag.aws.credentials import SSO_ERRORS, SignedSession
from ddbdiag.aws.failures import Unreadable, unreadable, without_secrets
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
_BOTO_NAMES = {"tag": "resourcegroupstaggingapi"}  # services are named here as in IAM
_log = logging.getLogger(__name__)
_creating = threading.Lock()  # clients are thread-safe; sessions are not


class Client:
    """One service in one Region. Replies in JSON keep their times as epoch numbers."""

    def __init__(
        self, session: SignedSession, keys: ReadOnlyCredentials | None, service: str, region: str, meter: Meter
    ) -> None:
        """`keys` replace the session's own."""
        self._service, self._meter, self._secrets = service, meter, session.secrets
        self.keys, self._sso_failure = keys, session.sso_failure
        self._place = f"{session.account} {region}".strip()
        self.last_success: dict[str, float] = {}
        self._given_up: set[str] = set()
        self._running = threading.local()
        retries = Config(retries={"mode": "standard", "total_max_attempts": _FEWER_ATTEMPTS.get(service, ATTEMPTS)})
        options: dict[str, Any] = {"region_name": region, "config": _CONFIG.merge(retries)}
        if keys:
            options |= {
                "aws_access_key_id": keys.access_key,
                "aws_secret_access_key": keys.secret_key,
                "aws_session_token": keys.token,
                "aws_account_id": keys.account_id,
            }
        try:
            with _creating:
                self.boto: Any = session.boto.client(_BOTO_NAMES.get(service, service), **options)  # type: ignore[call-overload]
        except BotoCoreError as error:
            raise unreadable(service, error, self._secrets) from None
        except ValueError:
            raise Unreadable(f"the endpoint for {service} is not a valid address; check AWS_ENDPOINT_URL") from None
        self._methods = {call: method for method, call in self.boto.meta.method_to_api_mapping.items()}
        self._paginator = cache(self.boto.get_paginator)
        self.boto.meta.events.register_first("request-created", self._admit)
        if self.boto.meta.service_model.resolved_protocol == "json":
            self.boto.meta.events.register("before-parse", _decode_json)

    def call(self, name: str, billed_queries: int = 0, /, **parameters: object) -> Reply:
        def send() -> Reply:
            reply: Reply = getattr(self.boto, self._methods[name])(**parameters)
            return reply | ({"Body": reply["Body"].read()} if "Body" in reply else {})

        return self.run(name, send, billed_queries)

    def field(self, name: str, key: str, **parameters: object) -> Any:
        if found := self.call(name, **parameters).get(key):
            return found
        raise Unreadable(f"{self._service}:{name} answered without {key}")

    def pages(self, name: str, billed_queries: int = 0, /, **parameters: object) -> Iterator[Reply]:
        """Each page is asked for only when it is taken."""
        pages = iter(self._paginator(self._methods[name]).paginate(**parameters))
        while page := self.run(name, partial(next, pages, {}), billed_queries):
            yield page

    def rows(self, name: str, key: str, row_type: Any = Any, /, **parameters: object) -> Iterator[Any]:
        """Every row of a paged list, as `row_type`."""
        for page in self.pages(name, **parameters):
            try:
                yield from msgspec.convert(page.get(key) or [], list[row_type])
            except msgspec.ValidationError as error:
                why = without_secrets(str(error).partition(" - at ")[0], self._secrets)
                raise Unreadable(f"{self._service}:{name} left out a field or gave a wrong one ({why})") from None

    def run(self, name: str, send: Callable[[], Reply], billed_queries: int = 0) -> Reply:
        """Bound `send`, which makes the call `name` through `boto`, in time, and turn its failure into Unreadable.

        `billed_queries` counts against the spending limit for each attempt after the first.
        """
        action = f"{self._service}:{name}"
        began, attempts = time.monotonic(), list[float]()

        def attempt() -> Reply:
            self._running.billed_queries, self._running.attempts = billed_queries, attempts
            return send()

        def log(outcome: object) -> None:
            if attempts:
                retries = "1 retry" if len(attempts) == 2 else f"{len(attempts) - 1} retries"
                _log.debug("%s %s, %.3f s, %s: %s", self._place, action, time.monotonic() - began, retries, outcome)

        seconds = min(2 * TIMEOUT_SECONDS, self._meter.seconds_left + OVERTIME_SECONDS)
        try:
            reply = within(seconds, attempt, TimeoutError())
        except MemoryError:
            raise
        except TimeoutError:
            self._given_up.add(name)
            failure = Unreadable(f"{action} {HANGING}" if self._meter.seconds_left > 0 else TOO_LATE)
        except SSO_ERRORS:
            failure = self._sso_failure()
        except Exception as error:  # renewing credentials can raise anything
            failure = unreadable(action, error, self._secrets)
        else:
            self.last_success[name] = time.monotonic()
            log("ok")
            return reply
        log(failure)
        raise failure from None

    def close_connections(self) -> None:
        """A later call opens new ones."""
        self.boto.close()

    def _admit(self, operation_name: str, **_: object) -> None:
        """Runs before every attempt. Once a call has failed for long with no success beside it, its kind is over."""
        now = time.monotonic()
        if self._meter.seconds_left <= 0:
            raise Unreadable(TOO_LATE)
        attempts = self._running.attempts
        began = attempts[0] if attempts else now
        if now - began > TIMEOUT_SECONDS and self.last_success.get(operation_name, 0) < began:
            self._given_up.add(operation_name)
        if operation_name in self._given_up:
            raise Unreadable(f"{self._service}:{operation_name} {HANGING}")
        if attempts:
            self._meter.charge(self._running.billed_queries, metrics=0)
        attempts.append(now)
        self._meter.count_call()


class Clients:
    """One identity's clients, each made when it is first needed."""

    def __init__(self, session: Callable[[], SignedSession], meter: Meter) -> None:
        self.session, self.meter = session, meter
        self._made: dict[tuple[str, str | None], Client] = {}
        self._making = threading.Lock()  # or workers that start together would each make one

    def of(self, service: str, region: str | None = None) -> Client:
        """By default in the SDK's own Region. Once a role's keys have been renewed, it is a new client."""
        session = self.session()
        keys = session.credentials.get_frozen_credentials() if session.credentials else None
        with self._making:
            client = self._made.get((service, region))
            if not client or client.keys != keys:
                where = region or session.boto.region_name or "us-east-1"
                client = self._made[service, region] = Client(session, keys, service, where, self.meter)
        return client

    def close_connections(self, region: str) -> None:
        with self._making:
            for client in (client for (_, where), client in self._made.items() if where == region):
                client.close_connections()


def _decode_json(response_dict: Reply, customized_response_dict: Reply, **_: object) -> None:
    """botocore takes 50 times as long over a page of metrics, nearly all of it on timestamps."""
    if response_dict["status_code"] == 200:
        customized_response_dict.update(msgspec.json.decode(response_dict["body"], type=dict))
        response_dict["body"] = b"{}"
