"""What doctor says of cron's settings, without sending or writing anything."""

from pathlib import Path

import pytest

import ddbdiag
from tests.simulator import AwsError, Cloud, TableSpec
from tests.support import NOW, refusing, signed_in

TOPIC = "arn:aws:sns:us-east-1:111122223333:on-call"
SOUND = {
    "notify": [TOPIC, "ssm:/on-call"],
    "heartbeat": "http://127.0.0.1:9/beat",
    "routes": [{"tags": {"team": ["shop"]}, "notify": [TOPIC]}],
}


def found(stored=TOPIC, deny=(), **settings):
    """The id and message of each check of cron that is not ok, by outcome."""

    def hook(call, answer):
        if call.name == "GetParameter" and not stored:
            raise AwsError("ParameterNotFound")
        return {"Parameter": {"Value": stored}} if call.name == "GetParameter" else refusing(*deny)(call, answer)

    cloud = Cloud(NOW, [TableSpec("orders", tags={"Team": "Shop"})])
    cloud.hook, cloud.buckets["ops"] = hook, {}
    with signed_in(cloud) as session:
        checks = [check for check in ddbdiag.doctor(session=session, **SOUND | settings).checks if "cron-" in check.id]
    assert checks and not (cloud.sns_messages or cloud.writes or cloud.buckets["ops"] or Path("reports").exists())
    assert "s3cr3t" not in str(checks)
    return [(check.id, check.outcome) for check in checks if check.outcome != "ok"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, []),
        ({"notify": []}, [("cron-fallback", "problem")]),
        ({"heartbeat": None}, [("cron-heartbeat", "problem")]),
        ({"every": "1s"}, [("cron-settings", "problem")]),
        ({"stored": None}, [("cron-address", "problem")]),
        ({"stored": "s3cr3t and no address"}, [("cron-address", "problem")]),
        ({"routes": [{"notify": ["env:NOT_SET"]}]}, [("cron-address", "problem")]),
        ({"routes": [{"tables": ["carts*"], "notify": [TOPIC]}]}, [("cron-route", "problem")]),
        ({"deny": ["GetResources"]}, [("cron-route", "unknown")]),
        ({"state": "s3://ops/state"}, [("cron-store", "unknown")]),
        ({"state": "s3://mistyped/state"}, [("cron-store", "problem")]),
    ],
)
def test_each_fault_of_the_settings_is_found_alone(settings, expected):
    assert found(**settings) == expected


def test_a_damaged_state_is_a_problem():
    Path("state/.ddbdiag").mkdir(parents=True)
    Path("state/.ddbdiag/state.json").write_text("{")
    assert found(state="./state") == [("cron-store", "problem")]
