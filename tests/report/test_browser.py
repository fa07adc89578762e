import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from ddbdiag.model.diagnosis import Launch, OtherTrouble
from ddbdiag.model.finding import Check, Condition, Cost, Demand, Event, Recovery, Trace
from ddbdiag.report import html
from tests.report.build import (
    COMMAND,
    GAP,
    PLACE,
    ago,
    audit,
    chart,
    diagnosis,
    incident,
    remedy,
    risk,
    saturated,
    use,
)
from tests.simulator import DAY, Surge
from tests.watch.job import Job, capped, listening

DESKTOP, PHONE = (1280, 800), (390, 844)
at_both_sizes = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
TWO = diagnosis(incident(), incident(id="carts-1", table="carts", index=None, cause="hot-partition"))
SPARE_PIXELS = 30  # for fonts that run wider than this machine's
ARN = "arn:aws:dynamodb:eu-west-1:111122223333:table"


def overflow(page):
    page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


@at_both_sizes
def test_the_first_screen_says_what_why_what_to_do_and_what_not_to(visit, size):
    question = remedy(title="Ask who set the maximum", commands=[], undo=[])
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


def test_every_cause_in_the_demo_fits_the_first_screen(visit, demo):
    by_cause = {found.cause: found for found in reversed(demo.incidents)}
    assert len(by_cause) >= 12
    page = visit(TWO)
    for found in by_cause.values():
        page.set_content(html.render(replace(demo, incidents=[found, incident()]), UTC).partition("<script>")[0])
        for width, height in (DESKTOP, PHONE):
            page.set_viewport_size({"width": width, "height": height})
            for part in (".avoid", ".do h3"):
                box = page.locator(part).first.bounding_box()
                assert box["y"] + box["height"] <= height - SPARE_PIXELS, (found.cause, width, part)
        assert overflow(page) == 0, found.cause


def test_who_changed_what_and_a_wide_demand_are_read_before_the_command(visit):
    cut = Event(ago(40), "setting", "Role deploy lowered it.", led_to_it=True)
    recovery = Recovery("not-enough", ago(10), 0, "That was not enough.")
    page = visit(diagnosis(incident(events=[cut], recovery=recovery, demand=Demand(100, 180, 900, ""))), PHONE)
    facts = page.locator(".facts")
    expect(facts.locator("dd")).to_contain_text([cut.what, recovery.text, "between 100 and 900"])
    expect(facts).to_be_in_viewport(ratio=0.99)
    assert facts.bounding_box()["y"] < page.locator(".do").bounding_box()["y"]


@at_both_sizes
def test_the_longest_names_cause_no_sideways_scrolling(visit, size):
    name = "W" * 255
    assert overflow(visit(saturated(name), size)) == 0
    risks = risk(table=name), risk(id="2"), risk(id="3", table=name, severity="info", saving_usd_a_month=12_000)
    assert overflow(visit(audit(*risks, resources=[use(name)]), size)) == 0
    assert (
        overflow(
            visit(audit(risks[0], launch=Launch([name], [name], [name], [name], Cost(name), [name], [name])), size)
        )
        == 0
    )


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
    page.locator(".tool", has_text="Terraform").first.get_by_role("button").click()
    assert page.evaluate("navigator.clipboard.readText()") == "write_capacity = 240"


def test_code_is_shown_for_one_tool_at_a_time_and_the_choice_is_kept(visit):
    fix = remedy(cloudformation=["Writes: 240"], cdk=["writeCapacity: 240"])
    page = visit(diagnosis(incident(remedies=[fix])))
    shown = page.locator(".tool:visible pre")
    expect(shown).to_have_text(["write_capacity = 240"])
    page.get_by_role("button", name="CDK", exact=True).click()
    expect(shown).to_have_text(fix.cdk)
    page.reload()
    expect(shown).to_have_text(fix.cdk)


def test_nothing_is_copied_unseen(visit):
    page = visit(diagnosis(incident(remedies=[remedy(commands=[COMMAND] * 4)])), PHONE)
    clipped = "all => all.filter(it => it.scrollWidth > it.clientWidth || it.scrollHeight > it.clientHeight).length"
    assert page.locator(".code, pre").evaluate_all(clipped) == 0
    last, button = page.locator(".do code").last, page.get_by_role("button", name="Copy all 4")
    assert button.bounding_box()["y"] > last.bounding_box()["y"]
    expect(page.locator(".avoid")).to_be_in_viewport(ratio=0.99)


def test_without_javascript_everything_can_be_read_and_no_control_is_dead(visit):
    page = visit(TWO, java_script_enabled=False)
    expect(page.locator("button:visible, input:visible")).to_have_count(0)
    assert "As of 10 Mar 2026 03:15 UTC" in page.locator(".verdict").inner_text()
    page.locator("a.row", has_text="carts").press("Enter")
    card = page.locator("#carts-1")
    expect(card.locator(".do")).to_be_in_viewport()
    expect(card.locator(".legend").first).to_contain_text("Consumed peak 100")
    card.get_by_text("The same change in your code").press("Enter")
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


def test_the_filter_finds_a_nickname_or_an_arn_and_yields_to_a_link(visit):
    page = visit(diagnosis(*TWO.incidents, incident(id="users-1", table="users")))
    for typed, table in (("HOT  key", "carts"), (f"{ARN}/users/index/by-status", "users"), (f'"{ARN}/carts"', "carts")):
        page.get_by_label("Filter").fill(typed)
        expect(page.locator("a.row:visible b")).to_have_text([table])
    expect(page.locator("#all output")).to_have_text("1 of 3")
    expect(page.locator("#carts-1")).to_be_visible()
    for _ in range(2):  # the second time, the address is already the link's
        page.get_by_label("Filter").fill("carts")
        expect(page.locator("#users-1")).to_be_hidden()
        page.locator(".others").get_by_text("users").click()
        expect(page.locator("#users-1 h2")).to_be_in_viewport()
        expect(page.get_by_label("Filter")).to_have_value("")


def test_the_filter_takes_names_as_the_product_prints_them_and_hides_the_first_card_too(visit):
    page = visit(diagnosis(incident(), incident(id="users-1", table="users", index=None, mode="on-demand")))
    cases = {"orders/by-status": "orders", "table/orders": "orders", "'users'": "users", "on-demand": "users"}
    for typed, table in cases.items():
        page.get_by_label("Filter").fill(typed)
        expect(page.locator("a.row:visible b")).to_have_text([table])
    expect(page.locator("#orders-1")).to_be_hidden()
    expect(page.get_by_label("Filter")).to_be_in_viewport()


def test_the_shortcuts_do_not_mix_ongoing_and_ended_tables(visit):
    ended = incident(id="users-1", table="users", ongoing=False)
    expect(visit(diagnosis(*TWO.incidents, ended)).locator(".next")).to_have_text("Also ongoing: carts")
    expect(visit(diagnosis(incident(), ended)).locator(".next")).to_have_text("Ended: users")


def test_rivals_get_a_sentence_each_and_the_rules_are_folded_away(visit):
    held, failed = ([Condition("a > b", holds, "a = 2")] for holds in (True, False))
    checks = [
        Check("near-rule", "Near", "ruled-out", "It would need more.", failed, rival=True, noun="a hot key"),
        Check("fitting-rule", "Fitting", "matched", "It says less.", held, rival=True),
        Check("open-rule", "Open", "cannot-tell", "Logs would show it.", failed, rival=True, noun="a cut"),
        Check("far-rule", "Far", "ruled-out", "Nothing like it.", failed),
    ]
    page = visit(diagnosis(incident(checks=checks)))
    expect(page.locator(".rival b")).to_have_text(["Not a hot key.", "Not “Fitting”.", "Not checked: a cut."])
    shown = page.locator("main").inner_text()
    assert "Not a hot key. It would need more." in shown
    assert not any(words in shown for words in ("-rule", "a > b", "Nothing like it"))
    page.get_by_text("Every rule that was checked").click()
    expect(page.locator(".rules dd").last).to_have_text("Far far-rule Nothing like it.no: a > b (a = 2)")


def test_other_trouble_leads_unless_there_is_serious_throttling(visit):
    figures = ago(30), ago(5), 300, 5, "ms", "Latency reached 300 ms.", "Look at item sizes."
    troubles = [OtherTrouble(PLACE.account, PLACE.region, "orders", "latency", "Query", *figures)]
    page = visit(diagnosis(incident(severity="info"), other_troubles=troubles), PHONE)
    expect(page.get_by_text("Latency reached 300 ms. Look at item sizes.")).to_be_in_viewport()
    page = visit(diagnosis(incident(), other_troubles=troubles), PHONE)
    expect(page.locator("#troubles")).not_to_be_in_viewport()
    page.get_by_role("link", name="Other trouble").click()
    expect(page.locator("#troubles")).to_be_in_viewport()


def test_a_launch_is_one_script_and_one_row_for_each_table(visit):
    risks = [risk(id=f"t{rank}", table=f"t{rank}", throttles_at=1 + rank / 10) for rank in range(13)]
    risks[1].demand = Demand(100, 100, 100, "", open_ended=True)
    commands, undo = [f"aws raise {rank}" for rank in range(13)], ["aws undo"]
    launch = Launch(
        commands, undo, commands, undo, Cost("It costs $5 an hour."), ["No way back."], ["t0 has a hot key."]
    )
    page = visit(audit(*risks, launch=launch, expect=3), permissions=["clipboard-read", "clipboard-write"])
    for words in ("It costs $5 an hour.", "No way back.", "t0 has a hot key.", "aws undo", "perhaps far more"):
        expect(page.get_by_text(words)).to_be_in_viewport()
    expect(page.locator(".entry summary .size")).to_have_text([f"{it.throttles_at:g}×" for it in risks])
    assert page.evaluate("document.body.scrollHeight") < 2 * DESKTOP[1]
    assert "update-table" not in page.locator("main").text_content()
    page.get_by_text("Run before the launch").click()
    page.get_by_role("button", name="Copy all 13").click()
    assert page.evaluate("navigator.clipboard.readText()") == "\n".join(commands)


def test_an_audit_sets_savings_apart_and_finds_any_table(visit):
    savings = [risk(id=f"s{usd}", severity="info", saving_usd_a_month=usd) for usd in (200, 700)]
    resources = [use(f"t{rank:04}", 1 - rank / 1000) for rank in range(1000)]
    page = visit(audit(risk(), *savings, saving_usd_a_month=900, resources=resources))
    expect(page.locator("#savings h3")).to_contain_text("save about $900 a month")
    expect(page.locator("#savings .size")).to_have_text(["saves $700 a month", "saves $200 a month"])
    page.locator(".others").get_by_text("Use of each limit").click()
    page.get_by_label("Find a table").fill(f"{ARN}/t0999")
    expect(page.locator("#resources tbody tr:not([hidden]) b")).to_have_text(["t0999"])
    expect(page.locator("#resources tbody tr:not([hidden])")).to_be_in_viewport()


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
    expect(tip).to_have_text(
        "25 Oct 02:58 CEST Index by-status, write units a second Used: 1,234 "
        "Throttle events a minute A: 5 events B: 7 events"
    )
    page.locator(".chart").press("ArrowRight")
    expect(tip).to_contain_text("Used: no data")
    page.locator(".chart").press("End")
    expect(tip).to_contain_text(re.compile("^25 Oct 02:00 CET.*Used: 0.5", re.DOTALL))


def test_a_finger_can_hit_every_control_and_see_the_minute_that_it_tapped(visit):
    page = visit(TWO, PHONE, has_touch=True)
    too_small = """all => all.filter(it => it.checkVisibility())
        .filter(it => Math.min(it.offsetWidth, it.offsetHeight) < 40 && !it.matches(".next a"))
        .map(it => it.outerHTML)"""
    assert page.locator("a, button, input, summary").evaluate_all(too_small) == []
    canvas = page.locator(".canvas").first
    for share in (0.02, 0.3, 0.45, 0.55, 0.98):
        canvas.tap(position={"x": share * canvas.bounding_box()["width"], "y": 40})
        tip, tapped = page.locator(".tip").bounding_box(), page.locator(".cursor").first.bounding_box()["x"]
        assert 0 <= tip["x"] < tip["x"] + tip["width"] <= PHONE[0]
        assert not tip["x"] - 5 < tapped < tip["x"] + tip["width"] + 5


def test_local_time_changes_every_time_on_the_page(visit):
    cut = Event(ago(40), "setting", "It was lowered.", led_to_it=True)
    page = visit(diagnosis(incident(events=[cut], ongoing=False)), timezone_id="America/New_York", locale="en-US")
    before = page.locator("body").inner_text()
    page.get_by_role("button", name="Local time").click()
    expect(page.locator(".verdict")).to_contain_text("The last throttle was at 9 Mar 23:13 EDT")
    expect(page.locator(".meta time")).to_have_text("9 Mar 22:39–23:13 EDT")
    assert "UTC" not in page.locator("body").inner_text()
    page.get_by_role("button", name="Local time").click()
    assert page.locator("body").inner_text() == before


def test_a_report_read_days_later_speaks_of_the_past(visit):
    page = visit(TWO)
    expect(page.locator("h1")).to_have_text("Throttling now")
    expect(page.get_by_text("out of date")).to_be_hidden()
    assert "says nothing" not in page.locator(".card").first.inner_text()
    page.clock.fast_forward(3 * 86_400_000)
    expect(page.locator(".card").first).to_contain_text("This card says nothing of the time since")
    expect(page.get_by_role("alert")).to_contain_text("out of date: it was made 3 days ago")
    expect(page.locator("h1")).to_have_text("Throttling at the window's end")
    expect(page.locator(".ongoing").first).to_have_text("ongoing at window's end")
    assert "Throttling now" not in page.title() + page.locator("body").inner_text()


def test_crons_pages_are_one_site_on_a_phone(visit, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with listening() as inbox:
        job = Job(inbox, [capped("checkout-sessions")], notify=[])
        made = job.run().diagnosis.generated_at
    page = visit(job.out / "index.html", PHONE, now=made, timezone_id="Asia/Tokyo", locale="en-US")
    for part in (".name", ".cause", "time"):
        assert page.locator(f"a.row {part}").bounding_box()["height"] < 25  # one line each
    page.get_by_role("button", name="Local time").click()
    for link, heading in (
        ("checkout-sessions", "One incident: ongoing"),
        ("Latest report", "Throttling now"),
        ("Link", "One incident: ongoing"),
        ("Overview", "Throttling now"),
    ):
        page.get_by_role("link", name=link).first.click()
        expect(page.locator("h1")).to_have_text(heading)
        expect(page.locator(".verdict")).to_contain_text("GMT+9")
    page.clock.set_system_time(made + timedelta(minutes=16))
    page.clock.fast_forward("00:30")
    expect(page.get_by_role("alert")).to_contain_text("check that the scheduled job still runs")
    expect(page.locator("h1")).to_have_text("No pass since 4 Jan 21:00 GMT+9")


def test_the_index_says_until_when_it_holds_and_its_filter_knows_dates_and_back(visit, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    table = capped("orders", -640, -636).with_lane(
        None, "write", surges=(Surge(400, -640, -636, repeats=23, every=720),)
    )
    with listening() as inbox:
        job = Job(inbox, [table], notify=[], since="1h")
        job.cloud.advance(-11 * DAY - 700)
        job.run()
        made = job.run(11 * DAY + 700).diagnosis.generated_at
    still = visit(job.out / "index.html", PHONE, java_script_enabled=False)
    expect(still.locator(".verdict.clear")).to_contain_text(
        "No throttling This page is current until 4 Jan 2027 12:15 UTC."
    )

    page = visit(job.out / "index.html", PHONE, now=made)
    rows = page.locator("#history li:visible")
    assert rows.count() == 10 and page.evaluate("document.documentElement.scrollWidth") == PHONE[0]
    assert page.locator("#history ol").first.evaluate("list => list.scrollHeight === list.clientHeight")
    page.get_by_label("Filter the history").fill("26 Dec")  # among the rows that are folded away
    expect(rows).to_have_count(2)
    page.get_by_label("Filter the history").fill("4 Jan")
    expect(rows).to_have_count(1)
    rows.click()
    page.go_back()
    expect(rows).to_have_count(1 if page.get_by_label("Filter the history").input_value() else 10)


def test_dark_is_for_screens_and_print_unfolds_the_detail(visit):
    page = visit(diagnosis(*TWO.incidents, incident(id="earlier", group="orders-1")), color_scheme="dark")
    folded = [page.get_by_text("write_capacity = 240").first, page.locator("#earlier .do")]
    expect(page.locator(".group").first).to_have_css("background-color", "rgb(25, 29, 35)")
    assert not any(part.evaluate("it => it.checkVisibility()") for part in folded)
    page.emulate_media(media="print")
    expect(page.locator(".group").first).to_have_css("background-color", "rgb(255, 255, 255)")
    assert all(part.evaluate("it => it.checkVisibility()") for part in folded)


def test_an_incident_prints_on_about_one_sheet(visit, demo):
    printed = visit(replace(demo, incidents=demo.incidents[:5])).pdf(format="A4")
    assert 4 <= len(re.findall(rb"/Type /Page\b", printed)) <= 8
