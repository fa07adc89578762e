"""Streams a log of any size, and reads closely only the entries that could matter and are not like earlier ones."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain

from msgspec import Struct
from msgspec.structs import replace

from ddbdiag.explain.alarm_mail import take_mail_alarms
from ddbdiag.explain.alarms import Alarm, take_json_alarms
from ddbdiag.explain.alerts import find_alerts
from ddbdiag.explain.entries import ENTRY_BREAK, chunks, whole_entries
from ddbdiag.explain.error_times import ErrorTimes
from ddbdiag.explain.excerpts import Excerpts
from ddbdiag.explain.passage import Passage, to_ascii
from ddbdiag.explain.prefilter import Prefilter
from ddbdiag.explain.reasons import CitedReason
from ddbdiag.explain.signs import Evidence, ReasonOrSign, find_evidence, find_sdks
from ddbdiag.explain.templates import KnownTemplate, TemplateCache, templates_of

BLOCK_BYTES = 2**18
MAX_REASONS = MAX_ALARMS = 10_000
TOO_MANY_REASONS = f"Only the {MAX_REASONS:,} commonest reasons were kept, so counts may be low."
TOO_MANY_ALARMS = f"Only the first {MAX_ALARMS:,} alarms were kept, and any later ones that show throttling."

_CONTEXT_BYTES = 1600  # on each side of an entry, for wrapped lines and for whose error it is
_TRACE_BYTES = 2**14  # of the previous chunk, for the head of a stack trace


@dataclass
class Reading:
    """What some texts hold. Alarms are keyed without their times.

    `skipped_context` says that lines which could have said more about an error were not read.
    """

    reasons: Counter[CitedReason] = field(default_factory=Counter)
    signs: set[str] = field(default_factory=set)
    sdks: set[str] = field(default_factory=set)
    times: ErrorTimes = field(default_factory=ErrorTimes)
    alarms: Counter[Alarm] = field(default_factory=Counter)
    alarm_times: dict[Alarm, ErrorTimes] = field(default_factory=lambda: defaultdict(ErrorTimes))
    excerpts: Excerpts = field(default_factory=Excerpts)
    warnings: set[str] = field(default_factory=set)
    blank: bool = True
    skipped_context: bool = False

    def add(self, blocks: Iterable[bytes]) -> None:
        """Read one text, given in blocks of BLOCK_BYTES."""
        cache, nothing = TemplateCache(), Prefilter(b"")
        previous, current = nothing, nothing
        for following in chain(self._without_alarms(chunks(blocks)), [nothing]):
            if current.text:
                _ChunkReader(self, cache, previous, current, following).read()
            previous, current = current, following
            self.times.compact()
            if cache.is_full:
                cache = TemplateCache()
            if len(self.reasons) > MAX_REASONS:
                self.reasons = Counter(dict(self.reasons.most_common(MAX_REASONS)))
                self.warnings.add(TOO_MANY_REASONS)

    def _without_alarms(self, texts: Iterable[bytes]) -> Iterator[Prefilter]:
        for number, text in enumerate(texts):
            self.blank = self.blank and not text.strip()
            if not number:
                self.excerpts.opening = text
            matches = Prefilter(text, self.signs)
            # A short text is read whole, which saves compiling the prefilter.
            if not number or matches.may_be_alarm():
                text = self._take_alarms(text.decode(errors="replace")).encode()
            elif not text.isascii() and matches.any_between(0, len(text)):
                text = to_ascii(text.decode(errors="replace")).encode()
            yield matches if text == matches.text else Prefilter(text, self.signs)

    def _take_alarms(self, text: str) -> str:
        """An alarm's name and description must not be read as errors: they speak of throttling when all is well."""
        found: list[Alarm] = []
        text = take_mail_alarms(to_ascii(take_json_alarms(text, found)), found)
        for alarm, at in (*((replace(alarm, at=None), alarm.at) for alarm in found), *find_alerts(text)):
            if alarm not in self.alarms and len(self.alarms) >= MAX_ALARMS and not alarm.shows_throttling:
                self.warnings.add(TOO_MANY_ALARMS)
                continue
            self.alarms[alarm] += 1
            if at:
                self.alarm_times[alarm].moments.append(at)
                self.alarm_times[alarm].compact()
        return text

    def count(self, evidence: Evidence, times: int, sample: bytes, template: KnownTemplate | None = None) -> None:
        if evidence.may_be_throttle:
            self.excerpts.add_error(sample, alike=template)
        self.signs |= evidence.signs
        for reason in evidence.reasons:
            self.reasons[reason] += times


class _Entry(Struct, gc=False):
    start: int
    end: int
    text: bytes
    template: bytes
    known: KnownTemplate | None


class _ChunkReader:
    """Adds one chunk to a reading. Positions are in `_text`, which is the chunk with some of its neighbours."""

    def __init__(
        self, reading: Reading, cache: TemplateCache, previous: Prefilter, chunk: Prefilter, following: Prefilter
    ) -> None:
        self._reading, self._cache, self._chunk = reading, cache, chunk
        self._offset = min(len(previous.text), _TRACE_BYTES)
        self._text = b"".join((previous.text[-_TRACE_BYTES:], chunk.text, following.text[:_CONTEXT_BYTES]))
        self._is_whole_text = not (previous.text or following.text)
        # A wrapped error may begin in one chunk and have its match in the other.
        self._match_before = previous.any_between(len(previous.text) - _CONTEXT_BYTES, len(previous.text))
        self._match_after = following.any_between(0, _CONTEXT_BYTES)

    def read(self) -> None:
        entries = [entry for span in self._spans() for entry in self._entries_in(*span)]
        samples = {entry.known: entry.text for entry in entries}
        for known, count in Counter([entry.known for entry in entries if entry.known]).items():
            self._reading.count(known.evidence, count, samples[known], known)
            self._reading.skipped_context |= known.evidence.is_partial
        found, alike, floor = self._read_closely(entries), defaultdict(list), 0
        for entry in entries:
            if entry.known and entry.known.time_location:
                alike[entry.known.time_location].append(entry.text)
            elif lines := self._count_errors(entry, found[entry.start]):
                self._reading.times.add_entry(self._text, entry.start, entry.end, lines, floor)
            else:
                continue
            floor = entry.end
        for location, texts in alike.items():
            self._reading.times.add_alike(location, texts)

    def _count_errors(self, entry: _Entry, by_line: dict[int, list[ReasonOrSign]]) -> list[int]:
        """Count an entry that was read closely. Return where the lines of throttles and possible ones begin."""
        if entry.known:
            return [entry.start] if entry.known.evidence.may_be_throttle else []
        evidence = Evidence.of(chain(*by_line.values()))
        self._reading.count(evidence, 1, entry.text)
        if not self._is_whole_text:
            self._cache.learn(entry.template, evidence)
        return [line for line, found in by_line.items() if Evidence.of(found).may_be_throttle]

    def _spans(self) -> Iterator[tuple[int, int]]:
        """Runs of whole entries that together hold every match, by their positions in the chunk alone."""
        text = self._chunk.text
        spans = [(0, len(text))] if self._is_whole_text else list(self._chunk.spans())
        if self._match_before:
            spans.insert(0, (0, 0))
        if self._match_after:
            spans.append((len(text) - 1, len(text)))
        done = 0
        for span in spans:
            start, end = whole_entries(text, *span)
            if end >= done < len(text):
                yield max(start, done), end
                done = end + 1

    def _entries_in(self, start: int, end: int) -> Iterator[_Entry]:
        """Those with a known template, and those others that need a close reading."""
        texts = ENTRY_BREAK.split(self._chunk.text[start:end].removesuffix(b"\n"))
        for text, template in zip(texts, templates_of(texts), strict=True):
            known, end = self._cache.look_up(template, text), start + len(text)
            if known or self._has_match(start, end + 1):
                yield _Entry(self._offset + start, self._offset + end, text, template, known)
            start = end + 1

    def _has_match(self, start: int, end: int) -> bool:
        at_edge = (self._match_before and not start) or (self._match_after and end >= len(self._chunk.text))
        return self._is_whole_text or at_edge or self._chunk.any_between(start, end)

    def _read_closely(self, entries: list[_Entry]) -> dict[int, dict[int, list[ReasonOrSign]]]:
        """What is found, by the position of an entry and then of a line."""
        found: dict[int, dict[int, list[ReasonOrSign]]] = defaultdict(dict)
        for start, end in _contexts(entries):
            passage = Passage(raw := self._text[start:end])
            self._reading.sdks |= find_sdks(passage, self._reading.sdks)
            line_starts = list(accumulate((len(line) + 1 for line in raw.split(b"\n")), initial=start))
            for line, items in find_evidence(passage).items():
                if 0 <= (position := line_starts[line]) - self._offset < len(self._chunk.text):
                    found[_nearest_entry(entries, position).start][position] = items
        return found


def _contexts(entries: list[_Entry]) -> list[tuple[int, int]]:
    """The surroundings of the entries that need a close reading, merged where they touch."""
    spans: list[tuple[int, int]] = []
    for entry in (entry for entry in entries if not entry.known):
        start = max(0, entry.start - _CONTEXT_BYTES)
        spans.append((spans.pop()[0] if spans and start <= spans[-1][1] else start, entry.end + _CONTEXT_BYTES))
    return spans


def _nearest_entry(entries: list[_Entry], position: int) -> _Entry:
    """A wrapped word may begin in a line without a match, which is in no entry that was kept."""
    below = bisect_right(entries, position, key=lambda entry: entry.start)
    return min(
        entries[max(0, below - 1) : below + 1], key=lambda entry: max(entry.start - position, position - entry.end)
    )
