"""What can be wrong with a rule, in words that name its key."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain

from jinja2 import TemplateError, nodes

from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.engine.rule import FALLBACK, Rule, RuleKind
from ddbdiag.engine.sandbox import Compiled, compile_condition, compile_prose
from ddbdiag.errors import suggestion
from ddbdiag.signals import incident, risk
from ddbdiag.signals.catalogue import Catalogue, Scalar, SignalValues
from ddbdiag.words import listed, shortened

# Those of the kinds that every job judges by. A job above this layer adds its own.
SIGNALS: dict[RuleKind, Catalogue] = {
    "cause": incident.signal,
    "factor": incident.signal,
    "risk": risk.signal,
}


def problems(rule_id: str, rule: Rule, signals: Catalogue, remedies: Collection[str]) -> Iterator[str]:
    """What keeps a rule from being used."""
    yield from _shape_faults(rule_id, rule)
    yield from _signal_faults(rule, signals)
    yield from _type_faults(rule_id, rule, signals)
    for name in rule.remedies:
        if name not in remedies and name not in rule.advice:
            hint = suggestion(name, [*remedies, *rule.advice])
            yield f"`remedies` lists the unknown remedy {shortened(name)!r}.{hint}"


def _shape_faults(rule_id: str, rule: Rule) -> Iterator[str]:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", rule_id):
        yield "the file's name is the rule's id, so use only letters, digits and hyphens in it."
    if rule_id == FALLBACK and (rule.when or rule.kind != "cause"):
        yield f"`when`: {FALLBACK} is the cause for when no other fits, so it takes no conditions."
    if rule_id != FALLBACK and not rule.when:
        yield "`when` is empty, so the rule would match everything."
    if rule.why_not and len(rule.why_not) != len(rule.when):
        yield "`why_not` needs one sentence for each condition in `when`, in the same order."


def _signal_faults(rule: Rule, signals: Catalogue) -> Iterator[str]:
    valid = [*signals, *rule.thresholds]
    for name in rule.thresholds.keys() & signals.keys():
        yield f"`thresholds.{name}` has the name of a signal. Rename it."
    for key, text, compiled in _compiled(rule):
        if isinstance(compiled, TemplateError):
            yield f"`{key}` cannot be read: {shortened(str(compiled), 200)} in {shortened(text)!r}."
        else:
            for name in sorted(set(compiled.names) - set(valid)):
                yield f"`{key}` uses the unknown signal {shortened(name)!r}.{suggestion(name, valid)}"
    for name in (name for example in rule.examples for name in example.signals if name not in signals):
        yield f"`examples` gives the unknown signal {shortened(name)!r}.{suggestion(name, signals)}"


def mistakes(rule_id: str, rule: Rule, signals: Catalogue) -> Iterator[str]:
    """What shows that a usable rule does not do what its author meant."""
    for key, name, value in _text_values(rule):
        if (choices := signals[name].choices if name in signals else ()) and value not in choices:
            hint = suggestion(value, choices) or f" It is {listed(choices, 'or')}."
            yield f"`{key}`: the signal {name} is never {shortened(value)!r}.{hint}"
    if rule.when and {example.matches for example in rule.examples} != {True, False}:
        yield "`examples` needs one that matches and one near miss."
    for example in rule.examples:
        evaluation = _evaluation(rule_id, rule, signals, example.signals)
        check = evaluation.check()
        if check.outcome != ("matched" if example.matches else "ruled-out"):
            yield f"the example {example.name!r} came out as {check.outcome}. {evaluation.deciding_figures()}"


def _compiled(rule: Rule) -> Iterator[tuple[str, str, Compiled | TemplateError]]:
    for compiler, sources in ((compile_condition, rule.conditions()), (compile_prose, rule.prose())):
        for key, text in ((key, text) for key, texts in sources.items() for text in texts):
            try:
                yield key, text, compiler(text)
            except TemplateError as error:
                yield key, text, error


def _text_values(rule: Rule) -> Iterator[tuple[str, str, str]]:
    """The key, the signal and the text, wherever a signal is given a text or compared with one."""
    for example in rule.examples:
        yield from (("examples", name, value) for name, value in example.signals.items() if isinstance(value, str))
    for key, _, compiled in _compiled(rule):
        for comparison in compiled.tree.find_all(nodes.Compare) if isinstance(compiled, Compiled) else ():
            for signal, constant in _compared(comparison):
                if isinstance(signal, nodes.Name) and isinstance(constant, nodes.Const):
                    yield key, signal.name, str(constant.value)


def _compared(comparison: nodes.Compare) -> list[tuple[nodes.Expr, nodes.Expr]]:
    operator, other = comparison.ops[0].op, comparison.ops[0].expr
    if operator in ("eq", "ne"):
        return [(comparison.expr, other), (other, comparison.expr)]
    return [(comparison.expr, item) for item in other.items] if isinstance(other, nodes.List | nodes.Tuple) else []


def _type_faults(rule_id: str, rule: Rule, signals: Catalogue) -> Iterator[str]:
    """Run every expression and template on values of the right types, with each yes/no both ways."""
    for answer in (True, False):
        samples: dict[str, Scalar] = {"yes/no": answer, "text": "text"}
        values = {name: samples.get(signal.unit, 2.0) for name, signal in signals.items()}
        evaluation = _evaluation(rule_id, rule, signals, values)
        with suppress(TemplateError):  # what does not compile has been reported already
            for condition in chain(*rule.conditions().values()):
                evaluation.holds(condition)
            for template in chain(*rule.prose().values()):
                evaluation.say(template)
        yield from sorted(evaluation.faults)
        if evaluation.faults:
            return


def _evaluation(rule_id: str, rule: Rule, catalogue: Catalogue, values: dict[str, Scalar]) -> RuleEvaluation:
    signals = SignalValues(catalogue, None)
    signals.update(dict.fromkeys(catalogue) | values)
    return RuleEvaluation(rule_id, rule, signals, set())
