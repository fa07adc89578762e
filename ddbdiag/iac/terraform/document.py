"""The output of `terraform show -json`, checked and decoded only as far as it is needed.

A plan holds secrets in clear. No message here quotes it, and none passes on a parser's words, which might.
"""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ddbdiag.errors import CannotRun

NULL = Raw(b"null")

_SHOW = "Run `terraform plan -out=tfplan`, then `terraform show -json tfplan > plan.json`."
_ZIP = b"PK\x03\x04"
_LOG_LINE = re.compile(rb'\s*\{[^\n]{0,2000}"@(?:level|message)"')


class RawChange(Struct):
    actions: list[str]
    before: Raw = NULL
    after: Raw = NULL
    after_unknown: Raw = NULL
    before_sensitive: Raw = NULL
    after_sensitive: Raw = NULL
    replace_paths: Raw = NULL


class RawResource(Struct):
    address: str
    type: str
    change: RawChange
    mode: str = "managed"


class _Deferred(Struct):
    resource_change: RawResource


class PlanDocument(Struct):
    """`values` and `lineage` are those of a state, which is recognised only to be refused."""

    format_version: str = ""
    resource_changes: list[RawResource] | None = None
    deferred_changes: list[_Deferred] | None = None
    planned_values: Raw = NULL
    configuration: Raw = NULL
    errored: bool | None = None
    values: Raw = NULL
    lineage: Raw = NULL


def decoded(part: Raw, shape: Any = Any) -> Any:
    """A part of the plan that `load` left as it was."""
    try:
        return msgspec.json.decode(part, type=shape)
    except (ValueError, RecursionError):
        raise CannotRun(f"A part of the plan is not as Terraform writes it. {_SHOW}") from None


def load(content: bytes, label: str) -> PlanDocument:
    if content.startswith(_ZIP):
        raise CannotRun(f"{label} is a binary plan. Convert it with `terraform show -json tfplan > plan.json`.")
    try:
        document = msgspec.json.decode(content, type=PlanDocument)
    except (ValueError, RecursionError):
        document = None
    if _LOG_LINE.match(content) and not (document and document.format_version):
        raise CannotRun(f"{label} is the log that `terraform plan -json` prints, which has no values. {_SHOW}")
    if not document:
        fault = "is not one whole plan in JSON, or a template" if content.strip() else "is empty"
        raise CannotRun(f"{label} {fault}. {_SHOW}")
    return _checked(document, label)


def _checked(document: PlanDocument, label: str) -> PlanDocument:
    if document.resource_changes is None and document.planned_values == NULL and document.errored is None:
        is_state = document.values != NULL or document.lineage != NULL or document.format_version
        fault = "is a state, and not a plan" if is_state else "is not a plan or a template"
        raise CannotRun(f"{label} {fault}. {_SHOW}")
    if document.format_version.partition(".")[0] not in ("", "0", "1"):
        raise CannotRun(f"{label} has a newer format than version 1, which is what this ddbdiag reads.")
    return document
