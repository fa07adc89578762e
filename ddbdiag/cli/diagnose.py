"""`ddbdiag diagnose`."""

from typing import Any

import click

from ddbdiag.cli.options import live_options, request_from, snapshot_option, tables_argument
from ddbdiag.window import DIAGNOSIS_SINCE


@click.command("diagnose")
@tables_argument
@live_options(DIAGNOSIS_SINCE)
@snapshot_option
@click.option("--follow", is_flag=True, help="Look again each minute, until a fix can be judged.")
def command(follow: bool, **options: Any) -> None:
    """Find out why tables throttled, and write a report.

    \b
    Examples:
      ddbdiag diagnose orders --region us-east-1
      ddbdiag diagnose orders --follow
      ddbdiag diagnose --table 'orders*' --start '2027-01-04 02:00' --end '2027-01-04 04:00'
    """
    from ddbdiag import api
    from ddbdiag.cli.output import finish, progress_shown

    request = request_from(options)
    if follow:
        diagnosis = api.follow(request, say=lambda line: click.echo(line, err=options["output_format"] != "text"))
    else:
        with progress_shown(request):
            diagnosis = api.diagnose(request)
    finish(diagnosis, request, options["output_format"])
