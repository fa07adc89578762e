"""Reads an alert of no fixed format that names a DynamoDB metric: Datadog, Prometheus, New Relic, a page or a chat.

The metric's name is the anchor. The state, the table, the place and the time are the nearest ones in the same alert.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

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
_ACCOUNT = re.compile(r"(?i)(?:account(?:[_ .]?id)?\W{1,8}|arn:[a-z-]+:\w+:[\w-]*:)(\d{12})(?!\d)")
_TIME_LABEL = re.compile(
    r"(?i)\b(?:starts_?at|active_?at|state_?change_?time|timestamp|time|date|since"
    r"|(?:started|triggered|opened|activated|created|fired)(?:[ _]?(?:at|on))?)\b\W{1,8}?(?=\w)"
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
        yield from _read_alerts(text[start:end])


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


def _read_alerts(text: str) -> Iterator[tuple[Alarm, datetime | None]]:
    lower = text.lower()
    has_alert_words = ALERT_WORDS.search(lower)
    if not (has_alert_words or "table" in lower):
        return
    if _DEFINITION.search(lower) or (_OTHER_NAMESPACE.search(lower) and "dynamo" not in lower):
        return
    marks = list(_STATE.finditer(text)) if has_alert_words else []
    # The words of a title may come before its mark, so an alert begins where that line does.
    starts = [max(text.rfind("\n", 0, mark.start()), mark.start() - 80) for mark in marks]

    def found(position: int, value: str) -> _Found:
        return _Found(position, max(1, bisect_right(starts, position)), value)

    def find_all(pattern: re.Pattern[str], within: str = text) -> list[_Found]:
        return [found(match.start(), match[match.lastindex or 0].rstrip(".")) for match in pattern.finditer(within)]

    metrics, tables, indexes = find_all(_METRIC, lower), find_all(_TABLE), find_all(_INDEX)
    regions, accounts = find_all(_REGION), find_all(_ACCOUNT)
    times = [
        found(label.end(), value)
        for label in _TIME_LABEL.finditer(text)
        if timestamp_at_start(value := text[label.end() : label.end() + 60])
    ]
    # Every table goes with its nearest metric, and every metric with its nearest table.
    pairs = [(metric, _nearest(tables, metric)) for metric in metrics]
    pairs += [(metric, table) for table in tables if (metric := _nearest(metrics, table))]
    index_of = {_nearest(tables, index): index.value for index in indexes}
    # A table that is named again without its index, as in a title, is still that index's.
    index_of_name = {(table.alert, table.value): index for table, index in index_of.items() if table}
    alerts: dict[tuple[int, Alarm], datetime | None] = {}
    for metric, table in pairs:
        name, anchor = _METRICS[re.sub("[_ ]", "", metric.value)], table or metric
        mark = marks[anchor.alert - 1] if marks else None
        is_throttle = name in THROTTLE_METRICS
        is_dynamodb = table or "dynamo" in lower or name.endswith("ThrottleEvents")
        if not is_dynamodb or not (mark or (table and is_throttle)):
            continue
        region, account, time = (_nearest(values, anchor) for values in (regions, accounts, times))
        alarm = Alarm(
            "throttle" if is_throttle else "dynamodb",
            account.value if account else None,
            region.value if region else None,
            table.value if table else None,
            index_of.get(table) or index_of_name.get((table.alert, table.value)) if table else None,
            name,
            mark[mark.lastindex or 0].lower() in _FIRING if mark else None,
        )
        labelled = timestamp_at_start(time.value) if time else None
        at = labelled.at if labelled else _time_of_line(text, mark.start() if mark else metric.position)
        alerts.setdefault((anchor.alert, alarm), at)
    for (_, alarm), at in alerts.items():
        yield alarm, at


def _nearest(candidates: Sequence[_Found], to: _Found) -> _Found | None:
    """The nearest in the same alert, or else the nearest within an alert's length."""
    first, last = (bisect_right(candidates, (to.position + side,)) for side in (-_ALERT_CHARS, _ALERT_CHARS))
    return min(
        candidates[first:last],
        key=lambda candidate: (candidate.alert != to.alert, abs(candidate.position - to.position)),
        default=None,
    )


def _time_of_line(text: str, position: int) -> datetime | None:
    start = text.rfind("\n", 0, position) + 1
    return line_time(text[start : start + _ALERT_CHARS].encode())
