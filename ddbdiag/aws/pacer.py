"""Staying inside CloudWatch's datapoint quota, which the account's dashboards and alarms share."""

import threading
import time

RECENT_SECONDS = 3 * 3600
RECENT_SLOTS_A_SECOND, OLDER_SLOTS_A_SECOND = 180_000, 396_000
OUR_SHARE = 0.8


class Pacer:
    def __init__(self) -> None:
        self._paid_until = 0.0
        self._lock = threading.Lock()

    def wait(self, slots: int, start_age: float) -> None:
        """The quota counts slots asked for, filled or not. One second's worth may go at once."""
        rate = RECENT_SLOTS_A_SECOND if start_age <= RECENT_SECONDS + 120 else OLDER_SLOTS_A_SECOND
        with self._lock:
            now = time.monotonic()
            self._paid_until = max(self._paid_until, now) + slots / (rate * OUR_SHARE)
            delay = self._paid_until - now - 1
        time.sleep(max(0, delay))
