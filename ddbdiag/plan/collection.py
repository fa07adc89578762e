"""For a plan: only the tables that it changes, in their own Regions, and the minutes that it could hurt."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from ddbdiag.aws.selection import Selection
from ddbdiag.collect.fleet import Fleet, Progress
from ddbdiag.collect.inventory import Inventory, describe
from ddbdiag.collect.peaks import observe_hours, read_every_minute
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.weeks import read_five_weeks
from ddbdiag.config import Config
from ddbdiag.model.changes import Plan, TableId
from ddbdiag.model.place import Place
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.plan.planned_lane import PlannedLane, planned_tables
from ddbdiag.window import Window
from ddbdiag.words import counted


def narrow(plan: Plan, config: Config) -> None:
    """Leave out the tables that --table or --exclude rule out, and count them."""
    selection, count = Selection(config), len(plan.tables)
    plan.tables = {
        table_id: changes
        for table_id, changes in plan.tables.items()
        if selection.wants(Place(account=table_id.account or "", region=table_id.region or ""), table_id.table)
    }
    plan.excluded_tables = count - len(plan.tables)


def collect_planned(fleet: Fleet, window: Window, plan: Plan, expect: float, progress: Progress) -> Snapshot:
    progress(f"Reading the metrics of {counted(len(plan.tables), 'table')}")
    wanted_accounts = {table_id.account for table_id in plan.tables}
    fleet.gaps = [gap for gap in fleet.gaps if not gap.account or wanted_accounts & {None, gap.account}]
    inventories = _NamedInventories(fleet)
    inventories.add(plan.tables)
    inventories.add(list(inventories.replicas(plan)))
    observed = fleet.each(lambda reader: observe_hours(reader, inventories.of[reader], window, fleet.config))
    lanes: dict[str, list[PlannedLane]] = defaultdict(list)
    for planned in planned_tables(plan, list(observed.values()), fleet.now):
        lanes[planned.observed.place.key] += planned.lanes.values()

    def read_closely(reader: Reader) -> None:
        own = lanes[reader.place.key]
        cut = {lane.source for lane in own if lane.is_cut and lane.source.use}
        with reader.workers() as pool:
            weeks = pool.submit(read_five_weeks, reader, [(setup.table, setup.lane) for setup in cut], window.start)
            read_every_minute(reader, {lane.source for lane in own if lane.needs_minutes(expect)}, window)
            weeks.result()

    fleet.each(read_closely)
    return fleet.snapshot(window, list(observed.values()))


class _NamedInventories:
    """Tables described by name, with no listing. It leaves the fleet with a reader for each place that has one."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._selection = fleet, Selection(fleet.config)
        self._entered = {reader.place.account: reader for reader in fleet.readers}
        self._readers: dict[tuple[str, str], Reader] = {}
        self.of: dict[Reader, Inventory] = defaultdict(Inventory)

    def add(self, tables: Iterable[TableId]) -> None:
        for wanted, region, name in tables:
            for account, entered in self._entered.items():
                if region and wanted in (None, account) and not self._selection.skips(region):
                    if (account, region) not in self._readers:
                        self._readers[account, region] = Reader(
                            entered.account, region, entered.now, entered.found_throttling
                        )
                    self.of[self._readers[account, region]].names.add(name)
        self._fleet.readers = [reader for _, reader in sorted(self._readers.items())]
        self._fleet.each(self._describe)

    def replicas(self, plan: Plan) -> Iterator[TableId]:
        for table_id, changes in plan.tables.items():
            for reader, inventory in self.of.items():
                table = inventory.tables.get(table_id.table) if table_id.may_be_in(reader.place) else None
                for region in table.other_regions if table else ():
                    if changes.for_replica(region).changes:
                        yield TableId(reader.place.account, region, table_id.table)

    def _describe(self, reader: Reader) -> None:
        inventory = self.of[reader]
        with reader.workers() as pool:
            new = sorted(inventory.names - inventory.tables.keys())
            inventory.tables |= {table.name: table for table in pool.map(partial(describe, reader), new)}
        reader.place.table_count = len(inventory.living)
