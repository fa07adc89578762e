from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from ddbdiag.cli import ddbdiag
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Trace
from ddbdiag.report import html
from tests.report.build import COMMAND, GAP, ago, audit, chart, diagnosis, incident, remedy, risk, saturated, use

DESKTOP, PHONE = (1280, 800), (390, 844)
at_both_sizes = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
TWO = diagnosis(incident(), incident(id="carts-1", table="carts", index=None, title="Hot partition"))


def overflow(page):
    page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


@at_both_sizes
def test_the_first_screen_says_what_why_what_to_do_and_what_not_to(visit, size):
    question = remedy(title="Ask who set the maximum", commands=[])
    top = incident(remedies=[question, remedy()])
    page = visit(diagnosis(top, incident(id="2"), gaps=[GAP], simulated=True), size)
    wanted = [
        "Throttling when last seen",
        "Incomplete",
        "index by-status of table orders",
        top.headline,
        question.title,
    ]
    for words in [*wanted, COMMAND, "For account 111122223333 (shop-prod)", top.avoid]:
        expect(page.locator("h1, h2, h3, p, pre").filter(has_text=words).first).to_be_in_viewport(ratio=0.99)
    if size == DESKTOP:
        expect(page.locator(".chart").first).to_be_in_viewport(ratio=0.99)


def test_every_cause_in_the_demo_fits_the_first_screen(visit):
    printed = CliRunner().invoke(ddbdiag, ["demo", "--format", "json"], catch_exceptions=False).stdout
    demo = msgspec.json.decode(printed, type=Diagnosis)
    by_cause = {found.cause: found for found in reversed(demo.incidents)}
    assert len(by_cause) >= 12
    for found in by_cause.values():
        page = visit(msgspec.structs.replace(demo, incidents=[found, incident()]))
        for width, height in (DESKTOP, PHONE):
            page.set_viewport_size({"width": width, "height": height})
            last = page.locator(".avoid").first.bounding_box()
            assert last["y"] + last["height"] <= height, (found.cause, width)
        assert overflow(page) == 0, found.cause


@at_both_sizes
def test_the_longest_names_cause_no_sideways_scrolling(visit, size):
    name = "W" * 255
    assert overflow(visit(saturated(name), size)) == 0
    assert overflow(visit(audit(risk(table=name), risk(id="2"), resources=[use(name)]), size)) == 0


def test_the_three_answers_differ_in_sign_and_in_colour(visit):
    look = "h => [getComputedStyle(h, '::before').content, getComputedStyle(h.parentNode).backgroundColor]"
    pages = [visit(outcome) for outcome in (diagnosis(), diagnosis(gaps=[GAP]), TWO)]
    signs, colours = zip(*(page.locator("h1").evaluate(look) for page in pages), strict=True)
    assert len(set(signs)) == len(set(colours)) == 3


def test_the_keyboard_copies_a_command_exactly(visit):
    commands = [COMMAND, "aws dynamodb wait table-exists --table-name orders"]
    outcome = diagnosis(incident(remedies=[remedy(commands=commands)]))
    page = visit(outcome, permissions=["clipboard-read", "clipboard-write"])
    button = page.locator(".do button")
    button.press("Enter")
    expect(button).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "\n".join(commands)


def test_without_javascript_everything_can_be_read_and_no_control_is_dead(visit):
    page = visit(TWO, java_script_enabled=False)
    expect(page.locator("button:visible, input:visible")).to_have_count(0)
    page.locator("a.row", has_text="carts").press("Enter")
    card = page.locator("#carts-1")
    expect(card.locator(".do")).to_be_in_viewport()
    expect(card.locator(".legend").first).to_contain_text("Consumed peak 100")
    card.get_by_text("All remedies").press("Enter")
    expect(card.get_by_text("write_capacity = 240").first).to_be_visible()


def test_markup_from_outside_stays_text(visit):
    markup = "\"'></pre></title></script><img src=x onerror=console.log(1)>{{ 7 * 7 }}"
    page = visit(saturated(markup))
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator(".headline").first).to_have_text(markup)
    page.locator(".canvas").first.hover()
    expect(page.locator(".tip")).to_contain_text(markup)


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser):
    page = browser.new_page()
    page.set_content(html.render(diagnosis(), UTC).replace("<main>", "<main><script>window.ran = true</script>"))
    expect(page.get_by_text("Local time", exact=True)).to_be_visible()
    assert page.evaluate("window.ran") is None
    page.close()


def test_the_filter_narrows_the_list_and_the_cards(visit):
    page = visit(diagnosis(*TWO.incidents, incident(id="users-1", table="users")))
    page.get_by_label("Filter").fill("HOT  partition")
    expect(page.locator("a.row:visible")).to_contain_text(["carts"])
    expect(page.locator("#matches")).to_have_text("1 of 3")
    expect(page.locator("#carts-1")).to_be_visible()
    expect(page.locator("#users-1")).to_be_hidden()


def test_a_link_opens_a_folded_repeat(visit):
    page = visit(diagnosis(incident(), incident(id="earlier", group="orders-1", ongoing=False)))
    expect(page.locator("#earlier")).to_be_hidden()
    page.goto(f"{page.url}#earlier")
    expect(page.locator("#earlier h2")).to_be_in_viewport()


def test_a_chart_gives_the_values_of_each_step_across_a_change_of_clocks(visit):
    drawn = chart(
        Trace("Used", "consumed", [1234, None, 0.5]),
        Trace("A", "throttles", [5, 0, 1]),
        Trace("B", "throttles", [7, 0, 0]),
        start=datetime(2026, 10, 25, 0, 58, tzinfo=UTC),
    )
    page = visit(diagnosis(incident(chart=drawn)), zone=ZoneInfo("Europe/Berlin"))
    tip = page.locator(".tip")
    page.locator(".canvas").first.hover(position={"x": 20, "y": 20})
    expect(tip).to_have_text("25 Oct 02:58 CEST Used: 1,234 Throttle events a minute A: 5 B: 7")
    page.locator(".chart").press("ArrowRight")
    expect(tip).to_contain_text("Used: no data")
    page.locator(".chart").press("End")
    expect(tip).to_contain_text("25 Oct 02:00 CET Used: 0.5")


def test_local_time_is_a_switch(visit):
    page = visit(TWO, timezone_id="America/New_York", locale="en-US")
    read_at = page.locator(".do time").first
    page.get_by_role("button", name="Local time").click()
    expect(read_at).to_have_text("9 Mar 23:15 EDT")
    page.get_by_role("button", name="Local time").click()
    expect(read_at).to_have_text("10 Mar 03:15 UTC")


def test_a_page_left_open_says_when_it_has_gone_stale(visit):
    page = visit(diagnosis(), stale_at=ago(-20))
    expect(page.get_by_text("Stale after 10 Mar 03:35 UTC")).to_be_visible()
    expect(page.get_by_text("out of date")).to_be_hidden()
    page.clock.fast_forward("21:00")
    expect(page.get_by_text("out of date")).to_be_visible()


def test_dark_is_for_screens_and_print_unfolds_the_detail(visit):
    page = visit(TWO, color_scheme="dark")
    terraform = page.get_by_text("write_capacity = 240").first
    expect(page.locator(".group").first).to_have_css("background-color", "rgb(25, 29, 35)")
    assert not terraform.evaluate("code => code.checkVisibility()")
    page.emulate_media(media="print")
    expect(page.locator(".group").first).to_have_css("background-color", "rgb(255, 255, 255)")
    assert terraform.evaluate("code => code.checkVisibility()")
