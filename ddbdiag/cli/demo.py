"""`ddbdiag demo`."""

from typing import Any

import click

from ddbdiag.cli import audit, diagnose
from ddbdiag.cli.options import report_options


@click.command("demo")
@click.option("--audit", "as_audit", is_flag=True, help="Show an audit instead of a diagnosis.")
@audit.expect_option
@report_options
def command(as_audit: bool, **options: Any) -> None:
    """Try it on a simulated account: no credentials, no network.

    \b
    Example:
      ddbdiag demo --out /tmp/ddbdiag
    """
    from ddbdiag import simulator
    from ddbdiag.cli.run import Run

    run, as_audit = Run(options), as_audit or options["expect"] != 1
    run.config = run.config.without_scope()
    if as_audit:
        snapshot = audit.observe(run, simulator.session(simulator.showcase_audit(run.now)))
    else:
        snapshot = run.observe(diagnose.DEFAULT_SINCE, core=simulator.session(simulator.showcase(run.now)))
    snapshot.simulated = True
    run.finish(audit.judge(run, snapshot) if as_audit else run.diagnose(snapshot), snapshot)
