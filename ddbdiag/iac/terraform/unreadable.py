"""Resources that can set a table's limits in a form that ddbdiag does not read. A change to one is never a pass."""

import re
from collections.abc import Iterable

from ddbdiag.iac.terraform.document import RawResource
from ddbdiag.iac.terraform.resource_change import Attribute, ResourceChange
from ddbdiag.model.changes import Plan
from ddbdiag.model.coverage import Gap

_TABLES = ("awscc_dynamodb_table", "awscc_dynamodb_global_table")
_JOINS_TABLES = "aws_dynamodb_global_table"  # it makes replicas of tables that exist
_MAY_HOLD_EITHER = (
    "awscc_applicationautoscaling_",
    "aws_cloudcontrolapi_",
    "aws_cloudformation_stack",
    "awscc_cloudformation_stack",
)

_A_TABLE = re.compile(rb"AWS::DynamoDB::|AWS::Serverless::SimpleTable")
_ITS_SCALING = re.compile(rb"dynamodb:(?:table|index):|DynamoDB(?:Read|Write)CapacityUtilization")


def note_unreadable(resources: Iterable[RawResource], plan: Plan) -> None:
    for resource in filter(is_unreadable, resources):
        change = ResourceChange(resource)
        if change.understood and not (
            change.creates or change.deletes or (change.updates and _changes_more_than_tags(change))
        ):
            continue
        if change.creates and not change.existed and _is_table(resource) and not _mentions(resource, _ITS_SCALING):
            plan.new_tables.append(change.address)
        else:
            why = f"{change.address} may change a table's limits, and ddbdiag does not read that type of resource"
            plan.gaps.append(Gap("plan-partial", why))


def is_unreadable(resource: RawResource) -> bool:
    is_scaling = resource.type.startswith(_MAY_HOLD_EITHER) and _mentions(resource, _ITS_SCALING)
    return resource.mode != "data" and (is_scaling or resource.type == _JOINS_TABLES or _is_table(resource))


def _is_table(resource: RawResource) -> bool:
    return resource.type in _TABLES or (resource.type.startswith(_MAY_HOLD_EITHER) and _mentions(resource, _A_TABLE))


def _mentions(resource: RawResource, pattern: re.Pattern[bytes]) -> bool:
    return any(pattern.search(bytes(values)) for values in (resource.change.before, resource.change.after))


def _changes_more_than_tags(change: ResourceChange) -> bool:
    def untagged(values: Attribute) -> dict[str, object]:
        assert isinstance(values.value, dict)
        return {name: value for name, value in values.value.items() if name not in ("tags", "tags_all")}

    return untagged(change.before) != untagged(change.after)
