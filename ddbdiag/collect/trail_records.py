"""Reading one CloudTrail record. Keys are compared without regard to case, since few real records are published."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ddbdiag.dynamodb import arn
from ddbdiag.dynamodb.limits import OPERATIONS, Operation
from ddbdiag.model.settings import Setting
from ddbdiag.model.trail import Actor, RecordedChange, Via

Record = dict[str, Any]
_Setting = tuple[Setting, float, Operation | None]

# A session's name is the caller's own choice, and some tools put an address or a key id in it.
_UNWANTED = re.compile(r"\d{1,3}(?:[.-]\d{1,3}){3}|(?:AKIA|ASIA)[A-Z0-9]{12,}|[^\w+=,.@/-]", re.ASCII)
_SERVICE_ROLES: dict[str, Via] = {
    "AWSServiceRoleForApplicationAutoScaling": "auto-scaling",
    "AWSServiceRoleForDynamoDBReplication": "replication",
}


def changes_in(event: Record) -> list[tuple[str, RecordedChange]]:
    """Each change with its table's name. A record of another shape gives none."""
    try:
        record = _lowered(msgspec.json.decode(event["CloudTrailEvent"]))
        request, at, actor = record["requestparameters"], int(event["EventTime"]), _actor(record)
        if record["eventname"] == "UpdateTable":
            table, settings = _table_name(record), list(_table_settings(request, record.get("responseelements") or {}))
        elif request["servicenamespace"] == "dynamodb":
            table, _, index = request["resourceid"].removeprefix("table/").partition("/index/")
            settings = [(index or None, it, None) for it in _scaling_settings(record["eventname"], request)]
        else:
            return []
        return [
            (table, RecordedChange(at, actor, setting, float(new), old, index, operation, "errorcode" in record))
            for index, (setting, new, operation), old in settings
        ]
    except (KeyError, TypeError, ValueError, AttributeError, StopIteration):
        return []


def _lowered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.lower(): _lowered(item) for key, item in value.items()}
    return list(map(_lowered, value)) if isinstance(value, list) else value


def _actor(record: Record) -> Actor:
    identity = record["useridentity"]
    resource = (identity.get("arn") or "").split(":", 5)[-1]
    is_role = resource.startswith("assumed-role/")
    name = (
        resource.partition("/")[2] if is_role else resource.rpartition("/")[2] or identity.get("invokedby") or "unknown"
    )
    agent = f"{identity.get('invokedby') or ''} {record.get('useragent') or ''}".lower()
    signs: list[tuple[bool, Via]] = [
        *((name.startswith(role), via) for role, via in _SERVICE_ROLES.items()),
        ("cloudformation.amazonaws.com" in agent, "cloudformation"),
        ("terraform" in agent or "opentofu" in agent, "terraform"),
        ("aws-cli/" in agent, "cli"),
        (str(record.get("sessioncredentialfromconsole")).lower() == "true" or "console." in agent, "console"),
    ]
    via: Via = next((via for shown, via in signs if shown), "sdk")
    return Actor("role" if is_role else "user", _UNWANTED.sub("_", name)[:130], via)


def _table_name(record: Record) -> str:
    described = (record.get("responseelements") or {}).get("tabledescription", {})
    arns = (resource.get("arn") for resource in record.get("resources") or ())
    given: str = next(filter(None, (record["requestparameters"].get("tablename"), *arns, described.get("tablename"))))
    return named.table if (named := arn.parse(given)) else given


def _table_settings(request: Record, response: Record) -> Iterator[tuple[str | None, _Setting, float | None]]:
    """The index, the setting and its old value. The response has the old capacity, and is trusted for nothing else."""
    described = response.get("tabledescription", {})
    before = {it.get("indexname"): it for it in (described, *described.get("globalsecondaryindexes", ()))}
    if request.get("billingmode") == "PAY_PER_REQUEST":
        yield None, ("on-demand", 1, None), None
    parts = [request]
    for update in request.get("globalsecondaryindexupdates", ()):
        parts += [update["update"]] if "update" in update else []
        if "create" in update:
            yield update["create"]["indexname"], ("index-build", 1, "write"), None
        if "delete" in update:
            yield update["delete"]["indexname"], ("index-deleted", 1, None), None
    for part, operation in ((part, operation) for part in parts for operation in OPERATIONS):
        index, capacity = part.get("indexname"), f"{operation}capacityunits"
        if units := part.get("provisionedthroughput", {}).get(capacity):
            old = before.get(index, {}).get("provisionedthroughput", {}).get(capacity)
            yield index, ("capacity", units, operation), float(old) if old else None
        if units := part.get("ondemandthroughput", {}).get(f"max{operation}requestunits"):
            yield index, ("maximum", max(0, units), operation), None
        if units := part.get("warmthroughput", {}).get(f"{operation}unitspersecond"):
            yield index, ("warm", units, operation), None


def _scaling_settings(call: str, request: Record) -> Iterator[_Setting]:
    operation: Operation = "read" if "Read" in request["scalabledimension"] else "write"
    given: dict[Setting, float | None] = {
        "scaling-minimum": request.get("mincapacity"),
        "scaling-maximum": request.get("maxcapacity"),
        "scaling-suspended": request.get("suspendedstate", {}).get("dynamicscalingoutsuspended"),
        "scaling-target": 0
        if call == "DeleteScalingPolicy"
        else request.get("targettrackingscalingpolicyconfiguration", {}).get("targetvalue"),
        "scaling-removed": 1 if call == "DeregisterScalableTarget" else None,
        "schedule": {"PutScheduledAction": 1, "DeleteScheduledAction": 0}.get(call),
    }
    return ((setting, value, operation) for setting, value in given.items() if value is not None)
