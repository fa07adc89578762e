import ast
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

import ddbdiag
from tests.loopback import serve
from tests.simulator import Cloud, LaneSpec, Surge, TableSpec
from tests.support import NOW, diagnosis_of, signed_in

DATA = Path(__file__).with_name("data")
THROTTLE = "ThrottlingException: TableWriteProvisionedThroughputExceeded arn:aws:dynamodb:us-east-1:111122223333:table/"
ORDERS = TableSpec("orders", write=LaneSpec(100, (Surge(400, -50),), capacity=150))


def test_it_takes_config_keys_prints_nothing_and_writes_only_where_told(capsys):
    with signed_in([ORDERS, TableSpec("users")]) as session:
        diagnosis = ddbdiag.diagnose(session=session, tables="orders", since="1h")
        assert (diagnosis.verdict, diagnosis.report, list(Path().iterdir())) == ("throttling", None, [])
        assert Path(ddbdiag.audit(session=session, expect="2x", out=Path("saved")).report).exists()
        with pytest.raises(ddbdiag.BadUsage, match="Did you mean regions"):
            ddbdiag.diagnose(session=session, region="us-east-1")
    assert capsys.readouterr() == ("", "")


def test_a_request_can_be_used_again():
    with signed_in([ORDERS, TableSpec("users")]) as session:
        request = ddbdiag.Request(session=session)
        assert ddbdiag.explain(f"{THROTTLE}users", request).verdict == "unconfirmed"
        assert ddbdiag.diagnose(request).verdict == "throttling"


def test_the_metrics_of_a_snapshot_count_every_event_once():
    (incident,) = diagnosis_of([ORDERS], out="saved").incidents
    frame = ddbdiag.read_metrics(next(Path("saved").glob("*.gz")))
    events = frame[(frame.table == "orders") & (frame.metric == "WriteThrottleEvents")]
    assert events.value.sum() == pytest.approx(incident.throttle_events, abs=1)
    assert events[events.value > 0].time.min() == incident.start


def test_runs_in_one_second_keep_their_own_files():
    def judge(_):
        return ddbdiag.diagnose(from_snapshot=DATA / "format-1.snapshot.json.gz", out="saved").report

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(judge, range(3)))) == 3


def test_a_rules_fault_stays_with_its_run():
    Path("mine").mkdir()
    when = "limit == 'maximum' and limit > 3"
    Path("mine/odd.toml").write_text(f"title = 'x'\nexplanation = 'x'\nheadline = 'x'\nwhen = \"{when}\"")
    capped = TableSpec("orders", write=LaneSpec(100, (Surge(400, -50),), maximum=150), on_demand=True)
    assert [diagnosis_of([table], rules="mine").complete for table in (capped, ORDERS)] == [False, True]


def test_naming_a_table_does_not_change_its_remedy():
    cloud = Cloud(NOW, [ORDERS, *(TableSpec(f"large-{n}", write=LaneSpec(capacity=39_900)) for n in range(2))])
    whole, alone = (diagnosis_of(cloud, tables=tables).incidents[0].remedies[0] for tables in ([], ["orders"]))
    assert whole.commands == alone.commands and "quota" in whole.detail


@pytest.mark.parametrize("command", ["diagnose", "cron"])
def test_a_quiet_account_loads_neither_pandas_nor_numpy(command):
    script = f"import sys, ddbdiag; ddbdiag.{command.replace('cron', 'cron_pass')}(out='saved'); print(*sys.modules)"
    with serve(Cloud(time.time(), [TableSpec("orders")])) as environment:
        result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "boto3" in result.stdout.split() and not {"numpy", "pandas"} & set(result.stdout.split())


def test_no_public_class_name_means_two_things():
    trees = (ast.parse(path.read_text()) for path in Path(ddbdiag.__file__).parent.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


def test_arguments_as_a_programmer_would_give_them():
    text = f"{THROTTLE}orders"
    Path("app.log").write_text(text)
    with signed_in([ORDERS, TableSpec("users")]) as session:
        diagnosis = ddbdiag.diagnose("orders", session=session, since=timedelta(hours=2), regions={"us-east-1"})
        assert (diagnosis.verdict, round((diagnosis.end - diagnosis.start) / timedelta(hours=1))) == ("throttling", 2)
    for given in (RuntimeError(text), Path("app.log"), text.split(": "), text.encode()):
        assert ddbdiag.explain(given, offline=True).reasons[0].table == "orders"
