"""The loop that keeps the outbox short and prunes what has lapsed. Any number of processes may run it."""

import asyncio
from itertools import cycle

from ..core.tasks import forever
from ..db.pool import Database

PRUNE_EVERY = 10


async def keep_house(database: Database) -> None:
    seconds = cycle(range(PRUNE_EVERY))

    async def turn() -> None:
        await asyncio.sleep(1)
        await database.call("publish")  # Keeps the outbox short while nobody is following.
        if next(seconds) == 0:
            while await database.fetch(int, "prune_lapsed"):
                await asyncio.sleep(0.01)

    await forever("Pruning", turn)
