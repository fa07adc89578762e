from datetime import UTC

import pytest

from ddbdiag.model.coverage import Gap
from ddbdiag.model.finding import ALREADY_CHANGED, Recovery, Recurrence
from ddbdiag.model.place import Place
from ddbdiag.report import html, markdown, text
from ddbdiag.report.clock import Clock
from ddbdiag.report.verdict import verdict_text
from tests.report.build import GAP, ago, audit, diagnosis, incident, remedy, risk

NO_TABLES = Place(account="111122223333", region="eu-west-1", table_count=0)
ENDED = incident(id="ended", ongoing=False, end=ago(30))
MINOR = incident(id="minor", severity="info")


def every_format(outcome):
    return [
        html.render(outcome, UTC),
        markdown.render(outcome, UTC),
        text.render(outcome, UTC, width=200, colour=False),
    ]


@pytest.mark.parametrize(
    ("outcome", "state", "title"),
    [
        (diagnosis(incident(), ENDED), "throttling", "Throttling now"),
        (diagnosis(ENDED), "ended", "Throttling has ended"),
        (diagnosis(MINOR, ENDED), "ended", "The worst has ended; minor throttling remains"),
        (diagnosis(MINOR), "minor", "Only minor throttling"),
        (diagnosis(), "clear", "No throttling"),
        (diagnosis(places=[NO_TABLES]), "empty", "No tables in 111122223333 eu-west-1"),
        (diagnosis(gaps=[GAP]), "unseen", "Could not see everything"),
        (diagnosis(ENDED, gaps=[GAP]), "unseen", "Could not see everything"),
        (diagnosis(MINOR, gaps=[GAP]), "unseen", "Could not see everything"),
        (audit(risk(), risk(severity="info"), expect=2.5), "at-risk", "1 table at risk at 2.5× the peak"),
        (audit(risk(severity="info")), "minor", "No urgent risk"),
        (audit(), "clear", "No risk of throttling found"),
        (audit(gaps=[GAP]), "unseen", "Could not see everything"),
    ],
)
def test_every_format_gives_the_same_verdict(outcome, state, title):
    assert verdict_text(outcome, Clock(UTC))[:2] == (state, title)
    for written in every_format(outcome):
        assert title in written


@pytest.mark.parametrize("changes", [{}, {"places": [NO_TABLES]}, {"places": []}])
def test_a_failed_call_is_never_an_all_clear(changes):
    for written in every_format(diagnosis(gaps=[GAP], **changes)):
        assert "no throttling" not in written.lower()
        assert "No tables" not in written
        assert "cloudwatch:GetMetricData" in written


@pytest.mark.parametrize("rhythm", [Recurrence(9, 1440, ago(-600)), Recurrence(3, None, None)])
def test_a_problem_that_keeps_coming_back_has_not_ended_until_its_settings_change(rhythm):
    again = {"ongoing": False, "end": ago(30), "recurrence": rhythm}
    said = verdict_text(diagnosis(incident(**again)), Clock(UTC))
    assert said.title == "Throttling has stopped, but it recurs"
    assert ("next is expected" in said.detail) == bool(rhythm.next_expected)
    eased = diagnosis(incident(**again, remedies=[remedy(id=ALREADY_CHANGED)]))
    assert verdict_text(eased, Clock(UTC)).title == "Throttling has ended"


def test_a_past_window_does_not_speak_of_now():
    outcome = diagnosis(incident(), generated_at=ago(-600))
    for written in every_format(outcome):
        assert "Throttling now" not in written
        assert "still going when the window ended" in written
        assert "10 hours before this report" in written
        assert "(at least " in written
    card = html.render(outcome, UTC).partition("<article")[2]
    assert '<p class="past">This card says nothing of the time since' in card


@pytest.mark.parametrize(
    ("state", "ongoing", "tone", "title"),
    [
        ("waiting", True, "throttling", "A fix is in, but not yet proved"),
        ("confirmed", False, "ended", "The fix worked"),
    ],
)
def test_a_fix_keeps_the_verdict_s_tone_and_is_not_claimed_for_a_past_window(state, ongoing, tone, title):
    fixed = incident(ongoing=ongoing, recovery=Recovery(state, ago(6), 3, "Someone raised it."))
    assert verdict_text(diagnosis(fixed), Clock(UTC))[:2] == (tone, title)
    for written in every_format(diagnosis(fixed, generated_at=ago(-600))):
        assert title not in written and "not yet proved" not in written and ", fixed" not in written


def test_only_a_simulation_says_that_it_is_one():
    assert all("Simulated account" in written for written in every_format(diagnosis(simulated=True)))
    assert not any("Simulated account" in written for written in every_format(diagnosis()))


def test_one_failure_on_many_tables_is_said_once():
    gaps = [
        Gap("scaling", "access denied", "111122223333", "eu-west-1", f"t{rank}", what="auto scaling")
        for rank in range(500)
    ]
    written = markdown.render(diagnosis(gaps=gaps), UTC)
    assert written.count("access denied") == 1
    assert "eu-west-1 t2 and 497 more" in written
