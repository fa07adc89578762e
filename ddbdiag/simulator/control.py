"""The describing APIs of DynamoDB and Application Auto Scaling."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise

from ddbdiag.dynamodb.arn import resource_id
from ddbdiag.dynamodb.limits import OPERATIONS, Operation
from ddbdiag.simulator.gate import Gate, ScalingRecord
from ddbdiag.simulator.recording import Recording
from ddbdiag.simulator.region import Region
from ddbdiag.simulator.spec import DAY, ScalingSpec, ScheduleSpec, TableSpec
from ddbdiag.simulator.wire import AwsError, Json, page

ACTIVITY_MINUTES = 42 * DAY
SCALING_SECONDS = 35


def list_tables(region: Region, params: Json) -> Json:
    start = bisect_right(region.table_names, params.get("ExclusiveStartTableName", ""))
    end = start + min(100, params.get("Limit", 100))
    names = region.table_names[start:end]
    return {"TableNames": names, **({"LastEvaluatedTableName": names[-1]} if end < len(region.table_names) else {})}


def _named(region: Region, params: Json) -> Recording:
    name = params["TableName"].rpartition("/")[2]
    table = region.tables.get(name)
    if not table or not table.exists:
        raise AwsError("ResourceNotFoundException", f"Requested resource not found: Table: {name} not found")
    return table


def _resource(region: Region, table: Recording, index: str | None) -> Json:
    """What a table's and a GSI's descriptions share."""
    provisioned: Json = {"NumberOfDecreasesToday": 0}
    warm: Json = {"Status": "ACTIVE"}
    caps = {}
    for operation in OPERATIONS:
        gate, word = table.run.gates[index, operation], operation.title()
        _, provisioned[f"{word}CapacityUnits"], cap = gate.history[-1]
        warm[f"{word}UnitsPerSecond"] = gate.warm
        if cap:
            caps[f"Max{word}RequestUnits"] = cap
        for (_, before, _), (minute, after, _) in pairwise(gate.history):
            if after != before and after and before:
                field, time = f"Last{'In' if after > before else 'De'}creaseDateTime", region.epoch(minute)
                provisioned[field] = max(time, provisioned.get(field, 0))
                today = time // 86_400 == region.epoch(region.until) // 86_400
                provisioned["NumberOfDecreasesToday"] += after < before and today
    kind, building = "Index" if index else "Table", gate.built > region.until
    return {
        f"{kind}Name": index or table.spec.name,
        f"{kind}Arn": region.arn("dynamodb", resource_id(table.spec.name, index)),
        f"{kind}Status": "CREATING" if building else "ACTIVE",
        "KeySchema": [{"AttributeName": table.spec.resource(index).key, "KeyType": "HASH"}],
        "ProvisionedThroughput": provisioned,
        "WarmThroughput": warm,
        **({"OnDemandThroughput": caps} if caps else {}),
        **({"Projection": {"ProjectionType": "ALL"}} if index else {}),
        **({"Backfilling": True} if building else {}),
    }


def describe_table(region: Region, params: Json) -> Json:
    table = _named(region, params)
    spec = table.run.table
    reply = _resource(region, table, None) | {"CreationDateTime": region.epoch(spec.created)}
    reply["TableId"] = region.table_id(spec.name)
    if spec.items is not None:
        reply["ItemCount"] = spec.items
    switches = [change.at for change in spec.changes if change.on_demand and change.at < region.until]
    if switches or table.spec.on_demand:
        reply["BillingModeSummary"] = {
            "BillingMode": "PAY_PER_REQUEST" if spec.on_demand else "PROVISIONED",
            "LastUpdateToPayPerRequestDateTime": region.epoch(max(switches, default=spec.created)),
        }
    lists = {
        "GlobalSecondaryIndexes": [
            _resource(region, table, index.name) for index in spec.indexes if (index.name, "read") in table.run.gates
        ],
        "LocalSecondaryIndexes": [
            {"IndexName": f"local-{n + 1}", "KeySchema": reply["KeySchema"], "Projection": {"ProjectionType": "ALL"}}
            for n in range(spec.local_indexes)
        ],
        "Replicas": [{"RegionName": name, "ReplicaStatus": "ACTIVE"} for name in spec.replicas if name != region.name],
    }
    if spec.replicas:
        reply["GlobalTableVersion"] = "2019.11.21"
    return {"Table": reply | {name: items for name, items in lists.items() if items}}


def insight_rules(region: Region, table: TableSpec, index: str | None) -> list[str]:
    if not table.resource(index).insights:
        return []
    suffix = "-".join(filter(None, (table.name, index, str(1000 * region.epoch(table.created)))))
    return [f"DynamoDBContributorInsights-{kind}-{suffix}" for kind in ("PKC", "PKT")]


def describe_contributor_insights(region: Region, params: Json) -> Json:
    table, index = _named(region, params), params.get("IndexName")
    if (index, "read") not in table.run.gates:
        raise AwsError("ResourceNotFoundException", f"Requested resource not found: Index: {index} not found")
    rules = insight_rules(region, table.spec, index)
    enabled = {"ContributorInsightsRuleList": rules, "ContributorInsightsMode": "ACCESSED_AND_THROTTLED_KEYS"}
    return params | {"ContributorInsightsStatus": "ENABLED" if rules else "DISABLED"} | (enabled if rules else {})


def list_contributor_insights(region: Region, params: Json) -> Json:
    rows = [
        {"TableName": name, "ContributorInsightsStatus": "ENABLED"} | ({"IndexName": index} if index else {})
        for name, table in region.tables.items()
        for index in (None, *(it.name for it in table.spec.indexes))
        if table.spec.resource(index).insights
    ]
    return page("ContributorInsightsSummaries", rows, params, 100)


def scaling_target(table: str, index: str | None, operation: Operation) -> Json:
    """The fields that identify a scalable target."""
    dimension = f"dynamodb:{'index' if index else 'table'}:{operation.title()}CapacityUnits"
    return {"ServiceNamespace": "dynamodb", "ResourceId": resource_id(table, index), "ScalableDimension": dimension}


def _targets(region: Region, params: Json) -> Iterator[tuple[Json, Gate, ScalingSpec]]:
    """The scalable targets that a call asks about, deleted tables' included, with the fields that identify each."""
    wanted = params.get("ResourceIds") or ([params["ResourceId"]] if "ResourceId" in params else [])
    if len(wanted) > 50:
        raise AwsError("ValidationException", "ResourceIds must have at most 50 members.")
    for name in dict.fromkeys(each.partition("/")[2].partition("/")[0] for each in wanted) or region.tables:
        for gate in region.tables[name].run.gates.values() if name in region.tables else ():
            if not gate.scaling:
                continue
            identity = scaling_target(name, gate.name, gate.operation)
            resource, dimension = identity["ResourceId"], identity["ScalableDimension"]
            if (not wanted or resource in wanted) and params.get("ScalableDimension", dimension) == dimension:
                yield identity | {"CreationTime": region.epoch(gate.born)}, gate, gate.scaling


def target_settings(scaling: ScalingSpec) -> Json:
    return {
        "MinCapacity": scaling.minimum,
        "MaxCapacity": scaling.maximum,
        "SuspendedState": {
            "DynamicScalingInSuspended": False,
            "DynamicScalingOutSuspended": scaling.suspended,
            "ScheduledScalingSuspended": scaling.schedules_suspended,
        },
    }


def describe_scalable_targets(region: Region, params: Json) -> Json:
    targets = [identity | target_settings(scaling) for identity, _, scaling in _targets(region, params)]
    return page("ScalableTargets", targets, params, 50)


def policy_name(operation: Operation) -> str:
    return f"{operation}-target-tracking"


def policy_settings(operation: Operation, scaling: ScalingSpec) -> Json:
    assert scaling.target
    return {
        "PolicyName": policy_name(operation),
        "PolicyType": "TargetTrackingScaling",
        "TargetTrackingScalingPolicyConfiguration": {
            "TargetValue": float(scaling.target),
            "PredefinedMetricSpecification": {
                "PredefinedMetricType": f"DynamoDB{operation.title()}CapacityUtilization"
            },
            **({} if scaling.scale_in else {"DisableScaleIn": True}),
        },
    }


def describe_scaling_policies(region: Region, params: Json) -> Json:
    policies = [
        identity | policy_settings(gate.operation, scaling)
        for identity, gate, scaling in _targets(region, params)
        if scaling.target
    ]
    return page("ScalingPolicies", policies, params, 10)


def _activity(region: Region, identity: Json, gate: Gate, activity: ScalingRecord) -> Json:
    time, resource = region.epoch(activity.minute), identity["ResourceId"]
    minimum, maximum = activity.bounds
    alarm = f"monitor alarm TargetTracking-{resource}-Alarm{activity.trigger.title()}-1 in state ALARM"
    causes = {"schedule": "scheduled action name planned was triggered", "person": "minimum capacity was changed"}
    reply = {name: value for name, value in identity.items() if name != "CreationTime"} | {
        "ActivityId": f"{resource}-{gate.operation}-{time}-{activity.outcome}",
        "Description": f"Setting {gate.operation} capacity units to {activity.capacity}.",
        "Cause": causes.get(activity.trigger, f"{alarm} triggered policy {policy_name(gate.operation)}"),
        "StartTime": time - SCALING_SECONDS,
        "EndTime": time,
        "StatusCode": "Successful",
    }
    if activity.outcome == "bounds":
        reply["Description"] = f"Setting min capacity to {minimum} and max capacity to {maximum}"
    elif activity.outcome == "failed":
        reply |= {"StatusCode": "Failed", "StatusMessage": "Failed to set capacity. Reason: Subscriber limit exceeded."}
    elif activity.outcome == "at-maximum":
        reason = {"Code": "AlreadyAtMaxCapacity", "MaxCapacity": maximum, "CurrentCapacity": activity.capacity}
        reply |= {"StatusCode": "Failed", "Description": "Attempting to scale due to alarm triggered"}
        reply["NotScaledReasons"] = [reason]
    return reply


def describe_scaling_activities(region: Region, params: Json) -> Json:
    activities = [
        _activity(region, identity, gate, activity)
        for identity, gate, _ in _targets(region, params)
        for activity in reversed(gate.activities)
        if activity.minute > region.until - ACTIVITY_MINUTES
        and (activity.outcome != "at-maximum" or params.get("IncludeNotScaledActivities"))
    ]
    return page("ScalingActivities", sorted(activities, key=lambda each: -each["StartTime"]), params, 50)


def scheduled_action(region: Region, schedule: ScheduleSpec) -> Json:
    time = datetime.fromtimestamp(region.epoch(schedule.at), UTC)
    expressions = {None: f"at({time:%Y-%m-%dT%H:%M:%S})", DAY: f"cron({time.minute} {time.hour} * * ? *)"}
    bounds = {"MinCapacity": schedule.minimum, "MaxCapacity": schedule.maximum}
    return {
        "ScheduledActionName": schedule.name,
        "Schedule": expressions.get(schedule.every, f"rate({schedule.every} minutes)"),
        "ScalableTargetAction": {name: value for name, value in bounds.items() if value},
    }


def describe_scheduled_actions(region: Region, params: Json) -> Json:
    actions = [
        identity | scheduled_action(region, schedule)
        for identity, _, scaling in _targets(region, params)
        for schedule in scaling.schedules
    ]
    return page("ScheduledActions", actions, params, 50)
