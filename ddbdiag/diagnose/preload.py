"""Loading the slow libraries that judging needs, while the collector waits for AWS."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def preloading() -> Iterator[Callable[[], object]]:
    """Yields the function to call once something needs judging. A quiet account loads none of this."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda: pool.map(import_module, ("pandas", "ddbdiag.diagnose.incident", "ddbdiag.outcome.choice"))
