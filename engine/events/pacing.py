"""Spreads a fan-out over turns of the event loop, so that a request never waits for the whole of one."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import lru_cache

_AT_A_TIME = 8


class Pacer:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._line: deque[Callable[[], object]] = deque()
        self._allowance = _AT_A_TIME

    def call(self, wake: Callable[[], object]) -> None:
        """At once, unless this turn of the loop has had its share."""
        if self._allowance == _AT_A_TIME:
            self._loop.call_soon(self._turn)
        if self._allowance:
            self._allowance -= 1
            wake()
        else:
            self._line.append(wake)

    def _turn(self) -> None:
        self._allowance = _AT_A_TIME
        for _ in range(min(_AT_A_TIME, len(self._line))):
            self.call(self._line.popleft())


@lru_cache(maxsize=1)
def _pacer(loop: asyncio.AbstractEventLoop) -> Pacer:
    return Pacer(loop)


def paced(wake: Callable[[], object]) -> None:
    _pacer(asyncio.get_running_loop()).call(wake)
