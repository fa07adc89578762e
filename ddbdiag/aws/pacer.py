"""Staying inside a quota of AWS's, which the account's other tools share."""

import threading
import time


class Pacer:
    """Spreads work over time, across threads. One second's worth may go at once."""

    def __init__(self, per_second: float) -> None:
        self._per_second, self._paid_until = per_second, 0.0
        self._lock = threading.Lock()

    def wait(self, amount: float = 1) -> None:
        with self._lock:
            now = time.monotonic()
            self._paid_until = max(self._paid_until, now) + amount / self._per_second
            delay = self._paid_until - now - 1
        time.sleep(max(0, delay))
