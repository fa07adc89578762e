"""Remembering, without the store, when people last heard that the store cannot be used."""

import os
from contextlib import suppress
from pathlib import Path

from ddbdiag.model.finding import stable_id


class OutageMemo:
    """The time is an empty file's date, which a full disk still takes. A new container has no memo.

    Each list of destinations has its own, so that a pass by hand does not use up the scheduled job's.
    """

    def __init__(self, store_address: str, destination_keys: list[str]) -> None:
        self.alert = f"ddbdiag-no-store-{stable_id(store_address)}"
        folder = Path(os.environ.get("TMPDIR") or "/tmp")  # tempfile would refuse a full disk
        self._path = folder / f"{self.alert}-{stable_id(sorted(destination_keys))}"

    @property
    def told_at(self) -> int | None:
        """None if there is no memo, and 0 if it says that nobody has been told yet."""
        with suppress(OSError):
            if (status := self._path.lstat()).st_uid == os.getuid():  # another user's file must not silence the job
                return int(status.st_mtime)
        return None

    def note(self, told_at: int) -> bool:
        with suppress(OSError):
            self._path.touch(0o600, exist_ok=False)
        with suppress(OSError):
            os.utime(self._path, (told_at, told_at), follow_symlinks=False)
        return self.told_at == told_at

    def forget(self) -> None:
        with suppress(OSError):
            self._path.unlink()
