"""AWS's wire formats: a signed request becomes a Call, and a reply or an error becomes an HTTP response."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

import msgspec

Json = dict[str, Any]

SCOPE = re.compile(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/")
ROLE_KEY = re.compile(r"ASIA(\d{12})ROLE")
SERVICE_NAMES = {"monitoring": "cloudwatch", "servicequotas": "service-quotas"}
XML_SERVICES = ("sts", "ec2")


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


def parse(headers: Mapping[str, str], body: bytes, home_account: str) -> Call:
    """`headers` have lower-case names."""
    scope = SCOPE.search(headers.get("authorization", ""))
    if not scope:
        raise AwsError("MissingAuthenticationToken", "The request is not signed.", 403)
    key, region, service = scope.groups()
    if target := headers.get("x-amz-target"):
        name, params = target.rpartition(".")[2], msgspec.json.decode(body or b"{}")
    else:
        params = dict(parse_qsl(body.decode()))
        name = params.pop("Action", "")
    role = ROLE_KEY.fullmatch(key)
    return Call(SERVICE_NAMES.get(service, service), name, role[1] if role else home_account, region, params)


def _xml(value: Any) -> str:
    if isinstance(value, dict):
        return "".join(f"<{tag}>{_xml(inner)}</{tag}>" for tag, inner in value.items())
    return "".join(_xml({"item": item}) for item in value) if isinstance(value, list) else escape(str(value))


def _response(service: str, status: int, content: Json, **headers: str) -> Response:
    if service in XML_SERVICES:
        return Response(status, {"Content-Type": "text/xml"}, _xml(content).encode())
    return Response(status, {"Content-Type": "application/x-amz-json-1.0", **headers}, msgspec.json.encode(content))


def success(call: Call, reply: Json) -> Response:
    if call.service in XML_SERVICES:
        reply = {f"{call.name}Response": {f"{call.name}Result": reply} if call.service == "sts" else reply}
    return _response(call.service, 200, reply)


def failure(service: str, error: AwsError) -> Response:
    detail = {"Error": {"Code": error.code, "Message": error.message}}
    shapes: dict[str, Json] = {"sts": {"ErrorResponse": detail}, "ec2": {"Response": {"Errors": detail}}}
    headers = {"x-amzn-query-error": f"{error.code};Sender"} if service == "cloudwatch" else {}
    content = shapes.get(service, {"__type": error.code, "message": error.message})
    return _response(service, error.status, content, **headers)


def page(key: str, items: Sequence[Any], params: Json, size: int) -> Json:
    start = int(params.get("NextToken", 0))
    end = start + min(size, int(params.get("MaxResults", size)))
    return {key: items[start:end], **({"NextToken": str(end)} if end < len(items) else {})}
