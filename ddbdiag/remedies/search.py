"""The cheapest settings that would have carried a table's demand with headroom. Every command asks this."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ddbdiag.analysis.long_demand import LaneDemand
from ddbdiag.dynamodb.prices import PriceOverrides
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.place import Lane
from ddbdiag.remedies.account_quota import QuotaExcess, account_quota_excess
from ddbdiag.remedies.changes import LimitsByLane
from ddbdiag.remedies.lane_search import LaneSearch, LaneTrial
from ddbdiag.window import DAY

# On-demand needs no tuning, so provisioned capacity has to cost clearly less: by this share, and by this much a month.
CLOSE_SHARE, CLOSE_USD = 0.15, 2
WORTH_SHARE, WORTH_USD = 0.15, 1  # what a lane that is not short has to save to be changed
SWITCHES_A_DAY = 4


@dataclass(frozen=True, eq=False)
class Option:
    """Settings for the lanes of a table, with what they would have cost and refused. `changes` differ from today's."""

    limits: LimitsByLane
    changes: LimitsByLane
    trials: dict[Lane, LaneTrial]
    usd_a_month: float
    throttled_minutes: int

    @property
    def is_on_demand(self) -> bool:
        return not any(limits.provisioned for limits in self.limits.values())


class SettingsSearch:
    """It works out nothing until it is asked, and then each thing once."""

    def __init__(self, demand: dict[Lane, LaneDemand], prices: PriceOverrides, headroom: float) -> None:
        self.lanes: dict[Lane, LaneSearch] = {}
        self.lanes |= {key: LaneSearch(lane, prices, headroom, self.lanes) for key, lane in demand.items()}
        self._setup = next(iter(demand.values())).setup
        self._options: dict[frozenset[Lane], list[Option]] = {}

    @cached_property
    def today(self) -> Option:
        return self.trial({})

    @property
    def is_priced(self) -> bool:
        """Whether the usual traffic of every lane was read."""
        return all(setup.hourly_rates is not None and setup.today for setup in self._setup.siblings.values())

    def fix_for(self, lane: Lane) -> Option | None:
        """The lasting fix for a lane that throttles or is at risk. Lanes that throttle all get the same one."""
        return next(iter(self.options_for(lane)), None)

    def options_for(self, lane: Lane) -> list[Option]:
        """The ways to fix it, best first. None of them takes the table off on-demand."""
        if lane not in self.lanes or self.lanes[lane].demand.trouble == "hidden":
            return []
        if (short := frozenset({lane, *self._short})) not in self._options:
            found = [self.on_demand(short)] if self.today.is_on_demand else self._ranked(short)
            self._options[short] = [option for option in found if option.changes]
        return self._options[short]

    @cached_property
    def savings(self) -> list[Option]:
        """The settings that cost less than today's and would not have throttled, best first."""
        if not (self.is_priced and all(lane.demand.read_in_full for lane in self.lanes.values())):
            return []
        if not any(lane.demand.may_lower for lane in self.lanes.values()):
            return []
        options = [self._provisioned(self._short, retune=True), self.on_demand() if self._may_switch else None]
        cheaper = [option for option in options if option and option.usd_a_month < self.today.usd_a_month]
        return sorted((option for option in cheaper if self._is_safe_saving(option)), key=self._merit)

    def _is_safe_saving(self, option: Option) -> bool:
        """On demand, the peaks of five weeks have to fit without pre-warming, which has no undo."""
        fits = (
            max(lane.demand.peak, lane.demand.earlier_peak) <= option.limits[key].at_once
            for key, lane in self.lanes.items()
        )
        return not (option.throttled_minutes or self.quota_excess(option)) and (not option.is_on_demand or all(fits))

    def on_demand(self, short: Collection[Lane] = ()) -> Option:
        return self.trial({key: lane.on_demand(key in short) for key, lane in self.lanes.items()})

    def trial(self, changes: LimitsByLane) -> Option:
        """What today's settings with these changes would have cost and refused."""
        limits = {key: changes.get(key, lane.today) for key, lane in self.lanes.items()}
        trials = {key: lane.trial(limits[key]) for key, lane in self.lanes.items()}
        return Option(
            limits,
            {key: new for key, new in limits.items() if new != self.lanes[key].today},
            trials,
            sum(trial.usd_a_month for trial in trials.values()) + self._replicas_reads(limits),
            int(np.any([trial.throttled for trial in trials.values()], axis=0).sum()),
        )

    def runner_up(self, lane: Lane, best: Option) -> Option | None:
        """The next best provisioned settings: those that treat this lane in another way."""
        if best.is_on_demand:
            return next((option for option in self.options_for(lane) if not option.is_on_demand), None)
        others = (candidate.limits for candidate in self.lanes[lane].candidates)
        other = next((limits for limits in others if _kind(limits) != _kind(best.limits[lane])), None)
        return self.trial(best.changes | {lane: other}) if other else None

    def quota_excess(self, option: Option) -> list[QuotaExcess]:
        """Where the capacity that it would reach does not fit in the account's quota."""
        provisioned = {key: new for key, new in option.changes.items() if new.provisioned}
        peaks = {
            key: max(new.provisioned or 0, int(option.trials[key].limit.max())) for key, new in provisioned.items()
        }
        return account_quota_excess((self.lanes[key].setup, units) for key, units in peaks.items())

    def _replicas_reads(self, limits: LimitsByLane) -> float:
        """Other Regions' reads are taken to be like this one's. Only a change of mode reaches them."""
        if not self._setup.has_overrides:
            return 0
        reads = [(lane, limits[key]) for key, lane in self.lanes.items() if key.operation == "read"]
        each = sum(lane.trial(lane.today if new.provisioned else new).usd_a_month for lane, new in reads)
        return each * len(self._setup.other_regions)

    @cached_property
    def _short(self) -> frozenset[Lane]:
        """The lanes that throttle, and those that would once the others let the traffic through."""

        def is_short(lane: LaneSearch) -> bool:
            if lane.demand.trouble:
                return lane.demand.trouble != "hidden"
            return lane.is_near_its_limit or bool(lane.trial(lane.today).throttled.any())

        return frozenset(key for key, lane in self.lanes.items() if is_short(lane))

    def _ranked(self, short: frozenset[Lane]) -> list[Option]:
        """Lanes that are not short stay as they are, unless only tuning them too keeps the table off on-demand."""
        on_demand = [self.on_demand(short)] if self._may_switch else []
        if not (least_change := self._provisioned(short, retune=False)):
            return on_demand
        ranked = sorted([least_change, *on_demand], key=self._merit)
        tuned = None if ranked[0] is least_change else self._provisioned(short, retune=True)
        return sorted([tuned, *on_demand], key=self._merit) if tuned else ranked

    def _merit(self, option: Option) -> tuple[bool, bool, float]:
        """Lower is better. The mode cannot be chosen on price while some lane's traffic is unknown."""
        if option.is_on_demand:
            usd = min((1 - CLOSE_SHARE) * option.usd_a_month, option.usd_a_month - CLOSE_USD)
            return bool(option.throttled_minutes), not self.is_priced, usd
        return bool(option.throttled_minutes or self.quota_excess(option)), False, option.usd_a_month

    def _provisioned(self, short: frozenset[Lane], retune: bool) -> Option | None:
        """The cheapest for each lane that is short, and with `retune`, for each other one that it saves enough on."""
        leaves_on_demand = self.today.is_on_demand
        if leaves_on_demand and not self._may_leave_on_demand:
            return None
        changes: LimitsByLane = {}
        for key, lane in self.lanes.items():
            if lane.demand.trouble == "spikes" or (leaves_on_demand and not lane.cheapest):
                return None
            if (key in short or leaves_on_demand or (retune and _is_worth_changing(lane))) and lane.cheapest:
                changes[key] = lane.cheapest
        return self.trial(changes) if changes else None

    @cached_property
    def _may_switch(self) -> bool:
        changes = self._setup.table.trail.changes if self._setup.table.trail else []
        recent = [change for change in changes if change.at > self._setup.taken_at - DAY and not change.failed]
        return sum(change.setting == "on-demand" and bool(change.new) for change in recent) < SWITCHES_A_DAY

    @property
    def _may_leave_on_demand(self) -> bool:
        """Not where the switch would set other Regions' reads, drop an owner's maximum, or wake old schedules."""
        lanes, dormant = self.lanes.values(), self._setup.table.scaling or ()
        return (
            all(lane.may_lower and not lane.today.maximum and not lane.demand.trouble for lane in lanes)
            and not self._setup.other_regions
            and not any(scaling.schedules or scaling.out_suspended for scaling in dormant)
        )


def _is_worth_changing(lane: LaneSearch) -> bool:
    usd = lane.trial(lane.today).usd_a_month
    if usd < WORTH_USD or not lane.may_lower or not lane.cheapest:
        return False
    trial = lane.trial(lane.cheapest)
    return usd - trial.usd_a_month >= max(WORTH_USD, WORTH_SHARE * usd) and not trial.throttled.any()


def _kind(limits: Limits) -> tuple[float | None, bool]:
    return limits.scaling.target if limits.scaling else None, bool(limits.schedules)
