"""What keeps a part of a plan from being judged. A gap bars a pass, and the rest is named in the passing line."""

import math
from collections.abc import Iterator, Mapping

from ddbdiag.audit.caveats import MINUTES_KEPT_SECONDS, idle_tables, unknown_prices
from ddbdiag.dynamodb.prices import PriceOverrides
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.changes import Plan, TableId
from ddbdiag.model.coverage import Gap, GapKind
from ddbdiag.model.place import Lane
from ddbdiag.model.settings import UNKNOWN
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.plan.demand import MinuteDemand, has_minutes
from ddbdiag.plan.planned_lane import PlannedLane, PlannedTable
from ddbdiag.window import DAY, MINUTE
from ddbdiag.words import duration, listed, number, shortened

_BEYOND_THE_WEEKS = "short peaks before the window, and any over five weeks ago"
_Reason = tuple[GapKind, str]


def unread_tables(plan: Plan, found: list[PlannedTable], snapshot: Snapshot) -> Iterator[Gap]:
    judged = {table_id for planned in found for table_id in planned.ids}
    yield from (_unread(table_id, snapshot) for table_id in plan.tables if table_id not in judged)
    seen = {planned.table_id for planned in found}
    for planned in found:
        for region in planned.table.other_regions:
            replica = planned.table_id._replace(region=region)
            if replica not in seen and planned.own.for_replica(region).changes:
                yield _unread(replica, snapshot)


def _unread(table_id: TableId, snapshot: Snapshot) -> Gap:
    places = [observed.place for observed in snapshot.observed]
    if not table_id.region:
        why = "the plan does not give its Region. Give that with --region"
    elif table_id.account and all(place.account != table_id.account for place in places):
        why = f"it is in account {table_id.account}, which was not read. Sign in there, or give --role-arn"
    elif not table_id.account and len({place.account for place in places}) > 1:
        why = "the plan does not give its account. Read only that one"
    else:
        why = "it is not among the tables that could be read"
    return Gap("plan-table", why, *table_id)


def table_gaps(
    planned: PlannedTable, demands: Mapping[Lane, MinuteDemand], most_wanted: Mapping[Lane, float], expect: float
) -> Iterator[Gap]:
    """`most_wanted` is the most that callers may have wanted of each lane that throttling held down."""
    indexes = {lane.index_name for lane in planned.lanes}
    reasons: list[_Reason] = [
        ("plan-table", f"{change.address} changes index {change.index_name}, which is not there")
        for change in planned.own.changes
        if change.index_name not in indexes and not change.inherited and change.setting in ("capacity", "maximum")
    ]
    if _is_switched_by_hand(planned):
        reasons.append(("plan-table", "it is on-demand, but its deployed code is not, so a new capacity may undo that"))
    for key, lane in planned.lanes.items():
        reasons += _lane_reasons(lane, demands.get(key), most_wanted.get(lane.source.lane, 0), expect)
    return (Gap(kind, why, *planned.table_id) for kind, why in dict.fromkeys(reasons))


def _is_switched_by_hand(planned: PlannedTable) -> bool:
    changed = {change.setting for change in planned.own.changes}
    in_code = [change.value for change in planned.own.standing if change.setting == "on-demand"]
    is_on_demand = bool(planned.table.settings and planned.table.settings.on_demand)
    return is_on_demand and in_code == [False] and "capacity" in changed and "on-demand" not in changed


def _lane_reasons(lane: PlannedLane, demand: MinuteDemand | None, most: float, expect: float) -> Iterator[_Reason]:
    for change in lane.unknown:
        why = f"{change.attribute} of {change.address} is unknown before the {lane.front_end.deploy}, or cannot be read"
        yield "plan-unknown", f"{why}. {lane.front_end.advice('limit', change, lane.of_table).detail}".rstrip(". ")
    if not demand:
        if lane.changes or expect > 1:
            yield "plan-replay", "its traffic or its capacity today is not known"
    elif lane.can_be_replayed and not lane.unknown and (lane.may_tighten or expect > 1):
        yield from _unreplayed(lane, demand, most)
        if (lane.today.limits.scaling or lane.planned.limits.scaling) and not lane.planned.on_demand:
            yield from _unreplayed_schedules(lane, demand)


def _unreplayed(lane: PlannedLane, demand: MinuteDemand, most_wanted: float) -> Iterator[_Reason]:
    use = lane.source.use
    if use and lane.needs_minutes(demand.surge) and not has_minutes(use):
        yield "peak-minutes", "the minutes that matter under the planned limits were not read"
    created = (lane.setup.table.settings and lane.setup.table.settings.created) or 0
    if created > demand.start + min(DAY, (demand.window.end - demand.start) / 2):
        age = duration(max(0, demand.window.end - created) / MINUTE)
        yield "plan-replay", f"it has only {age} of traffic to judge by. If that is enough, shorten --since to it"
    if demand.peak <= lane.planned.limits.at_most < most_wanted:
        bound = (
            f"as high as {number(most_wanted)}" if math.isfinite(most_wanted) else "higher than the metrics can show"
        )
        yield "plan-replay", f"it has throttled, and its demand may have been {bound}. Run ddbdiag diagnose on it"


def _unreplayed_schedules(lane: PlannedLane, demand: MinuteDemand) -> Iterator[_Reason]:
    known, scaling = lane.today.named("schedule"), lane.setup.scaling
    for name in scaling.schedules if scaling else ():
        if known.get(name, UNKNOWN) is UNKNOWN:
            yield "plan-replay", f"it is not known when its scheduled action {name} fires"
    for change in lane.changes:
        old = known.get(change.name) if change.setting == "schedule" else None
        if isinstance(old, ScheduledAction) and not (old.is_over(lane.setup.taken_at) or old.firings(demand.window)):
            yield "plan-replay", f"{change.address} does not fire in this window, so what its change does is not known"


def unjudged_traffic(snapshot: Snapshot, lanes: list[PlannedLane], expect: float) -> Iterator[str]:
    yield from idle_tables(lane.setup for lane in lanes)
    if new := sorted({lane.setup.name for lane in lanes if lane.is_new}):
        yield f"the reads of the new {shortened(listed(new), 200)}, and the real spread of the keys there"
    for lane in lanes:
        for region in sorted(lane.planned.named("replica").keys() - lane.setup.other_regions):
            yield f"the reads of the new replica of {lane.setup.table.name} in {region}"
        if lane.today.scales and not (lane.planned.scales or lane.planned.on_demand or lane.removal):
            yield f"any growth of the {lane.setup.lane.operation}s on {lane.setup.table.name}, where auto scaling stops"
    for lane in filter(_lowers_warm_throughput, lanes):
        yield f"whether AWS takes a warm throughput for {lane.setup.table.name} that is below today's"
    has_weeks = {bool(lane.source.use.five_weeks) for lane in lanes if lane.is_cut and lane.source.use}
    if has_weeks or expect > 1:
        yield "hot keys and spikes inside a minute"
        yield _BEYOND_THE_WEEKS if has_weeks == {True} else "peaks outside the window"
        if snapshot.start < snapshot.taken_at - MINUTES_KEPT_SECONDS:
            yield "short peaks over 15 days ago, of which CloudWatch keeps only longer sums"


def _lowers_warm_throughput(lane: PlannedLane) -> bool:
    return bool(lane.setup.today and not lane.removal and 0 < (lane.planned.units("warm") or 0) < lane.setup.today.warm)


def unjudged_costs(lanes: list[PlannedLane], overrides: PriceOverrides) -> Iterator[str]:
    yield from unknown_prices((lane.setup for lane in lanes), overrides)
    if any(lane.removal or lane.change_of("warm", "table-class", "replica", "index-build") for lane in lanes):
        yield "the cost of storage and pre-warming"
