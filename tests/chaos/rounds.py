"""One round: load and faults together, then quiet, then a reading of what is stored."""

import asyncio
import time
from contextlib import suppress
from random import Random

import asyncpg

from support import Cluster, until
from support.proxy import Proxy

from .clients import Subscriber, Writer
from .fleet import Fleet
from .history import History, Stored, Stream
from .workload import Workload, World

CLIENTS = 32
BUSY = """select exists (select from waitrow.runs where run_at is not null)
  or exists (select from waitrow.escalations where look_at < now() + interval '1 minute')
  or exists (select from waitrow.outbox)"""


async def play(folder, seed, operations, faults, say=lambda line: None):
    """The round's `History` and `Stored`. Logs go to `folder`.

    The seed fixes each client's dice and the order of the faults, but not how the processes interleave.
    """
    history = History(
        streams=[Stream("websocket"), Stream("SSE"), Stream("websocket", ["RESOLVED", "EXPIRED"])]
    )
    with Cluster(fsync="on") as cluster, Proxy(cluster) as proxy:
        fleet = Fleet(cluster, proxy, folder, history, Random(f"{seed} faults"))
        try:
            await fleet.start()
            cursor = (await fleet.servers[0].graphql("{ eventCursor }"))["data"]["eventCursor"]
            async with asyncio.TaskGroup() as tasks:
                following = [
                    tasks.create_task(
                        Subscriber(
                            fleet.servers, history, Random(f"{seed} stream {n}"), stream, cursor
                        ).follow()
                    )
                    for n, stream in enumerate(history.streams)
                ]
                await _load(fleet, history, seed, operations, faults, say)
                stored = await _come_to_rest(cluster.url, history)
                for task in following:
                    task.cancel()
            fleet.note_deaths()
        finally:
            fleet.end()
            (folder / "postgres.log").write_bytes(cluster.log.read_bytes())
    return history, stored


async def _load(fleet, history, seed, operations, faults, say):
    """Faults are spread evenly over the operations: clients wait rather than run ahead of them."""
    world, began, allowed = World(), time.monotonic(), 0

    async def client(number):
        writer = Writer(fleet.servers, history, Random(f"{seed} route {number}"))
        workload = Workload(world, Random(f"{seed} client {number}"), writer.send)
        try:
            while len(history.writes) < operations:
                await (workload.move() if len(history.writes) < allowed else asyncio.sleep(0.05))
        finally:
            writer.close()

    async def reach(count):
        await until(lambda: fleet.note_deaths() or len(history.writes) >= count, 120 + stretch / 20)

    stretch = operations / (faults + 1)
    async with asyncio.TaskGroup() as tasks:
        for number in range(CLIENTS):
            tasks.create_task(client(number))
        for number, name in enumerate(fleet.plan(faults), 1):
            allowed = (number + 1) * stretch
            await reach(number * stretch)
            await fleet.strike(name, tasks)
            say(f"{time.monotonic() - began:5.0f} s {len(history.writes):>9,} operations   {name}")
        allowed = operations
        await reach(operations)


async def _come_to_rest(url, history):
    """Gives timers, runs and streams time to finish. Whatever does not is the checker's to report."""
    connection = await asyncpg.connect(url)
    quiet = 0

    async def stays_quiet():
        nonlocal quiet
        quiet = 0 if await connection.fetchval(BUSY) else quiet + 1
        return quiet >= 5

    try:
        with suppress(AssertionError):
            await until(stays_quiet, 90, 0.2)
    finally:
        await connection.close()
    stored = await Stored.read(url)
    for stream in history.streams:
        await _catch_up(stream, stream.wanted(stored.events)[-1:])
    return stored


async def _catch_up(stream, last):
    """Waits for the `last` event for as long as the stream makes progress."""
    with suppress(AssertionError):
        while stream.seen[-1:] != last:
            count = len(stream.seen)
            await until(lambda count=count: len(stream.seen) > count, 60, 0.1)
