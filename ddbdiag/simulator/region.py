"""One Region of one account at one moment."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from ddbdiag.dynamodb.arn import partition_of, resource_id
from ddbdiag.dynamodb.limits import DEFAULT_ACCOUNT_QUOTA, DEFAULT_TABLE_QUOTA, OPERATIONS, Operation
from ddbdiag.simulator.recording import Recording
from ddbdiag.simulator.series import Dimensions, SeriesByName, SimulatedSeries, gauge
from ddbdiag.simulator.spec import FOREVER, TableSpec
from ddbdiag.simulator.wire import Json


@dataclass(frozen=True)
class Lags:
    """Minutes until a datapoint is published, and further minutes until each index knows of a new series.

    `trail` is the minutes until CloudTrail finds a call.
    """

    publish: int = 2
    insights: int = 3
    listing: int = 15
    trail: int = 2


@dataclass
class Region:
    """`origin` is the epoch second of minute zero, and `until` is the minute that the clock is in."""

    account: str
    name: str
    specs: Iterable[TableSpec]
    origin: int
    until: int
    lags: Lags = field(default_factory=Lags)
    silent_from: int = FOREVER
    recording: type[Recording] = Recording
    listings: dict[str, list[Json]] = field(default_factory=dict)

    @cached_property
    def tables(self) -> dict[str, Recording]:
        return {spec.name: self.recording(spec, self.name, self.origin, self.until) for spec in self.specs}

    @cached_property
    def table_names(self) -> list[str]:
        return sorted(name for name, table in self.tables.items() if table.exists)

    @cached_property
    def quotas(self) -> SeriesByName:
        table = max((spec.quota for spec in self.specs), default=DEFAULT_TABLE_QUOTA)
        account, levels = max(table, DEFAULT_ACCOUNT_QUOTA), dict[str, float]()
        for operation in OPERATIONS:
            word = operation.title()
            levels |= {f"AccountMaxTableLevel{word}s": table, f"AccountMax{word}s": account}
            levels[f"AccountProvisioned{word}CapacityUtilization"] = 100 * self._provisioned(operation) / account
        return {(name, frozenset()): gauge([(-FOREVER, level)], self.origin) for name, level in levels.items()}

    def _provisioned(self, operation: Operation) -> int:
        gates = (gate for table in self.tables.values() if table.exists for gate in table.run.gates.values())
        return sum(gate.history[-1][1] for gate in gates if gate.operation == operation)

    @property
    def published(self) -> int:
        """The first minute that CloudWatch does not have yet."""
        return min(self.until - self.lags.publish, self.silent_from)

    def epoch(self, minute: int) -> int:
        return self.origin + 60 * minute

    def minute(self, epoch: float) -> int:
        return int((epoch - self.origin) // 60)

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{partition_of(self.name)}:{service}:{self.name}:{self.account}:{resource}"

    def table_arn(self, name: str) -> str:
        return self.arn("dynamodb", resource_id(name, None))

    def table_id(self, name: str) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, self.table_arn(name)))

    def find(self, metric: str, dimensions: dict[str, str]) -> SimulatedSeries | None:
        table = self.tables.get(dimensions.get("TableName", ""))
        catalogue = table.catalogue(metric) if table else self.quotas
        return catalogue.get((metric, frozenset(dimensions.items()))) if catalogue else None

    def indexed(self, metric: str | None, since: int, lag: int) -> list[tuple[str, Dimensions, SimulatedSeries]]:
        """The series that an index knows: those with data since a minute, and older than its lag."""
        parts = [metric] if metric else ["Throttle", "Consumed"]
        catalogues = [self.quotas, *(table.catalogue(part) for table in self.tables.values() for part in parts)]
        known_before = min(self.until - self.lags.publish - lag, self.published)
        return [
            (name, dimensions, series)
            for catalogue in catalogues
            for (name, dimensions), series in catalogue.items()
            if metric in (None, name) and min(series.last, self.silent_from) > since and series.first < known_before
        ]
