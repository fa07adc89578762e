"""How each rule came out for a finding, in words."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ddbdiag.model.finding import Check, Finding, Incident

_ANSWERS = {True: "yes", False: "no", None: "unknown"}
_OUTCOMES = {"matched": "fits less well", "ruled-out": "ruled out", "cannot-tell": "not checked"}


class CheckView(NamedTuple):
    label: str
    check: Check

    @property
    def name(self) -> str:
        return self.check.noun or f"“{self.check.title}”"

    @property
    def verdict(self) -> str:
        """What stands before the fact that tells a rival from the chosen cause."""
        return f"Not checked: {self.name}" if self.check.outcome == "cannot-tell" else f"Not {self.name}"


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
    return _OUTCOMES[check.outcome]
