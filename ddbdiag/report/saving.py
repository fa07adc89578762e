"""Writing a run's page, JSON and snapshot under a name that no other run has."""

import tempfile
from datetime import UTC, datetime, tzinfo
from pathlib import Path

import msgspec

from ddbdiag.errors import CannotRun
from ddbdiag.files import claim_name, write_whole
from ddbdiag.model import snapshot_file
from ddbdiag.model.diagnosis import Audit, Diagnosis
from ddbdiag.model.review import Review
from ddbdiag.model.snapshot import Snapshot


def check_folder(folder: Path) -> None:
    """Fail before anything is billed, and leave no folder behind if the run then fails."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise CannotRun(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error


def save(outcome: Diagnosis | Audit | Review, snapshot: Snapshot | None, folder: Path, zone: tzinfo) -> None:
    """Sets the outcome's `report`. If it has one already, those files are replaced."""
    from ddbdiag.report import html, markdown, review

    kind = "demo" if outcome.simulated else type(outcome).__name__.lower()
    content = html.render(outcome, zone).encode()
    page = Path(outcome.report or claim_name(folder / f"{kind}-{datetime.now(UTC):%Y%m%d-%H%M%S}.html"))
    try:
        write_whole(page, content)
    except CannotRun:
        if not outcome.report:
            page.unlink(missing_ok=True)
        raise
    outcome.report = str(page)
    write_whole(page.with_suffix(".json"), msgspec.json.encode(outcome))
    if isinstance(outcome, Review):
        write_whole(page.with_suffix(".md"), markdown.render(outcome, zone).encode())
        # Excel reads a file as UTF-8 only if it has a byte-order mark.
        write_whole(page.with_suffix(".csv"), review.as_csv(outcome).encode("utf-8-sig"))
    if snapshot:
        write_whole(page.with_suffix(".snapshot.json.gz"), snapshot_file.pack(snapshot))
