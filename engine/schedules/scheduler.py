"""A worker's part in schedules and limits: it declares them, passes ticks, and lets queued runs in."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

import msgspec

from ..calls.session import Services
from ..core.cron import latest_tick, next_tick
from ..core.errors import WaitrowError
from ..core.tasks import wait_for
from ..db.release import installed
from ..workflows.definitions import WorkflowType
from ..workflows.policy import CatchUp
from .declarations import declaration

POLL_SECONDS = 0.1  # Not the bell, which would add a statement to the wakes of types that have no limit.
DECLARE_SECONDS = 3.0
WITHDRAW_SECONDS = 1.0
ON_TIME = timedelta(minutes=1)  # A tick that is found later than this was missed.


class _Due(msgspec.Struct):
    type: str
    namespace: str
    cron: str
    zone: str
    since: datetime
    next_at: datetime | None
    now: datetime
    catch_up: CatchUp
    skipping: bool

    def plan(self) -> tuple[datetime | None, datetime]:
        """The tick to run now, if any, and the one to look for next."""
        tick = self.next_at
        if tick is None or tick < self.since:
            return None, next_tick(self.cron, self.zone, self.since)
        if self.skipping or self.catch_up != "all":
            tick = max(tick, latest_tick(self.cron, self.zone, self.now))
        is_dropped = self.catch_up == "none" and self.now - tick > ON_TIME
        return None if is_dropped else tick, next_tick(self.cron, self.zone, tick)


class Scheduler:
    def __init__(self, services: Services, workflows: Iterable[WorkflowType[Any, Any]]) -> None:
        self._services = services
        self._database = services.database
        self._id = uuid4()
        self._declared = {each.name: declaration(each) for each in workflows}
        self._scheduled = [name for name, each in self._declared.items() if "schedule" in each]
        self._limited = [name for name, each in self._declared.items() if "limit" in each]
        self._turn = asyncio.Lock()
        self._place_freed = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The types must have been recorded."""
        loops = self._services.loops
        await self._declare()
        try:
            await self.take_turn()
            async with (
                loops.running("Declaring schedules and limits", self._keep_declaring),
                loops.running("Keeping schedules and limits", self._keep_up),
            ):
                yield
        finally:
            with suppress(WaitrowError, TimeoutError):  # Then it lapses instead.
                async with asyncio.timeout(WITHDRAW_SECONDS):
                    await self._database.call("withdraw_types", self._id)

    async def take_turn(self) -> None:
        """Starts or skips every tick that is due, and gives free places to queued runs."""
        async with self._turn:
            await self._pass_ticks()
            await self._move_lines(self._limited)

    def run_left(self, type: str) -> None:
        """The worker is done with a run, which may have ended."""
        if type in self._limited:
            self._place_freed.set()

    async def _keep_up(self) -> None:
        await wait_for(self._place_freed, POLL_SECONDS if self._scheduled or self._limited else None)
        self._place_freed.clear()
        await self.take_turn()

    async def _keep_declaring(self) -> None:
        await asyncio.sleep(DECLARE_SECONDS)
        await self._declare()

    async def _declare(self) -> None:
        await self._database.call("declare_types", self._id, self._declared, installed().stamp)
        # Every type, since another version of the code may have a limit, or have left runs queued.
        await self._move_lines([*self._declared])

    async def _pass_ticks(self) -> None:
        fetch = self._database.fetch
        while self._scheduled and (due := await fetch(list[_Due], "due_schedules", self._scheduled)):
            for each in due:
                if await fetch(bool, "pass_tick", msgspec.to_builtins(each), *each.plan(), installed().stamp):
                    self._ring()

    async def _move_lines(self, types: list[str]) -> None:
        more = bool(types)
        while more:
            moved, more = await self._database.fetch(tuple[int, bool], "move_lines", types, installed().stamp)
            if moved:
                self._ring()

    def _ring(self) -> None:
        self._services.doorbell.ring("runs")
        self._services.doorbell.ring("changes")
