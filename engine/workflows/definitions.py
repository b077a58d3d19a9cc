"""Declaring a workflow."""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property, update_wrapper
from types import ModuleType
from typing import Any, Generic, Protocol, TypeVar, overload

from ..inputs import Roles
from ..values import Name, parse
from .codec import annotation, load
from .errors import Unsupported

In = TypeVar("In")
Out = TypeVar("Out")


class WorkflowType(Generic[In, Out]):
    """A workflow. Calling it from another runs it inline, as part of the caller."""

    def __init__(
        self, function: Callable[..., Awaitable[Out]], name: str | None, roles: Iterable[str]
    ) -> None:
        self._parameters = [*inspect.signature(function).parameters]
        if not inspect.iscoroutinefunction(function) or len(self._parameters) > 1:
            raise Unsupported(
                f"Write the workflow as `async def {function.__name__}(input)`, with one input."
            )
        update_wrapper(self, function)
        self._function = function
        self.name: str = parse(Name, name or function.__name__)  # type: ignore[arg-type]
        self.roles: list[str] = parse(Roles, roles)  # type: ignore[arg-type]

    @cached_property
    def input_type(self) -> Any:
        return annotation(self._function, self._parameters[0]) if self._parameters else Any

    @cached_property
    def result_type(self) -> Any:
        return annotation(self._function, "return")

    async def __call__(self, input: In | None = None) -> Out:
        inputs = [load(self.input_type, input)] if self._parameters else []
        result: Out = await self._function(*inputs)
        return result


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[[In], Awaitable[Out]], /) -> WorkflowType[In, Out]: ...
    @overload
    def __call__(self, function: Callable[[], Awaitable[Out]], /) -> WorkflowType[None, Out]: ...


@overload
def workflow(function: Callable[[In], Awaitable[Out]], /) -> WorkflowType[In, Out]: ...
@overload
def workflow(function: Callable[[], Awaitable[Out]], /) -> WorkflowType[None, Out]: ...
@overload
def workflow(*, name: str | None = None, roles: Iterable[str] = ()) -> _Decorator: ...
def workflow(function: Any = None, /, *, name: str | None = None, roles: Iterable[str] = ()) -> Any:
    """Declare a workflow. Members of `roles` may start, read and terminate it; otherwise only admins."""
    if function is None:
        return lambda function: WorkflowType(function, name, roles)
    return WorkflowType(function, name, roles)


def workflows_in(module: ModuleType) -> list[WorkflowType[Any, Any]]:
    return [*dict.fromkeys(value for value in vars(module).values() if isinstance(value, WorkflowType))]
