"""Parsing, validating and planning a request once, and running it."""

from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache
from graphql import (
    DirectiveNode,
    DocumentNode,
    ExecutionResult,
    GraphQLError,
    OperationType,
    VariableNode,
    Visitor,
    parse,
    validate,
    visit,
)
from strawberry.execution import optimized_is_awaitable

from waitrow.engine import Engine, limits
from waitrow.engine.errors import LimitExceeded

from ..errors import Rejected, graphql_errors
from ..schema import executable
from ..settings import Settings
from .context import Context
from .executor import PlannedExecutor, encode
from .plan import Plan
from .request import Request
from .selection import Selection

MOST_TOKENS = 50_000
_CACHED_CHARACTERS = 256 * limits.KIB
_PLANS_PER_DOCUMENT = 16


@dataclass(slots=True)
class _Document:
    ast: DocumentNode
    size: int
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

    def prepare(self, request: Request) -> Operation:
        """Raises `Rejected` or `LimitExceeded` for a request that must not run."""
        try:
            return self._prepare(request)
        except RecursionError:
            raise LimitExceeded("The operation's depth is over the limit.") from None
        except GraphQLError as error:  # A variable is null where an argument cannot be.
            raise Rejected("BAD_INPUT", [error]) from None

    def _prepare(self, request: Request) -> Operation:
        document = self._document(request.query)
        executor = PlannedExecutor.build(
            executable,
            document.ast,
            raw_variable_values=request.variables,
            operation_name=request.operation_name or None,
            is_awaitable=optimized_is_awaitable,  # type: ignore[arg-type]
        )
        if isinstance(executor, list):
            raise Rejected("BAD_INPUT" if executor[0].nodes else "BAD_REQUEST", executor)
        assert isinstance(executor, PlannedExecutor)
        variant = (request.operation_name, *map(executor.variable_values.coerced.get, document.conditions))
        if (plan := document.plans.get(variant)) is None:
            if len(document.plans) >= _PLANS_PER_DOCUMENT:
                document.plans.clear()
            plan = document.plans[variant] = Plan(executor, self._settings)
        plan.check_cost(executor.variable_values)
        return Operation(executor.operation.operation, plan, executor, (request.query, variant))

    def _document(self, text: str) -> _Document:
        try:
            return self._documents[text]
        except KeyError:
            document = _read(text)
        if document.size <= _CACHED_CHARACTERS // 8:
            self._documents[text] = document
        return document


def _read(text: str) -> _Document:
    try:
        ast = parse(text, max_tokens=MOST_TOKENS, max_comments=MOST_TOKENS, allow_empty_selection_sets=False)
    except GraphQLError as error:
        too_large = error.message.endswith("Parsing aborted.")
        raise Rejected(LimitExceeded.code if too_large else "GRAPHQL_PARSE_FAILED", [error]) from None
    if errors := validate(executable, ast, max_errors=20):
        raise Rejected("GRAPHQL_VALIDATION_FAILED", errors)
    conditions = _Conditions()
    if "@" in text:
        visit(ast, conditions)
    return _Document(ast, len(text), sorted(conditions.names))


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
