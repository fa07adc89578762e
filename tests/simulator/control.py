"""The describing APIs in full: the demo's replies with paging, errors, and what no table of the demo has."""

from bisect import bisect_right
from datetime import UTC, datetime

from ddbdiag.simulator import control
from ddbdiag.simulator.spec import DAY
from tests.simulator.region import Region
from tests.simulator.spec import ScalingSpec, ScheduleSpec
from tests.simulator.wire import AwsError, Json, page

ACTIVITY_MINUTES = 42 * DAY


def list_tables(region: Region, params: Json) -> Json:
    start = bisect_right(region.table_names, params.get("ExclusiveStartTableName", ""))
    end = start + min(100, params.get("Limit", 100))
    names = region.table_names[start:end]
    return {"TableNames": names, **({"LastEvaluatedTableName": names[-1]} if end < len(region.table_names) else {})}


def _named(region: Region, params: Json):
    name = params["TableName"].rpartition("/")[2]
    table = region.tables.get(name)
    if not table or not table.exists:
        raise AwsError("ResourceNotFoundException", f"Requested resource not found: Table: {name} not found")
    return table


def describe_table(region: Region, params: Json) -> Json:
    spec = _named(region, params).spec.as_of(region.until)
    reply = control.describe_table(region, {"TableName": spec.name})["Table"] | {"TableId": region.table_id(spec.name)}
    if spec.items is not None:
        reply["ItemCount"] = spec.items
    switches = [change.at for change in spec.changes if change.on_demand and change.at < region.until]
    if switches or region.tables[spec.name].spec.on_demand:
        reply["BillingModeSummary"] = {
            "BillingMode": "PAY_PER_REQUEST" if spec.on_demand else "PROVISIONED",
            "LastUpdateToPayPerRequestDateTime": region.epoch(max(switches, default=spec.created)),
        }
    return {"Table": reply}


def describe_contributor_insights(region: Region, params: Json) -> Json:
    table, index = _named(region, params), params.get("IndexName")
    if (index, "read") not in table.limiters:
        raise AwsError("ResourceNotFoundException", f"Requested resource not found: Index: {index} not found")
    return control.describe_contributor_insights(region, params | {"TableName": table.spec.name}) | params


def describe_scaling_activities(region: Region, params: Json) -> Json:
    activities = []
    for identity, limiter, _ in control.scalable_targets(region, params):
        for record in reversed(limiter.activities):
            is_asked_for = record.outcome != "at-maximum" or params.get("IncludeNotScaledActivities")
            if is_asked_for and record.minute > region.until - ACTIVITY_MINUTES:
                activities.append(control.scaling_activity(region, identity, limiter, record) | _differences(record))
    return {"ScalingActivities": sorted(activities, key=lambda activity: -activity["StartTime"])}


def target_settings(scaling: ScalingSpec) -> Json:
    settings = control.target_settings(scaling)
    settings["SuspendedState"]["ScheduledScalingSuspended"] = scaling.schedules_suspended
    return settings


def describe_scalable_targets(region: Region, params: Json) -> Json:
    targets = control.scalable_targets(region, params)
    return {"ScalableTargets": [identity | target_settings(scaling) for identity, _, scaling in targets]}


def _differences(record) -> Json:
    """From an activity that an alarm set off and that succeeded."""
    causes = {"schedule": "scheduled action name planned was triggered", "person": "minimum capacity was changed"}
    outcomes = {
        "bounds": {"Description": "Setting min capacity to {} and max capacity to {}".format(*record.bounds)},
        "failed": {
            "StatusCode": "Failed",
            "StatusMessage": "Failed to set capacity. Reason: Subscriber limit exceeded.",
        },
    }
    return outcomes.get(record.outcome, {}) | ({"Cause": causes[record.trigger]} if record.trigger in causes else {})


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
        for identity, _, scaling in control.scalable_targets(region, params)
        for schedule in scaling.schedules
    ]
    return {"ScheduledActions": actions}


def _paged(api, size: int):
    def answer(region: Region, params: Json) -> Json:
        if len(params.get("ResourceIds", ())) > 50:
            raise AwsError("ValidationException", "ResourceIds must have at most 50 members.")
        ((key, rows),) = api(region, params).items()
        wanted = params.get("ScalableDimension")
        return page(key, [row for row in rows if wanted in (None, row.get("ScalableDimension"))], params, size)

    return answer


APIS = {
    "ListTables": list_tables,
    "DescribeTable": describe_table,
    "DescribeContributorInsights": describe_contributor_insights,
    "ListContributorInsights": _paged(control.list_contributor_insights, 100),
    "DescribeScalableTargets": _paged(describe_scalable_targets, 50),
    "DescribeScalingPolicies": _paged(control.describe_scaling_policies, 10),
    "DescribeScalingActivities": _paged(describe_scaling_activities, 50),
    "DescribeScheduledActions": _paged(describe_scheduled_actions, 50),
}
