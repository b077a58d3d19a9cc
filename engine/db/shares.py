"""Sharing a few connections, so that no caller or namespace can take them all."""

import asyncio
from weakref import WeakValueDictionary

from ..core.errors import Unavailable


class Shares:
    """A namespace leaves one of `size` to the others, and a caller leaves one of those to its namespace."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._gates = WeakValueDictionary[tuple[str | None, ...], asyncio.Semaphore]()

    async def take(self, namespace: str, caller: str | None, *, seconds: float) -> list[asyncio.Semaphore]:
        """The narrowest gate comes first, so that a crowd waits at its own, and not in front of others."""
        held: list[asyncio.Semaphore] = []
        deadline = asyncio.get_running_loop().time() + seconds
        try:
            for key in (namespace, caller), (namespace,), ():
                if (gate := self._gates.get(key)) is None:
                    gate = self._gates[key] = asyncio.Semaphore(max(1, self._size - len(key)))
                if gate.locked():
                    async with asyncio.timeout_at(deadline):
                        await gate.acquire()
                else:
                    await gate.acquire()
                held.append(gate)
        except BaseException as error:
            self.give_back(held)
            if isinstance(error, TimeoutError):
                raise Unavailable("The database is busy with other reads. Try again.") from None
            raise
        return held

    def give_back(self, held: list[asyncio.Semaphore]) -> None:
        for gate in reversed(held):
            gate.release()
