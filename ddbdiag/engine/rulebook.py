"""The built-in rules and the user's, with the config file's thresholds applied."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import chain

from jinja2 import TemplateError, meta

from ddbdiag import toml_file
from ddbdiag.config import Config
from ddbdiag.engine.evaluation import SANDBOX, RuleEvaluation, compile_condition, compile_prose
from ddbdiag.engine.rule import Rule, RuleKind
from ddbdiag.errors import BadUsage, suggestion
from ddbdiag.files import user_path
from ddbdiag.signals import incident, risk
from ddbdiag.signals.catalogue import Catalogue, Scalar, SignalValues
from ddbdiag.toml_file import pick

BUILT_IN = files("ddbdiag") / "rules"
FALLBACK = "unexplained"
SIGNALS: dict[RuleKind, Catalogue] = {
    "cause": incident.signal,
    "factor": incident.signal,
    "risk": risk.signal,
}


class Rulebook(dict[str, Rule]):
    """Rules by id, in the order in which they are tried: by kind, then the lowest `priority` first."""

    @cached_property
    def faults(self) -> set[str]:
        """What went wrong in its rules while they were tried."""
        return set()

    def evaluations(self, kind: RuleKind, signals: SignalValues) -> list[RuleEvaluation]:
        return [
            RuleEvaluation(rule_id, rule, signals, self.faults) for rule_id, rule in self.items() if rule.kind == kind
        ]


def load(config: Config, remedies: Collection[str], config_name: str = "config") -> Rulebook:
    """`remedies` are the names that a rule may list besides its own advice."""
    # The built-in rules are checked by the tests, which spares every run the compiling of rules that it never needs.
    book = {rule_id: toml_file.load(path, Rule) for rule_id, path in rule_files(BUILT_IN).items()}
    for rule_id, path in rule_files(user_path(config.rules)).items() if config.rules else ():
        book[rule_id] = toml_file.load(path, Rule)
        if found := next(problems(rule_id, book[rule_id], remedies), None):
            raise BadUsage(f"{path}: {found}")
    try:
        _apply(config, book)
    except ValueError as error:
        raise BadUsage(f"{config_name}: {error}") from error
    return Rulebook(sorted(book.items(), key=lambda it: (it[1].kind, it[0] == FALLBACK, it[1].priority, it[0])))


def rule_files(folder: Traversable) -> dict[str, Traversable]:
    try:
        paths = [path for path in folder.iterdir() if path.name.lower().endswith(".toml") and path.name[0] != "."]
    except OSError as error:
        raise BadUsage(f"Cannot read the rules folder {folder}: {error.strerror}.") from error
    if not paths:
        raise BadUsage(f"The rules folder {folder} holds no .toml file.")
    return {path.name.lower().removesuffix(".toml"): path for path in sorted(paths, key=str)}


def _apply(config: Config, book: dict[str, Rule]) -> None:
    for rule_id, values in config.thresholds.items():
        thresholds = book[pick(rule_id, book, "rule", "thresholds")].thresholds
        for name, value in values.items():
            thresholds[pick(name, thresholds, "threshold", f"thresholds.{rule_id}")].value = value
    for rule_id in {pick(typed, book, "rule", "disabled_rules") for typed in config.disabled_rules}:
        if rule_id == FALLBACK:
            raise ValueError(f"`disabled_rules` holds {FALLBACK}, which is needed for when no other cause fits.")
        del book[rule_id]


def problems(rule_id: str, rule: Rule, remedies: Collection[str]) -> Iterator[str]:
    """What is wrong with a rule, each naming its key."""
    signals = SIGNALS[rule.kind]
    valid = [*signals, *rule.thresholds]
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", rule_id):
        yield "the file's name is the rule's id, so use only letters, digits and hyphens in it."
    if rule_id == FALLBACK and (rule.when or rule.kind != "cause"):
        yield f"`when`: {FALLBACK} is the cause for when no other fits, so it takes no conditions."
    if rule_id != FALLBACK and not rule.when:
        yield "`when` is empty, so the rule would match everything."
    for name in rule.thresholds.keys() & signals.keys():
        yield f"`thresholds.{name}` has the name of a signal. Rename it."
    for compiler, sources in ((compile_condition, rule.conditions()), (compile_prose, rule.prose())):
        for key, text in ((key, text) for key, texts in sources.items() for text in texts):
            try:
                compiler(text)
                tree = SANDBOX.parse(f"{{{{ {text} }}}}" if compiler is compile_condition else text)
                for name in sorted(meta.find_undeclared_variables(tree) - set(valid)):
                    yield f"`{key}` uses the unknown signal {name!r}.{suggestion(name, valid)}"
            except TemplateError as error:
                yield f"`{key}` cannot be read: {error} in {text!r}."
    yield from _type_faults(rule_id, rule)
    for name in rule.remedies:
        if name not in remedies and name not in rule.advice:
            yield f"`remedies` lists the unknown remedy {name!r}.{suggestion(name, [*remedies, *rule.advice])}"
    for name in (name for example in rule.examples for name in example.signals if name not in signals):
        yield f"`examples` gives the unknown signal {name!r}.{suggestion(name, signals)}"


def failed_examples(rule_id: str, rule: Rule) -> Iterator[str]:
    if rule.when and {example.matches for example in rule.examples} != {True, False}:
        yield "`examples` needs one that matches and one near miss."
    for example in rule.examples:
        check = _evaluation(rule_id, rule, example.signals).check()
        if check.outcome != ("matched" if example.matches else "ruled-out"):
            yield f"the example {example.name!r} came out as {check.outcome}. {check.summary}"


def _type_faults(rule_id: str, rule: Rule) -> Iterator[str]:
    """Run every expression and template on values of the right types, with each yes/no both ways."""
    for answer in (True, False):
        samples: dict[str, Scalar] = {"yes/no": answer, "text": "text"}
        evaluation = _evaluation(
            rule_id, rule, {name: samples.get(it.unit, 2.0) for name, it in SIGNALS[rule.kind].items()}
        )
        with suppress(TemplateError):  # what does not compile has been reported already
            for condition in chain(*rule.conditions().values()):
                evaluation.holds(condition)
            for template in chain(*rule.prose().values()):
                evaluation.say(template)
        yield from sorted(evaluation.faults)
        if evaluation.faults:
            return


def _evaluation(rule_id: str, rule: Rule, values: dict[str, Scalar]) -> RuleEvaluation:
    signals = SignalValues(SIGNALS[rule.kind], None)
    signals.update(dict.fromkeys(SIGNALS[rule.kind]) | values)
    return RuleEvaluation(rule_id, rule, signals, set())
