"""The daily budget, counted in queries. It is written down before it is spent, so a pass that dies still pays."""

import os
import struct
import threading
from typing import BinaryIO

from ddbdiag.collect.client import Meter, Unreadable
from ddbdiag.dynamodb.prices import CLOUDWATCH_METRIC_USD
from ddbdiag.window import DAY
from ddbdiag.words import dollars

RESERVE_SHARE = 0.25
LEAST_QUERIES = 300  # a pass with fewer can follow hardly any table
# The UTC day and the queries spent. It is rewritten in place, which needs no free space.
_LEDGER = struct.Struct("<qq")


class Budget(Meter):
    """One pass's part of the day's money: all but a reserve, which is spread over the passes left today."""

    def __init__(self, ledger: BinaryIO, daily_usd: float, now: int, every: int, deadline: float) -> None:
        self._ledger, self._day = ledger, now // DAY
        day, spent = _LEDGER.unpack(ledger.read(_LEDGER.size).ljust(_LEDGER.size, b"\0"))
        self._spent = max(0, spent) if day == self._day else 0
        daily = round(daily_usd / CLOUDWATCH_METRIC_USD)
        left = max(0, daily - self._spent)
        reserve, passes_left = min(left, round(RESERVE_SHARE * daily)), max(1, (DAY - now % DAY) // every)
        self._unclaimed = max(left - reserve + reserve // passes_left, min(left, LEAST_QUERIES))
        super().__init__(round(self._unclaimed * CLOUDWATCH_METRIC_USD, 8), deadline)
        self.ran_short = False
        self.refusal = f"the daily budget of {dollars(daily_usd)} is running short"
        self._booking = threading.Lock()
        self._book(0)

    @property
    def spent_today_usd(self) -> float:
        return self._spent * CLOUDWATCH_METRIC_USD

    def claim(self, queries: int) -> bool:
        """Set money aside for a whole step, so that what matters more, and claimed earlier, is not starved."""
        with self._booking:
            if granted := queries <= self._unclaimed:
                self._unclaimed -= queries
            else:
                self.ran_short = True
            return granted

    def charge(self, queries: int, metrics: int | None = None) -> None:
        try:
            super().charge(queries, metrics)
            self._book(queries)
        except Unreadable as error:
            self.ran_short = True
            raise Unreadable(self.refusal, error.code) from error
        except OSError as error:
            raise Unreadable(f"the spending could not be written down ({error.strerror})") from error

    def _book(self, queries: int) -> None:
        with self._booking:
            self._spent += queries
            self._ledger.seek(0, os.SEEK_SET)
            self._ledger.write(_LEDGER.pack(self._day, self._spent))
