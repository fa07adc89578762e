"""When a scheduled action of auto scaling fires."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from aws_croniter import AwsCroniter  # type: ignore[import-untyped]

from ddbdiag.window import DAY, HOUR, MINUTE, Window

LONGEST_CYCLE = 8 * DAY  # a weekly schedule is sure to fire in this

_EXPRESSION = re.compile(r"(cron|rate|at)\((.+)\)")
_RATE = re.compile(r"([1-9]\d{0,5}) (minute|hour|day)s?")
# To AWS, a day of the week that is just L is the last one. The library accepts it, and then never fires.
_LAST_WEEKDAY = re.compile(r"(?<= )L(?= \S+$)")
_UNIT_SECONDS = {"minute": MINUTE, "hour": HOUR, "day": DAY}


@dataclass(frozen=True)
class Timetable:
    """`start` and `end` are epoch seconds. A one-off action has only its `start`."""

    expression: str
    zone: tzinfo = UTC
    cron: str | None = None
    every: int | None = None
    start: int = 0
    end: int | None = None

    @property
    def repeats(self) -> bool:
        return bool(self.cron or self.every)

    @property
    def last_moment(self) -> int | None:
        return self.end if self.repeats else self.start

    def is_over(self, now: int) -> bool:
        return self.last_moment is not None and self.last_moment < now

    def runs_at(self, moment: int) -> bool:
        """Whether it is repeating then. A later start is as good, if no firing is missed by it."""
        if not self.repeats or self.is_over(moment) or self.start > moment + LONGEST_CYCLE:
            return False
        return self.start <= moment or not self.firings(Window(moment, self.start))

    def last_firing(self, between: Window) -> int | None:
        """None unless it comes to its end in that time, and fires before it does."""
        if (last := self.last_moment) is None or not between.start <= last < between.end:
            return None
        if not self.repeats:
            return last
        return max(self.firings(Window(max(between.start, self.start, last - LONGEST_CYCLE), last + 1)), default=None)

    @property
    def turning_points(self) -> list[int]:
        """The moments from which it starts or ceases to set the bounds."""
        ceases = [] if self.last_moment is None else [self.last_moment + 1]
        return [self.start, *ceases] if self.repeats else ceases

    def firings(self, window: Window) -> list[int]:
        """When it would have fired, had it been in force throughout."""
        if window.start >= window.end:
            return []
        if self.every:
            return list(range(window.start + (self.start - window.start) % self.every, window.end, self.every))
        return _cron_firings(self.cron, self.zone, window) if self.cron else []


def timetable(
    expression: str, zone_name: str | None, start: str | None = None, end: str | None = None
) -> Timetable | None:
    """None if it cannot be understood."""
    if not (found := _EXPRESSION.fullmatch(expression.strip())):
        return None
    kind, body = found[1], " ".join(found[2].split())
    try:
        zone = ZoneInfo(zone_name) if zone_name else UTC
        first, last = _epoch(start, UTC) if start else 0, _epoch(end, UTC) if end else None
        if kind == "at":
            return Timetable(found[0], zone, start=_epoch(body, zone))
        if kind == "cron":
            cron = body + " *" * (body.count(" ") == 4)  # the year may be left out
            cron = _LAST_WEEKDAY.sub("SAT", cron)
            AwsCroniter(cron)
            return Timetable(found[0], zone, cron, None, first, last)
    except (ValueError, LookupError, OSError, OverflowError):
        return None
    rate = _RATE.fullmatch(body)
    return Timetable(found[0], zone, None, int(rate[1]) * _UNIT_SECONDS[rate[2]], first, last) if rate else None


def _epoch(text: str, zone: tzinfo) -> int:
    moment = datetime.fromisoformat(text)
    return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())


@lru_cache(maxsize=256)
def _cron_firings(cron: str, zone: tzinfo, window: Window) -> list[int]:
    # The library knows only UTC, so it is given the zone's wall clock.
    first, last = (datetime.fromtimestamp(at, zone).replace(tzinfo=UTC) for at in window)
    times = (
        int(it.replace(tzinfo=zone).timestamp()) for it in AwsCroniter(cron).get_all_schedule_bw_dates(first, last)
    )
    return [at for at in times if window.start <= at < window.end]
