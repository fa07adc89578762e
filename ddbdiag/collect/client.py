"""Calls to AWS: retried, counted, bounded in time, and failing in one way."""

import threading
import time
from collections.abc import Iterator
from typing import Any

import boto3
import msgspec
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from ddbdiag.dynamodb.prices import CLOUDWATCH_METRIC_USD
from ddbdiag.model.snapshot import Usage
from ddbdiag.timeouts import within
from ddbdiag.words import dollars

Reply = dict[str, Any]

WORKERS = 24
TIMEOUT_SECONDS = 25
HANGING = "kept failing or hanging for half a minute"
DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "AuthorizationError"}
EXPIRED = {"ExpiredToken", "ExpiredTokenException", "RequestExpired"}
UNRECOGNISED = {"InvalidClientTokenId", "UnrecognizedClientException", "AuthFailure"}

_CONFIG = Config(
    retries={"mode": "standard", "total_max_attempts": 8},
    connect_timeout=5,
    read_timeout=15,
    max_pool_connections=WORKERS,
    parameter_validation=False,
)
_creating = threading.Lock()  # clients are thread-safe; sessions are not


class Unreadable(Exception):
    """A call failed for good. The message names no table, so that like failures can be counted together."""

    def __init__(self, why: str, code: str = "") -> None:
        super().__init__(why)
        self.code = code


class Meter:
    """What a run has asked of AWS, and the most that it may spend and take."""

    def __init__(self, most_usd: float, deadline: float | None = None) -> None:
        """`deadline` is on the monotonic clock."""
        self.most_usd, self.deadline = most_usd, deadline
        self._calls = self._billed = self._reserved = 0
        self._lock = threading.Lock()

    def count_call(self) -> None:
        with self._lock:
            self._calls += 1

    def affords(self, queries: int) -> bool:
        return round((self._reserved + queries) * CLOUDWATCH_METRIC_USD, 8) <= self.most_usd

    def charge(self, queries: int, metrics: int | None = None) -> None:
        """AWS bills statistics of one metric together, but reports differ, so the limit counts every query."""
        with self._lock:
            if not self.affords(queries):
                raise Unreadable(f"the spending limit of {dollars(self.most_usd)} was reached", "OverBudget")
            self._reserved += queries
            self._billed += queries if metrics is None else metrics

    def usage(self) -> Usage:
        return Usage(self._calls, self._billed, round(self._billed * CLOUDWATCH_METRIC_USD, 5))


class Client:
    """One service in one Region. Replies in JSON keep their times as epoch numbers."""

    def __init__(self, session: boto3.Session, service: str, region: str | None, meter: Meter) -> None:
        self._service, self._meter = service, meter
        self._last_success: dict[str, float] = {}
        self._given_up: set[str] = set()
        try:
            with _creating:
                self._client: Any = session.client(service, region_name=region, config=_CONFIG)  # type: ignore[call-overload]
        except (BotoCoreError, ValueError) as error:
            raise Unreadable(str(error)) from error
        self._methods = {call: method for method, call in self._client.meta.method_to_api_mapping.items()}
        self._client.meta.events.register_first("request-created", self._admit)
        if self._client.meta.service_model.resolved_protocol == "json":
            self._client.meta.events.register("before-parse", _decode_json)

    def call(self, name: str, **parameters: object) -> Reply:
        action, method = f"{self._service}:{name}", getattr(self._client, self._methods[name])
        try:
            reply: Reply = within(2 * TIMEOUT_SECONDS, lambda: method(**parameters), TimeoutError())
        except TimeoutError:
            self._given_up.add(name)
            raise Unreadable(f"{action} {HANGING}") from None
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            raise Unreadable(_explain(action, code), code) from error
        except BotoCoreError as error:
            raise Unreadable(f"{action} failed: {error}", type(error).__name__) from error
        except (ResponseParserError, msgspec.DecodeError, KeyError) as error:  # botocore's XML parser raises KeyError
            raise Unreadable(f"{action} gave a reply that is not AWS's; check the endpoint and any proxy") from error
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

    def _admit(self, request: AWSRequest, operation_name: str, **_: object) -> None:
        """Runs before every attempt. Once a call has failed for long with no success beside it, its kind is over."""
        now = time.monotonic()
        if self._meter.deadline is not None and now > self._meter.deadline:
            raise Unreadable("the deadline passed", "Deadline")
        began = request.context.setdefault("first_attempt", now)
        if now - began > TIMEOUT_SECONDS and self._last_success.get(operation_name, 0) < began:
            self._given_up.add(operation_name)
        if operation_name in self._given_up:
            raise Unreadable(f"{self._service}:{operation_name} {HANGING}")
        self._meter.count_call()


def _decode_json(response_dict: Reply, customized_response_dict: Reply, **_: object) -> None:
    """botocore takes 50 times as long over a page of metrics, nearly all of it on timestamps."""
    if response_dict["status_code"] == 200:
        customized_response_dict.update(msgspec.json.decode(response_dict["body"], type=dict))
        response_dict["body"] = b"{}"


def _explain(action: str, code: str) -> str:
    if code in DENIED:
        return f"the permission {action} is missing ({code})"
    if code in EXPIRED:
        return f"the credentials have expired ({code}); sign in again"
    if code in UNRECOGNISED:
        return f"AWS does not recognise the credentials ({code}); check them, and that the Region is enabled"
    return f"{action} failed with {code or 'an unknown error'}"
