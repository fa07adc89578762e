"""Reading a TOML file into typed structs, with errors that name the file, the key and the nearest valid name."""

import os
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from functools import cache
from importlib.resources.abc import Traversable
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from ddbdiag.errors import BadUsage, suggestion
from ddbdiag.words import shortened

MAX_BYTES = 2**20
MAX_KEY_PARTS = 40  # tomllib's time and memory grow with the square of this
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}""")

Shape = TypeVar("Shape")
_describe: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def load(path: Traversable, shape: type[Shape]) -> Shape:
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_BYTES + 1), shape, str(path))
    except OSError as error:
        raise BadUsage(f"Cannot read {path}: {error.strerror}.") from error


def parse(content: bytes, shape: type[Shape], source: str) -> Shape:
    if len(content) > MAX_BYTES:
        raise BadUsage(f"{source}: larger than 1 MB, the limit for a config or rule file.")
    try:
        if _DEEP_KEY.search(text := content.decode("utf-8-sig")):
            raise BadUsage(f"{source}: a key has over {MAX_KEY_PARTS} dotted parts.")
        return convert(tomllib.loads(text), shape)
    except UnicodeDecodeError as error:
        raise BadUsage(f"{source}: not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise BadUsage(f"{source}: not valid TOML: {shortened(str(error), 300)}") from error
    except RecursionError:
        raise BadUsage(f"{source}: its brackets are nested too deeply.") from None
    except msgspec.ValidationError as error:
        raise BadUsage(f"{source}: {shortened(str(error).replace('`$.', '`'), 500)}") from error
    except (ValueError, OverflowError):  # Python refuses to convert thousands of digits
        raise BadUsage(f"{source}: a number in it is too long.") from None


def convert(document: Mapping[str, object], shape: type[Shape]) -> Shape:
    """Raises msgspec.ValidationError."""
    return msgspec.convert(
        _tidy(document, _describe(shape), "", _describe(shape)), shape, strict=False, from_attributes=True
    )


def pick(typed: str, valid: Collection[str], what: str, where: str = "") -> str:
    """The valid name that was meant, whatever its case, spaces and hyphens."""
    for name in valid:
        if name.replace("-", "_") == _plain(typed):
            return name
    hint = suggestion(typed, valid) or f" Valid: {', '.join(valid)}."
    raise msgspec.ValidationError(_unknown(typed, what, where) + hint)


def _tidy(value: object, shape: inspect.Type, where: str, whole: inspect.Type) -> object:
    """Turn what people type into what `shape` expects, where only one thing can be meant. `whole` is the file's."""
    match shape, value:
        case inspect.Metadata(type=inner) | inspect.UnionType(types=(inner, inspect.NoneType())), _:
            return _tidy(value, inner, where, whole)
        case inspect.StructType() as struct, dict() as table:
            return _tidy_struct(table, struct, where, whole)
        case inspect.DictType() as mapping, dict() as table:
            return _tidy_dict(table, mapping, where, whole)
        case inspect.ListType(), bool() if _is_list_of_text(shape):
            raise msgspec.ValidationError(f'`{where}` takes text, which needs quotes, as in "{str(value).lower()}".')
        case inspect.ListType(item_type=item_shape), _:
            items = value if isinstance(value, list | tuple) else [value]
            return [_tidy(item, item_shape, where, whole) for item in items]
        case inspect.LiteralType(values=choices), str() as text:
            return pick(text, [str(choice) for choice in choices], "value", where)
        case inspect.StrType() | inspect.IntType() | inspect.FloatType() | inspect.BoolType(), str() as text:
            return text.strip()
        case inspect.StrType(), os.PathLike() | int() if not isinstance(value, bool):
            return str(value)
    return value


def _tidy_struct(table: dict[str, object], shape: inspect.StructType, where: str, whole: inspect.Type) -> object:
    shapes = {field.encode_name: field.type for field in shape.fields}
    named = {_key(key, shapes, where, whole): item for key, item in table.items()}
    if len(named) < len(table):
        raise msgspec.ValidationError(f"a key is given twice, in two spellings, among: {', '.join(table)}")
    return {key: _tidy(item, shapes[key], f"{where}.{key}".lstrip("."), whole) for key, item in named.items()}


def _tidy_dict(table: dict[str, object], shape: inspect.DictType, where: str, whole: inspect.Type) -> object:
    for key, item in table.items():
        if item and isinstance(item, dict) and _is_list_of_text(shape.value_type):
            dotted = shortened(f"{key}.{next(iter(item))}")
            raise msgspec.ValidationError(f'a key with a dot needs quotes in `{where}`, as in "{dotted}".')
    return {
        _tidy(key, shape.key_type, where, whole): _tidy(item, shape.value_type, f"{where}.{key}", whole)
        for key, item in table.items()
    }


def _is_list_of_text(shape: inspect.Type) -> bool:
    return isinstance(shape, inspect.ListType) and isinstance(shape.item_type, inspect.StrType)


def _key(typed: str, valid: Collection[str], where: str, whole: inspect.Type) -> str:
    """A key is easily put under the wrong heading, since a section runs on until the next."""
    try:
        return pick(typed, valid, "key", where)
    except msgspec.ValidationError:
        if not (home := _homes(whole).get(_plain(typed))):
            raise
        raise msgspec.ValidationError(f"{_unknown(typed, 'key', where)} It belongs {home}.") from None


def _homes(whole: inspect.Type) -> dict[str, str]:
    """Where each key of the file and of its sections belongs."""
    fields = whole.fields if isinstance(whole, inspect.StructType) else ()
    sections = {field.encode_name: field.type for field in fields if isinstance(field.type, inspect.StructType)}
    inner = {key.encode_name: f"directly under [{name}]" for name, shape in sections.items() for key in shape.fields}
    return inner | {field.encode_name: "at the top of the file, before any section" for field in fields}


def _plain(typed: str) -> str:
    return typed.strip().lower().replace("-", "_")


def _unknown(typed: str, what: str, where: str) -> str:
    return f"unknown {what} {shortened(typed)!r}{f' in `{where}`' if where else ''}."
