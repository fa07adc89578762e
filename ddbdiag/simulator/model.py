"""Runs a table's traffic through its limits: second by second near a limit, and not at all while nothing happens."""

from bisect import bisect_left
from collections import defaultdict

from ddbdiag.dynamodb.limits import OPERATIONS, SCALE_IN_MINUTES, Operation
from ddbdiag.simulator.contention import run_minute
from ddbdiag.simulator.limiter import Limiter
from ddbdiag.simulator.spec import DAY, TableSpec

# How far back a lane is run whose usual traffic alone throttles it or moves its capacity.
NEVER_IDLE_MINUTES = 6 * 60
NEVER_IDLE_DAILY_MINUTES = 8 * DAY

Limiters = dict[tuple[str | None, Operation], Limiter]


def run_table(table: TableSpec, until: int, limiter_type: type[Limiter] = Limiter) -> Limiters:
    """Everything before the minute `until`. A longer run repeats a shorter one exactly, and goes on."""
    until = min(until, table.deleted)
    limiters: Limiters = {(None, operation): limiter_type(table, None, operation) for operation in OPERATIONS}
    for index in table.indexes:
        if not index.backfill or index.backfill[0] < until:
            limiters[index.name, "read"] = limiter_type(table, index, "read")
            limiters[index.name, "write"] = limiter_type(table, index, "write", limiters[None, "write"])
    _run(table, [limiter for limiter in limiters.values() if limiter.operation == "write"], until)
    for limiter in limiters.values():
        if limiter.operation == "read":
            _run(table, [limiter], until)
    return limiters


def _run(table: TableSpec, limiters: list[Limiter], until: int) -> None:
    """Callers meet the first limiter, and the others are the indexes behind it."""
    front, *behind = limiters
    starts, actions = _start_minutes(table, limiters), defaultdict(list)
    for limiter in limiters:
        for minute, action in limiter.planned_actions(table, min(0, *starts) - DAY, until):
            actions[minute].append(action)
    starts = sorted({*starts, *actions, until})
    minute, idle_minutes = starts[0], 0
    while minute < until:
        for action in actions.get(minute, ()):
            action()
        run_minute(table, front, [limiter for limiter in behind if limiter.created <= minute], minute)
        is_usual = all(caller.arrivals.is_usual(minute) for caller in front.callers)
        idle_minutes = idle_minutes + 1 if is_usual and all(limiter.is_idle for limiter in limiters) else 0
        minute += 1
        if idle_minutes > SCALE_IN_MINUTES:
            minute, idle_minutes = starts[bisect_left(starts, minute)], 0


def _start_minutes(table: TableSpec, limiters: list[Limiter]) -> list[int]:
    """The minutes at which something may begin to happen."""
    starts = [table.growth[0], *(change.at for change in table.changes)]
    for limiter in limiters:
        starts += [start for caller in limiter.callers for start, _, _ in caller.arrivals.spans]
        if limiter.building:
            starts += [limiter.created, limiter.built - 1] if limiter.build_rate else [limiter.created]
        elif limiter.is_never_idle:
            starts.append(max(limiter.created, -NEVER_IDLE_DAILY_MINUTES if limiter.daily else -NEVER_IDLE_MINUTES))
    return starts
