"""A finished run, and the truth about it that no metric gives."""

from dataclasses import dataclass

import numpy as np

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.simulator.callers import SimulatedWork
from ddbdiag.simulator.model import Limiters, run_table
from tests.simulator.limiter import Limiter
from tests.simulator.spec import TableSpec, extended

LAST_THREE_HOURS = -180, 0


@dataclass
class Simulation:
    """What happened to a table before the minute `until`. `table` has its settings at the end."""

    table: TableSpec
    limiters: Limiters
    until: int

    @property
    def throttle_events(self) -> int:
        """On the table and its indexes together, echoes included."""
        return round(sum(sum(limiter.events.get(None, {}).values()) for limiter in self.limiters.values()))

    def work(
        self,
        index: str | None,
        operation: Operation,
        span: tuple[int, int] = LAST_THREE_HOURS,
        caller: str | None = None,
    ) -> SimulatedWork:
        """The work of one caller or of all, in each minute from the first of `span` to just before the second.

        For an index's writes it is the table's work times the fan-out, without the load of a build.
        """
        if span[1] > self.until:
            raise ValueError(f"The run stops at minute {self.until}, before {span[1]}.")
        limiter = self.limiters[index, operation]
        front = self.limiters[None, "write"] if operation == "write" else limiter
        chosen = [each for each in front.callers if caller in (None, each.spec.name)]
        if caller and not chosen:
            raise ValueError(f"The lane has no caller named {caller!r}.")
        rows = np.zeros((len(SimulatedWork._fields), span[1] - span[0]))
        for each in chosen:
            rows += front.work(each, *span)
        return SimulatedWork(*rows * limiter.fanout * (np.arange(*span) >= limiter.created))

    def peak_demand(self, index: str | None, operation: Operation, span: tuple[int, int] = LAST_THREE_HOURS) -> float:
        """The units a second of new work in the busiest minute: what an unlimited lane would have been offered."""
        return float(self.work(index, operation, span).wanted.max()) / 60

    def undone_share(
        self,
        index: str | None,
        operation: Operation,
        span: tuple[int, int] = LAST_THREE_HOURS,
        caller: str | None = None,
        or_late: bool = False,
    ) -> float:
        """The share of the work that was given up and, with `or_late`, of that which was delayed or still waits."""
        work = self.work(index, operation, span, caller)
        missed = work.wanted - work.served + work.late if or_late else work.undone
        return float(np.clip(missed.sum() / (work.wanted.sum() or 1), 0, 1))


def simulate(table: TableSpec, until: int = 0) -> Simulation:
    table, until = extended(table), min(until, table.deleted)
    return Simulation(table.as_of(until), run_table(table, until, Limiter), until)
