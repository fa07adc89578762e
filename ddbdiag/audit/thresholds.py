"""The levels of use at which the risk rules in force change their verdict. They decide which minutes are read."""

from dataclasses import replace
from itertools import pairwise

from ddbdiag.config import Config
from ddbdiag.diagnose.judgement import rule_runner
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.engine.rulebook import RuleRunner
from ddbdiag.engine.sandbox import compile_condition
from ddbdiag.model.hidden_peaks import PeakThresholds

OF_LANES = {"expected_utilization", "peak_utilization"}
SHARES = [percent / 100 for percent in range(201)]
JUST_ABOVE = 0.0099  # so that a threshold between two percentages is rounded down


def peak_thresholds(config: Config, expect: float) -> PeakThresholds:
    """Reaching a limit changes the severity, whatever the rules say."""
    rules = rule_runner(config)
    of_index_writes = _turning_points(rules, OF_LANES, on_index=True, operation="write")
    others = (False, "read"), (False, "write"), (True, "read")
    common = {1.0}.union(*(_turning_points(rules, OF_LANES, on_index=on, operation=way) for on, way in others))
    of_keys = {1, *_turning_points(rules, {"expected_key_utilization"})}
    return PeakThresholds(expect, tuple(sorted(common)), min(of_keys), tuple(sorted(of_index_writes - common)))


def _turning_points(rules: RuleRunner, signals: set[str], **known: bool | str) -> set[float]:
    """Each condition on one of these signals alone is tried at every percentage, so it may be written in any way."""
    points = set[float]()
    for evaluation in rules.evaluate("risk", rules.signals("risk", None)):
        evaluation.signals.update(known)
        rule = evaluation.rule
        uses = {condition: set(compile_condition(condition).names) - rule.thresholds.keys() for condition in rule.when}
        if all(replace(evaluation).holds(condition) for condition, names in uses.items() if names <= known.keys()):
            for condition, names in uses.items():
                if len(names) == 1 and names <= signals:
                    results = ((share, _holds(evaluation, condition, min(names), share)) for share in SHARES)
                    points |= {share for (_, before), (share, after) in pairwise(results) if before != after}
    return points


def _holds(evaluation: RuleEvaluation, condition: str, signal: str, share: float) -> bool | None:
    evaluation.signals[signal] = share + JUST_ABOVE
    return replace(evaluation).holds(condition)  # a copy, since an evaluation remembers its results
