"""A store under a prefix in S3. The state carries a lease, and each write of it is conditional on the last."""

import os
import re
import time
from typing import NamedTuple

from msgspec.structs import replace

from ddbdiag.aws.client import Clients, Reply
from ddbdiag.aws.failures import Unreadable, clock_error
from ddbdiag.errors import BadUsage
from ddbdiag.watch.state import State
from ddbdiag.watch.store.base import Busy, Store, StoreFailure

STATE = "state.json"
_ADDRESS = re.compile(r"(?i:s3)://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/([\w./=-]*))?", re.ASCII)
_LOST_RACE = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}
_CONTENT_TYPES = {"html": "text/html; charset=utf-8", "json": "application/json", "prom": "text/plain"}


class S3Address(NamedTuple):
    """`prefix` is empty or ends with a slash."""

    bucket: str
    prefix: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"


def parse_s3_address(option: str, text: str, otherwise: str = "") -> S3Address:
    if not (found := _ADDRESS.fullmatch(text.strip())):
        raise BadUsage(f"{option}: {text!r} is not of the form s3://bucket/prefix{otherwise}.")
    return S3Address(found[1], "".join(f"{part}/" for part in (found[2] or "").split("/") if part))


class BucketStore(Store):
    def __init__(self, where: S3Address, clients: Clients) -> None:
        self._where, self._clients, self.address = where, clients, str(where)
        self._version: str | None = None  # the ETag of the state as this pass last saw it
        self._clock_error = 0.0

    def get(self, name: str) -> bytes | None:
        return self._get(name).get("Body")

    def put(self, name: str, content: bytes) -> None:
        try:
            self._put(name, content)
        except Unreadable as error:
            raise self._failure("write", name, error) from error

    def delete(self, name: str) -> None:
        try:
            self._call("DeleteObject", name)
        except Unreadable as error:
            raise self._failure("delete", name, error) from error

    def peek(self) -> State | None:
        reply = self._get(STATE)
        self._version, self._clock_error = reply.get("ETag"), clock_error(reply)
        return self._first_sound(iter([reply.get("Body")]))

    def take(self) -> State | None:
        state = self.peek()
        if state and state.leased_until > time.time() - self._clock_error:
            raise Busy
        return state

    def save(self, state: State, hold_seconds: float) -> None:
        until = round(time.time() - self._clock_error + hold_seconds) if hold_seconds else 0
        content = self._encode(replace(state, leased_until=until, token=os.urandom(8).hex()))
        condition = {"IfMatch": self._version} if self._version else {"IfNoneMatch": "*"}
        try:
            reply = self._put(STATE, content, **condition)
        except Unreadable as error:
            if error.code not in _LOST_RACE:
                raise self._failure("write", STATE, error) from error
            # A retry of this very write fails its condition too.
            if (reply := self._get(STATE)).get("Body") != content:
                raise Busy from None
        self._version = reply.get("ETag")

    def close(self) -> None:
        """The last save has ended the lease. Without one, it runs out."""

    def _call(self, call: str, name: str, **parameters: object) -> Reply:
        return self._clients.of("s3").call(call, Bucket=self._where.bucket, Key=self._where.prefix + name, **parameters)

    def _get(self, name: str) -> Reply:
        try:
            return self._call("GetObject", name)
        except Unreadable as error:
            if error.code == "NoSuchKey":
                return {}
            raise self._failure("read", name, error) from error

    def _put(self, name: str, content: bytes, **condition: str) -> Reply:
        headers = {"ContentType": _CONTENT_TYPES[name.rpartition(".")[2]], "CacheControl": "no-cache"}
        return self._call("PutObject", name, Body=content, **headers, **condition)

    def _failure(self, verb: str, name: str, error: Unreadable) -> StoreFailure:
        return StoreFailure(f"Cannot {verb} {self.address}{name}: {error}.")
