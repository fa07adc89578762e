"""The commands that make a set of changes. An undo is the same, the other way round."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ddbdiag.dynamodb.arn import scaling_target
from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.changes import Change
from ddbdiag.model.finding import moment
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane, Place
from ddbdiag.model.settings import Setting
from ddbdiag.remedies.changes import LimitsByLane, changes_between, lane_of
from ddbdiag.remedies.shell import arn_of, aws, in_account, once_idle

Parts = dict[str | None, dict[str, Any]]  # the fields of one setting, for the table and for each index

TABLE_QUOTA_CODES = {"read": "L-CF0CBE56", "write": "L-AB614373"}
ACCOUNT_QUOTA_CODES = {"read": "L-34F6A552", "write": "L-34F8CCC8"}
_BOUNDS: set[Setting] = {"scaling-minimum", "scaling-maximum"}
_SUSPENSIONS: set[Setting] = {"scaling-suspended", "schedules-suspended"}


def commands(setup: LaneSetup, old: LimitsByLane, new: LimitsByLane) -> list[str]:
    """Both hold every lane of the table. Warm throughput and quotas only rise, so their undo is nothing."""
    place, changes = setup.observed.place, changes_between(old, new)
    # Auto scaling goes first, or it would take back the capacity that is set in its place. Its schedules go with it.
    lines = [
        _removal_command(setup.siblings[lane_of(change)], old[lane_of(change)])
        for change in changes
        if change.setting == "scaling-removed"
    ]
    is_updating = any(lane.resource and lane.resource.status == "UPDATING" for lane in setup.siblings.values())
    for line in _table_commands(setup, changes, new):
        lines.append(once_idle(place, setup.table.name, line) if is_updating else line)
        is_updating = True
    for lane, limits in new.items():
        for line in _lane_commands(setup.siblings[lane], changes, old[lane], limits):
            lines.append(once_idle(place, setup.table.name, line) if is_updating else line)
            is_updating = False
        if limits.quota > old[lane].quota:
            lines.append(quota_command(place, TABLE_QUOTA_CODES[lane.operation], limits.quota))
    return lines


def quota_command(place: Place, code: str, units: int) -> str:
    wanted = {"service_code": "dynamodb", "quota_code": code, "desired_value": units}
    return in_account(place, "service-quotas", "request-service-quota-increase", **wanted)


def _table_commands(setup: LaneSetup, changes: list[Change], new: LimitsByLane) -> Iterator[str]:
    capacity, maximum, warm = _fields(setup, changes, new)
    on_demand = next((change.value for change in changes if change.setting == "on-demand"), None)
    if on_demand is False:
        # On a global table this would give every replica this Region's read capacity.
        if not setup.has_overrides:
            yield _update(setup, billing_mode="PROVISIONED", **_options("ProvisionedThroughput", capacity))
        return
    if on_demand:
        yield _update(setup, billing_mode="PAY_PER_REQUEST")
    if setup.has_overrides:
        yield from _update_replica(setup, "ProvisionedThroughput", capacity)
        yield from _update_replica(setup, "OnDemandThroughput", maximum)
        capacity, maximum = {}, _of_direction(maximum, "Write")
    if capacity:
        yield _update(setup, **_options("ProvisionedThroughput", capacity))
    # AWS refuses a table's maximum together with other changes, and only capacity is known to go with an index's.
    for setting, parts in (("OnDemandThroughput", maximum), ("WarmThroughput", warm)):
        of_table: Parts = {None: parts.pop(None)} if None in parts else {}
        yield from (_update(setup, **_options(setting, group)) for group in (of_table, parts) if group)


def _fields(setup: LaneSetup, changes: list[Change], new: LimitsByLane) -> tuple[Parts, Parts, Parts]:
    """Of the capacity, the maximum and the warm throughput. UpdateTable needs a capacity in both directions."""
    capacity: Parts = {}
    maximum: Parts = defaultdict(dict)
    warm: Parts = defaultdict(dict)
    for change in changes:
        index, direction = change.index_name, (change.operation or "").title()
        # A global table's write capacity is never set by hand.
        if change.setting == "capacity" and not (setup.has_overrides and change.operation == "write"):
            capacity[index] = {
                f"{side.title()}CapacityUnits": new[Lane(index, side)].provisioned for side in OPERATIONS
            }
        elif change.setting == "maximum":
            maximum[index][f"Max{direction}RequestUnits"] = change.value or -1
        elif change.setting == "warm":
            warm[index][f"{direction}UnitsPerSecond"] = change.value
    return capacity, maximum, warm


def _of_direction(parts: Parts, direction: str) -> Parts:
    kept = {index: {name: fields[name] for name in fields if direction in name} for index, fields in parts.items()}
    return {index: fields for index, fields in kept.items() if fields}


def _update(setup: LaneSetup, region: str | None = None, **options: object) -> str:
    place = setup.observed.place
    table = arn_of(place, setup.table.name, region)
    return aws(place, "dynamodb", "update-table", region=region, table_name=table, **options)


def _options(setting: str, parts: Parts) -> dict[str, Any]:
    flag = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in setting).lstrip("_")
    indexes = [{"Update": {"IndexName": index, setting: fields}} for index, fields in parts.items() if index]
    return {flag: parts.get(None), "global_secondary_index_updates": indexes or None}


def _update_replica(setup: LaneSetup, setting: str, parts: Parts) -> Iterator[str]:
    """A plain update would overwrite the other replicas' reads. AWS takes this form only from another Region."""
    overrides = {index: {f"{setting}Override": fields} for index, fields in _of_direction(parts, "Read").items()}
    update: dict[str, object] = {"RegionName": setup.observed.place.region, **overrides.get(None, {})}
    if indexes := [{"IndexName": index, **override} for index, override in overrides.items() if index]:
        update["GlobalSecondaryIndexes"] = indexes
    if overrides:
        yield _update(setup, setup.other_regions[0], replica_updates=[{"Update": update}])


def scaling_command(setup: LaneSetup, action: str, **options: Any) -> str:
    target = scaling_target(setup.table.name, *setup.lane)
    return in_account(setup.observed.place, "application-autoscaling", action, **target, **options)


def policy_command(setup: LaneSetup, target: float | None) -> str:
    name = _policy_name(setup)
    if not target:
        return scaling_command(setup, "delete-scaling-policy", policy_name=name)
    tracking = {"target_tracking_scaling_policy_configuration": _tracking(setup, target)}
    return scaling_command(
        setup, "put-scaling-policy", policy_name=name, policy_type="TargetTrackingScaling", **tracking
    )


def is_set_everywhere(setup: LaneSetup, limits: Limits) -> bool:
    """A global table's write capacity is shared, but each Region has its own bounds. One call sets all of them."""
    return setup.has_overrides and setup.lane.operation == "write" and bool(limits.scaling and limits.scaling.target)


def _removal_command(setup: LaneSetup, old: Limits) -> str:
    if is_set_everywhere(setup, old):
        return _replica_scaling_command(setup, None)
    return scaling_command(setup, "deregister-scalable-target")


def _replica_scaling_command(setup: LaneSetup, scaler: Autoscaler | None) -> str:
    """The call needs both bounds and the policy, which it replaces unless it is given the same name."""
    update: dict[str, object] = {"AutoScalingDisabled": True}
    if scaler and scaler.target:
        tracking = _tracking(setup, scaler.target)
        del tracking["PredefinedMetricSpecification"]
        policy = {"PolicyName": _policy_name(setup), "TargetTrackingScalingPolicyConfiguration": tracking}
        update = {"MinimumUnits": scaler.minimum, "MaximumUnits": scaler.maximum, "ScalingPolicyUpdate": policy}
    place, index = setup.observed.place, setup.lane.index_name
    return aws(
        place,
        "dynamodb",
        "update-table-replica-auto-scaling",
        table_name=arn_of(place, setup.table.name),
        provisioned_write_capacity_auto_scaling_update=None if index else update,
        global_secondary_index_updates=index
        and [{"IndexName": index, "ProvisionedWriteCapacityAutoScalingUpdate": update}],
    )


def _policy_name(setup: LaneSetup) -> str:
    return setup.scaling.policy.name if setup.scaling and setup.scaling.policy else f"ddbdiag-{setup.lane.operation}"


def _schedule_command(setup: LaneSetup, action: ScheduledAction) -> str:
    bounds = {"MinCapacity": action.minimum, "MaxCapacity": action.maximum}
    return scaling_command(
        setup,
        "put-scheduled-action",
        scheduled_action_name=action.name,
        schedule=action.schedule,
        timezone=action.timezone,
        # The call deletes a start or an end that it does not repeat.
        start_time=moment(action.start).isoformat() if action.start else None,
        end_time=moment(action.end).isoformat() if action.end else None,
        scalable_target_action={name: units for name, units in bounds.items() if units is not None},
    )


def _lane_commands(setup: LaneSetup, changes: list[Change], old: Limits, new: Limits) -> Iterator[str]:
    # Auto scaling outlives a switch to on-demand, so the undo of that switch finds it as it was.
    if not new.scaling or (not old.provisioned and new == setup.today):
        return
    changed = {change.setting for change in changes if change.bears_on(setup.lane)}
    removed = sorted({action.name for action in old.schedules} - {action.name for action in new.schedules})
    yield from (scaling_command(setup, "delete-scheduled-action", scheduled_action_name=name) for name in removed)
    # An action that is deleted may have left its own bounds in force.
    yield from _scaler_commands(setup, new, changed | _BOUNDS if removed else changed)
    yield from (_schedule_command(setup, action) for action in new.schedules if action not in old.schedules)


def _scaler_commands(setup: LaneSetup, new: Limits, changed: set[Setting]) -> Iterator[str]:
    scaler = new.scaling
    assert scaler
    if is_set_everywhere(setup, new) and changed & {*_BOUNDS, "scaling-target"}:
        yield _replica_scaling_command(setup, scaler)
        changed &= _SUSPENSIONS
    if changed & (_BOUNDS | _SUSPENSIONS):
        state = None
        if setup.scaling and changed & _SUSPENSIONS:
            state = {
                "DynamicScalingOutSuspended": scaler.suspended,
                "DynamicScalingInSuspended": setup.scaling.in_suspended,
                "ScheduledScalingSuspended": setup.scaling.schedule_suspended or scaler.pauses_schedules,
            }
        bounds = {"min_capacity": scaler.minimum, "max_capacity": scaler.maximum}
        yield scaling_command(setup, "register-scalable-target", **bounds, suspended_state=state)
    if "scaling-target" in changed:
        yield policy_command(setup, scaler.target)


def _tracking(setup: LaneSetup, target: float) -> dict[str, object]:
    """The call replaces the whole configuration, so it repeats what the policy has."""
    metric = {"PredefinedMetricType": f"DynamoDB{setup.lane.operation.title()}CapacityUtilization"}
    tracking: dict[str, object] = {"TargetValue": target, "PredefinedMetricSpecification": metric}
    if policy := setup.scaling and setup.scaling.policy:
        kept = {
            "ScaleInCooldown": policy.scale_in_cooldown,
            "ScaleOutCooldown": policy.scale_out_cooldown,
            "DisableScaleIn": policy.disable_scale_in,
        }
        tracking |= {name: value for name, value in kept.items() if value is not None}
    return tracking
