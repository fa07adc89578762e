"""`ddbdiag audit`."""

from typing import Any

import click

from ddbdiag.cli.options import live_options, request_from, snapshot_option, tables_argument
from ddbdiag.window import AUDIT_SINCE

expect_option = click.option("--expect", default="1x", metavar="Nx", help="Test this multiple of each peak, as in 3x.")


@click.command("audit")
@tables_argument
@expect_option
@click.option(
    "--plan", metavar="FILE", help="Judge only what this `terraform show -json` plan changes. - reads a pipe."
)
@live_options(AUDIT_SINCE)
@snapshot_option
def command(expect: str, plan: str | None, **options: Any) -> None:
    """See what will throttle next, and what is over-provisioned.

    \b
    Examples:
      ddbdiag audit --region us-east-1
      ddbdiag audit 'orders*' --expect 3x
      ddbdiag audit --plan plan.json --fail-on warning
    """
    from ddbdiag import api
    from ddbdiag.cli.output import finish, progress_shown
    from ddbdiag.report.verdict import passing_line

    request = request_from(options)
    with progress_shown(request):
        audit = api.audit(request, expect=expect, plan=plan)
    if options["output_format"] == "text" and (line := passing_line(audit)):
        click.echo(line)
    else:
        finish(audit, request, options["output_format"])
