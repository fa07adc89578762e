"""One episode, judged and put into words."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ddbdiag.analysis.demand import DemandEstimate
from ddbdiag.analysis.incidents import Episode, split_into_phases
from ddbdiag.analysis.minutes import peak, zeroed
from ddbdiag.analysis.phase_facts import LEAD_UP_MINUTES, PhaseFacts
from ddbdiag.analysis.recurrence import Repetition
from ddbdiag.config import Config
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import LIMIT_TITLES, Reason
from ddbdiag.engine.rulebook import Rulebook
from ddbdiag.findings.charts import AFTER_MINUTES, incident_chart, placed
from ddbdiag.findings.events import events_around
from ddbdiag.findings.finding import evidence_of, finding_fields, headline_of, stable_id
from ddbdiag.findings.hot_keys import command_to_enable, hot_keys
from ddbdiag.findings.judgement import PhaseJudgement, severity_of
from ddbdiag.model.diagnosis import ApiCalls, CausePeriod, Demand, Factor, Incident, Recurrence, moment
from ddbdiag.model.snapshot import Lane
from ddbdiag.remedies.ranking import rank_remedies
from ddbdiag.remedies.shortfall import Needs, RecurringJob, Shortfall
from ddbdiag.words import counted, duration, percent

MOST_REPLAY_MINUTES = 360


class JudgedEpisode:
    def __init__(self, episode: Episode, repetition: Repetition, rulebook: Rulebook, config: Config) -> None:
        self.episode, self.repetition, self.config = episode, repetition, config
        self.demand = DemandEstimate(episode, config.sdk_attempts)
        self.judgements = [
            PhaseJudgement(PhaseFacts(phase, self.demand, repetition), rulebook) for phase in split_into_phases(episode)
        ]
        self.lead = self.judgements[0]
        self.severity = severity_of(self.demand, config.severity)
        self.peaks = None if self.lead.cause.rule.no_replay else self.lead.facts.peaks

    @cached_property
    def replayed(self) -> slice:
        """The lead-up and the episode; of a long one, the hours around its peak."""
        span, curve = self.episode.span, zeroed(self.demand.curve)
        worst = span.start + int(curve[span].argmax())
        first = max(0, span.start - LEAD_UP_MINUTES, worst - MOST_REPLAY_MINUTES // 2)
        return slice(first, min(len(curve), span.stop + AFTER_MINUTES, first + MOST_REPLAY_MINUTES))

    @cached_property
    def shortfall(self) -> Shortfall:
        facts, signals, lane, span = self.lead.facts, self.lead.signals, self.episode.lane, self.replayed
        low, likely, _ = self.peaks or (None, None, None)
        limit, state = facts.phase.limit, signals["scaling_state"]
        held_at = signals["own_limit" if limit in ("provisioned", "maximum") else "consumed"]
        if limit == "key-range":
            held_at = signals["plateau"]
        stuck = state == "at its maximum" or (state in ("stalled", "off") and not self.episode.ongoing)
        onset = min(facts.overload.start, self.episode.span.start)
        job = RecurringJob(
            lane.minutes.time(onset), self.episode.span.stop - onset, self.repetition.period_minutes or 0
        )
        return Shortfall(
            setup=facts.setup,
            limit=limit if facts.phase.named else None,
            peak=likely,
            low_share=low / likely if low and likely else 1,
            headroom=self.config.headroom,
            curve=zeroed(self.demand.curve[span]).tolist() if likely else [],
            no_replay=self.lead.cause.rule.no_replay,
            capacity_then=int(float(signals["capacity_at_start"] or 0)) or None if limit == "provisioned" else None,
            held_at=float(held_at) if held_at and (likely or limit == "provisioned") else None,
            refused_then=60 * float(zeroed(self.demand.curve - lane.consumed)[span].sum()),
            scaling_was_stuck=limit == "provisioned" and stuck,
            ongoing=self.episode.ongoing,
            in_doubt=bool(self.lead.doubt),
            companions=self._companions(low, likely) if low and likely else {},
            job=job if job.period else None,
            key_command=command_to_enable(self.episode),
        )

    def _companions(self, low: float, likely: float) -> dict[Lane, tuple[float, float]]:
        lane, companions = self.episode.lane, {}
        for other in lane.setup.siblings:
            if other.operation == lane.operation == "write" and other != lane.setup.lane:
                consumed = lane.minutes.samples(names.consumed("write"), "Sum", other.index_name) / 60
                share = self.demand.fanout(consumed) / self.demand.own_fanout
                companions[other] = (share * low, share * likely)
        return companions

    def incident(self, needs: Needs) -> Incident:
        episode, lead, lane, setup = self.episode, self.lead, self.episode.lane, self.episode.lane.setup
        place, phase, factors = setup.observed.place, lead.facts.phase, lead.factors
        ranked = rank_remedies(
            self.shortfall, [lead.cause, *factors], needs, self.config.prices, self.severity == "info"
        )
        leads = [said for factor in factors if (said := factor.say(*factor.rule.lead))]
        avoids = [evaluation.say(evaluation.rule.avoid) for evaluation in (*factors, lead.cause)]
        calls, repeats = episode.throttled_calls, len(self.repetition.starts)
        share = self.demand.throttled_share[0]
        upcoming = moment(self.repetition.next_start) if self.repetition.next_start else None
        return Incident(
            **finding_fields(setup, lead.cause),
            id=stable_id(place.account, place.region, setup.table.name, *setup.lane, self.repetition.anchor(episode)),
            group=stable_id(place.account, place.region, setup.table.name, *setup.lane),
            severity=self.severity,
            headline=" ".join([*leads, headline_of(lead.cause)]),
            avoid=next(filter(None, avoids), ""),
            evidence=[
                *evidence_of(lead.cause),
                *(line for it in factors for line in evidence_of(it)),
                *self._provenance(),
            ],
            checks=lead.checks(),
            remedies=ranked.remedies,
            demand=self._demand(),
            replay_today=ranked.replay_today,
            events=events_around(lead.facts),
            chart=incident_chart(
                lead.facts, bool(self.peaks), placed(ranked.fix, self.replayed.start, lane.minutes.count)
            ),
            start=moment(episode.start),
            end=moment(episode.end),
            ongoing=episode.ongoing,
            throttle_events=round(episode.events.sum()),
            throttled_requests=None if calls is None else round(calls.sum()),
            throttled_share=None if share is None else round(share, 5),
            reason=Reason(bool(lane.index), lane.operation, phase.limit).name if phase.named and phase.limit else None,
            confidence=lead.confidence,
            inferred=not phase.named,
            doubt=lead.doubt,
            factors=[factor.id for factor in factors],
            factor_details=[
                Factor(it.id, it.rule.title, f"{headline_of(it)} {it.say(it.rule.explanation)}") for it in factors
            ],
            phases=self._phases(),
            recurrence=Recurrence(repeats, self.repetition.period_minutes, upcoming) if repeats > 1 else None,
            hot_keys=hot_keys(episode) if phase.limit in ("key-range", None) or lead.doubt else None,
            api_calls=[
                ApiCalls(api, round(made[episode.span].sum()), round(refused[episode.span].sum()))
                for api, (made, refused) in episode.calls.items()
                if made[episode.span].any() or refused[episode.span].any()
            ],
        )

    def _provenance(self) -> Iterator[str]:
        """Where the verdict comes from, and what it had to assume."""
        episode, phase, setup = self.episode, self.lead.facts.phase, self.episode.lane.setup
        share, events = self.demand.throttled_share
        if phase.named and phase.limit:
            metric = Reason(False, episode.lane.operation, phase.limit).metric
            yield f"AWS names the limit: {metric} on {setup.name} has {counted(round(phase.events.sum()), 'event')}."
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
        since = episode.lane.consumed[episode.span.stop :][episode.lane.minutes.settled[episode.span.stop :]]
        if not episode.ongoing and not setup.gone and since.size and not np.isfinite(since).any():
            yield "CloudWatch has no data for it after the last throttle, so it may not have ended."
        if self.lead.assumed_setting:
            yield "CloudWatch has no history of this setting, so today's value is assumed."
        if self.lead.facts.scaling and phase.limit == "provisioned":
            yield "Auto scaling's bounds, target and suspension have no full history, so today's are assumed."
        if (resolution := peak(episode.lane.minutes.resolution[episode.span]) or 1) > 1:
            yield f"Only sums over {duration(resolution)} could be had, which hide shorter peaks."
        if episode.span.start < LEAD_UP_MINUTES / 2:
            yield (
                "It was already throttling in the earliest minutes that were read. "
                "Use a longer window to see its start."
            )

    def _demand(self) -> Demand | None:
        if not self.peaks:
            return None
        low, likely, high = self.demand.attempts
        source = (
            "as the unthrottled minutes beside it show"
            if self.demand.measured_attempts == likely
            else f"the range is for {low} to {high}"
        )
        basis = (
            f"Consumption plus refused requests, at {counted(self.demand.request_units, 'unit')} each and up to "
            f"{counted(likely, 'attempt')} a request ({source})."
        )
        least, expected, most = (round(value, 1) for value in self.peaks)
        return Demand(least, expected, most, basis)

    def _phases(self) -> list[CausePeriod]:
        """One for each cause, in order of time; none where there was only one."""
        by_cause: dict[str, list[PhaseJudgement]] = {}
        for judgement in self.judgements:
            by_cause.setdefault(judgement.cause.id, []).append(judgement)
        phases = [
            CausePeriod(
                cause=cause,
                title=alike[0].cause.rule.title,
                headline=headline_of(alike[0].cause),
                start=moment(min(judgement.facts.start for judgement in alike)),
                end=moment(max(judgement.facts.end for judgement in alike)),
                throttle_events=round(np.sum([judgement.facts.phase.events.sum() for judgement in alike])),
            )
            for cause, alike in by_cause.items()
        ]
        return sorted(phases, key=lambda phase: phase.start) if len(phases) > 1 else []
