"""`ddbdiag review`."""

from typing import Any

import click

from ddbdiag.cli.options import live_options, request_from, snapshot_option, tables_argument
from ddbdiag.window import REVIEW_SINCE


@click.command("review")
@tables_argument
@click.option("--owner-tag", metavar="KEY", help="The tag that names a table's owner, as in team.")
@live_options(REVIEW_SINCE, "csv")
@snapshot_option
def command(**options: Any) -> None:
    """See whether throttling is getting better, and whose it is.

    \b
    Examples:
      ddbdiag review --region us-east-1 --owner-tag team
      ddbdiag review --since 30d --format csv
    """
    from ddbdiag import api
    from ddbdiag.cli.output import finish, progress_shown

    request = request_from(options)
    with progress_shown(request):
        review = api.review(request)
    finish(review, request, options["output_format"])
