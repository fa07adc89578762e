"""`ddbdiag audit`."""

from typing import Any

import click

from ddbdiag.cli.options import live_options, request_from, snapshot_option, tables_argument
from ddbdiag.window import AUDIT_SINCE

expect_option = click.option("--expect", default="1x", metavar="Nx", help="Test this multiple of each peak, as in 3x.")


def _pairs(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """A value may be a secret, so the error does not quote it."""
    pairs = [text.partition("=") for text in given]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        raise click.BadParameter("Write it as KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in pairs}


@click.command("audit")
@tables_argument
@expect_option
@click.option(
    "--plan",
    metavar="PATH",
    help="Judge only what this changes: a `terraform show -json` plan, a template or a cdk.out folder. - reads a pipe.",
)
@click.option("--stack", metavar="NAME", help="The deployed stack that the template of --plan updates.")
@click.option(
    "--parameter",
    "parameters",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_pairs,
    help="A parameter that the deploy will change. Repeat it for more.",
)
@live_options(AUDIT_SINCE)
@snapshot_option
def command(expect: str, plan: str | None, stack: str | None, parameters: dict[str, str], **options: Any) -> None:
    """See what will throttle next, and what is over-provisioned.

    \b
    Examples:
      ddbdiag audit --region us-east-1
      ddbdiag audit 'orders*' --expect 3x
      ddbdiag audit --plan plan.json --fail-on warning
      ddbdiag audit --plan cdk.out --fail-on warning
    """
    from ddbdiag import api
    from ddbdiag.cli.output import finish, progress_shown
    from ddbdiag.report.verdict import passing_line

    request = request_from(options)
    with progress_shown(request):
        audit = api.audit(request, expect=expect, plan=plan, stack=stack, parameters=parameters)
    if options["output_format"] == "text" and (line := passing_line(audit)):
        click.echo(line)
    else:
        finish(audit, request, options["output_format"])
