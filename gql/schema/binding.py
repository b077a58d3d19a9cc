"""Connects Strawberry's fields straight to their resolvers.

Strawberry wraps each resolver to build input objects and run extensions. We need neither: the engine
takes GraphQL's coerced values as they are, and the wrapper costs more than most of our resolvers.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import strawberry
from graphql import (
    GraphQLField,
    GraphQLInputObjectType,
    GraphQLObjectType,
    GraphQLResolveInfo,
    GraphQLSchema,
    Undefined,
    get_named_type,
    is_enum_type,
    is_leaf_type,
)
from strawberry.schema.schema_converter import GraphQLCoreConverter

from ..execution.context import Call, Context
from ..execution.selection import LARGE, LOAD, PLAIN, STEP

_DECLARED = GraphQLCoreConverter.DEFINITION_BACKREF


def bind(schema: strawberry.Schema) -> GraphQLSchema:
    core = schema._schema
    for named in core.type_map.values():
        if isinstance(named, GraphQLInputObjectType):
            # Strawberry checks @oneOf in rules of its own, where graphql-core now has it built in.
            named.is_one_of = named.extensions[_DECLARED].is_one_of
            named.out_type = GraphQLInputObjectType.out_type  # type: ignore[method-assign]
        elif isinstance(named, GraphQLObjectType) and _DECLARED in named.extensions:
            for field in named.fields.values():
                _bind_arguments(field)
                _bind_field(field)
    return core


def _bind_arguments(field: GraphQLField) -> None:
    for argument in field.args.values():
        argument.out_name = argument.extensions[_DECLARED].python_name
        if argument.default_value is None:
            argument.default_value = Undefined  # The function's own default applies.


def _bind_field(field: GraphQLField) -> None:
    declared = field.extensions[_DECLARED]
    if declared.base_resolver is None:
        _bind_attribute(field, attrgetter(declared.python_name), large=declared.metadata.get(LARGE))
    elif declared.is_subscription:
        field.subscribe = declared.base_resolver.wrapped_func
    elif declared.metadata[LOAD]:
        field.extensions[LOAD] = declared.base_resolver.wrapped_func
        field.resolve = _loaded
    else:
        field.resolve = _prefetching(declared.base_resolver.wrapped_func)


def _bind_attribute(field: GraphQLField, read: Callable[[Any], Any], *, large: bool) -> None:
    named = get_named_type(field.type)
    field.resolve = lambda parent, _info: read(parent)
    if is_enum_type(named):
        field.extensions[PLAIN] = lambda parent: (member := read(parent)) and member._name_
    elif is_leaf_type(named):
        field.extensions |= {PLAIN: read, LARGE: large or named.name == "JSON"}
    else:
        field.extensions[STEP] = read


def _loaded(parent: object, info: "GraphQLResolveInfo[Context]", /, **_arguments: object) -> object:
    """Only for a root field: the executor takes nested ones from the context itself."""
    context: Context = info.context
    return context.value(context.plan.root.fields[str(info.path.key)], parent)


def _prefetching(resolver: Callable[..., Any]) -> Callable[..., Any]:
    async def resolve(_root: object, info: "GraphQLResolveInfo[Context]", /, **arguments: object) -> object:
        context: Context = info.context
        selection = context.plan.root.fields[str(info.path.key)]
        value = await resolver(Call(context.engine, selection), **arguments)
        if selection.loads:
            await context.prefetch(selection, [value])
        return value

    return resolve
