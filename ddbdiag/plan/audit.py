"""An audit of a plan: what it makes worse, what it costs, and what of it could not be judged."""

from collections.abc import Iterator, Mapping

from ddbdiag.analysis.pricing import LanePrice, total_cost
from ddbdiag.audit.audit import MAX_CHARTS, most_urgent_first
from ddbdiag.audit.caveats import caveats
from ddbdiag.config import Config
from ddbdiag.diagnose.judgement import judge_table, rule_runner
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.engine.rulebook import RuleRunner
from ddbdiag.model.changes import Plan
from ddbdiag.model.coverage import Gap
from ddbdiag.model.diagnosis import Audit
from ddbdiag.model.finding import Risk
from ddbdiag.model.plan_summary import PlanSummary
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.outcome.fields import outcome_fields
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.plan import masking
from ddbdiag.plan.concerns import PlanConcern, concerns_of
from ddbdiag.plan.demand import demand_on, most_wanted
from ddbdiag.plan.gaps import table_gaps, unjudged_costs, unjudged_traffic, unread_tables
from ddbdiag.plan.planned_lane import PlannedLane, PlannedTable, planned_tables
from ddbdiag.plan.price import monthly_change
from ddbdiag.plan.quotas import QuotaBreach, quota_breaches
from ddbdiag.plan.risk import plan_chart, plan_risk
from ddbdiag.plan.signals import signal
from ddbdiag.signals.catalogue import SignalValues
from ddbdiag.window import Window


def audit_plan(snapshot: Snapshot, plan: Plan, config: Config, expect: float = 1) -> Audit:
    tables = list(planned_tables(plan, snapshot.observed, snapshot.taken_at))
    lanes = [lane for planned in tables for lane in planned.lanes.values()]
    breaches, judge = quota_breaches(lanes), _Judge(snapshot, config, expect)
    for planned in tables:
        judge.take(planned, breaches)
    found = sorted(judge.found, key=lambda pair: _rank(*pair))
    for risk, concern in found[:MAX_CHARTS]:
        risk.chart = plan_chart(concern)
    gaps = [*plan.gaps, *unread_tables(plan, tables, snapshot), *judge.gaps]
    gaps += [Gap("plan-replay", warning.removesuffix(".")) for warning in snapshot.warnings]  # each bars an all-clear
    cost = _total(list(judge.costs.values()))
    not_judged = [*plan.not_judged, *judge.not_judged, *unjudged_traffic(snapshot, lanes, expect)]
    not_judged += unjudged_costs(lanes, config.prices) if cost else ()
    outcome = Audit(
        **outcome_fields(snapshot, judge.rules.faults, gaps),
        expect=expect,
        plan=PlanSummary(len(tables), plan.new_tables, plan.excluded_tables, cost),
        not_judged=list(dict.fromkeys(not_judged)),
        risks=[risk for risk, _ in found],
        resources=[],
    )
    outcome.warnings.clear()
    outcome.notes += _notes(snapshot, plan, lanes, config)
    return masking.without_names(with_verdict(outcome), plan.secret_names)


class _Judge:
    """Takes one table after another, and gathers what comes of them."""

    def __init__(self, snapshot: Snapshot, config: Config, expect: float) -> None:
        self._snapshot, self._config, self._expect = snapshot, config, expect
        self.rules, self._built_in_rules = rule_runner(config), rule_runner(Config())
        self.found: list[tuple[Risk, PlanConcern]] = []
        self.gaps: list[Gap] = []
        self.not_judged: list[str] = []
        self.costs: dict[object, float | None] = {}

    def take(self, planned: PlannedTable, breaches: Mapping[PlannedLane, QuotaBreach]) -> None:
        snapshot, expect = self._snapshot, self._expect
        episodes = judge_table(snapshot, planned.observed, planned.table, self.rules, self._config)
        harmful = [judged for judged in episodes if judged.severity != "info"]
        throttled = {judged.sizing.setup.lane for judged in harmful if judged.sizing.peak}
        wanted = {lane: expect * most for lane, most in most_wanted(harmful).items()}
        demands = {
            key: demand
            for key, lane in planned.lanes.items()
            if (demand := demand_on(lane, episodes, Window(snapshot.start, snapshot.end), expect))
        }
        self.gaps += table_gaps(planned, demands, wanted, expect)
        costs = monthly_change(planned, demands, self._config.prices)
        self.costs |= costs
        for concern in concerns_of(planned.lanes, demands, throttled, breaches):
            signals = SignalValues(signal, concern)
            match = _first_match(self.rules, signals)
            if match:
                risk = self._risk(concern, match, _total(list(costs.values())), wanted.get(concern.lane.source.lane, 0))
                self.found.append((risk, concern))
            if not match or match.rule.severity == "info":
                self._note_unreported(planned, concern, signals)

    def _risk(self, concern: PlanConcern, match: RuleEvaluation, cost: float | None, wanted: float) -> Risk:
        if not concern.lane.of_table.sensitive:
            return plan_risk(concern, match, self._config, cost, wanted)
        match = masking.without_setting_signals(match, concern)
        return masking.without_settings(plan_risk(concern, match, self._config, cost, wanted))

    def _note_unreported(self, planned: PlannedTable, concern: PlanConcern, signals: SignalValues) -> None:
        """A rule that is switched off may hide a finding, but it cannot turn harm into a pass."""
        match = _first_match(self._built_in_rules, signals)
        if match and match.rule.severity != "info":
            if concern.does_harm:
                why = f"no rule in force reports the harm that the built-in rule {match.id} finds"
                self.gaps.append(Gap("rule", why, *planned.table_id))
            else:
                self.not_judged.append(f"what the built-in rule {match.id} would report")
        elif concern.items_lost is None:
            self.gaps.append(Gap("plan-table", "it is deleted, and its item count is not known", *planned.table_id))


def _first_match(rules: RuleRunner, signals: SignalValues) -> RuleEvaluation | None:
    return next((evaluation for evaluation in rules.evaluate("plan", signals) if evaluation.matched), None)


def _notes(snapshot: Snapshot, plan: Plan, lanes: list[PlannedLane], config: Config) -> Iterator[str]:
    for address in plan.new_tables:
        yield f"{address} is new, so it has no traffic and was not judged."
    if lanes:
        sources = {source for lane in lanes for source in LanePrice(lane.setup, config.prices).sources}
        yield from caveats(snapshot, sources)
    if plan.has_secrets:
        yield "The plan marks values as sensitive, so they are masked and no snapshot is saved."


def _rank(risk: Risk, concern: PlanConcern) -> tuple[object, ...]:
    """Within a severity, what is deleted comes first, since no later deploy brings it back."""
    severity, *rest = most_urgent_first(risk)
    return severity, concern.trial is not None, *rest


def _total(costs: list[float | None]) -> float | None:
    total = total_cost(costs)
    return None if total is None else round(total, 2)
