"""Savings that can be applied, and what nobody uses."""

import re
from dataclasses import replace
from datetime import UTC

import pytest

from ddbdiag.collect import reader
from ddbdiag.report import brief, html, markdown, phrases, text
from ddbdiag.report.clock import Clock
from ddbdiag.words import dollars
from tests.simulator import DAY, Cloud, IndexSpec, LaneSpec, Surge, TableSpec, simulate, with_writes
from tests.support import NOW, audit_of, aws_cli, diagnosis_of

WRITE_UNIT_A_MONTH = 0.4745
ROOMY = TableSpec("orders", write=LaneSpec(200, capacity=3000, daily=0.3))
STEADY = TableSpec("steady", write=LaneSpec(60), on_demand=True)


def test_a_saving_carries_month_end_and_its_undo_puts_the_capacity_back():
    month_end = Surge(1300, -27 * DAY, -27 * DAY + 120, ramp=60)
    table = ROOMY.with_lane(None, "write", surges=(month_end,))
    (risk,) = audit_of([table]).risks
    (remedy,) = risk.remedies
    with aws_cli(Cloud(NOW)) as send:
        writes, undo = send(remedy.commands), send(remedy.undo)
    next_month_end = table.with_lane(None, "write", surges=(replace(month_end, start=-150, end=-30),))
    assert simulate(with_writes(next_month_end, writes, NOW - 86400)).throttle_events == 0
    assert with_writes(table, writes + undo, NOW).write.capacity == 3000
    assert remedy.terraform and remedy.cloudformation and remedy.cdk and "35 days" in remedy.detail
    assert (
        risk.saving_usd_a_month == pytest.approx(-remedy.cost.usd_a_month, abs=0.01) and risk.saving_usd_a_month > 700
    )


def test_a_young_table_is_not_cut():
    assert not audit_of([replace(ROOMY, created=-3 * DAY)]).saving_usd_a_month


def test_a_table_beyond_the_allowance_gets_an_estimate_and_no_command(monkeypatch):
    monkeypatch.setattr(reader, "MAX_FORTNIGHTS", 1)
    outcome = audit_of([ROOMY, replace(ROOMY, name="users").with_lane(None, "write", capacity=2000), STEADY])
    searched, estimated = outcome.risks
    assert searched.remedies[0].commands and estimated.saving_usd_a_month > 500
    assert [(remedy.title, remedy.commands) for remedy in estimated.remedies] == [("Run ddbdiag audit users", [])]
    assert any("1 other may hold" in note for note in outcome.notes)


def test_every_format_gives_the_spend_and_the_card_charts_what_it_pays_for():
    outcome = audit_of([TableSpec("orders", LaneSpec(4000), LaneSpec(3), on_demand=True)])
    (risk,) = outcome.risks
    assert (risk.cause, risk.operation) == ("cheaper-mode", "read")
    assert risk.remedies[0].cautions[0].startswith("Reads are then scaled from")
    assert [panel.title.split(",")[0] for panel in risk.chart.panels] == ["Reads on the table"]
    assert outcome.spend_usd_a_month == pytest.approx(risk.choice.options[0].usd_a_month, abs=0.02)
    pages = html.render(outcome, UTC), markdown.render(outcome, UTC), str(brief.brief_outcome(outcome, Clock(UTC)))
    for page in (*pages, text.render(outcome, UTC, width=100, colour=False)):
        assert f"of the {dollars(outcome.spend_usd_a_month)} that" in " ".join(page.split())


def test_replicas_count_the_writes_that_they_share_once():
    regions, cloud = ["us-east-1", "us-west-2"], Cloud(NOW)
    for region, other in (regions, regions[::-1]):
        cloud.add([replace(ROOMY, replicas=(other,))], region=region)
    one, both = (audit_of(cloud, regions=regions[:count]) for count in (1, 2))
    assert both.spend_usd_a_month == pytest.approx(one.spend_usd_a_month, rel=0.02)
    assert both.saving_usd_a_month == pytest.approx(one.saving_usd_a_month, rel=0.05) and one.saving_usd_a_month


def test_what_nobody_uses_is_named_with_its_cost_and_no_command():
    idle, month_end = LaneSpec(capacity=40), (Surge(5, -27 * DAY, -27 * DAY + 10),)
    indexes = IndexSpec("unread", idle, LaneSpec(capacity=40)), IndexSpec("monthly", LaneSpec(0, month_end, 5), idle)
    tables = [
        TableSpec("unused", idle, idle),
        TableSpec("new", idle, idle, created=-10 * DAY),
        TableSpec("monthly", replace(idle, surges=month_end), idle),
        TableSpec("orders", write=LaneSpec(20, capacity=40), indexes=indexes),
    ]
    found = [risk for risk in audit_of(tables).risks if risk.cause in ("unused-table", "unread-index")]
    assert {(risk.table, risk.index) for risk in found} == {("unused", None), ("orders", "unread")}
    for risk in found:
        assert dollars(48 * WRITE_UNIT_A_MONTH) in risk.headline and not any(one.commands for one in risk.remedies)


def test_an_audit_leads_with_the_lasting_fix_of_a_table_that_throttles_now():
    table = TableSpec("orders", write=LaneSpec(40, (Surge(600, -20, 10, repeats=13, every=DAY),), capacity=100))
    (risk,) = audit_of([table]).risks
    (lasting,) = [remedy for remedy in diagnosis_of([table]).incidents[0].remedies if remedy.role == "lasting-fix"]
    assert (risk.remedies[0].role, risk.remedies[0].commands) == ("lasting-fix", lasting.commands) and risk.choice


def test_an_index_that_is_never_read_is_named_beside_its_risk():
    index = IndexSpec("unread", LaneSpec(capacity=5), LaneSpec(capacity=22))
    outcome = audit_of([TableSpec("orders", write=LaneSpec(20, capacity=40), indexes=(index,))])
    assert outcome.verdict == "at-risk" and [
        phrases.size([one]) for one in outcome.risks if one.cause == "unread-index"
    ] == [""]


def test_a_saving_names_the_month_end_that_the_capacity_is_there_for():
    table = ROOMY.with_lane(None, "write", surges=(Surge(1800, -20 * DAY, -20 * DAY + 120),))
    (risk,) = (outcome := audit_of([table])).risks
    assert risk.cause != "over-provisioned" and max(filter(None, risk.chart.panels[0].traces[0].values)) > 2000
    printed = " ".join(text.render(outcome, UTC, width=100, colour=False).split())
    assert "35 days" in printed and re.search(r"peak was 2,\d{3} units a second, 20 days ago", printed)
