"""The IAM permissions that the calls need, and no more."""

import re
from collections.abc import Sequence
from typing import Any

from ddbdiag.aws.calls import INSIGHT_RULE_PREFIX, ResourceKind, calls_of
from ddbdiag.aws.selection import Selection
from ddbdiag.config import Config
from ddbdiag.dynamodb import arn

Document = dict[str, Any]

DEFAULT_ROLE_NAME = "ddbdiag"
_STATEMENT_NAMES: dict[ResourceKind, str] = {
    "any": "ReadMetricsAndLists",
    "tables": "ReadSettings",
    "tables and indexes": "FindHotKeyRules",
    "rules": "ReadHotKeys",
    "stacks": "ReadStacks",
}


def reader_policy(config: Config, partition: str, stacks: Sequence[str] = ()) -> Document:
    """For whoever reads an account: the caller in its own, or the role in another."""
    calls, resources = calls_of(config), _resources(config, partition, stacks)
    return _policy(
        *(
            allow(name, sorted(call.action for call in calls if call.resources == kind), resources[kind])
            for kind, name in _STATEMENT_NAMES.items()
        )
    )


def _resources(config: Config, partition: str, stacks: Sequence[str]) -> dict[ResourceKind, list[str]]:
    regions = _regions(config)
    tables = sorted({one for pattern in config.tables or ["*"] for one in _table_arns(pattern, partition, regions)})
    # A nested stack's name is its parent's, a hyphen and more.
    stack_names = [name for stack in stacks for name in ([stack] if stack.endswith("*") else [stack, f"{stack}-*"])]
    return {
        "any": ["*"],
        "tables": tables,
        "tables and indexes": tables + [f"{table}/index/*" for table in tables if not table.endswith("*")],
        "rules": [f"arn:{partition}:cloudwatch:{region}:*:insight-rule/{INSIGHT_RULE_PREFIX}*" for region in regions],
        "stacks": [
            f"arn:{partition}:cloudformation:{region}:*:stack/{name}/*" for region in regions for name in stack_names
        ],
    }


def _regions(config: Config) -> list[str]:
    selection = Selection(config)
    if not selection.only_arns and (config.all_regions or not config.regions):
        return ["*"]
    return list(
        dict.fromkeys([*([] if selection.only_arns else config.regions), *(one.region for one in selection.arns)])
    )


def caller_policy(
    config: Config, partition: str, more: Sequence[Document] = (), stacks: Sequence[str] = ()
) -> Document:
    """For the identity that runs ddbdiag."""
    role = config.organization_role
    roles = config.role_arns + ([f"arn:{partition}:iam::*:role/{role}"] if role else [])
    reads_own_account = role or not config.role_arns
    return _policy(
        *(reader_policy(config, partition, stacks)["Statement"] if reads_own_account else ()),
        allow("ListAccounts", ["organizations:ListAccounts"], ["*"] if role else []),
        allow("EnterAccounts", ["sts:AssumeRole"], roles),
        *more,
    )


def role_template(config: Config, stacks: Sequence[str] = ()) -> Document:
    """A CloudFormation template of the role for other accounts. It holds no secret and suits every partition."""
    named = config.organization_role or next((role.partition(":role/")[2] for role in config.role_arns), None)
    path, _, name = (named or DEFAULT_ROLE_NAME).strip("/").rpartition("/")
    permissions = reader_policy(config, "${AWS::Partition}", stacks)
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
