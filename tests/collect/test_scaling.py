"""What auto scaling's replies become in a snapshot."""

from pathlib import Path

import pytest

from ddbdiag.model import snapshot_file
from tests.simulator import Cloud, LaneSpec, ScalingSpec, TableSpec
from tests.support import NOW, diagnosis_of

LANE = {"ResourceId": "table/orders", "ScalableDimension": "dynamodb:table:WriteCapacityUnits"}


def scaling_read(**rows):
    """The saved scaling of a throttled table, where the calls for these lists give these rows."""

    def hook(call, answer):
        key = call.name.removeprefix("Describe")
        return {key: [LANE | row for row in rows[key]]} if key in rows else answer()

    cloud = Cloud(NOW, [TableSpec("orders", write=LaneSpec(500, scaling=ScalingSpec(100, 200)))])
    cloud.hook = hook
    diagnosis_of(cloud, (-30, 0), out="saved", cloudtrail=False)
    (scaling,) = snapshot_file.load(next(Path("saved").glob("*.gz"))).tables[0].scaling
    return scaling


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("DynamicScalingOutSuspended", (True, False, False)),
        ("DynamicScalingInSuspended", (False, True, False)),
        ("ScheduledScalingSuspended", (False, False, True)),
    ],
)
def test_each_kind_of_suspension_is_read(name, expected):
    scaling = scaling_read(ScalableTargets=[{"MinCapacity": 100, "MaxCapacity": 200, "SuspendedState": {name: True}}])
    assert (scaling.out_suspended, scaling.in_suspended, scaling.schedule_suspended) == expected


def test_each_reason_for_not_scaling_has_its_outcome():
    codes = ["AlreadyAtMaxCapacity", "TargetServicePutResourceAsUnscalable", "AlreadyAtMinCapacity", "SomethingNew"]
    declined = {"StatusCode": "Successful", "StatusMessage": "It is being updated."}
    rows = [
        declined | {"StartTime": NOW - 60 * age, "NotScaledReasons": [{"Code": code, "MaxCapacity": 200}]}
        for age, code in enumerate(codes, 1)
    ]
    activities = scaling_read(ScalingActivities=rows).activities
    assert [(activity.outcome, activity.maximum, activity.message) for activity in activities] == [
        ("failed", None, "It is being updated."),
        ("at-maximum", 200, ""),
    ]


def test_a_scheduled_action_keeps_its_start_and_end():
    daily = {"Schedule": "cron(0 8 * * ? *)", "ScalableTargetAction": {"MinCapacity": 150}}
    rows = [
        daily | {"ScheduledActionName": "sale", "StartTime": NOW + 1000.5, "EndTime": NOW + 90_000},
        daily | {"ScheduledActionName": "always"},
    ]
    actions = scaling_read(ScheduledActions=rows).actions
    assert [(action.name, action.start, action.end) for action in actions] == [
        ("sale", NOW + 1000, NOW + 90_000),
        ("always", 0, None),
    ]
