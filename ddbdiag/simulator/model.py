"""Runs a table's traffic through its limits: second by second near a limit, and not at all while nothing happens."""

import zlib
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ddbdiag.dynamodb.limits import OPERATIONS, SCALE_IN_MINUTES, Limit, Operation
from ddbdiag.simulator.gate import NOISE, Gate
from ddbdiag.simulator.spec import DAY, ScheduleSpec, Surge, TableSpec

Floats = NDArray[np.float64]

BUSIEST_MINUTE = -60
# How far back a lane is run whose usual traffic alone throttles it or moves its capacity.
RESTLESS_MINUTES = 6 * 60
RESTLESS_DAILY_MINUTES = 8 * DAY
SECONDS = np.arange(60)


@dataclass
class Simulation:
    """What happened to a table. `table` has its settings at the end."""

    table: TableSpec
    gates: dict[tuple[str | None, Operation], Gate]

    @property
    def throttle_events(self) -> int:
        """On the table and its indexes together, echoes included."""
        return round(sum(sum(gate.events.get(None, {}).values()) for gate in self.gates.values()))


def pattern(table: TableSpec, operation: Operation) -> int:
    """Which of a few patterns of noise this traffic has."""
    return zlib.crc32(f"{table.name} {operation}".encode()) % 8


@cache
def day_shape(daily: float, noise_pattern: int) -> Floats:
    """The multiple of the usual rate in each minute of a day."""
    wave = np.cos(2 * np.pi * (np.arange(DAY) - BUSIEST_MINUTE) / DAY)
    shape: Floats = (1 + daily * wave) * (1 + np.random.default_rng(noise_pattern).uniform(-NOISE, NOISE, DAY))
    return shape


def simulate(table: TableSpec, until: int = 0) -> Simulation:
    """Everything before the minute `until`. A longer run repeats a shorter one exactly, and goes on."""
    until = min(until, table.deleted)
    indexes = [index for index in table.indexes if not index.backfill or index.backfill[0] < until]
    gates = {(i.name if i else None, op): Gate(table, i, op) for i in (None, *indexes) for op in OPERATIONS}
    _run(table, gates[None, "write"], [gates[index.name, "write"] for index in indexes], until)
    for gate in gates.values():
        if gate.operation == "read":
            _run(table, gate, [], until)
    for change in sorted(table.changes, key=lambda change: change.at):
        table = table.changed(change) if change.at < until else table
    return Simulation(table, gates)


def _run(table: TableSpec, front: Gate, behind: list[Gate], until: int) -> None:
    """Callers meet `front`; the indexes `behind` it take what it admits."""
    gates = [front, *behind]
    surges = [
        replace(surge, start=surge.start - back * surge.every, end=surge.end - back * surge.every)
        for surge in front.lane.surges
        for back in range(surge.repeats + 1)
    ]
    wakes = [table.growth[0], *(surge.start for surge in surges), *(change.at for change in table.changes)]
    for gate in gates:
        if gate.index and gate.index.backfill:
            wakes.append(gate.born)
        elif gate.restless:
            wakes.append(max(gate.born, -RESTLESS_DAILY_MINUTES if gate.daily else -RESTLESS_MINUTES))
    scheduled: defaultdict[int, list[tuple[Gate, ScheduleSpec]]] = defaultdict(list)
    for gate in gates:
        for schedule in gate.scaling.schedules if gate.scaling else ():
            every, first = schedule.every, min(0, *wakes) - DAY
            for minute in range(first + (schedule.at - first) % every, until, every) if every else [schedule.at]:
                scheduled[minute].append((gate, schedule))
    wakes = sorted({*wakes, *scheduled, until})
    minute, calm = wakes[0], 0
    if minute >= until:
        return
    noise = pattern(table, front.operation)
    usual, wobble = (front.rate * day_shape(front.daily, noise)).tolist(), day_shape(0, noise).tolist()
    while minute < until:
        for change in table.changes:
            if change.at == minute:
                table = table.changed(change)
                for gate in gates:
                    gate.apply(change, table)
        for gate, schedule in scheduled.get(minute, ()):
            gate.run_schedule(schedule, minute)
        active = [surge for surge in surges if surge.start <= minute < surge.end]
        growth = table.growth[1] if minute >= table.growth[0] else 1
        living = [gate for gate in behind if gate.born <= minute]
        rate = usual[minute % DAY] * growth
        if active or not _flows_freely(front, living, minute, rate):
            _run_minute(table, front, living, minute, *_demand(active, minute, rate, wobble[minute % DAY] * growth))
        calm = calm + 1 if not active and growth == 1 and all(gate.at_rest for gate in gates) else 0
        minute += 1
        if calm > SCALE_IN_MINUTES:
            minute, calm = wakes[bisect_left(wakes, minute)], 0


def _demand(surges: list[Surge], minute: int, usual: float, scale: float) -> tuple[Floats, Floats, float]:
    """Each second's even and hot demand, and the minute's stray units."""
    even, hot, stray = np.full(60, usual, dtype=float), np.zeros(60), np.zeros(60)
    for surge in surges:
        risen = np.minimum(1, (minute - surge.start + SECONDS / 60) / surge.ramp) if surge.ramp else 1
        target = {"even": even, "stray": stray}.get(surge.kind, hot)
        target += surge.rate * scale * risen * (surge.pulse > SECONDS)
    return even, hot, float(stray.sum())


def _fanout(gate: Gate) -> float:
    return gate.index.fanout if gate.index else 1


def _flows_freely(front: Gate, behind: list[Gate], minute: int, rate: float) -> bool:
    """Pass a whole minute of level traffic at once, if it is under every limit."""
    flows = [(front, rate), *((gate, rate * _fanout(gate)) for gate in behind)]
    if any(flow > gate.sustained or gate.backlog for gate, flow in flows):
        return False
    for gate, flow in flows:
        gate.spend(60 * flow, 60)
        gate.close_minute(minute, 60 * flow)
    return True


def _run_minute(
    table: TableSpec, front: Gate, behind: list[Gate], minute: int, even: Floats, hot: Floats, stray: float
) -> None:
    hot_passed = np.minimum(hot, front.partition)
    # Callers' units refused by each gate and limit, and index units that had to wait in the buffer.
    refused: defaultdict[tuple[Gate, Limit | None], float] = defaultdict(float)
    delayed: defaultdict[tuple[Gate, Limit], float] = defaultdict(float)
    refused[front, "key-range"], refused[front, None] = float((hot - hot_passed).sum()), stray
    passed = dict.fromkeys([front, *behind], 0.0)
    queues = [(gate, _fanout(gate), gate.sustained * gate.index.buffer_seconds) for gate in behind if gate.index]
    for wanted in (even + hot_passed).tolist():
        room, limit = front.room()
        admitted, blocker = min(wanted, room), (front, limit)
        for gate, fanout, buffer in queues:
            room, limit = gate.room()
            if room + buffer - gate.backlog < admitted * fanout:
                admitted, blocker = max(0, room + buffer - gate.backlog) / (fanout or 1), (gate, limit)
        refused[blocker] += wanted - admitted
        front.spend(admitted)
        passed[front] += admitted
        for gate, fanout, _ in queues:
            room, limit = gate.room()
            waiting = gate.backlog + admitted * fanout
            served = min(waiting, room)
            delayed[gate, limit] += max(0, admitted * fanout - served)
            gate.backlog = waiting - served
            gate.spend(served)
            passed[gate] += served

    # An SDK retries a refused request, but hands a batch's refused items back to the caller.
    events_a_unit = (table.attempts if front.lane.batch == 1 else 1) / front.lane.units
    counts = [(gate, limit, units / gate.lane.units) for (gate, limit), units in delayed.items()]
    for (gate, named), units in refused.items():
        _count(table, gate, minute, named, units * events_a_unit)
        if gate is not front and table.echo != "none":
            _count(table, front, minute, named if table.echo == "cause" else None, units * events_a_unit)
    for gate, limit, events in counts:
        _count(table, gate, minute, limit, events)
    if total := sum(refused.values()):
        front.refused[minute] = total
    if hot.any():
        front.hot[minute] = float(hot_passed.sum())
    for gate, units in passed.items():
        gate.close_minute(minute, units)


def _count(table: TableSpec, gate: Gate, minute: int, limit: Limit | None, events: float) -> None:
    gate.count(minute, None, events)
    if limit and table.per_cause_metrics:
        gate.count(minute, limit, events)
