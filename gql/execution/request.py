"""A GraphQL request as clients send it."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ..web.errors import BadRequest
from ..web.json import read_json


class Request(msgspec.Struct, rename="camel"):
    query: str | None = None  # A persisted query has only its hash.
    operation_name: str | None = None
    variables: dict[str, Any] | None = None
    extensions: dict[str, Any] | None = None

    @property
    def text(self) -> str:
        if self.query is None:
            raise BadRequest("The request has no `query`.")
        return self.query


def from_query_string(parameters: Mapping[str, str]) -> Request:
    variables, extensions = (
        read_json(parameters.get(name) or "null", dict[str, Any] | None, f"parameter `{name}`")
        for name in ("variables", "extensions")
    )
    return Request(parameters.get("query"), parameters.get("operationName"), variables, extensions)
