"""One table's risks and its saving. What has throttled is taken from the diagnosis, and every size from the search."""

import math
from copy import copy
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ddbdiag.analysis.arrays import median, peak, zeroed
from ddbdiag.analysis.pricing import LanePrice
from ddbdiag.analysis.traffic import LaneTraffic, PastThrottling, SearchedCosts, TableSaving
from ddbdiag.config import Config
from ddbdiag.diagnose.incident import demand_of
from ddbdiag.diagnose.judgement import JudgedEpisode
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.engine.rulebook import RuleRunner
from ddbdiag.model.finding import SEVERITIES, Risk, stable_id
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.outcome.choice import choice_of
from ddbdiag.outcome.finding import avoid_of, evidence_of, finding_fields, headline_of
from ddbdiag.outcome.severity import risk_severity
from ddbdiag.remedies.advice import TableAdvice
from ddbdiag.remedies.lane_search import LaneSearch
from ddbdiag.remedies.since import is_already_fixed
from ddbdiag.remedies.sizing_input import SizingInput
from ddbdiag.window import HOUR, Window
from ddbdiag.words import uncapitalised

QUOTA_HEADROOM = 1.5  # a quota takes days to get, so it is asked for with more room than a setting
FULL_SHARE, NEARLY_FULL_SHARE = 0.98, 0.8  # of a limit
SEARCHED_SAVING, HOT_KEY_RISK, EARLIER_PEAK_RISK = "table_saving", "near-partition-limit", "earlier-peak"

Entry = tuple[Risk, LaneTraffic]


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
        self._episodes = sorted(episodes, key=lambda one: (SEVERITIES.index(one.severity), one.episode.events.sum()))
        self._worst = {one.sizing.setup.lane: one for one in self._episodes if not is_already_fixed(one.sizing)}
        first = next(iter(setups.values()))
        self.advice = TableAdvice(first, [judged.sizing for judged in episodes], config)
        is_searched = expect == 1 and first.use and first.use.five_weeks and first.table_today
        self._saving = self.advice.saving() if is_searched else None
        searched = self._searched_costs() if is_searched else None
        self.traffic: dict[Lane, LaneTraffic] = {}
        for lane, setup in setups.items():
            price = LanePrice(setup, config.prices)
            self.traffic[lane] = LaneTraffic(setup, self.traffic, expect, price, self._past_throttling(lane), searched)

    def risks(self) -> list[Entry]:
        """For each lane the one risk with the highest priority and what is worth knowing, and then any saving."""
        found, savings = list[Entry](), list[Entry]()
        for traffic in self.traffic.values():
            signals = self._rules.signals("risk", traffic)
            matched = [evaluation for evaluation in self._rules.evaluate("risk", signals) if evaluation.matched]
            entries = [(self._risk(traffic, evaluation), traffic) for evaluation in _leading(matched)]
            found += (entry for entry in entries if not entry[0].saving_usd_a_month)
            own = (entry for entry in entries if entry[0].saving_usd_a_month)
            savings += sorted(own, key=lambda entry: -(entry[0].saving_usd_a_month or 0))[:1]
        return found + savings if all(self._leaves_a_saving(risk) for risk, _ in found) else found

    def unsized_cause(self, lane: Lane) -> RuleEvaluation | None:
        """The cause of throttling that would recur on this lane, where its demand is hidden or no setting cures it."""
        worst = self._worst.get(lane)
        return worst.lead.cause if worst and not worst.peaks else None

    def _searched_costs(self) -> SearchedCosts:
        today, saving = self.advice.search.today, self._saving
        best = saving and TableSaving(saving.lane, saving.usd_a_month, saving.option.is_on_demand != today.is_on_demand)
        full = {lane: _full_minutes_before(own) for lane, own in self.advice.search.lanes.items()}
        return SearchedCosts({lane: trial.usd_a_month for lane, trial in today.trials.items()}, best, full)

    def _leaves_a_saving(self, risk: Risk) -> bool:
        """A saving must neither repeat this risk's fix nor take it back. Leaving on-demand is a choice apart."""
        if not (risk.choice and (fix := self.advice.search.fix_for(risk.lane))):
            return True
        keeps_the_fix = self._saving and fix.changes.items() < self._saving.option.changes.items()
        return bool(keeps_the_fix or (self._saving and self.advice.search.today.is_on_demand))

    def _past_throttling(self, lane: Lane) -> PastThrottling:
        own = [judged for judged in self._episodes if judged.sizing.setup.lane == lane]
        peaks = [judged.sizing.peak or 0 for judged in own]
        peaks += [judged.sizing.companions[lane][1] for judged in self._episodes if lane in judged.sizing.companions]
        events, demand = round(sum(judged.episode.events.sum() for judged in own)), max(peaks, default=0)
        if not (worst := self._worst.get(lane)):
            return PastThrottling(events, demand)
        return PastThrottling(events, demand, worst.lead.cause.id, worst.severity != "info", self._carried_since(own))

    def _carried_since(self, episodes: list[JudgedEpisode]) -> float | None:
        """A busier time of day proves nothing about one partition, so the traffic has to have risen as it did then."""
        lane, wanted = episodes[0].sizing.setup.lane, [judged.lead.facts.peaks for judged in episodes]
        if not all(wanted) or any(judged.lead.facts.phase.limit != "key-range" or judged.peaks for judged in episodes):
            return None
        if not (searched := self.advice.search.lanes.get(lane)):
            return None
        demand, least = searched.demand, max(peaks.low for peaks in wanted if peaks)
        start, end = min(one.episode.start for one in episodes), max(one.episode.end for one in self._episodes)
        usual = median(demand.served[demand.minutes_of(Window(start - HOUR, start))]) or 0
        served = zeroed(demand.served)
        risen = served - sliding_window_view(np.pad(served, (60, 0), "edge"), 61).min(axis=1)
        proving = np.where((served >= least) & (risen >= least - usual), served, np.nan)
        return peak(proving[demand.minutes_of(Window(end, end)).start :])

    def _sizing(self, traffic: LaneTraffic, evaluation: RuleEvaluation, judged: JudgedEpisode | None) -> SizingInput:
        """Nothing is urgent in an audit, so the lasting fix leads. A launch gets one change for the whole table."""
        sizing = SizingInput(
            setup=traffic.setup, limit=None, peak=None, headroom=max(QUOTA_HEADROOM, self._config.headroom)
        )
        if judged:
            sizing = replace(judged.sizing, urgent=False, ongoing=False, harmless=False)
        elif evaluation.rule.severity != "info" and evaluation.id != HOT_KEY_RISK and traffic.peak is not None:
            sizing.peak = max(1, traffic.peak)
        return sizing if self._expect == 1 else replace(sizing, peak=None, only_on_demand_helps=False)

    def _at_launch(self, evaluation: RuleEvaluation) -> RuleEvaluation:
        """A hot key grows with the rest of the traffic, and so needs more shards."""
        signals = copy(evaluation.signals)
        for name in ("shards", "partition_overload"):
            if self._expect != 1 and isinstance(value := signals[name], float):
                signals[name] = float(math.ceil(self._expect * value))
        return replace(evaluation, signals=signals)

    def _is_reached(self, traffic: LaneTraffic, utilization: float | None, judged: JudgedEpisode | None) -> bool:
        if judged and self._expect == 1 and traffic.throttling.carried_since:
            return False
        return self._expect * (utilization or 0) >= 1 or bool(judged and judged.severity == "critical")

    def _risk(self, traffic: LaneTraffic, evaluation: RuleEvaluation) -> Risk:
        setup, rule, place = traffic.setup, evaluation.rule, traffic.setup.observed.place
        judged = self._worst.get(setup.lane) if rule.remedies_of_cause else None
        utilization = traffic.key_utilization if evaluation.id == HOT_KEY_RISK else traffic.utilization
        reached = self._is_reached(traffic, utilization, judged)
        if evaluation.id == EARLIER_PEAK_RISK:  # it may never come back, so it stays a warning
            utilization = traffic.share_of_limit(evaluation.amount("weeks_peak"))
        risk = Risk(
            **finding_fields(setup, evaluation, self._config),
            saving_usd_a_month=round(max(0, evaluation.amount(rule.saving) or 0), 2) or None,
            id=stable_id(place.account, place.region, setup.table.name, *setup.lane, evaluation.id),
            severity=risk_severity(rule.severity, reached),
            headline=headline_of(evaluation),
            avoid=avoid_of(evaluation),
            evidence=evidence_of(evaluation),
            checks=[evaluation.check()],
            peak_utilization=rounded_share(utilization),
            expected_utilization=rounded_share(utilization and self._expect * utilization),
        )
        if reached and rule.title_if_reached:
            risk.title = rule.title_if_reached
        if rule.saving == SEARCHED_SAVING and self._saving:
            risk.remedies, risk.choice = [self._saving.remedy], choice_of(self.advice, risk.lane, self._saving.option)
        else:
            self._advise(risk, traffic, evaluation, judged)
        return risk

    def _advise(
        self, risk: Risk, traffic: LaneTraffic, evaluation: RuleEvaluation, judged: JudgedEpisode | None
    ) -> None:
        advisers = [*map(self._at_launch, judged.rules_in_play if judged else ()), evaluation]
        risk.remedies, today, _ = self.advice.remedies(self._sizing(traffic, evaluation, judged), advisers)
        if any(remedy.role == "lasting-fix" for remedy in risk.remedies):
            risk.choice = choice_of(self.advice, risk.lane)
        if judged:
            cause = judged.lead.cause
            risk.title += f" ({uncapitalised(cause.rule.title)})"
            risk.headline += f" {headline_of(cause, *judged.lead.factors)}"
            if judged.sizing.ongoing:
                risk.headline += f" It goes on, so run `ddbdiag diagnose {risk.table}` for what to do now."
            risk.avoid, risk.demand = avoid_of(*advisers[:-1]), demand_of(judged)
            risk.replay_today = today if today and today.works is not None else None


def _full_minutes_before(own: LaneSearch) -> int:
    """Of the weeks before the window. Consumption has to show it, since a hot key's refusals inflate the demand."""
    demand, setup, trial = own.demand, own.setup, own.trial(own.today)
    ceiling = FULL_SHARE * max(own.today.at_most, setup.highest_maximum)
    served = np.where(np.isnan(demand.served), demand.rates, demand.served)
    full = (served >= ceiling) | (trial.throttled & (served >= NEARLY_FULL_SHARE * trial.limit))
    before = demand.minutes_of(Window(0, setup.use.hourly.start if setup.use else 0))
    return int(full[before].sum() + sum((rates >= ceiling).sum() for _, rates in demand.earlier))


def _leading(matched: list[RuleEvaluation]) -> list[RuleEvaluation]:
    """A hot key stands beside the first other risk, since no setting that cures the one cures the other."""
    of_settings = [one for one in matched if one.rule.severity != "info" and one.id != HOT_KEY_RISK]
    return [evaluation for evaluation in matched if evaluation not in of_settings[1:]]
