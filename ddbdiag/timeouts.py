"""A limit by the clock on work that may never return. Socket timeouts do not fire on a reply that trickles in."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")


def within(seconds: float, work: Callable[[], Result], overrun: Exception) -> Result:
    """A thread cannot be stopped, so one that overruns is left behind, and ends with the process."""
    outcome: Future[Result] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    if not wait([outcome], seconds).done:
        raise overrun
    return outcome.result()
