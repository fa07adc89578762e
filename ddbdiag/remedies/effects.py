"""What follows from each kind of change: how long it takes, what reverts it, and where it is in infrastructure code."""

from collections.abc import Iterator
from typing import NamedTuple

from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.lane_setup import LaneSetup

CLIMBS = "Auto scaling then climbs in steps of about five minutes."
CLIMBING_MINUTES = 10
STAYS = "Capacity that auto scaling has added by then stays."
SCALING = "AWS::ApplicationAutoScaling"


class Effect(NamedTuple):
    """`minutes` is roughly how long it takes, for ranking."""

    minutes: float
    takes: str
    terraform: str
    cloudformation: str
    undo_note: str = ""
    reverted_by: str = "The next Terraform or CloudFormation run, unless the code changes too."


NEW_QUOTA = Effect(
    2000,
    "Usually 24 to 48 hours.",
    "aws_servicequotas_service_quota: value",
    "None: quotas have no resource",
    "There is no undo, and a higher quota costs nothing by itself.",
    "Nothing.",
)
NEW_SCHEDULE = Effect(
    1000,
    "It first acts at the job's next run.",
    "aws_appautoscaling_scheduled_action: schedule, scalable_target_action",
    f"{SCALING}::ScalableTarget: ScheduledActions",
)
NEW_POLICY = Effect(
    CLIMBING_MINUTES,
    CLIMBS,
    "aws_appautoscaling_policy: target_tracking_scaling_policy_configuration.target_value",
    f"{SCALING}::ScalingPolicy: TargetTrackingScalingPolicyConfiguration.TargetValue",
)


def effects(setup: LaneSetup, old: Limits, new: Limits) -> Iterator[Effect]:
    if old.provisioned and not new.provisioned:
        yield Effect(
            8,
            "Several minutes, during which the old capacity applies.",
            "aws_dynamodb_table: billing_mode",
            "AWS::DynamoDB::Table: BillingMode",
            "There is no undo in one line: each replica needs its own read capacity back."
            if setup.has_overrides
            else "",
        )
    else:
        yield from _on_table(setup, old, new)
        yield from _on_scaling(old, new)


def _on_table(setup: LaneSetup, old: Limits, new: Limits) -> Iterator[Effect]:
    index, operation = setup.lane
    terraform = "aws_dynamodb_table" + (f' global_secondary_index "{index}"' if index else "")
    stack = "AWS::DynamoDB::Table" + (f" GlobalSecondaryIndexes[{index}]" if index else "")
    if old.provisioned != new.provisioned:
        yield Effect(
            1,
            "Usually under a minute; longer if partitions must split.",
            f"{terraform}: {operation}_capacity",
            f"{stack}: ProvisionedThroughput.{operation.title()}CapacityUnits",
            "It counts as one of the day's limited decreases.",
        )
    if old.maximum != new.maximum:
        yield Effect(
            0,
            "At once.",
            f"{terraform}: on_demand_throughput.max_{operation}_request_units",
            f"{stack}: OnDemandThroughput.Max{operation.title()}RequestUnits",
        )
    if old.quota != new.quota:
        yield NEW_QUOTA
    if old.warm < min(new.warm, old.quota):
        yield Effect(
            8,
            "Pre-warming takes about 5 to 10 minutes.",
            f"{terraform}: warm_throughput.{operation}_units_per_second",
            f"{stack}: WarmThroughput.{operation.title()}UnitsPerSecond",
            "Pre-warming has no undo: warm throughput cannot be lowered.",
            "Nothing lowers warm throughput. A lower value in Terraform may replace the table.",
        )


def _on_scaling(old: Limits, new: Limits) -> Iterator[Effect]:
    before, after = old.scaling, new.scaling
    if not after:
        return
    if new.schedule:
        yield NEW_SCHEDULE
    if not before or (before.minimum, before.maximum) != (after.minimum, after.maximum):
        at_once = after.minimum > (before.minimum if before else old.provisioned or 0)
        yield Effect(
            1 if at_once else CLIMBING_MINUTES,
            "" if new.schedule else "About a minute." if at_once else CLIMBS,
            "aws_appautoscaling_target: min_capacity, max_capacity",
            f"{SCALING}::ScalableTarget: MinCapacity, MaxCapacity",
            "" if before else STAYS,
        )
    if before and before.suspended != after.suspended:
        yield Effect(
            CLIMBING_MINUTES,
            CLIMBS,
            "aws_appautoscaling_target: suspended_state",
            f"{SCALING}::ScalableTarget: SuspendedState",
            STAYS,
        )
    if after.target != (before.target if before else None):
        yield NEW_POLICY
