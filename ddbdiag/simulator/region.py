"""One Region of one account at one moment."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ddbdiag.dynamodb.arn import partition_of, resource_id
from ddbdiag.dynamodb.limits import DEFAULT_ACCOUNT_QUOTA, DEFAULT_TABLE_QUOTA, OPERATIONS, Operation
from ddbdiag.simulator.recording import Recording
from ddbdiag.simulator.series import SeriesByName, SimulatedSeries, gauge
from ddbdiag.simulator.spec import FOREVER, TableSpec

Json = dict[str, Any]

PUBLISH_MINUTES = 2


@dataclass
class Region:
    """`origin` is the epoch second of minute zero, and `until` is the minute that the clock is in."""

    account: str
    name: str
    specs: Iterable[TableSpec]
    origin: int
    until: int

    recording = Recording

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
        limiters = (limiter for table in self.tables.values() if table.exists for limiter in table.limiters.values())
        return sum(limiter.history[-1][1] for limiter in limiters if limiter.operation == operation)

    @property
    def published(self) -> int:
        """The first minute that CloudWatch does not have yet."""
        return self.until - PUBLISH_MINUTES

    def epoch(self, minute: int) -> int:
        return self.origin + 60 * minute

    def minute(self, epoch: float) -> int:
        return int((epoch - self.origin) // 60)

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{partition_of(self.name)}:{service}:{self.name}:{self.account}:{resource}"

    def table_arn(self, name: str) -> str:
        return self.arn("dynamodb", resource_id(name, None))

    def find(self, metric: Json) -> SimulatedSeries | None:
        name, dimensions = metric["MetricName"], {pair["Name"]: pair["Value"] for pair in metric.get("Dimensions", ())}
        table = self.tables.get(dimensions.get("TableName", ""))
        catalogue = table.catalogue(name) if table else self.quotas
        return catalogue.get((name, frozenset(dimensions.items())))
