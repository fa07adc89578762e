"""Templates as people write them, assemblies, parameters, secrets, and files that are refused."""

import json
from pathlib import Path

import pytest

from ddbdiag.errors import BadUsage, CannotRun
from ddbdiag.iac.source import open_plan
from ddbdiag.report.verdict import passing_line
from tests.plan.plans import ACCOUNT, REGION, check, plan, writing
from tests.plan.stacks import assembly, deployed, resource, table, template
from tests.plan.test_places import OTHER, WEST
from tests.simulator import Cloud, SimulatedStack
from tests.support import NOW, invoke, refusing

ORDERS = [writing("orders", 60)]
YAML = """\
AWSTemplateFormatVersion: 2010-09-09
Parameters:
  Stage: {Type: String, Default: dev}
  Sizes: {Type: CommaDelimitedList, Default: "1, 2"}
Mappings:
  Accounts:
    111122223333: {Writes: WRITES}
Conditions:
  IsProd: !Not [!Condition IsDev]
  IsDev: !Equals [!Ref Stage, dev]
Resources:
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: !Sub ["${Prefix}s", {Prefix: order}]
      KeySchema: [{AttributeName: pk, KeyType: HASH}]
      BillingMode: !If [IsProd, !Ref "AWS::NoValue", PAY_PER_REQUEST]
      ProvisionedThroughput: !If
        - IsProd
        - ReadCapacityUnits: !Select [1, !Ref Sizes]
          WriteCapacityUnits: !FindInMap [Accounts, !Ref "AWS::AccountId", Writes, DefaultValue: 3]
        - !Ref AWS::NoValue
"""


def in_yaml(writes):
    return YAML.replace("WRITES", str(writes))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_deployed_parameters_beat_their_defaults_however_the_file_is_saved(encoding):
    Path("template.yaml").write_bytes(in_yaml(10).replace("\n", "\r\n").encode(encoding))
    (risk,) = check(deployed(ORDERS, in_yaml(100), Stage="prod"), "template.yaml", stack="Shop").risks
    assert risk.address == "Orders" and "WriteCapacityUnits = 10" in risk.headline


def test_a_mapping_falls_back_on_its_default():
    after = in_yaml(100).replace("111122223333", "444455556666")
    (risk,) = check(deployed(ORDERS, in_yaml(100), Stage="prod"), after.encode(), stack="Shop").risks
    assert "WriteCapacityUnits = 3" in risk.headline


def sized(**declared):
    return template(table({"Ref": "Writes"}), Parameters={"Writes": {"Type": "Number"} | declared})


def test_a_parameter_changes_only_if_it_is_given():
    cloud = deployed(ORDERS, sized(Default=100), Writes="100")
    for key in ("Writes", "Shop:Writes"):
        assert check(cloud, sized(Default=100).encode(), stack="Shop", parameters={key: 5}).verdict == "at-risk"


def test_a_new_default_is_a_gap_unless_the_deploy_has_a_value_of_its_own():
    follows, overrides = (deployed(ORDERS, sized(Default=default), Writes="100") for default in (100, 1))
    assert "--parameter" in check(follows, sized(Default=5).encode(), stack="Shop").gaps[0].why
    assert "new default of Writes" in passing_line(check(overrides, sized(Default=5).encode(), stack="Shop"))


@pytest.mark.parametrize("writes", [{"Fn::If": ["Big", 100, 5]}, {"Fn::FindInMap": ["Sizes", "True", "Writes"]}])
def test_upper_case_differs_from_lower(writes):
    sizes = {"Sizes": {"True": {"Writes": 5}, "true": {"Writes": 100}}}
    after = template(table(writes), Conditions={"Big": {"Fn::Equals": ["True", True]}}, Mappings=sizes)
    assert check(deployed(ORDERS, template(table())), after.encode(), stack="Shop").verdict == "at-risk"


@pytest.mark.parametrize(
    ("orders", "edit", "is_gap"),
    [
        (table({"Fn::GetAtt": "Size.Value"}), {"Value": "5"}, True),
        (table({"Fn::Sub": "${Copy.Value}"}), {"Value": "5"}, True),
        (table({"Fn::GetAtt": ["Size", "Value"]}), {}, False),
        (table(TableName={"Ref": "Size"}), {"Name": "other"}, True),
        (table(TableName={"Ref": "Size"}), {"Value": "5"}, False),
    ],
)
def test_a_value_from_another_resource_changes_with_that_resource(orders, edit, is_gap):
    def written(**changed):
        sources = {
            "Size": {"Name": "orders", "Value": "100"} | changed,
            "Copy": {"Value": {"Fn::GetAtt": "Size.Value"}},
        }
        return template(orders, {name: resource("AWS::SSM::Parameter", own) for name, own in sources.items()})

    cloud = deployed(ORDERS, written(), {"Orders": "orders", "Size": "orders"})
    assert bool(check(cloud, written(**edit).encode(), stack="Shop").gaps) == is_gap


def test_parameter_store_is_not_read_and_the_answer_says_so():
    stored = sized(Type="AWS::SSM::Parameter::Value<String>")
    cloud = deployed(ORDERS, stored, Writes="100")
    assert "Parameter Store" in passing_line(check(cloud, stored.encode(), stack="Shop"))
    assert check(cloud, stored.encode(), stack="Shop", parameters={"Writes": "/other"}).verdict == "incomplete"
    dynamic = template(table("{{resolve:ssm:writes}}"))
    assert "outside its template" in passing_line(check(deployed(ORDERS, dynamic), dynamic.encode(), stack="Shop"))


def test_no_echo_values_and_other_resources_reach_no_output():
    def written(writes):
        name, secret = {"Fn::Sub": "${Name}"}, {"Type": "String", "NoEcho": True, "Default": "hunter2"}
        other = {"Hunter3": resource("AWS::SQS::Queue", {"QueueName": "hunter4"})}
        return template(table(writes, TableName=name), other, Parameters={"Name": secret})

    cloud = deployed([writing("hunter2", 60)], written(100), {"Orders": "hunter2"}, Name="****")
    assert check(cloud, written(10).encode(), stack="Shop", out="reports").verdict == "at-risk"
    cloud = deployed(ORDERS, sized(NoEcho=True), Writes="****")
    given = check(cloud, sized(NoEcho=True).encode(), stack="Shop", parameters={"Writes": 7654321}, out="reports")
    saved = "".join(path.name + path.read_text() for path in Path("reports").iterdir())
    assert given.verdict == "incomplete" and "hunter" not in saved.lower() and "7654321" not in saved


def parent(location, writes=100, kind="AWS::CloudFormation::Stack", key="TemplateURL"):
    return template(None, {"Data": resource(kind, {key: location, "Parameters": {"Writes": writes}})})


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        (parent("data/child.json", 10), "plan-throttles"),
        (parent("data/child.json", 10, "AWS::Serverless::Application", "Location"), "plan-throttles"),
        (parent("data/child.json"), None),
        (template(), "plan-deletes-table"),
    ],
)
def test_nested_stacks_are_followed(after, cause):
    Path("data").mkdir()
    Path("data/child.json").write_text(sized())
    Path("parent.json").write_text(after)
    child = f"arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/Shop-Data/1"
    cloud = deployed(ORDERS, parent("https://example.invalid/child.json"), {"Data": child})
    cloud.stacks[ACCOUNT, REGION, "Shop-Data"] = SimulatedStack(sized(), {"Orders": "orders"}, {"Writes": "100"})
    audit = check(cloud, "parent.json", stack="Shop")
    assert [risk.cause for risk in audit.risks] == ([cause] if cause else []) and not audit.gaps


def test_an_assembly_names_its_stacks_and_places_and_only_what_changes_is_read():
    cloud = deployed(ORDERS, template(table()))
    cloud.add(ORDERS, region=WEST)
    cloud.stacks[ACCOUNT, WEST, "West"] = SimulatedStack(template(table()), {"Orders": "orders"})
    assembly("cdk.out/stage", {"West": template(table(10))}, environment=f"aws://unknown-account/{WEST}")
    assembly("cdk.out", {"Shop": template(table())}, ["stage"])
    assert [risk.region for risk in check(cloud, "cdk.out").risks] == [WEST]
    assert cloud.calls["cloudformation", "DescribeStacks"] == cloud.calls["dynamodb", "DescribeTable"] == 1
    assert passing_line(check(cloud, "cdk.out/manifest.json", stack="Shop"))


def test_a_stack_that_cannot_be_read_is_a_gap():
    elsewhere = assembly("cdk.out", {"Shop": template(table())}, environment=f"aws://{OTHER}/{REGION}")
    assert OTHER in check(Cloud(NOW), elsewhere).gaps[0].why
    for call in ("GetTemplate", "DescribeStacks", "ListStackResources"):
        cloud = deployed(ORDERS, template(table()))
        cloud.hook = refusing(call)
        audit = check(cloud, template(table(90)).encode(), stack="Shop")
        assert audit.verdict == "incomplete" and call in audit.gaps[0].why


ALIASES = "".join(f"  a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60))
REFUSED = {
    "over 500,000 values": f"Resources: {{}}\nMetadata:\n  a0: &a0 {{x: y}}\n{ALIASES}",
    "With its aliases": "Resources: &all [*all]",
    "100 levels": "Resources: " + "[" * 200 + "]" * 200,
    "in a cycle": template(Conditions={"A": {"Condition": "B"}, "B": {"Fn::Not": [{"Condition": "A"}]}}),
    "nest each other": parent("template"),
    "over 5 MB": template(Description="x" * 5_000_000),
    r"see line 3": "Resources:\n  a: b\n hunter2: c",
    "not a valid template": json.dumps({"Resources": {"Orders": {"Properties": "hunter2"}}}),
    "not one whole template": template(table())[:-5],
    "serverless package": "service: shop\nprovider:\n  name: aws\nresources:\n  Resources: {}",
    "or a template": "hunter2: true",
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_bad_file_is_refused_without_being_quoted(words):
    Path("template").write_text(REFUSED[words])
    with pytest.raises(CannotRun, match=words) as refusal:
        open_plan("template", stack="Shop")
    assert "hunter2" not in str(refusal.value)


def test_a_folder_must_be_an_assembly_without_a_cycle():
    for folder, words in ((".", "cdk synth"), (assembly("cdk.out", {}, ["."]), "cycle")):
        with pytest.raises(CannotRun, match=words):
            open_plan(folder)


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (sized().encode(), {}, "--stack"),
        (sized().encode(), {"stack": "no such name"}, "--stack"),
        (sized().encode(), {"stack": "Shop", "parameters": {"writes": 5}}, "Did you mean Writes"),
        (plan(), {"stack": "Shop"}, "Terraform's"),
    ],
)
def test_options_that_do_not_fit_are_refused(content, options, words):
    with pytest.raises(BadUsage, match=words):
        open_plan(content, **options)


@pytest.mark.parametrize("words", [["--stack", "Shop"], ["--plan", "x", "--parameter", "hunter2"]])
def test_the_command_refuses_them_too(words):
    result = invoke("audit", *words)
    assert result.exit_code == 2 and "hunter2" not in result.output
