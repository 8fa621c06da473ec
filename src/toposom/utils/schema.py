"""Typed settings: every key is known and every value checked, with one kind of message."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from os import PathLike, fspath
from typing import Annotated, Any, TypeVar, dataclass_transform, get_args, get_type_hints

import pydantic
from pydantic import BeforeValidator, Field

from toposom.errors import InputError, suggestion

T = TypeVar("T")


def _as_text(value: object) -> object:
    if isinstance(value, bool | float):  # 0.10 and `no` have lost their spelling by now.
        raise ValueError("must be text, so put it in quotes")
    if isinstance(value, PathLike):
        return fspath(value)
    return str(value) if isinstance(value, int) else value


AS_TEXT = BeforeValidator(_as_text)
Text = Annotated[str, AS_TEXT]
"""A name or a path."""
Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]

RULES = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True, defer_build=True)


@dataclass_transform(frozen_default=True)
def schema(kind: type[T]) -> type[T]:
    """Makes a class a frozen dataclass that checks its fields. Build it with `parsed`."""
    return pydantic.dataclasses.dataclass(kind, frozen=True, config=RULES)  # type: ignore[return-value]


def parsed(kind: type[T], values: Mapping[str, Any], where: str = "") -> T:
    """The schema `kind` from `values`, which stand under the key `where` of the config."""
    try:
        return kind(**{str(key): value for key, value in values.items()})
    except pydantic.ValidationError as error:
        raise refusal(error, where, kind) from None


def refusal(error: pydantic.ValidationError, where: str, kind: object = None) -> InputError:
    """The first fault, in one line. A misspelled key comes first, as it causes others."""
    fault = min(error.errors(), key=lambda each: "unexpected" not in each["type"])
    # The members of a union add their own names, which hold brackets, to the location.
    path = [str(part) for part in fault["loc"] if "[" not in str(part)]
    key = ".".join(filter(None, [where, *path]))
    if "unexpected" in fault["type"]:
        known = _keys(kind, path[:-1])
        return InputError(f"Unknown key {key}. {suggestion(path[-1], known) if known else ''}")
    if "missing" in fault["type"] and not path[-1].isdigit():
        return InputError(f"Set {key}=...")
    if fault["type"] in ("tuple_type", "too_long", "missing"):  # Of a pair or a triple.
        return InputError(
            f"{key.rstrip('.012')} must be a list of the right length, not {fault['input']!r}."
        )
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    demand = (
        str(cause or fault["msg"])
        .replace("Input should", "must")
        .replace("String should", "must")
        .split(", unable")[0]
    )
    options = fault.get("ctx", {}).get("expected", "").split("'")[1::2]
    hint = suggestion(fault["input"], options) if options else ""
    hint = f" {hint}" if hint.startswith("Did") else ""
    return InputError(f"{key} {demand}, not {fault['input']!r}.{hint}")


def _keys(kind: Any, path: list[str]) -> list[str]:
    """The keys of the schema that `path` leads to from `kind`."""
    if not is_dataclass(kind):
        # A mapping takes one step of the path, and a union none.
        inner = (_keys(each, path[n:]) for each in get_args(kind) for n in (1, 0))
        return next(filter(None, inner), [])
    if not path:
        return [field.name for field in fields(kind)]
    return _keys(get_type_hints(kind).get(path[0]), path[1:])
