"""When a destination cannot be told, someone else hears of it, and of any alert that is left open there."""

import pytest

from tests.support import refusing
from tests.watch.job import IN_S3, PAGERDUTY, Job, actions, capped, open_alerts

DAY_MINUTES = 24 * 60
CANNOT_TELL_SHOP = "ddbdiag cannot tell destination 1 of route 1 (json)"


def with_dead_route(inbox, table, **settings):
    inbox.refused.add("shop")
    return Job(inbox, [table], routes=[{"notify": inbox.url("shop")}], **settings)


def test_the_fallback_stands_in_for_a_dead_route_at_once_and_retries_end(inbox):
    notify, heartbeat = [inbox.url("chat"), PAGERDUTY], inbox.url("beat", "http")
    job = with_dead_route(inbox, capped(end=3), notify=notify, heartbeat=heartbeat)
    job.run()
    assert inbox.labels() == ["New, critical", CANNOT_TELL_SHOP]
    assert "tried again" in job.run(after=60).undelivered[0]
    assert "tried again" in job.run(after=DAY_MINUTES).undelivered[0]
    assert job.run(after=5).undelivered == []
    assert (inbox.labels(), len(inbox.take("beat"))) == (["Resolved", "No longer tried"], 4)
    assert open_alerts(inbox.take("pagerduty")) == {}


def test_the_fallback_hears_of_an_incident_that_ended_before_a_dead_route_could(inbox):
    job = with_dead_route(inbox, capped(start=10, end=20))
    assert [(job.run(after), inbox.labels())[1] for after in (0, 120, 5, 5)] == [
        [],
        ["Ended, critical"],
        [],
        [CANNOT_TELL_SHOP],
    ]


def test_the_fallback_stands_in_without_the_store_too(inbox):
    job = with_dead_route(inbox, capped(), notify=[f"critical={PAGERDUTY}"], **IN_S3)
    job.cloud.hook = refusing("s3")
    job.run()
    assert ["table orders" in event["payload"]["summary"] for event in inbox.take("pagerduty")] == [True]


def test_what_nobody_else_knows_of_is_never_given_up(inbox):
    job = with_dead_route(inbox, capped(end=3), notify=[])
    for after in (0, 60, 2 * DAY_MINUTES):
        assert "tried again" in job.run(after).undelivered[0]
    inbox.refused.clear()
    job.run(after=5)
    assert inbox.labels("shop") == ["Ended, critical"]


@pytest.mark.parametrize("in_a_route", [False, True])
def test_a_page_that_is_refused_is_told_to_those_that_work(inbox, in_a_route):
    notify = [inbox.url("chat"), f"critical={PAGERDUTY}"]
    job = Job(inbox, [capped()], **{"notify": [], "routes": [{"notify": notify}]} if in_a_route else {"notify": notify})
    inbox.refused.add("pagerduty")
    for after in (0, 5):
        job.run(after)
    _, notice = inbox.take("chat")
    assert ("(PagerDuty)" in notice["title"], "HTTP 500" in notice["message"]) == (True, True)
    inbox.refused.clear()
    job.run(after=5)
    assert (inbox.labels(), len(actions(inbox))) == (["Resolved"], 1)


@pytest.mark.parametrize("kind", ["chat", "pagerduty"])
def test_what_came_and_went_while_the_only_address_was_dead_is_told_to_the_one_that_replaces_it(inbox, kind):
    job = Job(inbox, [capped(end=10)], notify=[inbox.url("dead")])
    inbox.refused.add("dead")
    for after in (0, 5, 5, 60, 2 * DAY_MINUTES):
        job.run(after)
    job.settings["notify"] = [inbox.url("chat") if kind == "chat" else PAGERDUTY]
    assert [job.run(after).undelivered for after in (5, 5, 5, 5)] == [[]] * 4
    told = inbox.labels() + [action for action, _ in actions(inbox)]
    assert told == (["Ended, critical"] if kind == "chat" else ["trigger", "resolve"])


def test_two_dead_destinations_do_not_keep_each_other_going(inbox):
    job = Job(inbox, [capped(end=3)], notify=[inbox.url(name) for name in ("chat", "mail", "sms")])
    inbox.refused |= {"mail", "sms"}
    for after in (0, 60, DAY_MINUTES, 5):
        job.run(after)
    assert job.run(after=5).undelivered == []


def test_an_alert_whose_resolve_is_refused_for_a_day_is_left_to_a_person(inbox):
    job = Job(inbox, [capped(end=3)], notify=[inbox.url("chat"), PAGERDUTY], blind_passes=1)
    job.run()
    ((_, alert),) = actions(inbox)
    inbox.refused.add("pagerduty")
    for after in (60, DAY_MINUTES):
        job.run(after)
    assert alert in inbox.take("chat")[-1]["message"]
    assert job.run(after=5).undelivered == []


@pytest.mark.parametrize("later", [[], [{"notify": "b" * 32}]])
def test_an_alert_at_a_key_that_has_left_the_settings_is_named_once(inbox, later):
    job = Job(inbox, [capped(end=10)], routes=[{"notify": PAGERDUTY}])
    job.run()
    ((_, alert),), by_hand = actions(inbox), []
    for after in (5, 5, 5, 5, 60, 5, 5):
        job.run(after, routes=later)
        by_hand.append([alert in one["message"] for one in inbox.take("chat") if "by hand" in one["title"]])
    assert by_hand == [[], [], [], [], [], [], [True]]
    inbox.take("pagerduty")
    job.run(after=5)
    assert actions(inbox) == [("resolve", alert)]


def test_passes_by_hand_without_destinations_send_nobody_looking_for_an_alert(inbox):
    job = Job(inbox, [capped()], notify=[inbox.url("chat"), PAGERDUTY])
    job.run()
    for this_once in (*[{"notify": []}] * 3, {}):
        job.run(after=1, **this_once)
    assert (inbox.labels(), len(actions(inbox))) == (["New, critical"], 1)


@pytest.mark.parametrize(
    ("has_chat", "wait", "told"),
    [(True, "0", ["Ended, critical"]), (False, "0", ["trigger", "resolve"]), (True, "1h", []), (False, "1h", [])],
)
def test_what_came_and_went_between_passes_is_told_although_its_route_only_pages(inbox, has_chat, wait, told):
    routes = [{"notify": f"critical={PAGERDUTY}", "for": wait}]
    job = Job(inbox, [capped(start=10, end=50)], notify=["b" * 32, *[inbox.url("chat")] * has_chat], routes=routes)
    assert [job.run(after).undelivered for after in (0, 120, 5, 5)] == [[]] * 4
    assert inbox.labels() + [action for action, _ in actions(inbox)] == told


def test_the_fallback_hears_nothing_of_what_a_route_was_paged_for(inbox):
    job = Job(inbox, [capped(end=3)], routes=[{"notify": PAGERDUTY.replace(":", ": ")}])
    for after in (0, 60, 5):
        job.run(after)
    assert inbox.labels() + [action for action, _ in actions(inbox)] == ["trigger", "resolve"]
