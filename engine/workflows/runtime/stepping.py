"""Where a step's code runs: a plain `def` on a thread of its own, and an `async def` on the steps' loop."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from ...core.shapes import JsonObject
from ..errors import describe
from .bridge import on_loop

if TYPE_CHECKING:
    from ...engine import Engine

T = TypeVar("T")

CLEAN_UP_SECONDS = 1.0  # For a try that timed out, before the next may begin.
_outliving: set[asyncio.Task[Any]] = set()


def in_thread(call: Callable[[], T]) -> Awaitable[T]:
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


@dataclass(slots=True, eq=False)
class Work:
    """One try of a step. Its outcome is made where it ran, since that too may run the user's code."""

    label: str
    call: Callable[[], Any]
    stored: Callable[[object], JsonObject]
    failed: Callable[[BaseException], JsonObject]
    timeout: float | None
    began: float | None = None
    ended: float | None = None
    is_given_up: bool = False  # Its code may run on all the same.

    def run(self) -> JsonObject | Awaitable[Any]:
        self.began = time.monotonic()
        try:
            value = self.call()
        except BaseException as error:
            return self._end(self.failed, error)
        return value if inspect.isawaitable(value) else self._end(self.stored, value)

    async def finish(self, awaitable: Awaitable[Any] | None) -> JsonObject:
        task = asyncio.current_task()
        assert task
        task.set_name(self.label)
        self.began = self.began or time.monotonic()
        try:
            value = await (self.call() if awaitable is None else awaitable)
        except BaseException as error:
            return self._end(self.failed, error)  # Whoever cancelled it does not read this.
        return self._end(self.stored, value)

    def time_left(self) -> float:
        assert self.timeout
        return self.timeout - ((self.ended or time.monotonic()) - self.began if self.began else 0)

    def _end(self, outcome_of: Callable[[Any], JsonObject], value: object) -> JsonObject:
        self.ended = time.monotonic()
        return outcome_of(value)


async def outwait(works: list[Work], seconds: float) -> None:
    """Gives steps that were cancelled the time to stop. A thread cannot be made to."""
    until = time.monotonic() + seconds
    while any(work.began and not work.ended for work in works) and time.monotonic() < until:
        await asyncio.sleep(0.01)


@dataclass(frozen=True, slots=True)
class Stage:
    """What a run's steps run on."""

    engine: Engine
    loop: asyncio.AbstractEventLoop
    works: dict[asyncio.Task[Any] | None, Work] = field(default_factory=dict)  # By the task that awaits each.

    async def perform(self, work: Work) -> JsonObject:
        self.works[task := asyncio.current_task()] = work
        try:
            return await (self._perform(work) if work.timeout is None else self._perform_in_time(work))
        finally:
            work.is_given_up = True
            del self.works[task]

    async def _perform_in_time(self, work: Work) -> JsonObject:
        # Timed from outside, since the step may block its loop, or swallow its cancellation.
        task = asyncio.create_task(self._perform(work))
        _outliving.add(task)
        task.add_done_callback(_outliving.discard)
        try:
            while not task.done() and (left := work.time_left()) > 0:
                await asyncio.wait([task], timeout=left)
            if work.time_left() > 0:
                return task.result()
        finally:
            task.cancel()
        await asyncio.wait([task], timeout=CLEAN_UP_SECONDS)
        return work.failed(TimeoutError(f"took over {work.timeout:g}s"))

    async def _perform(self, work: Work) -> JsonObject:
        awaitable = None
        if not inspect.iscoroutinefunction(work.call):
            result = await in_thread(work.run)
            if isinstance(result, dict):
                return result
            awaitable = result
        return await on_loop(self.loop, work.finish(awaitable))
