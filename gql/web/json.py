"""Reading what a client sends as JSON, on any interface."""

import json
from typing import Any, TypeVar, overload

import msgspec

from waitrow.engine import BadInput, Violation
from waitrow.engine.interface import Misplaced, encode_exactly, limits

T = TypeVar("T")


class Malformed(BadInput):
    """The text is not JSON, or not of the protocol's shape."""

    code = "BAD_REQUEST"

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(Violation([], f"The {name} {cause}."))


@overload
def read_json(text: bytes | str, shape: type[T], name: str = ...) -> T: ...
@overload
def read_json(text: bytes | str, shape: object = ..., name: str = ...) -> Any: ...
def read_json(text: bytes | str, shape: Any = Any, name: str = "body") -> Any:
    """`text` with every number exact, or an error that says what is wrong with the `name`, and where.

    With a `shape`, NaN and lone surrogates are refused by their paths. Without one they come through, for
    the field that holds them to refuse.
    """
    try:
        return msgspec.json.decode(text, type=shape)
    except (ValueError, RecursionError):
        value = _read_laxly(text, name)
    if shape is Any:
        return value
    try:
        return msgspec.json.decode(encode_exactly(value, limit=2**62), type=shape)
    except Misplaced as fault:
        path = [part.encode(errors="backslashreplace").decode() for part in fault.path]
        raise BadInput(Violation(path, str(fault))) from None
    except ValueError as error:
        raise Malformed(name, f"is malformed: {error}") from None


def _read_laxly(text: bytes | str, name: str) -> Any:
    """Python's slower reader takes a BOM, UTF-16, NaN and lone surrogates, and finds the line of a fault."""
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except json.JSONDecodeError as error:
        cause = f"is not JSON: {error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
    except UnicodeDecodeError as error:
        cause = f"is not UTF-8, at byte {error.start}"
    except ValueError:
        cause = "holds a number of more than 4000 digits"
    except RecursionError:
        cause = f"is nested more than {limits.DEPTH} deep"
    raise Malformed(name, cause)
