"""CloudTrail's records of the changes to the demo's tables."""

from collections.abc import Iterator

import msgspec

from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.simulator.recording import Recording
from ddbdiag.simulator.region import Json, Region
from ddbdiag.simulator.spec import ChangeSpec

SCALING_ROLE = "AWSServiceRoleForApplicationAutoScaling_DynamoDBTable"
SCALING_SESSION = "AutoScaling-UpdateDesiredCapacity"


def throughput(table: Recording, index: str | None, minute: int) -> Json:
    """As it was just before this minute."""
    return {f"{op.title()}CapacityUnits": table.limiters[index, op].capacity_before(minute) for op in OPERATIONS}


def _updates(table: Recording) -> Iterator[tuple[ChangeSpec, Json, Json]]:
    """Each UpdateTable, with its request and the old capacity that its response shows."""
    steps = [
        ChangeSpec(record.minute, index=limiter.name, role=SCALING_ROLE, session=SCALING_SESSION)
        for limiter in table.limiters.values()
        for record in limiter.activities
        if record.outcome == "done"
    ]
    for change in (*table.spec.changes, *steps):
        old: Json = {"ProvisionedThroughput": throughput(table, change.index, change.at)}
        new: Json = {"ProvisionedThroughput": throughput(table, change.index, change.at + 1)}
        if change.index:
            old = {"GlobalSecondaryIndexes": [{"IndexName": change.index, **old}]}
            new = {"GlobalSecondaryIndexUpdates": [{"Update": {"IndexName": change.index, **new}}]}
        yield change, new, old
    for index in table.spec.indexes:
        if index.backfill:
            request = {"GlobalSecondaryIndexUpdates": [{"Create": {"IndexName": index.name}}]}
            yield ChangeSpec(index.backfill[0]), request, {}


def lookup_events(region: Region, params: Json) -> Json:
    events = []
    for name, table in region.tables.items():
        for change, request, old in _updates(table):
            record = {
                "eventName": "UpdateTable",
                "userAgent": change.user_agent,
                "userIdentity": {"arn": f"arn:aws:sts::{region.account}:assumed-role/{change.role}/{change.session}"},
                "requestParameters": {"TableName": name, **request},
                "responseElements": {"TableDescription": old},
            }
            if params["StartTime"] <= (time := region.epoch(change.at)) <= params["EndTime"]:
                text = msgspec.json.encode(record).decode()
                events.append({"EventId": f"{name} {time}", "EventTime": time, "CloudTrailEvent": text})
    return {"Events": events}
