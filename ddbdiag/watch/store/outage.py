"""The notification log while the store cannot be used: one empty file for each entry, which a full disk still takes."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ddbdiag.model.finding import SEVERITIES, stable_id
from ddbdiag.watch.alerts import Alert, LogEntry
from ddbdiag.window import DAY


class OutageLog:
    """`exists` says that an earlier pass on this machine went without the store. A new container has no such log."""

    def __init__(self, job: str, now: int) -> None:
        folder = Path(os.environ.get("TMPDIR") or "/tmp")  # tempfile would refuse a full disk
        self._marker, self._now = folder / f"ddbdiag-no-store-{stable_id(job)}", now
        self._files: dict[Path, float] = {}
        with suppress(OSError):
            for path in folder.glob(f"{self._marker.name}*"):
                if (status := path.lstat()).st_uid == os.getuid():  # another user's file must not silence the job
                    self._files[path] = status.st_mtime
        self.exists = bool(self._files)

    def begin(self) -> bool:
        """Whether anything can be written."""
        return self._touch(self._marker)

    def add(self, alert: Alert, receiver_key: str, event: str) -> None:
        entry = alert.log[receiver_key]
        parts = self._marker.name, alert.name, receiver_key, entry.severity, entry.dedup_key, event
        self._touch(self._marker.with_name("~".join(map(str, parts))))

    def copy_into(self, alerts: Iterable[Alert], since: int) -> None:
        """What was told before `since`, or over a day ago, is left out: its problem may have gone and come back."""
        by_name = {alert.name: alert for alert in alerts}
        for path in sorted(self._files, key=self._files.__getitem__):
            with suppress(ValueError, KeyError):
                _, name, receiver_key, told, dedup_key, event = path.name.split("~")
                entry = LogEntry(SEVERITIES[SEVERITIES.index(told)], round(self._files[path]), dedup_key)
                # A pass that could not read the state told as new what may since have got worse.
                is_repeat = event != "worse" and by_name[name].entry(receiver_key).severity
                if entry.told_at >= max(since, self._now - DAY) and not is_repeat:
                    by_name[name].log[receiver_key] = entry

    def delete(self) -> None:
        for path in self._files:
            with suppress(OSError):
                path.unlink()

    def _touch(self, path: Path) -> bool:
        try:
            with suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)
            os.utime(path, (self._now, self._now), follow_symlinks=False)
        except OSError:
            return False
        return True
