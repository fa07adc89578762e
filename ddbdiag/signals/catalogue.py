"""Signals: the named scalars that rules are written over. A signal that cannot be known is None, never NaN."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar

from ddbdiag import words

Scalar = bool | float | str
Unit = Literal["yes/no", "text", "count", "share", "ratio", "minutes", "units/s", "units", "USD/month"]
Function = TypeVar("Function", bound=Callable[..., Scalar | None])


class Signal(NamedTuple):
    compute: Callable[[Any], Scalar | None]
    unit: Unit
    description: str
    choices: tuple[str, ...] = ()  # all the values of a text signal that has only a few

    @property
    def label(self) -> str:
        """The description's first sentence."""
        return self.description.split(". ")[0].rstrip(".")

    def show(self, value: Scalar | None) -> str:
        if value is None:
            return "not known"
        if isinstance(value, bool | str):
            return value if isinstance(value, str) else "yes" if value else "no"
        shown = {"share": words.percent, "minutes": words.duration, "USD/month": words.dollars}.get(self.unit)
        suffix = {"ratio": "×", "units/s": " units/s", "units": " units"}.get(self.unit, "")
        return shown(value) if shown else words.number(value) + suffix


class Catalogue(dict[str, Signal]):
    """Use it as a decorator: the function's name and docstring become the signal's."""

    def __call__(self, unit: Unit, choices: tuple[str, ...] = ()) -> Callable[[Function], Function]:
        def register(compute: Function) -> Function:
            self[compute.__name__] = Signal(compute, unit, " ".join((compute.__doc__ or "").split()), choices)
            return compute

        return register


class SignalValues(dict[str, Scalar | None]):
    """The signals of one phase or one lane's traffic, each computed when it is first asked for."""

    def __init__(self, catalogue: Mapping[str, Signal], facts: object) -> None:
        self.catalogue, self._facts = catalogue, facts

    def __missing__(self, name: str) -> Scalar | None:
        signal = self.catalogue[name]
        value = signal.compute(self._facts)
        if value is not None and signal.unit != "text":
            value = bool(value) if signal.unit == "yes/no" else float(value) if math.isfinite(float(value)) else None
        self[name] = value
        return value
