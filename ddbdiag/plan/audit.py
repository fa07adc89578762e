"""An audit of a Terraform plan: what it makes worse, what it costs, and what of it could not be judged."""

from collections.abc import Iterator, Mapping

from ddbdiag.analysis.pricing import LanePrice, total_cost
from ddbdiag.audit.audit import MAX_CHARTS, caveats, most_urgent_first
from ddbdiag.config import Config
from ddbdiag.diagnose.judgement import judge_table, rule_runner
from ddbdiag.engine.rulebook import RuleRunner
from ddbdiag.model.changes import Plan
from ddbdiag.model.coverage import Gap
from ddbdiag.model.diagnosis import Audit
from ddbdiag.model.finding import Risk
from ddbdiag.model.plan_summary import PlanSummary
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.outcome.fields import outcome_fields
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.plan.concerns import PlanConcern, concerns_of
from ddbdiag.plan.demand import demand_on, most_wanted
from ddbdiag.plan.gaps import table_gaps, unread_tables
from ddbdiag.plan.planned_lane import PlannedLane, PlannedTable, planned_tables
from ddbdiag.plan.price import monthly_change
from ddbdiag.plan.quotas import QuotaBreach, quota_breaches
from ddbdiag.plan.risk import plan_chart, plan_risk
from ddbdiag.window import Window


def audit_plan(snapshot: Snapshot, plan: Plan, config: Config, expect: float = 1) -> Audit:
    rules, tables = rule_runner(config), list(planned_tables(plan, snapshot.observed, snapshot.taken_at))
    gaps, found = [*plan.gaps, *unread_tables(plan, tables, snapshot)], list[tuple[Risk, PlanConcern]]()
    gaps += [Gap("plan-replay", warning.removesuffix(".")) for warning in snapshot.warnings]  # each bars an all-clear
    costs: dict[object, float | None] = {}
    breaches = quota_breaches(lane for planned in tables for lane in planned.lanes.values())
    for planned in tables:
        judged = _JudgedTable(snapshot, planned, rules, config, expect)
        found += judged.risks(breaches)
        gaps += judged.gaps
        costs |= judged.costs
    found.sort(key=lambda pair: _rank(*pair))
    for risk, concern in found[:MAX_CHARTS]:
        risk.chart = plan_chart(concern)
    outcome = Audit(
        **outcome_fields(snapshot, rules.faults, gaps),
        expect=expect,
        plan=PlanSummary(len(tables), plan.new_tables, plan.excluded_tables, _total(list(costs.values()))),
        risks=[risk for risk, _ in found],
        resources=[],
    )
    outcome.warnings.clear()
    outcome.notes += _notes(snapshot, plan, tables, config)
    return with_verdict(outcome)


class _JudgedTable:
    def __init__(
        self, snapshot: Snapshot, planned: PlannedTable, rules: RuleRunner, config: Config, expect: float
    ) -> None:
        self._planned, self._rules, self._config = planned, rules, config
        episodes = judge_table(snapshot, planned.observed, planned.table, rules, config)
        harmful = [judged for judged in episodes if judged.severity != "info"]
        self._throttled = {judged.sizing.setup.lane for judged in harmful if judged.sizing.peak}
        self._most_wanted = {lane: expect * most for lane, most in most_wanted(harmful).items()}
        window = Window(snapshot.start, snapshot.end)
        self._demands = {
            key: demand
            for key, lane in planned.lanes.items()
            if (lane.setup.today or lane.is_new) and (demand := demand_on(lane, episodes, window, expect))
        }
        self.gaps = list(table_gaps(planned, self._demands, self._most_wanted, expect))
        self._costs = monthly_change(planned.lanes, self._demands, config.prices)

    @property
    def costs(self) -> dict[object, float | None]:
        """A global table's writes are priced for all of its Regions at once, so they have one key in all."""
        place, keyed = self._planned.observed.place, dict[object, float | None]()
        for key, cost in self._costs.items():
            lane = self._planned.lanes[key]
            shared = lane.setup.other_regions if key.operation == "write" and not lane.removal else []
            keyed[place.account, frozenset([place.region, *shared]), self._planned.table.name, key] = cost
        return keyed

    def risks(self, breaches: Mapping[PlannedLane, QuotaBreach]) -> Iterator[tuple[Risk, PlanConcern]]:
        """For each concern, the first rule that matches."""
        cost = _total(list(self._costs.values()))
        for concern in concerns_of(self._planned.lanes, self._demands, self._throttled, breaches):
            evaluations = self._rules.evaluate("plan", self._rules.signals("plan", concern))
            if evaluation := next((it for it in evaluations if it.matched), None):
                most = self._most_wanted.get(concern.lane.source.lane, 0)
                yield plan_risk(concern, evaluation, self._config, cost, most), concern


def _rank(risk: Risk, concern: PlanConcern) -> tuple[object, ...]:
    """Within a severity, what is deleted comes first, since no later apply brings it back."""
    severity, *rest = most_urgent_first(risk)
    return severity, concern.trial is not None, *rest


def _total(costs: list[float | None]) -> float | None:
    return (total := total_cost(costs)) and round(total, 2)


def _notes(snapshot: Snapshot, plan: Plan, tables: list[PlannedTable], config: Config) -> Iterator[str]:
    for address in plan.new_tables:
        yield f"{address} is new, so it has no traffic and was not judged."
    if tables:
        lanes = (lane for planned in tables for lane in planned.lanes.values())
        yield from caveats(snapshot, {it for lane in lanes for it in LanePrice(lane.setup, config.prices).sources})
