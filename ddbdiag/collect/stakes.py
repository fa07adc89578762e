"""Which tables are worth their weeks, the most worth it first. This is judged from coarse sums alone."""

from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from ddbdiag.collect.reader import MAX_FORTNIGHTS, Reader
from ddbdiag.collect.stretches import throttle_totals
from ddbdiag.dynamodb.limits import USUAL_SCALING_TARGET
from ddbdiag.dynamodb.prices import BUILT_IN, HOURS_A_MONTH
from ddbdiag.model.finding import CLOSING_MINUTES
from ddbdiag.model.hidden_peaks import PeakThresholds, is_small
from ddbdiag.model.lane_setup import LaneSetup, setups_of
from ddbdiag.model.snapshot import Observed, Table
from ddbdiag.window import DAY, MINUTE

WIDE_OUTAGE_TABLES = 40
LONG_WINDOW_SECONDS = 2 * DAY  # someone who asks about days is choosing settings, and not ending an outage
LEAST_USD, LEAST_SHARE = 10, 0.15  # of a saving, which hours can only overstate
MAX_SMALL_TABLES = 25
PRICES = BUILT_IN["standard"]  # they only rank


class _Stake(NamedTuple):
    throttle_events: float
    is_near_limit: bool
    usd_a_month: float


def for_diagnosis(tables: list[Table], were_named: bool = False, seconds: int = 0) -> list[Table]:
    """Of the tables that throttled in a window of `seconds`: those that were named or have throttled before."""
    is_long = seconds >= LONG_WINDOW_SECONDS
    if len(tables) > WIDE_OUTAGE_TABLES and not is_long:
        return []
    chosen = [table for table in tables if is_long or were_named or _recurs(table)]
    return sorted(chosen, key=_throttle_events, reverse=True)[:MAX_FORTNIGHTS]


def for_audit(observed: Observed, reader: Reader, thresholds: PeakThresholds, were_named: bool) -> list[Table]:
    """Those that throttled, then those near a limit, then those that could save most. A small one needs no minutes."""
    stakes = {table.name: _stake(observed, table, reader.now, thresholds) for table in observed.tables}
    chosen = [table for table in observed.tables if were_named or any(stakes[table.name])]
    large, small, allowance = list[Table](), list[Table](), reader.max_fortnights
    for table in sorted(chosen, key=lambda table: stakes[table.name], reverse=True):
        series = sum(not is_small(use.hourly, use.lane.operation) for use in table.use)
        if not (series or stakes[table.name].throttle_events):
            small.append(table)
        elif allowance > 0:
            large.append(table)
            allowance -= max(1, series)
    return large + small[:MAX_SMALL_TABLES]


def _recurs(table: Table) -> bool:
    """Whether a lane has throttled twice in two weeks, with an incident's closing minutes between."""
    return any(
        later - earlier >= series.period + CLOSING_MINUTES * MINUTE
        for series in throttle_totals(table)
        for (earlier, _), (later, _) in pairwise(series.points())
    )


def _throttle_events(table: Table) -> float:
    return sum(series.total for series in throttle_totals(table))


def _stake(observed: Observed, table: Table, now: int, thresholds: PeakThresholds) -> _Stake:
    setups = setups_of(observed, table, now).values()
    is_near_limit = any(setup.use and thresholds.could_cross(setup.use.peak, 0, setup) for setup in setups)
    costs = [_costs_an_hour(setup) for setup in setups]
    today, on_demand, scaled = (HOURS_A_MONTH * sum(lane[mode] for lane in costs) for mode in range(3))
    saving = today - min(on_demand, scaled)
    is_worth_a_look = saving >= max(LEAST_USD, LEAST_SHARE * today)
    return _Stake(_throttle_events(table), is_near_limit, saving if is_worth_a_look else 0)


def _costs_an_hour(setup: LaneSetup) -> tuple[float, float, float]:
    """Today, on demand, and under auto scaling that followed each hour exactly."""
    rates, today, operation = setup.hourly_rates, setup.today, setup.lane.operation
    if rates is None or not today:
        return 0, 0, 0
    on_demand = PRICES.on_demand_hour(operation, fmean(rates))
    scaled = PRICES.provisioned_hour(operation, 100 * fmean(rates) / USUAL_SCALING_TARGET)
    if not today.provisioned:
        return on_demand, on_demand, scaled
    units, scaler = float(today.provisioned), today.scaling
    if scaler and scaler.target:
        units = fmean(scaler.within_bounds(100 * rate / scaler.target) for rate in rates)
    return PRICES.provisioned_hour(operation, units), on_demand, scaled
