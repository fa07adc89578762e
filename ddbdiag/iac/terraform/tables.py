"""What a plan does to a table, its indexes and its replicas."""

from collections.abc import Iterator

from ddbdiag.config import REGION
from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.iac.attribute import NAME, Attribute
from ddbdiag.iac.terraform.attributes import INDEX, INDEX_BLOCK, LIMITS, TABLE, attribute_of
from ddbdiag.iac.terraform.resource_change import ResourceChange
from ddbdiag.model.changes import Change
from ddbdiag.model.settings import UNKNOWN

WARM_BLOCK = LIMITS["warm"].partition(".")[0]
NO_MAXIMUM = -1


def table_settings(address: str, table: Attribute) -> Iterator[Change]:
    mode = table[attribute_of("on-demand")].text("PROVISIONED|PAY_PER_REQUEST")
    on_demand = mode if mode is UNKNOWN else mode == "PAY_PER_REQUEST"
    yield Change(address, "on-demand", on_demand, attribute=attribute_of("on-demand"))
    infrequent = table[attribute_of("table-class")].text() == "STANDARD_INFREQUENT_ACCESS"
    table_class = "infrequent_access" if infrequent else "standard"
    yield Change(address, "table-class", table_class, attribute=attribute_of("table-class"))
    yield from _limits(address, table, None, TABLE)
    for name, index in _indexes(table).items():
        yield from _limits(address, index, name, TABLE, f"{INDEX_BLOCK}.")


def table_updates(resource: ResourceChange) -> Iterator[Change]:
    """Only what differs is applied. So `ignore_changes`, which no plan shows, needs no thought."""
    address, before, after = resource.address, resource.before, resource.after
    old, new = _indexes(before), _indexes(after)
    if after[INDEX_BLOCK].unknown or len(new) < len(after[INDEX_BLOCK].blocks):
        yield Change(address, "indexes", UNKNOWN, attribute=INDEX_BLOCK)
    else:
        yield from (Change(address, "index-deleted", True, name) for name in old if name not in new)
    kept: set[str | None] = {None}
    for name, index in new.items():
        if name not in old:
            yield index_build(address, name, index)
        elif rebuild := _rebuild(address, name, old[name], index, f"{INDEX_BLOCK}."):
            yield from rebuild
        else:
            kept.add(name)
    standing = [change for change in table_settings(address, before) if change.index_name in kept]
    switches = before[attribute_of("on-demand")].text() != after[attribute_of("on-demand")].text()
    yield from _differences(standing, table_settings(address, after), switches)
    yield from _replica_updates(resource)


def index_settings(address: str, index: Attribute) -> Iterator[Change]:
    """Of an index that is a resource of its own."""
    if name := index["index_name"].known_text(NAME):
        yield from _limits(address, index, name, INDEX)
    else:
        yield Change(address, "indexes", UNKNOWN, attribute="index_name")


def index_updates(resource: ResourceChange) -> Iterator[Change]:
    address, before, after = resource.address, resource.before, resource.after
    name = after["index_name"].known_text(NAME)
    rebuild = _rebuild(address, name, before, after) if name else []
    yield from rebuild
    yield from _differences([] if rebuild else list(index_settings(address, before)), index_settings(address, after))


def index_build(address: str, name: str, index: Attribute) -> Change:
    names = (attribute for kind, attribute in _keys(index) or () if kind == "HASH")
    return Change(address, "index-build", True, name, partition_key=tuple(names))


def _limits(address: str, block: Attribute, index: str | None, resource: str, within: str = "") -> Iterator[Change]:
    for setting in LIMITS:
        for operation in OPERATIONS:
            path = attribute_of(setting, operation, resource)
            change = Change(address, setting, block[path].units(), index, operation, attribute=within + path)
            if setting == "capacity" and change.value is None:
                change = change._replace(value=1, is_default=True)  # as the provider does
            elif setting == "maximum" and change.value is None:
                change = change._replace(is_default=block[path].value != NO_MAXIMUM)
            elif setting == "warm" and change.value is UNKNOWN:
                change = change._replace(value=None)  # AWS works it out, so it is unknown in most plans
            yield change


def _differences(standing: list[Change], planned: Iterator[Change], switches: bool = False) -> Iterator[Change]:
    """A switch of mode sets every limit. A maximum that the code ceases to give is not sent, so it stays."""
    old = {(change.setting, change.index_name, change.operation): change for change in standing}
    for change in planned:
        was = old.get((change.setting, change.index_name, change.operation))
        if was and was.value and change.setting == "maximum" and change.is_default:
            yield change._replace(value=was.value)
        elif not was or was.value != change.value or (switches and change.operation):
            yield change


def _indexes(table: Attribute) -> dict[str, Attribute]:
    return {name: block for block in table[INDEX_BLOCK].blocks if (name := block["name"].known_text(NAME))}


def _rebuild(address: str, name: str, old: Attribute, new: Attribute, within: str = "") -> list[Change]:
    """The deletion and creation that hide behind an update. Of a definition, only what is known is compared."""
    pairs = zip(_definition(old), _definition(new), strict=True)
    if any(was != now and None not in (was, now) for was, now in pairs):
        forced_by = ""
    elif _lowers_warm_throughput(old, new):
        forced_by = within + WARM_BLOCK
    else:
        return []
    return [Change(address, "index-deleted", True, name, attribute=forced_by), index_build(address, name, new)]


def _lowers_warm_throughput(old: Attribute, new: Attribute) -> bool:
    """The provider reads a side that the block leaves out as 0. The default of both sides shows as no block."""
    if new[WARM_BLOCK].unknown or new[WARM_BLOCK].value in (None, []):
        return False
    paths = (attribute_of("warm", operation) for operation in OPERATIONS)
    return any(new[path].known_units() < old[path].known_units() for path in paths)


def _keys(index: Attribute) -> list[tuple[str, str]] | None:
    """Each key's type and attribute. None unless all are known."""
    keys = [(part["key_type"].text(), part["attribute_name"].text()) for part in index["key_schema"].blocks]
    if not keys and index["hash_key"].known_text():
        keys = [(kind, name) for kind in ("HASH", "RANGE") if (name := index[f"{kind.lower()}_key"].text())]
    known = [(kind, name) for kind, name in keys if isinstance(kind, str) and isinstance(name, str)]
    return sorted(known, key=lambda key: key[0]) if keys and known == keys else None


def _definition(index: Attribute) -> tuple[object, ...]:
    extra = index["non_key_attributes"]
    projected = None if extra.unknown else {block.text() for block in extra.blocks}
    return _keys(index), index["projection_type"].known_text(), projected


def _replica_updates(resource: ResourceChange) -> Iterator[Change]:
    old, new = (
        {block["region_name"].known_text(REGION.pattern) for block in table["replica"].blocks}
        for table in (resource.before, resource.after)
    )
    if resource.after["replica"].unknown or None in new:
        yield Change(resource.address, "replica", UNKNOWN, attribute="replica")
    else:
        for region in sorted(filter(None, old ^ new)):
            yield Change(resource.address, "replica", region in new, name=region)
