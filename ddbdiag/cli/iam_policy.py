"""`ddbdiag iam-policy`."""

import json
import re
from typing import TYPE_CHECKING, Any

import click

from ddbdiag.cli.cron import delivery_options
from ddbdiag.cli.options import choice, config_option, request_from, scope_options
from ddbdiag.errors import BadUsage, CannotRun

if TYPE_CHECKING:
    from ddbdiag.config import Config


@click.command("iam-policy")
@scope_options
@config_option
@delivery_options
@click.option("--stack", "stacks", multiple=True, metavar="NAME", help="A stack for `audit --plan`; a name or glob.")
@click.option(
    "--for",
    "holder",
    type=choice("caller", "role", "stackset"),
    default="caller",
    help="The policy of whoever runs ddbdiag (default) or of the role in other accounts, or that role as a template.",
)
def command(holder: str, stacks: tuple[str, ...], **options: Any) -> None:
    """Print the least IAM permissions that these options need. It asks AWS nothing.

    \b
    Examples:
      ddbdiag iam-policy --config ddbdiag.toml
      ddbdiag iam-policy --organization-role ddbdiag --for stackset > role.json
    """
    from ddbdiag.aws import policy
    from ddbdiag.watch.permissions import delivery_statements, named_arns

    config = request_from(options).config
    if wrong := [stack for stack in stacks if not re.fullmatch(r"[A-Za-z0-9*?-]+", stack)]:
        raise BadUsage(f"--stack takes a stack's name or a glob, and {wrong[0]!r} is neither.")
    if holder == "stackset":
        document = policy.role_template(config, stacks)
    elif holder == "role":
        document = policy.reader_policy(config, _partition(config, []), stacks)
    else:
        partition = _partition(config, named_arns(config))
        document = policy.caller_policy(config, partition, delivery_statements(config, partition), stacks)
    click.echo(json.dumps(document, indent=2))


def _partition(config: "Config", arns: list[str]) -> str:
    """That of the Regions and ARNs given, or else of the SDK's Region."""
    import botocore.session
    from botocore.exceptions import BotoCoreError

    session = botocore.session.Session(profile=config.profile)
    found = {name.split(":")[1] for name in (*config.role_arns, *config.tables, *arns) if name.startswith("arn:")}
    try:
        regions = config.regions or ([] if found else [session.get_config_variable("region") or "us-east-1"])
        found |= set(map(session.get_partition_for_region, regions))
    except BotoCoreError as error:
        raise CannotRun(f"{error}.") from error
    if len(found) > 1:
        raise BadUsage(f"One identity cannot span the partitions {' and '.join(sorted(found))}. Run once for each.")
    return found.pop()
