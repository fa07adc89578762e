"""One lane over one stretch: what it consumed, what it was allowed, and what it refused."""

from functools import cached_property

import numpy as np

from ddbdiag.analysis import gauges
from ddbdiag.analysis.minutes import Mask, Minutes, Values, nearby_peak, ratio, zeroed
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, BURST_SECONDS, PARTITION_UNITS, Limit, throttle_metric
from ddbdiag.dynamodb.replay import burst_balance
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Stretch

AT_LIMIT = 0.92
STALLED_MINUTES = 20  # auto scaling that is free to act has done so well before this


class LaneMinutes:
    def __init__(self, setup: LaneSetup, minutes: Minutes) -> None:
        self.setup, self.minutes = setup, minutes
        self.index, self.operation = index, operation = setup.lane
        self.consumed: Values = minutes.samples(names.consumed(operation), "Sum", index) / 60
        self.by_limit: dict[Limit, Values] = {
            limit: zeroed(minutes.counts(throttle_metric(operation, limit), index)) for limit in AWS_LIMIT_NAMES
        }
        total = minutes.counts(throttle_metric(operation), index)
        if (unread := np.isnan(total)).any():  # the coarse sums still show that it throttled, and roughly when
            history = Stretch(minutes.start, minutes.time(minutes.count), setup.history(throttle_metric(operation)))
            coarse = Minutes(history, setup.taken_at)
            total[unread] = coarse.counts(throttle_metric(operation), index)[unread]
            minutes.resolution[unread] = coarse.resolution[unread]
        # Nothing promises that the causes add up to the total, or arrive with it.
        self.events: Values = np.fmax(total, self.named_events)

    @property
    def named_events(self) -> Values:
        return np.sum(list(self.by_limit.values()), axis=0)  # type: ignore[no-any-return]

    @cached_property
    def provisioned(self) -> gauges.Setting:
        return gauges.provisioned_then(self.setup, self.minutes)

    @cached_property
    def maximum(self) -> gauges.Setting:
        return gauges.maximum_then(self.setup, self.minutes)

    @cached_property
    def own_limit(self) -> Values:
        """The limit that the owner set, whichever the mode. NaN where there was none, or it is not known."""
        limit = np.where(self.provisioned.values == 0, self.maximum.values, self.provisioned.values)
        return np.where(limit > 0, limit, np.nan)

    @cached_property
    def utilization(self) -> Values:
        return nearby_peak(ratio(self.consumed, self.own_limit))

    @cached_property
    def quota(self) -> int:
        return self.setup.quota(self.minutes.start)

    @cached_property
    def backfilling(self) -> Mask:
        if self.operation == "read" or not self.index:
            return np.zeros(self.minutes.count, dtype=bool)
        progress = self.minutes.samples(names.BACKFILL_PROGRESS, "Maximum", self.index)
        building: Mask = nearby_peak((progress < 100).astype(float), 5) > 0
        if self.setup.resource and self.setup.resource.backfilling:
            # It is still being built: since its first sign of life, or all along if it has given none.
            alive = np.flatnonzero(building | np.isfinite(self.consumed) | (self.events > 0))
            building[alive[0] if alive.size else 0 :] = True
        return building

    @cached_property
    def inferred_limit(self) -> dict[Limit, Mask]:
        """Which limit the consumption points to in each minute. In some minutes it points to none."""
        level, provisioned = nearby_peak(self.consumed), self.provisioned.values
        partition, at_own_limit = PARTITION_UNITS[self.operation], self.utilization >= AT_LIMIT
        # Low use does not prove a hot key: that needs a partition's worth of traffic.
        spiky = (provisioned <= partition) | (self.utilization >= 0.5)
        candidates: list[tuple[Limit, Mask]] = [
            ("provisioned", (provisioned > 0) & at_own_limit),
            ("maximum", (provisioned == 0) & at_own_limit),
            ("quota", (provisioned == 0) & (level >= AT_LIMIT * self.quota)),
            ("key-range", np.isfinite(provisioned) & (level >= 0.9 * partition)),
            ("provisioned", (provisioned > 0) & spiky & np.isfinite(level) & ~self.backfilling),
        ]
        inferred = {limit: np.zeros(self.minutes.count, dtype=bool) for limit in AWS_LIMIT_NAMES}
        taken = np.zeros(self.minutes.count, dtype=bool)
        for limit, fits in candidates:
            inferred[limit] |= fits & ~taken
            taken |= fits
        return inferred

    @cached_property
    def overloaded(self) -> Mask:
        """Demand was above the provisioned capacity: it ran on credit, or was refused."""
        provisioned = self.provisioned.values
        mostly_idle = self.utilization < np.where(self.minutes.resolution > 5, AT_LIMIT, 0.5)
        return ((provisioned > 0) & (self.consumed > provisioned)) | ((self.events > 0) & ~mostly_idle)

    @cached_property
    def burst_credit(self) -> Values:
        """The balance at the end of each minute, in units. It starts full, and refusals show that it is empty."""
        spent = (self.events > 0) & self.inferred_limit["provisioned"] & (self.utilization >= AT_LIMIT)
        provisioned, balances = zeroed(self.provisioned.values).tolist(), []
        balance = BURST_SECONDS * provisioned[0]
        for capacity, used, empty in zip(provisioned, zeroed(self.consumed).tolist(), spent.tolist(), strict=True):
            balance = 0 if empty else burst_balance(balance, capacity, used)
            balances.append(balance)
        return np.where(np.isfinite(self.consumed) & (self.provisioned.values > 0), balances, np.nan)

    @cached_property
    def at_scaling_maximum(self) -> Mask:
        scaling, provisioned = self.setup.scaling, self.provisioned.values
        if not scaling:
            return np.zeros(self.minutes.count, dtype=bool)
        maximum = np.full(self.minutes.count, float(scaling.maximum))
        dated = [activity for activity in scaling.activities if activity.maximum]
        for activity in dated:
            since = self.minutes.minute(activity.start - (600 if activity.outcome == "at-maximum" else 0))
            maximum[since:] = activity.maximum
        # A dated maximum that capacity has since passed was raised by hand, which leaves no activity.
        return (provisioned == maximum) | (provisioned >= scaling.maximum)  # type: ignore[no-any-return]
