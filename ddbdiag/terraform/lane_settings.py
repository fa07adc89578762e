"""One lane's settings by name, so that a plan's edits can be applied, left out or given other values one by one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

from ddbdiag.dynamodb.limits import NEW_TABLE_WARM_UNITS
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.terraform.edits import Edit, ScalingSetting, ScheduleSetting, Setting, SettingValue
from ddbdiag.terraform.resource_change import UNKNOWN
from ddbdiag.terraform.schedules import Timetable, timetable

SCHEDULE_SETTINGS: tuple[Setting, ...] = get_args(ScheduleSetting)
SCALING_SETTINGS: tuple[Setting, ...] = get_args(ScalingSetting)


@dataclass(frozen=True)
class LaneSettings:
    """`least_warm` is what its partitions are known to serve, in either mode, and `cold_warm` what new ones do."""

    values: dict[tuple[Setting, str], SettingValue]
    least_warm: int
    cold_warm: int
    quota: int

    def edited(self, edits: Iterable[Edit]) -> "LaneSettings":
        values = dict(self.values)
        for edit in edits:
            if edit.setting != "deregistered":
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
        return bool(self.named("on_demand"))

    @property
    def timetables(self) -> dict[str, Timetable]:
        if not self.limits.scaling or self.named("schedules_suspended"):
            return {}
        return {name: value for name, value in self.named("schedule").items() if isinstance(value, Timetable)}

    @property
    def scales(self) -> bool:
        return bool((scaler := self.limits.scaling) and scaler.active)

    @cached_property
    def limits(self) -> Limits:
        warm = max(self.least_warm, self.units("warm") or 0)
        if self.on_demand:
            return Limits(None, warm, self.quota, self.units("maximum"))
        capacity, scaler = self.units("capacity") or 1, None  # the provider sends 1 for a capacity that is not set
        if (minimum := self.units("scaling_minimum")) and (maximum := self.units("scaling_maximum")):
            if self.named("scale_in_off") or self.named("scale_in_suspended"):
                minimum = max(minimum, min(capacity, maximum))
            scaler = Autoscaler(minimum, maximum, self.units("target"), bool(self.named("suspended")))
        return Limits(capacity, warm, self.quota, scaling=scaler)


def settings_today(setup: LaneSetup, standing: list[Edit]) -> LaneSettings:
    """What AWS reports. The plan adds what is not read there: when schedules start and end, and dormant scaling."""
    today, scaling, on_demand = (
        setup.today,
        setup.scaling,
        bool(setup.table.settings and setup.table.settings.on_demand),
    )
    from_plan = SCALING_SETTINGS if on_demand or setup.table.scaling is None else SCHEDULE_SETTINGS
    values = {edit.key: edit.value for edit in standing if edit.setting in from_plan}
    values["on_demand", ""] = on_demand
    warm = cold_warm = NEW_TABLE_WARM_UNITS[setup.lane.operation]
    if today:
        values |= {("capacity", ""): today.provisioned, ("maximum", ""): today.maximum}
        warm = max(today.warm, today.provisioned or 0, round(setup.use.peak if setup.use else 0))
    if scaling:
        values |= {
            ("scaling_minimum", ""): scaling.minimum,
            ("scaling_maximum", ""): scaling.maximum,
            ("suspended", ""): scaling.out_suspended,
            ("scale_in_suspended", ""): scaling.in_suspended,
            ("schedules_suspended", ""): scaling.schedule_suspended,
        }
    for action in scaling.actions if scaling else ():
        values.setdefault(("schedule", action.name), timetable(action.schedule, action.timezone) or UNKNOWN)
        values |= {("schedule_minimum", action.name): action.minimum, ("schedule_maximum", action.name): action.maximum}
    if scaling and (policy := scaling.policy):
        values |= {("target", ""): int(policy.target), ("scale_in_off", ""): policy.disable_scale_in}
    return LaneSettings(values, warm, cold_warm, setup.quota())
