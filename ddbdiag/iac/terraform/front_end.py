"""Terraform's words and code for the findings on a plan."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ddbdiag.dynamodb.limits import OPERATIONS, Operation
from ddbdiag.iac.terraform import hcl
from ddbdiag.iac.terraform.attributes import INDEX_BLOCK, attribute_of
from ddbdiag.iac.terraform.configuration import within_module
from ddbdiag.iac.terraform.tables import NO_MAXIMUM, WARM_BLOCK
from ddbdiag.iac.tree import Expression, paragraphs
from ddbdiag.model.changes import Change, ChangeKind, Sides, Step, TableChanges, ToolAdvice
from ddbdiag.model.settings import UNKNOWN, Setting
from ddbdiag.words import listed

_MOVE = "If it only has a new address, add a moved block."
_ADVICE: dict[ChangeKind, ToolAdvice] = {
    "table-deleted": ToolAdvice(f"{_MOVE} To stop managing it, use a removed block with destroy = false."),
    "one-unit": ToolAdvice(
        "With ignore_changes on the capacity, the provider sends 1 whatever the code says. "
        "Take both capacities out of ignore_changes for this apply, and put them back afterwards."
    ),
    "scaling-stopped": ToolAdvice("Take it out of ignore_changes too."),
}


@dataclass
class Terraform:
    name: str = "Terraform"
    deploy: str = "apply"

    def attribute(self, setting: Setting, operation: Operation) -> str:
        return attribute_of(setting, operation)

    def correction(self, changes: Mapping[Change, Sides]) -> Step:
        """A block with one side can leave the other unknown, or have an index deleted and built again."""
        edits, words = defaultdict[tuple[str, str | None], dict[str, object]](dict), []
        for change, sides in changes.items():
            block, _, name = change.attribute.rpartition(".")
            values = edits[change.address, change.index_name]
            if change.setting in ("maximum", "warm"):
                values |= {
                    f"{block}.{_leaf(change.setting, side)}": units or NO_MAXIMUM for side, units in sides.items()
                }
            values[change.attribute] = change.value
            words.append(f"set {name} = {hcl.literal(change.value)}")
        code = paragraphs(hcl.edit(address, values, index_name) for (address, index_name), values in edits.items())
        return Step(listed(words), {"terraform": code})

    def advice(self, kind: ChangeKind, change: Change, table: TableChanges) -> ToolAdvice:
        lowers_warm = change.attribute.endswith(WARM_BLOCK)
        match kind:
            case "table-replaced" if lowers_warm:
                why = "AWS cannot lower it, so Terraform replaces the table."
                return ToolAdvice(avoid=f"Do not set {WARM_BLOCK} below today's value. {why}")
            case "table-replaced" if not change.attribute:
                return ToolAdvice(_MOVE)
            case "index-rebuilt" if lowers_warm:
                why = f"Terraform rebuilds an index whose {WARM_BLOCK} falls, and reads a side that is left out as 0."
                return ToolAdvice(why, steps=[_keep_warm(change, table)])
            case "limit" if (change.setting, change.value) == ("maximum", UNKNOWN):
                return ToolAdvice("Give both maximums, with -1 for none.")
            case "capacity-reset":
                return _leave_to_scaling(change)
            case "scaling-lost":
                return ToolAdvice(steps=list(_recreations(change, table)))
        return _ADVICE.get(kind, ToolAdvice())


def _leaf(setting: Setting, operation: Operation) -> str:
    return attribute_of(setting, operation).rpartition(".")[2]


def _step(words: str, change: Change, values: Mapping[str, object]) -> Step:
    return Step(words, {"terraform": hcl.edit(change.address, values, change.index_name)})


def _keep_warm(rebuild: Change, table: TableChanges) -> Step:
    values = {}
    for operation in OPERATIONS:
        own = (
            change.value
            for change in (*table.standing, *table.changes)
            if (change.setting, change.index_name, change.operation) == ("warm", rebuild.index_name, operation)
        )
        highest = max((units for units in own if isinstance(units, int)), default=None)
        values[f"{rebuild.attribute}.{_leaf('warm', operation)}"] = highest
    return _step(f"give both sides of {WARM_BLOCK}, neither below today's", rebuild, values)


def _leave_to_scaling(reset: Change) -> ToolAdvice:
    avoid = (
        "Do not turn on a module's switch for auto scaling or for ignoring indexes without a moved block. "
        "It can replace the table."
    )
    name = reset.attribute.partition(".")[0]
    if name == INDEX_BLOCK:  # which can be ignored only for all indexes, and would then hide real changes
        detail = "An index's capacity can be ignored by itself only where the index is a resource of its own."
        return ToolAdvice(f"Every apply does it again. {detail}", avoid)
    step = _step(f"add {name} to ignore_changes", reset, {"lifecycle.ignore_changes": Expression(f"[{name}]")})
    return ToolAdvice("Without ignore_changes, every apply does it again.", avoid, [step], [reset])


def _recreations(loss: Change, table: TableChanges) -> Iterator[Step]:
    """Terraform makes a lost policy or schedule again only if it is told to replace it with its target."""

    def of_lane(changes: list[Change]) -> list[Change]:
        return [own for own in changes if (own.index_name, own.operation) == (loss.index_name, loss.operation)]

    changes = of_lane(table.changes)
    for change in changes:
        if change.undoes == change.address:
            words = f"take create_before_destroy off {change.address}"
            yield _step(words, change, {"lifecycle.create_before_destroy": False})
        elif change.undoes:
            moved = hcl.block("moved", {"from": Expression(change.address), "to": Expression(change.undoes)})
            yield Step(f"add a moved block for {change.address}", {"terraform": moved})
    yield from _triggers(changes, of_lane(table.standing))


def _triggers(changes: list[Change], standing: list[Change]) -> Iterator[Step]:
    made = {(change.address, change.setting) for change in changes}
    changed = {address for address, _ in made}
    for target in sorted(changed):
        if {(target, "scaling-removed"), (target, "scaling-minimum")} <= made:
            trigger = {"lifecycle.replace_triggered_by": Expression(f"[{within_module(target)}]")}
            for lost in standing:
                if lost.setting in ("scaling-target", "schedule") and lost.address not in changed:
                    yield _step(f"add replace_triggered_by to {lost.address}", lost, trigger)
