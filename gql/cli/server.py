"""Serving the app from one process, with uvicorn."""

import asyncio
import resource
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
import uvloop
from uvicorn.lifespan.on import LifespanOn

from waitrow.engine.core import limits
from waitrow.engine.core.errors import SetupError
from waitrow.engine.core.tasks import background

BACKLOG = 8192  # Every subscriber reconnects at once after a restart.
GRACE_SECONDS = 10
STALLED_SECONDS = 120
KEEP_ALIVE_SECONDS = 75  # Above the usual 60 of a proxy, so that the proxy is the one to close.


def listen(host: str, port: int, *, reuse_port: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host.strip("[]"), port), family=family, backlog=BACKLOG, reuse_port=reuse_port
        )
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise SetupError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from None
    if sys.platform == "linux":  # Connections inherit it, so the kernel drops those that take no more data.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_SECONDS * 1000)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def stop_signals() -> list[signal.Signals]:
    """The signals that end a process cleanly. A closed terminal is one, except under nohup."""
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hangup]


def run(app: Any, listener: socket.socket, beside: Callable[[], Awaitable[None]]) -> None:
    """Serve until a stop signal. `beside` starts once the app is ready, and is cancelled before it closes."""
    _allow_many_sockets()
    config = uvicorn.Config(
        app,
        http="httptools",
        ws="websockets-sansio",
        ws_max_size=limits.REQUEST_BYTES,
        ws_per_message_deflate=False,  # It would compress each event once for each subscriber.
        interface="asgi3",
        workers=1,
        backlog=BACKLOG,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    config.load()
    config.lifespan_class = _Lifespan
    uvloop.run(_Server(config, app.state.closing, beside).serve([listener]))


def _allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (2**20, 10_240):  # macOS refuses more than the second, whatever its hard limit says.
        with suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
            return


class _Lifespan(LifespanOn):
    """Raises the app's own error to the caller, where uvicorn would log a traceback and exit."""

    async def startup(self) -> None:
        scope = {"type": "lifespan", "asgi": {"version": "3.0"}, "state": self.state}
        self._app = asyncio.create_task(self.config.loaded_app(scope, self.receive, self.send))
        self._app.add_done_callback(lambda _: self.startup_event.set())
        self.receive_queue.put_nowait({"type": "lifespan.startup"})
        await self.startup_event.wait()
        if self._app.done():
            await self._app

    async def shutdown(self) -> None:
        self.receive_queue.put_nowait({"type": "lifespan.shutdown"})
        await self._app

    async def send(self, message: Any) -> None:
        if message["type"] == "lifespan.startup.complete":
            self.startup_event.set()

    def has_ended(self) -> bool:
        return self._app.done()


class _Server(uvicorn.Server):
    lifespan: _Lifespan

    def __init__(self, config: uvicorn.Config, closing: asyncio.Event, beside: Callable[[], Awaitable[None]]):
        super().__init__(config)
        self._closing = closing
        self._beside = beside

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn would raise the signal again afterwards, and so make a clean stop look like a crash.
        for number in stop_signals():
            signal.signal(number, self.handle_exit)
        yield

    async def main_loop(self) -> None:
        self._companion = asyncio.ensure_future(self._beside())
        await super().main_loop()

    async def on_tick(self, counter: int) -> bool:
        failed = self._companion.done() and self._companion.exception() is not None
        return await super().on_tick(counter) or failed or self.lifespan.has_ended()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._closing.set()  # Open streams would otherwise hold the shutdown until its grace ran out.
        try:
            if companion := getattr(self, "_companion", None):
                companion.cancel()
                with suppress(asyncio.CancelledError):
                    await companion
        finally:
            async with background(self._drop_stalled()):
                await super().shutdown(sockets)

    async def _drop_stalled(self) -> None:
        """Closing waits for the write buffer, which never drains if the client has stopped reading."""
        unsent: dict[Any, int] = {}
        while True:
            transports = [connection.transport for connection in self.server_state.connections]
            before, unsent = (
                unsent,
                {transport: transport.get_write_buffer_size() for transport in transports},
            )
            for transport, size in unsent.items():
                if size and size == before.get(transport):
                    transport.abort()
            await asyncio.sleep(1)
