"""An audit's risks, ranked, and the use of every lane."""

from collections.abc import Iterator

import numpy as np

from ddbdiag.analysis.minutes import Values
from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.config import Config
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.prices import prices_for
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.engine.rulebook import SIGNALS, Rulebook
from ddbdiag.findings.charts import RATE, MinuteTrace, draw
from ddbdiag.findings.finding import evidence_of, finding_fields, headline_of, outcome_fields, stable_id
from ddbdiag.model.diagnosis import SEVERITIES, Audit, Chart, ResourceUse, Risk
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Lane, Observed, Snapshot, Table
from ddbdiag.remedies.ranking import rank_remedies
from ddbdiag.remedies.shortfall import Needs, Shortfall, needs_of
from ddbdiag.signals.catalogue import SignalValues
from ddbdiag.window import DAY, HOUR, ceil, floor
from ddbdiag.words import duration, number

HEADROOM = 1.5  # brings the peak to two thirds of the limit, clear of the rules' 80%
MOST_CHARTS = 200
FLAT_MINUTES = 120


def audit(snapshot: Snapshot, rulebook: Rulebook, config: Config, expect: float = 1) -> Audit:
    found: list[tuple[Risk, LaneTraffic]] = []
    resources: list[ResourceUse] = []
    sources = set()
    for observed in snapshot.observed:
        for table in observed.tables:
            if table.settings:
                prices, source = prices_for(observed.place.region, table.settings.table_class, config.prices)
                sources.add(source)
                traffic_by_lane: dict[Lane, LaneTraffic] = {}
                for lane, setup in _setups(observed, table, snapshot).items():
                    traffic_by_lane[lane] = LaneTraffic(setup, traffic_by_lane, expect, prices)
                resources += [_use(traffic) for traffic in traffic_by_lane.values() if traffic.peak is not None]
                found += _risks(traffic_by_lane, rulebook, config)
    found.sort(key=lambda pair: (-SEVERITIES.index(pair[0].severity), -(pair[0].peak_utilization or 0), pair[0].id))
    for risk, traffic in found[:MOST_CHARTS]:
        risk.chart = _chart(traffic, snapshot)
    outcome = Audit(
        **outcome_fields(snapshot, rulebook), expect=expect, risks=[risk for risk, _ in found], resources=resources
    )
    outcome.notes = [*outcome.notes, *_caveats(snapshot, sources)]
    return outcome


def _setups(observed: Observed, table: Table, snapshot: Snapshot) -> dict[Lane, LaneSetup]:
    return LaneSetup(observed, table, Lane(None, "write"), snapshot.taken_at).siblings


def _caveats(snapshot: Snapshot, price_sources: set[str]) -> Iterator[str]:
    if snapshot.end - snapshot.start < 32 * DAY:
        span = duration((snapshot.end - snapshot.start) / 60)
        yield (
            f"This rests on {span} of traffic, which can miss month-end and other rare peaks. "
            "Lower nothing on it alone."
        )
    yield "CloudWatch cannot see a hot key or a spike inside a minute, so an audit cannot warn of those."
    if price_sources:
        yield f"Costs use {'; '.join(sorted(price_sources))}, and leave out storage and reserved capacity."


def _rounded(share: float | None) -> float | None:
    return None if share is None else round(share, 4)


def _use(traffic: LaneTraffic) -> ResourceUse:
    place, (name, units) = traffic.setup.observed.place, traffic.binding or (None, None)
    return ResourceUse(
        place.account,
        place.region,
        traffic.setup.table.name,
        *traffic.setup.lane,
        limit=name,
        limit_units=units,
        peak_units=round(traffic.peak or 0, 2),
        peak_period_seconds=traffic.busiest.period if traffic.busiest else HOUR,
        peak_utilization=_rounded(traffic.utilization),
        typical_utilization=_rounded(traffic.share_of_limit(traffic.typical)),
    )


def _risks(
    traffic_by_lane: dict[Lane, LaneTraffic], rulebook: Rulebook, config: Config
) -> Iterator[tuple[Risk, LaneTraffic]]:
    """For each lane the one risk with the highest priority, or else whatever is worth knowing about its cost."""
    raised: list[tuple[LaneTraffic, RuleEvaluation, Shortfall]] = []
    for traffic in traffic_by_lane.values():
        matched = [
            evaluation
            for evaluation in rulebook.evaluations("risk", SignalValues(SIGNALS["risk"], traffic))
            if evaluation.matched
        ]
        serious = [evaluation for evaluation in matched if evaluation.rule.severity != "info"]
        raised += [
            (traffic, evaluation, _shortfall(traffic, evaluation, config)) for evaluation in serious[:1] or matched
        ]
    needs = needs_of(shortfall for _, _, shortfall in raised)
    return (
        (_risk(traffic, evaluation, shortfall, needs, config), traffic) for traffic, evaluation, shortfall in raised
    )


def _shortfall(traffic: LaneTraffic, evaluation: RuleEvaluation, config: Config) -> Shortfall:
    if evaluation.rule.severity == "info" or traffic.peak is None:
        return Shortfall(setup=traffic.setup, limit=None, peak=None, headroom=HEADROOM)
    busiest, growth = traffic.busiest, traffic.expect * config.headroom
    curve = [traffic.peak] * FLAT_MINUTES
    if busiest:
        curve = [(value or 0) / busiest.period for value in busiest.values for _ in range(busiest.period // 60)]
    return Shortfall(
        setup=traffic.setup,
        limit=None,
        peak=max(1, traffic.expect * traffic.peak),
        headroom=max(HEADROOM, config.headroom),
        opening_rate=curve[0],
        curve=[growth * rate for rate in curve],
        curve_name=f"{number(growth)} times the busiest hours' traffic",
        no_replay=evaluation.rule.no_replay,
    )


def _risk(traffic: LaneTraffic, evaluation: RuleEvaluation, shortfall: Shortfall, needs: Needs, config: Config) -> Risk:
    setup, evidence = traffic.setup, evidence_of(evaluation)
    ranked = rank_remedies(shortfall, [evaluation], needs, config.prices)
    reached = traffic.expect * (traffic.utilization or 0) >= 1
    if traffic.expect > 1 and reached and traffic.utilization:
        first = traffic is max(traffic.peers.values(), key=lambda peer: peer.utilization or 0)
        order = (
            "the first limit that the table would hit" if first else "one of several limits that the table would hit"
        )
        evidence.insert(0, f"This is {order}, at {number(1 / traffic.utilization)} times its peak.")
    place = setup.observed.place
    return Risk(
        **finding_fields(setup, evaluation),
        id=stable_id(place.account, place.region, setup.table.name, *setup.lane, evaluation.id),
        severity="critical" if reached and evaluation.rule.severity == "warning" else evaluation.rule.severity,
        headline=headline_of(evaluation),
        avoid=evaluation.say(evaluation.rule.avoid),
        evidence=evidence,
        checks=[evaluation.check()],
        remedies=ranked.remedies,
        replay_today=ranked.replay_today if ranked.replay_today and ranked.replay_today.works is not None else None,
        peak_utilization=_rounded(traffic.utilization),
        expected_utilization=_rounded(traffic.utilization and traffic.expect * traffic.utilization),
    )


def _chart(traffic: LaneTraffic, snapshot: Snapshot) -> Chart:
    start = floor(snapshot.start, HOUR)
    count = (ceil(snapshot.end, HOUR) - start) // HOUR

    def hours(statistic: str) -> Values:
        grid = np.full(count, np.nan)
        for series in traffic.setup.history(traffic.metric, statistic):
            target = grid[(series.first - start) // HOUR :][: len(series.values)]
            target[:] = np.array(series.values[: len(target)], dtype=float)
        return grid

    average = hours("Sum") / HOUR
    average[-1] *= HOUR / max(60, snapshot.end - (start + (count - 1) * HOUR))  # the last hour is not over
    busiest = np.fmax(average, hours(names.PEAK_RATE))
    lines: list[MinuteTrace] = [
        ("Busiest minute of each hour" if traffic.busiest else "Hourly average", "consumed", busiest)
    ]
    if traffic.expect != 1:
        lines.append((f"At {traffic.expect:g} times the traffic", "demand", traffic.expect * busiest))
    if traffic.binding:
        lines.append((f"{traffic.binding[0].capitalize()} today", "limit", np.full(count, float(traffic.binding[1]))))
    title = f"{traffic.setup.lane.operation.title()}s on {traffic.setup.name}"
    return draw(start, slice(0, count), [(title, RATE, lines)], HOUR)
