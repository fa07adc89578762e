"""CloudFormation's resource types, and the property of each setting. Reading and writing templates both use them."""

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.model.settings import Setting

TABLE = "AWS::DynamoDB::Table"
GLOBAL_TABLE = "AWS::DynamoDB::GlobalTable"
TARGET = "AWS::ApplicationAutoScaling::ScalableTarget"
POLICY = "AWS::ApplicationAutoScaling::ScalingPolicy"
SIMPLE_TABLE = "AWS::Serverless::SimpleTable"
CDK_REPLICA = "Custom::DynamoDBReplica"
AMPLIFY_TABLE = "Custom::AmplifyDynamoDBTable"
NESTED_STACKS = {"AWS::CloudFormation::Stack": "TemplateURL", "AWS::Serverless::Application": "Location"}
READ_TYPES = {TABLE, GLOBAL_TABLE, SIMPLE_TABLE, TARGET, POLICY, CDK_REPLICA, *NESTED_STACKS}
CDK_PATH, CDK_PARAMETER = "aws:cdk:path", "BootstrapVersion"

# Lists, each with the property that tells its items apart.
INDEXES = "GlobalSecondaryIndexes", "IndexName"
REPLICAS = "Replicas", "Region"
SCHEDULED_ACTIONS = "ScheduledActions", "ScheduledActionName"

# Dots stand between levels, and {0} for Read or Write.
TRACKING = "TargetTrackingScalingPolicyConfiguration"
GLOBAL_SCALING = "{0}ProvisionedThroughputSettings.{0}CapacityAutoScalingSettings"
SEED_CAPACITY = f"{GLOBAL_SCALING}.SeedCapacity"
INSIGHTS_ENABLED = "ContributorInsightsSpecification.Enabled"

_OF_BOTH_TABLES: dict[Setting, str] = {
    "on-demand": "BillingMode",
    "table-class": "TableClass",
    "warm": "WarmThroughput.{0}UnitsPerSecond",
    "insights": "ContributorInsightsSpecification.Mode",
}
_BOUNDS: dict[Setting, str] = {"scaling-minimum": "MinCapacity", "scaling-maximum": "MaxCapacity"}
_OF_POLICY: dict[Setting, str] = {
    "scaling-target": f"{TRACKING}.TargetValue",
    "scale-in-disabled": f"{TRACKING}.DisableScaleIn",
}
# An index has the same properties as its table. A schedule's are those of an item of ScheduledActions.
PROPERTIES: dict[str, dict[Setting, str]] = {
    TABLE: {
        **_OF_BOTH_TABLES,
        "capacity": "ProvisionedThroughput.{0}CapacityUnits",
        "maximum": "OnDemandThroughput.Max{0}RequestUnits",
    },
    TARGET: {
        **_BOUNDS,
        "scaling-suspended": "SuspendedState.DynamicScalingOutSuspended",
        "scale-in-suspended": "SuspendedState.DynamicScalingInSuspended",
        "schedules-suspended": "SuspendedState.ScheduledScalingSuspended",
        "schedule": "Schedule",
        "schedule-minimum": "ScalableTargetAction.MinCapacity",
        "schedule-maximum": "ScalableTargetAction.MaxCapacity",
    },
    POLICY: _OF_POLICY,
    GLOBAL_TABLE: {
        **_OF_BOTH_TABLES,
        "capacity": "{0}ProvisionedThroughputSettings.{0}CapacityUnits",  # for reads only
        "maximum": "{0}OnDemandThroughputSettings.Max{0}RequestUnits",
        **{setting: f"{GLOBAL_SCALING}.{name}" for setting, name in (_BOUNDS | _OF_POLICY).items()},
    },
}


def spelled(pattern: str, operation: Operation | None) -> str:
    return pattern.format((operation or "").title())


def property_of(resource: str, setting: Setting, operation: Operation | None = None) -> str:
    """Empty if that type has none for the setting."""
    return spelled(PROPERTIES[resource].get(setting, ""), operation)


def is_per_replica(setting: Setting, operation: Operation | None) -> bool:
    """Whether a GlobalTable holds the setting in an item of Replicas."""
    return setting in ("insights", "table-class") or (operation == "read" and setting != "warm")
