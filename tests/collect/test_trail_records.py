"""A CloudTrail record of any shape gives changes that can be saved and opened again, or is skipped with a note."""

import copy
import json
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ddbdiag
from ddbdiag.collect.trail_records import BadRecord, changes_in
from ddbdiag.model.place import Place
from ddbdiag.model.trail import RecordedChange
from tests.simulator import ChangeSpec, Cloud, LaneSpec, TableSpec
from tests.support import NOW, diagnosis_of

HERE = Place(account="111122223333", region="us-east-1")
ORDERS = "arn:aws:dynamodb:us-east-1:111122223333:table/orders"
ENVELOPE = {
    "awsRegion": "us-east-1",
    "recipientAccountId": "111122223333",
    "userAgent": "aws-cli/2",
    "userIdentity": {"arn": "arn:aws:sts::111122223333:assumed-role/deploy/ci"},
    "errorCode": None,
}
UPDATE = ENVELOPE | {
    "eventName": "UpdateTable",
    "eventSource": "dynamodb.amazonaws.com",
    "resources": [{"ARN": ORDERS}],
    "requestParameters": {
        "tableName": "orders",
        "provisionedThroughput": {"writeCapacityUnits": 40},
        "globalSecondaryIndexUpdates": [
            {"update": {"indexName": "by-day", "onDemandThroughput": {"maxReadRequestUnits": -1}}},
            {"delete": {"indexName": "old"}},
        ],
    },
    "responseElements": {"tableDescription": {"provisionedThroughput": {"writeCapacityUnits": 900}}},
}
REGISTER = ENVELOPE | {
    "eventName": "RegisterScalableTarget",
    "requestParameters": {
        "serviceNamespace": "dynamodb",
        "resourceId": "table/orders/index/by-day",
        "scalableDimension": "dynamodb:index:ReadCapacityUnits",
        "maxCapacity": 200,
        "suspendedState": {"dynamicScalingOutSuspended": True},
    },
}
ODD_VALUES = [None, True, 5, -7, 1e300, 10**400, "NaN", "Infinity", "", "a\nb", "\ud800", [], ["x"], {}, {"a": [1]}]


def read(record):
    return changes_in({"EventTime": NOW, "CloudTrailEvent": json.dumps(record)}, HERE)


def slots(value):
    """Each container in a document, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def test_sound_records_give_their_changes_and_a_null_error_is_no_refusal():
    changes = [change for record in (UPDATE, REGISTER) for _, change in read(record)]
    assert [(change.setting, change.index, change.old, change.new) for change in changes] == [
        ("capacity", None, 900, 40),
        ("maximum", "by-day", None, 0),
        ("index-deleted", "old", None, 1),
        ("scaling-maximum", "by-day", None, 200),
        ("scaling-suspended", "by-day", None, 1),
    ]
    assert not any(change.failed for change in changes)
    assert all(change.failed for _, change in read(UPDATE | {"errorCode": "LimitExceededException"}))


@settings(max_examples=500)
@given(st.sampled_from([UPDATE, REGISTER]), st.lists(st.sampled_from(ODD_VALUES), min_size=1, max_size=2), st.data())
def test_whatever_is_read_from_a_mutated_record_opens_again(record, values, data):
    record = copy.deepcopy(record)
    for value in values:
        places = list(slots(record))
        container, key = places[data.draw(st.integers(0, len(places) - 1))]
        container[key] = copy.deepcopy(value)
    with suppress(BadRecord):
        changes = {change for _, change in read(record)}
        assert msgspec.json.decode(msgspec.json.encode(changes), type=set[RecordedChange]) == changes


@pytest.mark.parametrize(
    "difference",
    [
        {"awsRegion": "eu-west-1"},
        {"recipientAccountId": "999988887777"},
        {"resources": [{"ARN": ORDERS.replace("111122223333", "999988887777")}]},
        {"requestParameters": UPDATE["requestParameters"] | {"tableName": ORDERS.replace("us-east-1", "eu-west-1")}},
        {"eventSource": "glue.amazonaws.com"},
        {"eventName": "PutObject", "resources": 5},
        {"errorCode": "ThrottlingException", "requestParameters": None},
    ],
)
def test_a_record_about_something_else_gives_no_change(difference):
    assert read(UPDATE | difference) == []


@pytest.mark.parametrize(
    "parameters",
    [
        {"provisionedThroughput": {"writeCapacityUnits": "NaN"}},
        {"globalSecondaryIndexUpdates": [{"delete": {"indexName": ["x"]}}]},
        {"globalSecondaryIndexUpdates": [{"create": {"indexName": 5}}]},
    ],
)
def test_a_bad_record_is_a_note_and_its_neighbours_count(parameters):
    def add_bad_record(call, answer):
        reply = answer()
        if call.name == "LookupEvents":
            record = UPDATE | {"requestParameters": {"tableName": "orders", **parameters}}
            reply["Events"] = [{"EventTime": NOW - 600, "CloudTrailEvent": json.dumps(record)}, *reply["Events"]]
        return reply

    cut = ChangeSpec(-60, capacity=150, role="deploy")
    cloud = Cloud(NOW, [TableSpec("orders", write=LaneSpec(540, capacity=900), changes=(cut,))])
    cloud.hook = add_bad_record
    diagnosis = diagnosis_of(cloud, out="saved")
    assert diagnosis.complete and any("malformed CloudTrail record" in note for note in diagnosis.notes)
    (incident,) = ddbdiag.diagnose(from_snapshot=next(Path("saved").glob("*.gz"))).incidents
    assert any(event.actor for event in incident.events)
