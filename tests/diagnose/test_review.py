"""`ddbdiag review`: two periods side by side, with no good news that the data does not bear out."""

import csv
import json
import time
from dataclasses import replace as replace_spec
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

import ddbdiag
from ddbdiag.model import snapshot_file
from ddbdiag.report.review import as_csv, summary_text
from ddbdiag.simulator.showcases import FORTNIGHT
from tests.loopback import serve
from tests.simulator import DAY, ChangeSpec, Cloud, LaneSpec, Surge, TableSpec
from tests.support import NOW, invoke, signed_in

SHOP = "222233334444"


def review_of(tables, **settings):
    with signed_in(tables) as signed:
        return ddbdiag.review(session=signed, owner_tag="team", **settings)


def capped(name, *days, minutes=20, usual=50, team="shop", **fields):
    """Above its maximum for some minutes, so many days ago."""
    surges = tuple(Surge(250, -round(day * DAY) - 58, -round(day * DAY) - 58 + minutes) for day in days)
    return TableSpec(name, write=LaneSpec(usual, surges, maximum=100), on_demand=True, tags={"team": team}, **fields)


def statuses(review):
    return {problem.table: problem.status for problem in review.problems}


def test_problems_come_longest_first_with_status_owner_and_fix():
    review = review_of(FORTNIGHT)
    assert list(statuses(review).items()) == [
        ("price-history", "unresolved"),
        ("shipping-labels", "new"),
        ("ledger", "came-back"),
        ("invoices", "fixed"),
        ("wishlists", "quiet"),
    ]
    assert [problem.trend for problem in review.problems] == ["steady", "worse", "steady", "better", "better"]
    assert [bool(problem.lasting_fix) for problem in review.problems] == [True, True, True, False, False]
    assert all(problem.lasting_fix.commands and problem.lasting_fix.cost for problem in review.findings)
    assert [(total.owner, total.open_problems) for total in review.owners] == [
        ("catalog", 1),
        ("delivery", 1),
        ("payments", 1),
    ]
    in_picture = sum(minutes for row in review.tables for minutes in row.throttled_minutes)
    assert in_picture == review.total.current.throttled_minutes + review.total.previous.throttled_minutes


def test_a_hot_key_gets_advice_and_a_maximum_its_question():
    hot = TableSpec("hot", write=LaneSpec(380, (Surge(1350, -300, -250, kind="hot"),)), on_demand=True)
    advice, raised = (problem.lasting_fix for problem in review_of([hot, capped("orders", 1)]).problems)
    assert (advice.when, advice.commands) == ("lasting", [])
    assert raised.commands and "maximum doing its job?" in raised.cautions[0]


def test_only_evidence_makes_a_problem_fixed():
    def raised(maximum, days_ago=8):
        return (ChangeSpec(-round(days_ago * DAY), maximum=maximum),)

    tables = [
        capped("fixed", 9, 10, changes=raised(1000)),
        capped("fixed-this-week", 5, 6, changes=raised(1000, 4.5)),
        capped("not-yet-due", 2, 5, 8, changes=raised(1000, 1)),
        capped("too-little", 9, 10, changes=raised(120)),
        TableSpec("grew", write=LaneSpec(1400, (Surge(5200, -9 * DAY, -9 * DAY + 45),)), on_demand=True),
        capped("untouched", 9, 10),
        capped("idle", 9, 10, usual=0, changes=raised(1000)),
        capped("gone", 9, 10, changes=raised(1000), deleted=-3 * DAY),
    ]
    assert statuses(review_of(tables)) == {
        "fixed": "fixed",
        "fixed-this-week": "fixed",
        "not-yet-due": "unresolved",
        "too-little": "quiet",
        "grew": "quiet",
        "untouched": "quiet",
        "idle": "quiet",
        "gone": "deleted",
    }


def test_a_nightly_job_does_not_come_back_each_day():
    assert statuses(review_of([capped("nightly", *(day + 0.3 for day in range(7)))], since="1d")) == {
        "nightly": "unresolved"
    }


def test_the_summary_names_what_still_throttles_and_the_picture_stays_readable():
    name = "production-notification-preferences-TableA1B2C3D4-XYZ123456789"
    review = review_of([capped(name, 2, minutes=3 * DAY), capped("carts", 1)], out="out")
    assert f"Still throttled when last seen: {name}." in summary_text(review).detail
    page = Path(review.report).read_text()
    assert ">production-notification-prefere…23456789" in page and ">24h" in page


def test_counting_the_period_before_agrees_with_judging_it():
    """Without per-cause metrics, nothing shows that both periods hit one limit, so both are judged."""
    table = capped("orders", 1, 6.9, 7.1, 7.12, 7.2, 7.26, 7.28, 7.3, 9, 13.5)
    counted, judged = review_of([table], out="out"), review_of([replace_spec(table, per_cause_metrics=False)])
    assert counted.problems[0].previous == judged.problems[0].previous and counted.tables == judged.tables
    saved = snapshot_file.load(Path(counted.report).with_suffix(".snapshot.json.gz"))
    assert saved.tables[0].counted and counted.usage.billed_metrics < judged.usage.billed_metrics


def test_another_limit_in_the_period_before_is_another_problem():
    table = replace_spec(
        capped("orders", 1, 9, changes=(ChangeSpec(-8 * DAY, on_demand=True), ChangeSpec(-8 * DAY + 9, maximum=100))),
        on_demand=False,
    ).with_lane(None, "write", capacity=80, maximum=None)
    found = [(problem.limit, problem.status, problem.previous.incidents) for problem in review_of([table]).problems]
    assert found[0] == ("maximum", "new", 0) and found[1][::2] == ("provisioned", 1)


def test_missing_data_is_no_good_news():
    cloud = Cloud(NOW, [capped("orders", 9, changes=(ChangeSpec(-8 * DAY, maximum=1000),)), capped("carts", 6.5)])
    cloud.stop_publishing(-6 * DAY)
    review = review_of(cloud)
    assert statuses(review) == {"carts": "unresolved", "orders": "unknown"} and not review.complete
    assert [problem.trend for problem in review.problems] + [review.total.trend] == [None] * 3
    assert all(row.throttled_minutes[-1] is None for row in review.tables)
    assert "not compared" in summary_text(review).detail and "Could not read the latest minutes" in as_csv(review)


@pytest.mark.parametrize(("days", "resolution", "minutes"), [(7, 1, 2), (30, 5, 5), (45, 60, 60)])
def test_both_periods_are_counted_at_the_coarser_resolution(days, resolution, minutes):
    review = review_of([capped("orders", 2, 2 * days - 2, minutes=2)], since=f"{days}d")
    (problem,) = review.problems
    assert (problem.throttled_minutes, problem.previous.throttled_minutes) == (minutes, minutes)
    assert review.resolution_minutes == resolution
    assert (f"{resolution}-minute sums" in summary_text(review).detail) == (resolution > 1)


def test_incidents_within_neighbouring_hours_are_one_in_both_periods():
    review = review_of([capped("orders", 2, 2.04, 88, 88.04, minutes=2)], since="45d")
    assert (review.total.current.incidents, review.total.previous.incidents) == (1, 1)


def test_an_incident_across_the_periods_is_shared_out_by_local_day():
    review = review_of([capped("orders", 7, minutes=100)], timezone="Asia/Tokyo")
    (problem,) = review.problems
    assert (problem.status, problem.previous.throttled_minutes, problem.throttled_minutes) == ("unresolved", 58, 42)
    assert datetime(2027, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")) in review.days
    assert review.tables[0].throttled_minutes[7:9] == [58, 42]


def test_outside_text_stays_text_in_every_file():
    owners = ["=1+1", "+cmd", " -2", "@x", "\t=x", "007", "1e5", "Mar-24", "TRUE", "<b>|x"]
    review = review_of([capped(f"2024-{n}", 1, team=team) for n, team in enumerate(owners)], out="out")
    page = Path(review.report)
    rows = list(csv.DictReader(page.with_suffix(".csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == len(owners) and all(
        row[name][0] == "'" for row in rows for name in ("account", "table", "owner")
    )
    assert "<b>|x" not in page.read_text() + page.with_suffix(".md").read_text()
    again = ddbdiag.review(from_snapshot=page.with_suffix(".snapshot.json.gz"), owner_tag="team")
    assert again == replace(review, report=None)


def test_an_organisation_with_an_account_unseen_exits_3(monkeypatch):
    cloud = Cloud(time.time(), [capped("orders", 1)])
    cloud.add([capped("orders", 2, 3, team="Shop ")], account=SHOP)
    cloud.add([capped("orders", 1)], account="333344445555").external_id = "secret"
    Path("cron.toml").write_text('since = "3h"')
    with serve(cloud) as environment:
        monkeypatch.setenv("AWS_ENDPOINT_URL", environment["AWS_ENDPOINT_URL"])
        words = "review", "--organization-role", "ddbdiag", "--owner-tag", "Team", "--config", "cron.toml"
        result, failing = invoke(*words, "--format", "json"), invoke(*words, "--fail-on", "warning")
    review = json.loads(result.stdout)
    assert (result.exit_code, failing.exit_code) == (3, 4) and f"orders writes {SHOP}" in failing.stdout
    assert [problem["status"] for problem in review["problems"]] == ["new", "new"]
    assert [(total["current"]["incidents"], total["trend"]) for total in review["owners"]] == [(3, "worse")]
    assert review["total"]["trend"] is None


def test_a_period_before_that_cloudwatch_has_dropped_is_refused():
    with pytest.raises(ddbdiag.BadUsage, match="The period before starts over 455 days ago"):
        review_of([capped("orders")], since="300d")
