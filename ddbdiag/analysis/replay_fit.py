"""Whether the replay can be trusted for a lane: its past under its own settings, held against what happened."""

from typing import NamedTuple

import numpy as np

from ddbdiag.analysis.arrays import Mask, Values
from ddbdiag.analysis.long_demand import LaneDemand, in_stretches
from ddbdiag.analysis.series import lay_out
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.window import MINUTE, Window

REFUSED_SHARE = 0.01  # of a minute's demand makes it a throttled minute
LEAST_MINUTES = 60
MINUTES_RATIO, SPARE_MINUTES = 2.5, 15
CAPACITY_RATIO = 1.4


class ReplayFit(NamedTuple):
    """Over the `minutes` that could be compared. The capacities are averages, and None where no gauge was read."""

    minutes: int
    throttled_seen: int
    throttled_replayed: int
    capacity_seen: float | None
    capacity_replayed: float | None

    @property
    def understates(self) -> bool:
        return self.throttled_seen > MINUTES_RATIO * self.throttled_replayed + SPARE_MINUTES

    @property
    def fits(self) -> bool:
        overstates = self.throttled_replayed > MINUTES_RATIO * self.throttled_seen + SPARE_MINUTES
        lower, higher = sorted((self.capacity_seen or 0, self.capacity_replayed or 0))
        return not (self.understates or overstates) and higher <= CAPACITY_RATIO * lower


def throttled_minutes(wanted: Values, served: Values) -> Mask:
    return served < (1 - REFUSED_SHARE) * wanted


def replay_fit(demand: LaneDemand, limit: Values, throttled: Mask) -> ReplayFit | None:
    """`limit` and `throttled` are of the replay. None where too few minutes are known to have had today's settings."""
    setup, compared = demand.setup, np.isfinite(demand.served)
    compared[demand.minutes_of(Window(0, _last_change(setup)))] = False
    if compared.sum() < LEAST_MINUTES:
        return None
    grid = range(demand.start, demand.start + MINUTE * len(limit), MINUTE)
    gauge = lay_out(in_stretches(setup, names.provisioned(setup.lane.operation), "Minimum"), grid)
    gauged = compared & (gauge > 0)
    seen, replayed = (float(values[gauged].mean()) if gauged.any() else None for values in (gauge, limit))
    was_throttled = throttled_minutes(demand.rates, demand.served)
    return ReplayFit(
        int(compared.sum()), int(was_throttled[compared].sum()), int(throttled[compared].sum()), seen, replayed
    )


def _last_change(setup: LaneSetup) -> int:
    """When the lane's settings are last known to have been changed, other than by auto scaling."""
    times: list[int | None] = [change.at for change in setup.recorded_changes if change.actor.via != "auto-scaling"]
    times.append(setup.table.settings.switched_to_on_demand if setup.table.settings else None)
    if scaling := setup.scaling:
        times += [scaling.created, scaling.policy.created if scaling.policy else None]
        times += [activity.end for activity in scaling.activities if activity.trigger == "person"]
    elif setup.resource:
        times += [setup.resource.last_increase, setup.resource.last_decrease]
    return max(filter(None, times), default=0)
