"""Which tables get their weeks read, and what is then in the snapshot."""

from dataclasses import replace
from pathlib import Path

import pytest

import ddbdiag
from ddbdiag.analysis.weeks import weeks_of
from ddbdiag.collect import reader, stakes
from ddbdiag.model import snapshot_file
from ddbdiag.model.lane_setup import setups_of
from ddbdiag.model.place import Lane
from tests.diagnose.test_no_false_all_clear import each_result, failed
from tests.simulator import DAY, ChangeSpec, Cloud, IndexSpec, LaneSpec, Surge, TableSpec, simulate, with_writes
from tests.support import NOW, audit_of, aws_cli, diagnosis_of, signed_in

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


@pytest.mark.parametrize("days_ago", [9, 20])
def test_an_audit_does_not_clear_a_table_that_throttled_before_its_window(days_ago):
    month_end = Surge(900, -days_ago * DAY, -days_ago * DAY + 120, ramp=30)
    table = TableSpec("orders", write=LaneSpec(150, (month_end,), capacity=300))
    outcome = audit_of([table], tables=["orders"])
    risk = outcome.risks[0]
    assert (outcome.verdict, risk.cause) == ("at-risk", "earlier-peak") and f"{days_ago} days ago" in risk.headline
    drawn = max(filter(None, risk.chart.panels[0].traces[0].values))
    assert f"reached {drawn:,.0f} write units" in risk.headline and risk.peak_utilization > 1
    with aws_cli(Cloud(NOW)) as send:
        writes = send(risk.remedies[1].commands)
    again = table.with_lane(None, "write", surges=(replace(month_end, start=-150, end=-30),))
    assert risk.remedies[0].is_question and simulate(with_writes(again, writes, NOW - 86400)).throttle_events == 0


def test_a_fix_does_not_vouch_for_an_earlier_peak_that_it_would_meet_unready():
    writes = LaneSpec(150, (Surge(900, -20 * DAY, -20 * DAY + 120),), capacity=2000)
    table = TableSpec("orders", write=writes, changes=(ChangeSpec(-16 * DAY, capacity=300),))
    fix = audit_of([table], tables=["orders"]).risks[0].remedies[1]
    assert fix.replay.works is None and "An earlier peak of 1," in fix.replay.text


def test_an_earlier_peak_that_fits_is_no_risk():
    table = TableSpec("orders", write=LaneSpec(150, (Surge(100, -9 * DAY, -9 * DAY + 120),), capacity=300))
    assert audit_of([table], tables=["orders"]).verdict != "at-risk"


def test_the_notes_say_how_much_history_there_was():
    old = TableSpec("old", write=LaneSpec(60, capacity=100))
    tables = [old, replace(old, name="new", created=-2 * DAY)]
    unnamed, named = (" ".join(audit_of(tables, tables=names).notes) for names in ([], ["old"]))
    assert "rest on 7 days" in unnamed and "Less traffic is known of new," in unnamed
    assert "rest on 7 days" not in named and "over two weeks ago shows only" in named


def test_a_table_that_throttles_is_given_its_cause_and_said_to_go_on():
    (risk,) = audit_of([TableSpec("orders", write=LaneSpec(40, (Surge(300, -90, 30),), capacity=100))]).risks
    assert risk.title == "It has throttled (too little capacity)"
    assert "allows 100 write units" in risk.headline and "It goes on" in risk.headline


def test_an_audit_warns_as_the_diagnosis_does_when_an_index_holds_its_table_back():
    index = IndexSpec("by-day", write=LaneSpec(capacity=100))
    table = TableSpec("orders", write=LaneSpec(40, (Surge(300, -120, -40),), capacity=900), indexes=(index,))
    risk, (incident,) = audit_of([table]).risks[0], diagnosis_of([table]).incidents
    assert risk.avoid == incident.avoid and "because of index by-day" in risk.headline


def test_a_load_that_has_just_begun_is_priced_as_if_it_lasted():
    (risk,) = audit_of([TableSpec("orders", write=LaneSpec(20, (Surge(900, -60, 60),), capacity=100))]).risks
    (switch,) = (remedy for remedy in risk.remedies if remedy.id == "switch-to-on-demand")
    assert "If the present traffic lasts, it costs $1," in switch.cost.text
