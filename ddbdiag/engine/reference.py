"""A rule as Markdown, for `ddbdiag rules show`."""

import re

from ddbdiag.engine.rule import Rule


def _line(text: str) -> str:
    return " ".join(text.split())


def _plain(template: str) -> str:
    """Prose with its optional parts left out, and a signal's name where its value would go."""
    text = re.sub(r"\{% if .*?%\}(.*?)(?:\{% else %\}.*?)?\{% endif %\}", r"\1", _line(template))
    return re.sub(r"\{\{\s*(?:'([^']*)'|(\w+)).*?\}\}", lambda found: found[1] or f"*{found[2]}*", text)


def describe_rule(rule_id: str, rule: Rule) -> str:
    lines = [f"### {rule_id}", "", f"**{rule.title}** ({rule.kind}). {_plain(rule.explanation)}", ""]
    lines += [f"- When `{_line(condition)}`" for condition in rule.when] or ["- When no other cause fits"]
    lines += [f"- `{name}` = {own.value:g}: {_line(own.reason)}" for name, own in rule.thresholds.items()]
    lines += [f"- Remedies: {', '.join(rule.remedies)}"] if rule.remedies else []
    lines += [f"- {_plain(rule.avoid)}"] if rule.avoid else []
    return "\n".join(lines)
