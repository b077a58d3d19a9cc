"""Typed values into a run's history and back."""

import copy
import dataclasses
import hashlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, get_type_hints

import msgspec
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from ..core import limits
from ..core.errors import BadInput
from ..core.exact_json import Misplaced, encode_exactly
from ..core.results import Violation
from ..core.values import adapter


def annotation(function: Callable[..., Any], name: str) -> Any:
    """Resolves only this one, since the others may name types imported under TYPE_CHECKING."""
    only = SimpleNamespace(__annotations__={name: inspect.get_annotations(function).get(name, Any)})
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    return get_type_hints(only, scope, include_extras=True)[name]


def load(shape: Any, stored: object) -> Any:
    return stored if shape is Any else adapter(shape).validate_json(msgspec.json.encode(stored))


def dump(shape: Any, value: object, name: str) -> msgspec.Raw:
    """`value` as JSON from which `load` gives it back, or `BadInput` with the path at fault."""
    try:
        stored = _encode(shape, value)
        return pinned(shape, stored) or stored
    except Misplaced as fault:
        raise BadInput(Violation([name, *fault.path], str(fault))) from None
    except ValidationError as error:
        faults = error.errors()[: limits.VIOLATIONS]
        raise BadInput(*(Violation([name, *map(str, f["loc"])], f["msg"]) for f in faults)) from None


def pinned(shape: Any, stored: object) -> msgspec.Raw | None:
    """`stored` with its defaults filled in, if they differ at each load, as a `default_factory` may."""
    if shape is not Any and (typed := load(shape, stored)) != load(shape, stored):
        with suppress(Misplaced):  # Some types are never equal.
            return _encode(shape, typed)
    return None


def _encode(shape: Any, value: object) -> msgspec.Raw:
    try:
        return encode_exactly(value)
    except Misplaced as fault:
        # Models, dates and the like are fine wherever the annotation can restore them.
        typed = adapter(shape).validate_python(value)
        plain = adapter(shape).dump_python(
            typed, mode="json", by_alias=True, round_trip=True, warnings=False, fallback=repr
        )
        stored = encode_exactly(plain)
        with suppress(ValidationError):
            if load(shape, plain) == typed:
                return stored
        if str(fault).endswith("not JSON"):
            raise Misplaced(f"{fault}, and no type annotation restores it exactly", *fault.path) from None
        raise


def _fields(value: object) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def detached(value: Any) -> Any:
    """A copy of the data in `value`. Other objects, such as clients, are shared."""
    if type(value) in (list, tuple, set):
        return type(value)(map(detached, value))
    if isinstance(value, dict):
        value = copy.copy(value)
        for key, inner in value.items():
            value[key] = detached(inner)
    elif fields := _fields(value):
        value = copy.copy(value)
        for name, inner in fields.items():
            object.__setattr__(value, name, detached(inner))
    return value


def _canonical(value: object) -> str:
    if isinstance(value, BaseModel):
        # Less what is left at its default, so that a model can gain a field that has one.
        value = {name: inner for name, inner in value if name in value.model_fields_set}
    value = _fields(value) or value
    if isinstance(value, Mapping | Set):
        parts = map(_canonical, value.items() if isinstance(value, Mapping) else value)
        return f"{{{','.join(sorted(parts))}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_canonical, value))}]"
    if isinstance(value, str | bytes):
        return ascii(value)
    if isinstance(value, Iterator):  # Reading it would use it up.
        return type(value).__name__
    return to_json(value, fallback=lambda other: type(other).__name__).decode()


def fingerprint(value: object) -> str:
    """The same in every process for equal data. Other objects count only by their type."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:16]
