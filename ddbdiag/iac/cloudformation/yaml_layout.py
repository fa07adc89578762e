"""Laying out a tree as YAML. PyYAML cannot write the comments that say what to keep and what to remove."""

import json
from collections.abc import Iterator

from ddbdiag.iac.tree import Declaration, ListItem, Tree, comment, indented


def resource(declared: Declaration) -> list[str]:
    body = [f"Type: {declared.type}", "Properties:", *indented(_mapping(declared.tree, is_whole=declared.is_new))]
    return [*comment(declared.heading), f"{declared.name}:", *indented(body)]


def _mapping(tree: Tree, is_whole: bool) -> Iterator[str]:
    lists: dict[str, list[Tree]] = {}
    for step, inner in tree.items():
        if isinstance(step, ListItem):
            lists.setdefault(step.name, []).append({step.key: step.value} | inner)
        elif _is_removed(inner):
            yield f"# Remove {step}."
        elif isinstance(inner, dict):
            yield from (f"{step}:", *indented(_mapping(inner, is_whole)))
        else:
            yield f"{step}: {json.dumps(inner)}"
    for name, items in lists.items():
        yield f"{name}:" if is_whole else f"{name}:  # Keep the other items, and the rest of each."
        for item in items:
            first, *rest = _mapping(item, is_whole)
            yield from (f"  - {first}", *indented(rest, "    "))


def _is_removed(value: object) -> bool:
    """A property goes with its last member, but a list keeps its items."""
    if isinstance(value, dict):
        return all(not isinstance(step, ListItem) and _is_removed(inner) for step, inner in value.items())
    return value is None
