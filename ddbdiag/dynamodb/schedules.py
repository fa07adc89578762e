"""A scheduled action of auto scaling, and when it fires."""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Struct, structs

from ddbdiag.window import DAY, HOUR, MINUTE, Window

LONGEST_CYCLE = 8 * DAY  # a weekly schedule is sure to fire in this

_EXPRESSION = re.compile(r"(cron|rate|at)\((.+)\)")
_RATE = re.compile(r"([1-9]\d{0,5}) (minute|hour|day)s?")
# To AWS, a day of the week that is just L is the last one. The library accepts it, and then never fires.
_LAST_WEEKDAY = re.compile(r"(?<= )L(?= \S+$)")
_UNIT_SECONDS = {"minute": MINUTE, "hour": HOUR, "day": DAY}


class _Expression(NamedTuple):
    """One of `cron`, `every` and `at` is set."""

    zone: tzinfo
    cron: str | None = None
    every: int | None = None
    at: int | None = None


class ScheduledAction(Struct, frozen=True, omit_defaults=True):
    """`schedule` is AWS's expression. It sets the scaling bounds between `start` and `end`, which are epoch seconds."""

    name: str
    schedule: str
    timezone: str | None = None
    minimum: int | None = None
    maximum: int | None = None
    start: int = 0
    end: int | None = None

    @property
    def _expression(self) -> _Expression | None:
        return _parse(self.schedule, self.timezone)

    @property
    def is_understood(self) -> bool:
        """One that is not understood never fires here, so whatever rests on it is a gap."""
        return self._expression is not None

    @property
    def repeats(self) -> bool:
        return bool(self._expression and self._expression.at is None)

    @property
    def last_moment(self) -> int | None:
        return self._expression.at if self._expression and not self.repeats else self.end

    def is_over(self, now: int) -> bool:
        """By its end, by its one date, or by the years of its cron expression."""
        if self.last_moment is not None and self.last_moment < now:
            return True
        expression = self._expression
        return bool(expression and expression.cron and not _fires_after(expression.cron, expression.zone, now))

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

    def moved(self, minutes: int) -> "ScheduledAction | None":
        """Later by so many minutes. None unless it fires at one time of day, and can stay on the same days."""
        if not self._expression or not self._expression.cron:
            return None
        minute, hour, *days = self._expression.cron.split()
        if not (minute.isdigit() and hour.isdigit()):
            return None
        days_later, of_day = divmod(60 * int(hour) + int(minute) + minutes, DAY // MINUTE)
        if days_later and set(days) - {"*", "?"}:
            return None
        return structs.replace(self, schedule=f"cron({of_day % 60} {of_day // 60} {' '.join(days)})")

    def firings(self, window: Window) -> list[int]:
        """When a repeating action would have fired, had it been in force throughout."""
        if window.start >= window.end or not (expression := self._expression):
            return []
        if every := expression.every:
            return list(range(window.start + (self.start - window.start) % every, window.end, every))
        return _cron_firings(expression.cron, expression.zone, window) if expression.cron else []


def epoch_of(text: str, zone: tzinfo = UTC) -> int:
    """Of an ISO time, which is read in `zone` unless it has an offset."""
    moment = datetime.fromisoformat(text)
    return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())


@lru_cache(maxsize=1024)
def _parse(schedule: str, zone_name: str | None) -> _Expression | None:
    from aws_croniter import AwsCroniter  # type: ignore[import-untyped]  # few runs meet a schedule

    if not (found := _EXPRESSION.fullmatch(schedule.strip())):
        return None
    kind, body = found[1], " ".join(found[2].split())
    try:
        zone = ZoneInfo(zone_name) if zone_name else UTC
        if kind == "at":
            return _Expression(zone, at=epoch_of(body, zone))
        if kind == "cron":
            cron = _LAST_WEEKDAY.sub("SAT", f"{body} *" if body.count(" ") == 4 else body)  # the year may be left out
            AwsCroniter(cron)
            return _Expression(zone, cron=cron)
    except (ValueError, LookupError, OSError, OverflowError):
        return None
    rate = _RATE.fullmatch(body)
    return _Expression(zone, every=int(rate[1]) * _UNIT_SECONDS[rate[2]]) if rate else None


@lru_cache(maxsize=1024)
def _fires_after(cron: str, zone: tzinfo, now: int) -> bool:
    from aws_croniter import AwsCroniter

    return cron.endswith(" *") or any(AwsCroniter(cron).get_next(datetime.fromtimestamp(now, zone).replace(tzinfo=UTC)))


@lru_cache(maxsize=256)
def _cron_firings(cron: str, zone: tzinfo, window: Window) -> list[int]:
    from aws_croniter import AwsCroniter

    # The library knows only UTC, so it is given the zone's wall clock.
    first, last = (datetime.fromtimestamp(at, zone).replace(tzinfo=UTC) for at in window)
    moments = AwsCroniter(cron).get_all_schedule_bw_dates(first, last)
    times = (int(moment.replace(tzinfo=zone).timestamp()) for moment in moments)
    return [at for at in times if window.start <= at < window.end]
