"""Each lane of a table that a plan changes, with its settings today and as planned."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.model.changes import Change, FrontEnd, Plan, Removal, TableChanges, TableId
from ddbdiag.model.hidden_peaks import highest_conceivable
from ddbdiag.model.lane_setup import LaneSetup, setups_of
from ddbdiag.model.place import Lane
from ddbdiag.model.settings import CREATIONS, DELETIONS, SCALING_SETTINGS, UNKNOWN, Setting
from ddbdiag.model.snapshot import LaneUse, Observed, Table
from ddbdiag.plan.lane_settings import LaneSettings, settings_today
from ddbdiag.window import DAY

CLOSE_USE = 0.7  # of a limit; where no minute could reach it, the hourly sums decide
HORIZON = 5 * 365 * DAY  # a later date is written to mean "never"

_ONLY_ON_DEMAND: tuple[Setting, ...] = ("maximum", "warm")
_ONLY_PROVISIONED: tuple[Setting, ...] = ("capacity", *SCALING_SETTINGS)


@dataclass(eq=False)
class PlannedLane:
    setup: LaneSetup
    of_table: TableChanges
    front_end: FrontEnd

    @cached_property
    def standing(self) -> list[Change]:
        return [change for change in self.of_table.standing if change.bears_on(self.setup.lane)]

    @cached_property
    def changes(self) -> list[Change]:
        """Those that count in the planned mode."""
        own = [change for change in self.of_table.changes if change.bears_on(self.setup.lane)]
        idle = _ONLY_PROVISIONED if self.today.with_changes(own).on_demand else _ONLY_ON_DEMAND
        return [change for change in own if change.setting not in idle]

    @cached_property
    def today(self) -> LaneSettings:
        return settings_today(self.setup, self.standing)

    @cached_property
    def planned(self) -> LaneSettings:
        return self.today.with_changes(self.changes)

    def as_it_stands(self, setting: Setting, name: str = "") -> Change:
        """Without an address where this plan does not manage the setting."""
        lane = self.setup.lane
        unmanaged = Change("", setting, None, *lane, name, self.front_end.attribute(setting, lane.operation))
        return next((change for change in reversed(self.standing) if change.key == unmanaged.key), unmanaged)

    def change_of(self, *settings: Setting) -> Change | None:
        return next((change for change in reversed(self.changes) if change.setting in settings), None)

    @cached_property
    def removal(self) -> tuple[Removal, Change] | None:
        """What takes the lane away, even for a while. A table's fate is that of its indexes."""
        deletions = [change for change in self.changes if change.setting in DELETIONS]
        if not (deletion := min(deletions, key=lambda change: not change.is_table_wide, default=None)):
            return None
        returns = deletion.index_name in {change.index_name for change in self.changes if change.setting in CREATIONS}
        if deletion.index_name:
            return "index-rebuilt" if returns else "index-deleted", deletion
        if deletion.name:
            return "replica-removed", deletion
        return "table-replaced" if returns else "table-deleted", deletion

    @property
    def is_gone(self) -> bool:
        """Whether it is deleted with nothing in its place."""
        return bool(self.removal) and not self.change_of(*CREATIONS)

    @property
    def is_new(self) -> bool:
        return self.setup.resource is None

    @property
    def is_built(self) -> bool:
        """Whether it is an index that the deploy has to fill."""
        return self.is_new or bool(self.removal and self.removal[0] == "index-rebuilt")

    @property
    def unknown(self) -> list[Change]:
        return [change for change in self.changes if change.value is UNKNOWN] if self.can_be_replayed else []

    @property
    def can_be_replayed(self) -> bool:
        return self.is_built or not self.removal

    @cached_property
    def source(self) -> LaneSetup:
        """The lane whose traffic it will meet. A new index takes its table's writes, and has no readers yet."""
        lane = self.setup.lane
        return self.setup.siblings[Lane(None, "write")] if self.is_new and lane.operation == "write" else self.setup

    @cached_property
    def may_tighten(self) -> bool:
        """False only where the plan plainly leaves it at least the room that it has today."""
        old, new = self.today.limits, self.planned.limits
        if self.is_built or (self.today.on_demand and not self.planned.on_demand):
            return True
        if self.planned.on_demand:
            # Burst credit carries peaks past a capacity, so no maximum is plainly as good as one.
            return new.at_once < old.at_once if self.today.on_demand else bool(new.maximum) or new.at_once < old.at_most
        if not (old.scaling or new.scaling):
            return new.at_once < old.at_once
        return not all(map(self._eases_scaling, self.changes))

    @property
    def is_cut(self) -> bool:
        return bool(self.removal or (self.changes and self.may_tighten))

    @property
    def turning_points(self) -> list[int]:
        """The moments after the deploy at which a schedule of today's or of the plan's starts, ends or fires once."""
        schedules, now = [*self.today.schedules.values(), *self.planned.schedules.values()], self.setup.taken_at
        return sorted({at for action in schedules for at in action.turning_points if now < at < now + HORIZON})

    def needs_minutes(self, expect: float) -> bool:
        """Whether a minute could come near the least that the plan might leave it."""
        use: LaneUse | None = self.source.use
        if not (use and self.can_be_replayed and (self.may_tighten or expect > 1)):
            return False
        limits, scheduled = self.planned.limits, self.planned.schedules
        least = 0 if scheduled else min(limits.at_once, limits.provisioned or limits.at_once, limits.at_most)
        return expect * highest_conceivable(use.hourly) > CLOSE_USE * least

    def _eases_scaling(self, change: Change) -> bool:
        old, new = self.today.units(*change.key), self.planned.units(*change.key)
        if change.setting in ("scaling-minimum", "scaling-maximum", "scaling-target"):
            eased = old and new and (new <= old if change.setting == "scaling-target" else new >= old)
            return bool(eased) and not self.planned.schedules
        if change.setting in ("capacity", "scaling-removed"):
            return False
        is_unchanged = (change.value or None) == (self.today.values.get(change.key) or None)
        return is_unchanged or change.setting not in SCALING_SETTINGS


class PlannedTable(NamedTuple):
    """`ids` are the plan's names for it. A replica that is only reached through its global table has none."""

    observed: Observed
    table: Table
    ids: list[TableId]
    own: TableChanges
    lanes: dict[Lane, PlannedLane]

    @property
    def table_id(self) -> TableId:
        return TableId(self.observed.place.account, self.observed.place.region, self.table.name)


def planned_tables(plan: Plan, everywhere: Sequence[Observed], taken_at: int) -> Iterator[PlannedTable]:
    """The observed tables that the plan changes. One whose place is in doubt is left out."""
    by_name: dict[str, list[tuple[Observed, Table]]] = defaultdict(list)
    for observed in everywhere:
        for table in observed.tables:
            by_name[table.name].append((observed, table))
    parts: dict[int, list[TableChanges]] = defaultdict(list)
    ids: dict[int, list[TableId]] = defaultdict(list)
    for table_id, own in plan.tables.items():
        namesakes = by_name[table_id.table]
        matching = [(observed, table) for observed, table in namesakes if table_id.may_be_in(observed.place)]
        if len(matching) == 1 and table_id.region:
            ((home, table),) = matching
            parts[id(table)].append(own)
            ids[id(table)].append(table_id)
            for region, replica in _replicas(home, table, namesakes):
                parts[id(replica)].insert(0, own.for_replica(region))
    for observed, table in chain(*by_name.values()):
        if (merged := TableChanges.merged(parts[id(table)])).changes:
            setups = _with_new_indexes(observed, table, merged, taken_at)
            lanes = {lane: PlannedLane(setup, merged, plan.front_end) for lane, setup in setups.items()}
            yield PlannedTable(observed, table, ids[id(table)], merged, lanes)


def _replicas(home: Observed, table: Table, namesakes: list[tuple[Observed, Table]]) -> Iterator[tuple[str, Table]]:
    for observed, replica in namesakes:
        if observed.place.account == home.place.account and observed.place.region in table.other_regions:
            yield observed.place.region, replica


def _with_new_indexes(observed: Observed, table: Table, own: TableChanges, taken_at: int) -> dict[Lane, LaneSetup]:
    setups = setups_of(observed, table, taken_at)
    for change in own.changes:
        if change.setting == "index-build" and not change.inherited:
            for lane in (Lane(change.index_name, operation) for operation in OPERATIONS):
                setups.setdefault(lane, LaneSetup(observed, table, lane, taken_at))
    return setups
