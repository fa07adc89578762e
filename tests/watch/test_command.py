import errno
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from filelock import FileLock

from ddbdiag.cli import ddbdiag
from tests.loopback import serve
from tests.simulator import Cloud
from tests.support import refusing
from tests.watch.job import PAGERDUTY_KEY, SECRET, Job, capped


@pytest.fixture
def cloud(monkeypatch):
    cloud = Cloud(time.time(), [capped()])
    with serve(cloud) as environment:
        monkeypatch.setenv("AWS_ENDPOINT_URL", environment["AWS_ENDPOINT_URL"])
        yield cloud


def cron(*words):
    return CliRunner().invoke(ddbdiag, ["cron", *words], catch_exceptions=False)


def test_only_news_is_printed_unless_json_is_asked_for(cloud):
    first, second, as_json = cron(), cron(), cron("--format", "json", "--fail-on", "critical")
    assert (first.exit_code, first.stdout.startswith("New, critical: Writes on table orders")) == (0, True)
    assert (second.exit_code, second.output) == (0, "")
    assert (as_json.exit_code, [one["ongoing"] for one in json.loads(as_json.stdout)["incidents"]]) == (4, [True])


def test_a_lasting_gap_exits_3_each_time_and_is_printed_once(cloud):
    cloud.hook = refusing("ListMetrics")
    first, second = cron(), cron()
    assert "cloudwatch:ListMetrics" in first.stderr
    assert (first.exit_code, second.exit_code, second.output) == (3, 3, "")


def test_sweep_every_takes_a_bare_zero(cloud):
    assert cron("--sweep-every", "0").exit_code == 0


@pytest.mark.parametrize("name", ["index.html", "latest.html", "latest.json"])
def test_a_file_of_the_users_own_is_refused_before_anything_is_read(cloud, name):
    Path(name).write_text("my own")
    result = cron("--out", ".")
    assert (result.exit_code, name in result.stderr, Path(name).read_text(), cloud.calls) == (2, True, "my own", {})


def test_a_state_folder_is_refused_only_for_a_file_that_would_be_replaced(cloud):
    Path("state").mkdir()
    for name in ("index.html", "latest.json"):
        Path("state", name).write_text("my own")
    refused = cron("--state", "./state")
    assert refused.exit_code == 2 and "latest.json" in refused.stderr and "--state" in refused.stderr
    Path("state/latest.json").unlink()
    assert cron("--state", "./state").exit_code == 0 and Path("state/index.html").read_text() == "my own"


def test_a_pass_that_finds_the_lock_taken_is_silent(cloud):
    with FileLock("reports/.ddbdiag/lock"):
        result = cron("--format", "json")
    assert (result.exit_code, result.output, cloud.calls) == (0, "", {})


def test_without_credentials_it_fails_tells_people_and_sends_no_heartbeat(inbox, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOOK", inbox.url("chat"))
    Path("c.toml").write_text(f'[cron]\nnotify = "env:HOOK"\nblind-passes = 1\nheartbeat = "http://{inbox.host}/beat"')
    result = cron("--config", "c.toml")
    assert (result.exit_code, result.stderr.count("\n"), "No AWS credentials" in result.stderr) == (1, 1, True)
    assert (inbox.titles(), inbox.take("beat")) == (["ddbdiag cannot see AWS"], [])


def test_the_test_message_names_the_destination_that_failed(inbox):
    Path("c.toml").write_text(f'[cron]\npagerduty_url = "http://{inbox.host}/pagerduty"')
    inbox.refused.add("mail")
    notify = [f"--notify={to}" for to in (inbox.url("chat"), inbox.url("mail"), PAGERDUTY_KEY)]
    result = cron("--config", "c.toml", "--test-notify", *notify)
    assert (result.exit_code, result.stderr.startswith("Not sent to destination 2 (json)")) == (3, True)
    assert inbox.titles() == ["ddbdiag test message"]
    assert [event["event_action"] for event in inbox.take("pagerduty")] == ["trigger", "resolve"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--publish", "s3://pages", "--show-keys"], "upload key values"),
        (["--publish", "pages"], "s3://bucket/prefix"),
        (["--state", "s3://ops", "--show-keys"], "upload key values"),
        (["--state", "gs://ops"], "s3://bucket/prefix"),
        (["--state", "s3:/ops/state"], "s3://bucket/prefix"),
        (["--state", "ops/state"], "s3://bucket/prefix"),
        (["--state", "arn:aws:s3:::ops/state"], "s3://bucket/prefix"),
        (["--out", "s3://ops/ddbdiag"], "--state"),
        (["--notify", "json://127.0.0.1/a", f"json://127.0.0.1/{SECRET}"], "a --notify of its own"),
        (["--notify", SECRET], "destination 1 cannot be used: it is not"),
        (["--notify", f"nosuch://{SECRET}"], "Apprise cannot use"),
        (["--notify", f"pagerduty:{SECRET}"], "32 characters"),
        (["--notify", "env:DDBDIAG_UNSET"], "DDBDIAG_UNSET"),
        (["--heartbeat", f"file:///{SECRET}"], "--heartbeat"),
        (["--daily-budget", "nan"], "--daily-budget"),
        (["--since", "0m"], "window is empty"),
        (["--since", "30s"], "at least 1m"),
        (["--test-notify"], "nowhere to send"),
    ],
)
def test_bad_settings_are_one_line_without_the_secret(words, said):
    result = cron(*words)
    assert (result.exit_code, result.output.count("\n"), SECRET in result.output) == (2, 1, False)
    assert said in result.output


ROUTE = '[[cron.routes]]\nnotify = "env:HOOK"\n'


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('[cron]\nstate = "ops/state"', "s3://bucket/prefix, ./folder or /folder"),
        ("[cron]\nfor = 10", "for: '10' is not a length of time"),
        ('[cron]\nowner_tag = "team"', "belongs at the top of the file"),
        (f'{ROUTE}state = "s3://ops"', "belongs directly under [cron]"),
        (f'{ROUTE}tags = {{ app.team = "shop" }}', 'needs quotes in `cron.routes.tags`, as in "app.team"'),
        (f"{ROUTE}tags = {{ live = true }}", 'as in "true"'),
        (f"{ROUTE}tags = {{ team = [] }}", "Route 1 can never match"),
        (f'{ROUTE}{ROUTE}accounts = "production"', "Route 2 can never match: accounts have names only with organ"),
        (f'{ROUTE}for = "soon"', "The key `for` of destination 1 of route 1: 'soon' is not a length of time"),
        (f"{ROUTE}accounts = 11112222333", "12 digits"),
    ],
)
def test_a_wrong_config_names_its_cause(config, said):
    Path("c.toml").write_text(config)
    result = cron("--config", "c.toml")
    assert (result.exit_code, result.output.count("\n"), said in result.output) == (2, 1, True)


def test_a_state_that_is_plainly_a_folder_lies_beside_the_config(cloud):
    Path("c.toml").write_text('[cron]\nstate = "./kept"')
    assert (cron("--config", "c.toml").exit_code, Path("kept/.ddbdiag/state.json").exists()) == (0, True)


def test_the_deadline_makes_a_gap_and_the_next_pass_catches_up(inbox):
    def slow(call, answer):
        time.sleep(0.8 * (call.name == "ListTables"))
        return answer()

    job = Job(inbox, [capped()], deadline="1s")
    job.cloud.hook = slow
    assert any("deadline" in gap.why for gap in job.run().diagnosis.gaps)
    job.settings["deadline"] = "4m"
    assert job.run(after=5).diagnosis.complete
    assert inbox.labels() == ["New, critical"]


def assert_whole(folder):
    for page in folder.rglob("*.html"):
        assert page.read_text().rstrip().endswith("</html>")
    assert {"index.html", "latest.html"} < {path.name for path in folder.iterdir()}
    assert (len(list(folder.glob("incidents/*"))), list(folder.rglob("*partial"))) == (2, [])


@pytest.mark.parametrize("room", range(13))
def test_a_disk_that_fills_at_any_write_loses_nothing(inbox, monkeypatch, room):
    job, writes = Job(inbox, [capped()]), iter(range(room))

    def fsync(_):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        passed = job.run()
    assert "No space" in f"{passed.failure} {passed.undelivered}"
    assert "table orders" in str(inbox.take("chat"))
    job.run(after=5)
    assert_whole(job.out)
    inbox.take("chat")
    job.run(after=5)
    assert not inbox.take("chat")


# Kills itself just before the nth event of a kind: sending to the network, or replacing a file.
DOOMED = """
import itertools, os, signal, sys
steps, kind, last = itertools.count(), sys.argv.pop(1), int(sys.argv.pop(1))
def step(event, _):
    if event == kind and next(steps) == last:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(step)
from ddbdiag.cli import main
main()
"""


def test_passes_killed_at_drawn_points_lose_nothing(inbox, cloud):
    rng = random.Random(6)
    Path("c.toml").write_text(f'[cron]\npagerduty_url = "http://{inbox.host}/pagerduty"\nnotify = "{PAGERDUTY_KEY}"')
    points = [("http.client.send", 0, 16), ("os.rename", 6, 8), ("os.rename", 8, 13)]
    for out, (kind, first, last) in enumerate(points):
        words = ["--config", "c.toml", "--out", str(out)]
        doomed = [sys.executable, "-c", DOOMED, kind, str(rng.randrange(first, last)), "cron", *words]
        assert subprocess.run(doomed, capture_output=True).returncode == -9
        assert cron(*words).exit_code == 0
        alerts = [event["dedup_key"] for event in inbox.take("pagerduty")]
        assert (len(set(alerts)), len(alerts) <= 2) == (1, True)
        assert (cron(*words).output, inbox.received) == ("", [])
        for partial in Path(str(out)).rglob(".*partial"):  # these wait an hour, in case another command owns them
            partial.unlink()
        assert_whole(Path(str(out)))
