"""Which of a plan's edits do the harm, and the values that would not.

Every setting that could help starts generous. One at a time, each gets back the value that the plan leaves it. If the
replay then gets worse, that setting is to blame, and its least value is searched for.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ddbdiag.iac.terraform.scaling_edits import BOUNDS
from ddbdiag.iac.terraform.table_edits import LIMITS
from ddbdiag.model.changes import Change
from ddbdiag.model.settings import Setting, SettingValue
from ddbdiag.plan.lane_settings import SCALING_SETTINGS
from ddbdiag.plan.trial import Trial

MAX_OVER_PEAK = 5  # the lowest scaling target, 20%, asks for five times the traffic

_FLOORS: tuple[Setting, ...] = ("scaling-minimum", "schedule-minimum")
_CEILINGS: tuple[Setting, ...] = ("scaling-maximum", "schedule-maximum", "maximum", "warm", "capacity")


class Correction(NamedTuple):
    """`edit` is what the plan does, or if not `in_plan`, a setting that it leaves. `units` is None to undo it."""

    edit: Change
    in_plan: bool
    units: int | None


class CorrectedPlan(NamedTuple):
    """`works` is false where no value within the quota is enough."""

    corrections: list[Correction]
    trial: Trial
    works: bool


def correct(planned: Trial, baseline: Trial | None, rounded: Callable[[int], int] = int) -> CorrectedPlan:
    """Make `planned` no worse than `baseline`. Each value that is found goes through `rounded`."""
    lane, in_plan = planned.lane, {edit.key: edit for edit in planned.edits}
    top = max(1, min(planned.settings.quota, math.ceil(MAX_OVER_PEAK * planned.demand.peak)))
    knobs = sorted(_knobs(planned), key=lambda edit: _turn(edit, edit.key in in_plan))

    def generous(edit: Change) -> SettingValue:
        if edit.setting not in (*_FLOORS, *_CEILINGS):
            return lane.today.values.get(edit.key)
        return max(top, lane.today.units(*edit.key) or 0, planned.settings.units(*edit.key) or 0)

    def trial(*changed: Change) -> Trial:
        values = overrides | {edit.key: edit for edit in changed}
        added = [edit for key, edit in values.items() if key not in in_plan]
        return Trial(lane, planned.demand, [*(values.get(edit.key, edit) for edit in planned.edits), *added])

    overrides = {edit.key: edit._replace(value=generous(edit)) for edit in knobs}
    best = trial()
    works = not best.is_worse_than(baseline)
    goal = baseline if works else best

    def least_value(edit: Change, lowest: int, most: int) -> int:
        """It does all that the setting can do, so it leans on burst credit only where no value would help."""
        unavoidable = trial(edit._replace(value=most)).refused_without_credit.sum()

        def suffices(units: int) -> bool:
            tried = trial(edit._replace(value=units))
            holds = tried.excess.sum() <= best.excess.sum() and tried.refused_without_credit.sum() <= unavoidable
            return bool(holds) and not tried.is_worse_than(goal)

        return bisect_left(range(most), True, lo=lowest, key=suffices)

    corrections: list[Correction] = []
    for edit in knobs:
        kept, lowest = overrides.pop(edit.key), 1
        if edit.setting == "scaling-maximum":  # AWS refuses one below the minimum
            lowest = max((it.units or 1 for it in corrections if it.edit.setting in _FLOORS), default=1)
        if lowest <= (planned.settings.units(*edit.key) or lowest) and not trial().is_worse_than(goal):
            continue
        units = None
        if edit.setting in (*_FLOORS, *_CEILINGS) and isinstance(most := kept.value, int):
            least, scaler = least_value(edit, lowest, most), planned.settings.limits.scaling
            units = min(rounded(least), max(least, scaler.maximum) if scaler and edit.setting in _FLOORS else most)
        overrides[edit.key] = edit._replace(value=units) if units else kept
        corrections.append(Correction(edit, edit.key in in_plan, units))
    return CorrectedPlan(corrections, trial(), works)


def _turn(edit: Change, in_plan: bool) -> tuple[bool, int]:
    """Whatever goes first is the least likely to be blamed, since all after it are still generous.

    So what the plan leaves alone goes first. A generous floor would hide every other fault, so floors go next.
    """
    return in_plan, 0 if edit.setting in _FLOORS else 2 if edit.setting in _CEILINGS else 1


def _knobs(planned: Trial) -> Iterator[Change]:
    today, settings = planned.lane.today, planned.settings
    edits = {edit.key: edit for edit in planned.edits}
    for key, edit in edits.items():
        if edit.setting in SCALING_SETTINGS and edit.setting not in (*_FLOORS, *_CEILINGS):
            is_added = edit.setting in ("scaling-target", "schedule") and not today.values.get(key)
            if not is_added and (edit.value or None) != (today.values.get(key) or None):
                yield edit
    keys: list[tuple[Setting, str]] = [("maximum", ""), ("warm", "")]
    if not settings.on_demand:
        keys = [("capacity", "")] * (("capacity", "") in edits or not settings.limits.scaling)
    if settings.limits.scaling:
        keys += [("scaling-minimum", ""), ("scaling-maximum", "")]
        keys += [(bound, name) for name in settings.timetables for bound in ("schedule-minimum", "schedule-maximum")]
    for key in keys:
        if key[0] in ("capacity", "warm") or settings.units(*key) or today.units(*key):
            yield edits.get(key) or _as_it_stands(planned, key, planned.lane.standing)


def _as_it_stands(planned: Trial, key: tuple[Setting, str], standing: Sequence[Change]) -> Change:
    """Without an address where this plan does not manage the setting."""
    lane, (setting, name) = planned.lane.setup.lane, key
    unmanaged = Change("", setting, None, *lane, name, (LIMITS | BOUNDS)[setting].format(lane.operation))
    return next((edit for edit in reversed(standing) if edit.key == key), unmanaged)
