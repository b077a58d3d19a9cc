"""Steps: a workflow's side effects, run at least once and then replayed from their stored result."""

from __future__ import annotations

import asyncio
import contextvars
import copy
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial, update_wrapper
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, overload

from ...core.shapes import JsonObject
from ...core.tracing import mark_failed
from ...core.values import Delay, Duration, Name, adapter, parse
from ..codec import annotation, detached, dump, fingerprint, load
from ..errors import PermanentError, StepFailed, Unsupported, describe
from ..runtime.replay import Attempt, Lease, current_replay

if TYPE_CHECKING:
    from ...engine import Engine

P = ParamSpec("P")
Q = ParamSpec("Q")
T = TypeVar("T")

log = logging.getLogger("waitrow")
LONGEST_BACKOFF = 3600.0


@dataclass(frozen=True, slots=True)
class StepContext:
    engine: Engine
    """The worker's engine, in the run's namespace. Its writes are refused once the run is lost."""
    key: str
    """The same on every try of this call, and on no other: an idempotency key for outside services."""
    attempt: int
    workflow_id: str


_context: contextvars.ContextVar[StepContext] = contextvars.ContextVar("step")


def current_step() -> StepContext:
    if (context := _context.get(None)) is None:
        raise Unsupported("current_step() works only inside a @step.")
    return context


def _in_thread(call: Callable[[], T]) -> Awaitable[T]:
    """A thread of its own: one that is stuck past its timeout must hold up neither a pool nor an exit."""
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(
                    RuntimeError(describe(error)) if isinstance(error, StopIteration) else error
                )

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return asyncio.wrap_future(future)


class Step(Generic[P, T]):
    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None,
        retries: int,
        backoff: Delay,
        timeout: Duration | None,
    ) -> None:
        update_wrapper(self, function)
        self._function = function
        self._signature = inspect.signature(function)
        self._name: str = parse(Name, name or function.__name__)
        self._result_type: Any = None
        self._retries = retries
        self._backoff: float = parse(Delay, backoff)
        self._timeout: float | None = None if timeout is None else parse(Duration, timeout)

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self: Step[Concatenate[Any, Q], T], instance: object, owner: type) -> Step[Q, T]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """As a method. The instance is no part of the history, so it may hold clients and settings."""
        if instance is None:
            return self
        bound = copy.copy(self)
        bound._function = self._function.__get__(instance, owner)
        bound._signature = inspect.signature(bound._function)
        return bound

    async def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T
        if _context.get(None):  # Inside another step, it is a plain function.
            result = await self._invoke(args, kwargs)
            return result
        replay = current_replay("A step")
        if self._result_type is None:  # Late enough for forward references, yet before any side effect.
            adapter(shape := annotation(self._function, "return"))
            self._result_type = shape
        run = replay.run
        arguments = self._signature.bind(*args, **kwargs).arguments
        name = replay.numbered(f"step:{self._name}({fingerprint(arguments)})")
        stable = fingerprint([run.namespace, run.id, run.created_at, name]) + fingerprint([run.number, name])
        attempt = 0
        while True:
            attempt += 1
            key = f"{name}:{attempt}"
            context = partial(StepContext, key=stable, attempt=attempt, workflow_id=run.id)
            work = partial(self._attempt, args, kwargs, context)
            outcome = await replay.ask(key, attempt=partial(self._traced, run, replay.trace, attempt, work))
            if "error" not in outcome:
                result = load(self._result_type, outcome["value"])
                return result
            if outcome["retry_in"] is None:
                raise StepFailed(f"{self._name}: {outcome['error']}", outcome["type"], key)
            await replay.ask(f"sleep:{key}", seconds=outcome["retry_in"])

    async def _invoke(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = partial(self._function, *args, **kwargs)
        result = call() if inspect.iscoroutinefunction(self._function) else await _in_thread(call)
        return await result if inspect.isawaitable(result) else result

    async def _traced(
        self, run: Lease, trace: str | None, attempt: int, work: Attempt, engine: Engine
    ) -> JsonObject:
        with run.span(f"step {self._name}", trace) as span:
            span.set_attribute("waitrow.step.attempt", attempt)
            outcome = await work(engine)
            if "error" in outcome:
                mark_failed(span, outcome["type"])
            return outcome

    async def _attempt(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        context: Callable[..., StepContext],
        engine: Engine,
    ) -> JsonObject:
        """Runs on the real loop. Whether to retry is decided here and stored, so that options may change."""
        _context.set(context(engine))
        attempt, task, deadline = (
            current_step().attempt,
            asyncio.current_task(),
            asyncio.timeout(self._timeout),
        )
        try:
            async with deadline:
                # On copies, since a replay would not repeat what the step did to the workflow's data.
                value = await self._invoke(detached(args), detached(kwargs))
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            final = attempt > self._retries or isinstance(error, PermanentError | Unsupported)
            pause = None if final else min(self._backoff * 2 ** min(attempt - 1, 40), LONGEST_BACKOFF)
            # The exception's text may hold a payload, so it goes to the run and not to the log.
            log.info("Step %s failed on try %d with %s", self._name, attempt, type(error).__name__)
            return _failure(
                TimeoutError(f"took over {self._timeout:g}s") if deadline.expired() else error, pause
            )
        try:
            return {"value": dump(self._result_type, value, "result")}
        except Exception as error:  # The work is done, so another try would only repeat it.
            return _failure(error, None)


def _failure(error: BaseException, retry_in: float | None) -> JsonObject:
    return {"error": describe(error), "type": type(error).__name__, "retry_in": retry_in}


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, T]], /) -> Step[P, T]: ...
    @overload
    def __call__(self, function: Callable[P, T], /) -> Step[P, T]: ...


@overload
def step(function: Callable[P, Coroutine[Any, Any, T]], /) -> Step[P, T]: ...
@overload
def step(function: Callable[P, T], /) -> Step[P, T]: ...
@overload
def step(
    *, name: str | None = None, retries: int = 3, backoff: Delay = "1s", timeout: Duration | None = None
) -> _Decorator: ...
def step(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    retries: int = 3,
    backoff: Delay = "1s",
    timeout: Duration | None = None,
) -> Any:
    """Declare a side effect. The pause between tries starts at `backoff` and doubles, up to an hour.

    A plain `def` runs in a thread. The return annotation decides how the stored result is read back.
    """
    declare = partial(Step[Any, Any], name=name, retries=retries, backoff=backoff, timeout=timeout)
    return declare if function is None else declare(function)
