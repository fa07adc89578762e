import ast
import json
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import botocore.session
import pytest
from click.testing import CliRunner

import ddbdiag
from ddbdiag.cli import ddbdiag as main
from tests.simulator import Cloud
from tests.support import NOW, diagnosis_of, drawn

TOPIC = "arn:aws:sns:us-east-1:111122223333:on-call"
EVERYTHING = ("--organization-role", "ddbdiag", "--all-regions", "--notify", TOPIC, "--publish", "s3://pages/ddb/")
EVERYTHING += ("--state", "s3://state", "--notify", "ssm:/on-call/chat", "--notify", "secretsmanager:pager")
NEEDS_NO_PERMISSION = {"GetCallerIdentity"}


def printed(*words):
    result = CliRunner().invoke(main, ["iam-policy", *words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def grants(*words):
    return {action: part["Resource"] for part in printed(*words)["Statement"] for action in part["Action"]}


def test_every_call_named_in_the_source_is_granted():
    Path("tags.toml").write_text('owner_tag = "team"')
    granted, session = grants(*EVERYTHING, "--stack", "shop", "--config", "tags.toml"), botocore.session.Session()
    sources = [path for path in Path(ddbdiag.__file__).parent.rglob("*.py") if {"collect", "watch"} & set(path.parts)]
    nodes = [node for path in sources for node in ast.walk(ast.parse(path.read_text()))]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    services = {action.partition(":")[0] for action in granted}
    models = [session.get_service_model(service.replace("tag", "resourcegroupstaggingapi")) for service in services]
    calls = {name for model in models for name in model.operation_names} & texts
    clients = [node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "client"]
    assert {node.args[0].value for node in clients if isinstance(node.args[0], ast.Constant)} <= services
    assert {"Publish", "PutObject", "DescribeTable"} <= calls
    looked_up = {name for name in calls if name.startswith(("Update", "Register", "Deregister", "PutSc", "DeleteSc"))}
    assert calls - NEEDS_NO_PERMISSION - looked_up <= {action.partition(":")[2] for action in granted}


@pytest.mark.parametrize(
    ("words", "settings"),
    [
        (["--table", "*-k?y,scal*", "--region", "us-east-1"], {"tables": ["*-k?y", "scal*"]}),
        (["--organization-role", "ddbdiag", "--all-regions"], {"organization_role": "ddbdiag", "all_regions": True}),
    ],
)
def test_a_run_makes_exactly_the_calls_that_are_granted(words, settings):
    hot = [replace(drawn("one_hot_key").but(insights=not n).table, name=f"hot-{n}-key") for n in range(6)]
    cloud = Cloud(NOW, [*hot, drawn("scaling_at_maximum").table])
    cloud.add(account="444455556666")
    granted, made = grants(*words), []

    def hook(call, answer):
        made.append(call)
        return answer()

    cloud.hook = hook
    assert diagnosis_of(cloud, **settings).complete
    assert {f"{call.service}:{call.name}" for call in made if call.name not in NEEDS_NO_PERMISSION} == set(granted)
    kinds = {"TableName": "dynamodb:{}:table/{}", "RuleName": "cloudwatch:{}:insight-rule/{}"}
    for call, key in ((call, key) for call in made for key in kinds if key in call.params):
        resource = "arn:aws:" + kinds[key].format(f"{call.region}:{call.account}", call.params[key])
        assert any(fnmatchcase(resource, allowed) for allowed in granted[f"{call.service}:{call.name}"])


def test_the_config_file_narrows_it_and_secrets_stay_out():
    Path("c.toml").write_text(
        f'regions = "eu-west-1"\ntables = "orders"\n[cron]\npublish = "s3://pages/ddb"\n'
        f'notify = ["critical={TOPIC}", "json://127.0.0.1:9/secret"]'
    )
    granted = grants("--config", "c.toml")
    table = "arn:aws:dynamodb:eu-west-1:*:table/orders"
    assert granted["dynamodb:DescribeContributorInsights"] == [table, f"{table}/index/*"]
    assert (granted["sns:Publish"], granted["s3:PutObject"]) == ([TOPIC], ["arn:aws:s3:::pages/ddb/*"])
    assert "secret" not in str(granted)


def test_templates_can_be_read_only_for_the_stacks_that_are_named():
    assert "cloudformation:GetTemplate" not in grants()
    stacks = "arn:aws:cloudformation:eu-west-1:*:stack"
    granted = grants("--stack", "shop", "--region", "eu-west-1")
    assert granted["cloudformation:GetTemplate"] == [f"{stacks}/shop/*", f"{stacks}/shop-*/*"]


def test_a_caller_that_only_assumes_roles_reads_nothing_itself():
    role = "arn:aws-cn:iam::444455556666:role/ddbdiag"
    assert grants("--role-arn", role) == {"sts:AssumeRole": [role]}
    assert grants("--role-arn", role, "--for", "role")["dynamodb:DescribeTable"] == ["arn:aws-cn:dynamodb:*:*:table/*"]


@pytest.mark.parametrize(("region", "partition"), [("cn-north-1", "aws-cn"), ("us-gov-west-1", "aws-us-gov")])
def test_arns_are_of_the_regions_partition(monkeypatch, region, partition):
    monkeypatch.setenv("AWS_DEFAULT_REGION", region)
    granted = grants("--organization-role", "ddbdiag", "--publish", "s3://pages")
    assert {one.split(":")[1] for resources in granted.values() for one in resources if one != "*"} == {partition}
    mixed = CliRunner().invoke(main, ["iam-policy", "--region", f"{region},us-east-1"])
    assert (mixed.exit_code, "cannot span" in mixed.output) == (2, True)


def test_the_stackset_template_passes_cfn_lint_and_demands_the_external_id():
    from cfnlint import api

    words = ("--organization-role", "ops/ddbdiag", "--external-id", "open-sesame", "--table", "orders")
    template = printed(*words, "--for", "stackset")
    assert api.lint(json.dumps(template), regions=["us-east-1", "cn-north-1", "us-gov-west-1"]) == []
    role = template["Resources"]["Role"]["Properties"]
    assert (role["Path"], role["RoleName"]) == ("/ops/", "ddbdiag")
    assert "Default" not in template["Parameters"]["ExternalId"]
    assert "open-sesame" not in json.dumps(template)
    statements = role["Policies"][0]["PolicyDocument"]["Statement"]
    assert {action for part in statements for action in part["Action"]} == set(grants(*words, "--for", "role"))
