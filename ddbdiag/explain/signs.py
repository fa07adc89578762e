"""Finds messages and error codes, and works out whose they are. meanings.py has the words for each id."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal

from ddbdiag.explain.meanings import SDKS, SIGNS
from ddbdiag.explain.passage import Passage, letters
from ddbdiag.explain.source_code import is_source_code

# "items" is a call that reads or writes items. "query" is a Query or Scan, which other services have too.
Owner = Literal["items", "query", "dynamodb", "control-plane", "streams", "kinesis", "other-service"]

_PHRASES = {phrase.lower(): name for name, sign in SIGNS.items() for phrase in sign.phrases}
_NAMES = {phrase: name for phrase, name in _PHRASES.items() if " " not in phrase}
_MESSAGES = {letters(phrase): name for phrase, name in _PHRASES.items() if " " in phrase}
_LONGEST_MESSAGE = max(map(len, _MESSAGES))
_OWN_MESSAGES = [message for message, name in _MESSAGES.items() if SIGNS[name].throttle == "yes"]
_SDK_PHRASES = {letters(phrase.lower()): name for name, sdk in SDKS.items() for phrase in sdk.phrases}
# Codes that other services, or DynamoDB's other APIs, use too, each with what must or may follow it.
CODES = {
    # With Read or Write in front it is a reason or a metric.
    "provisionedthroughputexceeded": r"(?<!readprovisionedthroughputexceeded)(?<!writeprovisionedthroughputexceeded)"
    r"(?:exception)?",
    "throttlingexception": "",
    "throttlingerror": "",
    "requestlimitexceeded": "(?:exception)?",
    "limitexceededexception": "(?<!sizelimitexceededexception)",
    "rate exceeded": "",
    "rate of requests exceeds": "",
    "retry quota exceeded": "",
}
_CODE = re.compile("|".join(code.replace(" ", " ?") + rest for code, rest in CODES.items()))
_CODES_THAT_ARE_MESSAGES = ("rate", "retry")
_COUNTER = re.compile(r"""[\w.]{0,30}["']?\s?[:=]?\s?0(?![\w:.-])|[._]?(?:count|total|alarm|metric|rate\b)""")
# Patterns that each begin with fixed letters are several times faster than one with alternatives.
_SERVICE = [
    re.compile(pattern)
    for pattern in (
        r"operationerror(\w+):",
        r"service(?:[:=](\w+)[,;]?status|s\.([\w.]+?)\.model\.|name\W+(\w+)\W+sdkhttp)",
        r"aws(?:::(\w+)::errors|-sdk/client-([\w-]+)|_sdk_(\w+))",
        r"amazon\.(\w+)\.(?:model\.|amazon)",
        r"https://([\w.-]+)\.[a-z]{2}-[a-z-]+\d\.amazonaws\.com",
        r"com\.amazon(?:aws\.(\w+)\.v\d+#|\.(dax)\.)",
        r"eventsource\W+([\w-]+)\.amazonaws",
    )
]
_ITEM_ERROR = re.compile(r"(?:cancellation|throttling)_?reasons|transactioncancel")
_OPERATION = [
    re.compile(pattern)
    for pattern in (r"callingthe(\w+?)operation", r"operationerror\w+:(\w+),", r"errorexecuting\W+(\w+)")
]
_ITEM_CALL = re.compile(r"(?:get|put|update|delete|write)_?item|batchexecutestatement")
_SHARED_CALLS = ("query", "scan", "executestatement", "executetransaction")
_STREAM_CALLS = ("getrecords", "getsharditerator", "describestream", "liststreams")
_CONTROL_CALL = re.compile(
    r"(?:describe|create|update|delete|list|restore)_?(?:global)?(?:table|backup|timetolive|continuous|limits|tags)"
    r"|tagresource|control ?plane"
)
_STREAMS = re.compile(r"dynamodb\W?streams|streams\.dynamodb|:table/[\w.-]+/stream/")
_KINESIS = re.compile(r"rateexceededfor(?:shard|stream)|shardid-\d|rateforthestreamistoohigh")
_OTHER_MESSAGE = re.compile(r"provisionedrateexceeded|toomanyrequestsexception")
_OTHER_NAME = re.compile(r"rekognition|textract|firehose|bedrock|timestream|\bdax\b|\bec2\b")
_DDB = re.compile(r"(?<![a-z0-9-])ddb(?!diag|[0-9])")
_LINE_CHARS = 400
_MESSAGE_CHARS = 70
_ERROR_DISTANCES = (180, 700)


def find_codes(passage: Passage) -> Iterator[tuple[int, str]]:
    """The sign that each shared code stands for, after the number of its line."""
    for match in _CODE.finditer(passage.lower):
        start, end = match.span()
        line_end = min(passage.line_end(end - 1), end + _LINE_CHARS)
        line = passage.line_before(start, _LINE_CHARS).lower() + passage.lower[start:line_end]
        if sign := _sign_of(passage, match, line):
            yield passage.line_at(start), sign


def find_phrases(passage: Passage) -> Iterator[tuple[int, str]]:
    """The messages and codes that are beyond doubt, each after the number of its line."""
    for start, sign in _occurrences(_NAMES, passage.lower):
        is_code = SIGNS[sign].throttle == "no" and is_source_code(passage, start, start)
        yield passage.line_at(start), "mention" if is_code else sign
    bodies = letters(passage.lower_bodies).split("\n")
    whole_lines = letters("\n".join(passage.whole_lines)).split("\n")
    # A message may run on in the next line, or begin in what was taken for its own line's prefix.
    with_prefixes = [
        whole[: len(whole) - len(body) + _LONGEST_MESSAGE] + " " if whole != body else ""
        for whole, body in zip(whole_lines, bodies, strict=True)
    ]
    for lines in (bodies, with_prefixes):
        text, ends = "".join(lines), list(accumulate(map(len, lines)))
        for start, sign in _occurrences(_MESSAGES, text):
            yield bisect_right(ends, start), sign


def find_sdks(passage: Passage, already_found: set[str]) -> set[str]:
    text = letters("".join(passage.whole_lines))
    return {name for phrase, name in _SDK_PHRASES.items() if name not in already_found and phrase in text}


def owner_of(line: str) -> Owner | None:
    """Whose error a lower-case line reports, if the line itself says."""
    return declared_owner(line) or _named_owner(line)


def _occurrences(signs: dict[str, str], text: str) -> Iterator[tuple[int, str]]:
    """The position and the sign of each of these phrases in the text."""
    for phrase in filter(text.__contains__, signs):
        start = -1
        while (start := text.find(phrase, start + 1)) >= 0:
            yield start, signs[phrase]


def _sign_of(passage: Passage, match: re.Match[str], line: str) -> str | None:
    """The line that holds a code decides whose it is. If it does not say, the nearest lines of the error do."""
    lower, (start, end) = passage.lower, match.span()
    code = match[0].replace(" ", "")
    if _has_own_message(line):
        return None
    if _COUNTER.match(lower, end, passage.line_end(end - 1)) or is_source_code(passage, start, end):
        return "mention"
    owner = owner_of(line)
    if owner is None:
        for distance in _ERROR_DISTANCES:
            error = _same_error(passage, match, distance)
            if _has_own_message(error):
                # As it would be without that message, so that a busy log need not read such lines in context.
                return "provisioned-code" if code.startswith("provisioned") else None
            if owner := declared_owner(error):
                break
    elif owner in ("dynamodb", "query") and not code.startswith("provisioned"):
        owner = declared_owner(_same_error(passage, match, _ERROR_DISTANCES[0], repeats=False)) or owner
    generic = "rateexceeded" in lower[start : end + _MESSAGE_CHARS].replace(" ", "")
    return _sign_for_owner(code, owner, generic)


def _has_own_message(text: str) -> bool:
    return any(map(letters(text).__contains__, _OWN_MESSAGES))


def _same_error(passage: Passage, match: re.Match[str], distance: int, repeats: bool = True) -> str:
    """The text around a code, short of any line that has a different code and so is another error.

    One error often gives its code several times. Without `repeats`, a line with the same code is another error too.
    """
    first, last = max(0, match.start() - distance), match.end() + distance
    own = passage.line_at(match.start())
    if not match[0].startswith(_CODES_THAT_ARE_MESSAGES):
        for other in _CODE.finditer(passage.lower, first, last):
            same = repeats and other[0][:9] == match[0][:9]
            if same or other[0].startswith(_CODES_THAT_ARE_MESSAGES) or passage.line_at(other.start()) == own:
                continue
            if other.start() > match.start():
                return passage.lower[first : max(passage.line_start(other.start()), match.end())]
            first = min(passage.line_end(other.end() - 1), match.start())
    return passage.lower[first:last]


def declared_owner(text: str) -> Owner | None:
    """Whose error this is, by the service, call or message that an SDK prints with it."""
    text = text.replace(" ", "")
    service, call = _first_name(_SERVICE, text), _first_name(_OPERATION, text)
    if "stream" in text and _STREAMS.search(text):
        return "streams"
    if "kinesis" in service or _KINESIS.search(text) or call.startswith("putrecord"):
        return "kinesis"
    if (service and "dynamo" not in service) or _OTHER_MESSAGE.search(text):
        return "other-service"
    if call in _STREAM_CALLS:
        return "streams"
    return "items" if _ITEM_ERROR.search(text) else _owner_of_call(call, is_dynamodb=bool(service))


def _owner_of_call(call: str, is_dynamodb: bool) -> Owner | None:
    if not call:
        return None
    if call in _SHARED_CALLS:
        return "items" if is_dynamodb else "query"
    if _ITEM_CALL.search(call):
        return "items"
    return "control-plane" if is_dynamodb or _CONTROL_CALL.match(call) else "other-service"


def _first_name(patterns: list[re.Pattern[str]], text: str) -> str:
    found = min(filter(None, [pattern.search(text) for pattern in patterns]), key=re.Match.start, default=None)
    return found[found.lastindex or 0] if found else ""


def _named_owner(line: str) -> Owner | None:
    """Whose error this is, by names that could also stand in an unrelated line."""
    if _ITEM_CALL.search(line):
        return "items"
    if _CONTROL_CALL.search(line):
        return "control-plane"
    if "dynamo" in line or _DDB.search(line):
        return "items" if re.search(r"\b(?:query|scan)\b", line) else "dynamodb"
    if "kinesis" in line or "putrecord" in line:
        return "kinesis"
    return "other-service" if _OTHER_NAME.search(line) or "request limit exceeded." in line else None


def _sign_for_owner(code: str, owner: Owner | None, generic: bool) -> str | None:
    """`generic` is the message "Rate exceeded", which DynamoDB does not send for capacity."""
    if owner in ("kinesis", "streams", "other-service"):
        return owner
    if code == "retryquotaexceeded":
        return "retry-budget"
    if code == "limitexceededexception":
        return "control-limit" if owner else None
    if owner == "control-plane":
        return owner
    if code.startswith("provisioned"):
        return "kinesis" if generic and owner is None else "provisioned-code"
    if code == "rateofrequestsexceeds":
        return "generic-message"
    if owner == "items" or (owner in ("dynamodb", "query") and not generic):
        return "quota-message" if code.startswith("requestlimit") else "throttling-code"
    return "unattributed"
