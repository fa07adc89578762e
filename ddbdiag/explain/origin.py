"""Works out which service and which kind of call an error comes from. All text here is in lower case."""

import re
from typing import Literal

# "items" is a call that reads or writes items. "query" is a Query or Scan, which other services have too.
Origin = Literal["items", "query", "dynamodb", "control-plane", "streams", "kinesis", "other-service"]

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


def origin_of(line: str) -> Origin | None:
    """Whose error a line reports, if the line itself says."""
    return declared_origin(line) or _named_origin(line)


def declared_origin(text: str) -> Origin | None:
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
    return "items" if _ITEM_ERROR.search(text) else _origin_of_call(call, is_dynamodb=bool(service))


def _origin_of_call(call: str, is_dynamodb: bool) -> Origin | None:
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


def _named_origin(line: str) -> Origin | None:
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
