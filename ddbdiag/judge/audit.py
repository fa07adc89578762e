"""An audit's risks, ranked, and the use of every lane."""

from collections.abc import Iterator

import numpy as np

from ddbdiag import metric_names as names
from ddbdiag.analysis.engine import Trial
from ddbdiag.analysis.load import Load
from ddbdiag.analysis.minutes import Values
from ddbdiag.analysis.rulebook import SIGNALS, Rulebook
from ddbdiag.analysis.signals import Readings
from ddbdiag.analysis.subject import Subject
from ddbdiag.capacity.prices import prices_for
from ddbdiag.config import Config
from ddbdiag.diagnosis import SEVERITIES, Audit, Chart, ResourceUse, Risk
from ddbdiag.judge.charts import RATE, Line, draw
from ddbdiag.judge.finding import evidence_of, finding_fields, headline_of, outcome_fields, stable_id
from ddbdiag.remedies.plan import plan
from ddbdiag.remedies.situation import Needs, Situation, needs_of
from ddbdiag.snapshot import Lane, Observed, Snapshot, Table
from ddbdiag.window import DAY, HOUR, ceil, floor
from ddbdiag.words import duration, number

HEADROOM = 1.5  # brings the peak to two thirds of the limit, clear of the rules' 80%
MOST_CHARTS = 200
FLAT_MINUTES = 120


def audit(snapshot: Snapshot, rulebook: Rulebook, config: Config, expect: float = 1) -> Audit:
    found: list[tuple[Risk, Load]] = []
    resources: list[ResourceUse] = []
    sources = set()
    for observed in snapshot.observed:
        for table in observed.tables:
            if table.settings:
                prices, source = prices_for(observed.place.region, table.settings.table_class, config.prices)
                sources.add(source)
                loads: dict[Lane, Load] = {}
                for lane, subject in _subjects(observed, table, snapshot).items():
                    loads[lane] = Load(subject, loads, expect, prices)
                resources += [_use(load) for load in loads.values() if load.peak is not None]
                found += _risks(loads, rulebook, config)
    found.sort(key=lambda pair: (-SEVERITIES.index(pair[0].severity), -(pair[0].peak_utilization or 0), pair[0].id))
    for risk, load in found[:MOST_CHARTS]:
        risk.chart = _chart(load, snapshot)
    outcome = Audit(
        **outcome_fields(snapshot, rulebook), expect=expect, risks=[risk for risk, _ in found], resources=resources
    )
    outcome.notes = [*outcome.notes, *_caveats(snapshot, sources)]
    return outcome


def _subjects(observed: Observed, table: Table, snapshot: Snapshot) -> dict[Lane, Subject]:
    return Subject(observed, table, Lane(None, "write"), snapshot.taken_at).siblings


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


def _use(load: Load) -> ResourceUse:
    place, (name, units) = load.subject.observed.place, load.binding or (None, None)
    return ResourceUse(
        place.account,
        place.region,
        load.subject.table.name,
        *load.subject.lane,
        limit=name,
        limit_units=units,
        peak_units=round(load.peak or 0, 2),
        peak_period_seconds=load.busiest.period if load.busiest else HOUR,
        peak_utilization=_rounded(load.utilization),
        typical_utilization=_rounded(load.share_of_limit(load.typical)),
    )


def _risks(loads: dict[Lane, Load], rulebook: Rulebook, config: Config) -> Iterator[tuple[Risk, Load]]:
    """For each lane the one risk with the highest priority, or else whatever is worth knowing about its cost."""
    raised: list[tuple[Load, Trial, Situation]] = []
    for load in loads.values():
        matched = [trial for trial in rulebook.trials("risk", Readings(SIGNALS["risk"], load)) if trial.matched]
        serious = [trial for trial in matched if trial.rule.severity != "info"]
        raised += [(load, trial, _situation(load, trial, config)) for trial in serious[:1] or matched]
    needs = needs_of(situation for _, _, situation in raised)
    return ((_risk(load, trial, situation, needs, config), load) for load, trial, situation in raised)


def _situation(load: Load, trial: Trial, config: Config) -> Situation:
    if trial.rule.severity == "info" or load.peak is None:
        return Situation(subject=load.subject, limit=None, peak=None, headroom=HEADROOM)
    busiest, growth = load.busiest, load.expect * config.headroom
    curve = [load.peak] * FLAT_MINUTES
    if busiest:
        curve = [(value or 0) / busiest.period for value in busiest.values for _ in range(busiest.period // 60)]
    return Situation(
        subject=load.subject,
        limit=None,
        peak=max(1, load.expect * load.peak),
        headroom=max(HEADROOM, config.headroom),
        opening_rate=curve[0],
        curve=[growth * rate for rate in curve],
        curve_name=f"{number(growth)} times the busiest hours' traffic",
        no_replay=trial.rule.no_replay,
    )


def _risk(load: Load, trial: Trial, situation: Situation, needs: Needs, config: Config) -> Risk:
    subject, evidence = load.subject, evidence_of(trial)
    planned = plan(situation, [trial], needs, config.prices)
    reached = load.expect * (load.utilization or 0) >= 1
    if load.expect > 1 and reached and load.utilization:
        first = load is max(load.peers.values(), key=lambda peer: peer.utilization or 0)
        order = (
            "the first limit that the table would hit" if first else "one of several limits that the table would hit"
        )
        evidence.insert(0, f"This is {order}, at {number(1 / load.utilization)} times its peak.")
    place = subject.observed.place
    return Risk(
        **finding_fields(subject, trial),
        id=stable_id(place.account, place.region, subject.table.name, *subject.lane, trial.id),
        severity="critical" if reached and trial.rule.severity == "warning" else trial.rule.severity,
        headline=headline_of(trial),
        avoid=trial.say(trial.rule.avoid),
        evidence=evidence,
        checks=[trial.check()],
        remedies=planned.remedies,
        replay_today=planned.replay_today if planned.replay_today and planned.replay_today.works is not None else None,
        peak_utilization=_rounded(load.utilization),
        expected_utilization=_rounded(load.utilization and load.expect * load.utilization),
    )


def _chart(load: Load, snapshot: Snapshot) -> Chart:
    start = floor(snapshot.start, HOUR)
    count = (ceil(snapshot.end, HOUR) - start) // HOUR

    def hours(statistic: str) -> Values:
        grid = np.full(count, np.nan)
        for series in load.subject.history(load.metric, statistic):
            target = grid[(series.first - start) // HOUR :][: len(series.values)]
            target[:] = np.array(series.values[: len(target)], dtype=float)
        return grid

    average = hours("Sum") / HOUR
    average[-1] *= HOUR / max(60, snapshot.end - (start + (count - 1) * HOUR))  # the last hour is not over
    busiest = np.fmax(average, hours(names.PEAK_RATE))
    lines: list[Line] = [("Busiest minute of each hour" if load.busiest else "Hourly average", "consumed", busiest)]
    if load.expect != 1:
        lines.append((f"At {load.expect:g} times the traffic", "demand", load.expect * busiest))
    if load.binding:
        lines.append((f"{load.binding[0].capitalize()} today", "limit", np.full(count, float(load.binding[1]))))
    title = f"{load.subject.lane.operation.title()}s on {load.subject.name}"
    return draw(start, slice(0, count), [(title, RATE, lines)], HOUR)
