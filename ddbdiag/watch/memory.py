"""One pass's hold on the state. If the store fails, the pass goes on with what it has, and says so."""

import threading
import time
from contextlib import suppress

from msgspec.structs import replace

from ddbdiag.errors import BadUsage
from ddbdiag.watch import notices
from ddbdiag.watch.pages import LATEST_JSON, foreign_files, is_ours
from ddbdiag.watch.state import Spending, State
from ddbdiag.watch.store.base import Busy, Damaged, Store, StoreFailure
from ddbdiag.watch.store.folder import FolderStore
from ddbdiag.window import DAY


class Memory:
    """Making it raises Busy if another pass has the state. `hold_until` is on the monotonic clock.

    `failure` is set once the store has failed, and nothing more is saved. `was_read` is false if it failed at once.
    """

    def __init__(self, store: Store, now: int, hold_until: float) -> None:
        self._store, self._hold_until, self._day = store, hold_until, now // DAY
        self._saving = threading.Lock()
        self.failure: StoreFailure | None = None
        self.overtaken = False
        try:
            self.state = self._take(now)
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
                self._store.save(self.state, 0 if last else max(1, self._hold_until - time.monotonic()))
            except StoreFailure as error:
                self.failure = error
            except Busy:
                self.overtaken = True
            return not (self.failure or self.overtaken)

    def let_go(self, queries_spent: int) -> None:
        self.state.spending = Spending(self._day, self.spent_today + queries_spent, queries_spent)
        self.save(last=True)

    def _take(self, now: int) -> State:
        with suppress(Damaged):
            if state := self._store.take():
                return state
            if not is_ours(LATEST_JSON, self._store.get(LATEST_JSON) or b""):
                self._refuse_foreign_files()
                return State()
        return State(notices={"memory": notices.memory_lost(now)})

    def _refuse_foreign_files(self) -> None:
        """Only before the first pass. From then on those names are ddbdiag's, however the files are damaged."""
        if isinstance(self._store, FolderStore) and (names := foreign_files(self._store)):
            path = self._store.path / names[0]
            raise BadUsage(f"{path} is not ddbdiag's and would be replaced. Move it or choose another --out.")
