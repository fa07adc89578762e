"""How each rule came out for a finding, in words."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ddbdiag.model.finding import Check, Finding, Incident

_ANSWERS = {True: "yes", False: "no", None: "unknown"}


class CheckView(NamedTuple):
    label: str
    check: Check


def conditions_of(check: Check) -> str:
    """One line for each: whether it held, its expression and the values seen."""
    return "\n".join(f"{_ANSWERS[line.holds]}: {line.text}  ({line.seen})" for line in check.conditions)


def check_views(finding: Finding) -> list[CheckView]:
    return [CheckView(_label(check, finding), check) for check in finding.checks]


def tally(checks: Sequence[CheckView]) -> str:
    return ", ".join(f"{label}: {count}" for label, count in Counter(view.label for view in checks).items())


def _label(check: Check, finding: Finding) -> str:
    if check.rule == finding.cause:
        return "chosen"
    if isinstance(finding, Incident) and check.rule in finding.factors:
        return "contributes"
    # A report saved by an earlier version calls a rule ruled out where another merely took precedence.
    if check.outcome == "matched" or (check.conditions and all(line.holds for line in check.conditions)):
        return "also fits"
    return check.outcome.replace("-", " ")
