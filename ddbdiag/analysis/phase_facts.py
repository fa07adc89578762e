"""All that is known about one phase of an incident. The signals are read from this."""

from functools import cached_property

import numpy as np

from ddbdiag.analysis.arrays import Span, median, overlapping, peak
from ddbdiag.analysis.demand import DemandEstimate, Peaks
from ddbdiag.analysis.incidents import Phase
from ddbdiag.analysis.lanes import AT_LIMIT
from ddbdiag.analysis.recurrence import Repetition
from ddbdiag.analysis.request_mix import Driver
from ddbdiag.analysis.scaling import ScalingResponse
from ddbdiag.analysis.setting_change import SettingChange
from ddbdiag.dynamodb.limits import PARTITION_UNITS
from ddbdiag.model.settings import Setting
from ddbdiag.model.snapshot import ScalingState
from ddbdiag.window import HOUR, MINUTE

LEAD_UP_MINUTES = 60
OLD_LIMIT_SUFFICED = 1.2  # the estimate of demand is rough

# The change that leaves auto scaling in each of these states, with its new value.
_LEAVES_SCALING: dict[ScalingState | None, tuple[Setting, float]] = {
    "suspended": ("scaling-suspended", 1),
    "without a policy": ("scaling-target", 0),
    "off": ("scaling-removed", 1),
}


class PhaseFacts:
    def __init__(self, phase: Phase, demand: DemandEstimate, repetition: Repetition, sdk_attempts: int | None) -> None:
        self.phase, self.demand, self.repetition, self._sdk_attempts = phase, demand, repetition, sdk_attempts
        self.episode, self.lane, self.setup, self.mix = phase.episode, phase.lane, phase.lane.setup, demand.mix

    @cached_property
    def peaks(self) -> Peaks | None:
        """The estimates of peak demand. None where they stay under the limit that was hit, and so miss the peak."""
        peaks, own = self.demand.peaks, self.phase.limit in ("provisioned", "maximum")
        limit = self.phase.typical(self.lane.own_limit) or 0
        return None if peaks and own and peaks.likely < AT_LIMIT * limit and not self.index_building else peaks

    @property
    def index_building(self) -> bool:
        return bool(self.lane.timeline.index_building[self.phase.span].any())

    @cached_property
    def driver(self) -> Driver | None:
        return self.mix.driver(
            self.lead_up, slice(min(self.overload.start, self.phase.span.start), self.phase.span.stop)
        )

    @cached_property
    def partition_demand(self) -> DemandEstimate:
        """If one partition is what was full, the rest of the traffic was never refused."""
        consumed = self.episode.entrance.consumed
        beside_one = (self.phase.typical(consumed) or 0) - PARTITION_UNITS[self.lane.operation]
        usual = median(consumed[self.lead_up])
        background = max(0, beside_one if usual is None else min(usual, beside_one))
        if not background or self.lane is not self.episode.entrance:
            return self.demand
        return DemandEstimate(self.episode, self.mix, self._sdk_attempts, background)

    @cached_property
    def plateaus(self) -> list[float]:
        """The levels at which consumption was held, in turn."""
        period, held = int(self.phase.resolution), np.flatnonzero(self.phase.events)
        first = peak(self.lane.consumed[held[: 2 + 2 * period]])  # the first period is only partly held
        levels = [first] if first else []
        if not first or period > 1:
            return levels
        starts = held[4:-3][held[7:] - held[4:-3] == 3]  # of four throttled minutes in a row
        threes = self.lane.consumed[starts[:, None] + np.arange(3)]
        for lowest, highest in zip(threes.min(axis=1).tolist(), threes.max(axis=1).tolist(), strict=True):
            if highest < 1.02 * lowest and lowest > 1.1 * levels[-1]:
                levels.append(highest)
        return levels

    @cached_property
    def highest(self) -> float | None:
        """The highest consumption from the first throttle until half an hour after the last."""
        return peak(self.lane.consumed[self.phase.span.start : self.phase.span.stop + 30])

    @cached_property
    def overload(self) -> Span:
        """The longest run of demand above the provisioned capacity that this phase is part of."""
        own = [run for run in overlapping(self.lane.overloads, self.phase.span) if self.phase.events[run].any()]
        return max(own, key=lambda run: run.stop - run.start, default=self.phase.span)

    @cached_property
    def lead_up(self) -> Span:
        """The minutes before the trouble, and before any burst credit that delayed it."""
        began = min(self.overload.start, self.episode.span.start)
        return slice(max(0, began - LEAD_UP_MINUTES), max(0, began - 1))

    @cached_property
    def opening_demand(self) -> float:
        """The low estimate for the phase's first minutes. NaN where consumption is not known."""
        first = self.phase.span.start
        return peak(self.demand.low_curve[max(0, first - 2) : first + 5]) or np.nan

    def _made_before(self, setting: Setting) -> list[SettingChange]:
        """The changes of one setting up to the phase's first minute, the latest first."""
        changes, until = reversed(self.lane.timeline.changes), self.phase.start + MINUTE
        return [change for change in changes if change.setting == setting and change.at < until and not change.failed]

    def _cut(self, setting: Setting) -> SettingChange | None:
        """Of the cuts by hand that are still in force, the first that left too little. A small raise undoes none."""
        found, changes = None, self._made_before(setting)
        limit = self.phase.typical(self.lane.own_limit) or 0
        if changes and changes[0].at < self.lane.minutes.start and changes[0].new != limit:
            return None
        for change in changes:
            if change.by != "person" or not change.new or (found and not change.new < self.opening_demand):
                break
            found = change if change.tightens and (change.old or np.inf) > changes[0].new else found
        return found

    @cached_property
    def last_capacity_change(self) -> SettingChange | None:
        """The cut that is in force, or else the last change in the hour up to the first throttle."""
        recent = (change for change in self._made_before("capacity") if self.phase.start - change.at <= HOUR)
        return self._cut("capacity") or next((change for change in recent if not np.isnan(change.old)), None)

    @cached_property
    def tightening(self) -> SettingChange | None:
        """The call by which someone brought in this limit. None where its author is not known."""
        limit = self.phase.limit
        causes = self._cuts_to_blame() if limit in ("provisioned", "maximum") else []
        if limit in ("provisioned", None) and self.index_building:
            causes += self._made_before("index-build")[:1]
        if limit == "provisioned":
            causes += self._scaling_changes()
        last = max(causes, key=lambda change: change.at, default=None)
        # New bounds move the capacity a moment later, and it is the bounds that stand in the code.
        bounds = (
            change for change in causes if change.setting == "scaling-maximum" and last and change.actor == last.actor
        )
        return next(bounds, last) if last and last.actor else None

    def _cuts_to_blame(self) -> list[SettingChange]:
        cut = self._cut("capacity" if self.phase.limit == "provisioned" else "maximum")
        return [cut] if cut and not self.opening_demand > OLD_LIMIT_SUFFICED * (cut.old or np.inf) else []

    def _scaling_changes(self) -> list[SettingChange]:
        """Those by which someone stopped auto scaling, or set the maximum at which it stands."""
        if stopped := _LEAVES_SCALING.get(self.scaling.state):
            return [change for change in self._made_before(stopped[0])[:1] if change.new == stopped[1]]
        # Its earlier value is seldom on record. Then a maximum that was set just before the incident counts as a cut.
        just_set = (
            change
            for change in self._made_before("scaling-maximum")
            if change.by == "person" and np.isnan(change.old) and -MINUTE < self.episode.start - change.at <= HOUR
        )
        change = self._cut("scaling-maximum") or next(just_set, None)
        return [change] if change and change.new <= (self.phase.typical(self.lane.own_limit) or 0) else []

    @cached_property
    def scaling(self) -> ScalingResponse:
        return ScalingResponse(self.phase, self.lead_up)
