"""A table as a template, and the settings that a template gives. It shares no name with the code under test."""

import json

from tests.iac.cases import INDEX, LANES, OTHER_REGION, REGION, TODAY

KEY = [{"AttributeName": "id", "KeyType": "HASH"}]
SIDES = ("Read", "Write")
SCALING = {"scaling-minimum": "MinCapacity", "scaling-maximum": "MaxCapacity"}
TRACKING = "TargetTrackingScalingPolicyConfiguration"


def settings_today(case):
    settings = {(lane, setting): value for lane in LANES for setting, value in TODAY[case.state].items()}
    return settings | {(None, "on-demand"): case.state == "on-demand"}


def settings_wanted(case, as_global):
    """What the template should say afterwards. A GlobalTable has no number beside auto scaling, and no schedule."""
    settings = settings_today(case)
    dropped = {"to-on-demand": ("capacity", "scaling"), "to-provisioned": ("maximum",)}.get(case.kind, ())
    settings = {key: value for key, value in settings.items() if not key[1].startswith(dropped)}
    if case.kind == "to-provisioned":
        settings |= {(lane, "capacity"): 150 for lane in LANES}
    for setting, value in case.values.items():
        if setting == "scaling-removed":
            settings |= {(case.lane, name): None for name in (*SCALING, "scaling-target")}
        elif setting == "schedule":
            settings[case.lane, value.name] = None if as_global else (value.schedule, value.minimum, value.maximum)
        elif setting != "scaling-suspended":
            settings[None if setting == "on-demand" else case.lane, setting] = value
    if as_global:
        _as_a_global_table_holds_them(settings)
    return {key: value for key, value in settings.items() if value is not None}


def _as_a_global_table_holds_them(settings):
    for lane in LANES:
        units = settings.get((lane, "capacity"))
        if settings.get((lane, "scaling-target")):
            settings[lane, "capacity"] = None
        elif units:
            bound = units if lane.operation == "write" else None
            settings |= {(lane, name): bound for name in SCALING}
            if bound:
                settings |= {(lane, "scaling-target"): 70, (lane, "capacity"): None}


def template_today(case, table_id):
    """The resources of the table as it is, but for auto scaling that the case does not touch."""
    index = {"IndexName": INDEX, "KeySchema": KEY, "Projection": {"ProjectionType": "ALL"}}
    table = {
        "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
        "KeySchema": KEY,
        "BillingMode": "PAY_PER_REQUEST" if case.state == "on-demand" else "PROVISIONED",
    }
    if case.is_global:
        reads, writes = (_global_limits(case.state, side) for side in SIDES)
        replicas = [
            {"Region": region, **reads, "GlobalSecondaryIndexes": [{"IndexName": INDEX, **reads}]}
            for region in (REGION, OTHER_REGION)
        ]
        table |= {"StreamSpecification": {"StreamViewType": "NEW_AND_OLD_IMAGES"}, "Replicas": replicas}
        own = writes | _warm(case.state)
    else:
        own = _warm(case.state) or {"ProvisionedThroughput": {f"{side}CapacityUnits": 100 for side in SIDES}}
        if case.state == "on-demand":
            own["OnDemandThroughput"] = {f"Max{side}RequestUnits": 500 for side in SIDES}
    table |= own | {"GlobalSecondaryIndexes": [index | own]}
    kind = "AWS::DynamoDB::GlobalTable" if case.is_global else "AWS::DynamoDB::Table"
    resources = {f"{table_id}Table": {"Type": kind, "Properties": table}}
    for lane in LANES if case.state == "scaled" and not case.is_global else ():
        if case.kind != "to-on-demand" and (case.kind, case.lane) != ("remove-scaling", lane):
            resources |= _scaling(table_id, lane)
    return json.loads(json.dumps(resources))


def _warm(state):
    return {"WarmThroughput": {f"{side}UnitsPerSecond": 15_000 for side in SIDES}} if state == "on-demand" else {}


def _global_limits(state, side):
    if state == "on-demand":
        return {f"{side}OnDemandThroughputSettings": {f"Max{side}RequestUnits": 500}}
    if (state, side) == ("fixed", "Read"):
        return {"ReadProvisionedThroughputSettings": {"ReadCapacityUnits": 100}}
    least, most = (100, 100) if state == "fixed" else (50, 400)
    scaling = {"MinCapacity": least, "MaxCapacity": most, TRACKING: {"TargetValue": 70}}
    return {f"{side}ProvisionedThroughputSettings": {f"{side}CapacityAutoScalingSettings": scaling}}


def _scaling(table_id, lane):
    side = lane.operation.title()
    name = f"{table_id}{'ByDay' if lane.index_name else ''}{side}"
    target = {
        "ServiceNamespace": "dynamodb",
        "ResourceId": f"table/{table_id}/index/{INDEX}" if lane.index_name else f"table/{table_id}",
        "ScalableDimension": f"dynamodb:{'index' if lane.index_name else 'table'}:{side}CapacityUnits",
        "MinCapacity": 50,
        "MaxCapacity": 400,
    }
    metric = {"PredefinedMetricType": f"DynamoDB{side}CapacityUtilization"}
    policy = {
        "PolicyName": "own",
        "PolicyType": "TargetTrackingScaling",
        "ScalingTargetId": {"Ref": f"{name}Target"},
        TRACKING: {"TargetValue": 70, "PredefinedMetricSpecification": metric},
    }
    return {
        f"{name}Target": {"Type": "AWS::ApplicationAutoScaling::ScalableTarget", "Properties": target},
        f"{name}Policy": {"Type": "AWS::ApplicationAutoScaling::ScalingPolicy", "Properties": policy},
    }


def settings_in(resources, region=REGION):
    (table,) = [resource["Properties"] for resource in resources.values() if "DynamoDB" in resource["Type"]]
    settings = {(None, "on-demand"): table.get("BillingMode") == "PAY_PER_REQUEST"}
    (replica,) = [each for each in table.get("Replicas", [{"Region": region}]) if each["Region"] == region]
    for lane in LANES:
        parts = [part.get("GlobalSecondaryIndexes", [{}])[0] if lane.index_name else part for part in (table, replica)]
        settings |= {(lane, setting): value for setting, value in _limits_in(parts[0] | parts[1], lane).items()}
    for resource in resources.values():
        given = resource["Properties"]
        if resource["Type"].endswith("ScalableTarget"):
            settings |= {(_lane_of(given), setting): given[name] for setting, name in SCALING.items()}
            for action in given.get("ScheduledActions", ()):
                bounds = (action["ScalableTargetAction"][name] for name in SCALING.values())
                settings[_lane_of(given), action["ScheduledActionName"]] = (action["Schedule"], *bounds)
        elif resource["Type"].endswith("ScalingPolicy"):
            lane = _lane_of(resources[given["ScalingTargetId"]["Ref"]]["Properties"])
            settings[lane, "scaling-target"] = given[TRACKING]["TargetValue"]
    return {key: value for key, value in settings.items() if value is not None}


def _limits_in(part, lane):
    side = lane.operation.title()
    provisioned = part.get("ProvisionedThroughput") or part.get(f"{side}ProvisionedThroughputSettings", {})
    on_demand = part.get("OnDemandThroughput") or part.get(f"{side}OnDemandThroughputSettings", {})
    scaling = provisioned.get(f"{side}CapacityAutoScalingSettings", {})
    return {
        "capacity": provisioned.get(f"{side}CapacityUnits"),
        "maximum": on_demand.get(f"Max{side}RequestUnits"),
        "warm": part.get("WarmThroughput", {}).get(f"{side}UnitsPerSecond"),
        "scaling-target": scaling.get(TRACKING, {}).get("TargetValue"),
        "insights": part.get("ContributorInsightsSpecification", {}).get("Mode"),
        **{setting: scaling.get(name) for setting, name in SCALING.items()},
    }


def _lane_of(target):
    _, level, units = target["ScalableDimension"].split(":")
    assert (f"/index/{INDEX}" in json.dumps(target["ResourceId"])) == (level == "index")
    return INDEX if level == "index" else None, units.removesuffix("CapacityUnits").lower()


def assert_does_what_the_case_asks(case, resources, as_global, insights_spread=False):
    found, wanted = settings_in(resources), settings_wanted(case, as_global)
    if case.kind == "insights":  # it has no direction, and TableV2 passes it from the table to the indexes
        reached = [lane for lane in LANES if insights_spread or lane.index_name == case.lane.index_name]
        wanted |= {(lane, "insights"): case.values["insights"] for lane in reached}
    assert found == wanted, (str(case), set(found.items()) ^ set(wanted.items()))
