"""Finds what has no fixed wording: partial batches, timeouts, server errors and a library's own words.

None proves a throttle, so a false one costs only a look at the metrics. It would also widen the errors' times, so
settings, counts of zero and denials are left out.
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from itertools import accumulate, takewhile

from ddbdiag.explain.origin import declared_origin, origin_of
from ddbdiag.explain.passage import Passage
from ddbdiag.explain.source_code import is_code_before_name

_NEAR_CHARS = 400
_MAX_FRAMES = 200

_NOTHING_LEFT = r"""[a-z_ ]{0,6}+[\\"' ]*+(?:=>|[:=]) ?(?:\{\}|\[\]|map\[\]|0\b|null|none)"""
UNPROCESSED = re.compile(rf"unprocessed(?!{_NOTHING_LEFT})[ _]?(items?|keys?)?(?:[ _]?count)?")
_SOME_AFTER = re.compile(r"""[\\"'\s]*(?:=>|[:=])\s*(?:(?:\[?\{|map\[)[\\"'\s]*[\w.-]{3}|[1-9])""")
_SOME_BEFORE = re.compile(r"(?:(?<![\w:.-])[1-9]\d*|retrying|resending|resubmitting|returned|still ha\w+) $")
_BATCH = re.compile(r"batch.?(?:write|get)|dynamo")

_IS_SET_TO = r"""[\\"']*\s?[:=]\s?[\\"']*[\d{]"""
TIMEOUT = re.compile(rf"time(?:d[ _-]?out|out(?![a-z_]*+{_IS_SET_TO})(?:exception|error)?(?![a-z]))")
_DEADLINE = re.compile(r"deadline.?exceeded")
_SERVER_ERROR = re.compile(
    r"internal ?(?:server ?error|failure)|service ?unavailable"
    r"|(?:status[ _]?code\W{1,5}|(?:status|http|failed with|returned a) )50[03]\b|returned 50[03][:,]"
)
# Each stem, and what must follow it.
_THROTTLE_STEMS = {
    "throttl": rf"(?!(?:e|ing){_IS_SET_TO})(?:ed|ing|es?)(?:exception|error|_?count|\b(?! ?events))",
    "exceed": "(?<![a-z]exceed)(?:ed|s|ing)",
    "rate.limit(?:ed|ing)": "",
}
_THROTTLE_WORDS = [re.compile(stem + rest) for stem, rest in _THROTTLE_STEMS.items()]
SYMPTOM_PATTERNS = (*_THROTTLE_STEMS, _DEADLINE.pattern, _SERVER_ERROR.pattern)
_WHAT_IS_EXCEEDED = re.compile(r"throughput|capacity|retr[yi]|attempts|\b[rw]cus?\b")
_NAMES_A_TABLE = re.compile(r"\btables?\b|table_?name|\bgsi\b|provisioned.?throughput|max_retry_attempts")
_FAILURE = re.compile(r"timed|error|exception|fail|warn|exceeded")
_JAVA_FRAME = re.compile(r"(?:^|\s)at [\w$.<>/]+[ (]")

_INSIDE_FRAME = re.compile(r'(?:^|\s)at (?:\S+ \()?\S*[./]\S*$|file "')
_DENIED_BEFORE = re.compile(r"(?:\b(?:no|not|never|zero|without|avoid|prevent|if)|n't|(?<![\w:.])0) (?:\w+ ){0,2}$")
_DENIED_AFTER = re.compile(
    r"""(?: (?:requests|reads|writes))?[\\"']*\s?[:=]\s?[\\"']*(?:0(?![\w:.])|false|null|none)"""
    r"|(?: \w+)?(?: is)?:? (?:enabled|disabled|configured|set to)"
)


def find_symptoms(passage: Passage, explained_lines: Collection[int]) -> Iterator[tuple[int, str]]:
    """The id of each sign, after the number of its line. A line that is explained has only its batches looked at."""
    yield from _partial_batches(passage)
    lines = ["" if number in explained_lines else line for number, line in enumerate(passage.whole_lines)]
    text, ends = "\n".join(lines), list(accumulate(len(line) + 1 for line in lines))
    for pattern in (*_THROTTLE_WORDS, TIMEOUT, _DEADLINE, _SERVER_ERROR):
        for match in pattern.finditer(text):
            line = bisect_right(ends, match.start())
            before = text[max(0, match.start() - _NEAR_CHARS) : match.start()].rpartition("\n")[2]
            after = text[match.end() : match.end() + _NEAR_CHARS].partition("\n")[0]
            # The SDKs' own frames have Timeout and Throttling in their names.
            if _DENIED_BEFORE.search(before[-60:]) or _DENIED_AFTER.match(after) or _INSIDE_FRAME.search(before):
                continue
            if pattern in _THROTTLE_WORDS:
                sign = _sign_of_words(before, match[0], after)
            else:
                sign = _sign_of_failure(match, before + match[0] + after, passage, line)
            if sign:
                yield line, "mention" if is_code_before_name(before) else sign


def _partial_batches(passage: Passage) -> Iterator[tuple[int, str]]:
    for match in UNPROCESSED.finditer(passage.lower):
        before = passage.line_before(match.start(), _NEAR_CHARS).lower()
        has_some = _SOME_AFTER.match(passage.lower, match.end()) or _SOME_BEFORE.search(before)
        if has_some and (match[1] or _BATCH.search(before)):
            yield passage.line_at(match.start()), "unprocessed"


def _sign_of_failure(match: re.Match[str], line: str, passage: Passage, number: int) -> str | None:
    if match.re is not _SERVER_ERROR:
        return "timeout" if _FAILURE.search(line) and _is_dynamodb_call(line, passage, number) else None
    # An application's own 500 may be the effect of a throttle, and must not be declared to be something else.
    is_from_sdk = match[0].isalpha() or declared_origin(line)
    return (
        "server-error" if (is_from_sdk or TIMEOUT.search(line)) and _is_dynamodb_call(line, passage, number) else None
    )


def _sign_of_words(before: str, word: str, after: str) -> str | None:
    line = before + word + after
    if word.startswith("exceed") and not _WHAT_IS_EXCEEDED.search(before[-60:] + after[:40]):
        return None
    if word.startswith("exceed") and _SERVER_ERROR.search(after) and declared_origin(line):  # why the retries ran out
        return None
    origin = origin_of(line)
    if origin in ("items", "dynamodb") or (origin in (None, "query") and _NAMES_A_TABLE.search(line)):
        return "library-message"
    # Somebody's request was throttled, so the text must not be declared to be about something else.
    return "mention" if word == "throttled" else None


def _is_dynamodb_call(line: str, passage: Passage, number: int) -> bool:
    """The line names the call, or else the stack trace does: below the line in Java, and above it in Python."""
    if origin := origin_of(line):
        return origin in ("items", "dynamodb")
    lines = passage.whole_lines
    frames = list(takewhile(_JAVA_FRAME.search, lines[number + 1 : number + _MAX_FRAMES]))
    for above in range(number - 1, max(-1, number - _MAX_FRAMES), -1):
        # A Python frame is a line that names the file, with up to two lines of source under it.
        if not any('file "' in near for near in lines[max(0, above - 2) : above + 1]):
            break
        frames.append(lines[above])
    return any(origin_of(frame) in ("items", "dynamodb") for frame in frames)
