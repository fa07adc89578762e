"""Finds the timestamp that belongs to an error, and not to a neighbouring line or to the data that was logged."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ddbdiag.explain.timestamps import EPOCH, NO_YEAR, comparable, find_timestamp, timestamp_at_start, with_year

_MAX_PREFIX_BYTES = 200
_MAX_TRACE_BYTES = 2**15
_EPOCH_MINUTE_BYTES = 8
_INDENTS = frozenset(b" \t")
_SECONDS = {b"%02d" % second: timedelta(seconds=second) for second in range(60)}
# The end of a time of day: its minute, its second, and whatever may be a half of the day, a zone or a year.
_CLOCK_END = re.compile(
    rb"(:(?<=\d:)\d\d)(?::([0-5]\d)(?:[.,]\d+|:\d{3})?)?(?!:?\d)"
    rb"((?: ?[AaPp][Mm]\b)?(?: ?(?:Z|UTC|[A-Z]{2,3}T)\b)?(?: ?[+-][\d:]{1,6}\w?)?(?: 20\d\d(?![\w/.-]))?)"
)
_LEADING_EPOCH = re.compile(rb'["\[]?' + EPOCH.encode())
# What shows that the message has begun, so that a date after it is data: brackets, a field, or words of a sentence.
_MESSAGE_BEGUN = re.compile(r"""[{=]|["']\s*:|(?:^|\s)[A-Za-z]+ [a-z]+:? |Exceeded|Exception\b|^\s+\w+: $""")
_TIME_FIELD = re.compile(
    rb"""["'\s{,](?:@t|t|ts|@?timestamp|Timestamp|TimeStamp|@?time|Time|_time|date|datetime|asctime|eventTime|"""
    rb"""time_?(?:[Mm]illis|[Uu]nix_?[Nn]ano|local|iso8601)|instant\W+epochSecond)"""
    rb"""[\\"']*\s?(?:=>|[:=])\s?[\\"']*(?=\w)"""
)
_DATE_HEADER = re.compile(rb"[Dd]ate\W{1,12}([A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} 20\d\d \d\d:\d\d:\d\d GMT)")
_LOGFMT_FIELD = re.compile(rb"=(?:(?<=level=)|(?<=lvl=)|(?<=severity=)|(?<=msg=)|(?<=^time=)|(?<=^ts=))")
_BRACES = re.compile(rb"[{}]")
_ERROR_WORDS = re.compile(rb"(?i)throttl|throughput|exceed|unprocessed|timed? ?out")
LEVEL = rb"(?<![A-Z])(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL)(?![A-Za-z])"
_LEVEL = re.compile(LEVEL)
_BEGINS_WITH_LEVEL = re.compile(rb"\W?" + LEVEL)
# A line that announces what follows it: a failure, something that ends in a colon, or the date of a reply or a mail.
_ANNOUNCES = re.compile(rb"warn|\berr|error|severe|fatal|crit|exception|fail|thro|:\s*$|^(?:date|timestamp):|^[ef]\d")


class _RecordTime(NamedTuple):
    """A line's own time. `at` is None if it has a time of day alone, or an `ambiguous` date."""

    at: datetime | None
    ambiguous: bool = False


class TimeLocation(NamedTuple):
    """Where entries of one template have their time: after `label`, with the minute ending `minute_bytes` later."""

    label: bytes
    minute_bytes: int


@dataclass
class ErrorTimes:
    """The times of errors. `compact` keeps only the earliest and the latest."""

    moments: list[datetime] = field(default_factory=list)
    any_ambiguous: bool = False

    def add_entry(self, text: bytes, start: int, end: int, lines: list[int], floor: int) -> None:
        """Note the times of the errors in the entry from `start` to `end`, given where their lines begin.

        The head of its record is not sought before `floor`, where an earlier error has been given its time.
        """
        # Likewise each line is searched only as far up as the one before it.
        own = [found for top, line in pairwise([start, *lines]) if (found := _time_in_entry(text, start, top, line))]
        self._add(own or _times_nearby(text, start, end, floor))

    def add_alike(self, location: TimeLocation, entries: list[bytes]) -> None:
        """Within a minute every spelling sorts as text, so only the first and last of each minute are parsed."""
        label, size = location
        values = sorted([entry.partition(label)[2] for entry in entries] if label else entries)
        lasts, firsts = ({value[:size]: value for value in order} for order in (values, reversed(values)))
        self._add(filter(None, map(_field_value if label else _leading_time, {*firsts.values(), *lasts.values()})))

    def _add(self, times: Iterable[_RecordTime]) -> None:
        for at, ambiguous in times:
            if at:
                self.moments.append(at)
            elif ambiguous:
                self.any_ambiguous = True

    def compact(self) -> None:
        # Year-less moments cannot be ordered across months until the year is known.
        groups = defaultdict(list)
        for moment in self.moments:
            groups[moment.tzinfo is None, moment.year == NO_YEAR and moment.month].append(moment)
        self.moments = [extreme(group) for group in groups.values() for extreme in (min, max)]

    def in_order(self, now: datetime) -> list[datetime]:
        return sorted((with_year(moment, now) for moment in self.moments), key=comparable)


def locate_time(entry: bytes) -> TimeLocation | None:
    """None unless the entry's time leads it, or is in its own time field."""
    label = b""
    if not _leading_time(entry):
        fields = _time_fields(entry)
        if len(fields) != 1 or entry.count(label := fields[0][0]) != 1:
            return None
    value = entry.partition(label)[2] if label else entry
    clock = None if _LEADING_EPOCH.match(value) else _CLOCK_END.search(value)
    return TimeLocation(label, clock.end(1) if clock else _EPOCH_MINUTE_BYTES)


def line_time(line: bytes) -> datetime | None:
    """The time that a log line begins with."""
    found = _leading_time(line)
    return found.at if found else None


def _time_in_entry(text: bytes, start: int, top: int, line: int) -> _RecordTime | None:
    """The time in front of the error's own line, or of the line that it is indented under."""
    if (own := _leading_time(text, line)) or line == start:
        return own
    for at, above in _lines_above(text, line, max(top, line - _MAX_TRACE_BYTES), indented_too=True):
        # A whole log may be indented, but an indented date without a level is data.
        if (at == start or _LEVEL.search(above)) and (found := _leading_time(above)):
            return found
    return None


def _times_nearby(text: bytes, start: int, end: int, floor: int) -> list[_RecordTime]:
    entry = text[start:end]
    if fields := _time_fields(entry) or _time_fields(_whole_value(text, start, end)):
        return [found for _, found in fields]
    if head := _head_time(text, start, floor):
        return [head]
    header = _DATE_HEADER.search(entry)
    return [found] if header and (found := _leading_time(header[1])) else []


def _whole_value(text: bytes, start: int, end: int) -> bytes:
    """The indented JSON that an entry is a part of, because a list of objects divides it. Empty if there is none."""
    if not (text.startswith(b" ", start) or text.startswith(b"\n ", end)):
        return b""
    if text.startswith(b" ", start):
        above = _lines_above(text, start, max(0, start - _MAX_TRACE_BYTES), indented_too=False)
        start = next((at for at, _ in above), start)
    closing = text.find(b"\n}", end, end + _MAX_TRACE_BYTES)
    return text[start : max(end, closing + 2)]


def _leading_time(text: bytes, line: int = 0) -> _RecordTime | None:
    """The time in the prefix of the line that begins at `line`."""
    prefix = text[line : line + _MAX_PREFIX_BYTES].partition(b"\n")[0]
    if prefix.startswith(b"{"):
        return None
    if clock := _CLOCK_END.search(prefix):
        found = _minute_in_prefix(prefix[: clock.end(1)], clock[3])
        if found and found.at:
            return _RecordTime(found.at + _SECONDS[clock[2] or b"00"])
        if found:
            return found
    epoch = _LEADING_EPOCH.match(prefix)
    return _field_value(epoch[1]) if epoch else None


# A busy log has many lines in each minute, so the seconds are left out of what is parsed.
@lru_cache(maxsize=4096)
def _minute_in_prefix(up_to_minute: bytes, zone: bytes) -> _RecordTime | None:
    text = (up_to_minute + b":00" + zone).decode("latin-1")
    found = find_timestamp(text)
    if _MESSAGE_BEGUN.search(text[: found.start if found else len(up_to_minute)]):
        return None
    if found:
        return _RecordTime(found.at, ambiguous=not found.at)
    return _RecordTime(None) if len(up_to_minute) <= len(b"[00:00") else None


def _field_value(entry: bytes, start: int = 0) -> _RecordTime | None:
    value = entry[start : start + 50]
    if value[:10].isdigit():
        found = timestamp_at_start(value.decode("latin-1"))
        return _RecordTime(found.at) if found else None
    return _leading_time(value)


def _time_fields(entry: bytes) -> list[tuple[bytes, _RecordTime]]:
    """The label and time of the record's own field, or else of those in the outermost objects that hold an error."""
    is_logfmt = bool(_LOGFMT_FIELD.search(entry.partition(b"\n")[0]))
    if not (is_logfmt or b"{" in entry):
        return []
    entry = b" " + entry
    own, by_depth = [], defaultdict(list)
    depth = position = 0
    for label in _TIME_FIELD.finditer(entry):
        at = label.start() + 1
        depth += entry.count(b"{", position, at) - entry.count(b"}", position, at)
        position = at
        if not (time := _field_value(entry, label.end())):
            continue
        if _is_own_field(entry, at, depth, is_logfmt):
            own.append((label[0].lstrip(), time))
        elif depth > 0 and not own and _ERROR_WORDS.search(entry, *_enclosing_object(entry, at)):
            by_depth[depth].append((label[0].lstrip(), time))
    if own:
        return [min(own, key=lambda found: b"date" in found[0])]  # a record's data often has a date of its own
    return by_depth[min(by_depth)] if by_depth else []


def _is_own_field(entry: bytes, at: int, depth: int, is_logfmt: bool) -> bool:
    """Whether the label here is a key of the record itself, and not a word in one of its values."""
    is_json_key = depth <= 1 and entry.startswith(b" {") and not entry.startswith(b" ", at - 1)
    return is_json_key or (depth <= 0 and is_logfmt and not entry.count(b'"', 0, at) % 2)


def _enclosing_object(entry: bytes, position: int) -> tuple[int, int]:
    """The span of the braces around a position."""
    before = entry[max(0, position - _MAX_TRACE_BYTES) : position][::-1]
    after = entry[position : position + _MAX_TRACE_BYTES]
    return position - _first_unmatched(before, b"{"), position + _first_unmatched(after, b"}")


def _first_unmatched(text: bytes, brace: bytes) -> int:
    depth = 0
    for match in _BRACES.finditer(text):
        depth += -1 if match[0] == brace else 1
        if depth < 0:
            return match.start()
    return len(text)


def _head_time(text: bytes, start: int, floor: int) -> _RecordTime | None:
    """The time of the line that a stack trace or a dump was logged under, if that line is part of the same record."""
    has_own_level = bool(_BEGINS_WITH_LEVEL.match(text, start))
    for _, line in _lines_above(text, start, max(floor, start - _MAX_TRACE_BYTES), indented_too=False):
        if found := _leading_time(line):
            # java.util.logging puts the time on one line and the level on the next.
            belongs = not _LEVEL.search(line) if has_own_level else _ANNOUNCES.search(line.lower())
            return found if belongs else None
        if line.startswith(b'{"') and line.endswith(b"}"):  # a record of its own
            return None
        has_own_level = has_own_level or bool(_BEGINS_WITH_LEVEL.match(line))
    return None


def _lines_above(text: bytes, line: int, floor: int, indented_too: bool) -> Iterator[tuple[int, bytes]]:
    """The lines from `floor` to before `line` and their positions, nearest first."""
    while line > floor:
        end, line = line - 1, text.rfind(b"\n", 0, line - 1) + 1
        if line >= floor and (indented_too or text[line] not in _INDENTS):
            yield line, text[line:end]
