"""Laying out a tree as HCL."""

import json
from collections.abc import Iterator, Mapping

from ddbdiag.iac.terraform.attributes import INDEX_BLOCK
from ddbdiag.iac.tree import Expression, Item, Path, Tree, indented, one_line, tree_of


def block(header: str, tree: Tree) -> list[str]:
    return [f"{header} {{", *indented(body(tree)), "}"]


def body(tree: Tree) -> Iterator[str]:
    for step, inner in tree.items():
        if isinstance(step, Item):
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


def path_of(attribute: str, index_name: str | None = None) -> Path:
    """`attribute` has dots between its blocks. An index block is told from the others by its name."""
    steps = attribute.split(".")
    return tuple(Item(step, "name", index_name) if step == INDEX_BLOCK and index_name else step for step in steps)


def edit(resource: str, values: Mapping[str, object], index_name: str | None = None) -> list[str]:
    """The attributes to change in a resource that exists, under a comment that names it."""
    return edit_tree(resource, tree_of((path_of(attribute, index_name), value) for attribute, value in values.items()))


def edit_tree(resource: str, tree: Tree) -> list[str]:
    return [f"# In {one_line(resource)}, change these and keep the rest:", *body(tree)]
