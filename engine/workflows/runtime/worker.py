"""The worker: leases due runs of the types that it knows, and keeps its leases alive."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, Self

from ...core.errors import SetupError
from ...core.tasks import background, cancel_all, wait_for
from ...db.release import installed
from ..definitions import WorkflowType
from .abandon import require_support
from .execution import Execution
from .replay import Lease

if TYPE_CHECKING:
    from ...engine import Engine

log = logging.getLogger("waitrow")

POLL_SECONDS = 0.15  # Finds sleeps that are over and leases that lapsed; wakes come by the bell.
RENEW_SECONDS = 2.0
SUSPECT = 2


class Worker:
    """Runs workflows while its `async with` block lasts. Leaving gives running steps `drain` seconds."""

    def __init__(
        self,
        engine: Engine,
        workflows: Iterable[WorkflowType[Any, Any]],
        *,
        concurrency: int = 100,
        drain: float = 25,
    ) -> None:
        self._engine = engine
        self._database = engine.services.database
        self._concurrency = concurrency
        self.drain = drain
        self._types: dict[str, WorkflowType[Any, Any]] = {}
        for each in workflows:
            if not isinstance(each, WorkflowType):
                raise SetupError(f"{each!r} is not a workflow. Decorate it with @workflow.")
            if self._types.setdefault(each.name, each) is not each:
                raise SetupError(
                    f"Two workflows are named {each.name!r}. Give one a name with @workflow(name=...)."
                )
        self._scheduler = engine.scheduler_for(self._types.values())
        self._active: dict[asyncio.Task[None], Execution] = {}
        self._bell = asyncio.Event()
        self._leasing = asyncio.Lock()
        self._more_due = False
        self._stopping = False
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        require_support()
        doorbell, loops = self._engine.services.doorbell, self._engine.services.loops
        await doorbell.listen()
        await self._database.call(
            "record_types",
            {name: each.roles for name, each in self._types.items()},
            {name: each.starters for name, each in self._types.items()},
        )
        await self._stack.enter_async_context(self._scheduler.running())
        self._stack.enter_context(doorbell.hearing("runs", self._bell))
        await self._stack.enter_async_context(loops.running("Renewing leases", self._renew))
        self._stack.push_async_callback(cancel_all, self._active)
        await self._stack.enter_async_context(loops.running("The worker", self._look_for_work))
        await self._stack.enter_async_context(background(self._stand_down_when(loops.halted)))
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._stack:
            async with self._leasing:  # Lets a lease in flight arrive, so that it is handed back too.
                self._stopping = True
            for execution in self._active.values():
                execution.draining = True
            if self._active:
                await asyncio.wait(self._active, timeout=self.drain)

    async def work_until_idle(self) -> bool:
        """Waits until none of this worker's runs is due or in progress. Returns whether any was."""
        worked = False
        while True:
            async with self._leasing:
                if not self._active:
                    await self._scheduler.take_turn()
                # With nothing in progress as the lease begins, an empty lease proves that nothing is due.
                if not self._active and not await self._lease():
                    return worked
            worked = True
            if self._active:
                await asyncio.wait(self._active)

    async def _stand_down_when(self, halted: asyncio.Event) -> None:
        """No checkpoint can land any more, so the runs go to other workers as their leases lapse."""
        await halted.wait()
        self._stopping = True
        await cancel_all(self._active)

    async def _look_for_work(self) -> None:
        self._bell.clear()
        async with self._leasing:
            await self._lease()
        await wait_for(self._bell, POLL_SECONDS)

    async def _lease(self) -> bool:
        """Starts as many due runs as there is room for. Returns whether there were any."""
        room = self._concurrency - len(self._active)
        self._more_due = not room
        if self._stopping or not room:
            return False
        held = [execution.run for execution in self._active.values()]
        no_suspect = all(run.takeovers < SUSPECT for run in held)
        busy = [run.lease for run in held]
        runs = await self._database.fetch(
            list[Lease], "lease_runs", [*self._types], busy, room, no_suspect, installed().stamp
        )
        self._more_due = len(runs) == room or any(run.takeovers >= SUSPECT for run in runs)
        if self._more_due and len(self._active) + len(runs) < self._concurrency:
            self._bell.set()
        for run in runs:
            execution = Execution(self._engine, self._types[run.type], run)
            task = asyncio.create_task(execution.drive())
            self._active[task] = execution
            task.add_done_callback(self._finished)
        return bool(runs)

    def _finished(self, task: asyncio.Task[None]) -> None:
        run = self._active.pop(task).run
        self._scheduler.run_left(run.type)
        if not task.cancelled() and task.exception():
            log.error("Gave up the run %r until its lease lapses", run.id, exc_info=task.exception())
        if self._more_due:
            self._bell.set()

    async def _renew(self) -> None:
        await asyncio.sleep(RENEW_SECONDS)
        if leases := {str(execution.run.number): execution.run.lease for execution in self._active.values()}:
            lost = await self._database.fetch(set[str], "renew_leases", leases)
            for task, execution in self._active.items():
                if execution.run.lease in lost:
                    task.cancel()
