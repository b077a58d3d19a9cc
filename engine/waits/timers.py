"""The loop that fires timers. Any number of processes may run it."""

import asyncio

from ..db.doorbell import Doorbell
from ..db.pool import Database

POLL_SECONDS = 0.1  # Timers set since the last look are found by the next, well inside 250 ms.


async def fire_timers(database: Database, doorbell: Doorbell) -> float:
    """Acts on some due timers, and returns the seconds until it is worth looking again."""
    fired, next_in = await database.fetch(tuple[int, float | None], "fire_timers")
    if fired:
        doorbell.ring("changes")
        doorbell.ring("runs")
        return 0
    return POLL_SECONDS if next_in is None else min(POLL_SECONDS, next_in)


async def keep_time(database: Database, doorbell: Doorbell) -> None:
    """One turn of the loop."""
    await asyncio.sleep(await fire_timers(database, doorbell))
