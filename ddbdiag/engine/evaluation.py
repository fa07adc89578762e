"""Evaluating one rule, with three outcomes: matched, ruled out, or cannot tell."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from jinja2 import UndefinedError

from ddbdiag import words
from ddbdiag.engine.rule import Rule
from ddbdiag.engine.sandbox import Compiled, compile_condition, compile_prose
from ddbdiag.model.finding import Check, CheckOutcome, Condition
from ddbdiag.signals.catalogue import Scalar, SignalValues
from ddbdiag.words import capitalised


@lru_cache(maxsize=4096, typed=True)
def _result(run: Callable[..., object], names: tuple[str, ...], kind: type, *values: Scalar | None) -> Any:
    """None where it needs a signal that is not known. Most conditions see the same few values in every incident."""
    try:
        return kind(run({name: value for name, value in zip(names, values, strict=True) if value is not None}))
    except (UndefinedError, ZeroDivisionError):
        return None


@dataclass(eq=False)
class RuleEvaluation:
    """One rule held against one set of signals. It adds to `faults` what in the rule cannot be evaluated."""

    id: str
    rule: Rule
    signals: SignalValues
    faults: set[str]

    @cached_property
    def results(self) -> list[bool | None]:
        return [self.holds(condition) for condition in self.rule.when]

    @cached_property
    def matched(self) -> bool:
        return self.all_hold(self.rule.when)

    @property
    def cannot_tell(self) -> bool:
        return None in self.results and False not in self.results

    def holds(self, condition: str) -> bool | None:
        held: bool | None = self._run(compile_condition, condition, bool)
        return held

    def all_hold(self, conditions: Iterable[str]) -> bool:
        return all(map(self.holds, conditions))

    def amount(self, expression: str) -> float | None:
        return self._run(compile_condition, expression, float) if expression else None

    def say(self, *choices: str) -> str:
        """The first of the templates whose signals are all known, as a sentence; empty if there is none."""
        texts = (self._run(compile_prose, choice, str) for choice in choices)
        text = " ".join(next(filter(None, texts), "").split())
        return capitalised(text)

    def check(self) -> Check:
        conditions = [
            Condition(text, holds, self._seen(text)) for text, holds in zip(self.rule.when, self.results, strict=True)
        ]
        reasons = (why for why, holds in zip(self.rule.why_not, self.results, strict=False) if holds is False)
        summary = self.what_is_missing() if self.cannot_tell else self.say(*reasons) or self.deciding_figures()
        outcome: CheckOutcome = "cannot-tell" if self.cannot_tell else "matched" if self.matched else "ruled-out"
        return Check(self.id, self.rule.title, outcome, summary, conditions, noun=self.rule.noun)

    def what_is_missing(self) -> str:
        unknown = [name for name in self._deciding_signals() if self.signals[name] is None]
        labels = [words.uncapitalised(self.signals.catalogue[name].label) for name in unknown[:2]]
        return (
            f"The data does not show {words.listed(labels, 'or') or 'enough'}. {self.say(self.rule.to_confirm)}".strip()
        )

    def deciding_figures(self) -> str:
        signals = {name: self.signals.catalogue[name] for name in self._deciding_signals()}
        return " ".join(f"{signal.label}: {signal.show(self.signals[name])}." for name, signal in signals.items())

    def _deciding_signals(self) -> list[str]:
        """Those of the first condition that failed, or else of all that are open, or else of all."""
        failed, still_open = (
            [text for text, holds in zip(self.rule.when, self.results, strict=True) if holds is result]
            for result in (False, None)
        )
        names = (name for text in failed[:1] or still_open or self.rule.when for name in compile_condition(text).names)
        return [name for name in dict.fromkeys(names) if name not in self.rule.thresholds]

    def _value(self, name: str) -> Scalar | None:
        if name in self.rule.thresholds:
            return self.rule.thresholds[name].value
        return self.signals[name] if name in self.signals.catalogue else None

    def _seen(self, condition: str) -> str:
        def show(value: Scalar | None) -> str:
            if isinstance(value, float):
                return words.number(value) if value >= 10 else f"{value:.3g}"
            return "not known" if value is None else str(value).lower() if isinstance(value, bool) else value

        return ", ".join(f"{name} = {show(self._value(name))}" for name in compile_condition(condition).names)

    def _run(self, compiler: Callable[[str], Compiled], text: str, kind: type) -> Any:
        compiled = compiler(text)
        values = [self._value(name) for name in compiled.names]
        try:
            return _result(compiled.run, compiled.names, kind, *values)
        except Exception as error:
            # One faulty rule must not cost the whole diagnosis.
            self.faults.add(f"The rule {self.id} fails on {words.shortened(' '.join(text.split()))!r}: {error}")
            return None
