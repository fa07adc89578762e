"""One resource's values before and after, in which unset, unknown and malformed are never mistaken for one another."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from ddbdiag.iac.terraform.document import RawResource, decoded
from ddbdiag.model.settings import UNKNOWN, Unknown

MAX_UNITS = 10**9

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class Attribute:
    """A value or a block, beside the part of `after_unknown` that mirrors it."""

    value: object
    mask: object = None

    @property
    def unknown(self) -> bool:
        return self.mask is True

    @property
    def blocks(self) -> list["Attribute"]:
        masks = dict(enumerate(self.mask)) if isinstance(self.mask, list) else {}
        values = self.value if isinstance(self.value, list) else []
        return [Attribute(value, masks.get(position)) for position, value in enumerate(values)]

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


class ResourceChange:
    """A replacement both `deletes` and `creates`. A resource that is forgotten does neither, and stays in AWS."""

    def __init__(self, resource: RawResource) -> None:
        change, self.address, self.type = resource.change, resource.address, resource.type
        self.before = Attribute(decoded(change.before))
        self.after = Attribute(decoded(change.after), decoded(change.after_unknown))
        self.creates, self.updates, self.deletes = (verb in change.actions for verb in ("create", "update", "delete"))
        self.deletes_last = change.actions == ["create", "delete"]
        self._raw = change
        self.understood = (
            set(change.actions) <= {"no-op", "read", "forget", "create", "update", "delete"}
            and (self.existed or not (self.updates or self.deletes))
            and (isinstance(self.after.value, dict) or not (self.updates or self.creates))
        )

    @property
    def forced_by(self) -> str:
        """The first attribute that forces a replacement. Only its name is taken: a path can end in a secret key."""
        names = (
            path.blocks[0].known_text("[a-z_]{1,40}")
            for path in Attribute(decoded(self._raw.replace_paths)).blocks
            if path.blocks
        )
        is_renamed = self.creates and self.existed and self.before["name"].text() != self.after["name"].text()
        return next(filter(None, names), "name" if is_renamed else "")

    @cached_property
    def sensitive_marks(self) -> list[tuple[object, object]]:
        """The values before and after, each beside the marks that mirror it."""
        before, after = decoded(self._raw.before_sensitive), decoded(self._raw.after_sensitive)
        return [(self.before.value, before), (self.after.value, after)]

    @property
    def existed(self) -> bool:
        return isinstance(self.before.value, dict)
