"""One phase of an incident, as the signals see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ddbdiag.analysis.demand import DemandEstimate
from ddbdiag.analysis.gauges import SettingChange
from ddbdiag.analysis.incidents import Episode, Phase
from ddbdiag.analysis.lanes import STALLED_MINUTES, LaneMinutes
from ddbdiag.analysis.minutes import Span, Values, median, peak, runs
from ddbdiag.analysis.recurrence import Repetition
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Activity, Scaling

LEAD_UP_MINUTES = 60


@dataclass(eq=False)
class PhaseFacts:
    phase: Phase
    demand: DemandEstimate
    repetition: Repetition

    @property
    def episode(self) -> Episode:
        return self.phase.episode

    @property
    def lane(self) -> LaneMinutes:
        return self.episode.lane

    @property
    def setup(self) -> LaneSetup:
        return self.lane.setup

    @property
    def start(self) -> int:
        return self.lane.minutes.time(self.phase.span.start)

    @property
    def end(self) -> int:
        return self.lane.minutes.time(self.phase.span.stop)

    def typical(self, values: Values) -> float | None:
        """The value at the median throttle event, leaving out the newest minutes if there are others."""
        settled = median(values, self.phase.events * self.lane.minutes.settled)
        return median(values, self.phase.events) if settled is None else settled

    @cached_property
    def peaks(self) -> tuple[float, float, float] | None:
        """The estimates of peak demand. None where they stay under the limit that was hit, and so miss the peak."""
        peaks, own = self.demand.peaks, self.phase.limit in ("provisioned", "maximum")
        return None if peaks and own and peaks[1] < (self.typical(self.lane.own_limit) or 0) else peaks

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
    def last_step(self) -> SettingChange | None:
        """The latest change of capacity in the hour up to the first throttle."""
        earliest = self.start - 60 * LEAD_UP_MINUTES
        return next(
            (step for step in reversed(self.lane.provisioned.steps) if earliest <= step.at < self.start + 60), None
        )

    @cached_property
    def scaling(self) -> Scaling | None:
        """The scalable target, if it existed and had a provisioned capacity to act on."""
        scaling = self.setup.scaling
        in_force = scaling and scaling.created < self.start and self.typical(self.lane.provisioned.values) != 0
        return scaling if in_force else None

    @cached_property
    def activities(self) -> list[Activity]:
        earliest = self.lane.minutes.time(self.lead_up.stop) - 600
        return [it for it in (self.scaling.activities if self.scaling else ()) if earliest <= it.end <= self.end + 600]

    @cached_property
    def scale_outs(self) -> list[SettingChange]:
        earliest = self.lane.minutes.time(self.target_crossed)
        steps = [step for step in self.lane.provisioned.steps if earliest <= step.at <= self.episode.end + 60]
        return [step for step in steps if step.new > step.old and step.by != "person"]

    @cached_property
    def target_crossed(self) -> int:
        """The minute since which use had been above the scaling target when the throttling began."""
        first = self.episode.span.start
        target = self.scaling.policy.target if self.scaling and self.scaling.policy else 100
        below = np.flatnonzero(~(self.lane.consumed[:first] > self.lane.provisioned.values[:first] * target / 100))
        return int(below[-1]) + 1 if below.size else 0

    @cached_property
    def stalled_since(self) -> int | None:
        """The minute from which capacity stood still below its maximum, for longer than lag explains."""
        stuck = self.lane.overloaded & ~self.lane.at_scaling_maximum
        for step in self.lane.provisioned.steps:
            stuck[self.lane.minutes.minute(step.at) :][:1] = False
        if self.lane.minutes.resolution[self.phase.span].max() > 5:
            return None
        long = [run for run in runs(stuck, 1) if run.stop - run.start >= STALLED_MINUTES]
        most = max(long, key=lambda run: self.phase.events[run].sum(), default=None)
        return most.start if most and self.phase.events[most].sum() >= self.phase.events.sum() / 2 else None
