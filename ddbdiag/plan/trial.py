"""A lane's window of traffic, replayed under today's settings with any changes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ddbdiag.analysis.arrays import Values
from ddbdiag.dynamodb.limits import BURST_SECONDS
from ddbdiag.dynamodb.replay import SCALING_DELAY_MINUTES, Autoscaler, Replayed, replay
from ddbdiag.model.changes import Change
from ddbdiag.plan.bounds import scaling_bounds
from ddbdiag.plan.demand import MinuteDemand, by_hour
from ddbdiag.plan.planned_lane import PlannedLane

BUILD_MINUTES = 60  # the least that an index of any size takes to fill; auto scaling waits for that
NOISE_SHARE, NOISE_UNITS = 0.1, 1  # auto scaling's steps fall on other minutes after any change


class Trial:
    """Rates are in units a second, for each minute. Without `changes`, it is today's settings that are tried."""

    def __init__(self, lane: PlannedLane, demand: MinuteDemand, changes: Sequence[Change] = ()) -> None:
        self.lane, self.demand, self.changes = lane, demand, changes
        self.settings = lane.today.with_changes(changes)
        self._changed = {change.key for change in changes}

    @cached_property
    def ceiling(self) -> Values:
        """The most that the settings promise. Burst credit, and warm throughput that may grow, are no promise."""
        limits = self.settings.limits
        if not limits.scaling:
            return np.full(len(self.demand.rates), float(limits.at_once))
        return self._bounds[1] if limits.scaling.active else self.limit

    @cached_property
    def excess(self) -> Values:
        return np.maximum(0, self.demand.rates - self.ceiling)

    @cached_property
    def refused(self) -> Values:
        return self.demand.rates - self._replayed.served if self.refused_without_credit.any() else self.excess

    @cached_property
    def refused_without_credit(self) -> Values:
        """AWS does not guarantee burst credit, and it is all that carries a rise while auto scaling catches up."""
        return np.maximum(0, self.demand.rates - self.ready)

    @cached_property
    def ready(self) -> Values:
        """The limit if there were no burst credit. Auto scaling then sees less of the demand, and climbs in steps."""
        return np.array(self._replay(0).limit, float) if self.settings.limits.scaling else self.ceiling

    @cached_property
    def limit(self) -> Values:
        differs = self.settings.limits.scaling and self.refused_without_credit.any()
        return np.array(self._replayed.limit, float) if differs else self.ready

    @property
    def utilization(self) -> float:
        return float((self.demand.rates / self.ceiling).max())

    def is_worse_than(self, other: "Trial | None") -> bool:
        """None stands for settings that carry everything."""
        if _grew(self.excess, other.excess if other else None, 0):
            return True
        unbacked, before = self.refused_without_credit, other.refused_without_credit if other else None
        # Where both lean on credit, the steps of auto scaling alone move the total a little.
        if _grew(unbacked, before, NOISE_SHARE) and (
            before is None or unbacked.sum() > (1 + NOISE_SHARE) * before.sum()
        ):
            return True
        return _grew(self.refused, other.refused if other else None, NOISE_SHARE)

    @cached_property
    def _replayed(self) -> Replayed:
        return self._replay(BURST_SECONDS)

    def _replay(self, burst_seconds: int) -> Replayed:
        limits, rates = self.settings.limits, self.demand.rates
        if not (scaler := limits.scaling):
            return replay(rates.tolist(), replace(limits, maximum=limits.at_once), burst_seconds)
        if scaler.active and scaler.target:  # it has been following the traffic
            limits = replace(limits, provisioned=math.ceil(100 * rates[:SCALING_DELAY_MINUTES].max() / scaler.target))
        bounds = self._bounds.astype(int)
        for span, capacity in self._holds(scaler):
            bounds[:, span] = capacity
        turns = np.flatnonzero(np.diff(bounds, prepend=-1).any(axis=0)).tolist()
        rebounds = {at: replace(scaler, minimum=int(bounds[0, at]), maximum=int(bounds[1, at])) for at in turns}
        return replay(rates.tolist(), replace(limits, scaling=rebounds[0]), burst_seconds, rebounds)

    def _holds(self, scaler: Autoscaler) -> Iterator[tuple[slice, int]]:
        """The capacity that a deploy sets or a launch finds, at the worst time, until auto scaling acts."""
        demand = self.demand
        if ("capacity", "") in self._changed and not demand.comes_at:
            minutes = BUILD_MINUTES if self.lane.is_built else SCALING_DELAY_MINUTES
            yield demand.around_peak(minutes), self.settings.units("capacity") or 1
        if demand.surge > 1 and scaler.active and scaler.target:
            # As in a launch's own audit, it finds what the usual traffic gets when the minimum is at its lowest.
            lowest_bounds = self._bounds[:, self._bounds[0].argmin()]
            usual = np.clip(np.ceil(100 * demand.rates / demand.surge / scaler.target), *lowest_bounds)
            if (short := demand.rates - usual).max() > 0:
                at = int(short.argmax())
                yield slice(at, at + 1), int(usual[at])

    @cached_property
    def _bounds(self) -> Values:
        return scaling_bounds(self.settings, self._changed, self.demand, self.lane.setup.taken_at)


def _grew(new: Values, old: Values | None, noise: float) -> bool:
    """In some hour, and in all. So neither one bad day nor a shift between hours decides."""
    now = 60 * by_hour(new)
    before = np.zeros_like(now) if old is None else 60 * by_hour(old)
    return bool((now > (1 + noise) * before + NOISE_UNITS).any() and now.sum() > before.sum() + NOISE_UNITS)
