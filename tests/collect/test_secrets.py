"""Outside error text is shown without its secrets, and with AWS's reason."""

import os
import re
import sys
import time
from pathlib import Path

import pytest
from botocore.exceptions import UnauthorizedSSOTokenError

from ddbdiag import api
from ddbdiag.aws import credentials
from tests.loopback import serve
from tests.simulator import AwsError, Cloud, TableSpec
from tests.support import NOW, ddbdiag, diagnosis_of, invoke, signed_in

SECRET = "FAKE-s3cr3t-value"
BY_POLICY = "User: arn:aws:iam::111122223333:user/x is not authorized with an explicit deny in a service control policy"


@pytest.fixture
def cloud(monkeypatch):
    cloud = Cloud(time.time(), [TableSpec("orders")])
    with serve(cloud) as environment:
        monkeypatch.setenv("AWS_ENDPOINT_URL", environment["AWS_ENDPOINT_URL"])
        yield cloud


def everything_said(command):
    result = invoke(command)
    written = "".join(path.read_text(errors="replace") for path in Path("reports").rglob("*") if path.is_file())
    assert SECRET not in result.output + written
    return result


def with_helper(monkeypatch, code):
    Path("helper.py").write_text(code)
    Path("config").write_text(f"[default]\ncredential_process = {sys.executable} helper.py\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)


@pytest.mark.parametrize("command", ["diagnose", "cron"])
@pytest.mark.parametrize(("token", "status"), [(f"{SECRET}\r", 0), (f"{SECRET}\nmore", 1)])
def test_a_token_with_a_line_end(cloud, monkeypatch, command, token, status):
    monkeypatch.setenv("AWS_SESSION_TOKEN", token)
    assert everything_said(command).exit_code == status


@pytest.mark.parametrize(
    "code",
    [
        f"raise SystemExit('{SECRET}')",
        f"print('{SECRET}')",
        f"""print('{{"Version": 1, "AccessKeyId": "A", "SecretAccessKey": "B", "Expiration": "{SECRET}"}}')""",
        """print('{"Version": 1, "AccessKeyId": "A", "SecretAccessKey": "B", "Expiration": "2020-01-01T00:00:00Z"}')""",
    ],
)
def test_a_credential_helper_that_fails_is_one_line(cloud, monkeypatch, code):
    with_helper(monkeypatch, code)
    result = everything_said("cron")
    assert (result.exit_code, result.stderr.count("\n"), "credential" in result.stderr) == (1, 1, True)


def test_a_credential_helper_that_hangs_is_given_up(cloud, monkeypatch):
    for limit in ("UNATTENDED_SECONDS", "ATTENDED_SECONDS"):
        monkeypatch.setattr(credentials, limit, 0.2)
    with_helper(monkeypatch, "import time; time.sleep(2)")
    assert "no credentials came within" in invoke("diagnose").stderr


@pytest.mark.parametrize("profile", ["ops", "through-ops"])
def test_a_missing_sso_token_gets_the_line_to_run(profile, tmp_path):
    Path("config").write_text(
        "[profile ops]\nsso_start_url = https://example.invalid\nsso_region = us-east-1\n"
        "sso_account_id = 111122223333\nsso_role_name = reader\n"
        "[profile through-ops]\nsource_profile = ops\nrole_arn = arn:aws:iam::444455556666:role/reader\n"
    )
    result = ddbdiag(
        "diagnose", "--profile", profile, env=os.environ | {"AWS_CONFIG_FILE": "config", "HOME": str(tmp_path)}
    )
    assert result.returncode == 1 and "Run `aws sso login --profile ops`" in result.stderr


def test_an_sso_token_that_expires_during_a_run_gets_the_line_too():
    def expired(**_):
        raise UnauthorizedSSOTokenError

    with signed_in([TableSpec("orders")]) as session:
        session.events.register("before-sign.dynamodb", expired)
        assert "Run `aws sso login`" in api.diagnose(session=session).gaps[0].why


@pytest.mark.parametrize("words", [["--debug"], ["--config", "debug.toml"]])
def test_debug_logs_each_call_with_its_retries_and_no_secret(cloud, words):
    Path("debug.toml").write_text("debug = true")

    def hook(call, answer):
        if call.name == "ListTables" and cloud.calls["dynamodb", "ListTables"] == 1:
            raise AwsError("ThrottlingException")
        if call.name == "DescribeTable":
            raise AwsError("ValidationException", f"The header {SECRET} is too long")
        return answer()

    cloud.hook = hook
    log = ddbdiag("diagnose", *words, env=os.environ | {"AWS_SESSION_TOKEN": SECRET}).stderr
    assert re.search(r"us-east-1 dynamodb:ListTables, [\d.]+ s, 1 retry: ok", log)
    assert "is too long" in log and SECRET not in log and log.count("\n") == sum(cloud.calls.values()) - 1


def test_an_endpoints_password_is_not_shown(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setenv("AWS_ENDPOINT_URL", os.environ["AWS_ENDPOINT_URL"].replace("//", f"//me:{SECRET}@"))
    assert "no answer from 127.0.0.1" in everything_said("cron").stderr


def test_a_secret_that_aws_repeats_is_removed_and_its_reason_kept(cloud, monkeypatch):
    def hook(call, answer):
        if call.name == "ListTables":
            raise AwsError("ValidationException", f"The header {SECRET} is too long")
        return answer()

    cloud.hook = hook
    monkeypatch.setenv("AWS_SESSION_TOKEN", SECRET)
    assert "is too long" in " ".join(everything_said("diagnose").output.split())


def denied_by_policy(name, regions):
    cloud = Cloud(NOW, [TableSpec("orders")])
    cloud.add([TableSpec("orders")], region="eu-west-1")

    def hook(call, answer):
        if call.name == name and call.region in regions:
            raise AwsError("AccessDeniedException", BY_POLICY)
        return answer()

    cloud.hook = hook
    return cloud


def test_a_region_whose_tables_a_policy_hides_is_skipped_and_named():
    diagnosis = diagnosis_of(denied_by_policy("ListTables", ["eu-west-1"]), all_regions=True)
    assert (diagnosis.verdict, [place.region for place in diagnosis.skipped_places]) == ("clear", ["eu-west-1"])


@pytest.mark.parametrize(
    ("name", "regions", "scope"),
    [
        ("ListTables", ["eu-west-1"], {"regions": ["eu-west-1", "us-east-1"]}),
        ("ListTables", ["eu-west-1", "us-east-1"], {"all_regions": True}),
        ("GetMetricData", ["eu-west-1"], {"all_regions": True}),
    ],
)
def test_any_other_denial_by_a_policy_is_a_gap_and_no_missing_permission(name, regions, scope):
    diagnosis = diagnosis_of(denied_by_policy(name, regions), **scope)
    assert diagnosis.verdict == "incomplete" and all("service control policy" in gap.why for gap in diagnosis.gaps)
