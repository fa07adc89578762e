"""What an update does to one resource. CloudFormation compares template with template, and sends the difference."""

from collections.abc import Iterator
from typing import Any

from ddbdiag.iac.attribute import NAME, Attribute
from ddbdiag.iac.cloudformation.front_end import Origin
from ddbdiag.iac.cloudformation.properties import INDEXES
from ddbdiag.iac.cloudformation.resolver import unresolved_in
from ddbdiag.iac.cloudformation.resources import Placed, StackResource
from ddbdiag.model.changes import Change
from ddbdiag.model.settings import UNKNOWN, Setting

_SENT_WITH_ANY_EDIT: tuple[Setting, ...] = ("scaling-minimum", "scaling-maximum", "scaling-target")
_SENT_TOGETHER: tuple[Setting, ...] = ("capacity", "maximum", "scaling-minimum", "scaling-maximum")
_STAY_WHEN_REMOVED: tuple[Setting, ...] = ("capacity", "warm", "scaling-maximum")


def update(old: StackResource | None, new: StackResource | None, added: list[StackResource]) -> list[Placed]:
    """`added` are the stack's new resources."""
    before, after = (side.settings if side else [] for side in (old, new))
    if old and not new:
        return _removal(before, [other for other in added if (other.type, other.table_id) == (old.type, old.table_id)])
    if old and new and old.is_table:
        return _table_update(old, new, before, after)
    # Any edit registers a target or puts a policy whole, over whatever was set by hand.
    compared = [(table_id, change) for table_id, change in before if change.setting not in _SENT_WITH_ANY_EDIT]
    return [*_removed_settings(before, after), *_sent_settings(compared, after)]


def _table_update(old: StackResource, new: StackResource, before: list[Placed], after: list[Placed]) -> list[Placed]:
    assert old.table_id
    if instead := _replacement_or_refusals(old, new):
        return [(old.table_id, change) for change in instead]
    # A replica, or its copy of an index, has no traffic until it is there.
    known = {(table_id, change.index_name) for table_id, change in before}
    after = [(where, own) for where, own in after if where == old.table_id or (where, own.index_name) in known]
    if not _switches_mode(before, after):  # no seed is used, and a new index begins at its minimum
        before, after = ([placed for placed in side if not _is_seed(placed[1])] for side in (before, after))
        after += [
            (where, own._replace(setting="capacity"))
            for where, own in after
            if own.setting == "scaling-minimum" and (where, own.index_name) not in known
        ]
    indexes = [(old.table_id, change) for change in _index_updates(old, new)]
    return [*indexes, *_removed_settings(before, after), *_sent_settings(before, after)]


def _removal(settings: list[Placed], added: list[StackResource]) -> list[Placed]:
    """CloudFormation creates first and deletes last, and AWS has one object for an old resource and its successor."""
    successors = {_key_of(placed): new.address for new in added for placed in _removed_settings(new.settings, [])}
    return [
        (table_id, change._replace(undoes=successors.get(_key_of((table_id, change)), "")))
        for table_id, change in _removed_settings(settings, [])
    ]


def _key_of(placed: Placed) -> tuple[object, ...]:
    table_id, change = placed
    return table_id, change.key, change.index_name, change.operation


def _removed_settings(old: list[Placed], new: list[Placed]) -> Iterator[Placed]:
    kept = {_key_of(placed) for placed in new if placed[1].value}
    for table_id, change in old:
        if change.value and _key_of((table_id, change)) not in kept and change.setting not in _STAY_WHEN_REMOVED:
            if change.setting == "scaling-minimum":
                yield table_id, change._replace(setting="scaling-removed", value=True, attribute="")
            else:
                yield table_id, change._replace(value=False if change.value is True else None)


def _sent_settings(old: list[Placed], new: list[Placed]) -> Iterator[Placed]:
    """A number goes with the others of its block. A switch of mode sends every limit, and a new index its own."""
    before, switches = {_key_of(placed): placed[1].value for placed in old}, _switches_mode(old, new)

    def differs(placed: Placed) -> bool:
        change = placed[1]
        return (
            bool(switches and change.operation)
            or change.value is UNKNOWN
            or change.value != before.get(_key_of(placed))
        )

    given = [placed for placed in new if placed[1].value]
    blocks = {_block(placed[1]) for placed in given if differs(placed)} - {None}
    return (placed for placed in given if differs(placed) or _block(placed[1]) in blocks)


def _switches_mode(old: list[Placed], new: list[Placed]) -> bool:
    return len({change.value for _, change in (*old, *new) if change.setting == "on-demand"}) > 1


def _is_seed(change: Change) -> bool:
    return isinstance(change.origin, Origin) and change.origin.is_seed


def _block(change: Change) -> object:
    assert isinstance(change.origin, Origin)
    return change.origin.path[:-1] if change.setting in _SENT_TOGETHER else None


def successor_of(old: StackResource, added: list[StackResource]) -> StackResource | None:
    """Only likeness shows that a new logical id is an old table's."""
    keys = (key for key in ("TableName", "KeySchema") if old.values[key].value)
    return next((new for key in keys for new in added if new.is_table and new.values[key] == old.values[key]), None)


def deletion(old: StackResource, successor: StackResource | None) -> list[Placed]:
    assert old.table_id
    deleted = Change(old.address, "table-deleted", True, retained=old.is_retained)
    if not successor:
        return [(old.table_id, deleted)]
    first, *rest = _replacement(old, successor, "the logical id", old.is_retained)
    return [(old.table_id, change) for change in (first._replace(origin=old.origin(("",))), *rest)]


def _replacement_or_refusals(old: StackResource, new: StackResource) -> list[Change]:
    name, before, after = _forcing_replacement(old.values, new.values)
    if old.type != new.type:
        return [_refusal(new, f"a resource cannot change its type to {new.type}")]
    if any(unresolved_in([before, after])):
        return [Change(new.address, "indexes", UNKNOWN, attribute=name)]
    if name:
        return _replacement(old, new, name, new.is_kept_by(new.definition.update_replace_policy))
    return [_refusal(new, "; ".join(reasons))] if (reasons := list(_refusals(old, new))) else []


def _replacement(old: StackResource, new: StackResource, forced_by: str, retained: bool) -> list[Change]:
    name = new.values["TableName"].value
    if name and name in (old.values["TableName"].value, old.physical_id):
        return [_refusal(new, f"the change of {forced_by} needs a new, empty table, and its fixed name is taken")]
    deleted = Change(new.address, "table-deleted", True, attribute=forced_by, retained=retained)
    return [deleted, Change(new.address, "table-created", True)]


def _refusal(resource: StackResource, why: str) -> Change:
    return Change(resource.address, "refused", why)


def _forcing_replacement(old: Attribute, new: Attribute) -> tuple[str, Any, Any]:
    """The first property whose change needs a new table, with its values."""
    pairs = {
        name: (old[name].value, new[name].value) for name in ("TableName", "KeySchema", "ImportSourceSpecification")
    }
    pairs["LocalSecondaryIndexes"] = _layouts(old["LocalSecondaryIndexes"]), _layouts(new["LocalSecondaryIndexes"])
    before, after = (table["AttributeDefinitions"].named("AttributeName") or {} for table in (old, new))
    kept = sorted(before.keys() & after.keys())
    pairs["AttributeDefinitions"] = [before[name].value for name in kept], [after[name].value for name in kept]
    return next(((name, *pair) for name, pair in pairs.items() if pair[0] != pair[1]), ("", None, None))


def _layouts(indexes: Attribute) -> Any:
    """Each index's keys and projection, by its name."""
    if (named := indexes.named(INDEXES[1], NAME)) is None:
        return indexes.value
    return {
        name: [
            index["KeySchema"].value,
            index["Projection.ProjectionType"].value,
            sorted((attribute.value for attribute in index["Projection.NonKeyAttributes"].blocks), key=str),
        ]
        for name, index in named.items()
    }


def _refusals(old: StackResource, new: StackResource) -> Iterator[str]:
    before, after = _layouts(old.values[INDEXES[0]]), _layouts(new.values[INDEXES[0]])
    if isinstance(before, dict) and isinstance(after, dict):
        for name in (name for name in after if before.get(name, after[name]) != after[name]):
            yield f"the keys and the projection of index {name} cannot change"
        if len(before.keys() ^ after.keys()) > 1:
            yield "one update can add or delete only one index"
    if old.replicas and new.replicas and len(old.replicas.keys() ^ new.replicas.keys()) > 1:
        yield "one update can add or remove only one replica"
    if new.values["BillingMode"].value in (None, "PROVISIONED") and any(map(_is_missing_capacity, new.settings)):
        yield "a provisioned table and each of its indexes need a capacity for reads and for writes"
    if _has_capacity_on_demand(new) and not _has_capacity_on_demand(old):
        yield "an on-demand table and its indexes take no provisioned capacity"
    seeds = (change.value for _, change in (*old.settings, *new.settings) if _is_seed(change))
    if _switches_mode(old.settings, new.settings) and not new.values["BillingMode"].unknown and not all(seeds):
        yield "a switch of mode needs a seed capacity for everything that is auto-scaled, before it and after it"


def _is_missing_capacity(placed: Placed) -> bool:
    change = placed[1]
    is_optional = _is_seed(change) or (change.of_one_replica and change.index_name)
    return change.setting == "capacity" and not change.value and not is_optional


def _has_capacity_on_demand(table: StackResource) -> bool:
    units = (change.value for _, change in table.settings if change.setting in ("capacity", "scaling-minimum"))
    return table.values["BillingMode"].value == "PAY_PER_REQUEST" and any(isinstance(value, int) for value in units)


def _index_updates(old: StackResource, new: StackResource) -> Iterator[Change]:
    before, after = (table.values[INDEXES[0]].named(INDEXES[1], NAME) for table in (old, new))
    if before is None or after is None:
        yield Change(new.address, "indexes", UNKNOWN, attribute=INDEXES[0])
        return
    yield from (Change(new.address, "index-deleted", True, name) for name in before if name not in after)
    for name in (name for name in after if name not in before):
        keys = (
            key["AttributeName"].known_text()
            for key in after[name]["KeySchema"].blocks
            if key["KeyType"].value == "HASH"
        )
        yield Change(new.address, "index-build", True, name, partition_key=tuple(filter(None, keys)))
