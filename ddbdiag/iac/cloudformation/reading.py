"""New templates, held against their deployed stacks, as a plan of changes."""

import json
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

from ddbdiag.errors import CannotRun
from ddbdiag.iac.attribute import Unresolved
from ddbdiag.iac.cloudformation.assembly import StackUpdate
from ddbdiag.iac.cloudformation.front_end import CloudFormation
from ddbdiag.iac.cloudformation.properties import (
    AMPLIFY_TABLE,
    CDK_PARAMETER,
    GLOBAL_TABLE,
    NESTED_STACKS,
    READ_TYPES,
    TABLE,
    TARGET,
)
from ddbdiag.iac.cloudformation.resolver import NOT_DEPLOYED, Resolver, holds_secret
from ddbdiag.iac.cloudformation.resources import Placed, StackResource
from ddbdiag.iac.cloudformation.template import Template, parse_template
from ddbdiag.iac.cloudformation.updates import deletion, successor_of, update
from ddbdiag.model.changes import Change, Plan, TableId
from ddbdiag.model.coverage import Gap
from ddbdiag.model.place import Place
from ddbdiag.model.settings import UNKNOWN

STACKS_AT_ONCE = 10  # CloudFormation throttles its reads at about ten a second

_IN_PARAMETER_STORE = "AWS::SSM::Parameter::Value"
_Resources = dict[str, StackResource]


class Deployed(Protocol):
    """A stack in AWS. A read that fails raises CannotRun. The template is None if the stack is not deployed."""

    name: str
    place: Place

    def template(self) -> object: ...
    def parameters(self) -> dict[str, str]: ...
    def physical_ids(self) -> dict[str, str]: ...
    def has_table(self, name: str) -> bool: ...
    def has_target(self, resource_id: str, dimension: str) -> bool: ...
    def nested(self, physical_id: str | None, logical_id: str) -> "Deployed": ...


class _Parameters(NamedTuple):
    """The deploy sets those in `given`, and leaves those in `kept` as they are deployed. The rest have defaults."""

    given: Mapping[str, object]
    kept: Collection[str]
    secret: Collection[str] = ()

    def references(self, template: Template, deployed: Mapping[str, str]) -> dict[str, object]:
        values: dict[str, object] = {}
        for name, declared in template.parameters.items():
            is_kept = name in self.kept and name in deployed
            value = deployed[name] if is_kept else self.given.get(name, declared.default)
            if name in self.secret or value is None or (declared.type.startswith(_IN_PARAMETER_STORE) and not is_kept):
                value = Unresolved(f"{name} as {'deployed' if is_kept else 'given'}", name in self.secret)
            elif "List" in declared.type and isinstance(value, str):
                value = [item.strip() for item in value.split(",")]
            values[name] = value
        return values


def read_stacks(stacks: list[StackUpdate], find: Callable[[str, str | None, str | None], Deployed]) -> Plan:
    """`find` takes a stack's name, account and Region."""
    front_end = CloudFormation(any(stack.template.is_cdk for stack in stacks))

    def compare(stack: StackUpdate) -> Plan:
        plan, parameters = Plan(front_end), stack.parameters
        kept = stack.template.parameters.keys() - parameters.keys()
        try:
            deployed = find(stack.name, stack.account, stack.region)
            _Comparison(deployed, plan).take(stack.template, _Parameters(parameters, kept))
        except CannotRun as error:
            plan.gaps.append(Gap("plan-partial", f"stack {stack.name}: {error}".removesuffix(".")))
        return plan

    whole = Plan(front_end)
    with ThreadPoolExecutor(STACKS_AT_ONCE) as pool:
        for plan in pool.map(compare, stacks):
            whole.extend(plan)
    whole.keep_changed_tables()
    return whole


class _Comparison:
    """Adds to a plan what the deploy changes in one stack."""

    def __init__(self, deployed: Deployed, plan: Plan) -> None:
        self._deployed, self._plan = deployed, plan

    def take(self, new: Template, parameters: _Parameters) -> None:
        stack, body = self._deployed, self._deployed.template()
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        old = parse_template(content, "its deployed template") if body else Template()
        if new.has_macro or new.is_partial:
            self._gap(f"a macro, a loop or an include writes a part of stack {stack.name}, and ddbdiag runs none")
        if new.resources and not body:
            self._plan.not_judged.append(f"stack {stack.name}, which is not deployed in {stack.place.key}")
        if (old.resources or new.resources) and not new.has_macro and (old != new or _has_inputs(new, parameters)):
            self._compare(old, new, parameters, *((stack.parameters(), stack.physical_ids()) if body else ({}, {})))

    def _compare(
        self, old: Template, new: Template, parameters: _Parameters, values: dict[str, str], ids: dict[str, str]
    ) -> None:
        no_echo = [name for side in (old, new) for name, own in side.parameters.items() if own.no_echo == "true"]
        secret = {*parameters.secret, *no_echo}
        before = self._resources(old, _Parameters({}, values, secret).references(old, values), ids)
        after = self._resources(new, parameters._replace(secret=secret).references(new, values), ids)
        self._take_resources(*self._existing(before, after), is_whole=not new.is_partial)
        used = {name for resource in after.values() for name in resource.resolver.used}
        for name in sorted(used & set(parameters.kept) & old.parameters.keys() & new.parameters.keys()):
            default = old.parameters[name].default
            if new.parameters[name].type.startswith(_IN_PARAMETER_STORE):
                self._plan.not_judged.append(f"any change to {name} in Parameter Store since the last deploy")
            elif default != new.parameters[name].default and name not in parameters.given:
                if values.get(name) == default and not new.is_cdk:
                    why = f"{name} has a new default, which only some tools deploy. Give its value with --parameter"
                    self._plan.gaps.append(Gap("plan-unknown", why))
                else:
                    self._plan.not_judged.append(f"the new default of {name}, since the deploy keeps its value")

    def _resources(self, template: Template, parameters: dict[str, object], ids: dict[str, str]) -> _Resources:
        place = self._deployed.place
        pseudo = {"AccountId": place.account, "Region": place.region, "Partition": place.partition}
        references = {f"AWS::{name}": value for name, value in (pseudo | {"StackName": self._deployed.name}).items()}
        resolver, resources = Resolver(template, ids | references | parameters), _Resources()
        for name, definition in template.resources.items():
            home = TableId(place.account, place.region, "")
            resources[name] = StackResource(name, definition, resolver, home, ids.get(name), resources)
        return resources

    def _existing(self, declared_before: _Resources, declared_after: _Resources) -> tuple[_Resources, _Resources]:
        """A condition that is unknown but unchanged holds if its resource is deployed. A changed one may hold."""
        before = {name: old for name, old in declared_before.items() if old.exists(if_unknown=bool(old.physical_id))}
        after = {}
        for name, new in declared_after.items():
            is_same = name in declared_before and declared_before[name].condition == new.condition
            if new.exists(if_unknown=name in before or not is_same):
                after[name] = new
            if name in before and isinstance(new.condition, Unresolved) and not is_same:
                self._plan.gaps.append(Gap("plan-unknown", f"the condition of {new.address} cannot be worked out"))
        return before, after

    def _take_resources(self, before: _Resources, after: _Resources, is_whole: bool) -> None:
        """Unless the new template `is_whole`, a resource that it lacks may still be there."""
        added = [new for name, new in after.items() if name not in before]
        for name, old in before.items():
            for table_id, change in old.settings:
                self._plan.table(table_id).standing.append(change)
            if name in after or is_whole:
                self._take_resource(old, after.get(name), added)
        own_targets = [old.target for old in before.values() if old.type == TARGET]
        for new in added:
            if new.type == TARGET and new.target not in own_targets:
                self._refuse_if_registered(new)
            self._take_resource(None, new, [])

    def _refuse_if_registered(self, target: StackResource) -> None:
        if target.settings and NOT_DEPLOYED not in target.target[0] and self._deployed.has_target(*target.target):
            table_id, change = target.settings[0]
            why = "its scaling target is registered already, outside this stack. Deregister it just before the deploy"
            self._add(target, [(table_id, Change(target.address, "refused", why, change.index_name, change.operation))])

    def _take_resource(self, old: StackResource | None, new: StackResource | None, added: list[StackResource]) -> None:
        """A table that takes this one's place is taken out of `added`."""
        resource = new or old
        assert resource
        if old and new and (old.type, old.values) == (new.type, new.values) and new.type not in NESTED_STACKS:
            if UNKNOWN in (change.value for _, change in new.settings):
                self._plan.not_judged.append(f"the values that {new.address} takes from outside its template")
        elif not old and resource.type in (TABLE, GLOBAL_TABLE, AMPLIFY_TABLE):
            self._take_new_table(resource)
        elif new or not resource.outlives_its_removal:
            self._take_change(resource, old, new, added)

    def _take_new_table(self, table: StackResource) -> None:
        change = Change(table.address, "table-created", True)
        if table.table_id and self._deployed.has_table(table.table_id.table):
            why = f"it exists already, outside stack {self._deployed.name}. Check the stack's name, or import the table"
            change = Change(table.address, "refused", why)
        else:
            self._plan.new_tables.append(table.address)
        self._add(table, [(table.table_id, change)] if table.table_id else [])

    def _take_change(
        self, resource: StackResource, old: StackResource | None, new: StackResource | None, added: list[StackResource]
    ) -> None:
        if resource.type in NESTED_STACKS:
            self._take_nested(resource, old, new)
        elif resource.type not in READ_TYPES:
            self._gap(f"{resource.address} may change a table's limits, and ddbdiag does not read its type")
        elif not all(side.table_id for side in (old, new) if side):
            self._plan.gaps.append(Gap("plan-unknown", f"the table of {resource.address} is unknown before the deploy"))
        elif resource.is_table and not new:
            if successor := successor_of(resource, added):
                added.remove(successor)
            self._add(resource, deletion(resource, successor))
        else:
            self._add(resource, update(old, new, added))
            if old and new and any(wait > old.cooldowns.get(place, 0) for place, wait in new.cooldowns.items()):
                self._plan.not_judged.append(f"the longer scale-out cooldown of {new.address}")

    def _add(self, resource: StackResource, changes: list[Placed]) -> None:
        has_secret_name = holds_secret([resource.values[name].value for name in ("TableName", "ResourceId")])
        for table_id, change in changes:
            if NOT_DEPLOYED not in table_id.table:
                self._plan.table(table_id).changes.append(change)
                self._plan.table(table_id).sensitive |= resource.has_secret_setting
                self._plan.secret_names |= {table_id.table} if has_secret_name else set()
            if (change.setting, change.value) == ("maximum", None):
                self._plan.not_judged.append(f"whether the deploy really clears the maximum of {change.address}")

    def _take_nested(self, resource: StackResource, old: StackResource | None, new: StackResource | None) -> None:
        template = resource.resolver.template.nested.get(resource.logical_id) if new else Template()
        before, after = (side.values["Parameters"].value or {} if side else {} for side in (old, new))
        if template is None or not (isinstance(before, dict) and isinstance(after, dict)):
            self._gap(f"the template of the nested stack {resource.address}, or its parameters, are not at hand")
            return
        kept = [name for name, value in after.items() if before.get(name) == value]
        secret = [name for name, value in (*before.items(), *after.items()) if holds_secret(value)]
        deployed = self._deployed.nested(resource.physical_id, resource.logical_id)
        _Comparison(deployed, self._plan).take(template, _Parameters(after, kept, secret))

    def _gap(self, why: str) -> None:
        self._plan.gaps.append(Gap("plan-partial", why))


def _has_inputs(template: Template, parameters: _Parameters) -> bool:
    """Whether a deploy of the same template could change something. The CDK's own parameter reaches no resource."""
    stored = {name for name, found in template.parameters.items() if found.type.startswith(_IN_PARAMETER_STORE)}
    has_nested = any(found.type in NESTED_STACKS for found in template.resources.values())
    is_dynamic = "{{resolve:" in str(template.resources)
    return bool(has_nested or is_dynamic or template.parameters.keys() - parameters.kept or stored - {CDK_PARAMETER})
