"""All that is known about one phase of an incident. The signals are read from this."""

from dataclasses import dataclass
from functools import cached_property

from ddbdiag.analysis.arrays import Span, peak, runs
from ddbdiag.analysis.demand import DemandEstimate
from ddbdiag.analysis.incidents import Episode, Phase
from ddbdiag.analysis.lanes import LaneMinutes
from ddbdiag.analysis.recurrence import Repetition
from ddbdiag.analysis.scaling import ScalingResponse
from ddbdiag.analysis.setting_change import SettingChange
from ddbdiag.model.lane_setup import LaneSetup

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

    @cached_property
    def peaks(self) -> tuple[float, float, float] | None:
        """The estimates of peak demand. None where they stay under the limit that was hit, and so miss the peak."""
        peaks, own = self.demand.peaks, self.phase.limit in ("provisioned", "maximum")
        return None if peaks and own and peaks[1] < (self.phase.typical(self.lane.own_limit) or 0) else peaks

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
    def last_capacity_change(self) -> SettingChange | None:
        """The latest in the hour up to the first throttle."""
        earliest, latest = self.phase.start - 60 * LEAD_UP_MINUTES, self.phase.start + 60
        return next((it for it in reversed(self.lane.timeline.of("capacity")) if earliest <= it.at < latest), None)

    @cached_property
    def scaling(self) -> ScalingResponse:
        return ScalingResponse(self.phase, self.lead_up)
