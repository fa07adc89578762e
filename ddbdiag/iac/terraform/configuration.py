"""What only the plan's copy of the code can tell: a resource's provider, and what an unknown value comes from."""

import re
from collections.abc import Iterator
from functools import cached_property

from msgspec import Raw, Struct, field

from ddbdiag.config import REGION
from ddbdiag.iac.attribute import Attribute
from ddbdiag.iac.terraform.document import NULL, decoded

_INSTANCE_KEY = re.compile(r'\[(?:"(?:[^"\\]|\\.)*"|[^\]"]*)\]')
_MODULE_PATH = re.compile(r"(?:module\.[^.]+\.)*")


class _Declared(Struct):
    """A resource, a provider or an output."""

    address: str = ""
    provider_config_key: str = ""
    expressions: Raw = NULL
    expression: Raw = NULL
    for_each_expression: Raw = NULL


class _Module(Struct):
    resources: list[_Declared] = []
    outputs: dict[str, _Declared] = {}
    module_calls: dict[str, "_ModuleCall"] = {}


class _ModuleCall(_Declared):
    module: _Module = field(default_factory=_Module)


class _Root(Struct):
    provider_config: dict[str, _Declared] = {}
    root_module: _Module = field(default_factory=_Module)


def declaration_of(address: str) -> str:
    """The address without the keys of `count` and `for_each`."""
    return _INSTANCE_KEY.sub("", address)


def instance_keys(address: str) -> tuple[str, ...]:
    return tuple(_INSTANCE_KEY.findall(address))


def within_module(address: str) -> str:
    """The resource as its own module's code names it."""
    return _MODULE_PATH.sub("", declaration_of(address), count=1)


class PlanConfiguration:
    """It is decoded on first use, since most plans never need it."""

    def __init__(self, raw: Raw) -> None:
        self._raw = raw

    def provider_of(self, address: str) -> str:
        return self._declared.get(declaration_of(address), _Declared()).provider_config_key

    def region_of(self, provider: str) -> str | None:
        expressions = self._root.provider_config.get(provider, _Declared()).expressions
        return Attribute(decoded(expressions))["region.constant_value"].known_text(REGION.pattern)

    def sources(self, address: str, attribute: str) -> set[str]:
        """The declarations that an attribute refers to, through variables and outputs. A plan leaves out `locals`."""
        own = declaration_of(address)
        pending, seen = list(self._referred(own, attribute)), set[str]()
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += self._behind(name)
        return {name for name in seen if not within_module(name).startswith(("var.", "output."))}

    def _behind(self, name: str) -> Iterator[str]:
        module, (kind, _, rest) = name.removesuffix(within_module(name)), within_module(name).partition(".")
        if kind == "var" and module:
            yield from self._referred(module.removesuffix("."), rest)
        elif kind == "output" and name in self._declared:
            yield from _names(module, Attribute(decoded(self._declared[name].expression)))

    def _referred(self, declaration: str, attribute: str) -> Iterator[str]:
        declared = self._declared.get(declaration, _Declared())
        module = "".join(f"{part}." for part in declaration.split(".")[:-2])
        for name in _names(module, Attribute(decoded(declared.expressions))[attribute]):
            if name.startswith(f"{module}each."):
                yield from _names(module, Attribute(decoded(declared.for_each_expression)))
            else:
                yield name

    @cached_property
    def _root(self) -> _Root:
        return decoded(self._raw, _Root | None) or _Root()

    @cached_property
    def _declared(self) -> dict[str, _Declared]:
        declared: dict[str, _Declared] = {}
        modules = [("", self._root.root_module)]
        for path, module in modules:
            declared |= {path + resource.address: resource for resource in module.resources}
            declared |= {f"{path}output.{name}": output for name, output in module.outputs.items()}
            for name, call in module.module_calls.items():
                declared[f"{path}module.{name}"] = call
                modules.append((f"{path}module.{name}.", call.module))
        return declared


def _names(module: str, expression: Attribute) -> Iterator[str]:
    for reference in expression["references"].blocks:
        match declaration_of(reference.known_text() or "").split("."):
            case ["module", call, output, *_]:
                yield f"{module}module.{call}.output.{output}"
            case [kind, name, *_] if kind not in ("module", "count"):
                yield f"{module}{kind}.{name}"
