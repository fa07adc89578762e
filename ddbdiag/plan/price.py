"""What a plan changes in a table's monthly cost, at the window's traffic."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from ddbdiag.analysis.pricing import LanePrice
from ddbdiag.dynamodb.prices import HOURS_A_MONTH, PriceOverrides
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.model.settings import UNKNOWN
from ddbdiag.plan.demand import MinuteDemand
from ddbdiag.plan.planned_lane import PlannedLane, PlannedTable
from ddbdiag.plan.trial import Trial


def monthly_change(
    planned: PlannedTable, demands: Mapping[Lane, MinuteDemand], overrides: PriceOverrides
) -> dict[object, float | None]:
    """In US dollars, for each lane that changes. None where its traffic or a planned value is unknown or secret.

    A global table's writes are priced for all of its Regions at once, so they have one key in all.
    """
    account, region, name = planned.table_id
    costs: dict[object, float | None] = {}
    for key, lane in planned.lanes.items():
        if lane.changes:
            shared = lane.setup.other_regions if key.operation == "write" and not lane.removal else []
            known = key in demands and all(change.value is not UNKNOWN for change in lane.changes)
            cost = _change(lane, demands[key], overrides) if known and not planned.own.sensitive else None
            costs[account, frozenset([region, *shared]), name, key] = cost
    return costs


def _change(lane: PlannedLane, demand: MinuteDemand, overrides: PriceOverrides) -> float:
    demand = MinuteDemand(demand.start, demand.rates / demand.surge)
    before = 0 if lane.is_new else _a_month(Trial(lane, demand), LanePrice(lane.setup, overrides))
    if lane.removal and lane.removal[0] == "replica-removed" and lane.setup.lane.operation == "write":
        return -before / (1 + len(lane.setup.other_regions))  # a lane's price is that of its writes in every Region
    if lane.removal and lane.is_gone:
        return 0 if lane.removal[1].retained else -before
    return _a_month(Trial(lane, demand, lane.changes), LanePrice(_as_planned(lane), overrides)) - before


def _a_month(trial: Trial, price: LanePrice) -> float:
    if trial.settings.on_demand:
        return HOURS_A_MONTH * price.on_demand_hour(float(trial.demand.rates.mean()))
    return HOURS_A_MONTH * price.provisioned_hour(float(trial.limit.mean()))


def _as_planned(lane: PlannedLane) -> LaneSetup:
    """With the planned class and added replicas. A replica that goes is priced in its own Region."""
    setup, planned = lane.source, lane.planned
    assert setup.table.settings
    settings = structs.replace(
        setup.table.settings,
        table_class=planned.named("table-class").get("", setup.table.settings.table_class),
        other_regions=sorted({*setup.other_regions, *planned.named("replica")}),
    )
    return replace(setup, table=structs.replace(setup.table, settings=settings))
