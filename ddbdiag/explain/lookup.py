"""Where and when to look in AWS for what a text says."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, tzinfo

from msgspec.structs import replace

from ddbdiag.config import Config
from ddbdiag.dynamodb.arn import table_arn
from ddbdiag.errors import CannotRun, NoSuchTable
from ddbdiag.explain.answer import Answer, NamedTable
from ddbdiag.model.coverage import Gap
from ddbdiag.window import DAY, HOUR, MINUTE, RETENTION_DAYS, Window, floor
from ddbdiag.words import listed

MAX_TABLES = 100
LONGEST_WINDOW = 14 * DAY
MARGIN_SECONDS = 30 * MINUTE  # an alarm or a buffered log comes after the throttle
AFTERMATH_SECONDS = 2 * HOUR  # enough to show an end, even in sums by the hour
EAST_OF_UTC, WEST_OF_UTC = 14 * HOUR, 12 * HOUR  # the furthest time zones


class Lookup:
    """The tables that the text names, in their own Regions. If it names none, those that the config chooses.

    `error_times` holds when the first error and the last may have been, whatever zone they were written in.
    """

    def __init__(self, answer: Answer, config: Config, keep_chosen: bool, zone: tzinfo) -> None:
        self._answer, several_accounts = answer, bool(config.role_arns or config.organization_role)
        exact = {reason.table for reason in answer.reasons}
        named = {_pattern(it, several_accounts, it.table in exact): it for it in answer.tables}
        self._named = dict(list(named.items())[:MAX_TABLES])
        # A table that the text names and the account lacks is no mistake of usage, and must not hide the others.
        missing, beyond = "there is no such table in the accounts that were read", list(named.values())[MAX_TABLES:]
        self.if_missing = {pattern: _gap(table, missing) for pattern, table in self._named.items()}
        self.gaps = [_gap(table, f"only the {MAX_TABLES} tables named most often are read") for table in beyond]

        self.config, chosen = replace(config), config.tables if keep_chosen else []
        if regions := [it.region for it in answer.named_places if it.region]:
            elsewhere_too = chosen or not all(table.region for table in answer.tables)
            self.config.regions = list(dict.fromkeys(regions + (config.regions if elsewhere_too else [])))
            self.config.all_regions = False
        if named:
            self.config.tables = [*self._named, *chosen]
        ends = filter(None, (answer.first_error_at, answer.last_error_at))
        self.error_times = [_possible_times(at, zone) for at in ends]

    def window(self, usual: Window) -> Window:
        """The usual window, stretched back to the errors. Errors of earlier days get a window of their own."""
        oldest = usual.end - (RETENTION_DAYS - 1) * DAY
        if not self.error_times or self.error_times[-1].end <= oldest:
            return usual
        span = Window(self.error_times[0].start - MARGIN_SECONDS, self.error_times[-1].end)
        end = usual.end if span.end > usual.end - DAY else span.end + AFTERMATH_SECONDS
        return Window(floor(max(min(span.start, usual.start), end - LONGEST_WINDOW, oldest), MINUTE), end)

    @contextmanager
    def naming_the_source(self) -> Iterator[None]:
        """Turn "no such table" from the user's mistake into a failure to check the text."""
        try:
            yield
        except NoSuchTable as error:
            if error.patterns - self._named.keys():
                raise
            owners = listed(sorted({table.account for table in self._named.values() if table.account}))
            hint = f" The error is from account {owners}: check --profile or --role-arn." if owners else ""
            raise CannotRun(_ANY_CASE.sub(r"\1", f"{error}{hint}")) from error


_ANY_CASE = re.compile(r"\[([a-z])[A-Z]]")


def _pattern(named: NamedTable, several_accounts: bool, is_exact: bool) -> str:
    name = named.table
    if name.islower() and not is_exact:  # some tools put the names in their alerts in lower case
        name = re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", name)
    # Any account matches: reading the wrong one earns a warning, which says more than "no such table".
    account = named.account if several_accounts else None
    return table_arn("aws", named.region, account or "*", name) if named.region else name


def _gap(named: NamedTable, why: str) -> Gap:
    return Gap("named-table", why, named.account, named.region, named.table)


def _possible_times(at: datetime, zone: tzinfo) -> Window:
    """UTC is only the default, so it says nothing of the zone of a time that was written without one."""
    second = int(at.replace(tzinfo=at.tzinfo or zone).timestamp())
    return (
        Window(second, second) if at.tzinfo or zone is not UTC else Window(second - EAST_OF_UTC, second + WEST_OF_UTC)
    )
