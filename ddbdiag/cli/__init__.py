"""The `ddbdiag` command. Modules here import heavy libraries only inside a command, to keep `--help` quick."""

import errno
import gc
import io
import os
import signal
import sys
import textwrap
import threading
from contextlib import suppress
from importlib import import_module

import click

from ddbdiag.errors import CannotRun, suggestion
from ddbdiag.version import __version__

COMMANDS = (
    "demo",
    "doctor",
    "diagnose",
    "explain",
    "cron",
    "review",
    "audit",
    "capacity",
    "rules",
    "iam-policy",
    "mcp",
)
INTERRUPTED = 130
THREAD_STACK_BYTES = 512 * 1024
M_ARENA_MAX = -8  # from glibc's malloc.h


class _Commands(click.Group):
    """Each command is the attribute `command` of the module with its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
            return command
        if not ctx.resilient_parsing:
            ctx.fail(f"No such command {cmd_name!r}.{suggestion(cmd_name, COMMANDS)}")
        return None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except CannotRun as error:
            click.echo(f"ddbdiag: {' '.join(str(error).split())}", err=True)
            ctx.exit(error.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="ddbdiag")
def ddbdiag() -> None:
    """Find out why a DynamoDB table is throttled, and what to do about it. It only reads from AWS.

    \b
    Example:
      ddbdiag diagnose --region us-east-1 --since 3h
    """


def _fit_memory_limit() -> int | None:
    """The limit on address space, if any. By default, glibc would set aside 72 MB of it for each thread."""
    if sys.platform != "linux":
        return None
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return None
    import ctypes

    threading.excepthook = lambda failure: _stop_for_memory(failure.exc_value, limit)
    threading.stack_size(THREAD_STACK_BYTES)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with suppress(AttributeError):  # musl has no arenas
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    return limit


def _stop_for_memory(error: BaseException | None, limit: int | None) -> None:
    """Under a limit, the error may be of any kind: a thread cannot start, or a library cannot load."""
    cause = textwrap.shorten(f"{type(error).__name__}: {error}".rstrip(": "), 120)
    why = f"probably for the limit of {limit // 2**20} MB on its memory (ulimit -v)" if limit else "for lack of memory"
    click.echo(f"ddbdiag: Stopped, {why}. Allow more, or choose fewer tables. ({cause})", err=True)
    os._exit(1)  # worker threads may still be waiting on AWS


def main() -> None:
    def interrupted(*_: object) -> None:
        # Worker threads may be waiting on AWS, and every file is written whole, so leave at once.
        os.write(sys.stderr.fileno(), b"\x1b[?25h\nInterrupted.\n" if sys.stderr.isatty() else b"Interrupted.\n")
        os._exit(INTERRUPTED)

    signal.signal(signal.SIGINT, interrupted)
    # Nothing here multiplies matrices, and starting a thread for each core slows the import of numpy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    memory_limit = _fit_memory_limit()
    # A run makes many lasting objects and few cycles, so collecting often, or again at exit, only costs time.
    gc.set_threshold(50_000)
    if sys.stdout is None:
        sys.exit("ddbdiag: Standard output is closed. To discard the output, send it to /dev/null.")
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        ddbdiag()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EBADF):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or flushing at exit fails again
        sys.exit(f"ddbdiag: Cannot write the output: {error.strerror}.")
    except Exception as error:
        if not (memory_limit or isinstance(error, MemoryError)):
            raise
        _stop_for_memory(error, memory_limit)
    finally:
        gc.freeze()
