"""Parsing, validating and planning a request once, and running it."""

import re
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache
from graphql import (
    DirectiveNode,
    DocumentNode,
    ExecutionResult,
    GraphQLError,
    GraphQLObjectType,
    NoFragmentCyclesRule,
    OperationType,
    VariableNode,
    Visitor,
    parse,
    validate,
    visit,
)
from strawberry.execution import optimized_is_awaitable

from waitrow.engine import Engine
from waitrow.engine.core import limits
from waitrow.engine.core.errors import LimitExceeded

from ..schema import executable
from ..settings import Settings
from ..web.errors import Rejected, graphql_errors
from .context import Context
from .executor import PlannedExecutor, encode
from .plan import Plan
from .request import Request
from .selection import Selection
from .sizes import MOST_INPUT_VALUES, MOST_TOKENS, fits_when_spread, variables_fit

MOST_INTROSPECTED = 50_000  # The whole schema is about a sixth of this.
_CACHED_CHARACTERS = 512 * limits.KIB
_CHARACTERS_PER_FIELD = 8  # A planned field takes as much memory as this much parsed text.


@dataclass(slots=True)
class _Document:
    ast: DocumentNode
    size: int  # Of its text and its plans, in characters.
    executor: type[PlannedExecutor]
    conditions: list[str]  # The variables of `@skip` and `@include`: all that a plan depends on.
    plans: dict[tuple[object, ...], Plan] = field(default_factory=dict)


@dataclass(slots=True)
class Operation:
    """A valid request, within the limits. Those with equal `identity` differ only in their arguments."""

    kind: OperationType
    plan: Plan
    executor: PlannedExecutor
    identity: tuple[object, ...]

    @property
    def subscribed(self) -> Selection:
        """A subscription's one root field."""
        return next(iter(self.plan.root.fields.values()))

    def context(self, engine: Engine) -> Context:
        return Context(engine, self.plan, self.executor.variable_values)

    async def run(self, engine: Engine) -> bytes:
        """The response to a query or a mutation."""
        context = self.executor.context_value = self.context(engine)
        for selection in self.plan.root.fields.values():
            if selection.load:  # `eventCursor`, which must be taken before its siblings are read.
                await context.load(selection, [None])
        result: Any = self.executor.execute_operation()
        return _encoded(result if isinstance(result, ExecutionResult) else await result)

    def deliver(self, context: Context, value: object) -> str:
        """A subscription's message for one value, which `context` has prefetched for."""
        executor = self.executor.build_per_event_executor(value)
        executor.context_value = context
        result = executor.execute_operation(serially=False)
        assert isinstance(result, ExecutionResult)
        return _encoded(result).decode()


class Operations:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._documents = LRUCache[str, _Document](_CACHED_CHARACTERS, lambda document: document.size)

    def prepare(self, request: Request, size: int = 0, most_tokens: int = MOST_TOKENS) -> Operation:
        """Raises `Rejected` or `LimitExceeded` for a request, of `size` bytes, that must not run."""
        try:
            return self._prepare(request, size, most_tokens)
        except RecursionError:
            raise LimitExceeded("The operation's depth is over the limit.") from None
        except GraphQLError as error:  # A variable is null where an argument cannot be.
            raise Rejected("BAD_INPUT", [error]) from None

    def _prepare(self, request: Request, size: int, most_tokens: int) -> Operation:
        try:
            document = self._documents[request.query]
        except KeyError:
            document = _read(request.query, most_tokens)
        if size > MOST_INPUT_VALUES and not variables_fit(executable, document.ast, request.variables or {}):
            raise LimitExceeded(f"The variables hold more than {MOST_INPUT_VALUES:,} values outside JSON.")
        executor = document.executor.build(
            executable,
            document.ast,
            raw_variable_values=request.variables,
            operation_name=request.operation_name or None,
            is_awaitable=optimized_is_awaitable,  # type: ignore[arg-type]
        )
        if isinstance(executor, list):
            raise Rejected("BAD_INPUT" if executor[0].nodes else "BAD_REQUEST", executor)
        assert isinstance(executor, PlannedExecutor)
        conditions = map(executor.variable_values.coerced.get, document.conditions)
        variant = (request.operation_name, *map(repr, conditions))
        if (plan := document.plans.get(variant)) is None:
            plan = document.plans[variant] = Plan(executor, self._settings)
            document.size += plan.size * _CHARACTERS_PER_FIELD
            self._documents.pop(request.query, None)
            if document.size <= _CACHED_CHARACTERS // 8:
                self._documents[request.query] = document
        plan.check_cost(executor.variable_values)
        return Operation(executor.operation.operation, plan, executor, (request.query, variant))


def _read(text: str, most_tokens: int) -> _Document:
    try:
        ast = parse(text, max_tokens=most_tokens, max_comments=most_tokens, allow_empty_selection_sets=False)
    except GraphQLError as error:
        too_large = error.message.endswith("Parsing aborted.")
        raise Rejected(LimitExceeded.code if too_large else "GRAPHQL_PARSE_FAILED", [error]) from None
    fits = "..." not in text or fits_when_spread(ast, MOST_TOKENS)
    if errors := validate(executable, ast, None if fits else [NoFragmentCyclesRule], max_errors=20):
        if errors[-1].message == "Validation aborted.":
            raise LimitExceeded("The document repeats too many fields to validate.")
        raise Rejected("GRAPHQL_VALIDATION_FAILED", errors)
    if not fits:
        raise LimitExceeded(f"The document has more than {MOST_TOKENS:,} tokens, with its fragments spread.")
    conditions = _Conditions()
    if "@" in text:
        visit(ast, conditions)
    executor = _Introspector if re.search(r"\b__(schema|type)\b", text) else PlannedExecutor
    return _Document(ast, len(text), executor, sorted(conditions.names))


class _Introspector(PlannedExecutor):
    """Counts as it goes: introspection is open to all, and no argument says how long its lists are."""

    _values = MOST_INTROSPECTED

    def complete_object_value(self, object_type: GraphQLObjectType, selection: Any, *rest: Any) -> Any:
        if object_type.name.startswith("__"):
            self._values -= len(selection.fields) + 1
            if self._values < 0:
                raise LimitExceeded(f"Introspection may return {MOST_INTROSPECTED:,} values.")
        return super().complete_object_value(object_type, selection, *rest)


class _Conditions(Visitor):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def enter_directive(self, node: DirectiveNode, *_: object) -> None:
        values = (argument.value for argument in node.arguments or ())
        self.names.update(value.name.value for value in values if isinstance(value, VariableNode))


def _encoded(result: ExecutionResult) -> bytes:
    if result.errors:
        return encode({"errors": graphql_errors(*result.errors[: limits.VIOLATIONS]), "data": result.data})
    return encode({"data": result.data})
