"""Options that commands share, and how they combine with the config file."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ddbdiag.errors import BadUsage

if TYPE_CHECKING:
    from msgspec import Struct

    from ddbdiag.config import Config
    from ddbdiag.engine.rulebook import Rulebook
    from ddbdiag.window import Window

Command = Callable[..., None]
Decorator = Callable[[Command], Command]
Options = dict[str, Any]
Section = TypeVar("Section", bound="Struct")

FILE = click.Path(path_type=Path, readable=False)


def bundle(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def choice(*values: str) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


config_option = click.option("--config", "config_file", type=FILE, metavar="FILE", help="A TOML file of settings.")
rules_option = click.option("--rules", metavar="DIR", help="Add the rules in DIR, or replace built-in ones by id.")
format_option = click.option(
    "--format", "output_format", type=choice("text", "json", "markdown"), default="text", help="What to print."
)
role_options = bundle(
    click.option("--all-regions", is_flag=True, help="Read every enabled Region."),
    click.option("--role-arn", "role_arns", multiple=True, metavar="ARN", help="Read this role's account. Repeatable."),
    click.option("--organization-role", metavar="NAME", help="Read every account of the organisation with this role."),
    click.option("--external-id", metavar="ID", help="The external id that the roles require."),
)
scope_options = bundle(
    click.option("--region", "regions", multiple=True, metavar="NAME", help="Repeatable. Default: the SDK's."),
    click.option("--profile", metavar="NAME", help="The AWS profile to use."),
    role_options,
    click.option("--table", "tables", multiple=True, metavar="NAME", help="A name, glob or ARN. Repeatable."),
    click.option("--exclude", multiple=True, metavar="NAME", help="An account, Region or table to skip. Repeatable."),
)
cost_option = click.option(
    "--max-cost", type=float, metavar="USD", help="Stop if CloudWatch would bill more than this. Default: 5."
)
snapshot_option = click.option(
    "--from-snapshot", type=FILE, metavar="FILE", help="Judge a saved snapshot, and ask AWS nothing."
)
report_options = bundle(
    click.option("--timezone", metavar="ZONE", help="For times typed and shown, as in Europe/Paris. Default: UTC."),
    click.option("--out", metavar="DIR", help="Where files go. Default: reports."),
    format_option,
    click.option("--show-keys", is_flag=True, help="Name hot keys in the output and local files."),
    rules_option,
    config_option,
    click.option("--fail-on", type=choice("info", "warning", "critical"), help="Exit 4 at or above this severity."),
)


def since_option(default: str) -> Decorator:
    return click.option("--since", metavar="SPAN", help=f"How far back, as in 90m, 3h or 7d. Default: {default}.")


def live_options(default_since: str) -> Decorator:
    """Everything that a one-off run against AWS takes."""
    return bundle(
        scope_options,
        since_option(default_since),
        click.option("--start", metavar="TIME", help="The window's start, as in '2027-01-04 03:15'."),
        click.option("--end", metavar="TIME", help="The window's end. Default: now."),
        cost_option,
        report_options,
    )


def config_from(options: Options) -> "Config":
    """The config file, with each option that was given in place of its key."""
    from ddbdiag import config

    saved = config.load(options["config_file"]) if options.get("config_file") else config.Config()
    if options.get("regions"):
        saved.all_regions = False
    saved.cron = _overlaid(saved.cron, options)
    return _overlaid(saved, options)


def _overlaid(saved: Section, options: Options) -> Section:
    import msgspec

    given = {
        name: value.strip() if isinstance(value, str) else value
        for name, value in options.items()
        if name in saved.__struct_fields__ and value is not None and value is not False and value != ()
    }
    try:
        return msgspec.convert(msgspec.structs.asdict(saved) | given, type(saved), from_attributes=True)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        option = key and f"--{key.strip('`').replace('_', '-')}: "
        raise BadUsage(f"{option}{problem.replace('`float`', 'a number')}.") from error


def window_from(options: Options, config: "Config", default_since: str, now: int) -> "Window":
    from ddbdiag import window

    if options.get("since") and options.get("start"):
        raise BadUsage("Give --since or --start, not both.")
    since = default_since if config.since is None else config.since
    return window.choose(now, since, options.get("start"), options.get("end"), window.parse_zone(config.timezone))


def rulebook_from(options: Options, config: "Config") -> "Rulebook":
    from ddbdiag.engine import rulebook
    from ddbdiag.remedies.ranking import REMEDY_NAMES

    return rulebook.load(config, REMEDY_NAMES, str(options.get("config_file")))
