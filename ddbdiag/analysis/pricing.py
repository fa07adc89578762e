"""What one lane costs under given limits. A global table pays for its writes in every Region, at its own price."""

from collections import Counter
from itertools import pairwise
from statistics import fmean

from ddbdiag.dynamodb.prices import HOURS_A_MONTH, PriceOverrides, prices_for
from ddbdiag.dynamodb.replay import Autoscaler, Limits, scheduled_scaling
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.window import DAY, MINUTE, Window

WEEK = 7 * DAY


class LanePrice:
    """Amounts are in US dollars, and rates in units a second."""

    def __init__(self, setup: LaneSetup, overrides: PriceOverrides) -> None:
        table_class = setup.table.settings.table_class if setup.table.settings else "standard"
        regions = [setup.observed.place.region, *setup.other_regions]
        priced = [prices_for(region, table_class, overrides, setup.observed.prices) for region in regions]
        self._setup, self._operation = setup, setup.lane.operation
        self._everywhere = [prices for prices, _ in priced]
        self._paid = self._everywhere if setup.shared_with else self._everywhere[:1]
        self.sources = list(dict.fromkeys(source for _, source in priced[: len(self._paid)]))

    def provisioned_hour(self, units: float) -> float:
        return sum(prices.provisioned_hour(self._operation, units) for prices in self._paid)

    def on_demand_hour(self, rate: float) -> float:
        return sum(prices.on_demand_hour(self._operation, rate) for prices in self._paid)

    def pre_warming(self, added_units: float) -> float:
        """Warm throughput is shared by all replicas, for reads too."""
        return sum(prices.provisioned_hour(self._operation, added_units) for prices in self._everywhere)

    def a_month(self, limits: Limits) -> float | None:
        """At the lane's recent traffic. None on demand, if that traffic could not be read."""
        rates = self._setup.hourly_rates
        if limits.provisioned is None:
            return None if rates is None else HOURS_A_MONTH * self.on_demand_hour(fmean(rates))
        if not limits.scaling:
            return HOURS_A_MONTH * self.provisioned_hour(limits.provisioned)
        week = Window(self._setup.taken_at - WEEK, self._setup.taken_at)
        scalers, minutes = scheduled_scaling(limits, week), Counter[Autoscaler]()
        for begins, ends in pairwise([*scalers, WEEK // MINUTE]):
            minutes[scalers[begins]] += ends - begins
        units = [_scaled_units(scaler, limits.provisioned, rates or [0]) for scaler in minutes]
        return HOURS_A_MONTH * self.provisioned_hour(fmean(units, list(minutes.values())))


def _scaled_units(scaler: Autoscaler, provisioned: int, rates: list[float]) -> float:
    if scaler.active and scaler.target:
        return fmean(scaler.within_bounds(100 * rate / scaler.target) for rate in rates)
    return scaler.within_bounds(provisioned)


def total_cost(costs: list[float | None]) -> float | None:
    """None if any of them is unknown."""
    return None if None in costs else sum(filter(None, costs))
