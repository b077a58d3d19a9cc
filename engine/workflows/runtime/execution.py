"""Driving one leased run: replay it, run its steps, and checkpoint until it parks or ends."""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from ...core import limits
from ...core.caller import Caller
from ...core.errors import LimitExceeded, WaitrowError
from ...core.shapes import JsonObject
from ...core.tasks import patiently
from ...core.tracing import mark_failed
from ..definitions import WorkflowType
from ..errors import Unsupported, describe, failed_entry, name_of, where_raised
from ..moments import ordinary
from .cache import Cache
from .history import Entry, Lease, Request, require_room
from .replay import Replay
from .stepping import Stage, in_thread
from .threads import Threads

if TYPE_CHECKING:
    from ...engine import Engine

log = logging.getLogger("waitrow")
Then = Literal["go_on", "park", "hand_back", "stuck", "completed", "failed"]

TAKEOVERS = 5
STEPS_AT_ONCE = 100  # Each blocking one takes a thread.
POLL_SECONDS = 0.2
PAGE_BYTES = limits.MIB

_encode = msgspec.json.Encoder(enc_hook=ordinary).encode


@dataclass(frozen=True, slots=True)
class Runtime:
    """What all of a worker's runs share."""

    engine: Engine
    stage: Stage
    threads: Threads
    cache: Cache


class Execution:
    def __init__(self, runtime: Runtime, definition: WorkflowType[Any, Any], run: Lease) -> None:
        self.run = run
        self.draining = False
        self._runtime = runtime
        self._definition = definition
        self._replay: Replay
        self._running: dict[str, asyncio.Task[JsonObject]] = {}
        self._is_parked = False

    async def drive(self) -> None:
        run, runtime = self.run, self._runtime
        warm = runtime.cache.take(run)
        self._replay = warm or Replay(self._definition, run, run.history or ())
        try:
            try:
                if run.takeovers >= TAKEOVERS:
                    died = f"The run's worker died {TAKEOVERS} times in a row while running it."
                    await self._fail(WaitrowError(died))
                else:
                    await self._carry_on(await (self._resume() if warm else self._recall()))
            except (LimitExceeded, Unsupported) as error:
                await self._fail(error)
        except asyncio.CancelledError:
            if self.draining:  # Out of time. The next worker need not wait for the lease to lapse.
                self._cancel_steps(self._running.keys())
                await self._checkpoint("hand_back", [])
            raise
        finally:
            self._cancel_steps(self._running.keys())
            run.history = None
            (runtime.cache.put if self._is_parked else runtime.threads.evict)(self._replay)

    async def _resume(self) -> list[Entry] | None:
        """The answers that a replay from the cache has yet to see."""
        replay, run = self._replay, self.run
        replay.run = run
        if run.history is None:
            return await self._checkpoint("go_on", [])
        seen, replay.seen = replay.seen, run.turns
        return [entry for entry in run.history if (entry.turn or 0) > seen]

    async def _recall(self) -> list[Entry]:
        """The whole history. A long one is read in pages, so that it delays no other run."""
        run = self.run
        if run.history is not None:
            return run.history
        history: list[Entry] = []
        more, size = True, 0
        fetch = partial(
            self._runtime.engine.services.database.read, "history_page", run.number, run.namespace
        )
        while more:
            text = await patiently(partial(fetch, run.turns, history[-1].key if history else "", PAGE_BYTES))
            page, more = msgspec.json.decode(text, type=tuple[list[Entry], bool])
            history += page
            size += sum(entry.size for entry in page)
            require_room(len(history), size)
        self._replay = Replay(self._definition, run, history)
        return history

    async def _carry_on(self, news: list[Entry] | None) -> None:
        replay = self._replay
        while news is not None:
            if news or not replay.has_begun:
                await self._runtime.threads.run(replay, partial(replay.advance, news))
                require_room(replay.length, replay.size)
            news = await self._act()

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
        if replay.error is not None:
            return await self._fail(replay.error)
        if replay.result is not None:
            with self.run.span(f"complete {self.run.type}", replay.trace):
                return await self._checkpoint("completed", replay.requests, result=replay.result)
        self._cancel_steps(self._running.keys() - replay.steps.keys())
        cancels = replay.unwinding.take_cancels()
        if not (replay.requests or cancels):  # Rows come first: a step may be about to announce one.
            await self._run_steps()
        entries = replay.requests + self._finished_steps()
        if not replay.steps:
            news = await self._checkpoint("park", entries, cancels)
            self._is_parked = news is None
            return news
        return await self._checkpoint(
            "hand_back" if self.draining and not self._running else "go_on", entries, cancels
        )

    async def _run_steps(self) -> None:
        steps = self._replay.steps
        if not self.draining and len(self._running) < min(len(steps), STEPS_AT_ONCE):
            caller = Caller(admin=True, namespace=self.run.namespace)
            stage = self._runtime.stage
            stage = Stage(stage.engine.acting_as(caller).fenced(self.run.number, self.run.lease), stage.loop)
            for key, (_, attempt) in islice(steps.items(), STEPS_AT_ONCE):
                if key not in self._running:
                    self._running[key] = asyncio.create_task(attempt(stage), context=contextvars.Context())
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
        run, name = self.run, name_of(error)
        log.warning("Workflow %s failed its run %r with %s\n%s", run.type, run.id, name, where_raised(error))
        with run.span(f"fail {run.type}", self._replay.trace) as span:
            mark_failed(span, name)
            # Its text comes from the user's code, which may take any time over it.
            return await self._checkpoint(
                "failed",
                [],
                error=await in_thread(partial(describe, error)),
                cause=failed_entry(error),
                unwound_from=self._replay.unwinding.began(error),
            )

    def _releases_children(self, then: Then) -> bool:
        """Only once no branch is still on its way to a row that they may be about to write to."""
        if "child" not in self._replay.kinds or then not in ("park", "completed"):
            return False
        return then == "completed" or not self._replay.at_work

    async def _checkpoint(
        self, then: Then, entries: list[Request], cancels: list[str] | None = None, **ending: object
    ) -> list[Entry] | None:
        replay, run = self._replay, self.run
        detail = _encode(
            {
                "then_": then,
                "seen": replay.seen,
                "entries": entries or None,
                "cancels": cancels or None,
                "has_sleeps": "sleep" in replay.kinds,
                "release": self._releases_children(then),
                **ending,
            }
        )
        if entries:
            require_room(0, len(detail))
            replay.requests = []
        command = {"verb": "checkpoint", "namespace": run.namespace, "run_id": run.id, "run": run.number}
        command |= {"lease": run.lease, "trace": replay.trace, "detail": msgspec.Raw(detail)}
        answer = await patiently(lambda: self._runtime.engine.services.writer.submit(command))
        if answer.detail is None:
            return None
        if entries:
            run.takeovers = 0
        replay.seen, news = msgspec.convert(answer.detail, tuple[int, list[Entry]])
        return news
