"""An incident may be called over only when that is known, and everyone who heard of it hears how it ended."""

import shutil

import pytest

from tests.simulator import AwsError, ChangeSpec, IndexSpec, LaneSpec, Surge, TableSpec
from tests.support import refusing
from tests.watch.job import PAGERDUTY, Job, actions, capped, quiet


def paging(inbox, troubled, **settings):
    return Job(inbox, troubled, notify=[inbox.url("chat"), PAGERDUTY], **settings)


def assert_alert_closed(inbox):
    (opened, alert), closed = actions(inbox)
    assert (opened, closed) == ("trigger", ("resolve", alert))


def publishing_until(cut):
    def hook(call, answer):
        reply = answer()
        for result in reply["MetricDataResults"] if call.name == "GetMetricData" else ():
            kept = [point for point in zip(result["Timestamps"], result["Values"], strict=True) if point[0] < cut]
            result["Timestamps"], result["Values"] = [at for at, _ in kept], [value for _, value in kept]
        return reply

    return hook


@pytest.mark.parametrize("more_minutes", [0, 4])
def test_a_cloudwatch_that_stops_publishing_ends_nothing(inbox, more_minutes):
    job = Job(inbox, [capped()], blind_passes=99)
    (first,) = job.run().diagnosis.incidents
    job.cloud.hook = publishing_until(job.cloud.now + 60 * (more_minutes - 2))
    for after in (18, 25, 200):
        report = job.run(after).diagnosis
        assert [incident.ongoing for incident in report.incidents] == [True]
        assert "no data since" in report.gaps[0].why
    job.heal()
    report = job.run(after=5).diagnosis
    assert (report.complete, [one.id for one in report.incidents], inbox.labels()) == (
        True,
        [first.id],
        ["New, critical"],
    )


def test_a_table_that_falls_idle_is_resolved(inbox):
    job = Job(inbox, [TableSpec("orders", write=LaneSpec(0, (Surge(400, -20, 0),), maximum=200), on_demand=True)])
    assert all(job.run(after).diagnosis.complete for after in (0, 40))
    assert inbox.labels() == ["New, critical", "Resolved"]


@pytest.mark.parametrize("what", ["table", "index"])
def test_what_is_deleted_is_resolved_and_said_to_be_deleted(inbox, what):
    def without_indexes(call, answer):
        reply = answer()
        reply.get("Table", {}).pop("GlobalSecondaryIndexes", None)
        return reply

    index = IndexSpec("by-status", read=LaneSpec(10, (Surge(400, -20, 8),), maximum=100))
    job = Job(inbox, [capped(deleted=8) if what == "table" else TableSpec("orders", on_demand=True, indexes=(index,))])
    job.run()
    job.cloud.hook = without_indexes
    job.run(after=50)
    _, resolved = inbox.take("chat")
    assert resolved["title"].startswith("Resolved")
    assert resolved["message"].endswith(f"The {what} was deleted.")


@pytest.mark.parametrize("how", ["excluded", "another account"])
def test_a_table_that_is_no_longer_watched_is_said_to_be_so(inbox, how):
    job = paging(inbox, [capped()])
    (incident,) = job.run().diagnosis.incidents
    if how == "excluded":
        job.settings["exclude"] = ["orders"]
    else:
        job.cloud.add(quiet(2), account="999988887777")
        job.cloud.account = "999988887777"
    assert inbox.labels() == ["New, critical"]
    site = {name: content for name, content in job.files().items() if not name.startswith(".ddbdiag")}
    for after in (5, 5):
        report = job.run(after).diagnosis
        assert (report.verdict, report.incidents, inbox.labels()) == ("unconfirmed", [], [])
        assert "Not covered by the last pass" in report.warnings[0]
        assert job.files() | site == job.files()
    assert (job.run(after=5).diagnosis.verdict, inbox.labels()) == ("unconfirmed", ["No longer watched"])
    for name in ("index.html", "latest.html", f"incidents/{incident.id}.html"):
        page = (job.out / name).read_text()
        assert "No longer watched" in page
        assert not any(claim in page for claim in ("Throttling has ended", "Throttling now", ">ongoing<"))
    assert_alert_closed(inbox)


def test_passes_by_hand_end_nothing_unless_they_come_in_a_row(inbox):
    job = paging(inbox, [capped()], tables=["orders", "gone"], blind_passes=2)
    job.run()
    opened, _ = actions(inbox), inbox.take("chat")
    for _ in range(3):
        job.run(after=2, tables=["quiet-0"])
        assert job.run(after=3).diagnosis.verdict == "throttling"
    assert (len(opened), inbox.received) == (2, [])
    for _ in range(2):
        job.run(after=5, tables=["quiet-0"])
    assert sorted(actions(inbox)) == sorted(("resolve", alert) for _, alert in opened)


def test_a_table_that_is_watched_again_is_news_again(inbox):
    job = Job(inbox, [capped()], blind_passes=1)
    for exclude in ([], ["orders"], []):
        job.settings["exclude"] = exclude
        job.run(after=5)
    assert inbox.labels() == ["New, critical", "No longer watched", "New, critical"]
    assert "No longer watched" not in job.index()


def test_removing_a_region_that_could_not_be_seen_is_no_recovery(inbox):
    def hook(call, answer):
        if call.region == "eu-west-1":
            raise AwsError("AccessDenied", status=403)
        return answer()

    job = paging(inbox, [], regions=["us-east-1", "eu-west-1"], blind_passes=1)
    job.cloud.hook = hook
    job.run()
    job.settings["regions"] = ["us-east-1"]
    for after in (5, 5):
        job.run(after)
    assert inbox.titles()[1:] == ["No longer watched: account 111122223333 eu-west-1"]
    assert_alert_closed(inbox)


def test_a_lasting_gap_that_holds_back_resolved_is_told(inbox):
    job = Job(inbox, [capped(end=5)], blind_passes=2)
    job.run()
    job.cloud.hook = refusing("DescribeTable")
    for after in (30, 30, 30):
        job.run(after)
    _, notice = inbox.take("chat")
    assert "cannot see" in notice["title"]
    assert "dynamodb:DescribeTable" in notice["message"]


def test_downtime_longer_than_keep_is_one_gap_and_loses_no_resolved(inbox):
    job = paging(inbox, [capped(end=20)], keep="1d")
    job.run()
    inbox.refused |= {"chat", "pagerduty"}
    assert ["keep" in gap.what for gap in job.run(after=26 * 60).diagnosis.gaps] == [True]
    inbox.refused.clear()
    assert all(job.run(after).diagnosis.complete for after in (5, 720, 730))
    assert (inbox.labels(), list(job.out.glob("incidents/*"))) == (["New, critical", "Resolved"], [])
    assert_alert_closed(inbox)


def test_a_destination_that_never_recovers_holds_nothing_for_ever(inbox):
    job = Job(inbox, [capped(end=0)], keep="1d")
    inbox.refused.add("chat")
    assert [bool(job.run(after).undelivered) for after in (0, 60, 1460, 5)] == [True, True, True, False]


def test_a_deleted_state_is_a_lost_one(inbox):
    job = Job(inbox, [capped(start=20, end=40)])
    job.run()
    shutil.rmtree(job.out / ".ddbdiag")
    for after in (90, 5):
        job.run(after)
    assert inbox.labels() == ["Ended, critical", "ddbdiag lost its memory"]


def test_a_confirmed_fix_resolves_at_once_and_for_good(inbox):
    lane = LaneSpec(50, (Surge(350, -40),), capacity=100)
    job = paging(inbox, [TableSpec("orders", write=lane, changes=(ChangeSpec(1, capacity=900),))])
    for after in (0, 5, 5):
        job.run(after)
    _, resolved = inbox.take("chat")
    assert resolved["title"].startswith("Resolved") and "The fix worked" in resolved["message"]
    assert_alert_closed(inbox)
    assert [job.run(after).news for after in (5, 5, 30)] == [[], [], []]


def test_a_first_pass_pages_nobody_for_what_has_been_fixed(inbox):
    lane = LaneSpec(50, (Surge(350, -40),), capacity=100)
    passed = paging(inbox, [TableSpec("orders", write=lane, changes=(ChangeSpec(-8, capacity=900),))]).run()
    assert (passed.diagnosis.verdict, inbox.received) == ("ended", [])


def test_strays_after_an_incident_do_not_keep_its_alert_open(inbox):
    surges = (Surge(400, -20, 0), Surge(0.05, 0, kind="stray"))
    job = paging(inbox, [TableSpec("orders", write=LaneSpec(100, surges, maximum=200), on_demand=True)])
    for after in (0, *[10] * 8):
        job.run(after)
    assert inbox.labels() == ["New, critical", "Resolved"]
    assert_alert_closed(inbox)


def test_a_table_whose_own_series_stop_is_not_resolved(inbox):
    def only_the_account(call, answer):
        of_table = "'orders'" in str(call.params.get("MetricDataQueries"))
        return (silence if of_table else lambda _, answer: answer())(call, answer)

    job = Job(inbox, [capped()], blind_passes=99)
    job.run()
    silence, job.cloud.hook = publishing_until(job.cloud.now), only_the_account
    assert [job.run(after).diagnosis.verdict for after in (15, 15, 15)] == ["throttling"] * 3
    assert inbox.labels() == ["New, critical"]


def test_cloudtrail_is_not_asked_for_the_same_time_again_and_its_answer_is_kept(inbox):
    def hook(call, answer):
        spans.extend([call.params["EndTime"] - call.params["StartTime"]] if call.name == "LookupEvents" else [])
        return answer()

    job, spans = (
        Job(inbox, [TableSpec("orders", write=LaneSpec(540, capacity=900), changes=(ChangeSpec(-40, capacity=150),))]),
        [],
    )
    job.cloud.hook = hook
    *_, last = [job.run(after) for after in (0, 5, 5)]
    first, *later = sorted(set(spans), reverse=True)
    assert first > 3600 and later == [20 * 60] and spans.count(first) * 2 == spans.count(20 * 60)
    assert (
        any(event.actor for event in last.diagnosis.incidents[0].events)
        and "Role deploy" in inbox.take("chat")[0]["message"]
    )
