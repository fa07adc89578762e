"""`ddbdiag rules`."""

from pathlib import Path
from typing import Any

import click

from ddbdiag.cli.options import bundle, config_option, format_option, request_from, rules_option
from ddbdiag.errors import BadUsage

book_options = bundle(rules_option, config_option, format_option)


@click.group("rules")
def command() -> None:
    """List, show and check the rules.

    \b
    Example:
      ddbdiag rules show hot-partition
    """


@command.command("list")
@book_options
def list_rules(**options: Any) -> None:
    """List the rules in force, in the order in which they are tried.

    \b
    Example:
      ddbdiag rules list --rules ./my-rules
    """
    import msgspec

    rows = [(rule_id, rule.kind, rule.title) for rule_id, rule in request_from(options).rulebook().items()]
    if options["output_format"] == "json":
        click.echo(
            msgspec.json.encode({"rules": [dict(zip(("id", "kind", "title"), row, strict=True)) for row in rows]})
        )
    elif options["output_format"] == "markdown":
        click.echo("\n".join(f"| {' | '.join(row)} |" for row in [("Rule", "Kind", "Title"), ("---",) * 3, *rows]))
    else:
        width = max(len(rule_id) for rule_id, _, _ in rows)
        click.echo("\n".join(f"{rule_id:<{width}}  {kind:<6}  {title}" for rule_id, kind, title in rows))


@command.command("show")
@click.argument("rule_id", metavar="ID")
@book_options
def show(rule_id: str, **options: Any) -> None:
    """Show one rule: its conditions, thresholds and remedies.

    \b
    Example:
      ddbdiag rules show under-provisioned
    """
    import msgspec

    from ddbdiag.engine.reference import describe_rule
    from ddbdiag.toml_file import pick

    book = request_from(options).rulebook()
    try:
        rule_id = pick(rule_id, book, "rule")
    except ValueError as error:
        raise BadUsage(f"That is an {error}") from error
    if options["output_format"] == "json":
        click.echo(msgspec.json.encode({"id": rule_id} | msgspec.structs.asdict(book[rule_id])))
    else:
        click.echo(describe_rule(rule_id, book[rule_id]))


@command.command("check")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path, readable=False))
def check(folder: Path | None) -> None:
    """Validate the rules in DIR, or the built-in ones, and run their examples.

    \b
    Example:
      ddbdiag rules check ./my-rules
    """
    from ddbdiag import toml_file
    from ddbdiag.engine import rulebook, validation
    from ddbdiag.engine.rule import Rule
    from ddbdiag.plan.signals import ALL_SIGNALS
    from ddbdiag.remedies.names import REMEDY_NAMES
    from ddbdiag.words import counted

    paths, examples, faults = rulebook.rule_files(folder or rulebook.BUILT_IN), 0, []
    for rule_id, path in paths.items():
        try:
            rule = toml_file.load(path, Rule)
            signals = ALL_SIGNALS[rule.kind]
            found = list(validation.problems(rule_id, rule, signals, REMEDY_NAMES))
            found = found or list(validation.mistakes(rule_id, rule, signals))
            faults += [f"{path}: {problem}" for problem in found]
            examples += len(rule.examples)
        except BadUsage as error:
            faults.append(str(error))
    if faults:
        click.echo("\n".join(faults), err=True)
        raise SystemExit(BadUsage.exit_status)
    click.echo(f"No problem in {counted(len(paths), 'rule')} and {counted(examples, 'example')}.")
