"""What a run has asked of AWS, and the most that it may spend and take."""

import math
import threading
import time

from ddbdiag.aws.failures import OverBudget
from ddbdiag.dynamodb.prices import CLOUDWATCH_METRIC_USD
from ddbdiag.model.snapshot import Usage
from ddbdiag.words import dollars


class Meter:
    def __init__(self, max_usd: float, deadline: float = math.inf) -> None:
        """`deadline` is on the monotonic clock."""
        self.max_usd, self._deadline = max_usd, deadline
        self.refusal = f"the spending limit of {dollars(max_usd)} was reached"
        self.queries = self._calls = self._billed = 0
        self._lock = threading.Lock()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def usd_left(self) -> float:
        return max(0, round(self.max_usd - self.queries * CLOUDWATCH_METRIC_USD, 8))

    def count_call(self) -> None:
        with self._lock:
            self._calls += 1

    def affords(self, queries: int) -> bool:
        return round((self.queries + queries) * CLOUDWATCH_METRIC_USD, 8) <= self.max_usd

    def charge(self, queries: int, metrics: int | None = None) -> None:
        """AWS bills statistics of one metric together, but reports differ, so the limit counts every query."""
        with self._lock:
            if not self.affords(queries):
                raise OverBudget(self.refusal)
            self.queries += queries
            self._billed += queries if metrics is None else metrics

    def record(self, queries: int) -> None:
        """Count what turns out to have been billed already, whatever the limit."""
        with self._lock:
            self.queries += queries
            self._billed += queries

    def usage(self) -> Usage:
        return Usage(self._calls, self._billed, round(self._billed * CLOUDWATCH_METRIC_USD, 5))
