"""Keeping what a plan marks as sensitive out of an audit. It is judged like any other value."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from msgspec import Struct, structs

from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.model.diagnosis import Audit
from ddbdiag.model.finding import Risk
from ddbdiag.signals.catalogue import SignalValues

MASK = "(sensitive value)"

_SHOW_A_SETTING = (
    *("planned_value", "ceiling", "ready", "lowest_capacity", "planned_utilization", "utilization_today"),
    *("warm_today", "scaling_minimum", "scaling_maximum", "scaling_target"),
)
_NEVER_A_NAME = {"operation", "severity", "verdict", "cause", "kind", "role", "outcome", "when", "mode", "rule", "id"}


def without_setting_signals(evaluation: RuleEvaluation, facts: object) -> RuleEvaluation:
    """Its sentences then fall back on those that show no setting."""
    signals = SignalValues(evaluation.signals.catalogue, facts)
    signals.update(dict.fromkeys(_SHOW_A_SETTING))
    return replace(evaluation, signals=signals)


def without_settings(risk: Risk) -> Risk:
    """A share of the limit would give the value away too."""
    effect = risk.plan and structs.replace(risk.plan, today=MASK, planned=MASK)
    hidden = dict.fromkeys(("peak_utilization", "expected_utilization", "mode"))
    return structs.replace(risk, plan=effect, checks=[], settings={}, **hidden)


def without_names(audit: Audit, names: Collection[str]) -> Audit:
    """A name that is only part of a longer one, as in an address, is no use of it."""
    if not names:
        return audit
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.-])(?:{choices})(?![\w-]|\.\w)")

    def masked(value: Any) -> Any:
        if isinstance(value, str):
            return pattern.sub(MASK, value)
        if isinstance(value, list):
            return [masked(item) for item in value]
        if isinstance(value, dict):
            return {key: masked(item) for key, item in value.items()}
        if isinstance(value, Struct):
            fields = (name for name in value.__struct_fields__ if name not in _NEVER_A_NAME)
            return structs.replace(value, **{name: masked(getattr(value, name)) for name in fields})
        return value

    result: Audit = masked(audit)
    return result
