"""JSON Schemas of requests and answers, without references, which many MCP clients cannot follow."""

from typing import Any

import msgspec
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from .answers import Answer
from .operations import Operation


class _Brief(GenerateJsonSchema):
    """Leaves out each field's title, and that null stands for absent."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)


def _inlined(schema: dict[str, Any]) -> dict[str, Any]:
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(each) for each in node]
        if not isinstance(node, dict):
            return node
        named = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
        return {key: inline(value) for key, value in (named | node).items() if key != "$ref"}

    flat: dict[str, Any] = inline(schema)
    return flat


def request_schema(operation: type[Operation]) -> dict[str, Any]:
    """The operation's fields, with its `description`."""
    return _inlined(operation.model_json_schema(schema_generator=_Brief))


def answer_schema(answer: type[Answer]) -> dict[str, Any]:
    return _inlined(msgspec.json.schema(answer))
