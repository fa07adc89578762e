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
    for lane in lanes:
        if lane.setup.today and not lane.removal and 0 < (lane.planned.units("warm") or 0) < lane.setup.today.warm:
            yield f"whether AWS takes a warm throughput for {lane.setup.table.name} that is below today's"
    cut = [lane.source.use for lane in lanes if lane.is_cut and lane.source.use]
    if cut or expect > 1:
        has_weeks = cut and all(use.five_weeks for use in cut)
        peaks = (
            "short peaks before the window, and any over five weeks ago" if has_weeks else "peaks outside the window"
        )
        yield f"hot keys, spikes inside a minute{',' if has_weeks else ' and'} {peaks}"
        if snapshot.start < snapshot.taken_at - MINUTES_KEPT_SECONDS:
            yield "short peaks over 15 days ago, of which CloudWatch keeps only longer sums"


def unjudged_costs(lanes: list[PlannedLane], overrides: PriceOverrides) -> Iterator[str]:
    yield from unknown_prices((lane.setup for lane in lanes), overrides)
    if any(lane.removal or lane.change_of("warm", "table-class", "replica", "index-build") for lane in lanes):
        yield "the cost of storage and pre-warming"
