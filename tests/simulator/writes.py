"""What a call that changes settings does to a simulated table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product

from ddbdiag.dynamodb.limits import OPERATIONS, Operation
from ddbdiag.simulator.spec import DAY
from tests.simulator.spec import ChangeSpec, ScalingSpec, ScheduleSpec, TableSpec, extended
from tests.simulator.wire import AwsError, Call, Json

TABLE_QUOTA_CODES = ("L-CF0CBE56", "L-AB614373")
# The groups of UpdateTable's parameters, and the field of a ChangeSpec that each sets.
SETTINGS = {"ProvisionedThroughput": "capacity", "OnDemandThroughput": "maximum", "WarmThroughput": "warm"}


def with_writes(table: TableSpec, writes: Iterable[Call], now: float) -> TableSpec:
    """The table as if today's settings and then `writes` had been in force all along.

    `writes` is `cloud.writes`, and `now` is the time that the cloud was made with.
    """
    table = replace(extended(table).as_of(0), changes=())
    for call in writes:
        if call.name == "RequestServiceQuotaIncrease" and call.params["QuotaCode"] in TABLE_QUOTA_CODES:
            table = replace(table, quota=round(call.params["DesiredValue"]))
        elif _table_name(call) == table.name:
            for change in _changes(table, call, 0, int(now) // 60):
                table = table.changed(change)
    for index, operation in product((None, *(index.name for index in table.indexes)), OPERATIONS):
        scaling = table.lane(index, operation).scaling
        if scaling and scaling.target and not (scaling.suspended or scaling.failing):
            # A working policy takes back capacity that was set by hand.
            table = table.with_lane(index, operation, capacity=None)
    return table


def with_write_from(minute: int, tables: list[TableSpec], call: Call, origin: int) -> list[TableSpec]:
    """The tables, with a call among the changes of the one that it names. `origin` is the time of minute zero."""
    if not (name := _table_name(call)):
        return tables
    table = next((each for each in tables if each.name == name and each.created <= minute < each.deleted), None)
    if not table:
        raise AwsError("ResourceNotFoundException", f"Requested resource not found: Table: {name} not found")
    changes = list(_changes(table.as_of(minute + 1), call, minute, origin // 60))
    changed = replace(table, changes=(*table.changes, *(replace(c, role="on-call", session="fix") for c in changes)))
    return [changed if each is table else each for each in tables]


def _table_name(call: Call) -> str:
    if call.name in ("UpdateTable", "UpdateTableReplicaAutoScaling"):
        return str(call.params["TableName"]).rpartition("/")[2]
    return str(call.params.get("ResourceId", "/")).split("/")[1]


def _direction(name: str) -> Operation:
    return "read" if "Read" in name else "write"


def _known_index(table: TableSpec, name: str | None) -> str | None:
    if name and all(index.name != name for index in table.indexes):
        raise AwsError("ResourceNotFoundException", f"Requested resource not found: Index: {name} not found")
    return name


def _changes(table: TableSpec, call: Call, at: int, epoch_minute_of_zero: int) -> Iterator[ChangeSpec]:
    if call.name == "UpdateTable":
        yield from _table_changes(table, call.params, at)
        return
    if call.name == "UpdateTableReplicaAutoScaling":
        yield from _shared_write_scaling(table, call.params, at)
        return
    index = _known_index(table, call.params["ResourceId"].partition("/index/")[2] or None)
    operation = _direction(call.params["ScalableDimension"])
    scaling = _rescaled(table.lane(index, operation).scaling, call, at, epoch_minute_of_zero)
    yield ChangeSpec(at, operation, index, scaling=scaling, removes_scaling=not scaling)


def _shared_write_scaling(table: TableSpec, params: Json, at: int) -> Iterator[ChangeSpec]:
    for part in (params, *params.get("GlobalSecondaryIndexUpdates", ())):
        if update := part.get("ProvisionedWriteCapacityAutoScalingUpdate"):
            index, scaling = _known_index(table, part.get("IndexName")), None
            if not update.get("AutoScalingDisabled"):
                target = update["ScalingPolicyUpdate"]["TargetTrackingScalingPolicyConfiguration"]["TargetValue"]
                bounds = {"minimum": update["MinimumUnits"], "maximum": update["MaximumUnits"]}
                scaling = replace(table.lane(index, "write").scaling or ScalingSpec(1, 1), **bounds, target=target)
            yield ChangeSpec(at, "write", index, scaling=scaling, removes_scaling=not scaling)


def _table_changes(table: TableSpec, params: Json, at: int) -> Iterator[ChangeSpec]:
    if "BillingMode" in params:
        yield ChangeSpec(at, on_demand=params["BillingMode"] == "PAY_PER_REQUEST")
    actions = [*params.get("GlobalSecondaryIndexUpdates", ()), *params.get("ReplicaUpdates", ())]
    if any("Update" not in action for action in actions):
        raise AwsError("ValidationException", "The simulated account cannot create or delete an index or a replica.")
    updates = [params, *(action["Update"] for action in actions)]
    for update in [*updates, *(index for each in updates for index in each.get("GlobalSecondaryIndexes", ()))]:
        index = _known_index(table, update.get("IndexName"))
        for group, setting in SETTINGS.items():
            for name, value in (update.get(group) or update.get(f"{group}Override", {})).items():
                yield ChangeSpec(at, _direction(name), index, **{setting: value})


def _rescaled(scaling: ScalingSpec | None, call: Call, at: int, epoch_minute_of_zero: int) -> ScalingSpec | None:
    params = call.params
    if call.name == "RegisterScalableTarget":
        return _registered(scaling or ScalingSpec(0, 0, target=None), params)
    if not scaling:
        raise AwsError("ObjectNotFoundException", f"No scalable target is registered for {params['ResourceId']}.")
    if call.name == "DeregisterScalableTarget":
        return None
    if call.name == "PutScalingPolicy":
        policy = params["TargetTrackingScalingPolicyConfiguration"]
        return replace(scaling, target=policy["TargetValue"], scale_in=not policy.get("DisableScaleIn"))
    if call.name == "DeleteScalingPolicy":
        return replace(scaling, target=None)
    name, bounds = params["ScheduledActionName"], params.get("ScalableTargetAction", {})
    firings = _firings(params, at + epoch_minute_of_zero) if call.name == "PutScheduledAction" else []
    added = [
        ScheduleSpec(name, minute - epoch_minute_of_zero, bounds.get("MinCapacity"), bounds.get("MaxCapacity"), every)
        for minute, every in firings
    ]
    return replace(scaling, schedules=(*(each for each in scaling.schedules if each.name != name), *added))


def _registered(scaling: ScalingSpec, params: Json) -> ScalingSpec:
    minimum, maximum = params.get("MinCapacity", scaling.minimum), params.get("MaxCapacity", scaling.maximum)
    if not 0 < minimum <= maximum:
        raise AwsError("ValidationException", "A scalable target needs a minimum, and a maximum that is no lower.")
    suspended = params.get("SuspendedState", {}).get("DynamicScalingOutSuspended", scaling.suspended)
    paused = params.get("SuspendedState", {}).get("ScheduledScalingSuspended", scaling.schedules_suspended)
    return replace(scaling, minimum=minimum, maximum=maximum, suspended=suspended, schedules_suspended=paused)


def _firings(params: Json, now: int) -> list[tuple[int, int | None]]:
    """A minute at which a schedule fires, and the interval, for each of its firings. Minutes count from 1970."""
    text = params["Schedule"] if params.get("Timezone", "UTC") == "UTC" else ""
    if once := re.fullmatch(r"at\((.*)\)", text):
        return [(int(datetime.fromisoformat(once[1]).replace(tzinfo=UTC).timestamp()) // 60, None)]
    if rate := re.fullmatch(r"rate\((\d+) (minute|hour|day)s?\)", text):
        every = int(rate[1]) * {"minute": 1, "hour": 60, "day": DAY}[rate[2]]
        return [(int(params.get("StartTime", 60 * now)) // 60, every)]
    if daily := re.fullmatch(r"cron\(([\d*/,]+) ([\d*/,]+)( [*?]){4}\)", text):
        return [(now - now % DAY + 60 * h + m, DAY) for h in _cron(daily[2], 24) for m in _cron(daily[1], 60)]
    raise AwsError("ValidationException", "The simulated account runs only at(), rate() and a daily cron(), in UTC.")


def _cron(field: str, count: int) -> Iterator[int]:
    for part in field.split(","):
        first, _, step = part.replace("*", "0" if "/" in part else "0/1").partition("/")
        yield from range(int(first), count, int(step or count))
