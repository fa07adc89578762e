"""The handler, in this process, which stays warm from one test to the next."""

import json
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from cfnlint.decode import cfn_yaml

from ddbdiag import CannotRun
from ddbdiag.aws_lambda import handler
from ddbdiag.watch.notify import receivers
from tests.loopback import serve
from tests.simulator import Cloud, SimulatedObject
from tests.simulator.region import Lags
from tests.support import NOW, refusing
from tests.watch.job import PAGERDUTY, SECRET, actions, capped, quiet

ALARM_ARN = "arn:aws:cloudwatch:us-east-1:111122223333:alarm:writes"


def alarm_events(state="ALARM", table="orders"):
    metric = {"namespace": "AWS/DynamoDB", "name": "WriteThrottleEvents", "dimensions": {"TableName": table}}
    body = {"alarmName": "writes", "state": {"value": state}}
    body["configuration"] = {"metrics": [{"metricStat": {"metric": metric}}]}
    trigger = {"Namespace": "AWS/DynamoDB", "MetricName": "WriteThrottleEvents"}
    trigger["Dimensions"] = [{"name": "TableName", "value": table}]
    mail = {"AlarmName": "writes", "AlarmArn": ALARM_ARN, "NewStateValue": state, "Trigger": trigger}
    return {
        "direct": {"alarmArn": ALARM_ARN, "alarmData": body},
        "eventbridge": {"detail-type": "CloudWatch Alarm State Change", "resources": [ALARM_ARN], "detail": body},
        "sns": {"Records": [{"Sns": {"Message": json.dumps(mail)}}]},
    }


def invoke(event=None, seconds=280):
    ends_at = time.monotonic() + seconds
    context = SimpleNamespace(get_remaining_time_in_millis=lambda: round(1000 * (ends_at - time.monotonic())))
    return handler(event, context)


@pytest.fixture
def cloud(inbox, monkeypatch, tmp_path):
    """Metrics Insights knows nothing here, so that only an alarm or a sweep finds the table."""
    cloud, key = Cloud(NOW, [capped(start=1), *quiet(3)]), f"{tmp_path.name}/config.toml"
    cloud.lags = Lags(insights=10_000)
    config = f"""
        [cron]
        state = "s3://ops/state"
        notify = "{PAGERDUTY}"
        pagerduty_url = "{inbox.url("pagerduty", "http")}"
        always_sweep_series = 0
    """
    cloud.buckets["ops"] = {key: SimulatedObject(config.encode(), {}, "text/plain", 0)}
    monkeypatch.setenv("DDBDIAG_CONFIG", f"s3://ops/{key}")
    monkeypatch.setattr(time, "time", lambda: cloud.now)
    with serve(cloud) as environment:
        monkeypatch.setenv("AWS_ENDPOINT_URL", environment["AWS_ENDPOINT_URL"])
        assert invoke() == {"pass": "ok", "verdict": "clear", "incidents": 0, "gaps": 0}
        cloud.advance(12)
        yield cloud


@pytest.mark.parametrize("route", alarm_events())
def test_an_alarm_has_its_table_read_at_once(inbox, cloud, route, capsys):
    assert (invoke({})["incidents"], inbox.received) == (0, [])
    summary = invoke(alarm_events()[route])
    assert (summary["verdict"], len(actions(inbox)), list(Path().iterdir())) == ("throttling", 1, [])
    logged = capsys.readouterr().out
    assert ("table orders" in logged, json.loads(logged.splitlines()[-1]), SECRET in logged) == (True, summary, False)


def test_an_alarm_that_ends_starts_no_pass_and_one_on_an_unknown_table_does_no_harm(inbox, cloud):
    cloud.calls.clear()
    assert (invoke(alarm_events("OK")["sns"]), cloud.calls) == ({"pass": "skipped"}, {})
    assert invoke(alarm_events(table="nowhere")["sns"]) == {"pass": "ok", "verdict": "clear", "incidents": 0, "gaps": 0}


def test_a_scheduled_pass_gives_way_to_another_and_an_alarms_waits_for_it(inbox, cloud):
    objects, reads = cloud.buckets["ops"], []
    free = objects["state/state.json"]
    leased = json.loads(free.body) | {"leased_until": cloud.now + 200}
    objects["state/state.json"] = free._replace(body=json.dumps(leased).encode())

    def let_go_after_two_reads(call, answer):
        reply = answer()
        if call.params.get("Key") == "state/state.json" and len(reads) < 2:
            reads.append(call)
            objects.update({"state/state.json": free} if len(reads) == 2 else {})
        return reply

    cloud.hook = let_go_after_two_reads
    assert invoke({}) == {"pass": "busy"}
    assert invoke(alarm_events()["direct"])["verdict"] == "throttling"


@pytest.mark.parametrize(
    ("denied", "said"),
    [
        ("PutObject", "s3:PutObject"),
        ("GetMetricData", "cloudwatch:GetMetricData"),
        ("sts", "sign in"),
        ("", "HTTP 500"),
    ],
)
def test_a_pass_that_cannot_remember_see_or_tell_fails_and_logs_no_ok(inbox, cloud, capsys, denied, said):
    cloud.hook, inbox.refused = refusing(denied), set() if denied else {"pagerduty"}
    capsys.readouterr()
    with pytest.raises(CannotRun, match=said):
        invoke(alarm_events()["direct"])
    logged = capsys.readouterr().out
    assert ('"pass"' in logged, metrics_in(logged)["SoundPasses"]) == (False, 0)


def metrics_in(logged):
    (line,) = [json.loads(line) for line in logged.splitlines() if line.startswith('{"_aws"')]
    return line


def test_a_sound_pass_logs_the_metric_that_the_stacks_alarm_counts(cloud, capsys, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "watch")
    capsys.readouterr()
    invoke(alarm_events()["direct"])
    line = metrics_in(capsys.readouterr().out)
    (directive,) = line["_aws"]["CloudWatchMetrics"]
    values = {metric["Name"]: line[metric["Name"]] for metric in directive["Metrics"]}
    assert (values, line["_aws"]["Timestamp"]) == ({"SoundPasses": 1, "OpenProblems": 1, "Gaps": 0}, 1000 * cloud.now)
    alarm = cfn_yaml.load(Path(__file__).parents[2] / "deploy/lambda.yaml")["Resources"]["PassesStopped"]["Properties"]
    assert (alarm["Namespace"], values[alarm["MetricName"]]) == (directive["Namespace"], 1)
    assert (directive["Dimensions"], line["FunctionName"]) == ([[one["Name"] for one in alarm["Dimensions"]]], "watch")


def test_a_burst_of_alarms_while_blind_is_no_outage(inbox, cloud):
    cloud.hook = refusing("GetMetricData")
    for minutes, pages in ((0, 0), (0.1, 0), (0.1, 0), (0.1, 0), (5, 0), (5, 1)):
        cloud.advance(minutes)
        with pytest.raises(CannotRun):
            invoke(alarm_events()["direct"])
        assert sum(action == "trigger" for action, _ in actions(inbox)) == pages


def test_a_warm_process_tells_people_when_s3_fails_with_its_config_in_it(inbox, cloud):
    cloud.hook = refusing("s3")
    with pytest.raises(CannotRun, match="Cannot read the config"):
        invoke({})
    assert any("table orders" in event["payload"]["summary"] for event in inbox.take("pagerduty"))


def edit_config(cloud, old, new):
    objects = cloud.buckets["ops"]
    key = next(key for key in objects if key.endswith("config.toml"))
    objects[key] = objects[key]._replace(body=objects[key].body.replace(old.encode(), new.encode()))


def test_a_monitor_that_is_down_fails_no_pass(inbox, cloud, capsys):
    edit_config(cloud, "[cron]", f'[cron]\nheartbeat = "{inbox.url("beat", "http")}"')
    inbox.refused.add("beat")
    assert (invoke({})["pass"], "heartbeat was not delivered" in capsys.readouterr().out) == ("ok", True)


def test_a_hanging_webhook_leaves_no_thread_when_time_is_short(inbox, cloud, monkeypatch):
    monkeypatch.setattr("ddbdiag.aws_lambda.MIN_SECONDS", 1)
    monkeypatch.setattr("ddbdiag.watch.run.PROCESS_ENDS", 300)  # so that sending has only half of the time
    edit_config(cloud, PAGERDUTY, inbox.url("chat"))
    over, before = threading.Event(), set(threading.enumerate())
    inbox.heard = over.wait
    try:
        with pytest.raises(CannotRun, match="did not finish answering"):
            invoke(alarm_events()["direct"], seconds=8)
        assert [one for one in set(threading.enumerate()) - before if "process_request" not in one.name] == []
    finally:
        over.set()


def test_no_thread_or_connection_outlives_an_invocation(inbox, cloud, monkeypatch):
    monkeypatch.setattr(receivers, "SEND_SECONDS", 0.2)
    inbox.heard = lambda: time.sleep(0.5)
    started, start = [], threading.Thread.start

    def noting_start(thread):
        if "process_request" not in thread.name:  # the test's own servers
            started.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", noting_start)
    open_files = len(list(Path("/dev/fd").iterdir()))
    with pytest.raises(CannotRun, match="not delivered"):
        invoke(alarm_events()["direct"])
    assert started and not any(thread.is_alive() for thread in started)
    time.sleep(0.6)  # for the servers to close their ends
    assert len(list(Path("/dev/fd").iterdir())) <= open_files


def test_the_time_that_is_left_is_the_deadline_and_bounds_the_lease(inbox, cloud, monkeypatch):
    monkeypatch.setattr("ddbdiag.aws_lambda.MIN_SECONDS", 1)
    over = threading.Event()
    cloud.hook = lambda call, answer: (call.name != "GetMetricData" or over.wait()) and answer()
    try:
        with pytest.raises(CannotRun, match=r"deadline|in time"):
            invoke({}, seconds=5)
    finally:
        over.set()
    cloud.advance(0.1)
    assert invoke({})["pass"] == "ok"


@pytest.mark.parametrize(
    ("address", "content", "seconds", "said"),
    [
        ("", "", 280, "Set DDBDIAG_CONFIG"),
        ("missing.toml", "", 280, "Cannot read missing.toml"),
        ("s3://ops/missing.toml", "", 280, "NoSuchKey"),
        ("s3://ops", "", 280, "names no file"),
        ("c.toml", "", 280, 'Set state = "s3://'),
        ("c.toml", '[cron]\nstate = "folder"', 280, 'Set state = "s3://'),
        ("c.toml", '[cron]\nstat = "s3://ops"', 280, "Did you mean state"),
        ("c.toml", '[cron]\nstate = "s3://ops"', 3, "timeout is too short"),
    ],
)
def test_a_wrong_setup_is_one_line(cloud, monkeypatch, address, content, seconds, said):
    Path("c.toml").write_text(content)
    monkeypatch.setenv("DDBDIAG_CONFIG", address)
    with pytest.raises(CannotRun, match=said) as raised:
        invoke({}, seconds)
    assert "\n" not in str(raised.value)
