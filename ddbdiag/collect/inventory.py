"""The tables and indexes of one Region, with those that were deleted after they throttled."""

from collections import defaultdict
from dataclasses import dataclass, field

from ddbdiag.collect.client import UNRECOGNISED, Reply, Unreadable
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.selection import Selection
from ddbdiag.collect.unread import DELETED, SETTINGS
from ddbdiag.dynamodb.limits import OPERATIONS, Operation, throttle_metric
from ddbdiag.dynamodb.metric_names import NAMESPACE
from ddbdiag.model.snapshot import Capacity, Lane, Resource, Table, TableSettings

Lanes = dict[str, set[Lane]]  # by table


@dataclass
class Inventory:
    """`names` holds every table seen, chosen or not. `indexed` is what CloudWatch lists as having throttled."""

    tables: dict[str, Table] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    indexed: Lanes = field(default_factory=lambda: defaultdict(set))
    region_disabled: bool = False

    def lanes(self) -> Lanes:
        return {name: lanes_of(table) | self.indexed.get(name, set()) for name, table in self.tables.items()}

    def provisioned_total(self) -> dict[Operation, int]:
        resources = [
            resource for table in self.tables.values() if table.settings for resource in table.settings.resources
        ]
        return {
            operation: sum(resource.capacity[operation].provisioned or 0 for resource in resources)
            for operation in OPERATIONS
        }


def lanes_of(table: Table) -> set[Lane]:
    indexes = [resource.index for resource in table.settings.resources] if table.settings else [None]
    return {Lane(index, operation) for index in indexes for operation in OPERATIONS}


def take_inventory(reader: Reader, selection: Selection) -> Inventory:
    inventory = Inventory()
    with reader.workers() as pool:
        indexed = [pool.submit(_indexed_lanes, reader, operation) for operation in OPERATIONS]
        described = {name: pool.submit(describe, reader, name) for name in selection.exact_names(reader.place)}

        def meet(name: str) -> None:
            inventory.names.add(name)
            if name not in described and selection.wants(reader.place, name):
                described[name] = pool.submit(describe, reader, name)

        try:
            # Tables that were named exactly, and are all there, spare a listing of thousands.
            all_there = described and all(table.result().settings for table in described.values())
            tokens = ("LastEvaluatedTableName", "ExclusiveStartTableName")
            for name in described if all_there else reader.client("dynamodb").rows("ListTables", "TableNames", tokens):
                meet(name)
            reader.place.table_count = len(described.keys() & inventory.names)
        except Unreadable as error:
            reader.gap("the list of tables", error)
            inventory.names.update(described)
            inventory.region_disabled = error.code in UNRECOGNISED and _is_disabled(reader)
        for name, lane in (found for future in indexed for found in future.result()):
            meet(name)
            inventory.indexed[name].add(lane)
        inventory.tables = {name: table.result() for name, table in described.items() if name in inventory.names}
    return inventory


def describe(reader: Reader, name: str) -> Table:
    try:
        description = reader.client("dynamodb").field("DescribeTable", "Table", TableName=name)
    except Unreadable as error:
        if error.code == "ResourceNotFoundException":
            return Table(name, deleted=True)
        reader.gap(SETTINGS, error, name)
        return Table(name)
    return Table(
        name, _settings(description, reader.place.region), deleted=description.get("TableStatus") == "DELETING"
    )


def _is_disabled(reader: Reader) -> bool:
    try:
        return reader.place.region not in reader.account.enabled_regions
    except Unreadable:
        return False


def _indexed_lanes(reader: Reader, operation: Operation) -> list[tuple[str, Lane]]:
    found = []
    with reader.gap_on_failure(DELETED):
        reader.account.meter.charge(1)
        wanted = {"Namespace": NAMESPACE, "MetricName": throttle_metric(operation)}
        for metric in reader.client("cloudwatch").rows("ListMetrics", "Metrics", **wanted):  # type: ignore[arg-type]
            named = {dimension.get("Name"): dimension.get("Value") for dimension in metric.get("Dimensions", ())}
            if named.get("TableName"):
                found.append((named["TableName"], Lane(named.get("GlobalSecondaryIndexName"), operation)))
    return found


def _settings(table: Reply, region: str) -> TableSettings:
    billing = table.get("BillingModeSummary", {})
    on_demand = billing.get("BillingMode") == "PAY_PER_REQUEST"
    infrequent = table.get("TableClassSummary", {}).get("TableClass") == "STANDARD_INFREQUENT_ACCESS"
    replicas = [replica.get("RegionName") for replica in table.get("Replicas", ())]
    indexes = [index for index in table.get("GlobalSecondaryIndexes", ()) if index.get("IndexName")]
    return TableSettings(
        on_demand=on_demand,
        resources=[_resource(part, on_demand) for part in (table, *indexes)],
        table_class="infrequent_access" if infrequent else "standard",
        created=_time(table.get("CreationDateTime")),
        switched_to_on_demand=_time(billing.get("LastUpdateToPayPerRequestDateTime")),
        local_indexes=len(table.get("LocalSecondaryIndexes", ())),
        vector_indexes=len(table.get("VectorIndexes", ())),
        other_regions=sorted(name for name in replicas if name and name != region),
    )


def _resource(part: Reply, on_demand: bool) -> Resource:
    throughput = part.get("ProvisionedThroughput", {})
    maximum, warm = part.get("OnDemandThroughput", {}), part.get("WarmThroughput", {})
    return Resource(
        index=part.get("IndexName"),
        status=part.get("IndexStatus") or part.get("TableStatus") or "UNKNOWN",
        capacity={
            operation: Capacity(
                provisioned=None if on_demand else _units(throughput.get(f"{operation.title()}CapacityUnits")),
                maximum=_units(maximum.get(f"Max{operation.title()}RequestUnits")) if on_demand else None,
                warm=_units(warm.get(f"{operation.title()}UnitsPerSecond")),
            )
            for operation in OPERATIONS
        },
        partition_key=[
            key.get("AttributeName", "?") for key in part.get("KeySchema", ()) if key.get("KeyType") == "HASH"
        ],
        projection=part.get("Projection", {}).get("ProjectionType"),
        backfilling=part.get("IndexStatus") == "CREATING",
        last_increase=_time(throughput.get("LastIncreaseDateTime")),
        last_decrease=_time(throughput.get("LastDecreaseDateTime")),
    )


def _units(value: float | None) -> int | None:
    """AWS writes "not set" as nothing, 0 or -1."""
    return int(value) if value and value > 0 else None


def _time(value: float | None) -> int | None:
    return int(value) if value else None
