"""The files under deploy/, and the zip for Lambda."""

import json
import os
import platform
import re
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import yaml
from cfnlint import api as cfn_lint
from cfnlint.decode import cfn_yaml

from tests.loopback import serve
from tests.simulator import Cloud
from tests.support import NOW, invoke
from tests.watch.job import PAGERDUTY, TOPIC, actions, capped
from tools import lambda_role, lambda_zip

ROOT = Path(__file__).parents[2]
TEMPLATE = cfn_yaml.load(ROOT / "deploy/lambda.yaml")
PSEUDO_PARAMETERS = {"AWS::Partition": "aws", "AWS::Region": "us-east-1", "AWS::AccountId": "111122223333"}
IN_THE_BUCKET = '[cron]\nstate = "s3://ops/state"\npublish = "s3://ops/pages"\n'


def properties(name):
    return TEMPLATE["Resources"][name]["Properties"]


def evaluated(value, parameters):
    """As CloudFormation would, for the functions that the role uses."""
    match value:
        case {"Fn::Sub": text}:
            return re.sub(r"\$\{(.+?)\}", lambda found: parameters[found[1]], text)
        case {"Ref": name}:
            return parameters.get(name)
        case {"Fn::If": [condition, then, otherwise]}:
            return evaluated(
                then if evaluated(TEMPLATE["Conditions"][condition], parameters) else otherwise, parameters
            )
        case {"Fn::Not": [inner]}:
            return not evaluated(inner, parameters)
        case {"Fn::Equals": [one, other]}:
            return evaluated(one, parameters) == evaluated(other, parameters)
        case {"Fn::Join": [between, parts]}:
            return between.join(evaluated(parts, parameters))
        case dict():
            return {key: evaluated(item, parameters) for key, item in value.items()}
        case list():
            return [result for item in value if (result := evaluated(item, parameters)) is not None]
    return value


def grants(statements):
    return {(action, resource) for one in statements for action in one["Action"] for resource in one["Resource"]}


def role_grants(**parameters):
    written = properties("Role")["Policies"][0]["PolicyDocument"]["Statement"]
    statements = evaluated(written, PSEUDO_PARAMETERS | {"KmsKeys": [""]} | parameters)
    return grants(one for one in statements if one["Sid"] not in ("ReadConfig", "WriteLogs"))


def allows(granted, action, resource):
    return any(action == allowed and fnmatchcase(resource, pattern) for allowed, pattern in granted)


def test_the_template_is_current_and_passes_cfn_lint():
    text = lambda_role.TEMPLATE.read_text(encoding="utf-8")
    assert text == lambda_role.template(), "run `make docs`"
    assert cfn_lint.lint(text, regions=["us-east-1", "cn-north-1", "us-gov-west-1"]) == []
    assert properties("Function")["Runtime"] == f"python{lambda_zip.PYTHON_VERSION}"
    assert TEMPLATE["Parameters"]["Architecture"]["Default"] == lambda_zip.ARCHITECTURE


@pytest.mark.parametrize(
    ("parameters", "top", "topics"),
    [
        ({"OrganizationRole": "", "ReadTags": "false"}, "", []),
        ({"OrganizationRole": "ops", "ReadTags": "true"}, 'organization_role = "ops"\nowner_tag = "team"', [TOPIC]),
    ],
)
def test_the_role_grants_what_iam_policy_prints_and_besides_only_its_config_and_logs(parameters, top, topics):
    stored = "arn:aws:{}:us-east-1:111122223333:{}"
    notify = [
        stored.format("ssm", "parameter/ddbdiag/chat"),
        stored.format("secretsmanager", "secret:ddbdiag/a-AbCdEf"),
    ]
    Path("c.toml").write_text(f"all_regions = true\n{top}\n{IN_THE_BUCKET}notify = {json.dumps(notify + topics)}")
    needed = grants(json.loads(invoke("iam-policy", "--config", "c.toml").stdout)["Statement"])
    granted = role_grants(**parameters, BucketName="ops", Topics=topics or [""])
    assert sorted(action for action, _ in granted) == sorted(action for action, _ in needed)
    assert {action for action, _ in granted - needed} == {"ssm:GetParameter", "secretsmanager:GetSecretValue"}
    assert all(allows(granted, *grant) for grant in needed)


def test_the_documented_config_is_within_the_roles_reach():
    Path("c.toml").write_text(re.findall(r"```toml\n(.*?)```", (ROOT / "docs/cron.md").read_text("utf-8"), re.S)[0])
    needed = grants(json.loads(invoke("iam-policy", "--config", "c.toml").stdout)["Statement"])
    granted = role_grants(BucketName="example-ddbdiag", OrganizationRole="ddbdiag", ReadTags="true", Topics=[""])
    here = {(action, resource.replace(":*:*:", ":us-east-1:111122223333:")) for action, resource in needed}
    assert all(allows(granted, *grant) for grant in here)


def test_the_role_may_use_only_the_keys_that_it_is_given():
    key = "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
    usual = {"BucketName": "ops", "OrganizationRole": "", "ReadTags": "false", "Topics": [""]}
    added = role_grants(**usual, KmsKeys=[key]) - role_grants(**usual)
    assert added == {("kms:Decrypt", key), ("kms:GenerateDataKey", key)}


def test_the_cronjobs_arguments_and_config_make_a_pass(inbox, monkeypatch):
    _, config_map, cron_job = yaml.safe_load_all((ROOT / "deploy/cronjob.yaml").read_text())
    (container,) = cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    config = config_map["data"]["config.toml"].replace("/tmp/", "")
    Path("config.toml").write_text(f'{config}pagerduty_url = "{inbox.url("pagerduty", "http")}"')
    secrets = {"SLACK_URL": inbox.url("chat"), "PAGERDUTY_KEY": PAGERDUTY, "HEARTBEAT_URL": inbox.url("beat", "http")}
    cloud = Cloud(NOW, [capped()])
    cloud.buckets["example-ddbdiag"] = {}
    with serve(cloud) as environment:
        for name, value in (secrets | {"AWS_ENDPOINT_URL": environment["AWS_ENDPOINT_URL"]}).items():
            monkeypatch.setenv(name, value)
        result = invoke(*(word.removeprefix("/etc/ddbdiag/") for word in container["args"]))
    assert (result.exit_code, sorted(name for name, _ in inbox.received)) == (0, ["beat", "chat", "pagerduty"])


TWO_INVOCATIONS = """
import sys, types
sys.path.insert(0, "task")
from ddbdiag.aws_lambda import handler
for _ in range(2):
    handler({}, types.SimpleNamespace(get_remaining_time_in_millis=lambda: 280_000))
"""


def throttling_table(session):
    session.client("dynamodb").create_table(
        TableName="zipped",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
        ProvisionedThroughput={"ReadCapacityUnits": 5, "WriteCapacityUnits": 5},
    )
    now, table = datetime.now(UTC), [{"Name": "TableName", "Value": "zipped"}]
    values = {"WriteThrottleEvents": 900, "ConsumedWriteCapacityUnits": 300, "ConsumedReadCapacityUnits": 0}
    data = [
        {"MetricName": name, "Dimensions": table, "Timestamp": now - timedelta(minutes=ago), "Value": value}
        for name, value in values.items()
        for ago in range(1, 21)
    ]
    session.client("cloudwatch").put_metric_data(Namespace="AWS/DynamoDB", MetricData=data)


@pytest.mark.skipif("DDBDIAG_LAMBDA_PYTHON" not in os.environ, reason="it downloads libraries; see docs/deploy.md")
def test_the_unpacked_zip_alone_diagnoses_and_alerts_against_moto(inbox, moto):
    python = os.environ["DDBDIAG_LAMBDA_PYTHON"]
    version = ".".join(subprocess.check_output([python, "-V"], text=True).split()[1].split(".")[:2])
    architecture = {machine: name for name, machine in lambda_zip.MACHINES.items()}[platform.machine()]
    build = [lambda_zip.__file__, f"--python-version={version}", f"--architecture={architecture}", "--out=lambda.zip"]
    path = os.pathsep.join((str(Path(python).parent), os.environ["PATH"]))
    subprocess.run([sys.executable, *build], env=os.environ | {"PATH": path}, check=True)
    with zipfile.ZipFile("lambda.zip") as archive:
        archive.extractall("task")

    throttling_table(moto)
    moto.client("ssm").put_parameter(Name="/ddbdiag/chat", Value=inbox.url("chat"), Type="SecureString")
    moto.client("secretsmanager").create_secret(Name="ddbdiag/pager", SecretString=PAGERDUTY)
    config = f'timezone = "Europe/Paris"\nowner_tag = "team"\n{IN_THE_BUCKET}'
    config += 'notify = ["ssm:/ddbdiag/chat", "secretsmanager:ddbdiag/pager"]\n'
    config += f'pagerduty_url = "{inbox.url("pagerduty", "http")}"'
    s3 = moto.client("s3")
    s3.create_bucket(Bucket="ops")
    s3.put_object(Bucket="ops", Key="config.toml", Body=config.encode())

    environment = os.environ | {"DDBDIAG_CONFIG": "s3://ops/config.toml", "PYTHONTZPATH": ""}
    logged = subprocess.check_output([python, "-SBs", "-c", TWO_INVOCATIONS], env=environment, text=True)
    lines = [json.loads(line) for line in logged.splitlines() if line.startswith("{")]
    assert [(metrics["SoundPasses"], metrics["OpenProblems"]) for metrics in lines[::2]] == [(1, 1)] * 2
    assert [(summary["pass"], summary["verdict"]) for summary in lines[1::2]] == [("ok", "throttling")] * 2
    assert (len(inbox.take("chat")), len(actions(inbox))) == (1, 1)
    assert b"zipped" in s3.get_object(Bucket="ops", Key="pages/index.html")["Body"].read()


def test_the_documented_stackset_may_read_the_tags_that_the_config_needs():
    manual = (Path(__file__).parents[2] / "docs/permissions.md").read_text()
    (command,) = (line for line in manual.splitlines() if line.startswith("ddbdiag") and "--for stackset" in line)
    Path("config.toml").write_text('owner_tag = "team"')
    assert "tag:GetResources" in invoke(*command.partition(" > ")[0].split()[1:]).stdout
