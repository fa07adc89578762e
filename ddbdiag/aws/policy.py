"""The IAM permissions that the calls need, and no more."""

import re
from collections.abc import Sequence
from typing import Any

from ddbdiag.aws.selection import Selection
from ddbdiag.config import Config
from ddbdiag.dynamodb import arn

Document = dict[str, Any]

DEFAULT_ROLE_NAME = "ddbdiag"
_SCALING = ("ScalableTargets", "ScalingActivities", "ScalingPolicies", "ScheduledActions")


def reader_policy(config: Config, partition: str) -> Document:
    """For whoever reads an account: the caller in its own, or the role in another."""
    selection = Selection(config)
    default = ["*"] if config.all_regions else config.regions or ["*"]
    regions = [named.region for named in selection.arns]
    if not selection.only_arns:
        regions = default if default == ["*"] else default + regions
    regions = list(dict.fromkeys(regions))
    tables = sorted({one for pattern in config.tables or ["*"] for one in _table_arns(pattern, partition, regions)})
    indexes = [f"{table}/index/*" for table in tables if not table.endswith("*")]
    rules = [f"arn:{partition}:cloudwatch:{region}:*:insight-rule/DynamoDBContributorInsights-*" for region in regions]
    several_regions = len({*regions, *(named.region for named in selection.arns)}) > 1
    return _policy(
        allow("ReadMetricsAndLists", _unscoped_actions(config, several_regions), ["*"]),
        allow("ReadSettings", ["dynamodb:DescribeTable"], tables),
        allow("FindHotKeyRules", ["dynamodb:DescribeContributorInsights"], tables + indexes),
        allow("ReadHotKeys", ["cloudwatch:GetInsightRuleReport"], rules),
    )


def _unscoped_actions(config: Config, several_regions: bool) -> list[str]:
    """The calls that AWS cannot limit to a resource."""
    several_places = several_regions or config.all_regions or config.role_arns or config.organization_role
    needed = {
        "cloudwatch:GetMetricData": True,
        "cloudwatch:ListMetrics": True,
        "dynamodb:ListTables": True,
        "dynamodb:ListContributorInsights": True,
        "pricing:GetProducts": True,
        **{f"application-autoscaling:Describe{kind}": True for kind in _SCALING},
        "ec2:DescribeRegions": several_places,  # a Region that refuses is checked against those that are enabled
        "cloudtrail:LookupEvents": config.cloudtrail,
        "tag:GetResources": config.tag_keys,
    }
    return sorted(action for action, is_needed in needed.items() if is_needed)


def caller_policy(config: Config, partition: str, more: Sequence[Document] = ()) -> Document:
    """For the identity that runs ddbdiag."""
    role = config.organization_role
    roles = config.role_arns + ([f"arn:{partition}:iam::*:role/{role}"] if role else [])
    reads_own_account = role or not config.role_arns
    return _policy(
        *(reader_policy(config, partition)["Statement"] if reads_own_account else ()),
        allow("ListAccounts", ["organizations:ListAccounts"], ["*"] if role else []),
        allow("EnterAccounts", ["sts:AssumeRole"], roles),
        *more,
    )


def role_template(config: Config) -> Document:
    """A CloudFormation template of the role for other accounts. It holds no secret and suits every partition."""
    named = config.organization_role or next((role.partition(":role/")[2] for role in config.role_arns), None)
    path, _, name = (named or DEFAULT_ROLE_NAME).strip("/").rpartition("/")
    permissions = reader_policy(config, "${AWS::Partition}")
    for statement in permissions["Statement"]:
        statement["Resource"] = [{"Fn::Sub": one} if one != "*" else one for one in statement["Resource"]]
    with_id = {"StringEquals": {"sts:ExternalId": {"Ref": "ExternalId"}}}
    trust = {
        "Effect": "Allow",
        "Principal": {"AWS": {"Ref": "CallerArn"}},
        "Action": "sts:AssumeRole",
        "Condition": {"Fn::If": ["HasExternalId", with_id, {"Ref": "AWS::NoValue"}]},
    }
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": "The read-only role that ddbdiag assumes. Roles are global, so deploy it in one Region.",
        "Parameters": {
            "CallerArn": {
                "Type": "String",
                "Description": "The IAM role or user that runs ddbdiag.",
                "AllowedPattern": r"arn:[a-z-]+:iam::\d{12}:(root|(role|user)/.+)",
            },
            "ExternalId": {"Type": "String", "Description": "The value of --external-id.", "NoEcho": True}
            | ({"MinLength": 2} if config.external_id else {"Default": ""}),
        },
        "Conditions": {"HasExternalId": {"Fn::Not": [{"Fn::Equals": [{"Ref": "ExternalId"}, ""]}]}},
        "Resources": {
            "Role": {
                "Type": "AWS::IAM::Role",
                "Properties": {
                    "RoleName": name,
                    "Path": f"/{path}/" if path else "/",
                    "AssumeRolePolicyDocument": _policy(trust),
                    "Policies": [{"PolicyName": "ddbdiag", "PolicyDocument": permissions}],
                },
            }
        },
        "Outputs": {"RoleArn": {"Value": {"Fn::GetAtt": ["Role", "Arn"]}}},
    }


def _table_arns(pattern: str, partition: str, regions: list[str]) -> list[str]:
    pattern = re.sub(r"\[.+?\]", "?", pattern)  # IAM has no character classes
    if named := arn.parse(pattern):
        return [arn.table_arn(partition, *named)]
    return [arn.table_arn(partition, region, "*", pattern) for region in regions]


def allow(name: str, actions: list[str], resources: Sequence[str]) -> Document:
    return {"Sid": name, "Effect": "Allow", "Action": actions, "Resource": list(resources)} if resources else {}


def _policy(*statements: Document) -> Document:
    return {"Version": "2012-10-17", "Statement": list(filter(None, statements))}
