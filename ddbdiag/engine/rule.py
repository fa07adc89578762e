"""The format of a rule file."""

from typing import Literal

from msgspec import Struct

from ddbdiag.model.finding import Severity

RuleKind = Literal["cause", "factor", "risk", "plan"]


FALLBACK = "unexplained"  # the cause for when no other fits


class Threshold(Struct):
    value: float
    reason: str


class Advice(Struct):
    """A remedy in words, offered where `only_if` holds. Where `first_if` holds too, it comes before all others."""

    title: str
    detail: str
    when: Literal["now", "lasting"] = "lasting"
    only_if: list[str] = []
    first_if: list[str] = []
    is_question: bool = False


class Doubt(Struct):
    """Where `when` holds, another cause fits too; `check` says how to tell them apart. `rival` is that cause's id."""

    when: list[str]
    check: str
    rival: str = ""


class Example(Struct):
    name: str
    matches: bool
    signals: dict[str, bool | float | str]


class Rule(Struct, kw_only=True):
    """`when` and `only_if` hold Jinja expressions, and the prose holds Jinja templates, over signals and thresholds."""

    kind: RuleKind = "cause"
    title: str
    title_if_reached: str = ""
    noun: str = ""
    mode: Literal["provisioned", "on-demand"] | None = None
    priority: int = 0
    severity: Severity = "warning"
    when: list[str]
    why_this: list[str] = []
    why_not: list[str] = []
    rivals: list[str] = []
    to_confirm: str = ""
    headline: list[str]
    lead: list[str] = []
    explanation: str
    avoid: str = ""
    evidence: list[str] = []
    saving: str = ""
    no_replay: str = ""
    remedies: list[str] = []
    remedies_of_cause: bool = False
    advice: dict[str, Advice] = {}
    doubts: list[Doubt] = []
    thresholds: dict[str, Threshold] = {}
    examples: list[Example] = []

    def conditions(self) -> dict[str, list[str]]:
        """Every expression, by the key that holds it."""
        return (
            {"when": self.when, "saving": [self.saving] if self.saving else []}
            | {f"advice.{name}.only_if": advice.only_if for name, advice in self.advice.items()}
            | {f"advice.{name}.first_if": advice.first_if for name, advice in self.advice.items()}
            | {"doubts.when": [condition for doubt in self.doubts for condition in doubt.when]}
        )

    def prose(self) -> dict[str, list[str]]:
        """Every template, by the key that holds it."""
        return (
            {"headline": self.headline, "lead": self.lead, "evidence": self.evidence, "why_not": self.why_not}
            | {"explanation": [self.explanation], "avoid": [self.avoid], "to_confirm": [self.to_confirm]}
            | {f"advice.{name}": [advice.title, advice.detail] for name, advice in self.advice.items()}
            | {"why_this": self.why_this, "doubts.check": [doubt.check for doubt in self.doubts]}
        )
