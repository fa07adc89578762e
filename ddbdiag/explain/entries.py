"""Cuts a stream of bytes into entries.

An entry is a line with the lines that are indented under it, such as a stack trace or the rest of a JSON object.
"""

import re
from collections.abc import Iterable, Iterator

from ddbdiag.explain.error_times import LEVEL

_BYTE_ORDER_MARKS = b"\xef\xbb\xbf\xff\xfe"
_MAX_ENTRY_BYTES = 2**15
# What Docker Compose, syslog and `kubectl logs --timestamps` put in front of every line, indented or not.
_LINE_PREFIX = rb"(?:[\w.-]++ ++\| |[A-Z][a-z]{2} [ \d]\d [\d:]{8} \S++ \S++ |\d[\d:.T-]{18,}+Z )"
ENTRY_BREAK = re.compile(
    rb"\n(?:(?![ \t}\])]|" + _LINE_PREFIX + rb"[ \t}](?! *" + LEVEL + rb"))"
    rb"|(?<=\},\n)(?=\s*\{))"  # the next object of an indented list
)
_INDENTATION = re.compile(rb"[ \t]*")
# An alarm's dimensions and metrics stay together.
_BETWEEN_OBJECTS = re.compile(rb"\},? ?(?=\{(?!\W*(?:Name|Id)\W))")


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
        if ENTRY_BREAK.match(text, position):
            yield position + 1


def whole_entries(text: bytes, start: int, end: int) -> tuple[int, int]:
    """Widen a span to whole entries, or to whole lines where an entry is too long to be one record."""
    floor, ceiling = max(0, start - _MAX_ENTRY_BYTES), end + _MAX_ENTRY_BYTES
    first = next(_entry_starts_before(text, start, floor), text.rfind(b"\n", 0, start) + 1 if floor else 0)
    if following := ENTRY_BREAK.search(text, end, ceiling):
        return first, following.start()
    line_end = text.find(b"\n", end) if ceiling < len(text) else -1
    return first, line_end if line_end >= 0 else len(text)
