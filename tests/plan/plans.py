"""Small plans in the shape that Terraform 1.x writes with AWS provider 6, and tables for them to meet."""

import json

from ddbdiag import api
from tests.simulator import IndexSpec, LaneSpec, ScalingSpec, TableSpec
from tests.support import signed_in

ACCOUNT, REGION = "111122223333", "us-east-1"
UNKNOWN = object()
ON_DEMAND = {"billing_mode": "PAY_PER_REQUEST", "read_capacity": 0, "write_capacity": 0}
TABLE, TARGET, POLICY = "aws_dynamodb_table", "aws_appautoscaling_target", "aws_appautoscaling_policy"
SCHEDULE, INDEX = "aws_appautoscaling_scheduled_action", "aws_dynamodb_global_secondary_index"
THROTTLES = "plan-throttles"
REPLACE = ["delete", "create"]


def _known(value):
    if isinstance(value, dict):
        return {name: _known(item) for name, item in value.items() if item is not UNKNOWN}
    return [_known(item) for item in value] if isinstance(value, list) else value


def _mask(value):
    if isinstance(value, dict):
        return {name: mask for name, item in value.items() if (mask := _mask(item)) is not False}
    return [_mask(item) for item in value] if isinstance(value, list) else value is UNKNOWN


def change(kind, name, before, after, actions=None, module="", **more):
    """`after` holds only what differs from `before`."""
    after = after if after is None or before is None else before | after
    usual = "create" if before is None else "delete" if after is None else "no-op" if before == after else "update"
    values = {"before": before, "after": _known(after), "after_unknown": _mask(after or {})}
    entry = {"address": f"{module}{kind}.{name}", "mode": "managed", "type": kind, "name": name.partition("[")[0]}
    return entry | {"change": {"actions": actions or [usual], **values}} | more


def table(name, capacity=100, indexes=(), account=ACCOUNT, region=REGION, **more):
    """On-demand without a capacity."""
    return {
        "name": name,
        "arn": f"arn:aws:dynamodb:{region}:{account}:table/{name}",
        "region": region,
        "hash_key": "pk",
        "billing_mode": "PROVISIONED" if capacity else "PAY_PER_REQUEST",
        "read_capacity": capacity or 0,
        "write_capacity": capacity or 0,
        "on_demand_throughput": [],
        "warm_throughput": [],
        "replica": [],
        "global_secondary_index": list(indexes),
    } | more


def updated(name, capacity=100, indexes=(), **after):
    return change(TABLE, name, table(name, capacity, indexes), after)


def index(name="by-day", capacity=100, **more):
    shape = {"name": name, "hash_key": "pk", "range_key": "", "projection_type": "ALL", "non_key_attributes": []}
    return shape | {"read_capacity": capacity, "write_capacity": capacity, "on_demand_throughput": []} | more


def index_resource(table_name, writes):
    units = [{"read_capacity_units": 100, "write_capacity_units": writes}]
    return {"table_name": table_name, "index_name": "by-day", "region": REGION, "provisioned_throughput": units}


def maximum(writes):
    return [{"max_read_request_units": -1, "max_write_request_units": writes}]


def warm(reads, writes):
    return [{"read_units_per_second": reads, "write_units_per_second": writes}]


def _scaling(name):
    part = "index" if "/" in name else "table"
    dimension = f"dynamodb:{part}:WriteCapacityUnits"
    return {"service_namespace": "dynamodb", "resource_id": f"table/{name}", "scalable_dimension": dimension}


def target(name, least=5, most=1000):
    return _scaling(name) | {"min_capacity": least, "max_capacity": most}


def policy(name, percent=70, **more):
    tracking = [{"target_value": percent, **more}]
    return _scaling(name) | {"name": "writes", "target_tracking_scaling_policy_configuration": tracking}


def schedule(name, action, expression, least="", most="", zone="UTC"):
    bounds = [{"min_capacity": str(least), "max_capacity": str(most)}]
    return _scaling(name) | {"name": action, "schedule": expression, "timezone": zone, "scalable_target_action": bounds}


def scaling(name, new_target=None, new_policy=None):
    """A target and its policy. Each is left alone unless it has a new value."""
    return [
        change(TARGET, name, target(name), new_target or {}),
        change(POLICY, name, policy(name), new_policy or {}),
    ]


def plan(*changes, **more):
    flat = [entry for item in changes for entry in (item if isinstance(item, list) else [item])]
    return json.dumps({"format_version": "1.2", "planned_values": {}, "resource_changes": flat} | more).encode()


def writing(name, rate, capacity=100, indexed=False, index_reads=0, **lane):
    """A table with steady writes, which is on-demand without a capacity."""
    by_day = IndexSpec("by-day", LaneSpec(index_reads, capacity=capacity), LaneSpec(capacity=capacity), key="pk")
    indexes = (by_day,) if indexed else ()
    return TableSpec(
        name, LaneSpec(capacity=capacity), LaneSpec(rate, capacity=capacity, **lane), not capacity, indexes
    )


def scaled(name, rate, least=5, schedules=(), scale_in=True, **lane):
    return writing(name, rate, 400, scaling=ScalingSpec(least, 1000, schedules=schedules, scale_in=scale_in), **lane)


def case(spec, changes, cause=None, kind=TABLE, fix="", severity="critical"):
    """`kind` is the type of the resource to blame, and `fix` is a part of the advice."""
    return spec, changes, [(cause, severity, f"{kind}.{spec.name}")] if cause else [], fix


def check(tables, document, since="2d", **settings):
    with signed_in(tables) as signed:
        return api.audit(session=signed, plan=document, since=since, **settings)
