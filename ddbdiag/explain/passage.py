"""Undoes what loggers and terminals do to the service's words: colour, escapes, line prefixes and wrapping."""

import html
import re
import string
from bisect import bisect_right
from itertools import accumulate
from urllib.parse import unquote

_COLOUR = re.compile(r"(?:\x1b|\\\\{0,15}(?:u001[bB]|x1[bB]|033|e)|#033|\^\[)\[[0-9;]{0,40}[A-Za-z]")
_ESCAPED_BREAK = re.compile(r"\\\\{0,15}(?:r(?:\\{1,16}n)?|n)|#012")
_ESCAPED_TAB = re.compile(r"\\\\{0,15}t")
_BROKEN_ESCAPE = re.compile(r"(%[0-9A-F]{0,3}|\\(?:u[0-9a-fA-F]{0,3})?|&#?\w{0,5})\n(u?[0-9a-fA-F]{1,4};?|#?\w{0,5};)")
_CODE_POINT = re.compile(r"\\\\{0,15}(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))")
_ENTITY = re.compile(r"&(?:#\d{1,6}|#x[0-9a-fA-F]{1,5}|[a-z]{2,6});")
_PERCENT = re.compile(r"(?:%[0-9a-fA-F]{2})+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_TYPOGRAPHY = {"\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'", "\u2026": "...", "\u200b": "", "\xad": ""}
_NOT_LETTERS = bytes(set(range(256)) - set(string.ascii_lowercase.encode()))
_SAME_DIGITS = bytes.maketrans(string.digits.encode(), b"0" * 10)
_LONGEST_PREFIX = 160
# A log prefix ends before any data or evidence, which repeated errors also have in common.
_PAYLOAD = re.compile(rb"""[{"']|arn[:%]|[Ee]xceed|[Tt]hro""")
_PREFIX = re.compile(rb".*[ \t|:>\]]")


def letters(text: str) -> str:
    """Only the letters of lower-case text, in which a phrase is found however it was spaced or quoted."""
    return text.encode().translate(None, _NOT_LETTERS).decode()


class Passage:
    """Lines joined with nothing between them, so that wrapped words are whole. It remembers where they met."""

    def __init__(self, raw: bytes) -> None:
        text = _ascii(_COLOUR.sub("", raw.decode(errors="replace")))
        lines = _ESCAPED_BREAK.sub("\n", text).encode().splitlines() or [b""]
        self._lines = lines
        self._prefixes = _shared_prefixes(lines)
        joined = b"\n".join([line[size:].strip() for line, size in zip(lines, self._prefixes, strict=True)]).decode()
        bodies = _unescaped(joined).split("\n")
        self._starts = [0, *accumulate(map(len, bodies))]
        self.text = "".join(bodies)
        self.lower = self.text.lower()

    def line_at(self, position: int) -> int:
        return bisect_right(self._starts, position, hi=len(self._lines)) - 1

    def line_end(self, position: int) -> int:
        return self._starts[self.line_at(position) + 1]

    def is_break(self, position: int) -> bool:
        """Whether a line ends just before this position."""
        return position == len(self.text) or self._starts[self.line_at(position)] == position

    def line_before(self, position: int, reach: int) -> str:
        """The line up to this position as it was written, with its prefix."""
        line = self.line_at(position)
        start = self._starts[line]
        if position - start > reach:
            return self.text[position - reach : position]
        return self._lines[line][: self._prefixes[line]].decode() + self.text[start:position]

    def fills_width(self, position: int) -> bool:
        """Whether this line is exactly as wide as a neighbour of another kind, as in text cut into equal lines."""
        at = self.line_at(position)
        line = self._lines[at]
        neighbours = self._lines[max(at - 1, 0) : at] + self._lines[at + 1 : at + 2]
        return any(len(other) == len(line) for other in neighbours) and not any(
            b":table/" in other and b":table/" in line for other in neighbours
        )


def _shared_prefixes(lines: list[bytes]) -> list[int]:
    """For each line, the length of the log prefix that it shares with the line above, digits apart."""
    sizes, above = [], 0
    known: dict[bytes, int] = {}
    for line in lines:
        head = line[:_LONGEST_PREFIX].translate(_SAME_DIGITS)
        # The highest differing bit gives the common length without a loop over characters.
        number = int.from_bytes(head.ljust(_LONGEST_PREFIX, b"\0"))
        shared = head[: _LONGEST_PREFIX - ((number ^ above).bit_length() + 7) // 8]
        if (size := known.get(shared)) is None:
            prefix = _PREFIX.match(_PAYLOAD.split(shared, maxsplit=1)[0])
            size = known[shared] = prefix.end() if prefix else 0
        sizes.append(size)
        above = number
    return sizes


def _unescaped(text: str) -> str:
    """Decode escapes without changing the number of lines. Backslashes before quotes stay: they show the nesting."""
    if "\\" not in text and "%" not in text and "&" not in text:
        return text
    text = _ESCAPED_TAB.sub(" ", _BROKEN_ESCAPE.sub("\\1\\2\n", text))
    for _ in range(3):
        text, points = _CODE_POINT.subn(lambda match: chr(int(match[1] or match[2], 16)).replace("\n", " "), text)
        text, entities = _ENTITY.subn(lambda match: html.unescape(match[0]).replace("\n", " "), text)
        text, percents = _PERCENT.subn(lambda match: unquote(match[0]).replace("\n", " "), text)
        if not points + entities + percents:
            break
    return _ascii(text)


def _ascii(text: str) -> str:
    return text if text.isascii() else _NOT_ASCII.sub(lambda match: _TYPOGRAPHY.get(match[0], " "), text)
