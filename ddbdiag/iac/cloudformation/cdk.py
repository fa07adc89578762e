"""A table's changes as CDK code in TypeScript, for the constructs Table and TableV2.

What the reader's code already has stands under a name that begins with `your`. Such code does not compile until it is
merged, whereas a made-up id would deploy a new, empty table.
"""

from collections.abc import Iterator

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.iac.cloudformation.properties import GLOBAL_TABLE, POLICY, TABLE
from ddbdiag.iac.cloudformation.typescript import FunctionCall, spread, statement
from ddbdiag.iac.cloudformation.writing import (
    ALREADY_REGISTERED,
    changes_global_provisioning,
    deployment_notes,
    global_provisioning,
    global_table_notes,
)
from ddbdiag.iac.difference import (
    BOUNDS,
    SUSPENSIONS,
    TRACKING,
    LaneDifference,
    TableDifference,
    Values,
    schedule_timing,
    words_of,
)
from ddbdiag.iac.tree import Expression, Tree, comment, paragraphs
from ddbdiag.model.changes import Change
from ddbdiag.model.settings import Setting

_PROPS: dict[Setting, str] = {
    "capacity": "{0}Capacity",
    "maximum": "max{1}RequestUnits",
    "warm": "{0}UnitsPerSecond",
    "scaling-minimum": "minCapacity",
    "scaling-maximum": "maxCapacity",
    "scaling-target": "targetUtilizationPercent",
    "scale-in-disabled": "disableScaleIn",
    "schedule-minimum": "minCapacity",
    "schedule-maximum": "maxCapacity",
    "on-demand": "billingMode",
}


def cdk_lines(table: TableDifference) -> list[str]:
    if not table.other_regions:
        forms = [_form("With Table:", _table_notes(table), _table_statements(table))]
        forms.append(_form("With TableV2:", _table_v2_notes(table), _table_v2(table, in_stack_region=True)))
    elif table.switches_to or not any(_replica_props(lane) for lane in table.lanes):
        forms = [_form("With TableV2:", _table_v2_notes(table), _table_v2(table, in_stack_region=True))]
    else:
        here, elsewhere = (_table_v2(table, in_stack_region) for in_stack_region in (True, False))
        forms = [_form(f"With TableV2, in a stack in {table.region}:", _table_v2_notes(table), here)]
        forms.append(_form("With TableV2, in a stack in another Region:", _replica_notes(table), elsewhere))
    if not any(forms):
        return []
    intro = f'For the table {table.name}. Names that begin with "your" stand for what your code has.'
    return paragraphs([comment(intro, *deployment_notes(table), mark="//"), *forms])


def edit(change: Change, resource_type: str, region: str | None) -> list[str]:
    """What gives the change's prop its value in a plan's construct. `region` is a replica's, if not the stack's."""
    props: Tree = {change.attribute: change.value}
    if change.setting == "warm":
        props = {"warmThroughput": spread("yourWarmThroughput", props)}
    if resource_type == GLOBAL_TABLE:
        call = _construct("new dynamodb.TableV2", _edited_v2(change, region, props))
    elif resource_type == TABLE and change.index_name:
        call = FunctionCall("yourTable.addGlobalSecondaryIndex", (_your_index(change.index_name, props),))
    elif resource_type == TABLE:
        call = _construct("new dynamodb.Table", props)
    elif change.name:
        call = FunctionCall("yourScaling.scaleOnSchedule", (Expression("yourId"), spread("yourSchedule", props)))
    elif resource_type == POLICY:
        call = FunctionCall("yourScaling.scaleOnUtilization", (spread("yourTracking", props),))
    else:
        call = _auto_scale(change.index_name, change.operation, spread("yourBounds", props))
    return [*comment(f"In {change.address}, change this and keep the rest.", mark="//"), *statement(call)]


def _edited_v2(change: Change, region: str | None, props: Tree) -> Tree:
    side = f"{change.operation}Capacity"
    if side in props:
        props = {side: FunctionCall("dynamodb.Capacity.fixed", (change.value,))}
    elif change.setting not in ("maximum", "warm"):
        props = {side: FunctionCall("dynamodb.Capacity.autoscaled", (spread("yourAutoScaling", props),))}
    if region:
        options = {"globalSecondaryIndexOptions": spread("yourIndexOptions", {change.index_name: props})}
        replica = spread("yourReplica", {"region": region} | (options if change.index_name else props))
        return {"replicas": [replica, Expression("...yourOtherReplicas")]}
    if change.index_name:
        return {"globalSecondaryIndexes": [_your_index(change.index_name, props), Expression("...yourOtherIndexes")]}
    if change.setting == "warm":
        return props
    mode = "onDemand" if change.setting == "maximum" else "provisioned"
    return {"billing": FunctionCall(f"dynamodb.Billing.{mode}", (spread("yourBilling", props),))}


def prop_of(setting: Setting, operation: Operation | None) -> str:
    """Empty if the CDK has none."""
    return _PROPS.get(setting, "").format(operation, (operation or "").title())


def _auto_scale(index_name: str | None, operation: Operation | None, props: Tree, prefix: str = "") -> FunctionCall:
    of_index, index = ("GlobalSecondaryIndex", (index_name,)) if index_name else ("", ())
    return FunctionCall(f"{prefix}yourTable.autoScale{of_index}{(operation or '').title()}Capacity", (*index, props))


def _form(heading: str, notes: Iterator[str], calls: Iterator[FunctionCall]) -> list[str]:
    lines = [*comment(*notes, mark="//"), *(line for call in calls for line in statement(call))]
    return [f"// {heading}", *lines] if lines else []


def _props(lane: LaneDifference, values: Values) -> Tree:
    return {prop_of(setting, lane.operation): value for setting, value in values.items()}


def _construct(name: str, props: Tree) -> FunctionCall:
    return FunctionCall(name, (Expression("this"), Expression("yourId"), spread("yourProps", props)))


def _your_index(name: str, props: Tree) -> Tree:
    return spread(_variable("your", name, "index"), {"indexName": name} | props)


def _variable(*names: str | None) -> str:
    first, *rest = words_of(*names)
    return first.lower() + "".join(word[0].upper() + word[1:] for word in rest)


def _warm(table: TableDifference, index_name: str | None) -> Tree:
    sides = table.sides_if_changed(index_name, "warm")
    units = {name: value for side in sides for name, value in _props(side, side.values("warm")).items()}
    return {"warmThroughput": units} if units else {}


def _insights(lane: LaneDifference) -> Tree:
    if not lane.changes("insights"):
        return {}
    mode = lane["insights"] and Expression(f"dynamodb.ContributorInsightsMode.{lane['insights']}")
    return {"contributorInsightsSpecification": {"enabled": bool(mode), "mode": mode}}


def _maximum(lane: LaneDifference) -> Tree:
    return _props(lane, {"maximum": lane["maximum"]}) if lane.changes("maximum") else {}


def _table_notes(table: TableDifference) -> Iterator[str]:
    if table.switches_to == "PAY_PER_REQUEST":
        yield "Remove every autoScale call on the table."
    for lane in table.lanes:
        if lane.gains_scaling:
            yield ALREADY_REGISTERED
        elif lane.loses_scaling:
            yield f"Remove the autoScale call for {lane.in_words}, with its policy and schedules."
        elif lane.had_policy and not lane["scaling-target"]:
            yield f"Remove scaleOnUtilization for {lane.in_words}."
        if lane.changes(*SUSPENSIONS):
            yield "No prop suspends or resumes auto scaling, so use the command for that."
        for name in (name for name, action in lane.schedules.items() if not action):
            yield f"Remove the schedule {name} for {lane.in_words}."
        if lane.was_scaled and any(_scaling_calls(lane)):
            yield "Change the scaling calls that you have, and keep their other props."


def _table_statements(table: TableDifference) -> Iterator[FunctionCall]:
    for index_name in table.index_names:
        props = _table_props(table, index_name)
        if table.switches_to and not index_name:
            props = {"billingMode": Expression(f"dynamodb.BillingMode.{table.switches_to}")} | props
        if props and index_name:
            yield FunctionCall("yourTable.addGlobalSecondaryIndex", (_your_index(index_name, props),))
        elif props:
            yield _construct("const yourTable = new dynamodb.Table", props)
    for lane in table.lanes:
        yield from _scaling_calls(lane)


def _table_props(table: TableDifference, index_name: str | None) -> Tree:
    sides = table.sides(index_name)
    props: Tree = {}
    for lane in sides:
        if table.switches_to == "PAY_PER_REQUEST":
            props |= _props(lane, {"capacity": None})
        elif any(side.changes("capacity") or side.loses_scaling for side in sides):  # a deployment sends both
            props |= _props(lane, {"capacity": lane.units})
        props |= _maximum(lane) | _insights(lane)
    return props | _warm(table, index_name)


def _scaling_calls(lane: LaneDifference) -> Iterator[FunctionCall]:
    actions = list(filter(None, lane.schedules.values()))
    is_tracking_changed = lane.changes(*TRACKING) and lane["scaling-target"]
    if not lane.is_scaled or not (actions or is_tracking_changed or lane.changes(*BOUNDS)):
        return
    scaling = _variable(lane.operation, "scaling", lane.index_name)
    yield _auto_scale(lane.index_name, lane.operation, _props(lane, lane.values(*BOUNDS)), f"const {scaling} = ")
    if lane["scaling-target"]:  # without it, nothing scales
        tracking = lane.values(*TRACKING)
        yield FunctionCall(f"{scaling}.scaleOnUtilization", (_props(lane, tracking),))
    for action in actions:
        yield FunctionCall(f"{scaling}.scaleOnSchedule", (action.name, _schedule_props(lane, action)))


def _schedule_props(lane: LaneDifference, action: ScheduledAction) -> Tree:
    props: Tree = {"schedule": FunctionCall("appscaling.Schedule.expression", (action.schedule,))}
    makers = {
        "Timezone": ("timeZone", "cdk.TimeZone.of"),
        "StartTime": ("startTime", "new Date"),
        "EndTime": ("endTime", "new Date"),
    }
    for name, value in schedule_timing(action, is_new=action.name not in lane.schedules_today).items():
        prop, function = makers[name]
        props[prop] = FunctionCall(function, (value,))
    bounds = zip(BOUNDS, (action.minimum, action.maximum), strict=True)
    return props | _props(lane, {bound: units for bound, units in bounds if units is not None})


def _table_v2_notes(table: TableDifference) -> Iterator[str]:
    yield from global_table_notes(table)
    if table.changes("insights"):
        yield "Every index and replica takes this from the table, unless a replica sets its own."
    reaches_indexes = len(table.index_names) > 1 and any(map(changes_global_provisioning, table.sides(None)))
    if reaches_indexes and not table.switches_to:
        yield "An index with no capacity of its own takes the table's."
    reads = (lane for lane in table.lanes if lane.operation == "read")
    if table.other_regions and any(lane.changes("maximum") or changes_global_provisioning(lane) for lane in reads):
        yield "A replica with no read settings of its own takes these too."


def _replica_notes(table: TableDifference) -> Iterator[str]:
    if any(lane.operation == "read" and lane.changes("maximum") and not lane["maximum"] for lane in table.lanes):
        yield "A replica with no maximum of its own takes that of the table or index, so remove that one too."


def _table_v2(table: TableDifference, in_stack_region: bool) -> Iterator[FunctionCall]:
    """The stack's own Region is not among `replicas`: the table and its indexes hold that Region's reads."""
    here = [lane for lane in table.lanes if in_stack_region or lane.operation == "write"]
    props = _billing(table, [lane for lane in here if not lane.index_name]) | _warm(table, None)
    for lane in table.lanes if in_stack_region else ():
        props |= _insights(lane)
    if changed := _v2_indexes(table, here):
        props["globalSecondaryIndexes"] = [*changed, Expression("...yourOtherIndexes")]
    if not in_stack_region:
        props["replicas"] = [_replica(table), Expression("...yourOtherReplicas")]
    if props:
        yield _construct("new dynamodb.TableV2", props)


def _v2_indexes(table: TableDifference, lanes: list[LaneDifference]) -> list[Tree]:
    indexes = {name: _warm(table, name) for name in table.index_names if name}
    for lane in lanes:
        if lane.index_name:
            indexes[lane.index_name] |= _v2_limits(table, lane)
    return [_your_index(name, index) for name, index in indexes.items() if index]


def _v2_limits(table: TableDifference, lane: LaneDifference) -> Tree:
    if table.switches_to == "PAY_PER_REQUEST":
        return _props(lane, {"capacity": None}) | _maximum(lane)
    return (_capacity(lane, bool(table.switches_to)) if changes_global_provisioning(lane) else {}) | _maximum(lane)


def _capacity(lane: LaneDifference, is_seeded: bool = False) -> Tree:
    values = global_provisioning(lane)
    if "capacity" in values:
        call = FunctionCall("dynamodb.Capacity.fixed", (values["capacity"],))
    else:
        props = _props(lane, {setting: values[setting] for setting in (*BOUNDS, "scaling-target")})
        call = FunctionCall(
            "dynamodb.Capacity.autoscaled", (props | ({"seedCapacity": lane.units} if is_seeded else {}),)
        )
    return {f"{lane.operation}Capacity": call}


def _billing(table: TableDifference, lanes: list[LaneDifference]) -> Tree:
    """It is replaced whole, and the side that does not change may be another Region's."""
    if table.switches_to == "PROVISIONED":
        reads, writes = (_capacity(lane, is_seeded=True) for lane in lanes)
        return {"billing": FunctionCall("dynamodb.Billing.provisioned", (reads | writes,))}
    if changed := [lane for lane in lanes if changes_global_provisioning(lane)]:
        props = {f"{side}Capacity": Expression(_variable("your", side, "capacity")) for side in ("read", "write")}
        for lane in changed:
            props |= _capacity(lane)
        return {"billing": FunctionCall("dynamodb.Billing.provisioned", (props,))}
    maximums = {name: units for lane in lanes for name, units in _maximum(lane).items()}
    if table.switches_to:
        return {"billing": FunctionCall("dynamodb.Billing.onDemand", (maximums,) if maximums else ())}
    return (
        {"billing": FunctionCall("dynamodb.Billing.onDemand", (spread("yourMaximums", maximums),))} if maximums else {}
    )


def _replica_props(lane: LaneDifference) -> Tree:
    if lane.operation == "write":
        return _insights(lane)
    return (_capacity(lane) if changes_global_provisioning(lane) else {}) | _maximum(lane) | _insights(lane)


def _replica(table: TableDifference) -> Tree:
    props: Tree = {"region": table.region}
    options: Tree = {}
    for lane in table.lanes:
        if not lane.index_name:
            props |= _replica_props(lane)
        elif own := _replica_props(lane):
            options[lane.index_name] = options.get(lane.index_name, {}) | own
    for lane in table.lanes:  # an index with options of its own no longer inherits its maximum
        if lane.operation == "read" and lane.index_name in options:
            options[lane.index_name] |= _props(lane, lane.values("maximum"))
    if options:
        props["globalSecondaryIndexOptions"] = spread("yourIndexOptions", options)
    return spread("yourReplica", props)
