"""What a change of limits costs."""

from ddbdiag.analysis.pricing import LanePrice
from ddbdiag.dynamodb.prices import HOURS_A_MONTH, PriceOverrides
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.finding import Cost
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.words import dollars, listed, sentence


def cost(setup: LaneSetup, changes: dict[Lane, Limits], overrides: PriceOverrides) -> Cost:
    month, hour, once, sources = [], [], [], list[str]()
    for lane, new in changes.items():
        old, price = setup.siblings[lane].today, LanePrice(setup.siblings[lane], overrides)
        assert old
        sources += price.sources
        if old.provisioned:
            before, after = price.a_month(old), price.a_month(new)
            if before is None or after is None:
                return Cost("Not priced: the table's usual traffic could not be read.")
            month.append(after - before)
            if new.scaling and new.at_most > max(old.at_most, new.at_once):
                hour.append(price.provisioned_hour(new.at_most))
        else:
            if new.at_most > old.at_most:
                hour.append(price.on_demand_hour(new.at_most))
            if (warmed := min(new.warm, old.quota) - old.warm) > 0:
                once.append(price.pre_warming(warmed))
    priced = Cost("", *(round(sum(part), 4) or None for part in (month, hour, once)))
    follows_traffic = any(not new.provisioned or new.scaling for new in changes.values())
    priced.text = f"{sentence(_in_words(priced, follows_traffic))} This uses {listed(list(dict.fromkeys(sources)))}."
    return priced


def _in_words(priced: Cost, follows_traffic: bool) -> str:
    parts = []
    if change := priced.usd_a_month:
        amount = f"about {dollars(abs(change))} a month"
        said = f"costs {amount} more" if change > 0 else f"saves {amount}"
        hourly = f" ({dollars(change / HOURS_A_MONTH)} an hour)" * (change >= 0.01 * HOURS_A_MONTH)
        parts.append(f"{said}{hourly}{' at its recent traffic' * follows_traffic}")
    if priced.most_usd_an_hour:
        parts.append(f"the raised limit lets it spend up to {dollars(priced.most_usd_an_hour)} an hour")
    if priced.usd_once:
        parts.append(f"costs about {dollars(priced.usd_once)} once")
    return "; ".join(parts) or "it has no standing cost"
