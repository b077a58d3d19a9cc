"""A subscription that the user's extensions must see. Its reads are still shared; their hooks are not."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any

import msgspec
from graphql import GraphQLError
from starlette.types import Scope

from waitrow.engine import Engine
from waitrow.engine.interface import cancel_all

from ..execution.operations import Operation
from .fanout import Fanout
from .outbox import Outbox
from .places import Place

_NO_HEARTBEAT = 10**9


class _Relayed(Place):
    """Passes cursors through the inner outbox, so that the real place never runs ahead of the messages."""

    stamp = "\n{}"

    def __init__(self, place: Place, inner: Outbox) -> None:
        self._place = place
        self._inner = inner

    async def start(self, after: str | None, now: str | None) -> tuple[str | None, bool]:
        return await self._place.start(after, now)

    def skip_to(self, cursor: str) -> None:
        self._inner.say(self.stamp.format(cursor))


async def stream_extended(
    fanout: Fanout,
    operation: Operation,
    engine: Engine,
    scope: Scope,
    outbox: Outbox,
    head: str,
    tail: str,
    place: Place,
) -> None:
    inner, ready = Outbox("", _NO_HEARTBEAT), asyncio.Queue[str | Exception | None](1)
    tasks: list[asyncio.Task[None]] = []
    cursor = ""

    async def hand_on(_head: str, payloads: Sequence[str], _tail: str) -> None:
        for payload in payloads:
            await ready.put(payload)

    async def feed() -> None:
        ending = None
        try:
            await fanout.stream(operation, engine.caller, inner, "", "", _Relayed(place, inner))
        except Exception as error:
            ending = error
        await inner.drained()
        await ready.put(ending)

    async def deliveries() -> AsyncIterator[Any]:
        nonlocal cursor
        tasks.extend(map(asyncio.create_task, (inner.pour(hand_on), feed())))
        while payload := await ready.get():
            if isinstance(payload, Exception):
                raise payload
            text, _, cursor = payload.partition("\n")
            if not text:
                place.skip_to(cursor)
            elif errors := (message := msgspec.json.decode(text)).get("errors"):
                # Its data has holes, which Strawberry would pass on as plain nulls.
                raise GraphQLError(errors[0]["message"], extensions=errors[0].get("extensions"))
            else:
                yield message["data"]

    try:
        async with aclosing(operation.extend(engine, scope, deliveries())) as messages:
            async for message in messages:
                stamp = place.stamp.format(cursor) if cursor else ""
                outbox.put(head, (message + stamp,), tail, len(message))
                if cursor:
                    place.reach(cursor)
                if outbox.is_full:
                    await outbox.drained_steadily()
    finally:
        await cancel_all(tasks)
