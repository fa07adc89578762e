"""Reads the many spellings of a moment, to the second. It guesses neither a zone nor the order of day and month."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

NO_YEAR = 4  # stands for a year that the text does not give; it is a leap year, so that 29 February exists

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# In hours from UTC. CST, IST and BST are absent because each names several zones.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
_ZONES |= {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}

_YEAR = r"(?P<year>20\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH_NAME = rf"(?P<month>(?i:{'|'.join(_MONTHS)})[a-z]{{0,6}})\.?"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_BEFORE_CLOCK = r"(?:[T_:-]|,?\s{1,2}(?:at |@ |- )?|,)"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+|:\d{3})?)?(?: ?(?P<half>[AaPp][Mm])\b)?"
    r"(?: ?(?:UTC|GMT)?(?P<offset>[+-](?:0\d|1[0-4])(?::?(?:00|30|45)|(?<! ...))|(?<=UTC|GMT)[+-]\d)(?![\w:])"
    r"| ?(?P<zone>Z|[A-Z]{2,3}T|UTC)\b)?"
)
_SPELLINGS = [
    re.compile(r"(?<!\d)" + spelling)
    for spelling in (
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?|[A-Z][a-z]{{2}})(?P=mark){_DAY}{_BEFORE_CLOCK}{_CLOCK}",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)[T -]{_CLOCK}",
        rf"{_WEEKDAY}{_DAY}[ /-]{_MONTH_NAME},?[ /-]{_YEAR}{_BEFORE_CLOCK}{_CLOCK}",  # RFC 2822, Apache, Tomcat
        rf"{_WEEKDAY}{_MONTH_NAME} +{_DAY},? {_YEAR}{_BEFORE_CLOCK}{_CLOCK}",  # Java, JavaScript
        rf"{_WEEKDAY}{_MONTH_NAME} +{_DAY}{_BEFORE_CLOCK}{_CLOCK}(?: {_YEAR}(?![\w/.-]))?",  # syslog, ctime
        rf"{_WEEKDAY}{_DAY} {_MONTH_NAME} {_CLOCK}",
        rf"\b[IWEF](?P<month>\d\d)(?P<day>\d\d) {_CLOCK}",  # Kubernetes
        rf"(?P<first>\d\d?)[-/.](?P<next>\d\d?)[-/.](?:{_YEAR}|\d\d){_BEFORE_CLOCK}{_CLOCK}",
    )
]
# Seconds from 2017 to 2039, or thousandths, millionths or billionths of them.
EPOCH = r"((?:1[5-9]|2[01])\d{8})(?:(?:\d{3}){0,3}|\.\d+)(?![\w.])"
_EPOCH = re.compile(EPOCH)


class Timestamp(NamedTuple):
    """Where a date and time begin in a text. `at` is None if the date can be read in more than one way."""

    start: int
    at: datetime | None


def find_timestamp(text: str) -> Timestamp | None:
    """The first date with a time of day. It is naive without a zone, and in NO_YEAR without a year."""
    matches = [match for spelling in _SPELLINGS if (match := spelling.search(text))]
    for match in sorted(matches, key=re.Match.start):
        with suppress(ValueError):  # such as 30 February
            return Timestamp(match.start(), _moment(match.groupdict()))
    return None


def timestamp_at_start(text: str) -> Timestamp | None:
    """The value of a field that is known to hold a time, so that a number is an epoch."""
    if epoch := _EPOCH.match(text):
        return Timestamp(0, datetime.fromtimestamp(int(epoch[1]), UTC))
    found = find_timestamp(text)
    return found if found and not found.start else None


def with_year(moment: datetime, now: datetime) -> datetime:
    """Give a year-less moment the latest year that does not put it in the future."""
    if moment.year != NO_YEAR:
        return moment
    latest = comparable(now) + timedelta(days=1)  # the log's zone may be ahead
    year = latest.year
    while True:
        with suppress(ValueError):  # 29 February
            if comparable(dated := moment.replace(year=year)) <= latest:
                return dated
        year -= 1


def comparable(moment: datetime) -> datetime:
    """A key for sorting, in which a naive moment counts as UTC."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _moment(parts: dict[str, str | None]) -> datetime | None:
    numbers = {name: int(text) for name, text in parts.items() if text and text.isdecimal()}
    if "first" in numbers:
        month, day = sorted((numbers["first"], numbers["next"]))
        # With two digits for the year, as in Spark's 27/01/04, even the year's place is unknown.
        if "year" not in numbers or month < day <= 12:
            return None
    else:
        month, day = numbers.get("month") or _MONTHS.index(str(parts["month"])[:3].lower()) + 1, numbers["day"]
    hour = numbers["hour"]
    if half := parts["half"]:
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    year, second = numbers.get("year", NO_YEAR), numbers.get("second", 0)
    return datetime(year, month, day, hour, numbers["minute"], second, tzinfo=_zone(parts["offset"], parts["zone"]))


def _zone(offset: str | None, name: str | None) -> timezone | None:
    if offset:
        digits = offset[1:].replace(":", "")
        size = timedelta(hours=int(digits[:2]), minutes=int(digits[2:] or 0))
        return timezone(-size if offset[0] == "-" else size)
    return timezone(timedelta(hours=_ZONES[name])) if name in _ZONES else None
