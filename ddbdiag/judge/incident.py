"""One episode, judged and put into words."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ddbdiag import metric_names as names
from ddbdiag.analysis.case import LEAD_UP_MINUTES, Case
from ddbdiag.analysis.demand import DemandEstimate
from ddbdiag.analysis.incidents import Episode, split_into_phases
from ddbdiag.analysis.minutes import peak, zeroed
from ddbdiag.analysis.recurrence import Rhythm
from ddbdiag.analysis.rulebook import Rulebook
from ddbdiag.capacity.limits import LIMIT_TITLES, Reason
from ddbdiag.config import Config
from ddbdiag.diagnosis import ApiCalls, Demand, Factor, Incident, Phase, Recurrence, moment
from ddbdiag.judge.charts import AFTER_MINUTES, incident_chart, placed
from ddbdiag.judge.events import events_around
from ddbdiag.judge.finding import evidence_of, finding_fields, headline_of, stable_id
from ddbdiag.judge.hot_keys import command_to_enable, hot_keys
from ddbdiag.judge.verdict import Verdict, severity_of
from ddbdiag.remedies import situation as situations
from ddbdiag.remedies.plan import plan
from ddbdiag.remedies.situation import Needs, Situation
from ddbdiag.snapshot import Lane
from ddbdiag.words import counted, duration, percent

MOST_REPLAY_MINUTES = 360


class JudgedEpisode:
    def __init__(self, episode: Episode, rhythm: Rhythm, rulebook: Rulebook, config: Config) -> None:
        self.episode, self.rhythm, self.config = episode, rhythm, config
        self.demand = DemandEstimate(episode, config.sdk_attempts)
        self.verdicts = [Verdict(Case(phase, self.demand, rhythm), rulebook) for phase in split_into_phases(episode)]
        self.lead = self.verdicts[0]
        self.severity = severity_of(self.demand, config.severity)
        self.peaks = None if self.lead.cause.rule.no_replay else self.lead.case.peaks

    @cached_property
    def replayed(self) -> slice:
        """The lead-up and the episode; of a long one, the hours around its peak."""
        span, curve = self.episode.span, zeroed(self.demand.curve)
        worst = span.start + int(curve[span].argmax())
        first = max(0, span.start - LEAD_UP_MINUTES, worst - MOST_REPLAY_MINUTES // 2)
        return slice(first, min(len(curve), span.stop + AFTER_MINUTES, first + MOST_REPLAY_MINUTES))

    @cached_property
    def situation(self) -> Situation:
        case, readings, lane, span = self.lead.case, self.lead.readings, self.episode.lane, self.replayed
        low, likely, _ = self.peaks or (None, None, None)
        limit, state = case.phase.limit, readings["scaling_state"]
        held_at = readings["own_limit" if limit in ("provisioned", "maximum") else "consumed"]
        if limit == "key-range":
            held_at = readings["plateau"]
        stuck = state == "at its maximum" or (state in ("stalled", "off") and not self.episode.ongoing)
        onset = min(case.overload.start, self.episode.span.start)
        job = situations.Rhythm(
            lane.minutes.time(onset), self.episode.span.stop - onset, self.rhythm.period_minutes or 0
        )
        return Situation(
            subject=case.subject,
            limit=limit if case.phase.named else None,
            peak=likely,
            low_share=low / likely if low and likely else 1,
            headroom=self.config.headroom,
            curve=zeroed(self.demand.curve[span]).tolist() if likely else [],
            no_replay=self.lead.cause.rule.no_replay,
            capacity_then=int(float(readings["capacity_at_start"] or 0)) or None if limit == "provisioned" else None,
            held_at=float(held_at) if held_at and (likely or limit == "provisioned") else None,
            refused_then=60 * float(zeroed(self.demand.curve - lane.consumed)[span].sum()),
            scaling_was_stuck=limit == "provisioned" and stuck,
            ongoing=self.episode.ongoing,
            in_doubt=bool(self.lead.doubt),
            companions=self._companions(low, likely) if low and likely else {},
            rhythm=job if job.period else None,
            key_command=command_to_enable(self.episode),
        )

    def _companions(self, low: float, likely: float) -> dict[Lane, tuple[float, float]]:
        lane, companions = self.episode.lane, {}
        for other in lane.subject.siblings:
            if other.operation == lane.operation == "write" and other != lane.subject.lane:
                consumed = lane.minutes.samples(names.consumed("write"), "Sum", other.index_name) / 60
                share = self.demand.fanout(consumed) / self.demand.own_fanout
                companions[other] = (share * low, share * likely)
        return companions

    def incident(self, needs: Needs) -> Incident:
        episode, lead, lane, subject = self.episode, self.lead, self.episode.lane, self.episode.lane.subject
        place, phase, factors = subject.observed.place, lead.case.phase, lead.factors
        planned = plan(self.situation, [lead.cause, *factors], needs, self.config.prices, self.severity == "info")
        leads = [said for factor in factors if (said := factor.say(*factor.rule.lead))]
        avoids = [trial.say(trial.rule.avoid) for trial in (*factors, lead.cause)]
        calls, repeats = episode.throttled_calls, len(self.rhythm.starts)
        share = self.demand.throttled_share[0]
        upcoming = moment(self.rhythm.next_start) if self.rhythm.next_start else None
        return Incident(
            **finding_fields(subject, lead.cause),
            id=stable_id(place.account, place.region, subject.table.name, *subject.lane, self.rhythm.anchor(episode)),
            group=stable_id(place.account, place.region, subject.table.name, *subject.lane),
            severity=self.severity,
            headline=" ".join([*leads, headline_of(lead.cause)]),
            avoid=next(filter(None, avoids), ""),
            evidence=[
                *evidence_of(lead.cause),
                *(line for it in factors for line in evidence_of(it)),
                *self._provenance(),
            ],
            checks=lead.checks(),
            remedies=planned.remedies,
            demand=self._demand(),
            replay_today=planned.replay_today,
            events=events_around(lead.case),
            chart=incident_chart(
                lead.case, bool(self.peaks), placed(planned.fix, self.replayed.start, lane.minutes.count)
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
            recurrence=Recurrence(repeats, self.rhythm.period_minutes, upcoming) if repeats > 1 else None,
            hot_keys=hot_keys(episode) if phase.limit in ("key-range", None) or lead.doubt else None,
            api_calls=[
                ApiCalls(api, round(made[episode.span].sum()), round(refused[episode.span].sum()))
                for api, (made, refused) in episode.calls.items()
                if made[episode.span].any() or refused[episode.span].any()
            ],
        )

    def _provenance(self) -> Iterator[str]:
        """Where the verdict comes from, and what it had to assume."""
        episode, phase, subject = self.episode, self.lead.case.phase, self.episode.lane.subject
        share, events = self.demand.throttled_share
        if phase.named and phase.limit:
            metric = Reason(False, episode.lane.operation, phase.limit).metric
            yield f"AWS names the limit: {metric} on {subject.name} has {counted(round(phase.events.sum()), 'event')}."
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
        if not episode.ongoing and not subject.gone and since.size and not np.isfinite(since).any():
            yield "CloudWatch has no data for it after the last throttle, so it may not have ended."
        if self.lead.assumed_setting:
            yield "CloudWatch has no history of this setting, so today's value is assumed."
        if self.lead.case.scaling and phase.limit == "provisioned":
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

    def _phases(self) -> list[Phase]:
        """One for each cause, in order of time; none where there was only one."""
        by_cause: dict[str, list[Verdict]] = {}
        for verdict in self.verdicts:
            by_cause.setdefault(verdict.cause.id, []).append(verdict)
        phases = [
            Phase(
                cause=cause,
                title=alike[0].cause.rule.title,
                headline=headline_of(alike[0].cause),
                start=moment(min(verdict.case.start for verdict in alike)),
                end=moment(max(verdict.case.end for verdict in alike)),
                throttle_events=round(np.sum([verdict.case.phase.events.sum() for verdict in alike])),
            )
            for cause, alike in by_cause.items()
        ]
        return sorted(phases, key=lambda phase: phase.start) if len(phases) > 1 else []
