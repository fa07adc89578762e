"""The tables and indexes of one Region, with those that were deleted after they throttled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ddbdiag.aws.client import Reply
from ddbdiag.aws.failures import UNRECOGNISED, DeniedByOrganization, Unreadable
from ddbdiag.aws.selection import Selection
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb import arn
from ddbdiag.dynamodb.limits import OPERATIONS, Operation, throttle_metric
from ddbdiag.dynamodb.metric_names import NAMESPACE
from ddbdiag.model.place import Lane, Place
from ddbdiag.model.snapshot import Capacity, Resource, Table, TableSettings

Lanes = dict[str, set[Lane]]  # by table


@dataclass
class Inventory:
    """`names` holds every table seen, chosen or not. `indexed` is what CloudWatch lists as having throttled."""

    tables: dict[str, Table] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    indexed: Lanes = field(default_factory=lambda: defaultdict(set))
    listed: bool = False
    region_disabled: bool = False
    denied_by_organization: bool = False

    @property
    def living(self) -> list[Table]:
        return [table for table in self.tables.values() if not table.deleted]

    @property
    def described_all(self) -> bool:
        """Whether it has the settings of every table in the Region."""
        return self.listed and all(name in self.tables and self.tables[name].is_described for name in self.names)

    def only(self, tables: Iterable[Table]) -> "Inventory":
        """With these tables alone, and only the indexes that they have today."""
        kept = {table.name: table for table in tables}
        return Inventory(kept, {name for name in self.names if not self.is_deleted(name)}, listed=self.listed)

    def is_deleted(self, name: str) -> bool:
        return name in self.tables and self.tables[name].deleted

    def lanes(self) -> Lanes:
        return {name: lanes_of(table) | self.indexed.get(name, set()) for name, table in self.tables.items()}


def lanes_of(table: Table) -> set[Lane]:
    indexes = [resource.index for resource in table.resources] or [None]
    return {Lane(index, operation) for index in indexes for operation in OPERATIONS}


def take_inventory(reader: Reader, selection: Selection) -> Inventory:
    inventory = Inventory()
    with reader.workers() as pool:
        indexed = [pool.submit(list, _indexed_lanes(reader, operation)) for operation in OPERATIONS]
        described = {name: pool.submit(describe, reader, name) for name in selection.exact_names(reader.place)}

        def meet(name: str) -> None:
            inventory.names.add(name)
            if name not in described and selection.wants(reader.place, name):
                described[name] = pool.submit(describe, reader, name)

        try:
            # Tables that were named exactly, and are all there, spare a listing of thousands.
            all_there = bool(described) and all(table.result().settings for table in described.values())
            for name in described if all_there else reader.client("dynamodb").rows("ListTables", "TableNames", str):
                meet(name)
            reader.place.table_count, inventory.listed = len(described.keys() & inventory.names), not all_there
        except Unreadable as error:
            reader.gap("table-list", error)
            inventory.denied_by_organization = isinstance(error, DeniedByOrganization)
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
        reader.gap("settings", error, name)
        return Table(name)
    return Table(name, _settings(description, reader.place), deleted=description.get("TableStatus") == "DELETING")


def _is_disabled(reader: Reader) -> bool:
    try:
        return reader.place.region not in reader.account.enabled_regions
    except Unreadable:
        return False


def _indexed_lanes(reader: Reader, operation: Operation) -> Iterator[tuple[str, Lane]]:
    wanted = {"Namespace": NAMESPACE, "MetricName": throttle_metric(operation)}
    try:
        reader.account.meter.charge(1)
        for metric in reader.client("cloudwatch").rows("ListMetrics", "Metrics", **wanted):
            named = {dimension.get("Name"): dimension.get("Value") for dimension in metric.get("Dimensions", ())}
            if named.get("TableName"):
                yield named["TableName"], Lane(named.get("GlobalSecondaryIndexName"), operation)
    except Unreadable as error:
        reader.gap("deleted-tables", error)


def _settings(table: Reply, place: Place) -> TableSettings:
    billing = table.get("BillingModeSummary", {})
    on_demand = billing.get("BillingMode") == "PAY_PER_REQUEST"
    infrequent = table.get("TableClassSummary", {}).get("TableClass") == "STANDARD_INFREQUENT_ACCESS"
    replicas = [replica.get("RegionName") for replica in table.get("Replicas", ())]
    owners = {
        named.account for replica in table.get("Replicas", ()) if (named := arn.parse(replica.get("ReplicaArn") or ""))
    }
    indexes = [index for index in table.get("GlobalSecondaryIndexes", ()) if index.get("IndexName")]
    return TableSettings(
        on_demand=on_demand,
        resources=[_resource(part, on_demand) for part in (table, *indexes)],
        table_class="infrequent_access" if infrequent else "standard",
        created=_time(table.get("CreationDateTime")),
        switched_to_on_demand=_time(billing.get("LastUpdateToPayPerRequestDateTime")),
        local_indexes=len(table.get("LocalSecondaryIndexes", ())),
        vector_indexes=len(table.get("VectorIndexes", ())),
        other_regions=sorted(name for name in replicas if name and name != place.region),
        replicas_in_other_accounts=bool(owners - {place.account}),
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
        item_count=part.get("ItemCount"),
        size_bytes=part.get("TableSizeBytes", part.get("IndexSizeBytes")),
    )


def _units(value: float | None) -> int | None:
    """AWS writes "not set" as nothing, 0 or -1."""
    return int(value) if value and value > 0 else None


def _time(value: float | None) -> int | None:
    return int(value) if value else None
