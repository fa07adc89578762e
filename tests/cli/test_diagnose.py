import gzip
import json
import os
import signal
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import boto3
import pytest
from moto.server import ThreadedMotoServer

from ddbdiag.model import snapshot, snapshot_file
from tests.loopback import serve
from tests.simulator import Cloud, LaneSpec, Surge, TableSpec
from tests.support import ddbdiag, drawn, invoke, refusing

DATA = Path(__file__).parents[1] / "data"
HOT = TableSpec("orders", write=LaneSpec(50, (Surge(1800, -40, kind="hot"),)), on_demand=True, insights=True)


@pytest.fixture
def cloud(monkeypatch):
    cloud = Cloud(time.time(), [HOT, drawn("index_too_small").table])
    with serve(cloud) as environment:
        monkeypatch.setenv("AWS_ENDPOINT_URL", environment["AWS_ENDPOINT_URL"])
        yield cloud


def saved(pattern):
    return sorted(Path("reports").glob(pattern))


def test_the_installed_command_diagnoses_real_tables_and_metrics_in_moto(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        for name in ("orders", "users"):
            boto3.client("dynamodb").create_table(
                TableName=name,
                KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
                AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
                ProvisionedThroughput={"ReadCapacityUnits": 7, "WriteCapacityUnits": 10},
            )
        now = datetime.now(UTC).replace(second=0, microsecond=0)
        each_minute = {"ConsumedWriteCapacityUnits": 600, "WriteThrottleEvents": 2400}
        each_minute["WriteProvisionedThroughputThrottleEvents"] = 2400
        points = [
            {
                "MetricName": metric,
                "Dimensions": [{"Name": "TableName", "Value": "orders"}],
                "Timestamp": now - timedelta(minutes=ago),
                "Value": value,
            }
            for metric, value in each_minute.items()
            for ago in range(2, 42)
        ]
        boto3.client("cloudwatch").put_metric_data(Namespace="AWS/DynamoDB", MetricData=points)
        result = ddbdiag("diagnose", "--since", "1h", "--format", "json")
    finally:
        server.stop()
    (incident,) = json.loads(result.stdout)["incidents"]
    assert result.returncode == 0 and result.stderr.startswith("Report: ")
    assert (incident["table"], incident["cause"], incident["throttle_events"]) == (
        "orders",
        "under-provisioned",
        96_000,
    )
    assert "today's value is assumed" in " ".join(incident["evidence"])
    assert "ReadCapacityUnits=7,WriteCapacityUnits=" in incident["remedies"][0]["commands"][0]


def test_writes_the_page_its_json_and_a_snapshot_that_gives_the_same_diagnosis(cloud):
    result = invoke("diagnose")
    (page,), (document,), (kept,) = saved("*.html"), saved("*.json"), saved("*.snapshot.json.gz")
    assert result.exit_code == 0 and result.stdout.splitlines()[-1] == f"Report: {page}" and not result.stderr
    cloud.calls.clear()
    again = json.loads(invoke("diagnose", "--from-snapshot", kept, "--format", "JSON").stdout)
    assert again["report"] != str(page) and not cloud.calls
    assert again | {"report": str(page)} == json.loads(document.read_text())


def test_key_values_appear_only_when_asked_for(cloud):
    shown = json.loads(invoke("diagnose", "--show-keys", "--format", "json", "--out", "shown").stdout)
    key = next(it for it in shown["incidents"] if it["table"] == "orders")["hot_keys"]["keys"][0]["value"]
    printed = invoke("diagnose").output + invoke("diagnose", "--from-snapshot", next(Path("shown").glob("*.gz"))).output
    files = [gzip.decompress(it.read_bytes()) if it.suffix == ".gz" else it.read_bytes() for it in saved("*")]
    assert len(key) > 5 and key not in printed and not any(key.encode() in content for content in files)


def test_exit_status(cloud):
    assert invoke("diagnose", "--fail-on", "Critical").exit_code == 4

    cloud.hook = refusing("ListMetrics")
    assert invoke("diagnose").exit_code == 3
    assert invoke("diagnose", "--fail-on", "warning").exit_code == 4


def test_a_window_inside_cloudwatchs_delay_still_sees_the_throttling(cloud):
    assert invoke("diagnose", "--since", "1m", "--table", "orders", "--fail-on", "info").exit_code == 4


def test_an_audit_stops_first_on_its_own_larger_bill(cloud):
    result = invoke("audit", "--max-cost", "0.0001")  # six lanes: a sweep reads six series, an audit twelve
    assert result.exit_code == 1 and "would cost at least" in result.stderr and cloud.billed_metrics == 0


def test_an_empty_region_says_so(cloud):
    result = invoke("diagnose", "--region", " EU-West-1")
    assert result.exit_code == 0 and "No tables in 111122223333 eu-west-1" in result.stdout


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--profile", "nobody"], 1, "profile (nobody) could not be found"),
        (["--table", "order"], 2, "Did you mean orders?"),
        (["--table", "orders", "--exclude", "ord*"], 2, "leaves no table"),
        (["--out", "~no-such-user/x"], 2, "no home folder"),
        (["--out", "caf\udce9"], 2, "UTF-8"),
        (["--out", "s3://pages"], 2, "--publish"),
        (["--from-snapshot", "backwards.gz"], 1, "backwards"),
        (["--table", ""], 2, "empty"),
        (["--region", "Ireland"], 2, "not a Region"),
        (["--role-arn", "ddbdiag"], 2, "not a role ARN"),
        (["--since", "3"], 2, "number and a unit"),
        (["--since", "500d"], 2, "455 days"),
        (["--start", "2999-01-01"], 2, "future"),
        (["--start", "2026-12-02", "--end", "2026-12-01"], 2, "backwards"),
        (["--start", "01/02/2027"], 2, "year first"),
        (["--since", "1h", "--start", "2026-12-02"], 2, "not both"),
        (["--timezone", "Europe/Pariss"], 2, "Europe/Paris"),
        (["--max-cost", "-1"], 2, "--max-cost"),
        (["--out", "file/reports"], 1, "Cannot write"),
        (["--from-snapshot", "file"], 1, "damaged"),
        (["--from-snapshot", "cut.gz"], 1, "damaged"),
        (["--from-snapshot", "newer.gz"], 1, "newer ddbdiag"),
        (["--from-snapshot", "huge.gz"], 1, "unpacks to over"),
        (["--from-snapshot", "absent"], 1, "No such file"),
        (["--from-snapshot", "file", "--since", "1h"], 2, "its own"),
        (["--config", "absent.toml"], 2, "absent.toml"),
    ],
)
def test_bad_input_gets_one_clear_line(cloud, monkeypatch, words, status, said):
    monkeypatch.setattr(snapshot_file, "MAX_UNPACKED_BYTES", 2**20)
    Path("file").write_text("text")
    Path("cut.gz").write_bytes((DATA / "format-1.snapshot.json.gz").read_bytes()[:900])
    Path("newer.gz").write_bytes(gzip.compress(b'{"format_version": 99, "places": 7}'))
    Path("backwards.gz").write_bytes(snapshot_file.pack(snapshot.Snapshot(taken_at=900, start=600, end=60)))
    Path("huge.gz").write_bytes(gzip.compress(b" " * 2**21))
    result = invoke("diagnose", *words)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (status, "", 1)
    assert said in result.stderr and not Path("reports").exists()


@pytest.mark.parametrize(
    ("unset", "said"),
    [(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "No AWS credentials"), (("AWS_DEFAULT_REGION",), "No Region")],
)
def test_missing_set_up_gets_one_clear_line(cloud, monkeypatch, unset, said):
    for name in unset:
        monkeypatch.delenv(name)
    result = invoke("diagnose")
    assert result.exit_code == 1 and said in result.stderr and len(result.stderr.splitlines()) == 1


def test_ctrl_c_ends_it_at_once_and_leaves_no_file(cloud):
    reached, release = threading.Event(), threading.Event()
    cloud.hook = lambda call, answer: (call.name == "GetMetricData" and (reached.set(), release.wait(30)), answer())[1]
    process = subprocess.Popen(
        [Path(sys.executable).with_name("ddbdiag"), "diagnose"], stderr=subprocess.PIPE, text=True
    )
    assert reached.wait(30)
    process.send_signal(signal.SIGINT)
    said = process.communicate(timeout=10)[1]
    release.set()
    assert (process.returncode, said) == (130, "Interrupted.\n") and not Path("reports").exists()


def test_a_closed_pipe_is_quiet_and_the_report_is_still_written():
    reader, writer = os.pipe()
    os.close(reader)
    command = [Path(sys.executable).with_name("ddbdiag"), "demo"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)
    assert not result.stderr and saved("*.html")


def test_a_closed_standard_output_is_refused():
    result = ddbdiag("demo", preexec_fn=lambda: os.close(1))
    assert (result.returncode, "Standard output is closed" in result.stderr, saved("*")) == (1, True, [])


def test_the_demo_needs_no_credentials_and_ignores_the_users_own():
    environment = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"]}
    result = ddbdiag("demo", env=environment | {"AWS_PROFILE": "nobody", "TZ": "Pacific/Chatham", "LANG": "C"})
    assert result.returncode == 0 and "Simulated" in result.stdout and "by-status" in result.stdout


def test_help_is_light_and_every_command_has_an_example():
    script = "import sys; from ddbdiag import cli; cli.ddbdiag(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "boto3", "botocore", "jinja2", "rich", "apprise"} & set(loaded)
    from ddbdiag.cli import COMMANDS

    for words in [*([name] for name in COMMANDS), *(["rules", name] for name in ("list", "show", "check"))]:
        assert "Example" in invoke(*words, "--help").stdout, words


def test_shell_completion():
    typed = {"_DDBDIAG_COMPLETE": "bash_complete", "COMP_WORDS": "ddbdiag diagnose --fail-on c", "COMP_CWORD": "3"}
    assert ddbdiag(env=os.environ | typed).stdout == "plain,critical\n"
