"""`ddbdiag doctor`."""

import sys
import textwrap
from typing import Any

import click
from click.core import ParameterSource

from ddbdiag.cli.options import live_options, request_from, tables_argument
from ddbdiag.window import DOCTOR_SINCE

COLOURS = {"problem": "red", "unknown": "yellow", "ok": "green"}
LABEL_WIDTH, WIDEST = 9, 110
NO_EFFECT = "out", "verbose", "show_keys", "rules", "fail_on"  # taken so that any line of `diagnose` can be tried


@click.command("doctor")
@tables_argument
@live_options(DOCTOR_SINCE)
@click.option("--share", is_flag=True, help="Print only ids, outcomes, versions and numbers, for a bug report.")
def command(share: bool, **options: Any) -> None:
    """Check permissions and readiness, and that the account behaves as ddbdiag assumes.

    It only reads, sends no message, and exits 3 on a problem.

    \b
    Examples:
      ddbdiag doctor --region us-east-1
      ddbdiag doctor --config ddbdiag.toml --share
    """
    import msgspec

    from ddbdiag import api
    from ddbdiag.cli.output import HAS_GAPS, progress_shown
    from ddbdiag.doctor import text

    for name in NO_EFFECT:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            click.echo(f"ddbdiag: --{name.replace('_', '-')} has no effect on doctor.", err=True)
    request, output_format = request_from(options), options["output_format"]
    with progress_shown(request):
        checkup = api.doctor(request)
    if output_format == "json":
        click.echo(msgspec.json.encode(text.to_share(checkup) if share else checkup))
    else:
        said = text.share_text(checkup) if share else _laid_out(text.paragraphs(checkup))
        click.echo(f"```\n{click.unstyle(said)}\n```" if output_format == "markdown" else said)
    sys.exit(HAS_GAPS if checkup.has_problems else 0)


for option in command.params:
    if isinstance(option, click.Option) and option.name in NO_EFFECT:
        option.hidden = True


def _laid_out(paragraphs: list[tuple[str, str]]) -> str:
    from ddbdiag.cli.output import terminal_width

    width, lines = min(max(terminal_width(), 40), WIDEST) - LABEL_WIDTH, []
    for outcome, said in paragraphs:
        if outcome:
            wrapped = textwrap.wrap(said, width, break_long_words=False, break_on_hyphens=False)
            label = click.style(outcome.ljust(LABEL_WIDTH), fg=COLOURS[outcome])
            lines.append(label + f"\n{' ' * LABEL_WIDTH}".join(wrapped))
        else:
            lines += ["", click.style(said, bold=True)]
    return "\n".join(lines[1:])
