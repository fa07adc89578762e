"""An answer as terminal text or Markdown."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from datetime import datetime
from typing import TypeVar

from ddbdiag.dynamodb.limits import OPERATIONS, throttle_metric
from ddbdiag.explain.alarms import Alarm
from ddbdiag.explain.answer import Answer, ReasonSeen, SignSeen, describe_resource
from ddbdiag.explain.wording import SIGNS, WORDING
from ddbdiag.words import counted, listed

MAX_RESOURCES = 10
_LABEL_WIDTH = 9

Item = TypeVar("Item")
Row = tuple[str, str]  # a label and its text; the text of a row with no label is a heading


def as_text(answer: Answer, width: int, diagnosed: bool) -> str:
    """`diagnosed` leaves out the usual fixes, because ones that fit the metrics follow."""
    lines = [answer.summary]
    for label, text in _rows(answer, diagnosed, quote=""):
        if not label:
            lines += ["", text]
            continue
        lines += textwrap.wrap(
            text,
            width,
            initial_indent=label.ljust(_LABEL_WIDTH),
            subsequent_indent=" " * _LABEL_WIDTH,
            break_long_words=False,
            break_on_hyphens=False,
        )
    return "\n".join(lines)


def as_markdown(answer: Answer, diagnosed: bool) -> str:
    rows = _rows(answer, diagnosed, quote="`")
    lines = [f"- **{label}:** {text}" if label else f"\n### {text}\n" for label, text in rows]
    return "\n".join([f"## {answer.summary}", *lines])


def _rows(answer: Answer, diagnosed: bool, quote: str) -> Iterator[Row]:
    for warning in answer.warnings:
        yield "Warning", warning
    if answer.first_error_at and answer.last_error_at and (answer.reasons or answer.signs):
        yield "When", " to ".join(dict.fromkeys(map(_moment, (answer.first_error_at, answer.last_error_at))))
    for same in _grouped(answer.reasons, lambda seen: seen.reason):
        yield from _reason_rows(same, diagnosed, quote)
    for alarms in _grouped(answer.alarms, lambda alarm: (_alarm_title(alarm), _alarm_meaning(alarm))):
        yield "", _alarm_title(alarms[0])
        yield from _where_rows(
            [_place(one, quote) + (f" (from {_moment(one.at)})" if one.at else "") for one in alarms]
        )
        yield "Meaning", _alarm_meaning(alarms[0])
    for sign in answer.signs:
        yield from _sign_rows(sign, answer, diagnosed)
    yield from _closing_rows(answer, diagnosed)


def _grouped(items: list[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _closing_rows(answer: Answer, diagnosed: bool) -> Iterator[Row]:
    if answer.how_to_log_reasons:
        yield "", "To have the next error name the table and the limit"
        for advice in answer.how_to_log_reasons:
            yield "Log", advice
        yield "Log", "This needs a recent SDK, and DynamoDB sends no reason for some on-demand reads."
    for caveat in answer.caveats:
        yield "Note", caveat
    if answer.shows in ("something-else", "nothing") and not diagnosed:
        yield "Note", "Retries can hide throttling from a log. `ddbdiag diagnose` reads the metrics."


def _sign_rows(seen: SignSeen, answer: Answer, diagnosed: bool) -> Iterator[Row]:
    sign = SIGNS[seen.id]
    if sign.throttle == "yes" and any(sign.fits(reason.reason) for reason in answer.reasons):
        return  # the reason is the more exact, and the message may mislead
    is_aside = answer.throttled and sign.throttle == "no"
    yield "", f"Also in the text, and no throttle of a table: {sign.title}" if is_aside else sign.title
    yield "Meaning", sign.meaning
    if sign.throttle == "yes" and not diagnosed:
        metrics = [throttle_metric(operation, limit) for limit in sign.limits or [None] for operation in OPERATIONS]
        yield "Metric", f"{listed(metrics)}, on {'' if sign.index_only else 'the table and '}each index"


def _reason_rows(same: list[ReasonSeen], diagnosed: bool, quote: str) -> Iterator[Row]:
    first = same[0]
    yield "", first.reason
    yield from _where_rows([f"{_place(seen, quote)} ({counted(seen.count, 'time')} in the text)" for seen in same])
    yield "Meaning", first.meaning
    if first.metric and not diagnosed:
        dimensions = "TableName and GlobalSecondaryIndexName" if first.reason.startswith("Index") else "TableName"
        yield "Metric", f"{first.metric} (Sum, in AWS/DynamoDB, by {dimensions})"
        for fix in first.fixes:
            yield "Do", fix
        yield "Avoid", first.avoid


def _where_rows(places: list[str]) -> Iterator[Row]:
    for place in places[:MAX_RESOURCES]:
        yield "Where", place
    if rest := places[MAX_RESOURCES:]:
        yield "Where", f"and {len(rest):,} more, which --format json lists"


def _alarm_title(alarm: Alarm) -> str:
    state = {True: "fired", False: "is not firing", None: "does not give its state"}[alarm.firing]
    if alarm.kind == "unknown":
        return f"A composite alarm, or one on a custom metric, {state}"
    metric = "another service's metric" if alarm.kind == "other" else alarm.metric or "a DynamoDB metric"
    return f"An alarm on {metric} {state}"


def _alarm_meaning(alarm: Alarm) -> str:
    state = "fired" if alarm.shows_throttling else "on-absence" if alarm.on_absence else "quiet"
    return WORDING.alarms[state if alarm.kind == "throttle" else alarm.kind]


def _place(named: ReasonSeen | Alarm, quote: str) -> str:
    place = f"{quote}{describe_resource(named)}{quote}"
    if isinstance(named, Alarm) and not named.table:
        place = "no table is named" + (f"; in {named.region}" if named.region else "")
    return place + (f", account {named.account}" if named.account else "")


def _moment(at: datetime) -> str:
    """As the text gave it, so that the reader can find the line again."""
    return f"{at.day} {at:%b %Y %H:%M:%S %Z}".rstrip()
