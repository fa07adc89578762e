"""Laying out a tree as HCL."""

import json
import re
from collections.abc import Iterator, Mapping

from ddbdiag.iac.terraform.attributes import INDEX_BLOCK
from ddbdiag.iac.tree import Declaration, Expression, ListItem, Path, Tree, comment, indented, path_of, tree_of

_INSTANCE_KEY = re.compile(r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]')


def resource(declared: Declaration) -> list[str]:
    header = f"resource {literal(declared.type)} {literal(declared.name)}"
    return [*comment(declared.heading), *block(header, declared.tree)]


def edit(address: str, values: Mapping[str, object], index_name: str | None = None) -> list[str]:
    """What changes in a resource of a plan. Its attributes have dots between their blocks."""
    *_, kind, name = "", *_INSTANCE_KEY.sub("", address).split(".")
    tree = tree_of((_path(attribute, index_name), value) for attribute, value in values.items())
    return resource(Declaration(kind, name, address, tree))


def _path(attribute: str, index_name: str | None) -> Path:
    steps = path_of(attribute)
    return (ListItem(INDEX_BLOCK, "name", index_name), *steps[1:]) if steps[0] == INDEX_BLOCK and index_name else steps


def block(header: str, tree: Tree) -> list[str]:
    return [f"{header} {{", *indented(_body(tree)), "}"]


def _body(tree: Tree) -> Iterator[str]:
    for step, inner in tree.items():
        if isinstance(step, ListItem):
            yield from block(step.name, {step.key: step.value} | inner)
        elif isinstance(inner, dict):
            yield from block(step, inner)
        elif inner is None:
            yield f"# Remove {step}."
        else:
            yield f"{step} = {literal(inner)}"


def literal(value: object) -> str:
    if isinstance(value, Expression):
        return value.text
    return json.dumps(value, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")
