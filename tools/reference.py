"""Writes the parts of the manual that come from the code: the reference, the table of calls and the JSON Schemas."""

import json
import re
from pathlib import Path

import msgspec

from ddbdiag.aws.calls import CALLS
from ddbdiag.config import Config
from ddbdiag.doctor.check import Checkup
from ddbdiag.engine import rulebook
from ddbdiag.model.diagnosis import Audit, Diagnosis
from ddbdiag.model.review import Review
from ddbdiag.plan.signals import ALL_SIGNALS
from ddbdiag.remedies.names import REMEDY_NAMES
from ddbdiag.signals import settings
from ddbdiag.signals.catalogue import Signal

DOCS = Path(__file__).parents[1] / "docs"


INTRODUCTION = """# Rules and signals

`ddbdiag rules show ID` prints a rule's explanation, conditions, thresholds and remedies.
The first cause that matches wins. `make docs` writes this page from `rules/` and the signals' docstrings."""


def describe_signals(signals: dict[str, Signal]) -> str:
    lines = []
    for name, signal in sorted(signals.items()):
        choices = f" One of {', '.join(f'`{choice}`' for choice in signal.choices)}." if signal.choices else ""
        lines.append(f"- `{name}` ({signal.unit}): {signal.description}{choices}")
    return "\n".join(lines)


def reference() -> str:
    book, shared, parts = rulebook.load(Config(), REMEDY_NAMES), settings.signal, [INTRODUCTION]
    for kind in ALL_SIGNALS:
        rules = (f"- **{rule_id}**: {rule.title}." for rule_id, rule in book.items() if rule.kind == kind)
        parts += [f"## {kind.title()}s", "\n".join(rules)]
    parts += ["## Signals for every rule", describe_signals(shared)]
    for kind, title in (("cause", "causes and factors"), ("risk", "risks"), ("plan", "plans")):
        own = {name: signal for name, signal in ALL_SIGNALS[kind].items() if shared.get(name) is not signal}
        parts += [f"## Signals for {title}", describe_signals(own)]
    parts += ["## Remedies that a rule can list", ", ".join(f"`{name}`" for name in REMEDY_NAMES)]
    return "\n\n".join(parts) + "\n"


def permissions() -> str:
    """The page as it stands, with its first table written anew."""
    rows: dict[tuple[str, bool, str], list[str]] = {}
    for call in CALLS:
        rows.setdefault((call.purpose, call.optional, call.resources), []).append(f"`{call.action}`")
    table = "| Action | Needed to | Optional | Resources |\n|---|---|---|---|\n" + "".join(
        f"| {', '.join(actions)} | {purpose} | {'yes' if optional else 'no'} | {resources} |\n"
        for (purpose, optional, resources), actions in rows.items()
    )
    page = (DOCS / "permissions.md").read_text(encoding="utf-8")
    return re.sub(r"(?m)(^\|.*\n)+", lambda _: table, page, count=1)


def schema(document: type) -> str:
    return (
        json.dumps(
            {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(document), indent=1
        )
        + "\n"
    )


def pages() -> dict[Path, str]:
    return {
        DOCS / "reference.md": reference(),
        DOCS / "permissions.md": permissions(),
        DOCS / "diagnosis.schema.json": schema(Diagnosis),
        DOCS / "audit.schema.json": schema(Audit),
        DOCS / "review.schema.json": schema(Review),
        DOCS / "doctor.schema.json": schema(Checkup),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
