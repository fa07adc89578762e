from itertools import count

import pytest

from tests.simulator import AwsError, IndexSpec, LaneSpec, Surge, TableSpec
from tests.simulator.region import Lags
from tests.watch.job import Job, capped, is_search, quiet


def method(passed):
    return passed.diagnosis.places[0].method


def tables(passed):
    return sorted(incident.table for incident in passed.diagnosis.incidents)


def test_a_later_pass_searches_rereads_only_what_throttles_and_says_what_it_costs(inbox):
    job = Job(inbox, [capped(), *(TableSpec(f"idle-{n}") for n in range(100))])
    first, later = job.run(), job.run(after=5)
    assert (method(first), method(later)) == ("sweep", "Metrics Insights")
    assert (job.cloud.calls["dynamodb", "DescribeTable"], job.cloud.calls["dynamodb", "ListTables"]) == (1, 0)
    assert job.cloud.billed_metrics <= later.diagnosis.usage.billed_metrics < 32
    assert later.diagnosis.incidents[0].throttled_requests > first.diagnosis.incidents[0].throttled_requests
    month = (later.diagnosis.usage.billed_metrics * 8640 + 222 * 120) / 100_000
    assert f"${month:.2f} a month" in job.index()


def test_a_small_account_is_swept_every_pass(inbox):
    job = Job(inbox, [], always_sweep_series=200)
    assert [method(job.run(after)) for after in (0, 5)] == ["sweep", "sweep"]


def test_tables_and_indexes_made_since_the_sweep_are_found_without_another(inbox):
    index = IndexSpec("by-status", read=LaneSpec(10, (Surge(400, 6),), maximum=100))
    job = Job(inbox, [])
    job.run()
    job.cloud.add([capped(start=6, created=2), TableSpec("users", on_demand=True, indexes=(index,), created=2)])
    for passed in (job.run(after=15), job.run(after=5)):
        assert (method(passed), tables(passed)) == ("Metrics Insights", ["orders", "users"])


def test_a_throttle_that_is_published_late_is_found(inbox):
    job = Job(inbox, [capped(start=-3, end=-1)])
    job.cloud.lags = Lags(publish=10, insights=5)
    assert [tables(job.run(after)) for after in (0, 5, 5, 5)] == [[], [], ["orders"], ["orders"]]


def test_the_sweep_finds_what_the_search_never_showed(inbox):
    job = Job(inbox, [capped(start=30, end=40)], since="12h")
    job.cloud.lags = Lags(insights=10_000, listing=10_000)
    assert [tables(job.run(after)) for after in (0, 45, 120, 200)] == [[], [], [], ["orders"]]
    assert inbox.labels() == ["Ended, critical"]


def result(label, status="Complete"):
    return {"Id": "q", "Label": label, "StatusCode": status, "Timestamps": [0], "Values": [9]}


@pytest.mark.parametrize(
    "reply",
    [
        None,
        {"Messages": [{"Code": "MaxMatchingResultsExceeded"}]},
        {"MetricDataResults": [result("orders", "PartialData")]},
        {"MetricDataResults": [result(f"table-{n}") for n in range(500)]},
        {"MetricDataResults": [result("q")]},
        {"MetricDataResults": [result("Other")]},
    ],
)
def test_any_doubt_about_the_search_means_a_sweep(inbox, reply):
    def hook(call, answer):
        if not is_search(call) or "Index" in call.params["MetricDataQueries"][0]["Expression"]:
            return answer()
        if reply is None:
            raise AwsError("ValidationError")
        return reply

    job = Job(inbox, [capped(start=1)])
    job.run()
    job.cloud.hook = hook
    passed = job.run(after=5)
    assert (method(passed), tables(passed), passed.diagnosis.complete) == ("sweep", ["orders"], True)


def test_the_budget_holds_when_every_search_fails_and_serious_incidents_come_first(inbox):
    def hook(call, answer):
        if is_search(call):
            raise AwsError("ValidationError")
        return answer()

    job = Job(inbox, [capped(), *(TableSpec(f"idle-{n}") for n in range(200))], daily_budget=0.015)
    job.cloud.hook, billed = hook, 0
    for _ in range(8):
        report = job.run(after=5).diagnosis
        billed += job.cloud.billed_metrics
        assert (report.generated_at - report.incidents[0].end).total_seconds() < 300
    assert billed <= 1500
    assert any("daily budget" in gap.why for gap in report.gaps)
    blind = "ddbdiag cannot see account 111122223333 us-east-1"
    assert inbox.labels() == ["New, critical", "ddbdiag is short of budget", blind]
    job.heal()
    assert job.run(after=720).diagnosis.complete
    assert inbox.labels() == []


def test_what_the_budget_skipped_is_a_gap_and_is_read_later(inbox):
    job = Job(inbox, [capped(f"orders-{n}", -30, -5) for n in range(9)], daily_budget=0.004)
    short = job.run().diagnosis
    assert 0 < len(short.incidents) == 9 - len(short.gaps) < 9
    job.settings["daily_budget"] = 10
    assert len(job.run(after=90).diagnosis.incidents) == 9


def test_a_pass_that_dies_has_still_paid(inbox):
    class Died(BaseException):
        pass

    def hook(call, answer):
        answer()
        if call.name == "GetMetricData":
            raise Died
        return answer()

    job = Job(inbox, quiet(40)[10:], daily_budget=0.001)
    job.cloud.hook = hook
    with pytest.raises(Died):
        job.run()
    job.heal()
    assert "daily budget" in job.run(after=5).diagnosis.gaps[0].why
    assert job.cloud.billed_metrics < 20


def test_retried_calls_count_against_the_budget(inbox, monkeypatch):
    def bill_and_fail(call, answer):
        reply = answer()
        if call.name == "GetMetricData" and next(attempts) % 3:
            raise AwsError("InternalServiceError", status=500)
        return reply

    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    job, attempts = Job(inbox, [capped(), *quiet(60)[10:]], daily_budget=0.006), count(1)
    job.cloud.hook = bill_and_fail
    assert 300 < billed_in(job, passes=8) <= 600


def test_series_that_begin_to_throttle_count_against_the_budget(inbox):
    job = Job(inbox, [capped(f"orders-{n}", 1) for n in range(60)] + quiet(80)[10:], daily_budget=0.008)
    assert 600 < billed_in(job, passes=8) <= 800


def billed_in(job, passes):
    billed = 0
    for number in range(passes):
        job.run(after=10 * bool(number))
        billed += job.cloud.billed_metrics
    return billed
