"""Running the steps over every account and Region side by side, and gathering one snapshot."""

import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from typing import TypeVar

from ddbdiag.aws.accounts import find_places, sign_in
from ddbdiag.aws.context import RunContext
from ddbdiag.aws.failures import describe_clock_error
from ddbdiag.aws.selection import Selection, matches
from ddbdiag.collect.inventory import Inventory, take_inventory
from ddbdiag.collect.reader import Reader
from ddbdiag.config import Config
from ddbdiag.dynamodb import arn
from ddbdiag.dynamodb.prices import CLOUDWATCH_METRIC_USD
from ddbdiag.errors import BadUsage, CannotRun, NoSuchTable, TooCostly, suggestion
from ddbdiag.model.coverage import Coverage, Gap
from ddbdiag.model.place import Place
from ddbdiag.model.snapshot import Observed, Snapshot
from ddbdiag.window import MINUTE, Window
from ddbdiag.words import counted, dollars, listed, sentence

PLACES_AT_ONCE = 16
FORTNIGHTS_A_RUN = 120

StepResult = TypeVar("StepResult")
Progress = Callable[[str], None]
Observer = Callable[[Reader, Inventory, Window, Config], Observed]


class Fleet:
    """The places that a run reads, and the time by AWS's clock.

    `found_throttling` is called before the detail is waited for.
    """

    def __init__(
        self,
        config: Config,
        context: RunContext,
        found_throttling: Callable[[], object] = lambda: None,
    ) -> None:
        self.config, self.meter = config, context.meter
        self.caller = sign_in(config, context)
        self.now, self.notes = int(time.time()), list[str]()
        if abs(ahead := self.caller.clock_error) > MINUTE:
            self.now = round(time.time() - ahead)
            self.notes.append(sentence(f"{describe_clock_error(ahead)}, so AWS's time was used"))
        places, self.gaps = find_places(self.caller, config)
        self.readers = [Reader(account, region, self.now, found_throttling) for account, region in places]
        for reader in self.readers:
            reader.price_lookups = self.readers[0].price_lookups
        self.skipped_places: list[Place] = []

    def each(self, step: Callable[[Reader], StepResult]) -> dict[Reader, StepResult]:
        def in_one_place(reader: Reader) -> StepResult:
            result = step(reader)
            if len(self.readers) > PLACES_AT_ONCE:  # or idle connections pass the 1,024 open files that Lambda allows
                reader.account.clients.close_connections(reader.place.region)
            return result

        with ThreadPoolExecutor(PLACES_AT_ONCE) as pool:
            return dict(zip(self.readers, pool.map(in_one_place, self.readers), strict=True))

    def drop_unusable(self, inventories: dict[Reader, Inventory]) -> None:
        """Leave out Regions that are not enabled and, unless they were named, those that the organisation forbids."""
        unusable = {reader for reader, inventory in inventories.items() if inventory.region_disabled}
        if self.config.all_regions:
            unusable.update(self._skip_denied(inventories, unusable))
        self.readers = [reader for reader in self.readers if reader not in unusable]
        if not self.readers and not self.gaps:
            raise CannotRun("None of the Regions asked for is enabled in the account.")

    def _skip_denied(self, inventories: dict[Reader, Inventory], unusable: set[Reader]) -> list[Reader]:
        # A Region in which a named table could be described is in use, and its denial stays a gap.
        denied = {
            reader
            for reader, inventory in inventories.items()
            if inventory.denied_by_organization and not any(table.settings for table in inventory.living)
        }
        # A policy that denies all of an account's Regions is aimed at the caller, and hides every table.
        usable = {reader.place.account for reader in self.readers if reader not in unusable | denied}
        skipped = [reader for reader in self.readers if reader in denied and reader.place.account in usable]
        self.skipped_places = [reader.place for reader in skipped]
        return skipped

    def unmatched_tables(self, inventories: dict[Reader, Inventory], with_deleted: bool = False) -> dict[str, str]:
        """A sentence for each --table that names no table, if every place could be listed."""
        if self.gaps or any(reader.place.table_count is None for reader in self.readers):
            return {}
        known = [
            (reader.place, name)
            for reader in self.readers
            for name in inventories[reader].names
            if with_deleted or not inventories[reader].is_deleted(name)
        ]
        return {
            pattern: self._no_match(pattern, [name for _, name in known])
            for pattern in self.config.tables
            if not any(matches(pattern, place, name) for place, name in known)
        }

    def _no_match(self, pattern: str, names: list[str]) -> str:
        where = self.readers[0].place.key if len(self.readers) == 1 else "any account or Region that was read"
        if skipped := sorted({place.region for place in self.skipped_places}):
            where += f" (a service control policy denies DynamoDB in {listed(skipped)})"
        named = arn.parse(pattern)
        if named and not any(fnmatchcase(reader.place.account, named.account) for reader in self.readers):
            hint = f" Account {named.account} was not read: check --profile, --role-arn or --organization-role."
        else:
            hint = suggestion(named.table if named else pattern, names)
        return f"No table matches {pattern!r} in {where}.{hint}"

    def snapshot(self, window: Window, observed: list[Observed]) -> Snapshot:
        gaps = sorted(self.gaps, key=str) + [gap for reader in self.readers for gap in sorted(reader.gaps, key=str)]
        published = {reader.place.key: reader.published for reader in self.readers if reader.published is not None}
        return Snapshot(
            taken_at=self.now,
            start=window.start,
            end=window.end,
            observed=observed,
            skipped_places=self.skipped_places,
            coverage=Coverage(gaps, published),
            notes=self.notes + sorted(note for reader in self.readers for note in reader.notes),
            usage=self.meter.usage(),
        )

    def collect(
        self,
        window: Window,
        observer: Observer,
        series_a_lane: int = 1,
        progress: Progress = lambda _: None,
        if_missing: Mapping[str, Gap] = {},
    ) -> Snapshot:
        """List every table, stop if reading them would cost too much, and then run `observer` in every place.

        `series_a_lane` is what it reads of every lane, whatever it then finds. A choice of table that matches nothing
        is an error, unless `if_missing` has a gap for it and another choice matches.
        """
        config, selection = self.config, Selection(self.config)
        progress("Listing tables")
        inventories = self.each(lambda reader: take_inventory(reader, selection))
        self.drop_unusable(inventories)
        unmatched = self.unmatched_tables(inventories, with_deleted=True)
        if unmatched and (len(unmatched) == len(config.tables) or unmatched.keys() - if_missing.keys()):
            raise NoSuchTable(unmatched)
        self.gaps += [if_missing[pattern] for pattern in unmatched]
        count = self._check_size(list(inventories.values()), series_a_lane)
        _share_fortnights(inventories)
        progress(f"Reading the metrics of {counted(count, 'table')}")
        observed = self.each(lambda reader: observer(reader, inventories[reader], window, config))
        snapshot, deleted = self.snapshot(window, list(observed.values())), self.unmatched_tables(inventories)
        snapshot.warnings += [
            f"Every table that matches {pattern!r} has been deleted." for pattern in deleted if pattern not in unmatched
        ]
        return snapshot

    def _check_size(self, inventories: list[Inventory], series_a_lane: int) -> int:
        """The number of tables to read, unless --exclude leaves none or they would cost too much."""
        count = sum(len(inventory.tables) for inventory in inventories)
        if self.config.exclude and not count and any(inventory.names for inventory in inventories):
            raise BadUsage("--exclude leaves no table to read.")
        series = series_a_lane * sum(len(lanes) for inventory in inventories for lanes in inventory.lanes().values())
        if not self.meter.affords(series):
            raise TooCostly(
                f"Reading {counted(count, 'table')} would cost at least {dollars(series * CLOUDWATCH_METRIC_USD)} in "
                f"CloudWatch charges, above the limit of {dollars(self.config.max_cost)}. Raise --max-cost, or choose "
                "fewer with --table."
            )
        return count


def _share_fortnights(inventories: dict[Reader, Inventory]) -> None:
    """Each Region has a quota of its own, but all of them share this machine's time and memory."""
    tables = sum(len(inventory.tables) for inventory in inventories.values())
    for reader, inventory in inventories.items():
        share = math.ceil(FORTNIGHTS_A_RUN * len(inventory.tables) / max(1, tables))
        reader.max_fortnights = min(reader.max_fortnights, share)
