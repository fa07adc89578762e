"""The built-in rules and the user's, with the config file's thresholds applied."""

from collections.abc import Collection, Mapping
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from msgspec.structs import replace

from ddbdiag import toml_file
from ddbdiag.config import Config
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.engine.rule import FALLBACK, Rule, RuleKind
from ddbdiag.engine.validation import SIGNALS, problems
from ddbdiag.errors import BadUsage
from ddbdiag.files import user_path
from ddbdiag.signals.catalogue import Catalogue, SignalValues
from ddbdiag.toml_file import pick

BUILT_IN = files("ddbdiag") / "rules"

Rulebook = Mapping[str, Rule]  # by id, in the order in which they are tried: by kind, then the lowest `priority` first


class RuleRunner:
    """A rulebook in use by one run. `faults` is what went wrong in its rules during that run."""

    def __init__(self, rulebook: Rulebook) -> None:
        self._rulebook, self.faults = rulebook, set[str]()

    def evaluate(self, kind: RuleKind, signals: SignalValues) -> list[RuleEvaluation]:
        rules = self._rulebook.items()
        return [RuleEvaluation(rule_id, rule, signals, self.faults) for rule_id, rule in rules if rule.kind == kind]

    @staticmethod
    def signals(kind: RuleKind, facts: object) -> SignalValues:
        return SignalValues(SIGNALS[kind], facts)


@cache
def _built_in() -> Rulebook:
    """The tests check these, which spares every run the compiling of rules that it never needs."""
    return {rule_id: toml_file.load(path, Rule) for rule_id, path in rule_files(BUILT_IN).items()}


def load(
    config: Config,
    remedies: Collection[str],
    config_name: str = "The config",
    signals: Mapping[RuleKind, Catalogue] = SIGNALS,
) -> Rulebook:
    """`remedies` are the names that a rule may list besides its own advice. The kinds in `signals` are checked."""
    book = dict(_built_in())
    for rule_id, path in rule_files(user_path(config.rules)).items() if config.rules else ():
        rule = book[rule_id] = toml_file.load(path, Rule)
        if rule.kind in signals and (found := next(problems(rule_id, rule, signals[rule.kind], remedies), None)):
            raise BadUsage(f"{path}: {found}")
    try:
        _apply(config, book)
    except ValueError as error:
        raise BadUsage(f"{config_name}: {error}") from error
    order = sorted((rule.kind, rule_id == FALLBACK, rule.priority, rule_id) for rule_id, rule in book.items())
    return {rule_id: book[rule_id] for *_, rule_id in order}


def rule_files(folder: Traversable) -> dict[str, Traversable]:
    try:
        paths = [path for path in folder.iterdir() if path.name.lower().endswith(".toml") and path.name[0] != "."]
    except OSError as error:
        raise BadUsage(f"Cannot read the rules folder {folder}: {error.strerror}.") from error
    if not paths:
        raise BadUsage(f"The rules folder {folder} holds no .toml file.")
    return {path.name.lower().removesuffix(".toml"): path for path in sorted(paths, key=str)}


def _apply(config: Config, book: dict[str, Rule]) -> None:
    for typed_id, values in config.thresholds.items():
        rule_id = pick(typed_id, book, "rule", "thresholds")
        thresholds = dict(book[rule_id].thresholds)
        for typed, value in values.items():
            name = pick(typed, thresholds, "threshold", f"thresholds.{typed_id}")
            thresholds[name] = replace(thresholds[name], value=value)
        book[rule_id] = replace(book[rule_id], thresholds=thresholds)
    for rule_id in {pick(typed, book, "rule", "disabled_rules") for typed in config.disabled_rules}:
        if rule_id == FALLBACK:
            raise ValueError(f"`disabled_rules` holds {FALLBACK}, which is needed for when no other cause fits.")
        del book[rule_id]
