"""`ddbdiag cron`."""

import os
import sys
import threading
from typing import Any

import click

from ddbdiag.cli.options import bundle, report_options, scope_options, since_option
from ddbdiag.errors import BadUsage

GRACE_SECONDS = 45  # for calls that were under way at the deadline

delivery_options = bundle(
    click.option(
        "--notify",
        multiple=True,
        metavar="[SEVERITY=]TO",
        help="An SNS topic ARN, an Apprise URL, pagerduty:KEY or env:NAME. Repeatable. Default severity: warning.",
    ),
    click.option("--publish", metavar="S3_URL", help="Upload the pages to s3://bucket/prefix."),
)


# click would quote a stray argument in its error, and it is most likely a second secret address.
@click.command("cron", context_settings={"allow_extra_args": True})
@scope_options
@since_option("3h")
@report_options
@delivery_options
@click.option("--link-base", metavar="URL", help="Where the pages are served, for links in messages.")
@click.option("--heartbeat", metavar="URL", help="Fetch this, or env:NAME, after each pass that ran.")
@click.option("--daily-budget", type=float, metavar="USD", help="The most to spend in a UTC day. Default: 10.")
@click.option("--sweep-every", metavar="SPAN", help="How often to read every series; 0 for every pass. Default: 6h.")
@click.option("--test-notify", is_flag=True, help="Try each destination, --publish and --heartbeat, and make no pass.")
def command(test_notify: bool, **options: Any) -> None:
    """Make one unattended pass: remember incidents, tell people once, and keep index.html up to date.

    \b
    Examples:
      ddbdiag cron --region us-east-1 --out ~/ddbdiag --notify env:SLACK_URL --notify critical=env:PAGERDUTY_KEY
      ddbdiag cron --config ~/ddbdiag.toml --test-notify
    """
    from ddbdiag.cli.run import HAS_GAPS, Run
    from ddbdiag.watch.pages import LATEST
    from ddbdiag.watch.run import run_pass, send_test
    from ddbdiag.watch.settings import CronSettings

    if click.get_current_context().args:
        raise BadUsage("cron takes only options. Give each address a --notify of its own, and quote it.")
    run = Run(options)
    settings = CronSettings(run.config)
    if test_notify:
        outcomes = send_test(settings)
        for name, failure in outcomes.items():
            click.echo(f"Not sent to {name}: {failure}." if failure else f"Sent to {name}.", err=bool(failure))
        sys.exit(HAS_GAPS if any(outcomes.values()) else 0)
    watchdog = threading.Timer(settings.deadline + GRACE_SECONDS, _give_up)
    watchdog.daemon = True
    watchdog.start()
    try:
        passed = run_pass(settings, run.rulebook(), run.now)
    finally:
        watchdog.cancel()
    if not passed:
        return
    output_format = options["output_format"]
    if output_format == "text" and passed.news:
        click.echo("\n\n".join(passed.news))
    elif output_format == "json" or passed.news:
        run.show(passed.diagnosis, settings.config.folder / LATEST, {"undelivered": passed.undelivered})
    for line in passed.undelivered + ([] if passed.failure else passed.new_gaps):
        click.echo(f"ddbdiag: {' '.join(line.split())}", err=True)
    if passed.failure:
        raise passed.failure
    sys.exit(run.exit_status(passed.diagnosis) or (HAS_GAPS if passed.undelivered else 0))


def _give_up() -> None:
    """A pass that hung would hold the lock, and silence every later one. Files are written whole, so just leave."""
    os.write(sys.stderr.fileno(), b"ddbdiag: The pass overran its deadline and was stopped. The next will catch up.\n")
    os._exit(1)
