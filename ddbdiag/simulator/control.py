"""The describing APIs of DynamoDB and Application Auto Scaling."""

from collections.abc import Iterator
from itertools import pairwise

from ddbdiag.dynamodb.arn import resource_id
from ddbdiag.dynamodb.limits import OPERATIONS, Operation
from ddbdiag.simulator.limiter import Limiter, ScalingRecord
from ddbdiag.simulator.recording import Recording
from ddbdiag.simulator.region import Json, Region
from ddbdiag.simulator.spec import ScalingSpec, TableSpec

SCALING_SECONDS = 35


def list_tables(region: Region, _params: Json) -> Json:
    return {"TableNames": region.table_names}


def _provisioned(region: Region, limiter: Limiter, reply: Json) -> None:
    """Add one direction's capacity and its changes to a ProvisionedThroughput."""
    reply[f"{limiter.operation.title()}CapacityUnits"] = limiter.history[-1][1]
    for (_, before, _), (minute, after, _) in pairwise(limiter.history):
        if after != before and after and before:
            field, time = f"Last{'In' if after > before else 'De'}creaseDateTime", region.epoch(minute)
            reply[field] = max(time, reply.get(field, 0))
            reply["NumberOfDecreasesToday"] += after < before and time // 86_400 == region.epoch(region.until) // 86_400


def _resource(region: Region, table: Recording, index: str | None) -> Json:
    """What a table's and a GSI's descriptions share."""
    limiters = {operation.title(): table.limiters[index, operation] for operation in OPERATIONS}
    provisioned = {"NumberOfDecreasesToday": 0}
    for limiter in limiters.values():
        _provisioned(region, limiter, provisioned)
    caps = {
        f"Max{word}RequestUnits": limiter.history[-1][2] for word, limiter in limiters.items() if limiter.history[-1][2]
    }
    kind, building = "Index" if index else "Table", limiter.built > region.until
    return {
        f"{kind}Name": index or table.spec.name,
        f"{kind}Arn": region.arn("dynamodb", resource_id(table.spec.name, index)),
        f"{kind}Status": "CREATING" if building else "ACTIVE",
        "KeySchema": [{"AttributeName": table.spec.resource(index).key, "KeyType": "HASH"}],
        "ProvisionedThroughput": provisioned,
        "WarmThroughput": {"Status": "ACTIVE"}
        | {f"{word}UnitsPerSecond": limiter.warm for word, limiter in limiters.items()},
        **({"OnDemandThroughput": caps} if caps else {}),
        **({"Projection": {"ProjectionType": "ALL"}} if index else {}),
        **({"Backfilling": True} if building else {}),
    }


def describe_table(region: Region, params: Json) -> Json:
    table = region.tables[params["TableName"]]
    spec = table.spec
    created = region.epoch(spec.created)
    reply = _resource(region, table, None) | {"CreationDateTime": created}
    local = {"KeySchema": reply["KeySchema"], "Projection": {"ProjectionType": "ALL"}}
    indexes = [index for index, operation in table.limiters if index and operation == "read"]
    optional = {
        "BillingModeSummary": spec.on_demand
        and {"BillingMode": "PAY_PER_REQUEST", "LastUpdateToPayPerRequestDateTime": created},
        "GlobalSecondaryIndexes": [_resource(region, table, index) for index in indexes],
        "LocalSecondaryIndexes": [{"IndexName": f"local-{n + 1}", **local} for n in range(spec.local_indexes)],
        "Replicas": [{"RegionName": name, "ReplicaStatus": "ACTIVE"} for name in spec.replicas if name != region.name],
        "GlobalTableVersion": spec.replicas and "2019.11.21",
    }
    return {"Table": reply | {name: value for name, value in optional.items() if value}}


def insight_rules(region: Region, table: TableSpec, index: str | None) -> list[str]:
    suffix = "-".join(filter(None, (table.name, index, str(1000 * region.epoch(table.created)))))
    return [f"DynamoDBContributorInsights-{kind}-{suffix}" for kind in ("PKC", "PKT") if table.resource(index).insights]


def with_insights(region: Region) -> Iterator[tuple[Recording, str | None]]:
    for table in region.tables.values():
        names = (None, *(index.name for index in table.spec.indexes))
        yield from ((table, index) for index in names if table.spec.resource(index).insights)


def describe_contributor_insights(region: Region, params: Json) -> Json:
    rules = insight_rules(region, region.tables[params["TableName"]].spec, params.get("IndexName"))
    enabled = {"ContributorInsightsRuleList": rules, "ContributorInsightsMode": "ACCESSED_AND_THROTTLED_KEYS"}
    return params | {"ContributorInsightsStatus": "ENABLED" if rules else "DISABLED"} | (enabled if rules else {})


def list_contributor_insights(region: Region, _params: Json) -> Json:
    rows = [
        {"TableName": table.spec.name, "ContributorInsightsStatus": "ENABLED"} | ({"IndexName": index} if index else {})
        for table, index in with_insights(region)
    ]
    return {"ContributorInsightsSummaries": rows}


def scaling_target(table: str, index: str | None, operation: Operation) -> Json:
    """The fields that identify a scalable target."""
    dimension = f"dynamodb:{'index' if index else 'table'}:{operation.title()}CapacityUnits"
    return {"ServiceNamespace": "dynamodb", "ResourceId": resource_id(table, index), "ScalableDimension": dimension}


def scalable_targets(region: Region, params: Json) -> Iterator[tuple[Json, Limiter, ScalingSpec]]:
    """The scalable targets that a call asks about, deleted tables' included, with the fields that identify each."""
    wanted = params.get("ResourceIds") or ([params["ResourceId"]] if "ResourceId" in params else [])
    for name in dict.fromkeys(each.partition("/")[2].partition("/")[0] for each in wanted) or region.tables:
        for limiter in region.tables[name].limiters.values() if name in region.tables else ():
            identity = scaling_target(name, limiter.name, limiter.operation)
            if limiter.scaling and (not wanted or identity["ResourceId"] in wanted):
                yield identity | {"CreationTime": region.epoch(limiter.created)}, limiter, limiter.scaling


def target_settings(scaling: ScalingSpec) -> Json:
    return {
        "MinCapacity": scaling.minimum,
        "MaxCapacity": scaling.maximum,
        "SuspendedState": {
            "DynamicScalingInSuspended": False,
            "DynamicScalingOutSuspended": scaling.suspended,
            "ScheduledScalingSuspended": False,
        },
    }


def describe_scalable_targets(region: Region, params: Json) -> Json:
    targets = [identity | target_settings(scaling) for identity, _, scaling in scalable_targets(region, params)]
    return {"ScalableTargets": targets}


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
        identity | policy_settings(limiter.operation, scaling)
        for identity, limiter, scaling in scalable_targets(region, params)
        if scaling.target
    ]
    return {"ScalingPolicies": policies}


def scaling_activity(region: Region, identity: Json, limiter: Limiter, record: ScalingRecord) -> Json:
    time, resource = region.epoch(record.minute), identity["ResourceId"]
    alarm = f"monitor alarm TargetTracking-{resource}-Alarm{record.trigger.title()}-1 in state ALARM"
    reply = {name: value for name, value in identity.items() if name != "CreationTime"} | {
        "ActivityId": f"{resource}-{limiter.operation}-{time}-{record.outcome}",
        "Description": f"Setting {limiter.operation} capacity units to {record.capacity}.",
        "Cause": f"{alarm} triggered policy {policy_name(limiter.operation)}",
        "StartTime": time - SCALING_SECONDS,
        "EndTime": time,
        "StatusCode": "Successful",
    }
    if record.outcome == "at-maximum":
        reason = {"Code": "AlreadyAtMaxCapacity", "MaxCapacity": record.bounds[1], "CurrentCapacity": record.capacity}
        reply |= {"StatusCode": "Failed", "Description": "Attempting to scale due to alarm triggered"}
        reply["NotScaledReasons"] = [reason]
    return reply


def describe_scaling_activities(region: Region, params: Json) -> Json:
    activities = [
        scaling_activity(region, identity, limiter, record)
        for identity, limiter, _ in scalable_targets(region, params)
        for record in limiter.activities
    ]
    return {"ScalingActivities": sorted(activities, key=lambda activity: -activity["StartTime"])}
