"""Which cause each episode has, and how sure that is."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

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
from ddbdiag.remedies.names import REMEDY_NAMES
from ddbdiag.remedies.sizing_input import SizingInput
from ddbdiag.signals.catalogue import SignalValues
from ddbdiag.words import uncapitalised

MAX_RIVALS = 3
COARSEST_SIZED_MINUTES = 60
TOO_COARSE = "Not replayed or sized: only sums over more than an hour could be had."
_OTHER_MODE: dict[object, str] = {True: "provisioned", False: "on-demand"}  # by whether it was on-demand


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
    def _doubts(self) -> list[tuple[str, str]]:
        """The causes that the data cannot tell from the chosen one: each id, and the check that separates them."""
        cause = self.cause
        doubts = [(doubt.rival, cause.say(doubt.check)) for doubt in cause.rule.doubts if cause.all_hold(doubt.when)]
        for rival in (rival for rival in self.causes[: self.causes.index(cause)] if rival.cannot_tell):
            title = uncapitalised(rival.rule.title)
            doubts.append((rival.id, f"Another cause may fit: {title}. {rival.what_is_missing()}"))
        return [(rival, check) for rival, check in doubts if check]

    @property
    def doubt(self) -> str | None:
        return self._doubts[0][1] if self._doubts else None

    def checks(self, own_causes: Collection[str]) -> list[Check]:
        """The rivals come first. `own_causes` are those of all the episode's phases, which are no rivals."""
        checks = {rival.id: self._check(rival) for rival in self.causes if rival.id != FALLBACK}
        also_fit = (check.rule for check in checks.values() if check.outcome == "matched")
        closest = dict.fromkeys([*(rival for rival, _ in self._doubts), *(self.cause.rule.rivals or also_fit)])
        other_mode = _OTHER_MODE.get(self.signals["on_demand"], "")
        apply = {rival.id for rival in self.causes if rival.rule.mode != other_mode} - {FALLBACK, *own_causes}
        names = [name for name in closest if name in apply][:MAX_RIVALS]
        rivals = [replace(checks.pop(name), rival=True) for name in names]
        return [*rivals, *checks.values(), *(factor.check() for factor in self.factors)]

    def _check(self, rival: RuleEvaluation) -> Check:
        check, cause = rival.check(), self.cause
        if rival is cause or rival.cannot_tell:
            return check
        if doubt := dict(reversed(self._doubts)).get(rival.id):
            return replace(check, outcome="cannot-tell", summary=doubt)
        if rival.matched:
            return replace(check, summary=cause.say(*cause.rule.why_this) or cause.deciding_figures())
        return check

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
            PhaseJudgement(PhaseFacts(phase, self.demand, repetition, config.sdk_attempts), rules)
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
        """The lead-up, the episode and the minutes after it."""
        span = self.episode.span
        return slice(max(0, span.start - LEAD_UP_MINUTES), min(len(self.demand.curve), span.stop + AFTER_MINUTES))

    @cached_property
    def sizing(self) -> SizingInput:
        sizing = sizing_input_of(self.lead.facts, self.peaks, self.replayed, self.config.headroom)
        sizing.no_replay, sizing.key_change = self.no_replay, insights_change(self.episode)
        sizing.in_doubt = bool(self.lead.doubt) or not self.seen_whole or sizing.open_ended
        sizing.harmless = self.severity == "info" and self.seen_whole
        sizing.only_on_demand_helps = not self.peaks and "switch-to-on-demand" in self.lead.cause.rule.remedies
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
