"""Running workflow code against its history, with no I/O.

Whatever a workflow asks for is an entry, named by what it is rather than by its place. Answers are
handed over one at a time in their recorded order, so the code takes the same path on every replay.
"""

import asyncio
import contextvars
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import msgspec
from opentelemetry.trace import Span, SpanKind

from ...core.shapes import JsonObject
from ...core.tracing import resumed, span
from ...waits.row import Status
from ..codec import dump, pinned
from ..definitions import WorkflowType
from ..errors import Unsupported, WaitRefused, describe
from ..hosts import host, shape_of, waited_twice
from .loop import ReplayLoop

if TYPE_CHECKING:
    from ...engine import Engine


@dataclass(slots=True)
class Entry:
    """An entry as stored. It has a `turn` once it is answered."""

    key: str
    shape: str | None
    turn: int | None
    at: datetime | None
    outcome: JsonObject | None
    trace: str | None = None


@dataclass(slots=True)
class Lease:
    """A run as a worker takes it."""

    number: int
    lease: str
    namespace: str
    id: str
    type: str
    input: Any
    created_at: datetime
    turns: int
    takeovers: int
    history: list[Entry]
    trace: str | None = None
    started_by: str | None = None

    def span(self, name: str, trace: str | None) -> AbstractContextManager[Span]:
        """A span of work that a worker really does for this run. Replaying makes none."""
        attributes = {
            "waitrow.namespace": self.namespace,
            "waitrow.workflow.type": self.type,
            "waitrow.workflow.id": self.id,
        }
        return span(name, attributes, resumed(trace), SpanKind.CONSUMER)


@dataclass(slots=True)
class Request:
    """An entry that is not stored yet."""

    key: str
    asked: int
    shape: str | None = None
    request: Any = None
    seconds: float | None = None
    trace: str | None = None


Attempt = Callable[["Engine"], Coroutine[Any, Any, JsonObject]]


class Replay:
    def __init__(self, definition: WorkflowType[Any, Any], run: Lease) -> None:
        self.run = run
        self.now = run.created_at
        self.trace = run.trace  # That of the latest answer, so each branch follows whatever woke it.
        self.requests: list[Request] = []
        self.steps: dict[str, tuple[Request, Attempt]] = {}  # Stored only once they have run.
        self.cancels: set[str] = set()
        self.kinds: set[str] = set()
        self.open: set[str] = set()
        self.mismatch: str | None = None
        self.error: BaseException | None = None
        self.result: msgspec.Raw | None = None
        self._turn = 0
        # The code need not ask for markers, which it drops in time, nor for values that are only kept.
        self._unasked = {e.key: e for e in run.history if not e.key.startswith(("change:", "kept:"))}
        self._changes = {e.key: True for e in run.history if e.key.startswith("change:")}
        self._kept = {e.key: e.outcome for e in run.history if e.key.startswith("kept:")}
        self._futures: dict[str, asyncio.Future[JsonObject]] = {}
        self._counts: Counter[str] = Counter()
        self._loop = ReplayLoop(run.number)  # type: ignore[abstract]
        context = contextvars.Context()
        context.run(host.set, self)
        self._loop.create_task(self._main(definition), context=context)

    @property
    def ended(self) -> bool:
        return self.result is not None or self.error is not None

    def advance(self, entries: Iterable[Entry]) -> None:
        """Runs the code as far as these answers take it."""
        self._run_code()
        for entry in sorted((entry for entry in entries if entry.turn), key=attrgetter("turn")):
            if self.ended or entry.key in self._unasked:
                break
            assert entry.turn and entry.at and entry.outcome is not None
            self._turn, self.now, self.trace = entry.turn, entry.at, entry.trace
            self.open.discard(entry.key)
            self.cancels.discard(entry.key)
            if not (future := self._futures[entry.key]).done():
                future.set_result(entry.outcome)
                self._run_code()
        if self._unasked and not self.mismatch:
            missing = min(self._unasked.values(), key=lambda entry: entry.turn or float("inf"))
            instead = [describe(self.error)] if self.error else [*self.steps, *(r.key for r in self.requests)]
            self.mismatch = (
                f"its history has {missing.key}, but the code comes to {(instead or ['its end'])[0]}"
            )
        if not (self.ended or self.open):
            self.error = Unsupported(
                "The workflow awaits something that no wait, step, sleep or child will finish."
            )

    def close(self) -> None:
        self._loop.close()

    def numbered(self, key: str) -> str:
        """`key`, made distinct from its earlier uses in this run."""
        self._counts[key] += 1
        return f"{key}:{self._counts[key]}"

    def has_asked(self, key: str) -> bool:
        return key in self._futures

    def ask(
        self, key: str, *, shape: str | None = None, attempt: Attempt | None = None, **details: Any
    ) -> asyncio.Future[JsonObject]:
        """The future answer to the entry `key`."""
        if key in self._futures:
            return self._futures[key]
        future = self._futures[key] = self._loop.create_future()
        future.add_done_callback(lambda _: self._withdraw(key))
        self.open.add(key)
        self.kinds.add(key.partition(":")[0])
        request = Request(key, self._turn, shape, trace=self.trace, **details)
        if recorded := self._unasked.pop(key, None):
            if recorded.shape != shape:
                self.mismatch = f"its history has {key}, but the code now declares it differently"
        elif not attempt:
            self.requests.append(request)
        elif kept := self._kept.get(f"kept:{key.rpartition(':')[0]}"):  # Whichever try gave it.
            self.requests.append(replace(request, request=kept))
        else:
            self.steps[key] = request, attempt
        return future

    async def wait(self, declaration: Mapping[str, Any]) -> tuple[Status, JsonObject | None]:
        key = f"wait:{declaration['signal_key']}"
        if self.has_asked(key):
            raise waited_twice(declaration["signal_key"])
        outcome = await self.ask(key, shape=shape_of(declaration), request=declaration)
        if "error" in outcome:
            raise WaitRefused(outcome["error"], outcome["type"], key)
        return Status(outcome["status"]), outcome["value"]

    def has_recorded(self, declaration: Mapping[str, Any]) -> bool:
        recorded = self._unasked.get(f"wait:{declaration['signal_key']}")
        return recorded is not None and recorded.shape == shape_of(declaration)

    def changed(self, name: str) -> bool:
        key = f"change:{name}"
        if key not in self._changes:
            # History that lies ahead, with no marker, was made by the code from before the change.
            self._changes[key] = not self._unasked
            if self._changes[key]:
                self.requests.append(Request(key, self._turn))
        return self._changes[key]

    def _withdraw(self, key: str) -> None:
        if key in self.open:  # The future was cancelled, since an answer closes its entry first.
            self.open.discard(key)
            self.steps.pop(key, None)
            if key.startswith("wait:"):
                self.cancels.add(key)

    def _run_code(self) -> None:
        try:
            self._loop.run_until_idle()
        except (Unsupported, SystemExit) as error:
            self.error = error

    def _input(self, shape: Any) -> object:
        if not self.run.history and (value := pinned(shape, self.run.input)):
            self.requests.append(Request("kept:input", 0, request={"value": value}))
            return value
        return kept["value"] if (kept := self._kept.get("kept:input")) else self.run.input

    async def _main(self, definition: WorkflowType[Any, Any]) -> None:
        try:
            result = await definition.run(self._input(definition.input_type))
            self.result = dump(definition.result_type, result, "result")
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self.error = error


def current_replay(what: str) -> Replay:
    replay = host.get(None)
    if not isinstance(replay, Replay):
        raise Unsupported(
            f"{what} works only in a workflow that waitrow's Worker is running, and not in a step."
        )
    return replay
