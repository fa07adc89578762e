"""`ddbdiag demo`."""

from typing import Any

import click

from ddbdiag.cli.audit import expect_option
from ddbdiag.cli.options import report_options, request_from, tables_argument
from ddbdiag.dynamodb.units import parse_multiple


@click.command("demo")
@tables_argument
@click.option("--audit", "as_audit", is_flag=True, help="Show an audit instead of a diagnosis.")
@click.option("--review", "as_review", is_flag=True, help="Show a review of two weeks instead.")
@expect_option
@report_options
def command(as_audit: bool, as_review: bool, expect: str, **options: Any) -> None:
    """Try it on a simulated account: no credentials, no network.

    \b
    Examples:
      ddbdiag demo
      ddbdiag demo orders --out /tmp/ddbdiag
    """
    from ddbdiag import api
    from ddbdiag.cli.output import finish

    request, multiple = request_from(options), parse_multiple(expect)
    audited = multiple if as_audit or multiple != 1 else None
    if as_review and audited:
        raise click.UsageError("--review cannot go with --audit or --expect.")
    finish(api.demo(request, audited, as_review), request, options["output_format"])
