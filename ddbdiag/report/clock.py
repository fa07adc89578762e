"""Moments and spans in the reader's time zone."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple

Style = Literal["full", "minute", "hour", "day"]

# The page's script has the same four styles, for local time.
_PATTERNS: dict[Style, str] = {
    "full": "{0.day} {0:%b %Y %H:%M %Z}",
    "minute": "{0.day} {0:%b %H:%M %Z}",
    "hour": "{0:%H:%M}",
    "day": "{0.day} {0:%b}",
}
_HOUR, _DAY = 3600, 86400
_TICK_SECONDS = (
    60,
    120,
    300,
    600,
    900,
    1800,
    *(n * _HOUR for n in (1, 2, 3, 6, 12)),
    *(n * _DAY for n in (1, 2, 7, 14)),
)
_MAX_TICKS = 6
_FINEST_ZONE_OFFSET = 900


class Span(NamedTuple):
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Clock:
    zone: tzinfo

    def at(self, moment: datetime, style: Style = "minute") -> str:
        return _PATTERNS[style].format(moment.astimezone(self.zone))

    def span(self, start: datetime, end: datetime) -> str:
        """The date and the zone are said once where both ends share them."""
        first, last = start.astimezone(self.zone), end.astimezone(self.zone)
        if (first.date(), first.utcoffset()) == (last.date(), last.utcoffset()):
            return f"{self.at(first, 'day')} {first:%H:%M}–{last:%H:%M %Z}"
        return f"{self.at(first)} – {self.at(last)}"

    def format(self, template: str, *values: object) -> str:
        """Like `str.format`, for a sentence with times in it. Outside text goes in `values`, never in `template`."""
        return template.format(*map(self._written, values))

    def join(self, parts: Iterable[str], separator: str = " ") -> str:
        """For parts that may come from `format`. Empty ones are left out."""
        return separator.join(filter(None, parts))

    def _written(self, value: object) -> object:
        if isinstance(value, Span):
            return self.span(*value)
        return self.at(value) if isinstance(value, datetime) else value

    def name(self, start: datetime, end: datetime) -> str:
        """Both of the zone's names where the clocks change in between."""
        return ", then ".join(dict.fromkeys(f"{moment.astimezone(self.zone):%Z}" for moment in (start, end)))

    def offsets(self, start: datetime, end: datetime) -> list[tuple[int, float, str]]:
        """From which epoch second each offset and name of the zone holds, for the script to label any step."""
        return _offsets(self.zone, int(start.timestamp()), int(end.timestamp()))

    def ticks(self, start: datetime, end: datetime) -> list[tuple[datetime, Style]]:
        """A few round local times for an axis. Midnights are labelled with the date."""
        return _ticks(self.zone, int(start.timestamp()), int(end.timestamp()))


@lru_cache(maxsize=16)
def _ticks(zone: tzinfo, start: int, end: int) -> list[tuple[datetime, Style]]:
    step = next((step for step in _TICK_SECONDS if step * _MAX_TICKS >= end - start), 91 * _DAY)
    stride = min(step, _FINEST_ZONE_OFFSET)
    ticks: list[tuple[datetime, Style]] = []
    for epoch in range(start + -start % stride, end + 1, stride):
        local = datetime.fromtimestamp(epoch, zone)
        into_day = local.hour * _HOUR + local.minute * 60
        if (local.toordinal() * _DAY + into_day) % step == 0:
            ticks.append((local, "hour" if into_day else "day"))
    return ticks


@lru_cache(maxsize=16)
def _offsets(zone: tzinfo, start: int, end: int) -> list[tuple[int, float, str]]:
    offsets: list[tuple[int, float, str]] = []
    for epoch in range(start - start % _FINEST_ZONE_OFFSET, end + 1, _FINEST_ZONE_OFFSET):
        local = datetime.fromtimestamp(epoch, zone)
        offset = (local.utcoffset() or timedelta()).total_seconds()
        if not offsets or offset != offsets[-1][1]:
            offsets.append((epoch, offset, local.tzname() or ""))
    return offsets
