"""The long-running commands: a server, several on one port, the demo, and a worker."""

import asyncio
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from tempfile import TemporaryDirectory

import structlog
import uvloop
from prometheus_client.multiprocess import mark_process_dead

from waitrow.engine import Engine, WaitrowError, Worker
from waitrow.engine.core.errors import SetupError

from ..settings import Settings
from . import server
from .logs import configure_logs
from .modules import load_workflows

log = structlog.get_logger("waitrow")


def serve(settings: Settings, module: str | None) -> None:
    with server.listen(settings.host, settings.port) as listener:
        url = server.url_of(listener)

        async def announce() -> None:
            log.info("serving", url=f"{url}/graphql")

        if settings.workers == 1:
            _serve(settings, module, listener, announce)
        else:
            with TemporaryDirectory(prefix="waitrow-metrics-") as folder:
                os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
                _supervise(settings, module, _share(listener, settings.workers))


def _serve(
    settings: Settings, module: str | None, listener: socket.socket, ready: Callable[[], Awaitable[None]]
) -> None:
    workflows = load_workflows(module) if module else ()
    from ..app import create_app  # Workers and supervisors need no GraphQL.

    server.run(create_app(settings, workflows), listener, ready)


def demo(settings: Settings) -> None:
    from ..app import create_app
    from .demo import WORKFLOWS, keep_moving, links

    app = create_app(settings, WORKFLOWS)
    with server.listen(settings.host, settings.port) as listener:

        async def play() -> None:
            print("\nwaitrow is running. These links are signed in; Ctrl-C stops it.")
            print("Now and then an order fails on purpose, and is logged here. Retry it from the board.\n")
            for title, link in links(server.url_of(listener), app.state.authenticator):
                print(f"{title}:\n  {link}\n", flush=True)
            await keep_moving(app.state.engine)

        server.run(app, listener, play)


def work(settings: Settings, module: str) -> None:
    workflows = load_workflows(module)

    async def until_stopped() -> None:
        stopped = asyncio.Event()
        for number in server.stop_signals():
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        async with Engine.connect(settings=settings) as engine:
            await engine.listen()
            async with Worker(engine, workflows, concurrency=settings.worker_concurrency):
                log.info("working", workflows=[workflow.name for workflow in workflows])
                await stopped.wait()
                log.info("draining")

    uvloop.run(until_stopped())


# Several servers on one port


def _share(listener: socket.socket, count: int) -> list[socket.socket]:
    """A socket for each process. Linux spreads connections evenly only if each has its own."""
    if sys.platform != "linux":
        return [listener] * count
    host, port = listener.getsockname()[:2]
    listener.close()  # It has shown that no other server has the port, which a shared bind would not.
    return [server.listen(host, port, reuse_port=True) for _ in range(count)]


class _Child:
    def __init__(self, settings: Settings, module: str | None, listener: socket.socket) -> None:
        spawn = multiprocessing.get_context("spawn")
        self.listener = listener
        self._report, reporter = spawn.Pipe(duplex=False)
        self.process = spawn.Process(target=_serve_as_child, args=(settings, module, listener, reporter))
        self.process.start()
        reporter.close()

    def failure(self) -> str | None:
        """Wait for it to start. Gives the reason if it did not."""
        try:
            failure: str | None = self._report.recv()
        except EOFError:
            return "A server process ended as it started."
        return failure


def _serve_as_child(
    settings: Settings, module: str | None, listener: socket.socket, report: Connection
) -> None:
    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    async def ready() -> None:
        report.send(None)

    threading.Thread(target=follow_parent, daemon=True).start()
    configure_logs(settings)
    with suppress(KeyboardInterrupt):
        try:
            _serve(settings, module, listener, ready)
        except WaitrowError as error:
            report.send(str(error))


def _supervise(settings: Settings, module: str | None, listeners: list[socket.socket]) -> None:
    """Keep one process on each listener until a stop signal."""
    children: list[_Child] = []
    for number in server.stop_signals():
        signal.signal(number, signal.default_int_handler)
    try:
        children.extend(_Child(settings, module, listener) for listener in listeners)
        for child in children:
            if failure := child.failure():
                raise SetupError(failure)
        log.info("serving", url=f"{server.url_of(listeners[0])}/graphql", workers=len(children))
        while True:
            wait([child.process.sentinel for child in children])
            for index, child in enumerate(children):
                if not child.process.is_alive():
                    log.warning(
                        "replacing a server process", pid=child.process.pid, status=child.process.exitcode
                    )
                    mark_process_dead(child.process.pid)  # type: ignore[no-untyped-call]
                    children[index] = _Child(settings, module, child.listener)
                    if failure := children[index].failure():
                        log.error("a server process did not start", reason=failure)
                        time.sleep(1)
    except KeyboardInterrupt:
        pass
    finally:
        for number in server.stop_signals():
            signal.signal(number, signal.SIG_IGN)
        for child in children:
            child.listener.close()
            child.process.terminate()
        for child in children:
            child.process.join()
