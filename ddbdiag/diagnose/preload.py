"""Loading the slow libraries that judging needs, while the collector waits for AWS."""

import threading
from importlib import import_module
from typing import Self


class Preload:
    """`start` is for when something has turned out to need judging. A quiet account loads none of this."""

    def __init__(self) -> None:
        self._thread = threading.Thread(target=self._load, daemon=True)
        self._started = threading.Lock()

    def start(self) -> None:
        if self._started.acquire(blocking=False):
            self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._started.locked():
            self._thread.join()

    @staticmethod
    def _load() -> None:
        for module in ("pandas", "ddbdiag.diagnose.incident"):
            import_module(module)
