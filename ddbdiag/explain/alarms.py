"""Reads CloudWatch alarms out of decoded JSON, in every shape and envelope that AWS delivers them in.

A Lambda handler calls this, so it imports nothing heavy, and a value of an unexpected shape is passed over. Only
values that have the form of a name are returned: never an alarm's own name, description or reason.
"""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ddbdiag.config import REGION
from ddbdiag.dynamodb.arn import TABLE_NAME
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, OPERATIONS, throttle_metric
from ddbdiag.dynamodb.metric_names import NAMESPACE, THROTTLED_CALLS
from ddbdiag.explain.timestamps import NO_YEAR, timestamp_at_start

MetricKind = Literal["throttle", "dynamodb", "other", "unknown"]

THROTTLE_METRICS = (
    *(throttle_metric(operation, limit) for operation in OPERATIONS for limit in (None, *AWS_LIMIT_NAMES)),
    THROTTLED_CALLS,
)

_ACCOUNT = re.compile(r"\d{12}", re.ASCII)
_METRIC_NAME = re.compile(r"[A-Za-z]{3,60}")
_TABLE_DIMENSION = re.compile(r"(?i)table(?:[ _.-]?names?)?$")
_ARN = re.compile(r"arn:[a-z-]+:(?:cloudwatch|sns):([^:]*):([^:]*):")
_SQL = re.compile(r"""(?is)\s*SELECT\s+\w+\s*\(\s*"?([^"()]{1,255}?)"?\s*\)\s*FROM\s+(?:SCHEMA\s*\(\s*)?"?([\w/.-]+)""")
_SQL_CONDITION = re.compile(r"""(\w+)"?\s*=\s*'([^']*)'""")
_DATAPOINT_TIME = re.compile(r"\((\d\d)/(\d\d)/(\d\d) (\d\d):(\d\d):(\d\d)\)")  # CloudWatch puts the day first
_NO_DATA = re.compile(r"no datapoints were received|treated as \[Breaching\]", re.IGNORECASE)
_BELOW_THRESHOLD = re.compile(r"less ?than(?!LowerOr| the lower thresholds? \S+ or)", re.IGNORECASE)
_LONGEST_EVALUATION = timedelta(days=7)

ALARM_KEY = re.compile(r"""[Aa]larm(?:Name|Arn)\\*["']""")
_JSON_START = re.compile(r"""\{\s*["']|"(?=\{\\)""")
_MAX_CHARS_BEFORE_KEY = 2**14
_MAX_DEPTH = 40
_DECODER = json.JSONDecoder(strict=False)


class Alarm(Struct, frozen=True):
    """What an alarm says about one metric of one table. A part that it does not give is None.

    `kind` is "throttle" or "dynamodb" for DynamoDB's metrics, "other" for another service's, and "unknown" where the
    alarm does not say, as a composite one does not. `at` is when the breaching data began, or else when the state
    changed. `on_absence` is true if missing or low values set it off, so that firing shows no throttle.
    """

    kind: MetricKind
    account: str | None = None
    region: str | None = None
    table: str | None = None
    index: str | None = None
    metric: str | None = None
    firing: bool | None = None
    at: datetime | None = None
    on_absence: bool = False

    @property
    def shows_throttling(self) -> bool:
        return self.kind == "throttle" and bool(self.firing) and not self.on_absence


def read_alarms(event: object) -> list[Alarm]:
    """One Alarm for each DynamoDB table and metric of each alarm in the event, or a single one if it has none."""
    alarms: list[Alarm] = []
    _take_alarms(event, alarms, None, 0)
    return list(dict.fromkeys(alarms))


def take_json_alarms(text: str, alarms: list[Alarm], topic: object = None, depth: int = 0) -> str:
    """Add the alarms in any JSON of a text to `alarms`, and return the text without them."""
    pieces: list[str] = []
    copied = searched = 0
    for key in ALARM_KEY.finditer(text):
        searched = max(searched, key.start() - _MAX_CHARS_BEFORE_KEY)
        while opening := _JSON_START.search(text, searched, key.start() + 1):
            value, searched = _decode(text, opening.start())
            if searched > key.start():
                rest = _take_alarms(value, alarms, topic, depth + 1)
                if rest != value:
                    pieces += text[copied : opening.start()], json.dumps(rest, default=str, skipkeys=True)
                    copied = searched
    return "".join([*pieces, text[copied:]])


def _decode(text: str, start: int) -> tuple[object, int]:
    """The value that begins here, in JSON or as Python prints it, and where it ends."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if not text.startswith("{'", start):
            return _DECODER.raw_decode(text, start)
        literal = text[start : start + _MAX_CHARS_BEFORE_KEY].partition("\n")[0].rpartition("}")[0] + "}"
        return ast.literal_eval(literal), start + len(literal)
    return None, start + 1


def _take_alarms(value: object, alarms: list[Alarm], topic: object, depth: int) -> object:
    """Search every level and every string, which covers all envelopes alike. It returns what is no alarm."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, str):
        return take_json_alarms(value, alarms, topic, depth)
    if isinstance(value, list | tuple):
        return [_take_alarms(item, alarms, topic, depth + 1) for item in value]
    if not isinstance(value, Mapping):
        return value
    body = _get(value, "detail", "alarmData") or value
    if _get(body, "alarmName", "alarmArn") and (state := _state_of(body)):
        if not _get(body, "operation"):  # which an edit of the alarm has, and a change of state has not
            alarms.extend(_alarms_of(value, body, state, topic))
        return None
    if own_topic := _get(value, "TopicArn"):
        value, topic = {**value, "Subject": None}, own_topic  # the subject repeats the alarm's name
    return {key: _take_alarms(item, alarms, topic, depth + 1) for key, item in value.items()}


class _AlarmState(Struct):
    value: str
    changed: datetime | None
    reason: str
    reason_data: object


class _AlarmMetric(Struct):
    namespace: str
    name: str
    dimensions: dict[str, object]
    account: object


def _state_of(body: object) -> _AlarmState | None:
    """In EventBridge's and Lambda's words, then SNS's, then those of DescribeAlarms."""
    state = _get(body, "state")
    value = _get(state, "value") or _get(body, "NewStateValue", "StateValue")
    changed = _get(state, "timestamp") or _get(
        body, "StateChangeTime", "StateTransitionedTimestamp", "StateUpdatedTimestamp"
    )
    reason = _get(state, "reason") or _get(body, "NewStateReason", "StateReason")
    reason_data = _get(state, "reasonData") or _get(body, "StateReasonData")
    return _AlarmState(value, _moment(changed), _text(reason), reason_data) if isinstance(value, str) else None


def _alarms_of(envelope: object, body: object, state: _AlarmState, topic: object) -> list[Alarm]:
    firing = {"ALARM": True, "OK": False, "INSUFFICIENT_DATA": False}.get(state.value.upper())
    changed = state.changed or _moment(_get(envelope, "time"))
    at = (_breach_start(state, changed) if firing else None) or changed
    alarm = Alarm("unknown", *_account_and_region(envelope, topic), firing=firing, at=at)
    definition = _get(body, "Trigger", "configuration") or body
    metrics = list(_metrics(definition))
    if ours := [metric for metric in metrics if metric.namespace == NAMESPACE]:
        comparison = _text(_get(definition, "ComparisonOperator")) or state.reason
        on_absence = bool(firing and (_BELOW_THRESHOLD.search(comparison) or _is_all_missing(state.reason)))
        contributor = _contributor(envelope, body)
        return [_on_dynamodb_metric(replace(alarm, on_absence=on_absence), metric, contributor) for metric in ours]
    return _on_other_metrics(alarm, metrics)


def _account_and_region(envelope: object, topic: object) -> tuple[str | None, str | None]:
    arns = (_get(envelope, "alarmArn"), *_items(_get(envelope, "resources")), topic)
    places = [found for arn in arns if (found := _ARN.match(_text(arn)))]
    return (
        _first_valid(_ACCOUNT, _get(envelope, "AWSAccountId", "account", "accountId"), *(place[2] for place in places)),
        _first_valid(REGION, _get(envelope, "region"), *(place[1] for place in places)),
    )


def _contributor(envelope: object, body: object) -> dict[str, object]:
    """The dimensions of the one series that set off an alarm on many."""
    attributes = _get(_get(body, "alarmContributor") or _get(envelope, "alarmContributor"), "attributes")
    return _dimensions(attributes or _get(body, "AlarmContributorAttributes"))


def _on_dynamodb_metric(alarm: Alarm, metric: _AlarmMetric, contributor: dict[str, object]) -> Alarm:
    dimensions = metric.dimensions | contributor
    # Reads of a stream are counted in ThrottledRequests too, and have nothing to do with the table's limits.
    is_throttle = metric.name in THROTTLE_METRICS and _get(dimensions, "Operation") != "GetRecords"
    return replace(
        alarm,
        kind="throttle" if is_throttle else "dynamodb",
        account=_first_valid(_ACCOUNT, _get(dimensions, "AWS.AccountId", "AccountId"), metric.account, alarm.account),
        table=_first_valid(TABLE_NAME, _get(dimensions, "TableName")),
        index=_first_valid(TABLE_NAME, _get(dimensions, "GlobalSecondaryIndexName")),
        metric=_first_valid(_METRIC_NAME, metric.name),
    )


def _on_other_metrics(alarm: Alarm, metrics: list[_AlarmMetric]) -> list[Alarm]:
    """An application's own metric may well count DynamoDB's errors, and have the table as a dimension."""
    own = [metric for metric in metrics if not metric.namespace.startswith("AWS/")]
    if metrics and not own:
        return [replace(alarm, kind="other")]
    dimensions = [pair for metric in own for pair in metric.dimensions.items()]
    tables = [_first_valid(TABLE_NAME, value) for name, value in dimensions if _TABLE_DIMENSION.search(name)]
    return [replace(alarm, table=table) for table in tables if table] or [alarm]


def _is_all_missing(reason: str) -> bool:
    return bool(_NO_DATA.search(reason)) and not _DATAPOINT_TIME.search(reason)


def _breach_start(state: _AlarmState, changed: datetime | None) -> datetime | None:
    data = _decode(state.reason_data, 0)[0] if isinstance(state.reason_data, str) else state.reason_data
    starts = [_moment(_get(data, "startDate"))]
    for parts in _DATAPOINT_TIME.findall(state.reason):
        day, month, year, hour, minute, second = map(int, parts)
        with suppress(ValueError):
            starts.append(datetime(2000 + year, month, day, hour, minute, second, tzinfo=UTC))
    plausible = (at for at in starts if at and (not changed or timedelta() <= changed - at <= _LONGEST_EVALUATION))
    return min(plausible, default=None)


def _metrics(definition: object) -> Iterator[_AlarmMetric]:
    """The single metric, the operands of metric math, or what a Metrics Insights query selects."""
    for query in (definition, *_items(_get(definition, "metrics"))):
        metric, account = _get(_get(query, "metricStat"), "metric") or query, _get(query, "accountId")
        if namespace := _text(_get(metric, "namespace")):
            name = _text(_get(metric, "metricName", "name"))
            yield _AlarmMetric(namespace, name, _dimensions(_get(metric, "dimensions")), account)
        elif sql := _SQL.match(_text(_get(query, "expression"))):
            yield _AlarmMetric(sql[2], sql[1], dict(_SQL_CONDITION.findall(sql.string)), account)


def _dimensions(value: object) -> dict[str, object]:
    """They come as a map, or as a list of names and values."""
    if isinstance(value, Mapping):
        return {_text(name): item for name, item in value.items()}
    return {_text(_get(pair, "name")): _get(pair, "value") for pair in _items(value)}


def _get(value: object, *keys: str) -> object:
    """The first of these fields that is set. AWS spells the same field with a capital or without."""
    if isinstance(value, Mapping):
        for key in keys:
            if found := value.get(key) or value.get(key[0].swapcase() + key[1:]):
                return found
    return None


def _items(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else []


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _first_valid(form: re.Pattern[str], *values: object) -> str | None:
    return next((value for value in values if isinstance(value, str) and form.fullmatch(value)), None)


def _moment(value: object) -> datetime | None:
    """boto3 gives a datetime, and some tools an epoch. CloudWatch's times are in UTC unless they say otherwise."""
    found = timestamp_at_start(str(value)) if isinstance(value, str | int | float | datetime) else None
    if not (found and found.at) or found.at.year == NO_YEAR:
        return None
    return found.at.astimezone(UTC) if found.at.tzinfo else found.at.replace(tzinfo=UTC)
