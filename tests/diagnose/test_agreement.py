"""Over drawn scenarios, a finding's prose, chart and timeline agree, and its tense fits its state."""

import re
from dataclasses import replace

import pytest

from tests.scenarios import SCENARIOS
from tests.simulator import showcase
from tests.support import NOW, diagnosis_of, drawn


@pytest.fixture(scope="module")
def incidents():
    cloud = showcase(NOW)
    cloud.add(replace(drawn(name, 3).table, name=name) for name in SCENARIOS)
    return diagnosis_of(cloud).incidents


def prose(incident):
    said = [incident.title, incident.headline, incident.explanation, incident.avoid, *incident.evidence]
    return " ".join([*said, *(f"{it.title}. {it.detail}" for it in incident.remedies)])


def figures(pattern, incidents):
    """Each figure that stands at the pattern's #, with its incident. There have to be some."""
    pattern = pattern.replace("#", r"(\d[\d,]*(?:\.\d+)?)")
    found = [(it, float(text.replace(",", ""))) for it in incidents for text in re.findall(pattern, prose(it))]
    assert found, pattern
    return found


def consumed(incident, start, end):
    chart = incident.chart
    first, last = (int((at - chart.start).total_seconds()) // chart.step_seconds for at in (start, end))
    return [value for value in chart.panels[0].traces[0].values[max(0, first) : last + 1] if value is not None]


def test_every_sentence_gives_the_same_demand(incidents):
    for incident, units in figures(
        r"(?:(?:needs|needed|reached|rose to|jumped to|surge to) about|a peak of) #", incidents
    ):
        assert units == pytest.approx(incident.demand.likely, abs=0.5), incident.table


def test_the_demand_is_no_less_than_the_chart_shows_to_have_been_served_on_credit(incidents):
    on_credit = [it for it in incidents if it.demand and any(event.kind == "burst" for event in it.events)]
    for incident in on_credit:
        rise = next((event.at for event in incident.events if event.kind == "traffic"), incident.start)
        assert incident.demand.likely >= max(consumed(incident, rise, incident.start)), incident.table
    assert len(on_credit) > 10


def test_the_line_of_demand_peaks_at_the_cards_figure_and_higher_consumption_is_named(incidents):
    for incident in (incident for incident in incidents if incident.demand):
        demand, traces = incident.demand, incident.chart.panels[0].traces
        peaks = {trace.role: max(filter(None, trace.values), default=0) for trace in traces}
        assert peaks["demand"] == pytest.approx(demand.low if demand.open_ended else demand.likely), incident.table
        assert peaks["consumed"] <= 1.005 * (demand.consumed_otherwise or demand.likely), incident.table


def test_levels_and_lengths_are_those_of_the_chart(incidents):
    for incident, units in figures("held at #", incidents):
        assert any(value == pytest.approx(units, abs=1) for value in consumed(incident, incident.start, incident.end))
    for incident, minutes in figures("throttled for # minutes", incidents):
        assert minutes <= (incident.end - incident.start).total_seconds() / 60


def test_the_room_that_a_remedy_claims_follows_from_its_figures(incidents):
    claims = [
        (re.search(r"\bto ([\d,]+)|between ([\d,]+)", remedy.title), claim)
        for incident in incidents
        for remedy in incident.remedies
        if (claim := re.search(r"leaves (\d+)% of room above a peak of ([\d,]+)", remedy.detail))
    ]
    for size, claim in claims:
        units, peak = (float(text.replace(",", "")) for text in (size[1] or size[2], claim[2]))
        assert int(claim[1]) == pytest.approx(100 * (units / peak - 1), abs=1)
    assert len(claims) > 5


def test_a_title_names_what_its_commands_do(incidents):
    for remedy in (it for incident in incidents for it in incident.remedies if it.commands):
        if re.match(r"Raise .* capacity( of index \S+)? from", remedy.title):
            assert "update-table" in remedy.commands[0], remedy.title


def test_the_timeline_is_in_order_and_traffic_rises_before_it_spends_the_credit(incidents):
    for incident in incidents:
        kinds = [event.kind for event in incident.events if event.kind in ("traffic", "burst")]
        assert kinds != ["burst", "traffic"] and incident.events == sorted(incident.events, key=lambda it: it.at)


def test_what_has_ended_or_lies_in_a_past_window_is_told_in_the_past(incidents):
    present = (
        r"\b(will not clear|(allows|needs about|needs at least) \d+ \w+ units a second, and|are (still )?refused"
        r"|is (starving|raising|at its|throttling)|has (lasted|been above)|(Is the maximum|load comes|calls fail)\b)"
    )
    cut_off = diagnosis_of(showcase(NOW), (-180, -35)).incidents
    assert any(incident.ongoing for incident in cut_off)
    for incident in [*cut_off, *(incident for incident in incidents if not incident.ongoing)]:
        said = " ".join([prose(incident), *(check.summary for check in incident.checks if check.rival)])
        assert not re.search(present, said), said
    assert not [one.table for one in incidents if re.search(r" 1 (times|minutes|steps)| 0 steps", prose(one))]


def test_the_closest_rivals_get_plain_sentences(incidents):
    for incident in incidents:
        rivals = [check for check in incident.checks if check.rival]
        assert 1 <= len(rivals) <= 3 and incident.cause not in [check.rule for check in rivals]
        for text in [incident.doubt or "", *(check.summary for check in rivals)]:
            assert not re.search(r"closer look|\w_\w|key-range|==|: (yes|no)\b|autoscaling-", text), text
        on_demand = "Maximum" in [trace.label for trace in incident.chart.panels[0].traces]
        assert not on_demand or not {check.rule for check in rivals} & {"under-provisioned", "micro-burst"}
        for check in incident.checks:
            assert check.outcome != "ruled-out" or False in [condition.holds for condition in check.conditions]


def test_a_rival_that_the_doubt_names_is_not_ruled_out(incidents):
    doubted = [incident for incident in incidents if incident.doubt]
    assert doubted and all(incident.checks[0].outcome == "cannot-tell" for incident in doubted)
