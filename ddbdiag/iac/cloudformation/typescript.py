"""Laying out a tree as TypeScript."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from ddbdiag.iac.tree import Expression, Tree, indented

LINE_WIDTH = 64


class FunctionCall(NamedTuple):
    function: str
    arguments: tuple[object, ...] = ()


def spread(name: str, tree: Tree) -> Tree:
    """An object that keeps whatever else `name` has."""
    return {Expression(f"...{name}"): None} | tree


def statement(call: FunctionCall) -> list[str]:
    return f"{_value(call)};".split("\n")


def _value(value: object) -> str:
    if isinstance(value, FunctionCall):
        return f"{value.function}({', '.join(map(_value, value.arguments))})"
    if isinstance(value, Expression):
        return value.text
    if isinstance(value, dict):
        return _enclosed("{", list(_members(value)), "}")
    if isinstance(value, list):
        return _enclosed("[", [_value(item) for item in value], "]")
    return "undefined" if value is None else json.dumps(value)


def _members(tree: Tree) -> Iterator[str]:
    for key, inner in tree.items():
        if isinstance(key, Expression):
            yield key.text
        else:
            yield f"{key if key.isidentifier() else json.dumps(key)}: {_value(inner)}"


def _enclosed(opening: str, parts: list[str], closing: str) -> str:
    inline = ", ".join(parts)
    if len(inline) <= LINE_WIDTH and "\n" not in inline:
        return f"{opening} {inline} {closing}" if parts and opening == "{" else f"{opening}{inline}{closing}"
    return "\n".join([opening, *indented(line for part in parts for line in f"{part},".split("\n")), closing])
