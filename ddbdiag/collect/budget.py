"""Cron's daily budget, counted in queries. It is reserved before it is spent, so a pass that dies still pays."""

import threading
from collections.abc import Callable

from ddbdiag.aws.failures import OverBudget
from ddbdiag.aws.meter import Meter
from ddbdiag.dynamodb.prices import CLOUDWATCH_METRIC_USD
from ddbdiag.window import DAY
from ddbdiag.words import dollars

HELD_BACK_SHARE = 0.25
LEAST_QUERIES = 300  # a pass with fewer can follow hardly any table


class Budget(Meter):
    """One pass's part of the day's money: all but a quarter, which is spread over the passes left today.

    `write_down(queries)` records that this pass may spend so many, and says whether it could. Where it cannot, the
    pass keeps to an even share of the day's money.
    """

    def __init__(
        self,
        daily_usd: float,
        spent_today: int,
        now: int,
        every: int,
        deadline: float,
        write_down: Callable[[int], bool],
    ) -> None:
        daily = round(daily_usd / CLOUDWATCH_METRIC_USD)
        left = max(0, daily - spent_today)
        held_back, passes_left = min(left, round(HELD_BACK_SHARE * daily)), max(1, (DAY - now % DAY) // every)
        self._allowed = max(left - held_back + held_back // passes_left, min(left, LEAST_QUERIES))
        super().__init__(round(self._allowed * CLOUDWATCH_METRIC_USD, 8), deadline)
        self.daily_usd, self.ran_short = daily_usd, False
        self.refusal = f"the daily budget of {dollars(daily_usd)} is running short"
        self._spent_before, self._even_share, self._write_down = spent_today, daily * every // DAY, write_down
        self._claimed = self._reserved = 0
        self._booking = threading.RLock()

    @property
    def spent_today_usd(self) -> float:
        return (self._spent_before + self.queries) * CLOUDWATCH_METRIC_USD

    def reserve(self, queries: int) -> None:
        """With a margin, so that few passes have to top it up."""
        with self._booking:
            wanted = min(self._allowed, queries + queries // 4 + LEAST_QUERIES // 3)
            if not self._write_down(wanted):
                self._allowed = wanted = min(self._allowed, max(self._reserved, self._even_share))
                self.max_usd = round(self._allowed * CLOUDWATCH_METRIC_USD, 8)
            self._reserved = wanted

    def claim(self, queries: int) -> bool:
        """Set money aside for a whole step, so that what matters more, and claimed earlier, is not starved."""
        with self._booking:
            if granted := self._claimed + queries <= self._allowed:
                self._claimed += queries
            self.ran_short |= not granted
            return granted

    def charge(self, queries: int, metrics: int | None = None) -> None:
        with self._booking:
            if self._reserved < self.queries + queries <= self._allowed:
                self.reserve(max(self._claimed, self.queries + queries))
            try:
                super().charge(queries, metrics)
            except OverBudget:
                self.ran_short = True
                raise
