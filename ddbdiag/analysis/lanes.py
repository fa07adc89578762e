"""One lane over one stretch: what it consumed, what it was allowed, and what it refused."""

from functools import cached_property

import numpy as np

from ddbdiag.analysis.arrays import Mask, Span, Values, nearby_peak, ratio, runs, zeroed
from ddbdiag.analysis.minutes import COARSE_MINUTES, Minutes
from ddbdiag.analysis.timeline import SettingsTimeline
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, BURST_SECONDS, PARTITION_UNITS, Limit, throttle_metric
from ddbdiag.dynamodb.replay import burst_balance
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Stretch

AT_LIMIT = 0.92
PARTITION_SHARE = 0.85  # of a partition's limit; a minute that averages less did not fill one


class LaneMinutes:
    def __init__(self, setup: LaneSetup, minutes: Minutes) -> None:
        self.setup, self.minutes = setup, minutes
        self.index, self.operation = index, operation = setup.lane
        self.consumed: Values = minutes.samples(names.consumed(operation), "Sum", index) / 60
        self.published: dict[Limit, Values] = {
            limit: zeroed(minutes.counts(throttle_metric(operation, limit), index)) for limit in AWS_LIMIT_NAMES
        }
        self.named_events: Values = np.sum(list(self.published.values()), axis=0)
        total = minutes.counts(throttle_metric(operation), index)
        self.resolution: Values = minutes.resolution
        if (unread := np.isnan(total)).any():  # the coarse sums still show that it throttled, and roughly when
            coarse = Minutes(Stretch(minutes.start, minutes.end, setup.throttle_history), setup.taken_at)
            total = np.where(unread, coarse.counts(throttle_metric(operation), index), total)
            self.resolution = np.where(unread, coarse.resolution, minutes.resolution)
        # Nothing promises that the causes add up to the total, or arrive with it.
        self.events: Values = np.fmax(total, self.named_events)

    @cached_property
    def timeline(self) -> SettingsTimeline:
        return SettingsTimeline(self.setup, self.minutes)

    @cached_property
    def by_limit(self) -> dict[Limit, Values]:
        """Where less than a partition's worth of capacity is used up, AWS labels some refusals as a key range's."""
        by_capacity, by_range = self.published["provisioned"], self.published["key-range"]
        if not by_range.any():
            return self.published
        level, capacity = nearby_peak(self.consumed), self.timeline.capacity
        is_small = (capacity > 0) & (np.maximum(capacity, level) < PARTITION_SHARE * PARTITION_UNITS[self.operation])
        moved = np.where(is_small & ((self.utilization >= AT_LIMIT) | (by_capacity > 0)), by_range, 0)
        return self.published | {"provisioned": by_capacity + moved, "key-range": by_range - moved}

    @cached_property
    def own_limit(self) -> Values:
        """The limit that the owner set, whichever the mode. NaN where there was none, or it is not known."""
        limit = np.where(self.timeline.capacity == 0, self.timeline.maximum, self.timeline.capacity)
        return np.where(limit > 0, limit, np.nan)

    @cached_property
    def utilization(self) -> Values:
        return nearby_peak(ratio(self.consumed, self.own_limit))

    @cached_property
    def quota(self) -> int:
        return self.setup.quota(self.minutes.start)

    @cached_property
    def inferred_limit(self) -> dict[Limit, Mask]:
        """Which limit the consumption points to in each minute. In some minutes it points to none."""
        level, capacity = nearby_peak(self.consumed), self.timeline.capacity
        partition, at_own_limit = PARTITION_UNITS[self.operation], self.utilization >= AT_LIMIT
        # Low use does not prove a hot key: that needs a partition's worth of traffic.
        spiky = (capacity <= partition) | (self.utilization >= 0.5)
        candidates: list[tuple[Limit, Mask]] = [
            ("provisioned", (capacity > 0) & at_own_limit),
            ("maximum", (capacity == 0) & at_own_limit),
            ("quota", (capacity == 0) & (level >= AT_LIMIT * self.quota)),
            ("key-range", np.isfinite(capacity) & (level >= 0.9 * partition)),
            ("provisioned", (capacity > 0) & spiky & np.isfinite(level) & ~self.timeline.index_building),
        ]
        inferred = {limit: np.zeros(self.minutes.count, dtype=bool) for limit in AWS_LIMIT_NAMES}
        taken = np.zeros(self.minutes.count, dtype=bool)
        for limit, fits in candidates:
            inferred[limit] |= fits & ~taken
            taken |= fits
        return inferred

    @cached_property
    def overloaded(self) -> Mask:
        """Demand was above the provisioned capacity: it ran on credit, or was refused for more than a partition."""
        capacity = self.timeline.capacity
        mostly_idle = self.utilization < np.where(self.resolution > COARSE_MINUTES, AT_LIMIT, 0.5)
        by_partition = np.where(
            self.named_events > 0,
            self.by_limit["key-range"] > 0.9 * self.named_events,
            self.inferred_limit["key-range"],
        )
        return ((capacity > 0) & (self.consumed > capacity)) | ((self.events > 0) & ~mostly_idle & ~by_partition)

    @cached_property
    def overloads(self) -> list[Span]:
        return runs(self.overloaded, 3)

    @cached_property
    def standstills(self) -> list[Span]:
        """The runs of overload in which the capacity did not move, although it was below any scaling maximum."""
        stuck = self.overloaded & ~self.timeline.at_scaling_maximum
        moved = [self.minutes.minute(change.at) for change in self.timeline.of("capacity")]
        return runs(stuck & ~np.isin(np.arange(self.minutes.count), moved), 1)

    @cached_property
    def burst_credit(self) -> Values:
        """The balance at the end of each minute, in units. It starts full, and refusals show that it is empty."""
        spent = (self.events > 0) & self.inferred_limit["provisioned"] & (self.utilization >= AT_LIMIT)
        capacities, balances = zeroed(self.timeline.capacity).tolist(), []
        balance = BURST_SECONDS * capacities[0]
        for capacity, used, empty in zip(capacities, zeroed(self.consumed).tolist(), spent.tolist(), strict=True):
            balance = 0 if empty else burst_balance(balance, capacity, used)
            balances.append(balance)
        return np.where(np.isfinite(self.consumed) & (self.timeline.capacity > 0), balances, np.nan)
