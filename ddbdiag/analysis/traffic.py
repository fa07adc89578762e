"""One lane's traffic over an audit's window, against whichever limit binds today."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median_low

from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import USUAL_SCALING_TARGET, throttle_metric
from ddbdiag.dynamodb.prices import HOURS_A_MONTH, Prices
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Lane, Series


@dataclass(eq=False)
class LaneTraffic:
    """Rates are in units a second. `peers` holds every lane of the table, this one included."""

    setup: LaneSetup
    peers: dict[Lane, "LaneTraffic"]
    expect: float
    prices: Prices

    @cached_property
    def metric(self) -> str:
        return names.consumed(self.setup.lane.operation)

    @cached_property
    def hourly(self) -> list[float] | None:
        """Average rates. None where they went unread."""
        pieces = self.setup.history(self.metric)
        if not pieces or any(series.unread for series in pieces):
            return None
        return [value / series.period for series in pieces for value in series.values if value is not None] or [0.0]

    @cached_property
    def busiest(self) -> Series | None:
        """The minutes around the peak, where they were read."""
        key = self.metric, self.setup.lane.index_name
        own = [it for stretch in self.setup.table.stretches for it in stretch.series if (it.metric, it.index) == key]
        return max(own, key=_top_rate, default=None)

    @cached_property
    def peak(self) -> float | None:
        return None if self.hourly is None else max(*self.hourly, _top_rate(self.busiest) if self.busiest else 0)

    @cached_property
    def typical(self) -> float | None:
        return None if self.hourly is None else median_low(self.hourly)

    @cached_property
    def throttle_events(self) -> float:
        pieces = self.setup.history(throttle_metric(self.setup.lane.operation))
        return sum(events for series in pieces for _, events in series.points())

    @cached_property
    def binding(self) -> tuple[str, int] | None:
        """The name and size of the limit that more traffic would meet first."""
        today, resource = self.setup.today, self.setup.resource
        if not today or not resource:
            return None
        if today.provisioned:
            return "scaling maximum" if today.scaling and today.scaling.active else "capacity", today.at_most
        warm = resource.capacity[self.setup.lane.operation].warm
        if not warm and not today.maximum:
            return None
        limits = [("maximum", today.maximum), ("quota", today.quota), ("warm throughput", warm and today.warm)]
        return min(((name, units) for name, units in limits if units), key=lambda limit: limit[1])

    def share_of_limit(self, rate: float | None) -> float | None:
        return rate / self.binding[1] if self.binding and rate is not None else None

    @cached_property
    def utilization(self) -> float | None:
        return self.share_of_limit(self.peak)

    @property
    def of_table(self) -> "LaneTraffic":
        return self.peers[Lane(None, self.setup.lane.operation)]

    @cached_property
    def monthly_usd(self) -> tuple[float, float] | None:
        """On demand, and provisioned: as it is today, or else scaled to each hour's peak."""
        today, operation = self.setup.today, self.setup.lane.operation
        if self.hourly is None or not today:
            return None
        scaler, mean = today.scaling, sum(self.hourly) / len(self.hourly)
        if scaler and scaler.active and scaler.target:
            units = float(scaler.within_bounds(100 * mean / scaler.target))
        else:
            peaks = [rate for it in self.setup.history(self.metric, names.PEAK_RATE) for rate in it.values if rate]
            units = today.provisioned or max(1, 100 * max(mean, sum(peaks) / max(1, len(peaks))) / USUAL_SCALING_TARGET)
        hour = self.prices.on_demand_hour(operation, mean), self.prices.provisioned_hour(operation, units)
        return HOURS_A_MONTH * hour[0], HOURS_A_MONTH * hour[1]


def _top_rate(series: Series) -> float:
    return max(filter(None, series.values), default=0) / series.period
