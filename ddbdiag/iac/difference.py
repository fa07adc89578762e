"""A table's settings today and after some changes, which is what each tool's code is written from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ddbdiag.dynamodb.limits import NEW_TABLE_WARM_UNITS, OPERATIONS, Operation
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.changes import Change
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.model.settings import Setting, SettingValue

BOUNDS: tuple[Setting, ...] = ("scaling-minimum", "scaling-maximum")
SUSPENSIONS: tuple[Setting, ...] = ("scaling-suspended", "scale-in-suspended", "schedules-suspended")
TRACKING: tuple[Setting, ...] = ("scaling-target", "scale-in-disabled")

Values = dict[Setting, SettingValue]


@dataclass
class LaneDifference:
    """`changed` holds the new values, in which None removes a setting. `schedules` holds the changed ones by name."""

    table_name: str
    index_name: str | None
    operation: Operation
    today: Values
    schedules_today: list[str]
    changed: Values = field(default_factory=dict)
    schedules: dict[str, ScheduledAction | None] = field(default_factory=dict)

    def __getitem__(self, setting: Setting) -> SettingValue:
        """Its value afterwards."""
        return self.changed.get(setting, self.today.get(setting))

    def changes(self, *settings: Setting) -> bool:
        return any(setting in self.changed for setting in settings)

    def values(self, *settings: Setting) -> Values:
        """Those that are set afterwards."""
        return {setting: self[setting] for setting in settings if self[setting] is not None}

    @property
    def was_scaled(self) -> bool:
        return self.today.get("scaling-minimum") is not None

    @property
    def is_scaled(self) -> bool:
        return self["scaling-minimum"] is not None

    @property
    def had_policy(self) -> bool:
        return self.today.get("scaling-target") is not None

    @property
    def gains_scaling(self) -> bool:
        return self.is_scaled and not self.was_scaled

    @property
    def loses_scaling(self) -> bool:
        return self.was_scaled and not self.is_scaled

    @property
    def units(self) -> SettingValue:
        """The capacity to provision. A lane that has none yet begins at its scaling minimum."""
        return self["capacity"] or self["scaling-minimum"]

    @property
    def resource(self) -> str:
        return f"index {self.index_name} of {self.table_name}" if self.index_name else self.table_name

    @property
    def in_words(self) -> str:
        return f"{self.operation}s on {self.resource}"

    @property
    def policy_name(self) -> str:
        """As the command names a new one, so that the code takes it over."""
        return f"ddbdiag-{self.operation}"

    @property
    def policy_metric(self) -> str:
        return f"DynamoDB{self.operation.title()}CapacityUtilization"

    def apply(self, change: Change) -> None:
        value = change.value
        if change.setting == "schedule":
            action = value if isinstance(value, ScheduledAction) else None
            self.schedules[action.name if action else change.name] = action
        elif change.setting == "scaling-removed":
            self.changed |= {setting: None for setting in (*BOUNDS, *TRACKING) if self.today.get(setting)}
        elif change.setting == "warm":
            if isinstance(value, int) and isinstance(warm := self["warm"], int) and value > warm:  # it never falls
                self.changed["warm"] = value
        else:  # the API removes a maximum with -1, which CloudFormation's schema refuses
            self.changed[change.setting] = None if value == -1 else _plain(value)


class TableDifference:
    """`switches_to` is the new billing mode, if that changes."""

    def __init__(self, setup: LaneSetup, changes: Iterable[Change]) -> None:
        self.name, self.region = setup.table.name, setup.observed.place.region
        self.logical_id = (setup.table.tags or {}).get("aws:cloudformation:logical-id")
        self.other_regions, self.has_overrides = setup.other_regions, setup.has_overrides
        self.switches_to: str | None = None
        self._lanes = {lane: _unchanged(sibling) for lane, sibling in ({setup.lane: setup} | setup.siblings).items()}
        self._setup = setup
        for change in changes:
            if change.setting == "on-demand":
                self.switches_to = "PAY_PER_REQUEST" if change.value else "PROVISIONED"
            else:
                for lane in filter(change.bears_on, self._lanes):
                    self._lanes[lane].apply(change)
        for difference in self._lanes.values():
            self._follow_switch(difference)

    def _follow_switch(self, lane: LaneDifference) -> None:
        if self.switches_to == "PAY_PER_REQUEST":
            lane.changed = {setting: value for setting, value in lane.changed.items() if setting in ("maximum", "warm")}
        elif self.switches_to:
            if not lane.units:
                raise ValueError(f"Leaving on-demand needs a capacity for {lane.in_words}.")
            lane.changed["capacity"] = lane.units
            if lane["maximum"]:
                lane.changed["maximum"] = None

    @property
    def lanes(self) -> list[LaneDifference]:
        """The table's come first, and reads before writes."""
        return sorted(self._lanes.values(), key=lambda lane: (lane.index_name or "", lane.operation))

    @property
    def index_names(self) -> list[str | None]:
        """None stands for the table."""
        return list(dict.fromkeys(lane.index_name for lane in self.lanes))

    def sides(self, index_name: str | None) -> list[LaneDifference]:
        """The reads and the writes of the table or an index."""
        lanes = (Lane(index_name, operation) for operation in OPERATIONS)
        return [self._lanes[lane] for lane in lanes if lane in self._lanes]

    def sides_if_changed(self, index_name: str | None, setting: Setting) -> list[LaneDifference]:
        """Both, if either changes. Each tool takes a side that is left out as zero or as removed, or refuses it."""
        sides = self.sides(index_name)
        return sides if any(side.changes(setting) for side in sides) else []

    def changes(self, *settings: Setting) -> bool:
        return any(lane.changes(*settings) for lane in self.lanes)


def _unchanged(setup: LaneSetup) -> LaneDifference:
    index_name, operation = setup.lane
    today: Values = {}
    if setup.resource:
        capacity = setup.resource.capacity[operation]
        warm = max(capacity.warm or 0, NEW_TABLE_WARM_UNITS[operation])  # the least that can be asked for
        today = {"capacity": capacity.provisioned, "maximum": capacity.maximum, "warm": warm}
    if any(found.enabled and found.index == index_name for found in setup.table.contributor_insights):
        today["insights"] = True
    scaling = None if setup.scaling_state == "off" else setup.scaling
    if scaling:
        today |= zip(BOUNDS, (scaling.minimum, scaling.maximum), strict=True)
        flags = scaling.out_suspended, scaling.in_suspended, scaling.schedule_suspended
        today |= zip(SUSPENSIONS, flags, strict=True)
        if policy := scaling.policy:
            today |= zip(TRACKING, (_plain(policy.target), policy.disable_scale_in or None), strict=True)
    return LaneDifference(setup.table.name, index_name, operation, today, scaling.schedules if scaling else [])


def _plain(value: SettingValue) -> SettingValue:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def schedule_values(action: ScheduledAction) -> Values:
    values: Values = {
        "schedule": action.schedule,
        "schedule-minimum": action.minimum,
        "schedule-maximum": action.maximum,
    }
    return {setting: value for setting, value in values.items() if value is not None}


def schedule_timing(action: ScheduledAction, is_new: bool) -> dict[str, str]:
    """The zone, and for a new action its start and end, under the names that the API gives them."""
    timing = {"Timezone": action.timezone} if action.timezone else {}
    for name, moment in (("StartTime", action.start), ("EndTime", action.end)):
        if moment and is_new:
            timing[name] = f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return timing


def words_of(*names: str | None) -> list[str]:
    """The letters and digits of some names, from which to make an identifier."""
    words = re.findall(r"[A-Za-z0-9]+", " ".join(filter(None, names)))
    return words if words and words[0][0].isalpha() else ["table", *words]
