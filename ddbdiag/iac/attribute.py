"""A tool's values, in which unset, unknown and malformed are never mistaken for one another."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ddbdiag.dynamodb.limits import OPERATIONS, Operation
from ddbdiag.dynamodb.schedules import ScheduledAction, epoch_of
from ddbdiag.model.settings import UNKNOWN, Setting, SettingValue, Unknown

NAME = r"[\w.-]{1,255}"
RESOURCE_ID = re.compile(rf"table/({NAME})(?:/index/({NAME}))?", re.ASCII)
MAX_UNITS = 10**9

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class Unresolved:
    """A template's value that only the deploy can work out. Two with the same `digest` come out alike."""

    digest: str
    is_secret: bool = False


@dataclass(frozen=True)
class Attribute:
    """A value or a block, beside the part of Terraform's `after_unknown` that mirrors it."""

    value: object
    mask: object = None

    @property
    def unknown(self) -> bool:
        return self.mask is True or isinstance(self.value, Unresolved)

    @property
    def blocks(self) -> list["Attribute"]:
        masks = dict(enumerate(self.mask)) if isinstance(self.mask, list) else {}
        values = self.value if isinstance(self.value, list) else []
        return [Attribute(value, masks.get(position)) for position, value in enumerate(values)]

    def named(self, key: str, pattern: str = r".{1,1024}") -> dict[str, "Attribute"] | None:
        """A list's blocks by their `key`. None unless all of those are known."""
        found = {name: block for block in self.blocks if (name := block[key].known_text(pattern))}
        is_list = self.value is None or isinstance(self.value, list)
        return found if is_list and not self.unknown and len(found) == len(self.blocks) else None

    def __getitem__(self, path: str) -> "Attribute":
        """Names with dots between them. A block that can occur only once is a list of one, and is looked through."""
        name, _, rest = path.partition(".")
        block = self if self.unknown else next(iter(self.blocks), self)
        if block.unknown:
            return block
        inner = Attribute(*(part.get(name) if isinstance(part, dict) else None for part in (block.value, block.mask)))
        return inner[rest] if rest else inner

    def units(self) -> int | Unknown | None:
        """Terraform writes "not set" as null, "", 0 or -1, and a schedule's numbers as strings."""
        units = self._parsed(lambda text: int(float(text)))
        if isinstance(units, int):
            return None if units <= 0 else units if units <= MAX_UNITS else UNKNOWN
        return units

    def known_units(self) -> int:
        return units if isinstance(units := self.units(), int) else 0

    def text(self, pattern: str = r".{1,1024}") -> str | Unknown | None:
        text = self._parsed(str)
        return UNKNOWN if isinstance(text, str) and not re.fullmatch(pattern, text, re.ASCII) else text

    def known_text(self, pattern: str = r".{1,1024}") -> str | None:
        return text if isinstance(text := self.text(pattern), str) else None

    def _parsed(self, parse: Callable[[str], Parsed]) -> Parsed | Unknown | None:
        if self.unknown or isinstance(self.value, dict | list):
            return UNKNOWN
        try:
            return None if self.value in (None, "") else parse(str(self.value))
        except (ValueError, OverflowError):
            return UNKNOWN


def operation_in(dimension: str) -> Operation | None:
    return next((operation for operation in OPERATIONS if f":{operation.title()}" in dimension), None)


def scaling_value(setting: Setting, values: Attribute, path: str, timing: Sequence[str]) -> SettingValue:
    """`timing` has the tool's names for a scheduled action's name, expression, zone, start and end."""
    match setting:
        case "scaling-minimum":
            return values[path].units() or 1
        case "scaling-maximum":
            return values[path].units() or UNKNOWN
        case "scaling-target" | "schedule-minimum" | "schedule-maximum":
            return values[path].units()
        case "schedule":
            return _timing(values, *timing) or UNKNOWN
    return values[path].value in (True, "true")  # a switch that a new resource does not set is unknown, and off


def _timing(action: Attribute, name: str, *timing: str) -> ScheduledAction | None:
    expression, zone, start, end = (action[attribute].known_text() for attribute in timing)
    if not expression or any(action[attribute].text() is UNKNOWN for attribute in timing):
        return None
    try:
        first, last = epoch_of(start) if start else 0, epoch_of(end) if end else None
    except (ValueError, OverflowError):
        return None
    found = ScheduledAction(action[name].known_text() or "", expression, zone, start=first, end=last)
    return found if found.is_understood else None
