"""An answer as terminal text or Markdown."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from ddbdiag.dynamodb.limits import OPERATIONS, throttle_metric
from ddbdiag.explain.alarms import Alarm
from ddbdiag.explain.answer import Answer, ReasonSeen, describe_resource
from ddbdiag.explain.meanings import SIGNS
from ddbdiag.words import counted, listed

MAX_RESOURCES = 10
_LABEL_WIDTH = 9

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
    by_name = defaultdict(list)
    for reason in answer.reasons:
        by_name[reason.reason].append(reason)
    for same in by_name.values():
        yield from _reason_rows(same, diagnosed, quote)
    by_wording = defaultdict(list)
    for alarm in answer.alarms:
        by_wording[_alarm_title(alarm), _alarm_meaning(alarm)].append(alarm)
    for (title, meaning), alarms in by_wording.items():
        yield "", title
        yield from _where_rows([_alarm_place(alarm, quote) for alarm in alarms])
        yield "Meaning", meaning
    for sign in answer.signs:
        if sign.throttle == "yes" and _is_covered_by_a_reason(sign.id, answer):
            continue
        also = "Also in the text, and no throttle of a table: " * (answer.throttled and sign.throttle == "no")
        yield "", also + sign.title
        yield "Meaning", sign.meaning
        if sign.throttle == "yes" and not diagnosed:
            limits = SIGNS[sign.id].limits or (None,)
            metrics = listed([throttle_metric(operation, limit) for limit in limits for operation in OPERATIONS])
            yield "Metric", f"{metrics}, on {'' if SIGNS[sign.id].index_only else 'the table and '}each index"
    if answer.how_to_log_reasons:
        yield "", "To have the next error name the table and the limit"
        for advice in answer.how_to_log_reasons:
            yield "Log", advice
        yield "Note", "This needs a recent SDK, and DynamoDB sends no reason for some on-demand reads."
    if answer.shows in ("something-else", "nothing") and not diagnosed:
        yield "Note", "Retries can hide throttling from a log. `ddbdiag diagnose` reads the metrics."


def _is_covered_by_a_reason(sign: str, answer: Answer) -> bool:
    """Whether a reason accounts for this message. The reason is the more exact, and the message may mislead."""
    return any(SIGNS[sign].fits(seen.reason) for seen in answer.reasons)


def _reason_rows(same: list[ReasonSeen], diagnosed: bool, quote: str) -> Iterator[Row]:
    first = same[0]
    yield "", first.reason
    yield from _where_rows(
        [f"{quote}{it.resource}{quote}{_account(it.account)} ({counted(it.count, 'time')})" for it in same]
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
        return "It names no DynamoDB table or metric, so only DynamoDB's metrics can say whether it was throttling."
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
