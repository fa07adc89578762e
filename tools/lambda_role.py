"""Writes the role's statements into deploy/lambda.yaml, from the code behind `ddbdiag iam-policy`. Run `make docs`."""

import json
from pathlib import Path

from ddbdiag.aws.policy import Document, allow, caller_policy
from ddbdiag.config import Config, overlaid
from ddbdiag.watch.permissions import delivery_statements

TEMPLATE = Path(__file__).parents[1] / "deploy/lambda.yaml"
BEGIN, END = "# From here to the next comment, `make docs` writes the statements.\n", "# The rest is written by hand.\n"
INDENT = " " * 14

# The settings that the role allows for. They hold stand-ins, since a config may not hold the template's variables.
TOPIC = "arn:aws:sns:us-east-1:111122223333:the-topics"
ALWAYS = {
    "all_regions": True,
    "state": "s3://the-bucket/state",
    "publish": "s3://the-bucket/pages",
    "notify": ["ssm:/ddbdiag/*", "secretsmanager:ddbdiag/*"],
}
BY_CONDITION = {
    "ReadsOrganization": {"organization_role": "the-role"},
    "ReadsTags": {"owner_tag": "team"},
    "SendsToTopics": {"routes": [{"notify": [TOPIC]}]},
}
VARIABLES = {
    "the-bucket": "${BucketName}",
    "the-role": "${OrganizationRole}",
    ":*:*:parameter": ":${AWS::Region}:${AWS::AccountId}:parameter",
    ":*:*:secret": ":${AWS::Region}:${AWS::AccountId}:secret",
}


def _statements(settings: dict[str, object]) -> list[Document]:
    config, partition = overlaid(Config(), ALWAYS | settings), "${AWS::Partition}"
    return caller_policy(config, partition, delivery_statements(config, partition))["Statement"]


def _resource(arn: str) -> object:
    for stand_in, variable in VARIABLES.items():
        arn = arn.replace(stand_in, variable)
    return {"Fn::Sub": arn} if "${" in arn else arn


def _lines(statement: Document, indent: str) -> list[str]:
    """JSON is YAML too."""
    resources = statement["Resource"]
    fields = statement | {"Resource": {"Ref": "Topics"} if resources == [TOPIC] else list(map(_resource, resources))}
    lines = []
    for name, value in fields.items():
        if isinstance(value, list):
            lines += [f"{name}:", *(f"  - {json.dumps(item)}" for item in value)]
        else:
            lines.append(f"{name}: {json.dumps(value)}")
    return [f"{indent}{'  ' if number else '- '}{line}" for number, line in enumerate(lines)]


def template() -> str:
    always = _statements({})
    granted = {action for statement in always for action in statement["Action"]}
    lines = [line for statement in always for line in _lines(statement, "")]
    for condition, settings in BY_CONDITION.items():
        for statement in _statements(settings):
            if actions := [action for action in statement["Action"] if action not in granted]:
                name = statement["Sid"] if actions == statement["Action"] else condition
                added = _lines(allow(name, actions, statement["Resource"]), "  ")
                lines += ["- !If", f"  - {condition}", *added, "  - !Ref AWS::NoValue"]
    head, _, rest = TEMPLATE.read_text(encoding="utf-8").partition(BEGIN)
    return head + BEGIN + "".join(f"{INDENT}{line}\n" for line in lines) + INDENT + END + rest.partition(END)[2]


if __name__ == "__main__":
    TEMPLATE.write_text(template(), encoding="utf-8")
