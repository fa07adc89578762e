"""Runs a table's traffic through its limits: second by second near a limit, and not at all while nothing happens."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass

from ddbdiag.dynamodb.limits import OPERATIONS, SCALE_IN_MINUTES, Operation
from ddbdiag.simulator.contention import run_minute
from ddbdiag.simulator.gate import Gate
from ddbdiag.simulator.spec import DAY, ScheduleSpec, TableSpec

# How far back a lane is run whose usual traffic alone throttles it or moves its capacity.
RESTLESS_MINUTES = 6 * 60
RESTLESS_DAILY_MINUTES = 8 * DAY


@dataclass
class Run:
    """What happened to a table before the minute `until`. `table` has its settings at the end."""

    table: TableSpec
    gates: dict[tuple[str | None, Operation], Gate]
    until: int


def run_table(table: TableSpec, until: int = 0) -> Run:
    """Everything before the minute `until`. A longer run repeats a shorter one exactly, and goes on."""
    until = min(until, table.deleted)
    indexes = [index for index in table.indexes if not index.backfill or index.backfill[0] < until]
    own = {operation: Gate(table, None, operation) for operation in OPERATIONS}
    behind = [Gate(table, index, "write", own["write"]) for index in indexes]
    gates = {(gate.name, gate.operation): gate for gate in own.values()}
    for writes in behind:
        gates[writes.name, "read"], gates[writes.name, "write"] = Gate(table, writes.index, "read"), writes
    _run(table, own["write"], behind, until)
    for gate in gates.values():
        if gate.operation == "read":
            _run(table, gate, [], until)
    return Run(table.as_of(until), gates, until)


def _run(table: TableSpec, front: Gate, behind: list[Gate], until: int) -> None:
    gates = [front, *behind]
    wakes = _wakes(table, front, gates)
    if min(wakes) >= until and not any(gate.scaling for gate in gates):
        return
    scheduled = _scheduled(table, gates, min(0, *wakes) - DAY, until)
    wakes = sorted({*wakes, *scheduled, until})
    minute, calm = wakes[0], 0
    while minute < until:
        for change in table.changes:
            if change.at == minute:
                table = table.changed(change)
                for gate in gates:
                    gate.apply(change, table)
        for gate, schedule in scheduled.get(minute, ()):
            gate.run_schedule(schedule, minute)
        run_minute(table, front, [gate for gate in behind if gate.born <= minute], minute)
        at_rest = all(gate.at_rest for gate in gates) and all(each.arrivals.is_usual(minute) for each in front.callers)
        calm = calm + 1 if at_rest else 0
        minute += 1
        if calm > SCALE_IN_MINUTES:
            minute, calm = wakes[bisect_left(wakes, minute)], 0


def _wakes(table: TableSpec, front: Gate, gates: list[Gate]) -> list[int]:
    """The minutes at which something may begin to happen."""
    wakes = [table.growth[0], *(change.at for change in table.changes)]
    for caller in front.callers:
        wakes += [start for start, _, _ in caller.arrivals.spans]
    for gate in gates:
        if gate.building:
            wakes += [gate.born, gate.built - 1] if gate.build_rate else [gate.born]
        elif gate.restless:
            wakes.append(max(gate.born, -RESTLESS_DAILY_MINUTES if gate.daily else -RESTLESS_MINUTES))
    return wakes


def _scheduled(
    table: TableSpec, gates: list[Gate], earliest: int, until: int
) -> dict[int, list[tuple[Gate, ScheduleSpec]]]:
    """The scheduled actions that are due in each minute. A change of scaling replaces the schedules before it."""
    due: defaultdict[int, list[tuple[Gate, ScheduleSpec]]] = defaultdict(list)
    for gate in gates:
        periods = {earliest: gate.scaling}
        for change in table.changes:
            is_here = (change.index, change.operation) == (gate.name, gate.operation)
            if is_here and (change.scaling or change.removes_scaling):
                periods[change.at] = change.scaling
        for start, scaling in periods.items():
            for schedule in scaling.schedules if scaling and not scaling.schedules_suspended else ():
                end, every = min((later for later in periods if later > start), default=until), schedule.every
                if every:
                    for minute in range(start + (schedule.at - start) % every, end, every):
                        due[minute].append((gate, schedule))
                elif schedule.at < end and (start == earliest or start <= schedule.at):
                    due[schedule.at].append((gate, schedule))
    return due
