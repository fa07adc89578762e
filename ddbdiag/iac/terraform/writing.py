"""A table's changes as Terraform."""

from collections.abc import Iterator

from ddbdiag.dynamodb.arn import resource_id, scaling_target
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
from ddbdiag.iac.terraform import hcl
from ddbdiag.iac.terraform.attributes import (
    INDEX_BLOCK,
    INSIGHTS,
    POLICY,
    SCHEDULED_ACTION,
    TABLE,
    TARGET,
    TRACKING_BLOCK,
    attribute_of,
    resource_of,
)
from ddbdiag.iac.tree import Declaration, Expression, Field, ListItem, Path, comment, paragraphs, path_of, tree_of
from ddbdiag.model.settings import Setting
from ddbdiag.words import listed

_IGNORE_CHANGES = ("lifecycle", "ignore_changes")
_TIMING = {"Timezone": "timezone", "StartTime": "start_time", "EndTime": "end_time"}
_WARM_GOES_STALE = (
    "The command alone is enough, since Terraform leaves warm throughput alone unless the code sets it. If yours "
    "does, keep both values at or above the live ones, which DynamoDB raises by itself. With a lower or missing one, "
    "Terraform deletes the index or table and builds it again."
)


def terraform_lines(table: TableDifference) -> list[str]:
    declared = [Declaration(TABLE, _label(table.name), f"the table {table.name}", tree_of(_table_fields(table)))]
    notes = list(_table_notes(table))
    for lane in table.lanes:
        declared += [*_scaling_resources(table, lane), *_insights(table, lane)]
        notes += [*_lane_notes(table, lane), *_removals(table, lane)]
    if any("lifecycle" in resource.tree and not resource.is_new for resource in declared):
        notes.append("Keep whatever ignore_changes lists already.")
    if any(resource.is_new for resource in declared):
        notes.append("Where your code gives a resource another name, use that one.")
    return paragraphs([comment(*notes), *(hcl.resource(resource) for resource in declared if resource.tree)])


def place_in_terraform(lane: LaneDifference, setting: Setting) -> str | None:
    if setting == "scaling-removed":
        return f"{TARGET} for {lane.in_words}"
    kind, attribute = resource_of(setting), attribute_of(setting, lane.operation)
    return kind and f"{attribute} of {kind} for {lane.resource if kind == TABLE else lane.in_words}"


def _label(*names: str | None) -> str:
    return "_".join(words_of(*names)).lower()


def _within(lane: LaneDifference) -> Path:
    return (ListItem(INDEX_BLOCK, "name", lane.index_name),) if lane.index_name else ()


def _fields(lane: LaneDifference, values: Values, within: Path = ()) -> list[Field]:
    return [((*within, *path_of(attribute_of(setting, lane.operation))), value) for setting, value in values.items()]


def _is_of_one_replica(table: TableDifference, lane: LaneDifference) -> bool:
    return table.has_overrides and lane.operation == "read" and not table.switches_to


def _table_fields(table: TableDifference) -> Iterator[Field]:
    if table.switches_to:
        yield path_of(attribute_of("on-demand")), table.switches_to
    for lane in table.lanes:
        yield from _fields(lane, _limits(table, lane), _within(lane))
    # In the apply that leaves on-demand, a capacity that is ignored is sent as one unit.
    scaled = [] if table.switches_to else [lane for lane in table.sides(None) if lane.is_scaled]
    if any(lane.gains_scaling or lane.changes("capacity") for lane in scaled):
        yield _IGNORE_CHANGES, _list_of([attribute_of("capacity", lane.operation) for lane in scaled])


def _limits(table: TableDifference, lane: LaneDifference) -> Values:
    limits: Values = {}
    if table.switches_to == "PROVISIONED":
        return {"capacity": lane.units}
    if not _is_of_one_replica(table, lane):
        if not lane.is_scaled and (lane.changes("capacity") or lane.loses_scaling):
            limits["capacity"] = lane.units
        elif lane.index_name and lane.is_scaled and lane.changes("capacity", "scaling-minimum"):
            limits["capacity"] = lane["scaling-minimum"]
        if lane.changes("maximum") or (lane["maximum"] and table.sides_if_changed(lane.index_name, "maximum")):
            limits["maximum"] = lane["maximum"] or -1  # removing the attribute would leave the maximum in force
    if table.sides_if_changed(lane.index_name, "warm"):
        limits["warm"] = lane["warm"]
    return limits


def _list_of(attributes: list[str]) -> Expression:
    return Expression(f"[{', '.join(attributes)}]")


def _table_notes(table: TableDifference) -> Iterator[str]:
    if table.switches_to == "PAY_PER_REQUEST":
        yield (
            "Remove read_capacity and write_capacity from the table and its indexes, and remove their "
            "aws_appautoscaling resources."
        )
    elif table.switches_to:
        yield (
            f"For this apply, take read_capacity, write_capacity and {INDEX_BLOCK} out of ignore_changes, or "
            "Terraform provisions 1 unit. Afterwards, put each capacity that is auto-scaled into ignore_changes."
        )
        if table.changes("maximum"):
            yield "Remove every on_demand_throughput block."
    if table.changes("warm"):
        yield _WARM_GOES_STALE


def _lane_notes(table: TableDifference, lane: LaneDifference) -> Iterator[str]:
    if _is_of_one_replica(table, lane) and (
        lane.changes("maximum") or (lane.changes("capacity") and not lane.is_scaled)
    ):
        yield "No attribute sets one replica's reads, so use the command. The table's would set those of all replicas."
    if table.other_regions and lane.is_scaled and (lane.changes(*BOUNDS, *TRACKING) or lane.schedules):
        if lane.operation == "write":
            yield f"Replicas share their write capacity, so scale writes alike in {listed(table.other_regions)}."
        else:
            yield f"This scales the reads of the replica in {table.region} alone."
    if lane.index_name and lane.is_scaled and "capacity" in _limits(table, lane):
        yield (
            f"Each apply resets an index to the capacity in its block, unless ignore_changes has {INDEX_BLOCK}, "
            "which hides every change to the indexes."
        )


def _removals(table: TableDifference, lane: LaneDifference) -> Iterator[str]:
    if lane.loses_scaling:
        ignored = INDEX_BLOCK if lane.index_name else attribute_of("capacity", lane.operation)
        yield f"Remove the {TARGET} for {lane.in_words}, with its policy and scheduled actions."
        if not _is_of_one_replica(table, lane):
            yield f"Take {ignored} out of ignore_changes, or the new capacity is not applied."
    elif lane.had_policy and not lane["scaling-target"]:
        yield f"Remove the {POLICY} for {lane.in_words}."
    yield from (
        f"Remove the {SCHEDULED_ACTION} named {name} for {lane.in_words}."
        for name, action in lane.schedules.items()
        if not action
    )


def _scaling_resources(table: TableDifference, lane: LaneDifference) -> Iterator[Declaration]:
    if not lane.is_scaled:
        return
    label = _label(lane.table_name, lane.index_name, lane.operation)
    identity = scaling_target(lane.table_name, lane.index_name, lane.operation)
    if table.other_regions:
        identity["region"] = table.region
    # With literal names, Terraform would create these beside their target and not after it.
    of_target: list[Field] = [((name,), Expression(f"{TARGET}.{label}.{name}")) for name in identity]
    fields = _target_fields(lane, identity)
    yield Declaration(TARGET, label, f"the scaling target for {lane.in_words}", tree_of(fields), lane.gains_scaling)
    if lane.changes(*TRACKING) and lane["scaling-target"]:
        fields = _fields(lane, lane.values(*TRACKING))
        if not lane.had_policy:
            named: list[Field] = [(("name",), lane.policy_name), (("policy_type",), "TargetTrackingScaling")]
            metric = (TRACKING_BLOCK, "predefined_metric_specification", "predefined_metric_type")
            fields = [*named, *of_target, *fields, (metric, lane.policy_metric)]
        yield Declaration(
            POLICY, label, f"the scaling policy for {lane.in_words}", tree_of(fields), not lane.had_policy
        )
    for action in filter(None, lane.schedules.values()):
        is_new = action.name not in lane.schedules_today
        fields = [(("name",), action.name), *(of_target if is_new else [])]
        fields += [((_TIMING[name],), value) for name, value in schedule_timing(action, is_new).items()]
        fields += _fields(lane, schedule_values(action))
        about = f"the scheduled action {action.name} for {lane.in_words}"
        yield Declaration(SCHEDULED_ACTION, _label(label, action.name), about, tree_of(fields), is_new)


def _target_fields(lane: LaneDifference, identity: dict[str, str]) -> list[Field]:
    fields: list[Field] = []
    if lane.gains_scaling:
        reference = resource_id(f"${{{TABLE}.{_label(lane.table_name)}.name}}", lane.index_name)
        fields += [((name,), value) for name, value in identity.items()]
        fields.append((("resource_id",), Expression(f'"{reference}"')))
    if lane.changes(*BOUNDS):
        fields += _fields(lane, lane.values(*BOUNDS))
    if lane.changes(*SUSPENSIONS):
        fields += _fields(lane, lane.values(*SUSPENSIONS))
    if any(lane.schedules.values()) and not lane.schedules_today:  # or an apply would undo what a schedule has set
        fields.append((_IGNORE_CHANGES, _list_of([attribute_of(bound) for bound in BOUNDS])))
    return fields


def _insights(table: TableDifference, lane: LaneDifference) -> Iterator[Declaration]:
    if not lane.changes("insights"):
        return
    fields: list[Field] = [(("table_name",), Expression(f"{TABLE}.{_label(table.name)}.name"))]
    if lane.index_name:
        fields.append((("index_name",), lane.index_name))
    if table.other_regions:
        fields.append((("region",), table.region))
    tree, about = (
        tree_of([*fields, *_fields(lane, lane.values("insights"))]),
        f"Contributor Insights for {lane.resource}",
    )
    yield Declaration(INSIGHTS, _label(table.name, lane.index_name), about, tree, not lane.today.get("insights"))
