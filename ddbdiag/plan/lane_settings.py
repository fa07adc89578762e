"""One lane's settings by name, so that a plan's changes can be applied, left out or given other values one by one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from ddbdiag.dynamodb.limits import NEW_TABLE_WARM_UNITS
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.changes import Change
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.settings import DELETIONS, SCALING_SETTINGS, SCHEDULE_SETTINGS, UNKNOWN, Setting, SettingValue
from ddbdiag.model.snapshot import Scaling
from ddbdiag.words import counted, number

_Values = dict[tuple[Setting, str], SettingValue]


@dataclass(frozen=True)
class LaneSettings:
    """`least_warm` is what its partitions are known to serve, in either mode, and `cold_warm` what new ones do."""

    values: _Values
    least_warm: int
    cold_warm: int
    quota: int

    def with_changes(self, changes: Iterable[Change]) -> "LaneSettings":
        values = dict(self.values)
        for change in changes:
            if change.setting != "scaling-removed":
                values[change.key] = change.value
            elif change.value:  # AWS deletes a target's policy and schedules with it
                values = {key: value for key, value in values.items() if key[0] not in SCALING_SETTINGS}
        is_cold = any((deletion, "") in values for deletion in DELETIONS)
        return replace(self, values=values, least_warm=self.cold_warm if is_cold else self.least_warm)

    def units(self, setting: Setting, name: str = "") -> int | None:
        return value if isinstance(value := self.values.get((setting, name)), int) else None

    def named(self, setting: Setting) -> dict[str, SettingValue]:
        """Its values where it is set, by the name of the schedule."""
        return {name: value for (kind, name), value in self.values.items() if kind == setting and value}

    @property
    def on_demand(self) -> bool:
        return bool(self.named("on-demand"))

    @property
    def schedules(self) -> dict[str, ScheduledAction]:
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
        capacity, scaler = self.units("capacity") or 1, None
        if (minimum := self.units("scaling-minimum")) and (maximum := self.units("scaling-maximum")):
            if self.named("scale-in-disabled") or self.named("scale-in-suspended"):
                minimum = max(minimum, min(capacity, maximum))
            scaler = Autoscaler(minimum, maximum, self.units("scaling-target"), bool(self.named("scaling-suspended")))
        return Limits(capacity, warm, self.quota, scaling=scaler)

    @property
    def in_words(self) -> str:
        limits, scaler = self.limits, self.limits.scaling
        if self.on_demand:
            if limits.maximum and limits.maximum <= limits.warm:
                return f"on-demand with a maximum of {number(limits.maximum)}"
            return f"on-demand with a warm throughput of {number(limits.warm)}"
        capacity = f"a capacity of {number(limits.provisioned or 1)}"
        if not scaler:
            return capacity
        how = f"at {number(scaler.target)}%" if scaler.target else "with no policy"
        if scaler.suspended:
            how = "but suspended"
        schedules = f", and {counted(len(self.schedules), 'schedule')}" if self.schedules else ""
        return f"{capacity}, scaling from {number(scaler.minimum)} to {number(scaler.maximum)} {how}{schedules}"


def settings_today(setup: LaneSetup, standing: list[Change]) -> LaneSettings:
    """What AWS reports. The plan stands in for auto scaling that is dormant or was not read."""
    on_demand = bool(setup.table.settings and setup.table.settings.on_demand)
    from_plan = SCALING_SETTINGS if on_demand or setup.table.scaling is None else SCHEDULE_SETTINGS
    values = {change.key: change.value for change in standing if change.setting in from_plan}
    values["on-demand", ""] = on_demand
    warm = cold_warm = NEW_TABLE_WARM_UNITS[setup.lane.operation]
    if today := setup.today:
        values |= {("capacity", ""): today.provisioned, ("maximum", ""): today.maximum}
        warm = max(today.effective_warm, round(setup.use.peak if setup.use else 0))
    if setup.scaling:
        values |= _scaling_values(setup.scaling, values)
    return LaneSettings(values, warm, cold_warm, setup.quota())


def _scaling_values(scaling: Scaling, from_plan: _Values) -> _Values:
    values: _Values = {
        ("scaling-minimum", ""): scaling.minimum,
        ("scaling-maximum", ""): scaling.maximum,
        ("scaling-suspended", ""): scaling.out_suspended,
        ("scale-in-suspended", ""): scaling.in_suspended,
        ("schedules-suspended", ""): scaling.schedule_suspended,
    }
    if policy := scaling.policy:
        values |= {("scaling-target", ""): int(policy.target), ("scale-in-disabled", ""): policy.disable_scale_in}
    for action in scaling.actions:
        values |= {
            ("schedule", action.name): _timing(action, from_plan.get(("schedule", action.name))),
            ("schedule-minimum", action.name): action.minimum,
            ("schedule-maximum", action.name): action.maximum,
        }
    return values


def _timing(action: ScheduledAction, in_plan: SettingValue) -> SettingValue:
    """An older snapshot has no start or end, which the plan may give."""
    if isinstance(in_plan, ScheduledAction):
        return structs.replace(in_plan, start=action.start or in_plan.start, end=action.end or in_plan.end)
    return structs.replace(action, minimum=None, maximum=None) if action.is_understood else UNKNOWN
