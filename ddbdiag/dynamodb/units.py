"""From item sizes and request rates to capacity units."""

import math
import re
from decimal import Decimal
from typing import Literal, NamedTuple, get_args

from ddbdiag.dynamodb.limits import PARTITION_UNITS, Operation
from ddbdiag.errors import BadUsage

Consistency = Literal["eventual", "strong", "transactional"]
CONSISTENCIES: tuple[Consistency, ...] = get_args(Consistency)

MAX_MULTIPLE = 1000
KB = 1024
LARGEST_ITEM_BYTES = 400 * KB
BLOCK_BYTES: dict[Operation, int] = {"read": 4 * KB, "write": KB}
_UNITS_A_BLOCK: dict[Operation, dict[Consistency, float]] = {
    "read": {"eventual": 0.5, "strong": 1, "transactional": 2},
    "write": {"eventual": 1, "strong": 1, "transactional": 2},
}
# A comma counts only between thousands: "1,5 KB" could be 1.5 or a slip for 15.
_AMOUNT = r"(-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|-?\.\d+)"


class Workload(NamedTuple):
    """Requests of one size, in one direction."""

    operation: Operation
    item_bytes: int
    requests_a_second: float
    consistency: Consistency = "eventual"

    @property
    def blocks(self) -> int:
        return math.ceil(self.item_bytes / BLOCK_BYTES[self.operation])

    @property
    def units_a_block(self) -> float:
        return _UNITS_A_BLOCK[self.operation][self.consistency]

    @property
    def units_a_second(self) -> float:
        # Rounded, or 0.1 × 30 would come out above 3 and need a fourth unit.
        return round(self.requests_a_second * self.blocks * self.units_a_block, 9)


def partitions_needed(operation: Operation, units_a_second: float) -> int:
    """How many partitions, or shards of one key, carry this rate when it is spread evenly. At least one."""
    return max(1, math.ceil(units_a_second / PARTITION_UNITS[operation]))


def parse_item_size(text: str) -> int:
    """Bytes, from a size as people type it."""
    match = re.fullmatch(_AMOUNT + r"\s*(?:(k|kilo|kibi|m|mega)i?)?(b|bytes?)?", text.strip().lower())
    if not match:
        raise BadUsage(f"Cannot read the item size {text!r}. Write it like 512B, 3KB or 1.5KiB.")
    amount, prefix, unit = match.groups("")
    size = math.ceil(Decimal(amount.replace(",", "")) * {"": 1, "k": KB, "m": KB * KB}[prefix[:1]])
    if size <= 0:
        raise BadUsage(f"The item size must be more than zero, not {text!r}.")
    if size > LARGEST_ITEM_BYTES:
        raise BadUsage(f"The item size {text!r} is over DynamoDB's limit of 400 KB ({LARGEST_ITEM_BYTES:,} bytes).")
    if not prefix and not unit and size <= LARGEST_ITEM_BYTES // KB:
        raise BadUsage(f"The item size {text!r} could be bytes or kilobytes. Write {amount}B or {amount}KB.")
    return size


def parse_rate(text: str) -> float:
    """Requests a second, from `80`, `0.5`, `12,000`, `12k` or `80/s`."""
    match = re.fullmatch(_AMOUNT + r"\s*(k?)(?:/s(?:ec)?)?", text.strip().lower())
    rate = float(Decimal(match[1].replace(",", "")) * (1000 if match[2] else 1)) if match else math.nan
    if not 0 <= rate <= 1e9:
        raise BadUsage(f"Cannot use the rate {text!r}. Give requests a second, from 0 to a billion: 80, 0.5 or 12k.")
    return rate


def parse_multiple(typed: str) -> float:
    found = re.fullmatch(r"[x×]?\s*(\d+(?:\.\d+)?)\s*(x|×|times)?", typed.strip().lower())
    if not found or not 1 <= float(found[1]) <= MAX_MULTIPLE:
        raise BadUsage(
            f"--expect takes a multiple of the peak from 1x to {MAX_MULTIPLE}x, such as 2.5x, not {typed!r}."
        )
    return float(found[1])


def rounded_up(units: float) -> int:
    """To two significant digits, as a person would choose it."""
    unit = 10 ** max(0, len(str(int(units))) - 2)
    return max(1, int(math.ceil(units / unit - 1e-9) * unit))
