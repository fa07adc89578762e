"""Keeps samples of a text, to find the tables that it names in passing. Only names and ids ever leave it."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ddbdiag.explain.alerts import ACCOUNT_ID

MAX_EXCERPTS = 2000
_MAX_EXCERPT_BYTES = 4000

_WORD = re.compile(r"[\w.-]*\w")
_CALLED_A_TABLE = re.compile(r"table(?:[_ ]?name)?\W{1,8}+(?=([\w.-]*\w))|(?<![\w.-])([\w.-]++)(?=\W{1,3}table\b)")
_TABLE_ARN = re.compile(r"arn:aws[a-z-]*:dynamodb:([a-z-]+-\d+):(\d{12}):table/((?>[\w.-]{2,254}\w))(?!/stream/|\.\.)")
_ARN_END = re.compile(r":table/([\w./-]+)(?=[ \t]*(\S?))")


class Mentions(NamedTuple):
    """In lower case: the words that a text calls tables, and all of its words."""

    tables: set[str]
    words: set[str]

    @classmethod
    def of(cls, text: str) -> "Mentions":
        text = text.lower()
        return cls({after or before for after, before in _CALLED_A_TABLE.findall(text)}, set(_WORD.findall(text)))


@dataclass
class Excerpts:
    """`errors` holds the entries of throttles and possible ones. `opening` is the start of the last text."""

    errors: dict[Hashable, bytes] = field(default_factory=dict)
    opening: bytes = b""

    def add_error(self, entry: bytes, alike: Hashable = None) -> None:
        """One entry is kept of those that are `alike`."""
        if len(self.errors) < MAX_EXCERPTS:
            self.errors[alike or entry[:_MAX_EXCERPT_BYTES]] = entry[:_MAX_EXCERPT_BYTES]

    @property
    def _error_text(self) -> str:
        return b"\n".join(self.errors.values()).decode(errors="replace")

    @property
    def _error_context(self) -> str:
        """A short text is taken to be one error, whichever of its lines names the table or the account."""
        is_one_error = self.errors and len(self.opening) <= _MAX_EXCERPT_BYTES
        return self._error_text + ("\n" + self.opening.decode(errors="replace") if is_one_error else "")

    @cached_property
    def in_errors(self) -> Mentions:
        return Mentions.of(self._error_text)

    @cached_property
    def in_opening(self) -> Mentions:
        return Mentions.of(self.opening.decode(errors="replace"))

    def table_arns(self) -> list[tuple[str, str, str]]:
        """The table, Region and account of each ARN in the errors."""
        return [(table, region, account) for region, account, table in _TABLE_ARN.findall(self._error_context)]

    def accounts(self) -> set[str]:
        """Those in any ARN or field of the errors, such as the caller's."""
        return set(ACCOUNT_ID.findall(self._error_context))

    def names_that_may_be_cut(self) -> set[str]:
        """Tables and indexes whose ARN always ends its line, with no quote or bracket to show that it is whole."""
        text = f"{self._error_text}\n{self.opening.decode(errors='replace')}"
        ends = [(path.rpartition("/")[2], following) for path, following in _ARN_END.findall(text)]
        return {name for name, _ in ends} - {name for name, following in ends if following}
