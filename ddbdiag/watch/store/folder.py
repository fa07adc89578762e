"""A store in a local folder. Its lock ends with the process that holds it."""

import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ddbdiag.errors import CannotRun
from ddbdiag.files import PARTIAL_SUFFIX, write_whole
from ddbdiag.watch.state import State
from ddbdiag.watch.store.base import INCIDENTS, Busy, Store, StoreFailure
from ddbdiag.window import HOUR

PRIVATE = ".ddbdiag"
COPIES = (f"{PRIVATE}/state.json", f"{PRIVATE}/state.copy.json")
FORMAT_1_LEDGER = f"{PRIVATE}/spent"


class FolderStore(Store):
    def __init__(self, path: Path) -> None:
        self.path, self.address = path, str(path.absolute())
        self._lock = FileLock(path / PRIVATE / "lock", timeout=0, thread_local=False)

    def get(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreFailure(f"Cannot read {self.path / name}: {error.strerror}.") from error

    def put(self, name: str, content: bytes) -> None:
        try:
            write_whole(self.path / name, content)
        except CannotRun as error:
            raise StoreFailure(str(error)) from error

    def delete(self, name: str) -> None:
        with suppress(OSError):
            (self.path / name).unlink()

    def take(self) -> State | None:
        try:
            (self.path / PRIVATE).mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise Busy from None
        except OSError as error:
            raise StoreFailure(f"Cannot write to {self.path / PRIVATE}: {error.strerror}.") from error
        self._clear_leftovers()
        return self.peek()

    def peek(self) -> State | None:
        return self._first_sound(map(self.get, COPIES), self.get(FORMAT_1_LEDGER) or b"")

    def save(self, state: State, hold_seconds: float) -> None:
        content = self._encode(state)
        for name in COPIES:
            self.put(name, content)

    def close(self) -> None:
        self._lock.release()

    def _clear_leftovers(self) -> None:
        """Of writes that were killed. A newer one may be another command's."""
        with suppress(OSError):
            for folder in (self.path, self.path / PRIVATE, self.path / INCIDENTS):
                for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
                    if path.stat().st_mtime < time.time() - HOUR:
                        path.unlink()
