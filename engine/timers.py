"""The loops that fire timers and prune. Any number of processes may run them."""

import asyncio
from itertools import cycle

from .database import Database
from .doorbell import Doorbell
from .tasks import forever

POLL_SECONDS = 0.1  # Timers set since the last look are found by the next, well inside 250 ms.
PRUNE_EVERY = 10


async def fire_timers(database: Database, doorbell: Doorbell) -> float:
    """Acts on some due timers, and returns the seconds until it is worth looking again."""
    fired, next_in = await database.fetch(tuple[int, float | None], "fire_timers")
    if fired:
        doorbell.ring("changes")
        doorbell.ring("runs")
        return 0
    return POLL_SECONDS if next_in is None else min(POLL_SECONDS, next_in)


async def keep_time(database: Database, doorbell: Doorbell) -> None:
    async def turn() -> None:
        await asyncio.sleep(await fire_timers(database, doorbell))

    await forever("Timers", turn)


async def keep_house(database: Database) -> None:
    seconds = cycle(range(PRUNE_EVERY))

    async def turn() -> None:
        await asyncio.sleep(1)
        await database.call("publish")  # Keeps the outbox short while nobody is following.
        if next(seconds) == 0:
            while await database.fetch(int, "prune_lapsed"):
                await asyncio.sleep(0.01)

    await forever("Pruning", turn)
