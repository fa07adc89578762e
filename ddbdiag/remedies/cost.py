"""What a change of limits costs."""

from ddbdiag.dynamodb.prices import HOURS_A_MONTH, PriceOverrides, Prices, prices_for
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.diagnosis import Cost
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Lane
from ddbdiag.words import dollars


def cost(setup: LaneSetup, changes: dict[Lane, Limits], overrides: PriceOverrides) -> Cost:
    assert setup.table.settings
    prices, source = prices_for(setup.observed.place.region, setup.table.settings.table_class, overrides)
    month, hour, once = [], [], []
    for lane, new in changes.items():
        sibling, operation = setup.siblings[lane], lane.operation
        assert sibling.today
        old, regions = sibling.today, 1 + len(setup.other_regions)
        copies = regions if operation == "write" else 1
        if old.provisioned and not new.provisioned:
            month.append(_switch_a_month(sibling, prices))
        elif old.provisioned:
            if added := _standing_units(new, old) - _standing_units(old, old):
                month.append(copies * HOURS_A_MONTH * prices.provisioned_hour(operation, added))
            if new.scaling and new.at_most > max(old.at_most, new.at_once):
                hour.append(copies * prices.provisioned_hour(operation, new.at_most))
        else:
            if new.at_most > old.at_most:
                hour.append(copies * prices.on_demand_hour(operation, new.at_most))
            if (warmed := min(new.warm, old.quota) - old.warm) > 0:
                once.append(regions * prices.provisioned_hour(operation, warmed))
    if None in month:
        return Cost("Not priced: the table's usual traffic could not be read.")
    priced = Cost("", *(round(sum(filter(None, part)), 4) if part else None for part in (month, hour, once)))
    parts = []
    if priced.usd_a_month is not None:
        basis = "" if any(new.provisioned for new in changes.values()) else " at its recent traffic"
        change, sense = abs(priced.usd_a_month), "more" if priced.usd_a_month >= 0 else "less"
        parts.append(f"about {dollars(change / HOURS_A_MONTH)} an hour {sense}{basis}, or {dollars(change)} a month")
    if priced.most_usd_an_hour is not None:
        parts.append(f"at most {dollars(priced.most_usd_an_hour)} an hour at the new limit")
    if priced.usd_once is not None:
        parts.append(f"about {dollars(priced.usd_once)} once")
    said = "; ".join(parts) or "no standing cost"
    priced.text = f"{said[0].upper()}{said[1:]} ({source})."
    return priced


def _standing_units(limits: Limits, today: Limits) -> float:
    """The capacity that is paid for around the clock."""
    units = float(limits.at_once if limits.scaling and limits.scaling.target else limits.provisioned or 0)
    if limits.scaling:
        units = max(units, limits.scaling.minimum)
        if limits.scaling.target and today.scaling and today.scaling.target:
            units += (today.provisioned or 0) * (today.scaling.target / limits.scaling.target - 1)
    return units + (limits.schedule.share * (limits.schedule.units - units) if limits.schedule else 0)


def _switch_a_month(setup: LaneSetup, prices: Prices) -> float | None:
    assert setup.today
    operation, used = setup.lane.operation, setup.usual_consumption
    if used is None:
        return None
    scaler, paid = setup.today.scaling, setup.today.provisioned or 0
    paid = scaler.within_bounds(100 * used / scaler.target) if scaler and scaler.active and scaler.target else paid
    copies = 1 + len(setup.other_regions) if operation == "write" else 1
    return copies * HOURS_A_MONTH * (prices.on_demand_hour(operation, used) - prices.provisioned_hour(operation, paid))
