"""An answer as terminal text or Markdown."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

from ddbdiag.dynamodb.limits import OPERATIONS, throttle_metric
from ddbdiag.error_text.answer import Answer, ReasonSeen
from ddbdiag.error_text.meanings import SIGNS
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
    by_name = defaultdict(list)
    for reason in answer.reasons:
        by_name[reason.reason].append(reason)
    for same in by_name.values():
        yield from _reason_rows(same, diagnosed, quote)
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
    if not (answer.reasons or answer.signs or diagnosed):
        yield "Note", "Retries can hide throttling from a log. `ddbdiag diagnose` reads the metrics."


def _is_covered_by_a_reason(sign: str, answer: Answer) -> bool:
    """Whether a reason accounts for this message. The reason is the more exact, and the message may mislead."""
    return any(SIGNS[sign].fits(seen.reason) for seen in answer.reasons)


def _reason_rows(same: list[ReasonSeen], diagnosed: bool, quote: str) -> Iterator[Row]:
    first = same[0]
    yield "", first.reason
    for reason in same[:MAX_RESOURCES]:
        account = f", account {reason.account}" if reason.account else ""
        yield "Where", f"{quote}{reason.resource}{quote}{account} ({counted(reason.count, 'time')})"
    if rest := same[MAX_RESOURCES:]:
        yield "Where", f"and {len(rest):,} more, which --format json lists"
    yield "Meaning", first.meaning
    if first.metric and not diagnosed:
        dimensions = "TableName and GlobalSecondaryIndexName" if first.reason.startswith("Index") else "TableName"
        yield "Metric", f"{first.metric} (Sum, in AWS/DynamoDB, by {dimensions})"
        for fix in first.fixes:
            yield "Do", fix
        yield "Avoid", first.avoid
