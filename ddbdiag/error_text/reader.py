"""Streams a log of any size, and reads closely only the passages that could matter."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from ddbdiag.error_text.meanings import SDKS
from ddbdiag.error_text.passage import Passage, letters
from ddbdiag.error_text.reasons import CitedReason, find_reasons
from ddbdiag.error_text.signs import find_phrases, find_signs

BLOCK_BYTES = 2**18
MAX_REASONS = 10_000

_CLUES = (b"throughput", b"throttl", b"limitexceeded", b"rate exceeded", b"quota exceeded")
# Errors that can fill a healthy log are looked for only until one is seen.
_CLUES_UNTIL_SEEN = {"condition": b"conditionalcheckfailed", "conflict": b"transactionconflict"}
_DATE = re.compile(rb"(20\d\d-[01]\d-[0-3]\d)[T ]\d\d:\d\d")
_REACH = 1600
_OVERLAP = 4 * _REACH
_SDK_PHRASES = {letters(phrase.lower()): name for name, sdk in SDKS.items() for phrase in sdk.phrases}


@dataclass
class Reading:
    """What some texts hold. It keeps no line of them."""

    reasons: Counter[CitedReason] = field(default_factory=Counter)
    codes: Counter[str] = field(default_factory=Counter)
    messages: set[str] = field(default_factory=set)
    sdks: set[str] = field(default_factory=set)
    last_date: str = ""
    blank: bool = True
    overflowed: bool = False

    @property
    def signs(self) -> set[str]:
        return self.messages | set(+self.codes)

    def add(self, blocks: Iterable[bytes]) -> None:
        """Read one text, given in blocks of BLOCK_BYTES."""
        # Everything sought is ASCII, so this is all that UTF-16 needs.
        blocks = (block.replace(b"\0", b"") for block in blocks)
        first = list(islice(blocks, 2))
        tail = b""
        for block in chain(first, blocks):
            self.blank = self.blank and not block.strip(b" \t\r\n\xef\xbb\xbf\xff\xfe")
            clues = (*_CLUES, *(clue for sign, clue in _CLUES_UNTIL_SEEN.items() if sign not in self.messages))
            # The last block's tail is read again with what follows it. Taking away what the tail gives on its own
            # undoes both the double count and whatever was misread because the block ended there.
            for raw in _passages(tail, clues):
                self._read(raw, -1)
            text = tail + block
            for raw in _passages(text, clues) if len(first) > 1 else [text]:
                self._read(raw, 1)
            tail = text[-_OVERLAP:]
            self.reasons = +self.reasons
            if len(self.reasons) > MAX_REASONS:
                self.reasons, self.overflowed = Counter(dict(self.reasons.most_common(MAX_REASONS))), True

    def _read(self, raw: bytes, weight: int) -> None:
        passage = Passage(raw)
        for cited in find_reasons(passage):
            self.reasons[cited] += weight
        for sign in find_signs(passage):
            self.codes[sign] += weight
        self.last_date = max(self.last_date, max(_DATE.findall(raw), default=b"").decode())
        text = passage.all_letters()
        self.messages |= find_phrases(text)
        self.sdks |= {name for phrase, name in _SDK_PHRASES.items() if name not in self.sdks and phrase in text}


def _passages(text: bytes, clues: Iterable[bytes]) -> Iterator[bytes]:
    """The surroundings of every clue, merged where they touch."""
    lower, places = text.lower(), []
    for clue in clues:
        place = lower.find(clue)
        while place >= 0:
            places.append(place)
            place = lower.find(clue, place + _REACH // 4)
    start = end = 0
    for place in sorted(places):
        if place - _REACH > end:
            if end:
                yield text[start:end]
            start = place - _REACH
        end = place + _REACH
    if end:
        yield text[start:end]
