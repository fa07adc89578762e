"""What to change in the Terraform code, with the values."""

import json
from collections.abc import Iterator

from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.iac.terraform.configuration import within_module
from ddbdiag.iac.terraform.table_edits import INDEX_BLOCK
from ddbdiag.model.changes import Change
from ddbdiag.model.finding import Remedy, Replay
from ddbdiag.plan.concerns import PlanConcern
from ddbdiag.plan.corrections import CorrectedPlan, Correction, correct
from ddbdiag.plan.trial import Trial
from ddbdiag.remedies.sizing_input import rounded_up
from ddbdiag.words import capitalised, listed, number

Step = tuple[str, list[str]]  # in words, and as lines of code


def terraform_fix(concern: PlanConcern, evaluation: RuleEvaluation, headroom: float, no_replay: str) -> Remedy:
    """The rule's first advice gives the words, and a replay with `headroom` the values."""
    steps: list[Step] = []
    replay = None
    if concern.kind == "scaling-lost":
        steps += _recreations(concern)
    elif concern.trial and not concern.breach:
        demand, edits, reset = concern.demand.times(headroom), concern.trial.edits, concern.lane.edit_of("capacity")
        # An index inside its table can be ignored only together with all the others, which would hide real changes.
        if concern.kind == "capacity-reset" and reset and (name := reset.attribute.partition(".")[0]) != INDEX_BLOCK:
            steps.append((f"add {name} to ignore_changes", _code(reset, "lifecycle.ignore_changes", f"[{name}]")))
            edits = [edit for edit in edits if edit != reset]
        today = None if concern.must_carry_all or not concern.today else Trial(concern.lane, demand)
        corrected = correct(Trial(concern.lane, demand, edits), today, rounded_up)
        steps += [_step(concern, correction) for correction in reversed(corrected.corrections)]
        if steps or not corrected.works:
            replay = Replay(no_replay) if no_replay else _replay(corrected, headroom * demand.surge)
    name, advice = next(iter(evaluation.rule.advice.items()), ("change-plan", None))
    title = listed(list(dict.fromkeys(words for words, _ in steps)))
    return Remedy(
        id=name,
        title=capitalised(title) or evaluation.say(advice.title if advice else "Change the plan"),
        when="now",
        detail=evaluation.say(advice.detail) if advice else "",
        terraform=[line for _, lines in steps for line in lines],
        replay=replay,
    )


def _replay(corrected: CorrectedPlan, multiple: float) -> Replay:
    traffic, trial = f"{number(multiple)} times the window's traffic", corrected.trial
    if not corrected.works:
        return Replay(f"Not enough: {traffic} needs more than the quota of {number(trial.settings.quota)}.", False)
    if trial.refused.any():
        return Replay(f"With that change, no more throttles than today on {traffic}.", True)
    if trial.is_worse_than(None):
        return Replay(f"With that change, {traffic} still needs burst credit, as it would today.")
    return Replay(f"With that change, nothing throttles on {traffic}, even without burst credit.", True)


def _step(concern: PlanConcern, correction: Correction) -> Step:
    edit, units = correction.edit, correction.units
    name = edit.attribute.rpartition(".")[2]
    if not edit.address:
        of_schedule = f" of scheduled action {edit.name}" * bool(edit.name)
        return f"raise {name}{of_schedule} to {units} where it is managed, which is outside this plan", []
    old = concern.lane.today.values.get(edit.key)
    if units or (edit.attribute and edit.value is not None and isinstance(old, int)):
        value = json.dumps(units or old)
        return f"set {name} = {value}", _code(edit, edit.attribute, value)
    return f"keep {edit.address} as it is today", []


def _recreations(concern: PlanConcern) -> Iterator[Step]:
    """Terraform makes a lost policy or schedule again only if it is told to replace it with its target."""
    lane = concern.lane
    for edit in lane.edits:
        if edit.undoes == edit.address:
            yield (
                f"take create_before_destroy off {edit.address}",
                _code(edit, "lifecycle.create_before_destroy", "false"),
            )
        elif edit.undoes:
            lines = ["moved {", f"  from = {edit.address}", f"  to   = {edit.undoes}", "}"]
            yield f"add a moved block for {edit.address}", lines
    target = lane.edit_of("scaling-removed")
    if target and any(it.address == target.address and it.setting == "scaling-minimum" for it in lane.edits):
        for edit in lane.standing:
            if edit.setting in ("scaling-target", "schedule") and edit.address not in {it.address for it in lane.edits}:
                lines = _code(edit, "lifecycle.replace_triggered_by", f"[{within_module(target.address)}]")
                yield f"add replace_triggered_by to {edit.address}", lines


def _code(edit: Change, attribute: str, value: str) -> list[str]:
    *blocks, name = attribute.split(".")
    lines = [f"{name} = {value}"]
    for block in reversed(blocks):
        named = [f'name = "{edit.index_name}"'] * (block == INDEX_BLOCK)
        lines = [f"{block} {{", *(f"  {line}" for line in (*named, *lines)), "}"]
    return [f"# {edit.address}", *lines]
