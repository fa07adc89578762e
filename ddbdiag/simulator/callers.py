"""One caller while it runs: its calls, the partitions under its hot keys, and the record of its work."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ddbdiag.dynamodb.limits import PARTITION_UNITS, Operation
from ddbdiag.simulator.arrivals import Floats, MinuteNumbers, SimulatedArrivals
from ddbdiag.simulator.behaviours import WorkersSpec
from ddbdiag.simulator.spec import CallerSpec, TableSpec


class SimulatedWork(NamedTuple):
    """Units in each minute. New work that is `wanted` ends up `served` or `undone`, or is still `waiting`.

    `late` is the part of `served` that had waited. `waiting` is at the minute's end. `refused` counts every attempt.
    """

    wanted: Floats
    served: Floats
    late: Floats
    undone: Floats
    waiting: Floats
    refused: Floats


class SimulatedCaller:
    """`ceiling` is what its keys' partitions can take in a second."""

    def __init__(self, spec: CallerSpec, api: str, arrivals: SimulatedArrivals, partition: int) -> None:
        self.spec, self.api, self.arrivals = spec, api, arrivals
        self.behaviour = spec.behaviour.start(spec.units * spec.batch, spec.batch)
        self.is_pool = isinstance(spec.behaviour, WorkersSpec)
        self.ceiling = math.inf if spec.kind == "even" else 0 if spec.kind == "stray" else spec.keys * partition
        self.first_ceiling = self.ceiling
        # The fields of SimulatedWork, for each minute in which more happened than the usual work being served.
        self.minutes: dict[int, tuple[float, ...]] = {}
        # The current second's offer and the part of it under the ceiling, and then the current minute's totals.
        self._offered = self.claimed = 0.0
        self._served = self.over_ceiling = self.held_by_lane = 0.0

    def can_pass(self, rate: float) -> bool:
        """Whether only the lane's own limits could stop new work at this rate."""
        return rate <= self.ceiling and self.behaviour.sends_all(rate)

    def claim(self, new: float) -> float:
        """What it asks of the lane in this second."""
        self._offered = claimed = self.behaviour.offer(new)
        if claimed > self.ceiling:
            self.over_ceiling += claimed - self.ceiling
            claimed = self.ceiling
        self.claimed = claimed
        return claimed

    def grant(self, share: float) -> None:
        served = self.claimed * share
        self._served += served
        self.held_by_lane += self.claimed - served
        self.behaviour.record(self._offered, served)

    def pass_minute(self, minute: int, units: float) -> None:
        if not self.arrivals.is_usual(minute):
            self.minutes[minute] = units, units, 0, 0, 0, 0

    def close_minute(self, minute: int, wanted: float) -> None:
        tally = self.behaviour
        self.minutes[minute] = wanted, self._served, tally.late, max(0, tally.undone), tally.waiting, tally.refused
        self._served = self.over_ceiling = self.held_by_lane = tally.late = tally.undone = tally.refused = 0

    @cached_property
    def _record(self) -> tuple[MinuteNumbers, Floats]:
        return np.array(list(self.minutes)), np.array(list(self.minutes.values()))

    def work(self, low: int, high: int, first_run: int, early_share: float) -> SimulatedWork:
        """Once the run is over. Before the minute `first_run`, the lane served `early_share` of the usual traffic."""
        rows = np.zeros((len(SimulatedWork._fields), high - low))
        rows[:2] = self.arrivals.usual(low, high)
        work = SimulatedWork(*rows)
        if (share := min(early_share, self.first_ceiling / (self.spec.rate or 1))) < 1:
            early = slice(max(0, first_run - low))
            work.served[early] *= share
            work.undone[early] = work.wanted[early] - work.served[early]
        if self.minutes:
            minutes, values = self._record
            start, end = np.searchsorted(minutes, (low, high))
            rows[:, minutes[start:end] - low] = values[start:end].T
        return work

    def calls(self, work: SimulatedWork) -> tuple[Floats, Floats]:
        """Each minute's successful and throttled calls. A batch fails only if every one of its items is refused."""
        sent = work.served + work.refused
        calls = sent / self.spec.units / self.spec.batch
        failed = calls * (work.refused / np.where(sent > 0, sent, 1)) ** self.spec.batch
        return calls - failed, failed * self.behaviour.batch_attempts


def _default_api(index: str | None, operation: Operation, batch: int) -> str:
    if operation == "write":
        return "BatchWriteItem" if batch > 1 else "PutItem"
    return "Query" if index else "BatchGetItem" if batch > 1 else "GetItem"


def callers_of(table: TableSpec, index: str | None, operation: Operation) -> list[SimulatedCaller]:
    lane = table.lane(index, operation)
    return [
        SimulatedCaller(
            spec,
            spec.api or _default_api(index, operation, spec.batch),
            SimulatedArrivals(table, operation, spec),
            lane.partition or PARTITION_UNITS[operation],
        )
        for spec in lane.all_callers(table.attempts)
    ]
