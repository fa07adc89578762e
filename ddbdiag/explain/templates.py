"""Spares a busy log the close reading of entries that differ from earlier ones only in times, numbers and ids.

An entry's template is its text with 1 in place of each of those, so it can be read as the entry can.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from ddbdiag.explain.error_times import TimeLocation, locate_time
from ddbdiag.explain.passage import Passage
from ddbdiag.explain.signs import Evidence, find_evidence

_AGREEMENTS_NEEDED = 4
_RULED_OUT = -1
_MAX_BYTES = 2**25
_BYTES_PER_FORMAT, _BYTES_PER_TEMPLATE = 100, 1000

_ARN = rb"arn(?=[:%\\&])[^\s\"',\0]*+"
# What a template keeps although it has digits: ARNs, a count of zero, and escapes, which run into the word after them.
_UNMASKED = [
    (first_byte, re.compile(b"(%s)" % pattern))
    for first_byte, pattern in (
        (b"a", _ARN),
        (b"0", rb"0(?<![\w.]0)(?![\w:.-])"),
        (b"\\", rb"\\u00[0-9A-Fa-f]{2}"),
        (b"%", rb"%[0-9A-F]{2}"),
        (b"[", rb"\[\d\d?(?:;\d+)*m"),
    )
]
_SEPARATORS = bytes(range(1, len(_UNMASKED) + 1))
_SEPARATORS_TO_SPACE = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_DIGITS_TO_ONE = bytes.maketrans(b"0123456789", b"1" * 10)
_FROM_FIRST_DIGIT = re.compile(rb"1[1A-Za-z]*+(?:[-:.,](?:1[1A-Za-z]*+|[a-f][1a-f]*+\b))*+")
_LETTERS_AFTER_DIGIT = re.compile(rb"1[A-Za-z]+")
# An ARN that ends its entry is left, because whether it is wrapped depends on its length.
_REASON_OR_ARN = re.compile(_ARN + rb"(?!\Z)|(?:Table|Index)(?:Read|Write)[A-Za-z]+?Exceeded")


@dataclass(eq=False, slots=True)
class KnownTemplate:
    """`time_location` is set where the entries are throttles or possible ones, and hold their own time."""

    evidence: Evidence
    time_location: TimeLocation | None


class TemplateCache:
    """A template is read in place of its entries once that has several times given what reading them in context gave.

    One disagreement shows that the neighbours or the masked parts matter, and rules it out. Agreements are counted by
    format, so that each further table or reason costs one reading and not several.
    """

    def __init__(self) -> None:
        self._known: dict[bytes, KnownTemplate] = {}
        self._agreements: dict[int, int] = {}
        self._size = 0

    def look_up(self, template: bytes, entry: bytes) -> KnownTemplate | None:
        """None if the entry must be read closely."""
        known = self._known.get(template)
        if not known and self._agreements.get(_format_of(template), 0) >= _AGREEMENTS_NEEDED:
            evidence = _read_alone(template)
            known = KnownTemplate(evidence, locate_time(entry) if evidence.may_be_throttle else None)
            self._known[template] = known
            self._size += len(template) + _BYTES_PER_TEMPLATE
        return known

    def learn(self, template: bytes, in_context: Evidence) -> None:
        key = _format_of(template)
        if key not in self._agreements:  # where no two entries are alike, none is read twice
            self._agreements[key] = 0
            self._size += _BYTES_PER_FORMAT
        elif self._agreements[key] != _RULED_OUT:
            self._agreements[key] = self._agreements[key] + 1 if _read_alone(template) == in_context else _RULED_OUT

    @property
    def is_full(self) -> bool:
        return self._size > _MAX_BYTES


@lru_cache(maxsize=256)
def _read_alone(template: bytes) -> Evidence:
    return Evidence.of(chain(*find_evidence(Passage(template)).values()))


def _format_of(template: bytes) -> int:
    """The same for templates that differ only in their reasons and tables."""
    return hash(_REASON_OR_ARN.sub(b"?", template) if b"arn" in template else template)


def templates_of(entries: Sequence[bytes]) -> list[bytes]:
    text = b"\0".join(entries).translate(_SEPARATORS_TO_SPACE)
    return _mask(text, [pattern for first, pattern in _UNMASKED if first in text]).split(b"\0")


def _mask(text: bytes, kept: Sequence[re.Pattern[bytes]]) -> bytes:
    """All pieces are masked as one text, because a loop over them would take most of a busy log's time."""
    if not kept:
        # A pattern that begins with one fixed byte is found several times faster, hence the reversal.
        text = _FROM_FIRST_DIGIT.sub(b"1", text.translate(_DIGITS_TO_ONE))
        return _reversed(_LETTERS_AFTER_DIGIT.sub(b"1", _reversed(text)))
    pieces, separator = kept[0].split(text), bytes([_SEPARATORS[len(kept) - 1]])
    pieces[::2] = _mask(separator.join(pieces[::2]), kept[1:]).split(separator)
    return b"".join(pieces)


def _reversed(text: bytes) -> bytes:
    copy = bytearray(text)
    copy.reverse()  # ten times as fast as a slice
    return bytes(copy)
