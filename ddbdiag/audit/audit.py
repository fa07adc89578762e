"""An audit's risks, ranked, and the use of every lane."""

from collections.abc import Iterator

from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.audit.charts import use_chart
from ddbdiag.audit.launch import plan_launch
from ddbdiag.audit.risks import TableRisks, rounded_share
from ddbdiag.config import Config
from ddbdiag.diagnose.judgement import judge_table, rule_runner
from ddbdiag.model.coverage import Gap
from ddbdiag.model.diagnosis import Audit, ResourceUse
from ddbdiag.model.finding import SEVERITIES, Risk
from ddbdiag.model.hidden_peaks import could_matter
from ddbdiag.model.lane_setup import setups_of
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.outcome.fields import outcome_fields
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.window import DAY, HOUR, Window
from ddbdiag.words import counted, duration, listed, shortened

MAX_CHARTS = 200


def audit(snapshot: Snapshot, config: Config, expect: float = 1) -> Audit:
    rules, tables = rule_runner(config), list[TableRisks]()
    for observed in snapshot.observed:
        for table in observed.tables:
            episodes = judge_table(snapshot, observed, table, rules, config)
            tables.append(TableRisks(setups_of(observed, table, snapshot.taken_at), episodes, rules, config, expect))
    lanes, by_table = [it for table in tables for it in table.traffic.values()], [(it, it.risks()) for it in tables]
    found = sorted((entry for _, entries in by_table for entry in entries), key=lambda it: most_urgent_first(it[0]))
    unreported = _throttling_without_risk(lanes, found)
    found, launch = plan_launch(by_table, expect, config) if expect > 1 else (found, None)
    for risk, traffic in found[:MAX_CHARTS]:
        risk.chart = use_chart(traffic, Window(snapshot.start, snapshot.end))
    outcome = Audit(
        **outcome_fields(snapshot, rules.faults, _unread_peaks(lanes)),
        expect=expect,
        launch=launch if found else None,
        saving_usd_a_month=round(sum(risk.saving_usd_a_month or 0 for risk, _ in found), 2),
        risks=[risk for risk, _ in found],
        resources=[_use(traffic) for traffic in lanes if traffic.peak is not None],
    )
    outcome.warnings += unreported
    if idle := sum(
        all(it.setup.use and not it.setup.use.hourly.values for it in table.traffic.values()) for table in tables
    ):
        outcome.notes.append(
            f"CloudWatch has no consumption at all for {counted(idle, 'table')}, which counts as idle."
        )
    outcome.notes += caveats(snapshot, {source for traffic in lanes for source in traffic.price.sources})
    return with_verdict(outcome)


def most_urgent_first(risk: Risk) -> tuple[int, float, float, str]:
    return -SEVERITIES.index(risk.severity), -(risk.saving_usd_a_month or 0), -(risk.peak_utilization or 0), risk.id


def _throttling_without_risk(lanes: list[LaneTraffic], found: list[tuple[Risk, LaneTraffic]]) -> list[str]:
    """A rule that is switched off may hide a finding, but it cannot make the verdict an all-clear."""
    reported = {traffic for risk, traffic in found if risk.severity != "info"}
    names = sorted({it.setup.table.name for it in lanes if it.throttling.harmful and it not in reported})
    return [
        f"No rule in force reports the throttling on {shortened(listed(names), 200)}. Run ddbdiag diagnose."
    ] * bool(names)


def _unread_peaks(lanes: list[LaneTraffic]) -> Iterator[Gap]:
    """An audit reads only the minutes that matter at its multiple, so a snapshot can lack those for a higher one."""
    for traffic in lanes:
        setup, place = traffic.setup, traffic.setup.observed.place
        if setup.use and could_matter(setup.use.possible_peak, setup.use.peak, setup, traffic.expect):
            why = (
                f"the snapshot lacks the minutes that matter at {traffic.expect:g}x; run the audit again with --expect"
            )
            yield Gap("peak-minutes", why, place.account, place.region, setup.table.name)


def caveats(snapshot: Snapshot, price_sources: set[str]) -> Iterator[str]:
    if snapshot.end - snapshot.start < 32 * DAY:
        span = duration((snapshot.end - snapshot.start) / 60)
        yield (
            f"This rests on {span} of traffic, which can miss month-end and other rare peaks. "
            "Lower nothing on it alone."
        )
    yield "CloudWatch cannot see a hot key or a spike inside a minute, so an audit knows only those that throttled."
    if price_sources:
        yield f"Costs use {'; '.join(sorted(price_sources))}, and leave out storage and reserved capacity."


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
