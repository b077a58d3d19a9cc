"""An engine, workers and a clock that a test controls."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Self

from ..engine import Engine
from ..models import Workflow
from ..settings import EngineSettings
from ..timers import fire_timers
from ..values import Delay, parse
from ..workflows.definitions import WorkflowType
from ..workflows.worker import Worker


class Harness:
    def __init__(self, engine: Engine, stack: AsyncExitStack) -> None:
        self.engine = engine
        self._stack = stack
        self._workers: list[Worker] = []
        self._served: set[WorkflowType[Any, Any]] = set()

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str) -> AsyncIterator[Self]:
        """Takes over the database at `url`, and replaces its clock for good."""
        async with AsyncExitStack() as stack:
            engine = await stack.enter_async_context(
                Engine.connect(url, settings=EngineSettings(listen_url=None))
            )
            await engine.services.database.pool.execute(
                Path(__file__).with_name("clock.sql").read_text("utf-8")
            )
            yield cls(engine, stack)

    async def serve(self, *workflows: WorkflowType[Any, Any]) -> None:
        """Run these workflow types until the test ends. `start` does this for its own; children need it."""
        if new := [each for each in workflows if each not in self._served]:
            self._served.update(new)
            self._workers.append(await self._stack.enter_async_context(Worker(self.engine, new, drain=0)))

    async def start(
        self, workflow: WorkflowType[Any, Any], input: Any = None, *, id: str | None = None
    ) -> Workflow:
        """Start a run, and return it as it stands once it has parked or ended."""
        await self.serve(workflow)
        started = await self.engine.start_workflow(workflow, input, id=id)
        assert started.ok and started.workflow, started.message
        return await self.workflow(started.workflow.id)

    async def workflow(self, id: str) -> Workflow:
        """A run as it stands once everything due has happened."""
        await self.settle()
        run = await self.engine.workflow(id)
        assert run, f"No workflow has the id {id!r}."
        return run

    async def settle(self) -> None:
        """Wait until no timer is due, and every run has parked or ended."""
        services = self.engine.services
        busy = True
        while busy:
            while (await self.engine.health()).timer_lag:
                await fire_timers(services.database, services.doorbell)
            # Round again after any work, since one worker's run may have woken another's.
            busy = any([await worker.work_until_idle() for worker in self._workers])

    async def advance(self, duration: Delay) -> None:
        """Move the clock ahead, stopping at each timer and sleep on the way to let it take effect."""
        left: float = parse(Delay, duration)
        await self.settle()
        while left > 0:
            left = await self.engine.services.database.fetch(float, "move_clock", left)
            await self.settle()
