"""Unwinding a run that was cancelled."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from ..errors import ChildFailed

KEY = "cancel:"


def _is_fault(error: BaseException | None) -> bool:
    """Clean-up may await a child, which was cancelled too."""
    if isinstance(error, ChildFailed):
        return error.type != "cancelled"
    return error is not None and not isinstance(error, asyncio.CancelledError)


class Cancellation:
    """The workflow's own task is cancelled first. Those that it leaves follow, and may clean up too.

    `asyncio.gather` is why: it raises as soon as one branch has unwound, while the rest are still at it.
    """

    def __init__(self, reason: str | None, grace: float, tasks: Iterable[asyncio.Task[Any]]) -> None:
        self.reason = reason
        self.grace = grace
        self._main, *self._others = tasks
        self._left: deque[asyncio.Task[Any]] | None = None
        self.is_over = False
        self._main.cancel(reason)

    def carry_on(self, error: BaseException | None, run_code: Callable[[], None]) -> BaseException | None:
        """Call once the workflow has ended, with its `error`. Returns what failed the clean-up, if any."""
        if self._left is None:
            self._others = [task for task in self._others if not task.done()]
            self._left = deque(self._others)
            for task in self._others:
                if not (task.done() or task.cancelling()):
                    task.cancel(self.reason)
                    run_code()  # One at a time, since a task may pass it on to those that it made.
        while self._left and self._left[0].done():
            self._left.popleft()
        self.is_over = not self._left
        if not self.is_over:
            return None
        errors = [error, *(task.exception() for task in self._others if not task.cancelled())]
        return next(filter(_is_fault, errors), None)
