"""From the alarm to the write-up, on a simulated account whose clock runs on while ddbdiag sleeps."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.simulator import USER_AGENTS, AwsError, ChangeSpec, Cloud, LaneSpec, Surge, TableSpec
from tests.support import NOW, aws_cli, invoke

CUT = ChangeSpec(-40, capacity=150, role="deploy", user_agent=USER_AGENTS["terraform"])
ORDERS = TableSpec("orders", write=LaneSpec(540, capacity=900), changes=(CUT,))
CARTS = TableSpec("carts", write=LaneSpec(50, (Surge(900, 1, 6),), capacity=100))
ALARM = {
    "AlarmName": "orders-throttles",
    "AlarmArn": "arn:aws:cloudwatch:us-east-1:111122223333:alarm:orders-throttles",
    "NewStateValue": "ALARM",
    "StateChangeTime": datetime.fromtimestamp(NOW - 600, UTC).isoformat(),
    "Trigger": {
        "MetricName": "WriteThrottleEvents",
        "Namespace": "AWS/DynamoDB",
        "Dimensions": [{"name": "TableName", "value": "orders"}],
    },
}


@pytest.fixture
def account(monkeypatch):
    """The cloud, and a function that runs commands on it."""
    cloud = Cloud(NOW, [ORDERS, CARTS, TableSpec("users")])
    cloud.apply_writes()
    monkeypatch.setattr("time.time", lambda: cloud.now)
    monkeypatch.setattr("ddbdiag.api.following.sleep", lambda seconds: cloud.advance(seconds / 60))
    monkeypatch.setattr("time.sleep", lambda _: None)  # the waits between retries and CloudTrail lookups
    with aws_cli(cloud) as send:
        yield cloud, send


def set_capacity(units):
    throughput = f"ReadCapacityUnits=5,WriteCapacityUnits={units}"
    return [f"aws dynamodb update-table --table-name orders --provisioned-throughput {throughput}"]


def followed(*words, tables=("orders",)):
    result = invoke("diagnose", *tables, "--follow", "--format", "json", *words)
    return json.loads(result.stdout), [line for line in result.stderr.splitlines() if " UTC  " in line]


def test_from_the_alarm_to_the_write_up(account):
    _, send = account
    Path("alarm.json").write_text(json.dumps(ALARM))
    (incident,) = json.loads(invoke("explain", "alarm.json", "--format", "json").stdout)["incidents"]
    assert (incident["cause"], incident["ongoing"]) == ("capacity-cut", True)

    send(incident["remedies"][0]["commands"])
    diagnosis, lines = followed()
    (after,) = diagnosis["incidents"]
    assert (diagnosis["verdict"], after["id"], after["recovery"]["state"]) == ("ended", incident["id"], "confirmed")
    assert len(lines) <= 3 and "not yet proved" in lines[-2] and "fixed" in lines[-1]

    write_up = invoke("diagnose", "orders", "--format", "markdown").stdout
    for told in (
        "Role deploy (session release) lowered write capacity from 900 to 150, through Terraform",
        "delayed or refused",
        "worked",
    ):
        assert told in write_up
    assert "write_capacity" in write_up and "Throttling now" not in write_up


def test_following_a_fix_that_falls_short_gives_the_next_size(account):
    account[1](set_capacity(200))
    (incident,) = followed()[0]["incidents"]
    assert incident["recovery"]["state"] == "not-enough" and "from 200 to" in incident["remedies"][0]["title"]


def test_all_looks_together_keep_to_the_spending_limit(account):
    diagnosis, lines = followed("--max-cost", "0.002")
    assert len(lines) == 1 < account[0].minute and account[0].billed_metrics <= 200
    assert diagnosis["verdict"] == "throttling" and "Following stopped" in diagnosis["warnings"][0]


def test_looks_that_fail_confirm_nothing(account):
    cloud, send = account
    send(set_capacity(900))

    def denied_for_a_while(call, answer):
        if call.name == "GetMetricData" and 2 <= cloud.minute < 15:
            raise AwsError("AccessDenied")
        return answer()

    cloud.hook = denied_for_a_while
    diagnosis, _ = followed()
    assert cloud.minute == 15 and diagnosis["incidents"][0]["recovery"]["state"] == "confirmed"


def test_a_quiet_table_is_looked_at_once(account):
    assert "nothing serious" in invoke("diagnose", "users", "--follow").stdout and account[0].minute == 0


def test_following_signs_in_once(account, monkeypatch):
    """Or a profile with MFA would ask for a code each minute."""
    account[1](set_capacity(900))
    answer = {"Version": 1, "AccessKeyId": os.environ["AWS_ACCESS_KEY_ID"], "SecretAccessKey": "testing"}
    Path("answer.json").write_text(json.dumps(answer))
    Path("config").write_text('[default]\ncredential_process = sh -c "echo asked >> asked; cat answer.json"\n')
    with monkeypatch.context() as patch:
        patch.setenv("AWS_CONFIG_FILE", "config")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.delenv(name)
        assert len(followed()[1]) > 1
    assert Path("asked").read_text() == "asked\n"


def test_following_cannot_look_at_the_past():
    result = invoke("diagnose", "--follow", "--end", "2027-01-04T10:00Z")
    assert result.exit_code == 2 and "watches the present" in result.stderr


def test_following_gives_up_when_no_look_succeeds(account):
    cloud, _ = account

    def expired(_, answer):
        if cloud.minute:
            raise AwsError("ExpiredToken", status=403)
        return answer()

    cloud.hook = expired
    diagnosis, _ = followed()
    assert cloud.minute == 5 and diagnosis["verdict"] == "throttling"
    assert "Following stopped" in diagnosis["warnings"][-1]


def test_following_takes_up_a_table_that_starts_to_throttle_meanwhile(account):
    account[1](set_capacity(900))
    diagnosis, lines = followed(tables=())
    assert {incident["table"] for incident in diagnosis["incidents"]} == {"orders", "carts"}
    assert diagnosis["verdict"] == "ended" and "carts" in lines[-1] and "ended" in lines[-1]


def test_an_incident_that_a_look_no_longer_shows_has_not_ended(account, monkeypatch):
    cloud, _ = account
    monkeypatch.setattr("ddbdiag.api.following.MAX_LOOKS", 3)

    def without_throttles(call, answer):
        reply = answer()
        hidden = [query["Id"] for query in call.params.get("MetricDataQueries", ()) if "Throttle" in str(query)]
        for result in reply.get("MetricDataResults", ()) if cloud.minute else ():
            if result["Id"] in hidden:
                result.update(Timestamps=[], Values=[])
        return reply

    cloud.hook = without_throttles
    diagnosis, lines = followed()
    assert (diagnosis["verdict"], diagnosis["complete"], len(diagnosis["problems"])) == ("throttling", False, 1)
    assert "when last seen" in lines[1] and "an earlier look" in lines[2]


def test_an_interrupted_follow_leaves_one_report_of_its_newest_look(account, monkeypatch):
    cloud, _ = account

    def interrupt_the_third_wait(_):
        if cloud.minute == 2:
            raise KeyboardInterrupt
        cloud.advance(1)

    monkeypatch.setattr("ddbdiag.api.following.sleep", interrupt_the_third_wait)
    printed = invoke("diagnose", "orders", "--follow").stdout
    (page,) = Path("reports").glob("*.html")
    saved = json.loads(page.with_suffix(".json").read_text())
    assert str(page) in printed and datetime.fromisoformat(saved["generated_at"]).timestamp() == NOW + 120
