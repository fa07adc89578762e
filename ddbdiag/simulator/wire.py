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
ROLE_KEY = re.compile(r"ASIA(\d{12})ROLE")
SERVICE_NAMES = {"monitoring": "cloudwatch", "servicequotas": "service-quotas", "tagging": "resourcegroupstaggingapi"}
QUERY_SERVICES = ("sts", "sns")
XML_SERVICES = (*QUERY_SERVICES, "ec2", "s3")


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


def role_key(account: str) -> str:
    """The access key of an assumed role, which tells later calls their account."""
    return f"ASIA{account}ROLE"


def signer(headers: Mapping[str, str], path: str, home_account: str) -> tuple[str, str, str]:
    """The service, account and Region that a request is signed for. `headers` have lower-case names."""
    scope = SCOPE.search(headers.get("authorization") or unquote(path))
    if not scope:
        raise AwsError("MissingAuthenticationToken", "The request is not signed.", 403)
    key, region, service = scope.groups()
    role = ROLE_KEY.fullmatch(key)
    return SERVICE_NAMES.get(service, service), role[1] if role else home_account, region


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


def _response(service: str, status: int, content: Json, **headers: str) -> Response:
    if service in XML_SERVICES:
        return Response(status, {"Content-Type": "text/xml"}, _xml(content).encode())
    return Response(status, {"Content-Type": "application/x-amz-json-1.0", **headers}, msgspec.json.encode(content))


def success(call: Call, reply: Json) -> Response:
    if call.service in QUERY_SERVICES:
        reply = {f"{call.name}Result": reply}
    elif call.service == "ec2":
        reply = {name: {"item": value} if isinstance(value, list) else value for name, value in reply.items()}
    if call.service in XML_SERVICES:
        reply = {"ListBucketResult" if call.service == "s3" else f"{call.name}Response": reply}
    return _response(call.service, 200, reply)


def failure(service: str, error: AwsError) -> Response:
    detail = {"Error": {"Code": error.code, "Message": error.message}}
    shapes: dict[str, Json] = {"ec2": {"Response": {"Errors": detail}}, "s3": detail}
    shapes |= {name: {"ErrorResponse": detail} for name in QUERY_SERVICES}
    headers = {"x-amzn-query-error": f"{error.code};Sender"} if service == "cloudwatch" else {}
    content = shapes.get(service, {"__type": error.code, "message": error.message})
    return _response(service, error.status, content, **headers)


def page(key: str, items: Sequence[Any], params: Json, size: int, token: str = "NextToken") -> Json:
    start = int(params.get(token) or 0)
    end = start + min(size, int(params.get("MaxResults", size)))
    return {key: items[start:end], **({token: str(end)} if end < len(items) else {})}
