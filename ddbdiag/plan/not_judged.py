"""What a verdict on a plan leaves out. Every format says it, the passing line included."""

from collections.abc import Iterator

from ddbdiag.audit.caveats import MINUTES_KEPT_SECONDS, idle_tables, unknown_prices
from ddbdiag.dynamodb.prices import PriceOverrides
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.plan.planned_lane import PlannedLane
from ddbdiag.words import listed, shortened


def unjudged_traffic(snapshot: Snapshot, lanes: list[PlannedLane], expect: float) -> Iterator[str]:
    yield from idle_tables(lane.setup for lane in lanes)
    if new := sorted({lane.setup.name for lane in lanes if lane.is_new}):
        yield f"the reads of the new {shortened(listed(new), 200)}, and the real spread of the keys there"
    if any(expect > 1 or (lane.changes and lane.may_tighten) for lane in lanes):
        yield "hot keys, spikes inside a minute and peaks outside the window"
        if snapshot.start < snapshot.taken_at - MINUTES_KEPT_SECONDS:
            yield "short peaks over 15 days ago, of which CloudWatch keeps only longer sums"


def unjudged_costs(lanes: list[PlannedLane], overrides: PriceOverrides) -> Iterator[str]:
    yield from unknown_prices((lane.setup for lane in lanes), overrides)
    if any(lane.removal or lane.change_of("warm", "table-class", "replica", "index-build") for lane in lanes):
        yield "the cost of storage and pre-warming"
