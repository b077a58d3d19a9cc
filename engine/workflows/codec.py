"""Typed values into a run's history and back."""

import dataclasses
import hashlib
from collections.abc import Callable, Mapping, Set
from typing import Any, get_type_hints

import msgspec
from pydantic import BaseModel
from pydantic_core import to_json

from ..errors import BadInput
from ..models import Violation
from ..values import Misplaced, adapter, encode_exactly


def annotation(function: Callable[..., Any], name: str) -> Any:
    return get_type_hints(function, include_extras=True).get(name, Any)


def load(shape: Any, value: object) -> Any:
    return value if shape is Any else adapter(shape).validate_python(value)


def dump(shape: Any, value: object, name: str) -> msgspec.Raw:
    """`value` as JSON from which `load` gives it back, or `BadInput` with the path at fault."""
    try:
        try:
            return encode_exactly(value)
        except Misplaced:
            # Models, dates and the like are fine wherever the annotation can restore them.
            plain = adapter(shape).dump_python(
                value, mode="json", by_alias=True, warnings=False, fallback=repr
            )
            if load(shape, plain) != value:
                raise
            return encode_exactly(plain)
    except ValueError as fault:
        raise BadInput(Violation([name, *getattr(fault, "path", ())], str(fault))) from None


def _canonical(value: object) -> str:
    if isinstance(value, BaseModel):
        # Only what was set, so that a model can gain a field with a default.
        value = {name: inner for name, inner in value if name in value.model_fields_set}
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping | Set):
        return (
            f"{{{','.join(sorted(map(_canonical, value.items() if isinstance(value, Mapping) else value)))}}}"
        )
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_canonical, value))}]"
    if isinstance(value, str | bytes):
        return ascii(value)
    return to_json(value, fallback=lambda other: type(other).__name__).decode()


def fingerprint(value: object) -> str:
    """The same in every process for equal data. Other objects count only by their type."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:16]
