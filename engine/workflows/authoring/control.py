"""What else a workflow can do: sleep, tell the time, race, start children and outlive a deploy."""

import asyncio
from collections.abc import Awaitable, Generator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar, overload
from zlib import crc32

from ...core.values import Delay, Name, parse
from ..codec import fingerprint, load
from ..definitions import WorkflowType
from ..errors import ChildFailed, Unsupported
from ..runtime.replay import current_replay

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
In = TypeVar("In")


def workflow_id() -> str:
    """The id of this run."""
    return current_replay("workflow_id()").run.id


def started_by() -> str | None:
    """Who started this run. None for a child, a scheduled run, or a caller with no id."""
    return current_replay("started_by()").run.started_by


def now() -> datetime:
    """When the run's latest answer arrived, by the database's clock. The same on every replay."""
    return current_replay("now()").now


def changed(name: str) -> bool:
    """True, except in runs that passed this point before the call was added to the code."""
    return current_replay("changed()").changed(parse(Name, name))


async def sleep(duration: Delay) -> None:
    """Park for this long. A negative `timedelta`, as from a time already past, counts as none."""
    replay = current_replay("sleep()")
    seconds = parse(Delay, max(duration, timedelta(0)) if isinstance(duration, timedelta) else duration)
    await replay.ask(replay.numbered(f"sleep:{seconds}s"), seconds=seconds)


@overload
async def first(a: Awaitable[T], b: Awaitable[U], /) -> tuple[int, T | U]: ...
@overload
async def first(a: Awaitable[T], b: Awaitable[U], c: Awaitable[V], /) -> tuple[int, T | U | V]: ...
@overload
async def first(*options: Awaitable[T]) -> tuple[int, T]: ...
async def first(*options: Awaitable[Any]) -> tuple[int, Any]:
    """The index and result of the first to finish. The others are cancelled, and so are their rows."""
    if not options:
        raise Unsupported("first() needs something to wait for.")
    tasks: list[asyncio.Future[Any]] = [asyncio.ensure_future(option) for option in options]
    finished: list[asyncio.Future[Any]] = []
    for task in tasks:
        task.add_done_callback(finished.append)
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)  # Lets their own clean-up finish.
    return tasks.index(finished[0]), finished[0].result()


@dataclass(frozen=True)
class Child(Generic[T]):
    """A started child. Await it for its result; it runs on whether or not you do."""

    id: str
    _type: WorkflowType[Any, T]

    async def result(self) -> T:
        key = f"join:{self.id}"
        outcome = await asyncio.shield(current_replay("A child's result").ask(key))
        if "error" in outcome:
            raise ChildFailed(f"{self.id}: {outcome['error']}", outcome["type"], key)
        result: T = load(self._type.result_type, outcome["value"])
        return result

    def __await__(self) -> Generator[Any, None, T]:
        return self.result().__await__()

    def __hash__(self) -> int:
        return crc32(self.id.encode())  # The same in every process, so that a set of children replays.


@overload
async def start_child(type: WorkflowType[None, T], *, id: str | None = None) -> Child[T]: ...
@overload
async def start_child(type: WorkflowType[In, T], input: In, *, id: str | None = None) -> Child[T]: ...
async def start_child(type: WorkflowType[Any, T], input: Any = None, *, id: str | None = None) -> Child[T]:
    """Start a run. It begins once this one awaits it, parks or completes, so it finds this one's rows."""
    if not isinstance(type, WorkflowType):
        raise Unsupported("Pass the @workflow function and then its input: start_child(pack, order).")
    replay = current_replay("start_child()")
    name: str = parse(Name, replay.numbered(f"{replay.run.id}/{type.name}") if id is None else id)
    key = f"child:{name}"
    if replay.has_asked(key):
        raise ChildFailed(f"This run has already started a child with the id {name!r}.", "already-exists")
    request = {"type": type.name, "input": type.store(input)}
    outcome = await replay.ask(key, shape=fingerprint([type.name, input]), request=request)
    if "error" in outcome:
        raise ChildFailed(outcome["error"], outcome["type"], key)
    return Child(name, type)
