"""Where and when to look in AWS for what a text says."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, tzinfo

from msgspec.structs import replace

from ddbdiag.config import Config
from ddbdiag.dynamodb.arn import partition_of, table_arn
from ddbdiag.explain.answer import Answer, NamedTable
from ddbdiag.explain.excerpts import Excerpts
from ddbdiag.model.coverage import Gap
from ddbdiag.window import DAY, HOUR, MINUTE, RETENTION_DAYS, Window, floor
from ddbdiag.words import listed

MAX_TABLES = 100
LONGEST_WINDOW = 14 * DAY
MARGIN_SECONDS = 30 * MINUTE  # an alarm or a buffered log comes after the throttle
AFTERMATH_SECONDS = 2 * HOUR  # enough to show an end, even in sums by the hour
EAST_OF_UTC, WEST_OF_UTC = 14 * HOUR, 12 * HOUR  # the furthest time zones


class Lookup:
    """The tables that the text names, in their own accounts and Regions. If it names none, those of the config.

    `error_times` holds when the first error and the last may have been, whatever zone they were written in.
    """

    def __init__(self, answer: Answer, excerpts: Excerpts, config: Config, keep_chosen: bool, zone: tzinfo) -> None:
        self._places, self._chosen = answer.places, config.tables if keep_chosen else []
        self._accounts_in_passing = excerpts.accounts()
        exact = {reason.table for reason in answer.reasons}
        tables = answer.tables if answer.says_which_table else []
        self._tables = {_pattern(named, named.table in exact): named for named in tables[:MAX_TABLES]}
        # A table that the text names and the account lacks is no mistake of usage, and must not hide the others.
        missing = "there is no such table in the accounts that were read"
        self.if_missing = {pattern: _gap(named, missing) for pattern, named in self._tables.items()}
        too_many = f"only the {MAX_TABLES} tables named most often are read"
        self.gaps = [_gap(named, too_many) for named in tables[MAX_TABLES:]]
        self.config = self._scoped(config)
        ends = filter(None, (answer.first_error_at, answer.last_error_at))
        self.error_times = [_possible_times(at, zone) for at in ends]

    def _scoped(self, config: Config) -> Config:
        regions = [place.region for place in self._places if place.region]
        if regions:
            elsewhere_too = self._chosen or len(regions) < len(self._places)
            regions = list(dict.fromkeys(regions + (config.regions if elsewhere_too else [])))
            config = replace(config, regions=regions, all_regions=False)
        return replace(config, tables=[*self.if_missing, *self._chosen] if self.if_missing else config.tables)

    def _named_accounts(self, signed_in: Collection[str]) -> set[str | None]:
        """None stands for any. An account that is named in passing counts only if the text names none of these."""
        named = {place.account for place in self._places}
        return named if any(named) or self._accounts_in_passing & set(signed_in) else {*self._accounts_in_passing}

    def is_all_outside(self, accounts: Collection[str]) -> bool:
        """Whether nothing in these accounts is asked about. Their tables would only share the text's names."""
        named = self._named_accounts(accounts)
        return bool(named) and not self._chosen and named.isdisjoint([None, *accounts])

    def account_gaps(self, accounts: Collection[str]) -> list[Gap]:
        """One for each account of the text that is not among these."""
        why = f"you are signed in to {listed(sorted(accounts)) or 'none that could be read'}"
        outside = filter(None, self._named_accounts(accounts).difference(accounts))
        return [Gap("named-account", why, account) for account in sorted(outside)]

    def without_patterns(self, message: str) -> str:
        """With each table as the text names it, and no wildcard. Without a Region, the partition is unknown too."""
        for pattern, named in self._tables.items():
            name = repr(named.table) + (f" of account {named.account}" if named.account else "")
            is_placed = named.region and named.account
            message = message.replace(repr(pattern), repr(_pattern(named, is_exact=True)) if is_placed else name)
        return message

    def window(self, usual: Window) -> Window:
        """The usual window, stretched back to the errors. Errors of earlier days get a window of their own."""
        oldest = usual.end - (RETENTION_DAYS - 1) * DAY
        if not self.error_times or self.error_times[-1].end <= oldest:
            return usual
        span = Window(self.error_times[0].start - MARGIN_SECONDS, self.error_times[-1].end)
        end = usual.end if span.end > usual.end - DAY else span.end + AFTERMATH_SECONDS
        return Window(floor(max(min(span.start, usual.start), end - LONGEST_WINDOW, oldest), MINUTE), end)


def sign_in_advice(gap: Gap) -> str:
    return (
        f"The error is from account {gap.account}, but {gap.why}. A table of the same name here is another table. "
        f"Sign in to account {gap.account} with --profile or --role-arn, or choose a table here with --table."
    )


def _pattern(named: NamedTable, is_exact: bool) -> str:
    name = named.table
    if name.islower() and not is_exact:  # some tools put the names in their alerts in lower case
        name = re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", name)
    if not (named.region or named.account):
        return name
    region = named.region or "*"
    return table_arn(partition_of(region), region, named.account or "*", name)


def _gap(named: NamedTable, why: str) -> Gap:
    return Gap("named-table", why, named.account, named.region, named.table)


def _possible_times(at: datetime, zone: tzinfo) -> Window:
    """UTC is only the default, so it says nothing of the zone of a time that was written without one."""
    second = int(at.replace(tzinfo=at.tzinfo or zone).timestamp())
    return (
        Window(second, second) if at.tzinfo or zone is not UTC else Window(second - EAST_OF_UTC, second + WEST_OF_UTC)
    )
