"""Writing files so that a crash or a full disk never leaves half of one."""

import os
from pathlib import Path

from ddbdiag.errors import BadUsage, CannotRun

PARTIAL_SUFFIX = ".ddbdiag-partial"


def user_path(typed: str) -> Path:
    try:
        return Path(typed).expanduser()
    except RuntimeError as error:
        raise BadUsage(f"There is no home folder for {typed!r}.") from error


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, or leave it as it was."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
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
        raise CannotRun(f"Cannot write {path}: {error.strerror}. Free some space or choose another --out.") from error
