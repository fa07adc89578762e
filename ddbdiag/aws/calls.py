"""Every call by which ddbdiag reads an account. `iam-policy`, `doctor` and docs/permissions.md all come from this."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from ddbdiag.aws.selection import Selection
from ddbdiag.config import Config
from ddbdiag.dynamodb.metric_names import NAMESPACE, table_quota
from ddbdiag.window import HOUR

INSIGHT_RULE_PREFIX = "DynamoDBContributorInsights-"
PRICING_REGION = "us-east-1"

ResourceKind = Literal["any", "tables", "tables and indexes", "rules", "stacks"]


class ApiCall(NamedTuple):
    """`purpose` completes "ddbdiag needs it to". Without an `optional` call, a run is still complete.

    `request(table, now)` gives the parameters of a small request with which to try the permission. Where that may name
    something that does not exist, `not_found` is the error that AWS gives once it has allowed the call.
    """

    action: str
    purpose: str
    request: Callable[[str, int], Mapping[str, object]] = lambda _table, _now: {}
    resources: ResourceKind = "any"
    optional: bool = False
    not_found: str | None = None
    is_made: Callable[[Config], bool] = lambda _config: True


def _one_table(table: str, _now: int) -> Mapping[str, object]:
    return {"TableName": table}


def _one_metric(_table: str, now: int) -> Mapping[str, object]:
    stat = {"Metric": {"Namespace": NAMESPACE, "MetricName": table_quota("write")}, "Period": HOUR, "Stat": "Maximum"}
    return {"StartTime": now - HOUR, "EndTime": now, "MetricDataQueries": [{"Id": "m", "MetricStat": stat}]}


def _one_report(_table: str, now: int) -> Mapping[str, object]:
    return {"RuleName": f"{INSIGHT_RULE_PREFIX}PKC-doctor-0", "StartTime": now - HOUR, "EndTime": now, "Period": HOUR}


def _reads_several_places(config: Config) -> bool:
    regions = Selection(config).regions(config.regions or ["the SDK's"])
    return bool(len(regions) > 1 or config.all_regions or config.role_arns or config.organization_role)


CALLS = (
    ApiCall("cloudwatch:GetMetricData", "see throttling and traffic", _one_metric),
    ApiCall(
        "cloudwatch:ListMetrics",
        "find deleted tables that throttled",
        lambda _table, _now: {"Namespace": NAMESPACE, "MetricName": table_quota("write")},
    ),
    ApiCall("dynamodb:ListTables", "find the tables", lambda _table, _now: {"Limit": 1}),
    ApiCall("dynamodb:DescribeTable", "read settings", _one_table, "tables", not_found="ResourceNotFoundException"),
    *(
        ApiCall(
            f"application-autoscaling:Describe{kind}",
            "judge provisioned tables",
            lambda _table, _now: {"ServiceNamespace": "dynamodb", "MaxResults": 1},
        )
        for kind in ("ScalableTargets", "ScalingActivities", "ScalingPolicies", "ScheduledActions")
    ),
    ApiCall("dynamodb:ListContributorInsights", "name hot keys", lambda _table, _now: {"MaxResults": 1}, optional=True),
    ApiCall(
        "dynamodb:DescribeContributorInsights",
        "name hot keys",
        _one_table,
        "tables and indexes",
        optional=True,
        not_found="ResourceNotFoundException",
    ),
    ApiCall(
        "cloudwatch:GetInsightRuleReport",
        "name hot keys",
        _one_report,
        "rules",
        optional=True,
        not_found="ResourceNotFoundException",
    ),
    ApiCall(
        "cloudtrail:LookupEvents",
        "say who changed a setting",
        lambda _table, now: {"StartTime": now - HOUR, "EndTime": now, "MaxResults": 1},
        optional=True,
        is_made=lambda config: config.cloudtrail,
    ),
    ApiCall(
        "pricing:GetProducts",
        "use the Region's own prices",
        lambda _table, _now: {"ServiceCode": "AmazonDynamoDB", "MaxResults": 1},
        optional=True,
    ),
    ApiCall(
        "tag:GetResources",
        "find a table's owner",
        lambda _table, _now: {"ResourceTypeFilters": ["dynamodb:table"], "ResourcesPerPage": 1},
        optional=True,
        is_made=lambda config: bool(config.tag_keys),
    ),
    ApiCall("ec2:DescribeRegions", "tell which Regions are enabled", optional=True, is_made=_reads_several_places),
    *(
        ApiCall(
            f"cloudformation:{name}",
            "judge a CloudFormation template",
            lambda _table, _now: {"StackName": "ddbdiag-doctor"},
            "stacks",
            optional=True,
            not_found="ValidationError",
        )
        for name in ("DescribeStacks", "GetTemplate", "ListStackResources")
    ),
)


def calls_of(config: Config) -> list[ApiCall]:
    """Those that some command would make with these settings."""
    return [call for call in CALLS if call.is_made(config)]
