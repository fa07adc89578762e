"""Which cause each episode has, and how sure that is."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from ddbdiag.analysis.arrays import zeroed
from ddbdiag.analysis.demand import estimate_demand
from ddbdiag.analysis.incidents import Episode, find_episodes, split_into_phases
from ddbdiag.analysis.phase_facts import LEAD_UP_MINUTES, PhaseFacts
from ddbdiag.analysis.recurrence import Repetition, find_repetition
from ddbdiag.config import Config
from ddbdiag.diagnose.charts import AFTER_MINUTES
from ddbdiag.diagnose.hot_keys import insights_change
from ddbdiag.diagnose.sizing_input import sizing_input_of
from ddbdiag.engine import rulebook
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.engine.rule import FALLBACK
from ddbdiag.engine.rulebook import RuleRunner
from ddbdiag.model.finding import Check, Confidence
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Observed, Snapshot, Table
from ddbdiag.outcome.severity import incident_severity
from ddbdiag.remedies.ranking import REMEDY_NAMES
from ddbdiag.remedies.sizing_input import SizingInput
from ddbdiag.signals.catalogue import SignalValues
from ddbdiag.words import listed, uncapitalised

MAX_REPLAY_MINUTES = 360
MAX_RIVALS = 3
COARSEST_SIZED_MINUTES = 60
TOO_COARSE = "Not replayed or sized: only sums over more than an hour could be had."


def rule_runner(config: Config) -> RuleRunner:
    return RuleRunner(rulebook.load(config, REMEDY_NAMES))


@dataclass(eq=False)
class PhaseJudgement:
    """The rules, held against one phase."""

    facts: PhaseFacts
    rules: RuleRunner

    @cached_property
    def signals(self) -> SignalValues:
        return self.rules.signals("cause", self.facts)

    @cached_property
    def causes(self) -> list[RuleEvaluation]:
        return self.rules.evaluate("cause", self.signals)

    @cached_property
    def cause(self) -> RuleEvaluation:
        return next(evaluation for evaluation in self.causes if evaluation.matched)

    @cached_property
    def factors(self) -> list[RuleEvaluation]:
        return [evaluation for evaluation in self.rules.evaluate("factor", self.signals) if evaluation.matched]

    @cached_property
    def doubt(self) -> str | None:
        cause = self.cause
        doubts = [cause.say(doubt.check) for doubt in cause.rule.doubts if cause.all_hold(doubt.when)]
        if titles := [uncapitalised(rival.rule.title) for rival in self._open]:
            doubts.append(f"Another cause may fit: {listed(titles, 'or')}. {self._open[0].what_is_missing()}")
        return next(filter(None, doubts), None)

    @property
    def _open(self) -> list[RuleEvaluation]:
        """The causes that would win, if only the data could tell."""
        return [rival for rival in self.causes[: self.causes.index(self.cause)] if rival.cannot_tell]

    def checks(self) -> list[Check]:
        """The rivals come first."""
        cause, checks = self.cause, {it.id: it.check() for it in self.causes if it.id != FALLBACK}
        outranked = [check for check in checks.values() if check.outcome == "matched" and check.rule != cause.id]
        for check in outranked:
            check.summary = (
                f"The metrics would allow this, but a closer look shows more: {uncapitalised(cause.rule.title)}."
            )
        closest = [*(it.id for it in self._open[:1]), *(cause.rule.rivals or (check.rule for check in outranked))]
        rivals = [checks.pop(name) for name in [it for it in dict.fromkeys(closest) if it in checks][:MAX_RIVALS]]
        for check in rivals:
            check.rival = True
        return [*rivals, *checks.values(), *(factor.check() for factor in self.factors)]

    @property
    def assumed_setting(self) -> bool:
        timeline, limit = self.facts.lane.timeline, self.facts.phase.limit
        return (limit == "provisioned" and timeline.capacity_assumed) or (
            limit == "maximum" and timeline.maximum_assumed
        )

    @property
    def confidence(self) -> Confidence:
        if self.cause.id == FALLBACK:
            return "possible"
        weaknesses = (not self.facts.phase.named) + bool(self.doubt) + (self.signals["resolution"] != 1)
        return ("confirmed", "likely", "possible")[min(weaknesses, 2)]


class JudgedEpisode:
    """`lead` is the phase that gives the episode its cause. `seen_whole` is false if a gap could hide part of it.

    `loss` is the estimate that says what was left undone: of the one partition, where only that was full.
    """

    def __init__(
        self, episode: Episode, repetition: Repetition, rules: RuleRunner, config: Config, seen_whole: bool
    ) -> None:
        self.repetition, self.config, self.seen_whole = repetition, config, seen_whole
        self.demand = estimate_demand(episode, config.sdk_attempts)
        self.episode, self.mix = self.demand.episode, self.demand.mix
        self.phases = [
            PhaseJudgement(PhaseFacts(phase, self.mix, self.demand, repetition, config.sdk_attempts), rules)
            for phase in split_into_phases(self.episode)
        ]
        self.lead = self.phases[0]
        in_one_partition = self.lead.facts.phase.limit == "key-range" and self.lead.cause.rule.no_replay
        self.loss = self.lead.facts.partition_demand if in_one_partition else self.demand
        self.severity = incident_severity(self.episode, self.loss.harms, config.severity)
        too_coarse = episode.resolution > COARSEST_SIZED_MINUTES
        self.no_replay = self.lead.cause.rule.no_replay or (TOO_COARSE if too_coarse else "")
        self.peaks = None if self.no_replay else self.lead.facts.peaks

    @property
    def rules_in_play(self) -> list[RuleEvaluation]:
        return [self.lead.cause, *self.lead.factors]

    @cached_property
    def replayed(self) -> slice:
        """The lead-up and the episode; of a long one, the hours around its peak."""
        span, curve = self.episode.span, zeroed(self.demand.curve)
        worst = span.start + int(curve[span].argmax())
        first = max(0, span.start - LEAD_UP_MINUTES, worst - MAX_REPLAY_MINUTES // 2)
        return slice(first, min(len(curve), span.stop + AFTER_MINUTES, first + MAX_REPLAY_MINUTES))

    @cached_property
    def sizing(self) -> SizingInput:
        sizing = sizing_input_of(self.lead.facts, self.peaks, self.replayed, self.config.headroom)
        sizing.no_replay, sizing.key_change = self.no_replay, insights_change(self.episode)
        sizing.in_doubt = bool(self.lead.doubt) or not self.seen_whole or sizing.open_ended
        return sizing


def judge_table(
    snapshot: Snapshot, observed: Observed, table: Table, rules: RuleRunner, config: Config
) -> list[JudgedEpisode]:
    """Every command finds throttling with this."""
    by_lane: dict[Lane, list[Episode]] = defaultdict(list)
    for episode in find_episodes(snapshot, observed, table):
        by_lane[episode.lane.setup.lane].append(episode)
    place, judged = observed.place, []
    seen_whole = not by_lane or not snapshot.coverage.hides_recovery(place.account, place.region, table.name)
    for episodes in by_lane.values():
        repetition = find_repetition(episodes, snapshot.end)
        judged += [JudgedEpisode(episode, repetition, rules, config, seen_whole) for episode in episodes]
    return judged
