"""CloudTrail's LookupEvents."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

from ddbdiag.simulator.region import Region, partition_of
from ddbdiag.simulator.spec import DAY, USER_AGENTS
from ddbdiag.simulator.trail_calls import AUTO_SCALING, DYNAMODB, SimulatedActor, SimulatedTrailCall, calls_about
from ddbdiag.simulator.wire import AwsError, Json, page

PAGE_SIZE = 50
KEPT_MINUTES = 90 * DAY
TABLE_TYPE = "AWS::DynamoDB::Table"
READ_VERBS = ("Describe", "List", "Get", "Lookup")
# Every record holds these, and no report should.
SOURCE_ADDRESS, ACCESS_KEY_ID = "192.0.2.7", "ASIASIMULATEDTRAIL01"


@dataclass(frozen=True)
class TrailNoiseSpec:
    """`count` calls that change nothing, spread evenly between two minutes in each account and Region.

    With `table`, they are filed under that name but not under its ARN, as reads are.
    """

    count: int
    start: int
    end: int
    name: str = "DescribeTable"
    source: str = DYNAMODB
    table: str | None = None


def _noise_calls(region: Region, noise: TrailNoiseSpec) -> Iterator[SimulatedTrailCall]:
    actor = SimulatedActor("monitoring", "poller", USER_AGENTS["sdk"])
    request, filed_under = ({"TableName": noise.table}, (noise.table,)) if noise.table else ({}, ())
    for number in range(noise.count):
        time = region.epoch(noise.start) + 60 * (noise.end - noise.start) * number // noise.count
        yield SimulatedTrailCall(time, noise.source, noise.name, actor, request, None, filed_under)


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


def _event(region: Region, call: SimulatedTrailCall, repeat: int) -> Json:
    # The id must stay the same as the clock moves on, and differ between like calls in one second.
    event_id = str(uuid.uuid5(uuid.NAMESPACE_URL, repr((region.account, region.name, call[:5], repeat))))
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


def _history(region: Region, noise: list[TrailNoiseSpec]) -> list[Json]:
    """Every event that can be found now, newest first."""
    key = f"trail {noise}"
    if key not in region.listings:
        calls = [call for table in region.tables.values() for call in calls_about(region, table)]
        numbered = [(call, 0) for call in calls]
        numbered += [(call, number) for each in noise for number, call in enumerate(_noise_calls(region, each))]
        oldest, newest = region.epoch(region.until - KEPT_MINUTES), region.epoch(region.until - region.lags.trail)
        numbered.sort(key=lambda pair: pair[0].time)
        region.listings[key] = [
            _event(region, *pair) for pair in reversed(numbered) if oldest <= pair[0].time <= newest
        ]
    return region.listings[key]


def _matches(event: Json, key: str, value: str) -> bool:
    return any(holder.get(key) == value for holder in (event, *event["Resources"]))


def lookup_events(region: Region, params: Json, noise: list[TrailNoiseSpec]) -> Json:
    attributes = params.get("LookupAttributes", ())
    if len(attributes) > 1:
        raise AwsError("InvalidLookupAttributesException", "A lookup takes only one attribute.")
    start, end = params.get("StartTime", 0), params.get("EndTime", region.epoch(region.until + 1))
    if start > end:
        raise AwsError("InvalidTimeRangeException", "The start time is after the end time.")
    events = [
        event
        for event in _history(region, noise)
        if start <= event["EventTime"] <= end
        and all(_matches(event, each["AttributeKey"], each["AttributeValue"]) for each in attributes)
    ]
    return page("Events", events, params, PAGE_SIZE)
