"""Code as a tree of dicts, which each language then lays out. A value of None stands for something to remove."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

COMMENT_WIDTH = 84


class ListItem(NamedTuple):
    """The item of the list `name` whose `key` has this `value`."""

    name: str
    key: str
    value: str


@dataclass(frozen=True)
class Expression:
    """Code that is written as it is, and not quoted."""

    text: str


Path = tuple[str | ListItem, ...]
Field = tuple[Path, object]
Tree = dict[Any, Any]


class Declaration(NamedTuple):
    """A new resource, whole, or what changes in one that exists. `about` tells the reader which one is meant."""

    type: str
    name: str
    about: str
    tree: Tree
    is_new: bool = False

    @property
    def heading(self) -> str:
        return f"Add {self.about}." if self.is_new else f"In {self.about}, change these and keep the rest."


def tree_of(fields: Iterable[Field]) -> Tree:
    """Paths that begin alike share a branch, so no key is repeated. The last value of a path wins."""
    tree: Tree = {}
    for path, value in fields:
        branch = tree
        for step in path[:-1]:
            branch = branch.setdefault(step, {})
        branch[path[-1]] = value
    return tree


def path_of(dotted: str) -> Path:
    return tuple(dotted.split("."))


def indented(lines: Iterable[str], by: str = "  ") -> Iterator[str]:
    return (f"{by}{line}" for line in lines)


def comment(*sentences: str, mark: str = "#") -> list[str]:
    """Each distinct one begins a line. A line break in a name cannot end the comment."""
    wrapper = textwrap.TextWrapper(COMMENT_WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"{mark} {line}" for text in dict.fromkeys(sentences) for line in wrapper.wrap(" ".join(text.split()))]


def paragraphs(parts: Iterable[list[str]]) -> list[str]:
    return [line for part in parts if part for line in ("", *part)][1:]
