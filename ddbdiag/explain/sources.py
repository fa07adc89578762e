"""Reads a text, files and standard input, plain or gzipped."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike
from typing import cast

from ddbdiag.errors import CannotRun
from ddbdiag.explain.reader import BLOCK_BYTES, Reading

_GZIP = b"\x1f\x8b"
# Read as text, these would seem to hold no throttle.
_OTHER_ARCHIVES = (b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh91AY", b"\x04\x22\x4d\x18")


def read_all(text: object, files: Sequence[str | PathLike[str]], progress: Callable[[str], None]) -> Reading:
    """`text` may be an exception, a path, an open file or lines too. The file `-` is standard input."""
    reading = Reading()
    if isinstance(text, PathLike):
        reading.add(_blocks(str(text), progress))
    elif text:
        reading.add(iter(partial(io.BytesIO(_as_bytes(text)).read, BLOCK_BYTES), b""))
    for name in [files] if isinstance(files, str | PathLike) else files:
        reading.add(_blocks(str(name), progress))
    if reading.blank:
        raise CannotRun("The input is empty. Pipe an exception or a log into `ddbdiag explain`, or name a file.")
    return reading


def _as_bytes(text: object) -> bytes:
    if isinstance(text, bytes):
        return text
    if isinstance(text, BaseException):  # boto3 keeps the reasons in the response, and out of the message
        text = f"{text!r} {getattr(text, 'response', '')}"
    elif isinstance(text, Iterable) and not isinstance(text, str | Mapping):
        return b"\n".join(_as_bytes(line).rstrip(b"\n") for line in text)
    return str(text).encode(errors="replace")


def _blocks(name: str, progress: Callable[[str], None]) -> Iterator[bytes]:
    label, size = "standard input" if name == "-" else name, 0
    try:
        with ExitStack() as stack:
            source = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))  # noqa: PTH123
            file = io.BufferedReader(cast(io.RawIOBase, source))
            stack.callback(file.detach)  # or it would close standard input
            if file.peek().startswith(_OTHER_ARCHIVES):
                raise CannotRun(f"{label} is compressed, but not with gzip. Unpack it first.")
            text = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
            while block := text.read(BLOCK_BYTES):
                progress(f"Read {(size := size + len(block)) / 1e6:,.0f} MB")
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CannotRun(f"{label} is a damaged or unfinished gzip file. Pipe what `zcat` can read of it.") from error
    except OSError as error:
        if "Exception" in name or "Exceeded" in name or len(name) > 255:
            raise CannotRun("Give the error's text on standard input, not as an argument.") from error
        raise CannotRun(f"Cannot read {label}: {error.strerror}.") from error
