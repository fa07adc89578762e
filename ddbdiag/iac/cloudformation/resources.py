"""The settings that each resource of a stack gives, once its values are resolved."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ddbdiag.config import REGION
from ddbdiag.dynamodb.limits import OPERATIONS, Operation
from ddbdiag.iac.attribute import NAME, RESOURCE_ID, Attribute, operation_in, scaling_value
from ddbdiag.iac.cloudformation import properties
from ddbdiag.iac.cloudformation.front_end import Origin
from ddbdiag.iac.cloudformation.properties import (
    CDK_REPLICA,
    GLOBAL_TABLE,
    INDEXES,
    POLICY,
    PROPERTIES,
    REPLICAS,
    SCHEDULED_ACTIONS,
    SIMPLE_TABLE,
    TABLE,
    TARGET,
    property_of,
)
from ddbdiag.iac.cloudformation.resolver import NOT_DEPLOYED, Resolver, holds_secret
from ddbdiag.iac.cloudformation.template import Definition
from ddbdiag.iac.tree import ListItem, Path, path_of
from ddbdiag.model.changes import Change, TableId
from ddbdiag.model.settings import SCALING_SETTINGS, SCHEDULE_SETTINGS, UNKNOWN, Setting, SettingValue

Placed = tuple[TableId, Change]

_LIMITS: tuple[Setting, ...] = ("capacity", "maximum", "warm")
_TIMING = ("ScheduledActionName", "Schedule", "Timezone", "StartTime", "EndTime")
_CDK_CAPACITY = 5


@dataclass(eq=False)
class StackResource:
    """`home` has the stack's account and Region. `physical_id` is None until the resource is deployed."""

    logical_id: str
    definition: Definition
    resolver: Resolver
    home: TableId
    physical_id: str | None
    neighbours: dict[str, "StackResource"]

    @property
    def type(self) -> str:
        return TABLE if self.definition.type == SIMPLE_TABLE else self.definition.type

    @property
    def is_table(self) -> bool:
        return self.type in (TABLE, GLOBAL_TABLE)

    @property
    def address(self) -> str:
        return str(self.definition.metadata.get(properties.CDK_PATH, self.logical_id)).removesuffix("/Resource")

    @cached_property
    def values(self) -> Attribute:
        values = self.resolver.resolve(self.definition.properties)
        is_simple = self.definition.type == SIMPLE_TABLE and isinstance(values, dict)
        return Attribute(_as_table(values) if is_simple else values)

    @property
    def condition(self) -> object:
        return self.resolver.condition(self.definition.condition) if self.definition.condition else "true"

    def exists(self, if_unknown: bool) -> bool:
        """Whether its condition holds. Another service's auto scaling does not count."""
        holds = self.condition == "true" or (self.condition != "false" and if_unknown)
        if holds and self.type in (TARGET, POLICY):
            return "dynamodb" in (self.target[1] or str(self.values)).lower()
        return holds

    @property
    def is_retained(self) -> bool:
        return self.is_kept_by(self.definition.deletion_policy)

    @property
    def outlives_its_removal(self) -> bool:
        """A table that is retained still loses the callers that took its name from the stack."""
        return (self.is_retained and not self.is_table) or self.values["SkipReplicaDeletion"].value == "true"

    @cached_property
    def has_secret_setting(self) -> bool:
        names = {str(change.origin.path[0]) for _, change in self.settings if isinstance(change.origin, Origin)}
        return holds_secret(
            [self.values[name].value for name in (*names, INDEXES[0], REPLICAS[0], SCHEDULED_ACTIONS[0])]
        )

    def is_kept_by(self, policy: object) -> bool:
        return self.resolver.resolve(policy) in ("Retain", "RetainExceptOnCreate")

    @cached_property
    def table_id(self) -> TableId | None:
        """That of the table which it is or belongs to. None if that is unknown, and NOT_DEPLOYED if it is new."""
        if self.type in (TARGET, POLICY):
            found = RESOURCE_ID.fullmatch(self.target[0])
            name = NOT_DEPLOYED if NOT_DEPLOYED in self.target[0] else found and found[1]
        else:
            name = (self.is_table and self.physical_id) or self.values["TableName"].known_text()
        return self.home._replace(table=name) if name else None

    @cached_property
    def target(self) -> list[str]:
        """The resource id and the dimension that it scales. Each is empty if it is unknown."""
        referred = Attribute(self.definition.properties)["ScalingTargetId.Ref"].known_text()
        if (target := self.neighbours.get(referred or "")) and target.type == TARGET and self.type == POLICY:
            return target.target
        physical_id = self.physical_id if self.type == TARGET else self.values["ScalingTargetId"].known_text()
        deployed = [*(physical_id or "").split("|"), ""]
        given = (self.values[name].known_text() for name in ("ResourceId", "ScalableDimension"))
        return [own or known for own, known in zip(given, deployed, strict=False)]

    @cached_property
    def settings(self) -> list[Placed]:
        if self.type not in (*PROPERTIES, CDK_REPLICA) or not (table_id := self.table_id):
            return []
        if self.is_table:
            return list(self._table_settings(table_id))
        if self.type == CDK_REPLICA:
            region = self.values["Region"].known_text(REGION.pattern)
            return [(table_id, self._change("replica", ("Region",), True if region else UNKNOWN, name=region or ""))]
        return [(table_id, change) for change in self._scaling_settings()]

    @cached_property
    def cooldowns(self) -> dict[Path, int]:
        """The seconds for which each of its policies waits between raises."""
        origins = (change.origin for _, change in self.settings if change.setting == "scaling-target")
        waits = {}
        for path in (origin.path for origin in origins if isinstance(origin, Origin)):
            names = [step for step in path[:-1] if isinstance(step, str)]
            block = self._at(tuple(step for step in path if isinstance(step, ListItem)))
            waits[path] = block[".".join([*names, "ScaleOutCooldown"])].known_units()
        return waits

    def origin(self, path: Path) -> Origin:
        regions = [step.value for step in path if isinstance(step, ListItem) and step.name == REPLICAS[0]]
        region = next((region for region in regions if region != self.home.region), None)
        return Origin(self.definition.type, self.logical_id, path, self.resolver.template.is_cdk, region)

    def _change(self, setting: Setting, path: Path, value: SettingValue, **fields: Any) -> Change:
        origin = self.origin(path)
        change = Change(self.address, setting, value, origin=origin, **fields)
        is_default = origin.is_cdk and self.type == TABLE and (setting, value) == ("capacity", _CDK_CAPACITY)
        return change._replace(attribute=origin.attribute(change), is_default=is_default)

    def _scaling_settings(self) -> Iterator[Change]:
        found, operation = RESOURCE_ID.fullmatch(self.target[0]), operation_in(self.target[1])
        lane = {"index_name": found and found[2], "operation": operation}
        actions = self.values[SCHEDULED_ACTIONS[0]].named(SCHEDULED_ACTIONS[1])
        if not operation or actions is None:
            yield self._change("schedule", ("ScheduledActions" if operation else "ScalableDimension",), UNKNOWN, **lane)
        for setting, path in PROPERTIES[self.type].items() if operation else ():
            for name, block in (actions or {}).items() if setting in SCHEDULE_SETTINGS else [("", self.values)]:
                within = (ListItem(*SCHEDULED_ACTIONS, name),) if name else ()
                value = UNKNOWN if block[path].unknown else scaling_value(setting, block, path, _TIMING)
                yield self._change(setting, (*within, *path_of(path)), value, name=name, **lane)

    def _table_settings(self, table_id: TableId) -> Iterator[Placed]:
        mode = self.values["BillingMode"].text("PROVISIONED|PAY_PER_REQUEST")
        on_demand = mode if mode is UNKNOWN else mode == "PAY_PER_REQUEST"
        yield table_id, self._change("on-demand", ("BillingMode",), on_demand)
        indexes, replicas = self.values[INDEXES[0]].named(INDEXES[1], NAME), self.replicas
        if indexes is None or replicas is None:
            yield table_id, self._change("indexes", (INDEXES[0] if indexes is None else REPLICAS[0],), UNKNOWN)
        infrequent = (replicas or {}).get(table_id.region or "", self.values)["TableClass"].text()
        table_class = "infrequent_access" if infrequent == "STANDARD_INFREQUENT_ACCESS" else "standard"
        yield table_id, self._change("table-class", ("TableClass",), table_class)
        for region in sorted((replicas or {}).keys() - {table_id.region}):
            yield table_id, self._change("replica", (REPLICAS[0],), True, name=region)
        for index_name in (None, *(indexes or ())):
            for operation in OPERATIONS:
                yield from self._lane_settings(table_id, index_name, operation)

    @cached_property
    def replicas(self) -> dict[str, Attribute] | None:
        return self.values[REPLICAS[0]].named(REPLICAS[1], REGION.pattern)

    def _lane_settings(self, table_id: TableId, index_name: str | None, operation: Operation) -> Iterator[Placed]:
        in_index: Path = (ListItem(*INDEXES, index_name),) if index_name else ()
        for setting in (setting for setting in PROPERTIES[self.type] if setting in (*_LIMITS, *SCALING_SETTINGS)):
            is_own = self.type == GLOBAL_TABLE and properties.is_per_replica(setting, operation)
            for region in self.replicas or () if is_own else [table_id.region]:
                within = (ListItem(*REPLICAS, region), *in_index) if is_own and region else in_index
                block = property_of(self.type, setting, operation).partition(".")[0]
                if self._at(within)[block].value is None and self._at(in_index)[block].value is not None:
                    within = in_index  # a replica without reads of its own has the table's
                path, value = self._limit(self._at(within), setting, operation)
                lane = {"index_name": index_name, "operation": operation, "of_one_replica": is_own}
                yield table_id._replace(region=region), self._change(setting, (*within, *path_of(path)), value, **lane)

    def _at(self, path: Path) -> Attribute:
        block = self.values
        for step in path:
            assert isinstance(step, ListItem)
            items = block[step.name].named(step.key)
            block = Attribute(None, True) if items is None else items.get(step.value, Attribute(None))
        return block

    def _limit(self, block: Attribute, setting: Setting, operation: Operation) -> tuple[str, SettingValue]:
        """Under a GlobalTable's auto scaling, the capacity is the seed for a switch of mode."""
        path, seed = property_of(self.type, setting, operation), properties.spelled(properties.SEED_CAPACITY, operation)
        if setting == "capacity" and block[seed.rpartition(".")[0]].value:
            return seed, block[seed].units()
        if setting == "scale-in-disabled":
            return path, UNKNOWN if block[path].unknown else block[path].value == "true"
        return path, block[path].units()


def _as_table(simple: dict[str, Any]) -> dict[str, Any]:
    """What SAM makes of a SimpleTable."""
    key = Attribute(simple.get("PrimaryKey", {"Name": "id", "Type": "String"}))
    kind = key["Type"].known_text()
    return simple | {
        "KeySchema": [{"AttributeName": key["Name"].value, "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": key["Name"].value, "AttributeType": kind and kind[0]}],
        "BillingMode": "PROVISIONED" if "ProvisionedThroughput" in simple else "PAY_PER_REQUEST",
    }
