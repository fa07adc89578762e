"""Options that commands share, and the Request that they make."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ddbdiag.api.request import Request

Command = Callable[..., None]
Decorator = Callable[[Command], Command]
Options = dict[str, Any]

FILE = click.Path(path_type=Path, readable=False)
_NOT_SETTINGS = ("output_format", "named_tables")


def bundle(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def choice(*values: str) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


def _format_option(*more_formats: str) -> Decorator:
    formats = choice("text", "json", "markdown", *more_formats)
    return click.option("--format", "output_format", type=formats, default="text", help="What to print.")


config_option = click.option("--config", type=FILE, metavar="FILE", help="A TOML file of settings.")
rules_option = click.option("--rules", metavar="DIR", help="Add the rules in DIR, or replace built-in ones by id.")
format_option = _format_option()
scope_options = bundle(
    click.option("--region", "regions", multiple=True, metavar="NAME", help="Repeatable. Default: the SDK's."),
    click.option("--profile", metavar="NAME", help="The AWS profile to use."),
    click.option("--debug", is_flag=True, help="Log each call to AWS."),
    click.option("--all-regions", is_flag=True, help="Read every enabled Region."),
    click.option("--role-arn", "role_arns", multiple=True, metavar="ARN", help="Read this role's account. Repeatable."),
    click.option("--organization-role", metavar="NAME", help="Read every account of the organisation with this role."),
    click.option("--account", "accounts", multiple=True, metavar="ID", help="Read only this account. Repeatable."),
    click.option("--external-id", metavar="ID", help="The external id that the roles require."),
    click.option("--table", "tables", multiple=True, metavar="NAME", help="A name, glob or ARN. Repeatable."),
    click.option("--exclude", multiple=True, metavar="NAME", help="An account, Region or table to skip. Repeatable."),
)
tables_argument = click.argument("named_tables", nargs=-1, metavar="[TABLE]...")
cost_option = click.option(
    "--max-cost", type=float, metavar="USD", help="Stop if CloudWatch would bill more than this. Default: 5."
)
snapshot_option = click.option(
    "--from-snapshot", type=FILE, metavar="FILE", help="Judge a saved snapshot, and ask AWS nothing."
)
verbose_option = click.option(
    "--verbose",
    "-v",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update(verbose=value),
    help="Also print the figures, the undo and the notes.",
)


def _report_options(*more_formats: str) -> Decorator:
    return bundle(
        click.option("--timezone", metavar="ZONE", help="For times typed and shown, as in Europe/Paris. Default: UTC."),
        click.option("--out", metavar="DIR", help="Where files go. Default: reports."),
        _format_option(*more_formats),
        verbose_option,
        click.option("--show-keys", is_flag=True, help="Name hot keys in the output and local files."),
        rules_option,
        config_option,
        click.option("--fail-on", type=choice("info", "warning", "critical"), help="Exit 4 at or above this severity."),
    )


report_options = _report_options()


def since_option(default: str) -> Decorator:
    return click.option("--since", metavar="SPAN", help=f"How far back, as in 90m, 3h or 7d. Default: {default}.")


def live_options(default_since: str, *more_formats: str) -> Decorator:
    """Everything that a one-off run against AWS takes."""
    return bundle(
        scope_options,
        since_option(default_since),
        click.option("--start", metavar="TIME", help="The window's start, as in '2027-01-04 03:15'."),
        click.option("--end", metavar="TIME", help="The window's end. Default: now."),
        cost_option,
        _report_options(*more_formats),
    )


def request_from(options: Options) -> "Request":
    """Options have the names of the Request's arguments. click gives False or () for one that was left out."""
    from ddbdiag.api.request import Request

    options = options | {"tables": (*options.get("named_tables", ()), *options.get("tables", ()))}
    given = {name: value for name, value in options.items() if value is not False and value != ()}
    return Request(save=True, **{name: value for name, value in given.items() if name not in _NOT_SETTINGS})
