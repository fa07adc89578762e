"""Where each setting stands in Terraform and CloudFormation code, and the lines that give it a value."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ddbdiag.dynamodb.arn import resource_id, scaling_target
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.changes import Change
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane

Tool = Literal["terraform", "cloudformation"]
_Field = tuple[tuple[str, ...], object]


class ListItem(NamedTuple):
    """The item of the list `name` whose `key` has this `value`."""

    name: str
    key: str
    value: str


class Assignment(NamedTuple):
    """With an empty `path` there is no such attribute, and `resource` says what to do instead.

    `is_new` means that the resource does not exist yet.
    """

    resource: str
    path: tuple[str | ListItem, ...] = ()
    value: object = None
    is_new: bool = False

    @property
    def heading(self) -> str:
        if not self.path:
            return f"# {self.resource}"
        return f"# Add {self.resource}:" if self.is_new else f"# In {self.resource}, change these and keep the rest:"

    @property
    def in_words(self) -> str:
        names = (f"{step.name}[{step.value}]" if isinstance(step, ListItem) else step for step in self.path)
        return f"{'.'.join(names)} of {self.resource}" if self.path else self.resource


class InfrastructureCode(NamedTuple):
    """Named as a remedy's fields are."""

    terraform: list[str]
    cloudformation: list[str]
    cdk: list[str]


def code_for(setup: LaneSetup, changes: Sequence[Change]) -> InfrastructureCode:
    """The code that makes these changes to today's settings. `setup` is any lane of the table."""
    lanes = [setup.siblings.get(Lane(change.index_name, change.operation or "write"), setup) for change in changes]

    def lines(tool: Tool) -> list[str]:
        found = (
            assignments(tool, lane, change.setting, change.value) for lane, change in zip(lanes, changes, strict=True)
        )
        return code_lines(tool, (assignment for some in found for assignment in some))

    return InfrastructureCode(lines("terraform"), lines("cloudformation"), [])


def assignments(tool: Tool, setup: LaneSetup, setting: str, value: object = None) -> list[Assignment]:
    """`setting` is one of the timeline's, or "insights". A schedule's value is a ScheduledAction."""
    found = list((_in_terraform if tool == "terraform" else _in_cloudformation)(setup, setting, value))
    identity = list(_identity_of_new_scaling(tool, setup, setting, value)) if found and value is not None else []
    if not identity or "DynamoDB::" in found[0].resource:  # a global table holds its auto scaling itself
        return found
    found = [Assignment(found[0].resource, path, it) for path, it in identity] + found
    found = [assignment._replace(is_new=True) for assignment in found]
    if setting == "scaling-minimum" and tool == "terraform":
        ignore = f"Add {setup.lane.operation}_capacity to the table's ignore_changes, or each apply will reset it."
        of_index = "Each apply will reset the index's capacity, unless the table ignores changes to its indexes."
        found.append(Assignment(of_index if setup.lane.index_name else ignore))
    return found


def _identity_of_new_scaling(tool: Tool, setup: LaneSetup, setting: str, value: object) -> Iterator[_Field]:
    """What a scaling target, policy or scheduled action needs if it has to be created, and else nothing."""
    scaling, (index, operation) = setup.scaling, setup.lane
    fields: dict[tuple[str, ...], object] = {}
    if setting == "scaling-target" and not (scaling and scaling.policy):
        metric = ("target_tracking_scaling_policy_configuration", "predefined_metric_specification")
        fields[("name" if tool == "terraform" else "policy_name",)] = f"ddbdiag-{operation}"
        fields[("policy_type",)] = "TargetTrackingScaling"
        fields[(*metric, "predefined_metric_type")] = f"DynamoDB{operation.title()}CapacityUtilization"
    elif isinstance(value, ScheduledAction) and tool == "terraform":
        if scaling and value.name in scaling.schedules:
            return
        fields[("name",)] = value.name
    elif scaling or not (setting in ("scaling-minimum", "scaling-maximum") or isinstance(value, ScheduledAction)):
        return
    target = {(name,): given for name, given in scaling_target(setup.table.name, index, operation).items()}
    yield from _spelled_for(tool, target | fields)


def code_lines(tool: Tool, wanted: Iterable[Assignment]) -> list[str]:
    """The attributes of each resource, under a comment that names it."""
    resources: dict[str, dict[Any, Any]] = {}
    for assignment in wanted:
        _, path, value, _ = assignment
        branch = resources.setdefault(assignment.heading, {})
        for step in path[:-1]:
            branch = branch.setdefault(step, {})
        branch |= dict.fromkeys(path[-1:], value)
    lay_out = _as_hcl if tool == "terraform" else _as_yaml
    return [line for heading, tree in resources.items() for line in (heading, *lay_out(tree))]


def _as_hcl(tree: dict[Any, Any]) -> Iterator[str]:
    for step, inner in tree.items():
        if not isinstance(inner, dict):
            yield f"{step} = {json.dumps(inner).replace('${', '$${').replace('%{', '%%{')}"
            continue
        name, inner = (step.name, {step.key: step.value} | inner) if isinstance(step, ListItem) else (step, inner)
        yield from (f"{name} {{", *(f"  {line}" for line in _as_hcl(inner)), "}")


def _as_yaml(tree: dict[Any, Any]) -> Iterator[str]:
    opened = set()
    for step, inner in tree.items():
        if isinstance(step, ListItem):
            yield from [f"{step.name}:"] * (step.name not in opened)
            opened.add(step.name)
            first, *rest = _as_yaml({step.key: step.value} | inner)
            yield from (f"  - {first}", *(f"    {line}" for line in rest))
        elif isinstance(inner, dict):
            yield from (f"{step}:", *(f"  {line}" for line in _as_yaml(inner)))
        else:
            yield f"{step}: {json.dumps(inner)}"


def _in_terraform(setup: LaneSetup, setting: str, value: object) -> Iterator[Assignment]:
    (index, operation), name = setup.lane, setup.table.name
    table, lane = f"aws_dynamodb_table for {name}", f"for {operation}s on {resource_id(name, index)}"
    within = (ListItem("global_secondary_index", "name", index),) if index else ()
    on_table: dict[str, tuple[str, ...]] = {
        "capacity": (f"{operation}_capacity",),
        "index-build": ("write_capacity",),
        "maximum": ("on_demand_throughput", f"max_{operation}_request_units"),
        "warm": ("warm_throughput", f"{operation}_units_per_second"),
    }
    on_target: dict[str, tuple[str, ...]] = {
        "scaling-minimum": ("min_capacity",),
        "scaling-maximum": ("max_capacity",),
        "scaling-suspended": ("suspended_state", "dynamic_scaling_out_suspended"),
        "scaling-removed": (),
    }
    if setting in ("capacity", "maximum") and operation == "read" and setup.has_overrides:
        yield Assignment(f"No attribute sets one replica's reads. {on_table[setting][-1]} would set those of all.")
    elif setting in on_table:
        yield Assignment(table, (*within, *on_table[setting]), value)
    elif setting in on_target:
        yield Assignment(f"aws_appautoscaling_target {lane}", on_target[setting], value)
    elif setting == "scaling-target":
        path = ("target_tracking_scaling_policy_configuration", "target_value")
        yield Assignment(f"aws_appautoscaling_policy {lane}", path, value)
    elif setting == "on-demand":
        yield Assignment(
            f"{table}, once its capacities and auto scaling are removed", ("billing_mode",), "PAY_PER_REQUEST"
        )
    elif setting == "insights":
        yield Assignment(f"aws_dynamodb_contributor_insights for {resource_id(name, index)}", ("mode",), value)
    elif isinstance(value, ScheduledAction):
        resource = f"aws_appautoscaling_scheduled_action {value.name} {lane}"
        yield from (Assignment(resource, path, it) for path, it in _schedule(value, "terraform"))


def _in_cloudformation(setup: LaneSetup, setting: str, value: object) -> Iterator[Assignment]:
    (index, operation), name, is_global = setup.lane, setup.table.name, bool(setup.other_regions)
    side, lane = operation.title(), f"for {operation}s on {resource_id(name, index)}"
    table = f"AWS::DynamoDB::{'Global' * is_global}Table for {name}"
    within: tuple[ListItem, ...] = (ListItem("GlobalSecondaryIndexes", "IndexName", index),) if index else ()
    if is_global and (setting == "insights" or (operation == "read" and setting != "warm")):
        within = (ListItem("Replicas", "Region", setup.observed.place.region), *within)
    provisioned = f"{side}ProvisionedThroughputSettings" if is_global else "ProvisionedThroughput"
    on_table: dict[str, tuple[str, ...]] = {
        "capacity": (provisioned, f"{side}CapacityUnits"),
        "index-build": (provisioned,),
        "maximum": (
            f"{side}OnDemandThroughputSettings" if is_global else "OnDemandThroughput",
            f"Max{side}RequestUnits",
        ),
        "warm": ("WarmThroughput", f"{side}UnitsPerSecond"),
    }
    of_scaling: dict[str, tuple[str, ...]] = {
        "scaling-minimum": ("MinCapacity",),
        "scaling-maximum": ("MaxCapacity",),
        "scaling-target": ("TargetTrackingScalingPolicyConfiguration", "TargetValue"),
    }
    if is_global:  # it has no fixed write capacity, and holds its auto scaling itself
        on_table |= {it: (provisioned, f"{side}CapacityAutoScalingSettings", *path) for it, path in of_scaling.items()}
        on_table |= {"capacity": on_table["scaling-minimum"]} if operation == "write" else {}
    of_scaling |= {"scaling-suspended": ("SuspendedState", "DynamicScalingOutSuspended"), "scaling-removed": ()}
    scaling = (
        f"AWS::ApplicationAutoScaling::{'ScalingPolicy' if setting == 'scaling-target' else 'ScalableTarget'} {lane}"
    )
    if setting in on_table:
        yield Assignment(table, (*within, *on_table[setting]), value)
    elif setting in of_scaling:
        yield Assignment(scaling, of_scaling[setting], value)
    elif setting == "on-demand":
        yield Assignment(
            f"{table}, once its capacities and auto scaling are removed", ("BillingMode",), "PAY_PER_REQUEST"
        )
    elif setting == "insights":
        fields = {"Enabled": True, "Mode": value}
        yield from (
            Assignment(table, (*within, "ContributorInsightsSpecification", key), it) for key, it in fields.items()
        )
    elif isinstance(value, ScheduledAction):
        item = ListItem("ScheduledActions", "ScheduledActionName", value.name)
        yield from (Assignment(scaling, (item, *path), it) for path, it in _schedule(value, "cloudformation"))


def _schedule(action: ScheduledAction, tool: Tool) -> Iterator[_Field]:
    fields = {
        ("schedule",): action.schedule,
        ("timezone",): action.timezone,
        ("scalable_target_action", "min_capacity"): action.minimum,
        ("scalable_target_action", "max_capacity"): action.maximum,
    }
    return _spelled_for(tool, fields)


def _spelled_for(tool: Tool, fields: Mapping[tuple[str, ...], object]) -> Iterator[_Field]:
    for path, value in fields.items():
        if value is not None:
            yield (path if tool == "terraform" else tuple(step.title().replace("_", "") for step in path)), value
