"""`ddbdiag explain`."""

import shutil
import sys
from typing import TYPE_CHECKING, Any

import click

from ddbdiag.cli.diagnose import DEFAULT_SINCE
from ddbdiag.cli.options import live_options
from ddbdiag.errors import BadUsage, CannotRun, NoSuchTable

if TYPE_CHECKING:
    from ddbdiag.cli.run import Run
    from ddbdiag.error_text.answer import Answer, ReasonSeen
    from ddbdiag.error_text.reader import Reading
    from ddbdiag.model.snapshot import Snapshot

MOST_TABLES = 100


@click.command("explain")
@click.argument("files", nargs=-1, type=click.Path(readable=False, allow_dash=True), metavar="[FILE]...")
@click.option("--offline", is_flag=True, help="Explain the text, and ask AWS nothing.")
@live_options(DEFAULT_SINCE)
def command(files: tuple[str, ...], offline: bool, **options: Any) -> None:
    """Explain an exception or a log, and diagnose its tables.

    It reads standard input unless files, plain or gzipped, are named.

    \b
    Examples:
      pbpaste | ddbdiag explain
      ddbdiag explain --offline app.log app.log.1.gz
    """
    import msgspec

    from ddbdiag.cli.run import HAS_GAPS, Run
    from ddbdiag.error_text.answer import answer_from
    from ddbdiag.error_text.compare import reconcile
    from ddbdiag.model.snapshot import Gap, Usage

    run = Run(options)
    answer = answer_from(_read(files or ("-",)))
    if offline or not (answer.throttled or answer.possible or options["tables"]):
        _show(run, answer)
        return
    try:
        snapshot = _observe(run, answer)
    except BadUsage:
        raise
    except CannotRun as error:
        answer.warnings.append(f"No metric or setting was checked, so this rests on the text alone. {error}")
        gap = Gap(None, None, None, "the metrics and settings", str(error))
        _show(run, answer, complete=False, gaps=[gap], incidents=[], usage=Usage())
        sys.exit(HAS_GAPS)
    diagnosis = run.diagnose(snapshot)
    fitting = reconcile(answer, diagnosis, snapshot)
    page = run.save(diagnosis, snapshot)
    if options["output_format"] != "json":
        _show(run, msgspec.structs.replace(answer, warnings=[]), bool(fitting))  # the diagnosis shows them
        click.echo()
    run.show(diagnosis, page, msgspec.structs.asdict(answer) | {"fitting_incidents": fitting})
    sys.exit(run.exit_status(diagnosis))


def _read(files: tuple[str, ...]) -> "Reading":
    from ddbdiag.error_text.sources import read_all

    if "-" in files and sys.stdin is None:
        raise BadUsage("Standard input is closed. Pipe the text in, or name a file.")
    typed = "-" in files and sys.stdin.isatty()
    if typed:
        end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        click.echo(f"Paste the exception, then press {end} on an empty line.", err=True)
    if typed or not sys.stderr.isatty():
        return read_all(files, lambda _: None)
    from rich.console import Console
    from rich.progress import FileSizeColumn, Progress, SpinnerColumn, TransferSpeedColumn

    columns = SpinnerColumn(), "Reading", FileSizeColumn(), TransferSpeedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=None)
        return read_all(files, lambda size: progress.advance(task, size))


def _observe(run: "Run", answer: "Answer") -> "Snapshot":
    """Read the tables that the text names, in their own Regions. If it names none, read what the options choose."""
    from ddbdiag.dynamodb.arn import table_arn
    from ddbdiag.error_text.compare import UNREAD_TABLE
    from ddbdiag.model.snapshot import Gap

    config, chosen = run.config, run.config.tables if run.options["tables"] else []
    named: dict[str, ReasonSeen] = {}
    for reason in answer.reasons:
        if reason.table:
            # Any account matches: reading the wrong one earns a warning, which says more than "no such table".
            account = reason.account if config.role_arns or config.organization_role else None
            pattern = table_arn("aws", reason.region, account or "*", reason.table) if reason.region else reason.table
            named[pattern] = reason
    if regions := [reason.region for reason in answer.reasons if reason.region]:
        config.regions, config.all_regions = list(dict.fromkeys(regions + (config.regions if chosen else []))), False
    if not named:
        return run.observe(DEFAULT_SINCE)

    def gap(pattern: str, why: str) -> Gap:
        return Gap(named[pattern].account, named[pattern].region, named[pattern].table, UNREAD_TABLE, why)

    read, beyond = list(named)[:MOST_TABLES], list(named)[MOST_TABLES:]
    config.tables = [*read, *chosen]
    # A table that the text names and the account lacks is no mistake of usage, and must not hide the others.
    if_missing = {pattern: gap(pattern, "there is no such table in the accounts that were read") for pattern in read}
    try:
        snapshot = run.observe(DEFAULT_SINCE, if_missing=if_missing)
    except NoSuchTable as error:
        if error.patterns - set(read):
            raise
        owners = ", ".join(sorted({reason.account for reason in named.values() if reason.account}))
        hint = f" The error is from account {owners}: check --profile or --role-arn." if owners else ""
        raise CannotRun(f"{error}{hint}") from error
    snapshot.gaps += [gap(pattern, f"only the {MOST_TABLES} tables named most often are read") for pattern in beyond]
    return snapshot


def _show(run: "Run", answer: "Answer", diagnosed: bool = False, **more_json: object) -> None:
    import msgspec

    from ddbdiag.error_text import layout
    from ddbdiag.model.diagnosis import SCHEMA_VERSION

    if run.options["output_format"] == "json":
        click.echo(msgspec.json.encode({"schema_version": SCHEMA_VERSION} | msgspec.structs.asdict(answer) | more_json))
    elif run.options["output_format"] == "markdown":
        click.echo(layout.as_markdown(answer, diagnosed))
    else:
        click.echo(layout.as_text(answer, min(max(shutil.get_terminal_size((100, 24)).columns, 40), 110), diagnosed))
