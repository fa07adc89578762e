"""A finished run, and the truth about it that no metric gives."""

import numpy as np

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.simulator.callers import SimulatedWork
from ddbdiag.simulator.model import Run, run_table
from ddbdiag.simulator.spec import TableSpec

LAST_THREE_HOURS = -180, 0


class Simulation(Run):
    @property
    def throttle_events(self) -> int:
        """On the table and its indexes together, echoes included."""
        return round(sum(sum(gate.events.get(None, {}).values()) for gate in self.gates.values()))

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
        gate = self.gates[index, operation]
        front = self.gates[None, "write"] if operation == "write" else gate
        chosen = [each for each in front.callers if caller in (None, each.spec.name)]
        if caller and not chosen:
            raise ValueError(f"The lane has no caller named {caller!r}.")
        rows = np.zeros((len(SimulatedWork._fields), span[1] - span[0]))
        for each in chosen:
            rows += front.work(each, *span)
        return SimulatedWork(*rows * gate.fanout * (np.arange(*span) >= gate.born))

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
    return Simulation(**vars(run_table(table, until)))
