"""The one timeline of a lane's settings. Gauges, DescribeTable, auto scaling's activities and CloudTrail feed it."""

from collections.abc import Iterator
from functools import cached_property
from math import isnan

import numpy as np
from numpy.typing import NDArray

from ddbdiag.analysis import gauges
from ddbdiag.analysis.arrays import Mask, Values, nearby_peak
from ddbdiag.analysis.minutes import Minutes
from ddbdiag.analysis.series import in_force
from ddbdiag.analysis.setting_change import SettingChange
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.settings import Setting
from ddbdiag.model.trail import Actor, RecordedChange
from ddbdiag.window import MINUTE, ceil, floor

SAME_CHANGE_SECONDS = 420
_MOVE_CAPACITY = ("scaling-minimum", "scaling-maximum", "on-demand")
_GAUGED = ("capacity", "maximum")
_DATED_ROUGHLY = ("scaling-maximum", "index-build")  # so CloudTrail's record of one takes its place
REPORTED_LATE_SECONDS = 600  # auto scaling says that it is at its maximum only once its alarm has fired


class SettingsTimeline:
    """`changes` is the record, in order of time. Each array gives a setting as it stood in each minute."""

    def __init__(self, setup: LaneSetup, minutes: Minutes) -> None:
        self._setup, self._minutes = setup, minutes
        capacity, maximum = gauges.capacity_history(setup, minutes), gauges.maximum_history(setup, minutes)
        self.capacity_assumed, self.maximum_assumed = capacity.assumed, maximum.assumed
        sources = (capacity.changes, maximum.changes, self._of_scaling(), self._of_table())
        changes = self._with_trail([change for source in sources for change in source])
        self.changes = sorted(changes, key=lambda change: change.at)
        self.capacity = self._in_force("capacity", capacity.first)
        self.maximum = self._in_force("maximum", maximum.first)

    def of(self, setting: Setting) -> list[SettingChange]:
        """The changes to this setting that were made in the stretch, and whose earlier value is known."""
        return self._effective.get(setting, [])

    @cached_property
    def _effective(self) -> dict[Setting, list[SettingChange]]:
        found: dict[Setting, list[SettingChange]] = {}
        for change in self.changes:
            if self._minutes.start <= change.at <= self._minutes.end and not (isnan(change.old) or change.failed):
                found.setdefault(change.setting, []).append(change)
        return found

    @cached_property
    def regimes(self) -> NDArray[np.int_]:
        """A number for each minute, which is the same for minutes under the same settings."""
        times = [change.at for change in (*self.of("capacity"), *self.of("maximum")) if change.by == "person"]
        times += [change.at for change in self.by_hand if change.setting == "scaling-maximum" and change.actor]
        so_far = np.searchsorted(sorted(map(self._minutes.minute, times)), np.arange(self._minutes.count), "right")
        return 4 * so_far + 2 * self.index_building + self.at_scaling_maximum

    @cached_property
    def by_hand(self) -> list[SettingChange]:
        """The changes that a person or a deployment made, in the stretch or since."""
        return [change for change in self.changes if change.by == "person" and not change.failed]

    @cached_property
    def at_scaling_maximum(self) -> Mask:
        if not (scaling := self._setup.scaling):
            return np.zeros(self._minutes.count, dtype=bool)
        # A dated maximum that capacity has since passed was raised by hand, which leaves no activity.
        was_set = any(change.setting == "scaling-maximum" and change.actor for change in self.changes)
        at_dated: Mask = self.capacity == self._in_force("scaling-maximum", np.nan if was_set else scaling.maximum)
        return at_dated | (self.capacity >= scaling.maximum)

    @cached_property
    def index_building(self) -> Mask:
        (index, operation), minutes, resource = self._setup.lane, self._minutes, self._setup.resource
        if operation == "read" or not index:
            return np.zeros(minutes.count, dtype=bool)
        progress = minutes.samples(names.BACKFILL_PROGRESS, "Maximum", index)
        building: Mask = nearby_peak((progress < 100).astype(float), 5) > 0
        if resource and resource.backfilling:
            # It is still being built: since its first sign of life, or all along if it has given none.
            consumed = minutes.samples(names.consumed(operation), "Sum", index)
            alive = building | np.isfinite(consumed) | (minutes.counts(throttle_metric(operation), index) > 0)
            building[int(alive.argmax()) :] = True
        return building

    def _in_force(self, setting: Setting, first: float) -> Values:
        values, since = {0: first}, self._minutes.start if setting in _GAUGED else 0
        for change in self.changes:
            if change.setting != setting or change.failed or not since <= change.at <= self._minutes.end:
                continue
            # The minute of a change is judged by the tighter of its two values.
            values[max(next(reversed(values)), (floor if change.tightens else ceil)(change.at, MINUTE))] = change.new
        return in_force(values, self._minutes.grid)

    def _with_trail(self, changes: list[SettingChange]) -> Iterator[SettingChange]:
        """The changes with their actors, and those that only CloudTrail shows."""
        records, used = self._setup.recorded_changes, set[RecordedChange]()
        for change in changes:
            near = [record for record in records if abs(record.at - change.at) <= SAME_CHANGE_SECONDS]
            own = [record for record in near if _is_record_of(record, change)]
            if not (own and change.setting in _DATED_ROUGHLY):
                used.update(own)
                yield change._replace(actor=_actor_of(change, own, near))
        yield from self._of_trail(used)

    def _of_trail(self, used: set[RecordedChange]) -> Iterator[SettingChange]:
        latest: dict[Setting, float] = {}
        for record in self._setup.recorded_changes:
            old = latest.get(record.setting, np.nan) if record.old is None else record.old
            if record not in used and old != record.new and self._is_news(record):
                yield SettingChange(record.at, record.setting, old, record.new, "person", record.actor, record.failed)
            if not record.failed and record.setting != "schedule":
                latest[record.setting] = record.new

    def _is_news(self, record: RecordedChange) -> bool:
        """A gauge speaks for the stretch, and Terraform repeats an unchanged mode."""
        in_stretch = self._minutes.start <= record.at <= self._minutes.end
        is_gauged = record.setting in _GAUGED and in_stretch and not record.failed
        return record.setting != "on-demand" and record.actor.via != "auto-scaling" and not is_gauged

    def _of_scaling(self) -> Iterator[SettingChange]:
        activities = self._setup.scaling.activities if self._setup.scaling else ()
        earlier = (step for step in activities if step.outcome == "done" and step.end < self._minutes.start)
        if last := max(earlier, key=lambda step: step.end, default=None):  # it replaced whatever was set by hand
            yield SettingChange(last.end, "capacity", np.nan, last.capacity or 0, last.trigger)
        for activity in activities:
            if activity.maximum:
                at = activity.start - REPORTED_LATE_SECONDS if activity.outcome == "at-maximum" else activity.start
                yield SettingChange(floor(at, MINUTE), "scaling-maximum", np.nan, activity.maximum, activity.trigger)

    def _of_table(self) -> Iterator[SettingChange]:
        settings, building = self._setup.table.settings, self.index_building
        if settings and settings.created:
            yield SettingChange(settings.created, "table-created", 0, 1, "person")
        if settings and (settings.switched_to_on_demand or 0) > (settings.created or 0) + MINUTE:
            yield SettingChange(settings.switched_to_on_demand or 0, "on-demand", 0, 1, "person")
        if building.any() and not building[0]:
            yield SettingChange(self._minutes.time(int(building.argmax())), "index-build", 0, 1, "person")


def _is_record_of(record: RecordedChange, change: SettingChange) -> bool:
    return (
        not record.failed and (record.setting, record.new) == (change.setting, change.new) and record.old != record.new
    )


def _actor_of(change: SettingChange, own: list[RecordedChange], near: list[RecordedChange]) -> Actor | None:
    """`own` are the records of the change itself, and `near` all those from about its time."""
    calls = list(own)
    if change.setting == "capacity" and change.by == "person":
        # New bounds, or a switch of mode, move the capacity without a call of their own.
        calls += [record for record in near if record.setting in _MOVE_CAPACITY and not record.failed]
    by_hand = [record for record in calls if record.actor.via != "auto-scaling"]
    return next((record.actor for record in by_hand + own), None)
