"""Whatever AWS does, the run ends, and never passes a failure off as health."""

import copy
import random
import threading
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import botocore.session
import pytest
from botocore.exceptions import ReadTimeoutError

import ddbdiag
from ddbdiag.aws import client
from ddbdiag.errors import CannotRun
from tests.simulator import AwsError, Cloud, IndexSpec, LaneSpec, Surge, TableSpec
from tests.support import NOW, diagnosis_of, drawn, refusing

TABLES = [drawn(name).table for name in ("scaling_comes_late", "index_hot_key", "own_maximum", "ordinary_day")]
NEEDED = {
    "ListTables": "dynamodb",
    "DescribeTable": "dynamodb",
    "ListMetrics": "cloudwatch",
    "GetMetricData": "cloudwatch",
    "DescribeScalableTargets": "application-autoscaling",
    "DescribeScalingPolicies": "application-autoscaling",
    "DescribeScalingActivities": "application-autoscaling",
    "DescribeScheduledActions": "application-autoscaling",
}
EXTRAS = ("DescribeContributorInsights", "GetInsightRuleReport")


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)


def causes(diagnosis):
    return {
        (incident.table, incident.index, incident.cause, incident.throttle_events) for incident in diagnosis.incidents
    }


def with_hook(hook, tables=TABLES, window=(-180, 0)):
    cloud = Cloud(NOW, tables)
    cloud.hook = hook
    return diagnosis_of(cloud, window)


def editing_results(edit):
    def hook(call, answer):
        reply = answer()
        if call.name == "GetMetricData":
            edit(call, reply)
        return reply

    return hook


@pytest.fixture(scope="module")
def truth():
    return causes(diagnosis_of(TABLES))


@pytest.mark.parametrize("name", NEEDED)
def test_a_denied_call_is_a_gap_that_names_the_permission(name):
    diagnosis = with_hook(refusing(name, code="AccessDeniedException", status=400))
    assert not diagnosis.complete
    assert any(f"{NEEDED[name]}:{name}" in gap.why for gap in diagnosis.gaps)
    if name != "GetMetricData":
        assert {incident.table for incident in diagnosis.incidents} == {table.name for table in TABLES[:3]}


@pytest.mark.parametrize("name", EXTRAS)
def test_a_missing_extra_is_only_a_note(name, truth):
    diagnosis = with_hook(refusing(name, code="AccessDeniedException", status=400))
    assert diagnosis.complete and causes(diagnosis) == truth and name in diagnosis.notes[0]


@pytest.mark.parametrize("name", NEEDED)
def test_a_call_that_hangs_is_given_up_for_all_tables_at_once(name, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.2)
    asked = []

    def hang(call, answer):
        if call.name == name:
            asked.append(call)
            deadline = time.monotonic() + 0.25
            while time.monotonic() < deadline:
                pass
            raise ReadTimeoutError(endpoint_url="simulated")
        return answer()

    diagnosis = with_hook(hang, TABLES[:1])
    assert any("hanging" in gap.why for gap in diagnosis.gaps) and len(asked) <= 4


def test_expired_credentials_stop_the_run():
    with pytest.raises(CannotRun, match="expired"):
        with_hook(refusing("GetCallerIdentity", code="ExpiredToken"))


@pytest.mark.parametrize("error", [AwsError("ThrottlingException"), AwsError("InternalFailure", status=500)])
def test_passing_failures_change_nothing(error, truth):
    tries = Counter()

    def fail_twice(call, answer):
        tries[call.name, str(call.params)] += 1
        if tries[call.name, str(call.params)] <= 2 and call.name != "GetCallerIdentity":
            raise error
        return answer()

    diagnosis = with_hook(fail_twice)
    assert diagnosis.complete and causes(diagnosis) == truth


def test_results_are_joined_across_pages(truth):
    def small_pages(call, answer):
        if call.name == "GetMetricData":
            call.params["MaxDatapoints"] = 900
        return answer()

    diagnosis = with_hook(small_pages)
    assert diagnosis.complete and causes(diagnosis) == truth


@pytest.mark.parametrize(
    "edit",
    [
        lambda reply: reply["MetricDataResults"][0].update(StatusCode="Forbidden", Values=[], Timestamps=[]),
        lambda reply: reply["MetricDataResults"][0].update(StatusCode="InternalError"),
        lambda reply: reply["MetricDataResults"][0].update(StatusCode="PartialData"),
        lambda reply: reply["MetricDataResults"][0].update(Messages=[{"Code": "SomethingNew"}]),
        lambda reply: reply["MetricDataResults"][0].update(Timestamps=[NOW - 600], Values=[]),
        lambda reply: reply["MetricDataResults"].pop(),
        lambda reply: reply.update(Messages=[{"Code": "MaxMetricsExceeded"}]),
        lambda reply: reply.clear(),
    ],
)
def test_an_incomplete_reply_inside_a_200_is_a_gap(edit):
    diagnosis = with_hook(editing_results(lambda _, reply: edit(reply)), TABLES[3:])
    assert not diagnosis.complete and not diagnosis.incidents


@pytest.mark.parametrize("lost", ["Consumed", "Provisioned", "KeyRange", "Requests", "ThrottleEvents"])
def test_an_incident_is_still_reported_when_its_minutes_go_unread(lost):
    def forbid(call, reply):
        for query, result in zip(call.params["MetricDataQueries"], reply["MetricDataResults"], strict=True):
            if query["MetricStat"]["Period"] == 60 and lost in query["MetricStat"]["Metric"]["MetricName"]:
                result.update(StatusCode="Forbidden", Values=[], Timestamps=[])

    diagnosis = with_hook(editing_results(forbid))
    assert not diagnosis.complete
    assert {incident.table for incident in diagnosis.incidents} == {table.name for table in TABLES[:3]}


def optional_paths(value, shape, path=()):
    """Where the fields are that AWS's own model does not require."""
    if shape.type_name == "list":
        for item in value[:1]:
            yield from optional_paths(item, shape.member, (*path, 0))
    elif shape.type_name == "structure":
        for key in value.keys() & shape.members.keys():
            yield from [] if key in shape.required_members else [(*path, key)]
            yield from optional_paths(value[key], shape.members[key], (*path, key))


@pytest.mark.parametrize("name", [name for name in (*NEEDED, *EXTRAS) if name != "GetMetricData"])
def test_any_optional_field_may_be_missing(name):
    service = {**NEEDED, EXTRAS[0]: "dynamodb", EXTRAS[1]: "cloudwatch"}[name]
    shape = botocore.session.get_session().get_service_model(service).operation_model(name).output_shape
    tables, seen = TABLES[:1] if "Sc" in name else TABLES[1:2], set()

    def record(call, answer):
        reply = answer()
        seen.update(optional_paths(reply, shape) if call.name == name else ())
        return reply

    with_hook(record, tables)
    assert seen
    for path in sorted(seen, key=str):

        def drop(call, answer, path=path):
            reply = inner = copy.deepcopy(answer())
            if call.name == name and path in set(optional_paths(reply, shape)):
                for key in path[:-1]:
                    inner = inner[key]
                del inner[path[-1]]
            return reply

        diagnosis = with_hook(drop, tables)
        assert diagnosis.incidents or not diagnosis.complete, path


def slots(value):
    """Each container in a reply, with each of its keys. The first item of a list stands for all."""
    for key in value if isinstance(value, dict) else range(len(value[:1])) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@pytest.mark.parametrize("seed", range(8))
def test_nonsense_from_optional_sources_stops_nothing_and_the_snapshot_opens(seed):
    def spoil(call, answer):
        reply = copy.deepcopy(answer())
        if call.name in (*EXTRAS, "LookupEvents", "GetResources", "GetProducts"):
            rng = random.Random(f"{seed} {call.name}")
            if rng.random() < 0.7 and (places := list(slots(reply))):
                container, key = rng.choice(places)
                container[key] = rng.choice([None, -5, 1e300, "NaN", [3], {"a": 1}])
        return reply

    cloud = Cloud(NOW, [replace(TABLES[1], tags={"team": "shop"})])
    cloud.hook = spoil
    diagnosis = diagnosis_of(cloud, owner_tag="team", out="saved")
    assert diagnosis.complete and diagnosis.incidents
    assert causes(ddbdiag.diagnose(from_snapshot=next(Path("saved").glob("*.gz")))) == causes(diagnosis)


def test_a_table_that_vanishes_after_it_was_listed_is_still_diagnosed():
    diagnosis = with_hook(refusing("DescribeTable", code="ResourceNotFoundException", status=400), TABLES[2:3])
    assert diagnosis.complete and [incident.remedies[0].id for incident in diagnosis.incidents] == ["deleted"]


def test_sees_a_first_throttle_that_is_a_minute_old():
    table = TableSpec("orders", write=LaneSpec(50, (Surge(900, -3),), maximum=100), on_demand=True)
    (incident,) = diagnosis_of([table]).incidents
    assert incident.ongoing and (incident.end - incident.start).total_seconds() == 60


@pytest.mark.parametrize("days", [15, 63, 100])
def test_an_incident_across_a_retention_edge_is_one_incident(days):
    start = -days * 1440 - 200
    table = TableSpec("orders", LaneSpec(50, (Surge(200, start, start + 500),), capacity=100))
    (incident,) = diagnosis_of([table], (start - 600, start + 1500)).incidents
    assert incident.cause == "under-provisioned" and incident.confidence == "likely"
    assert (incident.end - incident.start).total_seconds() / 60 == pytest.approx(500, abs=120)


def test_long_names_and_twenty_indexes():
    indexes = [
        IndexSpec(f"{n:03}".ljust(255, "i"), write=LaneSpec(capacity=100 if n == 13 else 900)) for n in range(20)
    ]
    table = TableSpec("t" * 255, write=LaneSpec(50, (Surge(200, -50),), capacity=900), indexes=tuple(indexes))
    assert [incident.index for incident in diagnosis_of([table]).incidents] == [indexes[13].name]


def test_a_reply_that_never_finishes_is_abandoned(monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.5)
    release = threading.Event()
    diagnosis = with_hook(
        lambda call, answer: (call.name == "ListMetrics" and release.wait(30), answer())[1], TABLES[2:3]
    )
    release.set()
    assert diagnosis.incidents and "hanging" in diagnosis.gaps[0].why


def test_a_reply_without_a_required_field_is_a_gap():
    def strip(call, answer):
        reply = answer()
        for target in reply.get("ScalableTargets", ()):
            del target["MaxCapacity"]
        return reply

    diagnosis = with_hook(strip, TABLES[:1])
    assert diagnosis.incidents and "left out a field" in diagnosis.gaps[0].why


def test_a_login_page_in_place_of_aws_is_a_clear_error():
    cloud = Cloud(NOW)
    cloud.respond = lambda *_: (200, {}, b"<html><body>Please log in</body></html>")
    with pytest.raises(CannotRun, match="not AWS's"):
        diagnosis_of(cloud)


def test_the_series_of_refusals_are_not_asked_for_over_the_calm_hour_before():
    def hook(call, answer):
        for asked in (query["MetricStat"] for query in call.params.get("MetricDataQueries", ())):
            if asked["Period"] == 60:
                starts[asked["Metric"]["MetricName"]].append(call.params["StartTime"])
        return answer()

    starts, lane = defaultdict(list), LaneSpec(100, capacity=200, surges=(Surge(900, -40),))
    (incident,) = with_hook(hook, [TableSpec("orders", write=lane)]).incidents
    refusals = min(starts["WriteProvisionedThroughputThrottleEvents"])
    assert min(starts["ConsumedWriteCapacityUnits"]) + 3600 == refusals == min(starts["ThrottledRequests"])
    assert refusals <= incident.start.timestamp() and incident.confidence == "confirmed"


def test_unread_minutes_of_the_reads_cast_no_doubt_on_the_writes():
    def hook(call, answer):
        reply = answer()
        asked = {query["Id"]: query["MetricStat"] for query in call.params.get("MetricDataQueries", ())}
        for result in reply.get("MetricDataResults", ()) if asked else ():
            if (asked[result["Id"]]["Metric"]["MetricName"], asked[result["Id"]]["Period"]) == (
                "ReadThrottleEvents",
                60,
            ):
                result.update(StatusCode="Forbidden", Timestamps=[], Values=[])
        return reply

    lane = LaneSpec(100, capacity=200, surges=(Surge(900, -40),))
    diagnosis = with_hook(hook, [TableSpec("orders", read=lane, write=lane)])
    assert {incident.operation: incident.confidence for incident in diagnosis.incidents} == {
        "read": "likely",
        "write": "confirmed",
    }
    assert not diagnosis.complete


def test_empty_minutes_do_not_undo_what_the_totals_found():
    def empty(call, reply):
        periods = {query["Id"]: query["MetricStat"]["Period"] for query in call.params["MetricDataQueries"]}
        for result in reply["MetricDataResults"]:
            if periods[result["Id"]] == 60:
                result.update(Timestamps=[], Values=[])

    diagnosis = with_hook(editing_results(empty), [TableSpec("orders", write=LaneSpec(900, capacity=200))])
    assert [found.table for found in diagnosis.incidents] == ["orders"] and "minutes" in {
        found.kind for found in diagnosis.gaps
    }


@pytest.mark.parametrize(("created", "verdict"), [(-150, "clear"), (-100_000, "incomplete")])
def test_silence_is_no_gap_only_while_an_accounts_first_table_is_being_created(created, verdict):
    def hook(_, answer):
        reply = answer()
        for result in reply.get("MetricDataResults", ()):
            kept = [
                point for point in zip(result["Timestamps"], result["Values"], strict=True) if point[0] > NOW - 3600
            ]
            result.update(Timestamps=[at for at, _ in kept], Values=[value for _, value in kept])
        return reply

    cloud = Cloud(NOW, [TableSpec("orders", on_demand=True, created=created)])
    cloud.hook = hook
    assert diagnosis_of(cloud).verdict == verdict
