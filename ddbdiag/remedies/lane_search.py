"""The settings that would carry one lane's demand, and what any settings would have cost and refused."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import structs

from ddbdiag.analysis.arrays import Mask, Values
from ddbdiag.analysis.long_demand import LaneDemand
from ddbdiag.analysis.pricing import LanePrice
from ddbdiag.analysis.replay_fit import ReplayFit, replay_fit, throttled_minutes
from ddbdiag.analysis.surges import SLOT_MINUTES, Surges
from ddbdiag.analysis.timetable import Timetable, timetable_of
from ddbdiag.dynamodb.limits import USUAL_SCALING_TARGET
from ddbdiag.dynamodb.prices import HOURS_A_MONTH, PriceOverrides
from ddbdiag.dynamodb.replay import SCALING_DELAY_MINUTES, Autoscaler, Limits, replay, scheduled_scaling
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.dynamodb.units import rounded_up
from ddbdiag.model.place import Lane
from ddbdiag.remedies.relief import settable_by_hand, uncapped
from ddbdiag.window import MINUTE, Window

TARGETS = (80, USUAL_SCALING_TARGET, 60, 50, 40)  # below these, on-demand costs no more
SCHEDULE_NAME = "ddbdiag-raise"
CEILING_ROOM = 1.5  # a maximum or warm throughput has no standing cost, so it gets more than the headroom
SCALING_ROOM = 3  # auto scaling takes its time to get there, so a runaway job costs less
WEEKS_OF_GROWTH = 4
MAX_SURPRISE = 1.3
LEAST_UNITS = 5
UNSEEN_PEAK = 10  # times an hour's average: with burst credit, this carries the whole hour's work in one minute
MAX_REPLAYS, WORTH_REPLAY = 2, 1.12  # the second is a multiple of the lowest rough cost
# A setting that needs more looking after has to be this much cheaper to be chosen.
NEW_TARGET_PREMIUM, NEW_SCALING_PREMIUM, NEW_SCHEDULE_PREMIUM = 1.05, 1.1, 1.15


class LaneTrial(NamedTuple):
    """A lane's demand, replayed. `limit` and `throttled` have a value for each minute, and `refused` is in units."""

    usd_a_month: float
    limit: Values
    throttled: Mask
    refused: float


class Candidate(NamedTuple):
    """`units` is roughly what it provisions on average, times the `premium` for its upkeep."""

    units: float
    limits: Limits
    premium: float = 1
    timetable: Timetable | None = None


class LaneSearch:
    def __init__(
        self, demand: LaneDemand, prices: PriceOverrides, headroom: float, peers: Mapping[Lane, "LaneSearch"] = {}
    ) -> None:
        assert demand.setup.today
        self.demand, self.setup, self.today = demand, demand.setup, demand.setup.today
        self.price, self._headroom = LanePrice(demand.setup, prices), headroom
        self._peers = peers
        self._trials: dict[Limits, LaneTrial] = {}

    @property
    def need(self) -> int:
        """What serves the peak with its headroom and growth, with no help from burst credit or auto scaling."""
        return rounded_up(self._headroom * self.demand.growth * self.demand.peak)

    @property
    def is_near_its_limit(self) -> bool:
        highest = max((scaler.maximum for scaler in self.setup.scheduled_bounds[1:]), default=0)
        return self._headroom * self.demand.peak > max(self.today.at_most, highest)

    @cached_property
    def fit(self) -> ReplayFit | None:
        """None on demand with no maximum: warm throughput grows, so today's says nothing of the past."""
        if not (self.today.provisioned or self.today.maximum):
            return None
        # Writes are held back on every lane when one of them is full.
        writes = [peer for key, peer in self._peers.items() if key.operation == self.setup.lane.operation == "write"]
        throttled = np.any([lane.trial(lane.today).throttled for lane in (self, *writes)], axis=0)
        return replay_fit(self.demand, self.trial(self.today).limit, throttled)

    def trial(self, limits: Limits) -> LaneTrial:
        if limits not in self._trials:
            rates, (limit, served) = self.demand.rates, self._replay(limits)
            an_hour = self.price.provisioned_hour if limits.provisioned else self.price.on_demand_hour
            usd = HOURS_A_MONTH * an_hour(
                float((limit if limits.provisioned else served)[self.demand.priced_minutes].mean())
            )
            self._trials[limits] = LaneTrial(
                usd, limit, throttled_minutes(rates, served), 60 * float((rates - served).sum())
            )
        return self._trials[limits]

    def _replay(self, limits: Limits) -> tuple[Values, Values]:
        rates, scaler = self.demand.rates, limits.scaling
        is_constant = not limits.schedules and self.demand.peak <= limits.at_once
        if scaler and scaler.active and scaler.target:
            is_constant &= self.demand.peak <= scaler.minimum * scaler.target / 100
            limits = replace(
                limits, provisioned=math.ceil(100 * rates[:SCALING_DELAY_MINUTES].max() / scaler.target) or 1
            )
        elif scaler and limits.provisioned:
            is_constant &= limits.at_once == scaler.within_bounds(limits.provisioned)
        if is_constant or (limits.provisioned is None and limits.at_once == limits.at_most):
            return np.full(len(rates), float(limits.at_once)), np.minimum(rates, limits.at_once)
        replayed = replay(rates.tolist(), limits, start=self.demand.start)
        return np.array(replayed.limit, float), np.array(replayed.served) if replayed.refused else rates

    def on_demand(self, is_short: bool) -> Limits:
        """Pre-warming cannot be undone, so it has to be needed."""
        today, peak = self.today, self.demand.peak
        limits = Limits(None, today.effective_warm, today.quota, today.maximum)
        if not is_short and peak <= limits.at_once:
            return limits
        # Where nothing else holds a lane that is short, it is short of warm throughput.
        lacks_warmth = peak > limits.warm or (not today.provisioned and limits.warm < limits.at_most)
        return uncapped(limits, self.ceiling(), rounded_up(CEILING_ROOM * self.need) if lacks_warmth else 0)

    @cached_property
    def cheapest(self) -> Limits | None:
        """Of the likeliest candidates, by their replays. Past a quota all throttle, and the least has to do."""

        def merit(candidate: Candidate) -> tuple[float, float]:
            trial = self.trial(candidate.limits)
            return trial.refused if trial.throttled.any() else 0, candidate.premium * trial.usd_a_month

        likeliest = [one for one in self.candidates if one.units <= WORTH_REPLAY * self.candidates[0].units]
        best = min(likeliest[:MAX_REPLAYS], key=merit, default=None)
        if best and merit(best)[0]:
            best = min(self.candidates, key=merit)
        return best.limits if best else None

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Provisioned settings other than today's that carry the demand, cheapest first."""
        # Where auto scaling could not be read, it may undo any capacity that is set.
        if self.demand.trouble in ("spikes", "hidden") or self.setup.table.scaling is None:
            return []
        found = [Candidate(float(self.trial(limits).limit.mean()), limits) for limits in self.demand.suggested]
        # A fixed capacity is only ever raised. To lower one gives up a ceiling that auto scaling keeps for nothing.
        if settable_by_hand(self.setup) and (units := self._sized(self._needed(None), None)) > self.today.at_once:
            found.append(Candidate(units, replace(self.today, provisioned=units)))
        if not (self.setup.resource and self.setup.resource.backfilling):
            found += self._scaled()
        return sorted((candidate for candidate in found if candidate.limits != self.today), key=lambda one: one.units)

    @cached_property
    def _is_trusted(self) -> bool:
        """Not where auto scaling has failed, or the replay misses throttling that happened."""
        is_missed = self.demand.trouble == "throttles" and not self.trial(self.today).throttled.any()
        return not (self.demand.scaling_fails or is_missed or (self.fit and self.fit.understates))

    @property
    def may_lower(self) -> bool:
        return self.demand.may_lower and self._is_trusted

    def _scaled(self) -> Iterator[Candidate]:
        present = self.today.scaling.target if self.today.scaling else None
        highest = max(TARGETS) if self.may_lower else min(present or USUAL_SCALING_TARGET, max(TARGETS))
        for target in sorted({target for target in (*TARGETS, present) if target and target <= highest}):
            premium = 1 if target == (present or USUAL_SCALING_TARGET) else NEW_TARGET_PREMIUM
            premium *= 1 if present else NEW_SCALING_PREMIUM
            for limits, minimums, timetable in self._minimums(target):
                units = float(np.maximum(minimums, self._surges.provisioned(target)).mean())
                upkeep = premium * (NEW_SCHEDULE_PREMIUM if timetable else 1)
                yield Candidate(units * upkeep, limits, upkeep, timetable)

    def _minimums(self, target: float) -> Iterator[tuple[Limits, Values, Timetable | None]]:
        """The ways to have enough capacity ready at this target, each with its minimum in every slot."""
        needed = self._needed(target)
        minimum = self._sized(needed, target)
        scaler = Autoscaler(minimum, max(minimum, self.ceiling(target)), target)
        # A table can leave on-demand at any hour, so it starts with the capacity for its peak.
        opening = self.today.provisioned or max(minimum, min(self.need, self.today.quota))
        limits = replace(self.today, provisioned=opening, scaling=scaler)
        if self.today.schedules:
            yield *self._with_own_schedules(limits, needed), None
            return
        yield limits, np.full(len(needed), float(minimum)), None
        # A new schedule could be suspended, clash with an action yet to fire, or be undone by another Region's scaling.
        if self.setup.shared_with or (
            self.setup.scaling and (self.setup.scaling.schedule_suspended or self.setup.scaling.schedules)
        ):
            return
        first = self.demand.start // (SLOT_MINUTES * MINUTE)
        history = range(first, first + len(needed))
        timetables = (
            timetable_of(first + np.flatnonzero(needed > share * needed.max()), history) for share in (0.1, 0.25, 0.5)
        )
        if timetable := next(filter(None, timetables), None):
            raised = timetable.covers(np.arange(history.start, history.stop))
            low = self._sized(np.where(raised, 0, needed), target, timetable)
            schedules = (
                ScheduledAction(SCHEDULE_NAME, timetable.rises, "UTC", minimum, scaler.maximum),
                ScheduledAction(f"{SCHEDULE_NAME}-ends", timetable.returns, "UTC", low, scaler.maximum),
            )
            scheduled = replace(limits, scaling=replace(scaler, minimum=low), schedules=schedules)
            yield scheduled, np.where(raised, float(minimum), low), timetable

    def _with_own_schedules(self, limits: Limits, needed: Values) -> tuple[Limits, Values]:
        """The owner's actions keep their times. Each gets the minimum that the hours after it need, and none less."""
        assert limits.scaling and self.today.scaling
        minutes, usual = len(self.demand.rates), np.zeros(len(needed), dtype=int)
        in_force = scheduled_scaling(self.today, Window(self.demand.start, self.demand.start + MINUTE * minutes))
        for begins, ends in pairwise([*in_force, minutes]):
            usual[begins // SLOT_MINUTES : -(-ends // SLOT_MINUTES)] = in_force[begins].minimum
        lifted = {
            old: max(old, self._sized(np.where(usual == old, needed, 0), limits.scaling.target))
            for old in {*usual.tolist(), self.today.scaling.minimum}
        }
        ceiling = max(limits.scaling.maximum, self.setup.highest_maximum)
        schedules = tuple(
            structs.replace(
                action, minimum=lifted.get(action.minimum, action.minimum), maximum=action.maximum and ceiling
            )
            for action in self.today.schedules
        )
        scaler = replace(limits.scaling, minimum=lifted[self.today.scaling.minimum], maximum=ceiling)
        return replace(limits, scaling=scaler, schedules=schedules), np.array([lifted[old] for old in usual.tolist()])

    @cached_property
    def _surges(self) -> Surges:
        return Surges(self.demand.rates)

    @cached_property
    def _earlier_surges(self) -> list[tuple[int, Surges]]:
        return [(start, Surges(rates)) for start, rates in self.demand.earlier]

    def _needed(self, target: float | None) -> Values:
        needed = self._surges.needed(target if self._is_trusted else None)
        if target and self.is_near_its_limit and not self.trial(self.today).throttled.any():
            # It gets by today, so a fix has to leave its highest peaks safer, and not lean on burst credit for them.
            return np.maximum(needed, self._surges.on_credit(target, self.today.at_most / self._headroom))
        return needed

    def _sized(self, needed: Values, target: float | None, outside: Timetable | None = None) -> int:
        """A capacity or a minimum for these needs.

        It is first chosen on the earlier half of the history. If the later half would have outrun that, the next weeks
        may outrun the whole, and it gets as much again.
        """
        margin, units = self._headroom * self.demand.growth, max(float(needed.max()), self.demand.old_incident_peak)
        if self.may_lower:
            earlier, later = margin * needed[: len(needed) // 2].max(), needed[len(needed) // 2 :].max()
            units *= min(MAX_SURPRISE, later / earlier) if later > earlier > 0 else 1
        return max(self._least(target, outside), min(rounded_up(margin * units), self.today.quota))

    def _least(self, target: float | None, outside: Timetable | None) -> int:
        """How far a cut may go. It has to carry the surges of the weeks before too, such as a month's end."""
        scaler = self.setup.least_scaling if self.today.schedules else None
        present = scaler.minimum if scaler else self.today.at_once
        if self.today.provisioned and not self.may_lower:
            return present
        needs = [
            LEAST_UNITS,
            self.demand.quiet_rate,  # which costs nothing, and keeps a pause in the traffic from scaling it to nothing
            0 if self.demand.by_minute else UNSEEN_PEAK * max(self.demand.peak, self.demand.earlier_peak),
        ]
        for start, surges in self._earlier_surges:
            slots = start // (SLOT_MINUTES * MINUTE) + np.arange(surges.slots)
            needs.append(
                self._headroom * np.where(outside.covers(slots) if outside else False, 0, surges.needed(target)).max()
            )
        return min(present, rounded_up(max(needs)))

    def ceiling(self, target: float = 100) -> int:
        """A maximum for the highest peak known, after a month of today's growth. The owner's stays if it is enough."""
        today = self.today
        present = today.scaling.maximum if today.scaling else today.provisioned or today.maximum or today.warm
        if today.scaling and present >= self._highest_capacity(target):
            return present
        return max(present, self.new_ceiling(target))

    def new_ceiling(self, target: float) -> int:
        """The same, whatever today's is."""
        room = CEILING_ROOM if target == 100 else SCALING_ROOM
        return min(rounded_up(room * self._highest_capacity(target)), self.today.quota)

    def _highest_capacity(self, target: float) -> float:
        demand = self.demand
        peak = max(LEAST_UNITS, demand.growth**WEEKS_OF_GROWTH * demand.peak, demand.earlier_peak)
        return 100 * self._headroom * peak / target
