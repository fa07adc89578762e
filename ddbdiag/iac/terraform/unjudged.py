"""What a plan may do that its changes do not show. It is a gap if it is known to concern a table."""

import re
from collections.abc import Iterator

from ddbdiag.iac.attribute import Attribute
from ddbdiag.iac.terraform.attributes import INDEX_BLOCK, POLICY, TABLE, TRACKING_BLOCK
from ddbdiag.iac.terraform.document import RawResource
from ddbdiag.iac.terraform.resource_change import ResourceChange
from ddbdiag.model.changes import Plan
from ddbdiag.model.coverage import Gap
from ddbdiag.words import listed, shortened

_TABLES = ("awscc_dynamodb_table", "awscc_dynamodb_global_table")
_JOINS_TABLES = "aws_dynamodb_global_table"  # it makes replicas of tables that exist
_STACKS = (
    "aws_cloudformation_stack",
    "awscc_cloudformation_stack",
    "aws_serverlessapplicationrepository_cloudformation_stack",
)
_MAY_HOLD_EITHER = ("awscc_applicationautoscaling_", "aws_cloudcontrolapi_", *_STACKS)

_A_TABLE = re.compile(rb"AWS::DynamoDB::|AWS::Serverless::SimpleTable")
_ITS_SCALING = re.compile(rb"dynamodb:(?:table|index):|DynamoDB(?:Read|Write)CapacityUtilization")


def note_unjudged(everything: list[RawResource], readable: list[ResourceChange], plan: Plan) -> None:
    for raw in filter(is_unreadable, everything):
        resource = ResourceChange(raw)
        if resource.creates and not resource.existed and _is_table(raw) and not _mentions(raw, _ITS_SCALING):
            plan.new_tables.append(resource.address)
        elif _changes_more_than_tags(resource):
            why = f"{resource.address} may change a table's limits, and ddbdiag does not read that type of resource"
            plan.gaps.append(Gap("plan-partial", why))
    for text, addresses in _left_out(everything, readable, plan):
        if addresses:
            plan.not_judged.append(text.format(shortened(listed(list(dict.fromkeys(addresses))), 300)))


def _left_out(
    everything: list[RawResource], readable: list[ResourceChange], plan: Plan
) -> Iterator[tuple[str, list[str]]]:
    """Each phrase with the addresses that it is true of."""
    yield (
        "{}, whose template is not in the plan",
        [raw.address for raw in everything if _hides_its_template(raw)],
    )
    yield (
        "the longer scale-out cooldown of {}",
        [resource.address for resource in readable if _lengthens_cooldown(resource)],
    )
    yield (
        "whether the other indexes of {} are rebuilt when one goes, as by some releases of the provider from 6.29",
        [resource.address for resource in readable if _removes_one_of_several_indexes(resource)],
    )
    maximums = [change for table in plan.tables.values() for change in table.changes if change.setting == "maximum"]
    yield (
        "{} without its on-demand maximum, since that stays in force until the code sets it to -1",
        [change.address for change in maximums if change.is_default and change.value],
    )


def _hides_its_template(raw: RawResource) -> bool:
    if raw.mode == "data" or not raw.type.startswith(_STACKS) or is_unreadable(raw):
        return False
    stack = ResourceChange(raw)
    values = stack.after if stack.creates or stack.updates else stack.before
    is_shown = isinstance(values["template_body"].value, str) and values["template_body"].value
    return _changes_more_than_tags(stack) and bool(values["template_url"].text() or not is_shown)


def _lengthens_cooldown(policy: ResourceChange) -> bool:
    path = f"{TRACKING_BLOCK}.scale_out_cooldown"
    is_changed = policy.type == POLICY and policy.existed
    return is_changed and policy.after[path].known_units() > policy.before[path].known_units()


def _removes_one_of_several_indexes(table: ResourceChange) -> bool:
    old, new = table.before[INDEX_BLOCK].blocks, table.after[INDEX_BLOCK].blocks
    return table.type == TABLE and 0 < len(new) < len(old) and any(index["key_schema"].blocks for index in old)


def is_unreadable(resource: RawResource) -> bool:
    is_scaling = resource.type.startswith(_MAY_HOLD_EITHER) and _mentions(resource, _ITS_SCALING)
    return resource.mode != "data" and (is_scaling or resource.type == _JOINS_TABLES or _is_table(resource))


def _is_table(resource: RawResource) -> bool:
    return resource.type in _TABLES or (resource.type.startswith(_MAY_HOLD_EITHER) and _mentions(resource, _A_TABLE))


def _mentions(resource: RawResource, pattern: re.Pattern[bytes]) -> bool:
    return any(pattern.search(bytes(values)) for values in (resource.change.before, resource.change.after))


def _changes_more_than_tags(resource: ResourceChange) -> bool:
    def untagged(values: Attribute) -> dict[str, object]:
        assert isinstance(values.value, dict)
        return {name: value for name, value in values.value.items() if name not in ("tags", "tags_all")}

    if not resource.understood or resource.creates or resource.deletes:
        return True
    return resource.updates and untagged(resource.before) != untagged(resource.after)
