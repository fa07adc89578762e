"""Finds messages and error codes, and works out whose they are. meanings.py has the words for each id."""

import re
from collections.abc import Iterator

from ddbdiag.explain.meanings import SIGNS
from ddbdiag.explain.passage import Passage, letters
from ddbdiag.explain.source_code import is_source_code

_PHRASES = {letters(phrase.lower()): name for name, sign in SIGNS.items() for phrase in sign.phrases}
_OWN_MESSAGE = re.compile("|".join(phrase for phrase, name in _PHRASES.items() if SIGNS[name].verdict == "yes"))
# Codes that other services, or DynamoDB's other APIs, use too. With Read or Write in front it is a reason or a metric.
_CODE = re.compile(
    r"provisionedthroughputexceeded(?<!readprovisionedthroughputexceeded)(?<!writeprovisionedthroughputexceeded)"
    r"(?:exception)?|throttling(?:exception|error)|requestlimitexceeded(?:exception)?|limitexceededexception"
    r"|rate ?exceeded|rate ?of ?requests ?exceeds|retry ?quota ?exceeded|unprocessed(?:items|keys)"
)
_COUNTER = re.compile(r"""[\w.]*["']?\s?[:=]?\s?0(?![\w:.-])|[._]?(?:count|total|alarm|metric|rate\b)""")
_SOME_ITEMS = re.compile(r"""[\\"'\s]*(?:[:=]|=>)\s*(?:\{|map\[)[\\"'\s]*[\w.-]{3}""")
_SERVICE = re.compile(
    r"operationerror(\w+):|service[:=](\w+)[,;]?status|services\.([\w.]+?)\.model\.|aws::(\w+)::errors"
    r"|amazon\.(\w+)\.(?:model\.|amazon)|@aws-sdk/client-([\w-]+)|servicename\W+(\w+)\W+sdkhttp|aws_sdk_(\w+)"
    r"|https://([\w.-]+)\.[a-z]{2}-[a-z-]+\d\.amazonaws\.com|com\.amazonaws\.(\w+)\.v\d+#"
)
_OPERATION = re.compile(r"callingthe(\w+?)operation|operationerror\w+:(\w+),|errorexecuting\W+(\w+)")
_ITEM_CALL = re.compile(r"(?:get|put|update|delete|write)_?item|batchexecutestatement|cancellationreasons")
_SHARED_CALLS = ("query", "scan", "executestatement", "executetransaction")
_CONTROL_CALL = re.compile(
    r"(?:describe|create|update|delete|list|restore)_?(?:global)?(?:table|backup|timetolive|continuous|limits|tags)"
    r"|tagresource|controlplane"
)
_STREAMS = re.compile(r"dynamodb\W?streams|streams\.dynamodb|:table/[\w.-]+/stream/")
_KINESIS = re.compile(r"rateexceededfor(?:shard|stream)|shardid-\d")
_OTHER_MESSAGE = re.compile(r"provisionedrateexceeded|slowdown|toomanytokens")
_OTHER_NAME = re.compile(r"rekognition|textract|firehose|bedrock|timestream|\bdax\b|\bec2\b")
_LINE_REACH = 400
_MESSAGE_REACH = 70
_ERROR_REACH = 700


def find_signs(passage: Passage) -> Iterator[str]:
    """The id of each message and code in the passage."""
    for match in _CODE.finditer(passage.lower):
        if sign := _sign_of(passage, match):
            yield sign


def find_phrases(text: str) -> set[str]:
    """The ids of the messages that are beyond doubt, in text reduced to its letters."""
    return {name for phrase, name in _PHRASES.items() if phrase in text}


def _sign_of(passage: Passage, match: re.Match[str]) -> str | None:
    """The line that holds a code decides whose it is. If it does not say, the nearest lines of the error do."""
    lower, (start, end) = passage.lower, match.span()
    code = match[0].replace(" ", "")
    if code.startswith("unprocessed"):
        return "unprocessed" if _SOME_ITEMS.match(lower, end) else None
    line_end = min(passage.line_end(end - 1), end + _LINE_REACH)
    line = passage.line_before(start, _LINE_REACH).lower() + lower[start:line_end]
    if _OWN_MESSAGE.search(letters(line)):
        return None
    if _COUNTER.match(lower, end, line_end) or is_source_code(passage, start, end):
        return "mention"
    wrapped = _CODE.split(lower[line_end : end + _MESSAGE_REACH])[0] if line_end < end + _MESSAGE_REACH else ""
    follows = lower[end : end + _MESSAGE_REACH].replace(" ", "")
    owner = _declared_owner(line + wrapped) or _named_owner(line)
    for reach in (_ERROR_REACH // 4, _ERROR_REACH):
        if owner in (None, "dynamodb") and (not owner or reach < _ERROR_REACH):
            around = lower[max(0, start - reach) : end + reach]
            if not owner and _OWN_MESSAGE.search(letters(around)):
                return None
            nearby = _declared_owner(around)
            if not owner or nearby in ("control-plane", "streams"):
                owner = nearby
    return _judge(code, owner, generic="rateexceeded" in follows or code == "rateexceeded", line=line)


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
    if _ITEM_CALL.search(call) or (service and call in _SHARED_CALLS):
        return "items"
    if call in _SHARED_CALLS:
        return "query"
    if call:
        return "control-plane" if service or _CONTROL_CALL.match(call) else "other-service"
    return None


def _named_owner(line: str) -> str | None:
    """Whose error this is, by names that could also stand in an unrelated line."""
    joined = line.replace(" ", "")
    if _ITEM_CALL.search(line) or "cancellationreasons" in joined or "transactioncancel" in joined:
        return "items"
    if _CONTROL_CALL.search(line) or "controlplane" in joined:
        return "control-plane"
    if "dynamo" in line:
        return "items" if re.search(r"\b(?:query|scan)\b", line) else "dynamodb"
    if "kinesis" in line or "putrecord" in line:
        return "kinesis"
    return "other-service" if _OTHER_NAME.search(line) or "request limit exceeded." in line else None


def _judge(code: str, owner: str | None, generic: bool, line: str) -> str | None:
    """`generic` is the message "Rate exceeded", which DynamoDB does not send for capacity."""
    if owner in ("kinesis", "streams", "other-service"):
        return owner
    if code == "retryquotaexceeded":
        return "retry-budget"
    if code == "limitexceededexception":
        return "control-limit" if owner and "size" + code not in line else None
    if owner == "control-plane":
        return owner
    if code.startswith("provisioned"):
        return "kinesis" if generic and owner is None else "provisioned-code"
    if code == "rateofrequestsexceeds":
        return "generic-message"
    if owner == "items" or (owner in ("dynamodb", "query") and not generic):
        return "quota-message" if code.startswith("requestlimit") else "throttling-code"
    return "control-plane" if owner == "dynamodb" else "unattributed"
