"""What a change of settings costs."""

from ddbdiag.dynamodb.prices import HOURS_A_MONTH
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.finding import Cost
from ddbdiag.remedies.lane_search import LaneSearch
from ddbdiag.remedies.search import Option, SettingsSearch
from ddbdiag.words import dollars, listed, sentence

PRESENT_MINUTES = 10
LEAST_USD, UNDERSTATED = 25, 2  # a second figure is worth reading from this many dollars, and this many times the first


def cost(search: SettingsSearch, option: Option) -> Cost:
    changed = [(search.lanes[key], new) for key, new in option.changes.items()]
    follows_traffic = any(not new.provisioned or new.scaling for _, new in changed)
    if follows_traffic and not search.is_priced and not search.today.is_on_demand:
        return Cost("Not priced: the table's usual traffic could not be read.")
    hour = sum(_most_an_hour(lane, new) for lane, new in changed)
    once = sum(lane.price.pre_warming(_warmed(lane.today, new)) for lane, new in changed)
    month = option.usd_a_month - search.today.usd_a_month
    priced = Cost("", *(round(part, 4) or None for part in (month, hour, once)))
    sources = listed(list(dict.fromkeys(source for lane, _ in changed for source in lane.price.sources)))
    if_it_lasts = _at_present_traffic(search, changed) if follows_traffic else 0
    is_understated = if_it_lasts > max(LEAST_USD, UNDERSTATED * month)
    lasting = f" If the present traffic lasts, it costs {dollars(if_it_lasts)} a month more." if is_understated else ""
    priced.text = f"{sentence(_in_words(priced, follows_traffic))}{lasting} This uses {sources}."
    return priced


def _at_present_traffic(search: SettingsSearch, changed: list[tuple[LaneSearch, Limits]]) -> float:
    """Dollars a month more than today, if the table throttles now. The weeks' average would hide a new load."""
    if not any(trial.throttled[-PRESENT_MINUTES:].any() for trial in search.today.trials.values()):
        return 0

    def an_hour(lane: LaneSearch, limits: Limits) -> float:
        units, wanted = float(lane.trial(limits).limit[-1]), float(lane.demand.rates[-PRESENT_MINUTES:].mean())
        return (
            lane.price.provisioned_hour(units) if limits.provisioned else lane.price.on_demand_hour(min(units, wanted))
        )

    return HOURS_A_MONTH * sum(an_hour(lane, new) - an_hour(lane, lane.today) for lane, new in changed)


def _most_an_hour(lane: LaneSearch, new: Limits) -> float:
    """What a raised ceiling lets it spend."""
    if new.provisioned:
        return lane.price.provisioned_hour(new.at_most) if new.at_most > max(lane.today.at_most, new.at_once) else 0
    return (
        lane.price.on_demand_hour(new.at_most) if not lane.today.provisioned and new.at_most > lane.today.at_most else 0
    )


def _warmed(old: Limits, new: Limits) -> int:
    return max(0, min(new.warm, old.quota) - old.effective_warm)


def _in_words(priced: Cost, follows_traffic: bool) -> str:
    parts = []
    if change := priced.usd_a_month:
        amount = f"about {dollars(abs(change))} a month"
        said = f"costs {amount} more" if change > 0 else f"saves {amount}"
        hourly = f" ({dollars(change / HOURS_A_MONTH)} an hour)" if change >= 0.01 * HOURS_A_MONTH else ""
        parts.append(f"{said}{hourly}{' at its recent traffic' if follows_traffic else ''}")
    if priced.most_usd_an_hour:
        parts.append(f"the raised limit lets it spend up to {dollars(priced.most_usd_an_hour)} an hour")
    if priced.usd_once:
        parts.append(f"costs about {dollars(priced.usd_once)} once")
    return "; ".join(parts) or "it has no standing cost"
