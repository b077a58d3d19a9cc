"""The event loop that workflow code runs on: it has no clock and no I/O, so every replay is the same."""

import asyncio
import sys
from collections import deque
from collections.abc import Callable, Coroutine
from contextvars import Context
from typing import Any, NoReturn

from .abandon import abandon, skip_finalizer
from .errors import Unsupported

_SPINS = 1_000_000
_NO_TIMERS = (
    "asyncio's timers do not survive a restart. Use waitrow's `sleep`, a wait's `timeout`, "
    "or `first(work, sleep(...))`."
)
_NO_IO = "A workflow cannot use threads, sockets or processes. Move that work into a @step."
_IO = """run_in_executor call_soon_threadsafe getaddrinfo getnameinfo create_connection create_unix_connection
create_server create_datagram_endpoint sock_connect subprocess_exec subprocess_shell add_reader add_writer"""


def _refusing(message: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise Unsupported(message)

    return refuse


class ReplayLoop(asyncio.AbstractEventLoop):
    def __init__(self) -> None:
        self._ready: deque[asyncio.Handle] = deque()
        self._tasks: set[asyncio.Task[Any]] = set()

    def run_until_idle(self) -> None:
        """Runs until every task is waiting. Called from a task of the real loop, which it stands in for."""
        real_loop, real_task, hooks = (
            asyncio.get_running_loop(),
            asyncio.current_task(),
            sys.get_asyncgen_hooks(),
        )
        assert real_task
        asyncio._leave_task(real_loop, real_task)
        asyncio._set_running_loop(self)
        sys.set_asyncgen_hooks(firstiter=skip_finalizer, finalizer=None)
        try:
            for _ in range(_SPINS):
                if not self._ready:
                    return
                if not (handle := self._ready.popleft()).cancelled():
                    handle._run()
            raise Unsupported("The workflow spins without waiting. Poll with waitrow's `sleep`.")
        finally:
            sys.set_asyncgen_hooks(*hooks)
            asyncio._set_running_loop(real_loop)
            asyncio._enter_task(real_loop, real_task)

    def close(self) -> None:
        for task in self._tasks:
            abandon(task.get_coro())
        self._tasks.clear()
        self._ready.clear()

    def call_soon(
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:  # type: ignore[override]
        self._ready.append(handle := asyncio.Handle(callback, args, self, context))
        return handle

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:  # type: ignore[override]
        task = asyncio.Task(coro, loop=self, **options)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def get_debug(self) -> bool:
        return False

    def is_closed(self) -> bool:
        return False

    def is_running(self) -> bool:
        return True

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """Silent: each replay would report the same unawaited task again."""


for _name in ("time", "call_later", "call_at"):
    setattr(ReplayLoop, _name, _refusing(_NO_TIMERS))
for _name in _IO.split():
    setattr(ReplayLoop, _name, _refusing(_NO_IO))
