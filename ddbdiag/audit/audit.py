"""An audit's risks, ranked, and the use of every lane."""

from collections.abc import Iterator

from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.audit.caveats import caveats as caveats
from ddbdiag.audit.caveats import idle_tables, undecided_peaks, unknown_prices, unseen_keys
from ddbdiag.audit.charts import use_chart
from ddbdiag.audit.launch import plan_launch
from ddbdiag.audit.risks import TableRisks, rounded_share
from ddbdiag.audit.thresholds import peak_thresholds
from ddbdiag.config import Config
from ddbdiag.diagnose.judgement import judge_table, rule_runner
from ddbdiag.model.diagnosis import Audit, ResourceUse
from ddbdiag.model.finding import SEVERITIES, Risk
from ddbdiag.model.lane_setup import setups_of
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.outcome.fields import outcome_fields
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.window import HOUR, Window
from ddbdiag.words import listed, shortened

MAX_CHARTS = 200


def audit(snapshot: Snapshot, config: Config, expect: float = 1) -> Audit:
    rules, tables = rule_runner(config), list[TableRisks]()
    for observed in snapshot.observed:
        for table in observed.tables:
            episodes = judge_table(snapshot, observed, table, rules, config)
            tables.append(TableRisks(setups_of(observed, table, snapshot.taken_at), episodes, rules, config, expect))
    lanes = [traffic for table in tables for traffic in table.traffic.values()]
    by_table = [(table, table.risks()) for table in tables]
    found = [entry for _, entries in by_table for entry in entries]
    found.sort(key=lambda entry: most_urgent_first(entry[0]))
    unreported = list(_throttling_without_risk(lanes, found))
    found, launch = plan_launch(by_table, expect, config) if expect > 1 else (found, None)
    for risk, traffic in found[:MAX_CHARTS]:
        risk.chart = use_chart(traffic, Window(snapshot.start, snapshot.end))
    outcome = _outcome(snapshot, lanes, [risk for risk, _ in found], rules.faults, config, expect)
    outcome.launch = launch if found else None
    outcome.warnings += unreported
    return with_verdict(outcome)


def _outcome(
    snapshot: Snapshot, lanes: list[LaneTraffic], risks: list[Risk], faults: set[str], config: Config, expect: float
) -> Audit:
    setups, thresholds = [traffic.setup for traffic in lanes], peak_thresholds(config, expect)
    outcome = Audit(
        **outcome_fields(snapshot, faults, undecided_peaks(setups, thresholds)),
        expect=expect,
        not_judged=[*idle_tables(setups), *unseen_keys(setups, thresholds)],
        saving_usd_a_month=round(sum(risk.saving_usd_a_month or 0 for risk in risks), 2),
        risks=risks,
        resources=[_use(traffic) for traffic in lanes if traffic.peak is not None],
    )
    if risks:
        outcome.not_judged += unknown_prices(setups, config.prices)
    outcome.notes += caveats(snapshot, {source for traffic in lanes for source in traffic.price.sources})
    return outcome


def most_urgent_first(risk: Risk) -> tuple[int, float, float, str]:
    return -SEVERITIES.index(risk.severity), -(risk.saving_usd_a_month or 0), -(risk.peak_utilization or 0), risk.id


def _throttling_without_risk(lanes: list[LaneTraffic], found: list[tuple[Risk, LaneTraffic]]) -> Iterator[str]:
    """A rule that is switched off may hide a finding, but it cannot make the verdict an all-clear."""
    reported = {traffic for risk, traffic in found if risk.severity != "info"}
    unreported = (traffic for traffic in lanes if traffic.throttling.harmful and traffic not in reported)
    if names := sorted({traffic.setup.table.name for traffic in unreported}):
        yield f"No rule in force reports the throttling on {shortened(listed(names), 200)}. Run ddbdiag diagnose."


def _use(traffic: LaneTraffic) -> ResourceUse:
    setup, (name, units) = traffic.setup, traffic.binding or (None, None)
    return ResourceUse(
        setup.observed.place.account,
        setup.observed.place.region,
        setup.table.name,
        *setup.lane,
        limit=name,
        limit_units=units,
        peak_units=round(traffic.peak or 0, 2),
        peak_period_seconds=setup.use.busiest.period if setup.use and setup.use.busiest else HOUR,
        peak_utilization=rounded_share(traffic.utilization),
        typical_utilization=rounded_share(traffic.share_of_limit(traffic.typical)),
    )
