"""An answer as terminal text or Markdown."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from datetime import datetime
from typing import TypeVar

from ddbdiag.dynamodb.limits import OPERATIONS, throttle_metric
from ddbdiag.explain.alarms import Alarm
from ddbdiag.explain.answer import Answer, ReasonSeen, SignSeen, describe_resource
from ddbdiag.explain.meanings import SIGNS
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
        yield from _where_rows([_alarm_place(alarm, quote) for alarm in alarms])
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
    for caveat in answer.caveats:
        yield "Note", caveat
    if answer.how_to_log_reasons:
        yield "", "To have the next error name the table and the limit"
        for advice in answer.how_to_log_reasons:
            yield "Log", advice
        yield "Note", "This needs a recent SDK, and DynamoDB sends no reason for some on-demand reads."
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
    yield from _where_rows(
        [
            f"{quote}{seen.resource}{quote}{_account(seen.account)} ({counted(seen.count, 'time')} in the text)"
            for seen in same
        ]
    )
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
    if alarm.kind == "other":
        return "It says nothing about DynamoDB, though throttling can cause errors and delays in the callers."
    if alarm.kind == "unknown":
        return "It is not on one of DynamoDB's metrics, and only those can say whether it was throttling."
    if alarm.kind == "dynamodb":
        return "This metric does not count a table's throttles. The table may have been throttled as well."
    if alarm.shows_throttling:
        return "DynamoDB refused requests. The alarm does not say why: the table's other metrics and its settings do."
    if alarm.on_absence:
        return "Missing or low values set it off, and those show no throttling. Check the alarm's definition."
    return "This does not show whether requests were throttled earlier, or too few of them to set the alarm off."


def _alarm_place(alarm: Alarm, quote: str) -> str:
    if alarm.table:
        place = f"{quote}{describe_resource(alarm.table, alarm.index, alarm.region)}{quote}"
    else:
        place = "no table is named" + (f"; in {alarm.region}" if alarm.region else "")
    return place + _account(alarm.account) + (f" (from {_moment(alarm.at)})" if alarm.at else "")


def _account(account: str | None) -> str:
    return f", account {account}" if account else ""


def _moment(at: datetime) -> str:
    """As the text gave it, so that the reader can find the line again."""
    return f"{at.day} {at:%b %Y %H:%M:%S %Z}".rstrip()
