"""Steps: a workflow's side effects, run at least once and then replayed from their stored result."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property, partial, update_wrapper
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, TypeVar, overload

import msgspec

from ..errors import BadInput
from ..models import JsonObject
from ..values import Delay, Duration, Name, parse
from .codec import annotation, dump, fingerprint, load
from .errors import PermanentError, StepFailed, Unsupported, describe
from .replay import current_replay

if TYPE_CHECKING:
    from ..engine import Engine

P = ParamSpec("P")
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
        self._name: str = parse(Name, name or function.__name__)  # type: ignore[arg-type]
        self._retries = retries
        self._backoff: float = parse(Delay, backoff)  # type: ignore[arg-type]
        self._timeout: float | None = None if timeout is None else parse(Duration, timeout)  # type: ignore[arg-type]

    @cached_property
    def _result_type(self) -> Any:
        return annotation(self._function, "return")

    async def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        call = partial(self._function, *args, **kwargs)
        result: T
        if _context.get(None):  # Inside another step, it is a plain function.
            result = await self._invoke(call)
            return result
        replay = current_replay("A step")
        run = replay.run
        name = replay.numbered(
            f"step:{self._name}({fingerprint(self._signature.bind(*args, **kwargs).arguments)})"
        )
        stable = fingerprint([run.namespace, run.id, run.created_at, name]) + fingerprint([run.number, name])
        attempt = 0
        while True:
            attempt += 1
            key = f"{name}:{attempt}"
            outcome = await replay.ask(key, attempt=partial(self._attempt, call, stable, attempt, run.id))
            if "error" not in outcome:
                result = load(self._result_type, outcome["value"])
                return result
            if outcome["retry_in"] is None:
                raise StepFailed(f"{self._name}: {outcome['error']}", outcome["type"], key)
            await replay.ask(f"sleep:{key}", seconds=outcome["retry_in"])

    async def _invoke(self, call: Callable[[], Any]) -> Any:
        result = call() if inspect.iscoroutinefunction(self._function) else await _in_thread(call)
        return await result if inspect.isawaitable(result) else result

    async def _attempt(
        self, call: Callable[[], Any], key: str, attempt: int, run: str, engine: Engine
    ) -> JsonObject:
        """Runs on the real loop. Whether to retry is decided here and stored, so that options may change."""
        _context.set(StepContext(engine, key, attempt, run))
        try:
            async with asyncio.timeout(self._timeout):
                value = await self._invoke(call)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (
                isinstance(error, asyncio.CancelledError)
                and (task := asyncio.current_task())
                and task.cancelling()
            ):
                raise
            final = attempt > self._retries or isinstance(error, PermanentError | Unsupported)
            # The exception's text may hold a payload, so it goes to the run and not to the log.
            log.info("Step %s failed on try %d with %s", self._name, attempt, type(error).__name__)
            return _failure(
                error, None if final else min(self._backoff * 2 ** min(attempt - 1, 40), LONGEST_BACKOFF)
            )
        try:
            stored = dump(self._result_type, value, "result")
            load(self._result_type, msgspec.json.decode(stored))
        except (BadInput, ValueError) as error:
            return _failure(error, None)
        return {"value": stored}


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
    declare = partial(Step, name=name, retries=retries, backoff=backoff, timeout=timeout)
    return declare if function is None else declare(function)
