"""Each lane of a table that a plan changes, with its settings today and as planned."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.model.changes import Change, Plan, TableChanges, TableId
from ddbdiag.model.hidden_peaks import NOTABLE_USE, highest_conceivable
from ddbdiag.model.lane_setup import LaneSetup, setups_of
from ddbdiag.model.place import Lane
from ddbdiag.model.settings import UNKNOWN, Setting
from ddbdiag.model.snapshot import LaneUse, Observed, Table
from ddbdiag.plan.lane_settings import SCALING_SETTINGS, LaneSettings, settings_today
from ddbdiag.window import DAY

Removal = Literal["table-deleted", "table-replaced", "replica-removed", "index-deleted", "index-rebuilt"]

HORIZON = 5 * 365 * DAY  # a later date is written to mean "never"

_ONLY_ON_DEMAND: tuple[Setting, ...] = ("maximum", "warm")
_ONLY_PROVISIONED: tuple[Setting, ...] = ("capacity", *SCALING_SETTINGS)


@dataclass(eq=False)
class PlannedLane:
    setup: LaneSetup
    of_table: TableChanges

    @cached_property
    def standing(self) -> list[Change]:
        return [edit for edit in self.of_table.standing if edit.bears_on(self.setup.lane)]

    @cached_property
    def edits(self) -> list[Change]:
        """Those that count in the planned mode."""
        own = [edit for edit in self.of_table.edits if edit.bears_on(self.setup.lane)]
        idle = _ONLY_PROVISIONED if self.today.edited(own).on_demand else _ONLY_ON_DEMAND
        return [edit for edit in own if edit.setting not in idle]

    @cached_property
    def today(self) -> LaneSettings:
        return settings_today(self.setup, self.standing)

    @cached_property
    def planned(self) -> LaneSettings:
        return self.today.edited(self.edits)

    def edit_of(self, *settings: Setting) -> Change | None:
        return next((edit for edit in reversed(self.edits) if edit.setting in settings), None)

    @cached_property
    def removal(self) -> tuple[Removal, Change] | None:
        """What takes the lane away, even for a while. A table's fate is that of its indexes."""
        deletions = [edit for edit in self.edits if edit.setting == "deleted"]
        if not (deletion := min(deletions, key=lambda edit: not edit.is_table_wide, default=None)):
            return None
        returns = any(edit.setting == "created" and edit.index_name == deletion.index_name for edit in self.edits)
        if deletion.index_name:
            return "index-rebuilt" if returns else "index-deleted", deletion
        return "replica-removed" if deletion.name else "table-replaced" if returns else "table-deleted", deletion

    @property
    def is_new(self) -> bool:
        return self.setup.resource is None

    @property
    def is_built(self) -> bool:
        """Whether it is an index that the apply has to fill."""
        return self.is_new or bool(self.removal and self.removal[0] == "index-rebuilt")

    @property
    def unknown(self) -> list[Change]:
        return [edit for edit in self.edits if edit.value is UNKNOWN] if self.can_be_replayed else []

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
        return not all(map(self._eases_scaling, self.edits))

    @property
    def turning_points(self) -> list[int]:
        """The moments after the apply at which a schedule of today's or of the plan's starts, ends or fires once."""
        timetables, now = [*self.today.timetables.values(), *self.planned.timetables.values()], self.setup.taken_at
        return sorted({at for it in timetables for at in it.turning_points if now < at < now + HORIZON})

    def needs_minutes(self, expect: float) -> bool:
        """Whether a minute could come near the least that the plan might leave it."""
        use: LaneUse | None = self.source.use
        if not (use and self.can_be_replayed and (self.may_tighten or expect > 1)):
            return False
        limits, scheduled = self.planned.limits, self.planned.timetables
        least = 0 if scheduled else min(limits.at_once, limits.provisioned or limits.at_once, limits.at_most)
        return expect * highest_conceivable(use.hourly) > NOTABLE_USE * least

    def _eases_scaling(self, edit: Change) -> bool:
        old, new = self.today.units(*edit.key), self.planned.units(*edit.key)
        if edit.setting in ("scaling-minimum", "scaling-maximum", "scaling-target"):
            eased = old and new and (new <= old if edit.setting == "scaling-target" else new >= old)
            return bool(eased) and not self.planned.timetables
        if edit.setting in ("capacity", "scaling-removed"):
            return False
        return edit.setting not in SCALING_SETTINGS or (edit.value or None) == (self.today.values.get(edit.key) or None)


class PlannedTable(NamedTuple):
    """`ids` are the plan's names for it. A replica that is only reached through its global table has none."""

    observed: Observed
    table: Table
    ids: list[TableId]
    edits: TableChanges
    lanes: dict[Lane, PlannedLane]


def planned_tables(plan: Plan, everywhere: Sequence[Observed], taken_at: int) -> Iterator[PlannedTable]:
    """The observed tables that the plan changes. One whose place is in doubt is left out."""
    by_name: dict[str, list[tuple[Observed, Table]]] = defaultdict(list)
    for observed in everywhere:
        for table in observed.tables:
            by_name[table.name].append((observed, table))
    parts: dict[int, list[TableChanges]] = defaultdict(list)
    ids: dict[int, list[TableId]] = defaultdict(list)
    for table_id, own in plan.tables.items():
        matching = [
            (observed, table) for observed, table in by_name[table_id.table] if table_id.may_be_in(observed.place)
        ]
        if len(matching) != 1 or not table_id.region:
            continue
        ((home, table),) = matching
        parts[id(table)].append(own)
        ids[id(table)].append(table_id)
        for observed, replica in by_name[table.name]:
            place = observed.place
            if table.settings and place.account == home.place.account and place.region in table.settings.other_regions:
                parts[id(replica)].insert(0, own.for_replica(place.region))
    for observed, table in (pair for pairs in by_name.values() for pair in pairs):
        if (edits := TableChanges.merged(parts[id(table)])).edits:
            yield PlannedTable(observed, table, ids[id(table)], edits, _lanes(observed, table, edits, taken_at))


def _lanes(observed: Observed, table: Table, edits: TableChanges, taken_at: int) -> dict[Lane, PlannedLane]:
    setups = setups_of(observed, table, taken_at)
    new = (
        edit.index_name for edit in edits.edits if edit.setting == "created" and edit.index_name and not edit.inherited
    )
    for lane in (Lane(index, operation) for index in new for operation in OPERATIONS):
        setups.setdefault(lane, LaneSetup(observed, table, lane, taken_at))
    return {lane: PlannedLane(setup, edits) for lane, setup in setups.items()}
