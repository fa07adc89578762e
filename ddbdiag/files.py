"""Writing files so that a crash or a full disk never leaves half of one, and two runs never share one."""

import os
from io import BufferedIOBase, BytesIO
from itertools import count
from pathlib import Path
from typing import BinaryIO

import msgspec

from ddbdiag.errors import BadUsage, CannotRun

PARTIAL_SUFFIX = ".ddbdiag-partial"


class _Versioned(msgspec.Struct):
    format_version: int


def format_version(content: bytes) -> int:
    """Of a stored JSON document. Raises ValueError if it has none."""
    return msgspec.json.decode(content, type=_Versioned).format_version


def read_at_most(file: BinaryIO | BufferedIOBase, limit: int) -> bytes:
    """`file.read(limit)` would take that much memory, however small the file."""
    content = BytesIO()
    while block := file.read(min(2**20, limit - content.tell())):
        content.write(block)
    return content.getvalue()


def user_path(typed: str) -> Path:
    try:
        return Path(typed).expanduser()
    except RuntimeError as error:
        raise BadUsage(f"There is no home folder for {typed!r}.") from error


def claim_name(wanted: Path) -> Path:
    """Create an empty file at `wanted`, or under the first numbered name like it that nobody else has."""
    try:
        wanted.parent.mkdir(parents=True, exist_ok=True)
        for copy in count(1):
            path = wanted.with_stem(f"{wanted.stem}-{copy}") if copy > 1 else wanted
            try:
                path.touch(exist_ok=False)
                break
            except FileExistsError:
                continue
    except OSError as error:
        raise _cannot_write(wanted, error) from error
    return path


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, or leave it as it was."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from error


def _cannot_write(path: Path, error: OSError) -> CannotRun:
    return CannotRun(f"Cannot write {path}: {error.strerror}. Free some space or choose another --out.")
