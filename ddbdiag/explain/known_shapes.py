"""Spares a busy log the close reading of entries that differ from earlier ones only in times, numbers and ids."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

from ddbdiag.explain.entries import format_of
from ddbdiag.explain.error_times import TimeLocation, locate_time
from ddbdiag.explain.evidence import Evidence, findings_by_line
from ddbdiag.explain.passage import Passage

_AGREEMENTS_NEEDED = 4
_MAX_BYTES = 2**25
_BYTES_PER_HASH = 100
_BYTES_PER_EVIDENCE = 1000


@dataclass(eq=False, slots=True)
class KnownShape:
    """`time_location` is set where the entries are throttles or possible ones, and hold their own time."""

    evidence: Evidence
    time_location: TimeLocation | None


class KnownShapes:
    """A shape is read in place of its entries once that has several times given what reading them in context gave.

    One disagreement shows that the neighbours or the masked parts matter, and rules the shape out. Trust is kept by
    format, so that each further table or reason costs one reading and not several.
    """

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._trusted: dict[bytes, KnownShape] = {}
        self._read_alone: dict[bytes, Evidence] = {}
        self._seen_once: set[int] = set()
        self._agreements: Counter[bytes] = Counter()
        self._ruled_out: set[bytes] = set()
        self._size = 0

    def look_up(self, shapes: list[bytes], entries: list[bytes]) -> list[KnownShape | None]:
        """None for each entry that must be read closely."""
        trusted = self._trusted.get
        return [trusted(shape) or self._trust(shape, entry) for shape, entry in zip(shapes, entries, strict=True)]

    def _trust(self, shape: bytes, entry: bytes) -> KnownShape | None:
        if self._agreements.get(format_of(shape), 0) < _AGREEMENTS_NEEDED:
            return None
        evidence = self._evidence_alone(shape)
        known = self._trusted[shape] = KnownShape(evidence, locate_time(entry) if evidence.may_be_throttle else None)
        return known

    def learn(self, shape: bytes, in_context: Evidence) -> None:
        entry_format = format_of(shape)
        if entry_format in self._ruled_out:
            return
        if hash(entry_format) not in self._seen_once:  # where no two entries are alike, none is read twice
            self._seen_once.add(hash(entry_format))
            self._grow(_BYTES_PER_HASH)
            return
        if self._evidence_alone(shape) == in_context:
            self._agreements[entry_format] += 1
        else:
            self._ruled_out.add(entry_format)
            del self._agreements[entry_format]

    def _evidence_alone(self, shape: bytes) -> Evidence:
        if shape not in self._read_alone:
            self._grow(2 * len(shape) + _BYTES_PER_EVIDENCE)
            self._read_alone[shape] = Evidence.of(list(chain(*findings_by_line(Passage(shape)).values())))
        return self._read_alone[shape]

    def _grow(self, size: int) -> None:
        if self._size > _MAX_BYTES:
            self._forget()
        self._size += size
