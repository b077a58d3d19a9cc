"""The loop that sends deliveries. Any number of processes may run it.

It uses one database connection at a time, and none while an endpoint is answering.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..calls.session import Services
from ..core.errors import Unavailable
from ..core.tasks import cancel_all, log, wait_for
from .message import body_of, headers_for

if TYPE_CHECKING:
    from .endpoint import Endpoint

AT_ONCE = 8  # For each webhook, in each process.
POLL_SECONDS = 1.0
QUIET_GAP = 0.05  # Writes that no webhook wants must not keep the loop busy.
TIDY_SECONDS = 30
PARTING_SECONDS = 2


@dataclass(slots=True)
class _Taken:
    id: str
    lease: str
    webhook: str
    url: str = field(repr=False)
    secrets: list[str] = field(repr=False)
    event: dict[str, Any]


@dataclass(slots=True)
class _Attempt:
    """With neither `delivered` nor an `error`, it was cut short here, and is due again at once."""

    id: str
    lease: str
    webhook: str
    delivered: bool = False
    error: str | None = None
    retry_after: int | None = None


class Courier:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._database = services.database
        self._bell = asyncio.Event()
        self._has_webhooks = False
        self._endpoints: dict[tuple[str, str], Endpoint] = {}
        self._flying: dict[asyncio.Task[None], _Attempt] = {}
        self._tidy_at = 0.0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            with self._services.doorbell.hearing("changes", self._bell):
                async with self._services.loops.running("Sending webhooks", self._turn):
                    yield
        finally:
            await cancel_all(self._flying)
            with suppress(Unavailable, TimeoutError):  # Their leases lapse in any case.
                async with asyncio.timeout(PARTING_SECONDS):
                    await self._record()
            for endpoint in self._endpoints.values():
                await endpoint.close()

    async def _turn(self) -> None:
        if self._has_webhooks:
            await wait_for(self._bell, POLL_SECONDS)
            self._bell.clear()
            await self._services.feed.publish()
        else:
            await asyncio.sleep(POLL_SECONDS)
        await self._record()
        busy = Counter(attempt.webhook for attempt in self._flying.values())
        self._has_webhooks, more, taken = await self._database.fetch(
            tuple[bool, bool, list[_Taken]], "take_deliveries", dict(busy), AT_ONCE
        )
        for each in taken:
            attempt = _Attempt(each.id, each.lease, each.webhook)
            self._flying[task := asyncio.create_task(self._send(each, attempt))] = attempt
            task.add_done_callback(lambda _: self._bell.set())
        if time.monotonic() >= self._tidy_at:
            await self._tidy()
        if more:
            self._bell.set()
        elif not taken:
            await asyncio.sleep(QUIET_GAP)

    async def _send(self, taken: _Taken, attempt: _Attempt) -> None:
        from .endpoint import Endpoint, Undelivered  # httpx is slow to import.

        try:
            if (key := (taken.webhook, taken.url)) not in self._endpoints:
                self._endpoints[key] = Endpoint(taken.url, self._database.settings.webhook_hosts)
            body = body_of(taken.event)
            await self._endpoints[key].post(headers_for(taken.id, body, taken.secrets), body)
            attempt.delivered = True
        except Undelivered as why:
            attempt.error, attempt.retry_after = str(why), why.retry_after
        except Exception as error:
            attempt.error = f"This server could not send it: {type(error).__name__}."
            log.warning("Delivery %s: %s", taken.id, attempt.error)

    async def _record(self) -> None:
        if ended := [task for task in self._flying if task.done()]:
            await self._database.call("record_attempts", [self._flying[task] for task in ended])
            for task in ended:
                del self._flying[task]

    async def _tidy(self) -> None:
        busy = {attempt.webhook for attempt in self._flying.values()}
        for key in [key for key in self._endpoints if key[0] not in busy]:
            await self._endpoints.pop(key).close()
        if not await self._database.fetch(int, "prune_deliveries"):
            self._tidy_at = time.monotonic() + TIDY_SECONDS
