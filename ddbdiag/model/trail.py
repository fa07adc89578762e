"""What CloudTrail recorded of the changes to one table's settings. It holds no address and no access key id."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.model.settings import Setting

Stored = TypeVar("Stored")
Amount = Annotated[float, Meta(ge=0, le=1e18)]
Via = Literal["terraform", "cloudformation", "console", "cli", "sdk", "auto-scaling", "replication"]
VIA_NAMES: dict[Via, str] = {
    "terraform": "Terraform",
    "cloudformation": "CloudFormation",
    "console": "the console",
    "cli": "the AWS CLI",
    "sdk": "an SDK",
    "auto-scaling": "auto scaling",
    "replication": "replication",
}


class Actor(Struct, frozen=True):
    """`name` is a role with its session, as in deploy/pipeline-7, or a user. `via` is by the caller's own word."""

    kind: Literal["role", "user"]
    name: str
    via: Via

    @property
    def in_words(self) -> str:
        name, _, session = self.name.partition("/")
        if not session:
            return f"{self.kind} {name}"
        # Many people and jobs can share a role, and only its session says which it was.
        return f"SSO user {session}" if name.startswith("AWSReservedSSO_") else f"role {name} (session {session})"


class RecordedChange(Struct, frozen=True, omit_defaults=True):
    """One setting of one call. Without an `operation`, it concerns both directions.

    The capacity is zero on demand, and the on-demand maximum is zero where there is none. A yes or no is 1 or 0.
    """

    at: int
    actor: Actor
    setting: Setting
    new: Amount
    old: Amount | None = None
    index: str | None = None
    operation: Operation | None = None
    failed: bool = False


class Trail(Struct):
    """`changes` are oldest first. Calls up to `until` have been looked up."""

    until: int
    changes: list[RecordedChange]


def decode_stored(content: bytes, kind: type[Stored]) -> Stored:
    """A snapshot or a state, less any malformed change. Release 0.2.0 saved whatever a record held."""
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.ValidationError:
        return msgspec.json.decode(json.dumps(json.loads(content, object_hook=_without_bad_changes)), type=kind)


def _without_bad_changes(part: dict[str, Any]) -> dict[str, Any]:
    if part.keys() != {"until", "changes"} or not isinstance(part["changes"], list):
        return part
    kept = []
    for change in part["changes"]:
        with suppress(msgspec.ValidationError):
            msgspec.convert(change, RecordedChange)
            kept.append(change)
    return part | {"changes": kept}
