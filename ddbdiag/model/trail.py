"""What CloudTrail recorded of the changes to one table's settings. It holds no address and no access key id."""

from typing import Literal

from msgspec import Struct

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.model.settings import Setting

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
        # Many people share such a role, and its session is named for the person.
        return f"SSO user {session}" if name.startswith("AWSReservedSSO_") and session else f"{self.kind} {name}"


class RecordedChange(Struct, frozen=True, omit_defaults=True):
    """One setting of one call. Without an `operation`, it concerns both directions.

    The capacity is zero on demand, and the on-demand maximum is zero where there is none. A yes or no is 1 or 0.
    """

    at: int
    actor: Actor
    setting: Setting
    new: float
    old: float | None = None
    index: str | None = None
    operation: Operation | None = None
    failed: bool = False


class Trail(Struct):
    """`changes` are oldest first. Calls up to `until` have been looked up."""

    until: int
    changes: list[RecordedChange]
