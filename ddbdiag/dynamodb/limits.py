"""The four limits that DynamoDB enforces, their names in AWS, and their published sizes."""

from typing import Literal, NamedTuple, get_args

Operation = Literal["read", "write"]
Limit = Literal["provisioned", "key-range", "maximum", "quota"]

OPERATIONS: tuple[Operation, ...] = get_args(Operation)
AWS_LIMIT_NAMES: dict[Limit, str] = {
    "provisioned": "ProvisionedThroughput",
    "key-range": "KeyRangeThroughput",
    "maximum": "MaxOnDemandThroughput",
    "quota": "AccountLimit",
}
LIMIT_TITLES: dict[Limit, str] = {
    "provisioned": "provisioned capacity",
    "key-range": "partition limit",
    "maximum": "on-demand maximum",
    "quota": "per-table quota",
}

# In units a second.
PARTITION_UNITS: dict[Operation, int] = {"read": 3_000, "write": 1_000}
NEW_TABLE_WARM_UNITS: dict[Operation, int] = {"read": 12_000, "write": 4_000}
DEFAULT_TABLE_QUOTA = 40_000
DEFAULT_ACCOUNT_QUOTA = 80_000

BURST_SECONDS = 300
SCALE_OUT_MINUTES = 2
SCALE_IN_MINUTES = 15
USUAL_SCALING_TARGET = 70


class Reason(NamedTuple):
    """One of AWS's 16 throttling reasons, taken apart."""

    on_index: bool
    operation: Operation
    limit: Limit

    @property
    def name(self) -> str:
        resource = "Index" if self.on_index else "Table"
        return f"{resource}{self.operation.title()}{AWS_LIMIT_NAMES[self.limit]}Exceeded"

    @property
    def metric(self) -> str:
        return throttle_metric(self.operation, self.limit)


def throttle_metric(operation: Operation, limit: Limit | None = None) -> str:
    """The CloudWatch metric for one limit's throttle events, or for all of them."""
    return f"{operation.title()}{AWS_LIMIT_NAMES[limit] if limit else ''}ThrottleEvents"


REASONS: dict[str, Reason] = {
    reason.name: reason
    for reason in (
        Reason(on_index, operation, limit)
        for on_index in (False, True)
        for operation in OPERATIONS
        for limit in AWS_LIMIT_NAMES
    )
}
