"""S3's wire format, which puts a call's name in the method and its parameters in the address and the headers."""

import io
import re
from collections.abc import Mapping
from email.utils import formatdate
from urllib.parse import parse_qsl, unquote

from tests.simulator import wire
from tests.simulator.wire import AwsError, Call, Json

VIRTUAL_HOST = re.compile(r"(.+)\.s3[.-]")
METADATA = "x-amz-meta-"
OBJECT_CALLS = {"GET": "GetObject", "HEAD": "HeadObject", "PUT": "PutObject", "DELETE": "DeleteObject"}


def _parameter(name: str) -> str:
    return name.title().replace("-", "")


def _unchunked(body: bytes) -> bytes:
    """Over HTTPS, botocore sends a body in chunks with a checksum after them."""
    stream, chunks = io.BytesIO(body), []
    while size := int(stream.readline().partition(b";")[0], 16):
        chunks.append(stream.read(size))
        stream.readline()
    return b"".join(chunks)


def parse(headers: Mapping[str, str], body: bytes, method: str, path: str) -> tuple[str, Json]:
    """The name of a call, and its parameters as boto3 names them. `headers` have lower-case names."""
    address, _, query = path.partition("?")
    host = VIRTUAL_HOST.match(headers.get("host", ""))
    bucket, _, key = unquote(host[1] + address if host else address[1:]).partition("/")
    options = {_parameter(name): value for name, value in parse_qsl(query, keep_blank_values=True)}
    if (method, key, options.pop("ListType", None)) == ("GET", "", "2"):
        return "ListObjectsV2", {"Bucket": bucket, **options}
    # Any other option, or a source to copy, asks for something else than the object: its tags, say, or a part.
    is_plain = "x-amz-copy-source" not in headers and all(name.startswith(("XAmz", "Response")) for name in options)
    if not (key and is_plain and method in OBJECT_CALLS):
        raise AwsError("NotImplemented", f"The simulated account has no S3 call {method} {path}.")
    params: Json = {"Bucket": bucket, "Key": key}
    params |= {
        _parameter(name): headers[name] for name in ("if-match", "if-none-match", "content-type") if name in headers
    }
    if method == "PUT":
        params["Body"] = _unchunked(body) if "aws-chunked" in headers.get("content-encoding", "") else body
        params["Metadata"] = {
            name.removeprefix(METADATA): headers[name] for name in headers if name.startswith(METADATA)
        }
    return OBJECT_CALLS[method], params


def success(call: Call, reply: Json) -> wire.Response:
    if call.name == "ListObjectsV2":
        return wire.xml_response(200, {"ListBucketResult": reply})
    if call.name == "DeleteObject":
        return wire.Response(204, {}, b"")
    headers = {"ETag": reply["ETag"]}
    if "Body" in reply:
        headers["Content-Type"], headers["Content-Length"] = reply["ContentType"], str(len(reply["Body"]))
        headers["Last-Modified"] = formatdate(reply["LastModified"], usegmt=True)
        headers |= {METADATA + name: value for name, value in reply["Metadata"].items()}
    return wire.Response(200, headers, reply.get("Body", b""))
