"""Auto scaling's targets, policies, schedules and activities."""

import re
from concurrent.futures import Future
from itertools import takewhile
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, field

from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect.inventory import lanes_of
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb.arn import resource_id
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Activity, Policy, Scaling, Table

MAX_IDS = 50
FOLLOWS_SECONDS = 120

_Time = Annotated[float, Meta(ge=0, le=2**33)]
_Outcome = Literal["done", "pending", "failed", "at-maximum"]
_OUTCOMES: dict[str, _Outcome] = {"Successful": "done", "Failed": "failed", "Unfulfilled": "failed"}


class _Part(Struct, rename="pascal"):
    """A part of a reply."""


class _Row(_Part):
    scalable_dimension: str


class _Suspended(_Part):
    dynamic_scaling_out_suspended: bool = False
    dynamic_scaling_in_suspended: bool = False
    scheduled_scaling_suspended: bool = False


class _Target(_Row):
    resource_id: str
    min_capacity: int
    max_capacity: int
    creation_time: _Time = 0
    suspended_state: _Suspended = field(default_factory=_Suspended)


class _Tracking(_Part):
    target_value: float | None = None
    scale_in_cooldown: int | None = None
    scale_out_cooldown: int | None = None
    disable_scale_in: bool | None = None


class _Policy(_Row):
    policy_name: str
    creation_time: _Time = 0
    target_tracking_scaling_policy_configuration: _Tracking = field(default_factory=_Tracking)


class _Capacities(_Part):
    """A scheduled action's bounds, or with a `code`, a reason for not scaling."""

    code: str = ""
    min_capacity: int | None = None
    max_capacity: int | None = None
    current_capacity: int | None = None


class _Schedule(_Part):
    scheduled_action_name: str
    scalable_dimension: str = ""
    schedule: str = ""
    timezone: str | None = None
    start_time: float | None = None
    end_time: float | None = None
    scalable_target_action: _Capacities = field(default_factory=_Capacities)


class _Activity(_Row):
    start_time: _Time
    end_time: _Time | None = None
    description: str = ""
    cause: str = ""
    status_code: str = ""
    status_message: str = ""
    not_scaled_reasons: list[_Capacities] = []


Row = TypeVar("Row", _Policy, _Schedule, _Activity)


def read_scaling(reader: Reader, tables: list[Table], since: int | None) -> None:
    """Fill in each table's `scaling`, with the activities from `since` on; or with none if that is None."""
    owners = _possible_targets(tables, since or reader.now + 1)
    failed: set[str] = set()

    def rows(key: str, row_type: type, ids: list[str], **parameters: object) -> list[Any]:
        try:
            client = reader.client("application-autoscaling")
            found = client.rows(f"Describe{key}", key, row_type, ServiceNamespace="dynamodb", **parameters)
            # Activities come newest first, and go back six weeks.
            return list(takewhile(lambda row: row_type is not _Activity or row.start_time >= since, found))
        except Unreadable as error:
            for name in {owners[resource][0].name for resource in ids}:
                reader.gap("scaling", error, name)
                failed.add(name)
            return []

    ids = sorted(owners)
    groups = [ids[first : first + MAX_IDS] for first in range(0, len(ids), MAX_IDS)]
    with reader.workers() as pool:

        def details_of(name: str) -> dict[type, Future[list[Any]]]:
            calls: list[tuple[str, type, dict[str, bool]]] = [
                ("ScalingPolicies", _Policy, {}),
                ("ScheduledActions", _Schedule, {}),
            ]
            if since is not None:
                calls.append(("ScalingActivities", _Activity, {"IncludeNotScaledActivities": True}))
            return {kind: pool.submit(rows, key, kind, [name], ResourceId=name, **more) for key, kind, more in calls}

        listed = pool.map(lambda group: rows("ScalableTargets", _Target, group, ResourceIds=group), groups)
        targets = [target for found in listed for target in found if target.resource_id in owners]
        details = {name: details_of(name) for name in {target.resource_id for target in targets}}
    for table in tables:
        table.scaling = None if table.name in failed else []
    for target in targets:
        table, index = owners[target.resource_id]
        if table.scaling is not None:
            table.scaling.append(_scaling(index, target, details[target.resource_id]))


def _possible_targets(tables: list[Table], since: int) -> dict[str, tuple[Table, str | None]]:
    """By resource id. A table that has been on demand since then may keep its targets, but they do nothing."""
    targets: dict[str, tuple[Table, str | None]] = {}
    for table in tables:
        settings = table.settings
        if not (settings and settings.on_demand and (settings.switched_to_on_demand or 0) < since):
            targets |= {resource_id(table.name, index): (table, index) for index, _ in lanes_of(table)}
    return targets


def _scaling(index: str | None, target: _Target, details: dict[type, Future[list[Any]]]) -> Scaling:
    def own(kind: type[Row]) -> list[Row]:
        rows = details[kind].result() if kind in details else []
        return [row for row in rows if row.scalable_dimension == target.scalable_dimension]

    policies = filter(None, map(_policy, own(_Policy)))
    return Scaling(
        lane=Lane(index, "read" if "Read" in target.scalable_dimension else "write"),
        minimum=target.min_capacity,
        maximum=target.max_capacity,
        created=int(target.creation_time),
        out_suspended=target.suspended_state.dynamic_scaling_out_suspended,
        in_suspended=target.suspended_state.dynamic_scaling_in_suspended,
        schedule_suspended=target.suspended_state.scheduled_scaling_suspended,
        policy=min(policies, key=lambda policy: policy.target, default=None),  # the lowest target scales out first
        schedules=[row.scheduled_action_name for row in own(_Schedule)],
        activities=_activities(own(_Activity)),
        actions=list(map(_action, own(_Schedule))),
    )


def _action(row: _Schedule) -> ScheduledAction:
    bounds, end = row.scalable_target_action, int(row.end_time) if row.end_time else None
    name, start = row.scheduled_action_name, int(row.start_time or 0)
    return ScheduledAction(name, row.schedule, row.timezone, bounds.min_capacity, bounds.max_capacity, start, end)


def _policy(row: _Policy) -> Policy | None:
    tracking = row.target_tracking_scaling_policy_configuration
    if tracking.target_value is None:
        return None
    return Policy(
        name=row.policy_name,
        target=tracking.target_value,
        created=int(row.creation_time),
        scale_in_cooldown=tracking.scale_in_cooldown,
        scale_out_cooldown=tracking.scale_out_cooldown,
        disable_scale_in=tracking.disable_scale_in,
    )


def _activities(rows: list[_Activity]) -> list[Activity]:
    """Oldest first. A schedule only sets the bounds, and the change of capacity that follows reads like a person's."""
    activities = sorted(filter(None, map(_activity, rows)), key=lambda activity: activity.start)
    scheduled = [activity.start for activity in activities if activity.trigger == "schedule"]
    for activity in activities:
        if activity.trigger == "person" and any(0 <= activity.start - at <= FOLLOWS_SECONDS for at in scheduled):
            activity.trigger = "schedule"
    return activities


def _activity(row: _Activity) -> Activity | None:
    """None where auto scaling declined for a harmless reason, such as being at its minimum."""
    cause, outcome = row.cause.lower(), _OUTCOMES.get(row.status_code, "pending")
    maximum = _number(r"max(?:imum)? capacity to (\d+)", row.description)
    reasons = {reason.code: reason for reason in row.not_scaled_reasons}
    if at_maximum := reasons.get("AlreadyAtMaxCapacity"):
        outcome, maximum = "at-maximum", at_maximum.max_capacity or at_maximum.current_capacity
    elif "TargetServicePutResourceAsUnscalable" in reasons:
        outcome = "failed"
    elif reasons:
        return None
    return Activity(
        start=int(row.start_time),
        end=int(row.end_time or row.start_time),
        outcome=outcome,
        trigger="schedule" if "scheduled action" in cause else "person" if "capacity was" in cause else "policy",
        capacity=_number(r"capacity units to (\d+)", row.description),
        maximum=maximum,
        message=row.status_message if outcome == "failed" else "",
    )


def _number(pattern: str, text: str) -> int | None:
    found = re.search(pattern, text)
    return int(found[1]) if found else None
