"""A judged episode, put into words."""

from collections.abc import Iterator

import numpy as np

from ddbdiag.analysis.callers import CallerKind
from ddbdiag.analysis.phase_facts import LEAD_UP_MINUTES
from ddbdiag.diagnose.charts import incident_chart
from ddbdiag.diagnose.events import events_around
from ddbdiag.diagnose.hot_keys import hot_keys
from ddbdiag.diagnose.judgement import JudgedEpisode, PhaseJudgement
from ddbdiag.diagnose.recovery import recovery_of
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
from ddbdiag.outcome.finding import evidence_of, finding_fields, headline_of
from ddbdiag.remedies.ranking import rank_remedies
from ddbdiag.remedies.sizing_input import Needs
from ddbdiag.words import counted, duration, listed, number, percent, significant

_CALLERS: dict[CallerKind, str] = {
    "users": "independent callers that retry",
    "workers": "workers that sleep after a refusal",
    "adaptive": "clients that slow themselves down",
    "queue": "a queue that resends at once",
}


def incident_of(judged: JudgedEpisode, needs: Needs) -> Incident:
    episode, lead, repetition = judged.episode, judged.lead, judged.repetition
    lane, setup, phase, factors = episode.lane, episode.lane.setup, lead.facts.phase, lead.factors
    place = setup.observed.place
    harmless = judged.severity == "info" and judged.seen_whole
    ranked = rank_remedies(judged.sizing, judged.rules_in_play, needs, judged.config.prices, harmless)
    leads = [said for factor in factors if (said := factor.say(*factor.rule.lead))]
    avoids = [evaluation.say(evaluation.rule.avoid) for evaluation in (*factors, lead.cause)]
    calls, repeats, share = episode.throttled_calls, len(repetition.starts), judged.demand.refused_attempts[0]
    undone = judged.loss.undone_share
    upcoming = moment(repetition.next_start) if repetition.next_start and not episode.in_past_window else None
    return Incident(
        **finding_fields(setup, lead.cause, judged.config),
        id=stable_id(place.account, place.region, setup.table.name, *setup.lane, repetition.anchor(episode)),
        group=stable_id(place.account, place.region, setup.table.name, *setup.lane),
        severity=judged.severity,
        headline=" ".join([*leads, headline_of(lead.cause)]),
        avoid=next(filter(None, avoids), ""),
        evidence=[*(line for it in judged.rules_in_play for line in evidence_of(it)), *_provenance(judged)],
        checks=lead.checks(),
        remedies=ranked.remedies,
        demand=demand_of(judged),
        replay_today=ranked.replay_today,
        events=events_around(lead.facts),
        chart=incident_chart(
            lead.facts, bool(judged.peaks), placed(ranked.fix, judged.replayed.start, lane.minutes.count)
        ),
        start=moment(episode.start),
        end=moment(episode.end),
        ongoing=episode.ongoing,
        limit=phase.limit,
        throttled_minutes=int(np.count_nonzero(episode.events)),
        throttle_events=round(episode.events.sum()),
        throttled_requests=None if calls is None else round(calls.sum()),
        throttled_share=None if share is None else round(share, 5),
        undone_share=None if undone is None else significant(undone),
        undone_requests=_undone_requests(judged),
        driven_by=lead.facts.driver.name if lead.facts.driver else None,
        reason=Reason(bool(lane.index), lane.operation, phase.limit).name if phase.named and phase.limit else None,
        confidence=lead.confidence,
        inferred=not phase.named,
        doubt=lead.doubt,
        factors=[factor.id for factor in factors],
        factor_details=[
            Factor(it.id, it.rule.title, f"{headline_of(it)} {it.say(it.rule.explanation)}") for it in factors
        ],
        phases=_cause_periods(judged),
        recovery=recovery_of(episode),
        recurrence=Recurrence(repeats, repetition.period_minutes, upcoming) if repeats > 1 else None,
        hot_keys=hot_keys(episode) if phase.limit in ("key-range", None) or lead.doubt else None,
        api_calls=[
            ApiCalls(api, round(made[episode.span].sum()), round(refused[episode.span].sum()))
            for api, (made, refused) in episode.calls.items()
            if made[episode.span].any() or refused[episode.span].any()
        ],
    )


def _undone_requests(judged: JudgedEpisode) -> UndoneRequests | None:
    if not (peaks := judged.loss.peaks):
        return None
    low, high = (round(significant(units / judged.mix.request_units)) for units in judged.loss.undone_units)
    return UndoneRequests(low, None if peaks.open_ended else high)


def _provenance(judged: JudgedEpisode) -> Iterator[str]:
    """Where the cause comes from, and what it had to assume."""
    episode, phase, setup = judged.episode, judged.lead.facts.phase, judged.episode.lane.setup
    share, events = judged.demand.refused_attempts
    if relabelled := (episode.lane.published["key-range"] - episode.lane.by_limit["key-range"])[phase.span].sum():
        yield (
            f"AWS labelled {counted(relabelled, 'event')} as a key range's, as it does on a small table at its limit. "
            "The whole traffic was too little to fill a partition."
        )
    elif phase.named and phase.limit:
        metric = Reason(False, episode.lane.operation, phase.limit).metric
        events_named, part = (
            counted(round(phase.events.sum()), "event"),
            phase.events.sum() < 0.99 * episode.events.sum(),
        )
        yield f"AWS names the limit: {metric} on {setup.name} has {events_named}{' under these settings' * bool(part)}."
    elif phase.limit:
        yield (
            "No per-cause metric names the limit. "
            f"That it was the {LIMIT_TITLES[phase.limit]} is inferred from consumption."
        )
    if share is not None:
        yield (
            f"In the worst five minutes {percent(share)} of attempts were refused: "
            f"{counted(round(events), 'event')}, retries included."
        )
    if judged.peaks and (later := judged.demand.served_afterwards) > judged.peaks.likely:
        yield f"Later it consumed {number(later)} units a second, as delayed work caught up or traffic grew."
    if judged.lead.assumed_setting:
        yield "CloudWatch has no history of this setting, so today's value is assumed."
    if judged.lead.facts.scaling.target and phase.limit == "provisioned" and not setup.table.trail:
        yield "Auto scaling's bounds, target and suspension have no full history, so today's are assumed."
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
    if open_ended:
        basis += " Callers that hold back cause few refusals, so nothing shows how much more they wanted."
    return Demand(low, likely, high, basis, open_ended)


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
