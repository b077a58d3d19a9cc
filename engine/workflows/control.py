"""What else a workflow can do: sleep, tell the time, race, start children and outlive a deploy."""

import asyncio
from collections.abc import Awaitable, Generator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from ..values import Delay, Name, parse
from .codec import dump, fingerprint, load
from .definitions import WorkflowType
from .errors import ChildFailed, Unsupported
from .replay import current_replay

T = TypeVar("T")
In = TypeVar("In")


def workflow_id() -> str:
    """The id of this run."""
    return current_replay("workflow_id()").run.id


def now() -> datetime:
    """When the run's latest answer arrived, by the database's clock. The same on every replay."""
    return current_replay("now()").now


def changed(name: str) -> bool:
    """True, except in runs that passed this point before the call was added to the code."""
    return current_replay("changed()").changed(parse(Name, name))  # type: ignore[arg-type]


async def sleep(duration: Delay) -> None:
    """Park for this long. A negative `timedelta`, as from a time already past, counts as none."""
    replay = current_replay("sleep()")
    seconds = parse(Delay, max(duration, timedelta(0)) if isinstance(duration, timedelta) else duration)  # type: ignore[arg-type,var-annotated]
    await replay.ask(replay.numbered(f"sleep:{seconds}s"), seconds=seconds)


async def first(*options: Awaitable[T]) -> tuple[int, T]:
    """The index and result of the first to finish. The others are cancelled, and so are their rows."""
    if not options:
        raise Unsupported("first() needs something to wait for.")
    tasks = [asyncio.ensure_future(option) for option in options]
    finished: list[int] = []
    for index, task in enumerate(tasks):
        task.add_done_callback(lambda _, index=index: finished.append(index))  # type: ignore[misc]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)  # Lets their own clean-up finish.
    return finished[0], tasks[finished[0]].result()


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


async def start_child(
    type: WorkflowType[In, T], input: In | None = None, *, id: str | None = None
) -> Child[T]:
    """Start a run that begins once this one next waits, sleeps or ends, so that it finds this one's row."""
    replay = current_replay("start_child()")
    name: str = parse(Name, replay.numbered(f"{replay.run.id}/{type.name}") if id is None else id)  # type: ignore[arg-type]
    key = f"child:{name}"
    if replay.has_asked(key):
        raise ChildFailed(f"This run has already started a child with the id {name!r}.", "already-exists")
    request = {"type": type.name, "input": dump(type.input_type, input, "input")}
    outcome = await replay.ask(key, shape=fingerprint([type.name, input]), request=request)
    if "error" in outcome:
        raise ChildFailed(outcome["error"], outcome["type"], key)
    return Child(name, type)
