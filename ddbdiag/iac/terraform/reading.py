"""A plan as edits, table by table. Tables are matched by name, since one can move from address to address."""

from collections import defaultdict
from collections.abc import Iterator
from os import PathLike

from ddbdiag.dynamodb.limits import OPERATIONS
from ddbdiag.iac.terraform import document as documents
from ddbdiag.iac.terraform.owners import INDEX, REPLICA, TABLE, Owner, Owners, naming_attribute
from ddbdiag.iac.terraform.resource_change import Attribute, ResourceChange
from ddbdiag.iac.terraform.scaling_edits import SCALING_READERS, SCHEDULED_ACTION, TARGET
from ddbdiag.iac.terraform.table_edits import NAME, index_settings, index_updates, table_settings, table_updates
from ddbdiag.iac.terraform.unreadable import is_unreadable, note_unreadable
from ddbdiag.model.changes import Change, Plan, TableChanges, TableId
from ddbdiag.model.coverage import Gap
from ddbdiag.model.settings import UNKNOWN, Setting

# In the order of an apply. An index that is a resource of its own thereby overrides its table's copy of it.
_TYPES = (TABLE, INDEX, REPLICA, *SCALING_READERS)


def read_plan(source: str | PathLike[str] | bytes, default_region: str | None = None) -> Plan:
    """`default_region` is for resources whose Region the plan does not give."""
    document, plan = documents.load(source), Plan()
    managed = (it for it in document.resource_changes or () if it.type in _TYPES and it.mode != "data")
    changes = [change for change in map(ResourceChange, managed) if _is_about_dynamodb(change)]
    gatherer = _EditGatherer(Owners(document, changes, default_region), changes, plan)
    for change in sorted(changes, key=lambda change: _TYPES.index(change.type)):
        gatherer.take(change)
    gatherer.finish()
    note_unreadable(document.resource_changes or (), plan)
    if document.errored:
        plan.gaps.append(Gap("plan-partial", "Terraform stopped on an error, so changes may be missing from it"))
    for resource in (deferred.resource_change for deferred in document.deferred_changes or ()):
        if is_unreadable(resource) or (resource.type in _TYPES and _is_about_dynamodb(ResourceChange(resource))):
            plan.gaps.append(Gap("plan-partial", f"Terraform put off planning {resource.address}"))
    return plan


def _is_about_dynamodb(change: ResourceChange) -> bool:
    """Other services use the same scaling resources."""
    values = change.before if change.existed else change.after
    return (values["service_namespace"].known_text() or "dynamodb") == "dynamodb"


class _EditGatherer:
    def __init__(self, owners: Owners, changes: list[ResourceChange], plan: Plan) -> None:
        self._owners, self._plan = owners, plan
        self._tables: dict[TableId, TableChanges] = defaultdict(TableChanges)
        self._last: list[tuple[TableId, Change]] = []
        self._succeeded: set[str] = set()
        self._creators = {
            _identity(change, change.after, owner): change.address
            for change in changes
            if change.type in SCALING_READERS and change.creates and (owner := owners.after(change))
        }

    def take(self, change: ResourceChange) -> None:
        if not change.understood:
            self._plan.gaps.append(Gap("plan-partial", f"ddbdiag does not know what it does to {change.address}"))
            return
        old = self._owners.before(change) if change.existed else None
        if old:
            self._tables[old.table_id].standing += _settings(change, change.before, old)
        if change.deletes:
            self._take_removal(change, old)
        if change.creates or change.updates:
            self._take_settings(change)

    def finish(self) -> None:
        for table_id, edit in self._last:
            self._tables[table_id].edits.append(edit)
        fates = {
            table_id: {edit.setting: edit.address for edit in own.edits if edit.is_table_wide}
            for table_id, own in self._tables.items()
        }
        for table_id, own in self._tables.items():
            if "created" in fates[table_id] and "deleted" not in fates[table_id]:
                self._plan.new_tables += {fates[table_id]["created"]} - self._succeeded
            elif own.edits:
                self._plan.tables[table_id] = own

    def _take_removal(self, change: ResourceChange, owner: Owner | None) -> None:
        if not owner:
            self._cannot_place(change)
            return
        edits, removals = self._tables[owner.table_id].edits, list(_removals(change, owner))
        creator = self._creators.get(_identity(change, change.before, owner))
        if creator and (creator != change.address or change.deletes_last):
            # AWS has one object for both, and Terraform does not order the changes at two addresses.
            self._last += [(owner.table_id, edit._replace(undoes=creator)) for edit in removals]
        else:
            edits[:0] = removals
        if change.type == TABLE and change.creates and self._owners.after(change) != owner:
            edits.append(Change(change.address, "created", True))  # its successor has another name
            self._succeeded.add(change.address)

    def _take_settings(self, change: ResourceChange) -> None:
        if owner := self._owners.after(change):
            self._tables[owner.table_id].edits += _new_settings(change, owner)
        elif not self._owners.is_for_new_table(change):
            self._cannot_place(change)
        elif change.type == TABLE and not change.deletes:
            self._plan.new_tables.append(change.address)

    def _cannot_place(self, change: ResourceChange) -> None:
        why = f"{naming_attribute(change)} of {change.address}, which names its table, is unknown before the apply"
        self._plan.gaps.append(Gap("plan-unknown", why))


def _dimension(change: ResourceChange, values: Attribute) -> str:
    return values["scalable_dimension"].known_text() or change.before["scalable_dimension"].known_text() or ""


def _identity(change: ResourceChange, values: Attribute, owner: Owner) -> tuple[object, ...]:
    """What tells one target, policy or schedule from another in AWS. A name that is unknown is taken to stay."""
    name = values["name"].known_text() or change.before["name"].known_text()
    return change.type, owner, _dimension(change, values), name


def _settings(change: ResourceChange, values: Attribute, owner: Owner) -> Iterator[Change]:
    if change.type == TABLE:
        yield from table_settings(change.address, values)
    elif change.type == INDEX:
        yield from index_settings(change.address, values)
    elif change.type in SCALING_READERS:
        dimension = _dimension(change, values)
        # A target has one policy, since one that is put under a new name takes the old one's place.
        name = values["name"].known_text() or change.address if change.type == SCHEDULED_ACTION else ""
        operation = next((it for it in OPERATIONS if f":{it.title()}" in dimension), None)
        for setting, attribute, value in SCALING_READERS[change.type](values):
            if operation:
                yield Change(change.address, setting, value, owner.index_name, operation, name, attribute)
            else:
                yield Change(change.address, setting, UNKNOWN, owner.index_name, None, name, "scalable_dimension")


def _new_settings(change: ResourceChange, owner: Owner) -> Iterator[Change]:
    if change.updates and change.type in (TABLE, INDEX):
        yield from table_updates(change) if change.type == TABLE else index_updates(change)
        return
    settings = list(_settings(change, change.after, owner))
    if change.updates and change.type == TARGET and settings == list(_settings(change, change.before, owner)):
        return  # only its tags change, so it is not registered again
    if change.creates and change.type in (TABLE, REPLICA):
        yield _whole_table(change, owner, "created")
    elif change.type == INDEX and (name := change.after["index_name"].known_text(NAME)):
        yield Change(change.address, "created", True, name)
    yield from settings


def _whole_table(change: ResourceChange, owner: Owner, setting: Setting) -> Change:
    region = (owner.table_id.region or "") * (change.type == REPLICA)
    return Change(change.address, setting, True, name=region, attribute=change.forced_by)


def _removals(change: ResourceChange, owner: Owner) -> Iterator[Change]:
    settings = list(_settings(change, change.before, owner))
    if change.type in (TABLE, REPLICA):
        yield _whole_table(change, owner, "deleted")
    elif change.type == INDEX:
        yield Change(change.address, "deleted", True, name) if (name := settings[0].index_name) else settings[0]
    elif change.type == TARGET:
        yield settings[0]._replace(setting="scaling-removed", value=True, attribute="")
    else:
        yield settings[0]._replace(value=None)
