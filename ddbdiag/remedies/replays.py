"""Whether a remedy would have worked: the same demand, run under today's settings and under the new ones."""

import math
from dataclasses import replace

from ddbdiag.capacity.limits import BURST_SECONDS
from ddbdiag.capacity.model import Limits, Replayed, replay
from ddbdiag.diagnosis import Replay
from ddbdiag.remedies.situation import Situation
from ddbdiag.words import percent

MOST_REMAINING = 0.05
ROOMIER = 1.1


class Replayer:
    def __init__(self, situation: Situation, today: Limits) -> None:
        self._situation, self._today, self._burst_seconds = situation, today, BURST_SECONDS
        self.changed = self._has_more_room()
        self._refused = situation.refused_then
        self._why_not = situation.no_replay or (
            "" if situation.curve else "Not replayed: the metrics do not show the peak."
        )
        if not self._why_not and not self.changed:
            least = MOST_REMAINING * situation.refused_then
            if self.run(today).refused <= least:
                self._burst_seconds = 0  # AWS does not guarantee the credit, and here there was evidently less
            self._refused = self.run(today).refused
            if self._refused <= least:
                self._why_not = f"Not replayed: in the model, {situation.curve_name} does not throttle even today."

    def run(self, limits: Limits, scale: float = 1) -> Replayed:
        if limits.scaling and limits.scaling.target:
            # By the next surge, auto scaling will have given back what it added during this one.
            settled = math.ceil(100 * (self._situation.opening_rate or 0) / limits.scaling.target)
            limits = replace(limits, provisioned=self._situation.capacity_then or settled or limits.provisioned)
        return replay([scale * wanted for wanted in self._situation.curve], limits, self._burst_seconds)

    def verdict(self, limits: Limits, scale: float = 1) -> Replay:
        if self._why_not:
            return Replay(self._why_not)
        remaining = min(1.0, self.run(limits, scale).refused / max(self._refused, 1))
        left = f"{percent(remaining)} of the throttling remains" if remaining else "no throttling remains"
        works = remaining <= MOST_REMAINING
        text = f"{'On' if works else 'Not enough: on'} {self._situation.curve_name}, {left}."
        return Replay(text, works, round(remaining, 3))

    def _has_more_room(self) -> bool:
        """Whether today's settings allow clearly more than those that throttled."""
        situation, today = self._situation, self._today
        if situation.capacity_then and not today.provisioned:
            return True
        if not situation.held_at:
            return False
        return situation.room(today) > ROOMIER * situation.held_at
