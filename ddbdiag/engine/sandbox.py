"""Jinja, kept from files and Python's internals, and from values so large that one rule could stall a run."""

import re
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, NamedTuple

from jinja2 import StrictUndefined, TemplateError, Undefined, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ddbdiag import words

MAX_CHARACTERS = 5_000  # of a template, and of any value that it makes
MAX_SIZE = 1_000  # of a whole number that says how long, how wide, how often or to what power
_HUGE_WIDTH = re.compile(r"[%:][^\d\s]{0,3}(?:\d{4}|\*|\{)|[%:]\S{0,8}\.\d{4}")
_PLAIN_STATEMENTS = (nodes.Output, nodes.If, nodes.Assign, nodes.For)
_TAKE_NO_SIZE = ("default", "d", "format", "int", "float")


class Compiled(NamedTuple):
    """`names` are the signals and thresholds that it uses."""

    run: Callable[..., object]
    names: tuple[str, ...]
    tree: nodes.Template


def _small(value: Any) -> Any:
    if not isinstance(value, Undefined) and len(repr(value)) > MAX_CHARACTERS:
        raise OverflowError(f"a value is over {MAX_CHARACTERS:,} characters long")
    return value


def _check_sizes(*arguments: object) -> None:
    if any(isinstance(argument, int) and abs(argument) > MAX_SIZE for argument in arguments):
        raise OverflowError(f"a length, count or power is over {MAX_SIZE:,}")


def _check_format(template: object) -> None:
    if isinstance(template, str) and _HUGE_WIDTH.search(template):
        raise OverflowError("a format asks for too great a width")


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

    def make_globals(self, _: object) -> dict[str, Any]:
        """A rule has none, and copying Jinja's chain of them is most of the time that a condition takes."""
        return {}

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            _check_format(left)
        elif operator == "**":
            _check_sizes(right)
        elif any(isinstance(side, str | list | tuple) for side in (left, right)):
            _check_sizes(left, right)
        return _small(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if getattr(function, "__name__", "") in ("format", "format_map"):
            _check_format(getattr(function, "__wrapped__", function).__self__)
        else:
            _check_sizes(*arguments, *named.values())
        return _small(super().call(context, function, *arguments, **named))


def _bounded(name: str, built_in: Callable[..., Any]) -> Callable[..., Any]:
    before_arguments = 1 + hasattr(built_in, "jinja_pass_arg")

    @wraps(built_in)
    def bounded(*arguments: Any, **named: Any) -> Any:
        if name == "format":
            _check_format(arguments[0])
        elif name not in _TAKE_NO_SIZE:
            _check_sizes(*arguments[before_arguments:], *named.values())
        return _small(built_in(*arguments, **named))

    return bounded


def _strict(show: Callable[..., str]) -> Callable[..., str]:
    return lambda value, *more: show(value + 0, *more)  # the sum raises for a signal that is missing


_SANDBOX = _Sandbox(undefined=StrictUndefined, optimized=False)
_SANDBOX.filters = {name: _bounded(name, built_in) for name, built_in in _SANDBOX.filters.items()}
_SANDBOX.filters["_small"] = _small
for _show in (words.number, words.percent, words.duration, words.dollars, words.counted):
    _SANDBOX.filters[_show.__name__] = _strict(_show)


@cache
def compile_condition(text: str) -> Compiled:
    return _compiled(f"{{{{ {text} }}}}", lambda _: _SANDBOX.compile_expression(text, undefined_to_none=False))


@cache
def compile_prose(text: str) -> Compiled:
    if "{" not in text:
        return Compiled(lambda _: text, (), nodes.Template([]))
    return _compiled(text, _renderer)


def _renderer(tree: nodes.Template) -> Callable[..., object]:
    for assignment in tree.find_all(nodes.Assign):  # or each could double the last
        assignment.node = nodes.Filter(assignment.node, "_small", [], [], None, None, lineno=assignment.lineno)
    template = _SANDBOX.from_string(tree)
    return lambda values: _small(template.render(values))


def _compiled(source: str, build: Callable[[nodes.Template], Callable[..., object]]) -> Compiled:
    """Raises TemplateError for all that cannot be compiled."""
    if len(source) > MAX_CHARACTERS:
        raise TemplateError(f"it is over {MAX_CHARACTERS:,} characters long")
    try:
        tree = _SANDBOX.parse(source)
        loops = list(tree.find_all(nodes.For))
        plain = all(isinstance(statement, _PLAIN_STATEMENTS) for statement in tree.find_all(nodes.Stmt))
        if not plain or any(loop.recursive or loop.find(nodes.For) for loop in loops):
            raise TemplateError("a rule may use if, set and for, but no other tag and no loop within a loop")
        names = list(tree.find_all(nodes.Name))
        own = {name.name for name in names if name.ctx == "store"} | ({"loop"} if loops else set())
        return Compiled(build(tree), tuple(dict.fromkeys(name.name for name in names if name.name not in own)), tree)
    except (RecursionError, SyntaxError, MemoryError):
        raise TemplateError("it is nested too deeply") from None
    except ValueError:
        raise TemplateError("a number in it is too long") from None
