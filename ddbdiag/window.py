"""The span of time to look at, from what the user typed."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from ddbdiag.errors import BadUsage, suggestion

MINUTE, HOUR, DAY = 60, 3600, 86400
RETENTION_DAYS = 455
DIAGNOSIS_SINCE, AUDIT_SINCE, REVIEW_SINCE, DOCTOR_SINCE = "3h", "7d", "7d", "14d"
SHORTEST_RECENT_SECONDS = 10 * MINUTE  # a shorter window could lie wholly in what CloudWatch has not published
PRESENT_SECONDS = 15 * MINUTE  # a window that ends longer ago than this is about the past

_UNIT_SECONDS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
    }.items()
    for name in names.split()
}
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*")


class Window(NamedTuple):
    start: int
    end: int

    def overlaps(self, other: "Window") -> bool:
        return self.start < other.end and other.start < self.end

    def is_past(self, now: float) -> bool:
        return now - self.end > PRESENT_SECONDS


def floor(second: float, period: int) -> int:
    return int(second // period * period)


def ceil(second: float, period: int) -> int:
    return -floor(-second, period)


def parse_duration(text: str) -> int:
    """Seconds in "3h", "90 minutes" or "1h30m"."""
    typed = text.strip().lower().removesuffix("ago")
    if typed == "0":
        return 0
    amounts = _AMOUNT.findall(typed)
    if not amounts or _AMOUNT.sub("", typed) or any(unit not in _UNIT_SECONDS for _, unit in amounts):
        raise BadUsage(f"{text!r} is not a length of time. Give a number and a unit, such as 90m, 3h or 7d.")
    return round(sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in amounts))


def parse_zone(name: str) -> tzinfo:
    if name.strip().upper() in ("UTC", "Z"):
        return UTC
    known = {zone.lower(): zone for zone in available_timezones()}
    if found := known.get(name.strip().lower().replace(" ", "_")):
        return ZoneInfo(found)
    hint = suggestion(name, (zone for zone in known.values() if "/" in zone)) or " Use a name like Europe/Paris."
    raise BadUsage(f"Unknown time zone {name!r}.{hint}")


def parse_time(text: str, zone: tzinfo) -> int:
    """An ISO date and time, read in `zone` unless it has its own offset."""
    typed = re.sub(r"\s*(UTC|GMT)$", "Z", " ".join(text.upper().split())).replace("/", "-")
    try:
        at = datetime.fromisoformat(re.sub(r"\b(\d)(?=[-:T ]|$)", r"0\1", typed))
    except ValueError:
        raise BadUsage(f"{text!r} is not a time. Write the year first, as in 2027-01-04 03:15.") from None
    if at.tzinfo is None:
        at = at.replace(tzinfo=zone)
        if at.utcoffset() != at.replace(fold=1).utcoffset():
            raise BadUsage(f"The clocks change at {text!r} in {zone}, so it is unclear. Add an offset such as +01:00.")
    return int(at.timestamp())


def _recent(text: str, zone: tzinfo, latest: int) -> int:
    """Also "now", and a time of day, which is the last such time up to `latest`."""
    if text.strip().lower() == "now":
        return latest
    if not re.match(r"\s*\d\d?:\d\d", text):
        return parse_time(text, zone)
    today = datetime.fromtimestamp(latest, zone).date()
    at = parse_time(f"{today} {text}", zone)
    return at if at <= latest else parse_time(f"{today - timedelta(days=1)} {text}", zone)


def choose(now: int, since: str, start: str | None, end: str | None, zone: tzinfo) -> Window:
    """`start` wins over `since`, which counts back from the end."""
    last = _recent(end, zone, now) if end else now
    first = _recent(start, zone, last) if start else last - parse_duration(since)
    if first >= now:
        raise BadUsage(f"The window is empty or starts in the future; it is now {datetime.fromtimestamp(now, zone)}.")
    if first >= last:
        raise BadUsage("The window is backwards or empty: --start must be before --end.")
    if now - first > RETENTION_DAYS * DAY:
        raise BadUsage(f"The window starts over {RETENTION_DAYS} days ago, and CloudWatch keeps nothing that old.")
    return Window(floor(min(first, now - SHORTEST_RECENT_SECONDS), MINUTE), min(last, now))


def with_period_before(period: Window, now: int) -> Window:
    """A window twice as long, which `halves` takes apart again."""
    start = period.start - floor(period.end - period.start, MINUTE)
    if now - start > RETENTION_DAYS * DAY:
        raise BadUsage(
            f"The period before starts over {RETENTION_DAYS} days ago, and CloudWatch keeps nothing that old."
        )
    return Window(start, period.end)


def halves(window: Window) -> tuple[Window, Window]:
    middle = window.start + floor((window.end - window.start) / 2, MINUTE)
    return Window(window.start, middle), Window(middle, window.end)


def joined(spans: Iterable[Window], max_pause: int = 0) -> list[Window]:
    runs: list[Window] = []
    for start, end in sorted(spans):
        if runs and start - runs[-1].end <= max_pause:
            runs[-1] = Window(runs[-1].start, max(runs[-1].end, end))
        else:
            runs.append(Window(start, end))
    return runs
