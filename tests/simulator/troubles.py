"""The series that show troubles other than throttling."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np

from ddbdiag.simulator.model import run_table
from ddbdiag.simulator.recording import USUAL_LATENCY_MS, USUAL_REPLICATION_MS, Recording
from ddbdiag.simulator.series import gauge, sparse
from ddbdiag.simulator.spec import FOREVER
from tests.simulator.limiter import Limiter


class TroubledRecording(Recording):
    """A table's series, with its `troubles` in them."""

    @cached_property
    def limiters(self):
        return run_table(self.spec, self.until, Limiter)

    @cached_property
    def _levels(self):
        found, apis = dict(super()._levels), []
        for (metric, where), series in found.items():
            if metric == "SuccessfulRequestLatency":
                apis.append(dict(where)["Operation"])
                found[metric, where] = self._slowed(series, apis[-1])
            elif metric == "ReplicationLatency":
                found[metric, where] = self._replication_latency()
        return found | self._counts(apis)

    def _slowed(self, usual, api):
        slow = [each for each in self.spec.troubles if each.kind == "latency" and each.api in (None, api)]
        levels = tuple(dict.fromkeys([USUAL_LATENCY_MS, *(each.level for each in slow)]))

        def points(low, high):
            minutes, sums = usual.points(low, high)
            level = np.full(len(minutes), USUAL_LATENCY_MS)
            for each in slow:
                level[(each.start <= minutes) & (minutes < each.end)] = each.level
            return minutes, np.equal.outer(levels, level) * level * sums.sum(axis=0) / USUAL_LATENCY_MS

        return replace(usual, points=points, samples=levels) if slow else usual

    def _counts(self, apis):
        """The series of errors and of conflicts."""
        found = defaultdict(Counter)
        for each in self.spec.troubles:
            minutes = range(each.start, min(each.end, self.until, self.spec.deleted))
            by_minute = dict.fromkeys(minutes, round(each.level))
            if each.kind == "transaction-conflicts":
                found["TransactionConflict", self._dimensions()].update(by_minute)
            elif each.kind == "system-errors":
                for api in [each.api] if each.api else apis:
                    found["SystemErrors", self._dimensions(Operation=api)].update(by_minute)
        return {name: sparse(dict(sorted(counted.items()))) for name, counted in found.items() if counted}

    def _replication_latency(self):
        steps = {-FOREVER: USUAL_REPLICATION_MS}
        for each in self.spec.troubles:
            if each.kind == "replication-lag":
                steps = {each.end: USUAL_REPLICATION_MS, **steps, each.start: each.level}
        return gauge(sorted(steps.items()), self.origin, self.spec.created, self.spec.deleted)
