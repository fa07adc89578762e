"""Which table a resource belongs to, and in which account and Region that is."""

import re
from collections import defaultdict
from functools import cache, cached_property
from typing import NamedTuple

from msgspec import Struct

from ddbdiag.config import REGION
from ddbdiag.dynamodb import arn
from ddbdiag.iac.attribute import NAME, RESOURCE_ID, Attribute
from ddbdiag.iac.terraform.attributes import INDEX, REPLICA, TABLE
from ddbdiag.iac.terraform.configuration import PlanConfiguration, declaration_of, instance_keys
from ddbdiag.iac.terraform.document import PlanDocument, decoded
from ddbdiag.iac.terraform.resource_change import ResourceChange
from ddbdiag.model.changes import TableId

_ARN_PLACE = re.compile(rf"arn:[a-z-]+:[\w-]+:(?P<region>{REGION.pattern}):(?P<account>\d{{12}}):")
_NAMED_BY = {TABLE: "name", INDEX: "table_name", REPLICA: "global_table_arn"}

_Where = tuple[str | None, str | None]  # an account and a Region
_Source = tuple[str, tuple[str, ...] | None]  # a declaration, and the keys of one instance or None for all


class _HasArn(Struct):
    arn: object = None


class Owner(NamedTuple):
    """`index_name` is that of a scaling resource's index."""

    table_id: TableId
    index_name: str | None = None


def naming_attribute(resource: ResourceChange) -> str:
    return _NAMED_BY.get(resource.type, "resource_id")


class Owners:
    def __init__(self, document: PlanDocument, resources: list[ResourceChange], default_region: str | None) -> None:
        self._document, self._default_region = document, default_region
        self._configuration = PlanConfiguration(document.configuration)
        self._instances: dict[_Source, list[ResourceChange]] = defaultdict(list)
        for resource in resources:
            for keys in (None, instance_keys(resource.address)):
                self._instances[declaration_of(resource.address), keys].append(resource)
        # Thousands of instances can share a source, which can have thousands of its own.
        self._declarations = cache(self._configuration.sources)
        self._owners_of, self._is_new = cache(self._find_owners), cache(self._find_is_new)

    def before(self, resource: ResourceChange) -> Owner | None:
        return self._owner(resource, resource.before)

    def after(self, resource: ResourceChange) -> Owner | None:
        """A name built from a new resource's id is unknown. It is then the old name, or that of what it refers to."""
        if (owner := self._owner(resource, resource.after)) or resource.type == TABLE:
            return owner
        if resource.existed:
            return self.before(resource)
        owners = [self._owners_of(source) for source in self._sources(resource)]
        if any(len(found) > 1 for found in owners):
            return None
        distinct = set[Owner | None]().union(*owners)
        return distinct.pop() if len(distinct) == 1 else None

    def is_for_new_table(self, resource: ResourceChange, depth: int = 2) -> bool:
        """Whether its unknown name comes from a table that the plan creates, itself or through a scaling target."""
        if resource.type == TABLE:
            return resource.creates
        sources = self._sources(resource) if depth else []
        return bool(sources) and all(self._is_new(source, depth - 1) for source in sources)

    def _sources(self, resource: ResourceChange) -> list[_Source]:
        """The instances with its own keys, or if there are none, all."""
        declarations = self._declarations(declaration_of(resource.address), naming_attribute(resource))
        for keys in (instance_keys(resource.address), None):
            if sources := [(name, keys) for name in declarations if (name, keys) in self._instances]:
                return sources
        return []

    def _find_owners(self, source: _Source) -> set[Owner | None]:
        return {self._owner(resource, resource.after) for resource in self._instances[source] if resource.type != TABLE}

    def _find_is_new(self, source: _Source, depth: int) -> bool:
        return all(self.is_for_new_table(resource, depth) for resource in self._instances[source])

    def _owner(self, resource: ResourceChange, values: Attribute) -> Owner | None:
        name, index = values[naming_attribute(resource)].known_text() or "", None
        if named := arn.parse(name):
            name = named.table
        elif found := RESOURCE_ID.fullmatch(name):
            name, index = found.groups()
        if not re.fullmatch(NAME, name, re.ASCII):
            return None
        return Owner(TableId(*self._where(resource, values, name), name), index)

    def _where(self, resource: ResourceChange, values: Attribute, name: str) -> _Where:
        """From its own ARN. Without one, from the ARNs of what the same provider has made, its table's first."""
        account, region = _place_in(values["arn"].value) or _place_in(resource.before["arn"].value) or (None, None)
        region = values["region"].known_text(REGION.pattern) or region
        if not (account and region):
            provider = self._configuration.provider_of(resource.address)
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
