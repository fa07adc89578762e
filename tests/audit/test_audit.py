from dataclasses import replace
from pathlib import Path

import pytest

from ddbdiag import api
from ddbdiag.collect import stakes
from ddbdiag.simulator.showcases import AT_RISK, HEALTHY
from tests.simulator import Cloud, LaneSpec, ScalingSpec, Surge, TableSpec, showcase_audit, simulate, with_writes
from tests.simulator.spec import extended
from tests.support import NOW, audit_of, aws_cli


@pytest.fixture(scope="module")
def showcase():
    return audit_of(showcase_audit(NOW))


# `load` is a multiple of the usual rate, and the daily peak is about 1.4 of those.
@pytest.mark.parametrize(
    ("name", "rule", "load"),
    [
        ("inventory", "near-capacity", 1.8),
        ("product-catalog", "near-scaling-maximum", 1.9),
        ("payment-events", "near-own-maximum", 1.9),
        ("clickstream", "near-warm-throughput", 1.9),
        ("ad-impressions", "near-quota", 1.8),
        ("price-history", "living-on-burst", 1.7),
        ("orders", "index-write-room", 1.9),
        ("shopping-carts", "index-not-scaled", 3.5),
        ("loyalty-points", "scaling-idle", 3.5),
        ("gift-cards", "scaling-idle", 3.5),
        ("notifications", "scaling-target-high", 2.5),
    ],
)
def test_each_risk_throttles_under_more_load_and_its_remedy_prevents_that(showcase, name, rule, load):
    table = extended(next(table for table in AT_RISK if table.name == name))
    (risk,) = [risk for risk in showcase.risks if risk.table == name and risk.severity != "info"]
    with aws_cli(Cloud(NOW)) as send:
        mended = with_writes(table, send(risk.remedies[0].commands), NOW)

    def events(spec):
        lane = spec.lane(None, risk.operation)
        surges = tuple(replace(surge, rate=surge.rate * load, repeats=0) for surge in lane.surges)
        sudden = rule in ("near-warm-throughput", "scaling-target-high")
        rise = Surge(lane.rate * (load - 1), -150, ramp=0 if sudden else 90)
        return simulate(spec.with_lane(None, risk.operation, daily=0, surges=surges or (rise,))).throttle_events

    assert risk.cause == rule
    assert simulate(table).throttle_events == 0 and events(table) > 1000 and events(mended) == 0


def test_healthy_tables_raise_no_risk_and_waste_gets_a_command(showcase):
    assert not {risk.table for risk in showcase.risks if risk.severity != "info"} & {table.name for table in HEALTHY}
    (waste,) = [risk for risk in showcase.risks if risk.table == "legacy-sessions"]
    assert (waste.cause, waste.severity) == ("over-provisioned", "info") and waste.remedies[0].undo
    assert any("month-end" in note for note in showcase.notes)
    assert [risk.severity for risk in showcase.risks] == sorted(
        (risk.severity for risk in showcase.risks), key=["critical", "warning", "info"].index
    )


@pytest.mark.parametrize("surge", [Surge(85, -5000, -4999), Surge(85, -30, -29, repeats=200, every=60)])
def test_finds_a_peak_of_one_minute_that_hourly_sums_hide(surge):
    outcome = audit_of(Cloud(NOW, [TableSpec("orders", LaneSpec(5, (surge,), capacity=100))]))
    (use,) = [use for use in outcome.resources if use.operation == "read"]
    assert use.peak_utilization == pytest.approx(0.9, abs=0.05) and use.peak_period_seconds == 60
    assert use.typical_utilization < 0.1


@pytest.mark.parametrize(
    ("lane", "cause"),
    [
        # Every sum holds one spike, so only a sample of minutes shows how high they are.
        (LaneSpec(31, (Surge(39, -4636, -4635, repeats=700, every=10),), capacity=100, daily=0.37), "near-capacity"),
        # The highest is barely above the likeliest, but it is the one that decides.
        (LaneSpec(5, (Surge(71, -6205, -6202), Surge(77, -905, -904)), capacity=100), "near-capacity"),
    ],
)
def test_finds_the_highest_of_many_spikes(lane, cause):
    assert [risk.cause for risk in audit_of([TableSpec("orders", write=lane)]).risks if risk.severity != "info"] == [
        cause
    ]


def test_a_daily_swing_is_read_in_a_fifth_of_its_minutes(monkeypatch):
    monkeypatch.setattr(stakes, "LEAST_USD", 1000)  # so that no table is worth its fortnight
    cloud = Cloud(NOW, [TableSpec(f"table-{n}", write=LaneSpec(20, capacity=50, daily=0.4)) for n in range(10)])
    audit_of(cloud)
    assert cloud.slots < 10 * (7 * 1440 / 5 + 3 * 7 * 24)


def test_reads_no_minutes_where_they_cannot_matter():
    cloud = Cloud(
        NOW, [TableSpec(f"table-{n}", LaneSpec(5, daily=0.4), LaneSpec(2), on_demand=True) for n in range(50)]
    )
    outcome = audit_of(cloud)
    assert not outcome.risks and outcome.usage.billed_metrics <= 4 * 50 + 12


def test_a_launch_names_the_first_limit_and_its_commands_carry_it():
    table = TableSpec("orders", LaneSpec(100, capacity=250), LaneSpec(100, scaling=ScalingSpec(50, 4000)))
    cloud = Cloud(NOW, [table])
    assert not audit_of(cloud).risks
    risks = audit_of(cloud, expect=4).risks
    assert [risk.cause for risk in risks] == ["launch-outruns-scaling"]
    assert risks[0].throttles_at == 1.4 and risks[0].severity == "critical"
    with aws_cli(cloud) as send:
        ready = with_writes(table, send([command for risk in risks for command in risk.remedies[0].commands]), NOW)
    assert simulate(replace(table, growth=(-100, 4))).throttle_events > 0
    assert simulate(replace(ready, growth=(-100, 4))).throttle_events == 0


@pytest.mark.parametrize("start", [-3000, -5])
def test_a_table_that_throttled_on_a_hot_key_is_not_called_healthy(start):
    table = TableSpec("orders", write=LaneSpec(50, (Surge(1800, start, start + 30, kind="hot"),)), on_demand=True)
    assert [risk.cause for risk in audit_of(Cloud(NOW, [table])).risks] == ["already-throttling"]


def test_a_table_that_throttled_is_not_sized_from_what_it_was_allowed():
    table = TableSpec("orders", write=LaneSpec(2, (Surge(300, -3000, -2970),), capacity=5))
    (risk,) = audit_of(Cloud(NOW, [table])).risks
    assert risk.cause == "already-throttling"
    with aws_cli(Cloud(NOW)) as send:
        assert simulate(with_writes(table, send(risk.remedies[0].commands), NOW)).throttle_events == 0


def test_a_peak_under_auto_scaling_is_read_by_the_minute():
    table = TableSpec("orders", write=LaneSpec(40, (Surge(160, -3000, -2999),), scaling=ScalingSpec(60, 9000)))
    (use,) = [use for use in audit_of(Cloud(NOW, [table])).resources if use.operation == "write"]
    assert use.peak_units == pytest.approx(200, rel=0.1)


def test_a_snapshot_that_lacks_the_minutes_for_a_higher_multiple_is_no_pass():
    table = TableSpec("orders", write=LaneSpec(100, (Surge(250, -3000, -2998), Surge(150, -1000, -800)), capacity=2000))
    audit_of([table], out="saved", expect=1.1)
    replayed = api.audit(from_snapshot=next(Path("saved").glob("*.gz")), expect=6)
    assert audit_of([table], expect=6).verdict == "at-risk"
    assert (replayed.verdict, [gap.kind for gap in replayed.gaps]) == ("incomplete", ["peak-minutes"])
