"""Printing an outcome, and choosing the exit status."""

import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn

import click
import msgspec

from ddbdiag.api.request import Request
from ddbdiag.model.diagnosis import Audit, Diagnosis
from ddbdiag.model.finding import at_least
from ddbdiag.model.review import Review

HAS_GAPS, FAIL_ON_REACHED = 3, 4


def terminal_width() -> int:
    return shutil.get_terminal_size((100, 24)).columns


def show(
    outcome: Diagnosis | Audit | Review, request: Request, output_format: str, more_json: Mapping[str, object] = {}
) -> None:
    if output_format == "json":
        click.echo(msgspec.json.encode(msgspec.structs.asdict(outcome) | dict(more_json)))
    elif output_format == "csv" and isinstance(outcome, Review):
        from ddbdiag.report.review import as_csv

        click.echo(as_csv(outcome), nl=False)
    elif output_format == "markdown":
        from ddbdiag.report import markdown

        click.echo(markdown.render(outcome, request.zone).rstrip())
    else:
        from ddbdiag.report import text

        verbose = click.get_current_context().meta.get("verbose", False)
        said = text.render(outcome, request.zone, width=terminal_width(), colour=sys.stdout.isatty(), verbose=verbose)
        click.echo(said.rstrip())
    if outcome.report:
        click.echo(f"Report: {outcome.report}", err=output_format != "text")


def exit_status(outcome: Diagnosis | Audit | Review, request: Request) -> int:
    if (least := request.config.fail_on) and any(at_least(finding.severity, least) for finding in outcome.findings):
        return FAIL_ON_REACHED
    return 0 if outcome.complete else HAS_GAPS


def finish(outcome: Diagnosis | Audit | Review, request: Request, output_format: str) -> NoReturn:
    show(outcome, request, output_format)
    sys.exit(exit_status(outcome, request))


@contextmanager
def progress_shown(request: Request) -> Iterator[None]:
    """On a terminal. It appears with the first step, so that it is not in the way of someone typing."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console

    status = Console(stderr=True).status("")

    def update(step: str) -> None:
        status.update(step)
        status.start()

    request.progress = update
    try:
        yield
    finally:
        status.stop()
