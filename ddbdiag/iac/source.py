"""Opening what `--plan` names, and telling which tool wrote it."""

import json
import re
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from os import PathLike
from pathlib import Path

from ddbdiag.errors import BadUsage, CannotRun
from ddbdiag.files import read_at_most
from ddbdiag.iac.cloudformation.assembly import StackUpdate, assembly_at, read_assembly, with_parameters
from ddbdiag.iac.cloudformation.template import is_template, load_template
from ddbdiag.iac.terraform.reading import read_plan
from ddbdiag.model.changes import Plan

MAX_BYTES = 500 * 10**6


def open_plan(
    source: str | PathLike[str] | bytes,
    default_region: str | None = None,
    stack: str | None = None,
    parameters: Mapping[str, object] = {},
) -> Plan | list[StackUpdate]:
    """`source` is the content or a path, of which `-` is standard input. Stacks still need their deployed side."""
    path = None if isinstance(source, bytes) or str(source) == "-" else Path(source)
    label = str(path) if path else "The plan" if isinstance(source, bytes) else "Standard input"
    try:
        if path and (folder := assembly_at(path)):
            return with_parameters(read_assembly(folder, stack), parameters)
        content = _as_utf8(_read(source), label)
        if is_template(content):
            template = load_template(content, label, path)
            return with_parameters([StackUpdate.named(stack, template)], parameters)
        plan = read_plan(content, label, default_region)
    except OSError as error:
        raise CannotRun(f"Cannot read {error.filename or label}: {error.strerror}.") from error
    except MemoryError:
        raise CannotRun(f"{label} is too large for this machine's memory.") from None
    if stack or parameters:
        raise BadUsage(f"--stack and --parameter are for CloudFormation, and {label} is Terraform's.")
    return plan


def _read(source: str | PathLike[str] | bytes) -> bytes:
    if isinstance(source, bytes):
        return source
    if str(source) == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise CannotRun("Nothing is piped in. Run `terraform show -json tfplan | ddbdiag audit --plan -`.")
    with nullcontext(sys.stdin.buffer) if str(source) == "-" else Path(source).open("rb") as file:
        return read_at_most(file, MAX_BYTES + 1)


def _as_utf8(content: bytes, label: str) -> bytes:
    if len(content) > MAX_BYTES:
        raise CannotRun(f"{label} is over {MAX_BYTES // 10**6} MB, the limit for a plan.")
    if (encoding := json.detect_encoding(content)) != "utf-8":
        content = content.decode(encoding, "replace").encode()
    if re.match(rb"(?s)(?=(?:.{0,9999}\n)?service *:)(?:.{0,9999}\n)?provider *:", content):
        packaged = ".serverless/cloudformation-template-update-stack.json"
        raise CannotRun(f"{label} is Serverless Framework's source. Run `serverless package`, and give {packaged}.")
    return content
