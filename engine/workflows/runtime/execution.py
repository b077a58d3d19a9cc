"""Driving one leased run: replay it, run its steps, and checkpoint until it parks or ends."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import traceback
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from ...core.caller import Caller
from ...core.errors import WaitrowError
from ...core.shapes import JsonObject
from ...core.tasks import patiently
from ...core.tracing import mark_failed
from ..definitions import WorkflowType
from ..errors import describe, failed_entry
from .replay import Entry, Lease, Replay, Request

if TYPE_CHECKING:
    from ...engine import Engine

log = logging.getLogger("waitrow")
Then = Literal["go_on", "park", "hand_back", "stuck", "completed", "failed"]

TAKEOVERS = 5
STEPS_AT_ONCE = 100  # Each blocking one takes a thread.
POLL_SECONDS = 0.2


class Execution:
    def __init__(self, engine: Engine, definition: WorkflowType[Any, Any], run: Lease) -> None:
        self.run = run
        self.draining = False
        self._engine = engine
        self._replay = Replay(definition, run)
        self._seen = run.turns
        self._running: dict[str, asyncio.Task[JsonObject]] = {}

    async def drive(self) -> None:
        try:
            if self.run.takeovers >= TAKEOVERS:
                await self._fail(
                    WaitrowError(f"The run's worker died {TAKEOVERS} times in a row while running it.")
                )
                return
            news: list[Entry] | None = self.run.history
            while news is not None:
                self._replay.advance(news)
                news = await self._act()
        except asyncio.CancelledError:
            if self.draining:  # Out of time. The next worker need not wait for the lease to lapse.
                self._cancel_steps(self._running.keys())
                await self._checkpoint("hand_back", [])
            raise
        finally:
            self._cancel_steps(self._running.keys())
            self._replay.close()

    def _cancel_steps(self, keys: Iterable[str]) -> None:
        for key in [*keys]:
            self._running.pop(key).cancel()

    async def _act(self) -> list[Entry] | None:
        """Does what the code is waiting for. Returns new answers, or None once the run is given up."""
        replay = self._replay
        if replay.mismatch:
            log.warning("Workflow %s does not match the history of its run %r", self.run.type, self.run.id)
            error = (
                f"The code does not match this run: {replay.mismatch}. It will go on when matching code runs."
            )
            return await self._checkpoint("stuck", [], error=error)
        if replay.error:
            return await self._fail(replay.error)
        if replay.result is not None:
            with self.run.span(f"complete {self.run.type}", replay.trace):
                return await self._checkpoint("completed", replay.requests, result=replay.result)
        self._cancel_steps(self._running.keys() - replay.steps.keys())
        if not (replay.requests or replay.cancels):  # Rows come first: a step may be about to announce one.
            await self._run_steps()
        entries = replay.requests + self._finished_steps()
        if not replay.steps:
            return await self._checkpoint("park", entries)
        return await self._checkpoint(
            "hand_back" if self.draining and not self._running else "go_on", entries
        )

    async def _run_steps(self) -> None:
        steps = self._replay.steps
        if not self.draining and len(self._running) < min(len(steps), STEPS_AT_ONCE):
            caller = Caller(admin=True, namespace=self.run.namespace)
            engine = self._engine.acting_as(caller).fenced(self.run.number, self.run.lease)
            for key, (_, attempt) in islice(steps.items(), STEPS_AT_ONCE):
                if key not in self._running:
                    self._running[key] = asyncio.create_task(attempt(engine), context=contextvars.Context())
        if self._running:
            others_open = len(self._replay.open) > len(steps)
            await asyncio.wait(
                self._running.values(),
                timeout=POLL_SECONDS if others_open else None,
                return_when=asyncio.FIRST_COMPLETED,
            )

    def _finished_steps(self) -> list[Request]:
        done = [key for key, task in self._running.items() if task.done()]
        return [
            replace(self._replay.steps.pop(key)[0], request=self._running.pop(key).result()) for key in done
        ]

    async def _fail(self, error: BaseException) -> list[Entry] | None:
        # The exception's text may hold a payload, so the log gets only its type and where it was raised.
        where = "".join(traceback.format_tb(error.__traceback__))
        log.warning(
            "Workflow %s failed its run %r with %s\n%s",
            self.run.type,
            self.run.id,
            type(error).__name__,
            where,
        )
        with self.run.span(f"fail {self.run.type}", self._replay.trace) as span:
            mark_failed(span, type(error).__name__)
            return await self._checkpoint("failed", [], error=describe(error), cause=failed_entry(error))

    def _releases_children(self, then: Then) -> bool:
        """Only once no branch is still on its way to a row that they may be about to write to."""
        if "child" not in self._replay.kinds or then not in ("park", "completed"):
            return False
        busy = any(key.startswith(("child:", "step:", "sleep:step:")) for key in self._replay.open)
        return then == "completed" or not busy

    async def _checkpoint(self, then: Then, entries: list[Request], **ending: object) -> list[Entry] | None:
        replay, run = self._replay, self.run
        # A failure cancels the waits beside it, as in a TaskGroup, but a retry will want their rows.
        cancels = [key.removeprefix("wait:") for key in replay.cancels if then not in ("stuck", "failed")]
        detail = msgspec.json.encode(
            {
                "then_": then,
                "seen": self._seen,
                "entries": entries or None,
                "cancels": cancels or None,
                "has_sleeps": "sleep" in replay.kinds,
                "release": self._releases_children(then),
                **ending,
            }
        )
        replay.requests, replay.cancels = [], set()
        command = {"verb": "checkpoint", "namespace": run.namespace, "run_id": run.id, "run": run.number}
        command |= {"lease": run.lease, "trace": replay.trace, "detail": msgspec.Raw(detail)}
        answer = await patiently(lambda: self._engine.services.writer.submit(command))
        if answer.detail is None:
            return None
        if entries:
            run.takeovers = 0
        self._seen, news = msgspec.convert(answer.detail, tuple[int, list[Entry]])
        return news
