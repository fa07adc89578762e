"""CloudTrail's records in full, and their lookup."""

import math
import uuid
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec

from ddbdiag.dynamodb.arn import partition_of
from ddbdiag.simulator.spec import DAY
from tests.simulator.region import Region
from tests.simulator.spec import USER_AGENTS
from tests.simulator.trail_calls import AUTO_SCALING, SimulatedTrailCall, calls_about
from tests.simulator.wire import Json, page

PAGE_SIZE = 50
KEPT_MINUTES = 90 * DAY
TABLE_TYPE = "AWS::DynamoDB::Table"
READ_VERBS = ("Describe", "List", "Get", "Lookup")
# Every record holds these, and no report should.
SOURCE_ADDRESS, ACCESS_KEY_ID = "192.0.2.7", "ASIASIMULATEDTRAIL01"


def _lowered(value: Any) -> Any:
    """Records have the API's keys with the first letter lowered."""
    if isinstance(value, dict):
        return {key[0].lower() + key[1:]: _lowered(inner) for key, inner in value.items()}
    return [_lowered(item) for item in value] if isinstance(value, list) else value


def _record(region: Region, call: SimulatedTrailCall, event_id: str) -> Json:
    role, session, agent = call.actor
    partition, account = partition_of(region.name), region.account
    issuer = {"type": "Role", "arn": f"arn:{partition}:iam::{account}:role/{role}", "userName": role}
    by_service = agent.endswith(".amazonaws.com")
    optional = {
        "sessionCredentialFromConsole": agent == USER_AGENTS["console"] and "true",
        "additionalEventData": call.source == AUTO_SCALING and {"service": "application-autoscaling"},
        "resources": [
            {"accountId": account, "type": TABLE_TYPE, "ARN": region.table_arn(n)} for n in call.filed_under[:1]
        ],
        "errorCode": call.error,
        "errorMessage": call.error and "Subscriber limit exceeded.",
    }
    return {
        "eventVersion": "1.11",
        "eventTime": f"{datetime.fromtimestamp(call.time, UTC):%Y-%m-%dT%H:%M:%SZ}",
        "eventSource": call.source,
        "eventName": call.name,
        "awsRegion": region.name,
        "sourceIPAddress": agent if by_service else SOURCE_ADDRESS,
        "userAgent": agent,
        "userIdentity": {
            "type": "AssumedRole",
            "principalId": f"AROASIMULATED:{session}",
            "arn": f"arn:{partition}:sts::{account}:assumed-role/{role}/{session}",
            "accountId": account,
            "accessKeyId": ACCESS_KEY_ID,
            "sessionContext": {"sessionIssuer": issuer},
            **({"invokedBy": agent} if by_service else {}),
        },
        "requestParameters": _lowered(call.request) or None,
        "responseElements": _lowered(call.response),
        "eventID": event_id,
        "readOnly": call.name.startswith(READ_VERBS),
        "eventType": "AwsApiCall",
        "managementEvent": True,
        "recipientAccountId": account,
        "eventCategory": "Management",
        **{key: value for key, value in optional.items() if value},
    }


def _event(region: Region, call: SimulatedTrailCall, event_id: str) -> Json:
    return {
        "EventId": event_id,
        "EventName": call.name,
        "EventTime": call.time,
        "EventSource": call.source,
        "Username": call.actor.session,
        "AccessKeyId": ACCESS_KEY_ID,
        "ReadOnly": str(call.name.startswith(READ_VERBS)).lower(),
        "Resources": [{"ResourceType": TABLE_TYPE, "ResourceName": name} for name in call.filed_under],
        "CloudTrailEvent": msgspec.json.encode(_record(region, call, event_id)).decode(),
    }


def history(region: Region, other_calls: Iterable[SimulatedTrailCall] = ()) -> list[Json]:
    """Every event that can be found now, newest first."""
    calls = [*other_calls, *(call for table in region.tables.values() for call in calls_about(region, table))]
    oldest, newest = region.epoch(region.until - KEPT_MINUTES), region.epoch(region.until - region.lags.trail)
    events, repeats = [], Counter[str]()
    for call in sorted(calls, key=lambda call: call.time):
        # The id must stay the same as the clock moves on, and differ between like calls in one second.
        name = repr((region.account, region.name, call[:5]))
        repeats[name] += 1
        if oldest <= call.time <= newest:
            events.append(_event(region, call, str(uuid.uuid5(uuid.NAMESPACE_URL, f"{name} {repeats[name]}"))))
    return events[::-1]


def _matches(event: Json, key: str, value: str) -> bool:
    return any(holder.get(key) == value for holder in (event, *event["Resources"]))


def matching(events: list[Json], params: Json) -> Json:
    attributes = params.get("LookupAttributes", ())
    found = [
        event
        for event in events
        if params.get("StartTime", 0) <= event["EventTime"] <= params.get("EndTime", math.inf)
        and all(_matches(event, each["AttributeKey"], each["AttributeValue"]) for each in attributes)
    ]
    return page("Events", found, params, PAGE_SIZE)
