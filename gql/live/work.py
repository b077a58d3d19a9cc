"""How the work behind streams shares the database, outlasts an outage, and stops."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import count
from time import monotonic
from typing import Any, TypeVar

from waitrow.engine import Engine, LimitExceeded, TimedOut
from waitrow.engine.interface import patiently

T = TypeVar("T")

_REST_PER_EVENT = 0.002
_REST_PER_SECOND_OF_WORK = 39
_LONGEST_REST = 1.0
_TIMEOUTS = 3


class Turns:
    """Bounds the statements that streams have in flight, so that writes always find a connection.

    Each kind has its own queue: neither an event nor a first value waits behind other people's reruns.
    """

    def __init__(self, engine: Engine, concurrency: int) -> None:
        self.deliveries = asyncio.Semaphore(concurrency)
        self.first_values = asyncio.Semaphore(concurrency)
        self._reruns = asyncio.Semaphore(concurrency)
        self._feed = engine.services.feed
        self._events_seen = 0

    @asynccontextmanager
    async def rerun(self) -> AsyncIterator[None]:
        """The turn rests afterwards, the longer the more is being written, to leave writers the CPU."""
        await self._reruns.acquire()
        started = monotonic()
        try:
            yield
        finally:
            events, self._events_seen = self._feed.events_read - self._events_seen, self._feed.events_read
            worked = monotonic() - started
            rest = min(events * _REST_PER_EVENT, worked * _REST_PER_SECOND_OF_WORK, _LONGEST_REST)
            asyncio.get_running_loop().call_later(rest, self._reruns.release)


async def persistently(attempt: Callable[[], Awaitable[T]]) -> T:
    """A stream stays open through an outage, but not for a query that keeps running out of time."""
    timeouts = count(1)

    async def counted() -> T:
        try:
            return await attempt()
        except TimedOut:
            if next(timeouts) < _TIMEOUTS:
                raise
        raise LimitExceeded(
            "The subscription's query keeps running out of time. Narrow its filter or window."
        )

    return await patiently(counted)


def stop(task: asyncio.Task[Any]) -> None:
    """Cancels until the task ends, without waiting: a library's timeout can swallow one cancellation."""
    if task.cancel():
        asyncio.get_running_loop().call_later(1, stop, task)
