"""What the name of a partition key suggests about the spread of its values."""

import re
from collections.abc import Collection, Sequence

_FEW_VALUES = {
    *("status", "state", "stage", "phase", "type", "kind", "category", "priority", "severity", "level", "tier"),
    *("date", "day", "month", "year", "country", "region", "locale", "language", "currency", "environment"),
    *("flag", "active", "enabled", "deleted", "archived"),
}


def may_have_few_values(partition_key: Sequence[str], endings: Collection[str] = _FEW_VALUES) -> bool:
    """Whether each of its attributes is named like one that has, at any one time, only a few values."""
    return bool(partition_key) and all(_has_few(attribute, endings) for attribute in partition_key)


def _has_few(attribute: str, endings: Collection[str]) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", attribute)] or [""]
    return words[-1] in endings or words[0] in ("is", "has")
