"""One lane's settings by name, so that a plan's edits can be applied, left out or given other values one by one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

from msgspec import structs

from ddbdiag.dynamodb.limits import NEW_TABLE_WARM_UNITS
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.changes import Change
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.settings import UNKNOWN, ScalingSetting, ScheduleSetting, Setting, SettingValue

SCHEDULE_SETTINGS: tuple[Setting, ...] = get_args(ScheduleSetting)
SCALING_SETTINGS: tuple[Setting, ...] = get_args(ScalingSetting)


@dataclass(frozen=True)
class LaneSettings:
    """`least_warm` is what its partitions are known to serve, in either mode, and `cold_warm` what new ones do."""

    values: dict[tuple[Setting, str], SettingValue]
    least_warm: int
    cold_warm: int
    quota: int

    def edited(self, edits: Iterable[Change]) -> "LaneSettings":
        values = dict(self.values)
        for edit in edits:
            if edit.setting != "scaling-removed":
                values[edit.key] = edit.value
            elif edit.value:  # AWS deletes a target's policy and schedules with it
                values = {key: value for key, value in values.items() if key[0] not in SCALING_SETTINGS}
        return replace(self, values=values, least_warm=self.cold_warm if ("deleted", "") in values else self.least_warm)

    def units(self, setting: Setting, name: str = "") -> int | None:
        return value if isinstance(value := self.values.get((setting, name)), int) else None

    def named(self, setting: Setting) -> dict[str, SettingValue]:
        """Its values where it is set, by the name of the schedule."""
        return {name: value for (kind, name), value in self.values.items() if kind == setting and value}

    @property
    def on_demand(self) -> bool:
        return bool(self.named("on-demand"))

    @property
    def timetables(self) -> dict[str, ScheduledAction]:
        if not self.limits.scaling or self.named("schedules-suspended"):
            return {}
        return {name: value for name, value in self.named("schedule").items() if isinstance(value, ScheduledAction)}

    @property
    def scales(self) -> bool:
        return bool((scaler := self.limits.scaling) and scaler.active)

    @cached_property
    def limits(self) -> Limits:
        warm = max(self.least_warm, self.units("warm") or 0)
        if self.on_demand:
            return Limits(None, warm, self.quota, self.units("maximum"))
        capacity, scaler = self.units("capacity") or 1, None  # the provider sends 1 for a capacity that is not set
        if (minimum := self.units("scaling-minimum")) and (maximum := self.units("scaling-maximum")):
            if self.named("scale-in-disabled") or self.named("scale-in-suspended"):
                minimum = max(minimum, min(capacity, maximum))
            scaler = Autoscaler(minimum, maximum, self.units("scaling-target"), bool(self.named("scaling-suspended")))
        return Limits(capacity, warm, self.quota, scaling=scaler)


def _timing(action: ScheduledAction) -> ScheduledAction:
    return structs.replace(action, minimum=None, maximum=None)


def settings_today(setup: LaneSetup, standing: list[Change]) -> LaneSettings:
    """What AWS reports. The plan adds what is not read there: when schedules start and end, and dormant scaling."""
    today, scaling, on_demand = (
        setup.today,
        setup.scaling,
        bool(setup.table.settings and setup.table.settings.on_demand),
    )
    from_plan = SCALING_SETTINGS if on_demand or setup.table.scaling is None else SCHEDULE_SETTINGS
    values = {edit.key: edit.value for edit in standing if edit.setting in from_plan}
    values["on-demand", ""] = on_demand
    warm = cold_warm = NEW_TABLE_WARM_UNITS[setup.lane.operation]
    if today:
        values |= {("capacity", ""): today.provisioned, ("maximum", ""): today.maximum}
        warm = max(today.warm, today.provisioned or 0, round(setup.use.peak if setup.use else 0))
    if scaling:
        values |= {
            ("scaling-minimum", ""): scaling.minimum,
            ("scaling-maximum", ""): scaling.maximum,
            ("scaling-suspended", ""): scaling.out_suspended,
            ("scale-in-suspended", ""): scaling.in_suspended,
            ("schedules-suspended", ""): scaling.schedule_suspended,
        }
    for action in scaling.actions if scaling else ():
        values.setdefault(("schedule", action.name), _timing(action) if action.is_understood else UNKNOWN)
        values |= {("schedule-minimum", action.name): action.minimum, ("schedule-maximum", action.name): action.maximum}
    if scaling and (policy := scaling.policy):
        values |= {("scaling-target", ""): int(policy.target), ("scale-in-disabled", ""): policy.disable_scale_in}
    return LaneSettings(values, warm, cold_warm, setup.quota())
