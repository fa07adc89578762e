"""What an earlier release saved opens whole. Those releases wrote the files in data/, from simulated accounts."""

import gzip
import json
import shutil
from pathlib import Path

import msgspec
import pytest

import ddbdiag
from ddbdiag.model import snapshot_file
from tests.simulator import ChangeSpec, LaneSpec, TableSpec
from tests.support import signed_in

DATA = Path(__file__).with_name("data")
DIAGNOSED, AUDITED = DATA / "format-1.snapshot.json.gz", DATA / "format-1-audit.snapshot.json.gz"


def parts(document):
    """Every series, and every other record that holds no record itself, as text."""
    children = document.values() if isinstance(document, dict) else document if isinstance(document, list) else ()
    inner = [part for child in children for part in parts(child)]
    return inner or (
        [str(sorted(pair for pair in document.items() if pair[1] is not None))] if isinstance(document, dict) else []
    )


@pytest.mark.parametrize(
    "path", [DIAGNOSED, AUDITED, DATA / "format-2.snapshot.json.gz", DATA / "format-2-audit.snapshot.json.gz"]
)
def test_no_record_is_lost(path):
    migrated = json.loads(msgspec.json.encode(snapshot_file.load(path, show_keys=True)), parse_int=float)
    assert set(parts(json.loads(gzip.decompress(path.read_bytes()), parse_int=float))) - set(parts(migrated)) == set()


def test_format_2_gives_its_causes_and_risks():
    diagnosis = ddbdiag.diagnose(from_snapshot=DATA / "format-2.snapshot.json.gz")
    assert diagnosis.complete and {incident.table: incident.cause for incident in diagnosis.incidents} == {
        "orders": "capacity-cut",
        "index-hot-key": "hot-partition",
        "own-maximum": "self-imposed-max",
        "scaling-comes-late": "autoscaling-lag",
    }
    audit = ddbdiag.audit(from_snapshot=DATA / "format-2-audit.snapshot.json.gz")
    assert audit.complete and ("orders", "near-capacity") in {(risk.table, risk.cause) for risk in audit.risks}


def test_a_snapshot_saved_with_bad_cloudtrail_records_keeps_the_sound_ones():
    """It holds units of "NaN" and an index whose name is a number."""
    (incident,) = ddbdiag.diagnose(from_snapshot=DATA / "format-2-bad-trail.snapshot.json.gz").incidents
    assert incident.cause == "capacity-cut" and any(event.actor for event in incident.events)


def test_a_state_saved_with_bad_cloudtrail_records_pages_nobody_again():
    Path("out/.ddbdiag").mkdir(parents=True)
    shutil.copy(DATA / "format-2-bad-trail.state.json", "out/.ddbdiag/state.json")
    table = TableSpec("orders", write=LaneSpec(540, capacity=900), changes=(ChangeSpec(-60, capacity=150),))
    with signed_in([table]) as session:
        passed = ddbdiag.cron_pass(session=session, out="out")
    assert passed.diagnosis.incidents and passed.news == []


def test_a_diagnosis_of_format_1_gives_its_causes():
    diagnosis = ddbdiag.diagnose(from_snapshot=DIAGNOSED)
    causes = {incident.table: incident.cause for incident in diagnosis.incidents}
    assert diagnosis.complete and len(causes) == 17 and causes["shopping-carts"] == "autoscaling-lag"


def test_an_audit_of_format_1_gives_its_risks():
    audit = ddbdiag.audit(from_snapshot=AUDITED)
    assert audit.complete and {("inventory", "near-capacity"), ("price-history", "living-on-burst")} < {
        (risk.table, risk.cause) for risk in audit.risks
    }


@pytest.mark.parametrize(("what", "kind"), [("auto scaling", "scaling"), ("words that are no longer used", "minutes")])
def test_a_gap_of_format_1_stays_a_gap(what, kind):
    gap = {"account": None, "region": None, "table": "shopping-carts", "what": what, "why": "it was denied"}
    stored = json.loads(gzip.decompress(DIAGNOSED.read_bytes())) | {"gaps": [gap]}
    Path("old.gz").write_bytes(gzip.compress(json.dumps(stored).encode(), 1))
    diagnosis = ddbdiag.diagnose(from_snapshot="old.gz")
    assert not diagnosis.complete and [(gap.kind, gap.what, gap.why) for gap in diagnosis.gaps] == [
        (kind, what, gap["why"])
    ]
