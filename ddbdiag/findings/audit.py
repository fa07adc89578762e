"""An audit's risks, ranked, and the use of every lane."""

from collections.abc import Iterator

from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.config import Config
from ddbdiag.findings.charts import use_chart
from ddbdiag.findings.judgement import judge_table, rule_runner
from ddbdiag.findings.outcome import outcome_fields
from ddbdiag.findings.risks import TableRisks, rounded_share
from ddbdiag.findings.verdict import with_verdict
from ddbdiag.model.coverage import Gap
from ddbdiag.model.diagnosis import SEVERITIES, Audit, ResourceUse, Risk
from ddbdiag.model.hidden_peaks import could_matter
from ddbdiag.model.lane_setup import setups_of
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.window import DAY, HOUR, Window
from ddbdiag.words import duration

MOST_CHARTS = 200


def audit(snapshot: Snapshot, config: Config, expect: float = 1) -> Audit:
    rules, lanes, found = rule_runner(config), list[LaneTraffic](), list[tuple[Risk, LaneTraffic]]()
    for observed in snapshot.observed:
        for table in observed.tables:
            episodes = judge_table(snapshot, observed, table, rules, config)
            of_table = TableRisks(setups_of(observed, table, snapshot.taken_at), episodes, rules, config, expect)
            lanes += of_table.traffic.values()
            found += of_table.risks()
    found.sort(key=lambda pair: most_urgent_first(pair[0]))
    for risk, traffic in found[:MOST_CHARTS]:
        risk.chart = use_chart(traffic, Window(snapshot.start, snapshot.end))
    outcome = Audit(
        **outcome_fields(snapshot, rules.faults, _unread_peaks(lanes)),
        expect=expect,
        risks=[risk for risk, _ in found],
        resources=[_use(traffic) for traffic in lanes if traffic.peak is not None],
    )
    outcome.notes += caveats(snapshot, {source for traffic in lanes for source in traffic.price.sources})
    return with_verdict(outcome)


def most_urgent_first(risk: Risk) -> tuple[int, float, str]:
    return -SEVERITIES.index(risk.severity), -(risk.peak_utilization or 0), risk.id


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
