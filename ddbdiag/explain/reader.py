"""Streams a log of any size, and reads closely only the entries that could matter and are not like earlier ones."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, compress

from ddbdiag.explain.alarm_text import AlarmsSeen
from ddbdiag.explain.clues import Clues
from ddbdiag.explain.entries import chunks, shapes_of, split_entries, whole_entries
from ddbdiag.explain.error_times import ErrorTimes, TimeLocation
from ddbdiag.explain.evidence import Evidence, Finding, findings_by_line
from ddbdiag.explain.excerpts import Excerpts
from ddbdiag.explain.known_shapes import KnownShape, KnownShapes
from ddbdiag.explain.passage import Passage, to_ascii
from ddbdiag.explain.reasons import CitedReason
from ddbdiag.explain.signs import find_sdks

BLOCK_BYTES = 2**18
MAX_REASONS = 10_000

_CONTEXT_BYTES = 1600  # on each side of an entry, for wrapped lines and for whose error it is
_TRACE_BYTES = 2**14  # of the previous chunk, for the head of a stack trace


@dataclass
class Reading:
    """What some texts hold. `skipped_context` says that lines which could have said more were not read."""

    reasons: Counter[CitedReason] = field(default_factory=Counter)
    signs: set[str] = field(default_factory=set)
    sdks: set[str] = field(default_factory=set)
    times: ErrorTimes = field(default_factory=ErrorTimes)
    alarms: AlarmsSeen = field(default_factory=AlarmsSeen)
    excerpts: Excerpts = field(default_factory=Excerpts)
    blank: bool = True
    skipped_context: bool = False
    overflowed: bool = False

    def add(self, blocks: Iterable[bytes]) -> None:
        """Read one text, given in blocks of BLOCK_BYTES."""
        shapes, nothing = KnownShapes(), Clues(b"")
        previous, current = nothing, nothing
        for following in chain(self._without_alarms(chunks(blocks)), [nothing]):
            if current.text:
                _ChunkReader(self, shapes, previous, current, following).read()
            previous, current = current, following
            self.times.compact()
            if len(self.reasons) > MAX_REASONS:
                self.reasons, self.overflowed = Counter(dict(self.reasons.most_common(MAX_REASONS))), True

    def _without_alarms(self, texts: Iterable[bytes]) -> Iterator[Clues]:
        for number, text in enumerate(texts):
            self.blank = self.blank and not text.strip()
            if not number:
                self.excerpts.opening = text
            clues = Clues(text, self.signs)
            # A short text is read whole, so its clues are never looked for.
            if not number or clues.may_be_alarm():
                text = self.alarms.take_from(text)
            elif not text.isascii() and clues.any_between(0, len(text)):
                text = to_ascii(text.decode(errors="replace")).encode()
            yield clues if text == clues.text else Clues(text, self.signs)


class _ChunkReader:
    """Adds one chunk to a reading. Positions are in `_text`, which is the chunk with some of its neighbours."""

    def __init__(self, reading: Reading, shapes: KnownShapes, previous: Clues, chunk: Clues, following: Clues) -> None:
        self._reading, self._shapes, self._chunk = reading, shapes, chunk
        before = previous.text[-_TRACE_BYTES:]
        self._pieces = before, chunk.text, following.text[:_CONTEXT_BYTES]
        self._offset = len(before)
        self._is_whole_text = not (previous.text or following.text)
        # A wrapped error may begin in one chunk and have its clue in the other.
        self._clue_before = previous.any_between(len(previous.text) - _CONTEXT_BYTES, len(previous.text))
        self._clue_after = following.any_between(0, _CONTEXT_BYTES)
        # One item for each entry that has a clue or a known shape.
        self._starts: list[int] = []
        self._entries: list[bytes] = []
        self._known: list[KnownShape | None] = []
        self._unknown_shapes: dict[int, bytes] = {}

    @cached_property
    def _text(self) -> bytes:
        return b"".join(self._pieces)

    def read(self) -> None:
        for start, end in self._spans():
            self._keep_entries(start, end)
        samples = dict(zip(self._known, self._entries, strict=True))
        for known, count in Counter(filter(None, self._known)).items():
            self._add(known.evidence, count, samples[known], known)
            self._reading.skipped_context |= known.evidence.is_partial
        found, error_lines = self._read_closely(), {}
        for number, shape in self._unknown_shapes.items():
            by_line = found[number]
            evidence = Evidence.of(list(chain(*by_line.values())))
            self._add(evidence, 1, self._entries[number])
            error_lines[number] = [line for line in by_line if Evidence.of(by_line[line]).may_be_throttle]
            if not self._is_whole_text:
                self._shapes.learn(shape, evidence)
        self._add_times(error_lines)

    def _add_times(self, error_lines: dict[int, list[int]]) -> None:
        """`error_lines` has the positions of throttles and possible ones in each entry that was read closely."""
        by_location: dict[TimeLocation, list[bytes]] = defaultdict(list)
        previous = None
        for number, known in enumerate(self._known):
            if known and known.time_location:
                by_location[known.time_location].append(self._entries[number])
            elif known.evidence.may_be_throttle if known else error_lines[number]:
                start, floor = self._starts[number], 0 if previous is None else self._end_of(previous)
                lines = error_lines.get(number, [start])
                self._reading.times.add_entry(self._text, start, self._end_of(number), lines, floor)
            else:
                continue
            previous = number
        for location, entries in by_location.items():
            self._reading.times.add_alike(location, entries)

    def _add(self, evidence: Evidence, count: int, entry: bytes, known: KnownShape | None = None) -> None:
        if evidence.may_be_throttle:
            self._reading.excerpts.add_error(entry, alike=known)
        self._reading.signs |= evidence.signs
        for reason in evidence.reasons:
            self._reading.reasons[reason] += count

    def _spans(self) -> Iterator[tuple[int, int]]:
        """Runs of whole entries that together hold every clue, by their positions in the chunk alone."""
        text = self._chunk.text
        spans = [(0, len(text))] if self._is_whole_text else list(self._chunk.spans())
        if self._clue_before:
            spans.insert(0, (0, 0))
        if self._clue_after:
            spans.append((len(text) - 1, len(text)))
        done = 0
        for span in spans:
            start, end = whole_entries(text, *span)
            if end >= done < len(text):
                yield max(start, done), end
                done = end + 1

    def _keep_entries(self, start: int, end: int) -> None:
        """Keep the entries of known shape, and those others that need a close reading."""
        entries = split_entries(self._chunk.text[start:end].removesuffix(b"\n"))
        shapes = shapes_of(entries)
        knowns = self._shapes.look_up(shapes, entries)
        starts = list(accumulate([len(entry) + 1 for entry in entries], initial=self._offset + start))
        kept = [known or self._has_clue(starts[number], starts[number + 1]) for number, known in enumerate(knowns)]
        first = len(self._known)
        self._starts += compress(starts, kept)
        self._entries += compress(entries, kept)
        self._known += compress(knowns, kept)
        numbered = enumerate(compress(shapes, kept), first)
        self._unknown_shapes |= {number: shape for number, shape in numbered if not self._known[number]}

    def _has_clue(self, start: int, end: int) -> bool:
        start, end = start - self._offset, end - self._offset
        at_edge = (self._clue_before and not start) or (self._clue_after and end >= len(self._chunk.text))
        return self._is_whole_text or at_edge or self._chunk.any_between(start, end)

    def _read_closely(self) -> dict[int, dict[int, list[Finding]]]:
        """What is found, by the number of an entry and then by the position of a line."""
        found: dict[int, dict[int, list[Finding]]] = defaultdict(dict)
        for start, end in self._contexts():
            raw = self._text[start:end]
            passage = Passage(raw)
            self._reading.sdks |= find_sdks(passage, self._reading.sdks)
            line_starts = list(accumulate((len(line) + 1 for line in raw.split(b"\n")), initial=start))
            for line, findings in findings_by_line(passage).items():
                if 0 <= line_starts[line] - self._offset < len(self._chunk.text):
                    found[self._nearest_entry(line_starts[line])][line_starts[line]] = findings
        return found

    def _nearest_entry(self, position: int) -> int:
        """A wrapped word may begin in a line without a clue, which is in no entry that was kept."""
        above = max(0, bisect_right(self._starts, position) - 1)
        if above + 1 < len(self._starts) and self._starts[above + 1] - position < position - self._end_of(above):
            return above + 1
        return above

    def _end_of(self, number: int) -> int:
        return self._starts[number] + len(self._entries[number])

    def _contexts(self) -> Iterator[tuple[int, int]]:
        """The surroundings of the entries that need a close reading, merged where they touch."""
        start = end = 0
        for number in self._unknown_shapes:
            if self._starts[number] - _CONTEXT_BYTES > end:
                if end:
                    yield start, end
                start = self._starts[number] - _CONTEXT_BYTES
            end = self._end_of(number) + _CONTEXT_BYTES
        if end:
            yield start, end
