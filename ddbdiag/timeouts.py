"""A limit by the clock on work that may never return. Socket timeouts do not fire on a reply that trickles in."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

WorkResult = TypeVar("WorkResult")

_overrunning: list[threading.Thread] = []


def within(seconds: float, work: Callable[[], WorkResult], overrun: Exception) -> WorkResult:
    """A thread cannot be stopped, so one that overruns is left to end by itself, or with the process."""
    outcome: Future[WorkResult] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=attempt, daemon=True)
    try:
        thread.start()
    except RuntimeError as error:  # or callers would take it for a failure of the work
        raise MemoryError(error) from error
    thread.join(max(0, seconds))
    if not outcome.done():
        _overrunning.append(thread)
        raise overrun
    return outcome.result()


def wait_for_overruns(seconds: float) -> None:
    """For a process that lives on, and would otherwise be frozen with them half done."""
    until = time.monotonic() + seconds
    for thread in list(_overrunning):
        thread.join(max(0, until - time.monotonic()))
        if not thread.is_alive():
            _overrunning.remove(thread)
