"""What callers wanted of a table over its last weeks, from nothing but consumption and refusals.

The same callers meet a limit day after day, so one way of answering a refusal is fitted to all those minutes. It does
not depend on which incidents a command was asked about, so every command gets the same demand.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ddbdiag.analysis.arrays import Mask, Values, median, nearby_peak, ratio, runs, zeroed
from ddbdiag.analysis.caller_fit import CallerEvidence
from ddbdiag.analysis.callers import USUAL_ATTEMPTS, readings
from ddbdiag.analysis.series import lay_out
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Series
from ddbdiag.window import DAY, HOUR, MINUTE, Window, floor

DAY_MINUTES = DAY // MINUTE
LEAST_MINUTES_TO_LOWER = 7 * DAY_MINUTES - 60  # the newest hour may be incomplete
LONGEST_SECONDS = 15 * DAY
PUBLISHED_WITHIN_SECONDS = 30 * MINUTE
MAX_GROWTH, STEP_UP = 1.5, 2
STEP_UP_DAYS, STEP_UP_HOURS = 2, 6  # a step has to have lasted this long
QUIET_SHARE = 0.1  # of the minutes
UPPER_SHARE = 0.75  # of the weight lies at or below the reading that is taken
AROUND_MINUTES = 5
MAX_RUNS, MAX_FITTED_MINUTES = 12, 1000  # more would add time and no certainty

# What today's settings would not stop. "Spikes" are shorter than a minute, so no capacity can be sized for them.
# "Hidden" is throttling that hides the demand, or that no setting cures, as a hot key's does.
Trouble = Literal["throttles", "spikes", "hidden"]


@dataclass(frozen=True, eq=False)
class LaneDemand:
    """`rates` are units a second for each minute from `start`, which is on the hour.

    `served` is what was consumed, and is NaN where that was not read by the minute. `earlier` holds the start and the
    rates of the hours around the peaks before `start`, and `earlier_peak` is the highest known from then. Any settings
    have to serve `old_incident_peak` at once. `scaling_fails` says that auto scaling has not done its job, so that no
    setting may count on it. `suggested` are settings that an incident points to.
    """

    setup: LaneSetup
    start: int
    rates: Values
    served: Values
    known_minutes: int
    earlier: Sequence[tuple[int, Values]] = ()
    earlier_peak: float = 0
    old_incident_peak: float = 0
    trouble: Trouble | None = None
    open_ended: bool = False
    scaling_fails: bool = False
    suggested: Sequence[Limits] = ()

    @cached_property
    def peak(self) -> float:
        return max(float(self.rates.max()), self.old_incident_peak)

    @cached_property
    def quiet_rate(self) -> float:
        return float(np.quantile(self.rates, QUIET_SHARE))

    @property
    def by_minute(self) -> bool:
        return bool(self.setup.use and self.setup.use.minutes)

    @property
    def read_in_full(self) -> bool:
        """A small lane's weeks are read only by the hour."""
        return bool(self.setup.use and self.setup.use.five_weeks)

    @property
    def may_lower(self) -> bool:
        """Whether enough is known to give it less than it has."""
        is_long_enough = self.read_in_full and self.known_minutes >= LEAST_MINUTES_TO_LOWER
        return is_long_enough and self.trouble in (None, "throttles") and not self.open_ended

    @cached_property
    def growth(self) -> float:
        """How much the usual rate rose over the week before, or the days before, to the nearest tenth. At least 1.

        A step up is no trend, so only the time since one counts.
        """
        rates = self.rates[self.priced_minutes]
        hours = rates[: len(rates) // 60 * 60].reshape(-1, 60).mean(axis=1)
        apart = 24 * min(7, round(len(hours) / 48))
        if apart < 48:
            return 1
        compared = min(apart, len(hours) - apart)
        before, now = np.median(hours[-apart - compared : -apart]), np.median(hours[-compared:])
        return float(np.clip(round(now / before, 1), 1, MAX_GROWTH)) if before else 1

    @cached_property
    def priced_minutes(self) -> slice:
        """Of weeks, whole hours, so that the next run gives the same price. After a step up, only the time since."""
        has_weeks = self.known_minutes >= LEAST_MINUTES_TO_LOWER
        end = len(self.rates) - (len(self.rates) % 60 if has_weeks else 0)
        since = _since_step_up(self.rates[:end], DAY_MINUTES, STEP_UP_DAYS)
        if has_weeks and not since:  # they tell a step from a nightly job or a month's end
            earlier_peak = max((rates.max() for _, rates in self.earlier), default=0)
            since = _since_step_up(self.rates[:end], 60, STEP_UP_HOURS, earlier_peak)
        return slice(end - since if since else 0, end)

    def minutes_of(self, window: Window) -> slice:
        return slice(*(max(0, (at - self.start) // MINUTE) for at in window))


def _since_step_up(rates: Values, minutes: int, least: int, earlier_peak: float = 0) -> int:
    """The minutes since the newest step up in the means over `minutes`, after which there are `least` means or more."""
    means = rates[len(rates) % minutes :].reshape(-1, minutes).mean(axis=1)
    before = np.maximum.accumulate(np.maximum(means, earlier_peak))[:-least]
    after = np.minimum.accumulate(means[::-1])[::-1][1 : len(before) + 1]
    steps = np.flatnonzero(after > STEP_UP * before)
    return minutes * (len(means) - 1 - int(steps[-1])) if len(steps) else 0


def table_demand(
    setup: LaneSetup, sdk_attempts: int | None, hot_keys: Sequence[tuple[Lane, Window]] = ()
) -> dict[Lane, LaneDemand]:
    """Of each lane whose settings are known, over the same minutes. What `hot_keys` refused is left out."""
    setups = [sibling for sibling in setup.siblings.values() if sibling.today]
    grid = _grid(setup, [series for sibling in setups for series in _consumption(sibling)])
    lanes = {sibling.lane: _consumed(sibling, grid) for sibling in setups}
    # A write is refused at the table, whichever index holds it back, and is then missing from every index.
    groups = [[lane] for lane in lanes if lane.operation == "read"]
    groups.append([lane for lane in lanes if lane.operation == "write"])
    for group in groups:
        lanes |= _with_refused([lanes[lane] for lane in group], grid, hot_keys, sdk_attempts)
    return lanes


def _with_refused(
    group: list[LaneDemand], grid: range, hot_keys: Sequence[tuple[Lane, Window]], sdk_attempts: int | None
) -> dict[Lane, LaneDemand]:
    """Callers are refused on the first of these lanes, and the others miss the same share of their traffic."""
    entrance, *others = group
    if not (events := np.max([_events(demand, grid, hot_keys) for demand in group], axis=0)).any():
        return {}
    wanted = wanted_over_weeks(entrance.rates, events * _request_units(entrance.setup, grid) / 60, sdk_attempts)
    share = np.fmax(1, ratio(wanted, entrance.rates))
    raised = [replace(entrance, rates=wanted), *(replace(other, rates=share * other.rates) for other in others)]
    return {demand.setup.lane: demand for demand in raised}


def in_stretches(setup: LaneSetup, metric: str, statistic: str) -> Iterator[Series]:
    key = metric, statistic, setup.lane.index_name, None
    every = (series for stretch in setup.table.stretches for series in stretch.series)
    return (series for series in every if (series.metric, series.statistic, series.index, series.api) == key)


def _consumption(setup: LaneSetup) -> list[Series]:
    """Coarsest first. Where the weeks were read, nothing that depends on the window is added to them."""
    use = setup.use
    if use and use.five_weeks:
        return use.minutes or [use.five_weeks.within(Window(floor(setup.taken_at - 14 * DAY, HOUR), setup.taken_at))]
    found = [*in_stretches(setup, names.consumed(setup.lane.operation), "Sum")]
    found += [use.hourly, *filter(None, [use.busiest]), *use.minutes] if use else []
    return sorted((series for series in found if not series.unread), key=lambda series: -series.period)


def _grid(setup: LaneSetup, pieces: list[Series]) -> range:
    """It ends with the newest data, so that minutes which are not published yet do not count as idle."""
    created = (setup.table.settings.created or 0) if setup.table.settings else 0
    read_until = min(setup.taken_at, max((series.end for series in pieces), default=setup.taken_at))
    newest = max((series.data_end or 0 for series in pieces if series.period == MINUTE), default=0)
    end = floor(max(newest, read_until - PUBLISHED_WITHIN_SECONDS), MINUTE)
    start = max(min((series.start for series in pieces), default=end), created, end - LONGEST_SECONDS)
    return range(floor(min(start, end - MINUTE), HOUR), end, MINUTE)


def _consumed(setup: LaneSetup, grid: range) -> LaneDemand:
    pieces, use = _consumption(setup), setup.use
    served = _rates([series for series in pieces if series.period == MINUTE], grid)
    fine = np.where(
        np.isnan(served), _rates([series for series in pieces if MINUTE < series.period < HOUR], grid), served
    )
    rates = _filled(fine, _rates([series for series in pieces if series.period >= HOUR], grid))
    known = np.isfinite(rates)
    demand = LaneDemand(setup, grid.start, np.where(known, rates, median(rates) or 0), served, int(known.sum()))
    return _with_earlier_weeks(demand, use.five_weeks, use.earlier) if use and use.five_weeks else demand


def _with_earlier_weeks(demand: LaneDemand, hours: Series, pieces: list[Series]) -> LaneDemand:
    # Traffic that has only just begun, as on a new index, has no history before that.
    idle_minutes = 0 if hours.within(Window(0, demand.start)).total else int((demand.rates > 0).argmax())
    return replace(
        demand,
        known_minutes=max(0, demand.known_minutes - idle_minutes),
        earlier=[
            (piece.start, _rates([piece], range(piece.start, piece.end, MINUTE))) for piece in pieces if piece.values
        ],
        earlier_peak=max(piece.peak_rate for piece in (hours, *pieces)),
    )


def _rates(pieces: list[Series], grid: range) -> Values:
    return lay_out(pieces, grid, 0) / 60


def _filled(fine: Values, hourly: Values) -> Values:
    """The minutes of an hour that were not read share what the others leave of its sum."""
    hours, is_missing = np.arange(0, len(fine), 60), np.isnan(fine)
    left, missing = (np.add.reduceat(values, hours) for values in (hourly - zeroed(fine), is_missing.astype(float)))
    return np.where(is_missing, np.maximum(0, ratio(left, missing)).repeat(60)[: len(fine)], fine)


def _events(demand: LaneDemand, grid: range, hot_keys: Sequence[tuple[Lane, Window]]) -> Values:
    events = zeroed(lay_out(demand.setup.use.throttles if demand.setup.use else (), grid, 0))
    for lane, window in hot_keys:
        if lane == demand.setup.lane or lane.operation == demand.setup.lane.operation == "write":
            events[demand.minutes_of(window)] = 0
    return events


def _request_units(setup: LaneSetup, grid: range) -> Values:
    """A table's own average is read only if it throttled itself. Otherwise that of an index has to do."""
    uses = (use for use in (setup.use, *setup.table.use) if use and use.lane.operation == setup.lane.operation)
    units = lay_out(next((use.request_units for use in uses if use.request_units), ()), grid)
    return np.where(units > 0, units, median(units) or 1)


def wanted_over_weeks(served: Values, refused: Values, sdk_attempts: int | None) -> Values:
    """From the upper part of the range. Rates are in units a second, and `refused` counts every retry."""
    throttled, wanted = (refused > 0) & (served > 0), served + refused / (sdk_attempts or USUAL_ATTEMPTS)
    if throttled.any():
        shown = _worst_minutes(refused, throttled)
        curves, weights = _readings(served[shown], refused[shown], throttled[shown], sdk_attempts)
        evidence = CallerEvidence(served[shown], refused[shown], throttled[shown], throttled[shown], served[shown] > 0)
        scores = np.log(weights) + evidence.level_score(curves, throttled[shown]) + evidence.roughness_score(curves)
        scores += evidence.boundary_scores(curves).sum(axis=1)
        order = np.argsort(np.nan_to_num(curves).max(axis=1), kind="stable")
        running = np.cumsum(np.exp(scores - scores.max())[order])
        reading = order[np.searchsorted(running, UPPER_SHARE * running[-1])]
        curves, _ = _readings(served[throttled], refused[throttled], throttled[throttled], sdk_attempts)
        wanted[throttled] = np.fmax(served[throttled], curves[reading])
    return wanted


def _worst_minutes(refused: Values, throttled: Mask) -> Mask:
    """The runs with most refusals, and the calm minutes beside them. Of a long one, only its two ends."""
    shown, reach = np.zeros(len(refused), dtype=bool), MAX_FITTED_MINUTES // MAX_RUNS // 2
    spans = runs(nearby_peak(throttled.astype(float), AROUND_MINUTES) > 0, 1)
    for span in sorted(spans, key=lambda span: -refused[span].sum())[:MAX_RUNS]:
        shown[span][:reach] = shown[span][-reach:] = True
    return shown


def _readings(served: Values, refused: Values, throttled: Mask, sdk_attempts: int | None) -> tuple[Values, Values]:
    """Callers that hold one level say nothing about the next day, so only those that follow the demand are kept."""
    kept = [kind for kind in readings(served, refused, throttled, sdk_attempts) if kind.kind in ("users", "workers")]
    return np.concatenate([kind.wanted for kind in kept]), np.concatenate([kind.weights for kind in kept])
