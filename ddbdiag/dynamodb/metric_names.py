"""Names in CloudWatch's AWS/DynamoDB namespace, shared by the code that asks for them and the code that reads them."""

from ddbdiag.dynamodb.limits import Operation

NAMESPACE = "AWS/DynamoDB"
THROTTLED_CALLS = "ThrottledRequests"
SUCCESSFUL_CALLS = "SuccessfulRequestLatency"  # its SampleCount
SYSTEM_ERRORS, CONFLICTS, REPLICATION_LAG = "SystemErrors", "TransactionConflict", "ReplicationLatency"
RECEIVING_REGION = "ReceivingRegion"  # a dimension; with its value after a space, it stands in `Series.api`
BACKFILL_PROGRESS = "OnlineIndexPercentageProgress"
PEAK_RATE = "PeakRate"  # ddbdiag's own statistic: the highest rate of an hour's minutes
REPLICATION = "GlobalTable"  # a value of the Source dimension; it stands in `Series.api`

# An API is its Operation dimension, and for PartiQL the second dimension that AWS documents.
APIS: dict[Operation, tuple[str, ...]] = {
    "read": (
        "GetItem",
        "BatchGetItem",
        "Query",
        "Scan",
        "TransactGetItems",
        "ExecuteStatement PartiQLSelect",
        "BatchExecuteStatement Read",
        "ExecuteTransaction Read",
    ),
    "write": (
        "PutItem",
        "UpdateItem",
        "DeleteItem",
        "BatchWriteItem",
        "TransactWriteItems",
        "ExecuteStatement PartiQLInsert",
        "ExecuteStatement PartiQLUpdate",
        "ExecuteStatement PartiQLDelete",
        "BatchExecuteStatement Write",
        "ExecuteTransaction Write",
    ),
}
INDEX_READ_APIS = ("Query", "Scan", "ExecuteStatement PartiQLSelect")


def api_dimensions(api: str) -> dict[str, str]:
    if api == REPLICATION:
        return {"Source": api}
    name, _, kind = api.partition(" ")
    if name == RECEIVING_REGION:
        return {name: kind}
    return {"Operation": name} | ({"Verb" if name == "ExecuteStatement" else "OperationType": kind} if kind else {})


def consumed(operation: Operation) -> str:
    return f"Consumed{operation.title()}CapacityUnits"


def provisioned(operation: Operation) -> str:
    return f"Provisioned{operation.title()}CapacityUnits"


def maximum(operation: Operation) -> str:
    return f"OnDemandMax{operation.title()}RequestUnits"


def table_quota(operation: Operation) -> str:
    return f"AccountMaxTableLevel{operation.title()}s"


def account_quota(operation: Operation) -> str:
    return f"AccountMax{operation.title()}s"


def account_use(operation: Operation) -> str:
    """The account's provisioned capacity, as a percentage of its quota."""
    return f"AccountProvisioned{operation.title()}CapacityUtilization"
