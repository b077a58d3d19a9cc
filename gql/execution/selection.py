"""What an operation selects, worked out once, so that resolvers can look ahead at it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from graphql import GraphQLField, GraphQLNamedType, GraphQLObjectType, get_named_type
from graphql.execution.collect_fields import FieldDetails

Read = Callable[[Any], Any]

# What a field's `extensions` may say of it.
PLAIN = "plain"  # Reads a scalar straight off the parent.
LARGE = "large"  # The scalar can be large, so its bytes are counted.
STEP = "step"  # Reads an object, or a list of them, straight off the parent.
LOAD = "load"  # Reads the field for many parents at once.


class Selection(list[FieldDetails]):
    """One field of a response: the nodes that graphql-core merged into it, and the fields below it."""

    def __init__(
        self, details: list[FieldDetails], name: str, definition: GraphQLField, fields: dict[str, Selection]
    ) -> None:
        super().__init__(details)
        self.name = name
        self.definition = definition
        self.type: GraphQLNamedType = get_named_type(definition.type)
        self.fields = fields
        self.load = definition.extensions.get(LOAD)
        self.step: Any = definition.extensions.get(STEP)
        self.loads: bool = any(field.load or field.loads for field in fields.values())

        # The fields below, by how they are answered. `blank` fixes their order.
        self.blank: dict[str, Any] = dict.fromkeys(fields)
        self.plain: list[tuple[str, Read]] = []
        self.large: list[tuple[str, Read]] = []
        self.ready: list[tuple[str, Selection]] = []
        self.resolved: dict[str, Any] = {}
        for key, field in fields.items():
            if field.name == "__typename":
                self.blank[key] = self.type.name
            elif read := field.definition.extensions.get(PLAIN):
                (self.large if field.definition.extensions.get(LARGE) else self.plain).append((key, read))
            elif field.load or field.step:
                self.ready.append((key, field))
            else:
                self.resolved[key] = field

    def named(self, name: str) -> Iterator[Selection]:
        """The fields just below with this name, under whatever alias."""
        return (field for field in self.fields.values() if field.name == name)

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of the fields just below."""
        return frozenset(field.name for field in self.fields.values())

    @cached_property
    def node_names(self) -> frozenset[str]:
        """As `names`, but for a connection the names selected on its nodes."""
        if not (isinstance(self.type, GraphQLObjectType) and "edges" in self.type.fields):
            return self.names
        nodes = [*self.named("nodes"), *(node for edge in self.named("edges") for node in edge.named("node"))]
        return frozenset().union(*(node.names for node in nodes))

    @cached_property
    def deep_names(self) -> frozenset[str]:
        """The names of the fields below, at any depth."""
        return self.names.union(*(field.deep_names for field in self.fields.values()))
