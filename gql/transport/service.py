"""What the transports share while the server runs."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from graphql import OperationType

from waitrow.engine import Caller, Engine
from waitrow.engine.core.errors import LimitExceeded

from ..execution.operations import Operation, Operations
from ..live.fanout import Fanout
from ..live.outbox import Outbox
from ..settings import Settings
from ..web import metrics
from ..web.auth import Authenticator, Session


class Ending(NamedTuple):
    """Why a connection ends, as a websocket's close frame says it."""

    code: int
    reason: str


# graphql-ws reconnects after both of these.
EXPIRED = Ending(4403, "UNAUTHENTICATED: The token has expired.")
RESTARTING = Ending(1012, "The server is restarting.")


class Service:
    def __init__(
        self, settings: Settings, engine: Engine, authenticator: Authenticator, closing: asyncio.Event
    ) -> None:
        self.settings = settings
        self.authenticate = authenticator.authenticate
        self.prepare = Operations(settings).prepare
        self._engine = engine
        self._closing = closing
        self._fanout = Fanout(engine, concurrency=max(1, settings.pool_size // 4))
        self._open: set[Callable[[Ending], None]] = set()
        self._per_caller = Counter[tuple[str, str | None]]()

    async def answer(self, operation: Operation, caller: Caller) -> bytes:
        """The response to a query or a mutation."""
        started = time.perf_counter()
        response = await operation.run(self._engine.for_response(caller))
        metrics.LATENCY[operation.kind.value].observe(time.perf_counter() - started)
        return response

    async def stream(
        self, operation: Operation, caller: Caller, outbox: Outbox, head: str, tail: str
    ) -> None:
        """Put the results of any operation in `outbox`."""
        if operation.kind is OperationType.SUBSCRIPTION:
            await self._fanout.stream(operation, caller, outbox, head, tail)
        else:
            outbox.say(head + (await self.answer(operation, caller)).decode() + tail)

    @contextmanager
    def connected(self, session: Session, end: Callable[[Ending], None]) -> Iterator[None]:
        """Counts a connection against its caller, and calls `end` at token expiry or shutdown."""
        who, most = (session.caller.namespace, session.caller.id), self.settings.max_connections_per_caller
        if self._per_caller[who] >= most:
            raise TooManyConnections(f"One caller may have {most} connections open.")
        expiry = asyncio.get_running_loop().call_later(max(0, session.expires_at - time.time()), end, EXPIRED)
        self._per_caller[who] += 1
        self._open.add(end)
        if self._closing.is_set():
            end(RESTARTING)
        try:
            yield
        finally:
            expiry.cancel()
            self._open.discard(end)
            self._per_caller[who] -= 1
            if not self._per_caller[who]:
                del self._per_caller[who]

    async def end_streams_when_closing(self) -> None:
        await self._closing.wait()
        for end in [*self._open]:
            end(RESTARTING)


class TooManyConnections(LimitExceeded):
    status = 429
