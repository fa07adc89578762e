"""`ddbdiag explain`."""

import sys
from typing import Any

import click

from ddbdiag.cli.options import live_options, request_from
from ddbdiag.errors import BadUsage
from ddbdiag.window import DIAGNOSIS_SINCE


@click.command("explain")
@click.argument("files", nargs=-1, type=click.Path(readable=False, allow_dash=True), metavar="[FILE]...")
@click.option("--offline", is_flag=True, help="Explain the text, and ask AWS nothing.")
@live_options(f"back to the text's errors, and at least {DIAGNOSIS_SINCE}")
def command(files: tuple[str, ...], offline: bool, **options: Any) -> None:
    """Explain an exception, a log or an alarm, and diagnose its tables.

    It reads standard input unless files, plain or gzipped, are named.

    \b
    Examples:
      pbpaste | ddbdiag explain
      ddbdiag explain --offline app.log app.log.1.gz
    """
    import msgspec

    from ddbdiag import api
    from ddbdiag.cli import output
    from ddbdiag.explain import layout

    request, output_format, files = request_from(options), options["output_format"], files or ("-",)
    if "-" in files:
        _prepare_standard_input()
    with output.progress_shown(request):
        explanation = api.explain(None, request, files=files, offline=offline)
    diagnosis, diagnosed = explanation.diagnosis, bool(explanation.fitting_incidents)
    read = diagnosis if diagnosis and diagnosis.places else None
    if output_format != "json":
        answer = msgspec.structs.replace(explanation, warnings=[]) if read else explanation  # the diagnosis shows them
        as_markdown, width = output_format == "markdown", output.terminal_width()
        click.echo(layout.as_markdown(answer, diagnosed) if as_markdown else layout.as_text(answer, width, diagnosed))
        click.echo(nl=bool(read))
    if read:
        output.show(read, request, output_format, explanation.document())
    elif output_format == "json":
        click.echo(msgspec.json.encode(explanation.document()))
    sys.exit(output.exit_status(diagnosis, request) if diagnosis else 0)


def _prepare_standard_input() -> None:
    if sys.stdin is None:
        raise BadUsage("Standard input is closed. Pipe the text in, or name a file.")
    if sys.stdin.isatty():
        end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        click.echo(f"Paste the exception, then press {end} on an empty line.", err=True)
