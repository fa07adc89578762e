"""A large log is read by the templates of its entries, and must give what a close reading of each would."""

import json
import random
import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from ddbdiag.explain import signs
from ddbdiag.explain.reader import BLOCK_BYTES
from tests.explain.texts import CODE, HOT, NOISE, PROVISIONED, SMALL_INDEX, arn, body, cited, dump, explain

START = datetime(2027, 1, 4, 3, tzinfo=UTC)
RESOURCES = [(HOT, "carts", None), (HOT, "carts1", None), (HOT, "carts2", None), (SMALL_INDEX, "TAX", "gsi2")]
FRAMES = "\n\tat software.amazon.awssdk.core.Stage.run(Stage.java:41)" * 5
FORMATS = {
    "line": lambda at, id_, *cited: f"{at.isoformat()} ERROR [{id_}] {CODE}: {PROVISIONED} {dump('python', cited)}",
    "json": lambda at, id_, *cited: json.dumps({"id": id_, "error": body(*cited), "time": int(at.timestamp() * 1000)}),
    "escaped": lambda at, id_, *cited: json.dumps({"@t": at.isoformat(), "x": body(*cited)}).replace('\\"', "\\u0022"),
    "logfmt": lambda at, id_, *cited: f"id={id_} ts={at.isoformat()} {dump('logfmt', cited)}",
    "trace": lambda at, id_, *cited: f"[{at:%d/%b/%Y:%T %z}] ERROR {id_} failed\n{CODE}: {dump('java', cited)}{FRAMES}",
    "prefixed": lambda at, id_, *cited: "\n".join(
        f"api-1  | {line}" for line in f"{at.isoformat()} ERROR {id_}\n{dump('yaml', cited)}".split("\n")
    ),
}


def busy_log(formats, size):
    """A log in no order of time, its reasons, and its first and last moments."""
    chance, lines, expected, moments = random.Random(1), [], Counter(), []
    while size > 0:
        reason, table, index = resource = chance.choice(RESOURCES)
        moments.append(START + timedelta(seconds=chance.randrange(10**5)))
        id_ = str(uuid.UUID(int=chance.getrandbits(128)))
        lines.append(FORMATS[chance.choice(formats)](moments[-1], id_, reason, arn(table, index)) + "\n")
        expected[resource] += 1
        size -= len(lines[-1])
    return "".join(lines), expected, (min(moments), max(moments))


@pytest.fixture
def close_readings(monkeypatch):
    """The size of each passage that is read closely, which is what takes the time."""
    sizes, find_reasons = [], signs.find_reasons
    monkeypatch.setattr(signs, "find_reasons", lambda passage: sizes.append(len(passage.text)) or find_reasons(passage))
    return sizes


@pytest.mark.parametrize("formats", [*([name] for name in FORMATS), list(FORMATS)], ids=" ".join)
def test_counts_and_times_are_exact(formats, close_readings):
    log, expected, moments = busy_log(formats, 3 * BLOCK_BYTES)
    answer = explain(log)
    assert {(seen.reason, seen.table, seen.index): seen.count for seen in answer.reasons} == expected
    assert (answer.first_error_at, answer.last_error_at) == moments
    assert "prefixed" in formats or sum(close_readings) < 1.5 * BLOCK_BYTES


def test_a_healthy_log_of_batches_is_not_read_closely(close_readings):
    healthy = '{"msg": "dynamodb batch", "timeout": 900, "UnprocessedItems": {}}\n' * 10_000
    assert (explain(healthy).shows, close_readings) == ("nothing", [])
    assert explain(healthy + '{"UnprocessedItems": {"carts": []}}\n' + healthy).signs[0].id == "unprocessed"


@pytest.mark.parametrize(
    ("usual", "odd", "sign"),
    [
        (f"KINESIS write failed: {CODE}", f"DYNAMO write failed: {CODE}", "provisioned-code"),
        ("dynamodb calls=14 throttled=0", "dynamodb calls=14 throttled=3", "library-message"),
        ("sqs throttled a call", "ddb throttled a call", "library-message"),
        ("%22Exceeded%22", "%22ThrottlingException%22", "unattributed"),
    ],
)
def test_one_odd_line_among_many_alike_is_seen(usual, odd, sign):
    line = f"2027-01-04 01:00:00 WARN {usual} {'.' * 900}\n"
    answer = explain(line * 600 + line.replace(usual, odd).replace("01:00", "02:00") + line * 100)
    assert answer.signs[0].id == sign
    assert answer.first_error_at.hour == answer.last_error_at.hour == 2


def test_a_line_whose_neighbours_matter_is_always_read_with_them():
    tables = [f"table-{number % 7}" for number in range(2500)]
    log = "".join(f"reason: {HOT}\nresource: {arn(table)}\n{NOISE * 2}" for table in tables)
    assert cited(log) == Counter((HOT, table, None) for table in tables)


def test_a_wrapped_error_is_counted_once_wherever_the_log_is_cut():
    error = body(HOT, arn("carts"))
    wrapped = "".join(error[at : at + 47] + "\n" for at in range(0, len(error), 47))
    noise = NOISE * (BLOCK_BYTES // len(NOISE) + 1)
    for before in range(150, 650, 25):
        assert cited(f"{noise[: BLOCK_BYTES - before]}\n{wrapped}{noise}") == {(HOT, "carts", None): 1}, before


def test_a_log_without_line_breaks_is_counted_in_full():
    error = f"{HOT} on {arn('carts')}; {'x' * 1500} "
    assert cited(error * 500) == {(HOT, "carts", None): 500}


@pytest.mark.parametrize("indent", [None, 4])
def test_an_export_that_is_one_json_value_has_each_event_s_time(indent):
    messages = [f"kinesis: {CODE}", *[body(HOT, arn("carts"))] * 1500, f"kinesis: {CODE}"]
    events = [{"timestamp": 1799031600000 + 1000 * n, "message": text} for n, text in enumerate(messages)]
    answer = explain(json.dumps({"events": events}, indent=indent))
    assert answer.reasons[0].count == 1500
    assert [(at - START).seconds for at in (answer.first_error_at, answer.last_error_at)] == [1, 1500]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_line_ends_and_control_characters_change_nothing(line_end):
    log, expected, moments = busy_log(["trace"], BLOCK_BYTES + 5000)
    answer = explain(log.replace("\n", line_end).replace("failed", "failed\1\2"))
    assert (sum(seen.count for seen in answer.reasons), answer.last_error_at) == (expected.total(), moments[1])


def test_it_says_when_the_lines_around_repeated_errors_were_not_read():
    vague, exact = f"WARN ThrottlingException: Rate exceeded{FRAMES}\n", body(HOT, arn("carts")) + "\n"
    assert "Only the first were read with the lines around them" in explain(vague * 3000).caveats[0]
    assert explain(vague * 3).caveats == explain(exact * 3000).caveats == []
