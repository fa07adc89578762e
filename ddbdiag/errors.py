"""Failures that a user can act on. The command line prints each as one line."""

from collections.abc import Iterable
from difflib import get_close_matches


class CannotRun(Exception):
    """Nothing could be done; the message says why and what to do."""

    exit_status = 1


class TooCostly(CannotRun):
    """Even the least that the run must read would pass its spending limit."""


class BadUsage(CannotRun):
    """An option, the config file or a rule is wrong."""

    exit_status = 2


class NoSuchTable(BadUsage):
    """`patterns` are the choices of table that match nothing."""

    def __init__(self, sentences: dict[str, str]) -> None:
        super().__init__(" ".join(sentences.values()))
        self.patterns = set(sentences)


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid names, with a leading space; empty if none is near."""
    by_folded = {name.casefold(): name for name in valid}
    near = get_close_matches(wrong[:255].casefold(), by_folded, cutoff=0.6)
    return f" Did you mean {' or '.join(by_folded[name] for name in near)}?" if near else ""
