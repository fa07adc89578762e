"""The commands that take a table from one set of limits to another. An undo is the same, the other way round."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ddbdiag.dynamodb.arn import scaling_target
from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane, Place
from ddbdiag.remedies.shell import arn_of, aws, in_account, once_idle

LimitsByLane = dict[Lane, Limits]
Parts = dict[str | None, dict[str, int]]  # the fields of one setting, for the table and for each index

SCHEDULE_NAME = "ddbdiag-raise"
TABLE_QUOTA_CODES = {"read": "L-CF0CBE56", "write": "L-AB614373"}
ACCOUNT_QUOTA_CODES = {"read": "L-34F6A552", "write": "L-34F8CCC8"}


def commands(setup: LaneSetup, old: LimitsByLane, new: LimitsByLane) -> list[str]:
    """Both hold every lane of the table. Warm throughput and quotas only rise, so their undo is nothing."""
    place = setup.observed.place
    is_updating = any(it.resource and it.resource.status == "UPDATING" for it in setup.siblings.values())
    lines = [
        once_idle(place, setup.table.name, line) if earlier or is_updating else line
        for earlier, line in enumerate(_table_commands(setup, old, new))
    ]
    updates = len(lines)
    for lane in new:
        if old[lane].provisioned and new[lane].provisioned:
            for line in _scaling_commands(setup.siblings[lane], old[lane], new[lane]):
                lines.append(once_idle(place, setup.table.name, line) if len(lines) == updates > 0 else line)
        if new[lane].quota > old[lane].quota:
            lines.append(quota_command(place, TABLE_QUOTA_CODES[lane.operation], new[lane].quota))
    return lines


def quota_command(place: Place, code: str, units: int) -> str:
    wanted = {"service_code": "dynamodb", "quota_code": code, "desired_value": units}
    return in_account(place, "service-quotas", "request-service-quota-increase", **wanted)


def _table_commands(setup: LaneSetup, old: LimitsByLane, new: LimitsByLane) -> Iterator[str]:
    was_on_demand, on_demand = (settings[setup.lane].provisioned is None for settings in (old, new))
    if on_demand and not was_on_demand:
        yield _update(setup, billing_mode="PAY_PER_REQUEST")
        return
    capacity: Parts = defaultdict(dict)
    maximum: Parts = defaultdict(dict)
    warm: Parts = defaultdict(dict)
    for (index, operation), limits in new.items():
        before = old[Lane(index, operation)]
        if limits.provisioned != before.provisioned:
            capacity[index] = {
                f"{side.title()}CapacityUnits": new[Lane(index, side)].provisioned or 1 for side in OPERATIONS
            }
        if limits.maximum != before.maximum:
            maximum[index][f"Max{operation.title()}RequestUnits"] = limits.maximum or -1
        if on_demand and before.warm < min(limits.warm, before.quota):
            warm[index][f"{operation.title()}UnitsPerSecond"] = min(limits.warm, before.quota)
    if was_on_demand and not on_demand:
        # On a global table this would give every replica this Region's read capacity.
        if not setup.has_overrides:
            yield _update(setup, billing_mode="PROVISIONED", **_options("ProvisionedThroughput", capacity))
        return
    for setting, parts in (
        ("ProvisionedThroughput", capacity),
        ("OnDemandThroughput", maximum),
        ("WarmThroughput", warm),
    ):
        if setup.has_overrides and parts is not warm:
            # A global table's write capacity is never set by hand, so its capacity changes only for reads.
            if reads := {index: fields for index, fields in parts.items() if any("Read" in name for name in fields)}:
                yield _update_replica(setup, setting, reads)
            writes = ((index, fields.get("MaxWriteRequestUnits")) for index, fields in parts.items())
            parts = {index: {"MaxWriteRequestUnits": units} for index, units in writes if units}
        # AWS refuses a table's maximum together with other changes, and only capacity is known to go with an index's.
        of_indexes: Parts = {index: fields for index, fields in parts.items() if index}
        groups: list[Parts] = [parts] if parts is capacity else [{it: parts[it] for it in parts if not it}, of_indexes]
        yield from (_update(setup, **_options(setting, group)) for group in groups if group)


def _update(setup: LaneSetup, region: str | None = None, **options: object) -> str:
    place = setup.observed.place
    table = arn_of(place, setup.table.name, region)
    return aws(place, "dynamodb", "update-table", region=region, table_name=table, **options)


def _options(setting: str, parts: Parts) -> dict[str, Any]:
    flag = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in setting).lstrip("_")
    indexes = [{"Update": {"IndexName": index, setting: fields}} for index, fields in parts.items() if index]
    return {flag: parts.get(None), "global_secondary_index_updates": indexes or None}


def _update_replica(setup: LaneSetup, setting: str, parts: Parts) -> str:
    """A plain update would overwrite the other replicas' reads. AWS takes this form only from another Region."""
    overrides = {
        index: {f"{setting}Override": {name: units for name, units in fields.items() if "Read" in name}}
        for index, fields in parts.items()
    }
    update: dict[str, object] = {"RegionName": setup.observed.place.region, **overrides.get(None, {})}
    if indexes := [{"IndexName": index, **override} for index, override in overrides.items() if index]:
        update["GlobalSecondaryIndexes"] = indexes
    return _update(setup, setup.other_regions[0], replica_updates=[{"Update": update}])


def scaling_command(setup: LaneSetup, action: str, **options: Any) -> str:
    target = scaling_target(setup.table.name, *setup.lane)
    return in_account(setup.observed.place, "application-autoscaling", action, **target, **options)


def policy_command(setup: LaneSetup, target: float | None) -> str:
    name = setup.scaling.policy.name if setup.scaling and setup.scaling.policy else f"ddbdiag-{setup.lane.operation}"
    if not target:
        return scaling_command(setup, "delete-scaling-policy", policy_name=name)
    tracking = {"target_tracking_scaling_policy_configuration": _tracking(setup, target)}
    return scaling_command(
        setup, "put-scaling-policy", policy_name=name, policy_type="TargetTrackingScaling", **tracking
    )


def schedule_command(setup: LaneSetup, action: ScheduledAction) -> str:
    bounds = {"MinCapacity": action.minimum, "MaxCapacity": action.maximum}
    return scaling_command(
        setup,
        "put-scheduled-action",
        scheduled_action_name=action.name,
        schedule=action.schedule,
        timezone=action.timezone,
        scalable_target_action={name: units for name, units in bounds.items() if units is not None},
    )


def _scaling_commands(setup: LaneSetup, old: Limits, new: Limits) -> Iterator[str]:
    scaling = partial(scaling_command, setup)
    if not new.scaling:
        if old.scaling:
            yield scaling("deregister-scalable-target")  # its policy and schedules go with it
        return
    before, after = old.scaling or Autoscaler(0, 0), new.scaling
    if old.schedule and not new.schedule:
        for name in (SCHEDULE_NAME, f"{SCHEDULE_NAME}-ends"):
            yield scaling("delete-scheduled-action", scheduled_action_name=name)
    if replace(before, target=None) != replace(after, target=None) or old.schedule:
        state = None
        if setup.scaling and (before.suspended, before.pauses_schedules) != (after.suspended, after.pauses_schedules):
            state = {
                "DynamicScalingOutSuspended": after.suspended,
                "DynamicScalingInSuspended": setup.scaling.in_suspended,
                "ScheduledScalingSuspended": setup.scaling.schedule_suspended or after.pauses_schedules,
            }
        yield scaling(
            "register-scalable-target", min_capacity=after.minimum, max_capacity=after.maximum, suspended_state=state
        )
    if before.target != after.target:
        yield policy_command(setup, after.target)
    yield from (schedule_command(setup, action) for action in scheduled_actions(new))


def scheduled_actions(limits: Limits) -> list[ScheduledAction]:
    """The two that raise the capacity and return it."""
    if not (limits.schedule and limits.scaling):
        return []
    schedule, scaler = limits.schedule, limits.scaling
    return [
        ScheduledAction(SCHEDULE_NAME, schedule.begins, "UTC", schedule.units, max(schedule.units, scaler.maximum)),
        ScheduledAction(f"{SCHEDULE_NAME}-ends", schedule.ends, "UTC", scaler.minimum, scaler.maximum),
    ]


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
