"""A subscription that the user's extensions must see. Its reads are still shared; their hooks are not."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any

import msgspec
from starlette.types import Scope

from waitrow.engine import Engine
from waitrow.engine.interface import cancel_all

from ..execution.operations import Operation
from .fanout import Fanout
from .outbox import Outbox

_NO_HEARTBEAT = 10**9


async def stream_extended(
    fanout: Fanout, operation: Operation, engine: Engine, scope: Scope, outbox: Outbox, head: str, tail: str
) -> None:
    inner, ready = Outbox("", _NO_HEARTBEAT), asyncio.Queue[str | Exception | None](1)
    tasks: list[asyncio.Task[None]] = []

    async def hand_on(_head: str, payloads: Sequence[str], _tail: str) -> None:
        for payload in payloads:
            await ready.put(payload)

    async def feed() -> None:
        ending = None
        try:
            await fanout.stream(operation, engine.caller, inner, "", "")
        except Exception as error:
            ending = error
        await inner.drained()
        await ready.put(ending)

    async def deliveries() -> AsyncIterator[Any]:
        tasks.extend(map(asyncio.create_task, (inner.pour(hand_on), feed())))
        while payload := await ready.get():
            if isinstance(payload, Exception):
                raise payload
            yield msgspec.json.decode(payload)["data"]

    try:
        async with aclosing(operation.extend(engine, scope, deliveries())) as messages:
            async for message in messages:
                outbox.put(head, (message,), tail, len(message))
                if outbox.is_full:
                    await outbox.drained_steadily()
    finally:
        await cancel_all(tasks)
