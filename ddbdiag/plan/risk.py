"""One harm that a plan would do, as a risk."""

import math

import numpy as np

from ddbdiag.analysis.arrays import runs
from ddbdiag.audit.risks import rounded_share
from ddbdiag.config import Config
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.model.finding import Chart, Risk, moment, stable_id
from ddbdiag.model.plan_summary import PlanEffect, ThrottledSpan
from ddbdiag.outcome.charts import RATE, MinuteTrace, draw
from ddbdiag.outcome.finding import evidence_of, finding_fields, headline_of
from ddbdiag.outcome.severity import refuses_critical_share, risk_severity
from ddbdiag.plan import signals
from ddbdiag.plan.concerns import PlanConcern
from ddbdiag.plan.remedy import code_fix
from ddbdiag.plan.trial import Trial
from ddbdiag.remedies.write_up import HELD_DOWN
from ddbdiag.window import DAY, MINUTE

JOINED_MINUTES = 60  # throttling with a shorter pause is one span
UNPUBLISHED_MINUTES = 10  # zeros this new are no drop in traffic
MAX_LIMIT_OVER_PEAK = 5  # a higher limit would flatten the chart


def plan_risk(
    concern: PlanConcern, evaluation: RuleEvaluation, config: Config, usd_a_month: float | None, most_wanted: float
) -> Risk:
    """`most_wanted` is the top of the range of a demand that was held down. The advice covers that, if it is finite."""
    unsized = math.isinf(most_wanted)
    headroom = max(config.headroom, 0 if unsized else most_wanted / max(concern.demand.peak, 1))
    setup, trial, change = concern.setup, concern.trial, concern.change
    place, utilization = setup.observed.place, _utilization(trial) if trial else None
    fields = finding_fields(setup, evaluation, config)
    if concern.lane.is_new:
        fields["settings"] = {"Status": "not created yet"}
    evidence = evidence_of(evaluation)
    if concern.is_estimated:
        evidence.append("Throttling held its consumption down, so its estimated demand stands in.")
    return Risk(
        **fields,
        id=stable_id(place.account, place.region, setup.table.name, *setup.lane, evaluation.id),
        severity=risk_severity(evaluation.rule.severity, _is_critical(concern, config)),
        headline=headline_of(evaluation),
        avoid=evaluation.say(evaluation.rule.avoid),
        evidence=evidence,
        checks=[evaluation.check()],
        remedies=[code_fix(concern, evaluation, headroom, HELD_DOWN if unsized else "")],
        peak_utilization=rounded_share(utilization and utilization / concern.demand.surge),
        expected_utilization=rounded_share(utilization),
        address=(change and change.address) or None,
        plan=_effect(concern, usd_a_month),
    )


def _utilization(trial: Trial) -> float:
    """Where auto scaling is behind, it is the capacity of that minute that binds, and not its maximum."""
    return float(
        (trial.demand.rates / trial.ready).max(initial=trial.utilization, where=trial.refused_without_credit > 0)
    )


def _is_critical(concern: PlanConcern, config: Config) -> bool:
    """Whether it takes away items or something that was used in the last day, or refuses a serious share."""
    if concern.kind in ("index-key", "deploy-refused"):
        return False  # only the key's name speaks against the one, and the other changes nothing
    if concern.kind == "table-replaced" and concern.items_lost:
        return True
    if not concern.trial:
        is_replicated = concern.kind == "replica-removed" and concern.setup.lane.operation == "write"
        return concern.idle_minutes is not None and concern.idle_minutes * MINUTE < DAY and not is_replicated
    if concern.demand.surge > 1 and concern.falls_short:
        return True  # as in a launch's own audit
    is_serious = refuses_critical_share(concern.trial.refused, concern.demand.rates, config.severity)
    return is_serious and (concern.is_worse or concern.falls_short)


def _effect(concern: PlanConcern, usd_a_month: float | None) -> PlanEffect:
    lane, trial, least = concern.lane, concern.trial, concern.least
    effect = PlanEffect(
        today="no such index" if lane.is_new else lane.today.in_words,
        planned=_planned(concern),
        usd_a_month=usd_a_month,
    )
    if trial and (concern.is_worse or concern.falls_short):
        effect.throttled, effect.throttled_minutes = _spans(trial), round(signals.throttled_for(concern))
    if least and least.units:
        effect.attribute, effect.least_value = least.change.attribute or None, least.units
    elif trial and concern.kind == "scaling-stopped" and concern.demand.peak:
        effect.attribute, effect.least_value = signals.capacity_attribute(concern), math.ceil(concern.demand.peak)
    return effect


def _planned(concern: PlanConcern) -> str:
    if concern.trial:
        return concern.trial.settings.in_words + _when(concern)
    if concern.kind == "table-deleted" and signals.retained(concern):
        return "kept in AWS, but no longer in the code"
    return f"an index on {signals.new_key(concern)}" if concern.kind == "index-key" else concern.kind.partition("-")[2]


def _when(concern: PlanConcern) -> str:
    """The dates behind a finding that the settings alone would not explain."""

    def date(at: int) -> str:
        return f"{moment(at):%d %b %Y %H:%M} UTC".lstrip("0")

    if comes_at := concern.demand.comes_at:
        return f". This is judged as the schedules stand from {date(comes_at)}"
    now, schedules = concern.setup.taken_at, concern.lane.planned.schedules.values()
    later = (action for action in schedules if action.repeats and action.start > now)
    waiting = [action.start for action in later if not action.runs_at(now)]
    return f". A schedule starts only on {date(min(waiting))}" if waiting else ""


def _spans(trial: Trial) -> list[ThrottledSpan]:
    start = trial.demand.start
    return [
        ThrottledSpan(moment(start + MINUTE * run.start), moment(start + MINUTE * run.stop))
        for run in runs(trial.refused > 0, JOINED_MINUTES)
    ]


def plan_chart(concern: PlanConcern) -> Chart:
    demand, setup = concern.demand, concern.setup
    label = "Demand" if concern.is_estimated else "Consumed"
    if concern.lane.is_new:
        label = "The table's writes"
    if demand.surge != 1:
        label += f", times {demand.surge:g}"
    lines: list[MinuteTrace] = [(label, "consumed", demand.rates)]
    is_shown = not concern.lane.of_table.sensitive
    if is_shown and concern.trial:
        lines.append(("Planned limit", "limit", concern.trial.limit))
    if is_shown and concern.today and concern.today.limit.min() <= MAX_LIMIT_OVER_PEAK * demand.peak:
        lines.append(("Limit today", "reference", concern.today.limit))
    title = f"{setup.lane.operation.title()}s on {setup.name}"
    newest = demand.rates[-UNPUBLISHED_MINUTES:]
    shown = slice(0, len(demand.rates) - len(newest) + len(np.trim_zeros(newest, "b")))
    return draw(demand.start, shown, [(title, RATE, lines)])
