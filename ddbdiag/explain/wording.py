"""What each reason and message means, and what usually helps. The words are in wording.toml."""

from importlib.resources import files
from typing import Literal

import msgspec
from msgspec import Struct

from ddbdiag.dynamodb.limits import PARTITION_UNITS, REASONS, Limit, Reason

ShowsThrottling = Literal["yes", "possible", "no"]


class Sign(Struct, forbid_unknown_fields=True):
    """A message or an error code. `phrases` are short, so that a cut-off message still holds one.

    `limits` are those that can produce it (empty: any), and `index_only` says that the table's own cannot.
    `hidden_by` is what says more: another sign's id or `throttle`, "reason", or an alarm's kind and "-alarm".
    """

    throttle: ShowsThrottling
    title: str
    meaning: str
    phrases: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    index_only: bool = False
    hidden_by: tuple[str, ...] = ()

    def fits(self, reason_name: str | None) -> bool:
        """Whether a throttle for this reason could have produced it. One for an unknown reason could."""
        if not (reason := REASONS.get(reason_name or "")):
            return True
        return (not self.limits or reason.limit in self.limits) and (reason.on_index or not self.index_only)


class Sdk(Struct):
    phrases: tuple[str, ...]
    log_reasons: str


class _Wording(Struct):
    log_reasons: str
    signs: dict[str, Sign]
    advice: dict[Limit, dict[Literal["meaning", "fixes", "avoid"], str]]
    alarms: dict[str, str]
    sdks: dict[str, Sdk]


WORDING = msgspec.toml.decode(files(__package__).joinpath("wording.toml").read_bytes(), type=_Wording)
SIGNS = WORDING.signs


def advice_for(reason: Reason) -> tuple[str, list[str], str]:
    """What a reason means, its usual fixes and what to avoid, for when no metric has been read."""
    is_write, resource = reason.operation == "write", "index" if reason.on_index else "table"
    spread = "Spread the writes over more keys" if is_write else "Cache the item, or spread it over keys"
    meaning, fixes, avoid = (
        WORDING.advice[reason.limit][part].format(
            resource=resource, operation=reason.operation, units=PARTITION_UNITS[reason.operation], spread=spread
        )
        for part in ("meaning", "fixes", "avoid")
    )
    if reason.on_index and is_write:
        meaning += " Writes to the table are refused because of this index."
        avoid = f"Do not raise the table's own limits. {avoid}"
    return meaning, fixes.splitlines(), avoid
