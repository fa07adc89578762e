"""The levels of use at which the risk rules in force change their verdict. They decide which minutes are read."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from ddbdiag.config import Config
from ddbdiag.diagnose.judgement import rule_runner
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.engine.rulebook import RuleRunner
from ddbdiag.engine.sandbox import compile_condition
from ddbdiag.model.hidden_peaks import PeakThresholds

SHARES = [percent / 100 for percent in range(201)]
JUST_ABOVE = 0.0099  # so that a threshold between two percentages is rounded down


def peak_thresholds(config: Config, expect: float) -> PeakThresholds:
    """Reaching a limit changes the severity, whatever the rules say."""
    rules = rule_runner(config)
    of_lanes = {1, *_turning_points(rules, "expected_utilization"), *_turning_points(rules, "peak_utilization")}
    of_keys = {1, *_turning_points(rules, "expected_key_utilization")}
    return PeakThresholds(expect, tuple(sorted(of_lanes)), min(of_keys))


def _turning_points(rules: RuleRunner, signal: str) -> Iterator[float]:
    """Each condition on this signal alone is tried at every percentage, so it may be written in any way."""
    for evaluation in rules.evaluate("risk", rules.signals("risk", None)):
        for condition in evaluation.rule.when:
            if set(compile_condition(condition).names) - evaluation.rule.thresholds.keys() == {signal}:
                results = ((share, _holds(evaluation, condition, signal, share)) for share in SHARES)
                yield from (share for (_, before), (share, after) in pairwise(results) if before != after)


def _holds(evaluation: RuleEvaluation, condition: str, signal: str, share: float) -> bool | None:
    evaluation.signals[signal] = share + JUST_ABOVE
    return replace(evaluation).holds(condition)  # a copy, since an evaluation remembers its results
