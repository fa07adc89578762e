"""What callers wanted. Consumption leaves out what was refused, and throttle events show only how callers retry.

Every way in which callers behave gives one reading of the same minutes. Those that fit the evidence give the range.
"""

from bisect import bisect_left
from dataclasses import replace
from functools import cached_property
from math import isnan
from typing import NamedTuple, get_args

import numpy as np

from ddbdiag.analysis.arrays import Values, known, median, overlapping, peak, ratio, zeroed
from ddbdiag.analysis.caller_fit import LIMIT_MOVED, MODEL_ERROR, CallerEvidence
from ddbdiag.analysis.callers import USUAL_ATTEMPTS, CallerKind, readings
from ddbdiag.analysis.incidents import Episode
from ddbdiag.analysis.request_mix import RequestMix
from ddbdiag.dynamodb.limits import PARTITION_UNITS
from ddbdiag.model.finding import CLOSING_MINUTES
from ddbdiag.words import significant, significant_above

HARM_MINUTES = 10
AROUND_MINUTES = 60
LOW, HIGH = 0.04, 0.96  # the share of the weight that the range leaves out at each end
UNBOUNDED_WEIGHT, UNBOUNDED_SPREAD = 0.2, 1.8
MAX_SWING = 1.4
CHANCE_ROUGHNESS = -1  # the score of callers whose refusals may be of any roughness
MARGIN = 1 + 2 * MODEL_ERROR


class Peaks(NamedTuple):
    """Estimates of the peak. Where it is `open_ended`, `high` is only the most that was seen or tried."""

    low: float
    likely: float
    high: float
    open_ended: bool

    @property
    def stated(self) -> float:
        """The one figure that a card gives."""
        return self.low if self.open_ended else self.likely


class Harm(NamedTuple):
    """Of ten minutes: the share of the wanted work not done in time, or None without consumption; and the events."""

    undone_share: float | None
    events: float


class DemandEstimate:
    """Rates are in the lane's units a second. `sdk_attempts` is what the user knows their SDK to make.

    `background` is traffic that the limit does not touch, as beside a hot partition.
    """

    def __init__(self, episode: Episode, mix: RequestMix, sdk_attempts: int | None, background: float = 0) -> None:
        self.episode, self.mix = episode, mix
        self._admitted, self._background = episode.entrance.consumed, background
        self._throttled, span = episode.events > 0, episode.span
        self._around = around = slice(max(0, span.start - AROUND_MINUTES), span.stop + AROUND_MINUTES)
        self._span = slice(span.start - around.start, span.stop - around.start)
        served, self._refused = self._admitted[around], mix.refused[around]
        if background:
            least = np.minimum(served, PARTITION_UNITS[episode.lane.operation])
            served = np.where(self._throttled[around], np.maximum(served - background, least), np.nan)
        self._served, self._held = served, episode.at_limit.surely[around] & (served > 0)
        kinds, wanted, priors = zip(*readings(served, self._refused, self._held, sdk_attempts), strict=True)
        self._kinds = np.repeat(kinds, list(map(len, priors)))
        self._wanted, self._priors = np.concatenate(wanted), np.concatenate(priors)
        minutes, throttled = episode.lane.minutes, np.any([lane.events > 0 for lane in episode.passed], axis=0)[around]
        usable = ((episode.lane.resolution == 1) & minutes.settled)[around] & (served > 0)
        self._evidence = CallerEvidence(served, self._refused, self._held, throttled, usable)
        if (steady := self._evidence.steady).any():
            # The formulas hold for whole minutes at one limit, so the others count for no more than the best of those.
            most = np.fmax(served, LIMIT_MOVED * self._wanted[:, steady].max(axis=1, keepdims=True))
            self._wanted = np.where(self._held, np.minimum(self._wanted, most), self._wanted)

    @cached_property
    def _weights(self) -> Values:
        scores = np.log(self._priors)
        if self._held.any():
            evidence, tried = self._evidence, (self._served + self._refused)[None]
            queue, adaptive = self._kinds == "queue", self._kinds == "adaptive"
            boundaries = evidence.boundary_scores(self._wanted)
            # Once it has a backlog, a queue sends as fast as it can, so later boundaries show only its speed.
            later = np.array([boundary.beside > self._span.start for boundary in evidence.boundaries], dtype=bool)
            boundaries[np.ix_(queue, later)] = np.maximum(evidence.boundary_scores(tried)[0, later], -1)
            rough = evidence.roughness_score(self._wanted)
            rough[queue], rough[adaptive] = evidence.roughness_score(tried, expected=0)[0], CHANCE_ROUGHNESS
            rough[queue] += evidence.flatness_score(tried[0])
            scores += evidence.level_score(self._wanted, self._held) + boundaries.sum(axis=1) + rough
        weights: Values = np.exp(scores - scores.max())
        weights /= weights.sum()
        return weights

    @cached_property
    def _peaks(self) -> Values:
        """The peak under each reading, at the entrance."""
        span = self._span
        peaks: Values = zeroed(self._wanted[:, max(0, span.start - 5) : span.stop + 2]).max(axis=1)
        # These two hold one level, which stands for traffic that swings. A queue's later minutes are its backlog.
        for kind in ("adaptive", "queue"):
            own = self._kinds == kind
            levels = self._wanted[own][:, self._held].min(axis=1, initial=np.inf)
            peaks[own] = np.maximum(self._swing * levels, self._seen if kind == "queue" else peaks[own])
        return peaks

    @cached_property
    def _seen(self) -> float:
        """The most that was served as the throttling began."""
        return peak(self._served[max(0, self._span.start - 5) : self._span.start + 1]) or 0

    @cached_property
    def _swing(self) -> float:
        """The earlier traffic's peak over its usual level."""
        before = self._served[: max(0, self._span.start - 10)]
        return min(MAX_SWING, (peak(before) or 1) / (median(before) or peak(before) or 1))

    @cached_property
    def _readings_by_peak(self) -> tuple[list[int], list[float]]:
        """From the lowest peak to the highest, with the weight of each and all below it."""
        order = np.argsort(self._peaks, kind="stable")
        return order.tolist(), np.cumsum(self._weights[order]).tolist()

    def _reading_at(self, share: float) -> int:
        order, weight_so_far = self._readings_by_peak
        return order[bisect_left(weight_so_far, share)]

    def _curve(self, reading: int) -> Values:
        at_entrance = self._admitted.copy()
        at_entrance[self._around] += zeroed(self._wanted[reading] - self._served)
        return np.fmax(self.own_fanout * at_entrance, self.episode.lane.consumed)

    @cached_property
    def curve(self) -> Values:
        """The likely demand in each minute of the stretch."""
        return self._curve(self._reading_at(0.5))

    @cached_property
    def low_curve(self) -> Values:
        return self._curve(self._reading_at(LOW))

    @cached_property
    def fitting_callers(self) -> list[CallerKind]:
        """The likeliest first."""
        weights = {kind: self._weights[self._kinds == kind].sum() for kind in get_args(CallerKind)}
        return sorted((kind for kind in weights if weights[kind] >= 2 * LOW), key=lambda kind: -weights[kind])

    @property
    def least_peak(self) -> float:
        """The low reading's peak. Unlike `peaks`, it does not depend on whether a fix is confirmed."""
        return self.own_fanout * float(self._peaks[self._reading_at(LOW)])

    @cached_property
    def peaks(self) -> Peaks | None:
        """None where consumption is not known."""
        span, lane = self.episode.span, self.episode.lane
        if peak(self._admitted[span]) is None:
            return None
        opening = peak(known(lane.consumed[span])[:1]) or 0
        low, likely, high = (float(self._peaks[self._reading_at(share)]) for share in (LOW, 0.5, HIGH))
        low, high, open_ended = max(low / MARGIN, min(low, self._seen)), high * MARGIN, self._is_open_ended()
        if open_ended:
            # "At least" is a claim, so it rests on what was served and on no reading.
            low, high = min(low, self._seen), max(low, self._most_tried, min(likely, self._swing * self._seen))
        figures = (self.own_fanout * (figure + self._background) for figure in (low, min(likely, high), high))
        low, likely, high = (significant(max(figure, opening)) for figure in figures)
        if open_ended:  # a measurement, which rounding would put below the limit that it passed
            low = round(max(self.own_fanout * (self._seen + self._background), opening))
        # No reading may fall short of what the chart shows to have been served on credit.
        likely = max(low, likely, significant_above(peak(lane.consumed[self.credit_from : span.start + 1]) or 0))
        # Far above the demand, what was served afterwards is a backlog or new traffic.
        if likely < (later := peak(lane.consumed[span.stop :][:CLOSING_MINUTES]) or 0) <= (1 + MODEL_ERROR) * likely:
            likely = significant_above(later)
        return Peaks(low, likely, max(likely, high), open_ended)

    @cached_property
    def credit_from(self) -> int:
        """The first minute of the overload that ended in the throttling."""
        start = self.episode.span.start
        leading_up = overlapping(self.episode.lane.overloads, slice(start - 1, start + 1))
        return min(start, leading_up[0].start) if leading_up else start

    @cached_property
    def _most_tried(self) -> float:
        return peak((self._served + self._refused)[self._span]) or 0

    def _is_open_ended(self) -> bool:
        """Adaptive clients hide any rise. Sleeping workers do too, unless a minute shows what a refusal costs them."""
        if self.episode.is_fixed:
            return False
        if self.episode.is_coarse:
            return True
        weights, workers = self._weights, self._kinds == "workers"
        if weights[self._kinds == "adaptive"].sum() > UNBOUNDED_WEIGHT:
            return True
        beyond = workers & (self._peaks > max(self._most_tried, UNBOUNDED_SPREAD * self._peaks[self._reading_at(LOW)]))
        return bool(weights[beyond].sum() > UNBOUNDED_WEIGHT / 2)

    def fanout(self, consumed: Values) -> float:
        """A lane's units for each unit at the entrance: before the trouble or during it, whichever is more."""
        ratios, span = ratio(consumed, self._admitted), self.episode.span
        return max(median(ratios[max(0, span.start - 30) : span.start]) or 0, median(ratios[self._throttled]) or 0)

    @cached_property
    def own_fanout(self) -> float:
        lane = self.episode.lane
        return 1.0 if lane is self.episode.entrance else self.fanout(lane.consumed) or 1.0

    @cached_property
    def harms(self) -> list[Harm]:
        """For every ten minutes that touch the episode. Retries outlast a blip, so it gets the lowest reading."""
        return self._harms(LOW if self.episode.is_past_blip else 0.5)

    @cached_property
    def undone_share(self) -> float | None:
        """In the worst ten minutes. Where the demand is open-ended, this is the least that fits."""
        harms = self._harms(LOW) if self.peaks and self.peaks.open_ended else self.harms
        return max((harm.undone_share for harm in harms if harm.undone_share is not None), default=None)

    @property
    def undone_units(self) -> tuple[float, float]:
        """The low and the high estimate, over the whole episode and at the entrance."""
        low, high = (60 * float(self._undone(share).sum()) for share in (LOW, HIGH))
        return min(low, high), max(low, high)

    def _undone(self, share: float) -> Values:
        return zeroed(self._wanted[self._reading_at(share)] - self._served)

    def _harms(self, share: float) -> list[Harm]:
        undone = np.where(np.isfinite(self._served), self._undone(share), self._refused / USUAL_ATTEMPTS)
        return [Harm(None if isnan(part) else part, events) for part, events in self._shares(undone, HARM_MINUTES)]

    @cached_property
    def refused_attempts(self) -> tuple[float | None, float]:
        """Their share and their number, in the five minutes with the most."""
        share, events = max(self._shares(self._refused, 5), key=lambda pair: pair[1])
        return None if isnan(share) else share, events

    def _shares(self, missed: Values, minutes: int) -> list[tuple[float, float]]:
        near = slice(max(0, self._span.start - minutes + 1), self._span.stop + minutes - 1)
        admitted, events = self._admitted[self._around][near], self.episode.events[self._around][near]
        # A minute without a datapoint was idle, unless it throttled: then its consumption is not in yet.
        stand_in = np.where(events > 0, median(admitted[-2 * minutes :]) or np.nan, 0)
        admitted = np.where(np.isfinite(admitted), admitted, stand_in)
        lost, served, counts = (np.convolve(row, np.ones(minutes), "valid") for row in (missed[near], admitted, events))
        return list(zip(ratio(lost, lost + served).tolist(), counts.tolist(), strict=True))


def estimate_demand(episode: Episode, sdk_attempts: int | None) -> DemandEstimate:
    """The estimate's own `episode` has its fix held against the demand, which may show that the fix is untested."""
    demand = DemandEstimate(episode, RequestMix(episode), sdk_attempts)
    if not (episode.fix_outcome and episode.is_fixed):
        return demand
    fix = episode.fix_outcome.against_demand(demand.least_peak, episode.lane)
    if fix is episode.fix_outcome:
        return demand
    return DemandEstimate(replace(episode, fix_outcome=fix), demand.mix, sdk_attempts)
