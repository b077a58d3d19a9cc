"""A GraphQL request as clients send it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from waitrow.engine.core.errors import BadInput
from waitrow.engine.core.exact_json import Misplaced, encode_exactly
from waitrow.engine.core.models import Violation

from ..web.errors import BadRequest

T = TypeVar("T")


class Request(msgspec.Struct, rename="camel"):
    query: str
    operation_name: str | None = None
    variables: dict[str, Any] | None = None
    extensions: dict[str, Any] | None = None


def read_json(text: bytes | str, shape: type[T]) -> T:
    """`text` as `shape`, with every number exact, or an error that names what is wrong and where."""
    try:
        return msgspec.json.decode(text, type=shape)
    except (ValueError, RecursionError) as error:
        reason = "JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)
    # Python's reader is laxer, which lets us say where a NaN or a lone surrogate is.
    with suppress(ValueError, RecursionError):
        try:
            encode_exactly(json.loads(text), limit=2**62)
        except Misplaced as fault:
            path = [part.encode(errors="backslashreplace").decode() for part in fault.path]
            raise BadInput(Violation(path, str(fault))) from None
    raise BadRequest(f"The request is malformed: {reason}.")


def from_query_string(parameters: Mapping[str, str]) -> Request:
    if "query" not in parameters:
        raise BadRequest("The request has no `query`.")
    variables, extensions = (
        read_json(parameters.get(name) or "null", dict[str, Any] | None)  # type: ignore[arg-type]
        for name in ("variables", "extensions")
    )
    return Request(parameters["query"], parameters.get("operationName"), variables, extensions)
