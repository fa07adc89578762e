"""`ddbdiag cron`."""

import os
import sys
import threading
from typing import Any

import click

from ddbdiag.cli.options import bundle, report_options, request_from, scope_options, since_option
from ddbdiag.errors import BadUsage
from ddbdiag.window import DIAGNOSIS_SINCE

delivery_options = bundle(
    click.option(
        "--notify",
        multiple=True,
        metavar="[SEVERITY=]TO",
        help="An SNS topic ARN, chatbot:ARN, an Apprise URL or pagerduty:KEY; or where one is kept: env:NAME, "
        "ssm:NAME or secretsmanager:NAME. Repeatable. Default severity: warning.",
    ),
    click.option("--publish", metavar="S3_URL", help="Upload the pages to s3://bucket/prefix."),
    click.option("--state", metavar="S3_URL", help="Keep the state in s3://bucket/prefix. Default: the --out folder."),
)


# click would quote a stray argument in its error, and it is most likely a second secret address.
@click.command("cron", context_settings={"allow_extra_args": True})
@scope_options
@since_option(DIAGNOSIS_SINCE)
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
    from ddbdiag import api
    from ddbdiag.cli import output
    from ddbdiag.watch.notify.self_test import send_test
    from ddbdiag.watch.run import PROCESS_ENDS, PassOptions, PassOutcome
    from ddbdiag.watch.settings import CronSettings

    if click.get_current_context().args:
        raise BadUsage("cron takes only options. Give each address a --notify of its own, and quote it.")
    request, output_format = request_from(options), options["output_format"]
    settings = CronSettings(request.config)
    if test_notify:
        sent, failures = send_test(settings, request.context)
        _print_test(sent, failures)
        sys.exit(output.HAS_GAPS if failures else 0)

    def show(passed: PassOutcome) -> None:
        if output_format == "text" and passed.news:
            click.echo("\n\n".join(passed.news))
        elif output_format == "json" or passed.news:
            output.show(passed.diagnosis, request, output_format, {"undelivered": passed.undelivered})
        for line in passed.undelivered + ([] if passed.failure else passed.new_gaps):
            click.echo(f"ddbdiag: {' '.join(line.split())}", err=True)

    watchdog = threading.Timer(settings.deadline + PROCESS_ENDS, _give_up)
    watchdog.daemon = True
    watchdog.start()
    try:
        passed = api.cron_pass(request, options=PassOptions(show))
    finally:
        watchdog.cancel()
    if passed and passed.failure:
        raise passed.failure
    if passed:
        sys.exit(output.exit_status(passed.diagnosis, request) or (output.HAS_GAPS if passed.undelivered else 0))


def _print_test(sent: list[str], failures: list[str]) -> None:
    for name in sent:
        click.echo(f"Sent to {name}.")
    for failure in failures:
        click.echo(failure, err=True)


def _give_up() -> None:
    """A pass that hung would hold the lock, and silence every later one. Files are written whole, so just leave."""
    os.write(sys.stderr.fileno(), b"ddbdiag: The pass overran its deadline and was stopped. The next will catch up.\n")
    os._exit(1)
