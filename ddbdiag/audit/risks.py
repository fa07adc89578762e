"""One table's risks. What has throttled is taken from the diagnosis, and never sized from what it was allowed."""

import math
from copy import copy
from dataclasses import replace
from functools import cached_property

from ddbdiag.analysis.pricing import LanePrice
from ddbdiag.analysis.traffic import LaneTraffic, PastThrottling
from ddbdiag.config import Config
from ddbdiag.diagnose.incident import demand_of
from ddbdiag.diagnose.judgement import JudgedEpisode
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.engine.rulebook import RuleRunner
from ddbdiag.model.finding import SEVERITIES, Risk, stable_id
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.outcome.choice import choice_of
from ddbdiag.outcome.finding import evidence_of, finding_fields, headline_of
from ddbdiag.outcome.severity import risk_severity
from ddbdiag.remedies.advice import TableAdvice
from ddbdiag.remedies.since import is_already_fixed
from ddbdiag.remedies.sizing_input import SizingInput

HEADROOM = 1.5  # brings the peak to two thirds of the limit, clear of the rules' 80%
WHOLE_TABLE_SAVING, HOT_KEY_RISK = "cheaper-mode", "near-partition-limit"
HELD_DOWN = "Not replayed: this table has throttled for a cause that hides its true demand, or that no setting cures."


def rounded_share(share: float | None) -> float | None:
    return None if share is None else round(share, 4)


class TableRisks:
    def __init__(
        self,
        setups: dict[Lane, LaneSetup],
        episodes: list[JudgedEpisode],
        rules: RuleRunner,
        config: Config,
        expect: float,
    ) -> None:
        self._rules, self._config, self._expect = rules, config, expect
        self._episodes = sorted(episodes, key=lambda it: (SEVERITIES.index(it.severity), it.episode.events.sum()))
        self._unfixed = [judged for judged in self._episodes if not is_already_fixed(judged.sizing)]
        self._worst = {judged.sizing.setup.lane: judged for judged in self._unfixed}
        self.traffic: dict[Lane, LaneTraffic] = {}
        for lane, setup in setups.items():
            price = LanePrice(setup, config.prices)
            self.traffic[lane] = LaneTraffic(setup, self.traffic, expect, price, self._past_throttling(lane))

    @cached_property
    def advice(self) -> TableAdvice:
        setup = next(iter(self.traffic.values())).setup
        return TableAdvice(setup, [judged.sizing for judged in self._episodes], self._config, self._expect)

    def risks(self) -> list[tuple[Risk, LaneTraffic]]:
        """For each lane the one risk with the highest priority, or else whatever is worth knowing about its cost."""
        raised: list[tuple[LaneTraffic, RuleEvaluation, SizingInput]] = []
        for traffic in self.traffic.values():
            matched = [it for it in self._rules.evaluate("risk", self._rules.signals("risk", traffic)) if it.matched]
            raised += [(traffic, it, self._sizing(traffic, it)) for it in _leading(matched)]
        found = [(self._risk(traffic, it, sizing), traffic) for traffic, it, sizing in raised]
        kept = _best_savings([risk for risk, _ in found if risk.saving_usd_a_month])
        return [(risk, traffic) for risk, traffic in found if not risk.saving_usd_a_month or risk in kept]

    def unsized_cause(self, lane: Lane) -> RuleEvaluation | None:
        """The cause of throttling that would recur on this lane, where its demand is hidden or no setting cures it."""
        worst = self._worst.get(lane)
        return worst.lead.cause if worst and not worst.peaks else None

    def _past_throttling(self, lane: Lane) -> PastThrottling:
        own = [judged for judged in self._episodes if judged.sizing.setup.lane == lane]
        peaks = [judged.sizing.peak or 0 for judged in own]
        peaks += [it.sizing.companions[lane][1] for it in self._episodes if lane in it.sizing.companions]
        worst = self._worst.get(lane)
        return PastThrottling(
            events=round(sum(judged.episode.events.sum() for judged in own)),
            demand=max(peaks, default=0),
            cause=worst.lead.cause.id if worst else None,
            harmful=bool(worst and worst.severity != "info"),
        )

    def _incident_behind(self, traffic: LaneTraffic, evaluation: RuleEvaluation) -> JudgedEpisode | None:
        return self._worst.get(traffic.setup.lane) if evaluation.rule.remedies_of_cause else None

    def _sizing(self, traffic: LaneTraffic, evaluation: RuleEvaluation) -> SizingInput:
        setup, headroom = traffic.setup, max(HEADROOM, self._config.headroom)
        if evaluation.rule.severity == "info" or evaluation.id == HOT_KEY_RISK or traffic.peak is None:
            return SizingInput(setup=setup, limit=None, peak=None, headroom=headroom)
        if judged := self._incident_behind(traffic, evaluation):
            return replace(judged.sizing, urgent=False, ongoing=False, harmless=False)
        return SizingInput(setup=setup, limit=None, peak=max(1, self._expect * traffic.peak), headroom=headroom)

    def _at_launch(self, evaluation: RuleEvaluation) -> RuleEvaluation:
        """A hot key grows with the rest of the traffic, and so needs more shards."""
        signals = copy(evaluation.signals)
        for name in ("shards", "partition_overload"):
            if self._expect != 1 and isinstance(value := signals[name], float):
                signals[name] = float(math.ceil(self._expect * value))
        return replace(evaluation, signals=signals)

    def _risk(self, traffic: LaneTraffic, evaluation: RuleEvaluation, sizing: SizingInput) -> Risk:
        setup, evidence, judged = traffic.setup, evidence_of(evaluation), self._incident_behind(traffic, evaluation)
        advisers = [*map(self._at_launch, judged.rules_in_play if judged else ()), evaluation]
        ranked = self.advice.remedies(sizing, advisers)
        has_fix = self._expect == 1 and any(remedy.role == "lasting-fix" for remedy in ranked.remedies)
        utilization = traffic.key_utilization if evaluation.id == HOT_KEY_RISK else traffic.utilization
        reached = self._expect * (utilization or 0) >= 1
        if judged:
            evidence.insert(0, f"{judged.lead.cause.rule.title}. {headline_of(judged.lead.cause)}")
            reached |= judged.severity == "critical"
        place, today = setup.observed.place, ranked.replay_today
        fields, saving = finding_fields(setup, evaluation, self._config), evaluation.amount(evaluation.rule.saving)
        if reached and evaluation.rule.title_if_reached:
            fields["title"] = evaluation.rule.title_if_reached
        return Risk(
            **fields,
            saving_usd_a_month=round(saving, 2) if saving and saving > 0 else None,
            id=stable_id(place.account, place.region, setup.table.name, *setup.lane, evaluation.id),
            severity=risk_severity(evaluation.rule.severity, reached),
            headline=headline_of(evaluation),
            avoid=advisers[0].say(advisers[0].rule.avoid),
            evidence=evidence,
            checks=[evaluation.check()],
            remedies=ranked.remedies,
            choice=choice_of(self.advice, setup.lane) if has_fix else None,
            demand=demand_of(judged) if judged else None,
            replay_today=today if today and today.works is not None else None,
            peak_utilization=rounded_share(utilization),
            expected_utilization=rounded_share(utilization and self._expect * utilization),
        )


def _leading(matched: list[RuleEvaluation]) -> list[RuleEvaluation]:
    """A hot key stands beside the first other risk, since no setting that cures the one cures the other."""
    serious = [evaluation for evaluation in matched if evaluation.rule.severity != "info"]
    of_settings = [evaluation for evaluation in serious if evaluation.id != HOT_KEY_RISK]
    return [evaluation for evaluation in serious if evaluation not in of_settings[1:]] or matched


def _best_savings(savings: list[Risk]) -> list[Risk]:
    """Those that add up: the largest for each lane, or else a change of the whole table's mode if that saves more."""

    def total(risks: list[Risk]) -> float:
        return sum(risk.saving_usd_a_month or 0 for risk in risks)

    by_size = sorted(savings, key=lambda risk: total([risk]))
    by_lane = {risk.lane: risk for risk in by_size if risk.cause != WHOLE_TABLE_SAVING}
    return max(list(by_lane.values()), [risk for risk in savings if risk.cause == WHOLE_TABLE_SAVING], key=total)
