"""`ddbdiag diagnose`."""

from typing import Any

import click

from ddbdiag.cli.options import live_options, snapshot_option

DEFAULT_SINCE = "3h"


@click.command("diagnose")
@live_options(DEFAULT_SINCE)
@snapshot_option
def command(**options: Any) -> None:
    """Find out why tables throttled, and write a report.

    \b
    Examples:
      ddbdiag diagnose --region us-east-1
      ddbdiag diagnose --table 'orders*' --start '2027-01-04 02:00' --end '2027-01-04 04:00'
    """
    from ddbdiag.cli.run import Run

    run = Run(options)
    if saved := run.saved_snapshot("diagnose"):
        run.finish(run.diagnose(saved), None)
    snapshot = run.observe(DEFAULT_SINCE)
    run.finish(run.diagnose(snapshot), snapshot)
