"""Cuts a stream of bytes into entries, and reduces each to its shape, which entries that are alike have in common.

An entry is a line with the lines that are indented under it, such as a stack trace or the rest of a JSON object.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from ddbdiag.explain.error_times import LEVEL

_BYTE_ORDER_MARKS = b"\xef\xbb\xbf\xff\xfe"
_MAX_ENTRY_BYTES = 2**15
# What Docker Compose, syslog and `kubectl logs --timestamps` put in front of every line, indented or not.
_LINE_PREFIX = rb"(?:[\w.-]++ ++\| |[A-Z][a-z]{2} [ \d]\d [\d:]{8} \S++ \S++ |\d[\d:.T-]{18,}+Z )"
_ENTRY_BREAK = re.compile(
    rb"\n(?:(?![ \t}\])]|" + _LINE_PREFIX + rb"[ \t}](?! *" + LEVEL + rb"))"
    rb"|(?<=\},\n)(?=\s*\{))"  # the next object of an indented list
)
_INDENTATION = re.compile(rb"[ \t]*")
# An alarm's dimensions and metrics stay together.
_BETWEEN_OBJECTS = re.compile(rb"\},? ?(?=\{(?!\W*(?:Name|Id)\W))")

_ARN = rb"arn(?=[:%\\&])[^\s\"',\0]*+"
# What a shape keeps although it has digits: ARNs, a count of zero, and escapes, which run into the word after them.
_KEPT_IN_SHAPE = [
    (first_byte, re.compile(b"(%s)" % pattern))
    for first_byte, pattern in (
        (b"a", _ARN),
        (b"0", rb"0(?<![\w.]0)(?![\w:.-])"),
        (b"\\", rb"\\u00[0-9A-Fa-f]{2}"),
        (b"%", rb"%[0-9A-F]{2}"),
        (b"[", rb"\[\d\d?(?:;\d+)*m"),
    )
]
_SEPARATORS = bytes(range(1, len(_KEPT_IN_SHAPE) + 1))
_SEPARATORS_TO_SPACE = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_DIGITS_TO_ONE = bytes.maketrans(b"0123456789", b"1" * 10)
_FROM_FIRST_DIGIT = re.compile(rb"1[1A-Za-z]*+(?:[-:.,](?:1[1A-Za-z]*+|[a-f][1a-f]*+\b))*+")
_LETTERS_AFTER_DIGIT = re.compile(rb"1[A-Za-z]+")
# An ARN that ends its entry is left, because whether it is wrapped depends on its length.
_REASON_OR_ARN = re.compile(_ARN + rb"(?!\Z)|(?:Table|Index)(?:Read|Write)[A-Za-z]+?Exceeded")


def chunks(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same text with plain line ends, in pieces that end where an entry does."""
    rest = b""
    for number, raw in enumerate(blocks):
        if len(rest) > 2 * _MAX_ENTRY_BYTES:
            cut = _best_cut(rest)
            yield rest[:cut] if rest.endswith(b"\n", 0, cut) else rest[:cut] + b"\n"  # an endless line is wrapped
            rest = rest[cut:]
        # Everything sought is ASCII, so this is all that UTF-16 needs.
        block = raw.replace(b"\0", b"") if b"\0" in raw else raw
        if b"\r" in block:
            block = block.replace(b"\r", b"" if b"\n" in block else b"\n")
        if len(block) > _MAX_ENTRY_BYTES and block.find(b"\n", 0, -1) < 0:
            block = _BETWEEN_OBJECTS.sub(rb"\g<0>\n", block)
        rest += block if number else block.lstrip(_BYTE_ORDER_MARKS)
    yield rest


def _best_cut(text: bytes) -> int:
    """The start of a late entry: the least indented, so that the objects of a JSON list stay whole."""
    floor = len(text) - _MAX_ENTRY_BYTES
    starts = []
    for start in _entry_starts_before(text, len(text) - 200, floor):  # the last line may be too short to judge
        indentation = _INDENTATION.match(text, start)
        if not (indentation and indentation[0]):
            return start
        starts.append((len(indentation[0]), start))
    return min(starts)[1] if starts else max(text.rfind(b"\n", floor), text.rfind(b" ", floor), floor) + 1


def _entry_starts_before(text: bytes, position: int, floor: int) -> Iterator[int]:
    while (position := text.rfind(b"\n", floor, position)) >= 0:
        if _ENTRY_BREAK.match(text, position):
            yield position + 1


def whole_entries(text: bytes, start: int, end: int) -> tuple[int, int]:
    """Widen a span to whole entries, or to whole lines where an entry is too long to be one record."""
    floor, ceiling = max(0, start - _MAX_ENTRY_BYTES), end + _MAX_ENTRY_BYTES
    first = next(_entry_starts_before(text, start, floor), text.rfind(b"\n", 0, start) + 1 if floor else 0)
    if following := _ENTRY_BREAK.search(text, end, ceiling):
        return first, following.start()
    line_end = text.find(b"\n", end) if ceiling < len(text) else -1
    return first, line_end if line_end >= 0 else len(text)


def split_entries(text: bytes) -> list[bytes]:
    """One line break is dropped between each two."""
    return _ENTRY_BREAK.split(text)


def shapes_of(entries: Sequence[bytes]) -> list[bytes]:
    """Each entry with 1 in place of every time, number and id. A shape can be read as the entry can."""
    text = b"\0".join(entries)
    if any(separator in text for separator in _SEPARATORS):
        text = text.translate(_SEPARATORS_TO_SPACE)
    return _mask(text, [pattern for first, pattern in _KEPT_IN_SHAPE if first in text]).split(b"\0")


def format_of(shape: bytes) -> bytes:
    """What shapes have in common that differ only in their reasons and tables."""
    return _REASON_OR_ARN.sub(b"?", shape) if b"arn" in shape else shape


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
