"""Reading a TOML file into typed structs, with errors that name the file, the key and the nearest valid name."""

import tomllib
from collections.abc import Callable, Collection
from functools import cache
from importlib.resources.abc import Traversable
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from ddbdiag.errors import BadUsage, suggestion

MOST_BYTES = 2**20

Shape = TypeVar("Shape")
_describe: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def load(path: Traversable, shape: type[Shape]) -> Shape:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise BadUsage(f"{path}: larger than 1 MB, the limit for a config or rule file.")
        document = tomllib.loads(content.decode("utf-8-sig"))
        return msgspec.convert(_tidy(document, _describe(shape), ""), shape, strict=False)
    except OSError as error:
        raise BadUsage(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BadUsage(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadUsage(f"{path}: not valid TOML: {error}") from error
    except msgspec.ValidationError as error:
        raise BadUsage(f"{path}: {str(error).replace('`$.', '`')}") from error


def pick(typed: str, valid: Collection[str], what: str, where: str = "") -> str:
    """The valid name that was meant, whatever its case, spaces and hyphens."""
    for name in valid:
        if name.replace("-", "_") == typed.strip().lower().replace("-", "_"):
            return name
    hint = suggestion(typed, valid) or f" Valid: {', '.join(valid)}."
    raise msgspec.ValidationError(f"unknown {what} {typed!r}{f' in `{where}`' if where else ''}.{hint}")


def _tidy(value: object, shape: inspect.Type, where: str) -> object:
    """Turn what people type into what `shape` expects, where only one thing can be meant."""
    match shape, value:
        case inspect.Metadata(type=inner), _:
            return _tidy(value, inner, where)
        case inspect.UnionType(types=(inner, inspect.NoneType())), _:
            return _tidy(value, inner, where)
        case inspect.StructType(fields=fields), dict() as table:
            shapes = {field.encode_name: field.type for field in fields}
            named = {pick(key, shapes, "key", where): item for key, item in table.items()}
            if len(named) < len(table):
                raise msgspec.ValidationError(f"a key is given twice, in two spellings, among: {', '.join(table)}")
            return {key: _tidy(item, shapes[key], f"{where}.{key}".lstrip(".")) for key, item in named.items()}
        case inspect.DictType(key_type=key_shape, value_type=item_shape), dict() as table:
            return {
                _tidy(key, key_shape, where): _tidy(item, item_shape, f"{where}.{key}") for key, item in table.items()
            }
        case inspect.ListType(item_type=item_shape), _:
            return [_tidy(item, item_shape, where) for item in (value if isinstance(value, list) else [value])]
        case inspect.LiteralType(values=choices), str() as text:
            return pick(text, [str(choice) for choice in choices], "value", where)
        case inspect.StrType() | inspect.IntType() | inspect.FloatType() | inspect.BoolType(), str() as text:
            return text.strip()
    return value
