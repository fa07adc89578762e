"""What auto scaling did about one phase of an incident, and so what state it was in."""

from functools import cached_property

import numpy as np

from ddbdiag.analysis.arrays import Span, overlapping
from ddbdiag.analysis.incidents import Phase
from ddbdiag.analysis.setting_change import SettingChange
from ddbdiag.model.snapshot import Activity, Scaling, ScalingState

STALLED_MINUTES = 20  # auto scaling that is free to act has done so well before this
STILL_MINUTES = 10  # enough, where a change of settings says the same
NEARBY_SECONDS = 600
_CAUSES_OF_STILLNESS = ("scaling-maximum", "scaling-suspended", "scaling-target")


class ScalingResponse:
    """`lead_up` is the calm before the phase's overload."""

    def __init__(self, phase: Phase, lead_up: Span) -> None:
        self.phase, self.lead_up, self._lane = phase, lead_up, phase.lane

    @cached_property
    def target(self) -> Scaling | None:
        """The scalable target, if it existed and had a provisioned capacity to act on."""
        scaling = self._lane.setup.scaling
        existed = scaling and scaling.created < self.phase.start
        return scaling if existed and self.phase.typical(self._lane.timeline.capacity) != 0 else None

    @cached_property
    def state(self) -> ScalingState | None:
        """Today's state, corrected by what it did at the time. None where auto scaling could not be read."""
        timeline = self._lane.timeline
        if self._lane.setup.table.scaling is None:
            return None
        if not self.target or timeline.index_building[self.phase.span].any():
            return "off"
        set_up = self.target.state(has_policy=self._had_policy)
        if set_up in ("scheduled", "without a policy"):
            return set_up
        if self.phase.typical(timeline.at_scaling_maximum.astype(float)):
            return "at its maximum"
        return self._state_by_trail() or self._state_by_conduct(set_up)

    def _state_by_conduct(self, set_up: ScalingState) -> ScalingState:
        stalled = self.stalled_since is not None
        if self.failed_raises and (stalled or len(self.failed_raises) > len(self.scale_outs)):
            return "failing"
        # Suspension has no history, but a scaler that added capacity and kept up was not suspended yet.
        if set_up == "suspended" and (not self.scale_outs or stalled or self.phase.episode.ongoing_now):
            return "suspended"
        return "stalled" if stalled else "active"

    @cached_property
    def activities(self) -> list[Activity]:
        earliest, latest = self._lane.minutes.time(self.lead_up.stop) - NEARBY_SECONDS, self.phase.end + NEARBY_SECONDS
        return [step for step in (self.target.activities if self.target else ()) if earliest <= step.end <= latest]

    @cached_property
    def failed_raises(self) -> list[Activity]:
        """Most failed activities are decreases that DynamoDB refused, which say nothing about scaling out."""
        minutes, capacity = self._lane.minutes, self._lane.timeline.capacity
        return [
            activity
            for activity in self.activities
            if activity.outcome == "failed"
            and not (activity.capacity or np.inf) <= capacity[min(minutes.minute(activity.start), minutes.count - 1)]
        ]

    @cached_property
    def scale_outs(self) -> list[SettingChange]:
        earliest, latest = self._lane.minutes.time(self.target_crossed), self.phase.episode.end + 60
        changes = [change for change in self._lane.timeline.of("capacity") if earliest <= change.at <= latest]
        return [change for change in changes if change.new > change.old and change.by != "person"]

    @property
    def minutes_to_steps(self) -> list[float]:
        return [(step.at - self._lane.minutes.time(self.target_crossed)) / 60 for step in self.scale_outs]

    @cached_property
    def target_crossed(self) -> int:
        """The minute since which use had been above the scaling target when the phase began."""
        first, lane = self.phase.span.start, self._lane
        percent = self.target.policy.target if self.target and self.target.policy else 100
        below = np.flatnonzero(~(lane.consumed[:first] > lane.timeline.capacity[:first] * percent / 100))
        return int(below[-1]) + 1 if below.size else 0

    def _state_by_trail(self) -> ScalingState | None:
        """Where capacity stood still, what a person set before or changed afterwards says why."""
        still_since = self._stood_still(STILL_MINUTES)
        if still_since is None:
            return None
        began, capacity = self._lane.minutes.time(still_since), self._lane.timeline.capacity[still_since]
        recorded = (change for change in self._lane.timeline.changes if change.actor and not change.failed)
        calls = [change for change in recorded if change.setting in _CAUSES_OF_STILLNESS]
        before = {call.setting: call.new for call in calls if call.at <= began}
        if before.get("scaling-suspended"):
            return "suspended"
        if before.get("scaling-target") == 0:
            return "without a policy"
        return self._state_by_cure([call for call in calls if call.setting not in before], began, capacity)

    def _state_by_cure(self, later_calls: list[SettingChange], began: int, capacity: float) -> ScalingState | None:
        since = {call.setting: call for call in reversed(later_calls)}
        # A call may repeat settings that it does not change, so two in it that could be the cure prove neither.
        resumed = "scaling-suspended" in since and not since["scaling-suspended"].new
        raised = "scaling-maximum" in since and since["scaling-maximum"].new > capacity
        if raised and (not resumed or any(step.at <= began for step in self.scale_outs)):
            return "at its maximum"
        return "suspended" if resumed and not raised else None

    @cached_property
    def stalled_since(self) -> int | None:
        """The minute from which capacity stood still below its maximum, for longer than lag explains."""
        return self._stood_still(STALLED_MINUTES)

    def _stood_still(self, least_minutes: int) -> int | None:
        lane, events = self._lane, self.phase.events
        if self.phase.is_coarse:
            return None
        long = [run for run in overlapping(lane.standstills, self.phase.span) if run.stop - run.start >= least_minutes]
        most = max(long, key=lambda run: events[run].sum(), default=None)
        return most.start if most and events[most].sum() >= events.sum() / 2 else None

    @property
    def _had_policy(self) -> bool:
        """A policy put under a new name replaces the old one, so a later date of creation proves nothing."""
        if not self.target:
            return False
        if any(activity.trigger == "policy" for activity in self.activities):
            return True
        policy = self.target.policy
        return policy is not None and (policy.created <= self.phase.start or self.stalled_since is None)
