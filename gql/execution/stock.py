"""Strawberry's own execution, for introspection and for users' fields and extensions.

waitrow's fields still read their whole selection in one statement here. Their JSON is then decoded, so
that Strawberry can walk it.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Any

import msgspec
import strawberry
from graphql import ExecutionResult, GraphQLObjectType, GraphQLResolveInfo, OperationType
from starlette.requests import HTTPConnection
from starlette.types import Scope
from strawberry.dataloader import DataLoader
from strawberry.extensions import SchemaExtension
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext

from waitrow.engine import Caller, Engine, LimitExceeded
from waitrow.engine.interface import Link, Member

from .nodes import TYPE_KEY, Finders
from .response import encode, resolve
from .selection import DECLARED, Selection

if TYPE_CHECKING:
    from .operations import Operation

MOST_INTROSPECTED = 50_000  # Several times the whole schema.


class Context:
    """`info.context` in users' resolvers and extensions, which may set attributes of their own on it."""

    def __init__(
        self, engine: Engine, scope: Scope, operation: Operation, deliveries: AsyncIterator[Any] | None = None
    ) -> None:
        self.engine = engine
        self.request = HTTPConnection(scope)
        self._operation = operation
        self._loaders: dict[int, DataLoader[Any, Any]] = {}
        self._deliveries = deliveries
        self._event_cursor = ""

    @property
    def caller(self) -> Caller:
        return self.engine.caller

    def __getitem__(self, name: str) -> Any:
        """Strawberry's own views give a dict, and resolvers written for them expect one."""
        return vars(self)[name]

    def __setitem__(self, name: str, value: object) -> None:
        vars(self)[name] = value

    def _loader(self, model: type, selection: Selection) -> DataLoader[Any, Any]:
        async def load(parents: list[Any]) -> list[Any]:
            link = selection.for_engine(self._operation.variables)
            return [*map(msgspec.json.decode, await self.engine.render_link(model, parents, link))]

        return self._loaders.setdefault(id(selection), DataLoader(load, cache=False))


def resolve_field(parent: Any, info: GraphQLResolveInfo[Context], /, **arguments: Any) -> Any:
    """The resolver of each of waitrow's own fields."""
    declared, context = info.parent_type.fields[info.field_name].extensions[DECLARED], info.context
    if isinstance(parent, dict):  # Rendered already.
        value = parent[info.path.key]
        is_enum = isinstance(declared, Member) and declared.shape.is_enum
        return declared.shape.of[value] if is_enum and value else value
    if isinstance(declared, Member):
        return getattr(parent, declared.name)
    selection = context._operation.plan.at(info.parent_type, info.field_nodes)
    if isinstance(declared, Link):
        return context._loader(info.parent_type.extensions["strawberry-definition"].origin, selection).load(
            parent
        )
    return _root(context, selection, arguments)


async def _root(context: Context, selection: Selection, arguments: dict[str, Any]) -> Any:
    operation = context._operation
    if selection.name == "eventCursor":
        return context._event_cursor
    if isinstance(finders := selection.declared, Finders):
        name, text = await finders.find(context.engine, arguments["id"], selection, operation.variables)
        return msgspec.json.decode(text) | {TYPE_KEY: name} if name else None
    value = await resolve(context.engine, selection, operation.variables, arguments)
    return msgspec.json.decode(value) if isinstance(value, msgspec.Raw) else value


def subscribe_field(_root: None, info: GraphQLResolveInfo[Context], /, **_arguments: Any) -> Any:
    """The data comes from the same shared groups as any other subscription's."""
    return info.context._deliveries


class Planned(SchemaExtension):
    """The innermost extension. It hands over the parsed document, and takes the fast path if it can."""

    def on_parse(self) -> Iterator[None]:
        self.execution_context.graphql_document = self.execution_context.context._operation.document
        yield

    def on_validate(self) -> Iterator[None]:
        if not self.execution_context.context._operation.schema.is_extended:  # It has passed every rule.
            self.execution_context.pre_execution_errors = []
        yield

    async def on_execute(self) -> AsyncIterator[None]:
        execution, context = self.execution_context, self.execution_context.context
        operation: Operation = context._operation
        if operation.kind is not OperationType.SUBSCRIPTION and not execution.result:
            if operation.plan.is_own and not operation.schema.watches_fields:
                data, errors = await operation.run_fast(context.engine)
                execution.result = ExecutionResult(msgspec.json.decode(encode(data)), errors or None)
            elif "eventCursor" in operation.plan.root.deep_names:
                context._event_cursor = await context.engine.event_cursor()
        yield


class _Counting(StrawberryGraphQLCoreExecutionContext):
    """Introspection is open to all, and no argument says how long its lists are."""

    _values = MOST_INTROSPECTED

    def complete_object_value(self, object_type: GraphQLObjectType, *rest: Any) -> Any:
        if self._values < 0:
            raise LimitExceeded(f"Introspection may return {MOST_INTROSPECTED:,} values.")
        value = super().complete_object_value(object_type, *rest)
        if object_type.name.startswith("__"):
            self._values -= len(value) + 1  # type: ignore[arg-type]
        return value


class Schema(strawberry.Schema):
    def __init__(
        self, query: type, mutation: type, subscription: type, extensions: Any, **options: Any
    ) -> None:
        super().__init__(
            query,
            mutation,
            subscription,
            extensions=[*extensions, Planned],
            execution_context_class=_Counting,
            **options,
        )
        self.is_extended = bool(extensions)
        self.watches_fields = any(extension._implements_resolve() for extension in self.get_extensions())

    def process_errors(self, *_: Any, **__: Any) -> None:
        """Faults are logged as they are answered, and without the data that Strawberry would quote."""
