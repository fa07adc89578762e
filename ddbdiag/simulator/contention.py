"""One minute of a lane: its callers compete for what it and the indexes behind it can take."""

import math
from collections import defaultdict

from ddbdiag.dynamodb.limits import Limit
from ddbdiag.simulator.behaviours import WorkersSpec
from ddbdiag.simulator.callers import SimulatedCaller
from ddbdiag.simulator.gate import Gate
from ddbdiag.simulator.spec import TableSpec

ByGateAndLimit = defaultdict[tuple[Gate, Limit | None], float]


def run_minute(table: TableSpec, front: Gate, behind: list[Gate], minute: int) -> None:
    """Callers meet `front`; the indexes `behind` it take what it admits."""
    arriving = [(caller, caller.arrivals.seconds(minute)) for caller in front.callers]
    if _passes_whole(front, behind, minute, arriving):
        return
    held, delayed = _run_seconds(front, behind, minute, arriving)
    _count_events(table, front, minute, held, delayed)
    for caller, seconds in arriving:
        caller.close_minute(minute, sum(seconds))


def _passes_whole(
    front: Gate, behind: list[Gate], minute: int, arriving: list[tuple[SimulatedCaller, list[float]]]
) -> bool:
    """Pass the minute at once, if its busiest second is under every limit."""
    peak = total = 0.0
    for caller, seconds in arriving:
        if not caller.can_pass(most := max(seconds)):
            return False
        peak += most
    gates = front, *behind
    for gate in gates:
        if gate.backlog or peak * gate.fanout > gate.sustained:
            return False
    for caller, seconds in arriving:
        total += (units := sum(seconds))
        caller.pass_minute(minute, units)
    for gate in gates:
        gate.spend(total * gate.fanout, 60)
        gate.close_minute(minute, total * gate.fanout)
    return True


def _run_seconds(
    front: Gate, behind: list[Gate], minute: int, arriving: list[tuple[SimulatedCaller, list[float]]]
) -> tuple[ByGateAndLimit, ByGateAndLimit]:
    """The callers' units that each gate and limit held back, and the index units that had to wait in a buffer."""
    held: ByGateAndLimit = defaultdict(float)
    delayed: ByGateAndLimit = defaultdict(float)
    passed = dict.fromkeys([front, *behind], 0.0)
    buffers = [(gate, gate.fanout, gate.sustained * gate.index.buffer_seconds) for gate in behind if gate.index]
    pools = [caller for caller in front.callers if isinstance(caller.spec.behaviour, WorkersSpec)]
    others = [caller for caller in front.callers if caller not in pools]
    for second in range(60):
        claimed = 0.0
        for caller, seconds in arriving:
            claimed += caller.claim(seconds[second])
        room, limit = front.room()
        admitted, blocker = claimed if claimed < room else room, front
        for gate, fanout, buffer in buffers:
            room, index_limit = gate.room()
            if (space := room + buffer - gate.backlog) < admitted * fanout:
                admitted, blocker, limit = space / fanout if space > 0 else 0, gate, index_limit
        share = pools_share = 1.0
        if admitted < claimed:
            held[blocker, limit] += claimed - admitted
            share = pools_share = admitted / claimed
            if pools and others and admitted > 0:
                share, pools_share = _shares(pools, claimed, admitted)
        for caller in others:
            caller.grant(share)
        for caller in pools:
            caller.grant(pools_share)
        front.spend(admitted)
        passed[front] += admitted
        for gate, fanout, _ in buffers:
            room, limit = gate.room()
            waiting = gate.backlog + admitted * fanout
            served = waiting if waiting < room else room
            if admitted * fanout > served:
                delayed[gate, limit] += admitted * fanout - served
            gate.backlog = waiting - served
            gate.spend(served)
            passed[gate] += served
    for gate, units in passed.items():
        gate.close_minute(minute, units)
    return held, delayed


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


def _count_events(table: TableSpec, front: Gate, minute: int, held: ByGateAndLimit, delayed: ByGateAndLimit) -> None:
    """One event for each item of each refused attempt, under the limits that refused it."""
    events: ByGateAndLimit = defaultdict(float)
    held_in_all = sum(held.values())
    for caller in front.callers:
        if not (unserved := caller.over_ceiling + caller.held_by_lane):
            continue
        front.refused[minute] = front.refused.get(minute, 0) + caller.behaviour.refused
        events_a_unit = caller.behaviour.refused / caller.spec.units / unserved
        events[front, None if caller.spec.kind == "stray" else "key-range"] += caller.over_ceiling * events_a_unit
        for blocker, units in held.items():
            events[blocker] += caller.held_by_lane * units / held_in_all * events_a_unit
    counts = [(gate, limit, count) for (gate, limit), count in events.items()]
    if table.echo != "none":
        named = table.echo == "cause"
        counts += [(front, limit if named else None, count) for gate, limit, count in counts if gate is not front]
    counts += [(gate, limit, units / gate.lane.units) for (gate, limit), units in delayed.items()]
    for gate, limit, count in counts:
        gate.count(minute, None, count)
        if limit and table.per_cause_metrics:
            gate.count(minute, limit, count)
