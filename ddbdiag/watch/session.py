"""One pass's hold on the state. If the store fails, the pass goes on with what it has, and says so."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from ddbdiag.timeouts import WorkResult, within
from ddbdiag.watch.files import LATEST_JSON, is_ours
from ddbdiag.watch.state import Spending, State
from ddbdiag.watch.store.base import Busy, Damaged, Store, StoreFailure
from ddbdiag.watch.store.outage import OutageLog
from ddbdiag.window import DAY


class StateSession:
    """Making it raises Busy if another pass has the state. `hold_until` is on the monotonic clock.

    A store that takes over `max_seconds` to answer has failed, since messages must not wait for it.
    `failure` is set once the store has failed, and nothing more is saved. `was_read` is false if it failed at once.
    `job` tells this store's alerts from those of other jobs.
    """

    def __init__(self, store: Store, now: int, hold_until: float, max_seconds: float) -> None:
        self._store, self._hold_until, self._max_seconds, self._day = store, hold_until, max_seconds, now // DAY
        self._saving = threading.Lock()
        self.job, self.outage_log = store.address, OutageLog(store.address, now)
        self.failure: StoreFailure | None = None
        self.overtaken = self.is_first = False
        try:
            self.state = self._in_time(lambda: self._take(now))
        except StoreFailure as error:
            self.state, self.failure = State(), error
        self.was_read = not self.failure
        self.spent_today = self.state.spending.queries if self.state.spending.day == self._day else 0

    def reserve(self, queries: int) -> bool:
        self.state.spending = replace(self.state.spending, day=self._day, queries=self.spent_today + queries)
        return self.save()

    def save(self, last: bool = False) -> bool:
        with self._saving:
            if self.failure or self.overtaken:
                return False
            try:
                hold_seconds = 0 if last else max(1, self._hold_until - time.monotonic())
                self._in_time(lambda: self._store.save(self.state, hold_seconds))
            except StoreFailure as error:
                self.failure = error
            except Busy:
                self.overtaken = True
            return not (self.failure or self.overtaken)

    def release(self, queries_spent: int) -> bool:
        self.state.spending = Spending(self._day, self.spent_today + queries_spent, queries_spent)
        return self.save(last=True)

    def _in_time(self, work: Callable[[], WorkResult]) -> WorkResult:
        return within(self._max_seconds, work, StoreFailure(f"{self._store.address} did not answer in time."))

    def _take(self, now: int) -> State:
        with suppress(Damaged):
            if state := self._store.take():
                return state
            if not is_ours(LATEST_JSON, self._store.get(LATEST_JSON) or b""):
                self.is_first = True
                return State()
        return State(lost_at=now, stateless_until=now)
