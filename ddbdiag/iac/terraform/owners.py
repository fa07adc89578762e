"""Which table a resource belongs to, and in which account and Region that is."""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from ddbdiag.config import REGION
from ddbdiag.dynamodb import arn
from ddbdiag.iac.terraform.configuration import PlanConfiguration, declaration_of, instance_keys
from ddbdiag.iac.terraform.document import PlanDocument, decoded
from ddbdiag.iac.terraform.resource_change import Attribute, ResourceChange
from ddbdiag.iac.terraform.table_edits import NAME
from ddbdiag.model.changes import TableId

TABLE, INDEX, REPLICA = "aws_dynamodb_table", "aws_dynamodb_global_secondary_index", "aws_dynamodb_table_replica"

_ARN_PLACE = re.compile(rf"arn:[a-z-]+:[\w-]+:(?P<region>{REGION.pattern}):(?P<account>\d{{12}}):")
_RESOURCE_ID = re.compile(rf"table/({NAME})(?:/index/({NAME}))?", re.ASCII)
_NAMED_BY = {TABLE: "name", INDEX: "table_name", REPLICA: "global_table_arn"}

_Where = tuple[str | None, str | None]  # an account and a Region


class _HasArn(Struct):
    arn: object = None


class Owner(NamedTuple):
    """`index_name` is that of a scaling resource's index."""

    table_id: TableId
    index_name: str | None = None


def naming_attribute(change: ResourceChange) -> str:
    return _NAMED_BY.get(change.type, "resource_id")


class Owners:
    def __init__(self, document: PlanDocument, changes: list[ResourceChange], default_region: str | None) -> None:
        self._document, self._default_region = document, default_region
        self._configuration = PlanConfiguration(document.configuration)
        self._instances: dict[str, list[ResourceChange]] = defaultdict(list)
        for change in changes:
            self._instances[declaration_of(change.address)].append(change)

    def before(self, change: ResourceChange) -> Owner | None:
        return self._owner(change, change.before)

    def after(self, change: ResourceChange) -> Owner | None:
        """A name built from a new resource's id is unknown. It is then the old name, or that of what it refers to."""
        if (owner := self._owner(change, change.after)) or change.type == TABLE:
            return owner
        if change.existed:
            return self.before(change)
        owners = {self._owner(source, source.after) for source in self._sources(change) if source.type != TABLE}
        return owners.pop() if len(owners) == 1 else None

    def is_for_new_table(self, change: ResourceChange, depth: int = 2) -> bool:
        """Whether its unknown name comes from a table that the plan creates, itself or through a scaling target."""
        if change.type == TABLE:
            return change.creates
        sources = self._sources(change) if depth else []
        return bool(sources) and all(self.is_for_new_table(source, depth - 1) for source in sources)

    def _sources(self, change: ResourceChange) -> list[ResourceChange]:
        declarations = self._configuration.sources(change.address, naming_attribute(change))
        sources = [source for name in declarations for source in self._instances.get(name, ())]
        keys = instance_keys(change.address)
        return [source for source in sources if instance_keys(source.address) == keys] or sources

    def _owner(self, change: ResourceChange, values: Attribute) -> Owner | None:
        name, index = values[naming_attribute(change)].known_text() or "", None
        if named := arn.parse(name):
            name = named.table
        elif found := _RESOURCE_ID.fullmatch(name):
            name, index = found.groups()
        if not re.fullmatch(NAME, name, re.ASCII):
            return None
        return Owner(TableId(*self._where(change, values, name), name), index)

    def _where(self, change: ResourceChange, values: Attribute, name: str) -> _Where:
        """From its own ARN. Without one, from the ARNs of what the same provider has made, its table's first."""
        account, region = _place_in(values["arn"].value) or _place_in(change.before["arn"].value) or (None, None)
        region = values["region"].known_text(REGION.pattern) or region
        if not (account and region):
            provider = self._configuration.provider_of(change.address)
            region = region or self._configuration.region_of(provider)
            places = self._made_by.get((provider, name)) or self._made_by.get((provider, None), set())
            accounts, regions = ({place[part] for place in places} for part in (0, 1))
            account = accounts.pop() if len(accounts) == 1 else None
            region = region or (regions.pop() if len(regions) == 1 else self._default_region)
        return account, region

    @cached_property
    def _made_by(self) -> dict[tuple[str, str | None], set[_Where]]:
        """By provider, and by provider and table."""
        places: dict[tuple[str, str | None], set[_Where]] = defaultdict(set)
        for resource in self._document.resource_changes or ():
            is_own = resource.mode == "managed" and resource.type.startswith("aws_")
            values = decoded(resource.change.before, _HasArn | None) if is_own else None
            if values and (place := _place_in(values.arn)):
                provider, table = self._configuration.provider_of(resource.address), arn.parse(values.arn)
                for name in {None, table.table if table else None}:
                    places[provider, name].add(place)
        return places


def _place_in(text: object) -> _Where | None:
    found = _ARN_PLACE.match(text) if isinstance(text, str) else None
    return (found["account"], found["region"]) if found else None
