"""What a table can have in a test and never has in the demo: troubles other than throttling."""

from dataclasses import dataclass
from typing import Literal

from ddbdiag.simulator import spec
from ddbdiag.simulator.spec import FOREVER


@dataclass(frozen=True)
class TroubleSpec:
    """A trouble other than throttling, which shows in its own metric and leaves the traffic alone.

    `level` is a count a minute, or milliseconds. Errors and latency affect `api`, or else each API that is in use.
    """

    kind: Literal["system-errors", "latency", "transaction-conflicts", "replication-lag"]
    level: float
    start: int
    end: int = FOREVER
    api: str | None = None


@dataclass(frozen=True)
class TableSpec(spec.TableSpec):
    troubles: tuple[TroubleSpec, ...] = ()
