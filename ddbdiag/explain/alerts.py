"""Reads an alert of no fixed format that names a DynamoDB metric: Datadog, Prometheus, New Relic, a page or a chat.

The metric's name is the anchor. The state, the table, the place and the time are the nearest ones in the same alert.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from ddbdiag.dynamodb import metric_names
from ddbdiag.dynamodb.arn import TABLE_NAME
from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.explain.alarms import THROTTLE_METRICS, Alarm
from ddbdiag.explain.error_times import LEVEL, line_time
from ddbdiag.explain.timestamps import timestamp_at_start

_ALERT_CHARS = 1500  # on each side of the metric's name

_OTHER_METRICS = (
    *(name(operation) for name in (metric_names.consumed, metric_names.provisioned) for operation in OPERATIONS),
    metric_names.SUCCESSFUL_CALLS,
    metric_names.SYSTEM_ERRORS,
    "UserErrors",
    "ConditionalCheckFailedRequests",
    metric_names.CONFLICTS,
    metric_names.REPLICATION_LAG,
)
_METRICS = {name.lower(): name for name in (*THROTTLE_METRICS, *_OTHER_METRICS)}
# Vendors write WriteThrottleEvents as write_throttle_events, writeThrottleEvents or Write Throttle Events.
METRIC_PATTERN = "|".join("[_ ]?".join(re.findall("[A-Z][a-z]+", name)).lower() for name in _METRICS.values())
_METRIC = re.compile(f"(?:{METRIC_PATTERN})(?!exception)")
ALERT_WORDS = re.compile(r"alarm|alert|monitor|incident|firing|triggered|resolved|recovered")
_OTHER_NAMESPACE = re.compile(r"aws[./_](?:cassandra|keyspaces|dax|kinesis|s3|events)|azure|cosmos")
_DEFINITION = re.compile(
    r"""resource\s"|aws::cloudwatch::alarm|put.?metric.?alarm|^\s*expr:|alarm\(|metric_name\s*=\s""", re.M
)

_FIRING = ("alarm", "firing", "triggered", "alerting", "warn", "acknowledged", "opened", "active", "activated")
_CALM = ("ok", "resolved", "recovered", "closed", "normal", "pending", "no data", "nodata", "insufficient_data")
_STATE_WORDS = "|".join(_FIRING + _CALM)
_STATE = re.compile(
    r"(?i:\[(?:re-)?(triggered|warn(?= on \{)|firing|alerting|recovered|resolved|ok|no data)\b[^\]\n]*\])"
    r"|(?<![\w-])(?<!- )(ALARM|OK|INSUFFICIENT_DATA|FIRING|RESOLVED|Triggered|Recovered|Resolved)(?::| #\d)"
    r"|^\W*(Firing|Resolved|Triggered|Recovered)\W*$"
    r"|(?:-> |entered the |\bis in |\bis now in )(ALARM|OK|INSUFFICIENT_DATA)\b"
    rf"|(?i:\b(?:incident|issue|alert|alarm|monitor)(?: \S+)? (?:is |was |has )?(?!alarm|warn)({_STATE_WORDS})\b)"
    r"|(?i:(?<!old)(?<!previous)(?<!previous[ _])(?:status|state|transition)(?:\W{0,9}value)?"
    rf"""[\\"'*]*(?:[:=]|\n)[\\"'*\s]*(?!warn|active)({_STATE_WORDS})\b)""",
    re.MULTILINE,
)


def _tag(key: str) -> re.Pattern[str]:
    """A tag's value, as `key:value`, `key="value"`, "for Key value", or a dimension's name and value."""
    name, quotes = rf"({TABLE_NAME.pattern}+)(?![*{{])", r"""[\\"'`*]*"""
    return re.compile(
        rf"(?<![a-z!])(?:{key})(?!(?<=table): \w+ [a-z]){quotes}(?:\s?[:=]\s*|\n){quotes}{name}"
        rf"|\b(?:for|and|,) (?:{key})(?<=name) {name}"
        rf"|name\W+(?:{key})\W+value\W+{name}|value\W+{name}\W+name\W+(?:{key})\b",
        re.IGNORECASE | re.ASCII,
    )


_TABLE = re.compile(_tag("(?:dimension)?table[_ ]?name|table").pattern + rf"|:table/({TABLE_NAME.pattern})", re.I)
_INDEX = _tag("(?:global_?secondary_?)?index_?name")
_REGION = re.compile(r"(?<![\w-])([a-z]{2,4}(?:-[a-z]{2,4})?-(?:north|south|east|west|central){1,2}-\d)(?![\w-])")
ACCOUNT_ID = re.compile(r"(?i)(?:account(?:[_ .]?id)?\W{1,8}|arn:[a-z-]+:\w+:[\w-]*:)(\d{12})(?!\d)")
_LABELLED_TIME = re.compile(
    r"(?i)\b(?:starts_?at|active_?at|state_?change_?time|timestamp|time|date|since"
    r"|(?:started|triggered|opened|activated|created|fired)(?:[ _]?(?:at|on))?)\b\W{1,8}?(?=(\w.{0,59}))"
)
_LOG_LEVEL = re.compile(LEVEL)
_LEVEL_FIELD = re.compile(r'^\{.*"level":|\blevel=')


class _Found(NamedTuple):
    """A value in the text. `alert` is the number of state marks before it: each begins another alert."""

    position: int
    alert: int
    value: str


def find_alerts(text: str) -> Iterator[tuple[Alarm, datetime | None]]:
    """Each alert with its time, which unlike an Alarm's may be naive or lack a year."""
    for start, end in _alert_spans(text):
        lower = text[start:end].lower()
        is_other_service = _OTHER_NAMESPACE.search(lower) and "dynamo" not in lower
        if (ALERT_WORDS.search(lower) or "table" in lower) and not (is_other_service or _DEFINITION.search(lower)):
            yield from _Alerts(text[start:end]).read()


def _alert_spans(text: str) -> list[tuple[int, int]]:
    """The surroundings of the metrics' names, merged. A line of a log stands alone."""
    spans: list[tuple[int, int]] = []
    floor = 0
    for match in _METRIC.finditer(text.lower()):
        if match.start() < floor:
            continue
        start, end = max(floor, match.start() - _ALERT_CHARS), match.end() + _ALERT_CHARS
        line_start = max(start, text.rfind("\n", start, match.start()) + 1)
        line = text[line_start:end].partition("\n")[0]
        if _LEVEL_FIELD.search(line) or (_LOG_LEVEL.search(line.encode()) and line_time(line.encode())):
            floor = line_start + len(line)
            spans.append((line_start, floor))
        elif spans and floor < spans[-1][1] >= start:
            spans[-1] = spans[-1][0], end
        else:
            spans.append((start, end))
    return spans


class _Alerts:
    """The values in a run of alerts."""

    def __init__(self, text: str) -> None:
        self._text, self._lower = text, text.lower()
        self._marks = list(_STATE.finditer(text)) if ALERT_WORDS.search(self._lower) else []
        # The words of a title may come before its mark, so an alert begins where that line does.
        self._starts = [max(text.rfind("\n", 0, mark.start()), mark.start() - 80) for mark in self._marks]
        self._tables, self._regions, self._accounts = map(self._find, (_TABLE, _REGION, ACCOUNT_ID))
        self._times = [found for found in self._find(_LABELLED_TIME) if timestamp_at_start(found.value)]
        # A table that is named again without its index, as in a title, is still that index's.
        self._indexes: dict[object, str] = {}
        for index in self._find(_INDEX):
            if table := _nearest(self._tables, index):
                self._indexes[table] = self._indexes[table.alert, table.value] = index.value

    def _find(self, pattern: re.Pattern[str]) -> list[_Found]:
        return [
            _Found(match.start(), max(1, bisect_right(self._starts, match.start())), _group(match).rstrip("."))
            for match in pattern.finditer(self._lower if pattern is _METRIC else self._text)
        ]

    def read(self) -> Iterator[tuple[Alarm, datetime | None]]:
        """Every metric goes with its nearest table, and every table with its nearest metric."""
        metrics, seen = self._find(_METRIC), set()
        pairs = [(metric, _nearest(self._tables, metric)) for metric in metrics]
        pairs += [(metric, table) for table in self._tables if (metric := _nearest(metrics, table))]
        for metric, table in pairs:
            anchor = table or metric
            mark = self._marks[anchor.alert - 1] if self._marks else None
            if (alarm := self._alarm(metric, table, mark)) and (anchor.alert, alarm) not in seen:
                seen.add((anchor.alert, alarm))
                yield alarm, self._time(anchor, mark.start() if mark else metric.position)

    def _alarm(self, metric: _Found, table: _Found | None, mark: re.Match[str] | None) -> Alarm | None:
        name = _METRICS[re.sub("[_ ]", "", metric.value)]
        account, region = (_nearest_value(values, table or metric) for values in (self._accounts, self._regions))
        firing = _group(mark).lower() in _FIRING if mark else None
        alarm = Alarm(
            "throttle" if name in THROTTLE_METRICS else "dynamodb", account, region, metric=name, firing=firing
        )
        if not table:
            return alarm if mark and ("dynamo" in self._lower or name.endswith("ThrottleEvents")) else None
        index = self._indexes.get(table) or self._indexes.get((table.alert, table.value))
        return replace(alarm, table=table.value, index=index) if mark or alarm.kind == "throttle" else None

    def _time(self, anchor: _Found, position: int) -> datetime | None:
        """The nearest time with a label, or else the time of the line at this position."""
        if labelled := timestamp_at_start(_nearest_value(self._times, anchor) or ""):
            return labelled.at
        start = self._text.rfind("\n", 0, position) + 1
        return line_time(self._text[start : start + _ALERT_CHARS].encode())


def _group(match: re.Match[str]) -> str:
    return match[match.lastindex or 0]


def _nearest(candidates: Sequence[_Found], to: _Found) -> _Found | None:
    """The nearest in the same alert, or else the nearest within an alert's length."""
    first, last = (bisect_right(candidates, (to.position + side,)) for side in (-_ALERT_CHARS, _ALERT_CHARS))
    return min(
        candidates[first:last],
        key=lambda candidate: (candidate.alert != to.alert, abs(candidate.position - to.position)),
        default=None,
    )


def _nearest_value(candidates: Sequence[_Found], to: _Found) -> str | None:
    return found.value if (found := _nearest(candidates, to)) else None
