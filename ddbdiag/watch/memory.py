"""One pass's hold on the state. If the store fails, the pass goes on with what it has, and says so."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from ddbdiag.errors import BadUsage
from ddbdiag.timeouts import WorkResult, within
from ddbdiag.watch import notices
from ddbdiag.watch.pages import foreign_files, is_ours
from ddbdiag.watch.reports import LATEST_JSON
from ddbdiag.watch.state import Spending, State
from ddbdiag.watch.store.base import Busy, Damaged, Store, StoreFailure
from ddbdiag.watch.store.folder import FolderStore
from ddbdiag.window import DAY


class Memory:
    """Making it raises Busy if another pass has the state. `hold_until` is on the monotonic clock.

    A store that takes over `most_seconds` to answer has failed, since messages must not wait for it.
    `failure` is set once the store has failed, and nothing more is saved. `was_read` is false if it failed at once.
    """

    def __init__(self, store: Store, now: int, hold_until: float, most_seconds: float, has_pages: bool) -> None:
        self._has_pages = has_pages
        self._store, self._hold_until, self._most_seconds = store, hold_until, most_seconds
        self._now, self._day = now, now // DAY
        self._saving = threading.Lock()
        self.failure: StoreFailure | None = None
        self.overtaken = False
        try:
            self.state = self._in_time(self._take)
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

    def let_go(self, queries_spent: int) -> None:
        self.state.spending = Spending(self._day, self.spent_today + queries_spent, queries_spent)
        self.save(last=True)

    def _in_time(self, work: Callable[[], WorkResult]) -> WorkResult:
        return within(self._most_seconds, work, StoreFailure(f"{self._store.address} did not answer in time."))

    def _take(self) -> State:
        with suppress(Damaged):
            if state := self._store.take():
                return state
            if not is_ours(LATEST_JSON, self._store.get(LATEST_JSON) or b""):
                self._refuse_foreign_files()
                return State()
        return State(notices={"memory": notices.memory_lost(self._now)})

    def _refuse_foreign_files(self) -> None:
        """Only before the first pass. From then on those names are ddbdiag's, however the files are damaged."""
        if not isinstance(self._store, FolderStore):
            return
        if names := [name for name in foreign_files(self._store) if self._has_pages or name == LATEST_JSON]:
            path, option = self._store.path / names[0], "--out" if self._has_pages else "--state"
            raise BadUsage(f"{path} is not ddbdiag's and would be replaced. Move it or choose another {option}.")
