"""What the search weighed, laid out so that a reader can defend its answer."""

from collections.abc import Iterator

import numpy as np

from ddbdiag.analysis.long_demand import DAY_MINUTES
from ddbdiag.model.finding import Chart, Choice, OptionRole, PricedOption
from ddbdiag.model.place import Lane
from ddbdiag.outcome.charts import RATE, MinuteTrace, draw
from ddbdiag.remedies.advice import TableAdvice
from ddbdiag.remedies.describe import history, in_words, lane_name
from ddbdiag.remedies.lane_search import LaneSearch
from ddbdiag.remedies.search import Option, SettingsSearch
from ddbdiag.words import capitalised, counted, number

FAR_ABOVE = 4  # times the peak: a limit up there would flatten the chart


def choice_of(advice: TableAdvice, lane: Lane, option: Option | None = None) -> Choice | None:
    """Of a saving's option, or else of the lane's lasting fix. Only for a table whose settings are known."""
    search = advice.search
    if not (advised := option or search.fix_for(lane)):
        return None
    weighed: dict[OptionRole, Option | None] = {
        "today": search.today,
        "advised": advised,
        "on-demand": None if advised.is_on_demand or search.today.is_on_demand else search.on_demand(),
        "next-best": search.runner_up(lane, advised),
    }
    options = {role: option for role, option in weighed.items() if option}
    own = search.lanes[lane]
    return Choice(
        [
            PricedOption(role, _settings(search, option, lane), round(option.usd_a_month, 2), option.throttled_minutes)
            for role, option in options.items()
        ],
        round(own.demand.known_minutes / DAY_MINUTES, 1),
        own.demand.read_in_full,
        " ".join([history(own), *_caveats(search, lane)]),
        own.fit.fits if own.fit else None,
        _chart(own, advised),
    )


def _caveats(search: SettingsSearch, lane: Lane) -> Iterator[str]:
    own = search.lanes[lane]
    if own.fit and not own.fit.fits:
        _, seen, replayed, had, would_have = own.fit
        capacity = (
            f", and has {number(would_have)} units on average where it had {number(had)}"
            if had and would_have and had != would_have
            else ""
        )
        yield (
            f"The replay does not fit this table: under today's settings it throttles for "
            f"{counted(replayed, 'minute')} where the table throttled for {number(seen)}{capacity}. Unless the "
            "settings were different then, take these figures as rough, and watch the table after the change."
        )
    if own.setup.has_overrides:
        yield "The prices take the other Regions' reads to be like this one's."
    if not search.is_priced:
        yield "The prices rest only on the traffic around the throttling."


def _settings(search: SettingsSearch, option: Option, lane: Lane) -> str:
    """Of this lane. The remedy lists the others that change."""
    limits, own = option.limits[lane], search.lanes[lane]
    described = f"{lane_name(lane)} {in_words(limits)}"
    if option.is_on_demand:
        is_plain = not limits.maximum and limits.warm == own.today.effective_warm
        return "Paid on demand" if is_plain else f"Paid on demand, with {described}"
    others = len(option.changes.keys() - {lane})
    return capitalised(f"{described}, and {counted(others, 'other limit')} changed" if others else described)


def _chart(own: LaneSearch, advised: Option) -> Chart:
    rates, panels = own.demand.rates, list[tuple[str, str, list[MinuteTrace]]]()
    for when, role, limits in (("today's", "limit", own.today), ("the advised", "fix", advised.limits[own.setup.lane])):
        limit = own.trial(limits).limit
        is_shown = limits.provisioned or limit.min() <= FAR_ABOVE * own.demand.peak
        label = "Capacity" if limits.provisioned else "On-demand limit"
        lines = [("Demand", "demand", rates), (label, role, limit if is_shown else np.full(len(rates), np.nan))]
        mode = "" if limits.provisioned else ", on demand"
        panels.append((f"{capitalised(lane_name(own.setup.lane))} under {when} settings{mode}", RATE, lines))
    return draw(own.demand.start, slice(0, len(rates)), panels, keep_highest=True)
