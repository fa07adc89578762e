"""What an audit could not see or did not judge, for the answer itself."""

from collections.abc import Iterable, Iterator

from ddbdiag.dynamodb.prices import BUILT_IN, BUILT_IN_REGION, PriceOverrides, prices_for
from ddbdiag.model.coverage import Gap
from ddbdiag.model.hidden_peaks import CLOSE_ENOUGH, PeakThresholds
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.window import DAY, MINUTE
from ddbdiag.words import counted, duration, listed, some_of

MONTH_SECONDS = 32 * DAY
MINUTES_KEPT_SECONDS = 15 * DAY
MAX_NAMES = 5


def undecided_peaks(setups: Iterable[LaneSetup], thresholds: PeakThresholds) -> Iterator[Gap]:
    """A gap wherever sums could hide a peak that would change the answer."""
    expect = thresholds.expect
    for setup in setups:
        if not (use := setup.use):
            continue
        if thresholds.could_matter(use.possible_peak, use.peak, setup):
            why = f"the snapshot lacks the minutes that matter at {expect:g}x and these thresholds; audit again"
        elif _old_peak_could_decide(use.possible_old_peak, use.peak, setup, thresholds):
            why = "CloudWatch keeps minutes for only 15 days, and its older sums could hide a peak that decides this"
        else:
            continue
        yield Gap("peak-minutes", why, setup.observed.place.account, setup.observed.place.region, setup.table.name)


def _old_peak_could_decide(possible: float, known: float, setup: LaneSetup, thresholds: PeakThresholds) -> bool:
    """Without a launch, the throttle events already show what came of a peak that was only close to a limit."""
    if thresholds.expect == 1:
        return PeakThresholds(1, (1,)).could_cross(possible, known, setup)
    needs_more = setup.today is not None and thresholds.expect * possible > setup.today.at_once
    return thresholds.could_cross(possible, known, setup) or (needs_more and possible > CLOSE_ENOUGH * known)


def idle_tables(setups: Iterable[LaneSetup]) -> Iterator[str]:
    """A phrase for `not_judged`, if any table has no datapoint of consumption."""
    tables = {id(setup.table): setup.table for setup in setups}.values()
    names = [
        table.name
        for table in tables
        if table.use and not any(use.hourly.values or use.hourly.unread for use in table.use)
    ]
    if names:
        yield f"{counted(len(names), 'table')} with no consumption in CloudWatch ({_some(names)})"


def unseen_keys(setups: Iterable[LaneSetup], thresholds: PeakThresholds) -> Iterator[str]:
    """A phrase for `not_judged`, if one key could near a partition's limit where no keys are on record."""
    names = {
        setup.table.name
        for setup in setups
        if thresholds.key_could_matter(setup.table, setup.lane.index_name)
        and all(key.index != setup.lane.index_name for key in setup.table.busiest_keys)
    }
    if names:
        yield f"hot keys on {counted(len(names), 'busy table')} ({_some(names)}) with no keys on record"


def unknown_prices(setups: Iterable[LaneSetup], overrides: PriceOverrides) -> Iterator[str]:
    """A phrase for `not_judged`, if another Region's prices stood in."""
    regions = {
        region
        for setup in setups
        for region in (setup.observed.place.region, *setup.shared_with)
        if prices_for(region, "standard", overrides, setup.observed.prices)[0] is BUILT_IN["standard"]
    }
    if unpriced := sorted(regions - {BUILT_IN_REGION}):
        yield f"the prices of {listed(unpriced)}, for which those of {BUILT_IN_REGION} stand in"


def caveats(snapshot: Snapshot, price_sources: set[str], weeks_count: bool = False) -> Iterator[str]:
    """With `weeks_count`, risks were judged on five weeks wherever those were read."""
    tables = [table for table in snapshot.tables if table.settings]
    brief = [table for table in tables if not (weeks_count and any(use.five_weeks for use in table.use))]
    if brief and snapshot.end - snapshot.start < MONTH_SECONDS:
        span = duration((snapshot.end - snapshot.start) / MINUTE)
        which = f" of {counted(len(brief), 'table')}" if len(brief) < len(tables) else ""
        yield f"The risks{which} rest on {span} of traffic, which can miss month-end and other rare peaks."
    if len(brief) < len(tables):
        yield "Throttling of over two weeks ago shows only if the traffic reached today's highest limit."
    if new := [table.name for table in tables if table.settings and (table.settings.created or 0) > snapshot.start]:
        yield f"Less traffic is known of {_some(new)}, created after the window began."
    if snapshot.start < snapshot.taken_at - MINUTES_KEPT_SECONDS:
        yield (
            "CloudWatch keeps five-minute sums of what is over 15 days old, and hourly sums of what is over 63. "
            "A shorter peak in that time is understated."
        )
    yield "CloudWatch cannot see a spike inside a minute, so an audit knows only those that throttled."
    if price_sources:
        yield f"Costs use {'; '.join(sorted(price_sources))}, and leave out storage and reserved capacity."


def _some(names: Iterable[str]) -> str:
    return some_of(sorted(names), MAX_NAMES)
