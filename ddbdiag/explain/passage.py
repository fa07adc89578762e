"""Undoes what loggers and terminals do to the service's words: colour, escapes, line prefixes and wrapping."""

import html
import re
import string
from bisect import bisect_right
from functools import cached_property, lru_cache
from itertools import accumulate
from urllib.parse import unquote

_COLOUR = re.compile(r"(?:\x1b|\\\\{0,15}(?:u001[bB]|x1[bB]|033|e)|#033|\^\[)\[[0-9;]{0,40}[A-Za-z]")
_ESCAPED_BREAK = re.compile(rb"\\\\{0,15}(?:r(?:\\{1,16}n)?|n)|#012|%0A")
_ESCAPED_TAB = re.compile(r"\\\\{0,15}t")
_BROKEN_ESCAPE = re.compile(r"(%[0-9A-F]{0,3}|\\(?:u[0-9a-fA-F]{0,3})?|&#?\w{0,5})\n(u?[0-9a-fA-F]{1,4};?|#?\w{0,5};)")
_CODE_POINT = re.compile(r"\\\\{0,15}(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))")
_ENTITY = re.compile(r"&(?:#\d{1,6}|#x[0-9a-fA-F]{1,5}|[a-z]{2,6});")
_PERCENT = re.compile(r"(?:%[0-9a-fA-F]{2})+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_TYPOGRAPHY = {"\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'", "\u2026": "...", "\u200b": "", "\xad": ""}
_NOT_LETTERS = bytes(set(range(256)) - set(string.ascii_lowercase.encode() + b"\n"))
_SAME_DIGITS = bytes.maketrans(string.digits.encode(), b"0" * 10)
_MAX_PREFIX_CHARS = 160
# A log prefix ends before any data or evidence, which repeated errors also have in common.
_EVIDENCE = re.compile(rb"arn[:%]|[Ee]xceed|[Tt]hro|[Uu]nprocessed")
_PAYLOAD = re.compile(rb"[{\"']|" + _EVIDENCE.pattern)
_PREFIX = re.compile(rb".*[ \t|>\]]|[^:]+\.\w+:(?:0+:)?")


def letters(text: str) -> str:
    """Only the letters and line breaks of lower-case text, where a phrase is found however it was spaced."""
    return text.encode().translate(None, _NOT_LETTERS).decode()


class Passage:
    """Lines joined with nothing between them, so that wrapped words are whole. It remembers where they met.

    A line of the input may hold several escaped ones. `input_lines` gives the input's line for each line here.
    """

    def __init__(self, raw: bytes) -> None:
        text = to_ascii(_COLOUR.sub("", raw.decode(errors="replace")))
        self._lines = text.encode().splitlines() or [b""]
        self._prefixes = _log_prefixes(self._lines)
        self.input_lines = list(range(len(self._lines)))
        if _ESCAPED_BREAK.search(text.encode()):
            self._split_inner_lines()
        pairs = zip(self._lines, self._prefixes, strict=True)
        joined = b"\n".join([line[size:].strip() for line, size in pairs]).decode()
        bodies = _unescaped(joined).split("\n")
        self._starts = [0, *accumulate(map(len, bodies))]
        self.text = "".join(bodies)
        self.lower = self.text.lower()
        self.lower_bodies = "\n".join(bodies).lower()

    def _split_inner_lines(self) -> None:
        """A line may hold escaped lines, with a prefix of their own. Each keeps the prefix of the line it is in."""
        outer: list[bytes] = []
        inner: list[bytes] = []
        self.input_lines = []
        for number, (line, size) in enumerate(zip(self._lines, self._prefixes, strict=True)):
            parts = _ESCAPED_BREAK.split(line[size:])
            # A prefix is known by its spaces, which URL encoding hides.
            inner += [_unescaped(part.decode()).encode() for part in parts] if b"%0A" in line else parts
            outer += [line[:size]] * len(parts)
            self.input_lines += [number] * len(parts)
        self._lines = [prefix + line for prefix, line in zip(outer, inner, strict=True)]
        self._prefixes = [len(prefix) + size for prefix, size in zip(outer, _log_prefixes(inner), strict=True)]

    @cached_property
    def whole_lines(self) -> list[str]:
        """In lower case and with their prefixes: what repeated lines share may be a part of the message."""
        parts = zip(self._lines, self._prefixes, self.lower_bodies.split("\n"), strict=True)
        return [line[:size].lower().decode() + body for line, size, body in parts]

    def line_at(self, position: int) -> int:
        return bisect_right(self._starts, position, hi=len(self._lines)) - 1

    def line_start(self, position: int) -> int:
        return self._starts[self.line_at(position)]

    def line_end(self, position: int) -> int:
        return self._starts[self.line_at(position) + 1]

    def is_break(self, position: int) -> bool:
        """Whether a line ends just before this position."""
        return position == len(self.text) or self.line_start(position) == position

    def line_before(self, position: int, distance: int) -> str:
        """The line up to this position as it was written, with its prefix."""
        line = self.line_at(position)
        start = self._starts[line]
        if position - start > distance:
            return self.text[position - distance : position]
        return self._lines[line][: self._prefixes[line]].decode() + self.text[start:position]

    def fills_width(self, position: int) -> bool:
        """Whether this line is exactly as wide as a neighbour of another kind, as in text cut into equal lines."""
        at = self.line_at(position)
        line = self._lines[at]
        neighbours = self._lines[max(at - 1, 0) : at] + self._lines[at + 1 : at + 2]
        return any(len(other) == len(line) for other in neighbours) and not any(
            b":table/" in other and b":table/" in line for other in neighbours
        )


def _log_prefixes(lines: list[bytes]) -> list[int]:
    """For each line, the length of the log prefix that it shares with a neighbour, digits apart."""
    sizes: list[int] = []
    above = 0
    for line in lines:
        head = line[:_MAX_PREFIX_CHARS].translate(_SAME_DIGITS)
        # The highest differing bit gives the common length without a loop over characters.
        number = int.from_bytes(head.ljust(_MAX_PREFIX_CHARS, b"\0"))
        size, repeats = _prefix_in(head[: _MAX_PREFIX_CHARS - ((number ^ above).bit_length() + 7) // 8])
        # A paste often begins after the first line's prefix, so the second has only the third to go by.
        if len(sizes) > 1 and not sizes[-1] and not repeats:
            sizes[-1] = size
        sizes.append(size)
        above = number
    return sizes


@lru_cache(maxsize=4096)
def _prefix_in(shared: bytes) -> tuple[int, bool]:
    """The length of the prefix in what two lines share, and whether they share evidence too."""
    prefix = _PREFIX.match(_PAYLOAD.split(shared, maxsplit=1)[0])
    return prefix.end() if prefix else 0, bool(_EVIDENCE.search(shared))


def _unescaped(text: str) -> str:
    """Decode escapes without changing the number of lines. Backslashes before quotes stay: they show the nesting."""
    if "\\" not in text and "%" not in text and "&" not in text:
        return text
    text = _ESCAPED_TAB.sub(" ", _BROKEN_ESCAPE.sub("\\1\\2\n", text))
    for _ in range(3):
        text, points = _CODE_POINT.subn(lambda match: chr(int(match[1] or match[2], 16)).replace("\n", " "), text)
        text, entities = _ENTITY.subn(lambda match: html.unescape(match[0]).replace("\n", " "), text)
        text, percents = _PERCENT.subn(lambda match: unquote(match[0]).replace("\n", " "), text)
        if percents:
            text = text.replace("+", " ")
        if not points + entities + percents:
            break
    return to_ascii(text)


def to_ascii(text: str) -> str:
    """Straighten typographic quotes, and put a space for any other character outside ASCII."""
    return text if text.isascii() else _NOT_ASCII.sub(lambda match: _TYPOGRAPHY.get(match[0], " "), text)
