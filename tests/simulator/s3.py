"""S3's objects, in memory. The cloud answers one call at a time, which makes conditional writes atomic."""

import hashlib
from datetime import UTC, datetime
from typing import NamedTuple

from tests.simulator.wire import AwsError, Call, Json

PAGE_SIZE = 1000


class SimulatedObject(NamedTuple):
    body: bytes
    metadata: dict[str, str]
    content_type: str
    modified: int

    @property
    def etag(self) -> str:
        return f'"{hashlib.md5(self.body, usedforsecurity=False).hexdigest()}"'


SimulatedBuckets = dict[str, dict[str, SimulatedObject]]


def answer(buckets: SimulatedBuckets, call: Call, now: int) -> Json:
    params = call.params
    if params["Bucket"] not in buckets:
        raise AwsError("NoSuchBucket", "The specified bucket does not exist", 404)
    objects = buckets[params["Bucket"]]
    if call.name == "ListObjectsV2":
        return _list(objects, params)
    found = objects.get(params["Key"])
    _check_conditions(call, found)
    if call.name == "DeleteObject":
        objects.pop(params["Key"], None)
        return {}
    if call.name == "PutObject":
        content_type = params.get("ContentType", "binary/octet-stream")
        objects[params["Key"]] = written = SimulatedObject(params["Body"], params["Metadata"], content_type, now)
        return {"ETag": written.etag}
    assert found
    described = {"ContentType": found.content_type, "LastModified": found.modified, "Metadata": found.metadata}
    return {"Body": found.body, "ETag": found.etag, **described}


def _check_conditions(call: Call, found: SimulatedObject | None) -> None:
    reads = call.name in ("GetObject", "HeadObject")
    if not found:
        if reads or "IfMatch" in call.params:
            raise AwsError("NoSuchKey", "The specified key does not exist.", 404)
        return
    matching = "*", found.etag, found.etag.strip('"')
    unwanted = call.params.get("IfNoneMatch") in matching
    if call.params.get("IfMatch", "*") not in matching or (unwanted and not reads):
        raise AwsError("PreconditionFailed", "At least one of the pre-conditions you specified did not hold", 412)
    if unwanted:
        raise AwsError("NotModified", "Not Modified", 304)


def _list(objects: dict[str, SimulatedObject], params: Json) -> Json:
    prefix, delimiter = params.get("Prefix", ""), params.get("Delimiter")
    # A folder has no object.
    entries: dict[str, SimulatedObject | None] = {}
    for key in sorted(key for key in objects if key.startswith(prefix) and key > params.get("StartAfter", "")):
        folder, cut, _ = key.removeprefix(prefix).partition(delimiter) if delimiter else ("", "", "")
        entries[prefix + folder + cut if cut else key] = None if cut else objects[key]
    names = [name for name in entries if name > params.get("ContinuationToken", "")]
    shown = names[: min(PAGE_SIZE, int(params.get("MaxKeys", PAGE_SIZE)))]
    more = 0 < len(shown) < len(names)
    return {
        "Name": params["Bucket"],
        "Prefix": prefix,
        "KeyCount": len(shown),
        "IsTruncated": str(more).lower(),
        "NextContinuationToken": shown[-1:] if more else [],
        "CommonPrefixes": [{"Prefix": name} for name in shown if not entries[name]],
        "Contents": [
            {
                "Key": name,
                "ETag": each.etag,
                "Size": len(each.body),
                "LastModified": datetime.fromtimestamp(each.modified, UTC).isoformat(),
            }
            for name in shown
            if (each := entries[name])
        ],
    }
