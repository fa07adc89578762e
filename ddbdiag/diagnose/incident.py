"""A judged episode, put into words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ddbdiag.analysis.arrays import peak, runs
from ddbdiag.analysis.callers import CallerKind
from ddbdiag.analysis.phase_facts import LEAD_UP_MINUTES
from ddbdiag.analysis.rhythm import period_of
from ddbdiag.diagnose.charts import incident_chart, shown_minutes
from ddbdiag.diagnose.events import events_around, recovery_of
from ddbdiag.diagnose.hot_keys import hot_keys
from ddbdiag.diagnose.judgement import JudgedEpisode, PhaseJudgement
from ddbdiag.dynamodb.limits import LIMIT_TITLES, Reason
from ddbdiag.model.finding import (
    ApiCalls,
    CausePeriod,
    Demand,
    Factor,
    Incident,
    Recurrence,
    UndoneRequests,
    moment,
    stable_id,
)
from ddbdiag.outcome.charts import placed
from ddbdiag.outcome.finding import avoid_of, evidence_of, finding_fields, headline_of
from ddbdiag.remedies.advice import TableAdvice
from ddbdiag.words import counted, duration, listed, percent, significant

MIN_BURSTS = 5  # fewer can keep a rhythm by chance

_CALLERS: dict[CallerKind, str] = {
    "users": "independent callers that retry",
    "workers": "workers that sleep after a refusal",
    "adaptive": "clients that slow themselves down",
    "queue": "a queue that resends at once",
}


def incident_of(judged: JudgedEpisode, advice: TableAdvice, for_card: bool = True) -> Incident:
    """Unless it is `for_card`, it goes without the parts that only a card shows."""
    episode, lead, repetition = judged.episode, judged.lead, judged.repetition
    lane, setup, phase = episode.lane, episode.lane.setup, lead.facts.phase
    place = setup.observed.place
    ranked = advice.remedies(judged.sizing, judged.rules_in_play)
    fix = placed(ranked.fix, judged.replayed.start, lane.minutes.count)
    return Incident(
        **finding_fields(setup, lead.cause, judged.config),
        **_prose(judged),
        **_figures(judged),
        id=stable_id(place.account, place.region, setup.table.name, *setup.lane, repetition.anchor(episode)),
        group=stable_id(place.account, place.region, setup.table.name, *setup.lane),
        severity=judged.severity,
        checks=lead.checks({judgement.cause.id for judgement in judged.phases}) if for_card else [],
        remedies=ranked.remedies,
        demand=demand_of(judged),
        replay_today=ranked.replay_today,
        events=events_around(lead.facts) if for_card else [],
        chart=incident_chart(lead.facts, bool(judged.peaks), fix) if for_card else None,
        start=moment(episode.start),
        end=moment(episode.end),
        ongoing=episode.ongoing,
        limit=phase.limit,
        driven_by=lead.facts.driver.name if lead.facts.driver else None,
        reason=Reason(bool(lane.index), lane.operation, phase.limit).name if phase.named and phase.limit else None,
        confidence=lead.confidence,
        inferred=not phase.named,
        doubt=lead.doubt,
        phases=_cause_periods(judged),
        recovery=recovery_of(episode),
        recurrence=_recurrence(judged),
        hot_keys=hot_keys(episode) if phase.limit in ("key-range", None) or lead.doubt else None,
    )


def _prose(judged: JudgedEpisode) -> dict[str, Any]:
    cause, factors = judged.lead.cause, judged.lead.factors
    evidence = [line for evaluation in judged.rules_in_play for line in evidence_of(evaluation)]
    return {
        "headline": headline_of(cause, *factors),
        "avoid": avoid_of(cause, *factors),
        "evidence": [*evidence, *_sources(judged), *_reservations(judged)],
        "factors": [factor.id for factor in factors],
        "factor_details": [
            Factor(factor.id, factor.rule.title, f"{headline_of(factor)} {factor.say(factor.rule.explanation)}")
            for factor in factors
        ],
    }


def _figures(judged: JudgedEpisode) -> dict[str, Any]:
    episode, loss, share = judged.episode, judged.loss, judged.demand.refused_attempts[0]
    low, high = (round(significant(units / judged.mix.request_units)) for units in loss.undone_units)
    calls = [ApiCalls(api, *(round(row[episode.span].sum()) for row in rows)) for api, rows in episode.calls.items()]
    return {
        "throttled_minutes": int(np.count_nonzero(episode.events)),
        "throttle_events": round(episode.events.sum()),
        "throttled_requests": None if episode.throttled_calls is None else round(episode.throttled_calls.sum()),
        "throttled_share": share and round(share, 5),
        "undone_share": loss.undone_share and significant(loss.undone_share),
        "undone_requests": loss.peaks and UndoneRequests(low, None if loss.peaks.open_ended else high),
        "api_calls": [of_api for of_api in calls if of_api.succeeded or of_api.throttled],
    }


def _recurrence(judged: JudgedEpisode) -> Recurrence | None:
    starts, period_minutes, next_start = judged.repetition
    upcoming = moment(next_start) if next_start and not judged.episode.in_past_window else None
    return Recurrence(len(starts), period_minutes, upcoming) if len(starts) > 1 else None


def _sources(judged: JudgedEpisode) -> Iterator[str]:
    episode, lane, phase = judged.episode, judged.episode.lane, judged.lead.facts.phase
    if relabelled := (lane.published["key-range"] - lane.by_limit["key-range"])[phase.span].sum():
        yield (
            f"AWS labelled {counted(relabelled, 'event')} as a key range's, as it does on a small table at its limit. "
            "The whole traffic was too little to fill a partition."
        )
    elif phase.named and phase.limit:
        metric, named = Reason(False, lane.operation, phase.limit).metric, phase.events.sum()
        part = " under these settings" if named < 0.99 * episode.events.sum() else ""
        yield f"AWS names the limit: {metric} on {lane.setup.name} has {counted(round(named), 'event')}{part}."
    elif phase.limit:
        title = LIMIT_TITLES[phase.limit]
        yield f"No per-cause metric names the limit. That it was the {title} is inferred from consumption."
    bursts = [lane.minutes.time(run.start) for run in runs(episode.events > 0, 1)]
    if len(bursts) >= MIN_BURSTS and episode.resolution == 1 and (period := period_of(bursts)):
        yield f"It came in {len(bursts)} bursts, one every {duration(period)}, as from a scheduled job."
    share, events = judged.demand.refused_attempts
    if share is not None:
        number = counted(round(events), "event")
        yield f"In the worst five minutes {percent(share)} of attempts were refused: {number}, retries included."


def _reservations(judged: JudgedEpisode) -> Iterator[str]:
    """What had to be assumed, and what could not be seen."""
    episode, phase, setup = judged.episode, judged.lead.facts.phase, judged.episode.lane.setup
    if judged.lead.assumed_setting:
        yield "CloudWatch has no history of this setting, so today's value is assumed."
    if judged.lead.facts.scaling.target and phase.limit == "provisioned" and not setup.table.trail:
        yield "Auto scaling's bounds, target and suspension have no full history, so today's are assumed."
    if judged.severity == "warning" and episode.at_limit.possibly.sum() > 2 * episode.at_limit.surely.sum():
        yield "Other traffic hides whether one partition was held at its limit throughout, so the harm may be greater."
    if episode.resolution > 1:
        yield f"Only sums over {duration(episode.resolution)} could be had, which hide shorter peaks."
    if episode.ongoing and episode.in_past_window:
        yield "It was still throttling when the window ended, so its length and counts are of the window only."
    if episode.span.start < LEAD_UP_MINUTES / 2:
        yield "It was already throttling in the earliest minutes that were read. Use a longer window to see its start."


def demand_of(judged: JudgedEpisode) -> Demand | None:
    if not judged.peaks:
        return None
    low, likely, high, open_ended = judged.peaks
    callers = listed([_CALLERS[kind] for kind in judged.demand.fitting_callers], "or")
    basis = f"The minutes fit {callers}, at {counted(judged.mix.request_units, 'unit')} a request."
    if len(judged.episode.calls) > 1:
        basis += (
            " All callers are taken to behave alike, so a mixture of very different ones can fall outside the range."
        )
    if "queue" in judged.demand.fitting_callers and judged.lead.facts.phase.limit == "maximum":
        basis += " A queue behind a maximum shows no minute of its true rate, so this estimate is a weak one."
    if open_ended:
        basis += " Callers that hold back cause few refusals, so nothing shows how much more they wanted."
    most = peak(judged.episode.lane.consumed[shown_minutes(judged.episode)]) or 0
    return Demand(low, likely, high, basis, open_ended, round(most, 2) if most > 1.005 * likely else None)


def _cause_periods(judged: JudgedEpisode) -> list[CausePeriod]:
    """One for each cause, in order of time; none where there was only one."""
    by_cause: dict[str, list[PhaseJudgement]] = {}
    for judgement in judged.phases:
        by_cause.setdefault(judgement.cause.id, []).append(judgement)
    periods = [
        CausePeriod(
            cause=cause,
            title=alike[0].cause.rule.title,
            headline=headline_of(alike[0].cause),
            start=moment(min(judgement.facts.phase.start for judgement in alike)),
            end=moment(max(judgement.facts.phase.end for judgement in alike)),
            throttle_events=round(np.sum([judgement.facts.phase.events.sum() for judgement in alike])),
        )
        for cause, alike in by_cause.items()
    ]
    return sorted(periods, key=lambda period: period.start) if len(periods) > 1 else []
