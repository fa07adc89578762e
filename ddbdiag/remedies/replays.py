"""Whether a remedy would have worked: the same demand, run under today's settings and under the new ones."""

import math
from dataclasses import replace

from ddbdiag.dynamodb.limits import BURST_SECONDS
from ddbdiag.dynamodb.replay import Limits, Replayed, replay
from ddbdiag.model.finding import Replay
from ddbdiag.remedies.sizing_input import SizingInput
from ddbdiag.words import percent

MAX_REMAINING = 0.05
ROOMIER = 1.1


class Replayer:
    def __init__(self, sizing: SizingInput, today: Limits) -> None:
        self._sizing, self._today, self._burst_seconds = sizing, today, BURST_SECONDS
        self._runs: dict[tuple[Limits, float, int], Replayed] = {}
        self.changed = self._has_more_room()
        self._refused = sizing.refused_then
        self._why_not = sizing.no_replay or ("" if sizing.curve else "Not replayed: the metrics do not show the peak.")
        if not self._why_not and not self.changed:
            least = MAX_REMAINING * sizing.refused_then
            if self.run(today).refused <= least:
                self._burst_seconds = 0  # AWS does not guarantee the credit, and here there was evidently less
            self._refused = self.run(today).refused
            if self._refused <= least:
                self._why_not = f"Not replayed: in the model, {sizing.curve_name} does not throttle even today."

    @property
    def already_fixed(self) -> bool:
        """Whether the settings have changed since, and by enough."""
        has_room = self._sizing.room(self._today) >= (self._sizing.peak or 0)
        return self.changed and has_room and self.carries(self._today)

    def run(self, limits: Limits, scale: float = 1) -> Replayed:
        if limits.scaling and limits.scaling.target:
            # By the next surge, auto scaling will have given back what it added during this one.
            settled = math.ceil(100 * (self._sizing.opening_rate or 0) / limits.scaling.target)
            limits = replace(limits, provisioned=self._sizing.capacity_then or settled or limits.provisioned)
        if limits.scaling != self._today.scaling and limits.schedules == self._today.schedules:
            limits = replace(limits, schedules=())  # new bounds hold until the next action, as their caution says
        if (key := (limits, scale, self._burst_seconds)) not in self._runs:
            curve = [scale * wanted for wanted in self._sizing.curve]
            self._runs[key] = replay(curve, limits, self._burst_seconds, start=self._sizing.curve_start)
        return self._runs[key]

    def carries(self, limits: Limits, scale: float = 1) -> bool:
        return not self._why_not and self._remaining(limits, scale) <= MAX_REMAINING

    def outcome(self, limits: Limits, scale: float = 1) -> Replay:
        if self._why_not:
            return Replay(self._why_not)
        remaining = self._remaining(limits, scale)
        left = f"{percent(remaining)} of the throttling remains" if remaining else "no throttling remains"
        if remaining > MAX_REMAINING:
            return Replay(f"Not enough: on {self._sizing.curve_name}, {left}.", False, round(remaining, 3))
        if self._sizing.open_ended:
            return Replay("It carries all the demand that could be seen, but there may be more.")
        return Replay(f"On {self._sizing.curve_name}, {left}.", True, round(remaining, 3))

    def _remaining(self, limits: Limits, scale: float) -> float:
        return min(1.0, self.run(limits, scale).refused / max(self._refused, 1))

    def _has_more_room(self) -> bool:
        """Whether today's settings allow clearly more than those that throttled."""
        sizing, today = self._sizing, self._today
        if sizing.capacity_then and not today.provisioned:
            return True
        if not sizing.held_at:
            return False
        return sizing.room(today) > ROOMIER * sizing.held_at
