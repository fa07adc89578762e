"""Every call by which ddbdiag reads an account. `iam-policy`, `doctor` and docs/permissions.md all come from this."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from ddbdiag.aws.selection import Selection
from ddbdiag.config import Config
from ddbdiag.dynamodb.metric_names import NAMESPACE, table_quota
from ddbdiag.window import HOUR

INSIGHT_RULE_PREFIX = "DynamoDBContributorInsights-"
PRICING_REGION = "us-east-1"
MADE_UP_NAME = "ddbdiag-doctor"

ResourceKind = Literal["any", "tables", "tables and indexes", "rules", "stacks"]


class ApiCall(NamedTuple):
    """`purpose` completes "ddbdiag needs it to". Without an `optional` call, a run is still complete.

    `request` has the parameters with which `doctor` tries it. It adds a table if the call takes one, and the last hour
    if the call is `timed`.
    """

    action: str
    purpose: str
    request: Mapping[str, object] = {}
    resources: ResourceKind = "any"
    optional: bool = False
    timed: bool = False
    is_made: Callable[[Config], bool] = lambda _config: True


def _reads_several_places(config: Config) -> bool:
    regions = Selection(config).regions(config.regions or ["the SDK's"])
    return bool(len(regions) > 1 or config.all_regions or config.role_arns or config.organization_role)


_ONE_ROW = {"MaxResults": 1}
_METRIC = {"Namespace": NAMESPACE, "MetricName": table_quota("write")}
_QUERY = {"Id": "m", "MetricStat": {"Metric": _METRIC, "Period": HOUR, "Stat": "Maximum"}}
_REPORT = {"RuleName": f"{INSIGHT_RULE_PREFIX}PKC-doctor-0", "Period": HOUR}
_STACK = {"StackName": MADE_UP_NAME}

CALLS = (
    ApiCall("cloudwatch:GetMetricData", "see throttling and traffic", {"MetricDataQueries": [_QUERY]}, timed=True),
    ApiCall("cloudwatch:ListMetrics", "find deleted tables that throttled", _METRIC),
    ApiCall("dynamodb:ListTables", "find the tables", {"Limit": 1}),
    ApiCall("dynamodb:DescribeTable", "read settings", resources="tables"),
    *(
        ApiCall(
            f"application-autoscaling:Describe{kind}",
            "judge provisioned tables",
            {"ServiceNamespace": "dynamodb", **_ONE_ROW},
        )
        for kind in ("ScalableTargets", "ScalingActivities", "ScalingPolicies", "ScheduledActions")
    ),
    ApiCall("dynamodb:ListContributorInsights", "name hot keys", _ONE_ROW, optional=True),
    ApiCall("dynamodb:DescribeContributorInsights", "name hot keys", resources="tables and indexes", optional=True),
    ApiCall("cloudwatch:GetInsightRuleReport", "name hot keys", _REPORT, "rules", optional=True, timed=True),
    ApiCall(
        "cloudtrail:LookupEvents",
        "say who changed a setting",
        _ONE_ROW,
        optional=True,
        timed=True,
        is_made=lambda config: config.cloudtrail,
    ),
    ApiCall(
        "pricing:GetProducts",
        "use the Region's own prices",
        {"ServiceCode": "AmazonDynamoDB", **_ONE_ROW},
        optional=True,
    ),
    ApiCall(
        "tag:GetResources",
        "find a table's owner",
        {"ResourceTypeFilters": ["dynamodb:table"], "ResourcesPerPage": 1},
        optional=True,
        is_made=lambda config: bool(config.tag_keys),
    ),
    ApiCall("ec2:DescribeRegions", "tell which Regions are enabled", optional=True, is_made=_reads_several_places),
    *(
        ApiCall(f"cloudformation:{name}", "judge a CloudFormation template", _STACK, "stacks", optional=True)
        for name in ("DescribeStacks", "GetTemplate", "ListStackResources")
    ),
)


def calls_of(config: Config) -> list[ApiCall]:
    """Those that some command would make with these settings."""
    return [call for call in CALLS if call.is_made(config)]
