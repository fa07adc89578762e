"""Error texts for tests, and the reader's answer to them."""

import json

from ddbdiag.explain.answer import answer_from
from ddbdiag.explain.reader import BLOCK_BYTES, Reading

HOT = "TableWriteKeyRangeThroughputExceeded"
SMALL_INDEX = "IndexWriteProvisionedThroughputExceeded"
PROVISIONED = (
    "The level of configured provisioned throughput for the table was exceeded. "
    "Consider increasing your provisioning level with the UpdateTable API."
)
CODE = "ProvisionedThroughputExceededException"
NOISE = "2026-03-09 02:14:07 INFO served GET /cart in 12 ms\n"

# How each language prints a list of reasons: what opens it, an entry, what parts two, and what closes it.
DUMPS = {
    "json": ('{"ThrottlingReasons":[', '{"reason":"R","resource":"A"}', ",", "]}"),
    "json, resource first": ('{"throttlingReasons": [', '{"resource": "A", "reason": "R"}', ", ", "]}"),
    "python": ("{'ThrottlingReasons': [", "{'reason': 'R', 'resource': 'A'}", ", ", "]}"),
    "java": ("reasons=[", "ThrottlingReason(Reason=R, Resource=A)", ", ", "]"),
    "java, resource first": ("reasons=[", "ThrottlingReason(Resource=A, Reason=R)", ", ", "]"),
    "go": ("[]types.ThrottlingReason{", "{Reason:R Resource:A}", " ", "}"),
    "rust": ("throttling_reasons: Some([", 'ThrottlingReason { reason: Some("R"), resource: Some("A") }', ", ", "])"),
    "ruby": ("[", '#<struct Aws::DynamoDB::Types::ThrottlingReason reason="R", resource="A">', ", ", "]"),
    "dotnet": ("ThrottlingReasons = [", "{ Reason = R, Resource = A }", ", ", "]"),
}
UNBRACKETED = {
    "yaml": ("ThrottlingReasons:\n", "- reason: R\n  resource: A", "\n", "\nmessage: refused"),
    "yaml, resource first": ("", "- resource: A\n  reason: R", "\n", "\nretrying"),
    "logfmt": ("", "level=warn reason=R op=PutItem resource=A", "\n", ""),
    "php": ("Array\n(\n", "  [0] => Array\n  (\n    [reason] => R\n    [resource] => A\n  )", "\n", "\n)"),
    "xml": ("<Reasons>", "<member><reason>R</reason><resource>A</resource></member>", "", "</Reasons>"),
    "prose": ("", "Request throttled on A because of R.", "\n", ""),
    "columns": ("", "R\tA", "\n", "\n"),
}


def arn(table, index=None, region="eu-west-2", account="444455556666", partition="aws"):
    return f"arn:{partition}:dynamodb:{region}:{account}:table/{table}" + (f"/index/{index}" if index else "")


def dump(form, *entries):
    """`entries` are pairs of a reason and an ARN."""
    opening, entry, between, closing = (DUMPS | UNBRACKETED)[form]
    # The last capital R and A of an entry are its placeholders.
    entry = "\1".join(entry.rsplit("A", 1))
    at = max(at for at, letter in enumerate(entry) if letter == "R" and not entry[at + 1 : at + 2].isalpha())
    filled = [(entry[:at] + reason + entry[at + 1 :]).replace("\1", resource) for reason, resource in entries]
    return opening + between.join(filled) + closing


def body(reason, resource):
    reasons = [{"reason": reason, "resource": resource}]
    return json.dumps({"__type": CODE, "ThrottlingReasons": reasons, "message": PROVISIONED})


def explain(text, now=None):
    content = text.encode() if isinstance(text, str) else text
    reading = Reading()
    reading.add(content[at : at + BLOCK_BYTES] for at in range(0, len(content), BLOCK_BYTES))
    return answer_from(reading, now)


def buried(text):
    """The text in the middle of a log that is too large to be read closely throughout."""
    noise = NOISE * (BLOCK_BYTES // len(NOISE))
    return f"{noise}{NOISE * 50}{text}\n{noise}"


def cited(text):
    return {(seen.reason, seen.table, seen.index): seen.count for seen in explain(text).reasons}
