"""Files as people save them, what is printed, and what must never be."""

import gzip
import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from ddbdiag import CannotRun, cli
from ddbdiag.dynamodb.schedules import ScheduledAction, epoch_of
from ddbdiag.iac.source import open_plan
from ddbdiag.report import markdown
from ddbdiag.window import DAY, Window
from tests.loopback import serve
from tests.plan.plans import (
    REPLACE,
    SCHEDULE,
    TABLE,
    change,
    check,
    index,
    plan,
    scaling,
    schedule,
    table,
    updated,
    writing,
)
from tests.simulator import Cloud
from tests.support import NOW, invoke

SECRET = "hunter2"
CUT, RAISE = plan(updated("orders", write_capacity=10)), plan(updated("orders", write_capacity=200))


@pytest.fixture(scope="module")
def endpoint():
    with serve(Cloud(time.time(), [writing("orders", 60), writing("carts", 60)])) as environment:
        yield environment["AWS_ENDPOINT_URL"]


@pytest.fixture
def run(endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)

    def run(content, *words):
        return CliRunner().invoke(cli.ddbdiag, ["audit", "--plan", "-", "--since", "1d", *words], input=content)

    return run


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_a_harmless_plan_passes_in_one_line(run, output):
    result = run(RAISE, "--fail-on", "info", "--format", output)
    assert result.exit_code == 0 and len(result.stdout.splitlines()) == 1
    assert "adds no throttling" in result.stdout and "$47.45 a month more" in result.stdout


def test_exit_statuses_and_the_fix_of_every_finding(run):
    both = plan(updated("orders", write_capacity=10), updated("carts", write_capacity=20))
    result = run(both, "--fail-on", "warning")
    assert result.exit_code == 4 and all(f"{TABLE}.{name}" in result.stdout for name in ("orders", "carts"))
    assert run(plan(updated("absent", write_capacity=10))).exit_code == 3


@pytest.mark.parametrize(
    "content",
    [
        b'{"format_version": "1.2", "planned_values": {}}',
        plan(resource_drift=[updated("orders", write_capacity=1)]),
        plan(updated("orders", write_capacity=1) | {"mode": "data"}),
    ],
)
def test_a_plan_that_changes_no_table_asks_aws_nothing(content):
    Path("plan.json").write_bytes(content)
    result = invoke("audit", "--plan", "plan.json")
    assert (result.exit_code, result.stdout) == (0, "The plan leaves no existing table to judge.\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_reads_what_powershell_saves(encoding):
    assert open_plan((CUT.decode() + "\r\n").encode(encoding)) == open_plan(CUT)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"PK\x03\x04hunter2", "binary plan"),
        (b'{"format_version":"1.0","values":{"a":"hunter2"}}', "a state"),
        (b'{"format_version":"1.0"}', "a state"),
        (b'{"version":4,"lineage":"hunter2","resources":[]}', "a state"),
        (b'{"@level":"info","@message":"hunter2"}\n' * 2, "the log"),
        ('{"@level":"info","@message":"hunter2"}\n'.encode("utf-16"), "the log"),
        (b"Terraform will perform hunter2", "not one whole plan"),
        (CUT[:-9], "not one whole plan"),
        (CUT + CUT, "not one whole plan"),
        (b'{"resource_changes": "hunter2"}', "not one whole plan"),
        (b'{"a":' + b"[" * 100_000, "not one whole plan"),
        (b'{"encrypted_data": "hunter2"}', "not a plan"),
        (b" \n", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_gets_one_line_with_the_right_command(run, content, words):
    result = run(content)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1 and words in line and "terraform show -json" in line and SECRET not in line


def test_refuses_what_is_too_new_too_large_or_missing(monkeypatch):
    for source, words in ((plan(format_version="2.0"), "newer format"), ("absent.json", "Cannot read")):
        with pytest.raises(CannotRun, match=words):
            open_plan(source)
    monkeypatch.setattr("ddbdiag.iac.source.MAX_BYTES", 100)
    with pytest.raises(CannotRun, match="the limit for a plan"):
        open_plan(CUT)


def test_secrets_go_nowhere(run):
    replaced = change(TABLE, "carts", table("carts"), {"hash_key": SECRET}, REPLACE)
    replaced["change"]["replace_paths"] = [["tags", SECRET]]
    changes = [
        updated("orders", write_capacity=10, read_capacity=SECRET, tags={"key": SECRET}),
        change(TABLE, "new", None, table(SECRET)),
        replaced,
    ]
    result = run(plan(changes, variables={"password": {"value": SECRET}}), "--format", "markdown")
    files = [path.read_bytes() for path in Path("reports").iterdir()]
    written = b"".join(gzip.decompress(it) if it.startswith(b"\x1f\x8b") else it for it in files).decode()
    assert "critical" in result.stdout and len(files) == 3 and SECRET not in result.output + written


def test_an_address_stays_text(run):
    odd = 'this["<b>|`@team\n```"]'
    content = plan(change(TABLE, odd, table("orders"), {"write_capacity": 10}), updated("carts", write_capacity=20))
    lines = run(content, "--format", "markdown").stdout.splitlines()
    assert '| critical | ```` aws_dynamodb_table.this["<b>\\|`@team ```"] ```` |' in "\n".join(lines)
    assert "````hcl" in lines and '- **Address:** ```` aws_dynamodb_table.this["<b>|`@team ```"] ````' in lines
    assert '"<b>' not in next(Path("reports").glob("*.html")).read_text()


def test_a_comment_fits_githubs_limit():
    audit = check([writing("orders", 60)], plan(change(TABLE, "x" * 900, table("orders"), {"write_capacity": 10})))
    audit.risks *= 500
    comment = markdown.render(audit, UTC)
    assert len(comment) < 65_536 and "more findings" in comment


def _paths(value, path=()):
    yield path
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield from _paths(item, (*path, key))


WHOLE = plan(
    updated("orders", 100, [index()], write_capacity=10, global_secondary_index=[index(capacity=5)]),
    scaling("orders", {"max_capacity": 9}),
    change(SCHEDULE, "a", None, schedule("orders", "up", "cron(0 1 * * ? *)", 5, 9)),
)
ODD = st.sampled_from([None, True, -1, 1e300, "", "nan", SECRET + "!", [], [None], [[1]], {}, {"name": {}}])


@given(st.lists(st.tuples(st.sampled_from(list(_paths(json.loads(WHOLE)))[1:]), ODD), min_size=1, max_size=12))
def test_a_damaged_plan_is_read_or_refused(damage):
    whole = json.loads(WHOLE)
    for (*path, last), value in sorted(damage, key=lambda it: -len(it[0])):
        part = whole
        for key in path:
            part = part[key]
        part[last] = value
    try:
        open_plan(json.dumps(whole).encode())
    except CannotRun as error:
        assert SECRET not in str(error)


@pytest.mark.parametrize(
    ("expression", "zone", "expected"),
    [
        ("cron(30 8 ? * 2 *)", "UTC", ["Mon 08:30"]),
        ("cron(0 9 ? * SAT,SUN)", "Europe/Paris", ["Sat 08:00", "Sun 08:00"]),
        ("cron(0 8 ? * L *)", "UTC", ["Sat 08:00"]),
        ("rate(4 days)", None, ["Tue 00:00", "Sat 00:00"]),
        ("at(2027-01-01T00:00:00)", None, []),
    ],
)
def test_when_a_schedule_fires(expression, zone, expected):
    action = ScheduledAction("raise", expression, zone, start=epoch_of("2027-01-02T00:00:00Z"))
    firings = action.firings(Window(NOW - 7 * DAY, NOW))
    assert [f"{datetime.fromtimestamp(at, UTC):%a %H:%M}" for at in firings] == expected


@given(
    st.sampled_from(["cron", "rate", "at"]),
    st.lists(st.sampled_from(["*", "?", "0", "5", "L", "2#9", "*/0", "5-1", "31W", "day", "9999"]), max_size=7),
    st.sampled_from([None, "Mars/Olympus", "../x", "Europe"]),
)
def test_any_schedule_is_understood_or_not(kind, words, zone):
    action = ScheduledAction("raise", f"{kind}({' '.join(words)})", zone)
    assert all(NOW - DAY <= at < NOW for at in action.firings(Window(NOW - DAY, NOW)))
