"""What every part of the `Engine` shares: the process's services, and who is acting."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

from typing_extensions import TypeForm

from ..core import limits
from ..core.caller import TRUSTED, Caller
from ..core.errors import LimitExceeded
from ..core.inputs import Arguments
from ..core.loops import Loops
from ..core.values import parse
from ..db.joining import Joinable, Joined, join
from ..db.pool import Database, decode

if TYPE_CHECKING:
    from ..db.doorbell import Doorbell
    from ..events.tailer import Feed
    from .batcher import Writer

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Services:
    database: Database
    doorbell: Doorbell
    writer: Writer
    feed: Feed
    loops: Loops


def arguments(required: dict[str, Any] | None = None, /, **optional: Any) -> dict[str, Any]:
    """The arguments in their clean form, less the optional ones that are None."""
    given = {name: value for name, value in optional.items() if value is not None}
    clean: dict[str, Any] = parse(Arguments, required | given if required else given)
    return clean


class _Response:
    """One response's reads take turns, so that it can neither crowd out others nor overshoot its limit."""

    def __init__(self) -> None:
        self._room = limits.RESPONSE_BYTES
        self._turn = asyncio.Lock()

    async def read(self, read: Callable[[], Awaitable[str]]) -> str:
        async with self._turn:
            if self._room >= 0:
                text = await read()
                self._room -= len(text)
                if self._room >= 0:
                    return text
                del text  # The error's traceback would keep it.
        raise LimitExceeded("One response may read 128 MiB of JSON. Ask for fewer rows or fields.")


class Scope:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.caller = TRUSTED
        self._connection: Joined | None = None
        self._fence: dict[str, Any] = {}
        self._response: _Response | None = None

    def acting_as(self, caller: Caller) -> Self:
        """This engine, with the identity, rights and namespace of `caller`."""
        return self._with(caller=caller)

    def for_response(self, caller: Caller) -> Self:
        """As `acting_as`, and reading no more JSON than one response may hold."""
        return self._with(caller=caller, _response=_Response())

    def within(self, connection: Joinable) -> Self:
        """This engine in the transaction of your session or connection, to commit or roll back with it."""
        return self._with(_connection=join(connection))

    def fenced(self, run: int, lease: str) -> Self:
        """This engine for a step: its writes land only while the worker still holds the run."""
        return self._with(_fence={"run": run, "lease": lease})

    def _with(self, **changes: object) -> Self:
        scope = copy.copy(self)
        vars(scope).update(changes)
        return scope

    async def _read(self, shape: TypeForm[T], routine: str, *args: object) -> T:
        database, args = self.services.database, (self.caller.rights, *args)
        if self._connection is not None:
            return decode(shape, await database.call(routine, *args, connection=self._connection))
        if self._response is None:
            return decode(shape, await database.read(routine, *args))
        return decode(shape, await self._response.read(lambda: database.read(routine, *args)))
