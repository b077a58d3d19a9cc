"""The event loop that workflow code runs on: it has no clock and no I/O, so every replay is the same."""

import asyncio
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextvars import Context
from itertools import count
from types import FrameType
from typing import Any, NoReturn, TypeVarTuple

from ..errors import Unsupported
from .abandon import abandon, skip_finalizer

Args = TypeVarTuple("Args")

_SPINS = 1_000_000
_NO_TIMERS = (
    "asyncio's timers do not survive a restart. Use waitrow's `sleep`, a wait's `timeout`, "
    "or `first(work, sleep(...))`."
)
_NO_IO = "A workflow cannot use threads, sockets or processes. Move that work into a @step."
_NO_ORDER = "Give asyncio.as_completed a list, so that its work starts in the same order on every replay."


class _Task(asyncio.Task[Any]):
    """Hashed by its place in the run, not in memory, so that asyncio's sets of tasks replay in order."""

    def __init__(self, coro: Any, place: tuple[int, int], **options: Any) -> None:
        self._hash = hash(place)
        super().__init__(coro, **options)

    def __hash__(self) -> int:
        return self._hash


def _given_to_as_completed() -> object:
    """The argument of `asyncio.as_completed`, if that is what calls `create_task`."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals is vars(asyncio.tasks):
        if frame.f_code.co_name == "as_completed":
            return frame.f_locals["fs"]
        frame = frame.f_back
    return ()


class ReplayLoop(asyncio.AbstractEventLoop):
    def __init__(self, run: int) -> None:
        self._ready: deque[asyncio.Handle] = deque()
        self._tasks: dict[object, asyncio.Task[Any]] = {}
        self._places: Iterator[tuple[int, int]] = ((run, number) for number in count())
        self._refusal: Unsupported | None = None

    def refuse(self, message: str) -> NoReturn:
        """Fails the run, even if the code catches the error or never awaits the task that raised it."""
        self._refusal = Unsupported(message)
        raise self._refusal

    def run_until_idle(self) -> None:
        """Runs until every task is waiting. Called from a task of the real loop, which it stands in for."""
        real_loop, real_task = asyncio.get_running_loop(), asyncio.current_task()
        hooks = sys.get_asyncgen_hooks()
        assert real_task
        asyncio._leave_task(real_loop, real_task)
        asyncio._set_running_loop(self)
        sys.set_asyncgen_hooks(firstiter=skip_finalizer, finalizer=None)
        try:
            for _ in range(_SPINS):
                if self._refusal:
                    raise self._refusal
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
        abandon(self._tasks)
        self._tasks.clear()
        self._ready.clear()

    def call_soon(
        self, callback: Callable[[*Args], object], *args: *Args, context: Context | None = None
    ) -> asyncio.Handle:
        self._ready.append(handle := asyncio.Handle(callback, args, self, context))
        return handle

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        if coro not in self._tasks:
            # as_completed would start its coroutines in the order of their addresses.
            if not isinstance(listed := _given_to_as_completed(), Sequence):
                self.refuse(_NO_ORDER)
            for each in [*filter(asyncio.iscoroutine, listed), coro]:
                if each not in self._tasks:
                    task = self._tasks[each] = _Task(each, next(self._places), loop=self, **options)
                    task.add_done_callback(self._forget)
        return self._tasks[coro]

    def _forget(self, task: asyncio.Task[Any]) -> None:
        del self._tasks[task.get_coro()]

    def get_debug(self) -> bool:
        return False

    def is_closed(self) -> bool:
        return False

    def is_running(self) -> bool:
        return True

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """Silent: each replay would report the same unawaited task again."""


for _name in vars(asyncio.AbstractEventLoop).keys() - vars(ReplayLoop).keys():
    if not _name.startswith("_"):
        _why = _NO_TIMERS if _name in ("time", "call_later", "call_at") else _NO_IO
        setattr(ReplayLoop, _name, lambda self, *_, _why=_why, **__: self.refuse(_why))
