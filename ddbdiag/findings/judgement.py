"""Which cause an episode has, how sure that is, and how much harm it did."""

from dataclasses import dataclass
from functools import cached_property

from ddbdiag.analysis.demand import DemandEstimate
from ddbdiag.analysis.phase_facts import PhaseFacts
from ddbdiag.config import SeverityLevels
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.engine.rulebook import FALLBACK, SIGNALS, Rulebook
from ddbdiag.model.diagnosis import Check, Confidence, Severity
from ddbdiag.signals.catalogue import SignalValues
from ddbdiag.words import listed


@dataclass(eq=False)
class PhaseJudgement:
    """The rules, held against one phase."""

    facts: PhaseFacts
    rulebook: Rulebook

    @cached_property
    def signals(self) -> SignalValues:
        return SignalValues(SIGNALS["cause"], self.facts)

    @cached_property
    def causes(self) -> list[RuleEvaluation]:
        return self.rulebook.evaluations("cause", self.signals)

    @cached_property
    def cause(self) -> RuleEvaluation:
        return next(evaluation for evaluation in self.causes if evaluation.matched)

    @cached_property
    def factors(self) -> list[RuleEvaluation]:
        return [evaluation for evaluation in self.rulebook.evaluations("factor", self.signals) if evaluation.matched]

    @cached_property
    def doubt(self) -> str | None:
        cause = self.cause
        doubts = [cause.say(doubt.check) for doubt in cause.rule.doubts if cause.all_hold(doubt.when)]
        if open_ones := [
            evaluation for evaluation in self.causes[: self.causes.index(cause)] if evaluation.cannot_tell
        ]:
            titles = listed([evaluation.id for evaluation in open_ones], "or")
            doubts.append(f"It could also be {titles}. What would settle it: {open_ones[0].check().summary}")
        return next(filter(None, doubts), None)

    def checks(self) -> list[Check]:
        checks = [evaluation.check() for evaluation in self.causes if evaluation.id != FALLBACK]
        for check in checks:
            if check.outcome == "matched" and check.rule != self.cause.id:
                check.outcome, check.summary = "ruled-out", f"{self.cause.id} fits too, and is more particular."
        return checks + [factor.check() for factor in self.factors]

    @property
    def assumed_setting(self) -> bool:
        lane, limit = self.facts.lane, self.facts.phase.limit
        return (limit == "provisioned" and lane.provisioned.assumed) or (limit == "maximum" and lane.maximum.assumed)

    @property
    def confidence(self) -> Confidence:
        if self.cause.id == FALLBACK:
            return "possible"
        weaknesses = (not self.facts.phase.named) + bool(self.doubt) + (self.signals["resolution"] != 1)
        return ("confirmed", "likely", "possible")[min(weaknesses, 2)]


def severity_of(demand: DemandEstimate, levels: SeverityLevels) -> Severity:
    """Without consumption there is no share, and the count of events decides alone."""

    def reached(least_share: float, least_events: int) -> bool:
        return any(
            events >= least_events and (share is None or share >= least_share)
            for share, events in demand.five_minute_harm
        )

    if reached(levels.critical_share, levels.critical_events):
        return "critical"
    return "warning" if reached(levels.warning_share, levels.warning_events) else "info"
