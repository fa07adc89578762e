"""Code as a tree of dicts, which each language then lays out. A value of None stands for something to remove."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple


class Item(NamedTuple):
    """The item of the list `name` whose `key` has this `value`."""

    name: str
    key: str
    value: str


@dataclass(frozen=True)
class Expression:
    """Code that is written as it is, and not quoted."""

    text: str


Path = tuple[str | Item, ...]
Tree = dict[Any, Any]


def tree_of(fields: Iterable[tuple[Path, object]]) -> Tree:
    """Paths that begin alike share a branch, so no key is repeated. The last value of a path wins."""
    tree: Tree = {}
    for path, value in fields:
        branch = tree
        for step in path[:-1]:
            if not isinstance(branch.get(step), dict):
                branch[step] = {}
            branch = branch[step]
        branch[path[-1]] = value
    return tree


def indented(lines: Iterable[str], by: str = "  ") -> Iterator[str]:
    return (f"{by}{line}" if line else line for line in lines)


def one_line(text: str) -> str:
    """A name with a line break in it would end the comment that holds it."""
    return " ".join(text.split())
