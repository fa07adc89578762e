import re
from datetime import UTC

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from ddbdiag.model.finding import HotKey, HotKeys
from ddbdiag.remedies.shell import aws, in_account, once_idle
from ddbdiag.report import html, markdown, phrases, text
from tests.report.build import COMMAND, PLACE, audit, diagnosis, incident, remedy, risk, saturated

QUESTION = remedy(title="Ask who set the maximum", commands=[], undo=[])


def terminal(outcome, width=80, colour=False, verbose=True):
    return text.render(outcome, UTC, width=width, colour=colour, verbose=verbose)


@pytest.mark.parametrize("width", [40, 80, 200])
def test_only_commands_outrun_the_terminal_and_they_stay_whole(width):
    lines = terminal(diagnosis(incident(), incident(id="2", table="t" * 255)), width).splitlines()
    assert [line.strip() for line in lines if len(line) > width] == [COMMAND, *incident().remedies[0].undo]


def test_every_problem_of_the_demo_fits_one_screen_with_its_cause_command_and_cost(demo):
    for problem in demo.problems:
        own = [found for found in demo.incidents if found.problem == problem.id]
        written = terminal(replace(demo, problems=[problem], incidents=own), width=100, verbose=False)
        assert len(written.splitlines()) < 28, written  # the report's path follows
        assert problem.title in written
    assert COMMAND in (written := terminal(diagnosis(incident()), verbose=False))
    assert remedy().cost.text in written and remedy().cautions[0] in written and remedy().undo[0] not in written


@pytest.mark.parametrize(("value", "shown"), [("sku#tv", True), (None, False)])
def test_the_terminal_names_a_hot_key_that_was_asked_for(value, shown):
    hot = incident(hot_keys=HotKeys("One key stays hot.", [HotKey("key 1", value, 0.9)]))
    assert ("sku#tv (90%)" in terminal(diagnosis(hot), verbose=False)) == shown


def test_colour_is_only_there_when_asked_for():
    outcome = diagnosis(incident(), incident(id="2"))
    coloured, plain = terminal(outcome, colour=True), terminal(outcome)
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured).split() == plain.split()


def test_outside_text_cannot_steer_the_terminal():
    written = terminal(saturated("[bold]a\x1b]0;b\x07\x9bc\u202e:smile:"), width=300)
    assert not re.search("[\x1b\x07\x9b\u202e]", written)
    assert r"[bold]a\x1b]0;b\x07\x9bc\u202e:smile:" in written


@pytest.mark.parametrize("render", [terminal, lambda outcome: markdown.render(outcome, UTC)])
@pytest.mark.parametrize(("severity", "shown"), [("critical", True), ("info", False)])
def test_a_question_is_followed_by_the_next_command_unless_the_incident_is_minor(render, severity, shown):
    written = render(diagnosis(incident(severity=severity, remedies=[QUESTION, remedy()])))
    assert QUESTION.title in written
    assert (COMMAND in written) == shown


def test_long_lists_are_cut_and_say_by_how_much():
    outcome = diagnosis(*(incident(id=str(rank)) for rank in range(50)))
    assert "and 34 more in the report" in terminal(outcome)
    assert "and 17 more in the HTML report" in markdown.render(outcome, UTC)


@pytest.mark.parametrize("outcome", [diagnosis(incident()), audit(risk())])
def test_markdown_has_the_command_its_undo_and_its_account(outcome):
    written = markdown.render(outcome, UTC)
    fenced = [token.content for token in MarkdownIt().parse(written) if token.type == "fence"]
    assert fenced == [f"{COMMAND}\n", f"{remedy().undo[0]}\n"]
    assert "For account 111122223333 (shop-prod), from settings read at 10 Mar 03:15 UTC" in written


@pytest.mark.parametrize("outside", ["<img src=x> [a](b) `c` _d_ &lt;", "x\n```\n# y", "# y", "12. y", "a_b __c__"])
def test_outside_text_makes_no_markdown(outside):
    def structure(words):
        return re.findall(r"</?\w+", MarkdownIt().render(markdown.render(saturated(words), UTC)))

    assert structure(outside) == structure("plain")


def test_the_terminal_says_how_to_see_the_keys_that_are_on_record():
    keys = HotKeys("One key stayed hot.", [HotKey("key 1", None, 1)])
    assert "--show-keys" in terminal(diagnosis(incident(hot_keys=keys)), verbose=False)


def test_the_call_stands_out_from_the_wait_and_the_check_of_the_account_around_it():
    call = aws(PLACE, "application-autoscaling", "register-scalable-target", min_capacity=5)
    guarded = in_account(PLACE, "application-autoscaling", "register-scalable-target", min_capacity=5)
    for command in (call, guarded, once_idle(PLACE, "orders", call), once_idle(PLACE, "orders", guarded)):
        parts = phrases.command_parts(command)
        assert parts[1] == call and "".join(parts) == command
    page = html.render(diagnosis(incident(remedies=[remedy(commands=[guarded], undo=[guarded] * 2)])), UTC)
    assert f"</small>{call}<small>" in page and "Show the 2 commands" in page
