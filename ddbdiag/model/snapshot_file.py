"""A snapshot as a file: gzipped JSON, of this format or an earlier one."""

import gzip
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec

from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.errors import CannotRun
from ddbdiag.files import format_version, read_at_most
from ddbdiag.model import snapshot_format_1
from ddbdiag.model.snapshot import FORMAT_VERSION, Snapshot, Stretch
from ddbdiag.model.trail import decode_stored
from ddbdiag.window import DAY, RETENTION_DAYS

MAX_UNPACKED_BYTES = 512 * 2**20


def pack(snapshot: Snapshot) -> bytes:
    with gzip.GzipFile(fileobj=(packed := BytesIO()), mode="wb", compresslevel=3, mtime=0) as file:
        file.writelines(_in_pieces(snapshot, "observed", "tables"))
    return packed.getvalue()


def _in_pieces(value: Any, *lists: str) -> Iterator[bytes]:
    """JSON, an item of these nested lists at a time. That of thousands of tables would take as much memory again."""
    if not lists:
        yield msgspec.json.encode(value)
        return
    others = {name: field for name, field in msgspec.structs.asdict(value).items() if name != lists[0]}
    yield msgspec.json.encode(others | {lists[0]: []}).removesuffix(b"]}")
    for position, item in enumerate(getattr(value, lists[0])):
        yield b"," if position else b""
        yield from _in_pieces(item, *lists[1:])
    yield b"]}"


def load(path: Path, show_keys: bool = False) -> Snapshot:
    """Open a saved snapshot. Key values that it holds are dropped unless `show_keys`."""
    try:
        with gzip.open(path) as file:
            text = read_at_most(file, MAX_UNPACKED_BYTES + 1)
        if len(text) > MAX_UNPACKED_BYTES:
            raise CannotRun(f"{path} unpacks to over {MAX_UNPACKED_BYTES // 2**20} MB, the limit for a snapshot.")
        if (version := format_version(text)) > FORMAT_VERSION:
            raise CannotRun(f"{path} has snapshot format {version}, from a newer ddbdiag. Upgrade to open it.")
        snapshot = snapshot_format_1.read(text) if version == 1 else decode_stored(text, Snapshot)
        _check(snapshot)
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, RecursionError) as error:
        raise CannotRun(f"{path} is damaged or is not a snapshot (*.snapshot.json.gz): {error}") from error
    except MemoryError:
        raise CannotRun(f"{path} is too large for this machine's memory.") from None
    except OSError as error:
        raise CannotRun(f"Cannot read {path}: {error.strerror}.") from error
    if not show_keys:
        recorded = (insights for table in snapshot.tables for insights in table.contributor_insights)
        for ranking in (ranking for insights in recorded for ranking in insights.rankings):
            for contributor in ranking.contributors:
                contributor.value = None
    return snapshot


def _check(snapshot: Snapshot) -> None:
    """What the types cannot say, and the analysis relies on."""
    tables = snapshot.tables
    spans: list[Snapshot | Stretch] = [snapshot, *(stretch for table in tables for stretch in table.stretches)]
    if not all(0 < span.end - span.start <= (RETENTION_DAYS + 1) * DAY for span in spans):
        raise ValueError("a span of time is backwards or too long")
    resources = (resource for table in tables for resource in table.resources)
    if not all(len(resource.capacity) == len(OPERATIONS) for resource in resources):
        raise ValueError("a table or index lacks its capacity")
