"""The names by which AWS knows a table or an index."""

import re
from typing import NamedTuple

TABLE_NAME = re.compile(r"[\w.-]{3,255}", re.ASCII)
_TABLE_ARN = re.compile(r"arn:[a-z-]+:dynamodb:([^:]+):([^:]+):table/([^/]+)(?:/.*)?")
_PARTITIONS = {"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc"}


class TableArn(NamedTuple):
    region: str
    account: str
    table: str


def parse(text: str) -> TableArn | None:
    """The table that the ARN of a table, an index or a stream belongs to."""
    found = _TABLE_ARN.fullmatch(text)
    return TableArn(*found.groups()) if found else None


def is_part_of_table(text: str) -> bool:
    """Whether it is the ARN of something below a table, such as an index or a stream."""
    return bool(parse(text)) and text.rstrip("/").count("/") > 1


def resource_id(table: str, index: str | None) -> str:
    return f"table/{table}" + (f"/index/{index}" if index else "")


def partition_of(region: str) -> str:
    return next((name for prefix, name in _PARTITIONS.items() if region.startswith(prefix)), "aws")


def table_arn(partition: str, region: str, account: str, table: str) -> str:
    return f"arn:{partition}:dynamodb:{region}:{account}:{resource_id(table, None)}"


def scaling_target(table: str, index: str | None, operation: str) -> dict[str, str]:
    """The fields that name one lane to auto scaling."""
    return {
        "service_namespace": "dynamodb",
        "resource_id": resource_id(table, index),
        "scalable_dimension": f"dynamodb:{'index' if index else 'table'}:{operation.title()}CapacityUnits",
    }
