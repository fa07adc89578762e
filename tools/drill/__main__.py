"""`make drill`. This is the only part of the project that writes to AWS."""

import shutil
import signal
import sys
from pathlib import Path

import boto3
import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tools.drill import tables
from tools.drill.cases import CASES, REGION, Timetable, most_usd
from tools.drill.run import FAILURES, STOP_SIGNALS, Drill, remove

TIMETABLE = Timetable()


@click.command()
@click.option("--profile", metavar="NAME", help="The AWS profile of a sandbox account.")
@click.option("--out", type=Path, default="reports/drill", help="Where the reports and snapshots go.")
@click.option("--clean", is_flag=True, help="Only delete the tables that a killed run left.")
def main(profile: str | None, out: Path, clean: bool) -> None:
    """Throttle four small tables in a sandbox account, and check ddbdiag's causes and fixes. It asks first."""
    try:
        session = boto3.Session(profile_name=profile, region_name=REGION)
        identity = session.client("sts").get_caller_identity()
        click.echo(f"Account {identity['Account']} in {REGION}, as {identity['Arn']}.")
        passed = _clean(session) if clean else _drill(Drill(session, profile, identity["Account"], TIMETABLE, out))
    except FAILURES as error:
        raise click.ClickException(str(error)) from error
    sys.exit(0 if passed else 1)


def _drill(drill: Drill) -> bool:
    if not shutil.which("aws"):
        raise click.ClickException("The drill runs ddbdiag's fixes through the AWS CLI, and `aws` is not on PATH.")
    click.echo("The drill creates, throttles, changes and deletes these tables, and touches nothing else:")
    for case in CASES:
        click.echo(f"  {drill.names[case]}: {case.description}")
    click.echo(f"It takes about 50 minutes, and costs at most ${most_usd(TIMETABLE):.2f} at list prices.")
    click.confirm("Is this a sandbox account, and shall it start?", abort=True)
    try:
        drill.run()
    finally:
        _show(drill)
    return all(row.passed for row in drill.rows) and not drill.left


def _show(drill: Drill) -> None:
    if drill.rows:
        table = Table("Table", "Check", "Expected", "Seen", "Result", box=None)
        for row in sorted(drill.rows, key=lambda row: row.case):
            table.add_row(row.case, row.question, row.expected, Text(row.seen), "pass" if row.passed else "FAIL")
        Console().print(table)
    if drill.out.exists():
        click.echo(f"The reports and snapshots are in {drill.out}.")
    if drill.left:
        click.echo(f"These may be left, and billed: {', '.join(drill.left)}. Run `make drill ARGS=--clean`.")


def _clean(session: boto3.Session) -> bool:
    dynamodb = session.client("dynamodb")
    ours = [name for name in tables.named_like_ours(dynamodb) if tables.is_ours(dynamodb, name, TIMETABLE.poll)]
    if not ours:
        click.echo("No table of a drill is left.")
        return True
    click.confirm(f"Delete {', '.join(ours)}?", abort=True)
    return not remove(dynamodb, ours, TIMETABLE.poll)


if __name__ == "__main__":
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    main()
