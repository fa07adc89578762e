"""One lane's traffic over an audit's window, against whichever limit binds today."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median_low
from typing import Literal, NamedTuple

from ddbdiag.analysis.pricing import LanePrice
from ddbdiag.dynamodb.limits import PARTITION_UNITS, USUAL_SCALING_TARGET
from ddbdiag.dynamodb.prices import HOURS_A_MONTH
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane

BindingName = Literal["capacity", "scaling maximum", "maximum", "warm throughput", "quota"]


class PastThrottling(NamedTuple):
    """What the diagnosis found on a lane. `cause` is that of its worst incident that today's settings would not stop.

    `demand` is the peak that callers wanted, which counts the writes that another lane held back. `carried_since` is
    what a lane whose partition was full has served since without throttling, if that was a rise as large.
    """

    events: int = 0
    demand: float = 0
    cause: str | None = None
    harmful: bool = False
    carried_since: float | None = None


class TableSaving(NamedTuple):
    """`lane` is the one that saves most."""

    lane: Lane
    usd_a_month: float
    changes_mode: bool


class SearchedCosts(NamedTuple):
    """What the search made of a table's weeks: each lane's dollars a month today, and the best saving.

    `full_minutes` counts those before the window that today's settings would not carry.
    """

    today: dict[Lane, float]
    saving: TableSaving | None
    full_minutes: dict[Lane, int]


@dataclass(eq=False)
class LaneTraffic:
    """Rates are in units a second. `peers` holds every lane of the table, this one included."""

    setup: LaneSetup
    peers: dict[Lane, "LaneTraffic"]
    expect: float
    price: LanePrice
    throttling: PastThrottling
    searched: SearchedCosts | None = None

    @cached_property
    def peak(self) -> float | None:
        """What callers wanted at most: the consumption, unless it was held down."""
        use = self.setup.use
        return max(use.peak, self.throttling.demand) if use and self.setup.hourly_rates is not None else None

    @cached_property
    def typical(self) -> float | None:
        return median_low(rates) if (rates := self.setup.hourly_rates) else None

    @cached_property
    def binding(self) -> tuple[BindingName, int] | None:
        """The name and size of the limit that more traffic would meet first."""
        today, resource = self.setup.today, self.setup.resource
        if not today or not resource:
            return None
        if today.provisioned:
            return "scaling maximum" if self.setup.scaling_state == "active" else "capacity", today.at_most
        warm = resource.capacity[self.setup.lane.operation].warm
        if not warm and not today.maximum:
            return None
        limits: list[tuple[BindingName, int | None]] = [
            ("maximum", today.maximum),
            ("quota", today.quota),
            ("warm throughput", warm and today.warm),
        ]
        return min(((name, units) for name, units in limits if units), key=lambda limit: limit[1])

    def share_of_limit(self, rate: float | None) -> float | None:
        return rate / self.binding[1] if self.binding and rate is not None else None

    @cached_property
    def utilization(self) -> float | None:
        return self.share_of_limit(self.peak)

    @cached_property
    def key_utilization(self) -> float | None:
        """The busiest key's peak as a share of one partition.

        Contributor Insights adds reads and writes together, so it is put down to the direction that is busier.
        """
        index = self.setup.lane.index_name
        key = next((key for key in self.setup.table.busiest_keys if key.index == index), None)
        own = [peer for lane, peer in self.peers.items() if lane.index_name == index]
        busier = max(own, key=lambda peer: (peer.peak or 0) / PARTITION_UNITS[peer.setup.lane.operation])
        return key.peak / PARTITION_UNITS["read"] if key and busier is self else None

    @cached_property
    def ready_units(self) -> float | None:
        """What it can serve at its peak with no wait: under auto scaling, what that has provisioned by then."""
        today = self.setup.today
        if not self.binding or not today or self.peak is None:
            return None
        scaler = self.setup.least_scaling
        return (
            scaler.within_bounds(100 * self.peak / scaler.target)
            if scaler and scaler.active and scaler.target
            else self.binding[1]
        )

    @property
    def of_table(self) -> "LaneTraffic":
        return self.peers[Lane(None, self.setup.lane.operation)]

    @cached_property
    def usd_a_month(self) -> float | None:
        if self.searched:
            return self.searched.today.get(self.setup.lane)
        return self.price.a_month(self.setup.today) if self.setup.today else None

    @cached_property
    def standing_units(self) -> int:
        today = self.setup.today
        return replace(today, scaling=self.setup.least_scaling).at_once if today and today.provisioned else 0

    @property
    def idle_cost(self) -> float | None:
        if self.peak is None:
            return None
        return HOURS_A_MONTH * self.price.provisioned_hour(max(0, self.standing_units - 2 * self.expect * self.peak))

    @property
    def cost_of_low_target(self) -> float | None:
        if not (today := self.setup.today) or not today.scaling or self.usd_a_month is None:
            return None
        usual = replace(today, scaling=replace(today.scaling, target=USUAL_SCALING_TARGET))
        return self.usd_a_month - (self.price.a_month(usual) or 0)

    @cached_property
    def table_saving(self) -> TableSaving | None:
        """The search's. Where the table's weeks were not read, a cautious estimate from the window."""
        if self.searched:
            return self.searched.saving
        if self is not (first := next(iter(self.peers.values()))):
            return first.table_saving
        tuned = {lane: max(peer.idle_cost or 0, peer.cost_of_low_target or 0) for lane, peer in self.peers.items()}
        switched = {
            lane: peer.usd_a_month - peer.usd_a_month_in_other_mode
            for lane, peer in self.peers.items()
            if peer.usd_a_month is not None and peer.usd_a_month_in_other_mode is not None
        }
        best = max([tuned, switched] if len(switched) == len(tuned) else [tuned], key=lambda by: sum(by.values()))
        return TableSaving(max(best, key=best.__getitem__), sum(best.values()), best is switched)

    @cached_property
    def usd_a_month_in_other_mode(self) -> float | None:
        """Provisioned capacity is taken to be scaled to each hour's peak."""
        today, use, rates = self.setup.today, self.setup.use, self.setup.hourly_rates
        if not today or not use or rates is None:
            return None
        if today.provisioned:
            return self.price.a_month(replace(today, provisioned=None, scaling=None))
        peaks = [rate for series in use.hourly_peaks for rate in series.values if rate]
        scaled = 100 * max(fmean(rates), fmean(peaks or [0])) / USUAL_SCALING_TARGET
        return self.price.a_month(replace(today, provisioned=max(1, round(scaled))))
