import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddbdiag.explain.layout import as_text
from tests.explain.texts import CODE, HOT, NOISE, PROVISIONED, arn, body, buried, explain

NOW = datetime(2027, 1, 5, 12, tzinfo=UTC)
AT = "2027-01-04T03:02:11"
ERROR = f"{CODE}: {PROVISIONED}"
OLD = "2021-06-07T08:09:10Z"
TRACEBACK = 'Traceback (most recent call last):\n  File "app.py", line 3, in save\n    put()\n'


def times(text, now=NOW):
    answer = explain(text, now)
    return tuple(at and at.isoformat() for at in (answer.first_error_at, answer.last_error_at))


@pytest.mark.parametrize(
    ("prefix", "zone"),
    [
        ("2027-01-04T03:02:11.123456789Z", "+00:00"),
        ("2027-01-04 03:02:11,806 - worker -", ""),
        ("2027-01-04T03:02:11+05:30", "+05:30"),
        ("2027-01-04 03:02:11.5 -0800", "-08:00"),
        ("2027-01-04 03:02:11+01", "+01:00"),
        ("2027-01-04 03:02:11.5 +0000 UTC m=+0.1", "+00:00"),
        ("2027-01-04 03:02:11 PST", "-08:00"),
        ("2027-01-04 03:02:11 IST", ""),
        ("2027-01-04 03:02:11 -12 ms", ""),
        ("2027/01/04 03:02:11", ""),
        ("20270104 03:02:11", ""),
        ("10.0.0.1 - - [04/Jan/2027:03:02:11 +0100]", "+01:00"),
        ("04-Jan-2027 03:02:11.123", ""),
        ("[Mon Jan 04 03:02:11.123456 2027]", ""),
        ("Mon Jan  4 03:02:11 UTC 2027", "+00:00"),
        ("Mon, 04 Jan 2027 03:02:11 GMT", "+00:00"),
        ("Mon Jan 04 2027 03:02:11 GMT+0200 (EET)", "+02:00"),
        ("Jan 4, 2027 @ 03:02:11.123", ""),
        ("Jan 04, 2027 3:02:11 AM", ""),
        ("Jan  4 03:02:11 box cart[88]:", ""),
        ("E0104 03:02:11.123456 1 store.go:9]", ""),
        ("[ERROR]\t2027-01-04T03:02:11.123Z\t7d1c", "+00:00"),
        ("E, [2027-01-04T03:02:11.123456 #88]", ""),
        ("api-1  | \x1b[32m2027-01-04 03:02:11\x1b[0m", ""),
        ("app1.log:17:2027-01-04 03:02:11", ""),
        ("<34>1 2027-01-04T03:02:11Z box", "+00:00"),
        ('"2027-01-04 03:02:11.123",', ""),
        ("1799031731010,", "+00:00"),
        ("level=error ts=2027-01-04T03:02:11Z", "+00:00"),
        ('time="2027-01-04 03:02:11"', ""),
    ],
)
def test_spellings(prefix, zone):
    assert times(f"{prefix} {ERROR}") == (AT + zone,) * 2


@pytest.mark.parametrize(
    "field",
    [
        {"time": 1799031731010},
        {"ts": 1799031731.01},
        {"timestamp": 1799031731},
        {"timeUnixNano": "1799031731010000000"},
        {"@timestamp": f"{AT}.010Z"},
        {"instant": {"epochSecond": 1799031731}},
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_record_has_its_own_time_and_not_its_payload_s(field, indent):
    record = {"item": {"timestamp": OLD}, "date": OLD, "msg": f"order time: {OLD}"}
    rest = {"reasons": [{"Code": "None"}, {"Code": CODE}, {"Code": "None"}]}
    for whole in (record | rest | field, record | field | rest):
        assert times(json.dumps(whole, indent=indent)) == (f"{AT}+00:00",) * 2


@pytest.mark.parametrize(
    "text",
    [
        f"{AT}Z ERROR save of {{'time': '{OLD}'}} failed: {ERROR}",
        f"{AT}Z ERROR save failed\n{TRACEBACK}{ERROR}",
        f"{AT}Z ERROR save failed\n{TRACEBACK}OSError\n\nDuring handling, another occurred:\n\n{TRACEBACK}{ERROR}",
        f"{AT}Z INFO reply\n  item:\n    date: {OLD}\n    {OLD}\n  error: {ERROR}",
        f'msg="saved at time={OLD}" time={AT}Z error={CODE}',
        f"{AT}Z DEBUG Response body:\n{body(HOT, arn('carts'))}",
        f"Jan 04, 2027 3:02:11 AM UTC shop.Store save\nSEVERE: {ERROR}",
        f"    {OLD} INFO started\n    {AT}Z ERROR failed\n    {ERROR}\n    2027-01-05T00:00:00Z INFO stopped",
        f"{{'Error': '{ERROR}', 'ResponseMetadata': {{'HTTPHeaders': {{'date': 'Mon, 04 Jan 2027 03:02:11 GMT'}}}}}}",
        f"HTTP/1.1 400\nDate: Mon, 04 Jan 2027 03:02:11 GMT\nServer: Server\n\n{body(HOT, arn('carts'))}",
        f"{ERROR}\n    at send (a.js:1:2) {{\n  code: '{CODE}',\n  time: {AT}.010Z\n}}",
        f"{OLD} ERROR ConditionalCheckFailedException\n{AT}Z WARN PutItem timed out\n{OLD} ERROR kinesis: {CODE}",
        json.dumps({"events": [{"timestamp": 1623053350000, "message": "up"}, {"message": ERROR, "time": f"{AT}Z"}]}),
        json.dumps(
            {"events": [{"timestamp": OLD, "message": f"kinesis: {CODE}"}, {"timestamp": f"{AT}Z", "message": ERROR}]},
            indent=4,
        ),
    ],
)
def test_an_error_has_the_time_of_its_own_record(text):
    assert times(text) == (f"{AT}+00:00",) * 2
    if not text.startswith(" "):
        assert times(buried(text)) == (f"{AT}+00:00",) * 2


@pytest.mark.parametrize(
    "text",
    [
        f"{OLD} INFO started\n{ERROR}",
        f"{OLD} ERROR disk is full\n[ERROR] {ERROR}",
        f"{OLD} ERROR disk is full\n03:02:11 {ERROR}",
        f'{OLD} ERROR disk is full\n{{"time":"{OLD}","msg":"up"}}\n{ERROR}',
        f"{ERROR}\n{OLD} ERROR disk is full",
        f"ERROR the order placed {OLD} was not saved: {ERROR}",
        f"ERROR {{'timestamp': '{OLD}'}} was not saved: {ERROR}",
        f"{ERROR} Item(timestamp={OLD})",
        f"2027-02-30 03:02:11 {ERROR}",
        f"{AT}Z ERROR ConditionalCheckFailedException",
    ],
)
def test_no_time_is_better_than_another_s(text):
    assert (*times(text), explain(text).last_date) == (None, None, None)


@pytest.mark.parametrize("date", ["01/02/2027", "01.02.2027", "27/01/04"])
def test_an_ambiguous_date_is_not_guessed(date):
    answer = explain(f"{OLD} ERROR disk is full\n{date} 03:02:11 ERROR failed\n{ERROR}")
    assert (answer.last_error_at, "two ways" in answer.warnings[0]) == (None, True)


@pytest.mark.parametrize(("date", "day"), [("13/01/2027", "01-13"), ("1/13/2027", "01-13"), ("02/02/2027", "02-02")])
def test_a_date_that_reads_one_way_is_used(date, day):
    assert times(f"{date} 12:02 AM {ERROR}")[0] == f"2027-{day}T00:02:00"


def test_a_missing_year_is_the_latest_that_has_passed():
    log = f"Dec 31 23:59:00 box a: {ERROR}\nJan  1 00:01:00 box a: {ERROR}\nJan  5 23:00:00 box a: {ERROR}"
    assert times(log) == ("2026-12-31T23:59:00", "2027-01-05T23:00:00")
    assert times(f"Feb 29 01:00:00 box a: {ERROR}")[0] == "2024-02-29T01:00:00"


def test_the_last_date_is_in_the_log_s_own_zone_and_the_times_are_shown():
    answer = explain(f"2027-01-04T23:30:00-08:00 {ERROR}\n2027-01-04 01:00:00 {ERROR}\n{NOISE}")
    assert answer.last_date == "2027-01-04"
    assert "4 Jan 2027 01:00:00 to 4 Jan 2027 23:30:00 UTC-08:00" in as_text(answer, 100, diagnosed=False)


@given(
    st.lists(st.datetimes(datetime(2020, 1, 1), datetime(2035, 1, 1)), min_size=1, max_size=5),  # noqa: DTZ001
    st.sampled_from([-480, -210, 0, 60, 345]),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f%z", "[%d/%b/%Y:%H:%M:%S %z]", "%a, %d %b %Y %I:%M:%S %p %z"]),
)
def test_the_earliest_and_latest_are_found_in_any_order(moments, offset, spelling):
    moments = [at.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=offset))) for at in moments]
    answer = explain("".join(f"{at:{spelling}} {ERROR}\n{NOISE}" for at in moments))
    assert (answer.first_error_at, answer.last_error_at) == (min(moments), max(moments))


@given(st.lists(st.sampled_from([*'0123459-/:., TZ+{}"\n', "2027", "Jan", "PM", "UTC", "time=", "00", "24"])))
@settings(max_examples=200)
def test_what_only_looks_like_a_time_never_crashes(pieces):
    assert explain(f"{''.join(pieces)} {ERROR}").throttled
