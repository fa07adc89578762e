"""Auto scaling's targets, policies, schedules and activities."""

import re
from itertools import takewhile
from typing import Literal

from ddbdiag.aws.client import Reply
from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect.inventory import lanes_of
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb.arn import resource_id
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Activity, Policy, Scaling, Table

MAX_IDS = 50
FOLLOWS_SECONDS = 120
NEEDED_FIELDS = {
    "ScalableTargets": {"ResourceId", "ScalableDimension", "MinCapacity", "MaxCapacity"},
    "ScalingPolicies": {"ScalableDimension", "PolicyName"},
    "ScalingActivities": {"ScalableDimension", "StartTime"},
    "ScheduledActions": {"ScheduledActionName"},
}

_Outcome = Literal["done", "pending", "failed", "at-maximum"]
_OUTCOMES: dict[str, _Outcome] = {"Successful": "done", "Failed": "failed", "Unfulfilled": "failed"}


def read_scaling(reader: Reader, tables: list[Table], since: int | None) -> None:
    """Fill in each table's `scaling`, with the activities from `since` on; or with none if that is None."""
    owners: dict[str, tuple[Table, str | None]] = {}
    for table in tables:
        table.scaling = []
        settings = table.settings
        # An on-demand table may keep its targets, but they do nothing.
        if not (settings and settings.on_demand and (settings.switched_to_on_demand or 0) < (since or reader.now + 1)):
            owners |= {resource_id(table.name, index): (table, index) for index, _ in lanes_of(table)}
    failed: set[str] = set()

    def rows(call: str, key: str, ids: list[str], **parameters: object) -> list[Reply]:
        try:
            found = reader.client("application-autoscaling").rows(call, key, ServiceNamespace="dynamodb", **parameters)
            # Activities come newest first, and go back six weeks.
            oldest = since if key == "ScalingActivities" and since else 0
            recent = list(takewhile(lambda row: row.get("StartTime", oldest) >= oldest, found))
            if not all(row.keys() >= NEEDED_FIELDS[key] for row in recent):
                raise Unreadable(f"application-autoscaling:{call} left out a field that it must give")
            return recent
        except Unreadable as error:
            for table, _ in map(owners.__getitem__, ids):
                reader.gap("scaling", error, table.name)
                failed.add(table.name)
            return []

    ids = sorted(owners)
    groups = [ids[first : first + MAX_IDS] for first in range(0, len(ids), MAX_IDS)]
    with reader.workers() as pool:
        listed = pool.map(lambda ids: rows("DescribeScalableTargets", "ScalableTargets", ids, ResourceIds=ids), groups)
        targets = [target for found in listed for target in found if target["ResourceId"] in owners]
        calls: dict[str, Reply] = {"ScalingPolicies": {}, "ScheduledActions": {}}
        if since is not None:
            calls["ScalingActivities"] = {"IncludeNotScaledActivities": True}
        details = {
            (name, key): pool.submit(rows, f"Describe{key}", key, [name], ResourceId=name, **extra)
            for name in {target["ResourceId"] for target in targets}
            for key, extra in calls.items()
        }
    for target in targets:
        name, dimension = target["ResourceId"], target["ScalableDimension"]
        own = {
            key: [row for row in details[name, key].result() if row.get("ScalableDimension") == dimension]
            for key in calls
        }
        table, index = owners[name]
        lane = Lane(index, "read" if "Read" in dimension else "write")
        table.scaling = [*(table.scaling or ()), _scaling(lane, target, own)]
    for table in tables:
        if table.name in failed:
            table.scaling = None


def _scaling(lane: Lane, target: Reply, rows: dict[str, list[Reply]]) -> Scaling:
    suspended = target.get("SuspendedState", {})
    policies = filter(None, map(_policy, rows["ScalingPolicies"]))
    return Scaling(
        lane=lane,
        minimum=target["MinCapacity"],
        maximum=target["MaxCapacity"],
        created=int(target.get("CreationTime", 0)),
        out_suspended=suspended.get("DynamicScalingOutSuspended", False),
        in_suspended=suspended.get("DynamicScalingInSuspended", False),
        schedule_suspended=suspended.get("ScheduledScalingSuspended", False),
        policy=min(policies, key=lambda policy: policy.target, default=None),  # the keenest one scales out first
        schedules=[row["ScheduledActionName"] for row in rows["ScheduledActions"]],
        activities=_activities(rows.get("ScalingActivities", [])),
        actions=list(map(_action, rows["ScheduledActions"])),
    )


def _action(row: Reply) -> ScheduledAction:
    bounds = row.get("ScalableTargetAction", {})
    least, most = bounds.get("MinCapacity"), bounds.get("MaxCapacity")
    start, end = (int(row[name]) if row.get(name) else None for name in ("StartTime", "EndTime"))
    return ScheduledAction(
        row["ScheduledActionName"], row.get("Schedule", ""), row.get("Timezone"), least, most, start or 0, end
    )


def _policy(row: Reply) -> Policy | None:
    tracking = row.get("TargetTrackingScalingPolicyConfiguration")
    if not tracking or "TargetValue" not in tracking:
        return None
    return Policy(
        name=row["PolicyName"],
        target=tracking["TargetValue"],
        created=int(row.get("CreationTime", 0)),
        scale_in_cooldown=tracking.get("ScaleInCooldown"),
        scale_out_cooldown=tracking.get("ScaleOutCooldown"),
        disable_scale_in=tracking.get("DisableScaleIn"),
    )


def _activities(rows: list[Reply]) -> list[Activity]:
    """Oldest first. A schedule only sets the bounds, and the change of capacity that follows reads like a person's."""
    activities = sorted(filter(None, map(_activity, rows)), key=lambda activity: activity.start)
    scheduled = [activity.start for activity in activities if activity.trigger == "schedule"]
    for activity in activities:
        if activity.trigger == "person" and any(0 <= activity.start - at <= FOLLOWS_SECONDS for at in scheduled):
            activity.trigger = "schedule"
    return activities


def _activity(row: Reply) -> Activity | None:
    description, cause = row.get("Description", ""), row.get("Cause", "").lower()
    outcome = _OUTCOMES.get(row.get("StatusCode", ""), "pending")
    maximum = _number(r"max(?:imum)? capacity to (\d+)", description)
    if declined := row.get("NotScaledReasons"):
        codes = {reason.get("Code"): reason for reason in declined}
        if at_maximum := codes.get("AlreadyAtMaxCapacity"):
            outcome, maximum = "at-maximum", at_maximum.get("MaxCapacity") or at_maximum.get("CurrentCapacity")
        elif "TargetServicePutResourceAsUnscalable" in codes:
            outcome = "failed"
        else:
            return None
    return Activity(
        start=int(row["StartTime"]),
        end=int(row.get("EndTime") or row["StartTime"]),
        outcome=outcome,
        trigger="schedule" if "scheduled action" in cause else "person" if "capacity was" in cause else "policy",
        capacity=_number(r"capacity units to (\d+)", description),
        maximum=maximum,
        message=row.get("StatusMessage", "") if outcome == "failed" else "",
    )


def _number(pattern: str, text: str) -> int | None:
    found = re.search(pattern, text)
    return int(found[1]) if found else None
