"""A plan as changes, table by table. Tables are matched by name, since one can move from address to address."""

from collections import defaultdict
from collections.abc import Iterator

from ddbdiag.iac.attribute import NAME, Attribute, operation_in, scaling_value
from ddbdiag.iac.terraform import document as documents
from ddbdiag.iac.terraform.attributes import (
    ATTRIBUTES,
    INDEX,
    REPLICA,
    SCALING_TYPES,
    SCHEDULED_ACTION,
    TABLE,
    TARGET,
    TIMING,
)
from ddbdiag.iac.terraform.front_end import Terraform
from ddbdiag.iac.terraform.owners import Owner, Owners, naming_attribute
from ddbdiag.iac.terraform.resource_change import ResourceChange
from ddbdiag.iac.terraform.sensitive import has_sensitive_setting, secret_names
from ddbdiag.iac.terraform.tables import index_build, index_settings, index_updates, table_settings, table_updates
from ddbdiag.iac.terraform.unjudged import is_unreadable, note_unjudged
from ddbdiag.model.changes import Change, Plan, TableChanges, TableId
from ddbdiag.model.coverage import Gap
from ddbdiag.model.settings import UNKNOWN, Setting

# In the order of an apply. An index that is a resource of its own thereby overrides its table's copy of it.
_TYPES = (TABLE, INDEX, REPLICA, *SCALING_TYPES)


def read_plan(content: bytes, label: str, default_region: str | None) -> Plan:
    """`default_region` is for resources whose Region the plan does not give."""
    document, plan = documents.load(content, label), Plan(Terraform())
    raw = document.resource_changes or []
    resources = _readable(raw)
    gatherer = _ChangeGatherer(Owners(document, resources, default_region), resources, plan)
    for resource in sorted(resources, key=lambda resource: _TYPES.index(resource.type)):
        gatherer.take(resource)
    gatherer.finish()
    note_unjudged(raw, resources, plan)
    if document.errored:
        plan.gaps.append(Gap("plan-partial", "Terraform stopped on an error, so changes may be missing from it"))
    for deferred in (entry.resource_change for entry in document.deferred_changes or ()):
        if is_unreadable(deferred) or _readable([deferred]):
            plan.gaps.append(Gap("plan-partial", f"Terraform put off planning {deferred.address}"))
    return plan


def _readable(raw: list[documents.RawResource]) -> list[ResourceChange]:
    managed = (ResourceChange(resource) for resource in raw if resource.type in _TYPES and resource.mode != "data")
    return list(filter(_is_about_dynamodb, managed))


def _is_about_dynamodb(resource: ResourceChange) -> bool:
    """Other services use the same scaling resources."""
    values = resource.before if resource.existed else resource.after
    return (values["service_namespace"].known_text() or "dynamodb") == "dynamodb"


class _ChangeGatherer:
    def __init__(self, owners: Owners, resources: list[ResourceChange], plan: Plan) -> None:
        self._owners, self._plan = owners, plan
        self._last: list[tuple[TableId, Change]] = []
        self._succeeded: set[str] = set()
        self._secret_names: dict[TableId, set[str]] = defaultdict(set)
        self._creators = {
            _identity(resource, resource.after, owner): resource.address
            for resource in resources
            if resource.type in SCALING_TYPES and resource.creates and (owner := owners.after(resource))
        }

    def take(self, resource: ResourceChange) -> None:
        if not resource.understood:
            self._plan.gaps.append(Gap("plan-partial", f"ddbdiag does not know what it does to {resource.address}"))
            return
        old = self._owners.before(resource) if resource.existed else None
        if old:
            self._table_of(resource, old).standing += _settings(resource, resource.before, old)
        if resource.deletes:
            self._take_removal(resource, old)
        if resource.creates or resource.updates:
            self._take_settings(resource)

    def finish(self) -> None:
        for table_id, change in self._last:
            self._plan.table(table_id).changes.append(change)
        self._plan.new_tables += [
            address for address in self._plan.keep_changed_tables() if address not in self._succeeded
        ]
        self._plan.secret_names.update(*(self._secret_names[table_id] for table_id in self._plan.tables))

    def _table_of(self, resource: ResourceChange, owner: Owner) -> TableChanges:
        """The changes of its table, which from now on keep the resource's secrets."""
        table = self._plan.table(owner.table_id)
        table.sensitive |= has_sensitive_setting(resource)
        self._secret_names[owner.table_id].update(secret_names(resource))
        return table

    def _take_removal(self, resource: ResourceChange, owner: Owner | None) -> None:
        if not owner:
            self._cannot_place(resource)
            return
        changes, removals = self._plan.table(owner.table_id).changes, list(_removals(resource, owner))
        creator = self._creators.get(_identity(resource, resource.before, owner))
        if creator and (creator != resource.address or resource.deletes_last):
            # AWS has one object for both, and Terraform does not order the changes at two addresses.
            self._last += [(owner.table_id, change._replace(undoes=creator)) for change in removals]
        else:
            changes[:0] = removals
        if resource.type == TABLE and resource.creates and self._owners.after(resource) != owner:
            changes.append(Change(resource.address, "table-created", True))  # its successor has another name
            self._succeeded.add(resource.address)

    def _take_settings(self, resource: ResourceChange) -> None:
        if owner := self._owners.after(resource):
            self._table_of(resource, owner).changes += _new_settings(resource, owner)
        elif not self._owners.is_for_new_table(resource):
            self._cannot_place(resource)
        elif resource.type == TABLE and not resource.deletes:
            self._plan.new_tables.append(resource.address)

    def _cannot_place(self, resource: ResourceChange) -> None:
        why = f"{naming_attribute(resource)} of {resource.address}, which names its table, is unknown before the apply"
        self._plan.gaps.append(Gap("plan-unknown", why))


def _dimension(resource: ResourceChange, values: Attribute) -> str:
    return values["scalable_dimension"].known_text() or resource.before["scalable_dimension"].known_text() or ""


def _identity(resource: ResourceChange, values: Attribute, owner: Owner) -> tuple[object, ...]:
    """What tells one target, policy or schedule from another in AWS. A name that is unknown is taken to stay."""
    name = values["name"].known_text() or resource.before["name"].known_text()
    return resource.type, owner, _dimension(resource, values), name


def _settings(resource: ResourceChange, values: Attribute, owner: Owner) -> Iterator[Change]:
    if resource.type == TABLE:
        yield from table_settings(resource.address, values)
    elif resource.type == INDEX:
        yield from index_settings(resource.address, values)
    elif resource.type in SCALING_TYPES:
        dimension = _dimension(resource, values)
        # A target has one policy, since one that is put under a new name takes the old one's place.
        name = values["name"].known_text() or resource.address if resource.type == SCHEDULED_ACTION else ""
        for setting, attribute in ATTRIBUTES[resource.type].items():
            if operation := operation_in(dimension):
                value = scaling_value(setting, values, attribute, ("name", *TIMING))
                yield Change(resource.address, setting, value, owner.index_name, operation, name, attribute)
            else:
                yield Change(resource.address, setting, UNKNOWN, owner.index_name, None, name, "scalable_dimension")


def _new_settings(resource: ResourceChange, owner: Owner) -> Iterator[Change]:
    if resource.updates and resource.type in (TABLE, INDEX):
        yield from table_updates(resource) if resource.type == TABLE else index_updates(resource)
        return
    settings = list(_settings(resource, resource.after, owner))
    if resource.updates and resource.type == TARGET and settings == list(_settings(resource, resource.before, owner)):
        return  # only its tags change, so it is not registered again
    if resource.creates and resource.type in (TABLE, REPLICA):
        yield _whole_table(resource, owner, "table-created")
    elif resource.type == INDEX and (name := resource.after["index_name"].known_text(NAME)):
        yield index_build(resource.address, name, resource.after)
    yield from settings


def _whole_table(resource: ResourceChange, owner: Owner, setting: Setting) -> Change:
    region = (owner.table_id.region or "") if resource.type == REPLICA else ""
    return Change(resource.address, setting, True, name=region, attribute=resource.forced_by)


def _removals(resource: ResourceChange, owner: Owner) -> Iterator[Change]:
    settings = list(_settings(resource, resource.before, owner))
    if resource.type in (TABLE, REPLICA):
        yield _whole_table(resource, owner, "table-deleted")
    elif resource.type == INDEX:
        yield Change(resource.address, "index-deleted", True, name) if (name := settings[0].index_name) else settings[0]
    elif resource.type == TARGET:
        yield settings[0]._replace(setting="scaling-removed", value=True, attribute="")
    else:
        yield settings[0]._replace(value=None)
