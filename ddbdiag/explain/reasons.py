"""Finds throttling reasons, and the table or index that goes with each."""

import re
from itertools import pairwise
from typing import NamedTuple

from ddbdiag.config import REGION
from ddbdiag.dynamodb.limits import REASONS
from ddbdiag.explain.passage import Passage, letters
from ddbdiag.explain.source_code import is_source_code

_KNOWN = {name.lower(): name for name in REASONS}
# AWS may add reasons, so any limit's name is accepted, but not one that runs on into the next reason.
_REASON = re.compile(r"(?:table|index)(?:read|write)(?:(?!table|index)[a-z]){3,40}?exceeded(?!exception)")
_LONGER_NAME = re.compile(r"[-_]?[a-z0-9]")
_ARN = re.compile(r"arn:aws[a-z-]{0,12}:dynamodb:(?:([a-z0-9-]{0,30}):(?:([^:\"']{0,24}):table\\*/)?)?")
_PATH = re.compile(r"(?:[\w.-]|\\*/){0,520}")
_OPENING_QUOTE = re.compile(r"\\*([\"'`])(?:\\*\1)?$")
_STILL_OPEN = re.compile(r"(?:[(\[{]|(?<=[\s:=,\\])[\"'](?![,\s]))(?=[^()\[\]{}\"']*$)")
_CUT_MARK = re.compile(r"\s*[(\[<]?\s*(?:\.\.\.|truncated|snip|\+?\d+ (?:more|bytes|char))")
_NEW_RECORD = re.compile(r"[\w.-]*[:=]|\d{4}[-/]\d\d[-/]\d\d")
_SENTENCE_GOES_ON = re.compile(r":? [A-Za-z][^\"'`]*[\"'`]")
_NEXT_ENTRY = re.compile(r"[{}]|- re|></|> *, *#<")
_CLOSERS = (")", "]", "}", " }", "</")
_INLINE_CLOSERS = (*_CLOSERS, ",", '"')
_LOOK_BACK_CHARS = 160
_MAX_CHARS_BETWEEN = 300
_MAX_LETTERS_BETWEEN = 60
_MAX_ERROR_CHARS = 900


class CitedReason(NamedTuple):
    """A reason as the text gives it. A part that is absent or cut off is None."""

    reason: str
    table: str | None = None
    index_name: str | None = None
    region: str | None = None
    account: str | None = None


class _ReasonOrArn(NamedTuple):
    """A reason alone, or an ARN with an empty reason."""

    start: int
    end: int
    cited: CitedReason


def find_reasons(passage: Passage) -> list[tuple[int, CitedReason]]:
    """Each reason, after the number of its line."""
    reasons = [
        _ReasonOrArn(*match.span(), CitedReason(_KNOWN.get(match[0], passage.text[match.start() : match.end()])))
        for match in _REASON.finditer(passage.lower)
        if passage.is_break(match.end()) or not _LONGER_NAME.match(passage.lower, match.end())
    ]
    if not reasons:
        return []
    arns = [arn for match in _ARN.finditer(passage.lower) if (arn := _read_arn(passage, match))]
    resources = _pair_with_arns(passage, sorted(reasons + arns))
    found = [token for reason in reasons if (token := _with_resource(passage, reason, resources.get(reason.start)))]
    return [
        (passage.line_at(token.start), token.cited)
        for at, token in enumerate(found)
        if not _is_partial_copy(token, found[max(0, at - 4) : at + 5])
    ]


def _with_resource(passage: Passage, token: _ReasonOrArn, resource: CitedReason | None) -> _ReasonOrArn | None:
    """None if it may be no reason: one that ddbdiag does not know needs an ARN, and a line that does not break it."""
    start, end, cited = token
    if not resource:
        return token if cited.reason in REASONS and not is_source_code(passage, start, end) else None
    is_reason = cited.reason in REASONS or end <= passage.line_end(start)
    return _ReasonOrArn(start, end, resource._replace(reason=cited.reason)) if is_reason else None


def _is_partial_copy(token: _ReasonOrArn, neighbours: list[_ReasonOrArn]) -> bool:
    """Whether this is a summary or a shortened copy of a reason that the same error also gives in full."""
    cited = token.cited
    if cited.table and (cited.index_name or cited.reason.startswith("Table")):
        return False
    return any(
        other.cited != cited
        and abs(other.start - token.start) < _MAX_ERROR_CHARS
        and all(part in (None, fuller) for part, fuller in zip(cited, other.cited, strict=True))
        for other in neighbours
    )


def _pair_with_arns(passage: Passage, tokens: list[_ReasonOrArn]) -> dict[int, CitedReason]:
    """The ARN for the reason at each position. They come in either order, so the closest pairs are made first."""
    candidates = []
    for left, right in pairwise(tokens):
        if bool(left.cited.reason) == bool(right.cited.reason) or right.start - left.end > _MAX_CHARS_BETWEEN:
            continue
        reason, arn = (left, right) if left.cited.reason else (right, left)
        gap = passage.lower[left.end : right.start]
        apart = bool(_NEXT_ENTRY.search(gap))
        lines_apart = passage.line_at(right.start) - passage.line_at(left.end - 1)
        unlabelled = "resource" not in passage.lower[max(0, arn.start - 48) : arn.start]
        if (apart or lines_apart) and len(letters(gap)) > _MAX_LETTERS_BETWEEN // (4 if unlabelled else 1):
            continue
        candidates.append((apart, ")" in gap, unlabelled, lines_apart, left.start, reason.start, arn))
    resources: dict[int, CitedReason] = {}
    taken = set()
    for *_, position, arn in sorted(candidates):
        if position not in resources and arn.start not in taken:
            resources[position] = arn.cited
            taken.add(arn.start)
    return resources


def _read_arn(passage: Passage, head: re.Match[str]) -> _ReasonOrArn | None:
    region = head[1] if REGION.fullmatch(head[1] or "") else None
    if head[2] is None:
        return _ReasonOrArn(*head.span(), CitedReason("", region=region))
    end, whole = _end_of_path(passage, head)
    path, *elided = passage.text[head.end() : end].replace("\\", "").split("...")
    parts = path.split("/")
    if elided or not whole:
        parts.pop()
    table, kind, index = [*parts, "", "", ""][:3]
    if kind not in ("", "index"):
        return None
    account = head[2] if len(head[2]) == 12 and head[2].isdigit() else None
    return _ReasonOrArn(head.start(), end, CitedReason("", table or None, index or None, region, account))


def _end_of_path(passage: Passage, head: re.Match[str]) -> tuple[int, bool]:
    """Where the ARN ends, and whether its last name is whole. The end of a line may be a wrap, a cut or the end."""
    text, start = passage.text, head.start()
    path = _PATH.match(text, head.end())
    assert path  # it matches the empty string
    end, line_end = path.end(), passage.line_end(head.end() - 1)
    quote = _OPENING_QUOTE.search(text, max(0, start - 16), start)
    if quote and not (end < line_end and _SENTENCE_GOES_ON.match(text, end, line_end)):
        after = end + len(quote[0])
        opens_another = end >= line_end and text[after : after + 1].isalnum() and not passage.is_break(after)
        whole = text.startswith(quote[0], end) and not opens_another
        return (end if whole else min(end, line_end)), whole
    end, whole = _end_after_wraps(passage, start, end, line_end) if line_end <= end else (end, True)
    if not whole or text.endswith(("..", "-"), 0, end) or _CUT_MARK.match(passage.lower, end):
        return end, False
    return end - text.endswith(".", 0, end), True  # less the full stop of a sentence


def _end_after_wraps(passage: Passage, start: int, end: int, line_end: int) -> tuple[int, bool]:
    """The same for an ARN without quotes that reaches the end of its line."""
    opener = _STILL_OPEN.search(passage.text, max(0, start - _LOOK_BACK_CHARS), start)
    inline = opener is not None and not passage.is_break(opener.end())
    if passage.text.startswith(_INLINE_CLOSERS if inline else _CLOSERS, end):
        return end, True
    while line_end < end and _is_wrap(passage, line_end, inline):
        line_end = passage.line_end(line_end)
    if end < line_end:
        return end, True
    return line_end, not inline or (line_end < len(passage.text) and passage.fills_width(line_end - 1))


def _is_wrap(passage: Passage, position: int, inline: bool) -> bool:
    """Whether a name goes on in the next line, where no closing bracket shows that it does."""
    if _NEW_RECORD.match(passage.text, position, passage.line_end(position)):
        return False
    return (not inline and passage.text[position - 1] in "/-") or passage.fills_width(position - 1)
