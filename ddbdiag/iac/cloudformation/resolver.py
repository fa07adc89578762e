"""A template's values. pycfmodel works out each function, but only once all of its arguments are known.

Given a whole template, it would take an unknown condition for false, and an unknown value for text.
"""

import json
import re
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

from ddbdiag.iac.attribute import Unresolved
from ddbdiag.iac.cloudformation.template import Template

NOT_DEPLOYED = "\0"  # stands for the physical id of a resource that the deploy creates
MAX_TEXT_LENGTH = 4096  # of a parameter; nested joins could otherwise double without end

_OF_PYCFMODEL = {f"Fn::{name}" for name in ("And", "Or", "Not", "Join", "Select", "Split")}
_VARIABLE = re.compile(r"\$\{([^!}][^}]*)\}")
_NO_VALUE = "AWS::NoValue"


def unresolved_in(value: object) -> Iterator[Unresolved]:
    if isinstance(value, Unresolved):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from unresolved_in(item)


def holds_secret(value: object) -> bool:
    return any(part.is_secret for part in unresolved_in(value))


def _unresolved(*call: object) -> Unresolved:
    return Unresolved(
        sha256(json.dumps(call, sort_keys=True, default=repr).encode()).hexdigest(), holds_secret([*call])
    )


class Resolver:
    """`references` are what Ref gives: parameters, pseudo parameters and physical ids. `used` were asked for."""

    def __init__(self, template: Template, references: Mapping[str, object]) -> None:
        self.template, self.used = template, set[str]()
        self._references, self._conditions = references, dict[str, object]()
        self._attributes: dict[tuple[str, str], Unresolved] = {}

    def resolve(self, value: Any) -> Any:
        if isinstance(value, list):
            return [item for item in map(self.resolve, value) if item != _NO_VALUE]
        if not isinstance(value, dict):
            return _unresolved(value) if "{{resolve:" in str(value) else value
        name = next(iter(value), "")
        if "Fn::Transform" in value or (len(value) == 1 and (name in ("Ref", "Condition") or name.startswith("Fn::"))):
            try:
                return self._call(name, value[name])
            except (ValueError, TypeError, LookupError, AttributeError, RecursionError):  # a malformed call
                return _unresolved(value)
        return {key: found for key, item in value.items() if (found := self.resolve(item)) != _NO_VALUE}

    def condition(self, name: str) -> object:
        """It is "true", "false" or unresolved."""
        if name not in self._conditions:
            self._conditions[name] = _unresolved(name)  # which it stays, if it is not declared or needs itself
            if (found := self.resolve(self.template.conditions.get(name))) is not None:
                self._conditions[name] = found if found in ("true", "false") else _unresolved(found)
        return self._conditions[name]

    def _call(self, name: str, arguments: Any) -> object:
        match name, arguments:
            case "Ref", str():
                self.used.add(arguments)
                return self._reference(arguments)
            case "Condition", str():
                return self.condition(arguments)
            case "Fn::If", [condition, if_true, if_false]:
                holds = self.condition(condition)
                if isinstance(holds, Unresolved):
                    return _unresolved(holds, self.resolve(if_true), self.resolve(if_false))
                return self.resolve(if_true if holds == "true" else if_false)
            case "Fn::GetAtt", _:
                resource, attribute = arguments.split(".", 1) if isinstance(arguments, str) else self.resolve(arguments)
                return self._attribute(resource, attribute)
            case "Fn::Sub", _:
                return self._substitute(*([arguments, {}] if isinstance(arguments, str) else arguments))
        return self._evaluate(name, self.resolve(arguments))

    def _reference(self, name: str) -> object:
        if name in self.template.sources:
            return self._attribute(name, "Id")
        if name == _NO_VALUE or name in self._references:
            return self._references.get(name, name)
        return NOT_DEPLOYED if name in self.template.resources else _unresolved(name)

    def _attribute(self, resource: str, attribute: str) -> Unresolved:
        """An id changes with the name of its resource. Any other attribute may change with any of its properties."""
        if (resource, attribute) not in self._attributes:
            self._attributes[resource, attribute] = _unresolved(resource, attribute)  # in case it needs itself
            own = self.template.resources.get(resource)
            properties = own.properties if own else self.template.sources.get(resource, {})
            if attribute.endswith(("Arn", "Id")):
                properties = {name: value for name, value in properties.items() if name.endswith("Name")}
            self._attributes[resource, attribute] = _unresolved(resource, attribute, self.resolve(properties))
        return self._attributes[resource, attribute]

    def _substitute(self, text: str, own: dict[str, Any]) -> object:
        """As a join, since pycfmodel's Sub leaves a variable that it does not know in the text."""
        parts: list[Any] = _VARIABLE.split(text)
        parts[1::2] = (own.get(name, {"Fn::GetAtt" if "." in name else "Ref": name}) for name in parts[1::2])
        return self._evaluate("Fn::Join", ["", self.resolve(parts)])

    def _evaluate(self, name: str, arguments: Any) -> object:
        if name not in ("Fn::Equals", "Fn::FindInMap", *_OF_PYCFMODEL) or any(unresolved_in(arguments)):
            return _unresolved(name, arguments)
        if name == "Fn::Equals":  # in this and in a mapping, pycfmodel would take "True" for "true"
            return str(arguments[0] == arguments[1]).lower()
        if name == "Fn::FindInMap":
            mapping, first, second, *default = arguments
            row = self.template.mappings[mapping].get(first, {})
            return self.resolve(row[second]) if second in row else default[0]["DefaultValue"]
        from pycfmodel import resolver  # type: ignore[import-untyped]  # it takes a third of a second

        resolver.logger.disabled = True  # it would print values
        found = resolver.resolve({name: arguments}, {}, {}, {})
        if found == [] or len(str(found)) > MAX_TEXT_LENGTH:
            return _unresolved(name, arguments)
        return str(found).lower() if isinstance(found, bool) else self.resolve(found)
