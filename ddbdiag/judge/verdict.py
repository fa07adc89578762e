"""Which cause an episode has, how sure that is, and how much harm it did."""

from dataclasses import dataclass
from functools import cached_property

from ddbdiag.analysis.case import Case
from ddbdiag.analysis.demand import DemandEstimate
from ddbdiag.analysis.engine import Trial
from ddbdiag.analysis.rulebook import FALLBACK, SIGNALS, Rulebook
from ddbdiag.analysis.signals import Readings
from ddbdiag.config import SeverityLevels
from ddbdiag.diagnosis import Check, Confidence, Severity
from ddbdiag.words import listed


@dataclass(eq=False)
class Verdict:
    """The rules, held against one phase."""

    case: Case
    rulebook: Rulebook

    @cached_property
    def readings(self) -> Readings:
        return Readings(SIGNALS["cause"], self.case)

    @cached_property
    def causes(self) -> list[Trial]:
        return self.rulebook.trials("cause", self.readings)

    @cached_property
    def cause(self) -> Trial:
        return next(trial for trial in self.causes if trial.matched)

    @cached_property
    def factors(self) -> list[Trial]:
        return [trial for trial in self.rulebook.trials("factor", self.readings) if trial.matched]

    @cached_property
    def doubt(self) -> str | None:
        cause = self.cause
        doubts = [cause.say(doubt.check) for doubt in cause.rule.doubts if cause.all_hold(doubt.when)]
        if open_ones := [trial for trial in self.causes[: self.causes.index(cause)] if trial.cannot_tell]:
            titles = listed([trial.id for trial in open_ones], "or")
            doubts.append(f"It could also be {titles}. What would settle it: {open_ones[0].check().summary}")
        return next(filter(None, doubts), None)

    def checks(self) -> list[Check]:
        checks = [trial.check() for trial in self.causes if trial.id != FALLBACK]
        for check in checks:
            if check.outcome == "matched" and check.rule != self.cause.id:
                check.outcome, check.summary = "ruled-out", f"{self.cause.id} fits too, and is more particular."
        return checks + [factor.check() for factor in self.factors]

    @property
    def assumed_setting(self) -> bool:
        lane, limit = self.case.lane, self.case.phase.limit
        return (limit == "provisioned" and lane.provisioned.assumed) or (limit == "maximum" and lane.maximum.assumed)

    @property
    def confidence(self) -> Confidence:
        if self.cause.id == FALLBACK:
            return "possible"
        weaknesses = (not self.case.phase.named) + bool(self.doubt) + (self.readings["resolution"] != 1)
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
