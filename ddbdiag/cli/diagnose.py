"""`ddbdiag diagnose`."""

from typing import Any

import click

from ddbdiag.cli.options import live_options, request_from, snapshot_option, tables_argument
from ddbdiag.window import DIAGNOSIS_SINCE


@click.command("diagnose")
@tables_argument
@live_options(DIAGNOSIS_SINCE)
@snapshot_option
def command(**options: Any) -> None:
    """Find out why tables throttled, and write a report.

    \b
    Examples:
      ddbdiag diagnose orders --region us-east-1
      ddbdiag diagnose --table 'orders*' --start '2027-01-04 02:00' --end '2027-01-04 04:00'
    """
    from ddbdiag import api
    from ddbdiag.cli.output import finish, progress_shown

    request = request_from(options)
    with progress_shown(request):
        diagnosis = api.diagnose(request)
    finish(diagnosis, request, options["output_format"])
