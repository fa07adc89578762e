"""All that is known about one phase of an incident. The signals are read from this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ddbdiag.analysis.arrays import Span, median, peak, runs
from ddbdiag.analysis.demand import DemandEstimate, Peaks
from ddbdiag.analysis.incidents import Episode, Phase
from ddbdiag.analysis.lanes import AT_LIMIT, LaneMinutes
from ddbdiag.analysis.recurrence import Repetition
from ddbdiag.analysis.request_mix import Driver, RequestMix
from ddbdiag.analysis.scaling import ScalingResponse
from ddbdiag.analysis.setting_change import SettingChange
from ddbdiag.dynamodb.limits import PARTITION_UNITS, Limit
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.settings import Setting

LEAD_UP_MINUTES = 60
OLD_LIMIT_SUFFICED = 1.2  # the estimate of demand is rough

_LEADS_TO: dict[Limit | None, tuple[Setting, ...]] = {
    "provisioned": (
        "capacity",
        "scaling-maximum",
        "scaling-suspended",
        "scaling-target",
        "scaling-removed",
        "index-build",
    ),
    "maximum": ("maximum",),
    None: ("index-build",),
}


@dataclass(eq=False)
class PhaseFacts:
    phase: Phase
    mix: RequestMix
    demand: DemandEstimate
    repetition: Repetition
    sdk_attempts: int | None

    @property
    def episode(self) -> Episode:
        return self.phase.episode

    @property
    def lane(self) -> LaneMinutes:
        return self.episode.lane

    @property
    def setup(self) -> LaneSetup:
        return self.lane.setup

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
        return DemandEstimate(self.episode, self.mix, self.sdk_attempts, background)

    @cached_property
    def plateaus(self) -> list[float]:
        """The levels at which consumption was held, in turn."""
        period, held = int(self.phase.resolution), np.flatnonzero(self.phase.events)
        first = peak(self.lane.consumed[held[: 2 + 2 * period]])  # the first period is only partly held
        levels = [first] if first else []
        consumed, throttled = self.lane.consumed.tolist(), (self.phase.events > 0).tolist()
        for minute in held[2 + 2 * period :].tolist() if first and period == 1 else ():
            three = consumed[minute : minute + 3]
            is_level = sum(throttled[minute : minute + 4]) == 4 and all(max(three) < 1.02 * it for it in three)
            levels += [max(three)] if is_level and min(three) > 1.1 * levels[-1] else []
        return levels

    @cached_property
    def highest(self) -> float | None:
        """The highest consumption from the first throttle until half an hour after the last."""
        return peak(self.lane.consumed[self.phase.span.start : self.phase.span.stop + 30])

    @cached_property
    def overload(self) -> Span:
        """The longest run of demand above the provisioned capacity that this phase is part of."""
        own = [run for run in runs(self.lane.overloaded, 3) if self.phase.events[run].any()]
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

    def _in_the_hour_before(self, changes: list[SettingChange]) -> list[SettingChange]:
        return [it for it in changes if self.phase.start - 60 * LEAD_UP_MINUTES <= it.at < self.phase.start + 60]

    def _decisive(self, changes: list[SettingChange]) -> SettingChange | None:
        """The last of one setting's changes; but of several cuts in a row, the first that left too little."""
        found = None
        for change in reversed(changes):
            is_cut = change.by == "person" and change.tightens
            if found and not (is_cut and change.new < self.opening_demand):
                break
            found = change
            if not is_cut:
                break
        return found

    @cached_property
    def last_capacity_change(self) -> SettingChange | None:
        """The one that mattered, in the hour up to the first throttle."""
        return self._decisive(self._in_the_hour_before(self.lane.timeline.of("capacity")))

    @cached_property
    def tightening(self) -> SettingChange | None:
        """The call, in the hour before, by which someone brought in this limit. None where its author is not known."""
        timeline, settings = self.lane.timeline, _LEADS_TO.get(self.phase.limit, ())
        cuts = self.last_capacity_change, self._decisive(self._in_the_hour_before(timeline.of("maximum")))
        made = [it for it in self._in_the_hour_before(timeline.changes) if it.by == "person" and not it.failed]
        causes = [it for it in made if it.setting in settings and self._brings_the_limit(it, it in cuts)]
        # New bounds move the capacity a moment later, and it is the bounds that stand in the code.
        bounds = [it for it in causes if it.setting == "scaling-maximum" and it.actor == causes[-1].actor]
        return next((it for it in (bounds or causes)[-1:] if it.actor), None)

    def _brings_the_limit(self, change: SettingChange, is_decisive: bool) -> bool:
        if change.setting == "scaling-maximum":
            return change.new <= (self.phase.typical(self.lane.own_limit) or 0)
        if change.setting in ("capacity", "maximum"):
            would_have_throttled = self.opening_demand > OLD_LIMIT_SUFFICED * (change.old or np.inf)
            return is_decisive and change.tightens and not would_have_throttled
        return bool(change.new) != (change.setting == "scaling-target")

    @cached_property
    def scaling(self) -> ScalingResponse:
        return ScalingResponse(self.phase, self.lead_up)
