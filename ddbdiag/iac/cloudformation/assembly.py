"""The stacks that a deploy would update: one that is named, or those of a CDK cloud assembly and its stages."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ddbdiag.config import REGION
from ddbdiag.errors import BadUsage, CannotRun, suggestion
from ddbdiag.iac.cloudformation.template import Template, load_template

MANIFEST = "manifest.json"

_STACK = re.compile(
    rf"(?:arn:[a-z-]+:cloudformation:({REGION.pattern}):(?P<account>\d{{12}}):stack/)?(?P<name>[A-Za-z][A-Za-z0-9-]{{0,127}})(?:/[\w-]+)?"
)


class StackUpdate(NamedTuple):
    """The account and the Region are None where the stack goes wherever the caller is signed in."""

    name: str
    template: Template
    account: str | None = None
    region: str | None = None
    parameters: Mapping[str, str] = {}

    @classmethod
    def named(cls, stack: str | None, template: Template) -> "StackUpdate":
        if not stack or not (found := _STACK.fullmatch(stack.strip())):
            raise BadUsage("A template is held against its deployed stack. Give that stack's name or ARN with --stack.")
        return cls(found["name"], template, found["account"], found[1])


class _Artifact(Struct, rename="camel"):
    type: str
    environment: str = ""
    display_name: str = ""
    properties: dict[str, Any] = {}


class _Manifest(Struct):
    artifacts: dict[str, _Artifact]
    missing: list[Any] = []


def assembly_at(path: Path) -> Path | None:
    return path.parent if path.name == MANIFEST else path if path.is_dir() else None


def read_assembly(folder: Path, chosen: str | None) -> list[StackUpdate]:
    """With `chosen`, only the stacks that have that name or construct path."""
    stacks, chosen = list(_stacks(folder, set())), (chosen or "").strip()
    if wanted := [stack for path, stack in stacks if chosen in ("", path, stack.name)]:
        return wanted
    hint = suggestion(chosen, (stack.name for _, stack in stacks))
    raise BadUsage(f"{folder} has no stack{f' named {chosen!r}' if chosen else ''}.{hint}")


def _stacks(folder: Path, seen: set[Path]) -> Iterator[tuple[str, StackUpdate]]:
    for key, artifact in _artifacts(folder, seen).items():
        if artifact.type == "cdk:cloud-assembly":
            yield from _stacks(folder / str(artifact.properties.get("directoryName")), seen)
        elif artifact.type == "aws:cloudformation:stack":
            path = folder / str(artifact.properties.get("templateFile"))
            stack = StackUpdate.named(
                str(artifact.properties.get("stackName", key)), load_template(None, str(path), path)
            )
            account, region = re.search(r"\d{12}", artifact.environment), REGION.search(artifact.environment)
            yield artifact.display_name, stack._replace(account=account and account[0], region=region and region[0])


def _artifacts(folder: Path, seen: set[Path]) -> dict[str, _Artifact]:
    if folder.resolve() in seen:
        raise CannotRun(f"The stages of {folder} hold each other in a cycle.")
    seen.add(folder.resolve())
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_text("utf-8-sig"), type=_Manifest)
    except (FileNotFoundError, ValueError, RecursionError):
        raise CannotRun(f"{folder} has no {MANIFEST} of the CDK's. Run `cdk synth`, or name a template.") from None
    if manifest.missing:
        raise CannotRun(
            f"{folder} holds dummy values for lookups that were not made. Run `cdk synth` with credentials."
        )
    return manifest.artifacts


def with_parameters(stacks: list[StackUpdate], parameters: Mapping[str, object]) -> list[StackUpdate]:
    """A key goes to every stack that declares it, or as STACK:KEY to one."""
    keys = [
        {key: name for name in stack.template.parameters for key in (name, f"{stack.name}:{name}")} for stack in stacks
    ]
    declared = {key for own in keys for key in own}
    for key in parameters.keys() - declared:
        raise BadUsage(f"No template has a parameter named {key!r}.{suggestion(key, declared)}")
    texts = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in parameters.items()}
    return [
        stack._replace(parameters={name: texts[key] for key, name in own.items() if key in texts})
        for stack, own in zip(stacks, keys, strict=True)
    ]
