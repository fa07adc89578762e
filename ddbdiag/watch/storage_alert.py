"""Saying that the state cannot be written, without a state in which to note that it was said.

The note is the name of an empty file, which most full disks still take: beside the state, or else in TMPDIR.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from ddbdiag.model.diagnosis import SEVERITIES, urgency
from ddbdiag.watch.messages import WRITES_AGAIN, Writer
from ddbdiag.watch.post import Post, Undelivered
from ddbdiag.watch.settings import CronSettings, Destination
from ddbdiag.watch.state import FOLDER, Record, State
from ddbdiag.window import DAY, HOUR


class StorageAlert:
    def __init__(self, settings: CronSettings, out: Post, now: int) -> None:
        self._settings, self._out, self._now = settings, out, now
        self._alert = f"ddbdiag-cannot-write-{_digest(settings.config.folder.absolute())}"
        # tempfile would refuse a full disk.
        self._places = settings.config.folder / FOLDER, Path(os.environ.get("TMPDIR") or "/tmp")

    def call(self, why: str, state: State) -> None:
        """Once a day, and again for each incident that becomes the most urgent."""
        with ThreadPoolExecutor(len(self._settings.destinations) or 1) as pool:
            list(pool.map(lambda destination: self._tell(destination, why, state), self._settings.destinations))

    def call_off(self) -> None:
        for destination in self._settings.destinations:
            if notes := self._notes(destination):
                with suppress(Undelivered, OSError):  # the notes stay, so the next pass tries again
                    self._out.send(destination, WRITES_AGAIN, self._alert)
                    for note in notes:
                        note.unlink()

    def _tell(self, destination: Destination, why: str, state: State) -> None:
        worst = self._most_urgent(destination, state)
        about = worst and (worst.place, worst.incident.table, worst.lane, worst.incident.severity)
        name = f"{self._alert}-{destination.key}-{_digest((self._now // DAY, about))}"
        if any(note.name == name for note in self._notes(destination)):
            return
        note = self._leave_note(name)
        # With nowhere to leave a note, the clock picks one pass an hour. PagerDuty drops repeats by itself.
        if note or destination.kind == "pagerduty" or self._now % HOUR < self._settings.every:
            try:
                self._out.send(destination, Writer(self._settings, []).cannot_write(why, worst), self._alert)
            except Undelivered:
                if note:
                    note.unlink()

    def _most_urgent(self, destination: Destination, state: State) -> Record | None:
        heard = SEVERITIES[SEVERITIES.index(destination.severity) :]
        records = [
            record
            for record in state.records.values()
            if not record.closed and record.incident.severity in heard
            if not self._settings.mutes_now(record.incident, self._now)
        ]
        return min(records, key=lambda record: urgency(record.incident), default=None)

    def _notes(self, destination: Destination) -> list[Path]:
        """Another user's file must not silence the job."""
        notes = []
        for place in self._places:
            with suppress(OSError):
                found = place.glob(f"{self._alert}-{destination.key}-*")
                notes += [note for note in found if note.lstat().st_uid == os.getuid()]
        return notes

    def _leave_note(self, name: str) -> Path | None:
        for place in self._places:
            with suppress(OSError):
                (place / name).touch(0o600, exist_ok=False)
                return place / name
        return None


def _digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:12]
