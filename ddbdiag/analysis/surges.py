"""The rises in a demand that are too quick for auto scaling, and the capacity that has to be there before them.

Trying each minimum in a replay would take seconds for one table. This finds the least one for any target at once.
"""

import numpy as np

from ddbdiag.analysis.arrays import Values
from ddbdiag.dynamodb.limits import BURST_SECONDS, SCALE_IN_MINUTES
from ddbdiag.dynamodb.replay import SCALING_DELAY_MINUTES

SLOT_MINUTES = 15
SURGE_MINUTES = (1, 2, 4, 7, 10, 14, 20)  # auto scaling has caught up with anything longer
TRUSTED_BURST_MINUTES = 0.8 * BURST_SECONDS / 60  # AWS does not guarantee the credit
SHIFT_SLOTS = 2  # a surge may come this much sooner or later than it did, when less capacity is standing
HIGHEST_TARGET = 90


class Surges:
    """The capacities that this gives have no headroom."""

    def __init__(self, rates: Values) -> None:
        self._rates, self.slots = rates, -(-len(rates) // SLOT_MINUTES)
        # Two minutes over the target raise the capacity, and it stays for fifteen.
        self._reached = _highest_of_last(np.minimum(rates, _delayed(rates, 1)), SCALE_IN_MINUTES)
        standing = self._standing = _delayed(self._reached, SCALING_DELAY_MINUTES)
        nearby = -_highest_of_last(
            -np.pad(by_slot(standing, np.minimum), (0, SHIFT_SLOTS), "edge"), 2 * SHIFT_SLOTS + 1
        )
        lowest = np.repeat(nearby[SHIFT_SLOTS:], SLOT_MINUTES)[: len(rates)]
        excess, levels = np.cumsum(np.r_[0, rates - standing]), np.cumsum(np.r_[0, standing])
        found = []
        for length in SURGE_MINUTES:
            rises = excess[length:] - excess[:-length]
            starts = np.flatnonzero(rises > 0)
            rises, covered = rises[starts], length + TRUSTED_BURST_MINUTES
            as_it_came = (levels[starts + length] - levels[starts]) / length
            for level in (as_it_came, lowest[starts]):
                enough = 100 * level * covered / (level * length + rises)
                kept = enough < HIGHEST_TARGET
                found.append((starts[kept], enough[kept], (level * length + rises)[kept] / covered))
        starts, self._highest_targets, self._capacities = map(np.concatenate, zip(*found, strict=True))
        self._slots = starts // SLOT_MINUTES

    def needed(self, target: float | None) -> Values:
        """For each slot, the capacity that auto scaling at this target would not have brought in time."""
        if not target:
            return by_slot(self._rates, np.maximum)
        needed, missed = np.zeros(self.slots), self._highest_targets < target
        np.maximum.at(needed, self._slots[missed], self._capacities[missed])
        return needed

    def on_credit(self, target: float, above: float) -> Values:
        """For each slot, the highest rate `above` this that only burst credit would have carried at this target."""
        is_unmet = self._rates > np.maximum(above, 100 * self._standing / target)
        return by_slot(np.where(is_unmet, self._rates, 0), np.maximum)

    def provisioned(self, target: float | None) -> Values:
        """For each slot, roughly what auto scaling at this target provisions. It gives capacity back slowly."""
        if not target:
            return np.zeros(self.slots)
        return 100 * _highest_of_last(by_slot(self._reached, np.maximum), 2) / target


def by_slot(minutes: Values, combine: np.ufunc) -> Values:
    slots: Values = combine.reduceat(minutes, np.arange(0, len(minutes), SLOT_MINUTES))
    return slots


def _delayed(values: Values, steps: int) -> Values:
    return np.concatenate([np.full(steps, values[0]), values])[: len(values)]


def _highest_of_last(values: Values, count: int) -> Values:
    covered = 1
    while covered < count:
        step = min(covered, count - covered)
        values, covered = np.maximum(values, _delayed(values, step)), covered + step
    return values
