"""However the data of a throttling account is hidden, no command reassures."""

import time
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ddbdiag
from tests.simulator import AwsError, Cloud, IndexSpec, LaneSpec, ScalingSpec, Surge, TableSpec
from tests.support import NOW, audit_of, diagnosis_of, signed_in

HONEST = {"throttling", "at-risk", "incomplete", "unconfirmed"}
SURGE = (Surge(900, -50),)
SMALL_INDEX = IndexSpec("by-day", write=LaneSpec(capacity=150))
THROTTLING = [
    TableSpec("orders", write=LaneSpec(100, SURGE, capacity=150)),
    TableSpec("orders", write=LaneSpec(100, SURGE, capacity=3000), indexes=(SMALL_INDEX,)),
    TableSpec("orders", read=LaneSpec(100, SURGE, scaling=ScalingSpec(100, 200))),
    TableSpec("orders", write=LaneSpec(50, (Surge(1800, -50, kind="hot"),)), on_demand=True),
]
CALLS = ["ListTables", "DescribeTable", "ListMetrics", "GetMetricData", "DescribeScalableTargets"]
METRICS = ["Throttle", "Consumed", "Provisioned", "Account", "Successful", "WriteThrottleEvents", "ReadThrottleEvents"]


def refusal(name, skipped):
    def hide(call, reply, count):
        if call.name == name and count > skipped:
            raise AwsError("AccessDeniedException")

    return hide


def each_result(change, part=""):
    def hide(call, reply, _):
        queries = {query["Id"]: str(query) for query in call.params.get("MetricDataQueries", ())}
        for result in list(reply.get("MetricDataResults", ())):
            if part in queries.get(result["Id"], ""):
                change(reply, result)

    return hide


def failed(status):
    return lambda _, result: result.update(StatusCode=status, Timestamps=[], Values=[])


def unpublished(first, last):
    def change(_, result):
        points = zip(result["Timestamps"], result["Values"], strict=True)
        kept = [point for point in points if not NOW + 60 * first <= point[0] < NOW + 60 * last]
        result.update(Timestamps=[at for at, _ in kept], Values=[value for _, value in kept])

    return change


HIDINGS = st.one_of(
    st.builds(refusal, st.sampled_from(CALLS), st.integers(0, 4)),
    st.builds(each_result, st.sampled_from(["Forbidden", "InternalError"]).map(failed), st.sampled_from(METRICS)),
    st.builds(each_result, st.just(lambda reply, it: reply["MetricDataResults"].remove(it)), st.sampled_from(METRICS)),
    # An empty reply for the throttle totals alone is what a healthy table gives, so it is not among these.
    st.builds(each_result, st.just(failed("Complete")), st.sampled_from(["", *METRICS[1:5]])),
    st.builds(each_result, st.builds(unpublished, st.integers(-11_000, 0), st.integers(-40, 100))),
)


def diagnose(cloud, hide, _):
    hide()
    return diagnosis_of(cloud).verdict


def follow(cloud, hide, _):
    """The first look sees everything."""

    def wait(_):
        cloud.advance(1)
        hide()

    with signed_in(cloud) as session, mock.patch.multiple("ddbdiag.api.following", sleep=wait, MAX_LOOKS=2):
        return ddbdiag.follow(session=session).verdict


def audit(cloud, hide, _):
    hide()
    return audit_of(cloud, since="1d").verdict


def explain(cloud, hide, _):
    hide()
    with signed_in(cloud) as session:
        return ddbdiag.explain("UnprocessedItems: {'orders': [{'PutRequest': {}}]}", session=session).verdict


def first_pass(cloud, hide, out):
    hide()
    with signed_in(cloud) as session:
        return ddbdiag.cron_pass(session=session, out=out).diagnosis.verdict


def later_pass(cloud, hide, out):
    with signed_in(cloud) as session:
        ddbdiag.cron_pass(session=session, out=out, always_sweep_series=0)
        cloud.advance(50)
        hide()
        passed = ddbdiag.cron_pass(session=session, out=out, always_sweep_series=0)
    assert not any(news.startswith("Resolved") for news in passed.news)
    return passed.diagnosis.verdict


def hiding(cloud, hidings):
    def hook(call, answer):
        reply = answer()
        for hide in hidings:
            hide(call, reply, cloud.calls[call.service, call.name])
        return reply

    return hook


@pytest.mark.parametrize("command", [diagnose, follow, audit, explain, first_pass, later_pass])
@settings(max_examples=25)
@given(table=st.sampled_from(THROTTLING), hidings=st.lists(HIDINGS, min_size=1, max_size=3))
def test_hiding_data_never_reassures(command, tmp_path_factory, table, hidings):
    cloud = Cloud(NOW, [table, TableSpec("users", read=LaneSpec(5), on_demand=True)])

    hook = hiding(cloud, hidings)
    with mock.patch.object(time, "sleep"):
        assert command(cloud, lambda: setattr(cloud, "hook", hook), tmp_path_factory.mktemp("out")) in HONEST


@pytest.mark.parametrize("command", [diagnose, follow, audit, explain, first_pass, later_pass])
def test_an_idle_account_with_current_gauges_is_clear(command, tmp_path):
    cloud = Cloud(NOW, [TableSpec("orders", on_demand=True)])
    assert command(cloud, lambda: None, tmp_path) in ("clear", "no-risk")


def test_a_wrong_local_clock_moves_no_window():
    cloud = Cloud(NOW, THROTTLING[:1])
    with signed_in(cloud) as session, mock.patch("time.time", lambda: NOW - 5 * 3600):
        diagnosis = ddbdiag.diagnose(session=session)
    assert diagnosis.verdict == "throttling" and "5 hours behind" in diagnosis.notes[0]
