"""A template in JSON or YAML, cut down to what bears on a table. It may hold secrets, so no message quotes it."""

import json
import re
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Raw, Struct

from ddbdiag.errors import CannotRun
from ddbdiag.files import read_at_most
from ddbdiag.iac.cloudformation.properties import CDK_PARAMETER, CDK_PATH, NESTED_STACKS, READ_TYPES

MAX_TEMPLATE_BYTES = 5 * 10**6  # CloudFormation takes 1 MB, once comments and local code are gone
MAX_VALUES, MAX_DEPTH, MAX_STACKS = 500_000, 100, 2_500

_KNOWN_TRANSFORMS = ("AWS::Serverless-", "AWS::LanguageExtensions", "AWS::SecretsManager-", "AWS::CodeDeploy")
_CHANGES_LIMITS = re.compile("(?i)updateTable|registerScalableTarget")


class Parameter(Struct, rename="pascal"):
    type: str = "String"
    default: Any = None
    no_echo: Any = None


class Definition(Struct, rename="pascal"):
    type: str
    properties: Any = {}
    condition: str | None = None
    deletion_policy: Any = None
    update_replace_policy: Any = None
    metadata: dict[str, Any] = {}


class Template(Struct, rename="pascal", dict=True):
    """Every scalar is text. `nested` has the templates that are at hand, by their stack's logical id.

    `sources` has the properties of the other resources from which `resources` may take values.
    `is_partial` is that a loop or an include adds resources, and `has_macro` that any of it may be rewritten.
    """

    resources: dict[str, Definition] = {}
    sources: dict[str, Any] = {}
    parameters: dict[str, Parameter] = {}
    mappings: dict[str, Any] = {}
    conditions: dict[str, Any] = {}
    nested: dict[str, "Template"] = {}
    is_partial: bool = False
    has_macro: bool = False

    @cached_property
    def is_cdk(self) -> bool:
        return CDK_PARAMETER in self.parameters or any(CDK_PATH in own.metadata for own in self.resources.values())


class _HasResources(Struct, rename="pascal"):
    resources: Raw


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def short_form(self, tag: str, node: yaml.Node) -> dict[str, object]:
        construct = getattr(self, f"construct_{node.id}")  # type: ignore[attr-defined]
        return {tag if tag in ("Ref", "Condition") else f"Fn::{tag}": construct(node)}


_Loader.add_multi_constructor("!", _Loader.short_form)


def is_template(content: bytes) -> bool:
    try:
        return bool(msgspec.json.decode(content, type=_HasResources))
    except (ValueError, RecursionError):
        pattern = rb"""(?:^|[\r\n])["']?Resources["']? *:|"AWSTemplateFormatVersion"|"Type" *: *"AWS::"""
        return b'"format_version"' not in content[:1000] and bool(re.search(pattern, content[:MAX_TEMPLATE_BYTES]))


def load_template(content: bytes | None, label: str, path: Path | None) -> Template:
    """With the nested templates that it names by a path. Without `content`, the file is read."""
    root = parse_template(_read(path) if content is None and path else content or b"", label)
    pending, parsed = [(root, [path.resolve()])] if path else [], dict[Path, Template]()
    for template, parents in pending:
        for name, definition in template.resources.items():
            if not (file := _nested_file(definition, parents[-1].parent)):
                continue
            if file in parents or len(pending) > MAX_STACKS:
                fault = "nest each other in a cycle" if file in parents else f"number over {MAX_STACKS:,}"
                raise CannotRun(f"The nested stacks of {label} {fault}.")
            template.nested[name] = parsed[file] = parsed.get(file) or parse_template(_read(file), str(file))
            pending.append((parsed[file], [*parents, file]))
    return root


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return read_at_most(file, MAX_TEMPLATE_BYTES + 1)


def _nested_file(definition: Definition, folder: Path) -> Path | None:
    if definition.type not in NESTED_STACKS or not isinstance(definition.properties, dict):
        return None
    name = definition.metadata.get("aws:asset:path") or definition.properties.get(NESTED_STACKS[definition.type])
    is_local = isinstance(name, str) and "://" not in name and name.isprintable() and (folder / name).is_file()
    return (folder / str(name)).resolve() if is_local else None


def parse_template(content: bytes, label: str) -> Template:
    if len(content) > MAX_TEMPLATE_BYTES:
        raise CannotRun(f"{label} is over {MAX_TEMPLATE_BYTES // 10**6} MB, the limit for a template.")
    try:
        template = _cut_down(_document(content, label))
        conditions = ((name, json.dumps(condition)) for name, condition in template.conditions.items())
        TopologicalSorter({name: re.findall(r'"Condition": "(\w+)"', text) for name, text in conditions}).prepare()
    except CycleError:
        raise CannotRun(f"The conditions of {label} depend on each other in a cycle.") from None
    except msgspec.ValidationError as error:
        raise CannotRun(f"{label} is not a valid template: {error}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        where = f" (see line {mark.line + 1})" if (mark := getattr(error, "problem_mark", None)) else ""
        raise CannotRun(f"{label} is not one whole template in JSON or YAML{where}.") from None
    return template


def _document(content: bytes, label: str) -> object:
    try:
        return json.loads(content)
    except ValueError:
        _check_size(content, label)
        return yaml.load(content, _Loader)


def _check_size(content: bytes, label: str) -> None:
    """Counts each alias as all that it stands for, before anything is built."""
    count, sizes, enclosing = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(content, _Loader):
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor has no end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = enclosing.pop()
            sizes[anchor] = count - start
        if count > MAX_VALUES or len(enclosing) > MAX_DEPTH:
            raise CannotRun(f"With its aliases, {label} has over {MAX_VALUES:,} values or {MAX_DEPTH} levels.")


def _cut_down(document: object) -> Template:
    sections = msgspec.convert(_as_text(document), dict[str, Any])
    resources = msgspec.convert(sections.get("Resources"), dict[str, Any])
    expanded = {name: resources.pop(name) for name in list(resources) if name.startswith("Fn::")}
    transforms = sections.get("Transform") or []
    kept = {name: sections.get(name) or {} for name in ("Parameters", "Mappings", "Conditions")}
    template = msgspec.convert(kept | {"Resources": resources}, Template)
    others = {name: found.properties for name, found in template.resources.items() if not _may_change_a_table(found)}
    template.resources = {name: found for name, found in template.resources.items() if name not in others}
    pending = [found.properties for found in template.resources.values()]
    for properties in pending:
        for name in others.keys() & re.findall(r"\w+", str(properties)):
            template.sources[name] = others.pop(name)
            pending.append(template.sources[name])
    template.is_partial = bool(re.search("(?i)Fn::Transform|dynamodb|SimpleTable|::Stack|::Application", str(expanded)))
    names = transforms if isinstance(transforms, list) else [transforms]
    template.has_macro = not all(str(name).startswith(_KNOWN_TRANSFORMS) for name in names)
    return template


def _may_change_a_table(definition: Definition) -> bool:
    is_custom = definition.type.startswith(("Custom::", "AWS::CloudFormation::CustomResource"))
    is_opaque = definition.type.endswith(("::MODULE", "::StackSet")) or (
        is_custom and "dynamodb" in definition.type.lower()
    )
    return definition.type in READ_TYPES or is_opaque or bool(is_custom and _CHANGES_LIMITS.search(str(definition)))


def _as_text(value: object, depth: int = 0) -> Any:
    """CloudFormation makes no difference between 5 and "5", or true and "true"."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {_as_text(key): _as_text(item, depth + 1) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_as_text(item, depth + 1) for item in value]
    return str(value).lower() if isinstance(value, bool) else str(value)
