"""A table's changes as CloudFormation. A table with replicas is a GlobalTable, which holds its own auto scaling."""

from collections.abc import Iterator

from ddbdiag.dynamodb.arn import scaling_target
from ddbdiag.dynamodb.limits import USUAL_SCALING_TARGET
from ddbdiag.iac.cloudformation import properties, yaml_layout
from ddbdiag.iac.cloudformation.properties import GLOBAL_TABLE, POLICY, TABLE, TARGET, property_of, spelled
from ddbdiag.iac.difference import (
    BOUNDS,
    SUSPENSIONS,
    TRACKING,
    LaneDifference,
    TableDifference,
    Values,
    schedule_timing,
    schedule_values,
    words_of,
)
from ddbdiag.iac.tree import Declaration, Field, ListItem, Path, comment, paragraphs, path_of, tree_of
from ddbdiag.model.settings import Setting
from ddbdiag.words import listed

ALREADY_REGISTERED = (
    "CloudFormation refuses a scaling target that it did not create. If you ran the commands, deregister that "
    "target just before you deploy."
)


def cloudformation_lines(table: TableDifference) -> list[str]:
    notes = list(deployment_notes(table))
    if table.other_regions:
        declared = [_table(table, GLOBAL_TABLE, _global_table_fields(table))]
        notes += global_table_notes(table)
        if table.switches_to == "PAY_PER_REQUEST":
            notes.append("Remove every ReadProvisionedThroughputSettings and WriteProvisionedThroughputSettings.")
    else:
        declared = [_table(table, TABLE, _table_fields(table))]
        declared += [resource for lane in table.lanes for resource in _scaling_resources(table, lane)]
        notes += _removals(table)
    if any(resource.is_new for resource in declared):
        notes += [ALREADY_REGISTERED] if any(lane.gains_scaling for lane in table.lanes) else []
        notes.append("Where your template gives a resource another logical id, use that one.")
    elif declared[0].tree and not table.logical_id:
        notes.append("Keep your own logical ids: a table with a new one is a new, empty table.")
    return paragraphs([comment(*notes), *(yaml_layout.resource(resource) for resource in declared if resource.tree)])


def place_in_cloudformation(lane: LaneDifference, setting: Setting, is_global: bool) -> str | None:
    if is_global and (setting == "scaling-removed" or (setting, lane.operation) == ("capacity", "write")):
        setting = "scaling-minimum"
    if setting == "scaling-removed":
        return f"{TARGET} for {lane.in_words}"
    for kind in (GLOBAL_TABLE if is_global else TABLE, TARGET, POLICY):
        if name := property_of(kind, setting, lane.operation):
            return f"{name} of {kind} for {lane.in_words if kind in (TARGET, POLICY) else lane.resource}"
    return None


def deployment_notes(table: TableDifference) -> Iterator[str]:
    """What holds whichever tool writes the template."""
    if table.changes("warm"):
        yield "DynamoDB raises warm throughput by itself, and refuses a value below the live one."
    if not table.switches_to and any(lane.changes("maximum") and not lane["maximum"] for lane in table.lanes):
        yield "After the deployment, check with describe-table that the maximum is gone."


def global_table_notes(table: TableDifference) -> Iterator[str]:
    if table.switches_to == "PAY_PER_REQUEST":
        yield "Deploy a seed capacity for everything that is auto-scaled first: the switch needs it to roll back."
    elif table.switches_to and table.other_regions:
        yield f"The reads are sized for {table.region}. Give {listed(table.other_regions)} what is needed there."
    if any(lane.schedules or lane.changes(*SUSPENSIONS) for lane in table.lanes):
        yield "A GlobalTable can neither schedule nor suspend its auto scaling, so use the commands for that."


def changes_global_provisioning(lane: LaneDifference) -> bool:
    """A GlobalTable has no way to say that a lane is scaled by schedules alone."""
    if lane.is_scaled and not lane["scaling-target"]:
        return lane.changes("capacity")
    return lane.changes("capacity", *BOUNDS, *TRACKING)


def global_provisioning(lane: LaneDifference) -> Values:
    """A GlobalTable has a number or auto scaling with a policy, and for writes only the second."""
    if not lane.is_scaled and lane.operation == "read":
        return {"capacity": lane.units}
    fixed: Values = {**dict.fromkeys(BOUNDS, lane.units), "scaling-target": USUAL_SCALING_TARGET}
    return fixed | lane.values(*BOUNDS, *TRACKING)


def _identifier(*names: str | None) -> str:
    return "".join(word[0].upper() + word[1:] for word in words_of(*names))


def _table_id(table: TableDifference) -> str:
    return table.logical_id if table.logical_id and table.logical_id.isalnum() else _identifier(table.name, "Table")


def _table(table: TableDifference, kind: str, fields: Iterator[Field]) -> Declaration:
    mode: list[Field] = [(path_of(property_of(kind, "on-demand")), table.switches_to)] if table.switches_to else []
    tree = tree_of([*mode, *fields])
    if ListItem(*properties.REPLICAS, table.region) in tree:  # a list that left a replica out would delete it
        for region in table.other_regions:
            tree.setdefault(ListItem(*properties.REPLICAS, region), {})
    return Declaration(kind, _table_id(table), f"the table {table.name}", tree)


def _in_index(lane: LaneDifference) -> Path:
    return (ListItem(*properties.INDEXES, lane.index_name),) if lane.index_name else ()


def _fields(kind: str, lane: LaneDifference, values: Values, within: Path = ()) -> Iterator[Field]:
    for setting, value in values.items():
        if setting == "insights":
            yield (*within, *path_of(properties.INSIGHTS_ENABLED)), value is not None
        yield (*within, *path_of(property_of(kind, setting, lane.operation))), value


def _table_fields(table: TableDifference) -> Iterator[Field]:
    for lane in table.lanes:
        values: Values = {}
        sides = table.sides(lane.index_name)
        if table.switches_to == "PAY_PER_REQUEST":
            values["capacity"] = None
        elif any(side.changes("capacity") or side.loses_scaling for side in sides):
            values["capacity"] = lane.units
        for setting in ("maximum", "warm"):
            if table.sides_if_changed(lane.index_name, setting) and (lane[setting] or lane.changes(setting)):
                values[setting] = lane[setting]
        if lane.changes("insights"):
            values["insights"] = lane["insights"]
        yield from _fields(TABLE, lane, values, _in_index(lane))


def _removals(table: TableDifference) -> Iterator[str]:
    if table.switches_to == "PAY_PER_REQUEST":
        yield "Remove every ScalableTarget and ScalingPolicy of the table and its indexes."
    for lane in table.lanes:
        if lane.loses_scaling:
            yield f"Remove the ScalableTarget and the ScalingPolicy for {lane.in_words}."
        elif lane.had_policy and not lane["scaling-target"]:
            yield f"Remove the ScalingPolicy for {lane.in_words}."
        for name in (name for name, action in lane.schedules.items() if not action):
            yield f"Remove {name} from the ScheduledActions for {lane.in_words}."


def _scaling_resources(table: TableDifference, lane: LaneDifference) -> Iterator[Declaration]:
    if not lane.is_scaled:
        return
    target, policy = (_identifier(table.name, lane.index_name, lane.operation, kind) for kind in ("Target", "Policy"))
    tree = tree_of(_target_fields(table, lane))
    yield Declaration(TARGET, target, f"the scaling target for {lane.in_words}", tree, lane.gains_scaling)
    if lane.changes(*TRACKING) and lane["scaling-target"]:
        tree = tree_of(_fields(POLICY, lane, lane.values(*TRACKING)))
        if not lane.had_policy:
            tree[properties.TRACKING]["PredefinedMetricSpecification"] = {"PredefinedMetricType": lane.policy_metric}
            named = {"PolicyName": lane.policy_name, "PolicyType": "TargetTrackingScaling"}
            tree = named | {"ScalingTargetId": {"Ref": target}} | tree
        yield Declaration(POLICY, policy, f"the scaling policy for {lane.in_words}", tree, not lane.had_policy)


def _target_fields(table: TableDifference, lane: LaneDifference) -> Iterator[Field]:
    if lane.gains_scaling:
        identity = scaling_target(f"${{{_table_id(table)}}}", lane.index_name, lane.operation)
        yield ("ServiceNamespace",), identity["service_namespace"]
        yield ("ResourceId", "Fn::Sub"), identity["resource_id"]
        yield ("ScalableDimension",), identity["scalable_dimension"]
    for settings in (BOUNDS, SUSPENSIONS):
        if lane.changes(*settings):
            yield from _fields(TARGET, lane, lane.values(*settings))
    for action in filter(None, lane.schedules.values()):
        item = ListItem(*properties.SCHEDULED_ACTIONS, action.name)
        timing = schedule_timing(action, is_new=action.name not in lane.schedules_today)
        yield from (((item, name), value) for name, value in timing.items())
        yield from _fields(TARGET, lane, schedule_values(action), (item,))


def _global_table_fields(table: TableDifference) -> Iterator[Field]:
    for lane in table.lanes:
        values: Values = {
            setting: value for setting, value in lane.changed.items() if setting in ("maximum", "insights")
        }
        if table.sides_if_changed(lane.index_name, "warm"):
            values["warm"] = lane["warm"]
        for setting, value in values.items():
            for within in _holders(table, lane, setting):
                yield from _fields(GLOBAL_TABLE, lane, {setting: value}, within)
        if changes_global_provisioning(lane):
            for within in _holders(table, lane, "capacity"):
                yield from _global_capacity_fields(table, lane, within)


def _holders(table: TableDifference, lane: LaneDifference, setting: Setting) -> list[Path]:
    if not properties.is_per_replica(setting, lane.operation):
        return [_in_index(lane)]
    regions = [table.region, *(table.other_regions if table.switches_to else [])]
    return [(ListItem(*properties.REPLICAS, region), *_in_index(lane)) for region in regions]


def _global_capacity_fields(table: TableDifference, lane: LaneDifference, within: Path) -> Iterator[Field]:
    values = global_provisioning(lane)
    if lane.operation == "read" and lane.gains_scaling and not table.switches_to:
        values = {"capacity": None, **values}  # a replica takes a number or auto scaling, never both
    yield from _fields(GLOBAL_TABLE, lane, values, within)
    if lane.operation == "read" and lane.loses_scaling:
        yield (*within, *path_of(spelled(properties.GLOBAL_SCALING, lane.operation))), None
    elif table.switches_to and "scaling-minimum" in values:
        yield (*within, *path_of(spelled(properties.SEED_CAPACITY, lane.operation))), lane.units
