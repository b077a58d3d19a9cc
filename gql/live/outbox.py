"""What is waiting to be written to one connection."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn

from waitrow.engine.interface import limits, paced

from ..web.errors import TooSlow

CAPACITY = 256 * limits.KIB
_WRITE_BYTES = 32 * limits.KIB

# Writes each payload between a head and a tail.
Write = Callable[[str, Sequence[str], str], Awaitable[None]]


class Outbox:
    """Putting never waits, so one connection cannot delay another. Producers stop while it is full."""

    def __init__(self, heartbeat: str, seconds: float) -> None:
        self.size = 0
        self.beats = 0
        self._heartbeat = heartbeat
        self._seconds = seconds
        self._queue: deque[tuple[str, Sequence[str], str, int]] = deque()
        self._writes = 0
        self._filled = asyncio.Event()
        self._emptied = asyncio.Event()

    @property
    def is_full(self) -> bool:
        return self.size > CAPACITY

    def put(self, head: str, payloads: Sequence[str], tail: str, size: int) -> None:
        self._queue.append((head, payloads, tail, size))
        self.size += size
        if self.size > _WRITE_BYTES:  # Waiting for its turn, it could overflow.
            self._filled.set()
        elif len(self._queue) == 1:
            paced(self._filled.set)

    def say(self, text: str) -> None:
        self.put("", (text,), "", len(text))

    def beat(self) -> None:
        self.beats += 1
        self.say(self._heartbeat)

    async def drained(self) -> None:
        while self.size:
            self._emptied.clear()
            await self._emptied.wait()

    async def drained_steadily(self) -> None:
        """As `drained`, but raises `TooSlow` if the client reads nothing for a heartbeat's time."""
        while self.size:
            writes = self._writes
            try:
                async with asyncio.timeout(self._seconds):
                    await self.drained()
            except TimeoutError:
                if writes == self._writes:
                    raise TooSlow(
                        "The client stopped reading. Subscribe again from its last cursor."
                    ) from None

    async def pour(self, write: Write) -> NoReturn:
        """Write whatever is put, and a heartbeat at intervals."""
        self._timer = asyncio.get_running_loop().call_later(self._seconds, self._beat)
        try:
            while True:
                await self._filled.wait()
                while self._queue:
                    head, payloads, tail, size = self._take()
                    await write(head, payloads, tail)
                    self.size -= size
                    self._writes += 1
                self._filled.clear()
                self._emptied.set()
        finally:
            self._timer.cancel()

    def _take(self) -> tuple[str, Sequence[str], str, int]:
        """The next entry, with those behind it that can share its write."""
        head, payloads, tail, size = self._queue.popleft()
        while self._queue and size < _WRITE_BYTES and self._queue[0][::2] == (head, tail):
            _, more, _, extra = self._queue.popleft()
            payloads, size = [*payloads, *more], size + extra
        return head, payloads, tail, size

    def _beat(self) -> None:
        if not self.size:
            self.beat()
        self._timer = asyncio.get_running_loop().call_later(self._seconds, self._beat)
