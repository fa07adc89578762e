"""The values that a plan marks as sensitive, and holds in clear all the same."""

import re
from collections.abc import Iterator

from ddbdiag.iac.terraform.attributes import ATTRIBUTES, TIMING
from ddbdiag.iac.terraform.resource_change import ResourceChange

_SETTINGS = {
    *TIMING,
    *(
        pattern.rpartition(".")[2].format(operation)
        for attributes in ATTRIBUTES.values()
        for pattern in attributes.values()
        for operation in ("read", "write")
    ),
}
_NAMES = {"name", "table_name", "index_name", "hash_key", "attribute_name", "region", "region_name"}
_HOLD_NAMES = {"resource_id", "global_table_arn"}
_NEVER_READ = {"tags", "tags_all"}


def has_sensitive_setting(resource: ResourceChange) -> bool:
    return any(name in _SETTINGS for name, _ in _marked(resource))


def secret_names(resource: ResourceChange) -> Iterator[str]:
    for name, value in _marked(resource):
        if isinstance(value, str) and name in _NAMES:
            yield value
        elif isinstance(value, str) and name in _HOLD_NAMES:
            yield from re.findall(r"(?:table|/index)/([^/]+)", value)


def _marked(resource: ResourceChange) -> Iterator[tuple[str, object]]:
    """Each marked value with its attribute's name. A mark on a block covers all that is in it."""
    pending = [("", values, marks) for values, marks in resource.sensitive_marks]
    while pending:
        name, value, mark = pending.pop()
        if not mark or name in _NEVER_READ:
            continue
        if isinstance(value, dict | list):
            pending += _inside(name, value, mark)
        elif mark is True and value not in (None, ""):
            yield name, value


def _inside(name: str, block: dict[str, object] | list[object], mark: object) -> list[tuple[str, object, object]]:
    marks = mark if isinstance(mark, dict) else dict(enumerate(mark)) if isinstance(mark, list) else {}
    items = block.items() if isinstance(block, dict) else enumerate(block)
    return [(key if isinstance(key, str) else name, item, mark is True or marks.get(key)) for key, item in items]
