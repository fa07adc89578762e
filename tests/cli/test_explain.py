import gzip
import json
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from ddbdiag import api
from ddbdiag.cli import ddbdiag
from tests.explain.texts import CODE, HOT, SMALL_INDEX, arn, body, buried
from tests.loopback import serve
from tests.simulator import Cloud, IndexSpec, LaneSpec, Surge, TableSpec
from tests.support import NOW, signed_in
from tests.support import ddbdiag as run_installed

ACCOUNT, OTHER = "111122223333", "777788889999"
CAPPED = "TableWriteMaxOnDemandThroughputExceeded"
CAP_MESSAGE = "Throughput exceeds the maximum OnDemandThroughput configured on table or index"
SURGE = (Surge(700, -40),)


@pytest.fixture(scope="module")
def account():
    cloud = Cloud(
        time.time(),
        [
            TableSpec("stock", write=LaneSpec(100, SURGE, capacity=150)),
            TableSpec("events", write=LaneSpec(100, (Surge(200, -40),), maximum=250), on_demand=True),
        ],
        account=ACCOUNT,
    )
    index = IndexSpec("by-state", write=LaneSpec(capacity=150))
    carts = TableSpec("carts", write=LaneSpec(100, SURGE, capacity=2000), indexes=(index,))
    cloud.add(
        [carts, TableSpec("quiet"), TableSpec("stock", write=LaneSpec(100, SURGE, capacity=150))], region="eu-west-2"
    )
    with serve(cloud) as environment:
        yield cloud, environment


@pytest.fixture
def explain(account, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "ddbdiag.toml"
    config.write_text("cloudtrail = false")  # whose lookups are paced, at half a second each

    def run(text, *arguments, **changes):
        words = ["explain", "--config", str(config), *arguments]
        return CliRunner().invoke(ddbdiag, words, input=text, env=account[1] | changes)

    return run


def error(reason, table, index=None, **place):
    return body(reason, arn(table, index, **{"account": ACCOUNT} | place))


def answered(explain, text, *arguments, status=0, **changes):
    result = explain(text, "--format", "json", *arguments, **changes)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def test_it_diagnoses_exactly_the_named_table_in_its_region(explain):
    got = answered(explain, error(SMALL_INDEX, "carts", "by-state"), "--region", "us-east-1")
    (incident,) = got["incidents"]
    assert (incident["region"], incident["table"], incident["index"]) == ("eu-west-2", "carts", "by-state")
    assert (got["throttled"], got["complete"], got["warnings"]) == (True, True, [])
    assert got["fitting_incidents"] == [incident["id"]]


def test_without_a_reason_the_incident_that_fits_comes_first(explain):
    got = answered(explain, CAP_MESSAGE)
    assert [incident["table"] for incident in got["incidents"]] == ["events", "stock"]
    assert got["fitting_incidents"] == [got["incidents"][0]["id"]]
    assert "nothing in the metrics fits" in answered(explain, CAP_MESSAGE, "--table", "stock")["warnings"][0]


@pytest.mark.parametrize(
    ("text", "warning", "status"),
    [
        (error(HOT, "stock"), "mainly show TableWriteProvisionedThroughputExceeded", 0),
        ("2021-05-06T07:08:09Z " + error(SMALL_INDEX, "carts", "by-state"), "dated 2021-05-06, outside the window", 0),
        (error(HOT, "quiet"), "no such throttling in the window", 0),
        (error(SMALL_INDEX, "carts", "by-state") + error(HOT, "carts", account=OTHER), f"from account {OTHER}", 3),
    ],
)
def test_a_mismatch_reaches_the_report(explain, text, warning, status):
    got = answered(explain, text, status=status)
    assert warning in got["warnings"][0]
    assert warning in Path(got["report"]).read_text()


def test_a_missing_table_is_a_gap_and_hides_no_other(explain):
    got = answered(explain, error(HOT, "gone") + error(SMALL_INDEX, "carts", "by-state"), status=3)
    assert ([gap["table"] for gap in got["gaps"]], got["incidents"][0]["table"]) == (["gone"], "carts")
    assert "No table matches" in answered(explain, error(HOT, "gone"), status=3)["warnings"][0]


def test_a_mistyped_table_is_bad_usage(explain):
    result = explain(CAP_MESSAGE, "--table", "evnts")
    assert (result.exit_code, "Did you mean events?" in result.stderr) == (2, True)


def test_without_credentials_it_still_explains(explain):
    got = answered(explain, error(HOT, "carts"), status=3, AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None)
    assert (got["complete"], got["reasons"][0]["metric"]) == (False, "WriteKeyRangeThroughputThrottleEvents")
    assert "No AWS credentials" in got["gaps"][0]["why"]


@pytest.mark.parametrize(
    ("text", "arguments"), [(error(HOT, "carts"), ["--offline"]), (f"{CODE}: Rate exceeded for shard 3", [])]
)
def test_offline_and_near_misses_ask_aws_nothing(explain, account, text, arguments):
    before = account[0].calls.total()
    assert explain(text, *arguments).exit_code == 0
    assert (account[0].calls.total(), list(Path().iterdir())) == (before, [])


@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_the_answer_has_the_metric_and_no_line_of_the_log(explain, form):
    text = f"user=secret@example.com {error(CAPPED, 'events', region='us-east-1')}"
    offline, live = explain(text, "--offline", "--format", form), explain(text, "--format", form)
    assert "WriteMaxOnDemandThroughputThrottleEvents" in offline.stdout
    assert "aws dynamodb update-table" in live.stdout
    assert "secret" not in offline.output + live.output + next(Path("reports").glob("*.html")).read_text()


def test_files_gzip_and_standard_input_add_up(explain):
    text = error(HOT, "carts")
    Path("a.log").write_text(text)
    Path("a.log.1").write_bytes(gzip.compress(text.encode()))
    assert answered(explain, text, "--offline", "a.log", "a.log.1", "-")["reasons"][0]["count"] == 3


@pytest.mark.parametrize(
    ("content", "argument", "cause"),
    [
        (b" \r\n", "-", "The input is empty"),
        (gzip.compress(b"text" * 99, mtime=0)[:-9], "-", "unfinished gzip"),
        (b"PK\x03\x04rest", "-", "Unpack it"),
        (b"", "absent.log", "Cannot read absent.log"),
        (b"", ".", "Cannot read ."),
        (b"", f"failed: {CODE}", "on standard input"),
    ],
)
def test_unusable_input_is_one_line(explain, content, argument, cause):
    result = explain(content, argument)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert cause in result.stderr


def test_a_reason_that_the_tables_mode_rules_out_is_a_warning(explain):
    warnings = answered(explain, error(CAPPED, "quiet"))["warnings"]
    assert "quiet is provisioned today" in warnings[0]


@pytest.mark.parametrize(
    ("hours_ago", "zone", "stamp"),
    [(5, 0, "%Y-%m-%dT%H:%M:%SZ"), (5, 9, "%Y-%m-%d %H:%M:%S,123"), (5, -8, "%b %d %H:%M:%S"), (70, 0, "%FT%TZ")],
)
def test_an_older_error_is_looked_up_when_it_happened(hours_ago, zone, stamp):
    surges = (Surge(400, -60 * hours_ago - 10, -60 * hours_ago + 10),)
    logged = time.strftime(stamp, time.gmtime(NOW + 3600 * (zone - hours_ago)))
    with signed_in([TableSpec("events", write=LaneSpec(100, surges, maximum=250), on_demand=True)]) as session:
        explanation = api.explain(f"{logged} ERROR {error(CAPPED, 'events', region='us-east-1')}", session=session)
    assert (len(explanation.fitting_incidents), explanation.warnings, explanation.verdict) == (1, [], "ended")


def test_an_incident_at_another_time_does_not_explain_the_error(explain):
    logged = time.strftime("%FT%TZ", time.gmtime(time.time() - 4 * 3600))
    got = answered(explain, f"{logged} {error(CAPPED, 'events', region='us-east-1')}")
    assert (len(got["incidents"]), got["fitting_incidents"]) == (1, [])
    assert "no such throttling at that time" in got["warnings"][0]


def test_standard_input_is_left_open():
    result = run_installed("explain", "--offline", "-", "-", input="ProvisionedThroughputExceededException")
    assert (result.returncode, result.stderr) == (0, "")


def alarm(metric, namespace="AWS/DynamoDB", account=ACCOUNT, **dimensions):
    trigger = {"Namespace": namespace, "MetricName": metric, "Dimensions": dimensions}
    return json.dumps({"AlarmName": "a", "AWSAccountId": account, "NewStateValue": "ALARM", "Trigger": trigger})


@pytest.mark.parametrize(
    "text",
    [
        error(CAPPED, "events", region="us-east-1", account=OTHER),
        f"{CAP_MESSAGE} on {arn('events', region='us-east-1', account=OTHER)}",
        alarm("WriteThrottleEvents", account=OTHER, TableName="events"),
        f"{CAP_MESSAGE}\nresource: {arn('events', region='us-east-1', account=OTHER)}",
        f"arn:aws:lambda:us-east-1:{OTHER}:function:save failed on table events: {CAP_MESSAGE}",
        json.dumps({"errorMessage": CAP_MESSAGE, "tableName": "events", "recipientAccountId": OTHER}),
        alarm("WriteThrottleEvents", account=OTHER),
        alarm("refused", "Shop", account=OTHER, table="events"),
    ],
)
def test_another_account_s_text_gets_no_diagnosis_of_a_table_of_the_same_name(explain, text):
    got = answered(explain, text, status=3)
    assert (got["incidents"], [(gap["kind"], gap["account"]) for gap in got["gaps"]]) == (
        [],
        [("named-account", OTHER)],
    )
    assert f"Sign in to account {OTHER}" in explain(text).stdout.replace("\n         ", " ")


@pytest.mark.parametrize(
    "foreign",
    [
        error(CAPPED, "events", region="us-east-1", account=OTHER),
        alarm("WriteThrottleEvents", account=OTHER, TableName="events"),
    ],
)
def test_of_two_accounts_only_the_one_that_is_signed_in_to_is_diagnosed(explain, foreign):
    got = answered(explain, f"{foreign}\n{alarm('WriteThrottleEvents', TableName='stock')}", status=3)
    assert [incident["table"] for incident in got["incidents"]] == ["stock"]
    assert [OTHER in warning for warning in got["warnings"]] == [True]


@pytest.mark.parametrize(("region", "partition"), [("cn-north-1", "aws-cn"), ("us-gov-west-1", "aws-us-gov")])
def test_a_missing_table_is_named_in_its_own_partition(region, partition):
    with signed_in(Cloud(NOW, [TableSpec("carts")], region=region)) as session:
        (warning,) = api.explain(error(HOT, "gone", region=region, partition=partition), session=session).warnings
        (without_region,) = api.explain(alarm("WriteThrottleEvents", TableName="gone"), session=session).warnings
    assert f"arn:{partition}:dynamodb:{region}:" in warning and "--profile" not in warning
    assert "No table matches 'gone'" in without_region and "--profile" not in without_region


def test_a_caller_in_another_account_may_use_a_table_of_this_one(explain):
    text = f"arn:aws:lambda:us-east-1:{OTHER}:function:save as arn:aws:iam::{ACCOUNT}:role/writer: {CAP_MESSAGE}"
    assert answered(explain, text)["incidents"][0]["table"] == "events"


@pytest.mark.parametrize("table", ["events", "stock"])
@pytest.mark.parametrize(
    "text",
    [
        f"save failed: {CODE} - Table: NAME.",
        "WARN DynamoDB throttled a write to the NAME table",
        "ERROR could not save to NAME: PutItem timed out",
        "job=import target=NAME\nDynamoDB throttled us",
        buried("ERROR could not save to NAME: PutItem timed out"),
        alarm("refused", "Shop", DynamoTable="NAME"),
    ],
    ids=range(6),
)
def test_a_table_that_is_named_in_passing_comes_first_and_hides_no_other(explain, text, table):
    got = answered(explain, text.replace("NAME", table))
    assert (got["incidents"][0]["table"], got["problems"][0]["table"], len(got["incidents"])) == (table, table, 2)


def test_the_window_begins_early_enough_for_an_error_that_was_logged_late():
    logged = time.strftime("%FT%TZ", time.gmtime(NOW - 300 * 60))
    table = TableSpec("events", write=LaneSpec(100, (Surge(400, -320, -305),), maximum=250), on_demand=True)
    with signed_in([table]) as session:
        explanation = api.explain(f"{logged} ERROR {error(CAPPED, 'events', region='us-east-1')}", session=session)
    assert (len(explanation.fitting_incidents), explanation.warnings) == (1, [])


def test_a_fix_for_a_table_that_the_text_does_not_name_comes_with_a_word_of_doubt(explain):
    assert "The text does not name events." in explain(f"{CAP_MESSAGE} table=sessions").stdout
    assert "does not name" not in explain(f"{CAP_MESSAGE} table=events").stdout
