"""The drill's creation, load and clean-up on moto, and its verdicts on the simulator."""

import os
import signal
import sys
from pathlib import Path

import boto3
import msgspec
import pytest
from click.testing import CliRunner
from moto.moto_api._internal.models import moto_api_backend
from moto.server import ThreadedMotoServer

from tests.simulator import Cloud, IndexSpec, LaneSpec, Surge, TableSpec, simulate, with_writes
from tests.support import NOW, aws_cli, diagnosis_of
from tools.drill import __main__ as command
from tools.drill import run, tables, verdicts
from tools.drill.cases import CASES, INDEX, Timetable, most_usd

QUICK = Timetable(0.4, 0.2, 0, 0, 0, 0.5, 30, 0.01)
CAPACITY, HELD_BACK, _, HOT = CASES
ARN = "arn:aws:dynamodb:us-east-1:111122223333:table/"
UPDATE = f"dynamodb update-table --table-name {ARN}own"


@pytest.fixture
def dynamodb(monkeypatch):
    moto_api_backend.reset()
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(command, "TIMETABLE", QUICK)
    monkeypatch.setattr(run, "MAX_DIAGNOSES", 2)
    client = boto3.client("dynamodb")
    client.create_table(TableName="ddbdiag-drill-of-my-own", **CAPACITY.definition())
    tables.create(client, "orders", CAPACITY, "1234")
    yield client
    assert {"ddbdiag-drill-of-my-own", "orders"} <= set(client.list_tables()["TableNames"])
    server.stop()


def drill(*words, answer="y\n"):
    return CliRunner().invoke(command.main, words, input=answer, catch_exceptions=False)


def count(dynamodb):
    return len(dynamodb.list_tables()["TableNames"]) - 2


def test_the_whole_drill_costs_under_a_dollar():
    assert 0.45 < most_usd(Timetable()) < 1


def test_nothing_is_created_unless_the_user_agrees(dynamodb, monkeypatch):
    monkeypatch.setattr(tables, "create", lambda *_: pytest.fail("created"))
    result = drill(answer="\n")
    assert result.exit_code == 1 and "Account 123456789012" in result.output and "at most $0." in result.output


def test_tables_that_never_throttle_fail_the_drill_and_are_removed(dynamodb):
    result = drill()
    assert (result.exit_code, result.output.count("no incident"), count(dynamodb)) == (1, 4, 0)
    assert len(list(Path("reports/drill").glob("*/*/*.snapshot.json.gz"))) == 1


def test_a_fix_goes_through_the_aws_cli_and_is_tried(dynamodb, monkeypatch):
    capacities = []

    def diagnose(self, _folder):
        name = self.names[CAPACITY]
        capacities.append(dynamodb.describe_table(TableName=name)["Table"]["ProvisionedThroughput"])
        fix = f"aws dynamodb update-table --table-name {ARN.replace('111122223333', '123456789012')}{name} "
        fix += "--provisioned-throughput ReadCapacityUnits=1,WriteCapacityUnits=20 --region us-east-1"
        remedies = [{"title": "Raise it", "commands": [fix]}]
        return {CAPACITY: {"cause": CAPACITY.cause, "index": None, "factors": [], "remedies": remedies}}

    monkeypatch.setattr(run.Drill, "_diagnose", diagnose)
    assert "afterwards" in drill().output and [one["WriteCapacityUnits"] for one in capacities] == [5, 20]


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_tables_are_removed_after_ctrl_c_or_a_failure(dynamodb, monkeypatch, error):
    def stop(*_):
        assert count(dynamodb) == len(CASES)
        raise error

    def remove(*arguments, real=run.remove):
        assert signal.getsignal(signal.SIGHUP) == signal.getsignal(signal.SIGINT) == signal.SIG_IGN
        return real(*arguments)

    monkeypatch.setattr(tables.Load, "start", stop)
    monkeypatch.setattr(run, "remove", remove)
    assert (drill().exit_code, count(dynamodb)) == (1, 0)


def test_clean_removes_only_what_a_run_left(dynamodb):
    tables.create(dynamodb, "ddbdiag-drill-1234-index", HELD_BACK, "1234")
    assert (drill("--clean", answer="n\n").exit_code, count(dynamodb)) == (1, 1)
    assert (drill("--clean").exit_code, count(dynamodb)) == (0, 0)


def test_a_load_stops_at_its_budget_and_keeps_items_within_their_size(dynamodb):
    tables.create(dynamodb, "hot", HOT, "1234")
    load = tables.Load(dynamodb, "hot", HOT, max_requests=3)
    load.fill()
    load.start(1, 60)
    load._threads[0].join()
    item = dynamodb.get_item(TableName="hot", Key={"pk": {"S": "key-0"}})["Item"]
    assert load.take_outcomes() == ["served"] * 3 and item["updates"] == {"N": "3"}
    assert HOT.item_units - 1 < len(str(item)) / 1024 < HOT.item_units


def simulated(case):
    """The case's table as the drill leaves it when ddbdiag first looks."""
    timetable = Timetable()
    hot_until = -round(timetable.publishing / 60)
    began, units = hot_until - round(timetable.overload / 60), case.requests_a_second * case.item_units
    surge = (
        Surge(units, hot_until - round(timetable.hot_key / 60), hot_until, "hot")
        if case.hot_key
        else Surge(units, began)
    )
    write = LaneSpec(0, (surge,), case.capacity, case.maximum, units=case.item_units, api="UpdateItem")
    reads = LaneSpec(capacity=case.capacity and 1)
    indexes = (IndexSpec(INDEX, reads, LaneSpec(capacity=case.index_capacity)),) if case.index_name else ()
    return TableSpec(case.name, reads, write, not case.capacity, indexes, attempts=1, created=began - 1)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_on_the_simulator_each_cause_is_right_and_the_first_fix_is_allowed_and_works(case):
    table = simulated(case)
    cloud = Cloud(NOW, [table])
    diagnosis = msgspec.json.decode(msgspec.json.encode(diagnosis_of(cloud, (-120, 0), tables=[case.name])))
    incident = verdicts.worst_incident(diagnosis, case.name)
    assert diagnosis["complete"] and diagnosis["usage"]["cost_usd"] < 0.0025
    assert [other for other in CASES if verdicts.cause_row(other, incident).passed] == [case]
    assert verdicts.capacity_advice_row(case, incident).passed == case.hot_key
    if not case.hot_key:
        commands = verdicts.first_fix(incident)["commands"]
        assert verdicts.checked_calls(commands, ARN + case.name)
        with aws_cli(cloud) as send:
            assert simulate(with_writes(table, send(commands), NOW)).throttle_events == 0


@pytest.mark.parametrize(
    "words",
    [
        f"dynamodb update-table --table-name {ARN}orders --billing-mode PAY_PER_REQUEST",
        f"dynamodb delete-table --table-name {ARN}own",
        f"{UPDATE} --warm-throughput WriteUnitsPerSecond=8000",
        f"{UPDATE} --provisioned-throughput ReadCapacityUnits=1,WriteCapacityUnits=61",
        f"""{UPDATE} --global-secondary-index-updates '{{"WriteCapacityUnits":900}}'""",
        "application-autoscaling register-scalable-target --resource-id table/own",
    ],
)
def test_a_fix_that_leaves_the_table_or_the_budget_is_refused(words):
    with pytest.raises(verdicts.UnsafeFix):
        verdicts.checked_calls([f"aws {words} --region us-east-1"], f"{ARN}own")


@pytest.mark.parametrize(("served", "throttled", "passed"), [(1800, 0, True), (1700, 100, False), (90, 0, False)])
def test_throttling_has_ended_only_if_the_traffic_was_served(served, throttled, passed):
    assert verdicts.throttling_row(CAPACITY, ["served"] * served + ["throttled"] * throttled, 120).passed == passed
