from datetime import UTC

import pytest

from ddbdiag.report import html, markdown, text
from tests.report.build import audit, choice, diagnosis, incident, remedy, risk

RELIEF = remedy(title="Raise it for now", role="quick-relief")
FIX = remedy(id="scale", title="Let it scale", role="lasting-fix", commands=["aws scale it"])


def terminal(outcome, verbose):
    return text.render(outcome, UTC, width=200, colour=False, verbose=verbose)


def in_full(outcome):
    return [html.render(outcome, UTC), markdown.render(outcome, UTC), terminal(outcome, verbose=True)]


def chronic():
    outcome = diagnosis(incident(remedies=[RELIEF, remedy(id="pace", title="Pace it", commands=[]), FIX]))
    outcome.problems[0].choice = choice()
    return outcome


@pytest.mark.parametrize("outcome", [chronic(), audit(risk(remedies=[FIX], choice=choice()))])
def test_each_option_is_shown_with_its_cost_and_its_throttled_minutes(outcome):
    for written in in_full(outcome):
        for words in ("writes fixed at 100", "$47", "412", "from 240 to 600", "$118", "It rests on 14 days"):
            assert words in written


def test_relief_comes_before_the_lasting_fix_and_each_is_labelled_once():
    for written in in_full(chronic()):
        assert written.index("quick relief") < written.index("lasting fix")
        assert written.count("aws scale it") == 1


@pytest.mark.parametrize("count", [4, 5])
def test_only_a_long_list_of_commands_is_folded(count):
    page = html.render(diagnosis(incident(remedies=[remedy(commands=["aws raise"] * count)])), UTC)
    assert (f"Show the {count} commands" in page) == (count == 5)


def test_one_screen_names_the_lasting_fix_and_leaves_its_command_to_the_report():
    written = terminal(chronic(), verbose=False)
    assert "Let it scale (lasting fix)" in written
    assert "aws scale it" not in written


def test_one_screen_says_when_the_replay_does_not_fit():
    outcome = chronic()
    assert "It rests on" not in terminal(outcome, verbose=False)
    outcome.problems[0].choice.replay_fits = False
    assert "It rests on" in terminal(outcome, verbose=False)
