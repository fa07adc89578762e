"""What one lane costs under given limits. A global table pays for its writes in every Region, at its own price."""

from dataclasses import replace
from statistics import fmean

from ddbdiag.dynamodb.prices import HOURS_A_MONTH, PriceOverrides, prices_for
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.lane_setup import LaneSetup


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
        scaler, units = limits.scaling, float(limits.provisioned)
        if scaler and limits == self._setup.today and (least := self._setup.least_scaling):
            scaler = replace(scaler, minimum=least.minimum)  # a scheduled raise may be in force just now
        if scaler and scaler.active and scaler.target:
            units = fmean(scaler.within_bounds(100 * rate / scaler.target) for rate in rates or [0])
        elif scaler:
            units = scaler.within_bounds(units)
        if limits.schedule:
            units += limits.schedule.share * max(0, limits.schedule.units - units)
        return HOURS_A_MONTH * self.provisioned_hour(units)


def total_cost(costs: list[float | None]) -> float | None:
    """None if any of them is unknown."""
    return None if None in costs else sum(filter(None, costs))
