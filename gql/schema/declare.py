"""Short ways to declare described types and fields. A docstring is the description."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import strawberry
from strawberry.tools import create_type
from strawberry.types.field import StrawberryField

from ..execution import context
from ..execution.selection import LARGE, LOAD

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

if TYPE_CHECKING:
    Call = context.Call
else:
    Call = strawberry.Parent[context.Call]  # So that Strawberry does not take it for an argument.


def _described(subject: object) -> str:
    """The docstring, with each paragraph on one line."""
    paragraphs = inspect.cleandoc(subject.__doc__ or "").split("\n\n")
    return "\n\n".join(paragraph.replace("\n", " ") for paragraph in paragraphs)


def output(cls: type[T]) -> type[T]:
    """An object type. Its fields are read off the engine's model of the same shape."""
    return strawberry.type(cls, description=_described(cls))


def input_type(cls: type[T]) -> type[T]:
    """An input type. Resolvers get it as a dict, which the engine checks."""
    return strawberry.input(cls, description=_described(cls))


def field(description: str, *, large: bool = False, **options: Any) -> Any:
    return strawberry.field(description=description, metadata={LARGE: large}, **options)


def optional(description: str, **options: Any) -> Any:
    """An input field that may be left out."""
    return field(description, default=strawberry.UNSET, **options)


def argument(description: str, graphql_type: object = None, name: str | None = None) -> object:
    return strawberry.argument(description=description, graphql_type=graphql_type, name=name)


def batched(resolver: Callable[..., Any], description: str) -> Any:
    """A field whose resolver takes every parent in the response, and returns a value for each."""
    return strawberry.field(resolver=resolver, description=description, metadata={LOAD: True})


class Root:
    """Collects the functions that make up Query, Mutation or Subscription."""

    def __init__(self, name: str, description: str) -> None:
        self._name = name
        self._description = description
        self._fields: list[StrawberryField] = []

    def field(self, graphql_type: object, *, batched: bool = False) -> Callable[[F], F]:
        def declare(resolver: F) -> F:
            declared: Any = strawberry.field(
                resolver=resolver,
                graphql_type=graphql_type,
                description=_described(resolver),
                is_subscription=self._name == "Subscription",
                metadata={LOAD: batched},
            )
            self._fields.append(declared)
            return resolver

        return declare

    def type(self) -> type:
        return create_type(self._name, self._fields, description=self._description)
