"""What to change in the code, with the values. The plan's front end puts each step in its tool's terms."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

from ddbdiag.analysis.long_demand import LaneDemand
from ddbdiag.dynamodb.limits import NEW_TABLE_WARM_UNITS, OPERATIONS, Operation
from ddbdiag.dynamodb.units import rounded_up
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.model.changes import Change, Sides, Step
from ddbdiag.model.finding import Remedy, Replay
from ddbdiag.model.place import Lane
from ddbdiag.model.settings import Setting
from ddbdiag.plan.concerns import PlanConcern
from ddbdiag.plan.corrections import CorrectedPlan, Correction, correct
from ddbdiag.plan.planned_lane import PlannedLane
from ddbdiag.plan.trial import Trial
from ddbdiag.remedies.lane_search import LaneSearch
from ddbdiag.words import capitalised, listed, number


def code_fix(concern: PlanConcern, evaluation: RuleEvaluation, headroom: float, no_replay: str) -> Remedy:
    """The rule's first advice gives the words, and the search the values, which a replay with `headroom` checks."""
    steps, replay = list(concern.tool_advice.steps), None
    if concern.trial and not concern.named:
        corrected = _corrected(concern, concern.trial, headroom)
        steps += _steps(concern.lane, corrected.corrections[::-1])
        if steps or not corrected.works:
            replay = Replay(no_replay) if no_replay else _replay(corrected, headroom * concern.demand.surge)
    name, advice = next(iter(evaluation.rule.advice.items()), ("change-plan", None))
    title = listed(list(dict.fromkeys(step.words for step in steps)))
    return Remedy(
        id=name,
        title=capitalised(title) or evaluation.say(advice.title if advice else "Change the plan"),
        when="now",
        detail=evaluation.say(advice.detail) if advice else "",
        replay=replay,
        **({} if concern.lane.of_table.sensitive else _code(steps)),
    )


def _corrected(concern: PlanConcern, planned: Trial, headroom: float) -> CorrectedPlan:
    demand = concern.demand.times(headroom)
    changes = [change for change in planned.changes if change not in concern.tool_advice.cancels]
    today = None if concern.must_carry_all or not concern.today else Trial(concern.lane, demand)
    return correct(Trial(concern.lane, demand, changes), today, partial(_advised, concern, headroom))


def _advised(concern: PlanConcern, headroom: float, setting: Setting, least: int) -> int:
    """The search's value, as an audit would give it. A minimum depends on the plan's own schedules, so it has none."""
    demand, scaler = concern.demand, concern.lane.planned.limits.scaling
    search = LaneSearch(LaneDemand(concern.lane.source, demand.start, demand.rates, demand.rates, 0), {}, headroom)
    units, today = rounded_up(least), concern.lane.today.units(setting) or 0
    if setting in ("capacity", "warm"):
        units = max(units, search.need)
    elif setting in ("maximum", "scaling-maximum", "schedule-maximum"):
        units = max(units, search.new_ceiling((scaler and scaler.target) or 100))
    return min(units, today) if today >= least else units  # a cut is never answered with a raise that is not needed


def _code(steps: list[Step]) -> dict[str, Any]:
    code = defaultdict[str, list[str]](list)
    for step in steps:
        for field, lines in step.code.items():
            code[field] += lines
    return code


def _replay(corrected: CorrectedPlan, multiple: float) -> Replay:
    traffic, trial = f"{number(multiple)} times the window's traffic", corrected.trial
    if not corrected.works:
        return Replay(f"Not enough: {traffic} needs more than the quota of {number(trial.settings.quota)}.", False)
    if trial.refused.any():
        return Replay(f"With that change, no more throttles than today on {traffic}.", True)
    if trial.is_worse_than(None):
        return Replay(f"With that change, {traffic} still needs burst credit, as it would today.")
    return Replay(f"With that change, nothing throttles on {traffic}, even without burst credit.", True)


def _steps(lane: PlannedLane, corrections: list[Correction]) -> list[Step]:
    steps = [_step(lane, correction) for correction in corrections]
    edits = dict(step for step in steps if not isinstance(step, Step))
    return [*([lane.front_end.correction(edits)] if edits else []), *(step for step in steps if isinstance(step, Step))]


def _step(lane: PlannedLane, correction: Correction) -> Step | tuple[Change, Sides]:
    change, value = correction.change, correction.units
    name, old = change.attribute.rpartition(".")[2], lane.today.values.get(change.key)
    if lane.of_table.sensitive and value in (None, *lane.today.values.values(), *lane.planned.values.values()):
        return Step(f"raise {name}" if value else f"keep {change.address} as it is today")
    if not change.address:
        of_schedule = f" of scheduled action {change.name}" if change.name else ""
        return Step(f"raise {name}{of_schedule} to {value} where it is managed, which is outside this plan")
    if not value and change.attribute and change.value is not None and isinstance(old, int):
        value = old
    if value is None:
        return Step(f"keep {change.address} as it is today")
    others = {operation: _planned_units(lane, change, operation) for operation in OPERATIONS}
    if change.setting == "warm":
        value = max(value, others[lane.setup.lane.operation] or 0)
    return change._replace(value=value), others


def _planned_units(lane: PlannedLane, change: Change, operation: Operation) -> int | None:
    """The setting's value in one direction. Warm throughput is never below today's, since AWS cannot lower it."""
    key = Lane(change.index_name, operation)
    setup = lane.setup.siblings.get(key) or replace(lane.setup, lane=key)
    units = replace(lane, setup=setup).planned.units(*change.key)
    if change.setting != "warm":
        return units
    return max(units or 0, setup.today.warm if setup.today else NEW_TABLE_WARM_UNITS[operation])
