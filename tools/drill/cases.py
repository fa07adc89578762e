"""The tables of the drill, how long each is loaded, and the most that this can cost."""

from typing import Any, NamedTuple

from ddbdiag.dynamodb.prices import BUILT_IN, BUILT_IN_REGION

REGION = BUILT_IN_REGION  # the only one whose prices are known without asking
INDEX = "by-group"
KEYS = 40  # enough to reach every partition of a new on-demand table
READ_CAPACITY = 1
MAX_FIX_WRITE_CAPACITY, MAX_FIX_READ_CAPACITY = 60, 5
MAX_DIAGNOSES, MAX_DIAGNOSIS_USD = 6, 0.01


class Timetable(NamedTuple):
    """In seconds. The overload outlasts burst credit, an index's backlog, and the half hour that makes it lasting."""

    overload: float = 33 * 60
    hot_key: float = 6 * 60
    publishing: float = 4 * 60  # CloudWatch's delay
    look_again: float = 2 * 60
    settling: float = 2 * 60
    trial: float = 2 * 60
    most_load: float = 60 * 60
    poll: float = 5


class Case(NamedTuple):
    """Each request updates one item of `item_units` kilobytes. Without `capacity`, the table is on-demand."""

    name: str
    description: str
    cause: str
    requests_a_second: int = 15
    item_units: int = 1
    capacity: int | None = None
    index_capacity: int | None = None
    maximum: int | None = None
    hot_key: bool = False

    @property
    def index_name(self) -> str | None:
        return INDEX if self.index_capacity else None

    def definition(self) -> dict[str, Any]:
        """CreateTable's parameters, less the name and the tags."""
        keys = ["pk", "grp"] if self.index_name else ["pk"]
        table = {
            "AttributeDefinitions": [{"AttributeName": key, "AttributeType": "S"} for key in keys],
            "BillingMode": "PROVISIONED" if self.capacity else "PAY_PER_REQUEST",
            **_resource("pk", self.capacity),
        }
        if self.index_name:
            index = {"IndexName": self.index_name, "Projection": {"ProjectionType": "ALL"}}
            table["GlobalSecondaryIndexes"] = [index | _resource("grp", self.index_capacity)]
        if self.maximum:
            table["OnDemandThroughput"] = {"MaxWriteRequestUnits": self.maximum}
        return table

    def max_requests(self, timetable: Timetable) -> int:
        seconds = timetable.hot_key + timetable.trial if self.hot_key else timetable.most_load
        return round(self.requests_a_second * seconds)


CASES = (
    Case("capacity", "15 writes a second on a capacity of 5", "under-provisioned", capacity=5),
    Case("index", "15 writes a second on an index of 5", "under-provisioned", capacity=30, index_capacity=5),
    Case("maximum", "15 writes a second on an on-demand maximum of 5", "self-imposed-max", maximum=5),
    # An update is billed by the whole item's size, so a large item fills a partition with few and tiny requests.
    Case("hot-key", "1,500 write units a second on one key", "hot-partition", 30, item_units=50, hot_key=True),
)


def most_usd(timetable: Timetable) -> float:
    """As if no request were refused, and each table were billed on demand as well as for the largest fix allowed.

    Capacity is billed by the clock's hour, and either half of the drill can touch two.
    """
    prices, total = BUILT_IN["standard"], MAX_DIAGNOSES * MAX_DIAGNOSIS_USD
    for case in CASES:
        capacities = [units for units in (case.capacity, case.index_capacity) if units]
        writes = (case.max_requests(timetable) + KEYS) * case.item_units * (2 if case.index_name else 1)
        total += writes * prices.million_writes / 1e6
        total += 2 * prices.provisioned_hour("write", sum(units + MAX_FIX_WRITE_CAPACITY for units in capacities))
        total += 2 * prices.provisioned_hour("read", len(capacities) * (READ_CAPACITY + MAX_FIX_READ_CAPACITY))
    return total


def _resource(key: str, capacity: int | None) -> dict[str, Any]:
    throughput = {"ProvisionedThroughput": {"ReadCapacityUnits": READ_CAPACITY, "WriteCapacityUnits": capacity}}
    return {"KeySchema": [{"AttributeName": key, "KeyType": "HASH"}], **(throughput if capacity else {})}
