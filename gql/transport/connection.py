"""The life of a connection that streams."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from starlette.types import Message, Receive, Scope, Send

from waitrow.engine.interface import cancel_all

from ..live.outbox import Outbox
from ..web.errors import problem
from .service import Ending, Service

GONE = Ending(1000, "")
_FAREWELL_SECONDS = 1


class Connection:
    """Runs its tasks until any of them, or the service, ends it."""

    def __init__(self, service: Service, scope: Scope, receive: Receive, send: Send, heartbeat: str) -> None:
        self._service = service
        self._scope = scope
        self._receive = receive
        self._send = send
        self._outbox = Outbox(heartbeat, service.settings.heartbeat_seconds)
        self._ended = asyncio.get_running_loop().create_future()

    def end(self, ending: Ending) -> None:
        if not self._ended.done():
            self._ended.set_result(ending)

    async def _live(self, *work: Callable[[], Awaitable[None]]) -> Ending:
        tasks = [asyncio.create_task(self._until_done(part)) for part in work]
        try:
            ending: Ending = await self._ended
        finally:
            await cancel_all(tasks)
        return ending

    async def _until_done(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            with suppress(OSError):  # How ASGI says that the client has left.
                await work()
            self.end(GONE)
        except Exception as error:
            self.end(Ending(1011, problem(error).details["code"]))

    async def _farewell(self, message: Message) -> None:
        """A client that has stopped reading, or has left, is not waited for."""
        with suppress(OSError, RuntimeError):
            async with asyncio.timeout(_FAREWELL_SECONDS):
                await self._send(message)
