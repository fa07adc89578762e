"""The account's quota of provisioned capacity, which all its tables and indexes in a Region share."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.dynamodb.units import rounded_up
from ddbdiag.model.lane_setup import LaneSetup


class QuotaExcess(NamedTuple):
    """Changes together pass a quota by `units`. `setup` is the lane that adds most."""

    setup: LaneSetup
    units: int

    @property
    def needed_quota(self) -> int:
        return rounded_up(self.setup.account_quota + self.units)


def account_quota_excess(capacities: Iterable[tuple[LaneSetup, int]]) -> list[QuotaExcess]:
    """One for each place and direction in which these provisioned capacities would not fit.

    Each takes the place of the lane's capacity today, so 0 gives that back, as on-demand or a deletion does.
    """
    added: dict[tuple[str, Operation], list[tuple[int, LaneSetup]]] = defaultdict(list)
    for setup, units in capacities:
        today = setup.today.provisioned if setup.today else None
        added[setup.observed.place.key, setup.lane.operation].append((units - (today or 0), setup))
    excesses = []
    for lanes in added.values():
        _, largest = max(lanes, key=lambda lane: lane[0])
        excesses.append(QuotaExcess(largest, sum(units for units, _ in lanes) - largest.account_room))
    return [excess for excess in excesses if excess.units > 0]
