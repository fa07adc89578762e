"""AWS's wire formats: a signed request becomes a Call, and a reply or an error becomes an HTTP response."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote
from xml.sax.saxutils import escape

import msgspec

Json = dict[str, Any]

SCOPE = re.compile(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/")
SERVICE_NAMES = {"monitoring": "cloudwatch", "servicequotas": "service-quotas", "tagging": "resourcegroupstaggingapi"}
QUERY_SERVICES = ("sts", "sns", "cloudformation")


class AwsError(Exception):
    """Raised by an API or by a test's hook, and sent as that service's error reply."""

    def __init__(self, code: str, message: str = "", status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.status = code, message, status


@dataclass(frozen=True)
class Call:
    service: str
    name: str
    account: str
    region: str
    params: Json


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


def signer(headers: Mapping[str, str], path: str) -> tuple[str, str, str]:
    """The service, access key and Region that a request is signed with. `headers` have lower-case names."""
    scope = SCOPE.search(headers.get("authorization") or unquote(path))
    if not scope:
        raise AwsError("MissingAuthenticationToken", "The request is not signed.", 403)
    key, region, service = scope.groups()
    return SERVICE_NAMES.get(service, service), key, region


def parse(headers: Mapping[str, str], body: bytes) -> tuple[str, Json]:
    """The name and parameters of a call in the JSON or the query protocol."""
    if target := headers.get("x-amz-target"):
        return target.rpartition(".")[2], msgspec.json.decode(body or b"{}")
    params = dict(parse_qsl(body.decode()))
    return params.pop("Action", ""), params


def _xml(value: Any) -> str:
    """A list repeats its tag."""
    if not isinstance(value, dict):
        return escape(str(value))
    pairs = ((tag, item) for tag, inner in value.items() for item in (inner if isinstance(inner, list) else [inner]))
    return "".join(f"<{tag}>{_xml(item)}</{tag}>" for tag, item in pairs)


def xml_response(status: int, content: Json) -> Response:
    return Response(status, {"Content-Type": "text/xml"}, _xml(content).encode())


def _json_response(status: int, content: Json, **headers: str) -> Response:
    return Response(status, {"Content-Type": "application/x-amz-json-1.0", **headers}, msgspec.json.encode(content))


def success(call: Call, reply: Json) -> Response:
    if call.service in QUERY_SERVICES:
        return xml_response(200, {f"{call.name}Response": {f"{call.name}Result": reply}})
    return _json_response(200, reply)


def failure(service: str, error: AwsError) -> Response:
    if service in QUERY_SERVICES:
        return xml_response(error.status, {"ErrorResponse": {"Error": {"Code": error.code, "Message": error.message}}})
    headers = {"x-amzn-query-error": f"{error.code};Sender"} if service == "cloudwatch" else {}
    return _json_response(error.status, {"__type": error.code, "message": error.message}, **headers)


def page(key: str, items: Sequence[Any], params: Json, size: int, token: str = "NextToken") -> Json:
    start = int(params.get(token) or 0)
    end = start + min(size, int(params.get("MaxResults", size)))
    return {key: items[start:end], **({token: str(end)} if end < len(items) else {})}
