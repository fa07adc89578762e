import re
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddbdiag.model.finding import Event, Trace
from ddbdiag.report.chart import draw, nearest_events
from ddbdiag.report.clock import Clock
from ddbdiag.report.view import FindingView
from ddbdiag.words import number
from tests.report.build import ago, chart, incident


def heights(path, steps):
    """Follow a path as a browser would, and note its height over each step."""
    drawn, x, y = [None] * steps, 0, 0
    for move, arguments in re.findall("([MVh])([^MVh]+)", path):
        if move == "M":
            x, y = map(float, arguments.split())
        elif move == "V":
            y = float(arguments)
        else:
            drawn[int(x) : int(x) + int(arguments)] = [y] * int(arguments)
            x += int(arguments)
    return drawn


@given(st.lists(st.none() | st.just(0.0) | st.floats(0.001, 1e7), min_size=1, max_size=50))
def test_every_value_is_drawn_in_view_and_every_gap_is_left_open(values):
    (plot,) = draw(chart(Trace("Consumed", "consumed", values)), []).plots
    assert heights(plot.lines[0].path, len(values)) == [value and pytest.approx(value, rel=0.006) for value in values]
    assert [shade is not None for shade in heights(plot.gaps, len(values))] == [value is None for value in values]
    assert plot.top > max(value or 0 for value in values)


def test_throttles_are_stacked_in_a_strip_beneath():
    traces = Trace("Used", "consumed", [1, 1]), Trace("A", "throttles", [5, 0]), Trace("B", "throttles", [7, 2])
    main, strip = draw(chart(*traces), []).plots
    assert (main.kind, strip.kind) == ("main", "strip")
    assert [heights(line.path, 2) for line in strip.lines] == [[5, 0], [12, 2]]
    assert strip.top > 12


def test_a_distant_reference_does_not_flatten_the_traffic():
    (plot,) = draw(chart(Trace("Used", "consumed", [90]), Trace("Quota", "reference", [40_000])), []).plots
    assert plot.top == 100
    assert plot.lines[1].summary == "40,000, above the chart"


def test_the_changes_nearest_the_start_are_numbered_and_close_marks_share_a_label():
    crowded = incident(events=[Event(ago(minutes), "scaling", "") for minutes in (115, 110, 60, 38, 37, 36, 10)])
    numbered = nearest_events(crowded)
    assert [event.at for event in numbered] == [ago(minutes) for minutes in (60, 38, 37, 36, 10)]
    assert [label for _, label in draw(crowded.chart, numbered).marks] == ["1", "2–4", "5"]


def test_the_line_of_a_fix_does_not_flatten_the_traffic():
    traces = Trace("Used", "consumed", [250]), Trace("Limit", "limit", [120]), Trace("Fix", "fix", [4000])
    (plot,) = draw(chart(*traces), []).plots
    assert plot.top == 300 and plot.lines[2].summary == "4,000, above the chart"


def test_the_legend_the_line_and_the_prose_agree_on_every_demo_card(demo):
    for found in demo.incidents:
        view, drawing = FindingView(demo, found, Clock(UTC)), draw(found.chart, [])
        lines = {line.style: line for line in drawing.plots[0].lines}
        drawn = {style: list(filter(None, heights(line.path, drawing.steps))) for style, line in lines.items()}
        legend = {style: re.findall(r"\d[\d,]*", line.summary) for style, line in lines.items()}
        for style in {"consumed", "demand"} & lines.keys():
            assert legend[style][-1] == number(max(drawn[style])), found.table
            assert {*legend[style]} <= {*map(number, drawn[style])}, found.table
        said = " ".join([found.headline, *found.evidence])
        for figure in re.findall(r"(?:whole used|averaged|Consumption was held at) (\d[\d,]*)", said):
            assert figure == legend["consumed"][0], found.table
        assert ("demand" in lines) == bool(found.demand)
        if found.demand:
            assert re.match(f"Callers wanted (about|at least) {legend['demand'][0]} units", view.demand), found.table
            if max(drawn["consumed"]) > 1.01 * found.demand.likely:
                assert f"Consumption reached {legend['consumed'][-1]}" in view.demand


def test_no_throttled_requests_beside_refused_attempts_names_the_batches(demo):
    (found,) = (found for found in demo.incidents if found.table == "price-history")
    assert "batch" in dict(FindingView(demo, found, Clock(UTC)).figures)["0"]


def test_an_ongoing_incident_does_not_look_over_in_the_minutes_not_yet_published(demo):
    ongoing = [found for found in demo.incidents if found.ongoing]
    assert ongoing
    for found in ongoing:
        drawing = draw(found.chart, [])
        main, strip, *_ = drawing.plots
        assert heights(main.gaps, drawing.steps)[-1] and heights(strip.gaps, drawing.steps)[-1]
        assert [height for height in heights(strip.lines[-1].path, drawing.steps) if height is not None][-1] > 0
