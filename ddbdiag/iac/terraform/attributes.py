"""Terraform's resource types, and the attribute of each setting. Reading a plan and writing code both use them."""

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.model.settings import Setting

TABLE = "aws_dynamodb_table"
INDEX = "aws_dynamodb_global_secondary_index"
REPLICA = "aws_dynamodb_table_replica"
INSIGHTS = "aws_dynamodb_contributor_insights"
TARGET = "aws_appautoscaling_target"
POLICY = "aws_appautoscaling_policy"
SCHEDULED_ACTION = "aws_appautoscaling_scheduled_action"
SCALING_TYPES = (TARGET, POLICY, SCHEDULED_ACTION)

TIMING = ("schedule", "timezone", "start_time", "end_time")
INDEX_BLOCK = "global_secondary_index"
TRACKING_BLOCK = "target_tracking_scaling_policy_configuration"

# Dots stand between blocks, and braces for the operation. An index block has the same limits as its table.
LIMITS: dict[Setting, str] = {
    "capacity": "{}_capacity",
    "maximum": "on_demand_throughput.max_{}_request_units",
    "warm": "warm_throughput.{}_units_per_second",
}
ATTRIBUTES: dict[str, dict[Setting, str]] = {
    TABLE: {"on-demand": "billing_mode", "table-class": "table_class", "replica": "replica", **LIMITS},
    INDEX: {**LIMITS, "capacity": "provisioned_throughput.{}_capacity_units"},
    INSIGHTS: {"insights": "mode"},
    TARGET: {
        "scaling-minimum": "min_capacity",
        "scaling-maximum": "max_capacity",
        "scaling-suspended": "suspended_state.dynamic_scaling_out_suspended",
        "scale-in-suspended": "suspended_state.dynamic_scaling_in_suspended",
        "schedules-suspended": "suspended_state.scheduled_scaling_suspended",
    },
    POLICY: {
        "scaling-target": f"{TRACKING_BLOCK}.target_value",
        "scale-in-disabled": f"{TRACKING_BLOCK}.disable_scale_in",
    },
    SCHEDULED_ACTION: {
        "schedule": "schedule",
        "schedule-minimum": "scalable_target_action.min_capacity",
        "schedule-maximum": "scalable_target_action.max_capacity",
    },
}


def resource_of(setting: Setting) -> str | None:
    """The type that usually holds the setting, and None if it has no attribute."""
    return next((resource for resource, attributes in ATTRIBUTES.items() if setting in attributes), None)


def attribute_of(setting: Setting, operation: Operation | None = None, resource: str | None = None) -> str:
    """Empty if the setting has none."""
    return ATTRIBUTES.get(resource or resource_of(setting) or "", {}).get(setting, "").format(operation)
