"""Which of a plan's changes do the harm, and the values that would not.

Every setting that could help starts generous. One at a time, each gets back the value that the plan leaves it. If the
replay then gets worse, that setting is to blame, and its least value is searched for.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ddbdiag.model.changes import Change
from ddbdiag.model.settings import SCALING_SETTINGS, Setting, SettingValue
from ddbdiag.plan.trial import Trial

MAX_OVER_PEAK = 5  # the lowest scaling target, 20%, asks for five times the traffic

_FLOORS: tuple[Setting, ...] = ("scaling-minimum", "schedule-minimum")
_CEILINGS: tuple[Setting, ...] = ("scaling-maximum", "schedule-maximum", "maximum", "warm", "capacity")
_AMOUNTS = (*_FLOORS, *_CEILINGS)
_Advised = Callable[[Setting, int], int]


class Correction(NamedTuple):
    """`change` is what the plan does, or if not `in_plan`, a setting that it leaves. `units` is None to undo it."""

    change: Change
    in_plan: bool
    units: int | None


class CorrectedPlan(NamedTuple):
    """`works` is false where no value within the quota is enough."""

    corrections: list[Correction]
    trial: Trial
    works: bool


def correct(planned: Trial, baseline: Trial | None, advised: _Advised = lambda _, least: least) -> CorrectedPlan:
    """Make `planned` no worse than `baseline`. `advised` turns a setting's least value into the one to give it."""
    search, corrections = _Search(planned, baseline), list[Correction]()
    for change in search.candidates:
        generous, lowest = search.overrides.pop(change.key), 1
        if change.setting == "scaling-maximum":  # AWS refuses one below the minimum
            lowest = max((found.units or 1 for found in corrections if found.change.setting in _FLOORS), default=1)
        if lowest <= (planned.settings.units(*change.key) or lowest) and not search.trial().is_worse_than(search.goal):
            continue
        units = None
        if change.setting in _AMOUNTS and isinstance(generous.value, int):
            units = search.value_for(change, range(lowest, generous.value), advised)
        search.overrides[change.key] = change._replace(value=units) if units else generous
        corrections.append(Correction(change, change.key in search.in_plan, units))
    return CorrectedPlan(corrections, search.trial(), search.works)


class _Search:
    """`overrides` are the settings that differ from the plan at this point of the search."""

    def __init__(self, planned: Trial, baseline: Trial | None) -> None:
        self._planned, self.in_plan = planned, {change.key for change in planned.changes}
        self.candidates = sorted([*_switches(planned), *_amounts(planned)], key=self._turn)
        self.overrides = {change.key: change._replace(value=self._generous(change)) for change in self.candidates}
        self._best = self.trial()
        self.works = not self._best.is_worse_than(baseline)
        self.goal = baseline if self.works else self._best

    def trial(self, *tried: Change) -> Trial:
        planned, values = self._planned, self.overrides | {change.key: change for change in tried}
        kept = [values.get(change.key, change) for change in planned.changes]
        added = [change for key, change in values.items() if key not in self.in_plan]
        return Trial(planned.lane, planned.demand, [*kept, *added])

    def value_for(self, change: Change, within: range, advised: _Advised) -> int:
        """It does all that the setting can do, so it leans on burst credit only where no value would help."""
        unavoidable = self.trial(change._replace(value=within.stop)).refused_without_credit.sum()

        def suffices(units: int) -> bool:
            tried = self.trial(change._replace(value=units))
            holds = tried.excess.sum() <= self._best.excess.sum() and tried.refused_without_credit.sum() <= unavoidable
            return bool(holds) and not tried.is_worse_than(self.goal)

        least = bisect_left(range(within.stop), True, lo=within.start, key=suffices)
        scaler = self._planned.settings.limits.scaling
        highest = max(least, scaler.maximum) if scaler and change.setting in _FLOORS else within.stop
        return min(advised(change.setting, least), highest)

    def _generous(self, change: Change) -> SettingValue:
        today, settings = self._planned.lane.today, self._planned.settings
        if change.setting not in _AMOUNTS:
            return today.values.get(change.key)
        top = min(settings.quota, math.ceil(MAX_OVER_PEAK * self._planned.demand.peak))
        return max(1, top, today.units(*change.key) or 0, settings.units(*change.key) or 0)

    def _turn(self, change: Change) -> tuple[bool, bool, bool]:
        """Whatever goes first is the least likely to be blamed, since all after it are still generous.

        So what the plan leaves alone goes first. A generous floor would hide every other fault, so floors go next.
        """
        return change.key in self.in_plan, change.setting not in _FLOORS, change.setting in _CEILINGS


def _switches(planned: Trial) -> Iterator[Change]:
    """The changes to auto scaling that can only be undone, since they have no least value."""
    for key, change in {change.key: change for change in planned.changes}.items():
        if change.setting in SCALING_SETTINGS and change.setting not in _AMOUNTS:
            today = planned.lane.today.values.get(key) or None
            is_added = change.setting in ("scaling-target", "schedule") and not today
            if not is_added and (change.value or None) != today:
                yield change


def _amounts(planned: Trial) -> Iterator[Change]:
    """The limits in force, whether the plan changes them or not."""
    lane, settings = planned.lane, planned.settings
    changes = {change.key: change for change in planned.changes}
    keys: list[tuple[Setting, str]] = []
    if settings.on_demand:
        keys += [("maximum", ""), ("warm", "")]
    elif ("capacity", "") in changes or not settings.limits.scaling:
        keys += [("capacity", "")]
    if settings.limits.scaling:
        keys += [("scaling-minimum", ""), ("scaling-maximum", "")]
        keys += [(bound, name) for name in settings.schedules for bound in ("schedule-minimum", "schedule-maximum")]
    for key in keys:
        if key[0] in ("capacity", "warm") or settings.units(*key) or lane.today.units(*key):
            yield changes.get(key) or lane.as_it_stands(*key)
