"""One minute of a lane: its callers compete for what it and the indexes behind it can take."""

import math
from collections import defaultdict

from ddbdiag.dynamodb.limits import Limit
from ddbdiag.simulator.callers import SimulatedCaller
from ddbdiag.simulator.limiter import Limiter
from ddbdiag.simulator.spec import TableSpec

ByLimit = defaultdict[tuple[Limiter, Limit | None], float]


def run_minute(table: TableSpec, front: Limiter, behind: list[Limiter], minute: int) -> None:
    """Callers meet `front`; the indexes `behind` it take what it admits."""
    arriving = [(caller, caller.arrivals.seconds(minute)) for caller in front.callers]
    if _passes_whole(front, behind, minute, arriving):
        return
    held, delayed = _run_seconds(front, behind, minute, arriving)
    _count_events(table, front, minute, held, delayed)
    for caller, seconds in arriving:
        caller.close_minute(minute, sum(seconds))


def _passes_whole(
    front: Limiter, behind: list[Limiter], minute: int, arriving: list[tuple[SimulatedCaller, list[float]]]
) -> bool:
    """Pass the minute at once, if its busiest second is under every limit."""
    peak = total = 0.0
    for caller, seconds in arriving:
        if not caller.can_pass(most := max(seconds)):
            return False
        peak += most
    limiters = front, *behind
    for limiter in limiters:
        if limiter.backlog or peak * limiter.fanout > limiter.sustained:
            return False
    for caller, seconds in arriving:
        total += (units := sum(seconds))
        caller.pass_minute(minute, units)
    for limiter in limiters:
        limiter.spend(total * limiter.fanout, 60)
        limiter.close_minute(minute, total * limiter.fanout)
    return True


def _run_seconds(
    front: Limiter, behind: list[Limiter], minute: int, arriving: list[tuple[SimulatedCaller, list[float]]]
) -> tuple[ByLimit, ByLimit]:
    """The callers' units that each limit held back, and the index units that had to wait in a buffer."""
    held: ByLimit = defaultdict(float)
    delayed: ByLimit = defaultdict(float)
    passed = dict.fromkeys([front, *behind], 0.0)
    for second in range(60):
        claimed = 0.0
        for caller, seconds in arriving:
            claimed += caller.claim(seconds[second])
        room, limit = front.room()
        admitted, blocker = claimed if claimed < room else room, front
        for index in behind:
            room, index_limit = index.room()
            if (space := room + index.buffer - index.backlog) < admitted * index.fanout:
                admitted, blocker, limit = max(0, space) / index.fanout, index, index_limit
        if admitted < claimed:
            held[blocker, limit] += claimed - admitted
        _grant(front.callers, claimed, admitted)
        front.spend(admitted)
        passed[front] += admitted
        for index in behind:
            passed[index] += _drain(index, admitted * index.fanout, delayed)
    for limiter, units in passed.items():
        limiter.close_minute(minute, units)
    return held, delayed


def _grant(callers: list[SimulatedCaller], claimed: float, admitted: float) -> None:
    share = pools_share = admitted / claimed if admitted < claimed else 1
    if 0 < share < 1 and len(callers) > 1:
        pools = [caller for caller in callers if caller.is_pool]
        if 0 < len(pools) < len(callers):
            share, pools_share = _shares(pools, claimed, admitted)
    for caller in callers:
        caller.grant(pools_share if caller.is_pool else share)


def _drain(index: Limiter, new: float, delayed: ByLimit) -> float:
    """The units that an index serves in this second, of its backlog and of new writes."""
    room, limit = index.room()
    waiting = index.backlog + new
    served = waiting if waiting < room else room
    if new > served:
        delayed[index, limit] += new - served
    index.backlog = waiting - served
    index.spend(served)
    return served


def _shares(pools: list[SimulatedCaller], claimed: float, admitted: float) -> tuple[float, float]:
    """The shares of their claims that other callers and worker pools get.

    Every request that is sent has the same odds of refusal, but a pool sends fewer as its workers fall asleep. So
    others get 1 / (1 + odds), pools get 1 / (1 + weight * odds), and the two must add up to what is admitted.
    """
    pooled = held_back = 0.0
    for pool in pools:
        pooled += pool.claimed
        held_back += pool.claimed * pool.behaviour.reluctance
    weight = 1 + held_back / pooled if pooled else 1
    middle = admitted * (1 + weight) - (claimed - pooled) * weight - pooled
    odds = (math.sqrt(middle**2 + 4 * admitted * weight * (claimed - admitted)) - middle) / (2 * admitted * weight)
    return 1 / (1 + odds), 1 / (1 + weight * odds)


def _count_events(table: TableSpec, front: Limiter, minute: int, held: ByLimit, delayed: ByLimit) -> None:
    """One event for each item of each refused attempt, under the limits that refused it."""
    events: ByLimit = defaultdict(float)
    held_in_all = sum(held.values())
    for caller in front.callers:
        if not (unserved := caller.over_ceiling + caller.held_by_lane):
            continue
        front.refused[minute] = front.refused.get(minute, 0) + caller.behaviour.refused
        events_a_unit = caller.behaviour.refused / caller.spec.units / unserved
        events[front, None if caller.spec.kind == "stray" else "key-range"] += caller.over_ceiling * events_a_unit
        for blocker, units in held.items():
            events[blocker] += caller.held_by_lane * units / held_in_all * events_a_unit
    counts = [(limiter, limit, count) for (limiter, limit), count in events.items()]
    if table.echo != "none":
        named = table.echo == "cause"
        counts += [(front, limit if named else None, count) for limiter, limit, count in counts if limiter is not front]
    counts += [(limiter, limit, units / limiter.lane.units) for (limiter, limit), units in delayed.items()]
    for limiter, limit, count in counts:
        limiter.count(minute, None, count)
        if limit:
            limiter.count(minute, limit, count)
