"""What resolvers work with, and how related data is read ahead of them."""

from dataclasses import dataclass, field
from typing import Any

from graphql.execution.values import VariableValues

from waitrow.engine import Engine

from .plan import Plan, arguments_of
from .selection import Selection


@dataclass(slots=True)
class Call:
    """A resolver's first argument. A batched field answers for all of `parents` at once."""

    engine: Engine
    selection: Selection
    parents: list[Any] = field(default_factory=list)


class Context:
    """The state of one response, or of one batch of deliveries."""

    __slots__ = ("engine", "failure", "loaded", "plan", "variables")

    def __init__(self, engine: Engine, plan: Plan, variables: VariableValues) -> None:
        self.engine = engine
        self.plan = plan
        self.variables = variables
        self.failure: Exception | None = None
        # By the ids of a selection and a parent. Holding the parent keeps its id from being reused.
        self.loaded: dict[tuple[int, int], tuple[object, Any]] = {}

    def value(self, selection: Selection, parent: object) -> Any:
        """A nested field's value once `prefetch` has run, or the error that reading it raised."""
        return self.loaded[id(selection), id(parent)][1] if selection.load else selection.step(parent)

    async def prefetch(self, selection: Selection, values: list[Any]) -> None:
        """Read all that is selected below `values`, a level at a time, so that no nested resolver waits."""
        parents = [
            parent
            for value in values
            for parent in (value if isinstance(value, list) else (value,))
            if parent is not None
        ]
        if not parents:
            return
        for inner in selection.fields.values():
            if inner.load:
                await self.load(inner, parents)
            elif inner.loads:
                await self.prefetch(inner, [*map(inner.step, parents)])

    async def load(self, selection: Selection, parents: list[Any]) -> None:
        """Read one batched field. A failure stays on that field, so it cannot hide a write's outcome."""
        assert selection.load is not None
        parents = [*{id(parent): parent for parent in parents}.values()]
        try:
            call = Call(self.engine, selection, parents)
            values = await selection.load(call, **arguments_of(selection, self.variables))
        except Exception as error:
            self.failure, values = error, [error] * len(parents)
        else:
            if selection.loads:
                await self.prefetch(selection, values)
        for parent, value in zip(parents, values, strict=True):
            self.loaded[id(selection), id(parent)] = parent, value
