"""Reading one CloudTrail record. Keys are compared without regard to case, since few real records are published."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct, field

from ddbdiag.dynamodb import arn
from ddbdiag.dynamodb.limits import OPERATIONS, Operation
from ddbdiag.model.place import Place
from ddbdiag.model.settings import Setting
from ddbdiag.model.trail import Actor, Amount, RecordedChange, Via

# A session's name is the caller's own choice, and some tools put an address or a key id in it.
_UNWANTED = re.compile(r"\d{1,3}(?:[.-]\d{1,3}){3}|(?:AKIA|ASIA)[A-Z0-9]{12,}|[^\w+=,.@/-]", re.ASCII)
_SERVICE_ROLES: dict[str, Via] = {
    "AWSServiceRoleForApplicationAutoScaling": "auto-scaling",
    "AWSServiceRoleForDynamoDBReplication": "replication",
}
_SCALING_CALLS: dict[str, dict[Setting, float]] = {  # with what the call itself implies
    "RegisterScalableTarget": {},
    "DeregisterScalableTarget": {"scaling-removed": 1},
    "PutScalingPolicy": {},
    "DeleteScalingPolicy": {"scaling-target": 0},
    "PutScheduledAction": {"schedule": 1},
    "DeleteScheduledAction": {"schedule": 0},
}

_IndexName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_.-]{1,255}\Z")]
_Units = dict[str, Annotated[float, Meta(ge=-1, le=1e18)]]  # -1 removes a maximum


class BadRecord(Exception):
    """It may be of a change to a table, but it is not in the shape that AWS documents."""


class _Part(Struct, kw_only=True, rename=lambda name: name.replace("_", "")):
    """A part of a record whose keys have been put in lower case."""


class _Throughput(_Part):
    index_name: _IndexName | None = None
    provisioned_throughput: _Units = {}
    on_demand_throughput: _Units = {}
    warm_throughput: _Units = {}


class _Index(_Throughput, kw_only=True):
    index_name: _IndexName


class _IndexUpdate(_Part):
    create: _Index | None = None
    update: _Index | None = None
    delete: _Index | None = None


class _TableRequest(_Throughput):
    table_name: str = ""
    billing_mode: str = ""
    global_secondary_index_updates: list[_IndexUpdate] = []


class _Capacity(_Part):
    read_capacity_units: Amount = 0
    write_capacity_units: Amount = 0


class _Description(_Part):
    table_name: str = ""
    table_arn: str = ""
    index_name: str | None = None
    provisioned_throughput: _Capacity = field(default_factory=_Capacity)
    global_secondary_indexes: "list[_Description]" = []


class _Suspended(_Part):
    dynamic_scaling_out_suspended: bool | None = None


class _Tracking(_Part):
    target_value: Amount | None = None


class _ScalingRequest(_Part):
    resource_id: str
    scalable_dimension: str
    min_capacity: Amount | None = None
    max_capacity: Amount | None = None
    suspended_state: _Suspended = field(default_factory=_Suspended)
    target_tracking_scaling_policy_configuration: _Tracking = field(default_factory=_Tracking)


class _Named(_Part):
    """The caller, or a resource."""

    arn: str = ""
    invoked_by: str = ""


class _Record(_Part, kw_only=True):
    event_name: str
    user_identity: _Named
    event_source: str = ""
    aws_region: str = ""
    recipient_account_id: str = ""
    user_agent: str = ""
    session_credential_from_console: bool = False
    error_code: str = ""
    resources: list[_Named] = []
    request_parameters: dict[str, Any] = {}
    response_elements: dict[str, Any] = {}


class _Event(Struct, rename="pascal"):
    event_time: Annotated[float, Meta(ge=0, le=2**33)]
    cloud_trail_event: str


class _Value(NamedTuple):
    setting: Setting
    new: float
    old: float | None = None
    index_name: str | None = None
    operation: Operation | None = None


def changes_in(found: object, place: Place) -> list[tuple[str, RecordedChange]]:
    """Each change to a table of `place`, with the table's name. `found` is one of LookupEvents' `Events`."""
    try:
        event = msgspec.convert(found, _Event)
        document = _lowered(msgspec.json.decode(event.cloud_trail_event, type=dict))
        if document.get("eventname", "UpdateTable") not in ("UpdateTable", *_SCALING_CALLS):
            return []
        record = msgspec.convert(document, _Record, strict=False)
        table, values = _read(record, place)
    except (ValueError, RecursionError) as error:
        raise BadRecord from error
    at, actor, failed = int(event.event_time), _actor(record), bool(record.error_code)
    return [(table, RecordedChange(at, actor, *value, failed=failed)) for value in values]


def _lowered(value: Any) -> Any:
    """With keys in lower case, and without those whose value is null."""
    if isinstance(value, dict):
        return {key.lower(): _lowered(item) for key, item in value.items() if item is not None}
    return list(map(_lowered, value)) if isinstance(value, list) else value


def _read(record: _Record, place: Place) -> tuple[str, list[_Value]]:
    if record.aws_region not in ("", place.region) or record.recipient_account_id not in ("", place.account):
        return "", []
    # A call that was refused at once has no parameters. Glue has an UpdateTable too, and EC2 has scaling policies.
    parameters = record.request_parameters
    if parameters and record.event_name == "UpdateTable" and record.event_source in ("", "dynamodb.amazonaws.com"):
        return _table_update(record, place)
    if parameters.get("servicenamespace") == "dynamodb":
        return _scaling_update(record.event_name, msgspec.convert(parameters, _ScalingRequest, strict=False))
    return "", []


def _actor(record: _Record) -> Actor:
    identity = record.user_identity
    resource = identity.arn.split(":", 5)[-1]
    is_role = resource.startswith("assumed-role/")
    name = resource.partition("/")[2] if is_role else resource.rpartition("/")[2] or identity.invoked_by or "unknown"
    agent = f"{identity.invoked_by} {record.user_agent}".lower()
    signs: list[tuple[bool, Via]] = [
        *((name.startswith(role), via) for role, via in _SERVICE_ROLES.items()),
        ("cloudformation.amazonaws.com" in agent, "cloudformation"),
        ("terraform" in agent or "opentofu" in agent, "terraform"),
        ("aws-cli/" in agent, "cli"),
        (record.session_credential_from_console or "console." in agent, "console"),
    ]
    via: Via = next((via for shown, via in signs if shown), "sdk")
    return Actor("role" if is_role else "user", _UNWANTED.sub("_", name)[:130], via)


def _table_update(record: _Record, place: Place) -> tuple[str, list[_Value]]:
    request = msgspec.convert(record.request_parameters, _TableRequest, strict=False)
    described = msgspec.convert(record.response_elements.get("tabledescription", {}), _Description, strict=False)
    given = (request.table_name, *(resource.arn for resource in record.resources), described.table_arn)
    # A call on another account's table is recorded in the caller's account as well.
    arns = [named for text in given if (named := arn.parse(text))]
    if any((named.account, named.region) != (place.account, place.region) for named in arns):
        return "", []
    if not (table := arns[0].table if arns else request.table_name or described.table_name):
        raise ValueError("it names no table")
    return table, list(_table_values(request, described))


def _table_values(request: _TableRequest, described: _Description) -> Iterator[_Value]:
    """The response has the old capacity, and is trusted for nothing else."""
    before = {part.index_name: part.provisioned_throughput for part in (described, *described.global_secondary_indexes)}
    if request.billing_mode == "PAY_PER_REQUEST":
        yield _Value("on-demand", 1)
    yield from _throughput_values(request, before.get(None))
    for update in request.global_secondary_index_updates:
        if update.update:
            yield from _throughput_values(update.update, before.get(update.update.index_name))
        if update.create:
            yield _Value("index-build", 1, None, update.create.index_name, "write")
        if update.delete:
            yield _Value("index-deleted", 1, None, update.delete.index_name)


def _throughput_values(part: _Throughput, before: _Capacity | None) -> Iterator[_Value]:
    for operation in OPERATIONS:
        old = getattr(before, f"{operation}_capacity_units", None) or None
        given: list[tuple[Setting, float | None, float | None]] = [
            ("capacity", part.provisioned_throughput.get(f"{operation}capacityunits"), old),
            ("maximum", part.on_demand_throughput.get(f"max{operation}requestunits"), None),
            ("warm", part.warm_throughput.get(f"{operation}unitspersecond"), None),
        ]
        yield from (
            _Value(setting, max(0.0, new), old, part.index_name, operation) for setting, new, old in given if new
        )


def _scaling_update(call: str, request: _ScalingRequest) -> tuple[str, list[_Value]]:
    table, _, index = request.resource_id.removeprefix("table/").partition("/index/")
    operation: Operation = "read" if "Read" in request.scalable_dimension else "write"
    given: dict[Setting, float | None] = {
        "scaling-minimum": request.min_capacity,
        "scaling-maximum": request.max_capacity,
        "scaling-suspended": request.suspended_state.dynamic_scaling_out_suspended,
        "scaling-target": request.target_tracking_scaling_policy_configuration.target_value,
        **_SCALING_CALLS.get(call, {}),
    }
    values = [
        _Value(name, float(new), None, index or None, operation) for name, new in given.items() if new is not None
    ]
    return table, values
