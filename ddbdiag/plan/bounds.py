"""Auto scaling's minimum and maximum in each minute of a replay, as the deploy and the schedules move them."""

from collections.abc import Collection, Iterator

import numpy as np

from ddbdiag.analysis.arrays import Values
from ddbdiag.dynamodb.replay import Autoscaler
from ddbdiag.dynamodb.schedules import LONGEST_CYCLE
from ddbdiag.model.settings import Setting
from ddbdiag.plan.demand import MinuteDemand
from ddbdiag.plan.lane_settings import LaneSettings
from ddbdiag.window import DAY, HOUR, MINUTE, Window

_Event = tuple[int, int | None, int | None]  # a time, and the minimum and the maximum that it sets
_Keys = Collection[tuple[Setting, str]]


def scaling_bounds(settings: LaneSettings, changed: _Keys, demand: MinuteDemand, now: int) -> Values:
    """As two rows."""
    scaler, count = settings.limits.scaling, len(demand.rates)
    assert scaler
    bounds = np.full((2, count), [[scaler.minimum], [scaler.maximum]], float)
    events = [*_registration(scaler, changed, demand), *_scheduled(settings, scaler, changed, demand, now)]
    for at, *units in [*_left_behind(settings, demand, now), *sorted(events, key=lambda event: event[0])]:
        for side, value in zip(bounds, units, strict=True):
            if value:
                side[max(0, (at - demand.start) // MINUTE) :] = value
    # AWS accepts any maximum and stops at the quota, which is at least what the lane has already served.
    bounds.clip(max=max(settings.quota, settings.least_warm), out=bounds)
    return bounds


def _set_by(settings: LaneSettings, name: str) -> tuple[int | None, int | None]:
    return settings.units("schedule-minimum", name), settings.units("schedule-maximum", name)


def _left_behind(settings: LaneSettings, demand: MinuteDemand, now: int) -> Iterator[_Event]:
    """The bounds of an action that has fired for the last time stay in force until something else moves them."""
    since_deploy = Window(now, demand.comes_at or now)
    firings = ((action.last_firing(since_deploy), name) for name, action in settings.schedules.items())
    for _, name in sorted((at, name) for at, name in firings if at):
        yield demand.start, *_set_by(settings, name)


def _registration(scaler: Autoscaler, changed: _Keys, demand: MinuteDemand) -> Iterator[_Event]:
    """Registering a target takes back whatever a schedule has set."""
    if not demand.comes_at:
        minimum = scaler.minimum if ("scaling-minimum", "") in changed else None
        yield demand.busiest_time, minimum, scaler.maximum if ("scaling-maximum", "") in changed else None


def _scheduled(
    settings: LaneSettings, scaler: Autoscaler, changed: _Keys, demand: MinuteDemand, now: int
) -> Iterator[_Event]:
    for name, action in settings.schedules.items():
        minimum, maximum = _set_by(settings, name)
        if action.runs_at(demand.comes_at or now):
            firings = action.firings(Window(demand.start - LONGEST_CYCLE, demand.window.end))
            yield from ((at, minimum, maximum) for at in firings)
            if ("schedule", name) in changed and min(firings, default=demand.start + 1) > demand.start:
                # It fires so rarely that its day may be any, so what it lowers is low throughout.
                lowered = _if_below(minimum, scaler.minimum), _if_below(maximum, scaler.maximum)
                yield from ((at, *lowered) for at in (demand.start - LONGEST_CYCLE, demand.busiest_time))
        elif not action.repeats and demand.comes_at in action.turning_points:
            # It may undo what a daily schedule has just set, so it fires at its own time on the busiest day.
            busiest_end = demand.busiest_time + HOUR
            yield busiest_end - (busiest_end - (action.last_moment or 0)) % DAY, minimum, maximum


def _if_below(units: int | None, bound: int) -> int | None:
    return units if units and units < bound else None
