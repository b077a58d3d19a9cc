"""An event loop for steps alone, and an engine that they can use from there."""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ...core.tasks import wait_for

if TYPE_CHECKING:
    from ...engine import Engine

T = TypeVar("T")
Loop = asyncio.AbstractEventLoop

CLOSING_SECONDS = 2.0


async def on_loop(loop: Loop, work: Coroutine[Any, Any, T]) -> T:
    """Runs `work` there, with this task's context. Cancelling this cancels that."""
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


@asynccontextmanager
async def loop_in_a_thread() -> AsyncIterator[Loop]:
    home = asyncio.get_running_loop()
    loop: Loop = type(home)()
    closing, closed = asyncio.Event(), asyncio.Event()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop):
            until_closing = loop.create_task(closing.wait())
            while not until_closing.done():
                with suppress(SystemExit, KeyboardInterrupt):  # From a task that a step made.
                    loop.run_until_complete(until_closing)
        with suppress(RuntimeError):  # No one waits any more.
            home.call_soon_threadsafe(closed.set)

    threading.Thread(target=serve, name="waitrow steps", daemon=True).start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(closing.set)
        await wait_for(closed, CLOSING_SECONDS)


class _Bridged:
    """One of an engine's services, whose methods run at `home` whichever loop calls them."""

    def __init__(self, service: object, home: Loop) -> None:
        self._service = service
        self._home = home

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._service, name)
        if inspect.iscoroutinefunction(found):
            return partial(self._call, found)
        if inspect.isasyncgenfunction(found):
            return partial(self._iterate, found)
        return partial(self._home.call_soon_threadsafe, found) if name == "ring" else found

    async def _call(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        here = asyncio.get_running_loop()

        def lent(value: Any) -> Any:
            """The connection that was given to `within` belongs to the caller's loop."""
            if isinstance(value, partial) and inspect.iscoroutinefunction(value):
                return lambda *given: on_loop(here, value(*given))
            return value

        named = {name: lent(value) for name, value in kwargs.items()}
        return await on_loop(self._home, method(*map(lent, args), **named))

    async def _iterate(self, method: Callable[..., AsyncGenerator[T]], *args: Any) -> AsyncGenerator[T]:
        stream, turn = method(*args), asyncio.Lock()

        async def in_turn(call: Callable[[], Awaitable[Any]]) -> Any:
            async with turn:  # Closing must wait for a read that was cancelled.
                return await call()

        try:
            while True:
                yield await on_loop(self._home, in_turn(stream.__anext__))
        except StopAsyncIteration:
            return
        finally:
            await on_loop(self._home, in_turn(stream.aclose))


def bridged(engine: Engine) -> Engine:
    home, services = asyncio.get_running_loop(), engine.services
    each: dict[str, Any] = {f.name: _Bridged(getattr(services, f.name), home) for f in fields(services)}
    return engine._with(services=replace(services, **each))
