"""Running the steps over every account and Region side by side, and gathering one snapshot."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import botocore.session

from ddbdiag.collect.accounts import find_places, sign_in
from ddbdiag.collect.client import Meter
from ddbdiag.collect.inventory import Inventory, take_inventory
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.selection import Selection, matches
from ddbdiag.collect.throttling import HISTORY_SECONDS, read_detail, sweep
from ddbdiag.config import Config
from ddbdiag.dynamodb.prices import CLOUDWATCH_METRIC_USD
from ddbdiag.errors import BadUsage, CannotRun, NoSuchTable, suggestion
from ddbdiag.model.snapshot import Gap, Observed, Snapshot
from ddbdiag.window import Window
from ddbdiag.words import counted, dollars

PLACES_AT_ONCE = 16

Result = TypeVar("Result")
Progress = Callable[[str], None]
Step = Callable[[Reader, Inventory, Window, Config], Observed]


class Fleet:
    """The places that a run reads. `core` replaces the session that boto3 would make."""

    def __init__(self, config: Config, now: int, meter: Meter, core: botocore.session.Session | None = None) -> None:
        self.config, self.now, self.meter = config, now, meter
        self.caller = sign_in(config, meter, core)
        places, self.gaps = find_places(self.caller, config)
        self.readers = [Reader(account, region, now) for account, region in places]

    def each(self, step: Callable[[Reader], Result]) -> dict[Reader, Result]:
        with ThreadPoolExecutor(PLACES_AT_ONCE) as pool:
            return dict(zip(self.readers, pool.map(step, self.readers), strict=True))

    def drop_disabled(self, inventories: dict[Reader, Inventory]) -> None:
        self.readers = [r for r in self.readers if r not in inventories or not inventories[r].region_disabled]
        if not self.readers and not self.gaps:
            raise CannotRun("None of the Regions asked for is enabled in the account.")

    def unmatched_tables(self, inventories: dict[Reader, Inventory]) -> dict[str, str]:
        """A sentence for each --table that names nothing, if every place could be listed."""
        if self.gaps or any(reader.place.table_count is None for reader in self.readers):
            return {}
        known = [(reader.place, name) for reader in self.readers for name in inventories[reader].names]
        where = " ".join((self.readers[0].place.account, self.readers[0].place.region))
        where = where if len(self.readers) == 1 else "any account or Region that was read"
        names = [name for _, name in known]
        return {
            pattern: f"No table matches {pattern!r} in {where}.{suggestion(pattern.split('/')[-1], names)}"
            for pattern in self.config.tables
            if not any(matches(pattern, place, name) for place, name in known)
        }

    def snapshot(self, window: Window, observed: list[Observed]) -> Snapshot:
        return Snapshot(
            taken_at=self.now,
            start=window.start,
            end=window.end,
            observed=observed,
            gaps=sorted(self.gaps, key=str) + [gap for reader in self.readers for gap in reader.gaps()],
            notes=sorted(note for reader in self.readers for note in reader.notes),
            usage=self.meter.usage(),
        )


def observe_throttling(reader: Reader, inventory: Inventory, window: Window, config: Config) -> Observed:
    if window.start < reader.now - HISTORY_SECONDS - 3600:
        reader.note("CloudWatch lists two weeks of names, so a table deleted before that is not found.")
    throttled = sweep(reader, inventory.lanes(), window)
    tables = [inventory.tables[name] for name in sorted(throttled)]
    quotas = read_detail(reader, tables, throttled, window, config.show_keys)
    if config.tables:  # that a table asked about is quiet, and in which mode, is worth knowing too
        tables += [table for name, table in inventory.tables.items() if name not in throttled]
    return Observed(reader.place, tables, quotas, inventory.provisioned_total())


def collect(
    config: Config,
    window: Window,
    now: int,
    step: Step = observe_throttling,
    core: botocore.session.Session | None = None,
    progress: Progress = lambda _: None,
    if_missing: Mapping[str, Gap] = {},
    series_a_lane: int = 1,
) -> Snapshot:
    """List every table, stop if reading them would cost too much, and then run `step` in every place.

    A choice of table that matches nothing is an error, unless `if_missing` has a gap for it and another choice matches.
    `series_a_lane` is what `step` reads of every lane, whatever it then finds.
    """
    progress("Signing in")
    fleet, selection = Fleet(config, now, Meter(config.max_cost), core), Selection(config)
    progress("Listing tables")
    inventories = fleet.each(lambda reader: take_inventory(reader, selection))
    fleet.drop_disabled(inventories)
    unmatched = fleet.unmatched_tables(inventories)
    if unmatched and (len(unmatched) == len(config.tables) or unmatched.keys() - if_missing.keys()):
        raise NoSuchTable(unmatched)
    fleet.gaps += [if_missing[pattern] for pattern in unmatched]
    nothing_left = not any(inventory.tables for inventory in inventories.values())
    if config.exclude and nothing_left and any(inventory.names for inventory in inventories.values()):
        raise BadUsage("--exclude leaves no table to read.")
    tables = counted(sum(len(inventory.tables) for inventory in inventories.values()), "table")
    series = series_a_lane * sum(
        len(lanes) for inventory in inventories.values() for lanes in inventory.lanes().values()
    )
    if not fleet.meter.affords(series):
        raise CannotRun(
            f"Reading {tables} would cost at least {dollars(series * CLOUDWATCH_METRIC_USD)} in CloudWatch charges, "
            f"above the limit of {dollars(config.max_cost)}. Raise --max-cost, or choose fewer with --table."
        )
    progress(f"Reading the metrics of {tables}")
    observed = fleet.each(lambda reader: step(reader, inventories[reader], window, config))
    return fleet.snapshot(window, list(observed.values()))
