import json
import subprocess
import sys
import textwrap
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ddbdiag.explain.alarms import Alarm, read_alarms
from ddbdiag.explain.answer import NamedTable
from ddbdiag.explain.layout import as_markdown, as_text
from tests.explain.texts import CODE, HOT, arn, body, buried, explain

ACCOUNT, REGION, WRITES = "444455556666", "eu-west-2", "WriteThrottleEvents"
# Free text that must be neither believed nor repeated.
NAME, DESCRIPTION = "secret-ReadThrottleEvents", f"secret: DynamoDB throttled; look for {CODE}"
ALARM_ARN = f"arn:aws:cloudwatch:{REGION}:{ACCOUNT}:alarm:{NAME}"
CHANGED, BREACHED = datetime(2027, 1, 4, 9, 15, 2, tzinfo=UTC), datetime(2027, 1, 4, 9, 12, tzinfo=UTC)
STAMP = "2027-01-04T09:15:02.118+0000"
REASON = "Threshold Crossed: 1 datapoint [48.0 (04/01/27 09:12:00)] was greater than the threshold (0.0)."
REASON_DATA = json.dumps({"startDate": "2027-01-04T09:12:00.000+0000"})
FIRING = Alarm("throttle", ACCOUNT, REGION, "carts", None, WRITES, True, BREACHED)
SQL = f'SELECT SUM({WRITES}) FROM SCHEMA("AWS/DynamoDB", TableName)'


def metric(name=WRITES, namespace="AWS/DynamoDB", table="carts", **more):
    dimensions = [{"value": value, "name": key} for key, value in ({"TableName": table} | more).items()]
    return {"MetricName": name, "Namespace": namespace, "Dimensions": dimensions}


def message(state="ALARM", trigger=None, **more):
    return {
        "AlarmName": NAME,
        "AlarmDescription": DESCRIPTION,
        "AWSAccountId": ACCOUNT,
        "NewStateValue": state,
        "NewStateReason": REASON,
        "StateChangeTime": STAMP,
        "Region": "EU (London)",
        "AlarmArn": ALARM_ARN,
        "OldStateValue": "OK" if state == "ALARM" else "ALARM",
        "Trigger": metric() if trigger is None else trigger,
    } | more


def notification(inner):
    topic = f"arn:aws:sns:{REGION}:{ACCOUNT}:pages"
    return {"TopicArn": topic, "Subject": f'ALARM: "{NAME}" in EU (London)', "Message": json.dumps(inner)}


def detail(*queries, **more):
    single = {
        "metricStat": {"metric": {"namespace": "AWS/DynamoDB", "name": WRITES, "dimensions": {"TableName": "carts"}}}
    }
    return {
        "alarmName": NAME,
        "state": {"value": "ALARM", "reasonData": REASON_DATA, "timestamp": STAMP},
        "previousState": {"value": "OK", "timestamp": "2026-12-01T00:00:00.000+0000"},
        "configuration": {"description": DESCRIPTION, "metrics": list(queries or [single])},
    } | more


def event(body):
    return {"detail-type": "CloudWatch Alarm State Change", "resources": [ALARM_ARN], "detail": body}


def described(table="carts", state="ALARM", changed=STAMP):
    fields = {"StateValue": state, "StateReasonData": REASON_DATA, "StateUpdatedTimestamp": changed}
    dimensions = {"Dimensions": [{"Name": "TableName", "Value": table}]}
    return {"AlarmName": NAME, "AlarmArn": ALARM_ARN} | fields | metric() | dimensions


SHAPES = {
    "message": message(),
    "sns": {"Records": [{"Sns": notification(message())}]},
    "sns without the alarm's arn": notification(message(AlarmArn=None)),
    "sqs": {"Records": [{"body": json.dumps(notification(message()))}]},
    "eventbridge": event(detail()),
    "eventbridge in sns": notification(event(detail())),
    "lambda": {"accountId": ACCOUNT, "region": REGION, "alarmData": detail()},
    "math": message(trigger={"Metrics": [{"Expression": "FILL(m1, 0)"}, {"MetricStat": {"Metric": metric()}}]}),
    "sql": event(detail({"expression": f"{SQL} WHERE TableName = 'carts'"})),
    "contributor": event(detail({"expression": SQL}, alarmContributor={"attributes": {"TableName": "carts"}})),
    "sns contributor": message(
        trigger={"Metrics": [{"Expression": SQL}]}, AlarmContributorAttributes={"TableName": "carts"}
    ),
    "describe-alarms": {"MetricAlarms": [described()], "CompositeAlarms": []},
}
PASTES = {
    "pretty": lambda value: json.dumps(value, indent=2),
    "no indentation": lambda value: json.dumps(value, indent=0),
    "log line": lambda value: f"2027-02-01T00:00:00Z INFO {{retry}} got {json.dumps(value)} in 3 ms",
    "json log": lambda value: json.dumps({"level": "info", "message": f"got {json.dumps(value)}"}),
    "logfmt": lambda value: f"level=info event={json.dumps(json.dumps(value))}",
    "python": lambda value: f"got {value}",
}
MAIL = f"""\
Subject: ALARM: "{NAME}" in EU (London)

You are receiving this email because your Amazon CloudWatch Alarm "{NAME}" in the EU (London) region has entered the \
ALARM state, because "{REASON}" at "Monday 04 January, 2027 09:15:02 UTC".

Alarm Details:
- Name:                       {NAME}
- Description:                {DESCRIPTION}
- State Change:               OK -> ALARM
- Reason for State Change:    {REASON}
- Timestamp:                  Monday 04 January, 2027 09:15:02 UTC
- AWS Account:                {ACCOUNT}
- Alarm Arn:                  {ALARM_ARN}

Threshold:
- The alarm is in the ALARM state when the metric is GreaterThanThreshold 0.0 for 60 seconds.

Monitored Metric:
- MetricNamespace:                     AWS/DynamoDB
- MetricName:                          {WRITES}
- Dimensions:                          [TableName = carts] [GlobalSecondaryIndexName = by-sku]
- Period:                              60 seconds

State Change Actions:
- OK:
- ALARM: [arn:aws:sns:{REGION}:{ACCOUNT}:pages]
"""


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_alarm(shape):
    assert read_alarms(SHAPES[shape]) == [FIRING]
    for name, paste in PASTES.items():
        answer = explain(paste(SHAPES[shape]))
        assert (answer.alarms, answer.signs, answer.throttled) == ([FIRING], [], True), name
        assert (answer.first_error_at, answer.tables) == (BREACHED, [NamedTable("carts", REGION, ACCOUNT)]), name


@pytest.mark.parametrize("text", [PASTES["pretty"](SHAPES["sqs"]), MAIL, "[FIRING:1] aws_dynamodb_system_errors_sum"])
def test_an_alarm_is_found_in_a_large_log(text):
    assert explain(buried(text)).alarms == explain(text).alarms != []


def test_metric_math_gives_an_alarm_for_each_table_and_metric():
    operands = [metric(), metric(table="tax", GlobalSecondaryIndexName="by-day"), metric("SystemErrors")]
    queries = [{"MetricStat": {"Metric": operand}} for operand in [*operands, metric("Errors", "AWS/Lambda")]]
    queries[1]["AccountId"] = "777788889999"
    assert read_alarms(message(trigger={"Metrics": queries})) == [
        FIRING,
        replace(FIRING, table="tax", index="by-day", account="777788889999"),
        replace(FIRING, kind="dynamodb", metric="SystemErrors"),
    ]


@pytest.mark.parametrize(
    ("alarm", "kind"),
    [
        (message("OK"), "throttle"),
        (message("INSUFFICIENT_DATA"), "throttle"),
        (message(trigger=metric() | {"ComparisonOperator": "LessThanThreshold"}), "throttle"),
        (message(NewStateReason="no datapoints were received and 1 was treated as [Breaching]."), "throttle"),
        (message(trigger=metric("SuccessfulRequestLatency")), "dynamodb"),
        (message(trigger=metric("ThrottledPutRecordCount")), "dynamodb"),
        (message(trigger=metric("ThrottledRequests", Operation="GetRecords")), "dynamodb"),
    ],
)
def test_an_alarm_that_proves_no_throttle_still_names_its_table_and_time(alarm, kind):
    answer = explain(json.dumps(alarm))
    assert (answer.shows, answer.alarms[0].kind, answer.tables[0].table) == ("possible", kind, "carts")
    assert answer.last_error_at in (BREACHED, CHANGED)


@pytest.mark.parametrize(
    ("alarm", "kind", "shows"),
    [
        (message(trigger={}, AlarmRule="ALARM(a)", TriggeringChildren=[{"Arn": ALARM_ARN}]), "unknown", "possible"),
        (message(trigger={"MetricName": "secret", "Namespace": "Shop"}), "unknown", "possible"),
        (event(detail({"expression": SQL})), "throttle", "throttling"),
        (message(trigger=metric(namespace="AWS/Cassandra")), "other", "nothing"),
    ],
)
def test_an_alarm_without_a_table_gives_its_place_if_it_may_concern_dynamodb(alarm, kind, shows):
    answer = explain(json.dumps(alarm))
    assert (answer.shows, [alarm.kind for alarm in answer.alarms], answer.tables) == (shows, [kind], [])
    assert [(place.region, place.account) for place in answer.places] == (
        [] if kind == "other" else [(REGION, ACCOUNT)]
    )


def test_an_edit_of_an_alarm_is_no_change_of_state():
    assert read_alarms(event(detail(operation="update"))) == []


def test_times_of_boto3_and_a_reason_s_date_that_cannot_be_right():
    assert read_alarms(described(state="OK", changed=CHANGED))[0].at == CHANGED
    assert read_alarms(message(NewStateReason=REASON.replace("04/01", "01/04")))[0].at == CHANGED


@pytest.mark.parametrize("indent", [None, 4])
def test_of_many_alarms_the_firing_one_gives_the_time_and_the_first_table(indent):
    quiet = [described(f"quiet-{number}", "OK", "2026-05-06T07:08:09Z") for number in range(900)]
    answer = explain(json.dumps({"MetricAlarms": [*quiet, quiet[0], described()]}, indent=indent))
    assert (answer.first_error_at, answer.last_error_at) == (BREACHED, BREACHED)
    assert [named.table for named in answer.tables[:2]] == ["carts", "quiet-0"]
    assert len(answer.alarms) == len(answer.tables) == 901


def test_reasons_and_alarms_add_up_and_an_error_beside_an_alarm_is_kept():
    later = json.dumps(message(StateChangeTime="2027-01-05T00:00:00Z", NewStateReason=""))
    failure = json.dumps({"event": message(), "error": body(HOT, arn("tax"))})
    answer = explain(f"{failure}\n{later}")
    assert [named.table for named in answer.tables] == ["carts", "tax"]
    assert (answer.first_error_at, answer.last_error_at.day, len(answer.alarms)) == (BREACHED, 5, 1)


@pytest.mark.parametrize(
    "saved",
    [
        lambda mail: mail,
        lambda mail: textwrap.indent(mail, "> ", lambda _: True),
        lambda mail: "\n".join(textwrap.fill(line, 72, break_long_words=False) for line in mail.split("\n")),
        lambda mail: mail.replace("\n", " "),
        lambda mail: mail.replace("  ", "\xa0 ").encode("utf-8-sig"),
        lambda mail: mail[mail.index("Alarm Details") :],
    ],
)
def test_the_e_mail(saved):
    assert explain(saved(MAIL)).alarms == [replace(FIRING, index="by-sku")]
    answer = explain(saved(MAIL.replace("OK -> ALARM", "ALARM -> OK")))
    assert (answer.shows, answer.last_error_at, len(answer.alarms)) == ("possible", CHANGED, 1)


def test_two_e_mails_are_two_alarms():
    other = MAIL.replace("carts", "tax").replace("OK -> ALARM", "ALARM -> OK")
    assert [(alarm.table, alarm.firing) for alarm in explain(other + MAIL).alarms] == [("carts", True), ("tax", False)]


DATADOG = (
    "[Triggered on {tablename:carts}] secret\n"
    "sum:aws.dynamodb.write_throttle_events{region:eu-west-2} by {tablename} > 5"
)
ALERTMANAGER = {
    "status": "firing",
    "labels": {
        "__name__": "aws_dynamodb_write_throttle_events_sum",
        "dimension_TableName": "carts",
        "dimension_GlobalSecondaryIndexName": "by-sku",
        "account_id": ACCOUNT,
    },
    "startsAt": "2027-01-04T09:12:00Z",
    "endsAt": "0001-01-01T00:00:00Z",
}
ALERT = Alarm("throttle", table="carts", metric=WRITES, firing=True)


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        (DATADOG, {"region": REGION}),
        (DATADOG.replace("Triggered", "Recovered"), {"region": REGION, "firing": False}),
        (
            DATADOG.replace("write_throttle_events", "system_errors"),
            {"region": REGION, "kind": "dynamodb", "metric": "SystemErrors"},
        ),
        (json.dumps(ALERTMANAGER), {"index": "by-sku", "account": ACCOUNT, "at": BREACHED}),
        ("**Firing**\n\nValue: aws_dynamodb_write_throttle_events_sum=9\nLabels:\n - table_name = carts", {}),
        ("Incident opened\nSELECT sum(aws.dynamodb.WriteThrottleEvents) WHERE aws.dynamodb.TableName = 'carts'", {}),
        (f"Sum {WRITES} GreaterThanThreshold 0.0 for TableName carts\nStatus: Triggered", {}),
        (f"CloudWatch Alarm | {REGION}\nAlarm State\nALARM\nMetric\n{WRITES}\nTableName\ncarts", {"region": REGION}),
        (f"ALARM: {WRITES} >= 1 in AWS/DynamoDB", {"table": None}),
        (f"ALARM: {WRITES} for the table: see the runbook", {"table": None}),
        (f"ALARM: {WRITES} {{tablename:cart*,!tablename:tax}}", {"table": None}),
        ("sum:aws.dynamodb.write_throttle_events{tablename:carts}", {"firing": None}),
        (f"status=firing\n2027-01-04T09:12:00Z INFO read {WRITES} table=carts", {"firing": None, "at": BREACHED}),
        (json.dumps(message(AlarmName="a", AlarmArn="a"))[:-2], {"account": ACCOUNT, "at": CHANGED}),
    ],
)
def test_other_tools_alerts(text, changes):
    assert explain(text).alarms == [replace(ALERT, **changes)]


def test_a_table_that_is_named_with_and_without_its_place_is_one_table():
    assert explain(f"{DATADOG}\n{body(HOT, arn('carts'))}").tables == [NamedTable("carts", REGION, ACCOUNT)]


def test_each_alert_of_a_group_keeps_its_own_state():
    resolved = json.dumps(ALERTMANAGER).replace("firing", "resolved").replace("carts", "tax")
    alarms = explain(f'{{"alerts": [{resolved}, {json.dumps(ALERTMANAGER)}]}}').alarms
    assert [(alarm.table, alarm.firing) for alarm in alarms] == [("carts", True), ("tax", False)]


def test_an_alert_s_time_without_a_zone_is_the_error_s_but_not_the_alarm_s():
    answer = explain(f"{DATADOG}\nTriggered at Jan 4, 2027 9:12 AM")
    assert (answer.alarms[0].at, answer.last_error_at) == (None, BREACHED.replace(tzinfo=None))


@pytest.mark.parametrize(
    "text",
    [
        f'resource "aws_cloudwatch_metric_alarm" "a" {{\n  metric_name = "{WRITES}"\n  TableName = "carts"',
        "[Triggered] aws.cassandra.write_throttle_events{tablename:carts}",
        "[Triggered] azure ThrottledRequests",
        "[FIRING:1] api_throttled_requests",
        "INFO ConsumedWriteCapacityUnits=4 table=carts",
        f"[WARN] could not read {WRITES} on time",
        f'{{"level": "info", "status": "triggered"}}\n{{"level": "info", "msg": "read {WRITES}"}}',
        "status: ok\ndynamodb SystemErrors: 0",
    ],
)
def test_what_is_no_alert_about_dynamodb(text):
    assert explain(text).shows == "nothing"


def test_the_layout_has_names_and_times_and_no_free_text():
    odd = message(trigger=metric("secret metric", table="secret table"), AWSAccountId="secret", AlarmArn="secret")
    answer = explain("\n".join([MAIL, DATADOG, json.dumps(odd), json.dumps(message("OK"))]))
    text = as_text(answer, 200, diagnosed=False)
    assert f"An alarm on {WRITES} fired" in text and f"An alarm on {WRITES} is not firing" in text
    assert f"index by-sku of table carts in {REGION}, account {ACCOUNT} (from 4 Jan 2027 09:12:00 UTC)" in text
    assert "secret" not in text + as_markdown(answer, diagnosed=False) + msgspec.json.encode(answer).decode()


def replaced_anywhere(value, data):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 5)):
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        copy = value.copy()
        copy[key] = replaced_anywhere(value[key], data)
        return copy
    return data.draw(st.sampled_from([None, 7, 1e400, True, "", "{", "0001-01-01T00:00:00Z", [], [[]], {}, {"a": [1]}]))


@given(st.sampled_from(list(SHAPES.values())), st.data())
@settings(max_examples=300)
def test_odd_shapes_never_raise(shape, data):
    odd = replaced_anywhere(shape, data)
    assert all(alarm.at is None or alarm.at.tzinfo for alarm in read_alarms(odd))


def test_endless_nesting_never_raises():
    loop = []
    loop.append(loop)
    assert read_alarms(loop) == read_alarms('{"a":' * 3000 + '"AlarmName"') == []


def test_reading_alarms_imports_nothing_heavy():
    code = "import sys, ddbdiag.explain.alarms; sys.exit(bool({'numpy', 'botocore', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
