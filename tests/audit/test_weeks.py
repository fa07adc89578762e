"""Which tables get their weeks read, and what is then in the snapshot."""

from pathlib import Path

import pytest

import ddbdiag
from ddbdiag.analysis.weeks import weeks_of
from ddbdiag.collect import reader, stakes
from ddbdiag.model import snapshot_file
from ddbdiag.model.lane_setup import setups_of
from ddbdiag.model.place import Lane
from tests.diagnose.test_no_false_all_clear import each_result, failed
from tests.simulator import DAY, Cloud, LaneSpec, Surge, TableSpec
from tests.support import NOW, audit_of, diagnosis_of, signed_in

WRITES = Lane(None, "write")
NIGHTLY = TableSpec("nightly", write=LaneSpec(40, (Surge(300, -100, -80, repeats=12, every=DAY),), capacity=100))
ONCE = TableSpec("once", write=LaneSpec(40, (Surge(300, -100, -80),), capacity=100))


def writes_in(folder):
    snapshot = snapshot_file.load(max(Path(folder).rglob("*.gz")))
    (observed,) = snapshot.observed
    return {table.name: setups_of(observed, table, snapshot.taken_at)[WRITES] for table in observed.tables}


def with_minutes(folder):
    return {name for name, setup in writes_in(folder).items() if setup.use and setup.use.minutes}


def test_a_diagnosis_and_an_audit_hold_the_same_fortnight():
    diagnosis_of([NIGHTLY], out="diagnosis")
    audit_of([NIGHTLY], out="audit")
    short, long = (writes_in(folder)["nightly"].use for folder in ("diagnosis", "audit"))
    for field in ("minutes", "throttles"):
        points = [[point for piece in getattr(use, field) for point in piece.points()] for use in (short, long)]
        assert points[0] == points[1] == sorted(dict(points[0]).items())
    assert short.five_weeks == long.five_weeks and sum(piece.end - piece.start for piece in short.minutes) >= 14 * 86400
    assert len({(at - NOW + 7200) // 86400 for piece in short.throttles for at, _ in piece.points()}) > 10


@pytest.mark.parametrize(("settings", "read"), [({}, {"nightly"}), ({"tables": ["once"]}, {"once"})])
def test_a_diagnosis_reads_the_fortnight_of_what_recurs_or_is_named(settings, read):
    diagnosis_of([NIGHTLY, ONCE], out="out", **settings)
    assert with_minutes("out") == read


def test_a_wide_outage_reads_no_fortnight(monkeypatch):
    monkeypatch.setattr(stakes, "WIDE_OUTAGE_TABLES", 1)
    diagnosis_of([NIGHTLY, ONCE], out="out")
    assert not with_minutes("out")


def test_cron_reads_the_fortnight_once_for_an_incident():
    cloud = Cloud(
        NOW, [TableSpec("orders", write=LaneSpec(40, (Surge(300, -20, 60, repeats=3, every=DAY),), capacity=100))]
    )
    slots = []
    for _ in range(2):
        with signed_in(cloud) as session:
            ddbdiag.cron_pass(session=session, out="out")
        slots.append(cloud.slots - sum(slots))
        cloud.advance(5)
    assert slots[0] > 14 * DAY > slots[1]


def test_an_audit_spends_its_allowance_on_the_most_at_stake(monkeypatch):
    monkeypatch.setattr(reader, "MAX_FORTNIGHTS", 3)
    tables = [
        TableSpec("healthy", write=LaneSpec(60, capacity=100)),
        TableSpec("dear", write=LaneSpec(60, capacity=5000)),
        TableSpec("less-dear", write=LaneSpec(60, capacity=900)),
        TableSpec("close", write=LaneSpec(90, capacity=100)),
        TableSpec("small", write=LaneSpec(1, capacity=900)),
        ONCE,
    ]
    audit_of(tables, out="out")
    assert with_minutes("out") == {"once", "close", "dear"}
    assert {name for name, setup in writes_in("out").items() if weeks_of(setup)} == {"once", "close", "dear", "small"}


def test_tables_that_were_judged_as_they_arrived_get_the_answer_that_the_snapshot_gives():
    live = audit_of([NIGHTLY, TableSpec("dear", write=LaneSpec(60, capacity=5000))], out="out")
    saved = ddbdiag.audit(from_snapshot=max(Path("out").glob("*.gz")))
    assert len(live.risks) == 2 and (live.risks, live.resources) == (saved.risks, saved.resources)


def test_five_weeks_show_a_short_peak_at_month_end():
    at = -27 * DAY
    audit_of([TableSpec("orders", write=LaneSpec(20, (Surge(700, at, at + 15),), capacity=1000))], out="out")
    weeks = weeks_of(writes_in("out")["orders"])
    assert (
        weeks.peak == pytest.approx(720, rel=0.05) and abs(weeks.peak_at - (NOW + 60 * at)) < 900 and weeks.days >= 35
    )


def test_minutes_that_do_not_add_up_to_the_hours_are_not_kept():
    cloud, hide = Cloud(NOW, [NIGHTLY]), each_result(failed("Complete"), "'Period': 60,")

    def hook(call, answer):
        reply = answer()
        if call.name == "GetMetricData" and call.params["StartTime"] < NOW - 13 * 86400:
            hide(call, reply, 0)
        return reply

    cloud.hook = hook
    assert diagnosis_of(cloud, out="out").incidents and not weeks_of(writes_in("out")["nightly"])


def test_read_metrics_gives_the_weeks_and_the_health_and_counts_no_minute_twice():
    diagnosis_of([NIGHTLY], out="out", tables=["nightly"])
    use, frame = writes_in("out")["nightly"].use, ddbdiag.read_metrics(max(Path("out").glob("*.gz")))
    sums = frame[frame.statistic == "Sum"].groupby("metric").value.sum()
    assert sums["ConsumedWriteCapacityUnits"] == pytest.approx(use.five_weeks.total, rel=0.001)
    assert sums["WriteThrottleEvents"] == pytest.approx(sum(piece.total for piece in use.throttles))
    assert "Average" in set(frame[frame.metric == "SuccessfulRequestLatency"].statistic)
