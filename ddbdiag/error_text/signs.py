"""Finds messages and error codes, and works out whose they are. meanings.py has the words for each id."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ddbdiag.error_text.meanings import SIGNS
from ddbdiag.error_text.passage import Passage, letters
from ddbdiag.error_text.source_code import is_source_code

_PHRASES = {letters(phrase.lower()): name for name, sign in SIGNS.items() for phrase in sign.phrases}
_OWN_MESSAGE = re.compile("|".join(phrase for phrase, name in _PHRASES.items() if SIGNS[name].throttle == "yes"))
# Codes that other services, or DynamoDB's other APIs, use too. With Read or Write in front it is a reason or a metric.
_CODE = re.compile(
    r"provisionedthroughputexceeded(?<!readprovisionedthroughputexceeded)(?<!writeprovisionedthroughputexceeded)"
    r"(?:exception)?|throttling(?:exception|error)|requestlimitexceeded(?:exception)?"
    r"|limitexceededexception(?<!sizelimitexceededexception)"
    r"|rate ?exceeded|rate ?of ?requests ?exceeds|retry ?quota ?exceeded|unprocessed(?:items|keys)"
)
_MESSAGES = ("rate", "retry")
_COUNTER = re.compile(r"""[\w.]{0,30}["']?\s?[:=]?\s?0(?![\w:.-])|[._]?(?:count|total|alarm|metric|rate\b)""")
_SOME_ITEMS = re.compile(r"""[\\"'\s]*(?:[:=]|=>)\s*(?:\{|map\[)[\\"'\s]*[\w.-]{3}""")
_SERVICE = re.compile(
    r"operationerror(\w+):|service[:=](\w+)[,;]?status|services\.([\w.]+?)\.model\.|aws::(\w+)::errors"
    r"|amazon\.(\w+)\.(?:model\.|amazon)|@aws-sdk/client-([\w-]+)|servicename\W+(\w+)\W+sdkhttp|aws_sdk_(\w+)"
    r"|https://([\w.-]+)\.[a-z]{2}-[a-z-]+\d\.amazonaws\.com|com\.amazonaws\.(\w+)\.v\d+#"
    r"|eventsource\W+([\w-]+)\.amazonaws|com\.amazon\.(dax)\."
)
_ITEM_ERROR = re.compile(r"(?:cancellation|throttling)_?reasons|transactioncancel")
_OPERATION = re.compile(r"callingthe(\w+?)operation|operationerror\w+:(\w+),|errorexecuting\W+(\w+)")
_ITEM_CALL = re.compile(r"(?:get|put|update|delete|write)_?item|batchexecutestatement")
_SHARED_CALLS = ("query", "scan", "executestatement", "executetransaction")
_CONTROL_CALL = re.compile(
    r"(?:describe|create|update|delete|list|restore)_?(?:global)?(?:table|backup|timetolive|continuous|limits|tags)"
    r"|tagresource|control ?plane"
)
_STREAMS = re.compile(r"dynamodb\W?streams|streams\.dynamodb|:table/[\w.-]+/stream/")
_KINESIS = re.compile(r"rateexceededfor(?:shard|stream)|shardid-\d|rateforthestreamistoohigh")
_OTHER_MESSAGE = re.compile(r"provisionedrateexceeded|toomanyrequestsexception")
_OTHER_NAME = re.compile(r"rekognition|textract|firehose|bedrock|timestream|\bdax\b|\bec2\b")
_WORDS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))
_ALIKE = 4
_LINE_CHARS = 400
_MESSAGE_CHARS = 70
_ERROR_DISTANCES = (180, 700)


def find_signs(passage: Passage) -> Iterator[str]:
    """The id that each shared code stands for."""
    # A log repeats its errors, so a line that has been judged alike a few times is not judged again.
    judged: dict[tuple[str | bytes, ...], list[str | None]] = defaultdict(list)
    for match in _CODE.finditer(passage.lower):
        start, end = match.span()
        if match[0].startswith("unprocessed"):
            if _SOME_ITEMS.match(passage.lower, end):
                yield "unprocessed"
            continue
        line_end = min(passage.line_end(end - 1), end + _LINE_CHARS)
        line = passage.line_before(start, _LINE_CHARS).lower() + passage.lower[start:line_end]
        words = line.encode().translate(_WORDS).split()
        signs = judged[match[0], *filter(bytes.isalpha, words)]
        if len(signs) < _ALIKE or len(set(signs[-_ALIKE:])) > 1:
            signs.append(_sign_of(passage, match, line))
        if signs[-1]:
            yield signs[-1]


def find_phrases(text: str) -> set[str]:
    """The ids of the messages that are beyond doubt, in text reduced to its letters."""
    return {name for phrase, name in _PHRASES.items() if phrase in text}


def _sign_of(passage: Passage, match: re.Match[str], line: str) -> str | None:
    """The line that holds a code decides whose it is. If it does not say, the nearest lines of the error do."""
    lower, (start, end) = passage.lower, match.span()
    code = match[0].replace(" ", "")
    if _OWN_MESSAGE.search(letters(line)):
        return None
    if _COUNTER.match(lower, end, passage.line_end(end - 1)) or is_source_code(passage, start, end):
        return "mention"
    owner = _declared_owner(line) or _named_owner(line)
    if owner is None:
        for distance in _ERROR_DISTANCES:
            error = _same_error(passage, match, distance)
            if _OWN_MESSAGE.search(letters(error)):
                return None
            if owner := _declared_owner(error):
                break
    elif owner in ("dynamodb", "query") and not code.startswith("provisioned"):
        owner = _declared_owner(_same_error(passage, match, _ERROR_DISTANCES[0], repeats=False)) or owner
    generic = "rateexceeded" in lower[start : end + _MESSAGE_CHARS].replace(" ", "")
    return _sign_for_owner(code, owner, generic)


def _same_error(passage: Passage, match: re.Match[str], distance: int, repeats: bool = True) -> str:
    """The text around a code, short of any line that has a different code and so is another error.

    One error often gives its code several times. Without `repeats`, a line with the same code is another error too.
    """
    first, last = max(0, match.start() - distance), match.end() + distance
    own = passage.line_at(match.start())
    if not match[0].startswith(_MESSAGES):
        for other in _CODE.finditer(passage.lower, first, last):
            same = repeats and other[0][:9] == match[0][:9]
            if same or other[0].startswith(_MESSAGES) or passage.line_at(other.start()) == own:
                continue
            if other.start() > match.start():
                return passage.lower[first : max(passage.line_start(other.start()), match.end())]
            first = min(passage.line_end(other.end() - 1), match.start())
    return passage.lower[first:last]


def _declared_owner(text: str) -> str | None:
    """Whose error this is, by the service, call or message that an SDK prints with it."""
    text = text.replace(" ", "")
    service = found[found.lastindex or 0] if (found := _SERVICE.search(text)) else ""
    call = found[found.lastindex or 0] if (found := _OPERATION.search(text)) else ""
    if _STREAMS.search(text):
        return "streams"
    if "kinesis" in service or _KINESIS.search(text) or call.startswith("putrecord"):
        return "kinesis"
    if (service and "dynamo" not in service) or _OTHER_MESSAGE.search(text):
        return "other-service"
    if call in ("getrecords", "getsharditerator", "describestream", "liststreams"):
        return "streams"
    if _ITEM_CALL.search(call) or (service and call in _SHARED_CALLS) or _ITEM_ERROR.search(text):
        return "items"
    if call in _SHARED_CALLS:
        return "query"
    if call:
        return "control-plane" if service or _CONTROL_CALL.match(call) else "other-service"
    return None


def _named_owner(line: str) -> str | None:
    """Whose error this is, by names that could also stand in an unrelated line."""
    if _ITEM_CALL.search(line):
        return "items"
    if _CONTROL_CALL.search(line):
        return "control-plane"
    if "dynamo" in line:
        return "items" if re.search(r"\b(?:query|scan)\b", line) else "dynamodb"
    if "kinesis" in line or "putrecord" in line:
        return "kinesis"
    return "other-service" if _OTHER_NAME.search(line) or "request limit exceeded." in line else None


def _sign_for_owner(code: str, owner: str | None, generic: bool) -> str | None:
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
