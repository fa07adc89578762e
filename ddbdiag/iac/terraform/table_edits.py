"""What a plan does to a table, its indexes and its replicas."""

from collections.abc import Iterator

from ddbdiag.config import REGION
from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.iac.terraform.resource_change import Attribute, ResourceChange
from ddbdiag.model.changes import Change
from ddbdiag.model.settings import UNKNOWN, Setting

NAME = r"[\w.-]{1,255}"
INDEX_BLOCK = "global_secondary_index"

LIMITS: dict[Setting, str] = {
    "capacity": "{}_capacity",
    "maximum": "on_demand_throughput.max_{}_request_units",
    "warm": "warm_throughput.{}_units_per_second",
}
_LIMITS_OF_INDEX_RESOURCE: dict[Setting, str] = {**LIMITS, "capacity": "provisioned_throughput.{}_capacity_units"}


def table_settings(address: str, table: Attribute) -> Iterator[Change]:
    mode = table["billing_mode"].text("PROVISIONED|PAY_PER_REQUEST")
    on_demand = mode if mode is UNKNOWN else mode == "PAY_PER_REQUEST"
    yield Change(address, "on-demand", on_demand, attribute="billing_mode")
    infrequent = table["table_class"].text() == "STANDARD_INFREQUENT_ACCESS"
    yield Change(address, "table-class", "infrequent_access" if infrequent else "standard", attribute="table_class")
    yield from _limits(address, table, None, LIMITS)
    for name, index in _indexes(table).items():
        yield from _limits(address, index, name, LIMITS, f"{INDEX_BLOCK}.")


def table_updates(change: ResourceChange) -> Iterator[Change]:
    """Only what differs is applied. So `ignore_changes`, which no plan shows, needs no thought."""
    address, before, after = change.address, change.before, change.after
    old, new = _indexes(before), _indexes(after)
    if after[INDEX_BLOCK].unknown or len(new) < len(after[INDEX_BLOCK].blocks):
        yield Change(address, "indexes", UNKNOWN, attribute=INDEX_BLOCK)
        old = {name: index for name, index in old.items() if name in new}
    kept = {name for name in old.keys() & new.keys() if _same_entries(old[name], new[name])}
    yield from (Change(address, "deleted", True, name) for name in old if name not in kept)
    yield from (Change(address, "created", True, name) for name in new if name not in kept)
    switches = before["billing_mode"].text() != after["billing_mode"].text()
    unchanged = {edit for edit in table_settings(address, before) if edit.index_name in (None, *kept)}
    for edit in table_settings(address, after):
        # A switch sets every limit, and one that shows no change from 0 is applied as one unit.
        if edit not in unchanged or (switches and edit.operation):
            yield edit
    yield from _replica_updates(change)


def index_settings(address: str, index: Attribute) -> Iterator[Change]:
    """Of an index that is a resource of its own."""
    if name := index["index_name"].known_text(NAME):
        yield from _limits(address, index, name, _LIMITS_OF_INDEX_RESOURCE)
    else:
        yield Change(address, "indexes", UNKNOWN, attribute="index_name")


def index_updates(change: ResourceChange) -> Iterator[Change]:
    unchanged = set(index_settings(change.address, change.before))
    return (edit for edit in index_settings(change.address, change.after) if edit not in unchanged)


def _limits(
    address: str, block: Attribute, index: str | None, attributes: dict[Setting, str], within: str = ""
) -> Iterator[Change]:
    for setting, pattern in attributes.items():
        for operation in OPERATIONS:
            path = pattern.format(operation)
            units = block[path].units()
            # AWS works warm throughput out, so it is unknown in most plans, and it never falls.
            value = None if setting == "warm" and units is UNKNOWN else units
            yield Change(address, setting, value, index, operation, attribute=within + path)


def _indexes(table: Attribute) -> dict[str, Attribute]:
    return {name: block for block in table[INDEX_BLOCK].blocks if (name := block["name"].known_text(NAME))}


def _same_entries(old: Attribute, new: Attribute) -> bool:
    """An index whose keys or projection change is deleted and built again. Only what is known is compared."""
    pairs = zip(_definition(old), _definition(new), strict=True)
    return all(was == now or None in (was, now) for was, now in pairs)


def _definition(index: Attribute) -> tuple[object, ...]:
    keys = [(part["key_type"].text(), part["attribute_name"].text()) for part in index["key_schema"].blocks]
    if not keys and index["hash_key"].known_text():
        keys = [(kind, name) for kind in ("HASH", "RANGE") if (name := index[f"{kind.lower()}_key"].text())]
    extra = index["non_key_attributes"]
    return (
        sorted(keys, key=lambda key: str(key[0])) if keys and all(UNKNOWN not in key for key in keys) else None,
        index["projection_type"].known_text(),
        None if extra.unknown else {block.text() for block in extra.blocks},
    )


def _replica_updates(change: ResourceChange) -> Iterator[Change]:
    old, new = (
        {block["region_name"].known_text(REGION.pattern) for block in table["replica"].blocks}
        for table in (change.before, change.after)
    )
    if change.after["replica"].unknown or None in new:
        yield Change(change.address, "replica", UNKNOWN, attribute="replica")
    else:
        yield from (Change(change.address, "replica", it in new, name=it) for it in sorted(filter(None, old ^ new)))
