"""CloudFormation's and the CDK's words and code for the findings on a plan."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.iac.cloudformation import cdk, yaml_layout
from ddbdiag.iac.cloudformation.properties import SEED_CAPACITY, TABLE, TARGET, property_of
from ddbdiag.iac.tree import Declaration, Field, Path, paragraphs, tree_of
from ddbdiag.model.changes import Change, ChangeKind, Sides, Step, TableChanges, ToolAdvice
from ddbdiag.model.settings import Setting
from ddbdiag.words import listed

_KEEP_ID = "If it only has a new logical id, give it back the old one"
_BOTH_ARE_SENT = (
    "A change to either number of ProvisionedThroughput may send both, so give each what its traffic needs."
)


class Origin(NamedTuple):
    """Where a setting stands in a template. `region` is that of a replica, unless it is the stack's own."""

    type: str
    logical_id: str
    path: Path
    is_cdk: bool
    region: str | None = None

    @property
    def is_seed(self) -> bool:
        return SEED_CAPACITY.endswith(f".{self.path[-1]}")

    def attribute(self, change: Change) -> str:
        """As the reader's code names it."""
        prop = "seedCapacity" if self.is_seed else cdk.prop_of(change.setting, change.operation)
        return prop if self.is_cdk and prop else str(self.path[-1])


@dataclass
class CloudFormation:
    is_cdk: bool
    name: str = "CloudFormation"
    deploy: str = "deploy"

    def attribute(self, setting: Setting, operation: Operation) -> str:
        name = property_of(TABLE, setting, operation) or property_of(TARGET, setting)
        return cdk.prop_of(setting, operation) if self.is_cdk else name

    def correction(self, changes: Mapping[Change, Sides]) -> Step:
        fields, in_cdk = defaultdict[tuple[str, str, str], list[Field]](list), list[list[str]]()
        for change in (edits := _one_for_each_property(changes)):
            origin = change.origin
            assert isinstance(origin, Origin)
            fields[origin.type, origin.logical_id, change.address].append((origin.path, change.value))
            in_cdk += [cdk.edit(change, origin.type, origin.region)] if origin.is_cdk else []
        in_yaml = (yaml_layout.resource(Declaration(*resource, tree_of(own))) for resource, own in fields.items())
        words = listed([f"set {change.attribute} to {str(change.value).lower()}" for change in edits])
        return Step(words, {"cloudformation": paragraphs(in_yaml), "cdk": paragraphs(in_cdk)})

    def advice(self, kind: ChangeKind, change: Change, table: TableChanges) -> ToolAdvice:
        origin = change.origin
        if kind == "table-deleted":
            return ToolAdvice(f"{_KEEP_ID}." if change.retained else f"{_KEEP_ID}. To keep its items, retain it first.")
        if kind == "scaling-lost" and change.undoes:
            return ToolAdvice(steps=[Step(f"give {change.undoes} back the logical id of {change.address}")])
        if kind == "capacity-reset":
            return ToolAdvice(_BOTH_ARE_SENT)
        if isinstance(origin, Origin) and change.setting in ("table-deleted", "refused"):
            how = f'(yourTable.node.defaultChild as cdk.CfnResource).overrideLogicalId("{origin.logical_id}");'
            code = {"cdk": [how]} if origin.is_cdk else {}
            return ToolAdvice(steps=[Step(f"give it back the logical id {origin.logical_id}", code)])
        if isinstance(origin, Origin) and origin.is_seed:
            return ToolAdvice(f"It runs on {change.attribute} until its auto scaling exists.")
        return ToolAdvice(_about_default(change, table) if change.is_default else "")


def _one_for_each_property(changes: Iterable[Change]) -> list[Change]:
    """A new index's minimum is also its first capacity, and the higher of the two values serves both."""
    edits: dict[object, Change] = {}
    for change in changes:
        units = edits.setdefault(change.origin, change).value
        if isinstance(units, int) and isinstance(change.value, int) and change.value > units:
            edits[change.origin] = change
    return list(edits.values())


def _about_default(change: Change, table: TableChanges) -> str:
    default = f"{change.value} is the CDK's default for a Table and for each of its indexes, whatever the table has."
    leaves_on_demand = any((other.setting, other.value) == ("on-demand", False) for other in table.changes)
    return f"{default} To stay on-demand, set billingMode to PAY_PER_REQUEST." if leaves_on_demand else default
